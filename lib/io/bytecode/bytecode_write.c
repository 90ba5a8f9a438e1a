/* Writes bytecode. Whatever a record refers to is added to its own section when it is first met. */
#include "io/bytecode/bytecode_layout.h"

#include "base/path.h"
#include "base/xxh64.h"
#include "graph/decompose.h"
#include "io/bytecode/bytecode_versions.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Text bytes;
    uint32_t count;
    Map numbers; /* of the records that are there already, each under a key of its own kind */
} Table;

/* A graph whose steps are being written. */
typedef struct {
    int depth;
    Table *steps;
    uint32_t *value_numbers; /* by a value's id; ABSENT until a step has made it */
    uint32_t value_count;
} Scope;

typedef struct {
    Arena *arena;
    Error *error;
    Table tables[SECTION_COUNT];
    LIST(const Tensor *) weights;
    uint64_t weights_size;
    Scope scope;
} Writer;

static void put_u32(Text *bytes, uint32_t number)
{
    text_append_bytes(bytes, &number, sizeof number);
}

static void put_u64(Text *bytes, uint64_t number)
{
    text_append_bytes(bytes, &number, sizeof number);
}

/* Counts a new record, and gives the bytes to append it to. */
static Text *begin_record(Writer *w, Section section)
{
    w->tables[section].count++;
    return &w->tables[section].bytes;
}

/* Where the number of the record with this key is kept; it holds ABSENT at first. */
static uint32_t *number_of(Writer *w, Section section, const void *key, size_t size)
{
    Map *numbers = &w->tables[section].numbers;
    uint32_t *number = map_get_bytes(numbers, key, size);
    if (!number) {
        number = NEW(w->arena, uint32_t);
        *number = ABSENT;
        map_put_bytes(numbers, key, size, number);
    }
    return number;
}

static void put_string(Writer *w, Text *bytes, const char *string)
{
    size_t size = strlen(string) + 1;
    uint32_t *offset = number_of(w, SECTION_STRINGS, string, size);
    if (*offset == ABSENT) {
        Text *strings = begin_record(w, SECTION_STRINGS);
        *offset = (uint32_t)strings->length;
        text_append_bytes(strings, string, size);
    }
    put_u32(bytes, *offset);
}

static uint32_t add_dim(Writer *w, Dim dim)
{
    uint32_t *number = number_of(w, SECTION_DIMS, (uint64_t[]){dim.constant, (uintptr_t)dim.terms},
                                 2 * sizeof(uint64_t));
    if (*number != ABSENT)
        return *number;
    DimParts parts = dim_split(dim);
    Text operands = {.arena = w->arena};
    if (parts.kind == DIM_NUMBER) {
        put_u64(&operands, (uint64_t)dim.constant);
    } else if (parts.kind == DIM_SYMBOL) {
        put_string(w, &operands, parts.name);
    } else {
        put_u32(&operands, add_dim(w, parts.left));
        put_u32(&operands, add_dim(w, parts.right));
    }
    *number = w->tables[SECTION_DIMS].count;
    Text *record = begin_record(w, SECTION_DIMS);
    put_string(w, record, bytecode_dim_kinds[parts.kind]);
    text_append_bytes(record, operands.data, operands.length);
    return *number;
}

static void put_shape(Writer *w, Text *bytes, const Shape *shape)
{
    put_u32(bytes, (uint32_t)shape->rank);
    for (int i = 0; i < shape->rank; i++)
        put_u32(bytes, add_dim(w, shape->dims[i]));
}

static void put_integers(Text *bytes, int count, const int64_t *items)
{
    put_u32(bytes, (uint32_t)count);
    text_append_bytes(bytes, items, (size_t)count * sizeof *items);
}

static uint64_t aligned(uint64_t size)
{
    return (uint64_t)round_up((int64_t)size, WEIGHT_ALIGNMENT);
}

static uint32_t add_tensor(Writer *w, const Tensor *tensor)
{
    size_t size = tensor_bytes(tensor);
    Text *record = begin_record(w, SECTION_TENSORS);
    put_string(w, record, dtype_names[tensor->dtype]);
    put_integers(record, tensor->rank, tensor->sizes);
    put_string(w, record, PLAIN_ENCODING);
    put_u64(record, w->weights_size);
    put_u64(record, size);
    put_u64(record, xxh64(tensor->data, size));
    w->weights_size += aligned(size);
    LIST_PUSH(w->arena, &w->weights, tensor);
    return (uint32_t)w->weights.count - 1;
}

static uint32_t add_slot(Writer *w, const Slot *slot)
{
    uint32_t *number = number_of(w, SECTION_SLOTS, &slot, sizeof(Slot *));
    if (*number != ABSENT)
        return *number;
    *number = w->tables[SECTION_SLOTS].count;
    const char *name = slot->name ? slot->name : "";
    bool is_key = slot == slot->store->random_key;
    if (!is_key && !slot->tensor.data && tensor_count(&slot->tensor)) {
        fail(w->error, "cannot write bytecode: '%s' has no value yet", name);
        return *number;
    }
    Text *record = begin_record(w, SECTION_SLOTS);
    put_string(w, record, name);
    put_string(w, record, bytecode_slot_kinds[is_key ? STORED_RANDOM_KEY : (int)slot->kind]);
    put_u32(record, is_key ? ABSENT : add_tensor(w, &slot->tensor));
    return *number;
}

static uint32_t add_op(Writer *w, OpVersion version)
{
    const Op *op = version.op;
    const char *key = text_format(w->arena, "%s %d", op->name, version.version);
    uint32_t *number = number_of(w, SECTION_OPS, key, strlen(key));
    if (*number != ABSENT)
        return *number;
    *number = w->tables[SECTION_OPS].count;
    Text *record = begin_record(w, SECTION_OPS);
    put_string(w, record, op->name);
    put_u32(record, (uint32_t)version.version);
    Table fields = {.bytes.arena = w->arena};
    for (const Field *field = op->fields; field && field->name; field++) {
        if (!op_version_has_field(version, field))
            continue;
        fields.count++;
        put_string(w, &fields.bytes, field->name);
        put_string(w, &fields.bytes, bytecode_field_kinds[field->kind]);
    }
    put_u32(record, fields.count);
    text_append_bytes(record, text_string(&fields.bytes), fields.bytes.length);
    return *number;
}

static void put_subgraph(Writer *w, Text *bytes, const Graph *source);

static void put_field(Writer *w, Text *bytes, const Field *field, const void *attributes)
{
    const void *member = (const char *)attributes + field->offset;
    switch (field->kind) {
    case FIELD_BOOL:
        put_u32(bytes, *(const bool *)member);
        break;
    case FIELD_INT:
    case FIELD_REAL:
        text_append_bytes(bytes, member, sizeof(uint64_t));
        break;
    case FIELD_ENUM:
        put_string(w, bytes, field->choices[*(const int *)member]);
        break;
    case FIELD_INTS:
        put_integers(bytes, ((const Ints *)member)->count, ((const Ints *)member)->items);
        break;
    case FIELD_DIM:
        put_u32(bytes, add_dim(w, *(const Dim *)member));
        break;
    case FIELD_SHAPE:
        put_shape(w, bytes, member);
        break;
    case FIELD_TEXT:
        put_string(w, bytes, *(const char *const *)member);
        break;
    case FIELD_GRAPH:
        put_subgraph(w, bytes, *(const Graph *const *)member);
        break;
    }
}

static Text *begin_step(Writer *w, ValueKind kind)
{
    w->scope.steps->count++;
    Text *record = &w->scope.steps->bytes;
    put_string(w, record, bytecode_step_kinds[kind]);
    return record;
}

/* The value's number. A result has one by the time it is used; any other value gets its step now.
 */
static uint32_t add_value(Writer *w, const Value *value)
{
    if (!value)
        return ABSENT;
    uint32_t *number = &w->scope.value_numbers[value->id];
    if (*number != ABSENT)
        return *number;
    Text *record = begin_step(w, value->kind);
    if (value->kind == VALUE_INPUT) {
        put_string(w, record, value->name);
        put_string(w, record, dtype_names[value->type.dtype]);
        put_shape(w, record, &value->type.shape);
    } else if (value->kind == VALUE_SLOT) {
        put_u32(record, add_slot(w, value->slot));
    } else {
        put_u32(record, add_tensor(w, value->constant));
    }
    return *number = w->scope.value_count++;
}

static void add_node(Writer *w, const Node *node)
{
    if (node->op->version == NEVER_STORED)
        fail_at(w->error, node->place,
                "the op '%s' is internal, and bytecode cannot hold it; export a model that does "
                "not differentiate this layer",
                node->op->name);
    int input_count = node->input_count;
    while (input_count && !node->inputs[input_count - 1])
        input_count--;
    for (int i = 0; i < input_count; i++)
        add_value(w, node->inputs[i]);

    Text *record = begin_step(w, VALUE_RESULT);
    OpVersion version = op_version_for(node);
    put_u32(record, add_op(w, version));
    for (const Field *field = node->op->fields; field && field->name; field++)
        if (op_version_has_field(version, field))
            put_field(w, record, field, node->attributes);
    put_u32(record, (uint32_t)input_count);
    for (int i = 0; i < input_count; i++)
        put_u32(record, add_value(w, node->inputs[i]));
    put_u32(record, (uint32_t)node->output_count);
    for (int i = 0; i < node->output_count; i++)
        w->scope.value_numbers[node->outputs[i]->id] = w->scope.value_count++;

    /* The folders would tell strangers about the author's machine. */
    put_string(w, record, node->place.file ? path_name(node->place.file) : "");
    put_u32(record, (uint32_t)node->place.line);
    put_u32(record, (uint32_t)node->place.column);
}

static bool is_storable(const Node *node, const void *context)
{
    return node->op->version != NEVER_STORED;
}

/* Opens a scope, and adds the inputs and the nodes. Gives the graph as it is stored, or NULL. */
static const Graph *add_steps(Writer *w, const Graph *source, Table *steps, int depth)
{
    if (depth > MAX_NESTING)
        fail(w->error, "bytecode cannot hold branches and loops nested more than %d deep",
             MAX_NESTING);
    const Graph *g = graph_decompose(w->arena, source, is_storable, NULL, w->error);
    if (!g)
        return NULL;
    w->scope = (Scope){depth, steps, NEW_ARRAY(w->arena, uint32_t, g->values.count)};
    for (int i = 0; i < g->values.count; i++)
        w->scope.value_numbers[i] = ABSENT;
    LIST_EACH (input, &g->inputs)
        add_value(w, *input);
    const int *uses = graph_count_uses(w->arena, g);
    LIST_EACH (node, &g->nodes) {
        if (node_is_live(*node, uses))
            add_node(w, *node);
    }
    return g;
}

static void put_subgraph(Writer *w, Text *bytes, const Graph *source)
{
    Scope outer = w->scope;
    Table steps = {.bytes.arena = w->arena};
    const Graph *g = add_steps(w, source, &steps, outer.depth + 1);
    if (!g)
        return;
    LIST_EACH (output, &g->outputs)
        add_value(w, output->value);
    put_u32(bytes, steps.count);
    text_append_bytes(bytes, text_string(&steps.bytes), steps.bytes.length);
    put_u32(bytes, (uint32_t)g->outputs.count);
    LIST_EACH (output, &g->outputs)
        put_u32(bytes, add_value(w, output->value));
    w->scope = outer;
}

static void add_graph(Writer *w, const Graph *source)
{
    const Graph *g = add_steps(w, source, &w->tables[SECTION_STEPS], 0);
    if (!g)
        return;
    LIST_EACH (output, &g->outputs) {
        Text *record = begin_record(w, SECTION_OUTPUTS);
        put_string(w, record, output->name);
        put_u32(record, add_value(w, output->value));
    }
    LIST_EACH (update, &g->updates) {
        Text *record = begin_record(w, SECTION_UPDATES);
        put_u32(record, add_slot(w, update->slot));
        put_u32(record, add_value(w, update->value));
    }
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const Property *)a)->key, ((const Property *)b)->key);
}

static void add_properties(Writer *w, const Property *properties, size_t count)
{
    if (!count)
        return;
    Property *sorted = arena_copy(w->arena, properties, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_keys);
    for (size_t i = 0; i < count; i++) {
        Text *record = begin_record(w, SECTION_PROPERTIES);
        put_string(w, record, sorted[i].key);
        put_string(w, record, sorted[i].value);
    }
}

static void add_state(Writer *w, const StateDict *state)
{
    LIST_EACH (entry, state) {
        Text *record = begin_record(w, SECTION_STATE);
        put_string(w, record, entry->name);
        put_u32(record, add_slot(w, entry->slot));
    }
}

static const char padding[WEIGHT_ALIGNMENT];

/* All that comes before the weights. */
static Text join_tables(Writer *w)
{
    Header header = {.magic = BYTECODE_MAGIC, .version = CONTAINER_VERSION};
    Text front = {.arena = w->arena};
    text_append_bytes(&front, &header, sizeof header);
    put_u32(&front, SECTION_COUNT);
    for (Section section = 0; section < SECTION_COUNT; section++) {
        const Table *table = &w->tables[section];
        if (table->bytes.length >= ABSENT)
            fail(w->error, "cannot write bytecode: a table would pass 4 GiB");
        text_append_bytes(&front, bytecode_section_tags[section], TAG_SIZE);
        put_u32(&front, table->count);
        put_u32(&front, (uint32_t)table->bytes.length);
        text_append_bytes(&front, text_string(&table->bytes), table->bytes.length);
    }
    text_append_bytes(&front, padding, aligned(front.length) - front.length);

    header.weights_start = front.length;
    header.file_size = front.length + w->weights_size;
    memcpy(front.data, &header, sizeof header);
    header.checksum = xxh64(front.data + CHECKSUM_START, front.length - CHECKSUM_START);
    memcpy(front.data, &header, sizeof header);
    return front;
}

static Text gather_tables(Writer *w, const Bundle *bundle)
{
    for (Section section = 0; section < SECTION_COUNT; section++)
        w->tables[section] = (Table){.bytes.arena = w->arena, .numbers.arena = w->arena};
    add_properties(w, bundle->properties.items, (size_t)bundle->properties.count);
    add_state(w, &bundle->state);
    add_graph(w, bundle->graph);
    return join_tables(w);
}

bool bytecode_write(const char *path, const Bundle *bundle, Error *error)
{
    Writer w = {.arena = arena_new(), .error = error};
    Text front = gather_tables(&w, bundle);
    Output *output = failed(error) ? NULL : output_open(w.arena, path, error);
    if (output) {
        fwrite(front.data, 1, front.length, output->stream);
        LIST_EACH (tensor, &w.weights) {
            size_t size = tensor_bytes(*tensor);
            if (size)
                fwrite((*tensor)->data, 1, size, output->stream);
            fwrite(padding, 1, aligned(size) - size, output->stream);
        }
        output_commit(output, error);
    }
    arena_free(w.arena);
    return !failed(error);
}

bool bytecode_encode(Arena *arena, const Bundle *bundle, File *file, Error *error)
{
    Writer w = {.arena = arena_new(), .error = error};
    Text front = gather_tables(&w, bundle);
    file->size = front.length + w.weights_size;
    uint8_t *next = failed(error) ? NULL : arena_buffer(arena, file->size, error);
    if (next) {
        file->data = next;
        next = mempcpy(next, front.data, front.length);
        LIST_EACH (tensor, &w.weights) {
            size_t size = tensor_bytes(*tensor);
            if (size)
                memcpy(next, (*tensor)->data, size);
            next += aligned(size);
        }
    }
    arena_free(w.arena);
    return !failed(error);
}
