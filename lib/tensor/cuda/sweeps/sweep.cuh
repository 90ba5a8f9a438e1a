/* What reductions and norms share: teams of threads that go along rows, blocks that go down
 * columns, and the merging of their partial results. */
#pragma once

#include "tensor/cuda/scalars.cuh"
#include "tensor/cuda/sweeps/sweep.h"

#include <string.h>

/* ---- Packs ---- */

/* As sweep_width has it on the host. */
template <typename T> constexpr int FULL_WIDTH = is_whole<T> ? 1 : SWEEP_PACK_BYTES / sizeof(T);

/* Calls a template on a type and the width of its packs: full if `wide`, or else 1. */
#define BY_WIDTH(wide, function, T, ...) \
    (!is_whole<T> && (wide) ? function<T, FULL_WIDTH<T>>(__VA_ARGS__) : function<T, 1>(__VA_ARGS__))

#define EACH_PLACE(i, pack) \
    _Pragma("unroll") for (int i = 0; i < (int)(sizeof(pack).at / sizeof *(pack).at); i++)

/* A pack as arithmetic is done on it. */
template <typename T, int WIDTH> using Numbers = Pack<Wide<T>, WIDTH>;

/* A pack as it is loaded and held. Halves stay in words until they are used: else the compiler
 * takes each load apart at once, and so waits for it before it starts the next. */
template <typename T, int WIDTH> struct Stored {
    Pack<T, WIDTH> bits;
};

template <typename T> struct Stored<T, SWEEP_PACK_BYTES / 2> {
    Pack<uint32_t, SWEEP_PACK_BYTES / 4> bits;
};

/* Positions count elements of T. */
template <typename T, int WIDTH> DEVICE Stored<T, WIDTH> load_pack(const void *data, int64_t at)
{
    return *(const Stored<T, WIDTH> *)((const T *)data + at);
}

template <typename T, int WIDTH> DEVICE Numbers<T, WIDTH> widen(Stored<T, WIDTH> stored)
{
    Pack<T, WIDTH> pack;
    memcpy(&pack, &stored, sizeof pack);
    Numbers<T, WIDTH> numbers;
    EACH_PLACE (i, pack)
        numbers.at[i] = widen(pack.at[i]);
    return numbers;
}

template <typename T, int WIDTH>
DEVICE void store_pack(void *data, int64_t at, Numbers<T, WIDTH> numbers)
{
    Pack<T, WIDTH> pack;
    EACH_PLACE (i, pack)
        pack.at[i] = narrow<T>(numbers.at[i]);
    Stored<T, WIDTH> stored;
    memcpy(&stored, &pack, sizeof pack);
    /* Given a sum of pointers, nvcc may store the pack word by word. */
    *(Stored<T, WIDTH> *)((uintptr_t)data + at * sizeof(T)) = stored;
}

template <int WIDTH, typename T> DEVICE Pack<T, WIDTH> pack_of(T value)
{
    Pack<T, WIDTH> pack;
    EACH_PLACE (i, pack)
        pack.at[i] = value;
    return pack;
}

/* use(i, load(i)) for i = first, first + step, ... below `end`, with several loads in flight. */
template <typename Load, typename Use>
DEVICE void each_batched(int64_t first, int64_t end, int64_t step, Load load, Use use)
{
#pragma unroll 1
    for (int64_t i = first; i < end; i += SWEEP_BATCH * step) {
        decltype(load(i)) batch[SWEEP_BATCH] = {};
#pragma unroll
        for (int k = 0; k < SWEEP_BATCH; k++)
            if (i + k * step < end)
                batch[k] = load(i + k * step);
#pragma unroll
        for (int k = 0; k < SWEEP_BATCH; k++)
            if (i + k * step < end)
                use(i + k * step, batch[k]);
    }
}

/* ---- Along rows ---- */

/* A thread's place in a team. A team past the last row has the length 0, and row 0 to point at: it
 * must stay for the shuffles of its warp. */
struct Member {
    int64_t row, length;
    int lane, size;
    bool has_row;
};

/* In the block that takes the place of `block` in a full grid. */
DEVICE Member join_team(const Teams &teams, int64_t block)
{
    unsigned size = teams.size;
    int64_t row = block * (blockDim.x / size) + threadIdx.x / size;
    bool has_row = row < teams.rows;
    return {has_row ? row : 0, has_row ? teams.length : 0, (int)(threadIdx.x % size), teams.size,
            has_row};
}

/* Whether this is the thread to write a row's result. */
DEVICE bool leads(const Member &m)
{
    return m.has_row && m.lane == 0;
}

/* Every thread of the block must come, and gets its team's result. */
template <typename T, typename Combine> DEVICE T team_reduce(const Member &m, T x, Combine combine)
{
    if (m.size > WARP)
        return block_reduce(x, combine);
    for (int distance = m.size / 2; distance; distance /= 2)
        x = combine(x, __shfl_xor_sync(~0u, x, distance));
    return x;
}

/* One pass over a row at any address: visit(position, numbers) for this thread's share. What lies
 * before and after the aligned packs comes in packs of one, and all does unless `may_pack`. */
template <typename T, typename Visit>
DEVICE void stream_row(const Member &m, const T *x, int64_t length, bool may_pack, Visit visit)
{
    constexpr int WIDTH = FULL_WIDTH<T>;
    int64_t head = (0 - (uintptr_t)x) / sizeof(T) % WIDTH;
    int64_t packs = may_pack && length > head ? (length - head) / WIDTH : 0, body = packs * WIDTH;
    each_batched(
        m.lane, packs, m.size, [&](int64_t i) { return load_pack<T, WIDTH>(x, head + i * WIDTH); },
        [&](int64_t i, Stored<T, WIDTH> pack) { visit(head + i * WIDTH, widen(pack)); });
#pragma unroll 1
    for (int64_t i = m.lane; i < length - body; i += m.size) {
        int64_t at = i < head ? i : i + body;
        visit(at, widen(load_pack<T, 1>(x, at)));
    }
}

/* A row for several passes: a thread's first HELD packs are in registers, and the rest in memory.
 * An Item is a pack of WIDTH. */
template <typename Item, int WIDTH, int HELD> struct HeldRow {
    Item *items, held[HELD];
};

template <typename T, int WIDTH, int HELD>
DEVICE HeldRow<Stored<T, WIDTH>, WIDTH, HELD> hold_row(const Member &m, const void *matrix)
{
    HeldRow<Stored<T, WIDTH>, WIDTH, HELD> row = {
        (Stored<T, WIDTH> *)((const T *)matrix + m.row * m.length), {}};
#pragma unroll
    for (int k = 0; k < HELD; k++)
        if ((m.lane + k * m.size) * WIDTH < m.length)
            row.held[k] = row.items[m.lane + k * m.size];
    return row;
}

/* What a visitor gets for an item: the numbers of a stored pack, and anything else to update. */
template <typename T, int WIDTH> DEVICE Numbers<T, WIDTH> opened(Stored<T, WIDTH> &item)
{
    return widen(item);
}

template <typename Item> DEVICE Item &opened(Item &item)
{
    return item;
}

/* each_pack(m, rows...)(visit) calls visit(position, the pack of each row there...) for this
 * thread's share. */
template <int WIDTH, int HELD, typename... Item>
DEVICE auto each_pack(const Member &m, HeldRow<Item, WIDTH, HELD> &...rows)
{
    return [&](auto visit) {
#pragma unroll
        for (int k = 0; k < HELD; k++)
            if ((m.lane + k * m.size) * WIDTH < m.length)
                visit((m.lane + k * m.size) * WIDTH, opened(rows.held[k])...);
#pragma unroll 1
        for (int64_t i = m.lane + HELD * m.size; i * WIDTH < m.length; i += m.size)
            visit(i * WIDTH, opened(rows.items[i])...);
    };
}

/* ---- Down columns ---- */

/* A thread's pack of columns, and the rows first, first + step, ... below `end`. */
struct Strip {
    int64_t matrix, column, first, step, end;
    int chunk;
    bool leads; /* it gets the block's result for these columns, and they exist */
};

template <int WIDTH> DEVICE Strip find_strip(const Columns &c)
{
    unsigned across = c.across, down = blockDim.x / across, tiles = (unsigned)c.tiles;
    unsigned band = blockIdx.x / tiles, chunk = band % c.chunks;
    int64_t column = ((int64_t)(blockIdx.x % tiles) * across + threadIdx.x % across) * WIDTH;
    bool exists = column < c.columns;
    return {band / c.chunks,
            exists ? column : 0,
            chunk * down + threadIdx.x / across,
            c.chunks * down,
            exists ? c.rows : 0,
            (int)chunk,
            exists && threadIdx.x < across};
}

/* use(load(row)) for the strip's rows. The last come first: the kernel that wrote the matrix left
 * them in the cache, and the next one to read it will want the first. */
template <typename Load, typename Use> DEVICE void each_row(const Strip &s, Load load, Use use)
{
    each_batched(
        s.first, s.end, s.step, [&](int64_t i) { return load(s.end - 1 - i); },
        [&](int64_t, const auto &loaded) { use(loaded); });
}

/* Merges the states of threads that are a multiple of `across` apart into the first of them. Unless
 * the block is one such row, its size is a power of two, up to THREADS. */
template <int THREADS, typename State, int WIDTH, typename Merge>
DEVICE void merge_down(State (&states)[WIDTH], unsigned across, Merge merge)
{
    __shared__ State handed[WIDTH][THREADS];
    __syncthreads(); /* the last call's have been read */
#pragma unroll 1
    for (unsigned half = blockDim.x / 2; half >= across; half /= 2) {
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            if (threadIdx.x >= half && threadIdx.x < 2 * half)
                handed[i][threadIdx.x] = states[i];
        __syncthreads();
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            if (threadIdx.x < half)
                states[i] = merge(states[i], handed[i][threadIdx.x + half]);
    }
}

/* Ends the first stage: the block's states become its row of partial results. */
template <typename State, int WIDTH, typename Merge>
DEVICE void leave_partials(const Columns &c, const Strip &s, State (&states)[WIDTH], Merge merge,
                           void *partials)
{
    merge_down<COLUMN_BLOCK>(states, c.across, merge);
#pragma unroll
    for (int i = 0; i < WIDTH; i++)
        if (s.leads)
            ((State *)partials)[s.chunk * c.columns + s.column + i] = states[i];
}

/* The second stage: finish(column, the merger of its partial results). */
template <typename State, typename Merge, typename Finish>
DEVICE void merge_partials(const MergeParameters &p, State identity, Merge merge, Finish finish)
{
    Strip s = find_strip<1>(p.columns);
    State total[] = {identity};
    each_row(
        s,
        [&](int64_t row) {
            return ((const State *)p.partials)[row * p.columns.columns + s.column];
        },
        [&](State part) { *total = merge(*total, part); });
    merge_down<COLUMN_BLOCK>(total, p.columns.across, merge);
    if (s.leads)
        finish(s.column, *total);
}

/* Two sums that are taken together. The kernel add_sum_pairs is their second stage. */
template <typename Real> struct alignas(2 * sizeof(Real)) SumPair {
    Real first, second;
};

template <typename Real> DEVICE SumPair<Real> operator+(SumPair<Real> a, SumPair<Real> b)
{
    return {a.first + b.first, a.second + b.second};
}
