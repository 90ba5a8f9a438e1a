/* The kernels that are generated for chains, held against the CPU: their arithmetic, their ways
 * through memory, their gangs and their cache. Compiling is slow, so a chain tries many things. */
#include "base/file.h"
#include "base/text.h"
#include "graph/ops.h"
#include "runtime/runtime.h"
#include "support/sample.h"
#include "support/unit.h"
#include "tensor/cuda/chains/generated.h"

#include <glob.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The false driver reads the name of its log once. */
static char log_path[] = "/tmp/tch-calls-XXXXXX";

static Sample *sample;
static Graph *g;
static Text notices;

static int set_up(void **state)
{
    unit_set_up(state);
    notices = (Text){arena};
    unsetenv("DOUBLE_NVRTC");
    sample = NEW(arena, Sample);
    sample->g = g = graph_new(arena, error);
    return setenv("XDG_CACHE_HOME", scratch_path("caches"), true);
}

static Value *input(char letter, DType dtype, Ints sizes)
{
    Tensor tensor = sample_tensor(&sample->dice, letter, dtype, sizes.count, sizes.items);
    LIST_PUSH(arena, &sample->inputs, tensor);
    return graph_input(g, "x", tensor_type(&tensor));
}

static void output(Value *value)
{
    graph_output(g, "y", value);
}

static void hear(const char *notice)
{
    text_append(&notices, "%s\n", notice);
}

static const Tensor *run_on(const char *name)
{
    const Device *device = device_open(arena, name, hear, error);
    assert_no_error();
    Context *context = context_new(arena, device, 1, error);
    Tensor *outputs = NEW_ARRAY(arena, Tensor, g->outputs.count);
    assert_no_error();
    graph_run(arena, context, g, sample->inputs.items, outputs, error);
    assert_no_error();
    return outputs;
}

/* The tolerance is relative. */
static void expect_outputs(const Tensor *actual, const Tensor *expected, double tolerance)
{
    for (int k = 0; k < g->outputs.count; k++) {
        for (int64_t i = 0; i < tensor_count(&expected[k]); i++) {
            double a = tensor_get(&actual[k], i), b = tensor_get(&expected[k], i);
            bool near = isfinite(b) && fabs(a - b) <= tolerance * (1 + fabs(b));
            if (a != b && !(isnan(a) && isnan(b)) && !near)
                unit_fail("element %" PRId64 " of output %d is %.17g, not %.17g", i, k, a, b);
        }
    }
}

/* Opens the GPU afresh, and starts the log again. */
static void compare_with_cpu(double tolerance)
{
    assert_int_equal(truncate(log_path, 0), 0);
    const Tensor *expected = run_on("cpu");
    expect_outputs(run_on("cuda"), expected, tolerance);
}

/* With no notice, nothing was left to the interpreter. */
static void expect_agreement(double tolerance)
{
    compare_with_cpu(tolerance);
    assert_string_equal(text_string(&notices), "");
}

/* Ends the test as skipped on a real GPU, which keeps no log. */
static int count_calls(const char *line)
{
    File log;
    assert_true(file_read(arena, log_path, &log, error));
    if (!log.size)
        skip();
    int count = 0;
    const uint8_t *at = log.data, *end = at + log.size;
    for (; (at = memmem(at, (size_t)(end - at), line, strlen(line))); at++)
        count++;
    return count;
}

/* ---- Arithmetic ---- */

static bool takes(Scalar function, DType dtype)
{
    return scalar_domain(function) != (dtype_is_float(dtype) ? DOMAIN_INTEGER : DOMAIN_FLOAT);
}

/* The sum of all the functions. The operands are strided, which makes for short kernels. */
static void add_every_function(DType dtype)
{
    bool is_real = dtype_is_float(dtype);
    Value *operands[MAX_ARITY], *sum = NULL;
    for (int i = 0; i < MAX_ARITY; i++) {
        Value *wide = input(is_real ? 'p' : 'k', dtype, INTS(37, 2));
        operands[i] = graph_select(g, is_real ? graph_scale(g, wide, 0.49) : wide, 1, dim_of(0));
    }
    Value *whole = graph_shift(g, graph_cast(g, input('b', DTYPE_BOOL, INTS(37)), dtype), 1);
    Value *condition = input('b', DTYPE_BOOL, INTS(37));
    for (Scalar f = 0; f < SCALAR_COUNT; f++) {
        if (!takes(f, dtype))
            continue;
        bool needs_whole = f == SCALAR_ACOSH || f == SCALAR_POLYGAMMA || f == SCALAR_BESSEL_I;
        Value *first = f == SCALAR_WHERE ? condition : needs_whole ? whole : operands[0];
        Value *y = graph_map(g, f, scalar_arity(f), (Value *[]){first, operands[1], operands[2]});
        sum = sum ? graph_add(g, sum, y) : y;
    }
    output(sum);
}

static void every_function_of_float32_agrees(void **state)
{
    add_every_function(DTYPE_FLOAT32);
    expect_agreement(1e-5);
    assert_int_equal(count_calls("interpret_chain"), 0);
}

static void every_function_of_float64_agrees(void **state)
{
    add_every_function(DTYPE_FLOAT64);
    expect_agreement(1e-12);
}

static void every_function_of_integers_agrees(void **state)
{
    add_every_function(DTYPE_INT64);
    expect_agreement(0);
}

/* The narrow integers wrap, and the halves round, at each step. */
static void every_dtype_is_loaded_rounded_and_stored(void **state)
{
    Value *carried = graph_scale(g, input('x', DTYPE_FLOAT32, INTS(2100)), 61.7);
    for (DType dtype = DTYPE_FLOAT64 + 1; dtype-- > 0;) {
        Value *x = input((char)(dtype == DTYPE_BOOL     ? 'b'
                                : dtype_is_float(dtype) ? 'x'
                                                        : 'k'),
                         dtype, INTS(2100));
        carried = graph_add(g, graph_mul(g, graph_cast(g, carried, dtype), x), x);
        output(carried);
    }
    expect_agreement(0);
}

static void casts_of_extremes_agree(void **state)
{
    Value *x = graph_scale(g, input('s', DTYPE_FLOAT32, INTS(99)), 30000);
    const DType dtypes[] = {DTYPE_BOOL, DTYPE_INT16, DTYPE_INT64, DTYPE_FLOAT16};
    for (int i = 0; i < COUNT_OF(dtypes); i++)
        output(graph_cast(g, x, dtypes[i]));
    expect_agreement(0);
}

/* ---- Patterns of access ---- */

static Value *normalise_channels_last(int64_t channels, int64_t pixels)
{
    Value *x =
        graph_permute(g, input('x', DTYPE_BFLOAT16, INTS(3, pixels, channels)), INTS(0, 2, 1));
    Value *scale = input('x', DTYPE_FLOAT32, INTS(channels, 1));
    Value *y = graph_multiply_add(g, x, scale, input('x', DTYPE_FLOAT32, INTS(channels, 1)));
    return graph_unary(g, SCALAR_RELU, graph_cast(g, y, DTYPE_BFLOAT16));
}

static void one_kernel_serves_channels_last_at_every_size(void **state)
{
    output(normalise_channels_last(64, 49));
    output(normalise_channels_last(24, 1));
    output(normalise_channels_last(8, 300));
    expect_agreement(0);
    assert_int_equal(count_calls("nvrtcCompileProgram"), 1);
}

static void rows_of_any_length_and_strides_agree(void **state)
{
    for (int64_t length = 12; length <= 13; length++) {
        Value *dense = input('x', DTYPE_FLOAT32, INTS(9, 5, length));
        Value *per_row = input('x', DTYPE_FLOAT32, INTS(5, 1));
        Value *turned = graph_transpose(g, input('x', DTYPE_FLOAT32, INTS(9, length, 5)), 1, 2);
        Value *wide = input('x', DTYPE_FLOAT32, INTS(9, 1, 16));
        Value *shifted = graph_narrow(g, wide, 2, dim_of(1), dim_of(length));
        Value *backwards = graph_flip(g, graph_flip(g, dense, 0), 2);
        output(graph_add(g, graph_multiply_add(g, dense, per_row, turned),
                         graph_mul(g, shifted, backwards)));
    }
    Value *per_plane = input('x', DTYPE_FLOAT16, INTS(5, 1));
    output(graph_sub(g, input('x', DTYPE_FLOAT16, INTS(11, 5, 7)), per_plane));
    expect_agreement(0);
}

static void a_flat_input_may_start_anywhere(void **state)
{
    Value *x = input('x', DTYPE_FLOAT16, INTS(4400));
    output(graph_sub(g, graph_narrow(g, x, 0, dim_of(3), dim_of(4301)),
                     graph_narrow(g, x, 0, dim_of(8), dim_of(4301))));
    expect_agreement(0);
}

/* ---- Random numbers ---- */

static void random_numbers_have_the_cpus_bits(void **state)
{
    Store *store = store_new(arena);
    for (int site = 0; site < 2; site++)
        output(graph_random(g, store, shape_of(2, (int64_t[]){3, 1000}), DTYPE_FLOAT32,
                            DISTRIBUTION_UNIFORM));
    /* The counter passes 2^32 within the first sample. */
    store_set_random_key(store, -7, 12, (INT64_C(1) << 32) / 1000);
    expect_agreement(0);
}

/* ---- Gangs ---- */

/* Two kinds of update, which alternate. One has whole blocks of 1,024 and the other of 2,048. */
static void add_updates(int count)
{
    static const int64_t sizes[] = {2, 127, 128, 129, 1023, 1024, 1025, 2048, 5000};
    Value *rate = input('x', DTYPE_FLOAT32, (Ints){0});
    for (int i = 0; i < count; i++) {
        Ints shape = INTS(sizes[i % COUNT_OF(sizes)]);
        Value *x = input('x', DTYPE_FLOAT32, shape);
        output(graph_multiply_add(g, input('x', DTYPE_FLOAT32, shape), rate, x));
        output(graph_cast(g, x, DTYPE_BFLOAT16));
    }
}

static void chains_with_one_kernel_are_one_launch(void **state)
{
    add_updates(160);
    expect_agreement(0);
    assert_int_equal(count_calls("cuLaunchKernel chain_gang"), 2);
    assert_int_equal(count_calls("cuLaunchKernel"), 2);
}

static void a_gang_that_is_too_large_is_split(void **state)
{
    add_updates(2 * MAX_GANG + 1);
    expect_agreement(0);
    assert_int_equal(count_calls("cuLaunchKernel chain_gang"), 4);
    assert_int_equal(count_calls("cuLaunchKernel chain_alone"), 2);
}

/* Its parameters exceed 4 KB. The second run is recorded, and the third has new numbers. */
static void a_large_gang_is_replayed(void **state)
{
    assert_int_equal(truncate(log_path, 0), 0);
    add_updates(160);
    Context *context = context_new(arena, device_open(arena, "cuda", hear, error), 1, error);
    Program *program = program_compile(arena, context, g, WEIGHTS_CHANGING, error);
    Tensor *outputs = NEW_ARRAY(arena, Tensor, g->outputs.count);
    assert_no_error();
    for (int run = 0; run < 3; run++) {
        *(float *)sample->inputs.items->data = (float)run;
        assert_true(program_run(program, context, sample->inputs.items, outputs, error));
    }
    expect_outputs(outputs, run_on("cpu"), 0);
    assert_true(count_calls("cuGraphLaunch") > 0);
}

/* ---- The cache on disk ---- */

static void expect_compilations(int count)
{
    expect_agreement(0);
    assert_int_equal(count_calls("nvrtcCompileProgram"), count);
    assert_int_equal(count_calls("interpret_chain"), 0);
}

/* The paths of the two entries that add_updates makes under that folder. */
static void find_entries(const char *caches, const char **paths)
{
    glob_t found;
    assert_int_equal(glob(text_format(arena, "%s/tch/cuda/*", caches), 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 2);
    for (int i = 0; i < 2; i++)
        paths[i] = text_copy(arena, found.gl_pathv[i]);
    globfree(&found);
}

static void only_a_damaged_entry_is_compiled_again(void **state)
{
    add_updates(1);
    expect_compilations(2);
    expect_compilations(0);
    const char *paths[2];
    find_entries(scratch_path("caches"), paths);

    File entry;
    assert_true(file_read(arena, paths[0], &entry, error));
    uint8_t *bytes = arena_copy(arena, entry.data, entry.size);
    bytes[entry.size / 2] ^= 1;
    const size_t sizes[] = {entry.size, 100, 0};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        assert_true(file_write(paths[0], bytes, sizes[i], error));
        expect_compilations(1);
    }
    assert_true(file_copy(paths[1], paths[0], error));
    expect_compilations(1);
    expect_compilations(0);
}

static void the_cache_is_in_the_home_folder_by_default(void **state)
{
    unsetenv("XDG_CACHE_HOME");
    setenv("HOME", scratch_path("home"), true);
    add_updates(1);
    expect_agreement(0);
    find_entries(scratch_path("home/.cache"), (const char *[2]){0});
}

static void a_cache_that_cannot_be_written_is_no_error(void **state)
{
    assert_true(file_write(scratch_path("caches"), "a file", 6, error));
    add_updates(1);
    expect_compilations(2);
    expect_compilations(2);
}

static void chains_that_nvrtc_refuses_are_interpreted_with_one_notice(void **state)
{
    setenv("DOUBLE_NVRTC", "refuse", true);
    add_updates(3);
    compare_with_cpu(0);
    assert_int_equal(count_calls("nvrtcCompileProgram"), 2);
    assert_int_equal(count_calls("interpret_chain"), 6);
    assert_string_equal(text_string(&notices),
                        "elementwise operations will be slow, since NVRTC could not compile them: "
                        "NVRTC_ERROR_COMPILATION: this program was made to fail\n");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, unit_tear_down)

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        TEST(every_function_of_float32_agrees),
        TEST(every_function_of_float64_agrees),
        TEST(every_function_of_integers_agrees),
        TEST(every_dtype_is_loaded_rounded_and_stored),
        TEST(casts_of_extremes_agree),
        TEST(one_kernel_serves_channels_last_at_every_size),
        TEST(rows_of_any_length_and_strides_agree),
        TEST(a_flat_input_may_start_anywhere),
        TEST(random_numbers_have_the_cpus_bits),
        TEST(chains_with_one_kernel_are_one_launch),
        TEST(a_gang_that_is_too_large_is_split),
        TEST(a_large_gang_is_replayed),
        TEST(only_a_damaged_entry_is_compiled_again),
        TEST(the_cache_is_in_the_home_folder_by_default),
        TEST(a_cache_that_cannot_be_written_is_no_error),
        TEST(chains_that_nvrtc_refuses_are_interpreted_with_one_notice),
    };
    if (close(mkstemp(log_path)))
        return 1;
    setenv("DOUBLE_LOG", log_path, true);
    setenv("TCH_CUDA_WITHOUT", "", true);
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(log_path);
    return failures;
}
