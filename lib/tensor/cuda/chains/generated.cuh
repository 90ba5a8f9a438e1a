/* All of a generated kernel but its arithmetic. The generator adds a struct whose `run` takes a
 * place, loads each input's patch there, computes, and stores each output's patch. */
#pragma once

#include "tensor/cuda/chains/generated.h"
#include "tensor/cuda/scalars.cuh"

/* ---- Patches ---- */

/* How a row's elements lie in a tensor: in one aligned pack, all on one element, or by a stride. */
enum Spacing { PACKED, REPEATED, SPACED };

template <typename T, typename Place> struct Patch {
    Pack<T, Place::WIDTH> rows[Place::DEPTH];

    __device__ T &operator[](int cell)
    {
        return rows[cell / Place::WIDTH].at[cell % Place::WIDTH];
    }
};

/* A row beyond the end repeats the first, so that no load needs a branch. */
template <typename T, Spacing SPACING, bool ROWS_DIFFER, typename Place>
DEVICE Patch<T, Place> load(const Place &place, int tensor)
{
    Patch<T, Place> patch;
#pragma unroll
    for (int row = 0; row < Place::DEPTH; row++) {
        const T *start = (const T *)place.data(tensor) +
                         place.offset(tensor, SPACING, ROWS_DIFFER && place.has(row) ? row : 0);
        if constexpr (SPACING == PACKED) {
            patch.rows[row] = *(const Pack<T, Place::WIDTH> *)start;
        } else {
#pragma unroll
            for (int i = 0; i < Place::WIDTH; i++)
                patch.rows[row].at[i] = start[SPACING == SPACED ? i * place.stride(tensor) : 0];
        }
    }
    return patch;
}

template <typename T, typename Place>
DEVICE void store(const Place &place, int tensor, const Patch<T, Place> &patch)
{
#pragma unroll
    for (int row = 0; row < Place::DEPTH; row++)
        if (place.has(row))
            *(Pack<T, Place::WIDTH> *)((T *)place.data(tensor) +
                                       place.offset(tensor, PACKED, row)) = patch.rows[row];
}

/* An operand of a function that works on T. Only the condition of `where` has another type. */
template <typename T, typename Stored> DEVICE Wide<T> as(Stored x)
{
    return (Wide<T>)widen(x);
}

/* ---- Flat chains, alone or in a gang ---- */

template <int TENSORS, int CAPACITY> struct Gang {
    struct {
        Share share;
        void *addresses[TENSORS];
    } members[CAPACITY];
};

template <int COLUMNS, int ROWS> struct FlatPlace {
    static constexpr int WIDTH = COLUMNS, DEPTH = ROWS;
    void *const *addresses;
    uint32_t first;

    __device__ void *data(int tensor) const
    {
        return addresses[tensor];
    }
    __device__ int64_t offset(int tensor, Spacing spacing, int row) const
    {
        return spacing == REPEATED ? 0 : (int64_t)first + row * CHAIN_THREADS * WIDTH;
    }
    __device__ int32_t stride(int tensor) const
    {
        return 1;
    }
    __device__ bool has(int row) const
    {
        return true;
    }
};

template <typename Chain, int TENSORS, int CAPACITY>
DEVICE void run_flat(const Gang<TENSORS, CAPACITY> &gang)
{
    int found = 0;
#pragma unroll
    for (int step = MAX_GANG / 2; step; step /= 2)
        if (found + step < CAPACITY && gang.members[found + step].share.first_block <= blockIdx.x)
            found += step;
    const auto &member = gang.members[found];
    constexpr uint32_t PER_BLOCK = CHAIN_THREADS * Chain::WIDTH * Chain::DEPTH;
    uint32_t block = blockIdx.x - member.share.first_block, whole = member.share.count / PER_BLOCK;
    uint32_t straggler = whole * PER_BLOCK + (block - whole) * CHAIN_THREADS + threadIdx.x;
    if (block < whole)
        Chain::run(FlatPlace<Chain::WIDTH, Chain::DEPTH>{
            member.addresses, block * PER_BLOCK + threadIdx.x * Chain::WIDTH});
    else if (straggler < member.share.count)
        Chain::run(FlatPlace<1, 1>{member.addresses, straggler});
}

/* ---- Chains with any strides ---- */

template <typename Chain, int RANK> struct NestedPlace {
    static constexpr int WIDTH = Chain::WIDTH, DEPTH = Chain::DEPTH;
    const Nesting &nesting;
    int32_t positions[MAX_LOOPS];

    __device__ void *data(int tensor) const
    {
        return nesting.tensors[tensor].data;
    }
    __device__ int32_t offset(int tensor, Spacing spacing, int row) const
    {
        const Strided *strided = &nesting.tensors[tensor];
        return strided_offset(strided, positions) + row * nesting.leap * strided->strides[RANK - 1];
    }
    __device__ int32_t stride(int tensor) const
    {
        return nesting.tensors[tensor].strides[0];
    }
    __device__ bool has(int row) const
    {
        return row == 0 || positions[RANK - 1] + row * nesting.leap < nesting.rows;
    }
};

template <typename Chain, int RANK> DEVICE void run_nested(const Nesting &nesting)
{
    uint32_t patch = blockIdx.x * CHAIN_THREADS + threadIdx.x;
    if (patch >= nesting.patches.count)
        return;
    NestedPlace<Chain, RANK> place = {nesting};
    loops_locate(&nesting.patches, RANK, patch, place.positions);
    place.positions[0] *= Chain::WIDTH;
    Chain::run(place);
}
