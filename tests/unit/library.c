/* Models, runners and tensors, through tch.h alone. It also runs under ThreadSanitizer. */
#include "support/library.h"

#include "base/file.h"
#include "base/text.h"

#include <pthread.h>
#include <string.h>

#define INPUT "[inputs]\nx = float32[batch, 2]\n"

static const char line[] = "[args]\ngain = 2.0\n" INPUT "[model]\n"
                           "w = Parameter(torch.tensor([1.0, 10.0]))\n"
                           "inner = ReLU()\n"
                           "forward(x) = {'y': inner(x * w) * gain, 'twice': torch.cat([x, x])}\n"
                           "[data]\ntask = classify\nclasses = ['cat', 'dög']\n";

static void structs_keep_their_layout(void **state)
{
    const size_t places[][2] = {
        {sizeof(TchError), 2052},
        {sizeof(TchTensor), 48},
        {offsetof(TchTensor, dtype), 20},
        {offsetof(TchTensor, byte_offset), 40},
        {sizeof(TchType), 72},
        {sizeof(TchNumber), 8},
        {offsetof(TchPort, dim_names), 24},
        {offsetof(TchModelOptions, listener), 40},
        {offsetof(TchModelOptions, memory_size), 64},
        {offsetof(TchRunnerOptions, memory_size), 40},
        {offsetof(TchTrainerOptions, steps_per_epoch), 56},
        {offsetof(TchProgress, learning_rate), 24},
        {offsetof(TchShapeCall, combine), 40},
        {offsetof(TchKernelCall, share), 56},
        {offsetof(TchOp, gradient), 48},
    };
    for (int i = 0; i < COUNT_OF(places); i++)
        assert_int_equal(places[i][0], places[i][1]);
    assert_string_equal(tch_version(), TCH_VERSION);
    int number = tch_version_number();
    assert_int_equal(number, TCH_VERSION_NUMBER);
    assert_string_equal(
        text_format(arena, "%d.%d.%d", number / 1000000, number / 1000 % 1000, number % 1000),
        TCH_VERSION);
}

static void a_model_describes_itself(void **state)
{
    const TchModel *model = open_text(line, NULL);
    assert_done();
    const TchPort *input = tch_model_input(model, 0), *twice = tch_model_output(model, 1);
    assert_int_equal(tch_model_input_count(model), 1);
    assert_int_equal(tch_model_output_count(model), 2);
    assert_string_equal(input->name, "x");
    assert_memory_equal(&input->dtype, &(TchDataType)TCH_FLOAT32, sizeof input->dtype);
    assert_memory_equal(input->shape, ((int64_t[]){-1, 2}), 2 * sizeof(int64_t));
    assert_string_equal(input->dim_names[0], "batch");
    assert_null(input->dim_names[1]);
    assert_string_equal(twice->name, "twice");
    assert_string_equal(twice->dim_names[0], "2 * batch");
    assert_int_equal(tch_model_class_count(model), 2);
    assert_string_equal(tch_model_class(model, 1), "dög");
    assert_string_equal(tch_model_property(model, "task"), "classify");
    assert_true(!tch_model_input(model, 1) && !tch_model_output(model, -1) &&
                !tch_model_class(model, 2) && !tch_model_property(model, "colour"));
}

static void a_runner_outlives_its_model_and_takes_any_batch(void **state)
{
    const char *path = scratch_path("line.ini");
    assert_true(file_write(path, line, strlen(line), error));
    TchModel *model = tch_model_open(path, NULL, &report);
    TchRunner *runner = runner_of(model);
    tch_model_close(model);
    assert_null(tch_runner_output(runner, 0));
    const float x[] = {1, 2, -3, 4};
    assert_floats(run_on(runner, VIEW(TCH_FLOAT32, x, 2, 2)), FLOATS(2, 40, 0, 80));
    assert_floats(run_on(runner, VIEW(TCH_FLOAT32, x, 1, 2)), FLOATS(2, 40));
    const TchTensor *twice = tch_runner_output(runner, 1);
    assert_memory_equal(twice->shape, ((int64_t[]){2, 2}), 2 * sizeof(int64_t));
    assert_floats(run_on(runner, *twice), FLOATS(2, 40, 2, 40));
    assert_null(tch_runner_output(runner, 2));
}

static void inputs_may_have_strides_and_an_offset(void **state)
{
    TchTensor backwards = VIEW(TCH_FLOAT32, ((float[]){1, 2, 3, 4, 5}), 2, 2);
    backwards.strides = (int64_t[]){-1, -2};
    backwards.byte_offset = 4 * sizeof(float);
    assert_floats(run_on(runner_of(open_text(line, NULL)), backwards), FLOATS(10, 60, 8, 40));
}

static void an_output_that_is_the_input_is_a_copy(void **state)
{
    float x[] = {1, 2};
    TchRunner *runner = runner_of(open_text(INPUT "[model]\nforward(x) = x\n", NULL));
    const float *y = run_on(runner, VIEW(TCH_FLOAT32, x, 1, 2));
    x[0] = 7;
    assert_floats(y, FLOATS(1, 2));
}

static void hear(void *context, const char *notice)
{
    text_append(context, "%s", notice);
}

static void options_override_pick_and_listen(void **state)
{
    Text heard = {.arena = arena};
    TchModelOptions options = {sizeof options, .overrides = (const char *[]){"args.gain=3.0", NULL},
                               .outputs = (const char *[]){"inner", "y", NULL},
                               .listener = {hear, &heard}};
    TchRunner *runner = runner_of(open_text(line, &options));
    assert_floats(run_on(runner, VIEW(TCH_FLOAT32, ((float[]){1, 2}), 1, 2)), FLOATS(1, 20));
    assert_floats(tch_runner_output(runner, 1)->data, FLOATS(3, 60));
    assert_non_null(strstr(text_string(&heard), "untrained weights"));
}

static void options_may_be_older_or_newer(void **state)
{
    struct {
        TchModelOptions known;
        int64_t later;
    } options = {{offsetof(TchModelOptions, outputs), .flags = 1U << 30}};
    assert_non_null(open_text(line, &options.known));
    options.known.size = sizeof options;
    assert_null(open_text(line, &options.known));
    assert_refused(TCH_INVALID, "flags has a bit");
    options.known.flags = 0;
    assert_non_null(open_text(line, &options.known));
    options.later = 1;
    assert_null(open_text(line, &options.known));
    assert_refused(TCH_INVALID, "install a newer tch");
    assert_null(open_text(line, &(TchModelOptions){0}));
    assert_refused(TCH_INVALID, "set that to sizeof(TchModelOptions)");
}

static void what_cannot_be_opened_says_why(void **state)
{
    assert_null(tch_model_open(scratch_path("absent.bin"), NULL, &report));
    assert_refused(TCH_FAILED, "absent.bin");
    assert_null(tch_model_open(NULL, NULL, NULL));
    assert_null(open_text(INPUT "[model]\nhead = Linear(3, 1)\n", NULL));
    assert_refused(TCH_INVALID, "<memory>:4:8: Linear expects 3 input features");
    assert_null(open_text("include = ../other.ini\n" INPUT, NULL));
    assert_non_null(strstr(report.message, "--trust"));
    TchModel *model = open_text(line, NULL);
    TchRunnerOptions options = {sizeof options, "abacus"};
    assert_null(tch_runner_open(model, &options, &report));
    assert_refused(TCH_INVALID, "there is no device 'abacus'");
    assert_null(
        tch_runner_open(model, &(TchRunnerOptions){sizeof options, .threads = -1}, &report));
    assert_refused(TCH_INVALID, "threads is -1");
    assert_null(tch_runner_open(NULL, NULL, &report));
    assert_refused(TCH_INVALID, "the model is NULL");
}

static void bad_inputs_are_refused_and_do_no_harm(void **state)
{
    TchRunner *runner = runner_of(open_text(line, NULL));
    const float x[] = {1, 2, 3, 4};
    int64_t shape[] = {1, 2};
    const struct {
        TchTensor tensor;
        const char *words;
    } cases[] = {
        {VIEW(TCH_FLOAT32, x, 1, 3), "must be float32[batch, 2] but is float32[1, 3]"},
        {VIEW(TCH_INT32, x, 1, 2), "but is int32[1, 2]"},
        {VIEW(TCH_FLOAT32, x, 0, 2), "cannot be empty"},
        {VIEW(TCH_FLOAT32, x, -1, 2), "input 'x'"},
        {VIEW(TCH_FLOAT32, NULL, 1, 2), "data is NULL"},
        {VIEW(TCH_FLOAT32, (const char *)x + 1, 1, 2), "not aligned"},
        {{(void *)x, {2, 0}, 2, TCH_FLOAT32, shape}, "device_type is 2"},
        {{(void *)x, TCH_HOST, 2, {3, 64, 1}, shape}, "no dtype of code 3"},
        {{(void *)x, TCH_HOST, 2, TCH_FLOAT32}, "shape is NULL"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_floats(run_on(runner, VIEW(TCH_FLOAT32, x, 1, 2)), FLOATS(2, 40));
        assert_int_equal(tch_run(runner, &cases[i].tensor, 1, &report), TCH_INVALID);
        assert_refused(TCH_INVALID, cases[i].words);
        assert_null(tch_runner_output(runner, 0));
    }
    tch_run(runner, NULL, 0, &report);
    assert_refused(TCH_INVALID, "it takes 1 tensor, not 0; give x");
}

/* As dlpack.h has them. */
struct DLManagedTensor {
    TchTensor dl_tensor;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensor *self);
};

static void an_export_is_a_contiguous_copy(void **state)
{
    float x[] = {1, 2, 3, 4};
    TchTensor turned = VIEW(TCH_FLOAT32, x, 2, 2);
    turned.strides = (int64_t[]){1, 2};
    struct DLManagedTensor *copy = tch_tensor_export_legacy(&turned, &report);
    x[0] = 7;
    assert_floats(copy->dl_tensor.data, FLOATS(1, 3, 2, 4));
    assert_int_equal(copy->dl_tensor.strides[0], 2);
    copy->deleter(copy);
    assert_null(tch_tensor_export(NULL, &report));
    assert_refused(TCH_INVALID, "the tensor is NULL");
}

/* ---- Threads ---- */

enum { THREADS = 4, ROUNDS = 12, SIDE = 8, WIDTH = 16 };

static const char network[] = "[inputs]\nx = float32[batch, 3, 8, 8]\n[model]\n"
                              "conv = Conv2d(3, 16, 3, padding=1)\nnorm = BatchNorm2d(16)\n"
                              "relu = ReLU()\nflatten = Flatten()\nhead = Linear(1024, 16)\n";
static const char counter[] = "[inputs]\nx = float32[batch, 3, 8, 8]\n[model]\n"
                              "count = Buffer(torch.zeros(16))\n"
                              "forward(x) =\n    count.add_(1)\n"
                              "    x.flatten(1)[:, :16] * count + torch.rand(16)\n";

typedef struct {
    TchModel *model;
    pthread_t thread;
    float results[ROUNDS][ROUNDS * WIDTH];
    TchError report;
} Caller;

static void *predict_rounds(void *argument)
{
    Caller *caller = argument;
    float x[ROUNDS * 3 * SIDE * SIDE];
    for (int i = 0; i < COUNT_OF(x); i++)
        x[i] = (float)(i % 17) - 8;
    TchRunnerOptions options = {sizeof options, .threads = 2};
    TchRunner *runner = tch_runner_open(caller->model, &options, &caller->report);
    for (int round = 0; round < ROUNDS && caller->report.code == TCH_OK; round++)
        if (!tch_run(runner, &VIEW(TCH_FLOAT32, x, round + 1, 3, SIDE, SIDE), 1, &caller->report))
            memcpy(caller->results[round], tch_runner_output(runner, 0)->data,
                   sizeof(float) * WIDTH * (size_t)(round + 1));
    tch_runner_close(runner);
    return NULL;
}

static void *open_and_predict(void *argument)
{
    Caller *caller = argument;
    caller->model = tch_model_open_memory(network, strlen(network), NULL, &caller->report);
    predict_rounds(caller);
    tch_model_close(caller->model);
    return NULL;
}

/* The threads get a fresh model, so that they also race to compile it. */
static void check_threads_agree(const char *text, void *(*work)(void *))
{
    Caller *alone = NEW(arena, Caller), *callers = NEW_ARRAY(arena, Caller, THREADS);
    TchModel *shared = open_text(text, NULL);
    for (int i = 0; i < THREADS; i++) {
        callers[i].model = shared;
        assert_int_equal(pthread_create(&callers[i].thread, NULL, work, &callers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(callers[i].thread, NULL);
    alone->model = open_text(text, NULL);
    predict_rounds(alone);
    assert_true(alone->results[ROUNDS - 1][0] != 0);
    for (int i = 0; i < THREADS; i++) {
        assert_string_equal(callers[i].report.message, "");
        assert_memory_equal(callers[i].results, alone->results, sizeof alone->results);
    }
}

static void threads_share_a_model(void **state)
{
    check_threads_agree(network, predict_rounds);
}

static void threads_have_their_own_buffers_and_random_numbers(void **state)
{
    check_threads_agree(counter, predict_rounds);
}

static void threads_open_models_at_once(void **state)
{
    check_threads_agree(network, open_and_predict);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(threads_open_models_at_once), /* first, while nothing has been set up */
        UNIT_TEST(threads_share_a_model),
        UNIT_TEST(threads_have_their_own_buffers_and_random_numbers),
        UNIT_TEST(structs_keep_their_layout),
        UNIT_TEST(a_model_describes_itself),
        UNIT_TEST(a_runner_outlives_its_model_and_takes_any_batch),
        UNIT_TEST(inputs_may_have_strides_and_an_offset),
        UNIT_TEST(an_output_that_is_the_input_is_a_copy),
        UNIT_TEST(options_override_pick_and_listen),
        UNIT_TEST(options_may_be_older_or_newer),
        UNIT_TEST(what_cannot_be_opened_says_why),
        UNIT_TEST(bad_inputs_are_refused_and_do_no_harm),
        UNIT_TEST(an_export_is_a_contiguous_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
