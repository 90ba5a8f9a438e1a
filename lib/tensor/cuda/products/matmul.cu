/* Matmul without cuBLASLt, and the copies that suit matrices to cuBLASLt. */
#include "tensor/cuda/products/matmul.h"
#include "tensor/cuda/products/tile.cuh"

/* Where the matrix of one item of the batch starts. */
template <typename T>
DEVICE T *matrix_at(const Matrices &matrices, const Batch &batch, int64_t item)
{
    T *start = (T *)matrices.data;
#pragma unroll 1
    for (int axis = batch.rank - 1; axis >= 0; axis--) {
        start += item % batch.sizes[axis] * matrices.batch_strides[axis];
        item /= batch.sizes[axis];
    }
    return start;
}

/* An operand of multiply_tile. */
template <typename T> struct Strided {
    const T *start;
    int64_t line_stride, depth_stride;
    bool along_depth;

    __device__ const T *line(int64_t index) const
    {
        return start + index * line_stride;
    }

    __device__ int64_t step(int64_t depth) const
    {
        return depth * depth_stride;
    }

    __device__ Wide<T> at(const T *first, int64_t offset) const
    {
        return widen(first[offset]);
    }
};

template <typename T> DEVICE void matmul(const MatmulParameters &p)
{
    int64_t m = p.a.rows, n = p.b.columns;
    unsigned across = (unsigned)((n + TILE - 1) / TILE), down = (unsigned)((m + TILE - 1) / TILE);
    int64_t item = blockIdx.x / across / down;
    Tile tile = {(int64_t)(blockIdx.x / across % down) * TILE,
                 (int64_t)(blockIdx.x % across) * TILE,
                 m,
                 n,
                 0,
                 p.a.columns};
    Strided<T> a = {matrix_at<T>(p.a, p.batch, item), p.a.row_stride, p.a.column_stride,
                    p.a.row_stride != 1};
    Strided<T> b = {matrix_at<T>(p.b, p.batch, item), p.b.column_stride, p.b.row_stride,
                    p.b.column_stride != 1};
    multiply_tile<Wide<T>>(tile, a, b, [&](int64_t row, int64_t column, Wide<T> sum) {
        int64_t at = (item * m + row) * n + column;
        if (p.bias)
            sum += widen(((const T *)p.bias)[column]);
        if (p.residual)
            sum += widen(((const T *)p.residual)[at]);
        ((T *)p.result)[at] = narrow<T>(sum);
    });
}

/* One side is not aligned for wide accesses, so each lane keeps several narrow ones in flight. */
template <typename T> DEVICE void restack(const RestackParameters &p)
{
    enum { HELD = RESTACK_RUN / WARP };
    int64_t run = ((int64_t)blockIdx.x * blockDim.x + threadIdx.x) / WARP;
    if (run >= p.runs)
        return;
    int64_t across = (p.target.columns + RESTACK_RUN - 1) / RESTACK_RUN, line = run / across;
    int64_t item = line / p.target.rows, row = line % p.target.rows;
    int64_t first = run % across * RESTACK_RUN + threadIdx.x % WARP;
    int64_t known = row < p.source.rows ? p.source.columns : 0;
    const T *source = matrix_at<T>(p.source, p.batch, item);
    T *target = matrix_at<T>(p.target, p.batch, item) + row * p.target.row_stride;
    T held[HELD];
#pragma unroll
    for (int i = 0; i < HELD; i++) {
        int64_t column = first + i * WARP;
        held[i] = column < known
                      ? source[row * p.source.row_stride + column * p.source.column_stride]
                      : T();
    }
#pragma unroll
    for (int i = 0; i < HELD; i++)
        if (first + i * WARP < p.target.columns)
            target[first + i * WARP] = held[i];
}

#define KERNELS(dtype, T)                                       \
    KERNEL(matmul_##dtype, MatmulParameters, TILE_THREADS)      \
    {                                                           \
        matmul<T>(p);                                           \
    }                                                           \
    KERNEL(restack_##dtype, RestackParameters, RESTACK_THREADS) \
    {                                                           \
        restack<T>(p);                                          \
    }
FLOAT_TYPES(KERNELS)
