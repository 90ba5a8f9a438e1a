/* Bytecode keeps a model whole, and no file can do more than be refused. */
#include "io/bytecode/bytecode_layout.h"

#include "autograd/autograd.h"
#include "base/path.h"
#include "base/xxh64.h"
#include "graph/control.h"
#include "graph/ops.h"
#include "runtime/runtime.h"
#include "support/flow.h"
#include "support/unit.h"

#include <math.h>
#include <string.h>

static Slot *counting_slot(Store *store, const char *name, SlotKind kind, Ints sizes)
{
    Slot *slot = store_add(store, name, kind, DTYPE_FLOAT32, sizes.count, sizes.items);
    assert_true(slot_prepare_write(slot, error));
    for (int64_t i = 0; i < tensor_count(&slot->tensor); i++)
        tensor_set(&slot->tensor, i, (double)(i % 7) - 2);
    return slot;
}

/* A model with every kind of field, step and dimension. */
static Bundle sample_bundle(void)
{
    Store *store = store_new(arena);
    Slot *filter = counting_slot(store, "conv.weight", SLOT_PARAMETER, INTS(2, 1, 3));
    Slot *spare = counting_slot(store, "spare", SLOT_BUFFER, INTS(3));
    Slot *calls = counting_slot(store, "calls", SLOT_BUFFER, (Ints){0});
    Dim batch = dim_symbol("batch"), time = dim_symbol("time");

    Graph *g = graph_new(arena, error);
    g->place = (Place){"/home/someone/net.ini", 12, 3};
    Value *x = graph_input(g, "x", (Type){DTYPE_FLOAT32, SHAPE(batch, dim_of(1), time)});
    graph_unary(g, SCALAR_TANH, x); /* dead */
    Window window = {INTS(3), INTS(1), INTS(1), INTS(1), INTS(1)};
    Value *y = graph_conv(g, x, graph_slot(g, filter), NULL, window, 1);
    PoolAttributes pool = {{INTS(2), INTS(2), INTS(1), INTS(0), INTS(0)}, .ceil_mode = true};
    y = graph_apply(g, &op_max_pool, &pool, VALUES(y));
    Dim length = dim_max(dim_min(value_dim(y, 2), dim_of(3)), batch);
    graph_output(g, "pooled", graph_flatten(g, graph_scale(g, y, 0.5), 1, 2));
    graph_output(g, "length", graph_size(g, length));
    graph_output(g, "normal",
                 graph_layer_norm(g, graph_transpose(g, y, 1, 2), 1, NULL, NULL, 0.25));
    graph_output(g, "noise",
                 graph_random(g, store, SHAPE(batch), DTYPE_FLOAT32, DISTRIBUTION_UNIFORM));
    graph_update(g, calls, graph_shift(g, graph_slot(g, calls), 1));
    assert_no_error();

    Bundle bundle = {g};
    LIST_PUSH(arena, &bundle.state, (StateEntry){"conv.weight", filter});
    LIST_PUSH(arena, &bundle.state, (StateEntry){"twin.weight", filter});
    LIST_PUSH(arena, &bundle.state, (StateEntry){"spare", spare});
    LIST_PUSH(arena, &bundle.properties, (Property){"task", "regress"});
    LIST_PUSH(arena, &bundle.properties, (Property){"note", ""});
    return bundle;
}

/* A copy that may be changed, and has room to grow. */
static File bytes_of(const Bundle *bundle)
{
    File file;
    bytecode_write(scratch_path("model.bin"), bundle, error);
    file_read(arena, scratch_path("model.bin"), &file, error);
    assert_no_error();
    void *copy = arena_buffer(arena, file.size + WEIGHT_ALIGNMENT, error);
    return (File){"model.bin", memcpy(copy, file.data, file.size), file.size};
}

static File sample_file(void)
{
    Bundle bundle = sample_bundle();
    return bytes_of(&bundle);
}

static Bundle read_bundle(const File *file)
{
    Bundle bundle;
    bytecode_read(arena, file, store_new(arena), VERIFY_WEIGHTS, NULL, &bundle, error);
    return bundle;
}

static Header *header_of(const File *file)
{
    return (Header *)file->data;
}

/* Mends the checksum, so that a change reaches the checks behind it. */
static void reseal(const File *file)
{
    Header *header = header_of(file);
    header->checksum = xxh64(file->data + CHECKSUM_START, header->weights_start - CHECKSUM_START);
}

static uint8_t *find(const File *file, const char *text)
{
    uint8_t *found = memmem(file->data, file->size, text, strlen(text));
    if (!found)
        unit_fail("the file lacks \"%s\"", text);
    return found;
}

static Context *new_context(Arena *owner)
{
    return context_new(owner, device_open_cpu(error), 1, error);
}

/* Checks all that sample_bundle put in. The numbers were worked out with PyTorch. */
static void assert_is_sample(const Bundle *bundle)
{
    assert_no_error();
    assert_string_equal(bundle_property(bundle, "task"), "regress");
    assert_string_equal(bundle_property(bundle, "note"), "");
    assert_null(bundle_property(bundle, "classes"));
    const StateEntry *state = bundle->state.items;
    assert_int_equal(bundle->state.count, 3);
    assert_string_equal(state[1].name, "twin.weight");
    assert_ptr_equal(state[0].slot, state[1].slot);
    assert_int_equal(state[2].slot->kind, SLOT_BUFFER);
    const Graph *g = bundle->graph;
    assert_string_equal(type_text(arena, &g->inputs.items[0]->type), "float32[batch, 1, time]");
    assert_string_equal(g->outputs.items[2].name, "normal");

    Tensor x = tensor_wrap(DTYPE_FLOAT32, 3, (int64_t[]){1, 1, 3}, (float[]){1, -2, 4}), y[4];
    graph_run(arena, new_context(arena), g, &x, y, error);
    assert_no_error();
    assert_int_equal(tensor_count(&y[0]), 4);
    assert_memory_equal(y[0].data, ((float[]){0, 0, 4.5f, 3}), 4 * sizeof(float));
    assert_true(tensor_get(&y[1], 0) == 2);
    assert_true(fabs(tensor_get(&y[2], 0) + 0.99388373) < 1e-6);
    assert_int_equal(tensor_count(&y[3]), 1);
    assert_true(tensor_get(&g->updates.items[0].slot->tensor, 0) == -1);
}

static void checksums_are_xxh64(void **state)
{
    /* From libxxhash. */
    static const struct {
        size_t size;
        uint64_t hash;
    } known[] = {{0, 0xEF46DB3751D8E999},  {3, 0x22C08528601D4F27},  {4, 0xFB1E5CF2F1AE4D95},
                 {15, 0x90A9714EB00E8D29}, {32, 0xCC6B8AAADA790B2D}, {63, 0xBF9F0BA3CF95B28A},
                 {200, 0x2F074B6DD9094E34}};
    uint8_t bytes[200];
    for (int i = 0; i < COUNT_OF(bytes); i++)
        bytes[i] = (uint8_t)(i * 37 + 11);
    for (int i = 0; i < COUNT_OF(known); i++)
        assert_int_equal(xxh64(bytes, known[i].size), known[i].hash);
}

static void a_model_survives_the_round_trip(void **state)
{
    File file = sample_file();
    Bundle bundle = read_bundle(&file);
    assert_is_sample(&bundle);
}

/* The fixture is sample_bundle with the first version of every op: its conv lacks a field, and its
 * max_pool needs an upgrader. It must never be written again. */
static void a_file_of_version_1_still_runs(void **state)
{
    File file;
    assert_true(file_read(arena, "tests/data/version-1.bin", &file, error));
    Bundle bundle = read_bundle(&file);
    assert_is_sample(&bundle);
}

/* The version under which a convolution is stored. */
static int stored_version(bool exact)
{
    Graph *g = graph_new(arena, error);
    Value *x = graph_input(g, "x", (Type){DTYPE_FLOAT32, SHAPE(dim_of(1), dim_of(1), dim_of(1))});
    ConvAttributes conv = {{INTS(1), INTS(1), INTS(1), INTS(0), INTS(0)}, 1, .exact = exact};
    graph_output(g, "y", graph_apply(g, &op_conv, &conv, VALUES(x, x)));
    File file = bytes_of(&(Bundle){g});
    assert_int_equal(memmem(file.data, file.size, "exact", 5) != NULL, exact);
    const ConvAttributes *read = read_bundle(&file).graph->nodes.items[0]->attributes;
    assert_int_equal(read->exact, exact);
    return find(&file, "OPER")[16];
}

static void a_node_is_stored_in_the_lowest_version_that_says_it(void **state)
{
    assert_int_equal(stored_version(false), 1);
    assert_int_equal(stored_version(true), 2);
}

static void a_check_keeps_its_requirement(void **state)
{
    Graph *g = graph_new(arena, error);
    Value *x = graph_input(g, "x", (Type){DTYPE_FLOAT32, SHAPE(dim_of(3))});
    graph_output(g, "y",
                 graph_checked(g, x, graph_less(g, graph_scalar(g, 0), x), "x must be positive"));
    File file = bytes_of(&(Bundle){g});
    Tensor given = tensor_wrap(DTYPE_FLOAT32, 1, (int64_t[]){3}, (float[]){1, -2, 4}), y;
    graph_run(arena, new_context(arena), read_bundle(&file).graph, &given, &y, error);
    assert_error("x must be positive, but is not at index [1]");
}

static void equal_bundles_give_equal_bytes(void **state)
{
    /* Reading puts the properties in another order and leaves out the dead node. */
    File first = sample_file();
    Bundle bundle = read_bundle(&first);
    File second = bytes_of(&bundle);
    assert_int_equal(first.size, second.size);
    assert_memory_equal(first.data, second.data, first.size);
}

static void weights_are_used_where_they_lie(void **state)
{
    File file = sample_file();
    Bundle bundle = read_bundle(&file);
    LIST_EACH (entry, &bundle.state) {
        size_t offset = (size_t)((uint8_t *)entry->slot->tensor.data - file.data);
        assert_true(entry->slot->borrowed);
        assert_in_range(offset, 1, file.size - 1);
        assert_int_equal(offset % 64, 0);
    }
}

static void places_lose_their_folders_and_dead_nodes_stay_behind(void **state)
{
    File file = sample_file();
    assert_null(memmem(file.data, file.size, "someone", 7));
    assert_null(memmem(file.data, file.size, "tanh", 4));
    Place place = read_bundle(&file).graph->nodes.items[0]->place;
    assert_string_equal(place.file, "net.ini");
    assert_int_equal(place.line, 12);
    assert_int_equal(place.column, 3);
}

static void what_cannot_be_stored_leaves_no_file(void **state)
{
    Bundle bundle = sample_bundle();
    Slot *empty = store_add(store_new(arena), "empty", SLOT_PARAMETER, DTYPE_FLOAT32, 0, NULL);
    LIST_PUSH(arena, &bundle.state, (StateEntry){"empty", empty});
    assert_false(bytecode_write(scratch_path("model.bin"), &bundle, error));
    assert_error("'empty' has no value");

    bundle = sample_bundle();
    Node *node = bundle.graph->outputs.items[1].value->node;
    Op internal = *node->op;
    internal.version = NEVER_STORED;
    node->op = &internal;
    assert_false(bytecode_write(scratch_path("model.bin"), &bundle, error));
    assert_error("is internal");
    assert_false(path_exists(scratch_path("model.bin")));
}

static void what_is_too_new_is_refused_by_name(void **state)
{
    static const struct {
        const char *old, *new, *message;
    } changes[] = {
        {"plain", "int4z", "unknown encoding 'int4z'; a newer tch"},
        {"max_pool", "new_pool", "needs version 2 of the op 'new_pool'"},
        {"float32", "float99", "unknown dtype 'float99'"},
        {"floor_div", "ceil__div", "unknown kind of dimension 'ceil__div'"},
        {"ceil_mode", "ceil_mood", "needs the attribute 'ceil_mood' of the op 'max_pool'"},
        {"UPDT", "NEWS", "unknown section 'NEWS'"},
    };
    for (int i = 0; i < COUNT_OF(changes); i++) {
        File file = sample_file();
        memmove(find(&file, changes[i].old), changes[i].new, strlen(changes[i].old));
        reseal(&file);
        read_bundle(&file);
        assert_error(changes[i].message);
    }

    File file = sample_file();
    find(&file, "OPER")[16] = 99; /* past the section's three words and the first op's name */
    reseal(&file);
    read_bundle(&file);
    assert_error("needs version 99 of the op 'conv'");
    header_of(&file)->version = 2;
    read_bundle(&file);
    assert_error("bytecode of version 2");
}

static void an_unknown_optional_section_is_skipped(void **state)
{
    File file = sample_file();
    uint8_t *first = find(&file, "STRS");
    memmove(first + WEIGHT_ALIGNMENT, first, file.size - (size_t)(first - file.data));
    memmove(first, "news\1\0\0\0\x34\0\0\0", 12);
    first[-4]++; /* the number of sections */
    header_of(&file)->weights_start += WEIGHT_ALIGNMENT;
    header_of(&file)->file_size = file.size += WEIGHT_ALIGNMENT;
    reseal(&file);
    Bundle bundle = read_bundle(&file);
    assert_is_sample(&bundle);
}

static void every_truncation_and_every_changed_byte_is_noticed(void **state)
{
    File file = sample_file();
    uint8_t *bytes = (uint8_t *)file.data;
    for (size_t at = 0; at < file.size; at++) {
        read_bundle(&(File){file.name, file.data, at});
        assert_error(at < 4 ? "model.bin: this is not tch bytecode" : "cut short");
        bytes[at] ^= 1 << at % 8;
        read_bundle(&file);
        assert_int_equal(error->kind, ERROR_FAILED);
        assert_error("model.bin: ");
        bytes[at] ^= 1 << at % 8;
    }
}

static void verifying_the_tables_alone_reads_no_weight(void **state)
{
    File file = sample_file();
    ((uint8_t *)file.data)[header_of(&file)->weights_start] ^= 1;
    Bundle bundle;
    assert_true(bytecode_read(arena, &file, store_new(arena), VERIFY_TABLES, NULL, &bundle, error));
    read_bundle(&file);
    assert_error("a weight fails its checksum");
}

static void a_later_random_op_gets_a_new_site(void **state)
{
    File file = sample_file();
    assert_int_equal(read_bundle(&file).graph->random_sites, 1);
}

static File flow_file(const Flow *flow)
{
    return bytes_of(&(Bundle){flow_graph(arena, flow, error)});
}

static void control_flow_and_gradients_survive_the_round_trip(void **state)
{
    for (const Flow *flow = flows; flow->name; flow++) {
        File file = flow_file(flow);
        Bundle bundle = read_bundle(&file);
        assert_no_error();
        assert_memory_equal(bytes_of(&bundle).data, file.data, file.size);
        for (int count = 0; count <= FLOW_ROWS; count++) {
            const Tensor *got = flow_run(arena, bundle.graph, count, error);
            const Tensor *wanted = flow_run(arena, flow_graph(arena, flow, error), count, error);
            assert_no_error();
            for (int i = 0; i < bundle.graph->outputs.count; i++) {
                assert_int_equal(tensor_count(&got[i]), tensor_count(&wanted[i]));
                for (int64_t at = 0; at < tensor_count(&got[i]); at++)
                    assert_true(fabs(tensor_get(&got[i], at) - tensor_get(&wanted[i], at)) < 1e-5);
            }
        }
    }
}

static void a_gradient_without_a_decomposition_is_refused(void **state)
{
    Graph *g = graph_new(arena, error);
    g->place = (Place){"net.ini", 7, 2};
    Value *x = graph_input(g, "x", (Type){DTYPE_FLOAT32, SHAPE(dim_of(1), dim_of(1), dim_of(4))});
    PoolAttributes pool = {{INTS(2), INTS(2), INTS(1), INTS(0), INTS(0)}};
    Value *slope;
    autograd_gradients(g, graph_apply(g, &op_max_pool, &pool, VALUES(x)), 1, &x, &slope);
    graph_output(g, "slope", slope);
    assert_false(bytecode_write(scratch_path("model.bin"), &(Bundle){g}, error));
    assert_error("net.ini:7:2: the op 'max_pool_gradient' is internal");
}

/* ---- Graphs that no builder makes, but that the writer lets through ---- */

/* A graph of one input, the count. */
static Graph *counted(void)
{
    Graph *g = graph_new(arena, error);
    graph_input(g, "count", (Type){DTYPE_INT64});
    return g;
}

static Graph *measuring(Graph *g, const char *name)
{
    graph_apply(g, &op_measure, &(MeasureAttributes){dim_symbol(name)}, 1, g->inputs.items);
    return g;
}

static Graph *giving(Graph *g, Value *result)
{
    graph_output(g, text_format(arena, "y%d", g->outputs.count), result);
    return g;
}

static Graph *using(Graph *g, const char *name)
{
    return giving(g, graph_size(g, dim_add(dim_symbol(name), dim_of(1))));
}

/* Runs the body once, on all the inputs of `g`. */
static Graph *around(Graph *g, const Graph *body)
{
    ScanAttributes once = {body, .length = dim_of(1)};
    return giving(g, graph_apply(g, &op_scan, &once, g->inputs.count, g->inputs.items));
}

static void read_back(Graph *g)
{
    assert_no_error();
    File file = bytes_of(&(Bundle){g});
    read_bundle(&file);
}

static void a_complex_node_must_have_its_inputs(void **state)
{
    Graph *g = graph_new(arena, error);
    Value *z = graph_input(g, "z", (Type){DTYPE_COMPLEX64, SHAPE(dim_of(3))});
    graph_apply(g, &op_elementwise, &(ElementwiseAttributes){SCALAR_WHERE}, VALUES(NULL, z, z));
    assert_error("where lacks input 1");
}

static void a_symbol_is_used_only_where_it_has_one_size(void **state)
{
    Graph *body = using(measuring(counted(), "n"), "n");
    read_back(using(measuring(around(around(counted(), body), body), "n"), "n"));
    read_back(around(measuring(counted(), "n"), using(counted(), "n")));
    assert_no_error();

    Graph *leaking = measuring(counted(), "n"), *wide = counted(), *narrow = counted();
    giving(leaking, graph_arange(leaking, dim_symbol("n")));
    graph_input(wide, "x", (Type){DTYPE_FLOAT32, SHAPE(dim_symbol("batch"))});
    giving(narrow, graph_input(narrow, "x", (Type){DTYPE_FLOAT32, SHAPE(dim_symbol("n"))}));
    Graph *unbound[] = {
        measuring(using(counted(), "n"), "n"),
        measuring(around(counted(), using(counted(), "n")), "n"),
        using(around(counted(), body), "n"),
        around(counted(), leaking),
        around(wide, narrow),
    };
    Graph *rebound[] = {
        measuring(measuring(counted(), "n"), "n"),
        around(measuring(counted(), "n"), body),
        measuring(narrow, "n"),
    };
    for (int i = 0; i < COUNT_OF(unbound); i++) {
        read_back(unbound[i]);
        assert_error("is used where it has no size");
    }
    for (int i = 0; i < COUNT_OF(rebound); i++) {
        read_back(rebound[i]);
        assert_error("already has a size");
    }
}

static void a_subgraph_reads_no_slot(void **state)
{
    Graph *body = counted();
    giving(body, graph_slot(body, counting_slot(store_new(arena), "w", SLOT_BUFFER, INTS(2))));
    read_back(around(counted(), body));
    assert_error("a subgraph reads a slot");
}

static Graph *nested(int depth)
{
    Graph *g = counted();
    if (!depth)
        return giving(g, g->inputs.items[0]);
    ScanAttributes once = {nested(depth - 1), .carries = 1, .length = dim_of(1)};
    return giving(g, graph_apply(g, &op_scan, &once, 1, g->inputs.items));
}

static void nesting_has_a_limit(void **state)
{
    assert_false(
        bytecode_write(scratch_path("deep.bin"), &(Bundle){nested(MAX_NESTING + 1)}, error));
    assert_error("nested more than 32 deep");
    File file = bytes_of(&(Bundle){nested(MAX_NESTING)});
    read_bundle(&file);
    assert_no_error();

    /* Each level begins with the same words: an input, a node's kind and op, a count of steps.
     * Repeating them on over what follows goes ever deeper. */
    enum { LEVEL = 7 * sizeof(uint32_t) };
    uint8_t *steps = find(&file, "STEP") + 3 * sizeof(uint32_t);
    for (int at = LEVEL; at < (MAX_NESTING + 2) * LEVEL; at++)
        steps[at] = steps[at - LEVEL];
    reseal(&file);
    read_bundle(&file);
    assert_error("nested too deeply");
}

static void a_loop_cannot_be_endless(void **state)
{
    Graph *g = nested(0);
    for (int level = 0; level < 3; level++) {
        ScanAttributes loop = {g, .carries = 1, .length = dim_of(1000)};
        g = counted();
        giving(g, graph_apply(g, &op_scan, &loop, 1, g->inputs.items));
    }
    File file = bytes_of(&(Bundle){g});
    Tensor count = tensor_wrap(DTYPE_INT64, 0, NULL, (int64_t[]){1}), result;
    graph_run(arena, new_context(arena), read_bundle(&file).graph, &count, &result, error);
    assert_error("has over 16777216 turns");
}

static void a_long_name_cannot_be_copied_without_end(void **state)
{
    enum { LENGTH = 1 << 20, USES = 300 };
    const char *name = memset(arena_alloc(arena, LENGTH + 1), 'a', LENGTH);
    Graph *g = counted();
    Bundle bundle = {giving(g, g->inputs.items[0])};
    for (int i = 0; i < USES; i++)
        LIST_PUSH(arena, &bundle.properties, (Property){text_format(arena, "%d", i), name});
    File file = bytes_of(&bundle);
    assert_true(file.size < 2 * LENGTH);
    read_bundle(&file);
    assert_error("repeated too often");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(checksums_are_xxh64),
        UNIT_TEST(a_model_survives_the_round_trip),
        UNIT_TEST(a_file_of_version_1_still_runs),
        UNIT_TEST(a_node_is_stored_in_the_lowest_version_that_says_it),
        UNIT_TEST(a_check_keeps_its_requirement),
        UNIT_TEST(equal_bundles_give_equal_bytes),
        UNIT_TEST(weights_are_used_where_they_lie),
        UNIT_TEST(places_lose_their_folders_and_dead_nodes_stay_behind),
        UNIT_TEST(what_cannot_be_stored_leaves_no_file),
        UNIT_TEST(what_is_too_new_is_refused_by_name),
        UNIT_TEST(an_unknown_optional_section_is_skipped),
        UNIT_TEST(every_truncation_and_every_changed_byte_is_noticed),
        UNIT_TEST(verifying_the_tables_alone_reads_no_weight),
        UNIT_TEST(a_later_random_op_gets_a_new_site),
        UNIT_TEST(control_flow_and_gradients_survive_the_round_trip),
        UNIT_TEST(a_gradient_without_a_decomposition_is_refused),
        UNIT_TEST(a_complex_node_must_have_its_inputs),
        UNIT_TEST(a_symbol_is_used_only_where_it_has_one_size),
        UNIT_TEST(a_subgraph_reads_no_slot),
        UNIT_TEST(nesting_has_a_limit),
        UNIT_TEST(a_loop_cannot_be_endless),
        UNIT_TEST(a_long_name_cannot_be_copied_without_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
