/* Runs samples in every way that should give the same numbers. */
#include "support/trial.h"

#include "autograd/autograd.h"
#include "autograd/rules.h"
#include "graph/decompose.h"
#include "runtime/plan.h"
#include "support/compare.h"
#include "tensor/ops/fourier.h"
#include "tensor/ops/linalg.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const arrangement_names[] = {"dense", "free", "transposed", "sliced",
                                                "broadcast"};

static const double NUDGE = 1e-7, SLOPE_TOLERANCE = 1e-6;

/* ---- Gradients ---- */

static bool has_gradient(const Value *y)
{
    const Rule *rule = y->node ? rule_for(y->node->op) : NULL;
    for (int i = rule ? rule->outputs : MAX_OUTPUTS; y->node && i < y->node->output_count; i++)
        if (y->node->outputs[i] == y)
            return false;
    return dtype_is_float(y->type.dtype);
}

void trial_add_gradients(Sample *sample)
{
    Graph *g = sample->g;
    Bindings bindings = {0};
    assert_true(bind_inputs(g, sample->inputs.items, &bindings, error));
    Value *loss = graph_scalar(g, 0);
    LIST_EACH (output, &g->outputs) {
        Value *y = output->value;
        if (!has_gradient(y))
            continue;
        int64_t sizes[MAX_RANK];
        for (int i = 0; i < value_rank(y); i++)
            sizes[i] = dim_substitute(value_dim(y, i), &bindings).constant;
        Tensor dy = sample_noise(sample, y->type.dtype, value_rank(y), sizes);
        LIST_PUSH(arena, &sample->inputs, dy);
        Value *weighted = graph_mul(g, y, graph_input(g, "dy", tensor_type(&dy)));
        loss = graph_add(g, loss, graph_sum(g, weighted, (Ints){0}, DROP_DIMS));
    }
    int count = sample->variables.count;
    Value **sources = NEW_ARRAY(arena, Value *, count), **dx = NEW_ARRAY(arena, Value *, count);
    for (int i = 0; i < count; i++)
        sources[i] = sample->variables.items[i].value;
    autograd_gradients(g, loss, count, sources, dx);
    for (int i = 0; i < count; i++)
        graph_output(g, "dx", dx[i] ? dx[i] : graph_full_like(g, sources[i], 0));
}

/* ---- Running. A fault goes to `error`, and after one nothing more is done. ---- */

/* Where gradients are worked out in float64, and confirmed by finite differences. */
static Context *judge(void)
{
    return context_on_host(trial_context(0, 0), error);
}

/* The outputs last until the context's next run; NULL after a fault. */
static Tensor *run(const Sample *sample, const Graph *g, Context *context, Weights weights)
{
    Tensor *outputs = NEW_ARRAY(arena, Tensor, g->outputs.count);
    Program *program = program_compile(arena, context, g, weights, error);
    return program && program_run(program, context, sample->inputs.items, outputs, error) ? outputs
                                                                                          : NULL;
}

static bool try_threads(const Sample *sample, int device, Weights weights, const Array *expected)
{
    const Graph *g = sample->g;
    const Tensor *alone = run(sample, g, trial_context(device, 0), weights);
    if (!outputs_agree(sample, alone, expected))
        return false;
    for (int threading = 1; threading < TRIAL_THREADINGS; threading++)
        if (!outputs_same(sample, alone, run(sample, g, trial_context(device, threading), weights)))
            return error_prefix(error, "%d threads", trial_thread_counts[threading]);
    return true;
}

/* The sample's inputs, with zeros for the floats. */
static Tensor *blank_inputs(const Sample *sample)
{
    Tensor *inputs = NEW_ARRAY(arena, Tensor, sample->inputs.count);
    for (int i = 0; i < sample->inputs.count; i++) {
        inputs[i] = sample->inputs.items[i];
        if (dtype_is_float(inputs[i].dtype))
            inputs[i].data = arena_buffer(arena, tensor_bytes(&inputs[i]), error);
    }
    return inputs;
}

/* The false GPU is slow, and what it records depends little on the arrangement or the size. */
static bool is_worth_replaying(const Sample *sample)
{
    enum { MOST_ELEMENTS = 1 << 13 };
    int64_t elements = 0;
    LIST_EACH (input, &sample->inputs)
        elements += tensor_count(input);
    return !trial_is_on_false_gpu() ||
           (sample->arrangement == ARRANGED_DENSELY && elements <= MOST_ELEMENTS);
}

/* AddressSanitizer can watch each block of a plan only if the false GPU runs a kernel at once. */
static bool run_watched(const Sample *sample, Program *program, Context *context, Tensor *outputs)
{
    setenv("DOUBLE_EAGER", "1", true);
    bool has_run = program_run(program, context, sample->inputs.items, outputs, error);
    unsetenv("DOUBLE_EAGER");
    return has_run;
}

/* The context is new, so that its memory holds no earlier answer. The second run is recorded, and
 * has other numbers, so that the third cannot pass by doing nothing. */
static bool try_replay(const Sample *sample, Weights weights, const Array *expected)
{
    const Graph *g = sample->g;
    Context *context = context_new(arena, trial_devices()[0], 1, error);
    assert_non_null(context);
    Program *program = program_compile(arena, context, g, weights, error);
    Tensor *first = NEW_ARRAY(arena, Tensor, g->outputs.count);
    Tensor *again = NEW_ARRAY(arena, Tensor, g->outputs.count);
    if (!program || !run_watched(sample, program, context, first) ||
        !outputs_agree(sample, first, expected))
        return false;
    if (!is_worth_replaying(sample))
        return true;
    for (int i = 0; i < g->outputs.count; i++)
        tensor_clone(arena, &first[i], first[i].dtype, &first[i], error);
    return (program_run(program, context, blank_inputs(sample), again, error) &&
            program_run(program, context, sample->inputs.items, again, error) &&
            outputs_same(sample, first, again)) ||
           error_prefix(error, "replayed");
}

static bool try_device(const Sample *sample, int device, Weights weights, const Array *expected)
{
    return trial_is_on_gpu() ? try_replay(sample, weights, expected)
                             : try_threads(sample, device, weights, expected);
}

static bool never(const Node *node, const void *context)
{
    return false;
}

static bool try_decomposed(const Sample *sample, const Array *expected)
{
    bool fused = false;
    LIST_EACH (node, &sample->g->nodes)
        fused = fused || decomposition_of((*node)->op);
    if (!fused)
        return true;
    const Graph *g = graph_decompose(arena, sample->g, never, NULL, error);
    return (g && outputs_agree(sample, run(sample, g, trial_context(0, 0), WEIGHTS_CHANGING),
                               expected)) ||
           error_prefix(error, "decomposed");
}

static bool try_devices(const Sample *wide, const Sample *narrow, Weights weights,
                        const Array *expected)
{
    const char *mode = weights == WEIGHTS_STEADY ? "steady" : "changing";
    if (!try_device(wide, 0, weights, expected))
        return error_prefix(error, "float64, %s", mode);
    for (int i = 0; trial_devices()[i]; i++)
        if (!try_device(narrow, i, weights, expected))
            return error_prefix(error, "%s, %s", trial_devices()[i]->variant, mode);
    return true;
}

/* The outputs of `forward` after a variable has moved by `distance` along `direction`. */
static Array *run_nudged(const Sample *forward, int variable, const double *direction,
                         double distance)
{
    const Tensor *x = &forward->variables.items[variable].tensor;
    Array before = array_of(x), *arrays = NEW_ARRAY(arena, Array, forward->g->outputs.count);
    for (int64_t i = 0; i < before.count; i++)
        ((double *)x->data)[i] += distance * direction[i];
    const Tensor *outputs = run(forward, forward->g, judge(), WEIGHTS_CHANGING);
    assert_no_error();
    for (int i = 0; i < forward->g->outputs.count; i++)
        arrays[i] = array_of(&outputs[i]);
    memcpy(x->data, before.at, tensor_bytes(x));
    return arrays;
}

/* Holds a gradient to the slope along one random direction, which any wrong element would upset. */
static bool try_slope(Sample *forward, int variable, const Tensor *dy, const Array *dx)
{
    const double *direction = sample_noise(forward, DTYPE_FLOAT64, dx->rank, dx->sizes).data;
    const Array *above = run_nudged(forward, variable, direction, NUDGE);
    const Array *below = run_nudged(forward, variable, direction, -NUDGE);
    double measured = 0, derived = 0, squares = 0;
    for (int k = 0; k < forward->g->outputs.count; k++) {
        if (!has_gradient(forward->g->outputs.items[k].value))
            continue;
        for (int64_t i = 0; i < above[k].count; i++) {
            measured += tensor_get(dy, i) * (above[k].at[i] - below[k].at[i]) / (2 * NUDGE);
            squares += pow(above[k].at[i] / 100, 2); /* the differences' own rounding */
        }
        dy++;
    }
    for (int64_t i = 0; i < dx->count; i++) {
        derived += dx->at[i] * direction[i];
        squares += dx->at[i] * dx->at[i];
    }
    return fabs(measured - derived) <= SLOPE_TOLERANCE * (1 + sqrt(squares)) ||
           fail(error, "variable %d: the gradient gives a slope of %.9g, not %.9g", variable,
                derived, measured);
}

/* The values, followed by the gradients that the CPU gives in float64. */
static Array *add_judged_gradients(const Sample *backward, const Array *values, int value_count)
{
    const Tensor *outputs = run(backward, backward->g, judge(), WEIGHTS_CHANGING);
    if (!outputs)
        return NULL;
    Array *expected = NEW_ARRAY(arena, Array, backward->g->outputs.count);
    for (int i = 0; i < backward->g->outputs.count; i++)
        expected[i] = i < value_count ? values[i] : array_of(&outputs[i]);
    return expected;
}

/* The same, once finite differences have confirmed them. */
static Array *expect_gradients(Sample *forward, const Sample *backward, const Array *values)
{
    int first = forward->g->outputs.count, count = backward->g->outputs.count;
    Array *expected = add_judged_gradients(backward, values, first);
    const Tensor *dy = backward->inputs.items + forward->inputs.count;
    for (int i = first; expected && i < count; i++)
        if (!try_slope(forward, i - first, dy, &expected[i]))
            return NULL;
    return expected;
}

static bool wants_gradients(const Case *c, const Sample *sample)
{
    return !c->values_only && !sample->has_extremes && sample->variables.count;
}

/* Against float64 on the same rounded numbers, whose gradients try_arrangement has confirmed. */
static bool try_half(const Case *c, Arrangement arrangement, DType half)
{
    Sample *wide = sample_rounded(c->text, DTYPE_FLOAT64, half, arrangement);
    Sample *narrow = sample_rounded(c->text, half, half, arrangement);
    if (failed(error))
        return false;
    const Array *expected = reference_run(wide->g, wide->inputs.items);
    if (!try_device(narrow, 0, WEIGHTS_STEADY, expected))
        return error_prefix(error, "%s, steady", dtype_names[half]);
    if (!wants_gradients(c, wide))
        return true;
    int value_count = wide->g->outputs.count;
    trial_add_gradients(wide);
    trial_add_gradients(narrow);
    expected = add_judged_gradients(wide, expected, value_count);
    return (expected && try_device(narrow, 0, WEIGHTS_CHANGING, expected)) ||
           error_prefix(error, "%s, changing", dtype_names[half]);
}

/* The gradient of a broadcast sums many rounded terms, which may cancel. */
static bool try_halves(const Case *c, Arrangement arrangement)
{
    return !c->halves || arrangement == ARRANGED_BROADCAST ||
           (try_half(c, arrangement, DTYPE_FLOAT16) && try_half(c, arrangement, DTYPE_BFLOAT16));
}

static bool try_arrangement(const Case *c, Arrangement arrangement)
{
    Sample *wide = sample_new(c->text, DTYPE_FLOAT64, arrangement);
    Sample *narrow = sample_new(c->text, DTYPE_FLOAT32, arrangement);
    if (failed(error))
        return false;
    const Array *expected = reference_run(wide->g, wide->inputs.items);
    if (!try_devices(wide, narrow, WEIGHTS_STEADY, expected))
        return false;
    if (wants_gradients(c, wide)) {
        trial_add_gradients(wide);
        trial_add_gradients(narrow);
        expected =
            expect_gradients(sample_new(c->text, DTYPE_FLOAT64, arrangement), wide, expected);
    }
    return expected && try_devices(wide, narrow, WEIGHTS_CHANGING, expected) &&
           try_decomposed(wide, expected) && try_decomposed(narrow, expected) &&
           try_halves(c, arrangement);
}

/* With known sizes the builder refuses; with free ones, the run must. */
static bool try_refusal(const Case *c, Arrangement arrangement)
{
    Sample *sample = sample_new(c->text, DTYPE_FLOAT32, arrangement);
    if (!failed(error))
        run(sample, sample->g, trial_context(0, 1), WEIGHTS_CHANGING);
    Error given = *error;
    *error = (Error){0};
    return strstr(given.message, c->refusal) ||
           fail(error, "expected \"%s\" but got \"%s\"", c->refusal, given.message);
}

bool trial_has_lapack(void)
{
    const Device *device = *trial_devices();
    return device->kernel(device, &op_lu, DTYPE_FLOAT32);
}

bool trial_has_fourier(void)
{
    const Device *device = *trial_devices();
    return device->kernel(device, &op_fft, DTYPE_FLOAT32);
}

bool trial_passes(const Case *c)
{
    Arena *outer = arena;
    for (Arrangement i = 0; i < ARRANGEMENT_COUNT && !failed(error); i++) {
        if (c->refusal ? i > ARRANGED_FREELY
                       : c->large && i != ARRANGED_DENSELY && i != ARRANGED_TRANSPOSED)
            continue;
        arena = arena_new();
        if (!(c->refusal ? try_refusal : try_arrangement)(c, i))
            print_error("%s\n    %s: %s\n", c->text, arrangement_names[i], error->message);
        arena_free(arena);
        arena = outer;
    }
    bool passed = !failed(error);
    *error = (Error){0};
    return passed;
}

static void the_case_passes(void **state)
{
    const Case *c = *state;
    if ((c->huge && trial_is_on_false_gpu()) || (c->lapack && !trial_has_lapack()) ||
        (c->cpu_only && trial_is_on_gpu()))
        skip();
    if (c->fourier && !trial_has_fourier())
        skip();
    assert_true(trial_passes(c));
}

struct CMUnitTest trial_test(const Case *c)
{
    return (struct CMUnitTest){c->text, the_case_passes, unit_set_up, unit_tear_down, (void *)c};
}

int trial_main(const Case *cases, int case_count, int count, char **arguments)
{
    Arena *table = arena_new();
    struct CMUnitTest *tests = NEW_ARRAY(table, struct CMUnitTest, case_count);
    for (int i = 0; i < case_count; i++)
        tests[i] = trial_test(&cases[i]);
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    int failures = _cmocka_run_group_tests("cases", tests, (size_t)case_count, NULL, trial_finish);
    arena_free(table);
    return failures;
}
