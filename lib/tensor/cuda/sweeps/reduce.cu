/* Reductions along any axes, and the second stages of sums. */
#include "tensor/cuda/sweeps/reduce.h"
#include "tensor/cuda/sweeps/sweep.cuh"

/* Any of the four functions, chosen as the kernel runs. */
struct Reducer {
    Scalar function;

    template <typename Number> __device__ Number operator()(Number a, Number b) const
    {
        return function == SCALAR_MAXIMUM   ? scalar_maximum(a, b, b)
               : function == SCALAR_MINIMUM ? scalar_minimum(a, b, b)
               : function == SCALAR_ADD     ? scalar_add(a, b, b)
                                            : scalar_mul(a, b, b);
    }
};

template <typename Number> DEVICE Number identity_of(Scalar function)
{
    if (function == SCALAR_ADD || function == SCALAR_MUL)
        return function == SCALAR_MUL;
    if constexpr (!is_whole<Number>)
        return function == SCALAR_MAXIMUM ? -INFINITY : INFINITY;
    else
        return function == SCALAR_MAXIMUM ? INT64_MIN : INT64_MAX;
}

/* Sums of floats are worth code of their own. */
template <typename T, typename Body> DEVICE void with_reducer(Scalar function, Body body)
{
    if constexpr (!is_whole<T>)
        if (function == SCALAR_ADD)
            return body(Sum());
    body(Reducer{function});
}

struct ReduceOffsets {
    int64_t x, y;
};

DEVICE ReduceOffsets locate_turn(const ReduceNest &nest, int64_t turn)
{
    ReduceOffsets at = {0, 0};
#pragma unroll 1
    for (int i = 0; i < nest.count; i++) {
        const ReduceLoop &loop = nest.loops[i];
        int64_t rest = i + 1 < nest.count ? turn / loop.size : 0,
                position = turn - rest * loop.size;
        at = {at.x + position * loop.x_step, at.y + position * loop.y_step};
        turn = rest;
    }
    return at;
}

template <typename T>
DEVICE void deliver(const ReduceParameters &p, int64_t chunk, int64_t at, Wide<T> total)
{
    if (p.chunks > 1)
        ((Wide<T> *)p.partials)[chunk * p.result_count + at] = total;
    else
        ((T *)p.y)[at] = narrow<T>(total);
}

/* The pieces of a result are the segments of its rows. Its chunks take them in turn. */
template <typename T, typename Combine>
DEVICE void reduce_rows(const ReduceParameters &p, Combine combine)
{
    Member m = join_team(p.teams, blockIdx.x);
    int64_t chunk = p.chunks > 1 ? m.row / p.kept.turns : 0;
    ReduceOffsets result = locate_turn(p.kept, m.row - chunk * p.kept.turns);
    Wide<T> total = identity_of<Wide<T>>(p.function);
    int64_t pieces = m.has_row ? p.reduced.turns * p.segments : 0;
    for (int64_t piece = chunk; piece < pieces; piece += p.chunks) {
        int64_t row = p.segments > 1 ? piece / p.segments : piece;
        int64_t start = (piece - row * p.segments) * m.length, rest = p.along.size - start;
        const T *x = (const T *)p.x + result.x + locate_turn(p.reduced, row).x + start;
        stream_row(m, x, rest < m.length ? rest : m.length, true, [&](int64_t, auto pack) {
            /* Adding up the pack first shortens the chain of roundings. */
            Wide<T> part = pack.at[0];
            EACH_PLACE (i, pack)
                part = i ? combine(part, pack.at[i]) : part;
            total = combine(total, part);
        });
    }
    total = team_reduce(m, total, combine);
    if (leads(m))
        deliver<T>(p, chunk, result.y, total);
}

template <typename T, int WIDTH, typename Combine>
DEVICE void reduce_columns(const ReduceParameters &p, Combine combine)
{
    Strip s = find_strip<WIDTH>(p.columns);
    ReduceOffsets result = locate_turn(p.kept, s.matrix);
    auto totals = pack_of<WIDTH>(identity_of<Wide<T>>(p.function));
    for (int64_t turn = 0; turn < p.reduced.turns; turn++) {
        int64_t top = result.x + locate_turn(p.reduced, turn).x + s.column * p.across.x_step;
        each_row(
            s, [&](int64_t row) { return load_pack<T, WIDTH>(p.x, top + row * p.along.x_step); },
            [&](Stored<T, WIDTH> stored) {
                Numbers<T, WIDTH> x = widen(stored);
                EACH_PLACE (i, x)
                    totals.at[i] = combine(totals.at[i], x.at[i]);
            });
    }
    merge_down<COLUMN_BLOCK>(totals.at, p.columns.across, combine);
    if (s.leads)
        EACH_PLACE (i, totals)
            deliver<T>(p, s.chunk, result.y + (s.column + i) * p.across.y_step, totals.at[i]);
}

template <typename T> DEVICE void reduce_partials(const MergeParameters &p)
{
    Scalar function = (Scalar)p.function;
    merge_partials(p, identity_of<Wide<T>>(function), Reducer{function},
                   [&](int64_t at, Wide<T> total) { ((T *)p.results[0])[at] = narrow<T>(total); });
}

template <typename T> DEVICE void add_sum_pairs(const MergeParameters &p)
{
    merge_partials(p, SumPair<Wide<T>>{}, Sum(), [&](int64_t at, SumPair<Wide<T>> sums) {
        ((T *)p.results[0])[at] = narrow<T>(sums.first);
        ((T *)p.results[1])[at] = narrow<T>(sums.second);
    });
}

#define X(dtype, T)                                                                     \
    KERNEL(reduce_rows_##dtype, ReduceParameters, 2 * LARGEST_TEAM)                     \
    {                                                                                   \
        with_reducer<T>(p.function, [&](auto combine) { reduce_rows<T>(p, combine); }); \
    }                                                                                   \
    KERNEL(reduce_columns_##dtype, ReduceParameters, RESIDENT_THREADS)                  \
    {                                                                                   \
        with_reducer<T>(p.function, [&](auto combine) {                                 \
            BY_WIDTH(p.columns.wide, reduce_columns, T, p, combine);                    \
        });                                                                             \
    }                                                                                   \
    KERNEL(reduce_partials_##dtype, MergeParameters, COLUMN_BLOCK)                      \
    {                                                                                   \
        reduce_partials<T>(p);                                                          \
    }
ALL_TYPES(X)
#undef X

#define X(dtype, T)                                              \
    KERNEL(add_sum_pairs_##dtype, MergeParameters, COLUMN_BLOCK) \
    {                                                            \
        add_sum_pairs<T>(p);                                     \
    }
FLOAT_TYPES(X)
#undef X
