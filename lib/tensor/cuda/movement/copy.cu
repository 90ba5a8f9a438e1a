/* Moves elements between any two layouts. */
#include "tensor/cuda/kernel.cuh"
#include "tensor/cuda/movement/copy.h"

/* A thread has all its loads under way before it stores. */
template <typename T> DEVICE void copy(const Copying &p)
{
    uint32_t first = blockIdx.x * (COPY_THREADS * COPIES_PER_THREAD) + threadIdx.x;
    T held[COPIES_PER_THREAD];
    int32_t targets[COPIES_PER_THREAD];
    if (first >= p.loops.count)
        return;
#pragma unroll
    for (int i = 0; i < COPIES_PER_THREAD; i++) {
        uint32_t item = first + i * COPY_THREADS;
        int32_t positions[MAX_LOOPS];
        loops_locate(&p.loops, p.loops.rank, item < p.loops.count ? item : first, positions);
        held[i] = ((const T *)p.source.data)[strided_offset(&p.source, positions)];
        targets[i] = strided_offset(&p.target, positions);
    }
#pragma unroll
    for (int i = 0; i < COPIES_PER_THREAD; i++)
        if (first + i * COPY_THREADS < p.loops.count)
            ((T *)p.target.data)[targets[i]] = held[i];
}

/* A block reads its tile by columns and writes it by rows, so that both are coalesced. */
template <typename T> DEVICE void transpose(const Transposing &p)
{
    enum { STEP = COPY_THREADS / SIDE, PADDING = sizeof(T) < 4 ? 4 / sizeof(T) : 1 };
    __shared__ T tile[SIDE][SIDE + PADDING]; /* the padding spreads a row over the banks */
    int32_t positions[MAX_LOOPS];
    loops_locate(&p.tiles.loops, p.tiles.loops.rank, blockIdx.x, positions);
    const T *source = (const T *)p.tiles.source.data + strided_offset(&p.tiles.source, positions);
    T *target = (T *)p.tiles.target.data + strided_offset(&p.tiles.target, positions);
    int width = p.width - positions[0] * SIDE, height = p.height - positions[1] * SIDE;
    int lane = threadIdx.x % SIDE, first = threadIdx.x / SIDE;
#pragma unroll
    for (int i = 0; i < SIDE / STEP; i++) {
        int column = first + i * STEP;
        if (column < width && lane < height)
            tile[column][lane] = source[column * p.source_pitch + lane];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < SIDE / STEP; i++) {
        int row = first + i * STEP;
        if (row < height && lane < width)
            target[row * p.target_pitch + lane] = tile[lane][row];
    }
}

#define X(size, T)                                      \
    KERNEL(copy_##size, Copying, COPY_THREADS)          \
    {                                                   \
        copy<T>(p);                                     \
    }                                                   \
    KERNEL(transpose_##size, Transposing, COPY_THREADS) \
    {                                                   \
        transpose<T>(p);                                \
    }
X(1, uint8_t)
X(2, uint16_t)
X(4, uint32_t)
X(8, uint64_t)
#undef X

KERNEL(copy_16, Copying, COPY_THREADS)
{
    copy<Pack<uint32_t, 4>>(p);
}
