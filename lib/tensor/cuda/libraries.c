/* Opens NVIDIA's libraries when a kernel first wants one, and explains any that is missing. */
#include "gpu_list.h"
#include "tensor/cuda/parts.h"

#include <stdlib.h>
#include <string.h>

#define X(name) extern const GpuLibrary name##_gpu_library;
GPU_LIBRARIES(X)
#undef X

#define X(name) &name##_gpu_library,
static const GpuLibrary *const libraries[] = {GPU_LIBRARIES(X) NULL};
#undef X

bool gpu_does_without(const char *key)
{
    const char *keys = getenv("TCH_CUDA_WITHOUT");
    return keys && strstr(keys, key);
}

static const char *version_text(Arena *arena, int version)
{
    return text_format(arena, "%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
}

static GpuPart examine(Arena *arena, const GpuLibrary *library)
{
    GpuPart part = {library->library->title};
    if (gpu_does_without(library->key)) {
        part.problem = "it is turned off by TCH_CUDA_WITHOUT";
    } else if (!library_open(library->library, &(Error){0})) {
        const char *cause = library->library->cause;
        part.problem =
            text_format(arena, "%s; install %s %s or later, or add its folder to LD_LIBRARY_PATH",
                        *cause ? cause : "it lacks a function that tch calls", part.name,
                        version_text(arena, library->oldest));
    } else {
        part.detail = version_text(arena, library->version());
        if (library->version() < library->oldest)
            part.problem = text_format(arena, "it is too old; install %s or later",
                                       version_text(arena, library->oldest));
    }
    return part;
}

void libraries_survey(Arena *arena, GpuSurvey *survey)
{
    for (const GpuLibrary *const *library = libraries; *library; library++)
        LIST_PUSH(arena, &survey->software, examine(arena, *library));
}

static void *start(Gpu *gpu, const GpuLibrary *library)
{
    GpuPart part = examine(gpu->arena, library);
    Error fault = {0};
    void *state = part.problem ? NULL : library->start(gpu, &fault);
    if (!state && gpu->listener && !gpu_does_without(library->key))
        gpu->listener(text_format(gpu->arena, "%s will be slow without %s: %s", library->purpose,
                                  part.name, part.problem ? part.problem : fault.message));
    return state;
}

void *gpu_library(Gpu *gpu, const GpuLibrary *library)
{
    void **state = map_get(&gpu->libraries, library->key);
    if (!state) {
        state = NEW(gpu->arena, void *);
        *state = start(gpu, library);
        map_put(&gpu->libraries, library->key, state);
    }
    return *state;
}

void *gpu_needed_library(Gpu *gpu, const GpuLibrary *library, Error *error)
{
    void *state = map_get(&gpu->libraries, library->key);
    if (state)
        return state;
    GpuPart part = examine(gpu->arena, library);
    if (part.problem)
        fail(error, "this needs %s, or --device cpu: %s", part.name, part.problem);
    else if ((state = library->start(gpu, error)))
        map_put(&gpu->libraries, library->key, state);
    return state;
}
