/* The statistics by channel that batch norm needs, each in one pass over its inputs. */
#include "tensor/cuda/sweeps/channel.h"
#include "tensor/cuda/sweeps/sweep.cuh"

/* Of `count` values: their sum, and the sum of their squared deviations from their mean. */
template <typename Real> struct Moments {
    Real count, sum, squares;
};

/* Chan's formula, which never subtracts two sums of squares. Sums in place of means keep an
 * infinite mean from turning into NaN. */
struct MergeMoments {
    template <typename Real>
    __device__ Moments<Real> operator()(Moments<Real> a, Moments<Real> b) const
    {
        Real count = a.count + b.count;
        /* If either has no values, the gap is 0. */
        Real weight = 1 / fmax(a.count * b.count * count, Real(1));
        Real gap = fma(a.count, b.sum, -(b.count * a.sum));
        return {count, a.sum + b.sum, fma(gap * weight, gap, a.squares + b.squares)};
    }
};

template <typename T, int WIDTH> DEVICE void measure_channels(const ChannelParameters &p)
{
    Strip s = find_strip<WIDTH>(p.columns);
    Moments<Wide<T>> moments[WIDTH] = {};
    each_row(
        s,
        [&](int64_t row) { return load_pack<T, WIDTH>(p.x, row * p.columns.columns + s.column); },
        [&](Stored<T, WIDTH> stored) {
            Numbers<T, WIDTH> x = widen(stored);
            /* With one count for the pack, the compiler divides once. */
            Wide<T> count = moments->count;
            EACH_PLACE (i, x) {
                moments[i].count = count;
                moments[i] = MergeMoments()(moments[i], {1, x.at[i], 0});
            }
        });
    leave_partials(p.columns, s, moments, MergeMoments(), p.partials);
}

template <typename Real> DEVICE void merge_moments(const MergeParameters &p)
{
    merge_partials(p, Moments<Real>{}, MergeMoments(), [&](int64_t channel, Moments<Real> all) {
        ((Real *)p.results[0])[channel] = all.sum / all.count;
        ((Real *)p.results[1])[channel] = all.squares / all.count;
    });
}

template <typename T, int WIDTH> DEVICE void sum_channels(const ChannelParameters &p)
{
    struct Loaded {
        Stored<T, WIDTH> dy, x;
    };
    Strip s = find_strip<WIDTH>(p.columns);
    Numbers<T, WIDTH> mean;
    EACH_PLACE (i, mean)
        mean.at[i] = ((const Wide<T> *)p.mean)[s.column + i];
    SumPair<Wide<T>> sums[WIDTH] = {};
    each_row(
        s,
        [&](int64_t row) {
            int64_t at = row * p.columns.columns + s.column;
            return Loaded{load_pack<T, WIDTH>(p.dy, at), load_pack<T, WIDTH>(p.x, at)};
        },
        [&](const Loaded &loaded) {
            Numbers<T, WIDTH> dy = widen(loaded.dy), x = widen(loaded.x);
            EACH_PLACE (i, x)
                sums[i] = {sums[i].first + dy.at[i],
                           fma(dy.at[i], x.at[i] - mean.at[i], sums[i].second)};
        });
    leave_partials(p.columns, s, sums, Sum(), p.partials);
}

#define X(dtype, T)                                                      \
    KERNEL(channel_moments_##dtype, ChannelParameters, RESIDENT_THREADS) \
    {                                                                    \
        BY_WIDTH(p.columns.wide, measure_channels, T, p);                \
    }                                                                    \
    KERNEL(channel_sums_##dtype, ChannelParameters, RESIDENT_THREADS)    \
    {                                                                    \
        BY_WIDTH(p.columns.wide, sum_channels, T, p);                    \
    }
FLOAT_TYPES(X)
#undef X

KERNEL(merge_moments_float32, MergeParameters, COLUMN_BLOCK)
{
    merge_moments<float>(p);
}

KERNEL(merge_moments_float64, MergeParameters, COLUMN_BLOCK)
{
    merge_moments<double>(p);
}
