/* One block's tile of a product of matrices, however their elements are found.
 *
 * An operand is a set of lines: the rows of the left matrix, or the columns of the right one. It
 * finds an element in parts, so that the costly ones are done once for many elements:
 *
 *     struct Operand {
 *         bool along_depth;                     whether neighbours in memory are of one line
 *         Line line(int64_t index) const;       any type; once a tile
 *         Step step(int64_t depth) const;       any type; once for four elements
 *         Number at(Line, Step) const;          float or double
 *     };
 *
 * It is never asked for a line or a depth that is out of range. */
#pragma once

#include "tensor/cuda/kernel.cuh"
#include "tensor/cuda/products/tile.h"

/* The threads form a square, and each makes PATCH x PATCH results. */
enum { TILE_SIDE = TILE_DEPTH, PATCH = TILE / TILE_SIDE };

struct Tile {
    int64_t row, column;   /* of its first result */
    int64_t rows, columns; /* of the whole product */
    int64_t start, end;    /* the depths to sum over */
};

/* A stretch of an operand in shared memory, by depth. The padding spreads depths over the banks. */
template <typename Number> struct Slab {
    Pack<Number, PATCH> at[TILE_DEPTH][TILE_SIDE + 1];
};

/* Carries a thread's share of each slab: one depth of PATCH lines. */
template <typename Number, typename Operand> struct Carrier {
    const Operand &operand;
    int depth, place;
    decltype(operand.line(0)) lines[PATCH];
    Number held[PATCH];

    __device__ __forceinline__ Carrier(const Operand &source, int64_t first, int64_t count)
        : operand(source)
    {
        int fast = threadIdx.x % TILE_SIDE, slow = threadIdx.x / TILE_SIDE;
        depth = operand.along_depth ? fast : slow;
        place = operand.along_depth ? slow : fast;
#pragma unroll
        for (int i = 0; i < PATCH; i++) {
            /* Past the edge the last line is repeated, and its results are dropped. */
            int64_t index = first + place + i * TILE_SIDE;
            lines[i] = operand.line(index < count ? index : count - 1);
        }
    }

    __device__ __forceinline__ void fetch(int64_t start, int64_t end)
    {
#pragma unroll
        for (int i = 0; i < PATCH; i++)
            held[i] = 0;
        if (start + depth >= end)
            return;
        auto step = operand.step(start + depth);
#pragma unroll
        for (int i = 0; i < PATCH; i++)
            held[i] = operand.at(lines[i], step);
    }

    /* A pack holds lines that are TILE_SIDE apart, so that neighbouring threads have neighbouring
     * lines both when they fetch and when they give results. */
    __device__ __forceinline__ void deliver(Slab<Number> &slab) const
    {
        Pack<Number, PATCH> pack;
#pragma unroll
        for (int i = 0; i < PATCH; i++)
            pack.at[i] = held[i];
        slab.at[depth][place] = pack;
    }
};

template <typename Number>
DEVICE void multiply_slabs(const Slab<Number> &a, const Slab<Number> &b,
                           Number (&sums)[PATCH][PATCH])
{
    int down = threadIdx.x / TILE_SIDE, across = threadIdx.x % TILE_SIDE;
#pragma unroll
    for (int depth = 0; depth < TILE_DEPTH; depth++) {
        Pack<Number, PATCH> left = a.at[depth][down], right = b.at[depth][across];
#pragma unroll
        for (int i = 0; i < PATCH; i++)
#pragma unroll
            for (int j = 0; j < PATCH; j++)
                sums[i][j] = fma(left.at[i], right.at[j], sums[i][j]);
    }
}

/* Calls give(row, column, sum) for each of the tile's results that is in range. Neighbouring
 * threads have neighbouring columns. All TILE_THREADS threads of the block must come. */
template <typename Number, typename Left, typename Right, typename Give>
DEVICE void multiply_tile(const Tile &tile, const Left &a, const Right &b, Give give)
{
    __shared__ Slab<Number> lefts, rights;
    Carrier<Number, Left> left(a, tile.row, tile.rows);
    Carrier<Number, Right> right(b, tile.column, tile.columns);
    Number sums[PATCH][PATCH] = {};
    left.fetch(tile.start, tile.end);
    right.fetch(tile.start, tile.end);
    for (int64_t depth = tile.start; depth < tile.end; depth += TILE_DEPTH) {
        left.deliver(lefts);
        right.deliver(rights);
        __syncthreads();
        /* The next slabs travel while these are multiplied. */
        left.fetch(depth + TILE_DEPTH, tile.end);
        right.fetch(depth + TILE_DEPTH, tile.end);
        multiply_slabs(lefts, rights, sums);
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < PATCH; i++) {
#pragma unroll
        for (int j = 0; j < PATCH; j++) {
            int64_t row = tile.row + threadIdx.x / TILE_SIDE + i * TILE_SIDE;
            int64_t column = tile.column + threadIdx.x % TILE_SIDE + j * TILE_SIDE;
            if (row < tile.rows && column < tile.columns)
                give(row, column, sums[i][j]);
        }
    }
}
