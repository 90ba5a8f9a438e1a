/* What stands in for the parts of the library that libtch-mobile goes without. */
#include "tensor/cpu/cpu.h"

/* Float64 products are left to the plain kernels. */
const Kernel *blas_matmul_kernel(void)
{
    return NULL;
}

const Kernel collective_kernels[] = {{0}};
