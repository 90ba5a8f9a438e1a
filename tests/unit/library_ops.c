/* Custom ops that a program registers through tch.h. */
#include "support/library.h"

#include "base/text.h"
#include "runtime/runtime.h"
#include "tensor/custom.h"

#include <stdio.h>
#include <string.h>

/* For a vector x, `repeat` gives `times` copies of scale * x, negated if asked; and the sum of x.
 */
static TchStatus repeat_shape(const TchShapeCall *call, TchError *fault)
{
    assert_int_equal(call->size, sizeof *call);
    const TchType *x = &call->inputs[0];
    if (x->ndim != 1 || x->dtype.bits != 32 || x->shape[0] == *(int *)call->context) {
        snprintf(fault->message, sizeof fault->message, "dislikes its input");
        return TCH_INVALID;
    }
    call->outputs[0] =
        (TchType){x->dtype, 1, {call->combine(call, x->shape[0], '*', call->numbers[0].integer)}};
    call->outputs[1] = (TchType){x->dtype, 0};
    return TCH_OK;
}

static float factor_of(const TchKernelCall *call)
{
    return (float)call->numbers[1].real * (call->numbers[2].integer ? -1.0F : 1.0F);
}

static void repeat_range(const TchKernelCall *call, void *data, int64_t first, int64_t end)
{
    const float *x = data;
    for (int64_t i = first; i < end; i++)
        ((float *)call->outputs[0].data)[i] = factor_of(call) * x[i % call->inputs[0].shape[0]];
}

static TchStatus repeat_kernel(const TchKernelCall *call, TchError *fault)
{
    assert_int_equal(call->size, sizeof *call);
    float *x = call->inputs[0].data, *sum = call->outputs[1].data;
    if (x[0] == 13) {
        snprintf(fault->message, sizeof fault->message, "is superstitious");
        return TCH_FAILED;
    }
    call->share(call, call->outputs[0].shape[0], 1 << 20, repeat_range, x);
    *sum = 0;
    for (int64_t i = 0; i < call->inputs[0].shape[0]; i++)
        *sum += x[i];
    return TCH_OK;
}

static TchStatus repeat_gradient(const TchKernelCall *call, TchError *fault)
{
    const float *dy = call->output_gradients[0].data, *dsum = call->output_gradients[1].data;
    float *dx = call->input_gradients[0].data;
    int64_t length = call->inputs[0].shape[0];
    for (int64_t i = 0; i < call->outputs[0].shape[0]; i++)
        dx[i % length] += factor_of(call) * dy[i] + (i < length ? *dsum : 0);
    return TCH_OK;
}

static int unlucky_length = 7;
static const TchOp repeat = {
    sizeof repeat,
    "test::repeat(Tensor x, int times, float scale=1.0, *, bool negate=False) -> (Tensor, Tensor)",
    2,
    &unlucky_length,
    repeat_shape,
    repeat_kernel,
    repeat_gradient};

/* Its number chooses what it does wrong. */
static TchStatus faulty_shape(const TchShapeCall *call, TchError *fault)
{
    TchType *y = &call->outputs[0];
    int64_t flaw = call->numbers[0].integer, size = call->inputs[0].shape[0];
    *y = flaw == 0 ? (TchType){0} : call->inputs[0];
    y->ndim = flaw == 1 ? TCH_MAX_DIMS + 1 : 1;
    y->shape[0] = flaw == 2 ? 2 * size : flaw == 3 && size < 0 ? 1 : size;
    return flaw == 4 ? TCH_FAILED : TCH_OK;
}

static TchStatus copy_kernel(const TchKernelCall *call, TchError *fault)
{
    memcpy(call->outputs->data, call->inputs->data, sizeof(float) * (size_t)call->inputs->shape[0]);
    return TCH_OK;
}

static const TchOp faulty = {
    sizeof faulty, "test::faulty(Tensor x, int flaw) -> Tensor", 1, NULL, faulty_shape,
    copy_kernel};

static int register_ops(void **state)
{
    return tch_op_register(&repeat, NULL) || tch_op_register(&faulty, NULL);
}

static TchModel *model_of(const char *formula)
{
    return open_text(
        text_format(arena, "[inputs]\nx = float32[batch]\n[model]\nforward(x) = %s\n", formula),
        NULL);
}

#define PAIR VIEW(TCH_FLOAT32, ((float[]){1, 2}), 2)

static void an_op_takes_numbers_and_sizes_its_results(void **state)
{
    TchModel *model = model_of("torch.ops.test.repeat(x, 2, negate=True, scale=3)");
    TchRunner *runner = runner_of(model);
    assert_string_equal(tch_model_output(model, 0)->dim_names[0], "2 * batch");
    assert_floats(run_on(runner, PAIR), FLOATS(-3, -6, -3, -6));
    assert_floats(tch_runner_output(runner, 1)->data, FLOATS(3));
    assert_floats(run_on(runner, VIEW(TCH_FLOAT32, ((float[]){5}), 1)), FLOATS(-15, -15));
}

static void views_reach_it_contiguous_and_calls_stay_apart(void **state)
{
    const char *formula = "torch.cat([torch.ops.test.repeat(x[::2], 1, s)[0] for s in (1, 10)])";
    assert_floats(run_on(runner_of(model_of(formula)), VIEW(TCH_FLOAT32, ((float[]){1, 2, 3}), 3)),
                  FLOATS(1, 3, 10, 30));
}

static void it_can_be_mapped(void **state)
{
    const char *formula =
        "torch.func.vmap(lambda row: torch.ops.test.repeat(row, 2)[0])(torch.stack([x, -x]))";
    assert_floats(run_on(runner_of(model_of(formula)), PAIR), FLOATS(1, 2, 1, 2, -1, -2, -1, -2));
}

#define BOTH "(lambda y, sum: (y * y).sum() + 100 * sum)(*torch.ops.test.repeat(v, 2, 3))"

static void gradients_come_through_either_result(void **state)
{
    TchRunner *both = runner_of(model_of("torch.func.grad(lambda v: " BOTH ")(x)"));
    for (int run = 0; run < 2; run++)
        assert_floats(run_on(both, PAIR), FLOATS(136, 172));
    const char *of_sum = "torch.func.grad(lambda v: torch.ops.test.repeat(v, 2)[1])(x)";
    assert_floats(run_on(runner_of(model_of(of_sum)), PAIR), FLOATS(1, 1));
}

static void derivatives_that_it_lacks_are_refused(void **state)
{
    assert_null(model_of("torch.func.grad(lambda v: torch.ops.test.faulty(v, 9).sum())(x)"));
    assert_refused(TCH_INVALID, "test::faulty has no derivative");
    assert_null(
        model_of("torch.func.grad(lambda u: torch.func.grad(lambda v: " BOTH ")(u).sum())(x)"));
    assert_refused(TCH_INVALID, "test::repeat.gradient has no derivative");
}

static void its_refusals_get_a_place(void **state)
{
    assert_null(model_of("torch.ops.test.repeat(x.double(), 2)"));
    assert_refused(TCH_INVALID, "<memory>:4:29: test::repeat dislikes its input");
    TchRunner *runner = runner_of(model_of("torch.ops.test.repeat(x, 2)"));
    tch_run(runner, &VIEW(TCH_FLOAT32, ((float[7]){0}), 7), 1, &report);
    assert_refused(TCH_FAILED, "test::repeat dislikes its input");
    tch_run(runner, &VIEW(TCH_FLOAT32, ((float[]){13}), 1), 1, &report);
    assert_refused(TCH_FAILED, "<memory>:4:29: test::repeat is superstitious");
    assert_floats(run_on(runner, PAIR), FLOATS(1, 2, 1, 2));
}

static void wrong_calls_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {"torch.ops.test.repeat(x)", "times"},
        {"torch.ops.test.repeat(x, 1.5)", "'times' of repeat"},
        {"torch.ops.test.repeat(1, 1)", "'x' of repeat"},
        {"torch.ops.test.repeat(x[:1], -1)", "negative size"},
        {"torch.ops.test.repaet(x, 1)", "did you mean 'repeat'"},
        {"torch.ops.other.repeat(x, 1)", "--plugin"},
        {"torch.ops.test.faulty(x, 0)", "no dtype of code 0"},
        {"torch.ops.test.faulty(x, 1)", "it gives 9 dimensions"},
        {"torch.ops.test.faulty(x, 2)", "use combine on free sizes"},
        {"torch.ops.test.faulty(x, 4)", "does not say why"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_null(model_of(cases[i][0]));
        assert_refused(TCH_INVALID, cases[i][1]);
    }
}

static void a_rule_is_held_to_its_promise(void **state)
{
    tch_run(runner_of(model_of("torch.ops.test.faulty(x, 3)")), &PAIR, 1, &report);
    assert_refused(TCH_FAILED, "it promised float32[1], and now gives float32[2]");
}

static void bytecode_keeps_it_and_its_gradient(void **state)
{
    static const char config[] = "[inputs]\nx = float32[batch]\n"
                                 "[model]\nw = Parameter(torch.ones(1))\n"
                                 "forward(x) = w * torch.func.grad(lambda v: " BOTH ")(x)\n"
                                 "[train]\nloss(output) = output.sum()\n"
                                 "optimizer = SGD()\nsteps = 1\n";
    TchModel *copy = tch_trainer_copy_model(trainer_of(config, &PAIR, 1, NULL), &report);
    assert_floats(run_on(runner_of(copy), PAIR), FLOATS(136, 172));
    tch_model_close(copy);
    for (int version = 1; version <= 3; version += 2) {
        assert_false(custom_check_stored("test::repeat", version, error));
        assert_error("of the custom op 'test::repeat', and another is registered");
    }
}

static void a_stored_gradient_checks_its_inputs(void **state)
{
    Graph *g = graph_new(arena, error);
    Value *x = graph_input(g, "x", (Type){DTYPE_FLOAT32, SHAPE(dim_of(3))});
    Value *sum = graph_input(g, "sum", (Type){DTYPE_FLOAT32});
    const Op *gradient = &custom_named("test::repeat.gradient")->op;
    graph_node(g, gradient, (TchNumber[3]){{1}}, VALUES(x, x, sum, x, sum));
    assert_no_error();
    graph_node(g, gradient, (TchNumber[3]){{2}}, VALUES(x, x, sum, x, sum));
    assert_error("needs its result to be [6] but gets [3]");
}

static const Kernel *built_in_kernel(const Device *device, const Op *op, DType dtype)
{
    const Device *cpu = device_open_cpu(error);
    return custom_of(op) ? NULL : cpu->kernel(cpu, op, dtype);
}

static void another_device_refuses_it_by_name(void **state)
{
    Device other = *device_open_cpu(error);
    other.kernel = built_in_kernel;
    Graph *g = graph_new(arena, error);
    Value *x = graph_input(g, "x", (Type){DTYPE_FLOAT32, SHAPE(dim_of(3))});
    const Op *op = &custom_named("test::repeat")->op;
    graph_output(g, "y", graph_apply(g, op, (TchNumber[3]){{2}}, VALUES(x)));
    assert_null(
        program_compile(arena, context_new(arena, &other, 1, error), g, WEIGHTS_STEADY, error));
    assert_error("test::repeat is a custom op, which runs only on the CPU");
}

static void bad_definitions_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {"twice(Tensor x) -> Tensor", "needs '::' at column 6"},
        {"a::1b(Tensor x) -> Tensor", "needs a name"},
        {"a::b() -> Tensor", "Tensor, int, float or bool"},
        {"a::b(int n) -> Tensor", "needs a Tensor"},
        {"a::b(Tensor x, int x) -> Tensor", "another name than 'x'"},
        {"a::b(Tensor x, int n=0.5) -> Tensor", "a default of the parameter's type"},
        {"a::b(Tensor x, bool n=1) -> Tensor", "a default of the parameter's type"},
        {"a::b(int n=1, Tensor x) -> Tensor", "a default, as the parameter before"},
        {"a::b(Tensor a, Tensor b, Tensor c, Tensor d, Tensor e) -> Tensor", "no more than 4"},
        {"a::b(Tensor x) -> (Tensor, Tensor, Tensor)", "needs ')'"},
        {"a::b(Tensor x) -> Tensor[]", "to end"},
        {"a::b(Tensor x)", "needs '->'"},
        {"test::repeat(Tensor x) -> Tensor", "there is an op 'test::repeat' already"},
        {NULL, "has no schema"},
    };
    TchOp op = faulty;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        op.schema = cases[i][0];
        tch_op_register(&op, &report);
        assert_refused(TCH_INVALID, cases[i][1]);
    }
    tch_op_register(&(TchOp){sizeof op, "a::b(Tensor x) -> Tensor"}, &report);
    assert_refused(TCH_INVALID, "start at 1");
    tch_op_register(&(TchOp){sizeof op, "a::b(Tensor x) -> Tensor", 1, NULL, faulty_shape},
                    &report);
    assert_refused(TCH_INVALID, "lacks its kernel");
    assert_null(custom_named("a::b"));
    assert_int_equal(tch_op_register(&repeat, NULL), TCH_OK);
    tch_plugin_load(scratch_path("absent.so"), &report);
    assert_refused(TCH_FAILED, "cannot open the plugin");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(an_op_takes_numbers_and_sizes_its_results),
        UNIT_TEST(views_reach_it_contiguous_and_calls_stay_apart),
        UNIT_TEST(it_can_be_mapped),
        UNIT_TEST(gradients_come_through_either_result),
        UNIT_TEST(derivatives_that_it_lacks_are_refused),
        UNIT_TEST(its_refusals_get_a_place),
        UNIT_TEST(wrong_calls_are_refused),
        UNIT_TEST(a_rule_is_held_to_its_promise),
        UNIT_TEST(bytecode_keeps_it_and_its_gradient),
        UNIT_TEST(a_stored_gradient_checks_its_inputs),
        UNIT_TEST(another_device_refuses_it_by_name),
        UNIT_TEST(bad_definitions_are_refused),
    };
    return cmocka_run_group_tests(tests, register_ops, NULL);
}
