/* What a matmul asks of the GPU, as the false one's log shows it. On a real GPU these are skipped.
 */
#include "base/text.h"
#include "support/reference.h"
#include "support/trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static FILE *log_file;

static Context *open_gpu(void)
{
    const Device *device = device_open(arena, "cuda", NULL, error);
    assert_no_error();
    if (fseek(log_file, 0, SEEK_END) != 0 || ftell(log_file) == 0)
        skip();
    return context_new(arena, device, 1, error);
}

/* Runs it with a fresh log, and gives the largest error of the first output. */
static double run(Context *context, const char *text, DType dtype)
{
    Sample *sample = sample_new(text, dtype, ARRANGED_DENSELY);
    Tensor *outputs = NEW_ARRAY(arena, Tensor, sample->g->outputs.count);
    assert_int_equal(ftruncate(fileno(log_file), 0), 0);
    if (!graph_run(arena, context, sample->g, sample->inputs.items, outputs, error))
        return NAN;
    const Array *expected = reference_run(sample->g, sample->inputs.items);
    double largest = 0;
    for (int64_t i = 0; i < expected->count; i++) {
        double gap = fabs(tensor_get(outputs, i) - expected->at[i]);
        largest = fmax(largest, isnan(gap) ? INFINITY : gap); /* fmax would drop a NaN */
    }
    return largest;
}

static int count_lines(const char *start)
{
    char line[256];
    int count = 0;
    rewind(log_file);
    while (fgets(line, sizeof line, log_file))
        count += text_starts_with(line, start);
    return count;
}

/* One call of cuBLASLt does it, with that many copies and nothing else. */
static void assert_copies(Context *context, const char *text, DType dtype, int copies)
{
    run(context, text, dtype);
    assert_no_error();
    assert_int_equal(count_lines("cublasLtMatmul\n"), 1);
    assert_int_equal(count_lines("cuLaunchKernel restack"), copies);
    assert_int_equal(count_lines("cuLaunchKernel"), copies);
}

static void views_and_addends_need_no_kernel_of_ours(void **state)
{
    static const char *const texts[] = {
        "add(add(matmul(x[2,5,7], permute(w[3,7], order=[1,0])), w[3]), x[2,5,3])",
        "matmul(permute(x[7,5], order=[1,0]), x[7,3])",
        "matmul(slice(x[2,6,9], axis=1, start=1, length=4, step=1), w[9,3])",
        "matmul(slice(x[5,9], axis=1, start=1, length=7, step=1), w[7,3])",
        "matmul(w[5,7], x[2,3,7,4])",
        "matmul(permute(x[5,3,4], order=[1,0,2]), permute(x[6,3,4], order=[1,2,0]))",
        "matmul(slice(x[1,9], axis=1, start=0, length=4, step=2), w[4,3])",
    };
    Context *context = open_gpu();
    for (int i = 0; i < COUNT_OF(texts); i++)
        for (DType dtype = DTYPE_FLOAT16; dtype <= DTYPE_FLOAT64; dtype++)
            assert_copies(context, texts[i], dtype, 0);
}

static void only_an_operand_that_cannot_be_taken_is_copied(void **state)
{
    Context *context = open_gpu();
    assert_copies(context, "matmul(slice(x[5,9], axis=1, start=0, length=4, step=2), w[4,3])",
                  DTYPE_FLOAT32, 1);
    assert_copies(context, "matmul(permute(x[2,5,3,4], order=[0,2,1,3]), x[2,3,4,6])",
                  DTYPE_FLOAT32, 1);
}

static void only_tensor_cores_get_padding(void **state)
{
    const char *odd = "matmul(x[128,128], permute(w[131,128], order=[1,0]))";
    Context *context = open_gpu();
    assert_copies(context, "matmul(x[131,128], w[128,136])", DTYPE_BFLOAT16, 0);
    assert_copies(context, odd, DTYPE_BFLOAT16, 2);
    assert_copies(context, odd, DTYPE_FLOAT32, 0);
    context_allow_tf32(context);
    assert_copies(context, odd, DTYPE_FLOAT32, 2);
}

static void tf32_is_used_only_when_allowed(void **state)
{
    const char *text = "matmul(x[9,16], w[16,16])";
    Context *context = open_gpu();
    assert_true(run(context, text, DTYPE_FLOAT32) < 1e-6);
    context_allow_tf32(context);
    double distance = run(context, text, DTYPE_FLOAT32);
    assert_true(distance > 1e-5 && distance < 1e-2);
    assert_true(run(context, text, DTYPE_FLOAT64) < 1e-12);
}

static void a_shape_is_planned_once(void **state)
{
    run(open_gpu(), "matmul(matmul(matmul(x[5,8], w[8,8]), w[8,8]), w[8,8])", DTYPE_FLOAT32);
    assert_int_equal(count_lines("cublasLtMatmul\n"), 3);
    assert_int_equal(count_lines("cublasLtMatmulAlgoGetHeuristic"), 1);
}

static void our_kernel_runs_when_there_is_no_algorithm(void **state)
{
    Context *context = open_gpu();
    setenv("DOUBLE_CUBLAS_HEURISTICS", "none", true);
    double distance = run(
        context, "matmul(slice(x[5,9], axis=1, start=0, length=4, step=2), w[4,3])", DTYPE_FLOAT32);
    unsetenv("DOUBLE_CUBLAS_HEURISTICS");
    assert_true(distance < 1e-6);
    assert_int_equal(count_lines("cuLaunchKernel matmul"), 1);
    assert_int_equal(count_lines("cuLaunchKernel"), 1);
}

static void our_kernel_runs_when_the_suggested_algorithm_is_refused(void **state)
{
    Context *context = open_gpu();
    setenv("DOUBLE_CUBLAS_HEURISTICS", "refused", true);
    double distance = run(
        context,
        "add(add(matmul(slice(x[5,9], axis=1, start=0, length=4, step=2), w[4,3]), w[3]), x[5,3])",
        DTYPE_FLOAT32);
    unsetenv("DOUBLE_CUBLAS_HEURISTICS");
    assert_true(distance < 1e-6);
    assert_int_equal(count_lines("cublasLtMatmul\n"), 1);
    assert_int_equal(count_lines("cuLaunchKernel matmul"), 1);
}

int main(void)
{
    log_file = tmpfile();
    if (!log_file)
        return EXIT_FAILURE;
    /* Unbuffered, since the driver rewrites it between readings. */
    setvbuf(log_file, NULL, _IONBF, 0);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(log_file));
    setenv("DOUBLE_LOG", path, true);
    setenv("TCH_CUDA_WITHOUT", "nvrtc", true);
    const struct CMUnitTest tests[] = {
        UNIT_TEST(views_and_addends_need_no_kernel_of_ours),
        UNIT_TEST(only_an_operand_that_cannot_be_taken_is_copied),
        UNIT_TEST(only_tensor_cores_get_padding),
        UNIT_TEST(tf32_is_used_only_when_allowed),
        UNIT_TEST(a_shape_is_planned_once),
        UNIT_TEST(our_kernel_runs_when_there_is_no_algorithm),
        UNIT_TEST(our_kernel_runs_when_the_suggested_algorithm_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
