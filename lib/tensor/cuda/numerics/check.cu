/* Records a fault if a condition does not hold for some element. */
#include "tensor/cuda/kernel.cuh"
#include "tensor/cuda/numerics/check.h"

KERNEL(check, Check, MAX_BLOCK)
{
    EACH_ITEM (i, p.count)
        p.y[i] = check_index(p.site, !p.holds[i], 1);
}
