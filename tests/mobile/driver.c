/* Uses libtch-mobile as an application would, through tch.h alone, and counts its allocations:
 *
 *     driver CHECK MODEL.bin INPUT.npy WANTED.npy
 *
 * It prints what it found, and fails with a message if the check does not hold. */
#include <tch.h>

#include <math.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* ---- These take the place of libc's, for the library and for libc itself ---- */

static atomic_long allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */
void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size),
    *__libc_realloc(void *memory, size_t size), *__libc_memalign(size_t alignment, size_t size);

#pragma GCC visibility push(default)

void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    allocations++;
    return __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    allocations++;
    return __libc_realloc(memory, size);
}

int posix_memalign(void **memory, size_t alignment, size_t size)
{
    allocations++;
    *memory = __libc_memalign(alignment, size);
    return !*memory;
}

void *mmap(void *start, size_t size, int protection, int flags, int descriptor, off_t offset)
{
    allocations++;
    return (void *)syscall(SYS_mmap, start, size, protection, flags, descriptor, offset);
}

#pragma GCC visibility pop
/* NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */

enum { AMPLE = 32 << 20, FENCE = 4096, PAINT = 0xA5 };

static const char *model_path;
static TchTensor input, wanted;
static TchError error;

#define REQUIRE(condition) require(condition, #condition)

static void require(bool holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "not so: %s; the latest error: %s\n", condition, error.message);
    exit(EXIT_FAILURE);
}

static int64_t count_of(const TchTensor *tensor)
{
    int64_t count = 1;
    for (int i = 0; i < tensor->ndim; i++)
        count *= tensor->shape[i];
    return count;
}

/* As tch writes them: a header of one line, and float32 or int64. */
static TchTensor read_array(const char *path, int64_t *shape)
{
    char header[256];
    FILE *file = fopen(path, "rb");
    REQUIRE(file && fseek(file, 10, SEEK_SET) == 0 && fgets(header, sizeof header, file));
    TchDataType integers = TCH_INT64, floats = TCH_FLOAT32;
    TchTensor tensor = {NULL, TCH_HOST, 0, strstr(header, "<i8") ? integers : floats, shape};
    for (char *at = strchr(header, '('); (shape[tensor.ndim] = strtoll(at + 1, &at, 10));)
        tensor.ndim++;
    size_t size = (size_t)count_of(&tensor) * tensor.dtype.bits / 8;
    tensor.data = malloc(size);
    REQUIRE(fread(tensor.data, 1, size, file) == size && fclose(file) == 0);
    return tensor;
}

/* The largest difference from the wanted output, over its largest element. */
static double distance(const TchRunner *runner)
{
    const TchTensor *got = tch_runner_output(runner, 0);
    REQUIRE(got && got->dtype.bits == 32 && count_of(got) == count_of(&wanted));
    double largest = 0, farthest = 0;
    for (int64_t i = 0; i < count_of(got); i++) {
        double a = ((const float *)got->data)[i], b = ((const float *)wanted.data)[i];
        REQUIRE(isfinite(a));
        largest = fmax(largest, fabs(b));
        farthest = fmax(farthest, fabs(a - b));
    }
    return farthest / largest;
}

/* In the system's memory, on two threads. */
static void check_answers(void)
{
    long before = allocations;
    TchModel *model = tch_model_open(model_path, NULL, &error);
    REQUIRE(model);
    TchRunnerOptions options = {sizeof options, .threads = 2};
    TchRunner *runner = tch_runner_open(model, &options, &error);
    REQUIRE(runner && tch_run(runner, &input, 1, &error) == TCH_OK);
    REQUIRE(allocations > before);
    before = allocations;
    for (int i = 0; i < 2; i++)
        REQUIRE(tch_run(runner, &input, 1, &error) == TCH_OK);
    REQUIRE(allocations == before);
    printf("%g\n", distance(runner));
    for (int i = 0; i < tch_model_class_count(model); i++)
        puts(tch_model_class(model, i));
    tch_runner_close(runner);
    tch_model_close(model);
}

typedef struct {
    size_t model, runner;
} Sizes;

/* An unaligned block that holds no zeros, between two fences. */
static unsigned char *fenced(unsigned char *room, size_t size)
{
    return (unsigned char *)memset(room, PAINT, FENCE + 1 + size + FENCE) + FENCE + 1;
}

static void check_fences(const unsigned char *block, size_t size)
{
    for (int i = 0; i < FENCE; i++)
        REQUIRE(block[-1 - i] == PAINT && block[size + (size_t)i] == PAINT);
}

/* Opens, runs and closes. The runs after the first go through 1, 2, ... of the input's rows,
 * `sweeps` times. Gives the distance, or -1 if the memory was too small; `sizes` become what was
 * needed. */
static double run_in_blocks(Sizes *sizes, int sweeps)
{
    static unsigned char rooms[2][AMPLE + 3 * FENCE];
    TchModelOptions opening = {sizeof opening, .memory = fenced(rooms[0], sizes->model),
                               .memory_size = sizes->model};
    TchRunnerOptions options = {sizeof options, .memory = fenced(rooms[1], sizes->runner),
                                .memory_size = sizes->runner};
    long before = allocations;
    TchModel *model = tch_model_open(model_path, &opening, &error);
    TchRunner *runner = model ? tch_runner_open(model, &options, &error) : NULL;
    int64_t rows = input.shape[0];
    for (int64_t turn = 0; runner && error.code == TCH_OK && turn <= sweeps * rows; turn++) {
        input.shape[0] = (turn + rows - 1) % rows + 1;
        tch_run(runner, &input, 1, &error);
    }
    double found = error.code == TCH_OK ? distance(runner) : -1;
    if (runner && found < 0)
        REQUIRE(tch_run(runner, &input, 1, &error) == TCH_OUT_OF_MEMORY);
    *sizes = (Sizes){tch_model_memory_needed(model), tch_runner_memory_needed(runner)};
    tch_runner_close(runner);
    tch_model_close(model);
    REQUIRE(allocations == before);
    check_fences(opening.memory, opening.memory_size);
    check_fences(options.memory, options.memory_size);
    return found;
}

static Sizes measure(int sweeps)
{
    Sizes needed = {AMPLE, AMPLE};
    REQUIRE(run_in_blocks(&needed, sweeps) >= 0);
    return needed;
}

static void check_blocks(void)
{
    Sizes needed = measure(0);
    double found = run_in_blocks(&needed, 0);
    REQUIRE(found >= 0);
    printf("%g %zu %zu\n", found, needed.model, needed.runner);
}

/* Gives the size that the error asks for. */
static size_t refused(Sizes sizes, size_t given, size_t needed)
{
    REQUIRE(run_in_blocks(&sizes, 0) < 0 && error.code == TCH_OUT_OF_MEMORY);
    const char *figure = strstr(error.message, "at least ");
    REQUIRE(figure);
    size_t asked = strtoull(figure + strlen("at least "), NULL, 10);
    REQUIRE(given < asked && asked <= needed);
    return asked;
}

/* Each block that is just what the last error asked for fails at a later place, until it fits. */
static void check_shortage(void)
{
    Sizes needed = measure(0);
    int failures = 0;
    for (size_t size = 0; size < needed.model; failures++)
        size = refused((Sizes){size, needed.runner}, size, needed.model);
    for (size_t size = 0; size < needed.runner; failures++)
        size = refused((Sizes){needed.model, size}, size, needed.runner);
    printf("%d\n", failures);
}

static void check_sizes(void)
{
    Sizes needed = measure(2);
    double found = run_in_blocks(&needed, 20);
    REQUIRE(found >= 0);
    printf("%g\n", found);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } checks[] = {{"answers", check_answers},
                  {"blocks", check_blocks},
                  {"shortage", check_shortage},
                  {"sizes", check_sizes}};
    static int64_t shapes[2][TCH_MAX_DIMS + 1];
    REQUIRE(count == 5);
    model_path = words[2];
    input = read_array(words[3], shapes[0]);
    wanted = read_array(words[4], shapes[1]);
    for (size_t i = 0; i < sizeof checks / sizeof *checks; i++) {
        if (strcmp(words[1], checks[i].name) == 0) {
            checks[i].run();
            return EXIT_SUCCESS;
        }
    }
    return EXIT_FAILURE;
}
