/* Running sums along rows, in the widest type of the elements' kind, as PyTorch's are. */
#include "tensor/cuda/kernel.cuh"
#include "tensor/cuda/sweeps/cumsum.h"

/* Unsigned, so that it wraps. */
DEVICE uint64_t widest(int64_t x)
{
    return x;
}

DEVICE double widest(double x)
{
    return x;
}

DEVICE double widest(float x)
{
    return x;
}

/* Gives each of a group of lanes the sum of the earlier ones' `x`, and `all` the group's. Nothing
 * is subtracted, since an infinity would not cancel. */
template <typename Total> DEVICE Total sum_before(Total x, int lanes, Total *all)
{
    int in_warp = threadIdx.x % WARP;
    Total before = 0;
    for (int distance = 1; distance < lanes; distance *= 2) {
        Total other = __shfl_xor_sync(~0u, x, distance);
        if (in_warp & distance)
            before += other;
        x += other;
    }
    *all = x;
    return before;
}

/* Every thread goes round equally often, so that whole warps shuffle. */
template <typename T> DEVICE void cumsum(const Cumsum &p)
{
    using Total = decltype(widest(Wide<T>()));
    int64_t item = (int64_t)blockIdx.x * (CUMSUM_THREADS / p.lanes) + threadIdx.x / p.lanes;
    int64_t row = item / p.pieces, piece = item % p.pieces;
    int64_t start = row * p.length + piece * CUMSUM_PIECE;
    int64_t left = row < p.rows ? p.length - piece * CUMSUM_PIECE : 0;
    int lane = threadIdx.x % p.lanes, longest = p.pieces > 1 ? CUMSUM_PIECE : (int)p.length;
    Total carried = p.y && piece && left ? ((const Total *)p.totals)[item - 1] : 0;
    for (int done = 0; done < longest; done += p.lanes * CUMSUM_RUN) {
        int first = done + lane * CUMSUM_RUN;
        Total sums[CUMSUM_RUN], own = 0, all;
#pragma unroll
        for (int i = 0; i < CUMSUM_RUN; i++) {
            own += first + i < left ? widest(widen(((const T *)p.x)[start + first + i])) : 0;
            sums[i] = own;
        }
        Total before = carried + sum_before(own, p.lanes, &all);
#pragma unroll
        for (int i = 0; i < CUMSUM_RUN; i++)
            if (p.y && first + i < left)
                ((T *)p.y)[start + first + i] = narrow<T>((Wide<T>)(before + sums[i]));
        carried += all;
    }
    if (!p.y && left && lane == 0)
        ((Total *)p.totals)[item] = carried;
}

#define X(name, T)                                \
    KERNEL(cumsum_##name, Cumsum, CUMSUM_THREADS) \
    {                                             \
        cumsum<T>(p);                             \
    }
ALL_TYPES(X)
#undef X
