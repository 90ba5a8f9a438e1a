/* Opens devices by name, and the CUDA module when one of them needs it. */
#include "base/library.h"
#include "interface.h"
#include "tensor/gpu_module.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FUNCTIONS(X) X(tch_cuda_interface) X(tch_cuda_open) X(tch_cuda_enter) X(tch_cuda_survey)
LIBRARY(module, FUNCTIONS, "the CUDA module", MODULE_FILES("libtch-cuda.so"));

static bool open_module(Error *error)
{
    if (!library_open(&module_library, &(Error){0}))
        return fail(error, "this tch has no CUDA module (libtch-cuda.so) that it can open; install "
                           "the CUDA toolkit, put nvcc on the PATH, and build tch again");
    return module.tch_cuda_interface() == INTERFACE_CHECKSUM ||
           fail(error, "libtch-cuda.so belongs to another build of tch; install the two together");
}

GpuSurvey gpu_survey(Arena *arena)
{
    GpuSurvey survey = {0};
    Error fault = {0};
    if (open_module(&fault))
        module.tch_cuda_survey(arena, &survey);
    else
        survey.problem = text_copy(arena, fault.message);
    return survey;
}

bool gpu_enter(const Device *device, Error *error)
{
    return module.tch_cuda_enter(device, error);
}

/* A machine with no GPU is ordinary, but one that goes unused is worth a word. */
static const Device *open_best(Arena *arena, GpuChoice choice, Listener *listener, Error *error)
{
    Error fault = {0};
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && !*visible)
        return device_open_cpu(error);
    bool is_present = access("/dev/nvidiactl", F_OK) == 0;
    const Device *gpu = open_module(&fault)
                            ? module.tch_cuda_open(arena, choice, listener, &is_present, &fault)
                            : NULL;
    if (!gpu && is_present && listener)
        listener(text_format(arena, "using the CPU, because %s", fault.message));
    return gpu ? gpu : device_open_cpu(error);
}

/* The N of "cuda:N", 0 for "cuda", and -1 for anything else. */
static int gpu_index(const char *name)
{
    enum { MOST_GPUS = 1 << 16 };
    if (!text_starts_with(name, "cuda:"))
        return text_equal(name, "cuda") ? 0 : -1;
    int64_t index;
    return text_to_integer(name + strlen("cuda:"), 0, MOST_GPUS - 1, &index) ? (int)index : -1;
}

const Device *device_open(Arena *arena, const char *name, Listener *listener, Error *error)
{
    return device_open_in_turn(arena, name, 0, listener, error);
}

const Device *device_open_in_turn(Arena *arena, const char *name, int turn, Listener *listener,
                                  Error *error)
{
    if (text_equal(name, "cpu"))
        return device_open_cpu(error);
    if (text_equal(name, "auto"))
        return open_best(arena, (GpuChoice){.turn = turn}, listener, error);
    int index = gpu_index(name);
    if (index < 0) {
        fail_usage(error, "there is no device '%s'; use auto, cpu, cuda or cuda:N", name);
        return NULL;
    }
    GpuChoice choice = {index, text_equal(name, "cuda") ? turn : 0};
    const Device *gpu = open_module(error)
                            ? module.tch_cuda_open(arena, choice, listener, &(bool){false}, error)
                            : NULL;
    if (!gpu)
        error_prefix(error, "cannot use %s", name);
    return gpu;
}
