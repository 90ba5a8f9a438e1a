/* Loads kernels that were compiled for the host, and queues their launches.
 *
 * A fatbin is not read: it stands for all the .cu files, which lie compiled in kernels/ beside this
 * library. Any other image is the bytes of a shared object. */
#include "cuda/driver/parts.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_PARAMETER_BYTES = 32764 };
static const uint32_t FATBIN_MAGIC = 0xBA55ED50;

struct CUmod_st {
    void *object; /* NULL for a fatbin */
    int file;     /* kept open, so that no other object gets its name */
};

struct CUfunc_st {
    CUmodule module;
    const DoubleKernel *kernel;
};

/* ---- Modules ---- */

static void *open_object(const char *path)
{
    void *object = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!object)
        double_die("cannot load kernels: %s", dlerror());
    return object;
}

static const DoubleKernel *find_built_in(const char *symbol)
{
    static glob_t paths;
    static void **objects;
    if (!objects) {
        Dl_info self;
        dladdr(&paths, &self);
        char pattern[4096];
        snprintf(pattern, sizeof pattern, "%.*s/kernels/*/*.so",
                 (int)(strrchr(self.dli_fname, '/') - self.dli_fname), self.dli_fname);
        glob(pattern, 0, NULL, &paths);
        objects = allocate((paths.gl_pathc + 1) * sizeof *objects);
        for (size_t i = 0; i < paths.gl_pathc; i++)
            objects[i] = open_object(paths.gl_pathv[i]);
    }
    const DoubleKernel *found = NULL;
    for (void **object = objects; *object; object++) {
        const DoubleKernel *kernel = dlsym(*object, symbol);
        if (kernel && found)
            double_die("two files have a kernel called %s", kernel->name);
        found = kernel ? kernel : found;
    }
    return found;
}

/* The table of sections comes last in the file. */
static struct CUmod_st load_object(const void *image)
{
    ElfW(Ehdr) header;
    memcpy(&header, image, sizeof header);
    size_t size = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
    int file = memfd_create("kernel", MFD_CLOEXEC);
    if (file < 0 || write(file, image, size) != (ssize_t)size)
        double_die("cannot copy a module's image");
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), file);
    return (struct CUmod_st){open_object(path), file};
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTER();
    bool is_object = memcmp(image, ELFMAG, SELFMAG) == 0;
    if (!is_object && memcmp(image, &FATBIN_MAGIC, sizeof FATBIN_MAGIC) != 0)
        return CUDA_ERROR_INVALID_IMAGE;
    if (!is_object && getenv("DOUBLE_OLD_PTX"))
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    *module = handle_new(KIND_MODULE, sizeof **module);
    if (is_object)
        **module = load_object(image);
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module)
{
    ENTER_RELEASE();
    handle_check(module, KIND_MODULE, __func__);
    streams_finish(__func__);
    for (CUfunction function = handle_next(KIND_FUNCTION, NULL), next; function; function = next) {
        next = handle_next(KIND_FUNCTION, function);
        if (function->module == module)
            handle_free(function, KIND_FUNCTION, __func__);
    }
    if (module->object) {
        dlclose(module->object);
        close(module->file);
    }
    handle_free(module, KIND_MODULE, __func__);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER();
    handle_check(module, KIND_MODULE, __func__);
    char symbol[256];
    snprintf(symbol, sizeof symbol, "kernel_%s", name);
    const DoubleKernel *kernel =
        module->object ? dlsym(module->object, symbol) : find_built_in(symbol);
    if (!kernel)
        return CUDA_ERROR_NOT_FOUND;
    *function = handle_new(KIND_FUNCTION, sizeof **function);
    **function = (struct CUfunc_st){module, kernel};
    return CUDA_SUCCESS;
}

/* ---- Launches ---- */

typedef struct {
    const DoubleKernel *kernel;
    DoubleIndex grid, block;
    _Alignas(max_align_t) char parameters[MOST_PARAMETER_BYTES];
} Launch;

static void run_launch(const void *job)
{
    const Launch *launch = job;
    fibers_run_grid(launch->kernel, launch->grid, launch->block, launch->parameters);
}

static const void *packed_parameters(const DoubleKernel *kernel, void **list, void **extra)
{
    if (list && !extra && kernel->parameters_size <= MOST_PARAMETER_BYTES)
        return list[0];
    if (list || !extra || extra[0] != CU_LAUNCH_PARAM_BUFFER_POINTER ||
        extra[2] != CU_LAUNCH_PARAM_BUFFER_SIZE || extra[4] != CU_LAUNCH_PARAM_END)
        double_die("%s was not launched with a buffer of parameters and its size", kernel->name);
    size_t size = *(const size_t *)extra[3];
    if (size != kernel->parameters_size || size > MOST_PARAMETER_BYTES)
        double_die("%s takes %zu bytes of parameters and was given %zu; the limit is %d",
                   kernel->name, kernel->parameters_size, size, MOST_PARAMETER_BYTES);
    return extra[1];
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra)
{
    require_context(__func__);
    handle_check(function, KIND_FUNCTION, __func__);
    const DoubleKernel *kernel = function->kernel;
    log_call(__func__, kernel->name);
    if (is_doomed(__func__))
        return CUDA_ERROR_UNKNOWN;
    if (grid_y != 1 || grid_z != 1 || block_y != 1 || block_z != 1 || shared_bytes)
        double_die("%s: only one dimension and static shared memory are modelled", kernel->name);
    if (!grid_x || grid_x > INT32_MAX || !block_x || block_x > MAX_BLOCK ||
        block_x > (unsigned)kernel->most_threads)
        double_die("%s was launched with %u blocks of %u threads, and its bound is %d",
                   kernel->name, grid_x, block_x, kernel->most_threads);
    Launch launch; /* too long to be cleared each time */
    launch.kernel = kernel;
    launch.grid = (DoubleIndex){grid_x, 1, 1};
    launch.block = (DoubleIndex){block_x, 1, 1};
    memcpy(launch.parameters, packed_parameters(kernel, parameters, extra),
           kernel->parameters_size);
    memory_spoil_host_pointers(launch.parameters, kernel->parameters_size);
    double_enqueue(stream, run_launch, &launch,
                   offsetof(Launch, parameters) + kernel->parameters_size);
    return CUDA_SUCCESS;
}
