/* A stable merge sort of rows, in which each entry finds its own place by a binary search. */
#include "tensor/cuda/kernel.cuh"
#include "tensor/cuda/movement/sort.h"

#define SIGN (UINT64_C(1) << 63)

DEVICE uint64_t key_of(int64_t x)
{
    return (uint64_t)x ^ SIGN;
}

/* NaN is the largest, and the two zeros are equal. */
DEVICE uint64_t key_of(double x)
{
    uint64_t bits = __double_as_longlong(x);
    return x != x ? UINT64_MAX : x < 0 ? ~bits : bits | SIGN;
}

DEVICE uint64_t key_of(float x)
{
    return key_of((double)x);
}

/* Where the entry at `place` goes when its run is merged with the neighbouring one. */
template <typename Index>
DEVICE Index merged_place(const uint64_t *keys, Index length, Index width, Index place,
                          uint64_t key)
{
    bool is_second = place & width;
    Index start = place & ~(width - 1), other = start ^ width;
    Index low = other, high = other + width < length ? other + width : length;
    while (low < high) {
        Index middle = (low + high) / 2;
        if (is_second ? keys[middle] <= key : keys[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    return (place & ~width) + (low - other);
}

/* A tile is a stretch of one long row, or several short rows. A thread keeps its entry. */
template <typename T> DEVICE void sort_tiles(const SortTiles &p)
{
    __shared__ uint64_t tiles[2][SORT_TILE]; /* used in turn, which saves a barrier */
    int64_t item = (int64_t)blockIdx.x * SORT_TILE + threadIdx.x;
    int64_t row = item / p.pitch, position = item % p.pitch;
    bool is_entry = row < p.rows && position < p.length;
    int span = p.pitch < SORT_TILE ? (int)p.pitch : SORT_TILE, place = threadIdx.x & (span - 1);
    int64_t start = position - place;
    int length = p.length - start < span ? (int)(p.length - start) : span;
    uint64_t key = is_entry ? key_of(widen(((const T *)p.x)[row * p.length + position])) : 0;
    if (p.descending)
        key = ~key;
    for (int width = 1, turn = 0; width < span; width *= 2, turn ^= 1) {
        uint64_t *keys = tiles[turn] + (threadIdx.x & ~(span - 1));
        keys[place] = key;
        __syncthreads();
        if (is_entry)
            place = merged_place(keys, length, width, place, key);
    }
    if (is_entry) {
        p.sorted.keys[row * p.length + start + place] = key;
        p.sorted.positions[row * p.length + start + place] = position;
    }
}

#define X(name, T)                                  \
    KERNEL(sort_tiles_##name, SortTiles, SORT_TILE) \
    {                                               \
        sort_tiles<T>(p);                           \
    }
ALL_TYPES(X)
#undef X

KERNEL(sort_merge, SortMerge, MAX_BLOCK)
{
    EACH_ITEM (item, p.count) {
        int64_t place = p.count == p.length ? item : item % p.length, row = item - place;
        uint64_t key = p.from.keys[item];
        place = merged_place(p.from.keys + row, p.length, p.width, place, key);
        p.to.keys[row + place] = key;
        p.to.positions[row + place] = p.from.positions[item];
    }
}
