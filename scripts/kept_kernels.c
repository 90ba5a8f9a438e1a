/* Prints the header that keeps, in libtch-mobile, only the kernels that some models run:
 *
 *     kept_kernels MODEL.bin...
 *
 * It compiles each model, so it sees what the passes make of it. See tensor/cpu/kept.h. */
#include "io/bytecode/bytecode.h"
#include "passes/passes.h"
#include "runtime/program.h"

#include <stdlib.h>

static void print_segment(const Segment *segment)
{
    LIST_EACH (step, &segment->schedule->steps) {
        const Node *node = step->node;
        printf("#define KEEPS_%s 1\n", node->op->name);
        if (kernel_dtype(node) == DTYPE_FLOAT64)
            printf("#define KEEPS_%s_float64 1\n", node->op->name);
    }
    if (segment->prologue)
        print_segment(segment->prologue);
}

static void print_program(const Program *program)
{
    LIST_EACH (stage, &program->stages) {
        print_segment(stage->segment);
        for (int i = 0; i < COUNT_OF(stage->bodies); i++)
            if (stage->bodies[i])
                print_program(stage->bodies[i]);
    }
}

/* The target has no OpenBLAS. */
static const Kernel *portable_kernel(const Device *device, const Op *op, DType dtype)
{
    const Device *host = device_open_cpu(&(Error){0});
    return op == &op_matmul ? NULL : host->kernel(host, op, dtype);
}

static bool print_model(Arena *arena, const char *path, Error *error)
{
    File file;
    Bundle bundle;
    const Device *host = device_open_cpu(error);
    if (!host || !file_read(arena, path, &file, error) ||
        !bytecode_read(arena, &file, store_new(arena), VERIFY_TABLES, NULL, &bundle, error))
        return false;
    Device target = *host;
    target.kernel = portable_kernel;
    Context *context = context_new(arena, &target, 1, error);
    const Program *program =
        context ? program_compile(arena, context, bundle.graph, WEIGHTS_STEADY, error) : NULL;
    if (program)
        print_program(program);
    return program || error_prefix(error, "%s", path);
}

int main(int count, char **words)
{
    /* The target may have the integer kernels, as the best instruction set does, or lack them. */
    static const char *const instruction_sets[] = {"", "plain"};
    Error error = {0};
    for (int set = 0; set < COUNT_OF(instruction_sets); set++) {
        setenv("TCH_ISA", instruction_sets[set], true);
        for (int i = 1; i < count && !failed(&error); i++) {
            Arena *arena = arena_new();
            print_model(arena, words[i], &error);
            arena_free(arena);
        }
    }
    if (failed(&error))
        fprintf(stderr, "MODELS: %s\n", error.message);
    return failed(&error) || fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
