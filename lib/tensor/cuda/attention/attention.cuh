/* Attention and its gradient in the manner of FlashAttention-2, over any way to multiply tiles.
 *
 * A block owns a tile of one head's queries, and goes over the keys a step at a time; or, for dk
 * and dv, the other way round. So scores never leave the processor, and no two blocks add to one
 * result. Each side has two operands: q and dy for the queries, k and v for the keys.
 *
 * A Multiplier is made from Operands. Its block owns OWNED rows and WIDTH columns of a result, and
 * a step has STEP rows. Each thread holds ROWS x COLUMNS of the step's scores and ROWS x OUTPUTS of
 * the result. It has:
 *
 *     Element, Tiles         the dtype, and its shared memory
 *     row(i), column(j)      where in the tile this thread's scores lie; both rise
 *     LANES, lane()          the threads that share a row, and which of them this is
 *     over_row(x, combine)   a reduction over those
 *     advance(first)         moves to the step that starts there, and is a barrier
 *     compare(side, scores)  scores += the owned operand times the transpose of the step's
 *     weigh(side, sums, w)   sums += w times the step's operand
 *     store(matrix, sums)    writes the corner of the matrix */
#pragma once

#include "tensor/cuda/attention/tiles.cuh"

enum Side { KEY_SIDE, VALUE_SIDE };

template <typename T> struct Operands {
    Matrix<T> owned[2], visited[2]; /* by Side; the owned ones start at the block's first row */
    int begin, end;                 /* the visited rows that any owned row meets */
    int column;                     /* the first that the block has of a result */
    bool aligned;
};

constexpr double LOG2_E = 1.4426950408889634;

DEVICE double power_of_two(double x)
{
    return exp2(x);
}

/* ---- A block's share ---- */

template <typename M, bool OWNS_KEYS> struct Share {
    using T = typename M::Element;
    using Real = Wide<T>;

    const AttentionParameters &p;
    int sample, head, row, column;

    /* Under a causal mask tiles differ in cost, so the dearest start first. They do so among a few
     * heads at a time, whose operands then stay in the cache. */
    METHOD Share(const AttentionParameters &parameters) : p(parameters)
    {
        constexpr unsigned GROUP = 32;
        unsigned countdown = gridDim.x - 1 - blockIdx.x, task = countdown / p.slices;
        unsigned first = task / p.tiles / GROUP * GROUP, within = task - first * p.tiles;
        unsigned group = min(p.heads - first, GROUP), cost = within / group;
        sample = (first + within % group) / p.heads_per_sample;
        head = (first + within % group) % p.heads_per_sample;
        row = (OWNS_KEYS ? p.tiles - 1 - cost : cost) * M::OWNED;
        column = countdown % p.slices * M::WIDTH;
    }

    METHOD Matrix<T> matrix(const HeadMatrices &all) const
    {
        return {(T *)all.data + sample * all.sample_stride + head * all.head_stride, all.row_stride,
                all.rows, all.columns};
    }

    METHOD Matrix<T> owned(const HeadMatrices &all) const
    {
        return matrix(all).from(row, 0);
    }

    METHOD Matrix<T> result(const HeadMatrices &all) const
    {
        return matrix(all).from(row, column);
    }

    METHOD Real &statistic(void *all, int query) const
    {
        return ((Real *)all)[(int64_t)(sample * p.heads_per_sample + head) * p.q.rows + query];
    }

    /* Of all the threads that know a statistic of an owned query, one writes it. */
    METHOD void note(void *all, int i, Real value) const
    {
        if (row + M::row(i) < p.q.rows && column == 0 && M::lane() == 0)
            statistic(all, row + M::row(i)) = value;
    }

    METHOD Operands<T> operands() const
    {
        if (OWNS_KEYS)
            return {{owned(p.k), owned(p.v)},
                    {matrix(p.q), matrix(p.dy)},
                    p.causal ? row : 0,
                    p.q.rows,
                    column,
                    p.aligned};
        int end = p.causal ? min(row + M::OWNED, p.k.rows) : p.k.rows;
        return {{owned(p.q), owned(p.dy)}, {matrix(p.k), matrix(p.v)}, 0, end, column, p.aligned};
    }

    /* Whether scores can be compared before they are scaled, which saves a pass over them. */
    METHOD bool scales_late() const
    {
        return !p.mask.data && (Real)p.scale > 0;
    }

    /* What `score` leaves for its caller to multiply by. */
    METHOD Real late_scale() const
    {
        return scales_late() ? (Real)p.scale : 1;
    }

    METHOD void scale_and_mask(Real (&scores)[M::ROWS][M::COLUMNS], int first) const
    {
        int own = row + M::row(0), other = first + M::column(0);
        Matrix<T> mask = matrix(p.mask).from(OWNS_KEYS ? other : own, OWNS_KEYS ? own : other);
        UNROLL
        for (int i = 0; i < M::ROWS; i++) {
            UNROLL
            for (int j = 0; j < M::COLUMNS; j++) {
                int down = M::row(i) - M::row(0), across = M::column(j) - M::column(0);
                int query = OWNS_KEYS ? across : down, key = OWNS_KEYS ? down : across;
                Real bias = mask.has(query, key) ? widen(*mask.at(query, key)) : 0;
                scores[i][j] = fma(scores[i][j], (Real)p.scale, bias);
            }
        }
    }

    /* Most steps lie clear of the diagonal and of the end, and have nothing to hide. */
    METHOD void hide(Real (&scores)[M::ROWS][M::COLUMNS], int first) const
    {
        int count = OWNS_KEYS ? p.q.rows : p.k.rows;
        bool meets_diagonal = OWNS_KEYS ? first < row + M::OWNED : first + M::STEP > row;
        if (first + M::STEP <= count && !(p.causal && meets_diagonal))
            return;
        UNROLL
        for (int i = 0; i < M::ROWS; i++) {
            int own = row + M::row(i), start = first + M::column(0);
            int begin = (OWNS_KEYS && p.causal ? own : 0) - start;
            int end = (!OWNS_KEYS && p.causal ? min(own + 1, count) : count) - start;
            UNROLL
            for (int j = 0; j < M::COLUMNS; j++) {
                int across = M::column(j) - M::column(0);
                if (across >= end || (OWNS_KEYS && across < begin))
                    scores[i][j] = -INFINITY;
            }
        }
    }

    /* Moves to a step, and works out its scores, which must start as zeros. */
    METHOD void score(M &multiplier, Real (&scores)[M::ROWS][M::COLUMNS], int first) const
    {
        multiplier.advance(first);
        multiplier.compare(KEY_SIDE, scores);
        if (!scales_late())
            scale_and_mask(scores, first);
        hide(scores, first);
    }
};

template <typename Real, int COUNT> DEVICE void scale_row(Real (&row)[COUNT], Real factor)
{
    UNROLL
    for (int j = 0; j < COUNT; j++)
        row[j] *= factor;
}

/* What to subtract from a row's scores: a wholly masked one must give zeros, and not NaNs. */
template <typename Real> DEVICE Real shift_for(Real highest)
{
    return highest == -INFINITY ? 0 : highest;
}

/* ---- Forward ---- */

/* A softmax over the scores so far. `total` is this thread's part only. */
template <typename M, typename Real> struct RunningSoftmax {
    Real highest = -INFINITY, total = 0;

    /* Turns scores into weights, and returns the factor that brings earlier weights in line.
     * NaNs are passed over by the maximum, and show in the total. */
    METHOD Real take(Real (&scores)[M::COLUMNS], Real rate)
    {
        Real before = highest;
        UNROLL
        for (int j = 0; j < M::COLUMNS; j++)
            highest = fmax(highest, scores[j]);
        highest = M::over_row(highest, [](Real a, Real b) { return fmax(a, b); });
        Real shift = shift_for(highest), factor = power_of_two((before - shift) * rate);
        total *= factor;
        UNROLL
        for (int j = 0; j < M::COLUMNS; j++)
            total += scores[j] = power_of_two((scores[j] - shift) * rate);
        return factor;
    }
};

/* y = softmax(scale q k^T + mask) v */
template <typename M> DEVICE void attend(const AttentionParameters &p)
{
    using Real = Wide<typename M::Element>;
    __shared__ typename M::Tiles tiles;
    Share<M, false> share(p);
    M multiplier(tiles, share.operands());
    RunningSoftmax<M, Real> softmaxes[M::ROWS];
    Real y[M::ROWS][M::OUTPUTS] = {}, scale = share.late_scale();
    for (int first = 0; first < multiplier.operands.end; first += M::STEP) {
        Real scores[M::ROWS][M::COLUMNS] = {};
        share.score(multiplier, scores, first);
        UNROLL
        for (int i = 0; i < M::ROWS; i++)
            scale_row(y[i], softmaxes[i].take(scores[i], scale * (Real)LOG2_E));
        multiplier.weigh(VALUE_SIDE, y, scores);
    }
    UNROLL
    for (int i = 0; i < M::ROWS; i++) {
        Real total = M::over_row(softmaxes[i].total, Sum());
        scale_row(y[i], total == 0 ? 0 : 1 / total);
        share.note(p.logsumexp, i, fma(shift_for(softmaxes[i].highest), scale, log(total)));
    }
    multiplier.store(share.result(p.y), y);
}

/* ---- Backward: with w the weights, dscores = w (dy v^T - level), level = sum of dy * y ---- */

template <typename Real> struct alignas(2 * sizeof(Real)) QueryTerms {
    Real shift, level;

    /* Turns a score into its weight, and its element of dy v^T into its gradient. */
    METHOD void differentiate(Real &score, Real &pull, Real scale) const
    {
        score = power_of_two(fma(score, scale, -shift) * (Real)LOG2_E);
        pull = score * (pull - level);
    }
};

/* Adds this thread's part of each row's sum of dy * y, read LENGTH elements at a time. The last row
 * stands in for any beyond it, so that no branch keeps one row's loads waiting for another's. */
template <typename M, int LENGTH, typename T>
DEVICE void add_levels(QueryTerms<Wide<T>> *terms, Matrix<T> dy, Matrix<T> y)
{
#pragma unroll 1
    for (int column = M::lane() * LENGTH; column < y.columns; column += M::LANES * LENGTH) {
        UNROLL
        for (int i = 0; i < M::ROWS; i++) {
            int row = min(M::row(i), y.rows - 1);
            auto a = *(Pack<T, LENGTH> *)dy.at(row, column);
            auto b = *(Pack<T, LENGTH> *)y.at(row, column);
            UNROLL
            for (int j = 0; j < LENGTH; j++)
                terms[i].level = fma(widen(a.at[j]), widen(b.at[j]), terms[i].level);
        }
    }
}

/* Works out the terms of this thread's queries, and leaves their levels for the next kernel. */
template <typename M, typename Real>
DEVICE void find_terms(const Share<M, false> &share, QueryTerms<Real> (&terms)[M::ROWS])
{
    const AttentionParameters &p = share.p;
    UNROLL
    for (int i = 0; i < M::ROWS; i++)
        terms[i] = {share.statistic(p.logsumexp, min(share.row + M::row(i), p.q.rows - 1)), 0};
    if (p.aligned)
        add_levels<M, RUN<typename M::Element>>(terms, share.owned(p.dy), share.owned(p.y));
    else
        add_levels<M, 1>(terms, share.owned(p.dy), share.owned(p.y));
    UNROLL
    for (int i = 0; i < M::ROWS; i++) {
        terms[i] = {shift_for(terms[i].shift), M::over_row(terms[i].level, Sum())};
        share.note(p.levels, i, terms[i].level);
    }
}

template <typename M, bool OWNS_KEYS, typename Real>
DEVICE void store_scaled(const Share<M, OWNS_KEYS> &share, M &multiplier,
                         const HeadMatrices &target, Real (&sums)[M::ROWS][M::OUTPUTS])
{
    UNROLL
    for (int i = 0; i < M::ROWS; i++)
        scale_row(sums[i], (Real)share.p.scale);
    multiplier.store(share.result(target), sums);
}

/* dq = scale dscores k */
template <typename M> DEVICE void differentiate_queries(const AttentionParameters &p)
{
    using Real = Wide<typename M::Element>;
    __shared__ typename M::Tiles tiles;
    Share<M, false> share(p);
    M multiplier(tiles, share.operands());
    QueryTerms<Real> terms[M::ROWS];
    find_terms(share, terms);
    Real dq[M::ROWS][M::OUTPUTS] = {}, scale = share.late_scale();
    for (int first = 0; first < multiplier.operands.end; first += M::STEP) {
        Real scores[M::ROWS][M::COLUMNS] = {}, pulls[M::ROWS][M::COLUMNS] = {};
        share.score(multiplier, scores, first);
        multiplier.compare(VALUE_SIDE, pulls);
        UNROLL
        for (int i = 0; i < M::ROWS; i++) {
            UNROLL
            for (int j = 0; j < M::COLUMNS; j++)
                terms[i].differentiate(scores[i][j], pulls[i][j], scale);
        }
        multiplier.weigh(KEY_SIDE, dq, pulls);
    }
    store_scaled(share, multiplier, p.dq, dq);
}

/* A step's threads each read one query's logsumexp and level. */
template <typename M> DEVICE auto read_terms(const Share<M, true> &share, int first)
{
    const AttentionParameters &p = share.p;
    int query = first + (int)threadIdx.x;
    QueryTerms<Wide<typename M::Element>> terms = {};
    if (threadIdx.x < M::STEP && query < p.q.rows)
        terms = {share.statistic(p.logsumexp, query), share.statistic(p.levels, query)};
    return terms;
}

/* dk = scale dscores^T q, and dv = w^T dy */
template <typename M> DEVICE void differentiate_keys(const AttentionParameters &p)
{
    using Real = Wide<typename M::Element>;
    __shared__ typename M::Tiles tiles;
    /* Steps take turns, so that one barrier a step keeps the writers from the readers. */
    __shared__ QueryTerms<Real> turns[2][M::STEP];
    Share<M, true> share(p);
    M multiplier(tiles, share.operands());
    QueryTerms<Real> next = read_terms(share, multiplier.operands.begin);
    Real dk[M::ROWS][M::OUTPUTS] = {}, dv[M::ROWS][M::OUTPUTS] = {}, scale = share.late_scale();
    for (int first = multiplier.operands.begin; first < p.q.rows; first += M::STEP) {
        QueryTerms<Real> *terms = turns[(unsigned)first / M::STEP % 2];
        if (threadIdx.x < M::STEP)
            terms[threadIdx.x] = {shift_for(next.shift), next.level};
        next = read_terms(share, first + M::STEP);
        Real scores[M::ROWS][M::COLUMNS] = {}, pulls[M::ROWS][M::COLUMNS] = {};
        share.score(multiplier, scores, first);
        multiplier.compare(VALUE_SIDE, pulls);
        UNROLL
        for (int j = 0; j < M::COLUMNS; j++) {
            UNROLL
            for (int i = 0; i < M::ROWS; i++)
                terms[M::column(j)].differentiate(scores[i][j], pulls[i][j], scale);
        }
        multiplier.weigh(VALUE_SIDE, dv, scores);
        multiplier.weigh(KEY_SIDE, dk, pulls);
    }
    multiplier.store(share.result(p.dv), dv);
    store_scaled(share, multiplier, p.dk, dk);
}

/* Defines the kernel NAME_DTYPE, whose last arguments are a Multiplier. It claims the threads of
 * several blocks, so that the compiler leaves registers for that many on a processor. */
#define ATTENTION_KERNEL(name, dtype, function, ...)                                       \
    KERNEL(name##_##dtype, AttentionParameters, (__VA_ARGS__::BLOCKS * ATTENTION_THREADS)) \
    {                                                                                      \
        function<__VA_ARGS__>(p);                                                          \
    }
