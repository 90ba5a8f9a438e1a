/* Picks the instruction set, and finds kernels. */
#include "tensor/cpu/cpu.h"

#include "tensor/custom.h"

#include <stdlib.h>
#include <sys/auxv.h>

extern const Variant variant_avx512, variant_avx2, variant_neon, variant_plain, variant_float64;
extern const Kernel check_kernels[], fourier_kernels[], linalg_kernels[];
extern const Kernel *const integer_families_avx512[], *const integer_families_avx2[],
                                                          *const integer_families_neon[];

static const Kernel *search(const Kernel *const *families, const Op *op)
{
    for (; *families; families++)
        for (const Kernel *kernel = *families; kernel->op; kernel++)
            if (kernel->op == op)
                return kernel;
    return NULL;
}

static bool multiplies_pairs(const Variant *variant)
{
#ifdef __x86_64__
    return variant == &variant_avx512 && __builtin_cpu_supports("avx512bf16");
#else
    return false;
#endif
}

/* Without them, a quantised model multiplies floats. */
static const Kernel *const *integer_families(const Variant *variant)
{
    static const Kernel *const none[] = {NULL};
#if defined(__x86_64__)
    if (variant == &variant_avx512 && __builtin_cpu_supports("avx512vnni"))
        return integer_families_avx512;
    return variant == &variant_plain ? none : integer_families_avx2;
#elif defined(__aarch64__)
    return variant == &variant_neon && getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? integer_families_neon
                                                                           : none;
#else
    return none;
#endif
}

static const Kernel *find_kernel(const Device *device, const Op *op, DType dtype)
{
    static const Kernel *const shared[] = {
        chain_kernels, copy_kernels,       reduce_kernels, index_kernels,   create_kernels,
        order_kernels, collective_kernels, linalg_kernels, fourier_kernels, check_kernels,
        NULL};
    const CustomOp *custom = custom_of(op);
    const Kernel *kernel = custom ? &custom->kernel : search(shared, op);
    if (kernel)
        return kernel;
    if (dtype == DTYPE_FLOAT64)
        return op == &op_matmul ? blas_matmul_kernel() : search(variant_float64.families, op);
    const Variant *variant = ((const Cpu *)device)->variant;
    bool exists = op == &op_pair ? multiplies_pairs(variant) : dtype == DTYPE_FLOAT32;
    kernel = exists ? search(variant->families, op) : NULL;
    return kernel ? kernel : search(integer_families(variant), op);
}

static void *allocate(const Device *device, Arena *arena, size_t size, Error *error)
{
    return arena_buffer(arena, size, error);
}

static bool always(void)
{
    return true;
}

#ifdef __x86_64__
static bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void)
{
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
}
#endif

#define CPU(name)                                              \
    {                                                          \
        {"cpu", #name, find_kernel, allocate}, &variant_##name \
    }

/* The best comes first. */
static const struct {
    Cpu cpu;
    bool (*is_usable)(void);
} choices[] = {
#if defined(__x86_64__)
    {CPU(avx512), has_avx512},
    {CPU(avx2), has_avx2},
#elif defined(__aarch64__)
    {CPU(neon), always},
#endif
    {CPU(plain), always},
};

const Device *device_open_cpu(Error *error)
{
    const char *wanted = getenv("TCH_ISA");
    for (int i = 0; i < COUNT_OF(choices); i++) {
        const Device *device = &choices[i].cpu.device;
        if (choices[i].is_usable() && (!wanted || !*wanted || text_equal(wanted, device->variant)))
            return device;
    }
    Text usable = {.arena = arena_new()};
    for (int i = 0; i < COUNT_OF(choices); i++)
        if (choices[i].is_usable())
            text_append(&usable, " %s", choices[i].cpu.device.variant);
    fail_usage(error, "TCH_ISA: this processor cannot run '%s'; use one of:%s", wanted,
               text_string(&usable));
    arena_free(usable.arena);
    return NULL;
}
