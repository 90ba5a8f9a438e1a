/* Softmax and cross-entropy, and their gradients. */
#include "tensor/cuda/sweeps/softmax.h"
#include "tensor/cuda/sweeps/sweep.cuh"

/* The largest of some numbers, and the sum of exp(x - largest) over them. NaNs show in the sum. */
template <typename Real> struct Powers {
    Real largest = -INFINITY, sum = 0;
};

/* One pass is enough, because the sum is scaled down whenever the largest grows. */
template <typename Real, int WIDTH>
DEVICE void add_powers(Powers<Real> &powers, Pack<Real, WIDTH> x)
{
    Real largest = powers.largest, sum = 0;
    EACH_PLACE (i, x)
        largest = fmax(largest, x.at[i]);
    Real shift = largest == -INFINITY ? 0 : largest;
    EACH_PLACE (i, x)
        sum += exp(x.at[i] - shift);
    powers = {largest, fma(powers.sum, exp(powers.largest - shift), sum)};
}

/* For a row that is all minus infinity the sum is NaN, as PyTorch has it. */
template <typename Real> DEVICE Powers<Real> team_powers(const Member &m, Powers<Real> own)
{
    Real largest = team_reduce(m, own.largest, [](Real a, Real b) { return fmax(a, b); });
    return {largest, team_reduce(m, own.sum * exp(own.largest - largest), Sum())};
}

template <typename T, int WIDTH> DEVICE void softmax_row(const SoftmaxParameters &p)
{
    Member m = join_team(p.teams, blockIdx.x);
    auto row = hold_row<T, WIDTH, SOFTMAX_HELD(sizeof(T))>(m, p.inputs[0]);
    Powers<Wide<T>> powers;
    each_pack(m, row)([&](int64_t, Numbers<T, WIDTH> x) { add_powers(powers, x); });
    powers = team_powers(m, powers);
    Wide<T> scale = p.log ? log(powers.sum) : 1 / powers.sum;
    each_pack(m, row)([&](int64_t at, Numbers<T, WIDTH> x) {
        EACH_PLACE (i, x) {
            Wide<T> shifted = x.at[i] - powers.largest;
            x.at[i] = p.log ? shifted - scale : exp(shifted) * scale;
        }
        store_pack<T>(p.output, m.row * m.length + at, x);
    });
}

/* dx = y (dy - sum(dy y)), or for the logarithm, dy - exp(y) sum(dy) */
template <typename T, int WIDTH> DEVICE void softmax_gradient_row(const SoftmaxParameters &p)
{
    using Part = Numbers<T, WIDTH>;
    Member m = join_team(p.teams, blockIdx.x);
    auto dy_row = hold_row<T, WIDTH, SOFTMAX_HELD(sizeof(T))>(m, p.inputs[0]);
    auto y_row = hold_row<T, WIDTH, SOFTMAX_HELD(sizeof(T))>(m, p.inputs[1]);
    Wide<T> total = 0;
    each_pack(m, dy_row, y_row)([&](int64_t, Part dy, Part y) {
        EACH_PLACE (i, y)
            total = fma(dy.at[i], p.log ? 1 : y.at[i], total);
    });
    total = team_reduce(m, total, Sum());
    each_pack(m, dy_row, y_row)([&](int64_t at, Part dy, Part y) {
        Part dx;
        EACH_PLACE (i, y) {
            Wide<T> pull = dy.at[i], result = y.at[i];
            dx.at[i] = p.log ? pull - exp(result) * total : result * (pull - total);
        }
        store_pack<T>(p.output, m.row * m.length + at, dx);
    });
}

/* Whether the row counts: its target is not ignored, nor a fault. */
DEVICE bool check_target(const CrossEntropyParameters &p, int64_t target)
{
    return target != p.ignore_index && check_index(p.fault, target, p.teams.length);
}

template <typename T> DEVICE void cross_entropy_row(const CrossEntropyParameters &p)
{
    Member m = join_team(p.teams, blockIdx.x);
    const T *x = (const T *)p.logits + m.row * m.length;
    Powers<Wide<T>> powers;
    stream_row(m, x, m.length, true, [&](int64_t, auto pack) { add_powers(powers, pack); });
    powers = team_powers(m, powers);
    if (!leads(m))
        return;
    int64_t target = p.targets[m.row];
    Wide<T> total = log(powers.sum);
    ((Wide<T> *)p.logsumexp)[m.row] = powers.largest + total;
    ((Wide<T> *)p.loss)[m.row] =
        check_target(p, target) ? total - (widen(x[target]) - powers.largest) : 0;
}

/* dlogits = (softmax(logits) - one_hot(target)) dloss */
template <typename T> DEVICE void cross_entropy_gradient_row(const CrossEntropyParameters &p)
{
    using Real = Wide<T>;
    Member m = join_team(p.teams, blockIdx.x);
    const T *x = (const T *)p.logits + m.row * m.length;
    T *dx = (T *)p.dlogits + m.row * m.length;
    int64_t target = p.targets[m.row];
    bool counts = check_target(p, target);
    Real pull = ((const Real *)p.loss)[m.row * p.loss_step];
    Real total = ((const Real *)p.logsumexp)[m.row];
    bool aligned_alike = ((uintptr_t)x - (uintptr_t)dx) % SWEEP_PACK_BYTES == 0;
    stream_row(m, x, m.length, aligned_alike, [&](int64_t at, auto pack) {
        uint64_t ahead = (uint64_t)target - at;
        int hit = ahead < FULL_WIDTH<T> ? (int)ahead : -1;
        EACH_PLACE (i, pack) {
            Real gradient = fma(exp(pack.at[i] - total), pull, i == hit ? -pull : 0);
            pack.at[i] = counts ? gradient : 0;
        }
        store_pack<T>(dx, at, pack);
    });
}

/* A launch bound that leaves a thread 64 registers, so that two of the largest teams fit on a
 * processor; or 80 for doubles. */
template <typename T>
constexpr int TEAM_BOUND = sizeof(T) < 8 ? 2 * LARGEST_TEAM : RESIDENT_THREADS;

#define X(dtype, T)                                                               \
    KERNEL(softmax_##dtype, SoftmaxParameters, TEAM_BOUND<T>)                     \
    {                                                                             \
        BY_WIDTH(p.teams.wide, softmax_row, T, p);                                \
    }                                                                             \
    KERNEL(softmax_gradient_##dtype, SoftmaxParameters, RESIDENT_THREADS)         \
    {                                                                             \
        BY_WIDTH(p.teams.wide, softmax_gradient_row, T, p);                       \
    }                                                                             \
    KERNEL(cross_entropy_##dtype, CrossEntropyParameters, TEAM_BOUND<T>)          \
    {                                                                             \
        cross_entropy_row<T>(p);                                                  \
    }                                                                             \
    KERNEL(cross_entropy_gradient_##dtype, CrossEntropyParameters, TEAM_BOUND<T>) \
    {                                                                             \
        cross_entropy_gradient_row<T>(p);                                         \
    }
FLOAT_TYPES(X)
#undef X
