/* Layer norm and its gradient. Each reads a row once, if it fits its team's registers. */
#include "tensor/cuda/sweeps/layer_norm.h"
#include "tensor/cuda/sweeps/sweep.cuh"

template <typename T, int WIDTH>
DEVICE Numbers<T, WIDTH> pack_or(const void *optional, int64_t at, Wide<T> otherwise)
{
    return optional ? widen(load_pack<T, WIDTH>(optional, at)) : pack_of<WIDTH>(otherwise);
}

template <typename Real> DEVICE Real row_mean(const Member &m, Real sum)
{
    return team_reduce(m, sum, Sum()) / (Real)m.length;
}

template <typename T, int WIDTH> DEVICE void normalize_row(const LayerNormParameters &p)
{
    using Real = Wide<T>;
    using Part = Numbers<T, WIDTH>;
    Member m = join_team(p.teams, blockIdx.x);
    auto row = hold_row<T, WIDTH, NORM_HELD>(m, p.x);
    Real sum = 0, squares = 0;
    each_pack(m, row)([&](int64_t, Part x) {
        EACH_PLACE (i, x)
            sum += x.at[i];
    });
    Real mean = row_mean(m, sum);
    each_pack(m, row)([&](int64_t, Part x) {
        EACH_PLACE (i, x)
            squares = fma(x.at[i] - mean, x.at[i] - mean, squares);
    });
    Real inverse = 1 / sqrt(row_mean(m, squares) + (Real)p.eps);
    each_pack(m, row)([&](int64_t at, Part x) {
        Part weight = pack_or<T, WIDTH>(p.weight, at, 1), bias = pack_or<T, WIDTH>(p.bias, at, 0),
             y;
        EACH_PLACE (i, x)
            y.at[i] = fma((x.at[i] - mean) * inverse, weight.at[i], bias.at[i]);
        store_pack<T>(p.y, m.row * m.length + at, y);
    });
    if (leads(m)) {
        ((T *)p.mean)[m.row] = narrow<T>(mean);
        ((T *)p.inverse)[m.row] = narrow<T>(inverse);
    }
}

/* A team's shares of dweight and dbias. */
template <typename T, int WIDTH>
using ColumnSums = HeldRow<Pack<SumPair<Wide<T>>, WIDTH>, WIDTH, NORM_GRADIENT_HELD(sizeof(T))>;

/* With pull = dy weight: dx = (pull - mean(pull) - normal mean(pull normal)) / deviation */
template <typename T, int WIDTH>
DEVICE void differentiate_row(const LayerNormGradientParameters &p, const Member &m,
                              ColumnSums<T, WIDTH> &column_sums)
{
    using Real = Wide<T>;
    using Part = Numbers<T, WIDTH>;
    auto dy_row = hold_row<T, WIDTH, NORM_GRADIENT_HELD(sizeof(T))>(m, p.dy);
    auto x_row = hold_row<T, WIDTH, NORM_GRADIENT_HELD(sizeof(T))>(m, p.x);
    Real mean = widen(((const T *)p.mean)[m.row]), inverse = widen(((const T *)p.inverse)[m.row]);
    Real level = 0, along = 0;
    each_pack(m, dy_row, x_row, column_sums)([&](int64_t at, Part dy, Part x, auto &sums) {
        Part weight = pack_or<T, WIDTH>(p.weight, at, 1);
        EACH_PLACE (i, x) {
            Real raw = dy.at[i], pull = raw * weight.at[i];
            Real normal = (x.at[i] - mean) * inverse;
            level += pull;
            along = fma(pull, normal, along);
            sums.at[i] = {fma(raw, normal, sums.at[i].first), sums.at[i].second + raw};
        }
    });
    level = row_mean(m, level);
    along = row_mean(m, along);
    each_pack(m, dy_row, x_row)([&](int64_t at, Part dy, Part x) {
        Part weight = pack_or<T, WIDTH>(p.weight, at, 1), dx;
        EACH_PLACE (i, x) {
            Real pull = dy.at[i] * weight.at[i];
            Real normal = (x.at[i] - mean) * inverse;
            dx.at[i] = fma(normal, -along, pull - level) * inverse;
        }
        store_pack<T>(p.dx, m.row * m.length + at, dx);
    });
}

/* Only a team that is a whole block has more sums than it can hold, so no two share the memory. */
template <typename T, int WIDTH>
DEVICE void differentiate_rows(const LayerNormGradientParameters &p)
{
    using Sums = Pack<SumPair<Wide<T>>, WIDTH>;
    ColumnSums<T, WIDTH> sums = {(Sums *)p.partials + blockIdx.x * (p.teams.length / WIDTH), {}};
    each_pack(join_team(p.teams, blockIdx.x), sums)([](int64_t, auto &pack) { pack = {}; });
    for (int64_t group = blockIdx.x; group < p.groups; group += gridDim.x)
        differentiate_row<T, WIDTH>(p, join_team(p.teams, group), sums);
    int size = p.teams.size, thread = threadIdx.x;
#pragma unroll
    for (int k = 0; k < NORM_GRADIENT_HELD(sizeof(T)); k++) {
        merge_down<SHARED_BLOCK>(sums.held[k].at, size, Sum());
        if (thread < size && (thread + k * size) * WIDTH < p.teams.length)
            sums.items[thread + k * size] = sums.held[k];
    }
}

#define X(dtype, T)                                                                    \
    KERNEL(layer_norm_##dtype, LayerNormParameters, RESIDENT_THREADS)                  \
    {                                                                                  \
        BY_WIDTH(p.teams.wide, normalize_row, T, p);                                   \
    }                                                                                  \
    KERNEL(layer_norm_gradient_##dtype, LayerNormGradientParameters, RESIDENT_THREADS) \
    {                                                                                  \
        BY_WIDTH(p.teams.wide, differentiate_rows, T, p);                              \
    }
FLOAT_TYPES(X)
#undef X
