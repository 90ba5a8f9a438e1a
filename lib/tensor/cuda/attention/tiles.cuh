/* One head's matrices, and how a block moves tiles of them to and from shared memory. */
#pragma once

#include "tensor/cuda/attention/attention.h"
#include "tensor/cuda/mma.cuh"

#define METHOD __device__ __forceinline__
#define UNROLL _Pragma("unroll")

template <typename T> struct Matrix {
    T *data;
    int64_t stride;
    int rows, columns;

    METHOD T *at(int row, int column) const
    {
        return data + row * stride + column;
    }

    METHOD bool has(int row, int column) const
    {
        return row < rows && column < columns;
    }

    /* What lies below and to the right of a position, which may be nothing. */
    METHOD Matrix from(int row, int column) const
    {
        return {at(row, column), stride, rows - row, columns - column};
    }
};

/* The elements that one instruction moves. */
template <typename T> constexpr int RUN = ATTENTION_ALIGNMENT / sizeof(T);
template <typename T> using Run = Pack<T, RUN<T>>;

/* Shares the runs of LENGTH elements in the corner of a matrix among the block, and calls
 * visit(row, column, address, is_present). */
template <int ROWS, int COLUMNS, int LENGTH, typename T, typename Visit>
DEVICE void each_run(Matrix<T> matrix, Visit visit)
{
    constexpr int ACROSS = COLUMNS / LENGTH, DOWN = ATTENTION_THREADS / ACROSS;
    static_assert(DOWN * ACROSS == ATTENTION_THREADS && ROWS % DOWN == 0);
    int row = threadIdx.x / ACROSS, column = threadIdx.x % ACROSS * LENGTH;
    int rows_left = column < matrix.columns ? matrix.rows - row : 0;
    /* In bytes, or each address would cost a multiplication. */
    char *address = (char *)matrix.at(row, column);
    int64_t step = matrix.stride * (int64_t)(DOWN * sizeof(T));
#pragma unroll(LENGTH > 1 ? ROWS / DOWN : 4)
    for (int i = 0; i < ROWS; i += DOWN, address += step)
        visit(row + i, column, (T *)address, i < rows_left);
}

/* Starts to fill a tile from the corner of an aligned matrix, with zeros beyond its edges. */
template <int ROWS, int COLUMNS, typename T, int PITCH>
DEVICE void fetch_runs(T (*tile)[PITCH], Matrix<T> source)
{
    each_run<ROWS, COLUMNS, RUN<T>>(source, [&](int row, int column, T *address, bool is_present) {
        start_copy(&tile[row][column], address, is_present);
    });
}

template <int ROWS, int COLUMNS, typename T, int PITCH>
DEVICE void store_runs(Matrix<T> target, T (*tile)[PITCH])
{
    each_run<ROWS, COLUMNS, RUN<T>>(target, [&](int row, int column, T *address, bool is_present) {
        if (is_present)
            *(Run<T> *)address = *(Run<T> *)&tile[row][column];
    });
}

/* The same two for any matrix, and a tile of accumulators. */
template <int SIDE, typename T, int PITCH>
DEVICE void fetch_square(Wide<T> (*tile)[PITCH], Matrix<T> source, bool aligned)
{
    if constexpr (sizeof(T) == sizeof(Wide<T>))
        if (aligned)
            return fetch_runs<SIDE, SIDE>(tile, source);
    each_run<SIDE, SIDE, 1>(source, [&](int row, int column, T *address, bool is_present) {
        tile[row][column] = is_present ? widen(*address) : 0;
    });
}

template <int SIDE, typename T, int PITCH>
DEVICE void store_square(Matrix<T> target, Wide<T> (*tile)[PITCH], bool aligned)
{
    if constexpr (sizeof(T) == sizeof(Wide<T>))
        if (aligned)
            return store_runs<SIDE, SIDE>(target, tile);
    each_run<SIDE, SIDE, 1>(target, [&](int row, int column, T *address, bool is_present) {
        if (is_present)
            *address = narrow<T>(tile[row][column]);
    });
}
