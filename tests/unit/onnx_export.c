/* What the ONNX exporter writes. tests/parity/onnx_forms.py checks the numbers that it gives. */
#include "onnx/export.h"

#include "base/path.h"
#include "graph/catalog.h"
#include "graph/decompose.h"
#include "graph/ops.h"
#include "onnx/export/forms.h"
#include "onnx/export/lower.h"
#include "onnx/export/scalars.h"
#include "support/unit.h"
#include "tensor/ops/linalg.h"

#include <signal.h>
#include <sys/resource.h>

static Graph *g;
static Store *store;
static OnnxExport options;

static Value *begin(DType dtype, Shape shape)
{
    g = graph_new(arena, error);
    store = store_new(arena);
    options = (OnnxExport){0};
    return graph_input(g, "x", (Type){dtype, shape});
}

static Value *weight(const char *name, Ints sizes)
{
    Slot *slot = store_add(store, name, SLOT_PARAMETER, DTYPE_FLOAT32, sizes.count, sizes.items);
    assert_true(slot_prepare_write(slot, error));
    return graph_slot(g, slot);
}

static void free_model(void *model)
{
    onnx__model_proto__free_unpacked(model, NULL);
}

static const Onnx__ModelProto *exported(Value *result)
{
    graph_output(g, "y", result);
    Bundle bundle = {g};
    LIST_PUSH(arena, &bundle.properties, (Property){"task", "classify"});
    File file;
    onnx_export(scratch_path("model.onnx"), &bundle, &options, error);
    file_read(arena, scratch_path("model.onnx"), &file, error);
    assert_no_error();
    Onnx__ModelProto *model = onnx__model_proto__unpack(NULL, file.size, file.data);
    assert_non_null(model);
    arena_defer(arena, free_model, model);
    return model;
}

static const char *operators_of(const Onnx__ModelProto *model)
{
    Text types = {.arena = arena};
    for (size_t i = 0; i < model->graph->n_node; i++)
        text_append(&types, "%s%s", i ? " " : "", model->graph->node[i]->op_type);
    return text_string(&types);
}

static void assert_refused(Value *result, const char *words)
{
    assert_no_error();
    graph_output(g, "y", result);
    assert_false(onnx_export(scratch_path("model.onnx"), &(Bundle){g}, &options, error));
    assert_error(words);
    assert_false(path_exists(scratch_path("model.onnx")));
}

static void every_op_that_can_be_stored_can_be_exported(void **state)
{
    for (const Op *const *op = all_ops; *op; op++) {
        if ((*op)->version && *op != &op_draw && !op_is_linalg(*op) && !form_of(*op) &&
            !decomposition_of(*op))
            unit_fail("'%s' needs a row in lib/onnx/export/forms.c, or a decomposition",
                      (*op)->name);
    }
    for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++)
        assert_int_not_equal(onnx_data_type(dtype), 0);
}

static void every_scalar_function_has_a_formula(void **state)
{
    for (Scalar function = 0; function < SCALAR_COUNT; function++) {
        if (function == SCALAR_ROUND_TF32) /* which only a pass makes */
            continue;
        if (!scalar_has_form(function) && !special_function(function))
            unit_fail("'%s' needs a row in lib/onnx/export/scalars.c", scalar_names[function]);
        for (int real = 0; real <= (scalar_domain(function) != DOMAIN_INTEGER); real++) {
            Value *x = begin(real ? DTYPE_FLOAT32 : DTYPE_INT64, SHAPE(dim_of(2)));
            options.opset = 18;
            Value *operands[] = {function == SCALAR_WHERE ? graph_less(g, x, x) : x, x, x};
            const Onnx__GraphProto *graph =
                exported(graph_map(g, function, scalar_arity(function), operands))->graph;
            for (size_t i = 0; i < graph->n_node; i++) {
                assert_in_range(graph->node[i]->op_type[0], 'A', 'Z');
                for (size_t j = 0; j < graph->node[i]->n_input; j++)
                    assert_string_not_equal(graph->node[i]->input[j], "");
            }
        }
    }
}

static void the_model_names_its_versions_properties_and_free_dimensions(void **state)
{
    Value *x = begin(DTYPE_FLOAT32, SHAPE(dim_symbol("batch"), dim_of(3)));
    const Onnx__ModelProto *model = exported(graph_concat(g, 0, VALUES(x, x)));
    assert_int_equal(model->ir_version, 8);
    assert_int_equal(model->opset_import[0]->version, 17);
    assert_string_equal(model->metadata_props[0]->key, "task");
    assert_string_equal(model->metadata_props[0]->value, "classify");
    const Onnx__ValueInfoProto *input = model->graph->input[0], *output = model->graph->output[0];
    assert_string_equal(input->name, "x");
    assert_string_equal(input->type->tensor_type->shape->dim[0]->dim_param, "batch");
    assert_string_equal(output->name, "y");
    assert_non_null(output->type->tensor_type->shape->dim[0]->dim_param);
    assert_int_equal(output->type->tensor_type->shape->dim[1]->dim_value, 3);
}

static void a_classifier_is_made_of_the_usual_operators(void **state)
{
    Value *x = begin(DTYPE_FLOAT32, SHAPE(dim_symbol("batch"), dim_of(3), dim_of(8), dim_of(8)));
    Window window = {INTS(3, 3), INTS(1, 1), INTS(1, 1), INTS(1, 1), INTS(1, 1)};
    x = graph_conv(g, x, weight("conv.weight", INTS(4, 3, 3, 3)), NULL, window, 1);
    Value *channels = weight("norm", INTS(4));
    x = graph_apply(g, &op_batch_norm, &(NormAttributes){1e-5},
                    VALUES(x, channels, channels, channels, channels));
    x = graph_unary(g, SCALAR_RELU, x);
    x = graph_flatten(g, graph_adaptive_avg_pool(g, x, SHAPE(dim_of(1), dim_of(1))), 1, -1);
    x = graph_linear(g, x, weight("head.weight", INTS(5, 4)), weight("head.bias", INTS(5)));
    x = graph_softmax(g, graph_layer_norm(g, x, 1, weight("scale", INTS(5)), NULL, 1e-5), -1);
    assert_string_equal(operators_of(exported(x)), "Conv BatchNormalization Relu GlobalAveragePool "
                                                   "Reshape Gemm LayerNormalization Softmax");
}

static void a_shared_weight_is_stored_once_under_its_name(void **state)
{
    Value *x = begin(DTYPE_INT64, SHAPE(dim_symbol("batch")));
    Value *table = weight("embed.weight", INTS(7, 4));
    weight("unused", INTS(2));
    const Onnx__ModelProto *model =
        exported(graph_linear(g, graph_index_select(g, table, 0, x), table, NULL));
    assert_string_equal(operators_of(model), "Gather Gemm");
    assert_int_equal(model->graph->n_initializer, 1);
    assert_string_equal(model->graph->initializer[0]->name, "embed.weight");
    assert_int_equal(model->graph->initializer[0]->raw_data.len, sizeof(float[7][4]));
}

static void inputs_and_outputs_keep_their_names_whatever_else_wants_them(void **state)
{
    Value *x = begin(DTYPE_FLOAT32, SHAPE(dim_of(2)));
    Value *sum = graph_add(g, graph_add(g, x, weight("x", INTS(2))), weight("y", INTS(2)));
    graph_output(g, "Add", x);
    graph_output(g, "twin", sum);
    const Onnx__GraphProto *graph = exported(sum)->graph;
    assert_string_equal(graph->input[0]->name, "x");
    assert_string_equal(graph->output[0]->name, "Add");
    assert_string_equal(graph->output[1]->name, "twin");
    assert_string_equal(graph->output[2]->name, "y");
    assert_string_equal(graph->initializer[0]->name, "x_1");
    assert_string_equal(graph->initializer[1]->name, "y_1");
    assert_string_equal(graph->node[0]->output[0], "Add_1");
}

static void tensors_that_share_their_memory_are_stored_once(void **state)
{
    Value *x = begin(DTYPE_FLOAT32, SHAPE(dim_of(99)));
    Value *first = weight("first", INTS(99)), *second = weight("second", INTS(99));
    weight("equal", INTS(99));
    second->slot->tensor.data = first->slot->tensor.data;
    Value *parts[] = {x, graph_constant(g, &first->slot->tensor), first, second,
                      graph_slot(g, store->slots.items[2])};
    const Onnx__GraphProto *graph = exported(graph_concat(g, 0, COUNT_OF(parts), parts))->graph;
    assert_int_equal(graph->n_initializer, 2);
    assert_string_equal(graph->initializer[0]->name, "first");
    assert_string_equal(graph->initializer[1]->name, "equal");
}

static void what_onnx_cannot_hold_is_refused(void **state)
{
    Value *x = begin(DTYPE_FLOAT32, (Shape){0}), *generator = graph_generator(g, 0);
    graph_update(g, weight("calls", (Ints){0})->slot, x);
    g->place = (Place){"net.ini", 4, 9};
    x = graph_draw(g, &generator, (DrawAttributes){.dtype = DTYPE_FLOAT32, .b = 1});
    g->place.line++;
    assert_refused(graph_unary(g, SCALAR_ROUND_TF32, x),
                   "ONNX cannot express this model; export bytecode\n"
                   "  net.ini:4:9: the op 'draw'\n"
                   "  net.ini:5:9: round_tf32\n"
                   "  a change to 'calls' as the model runs");

    begin(DTYPE_FLOAT32, (Shape){0});
    Slot *slot = store_add(store, "empty", SLOT_PARAMETER, DTYPE_FLOAT32, 1, (int64_t[]){2});
    assert_refused(graph_slot(g, slot), "'empty' has no value");
}

static void all_that_an_opset_lacks_is_refused_at_once(void **state)
{
    Value *x = begin(DTYPE_FLOAT32, SHAPE(dim_of(1), dim_of(1), dim_of(9)));
    g->place = (Place){"net.ini", 4, 9};
    PoolAttributes pool = {{INTS(2), INTS(2), INTS(2), INTS(0), INTS(0)}};
    x = graph_cast(g, graph_apply(g, &op_avg_pool, &pool, VALUES(x)), DTYPE_INT64);
    g->place.line++;
    for (int i = 0; i < 2; i++)
        x = graph_binary(g, SCALAR_BITWISE_AND, x, x);
    assert_refused(x, "ONNX's opset 17 cannot express this model; give --opset 19\n"
                      "  net.ini:4:9: a dilated average pool needs opset 19\n"
                      "  net.ini:5:9: a bitwise operator on integers needs opset 18");
    options.opset = 19;
    assert_string_equal(operators_of(exported(x)),
                        "AveragePool Cast BitwiseAnd BitwiseAnd Identity");
}

static void a_site_draws_its_numbers_once(void **state)
{
    begin(DTYPE_FLOAT32, (Shape){0});
    Value *u = graph_random(g, store, SHAPE(dim_of(2)), DTYPE_FLOAT32, DISTRIBUTION_UNIFORM);
    Value *again = graph_apply(g, &op_random, u->node->attributes, 1, u->node->inputs);
    assert_string_equal(operators_of(exported(graph_sub(g, u, again))),
                        "ConstantOfShape RandomUniformLike Sub");
}

static void weights_that_do_not_fit_go_to_a_file_of_their_own(void **state)
{
    Value *x = begin(DTYPE_FLOAT32, SHAPE(dim_of(1)));
    Value *parts[] = {weight("a", INTS(300)), weight("small", INTS(3)), weight("b", INTS(500)), x};
    tensor_set(&parts[2]->slot->tensor, 499, 7);
    options.largest_file = 2000;
    const Onnx__GraphProto *graph = exported(graph_concat(g, 0, COUNT_OF(parts), parts))->graph;
    assert_true(options.wrote_data);
    assert_int_equal(graph->initializer[1]->raw_data.len, sizeof(float[3]));
    const Onnx__TensorProto *b = graph->initializer[2];
    Text entries = {.arena = arena};
    for (size_t i = 0; i < b->n_external_data; i++)
        text_append(&entries, "%s=%s ", b->external_data[i]->key, b->external_data[i]->value);
    assert_string_equal(entries.data, "location=model.onnx.data offset=65536 length=2000 ");
    assert_true(b->data_location == 1 && !b->has_raw_data);
    File data;
    assert_true(file_read(arena, scratch_path("model.onnx.data"), &data, error));
    assert_int_equal(data.size, 65536 + 2000);
    assert_memory_equal(data.data + 65536, parts[2]->slot->tensor.data, 2000);
}

static void a_model_that_needs_two_files_gets_both_or_neither(void **state)
{
    begin(DTYPE_FLOAT32, (Shape){0});
    Slot *slot = store_add(store, "big", SLOT_PARAMETER, DTYPE_FLOAT32, 1, (int64_t[]){1 << 29});
    slot->tensor.data = &(float){0}; /* the size is known without reading it */
    graph_output(g, "big", graph_slot(g, slot));
    assert_false(onnx_export("-", &(Bundle){g}, &options, error));
    assert_error("2.1 GB, so ONNX needs a second file for its weights, and standard output has no");
    assert_true(path_make_folders(scratch_path("model.onnx.data"), error));
    assert_refused(g->inputs.items[0], "model.onnx.data, which is no file");

    /* The disk fills half way through the weights. */
    begin(DTYPE_FLOAT32, (Shape){0});
    graph_output(g, "y", weight("w", INTS(9000)));
    options.largest_file = 2000;
    const char *path = scratch_path("old.onnx"), *paths[] = {path, onnx_data_path(arena, path)};
    for (int i = 0; i < COUNT_OF(paths); i++)
        file_write(paths[i], "old", 3, error);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){18000, usual.rlim_max});
    onnx_export(path, &(Bundle){g}, &options, error);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_error("old.onnx.data: File too large");
    for (int i = 0; i < COUNT_OF(paths); i++) {
        File file;
        assert_true(file_read(arena, paths[i], &file, error));
        assert_int_equal(file.size, 3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(every_op_that_can_be_stored_can_be_exported),
        UNIT_TEST(every_scalar_function_has_a_formula),
        UNIT_TEST(the_model_names_its_versions_properties_and_free_dimensions),
        UNIT_TEST(a_classifier_is_made_of_the_usual_operators),
        UNIT_TEST(a_shared_weight_is_stored_once_under_its_name),
        UNIT_TEST(inputs_and_outputs_keep_their_names_whatever_else_wants_them),
        UNIT_TEST(tensors_that_share_their_memory_are_stored_once),
        UNIT_TEST(what_onnx_cannot_hold_is_refused),
        UNIT_TEST(all_that_an_opset_lacks_is_refused_at_once),
        UNIT_TEST(a_site_draws_its_numbers_once),
        UNIT_TEST(weights_that_do_not_fit_go_to_a_file_of_their_own),
        UNIT_TEST(a_model_that_needs_two_files_gets_both_or_neither),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
