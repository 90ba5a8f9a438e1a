/* Drives NVRTC, which is given every header in memory and so needs no toolkit. */
#include "tensor/cuda/chains/compiler.h"

#include "base/text.h"
#include "base/xxh64.h"
#include "tensor/cuda/chains/image_cache.h"

#include <nvrtc.h>
#include <string.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) \
    X(nvrtcCompileProgram) X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) \
    X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)
/* clang-format on */
LIBRARY(nvrtc, FUNCTIONS, "NVRTC", "libnvrtc.so.13", "libnvrtc.so.12");

static const struct {
    const char *name, *text;
} headers[] = {
/* generated.cuh and all of ours that it includes. */
#include "embedded.h"
    /* What those take from the C library, beyond the functions that NVRTC has built in. */
    {"stdint.h", "#pragma once\n"
                 "typedef signed char int8_t; typedef unsigned char uint8_t;\n"
                 "typedef short int16_t; typedef unsigned short uint16_t;\n"
                 "typedef int int32_t; typedef unsigned uint32_t;\n"
                 "typedef long long int64_t; typedef unsigned long long uint64_t;\n"
                 "#define INT64_MIN (-0x7fffffffffffffffLL - 1)\n"},
    {"math.h", "#pragma once\n"
               "#define INFINITY __int_as_float(0x7f800000)\n"
               "#define NAN __int_as_float(0x7fc00000)\n"
               "#define M_PI 3.14159265358979323846\n"
               "#define M_2_SQRTPI 1.12837916709551257390\n"
               "#define M_SQRT1_2 0.70710678118654752440\n"},
    {"float.h", "#define DBL_EPSILON 0x1p-52\n"},
    {"stdbool.h", "\n"},
    {"stddef.h", "\n"},
};

enum { OPTION_COUNT = 3 };

struct Compiler {
    Gpu *gpu;
    const char *options[OPTION_COUNT];
    uint64_t fingerprint; /* of all but the source that decides the machine code */
    Map modules;          /* by source; each item points at a module, or at NULL */
    bool has_complained;
};

static bool check(nvrtcResult result, const char *function, Error *error)
{
    return result == NVRTC_SUCCESS ||
           fail(error, "%s failed with %s", function, nvrtc.nvrtcGetErrorString(result));
}

/* Calls a function, unless there has been an error, and checks its status. */
#define NVRTC(error, function, ...)                                                            \
    check(failed(error) ? NVRTC_ERROR_INTERNAL_ERROR : nvrtc.function(__VA_ARGS__), #function, \
          error)

static int version(void)
{
    int major = 0, minor = 0;
    return nvrtc.nvrtcVersion(&major, &minor) == NVRTC_SUCCESS ? 10000 * major + 100 * minor : 0;
}

static void *start(Gpu *gpu, Error *error)
{
    Compiler *compiler = NEW(gpu->arena, Compiler);
    const char *target = text_format(gpu->arena, "--gpu-architecture=sm_%d", gpu->architecture);
    *compiler = (Compiler){gpu, {target, "--std=c++17", "--fmad=false"}, .modules = {gpu->arena}};
    Text all = {.arena = arena_new()};
    text_append(&all, "%d\n", version());
    for (int i = 0; i < OPTION_COUNT; i++)
        text_append(&all, "%s\n", compiler->options[i]);
    for (int i = 0; i < COUNT_OF(headers); i++)
        text_append(&all, "%s", headers[i].text);
    compiler->fingerprint = xxh64(all.data, all.length);
    arena_free(all.arena);
    return compiler;
}

const GpuLibrary nvrtc_gpu_library = {"nvrtc", &nvrtc_library, "elementwise operations",
                                      version, 120100,         start};

Compiler *compiler_of(Gpu *gpu)
{
    return gpu_library(gpu, &nvrtc_gpu_library);
}

/* The log's first line is the first thing that went wrong. */
static void fail_with_log(Arena *arena, nvrtcProgram program, nvrtcResult result, Error *error)
{
    size_t size = 0;
    NVRTC(error, nvrtcGetProgramLogSize, program, &size);
    char *log = arena_alloc(arena, size + 1);
    if (NVRTC(error, nvrtcGetProgramLog, program, log))
        fail(error, "%s: %.*s", nvrtc.nvrtcGetErrorString(result), (int)strcspn(log, "\n"), log);
}

static Image compile(Arena *arena, const Compiler *compiler, const char *source, Error *error)
{
    const char *names[COUNT_OF(headers)], *texts[COUNT_OF(headers)];
    for (int i = 0; i < COUNT_OF(headers); i++) {
        names[i] = headers[i].name;
        texts[i] = headers[i].text;
    }
    nvrtcProgram program;
    if (!NVRTC(error, nvrtcCreateProgram, &program, source, "chain.cu", COUNT_OF(headers), texts,
               names))
        return (Image){0};
    nvrtcResult result = nvrtc.nvrtcCompileProgram(program, OPTION_COUNT, compiler->options);
    if (result != NVRTC_SUCCESS)
        fail_with_log(arena, program, result, error);
    size_t size = 0;
    NVRTC(error, nvrtcGetCUBINSize, program, &size);
    char *code = arena_alloc(arena, size + 1);
    NVRTC(error, nvrtcGetCUBIN, program, code);
    check(nvrtc.nvrtcDestroyProgram(&program), "nvrtcDestroyProgram", error);
    return failed(error) ? (Image){0} : (Image){code, size};
}

static Image find_image(Arena *arena, Compiler *compiler, const char *source)
{
    uint64_t key = compiler->fingerprint ^ xxh64(source, strlen(source));
    Image image = image_cache_read(arena, key);
    if (image.data)
        return image;
    Error fault = {0};
    image = compile(arena, compiler, source, &fault);
    if (image.data) {
        image_cache_write(key, image);
    } else if (compiler->gpu->listener && !compiler->has_complained) {
        compiler->gpu->listener(
            text_format(arena, "%s will be slow, since NVRTC could not compile them: %s",
                        nvrtc_gpu_library.purpose, fault.message));
        compiler->has_complained = true;
    }
    return image;
}

CUmodule compiler_load(Compiler *compiler, const char *source, Error *error)
{
    CUmodule *module = map_get(&compiler->modules, source);
    if (module)
        return *module;
    Arena *arena = arena_new();
    Image image = find_image(arena, compiler, source);
    module = NEW(compiler->gpu->arena, CUmodule);
    *module = image.data ? gpu_load(compiler->gpu, image.data, error) : NULL;
    if (!failed(error))
        map_put(&compiler->modules, source, module);
    arena_free(arena);
    return *module;
}
