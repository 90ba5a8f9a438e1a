/* Reads bytecode. Nothing in a file is trusted: each number is checked as it is taken, and the
 * graph is made again by the builder, so that every shape rule has its say. After an error the
 * takers give zeros and empty strings, so a record is read straight through and checked once. */
#include "io/bytecode/bytecode_layout.h"

#include "base/xxh64.h"
#include "graph/control.h"
#include "io/bytecode/bytecode_scope.h"
#include "io/bytecode/bytecode_versions.h"
#include "tensor/custom.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#define UPGRADE "; a newer tch can read it"

enum { MAX_REPEATED_TEXT = 256 << 20 };

typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

typedef struct {
    Bytes bytes;
    uint64_t checksum;
    bool is_sound;
} Weight;

typedef struct {
    OpVersion version;
    LIST(const Field *) fields; /* in the file's order */
} StoredOp;

typedef struct {
    Arena *arena; /* for what the reader alone needs */
    Error *error;
    Verification verification;
    Pool *pool;
    Store *store;
    Bundle *bundle;
    Bytes rest; /* what is left of the part being read */
    Bytes strings, weights;
    size_t weights_end; /* of the last tensor */
    size_t text_taken;  /* the lengths of the strings, as often as they are named */
    Map names;          /* those met in this section */
    LIST(Weight) unverified;
    LIST(Dim) dims;
    LIST(Tensor) tensors;
    LIST(Slot *) slots;
    LIST(StoredOp) ops;
    Scope *scope;
} Reader;

static bool damaged(Reader *r, const char *cause)
{
    return fail(r->error, "the bytecode is damaged (%s); copy or export it again", cause);
}

/* ---- The parts of records ---- */

static Bytes take_bytes(Reader *r, size_t size)
{
    if (size > r->rest.size)
        damaged(r, "a record runs past its end");
    Bytes taken = {r->rest.data, failed(r->error) ? 0 : size};
    r->rest.data += taken.size;
    r->rest.size -= taken.size;
    return taken;
}

static uint64_t take_number(Reader *r, size_t size)
{
    uint64_t number = 0;
    Bytes bytes = take_bytes(r, size);
    memcpy(&number, bytes.data, bytes.size);
    return number;
}

static uint32_t take_u32(Reader *r)
{
    return (uint32_t)take_number(r, sizeof(uint32_t));
}

static uint64_t take_u64(Reader *r)
{
    return take_number(r, sizeof(uint64_t));
}

static int take_below(Reader *r, int end)
{
    uint32_t number = take_u32(r);
    if (number < (uint32_t)end)
        return (int)number;
    damaged(r, "a number is out of range");
    return 0;
}

/* The earlier record that the next number refers to; `fallback` after an error. */
#define TAKE_FROM(r, list, fallback)                                                           \
    (*(__typeof__((list).items))take_item(r, (list).items, (list).count, sizeof *(list).items, \
                                          (__typeof__(*(list).items)[]){fallback}))

static void *take_item(Reader *r, void *items, int count, size_t item_size, void *fallback)
{
    int index = take_below(r, count);
    return failed(r->error) ? fallback : (char *)items + (size_t)index * item_size;
}

/* Takes the next number only if it is ABSENT. */
static bool take_absent(Reader *r)
{
    Bytes before = r->rest;
    if (take_u32(r) == ABSENT)
        return true;
    r->rest = before;
    return false;
}

static const char *take_string(Reader *r)
{
    uint32_t offset = take_u32(r);
    if (offset >= r->strings.size || (offset && r->strings.data[offset - 1]))
        damaged(r, "a string is out of place");
    if (failed(r->error))
        return "";
    /* Four bytes can name a long string again, and each use may copy it. */
    const char *string = (const char *)r->strings.data + offset;
    r->text_taken += strlen(string);
    if (r->text_taken > r->strings.size + MAX_REPEATED_TEXT)
        damaged(r, "its strings are repeated too often");
    return string;
}

static const char *take_optional_string(Reader *r)
{
    const char *string = take_string(r);
    return *string ? string : NULL;
}

static const char *take_distinct_name(Reader *r)
{
    const char *name = take_string(r);
    if (map_get(&r->names, name))
        damaged(r, "a name is given twice");
    map_put(&r->names, name, r);
    return name;
}

static int take_word(Reader *r, const char *const *words, const char *title)
{
    const char *word = take_string(r);
    int index = text_position(word, words);
    if (index < 0)
        fail(r->error, "it uses the unknown %s '%.64s'" UPGRADE, title, word);
    return index < 0 ? 0 : index;
}

static Ints take_integers(Reader *r)
{
    Ints integers = {.count = take_below(r, MAX_RANK + 1)};
    for (int i = 0; i < integers.count; i++)
        integers.items[i] = (int64_t)take_u64(r);
    return integers;
}

static Dim take_dim(Reader *r)
{
    return TAKE_FROM(r, r->dims, dim_of(0));
}

static Shape take_shape(Reader *r)
{
    Shape shape = {.rank = take_below(r, MAX_RANK + 1)};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = take_dim(r);
    return shape;
}

static Value *take_value(Reader *r)
{
    return TAKE_FROM(r, r->scope->values, NULL);
}

static void check_bound(Reader *r, int count, const Dim *dims)
{
    for (int i = 0; i < count; i++) {
        if (!scope_can_compute(r->scope, dims[i]))
            damaged(r, "a free dimension is used where it has no size");
    }
}

/* ---- Records ---- */

static void read_string(Reader *r)
{
    const uint8_t *end = memchr(r->rest.data, '\0', r->rest.size);
    if (!r->strings.data)
        r->strings.data = r->rest.data;
    r->strings.size += take_bytes(r, end ? (size_t)(end - r->rest.data) + 1 : SIZE_MAX).size;
}

static void read_property(Reader *r)
{
    Property property = {.key = take_distinct_name(r)};
    property.value = take_string(r);
    LIST_PUSH(r->bundle->graph->arena, &r->bundle->properties, property);
}

static void read_dim(Reader *r)
{
    DimKind kind = take_word(r, bytecode_dim_kinds, "kind of dimension");
    Dim dim;
    if (kind == DIM_NUMBER) {
        dim = dim_of((int64_t)take_u64(r));
    } else if (kind == DIM_SYMBOL) {
        dim = dim_symbol(take_distinct_name(r));
    } else {
        Dim left = take_dim(r);
        dim = dim_combine(kind, left, take_dim(r));
    }
    if (!dim_is_valid(dim))
        damaged(r, "a dimension cannot be computed");
    LIST_PUSH(r->arena, &r->dims, dim);
}

static void check_padding(Reader *r, const uint8_t *bytes, size_t start, size_t end)
{
    for (size_t at = start; at < end; at++) {
        if (bytes[at])
            damaged(r, "its padding is not blank");
    }
}

/* Takes the place and the checksum of the next weight, which must be `size` bytes long. */
static const void *take_weight(Reader *r, size_t size)
{
    uint64_t offset = take_u64(r);
    uint64_t stored_size = take_u64(r);
    uint64_t checksum = take_u64(r);
    if (stored_size != size || offset % WEIGHT_ALIGNMENT || offset < r->weights_end ||
        offset > r->weights.size || size > r->weights.size - offset)
        damaged(r, "a weight is out of place");
    if (failed(r->error))
        return NULL;
    if (r->verification == VERIFY_WEIGHTS) {
        check_padding(r, r->weights.data, r->weights_end, offset);
        LIST_PUSH(r->arena, &r->unverified, (Weight){{r->weights.data + offset, size}, checksum});
    }
    r->weights_end = offset + size;
    return r->weights.data + offset;
}

static void verify_weight(const void *job, int64_t index, const Worker *worker)
{
    Weight *weight = (Weight *)job + index;
    weight->is_sound = xxh64(weight->bytes.data, weight->bytes.size) == weight->checksum;
}

static void verify_weights(Reader *r)
{
    if (r->pool)
        pool_run(r->pool, r->unverified.count, verify_weight, r->unverified.items);
    for (int i = 0; i < r->unverified.count; i++) {
        if (!r->pool)
            verify_weight(r->unverified.items, i, NULL);
        if (!r->unverified.items[i].is_sound)
            damaged(r, "a weight fails its checksum");
    }
}

static void read_tensor(Reader *r)
{
    DType dtype = take_word(r, dtype_names, "dtype");
    Ints sizes = take_integers(r);
    take_word(r, (const char *const[]){PLAIN_ENCODING, NULL}, "encoding");
    if (failed(r->error) || !tensor_check_sizes(sizes.count, sizes.items, r->error))
        return;
    Tensor tensor = tensor_wrap(dtype, sizes.count, sizes.items, NULL);
    tensor.data = (void *)take_weight(r, tensor_bytes(&tensor));
    LIST_PUSH(r->arena, &r->tensors, tensor);
}

static Tensor take_tensor(Reader *r)
{
    return TAKE_FROM(r, r->tensors, (Tensor){0});
}

static void read_slot(Reader *r)
{
    const char *name = take_optional_string(r);
    int kind = take_word(r, bytecode_slot_kinds, "kind of slot");
    if (kind == STORED_RANDOM_KEY && take_absent(r)) {
        LIST_PUSH(r->arena, &r->slots, store_random_key(r->store));
        return;
    }
    Tensor tensor = take_tensor(r);
    if (kind == STORED_RANDOM_KEY)
        damaged(r, "the random key has contents");
    if (failed(r->error))
        return;
    Slot *slot = store_add(r->store, name, kind, tensor.dtype, tensor.rank, tensor.sizes);
    slot_fill(slot, &tensor, r->error);
    LIST_PUSH(r->arena, &r->slots, slot);
}

static void read_state_entry(Reader *r)
{
    StateEntry entry = {.name = take_distinct_name(r)};
    entry.slot = TAKE_FROM(r, r->slots, NULL);
    if (entry.slot && !entry.slot->tensor.data)
        damaged(r, "the state_dict names a slot that has no contents");
    LIST_PUSH(r->bundle->graph->arena, &r->bundle->state, entry);
}

static bool lists_field(const StoredOp *stored, const Field *field)
{
    LIST_EACH (listed, &stored->fields)
        if (*listed == field)
            return true;
    return false;
}

static void take_field_declaration(Reader *r, StoredOp *stored)
{
    const char *name = take_string(r);
    FieldKind kind = take_word(r, bytecode_field_kinds, "kind of field");
    const Op *op = stored->version.op;
    const Field *field = op->fields;
    while (field && field->name && !text_equal(field->name, name))
        field++;
    if (!field || !field->name)
        fail(r->error, "it needs the attribute '%.64s' of the op '%s'" UPGRADE, name, op->name);
    else if (field->kind != kind || lists_field(stored, field))
        damaged(r, "an op has the wrong fields");
    LIST_PUSH(r->arena, &stored->fields, field);
}

static void read_op(Reader *r)
{
    const char *name = take_string(r);
    uint32_t version = take_u32(r);
    custom_check_stored(name, version, r->error);
    StoredOp stored = {op_version_find(name, version)};
    const Op *op = stored.version.op;
    if (!version)
        damaged(r, "an op has a version that never was");
    if (!op) {
        fail(r->error, "it needs version %" PRIu32 " of the op '%.64s'" UPGRADE, version, name);
        return;
    }
    for (uint32_t left = take_u32(r); left && !failed(r->error); left--)
        take_field_declaration(r, &stored);
    for (const Field *field = op->fields; field && field->name; field++)
        if (op_version_has_field(stored.version, field) && !lists_field(&stored, field))
            damaged(r, "an op has the wrong fields");
    LIST_PUSH(r->arena, &r->ops, stored);
}

/* ---- Steps ---- */

static void read_step(Reader *r);

static void check_inner_input(Reader *r, const Shape *shape)
{
    int64_t sizes[MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++)
        sizes[axis] = dim_is_known(shape->dims[axis]) ? shape->dims[axis].constant : 1;
    tensor_check_sizes(shape->rank, sizes, r->error);
    check_bound(r, shape->rank, shape->dims);
}

static void read_input(Reader *r, Graph *g)
{
    bool inner = r->scope->outer;
    const char *name = inner ? take_string(r) : take_distinct_name(r);
    Type type = {.dtype = take_word(r, dtype_names, "dtype")};
    type.shape = take_shape(r);
    if (r->scope->values.count != g->inputs.count || g->nodes.count)
        damaged(r, "an input comes after other steps");
    if (inner)
        check_inner_input(r, &type.shape);
    for (int axis = 0; axis < type.shape.rank; axis++)
        scope_bind_if_new(r->scope, type.shape.dims[axis]);
    if (!failed(r->error))
        LIST_PUSH(r->arena, &r->scope->values,
                  (inner ? graph_inner_input : graph_input)(g, name, type));
}

static void read_slot_value(Reader *r, Graph *g)
{
    if (r->scope->outer)
        damaged(r, "a subgraph reads a slot");
    Slot *slot = TAKE_FROM(r, r->slots, NULL);
    if (slot)
        LIST_PUSH(r->arena, &r->scope->values, graph_slot_before(g, slot));
}

static void read_constant(Reader *r, Graph *g)
{
    Tensor tensor = take_tensor(r);
    if (!failed(r->error))
        LIST_PUSH(r->arena, &r->scope->values, graph_constant(g, &tensor));
}

static const Graph *take_subgraph(Reader *r)
{
    Scope *outer = r->scope;
    Graph *g = graph_new(outer->graph->arena, r->error);
    Scope inner = {outer, outer->depth + 1, g, .symbols.arena = r->arena};
    if (inner.depth > MAX_NESTING)
        damaged(r, "its subgraphs are nested too deeply");
    r->scope = &inner;
    for (uint32_t left = take_u32(r); left && !failed(r->error); left--)
        read_step(r);
    r->scope = outer;
    for (uint32_t left = take_u32(r); left && !failed(r->error); left--) {
        Value *result = TAKE_FROM(r, inner.values, NULL);
        if (!result)
            break;
        check_bound(r, value_rank(result), result->type.shape.dims);
        graph_output(g, "result", result);
    }
    return g;
}

static int take_choice(Reader *r, const Op *op, const Field *field)
{
    char title[128];
    snprintf(title, sizeof title, "%s %s", op->name, field->name);
    return take_word(r, field->choices, title);
}

static void take_field(Reader *r, const Op *op, const Field *field, void *attributes)
{
    void *member = (char *)attributes + field->offset;
    switch (field->kind) {
    case FIELD_BOOL:
        *(bool *)member = take_below(r, 2);
        break;
    case FIELD_INT:
    case FIELD_REAL:
        memcpy(member, (uint64_t[]){take_u64(r)}, sizeof(uint64_t));
        break;
    case FIELD_ENUM:
        *(int *)member = take_choice(r, op, field);
        break;
    case FIELD_INTS:
        *(Ints *)member = take_integers(r);
        break;
    case FIELD_DIM:
        *(Dim *)member = take_dim(r);
        if (op == &op_measure && !scope_bind_if_new(r->scope, *(Dim *)member))
            damaged(r, "a measured dimension already has a size");
        check_bound(r, 1, member);
        break;
    case FIELD_SHAPE:
        *(Shape *)member = take_shape(r);
        check_bound(r, ((Shape *)member)->rank, ((Shape *)member)->dims);
        break;
    case FIELD_TEXT:
        *(const char **)member = take_string(r);
        break;
    case FIELD_GRAPH:
        *(const Graph **)member = take_subgraph(r);
        break;
    }
}

/* A random op that is added to the graph later must not repeat these numbers. */
static void reserve_site(Reader *r, const RandomAttributes *random)
{
    Graph *g = r->bundle->graph;
    if (random->site < 0 || random->site > INT32_MAX)
        damaged(r, "a number is out of range");
    else
        g->random_sites = max_i64(g->random_sites, random->site + 1);
}

static Place take_place(Reader *r)
{
    Place place = {.file = take_optional_string(r)};
    place.line = take_below(r, INT_MAX);
    place.column = take_below(r, INT_MAX);
    return place;
}

static void read_node(Reader *r, Graph *g)
{
    StoredOp stored = TAKE_FROM(r, r->ops, (StoredOp){.version.op = NULL});
    const Op *op = stored.version.op;
    if (!op)
        return;
    void *attributes = op_version_attributes(r->arena, stored.version);
    LIST_EACH (field, &stored.fields)
        take_field(r, op, *field, attributes);
    if (op == &op_random)
        reserve_site(r, attributes);
    Values inputs = {0}, outputs = {0};
    int input_count = take_below(r, op_version_inputs(stored.version) + 1);
    while (inputs.count < input_count && !failed(r->error)) {
        Value *input = take_absent(r) ? NULL : take_value(r);
        LIST_PUSH(r->arena, &inputs, input);
    }
    int output_count = take_below(r, INT_MAX);
    g->place = take_place(r);
    if (failed(r->error))
        return;
    op_version_build(g, stored.version, attributes, &inputs, &outputs);
    if (outputs.count != output_count)
        damaged(r, "a node has the wrong number of outputs");
    LIST_EACH (output, &outputs)
        LIST_PUSH(r->arena, &r->scope->values, *output);
}

static void read_step(Reader *r)
{
    static void (*const readers[])(Reader *, Graph *) = {
        [VALUE_INPUT] = read_input,
        [VALUE_SLOT] = read_slot_value,
        [VALUE_CONSTANT] = read_constant,
        [VALUE_RESULT] = read_node,
    };
    readers[take_word(r, bytecode_step_kinds, "kind of step")](r, r->scope->graph);
    r->scope->graph->place = (Place){0};
}

static void read_output(Reader *r)
{
    const char *name = take_distinct_name(r);
    Value *value = take_value(r);
    if (value)
        graph_output(r->bundle->graph, name, value);
}

static void read_update(Reader *r)
{
    Slot *slot = TAKE_FROM(r, r->slots, NULL);
    Value *value = take_value(r);
    if (value)
        graph_update(r->bundle->graph, slot, value);
}

/* ---- The whole ---- */

static void (*const record_readers[SECTION_COUNT])(Reader *) = {
    [SECTION_STRINGS] = read_string, [SECTION_PROPERTIES] = read_property,
    [SECTION_DIMS] = read_dim,       [SECTION_TENSORS] = read_tensor,
    [SECTION_SLOTS] = read_slot,     [SECTION_STATE] = read_state_entry,
    [SECTION_OPS] = read_op,         [SECTION_STEPS] = read_step,
    [SECTION_OUTPUTS] = read_output, [SECTION_UPDATES] = read_update,
};

static void read_records(Reader *r, Section section, uint32_t count, Bytes bytes)
{
    Bytes after = r->rest;
    r->rest = bytes;
    r->names = (Map){.arena = r->arena};
    for (; count && !failed(r->error); count--)
        record_readers[section](r);
    if (r->rest.size)
        damaged(r, "a section is longer than its records");
    if (section == SECTION_TENSORS)
        verify_weights(r);
    r->rest = after;
}

static void read_sections(Reader *r)
{
    int expected = 0;
    for (uint32_t left = take_u32(r); left && !failed(r->error); left--) {
        char tag[TAG_SIZE + 1] = "";
        memcpy(tag, (uint32_t[]){take_u32(r)}, TAG_SIZE);
        uint32_t count = take_u32(r);
        Bytes bytes = take_bytes(r, take_u32(r));
        int section = text_position(tag, bytecode_section_tags);
        if (section == expected)
            read_records(r, expected++, count, bytes);
        else if (section >= 0)
            damaged(r, "its sections are out of order");
        else if (tag[0] < 'a' || tag[0] > 'z')
            fail(r->error, "it uses the unknown section '%s'" UPGRADE, tag);
    }
    if (expected != SECTION_COUNT)
        damaged(r, "a section is missing");
    check_padding(r, r->rest.data, 0, r->rest.size);
    if (r->verification == VERIFY_WEIGHTS)
        check_padding(r, r->weights.data, r->weights_end, r->weights.size);
}

static bool read_header(Reader *r, const File *file)
{
    Header header;
    if (!is_bytecode(file))
        return fail(r->error, "this is not tch bytecode");
    if (file->size < sizeof header)
        return damaged(r, "it is cut short");
    if ((uintptr_t)file->data % _Alignof(max_align_t))
        return fail(r->error, "bytecode in memory must be aligned as malloc aligns");
    memcpy(&header, file->data, sizeof header);
    if (memcmp(header.magic, BYTECODE_MAGIC, sizeof header.magic) != 0)
        return damaged(r, "it was copied as text");
    if (header.version > CONTAINER_VERSION)
        return fail(r->error, "it is bytecode of version %" PRIu32 UPGRADE, header.version);
    if (header.file_size != file->size)
        return damaged(r, header.file_size > file->size ? "it is cut short" : "it is too long");
    if (!header.version || header.reserved || header.weights_start < sizeof header ||
        header.weights_start > file->size || header.weights_start % WEIGHT_ALIGNMENT)
        return damaged(r, "its header is wrong");
    if (xxh64(file->data + CHECKSUM_START, header.weights_start - CHECKSUM_START) !=
        header.checksum)
        return damaged(r, "its tables fail their checksum");
    r->rest = (Bytes){file->data + sizeof header, header.weights_start - sizeof header};
    r->weights = (Bytes){file->data + header.weights_start, file->size - header.weights_start};
    return true;
}

bool bytecode_read(Arena *arena, const File *file, Store *store, Verification verification,
                   Pool *pool, Bundle *bundle, Error *error)
{
    *bundle = (Bundle){.graph = graph_new(arena, error)};
    Reader r = {arena_new(), error, verification, pool, store, bundle, .rest.data = file->data};
    r.scope = &(Scope){.graph = bundle->graph, .symbols.arena = r.arena};
    if (read_header(&r, file))
        read_sections(&r);
    arena_free(r.arena);
    if (!failed(error))
        return true;
    /* The builder blames its caller, but here the fault is the file's. */
    error->kind = ERROR_FAILED;
    return error_prefix(error, "%s", file->name);
}
