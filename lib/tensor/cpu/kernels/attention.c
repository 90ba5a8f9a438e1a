/* Attention and its gradient, a block of queries at a time, so that the scores of a whole head are
 * never stored. The gradient computes them again from the saved logsumexp. */
#include "tensor/cpu/kept.h"
#include "tensor/cpu/kernels/families.h"
#include "tensor/cpu/kernels/product.h"
#include "tensor/cpu/kernels/rows.h"
#include "tensor/ops/decoding.h"

enum { QUERY_BLOCK = 48 };

typedef struct {
    const Call *call;
    const Tensor *q, *k, *v, *mask;
    Real scale;
    bool causal;
    int64_t heads, queries, keys, key_width, value_width;
    int64_t padded_keys; /* the step between rows of scores */
    int64_t blocks, splits;
    int64_t past;  /* the positions before the first query */
    int64_t share; /* the heads that read each head of keys */
    int64_t room;  /* the Reals of workspace that each worker has */
} Attention;

static Attention describe(const Call *call, const Tensor *q, const Tensor *mask)
{
    const AttentionAttributes *attributes = call->attributes;
    Attention a = {call,
                   q,
                   q + 1,
                   q + 2,
                   mask->rank < 0 ? NULL : mask,
                   (Real)attributes->scale,
                   attributes->causal,
                   q->sizes[0] * q->sizes[1],
                   q->sizes[2],
                   q[1].sizes[2],
                   q->sizes[3],
                   q[2].sizes[3]};
    a.share = q->sizes[1] / max_i64(q[1].sizes[1], 1);
    a.padded_keys = round_up(a.keys, PANEL_WIDTH);
    a.blocks = ceil_div(a.queries, QUERY_BLOCK);
    a.splits = max_i64(1, min_i64(a.blocks, 2 * (int64_t)pool_size(call->pool) / a.heads));
    int64_t widest = round_up(max_i64(a.key_width, a.value_width), PANEL_WIDTH);
    a.room = a.padded_keys * (3 * widest + 2 * (int64_t)QUERY_BLOCK);
    return a;
}

static size_t count_workspace(Attention a)
{
    return (size_t)(a.room * pool_size(a.call->pool)) * sizeof(Real);
}

/* The rows of one head of a tensor [n, h, rows, ...], from `row` on. */
static Real *rows_of(const Tensor *tensor, int64_t head, int64_t row)
{
    const int64_t *strides = tensor->strides, per_sample = tensor->sizes[1];
    return (Real *)tensor->data + head / per_sample * strides[0] + head % per_sample * strides[1] +
           row * strides[2];
}

static Matrix matrix_of(const Tensor *tensor, int64_t head, int64_t row)
{
    return (Matrix){rows_of(tensor, head, row), tensor->strides[2], 1};
}

/* Packs a matrix at `*room`, and moves that on. */
static Matrix pack(Real **room, Matrix source, int64_t rows, int64_t columns)
{
    Matrix packed = pack_matrix(*room, max_i64(rows, 1) * PANEL_WIDTH, source, rows, columns);
    *room += rows * round_up(columns, PANEL_WIDTH);
    return packed;
}

typedef struct {
    int64_t head, first, count;
    int64_t keys; /* that any of its queries sees */
    const Worker *worker;
} QueryBlock;

static QueryBlock query_block(const Attention *a, int64_t head, int64_t index, const Worker *worker)
{
    Span rows =
        span_share((Span){0, a->queries}, a->causal ? PANEL_WIDTH : TILE_ROWS, index, a->blocks);
    int64_t first = rows.first, count = rows.count;
    return (QueryBlock){head, first, count,
                        a->causal ? min_i64(a->keys, a->past + first + count) : a->keys, worker};
}

/* Multiplies the block's rows of `tensor` by a packed matrix with one column a key. */
static void against_keys(const Attention *a, const QueryBlock *block, const Tensor *tensor,
                         Matrix packed, Real *scores)
{
    Product p =
        product_of(matrix_of(tensor, block->head, block->first), packed, scores, a->padded_keys,
                   (Extent){block->count, round_up(block->keys, PANEL_WIDTH), tensor->sizes[3]});
    product_run_alone(&p, block->worker);
}

/* Fills the block's rows of `result` with the weighted sums of a packed matrix's rows. */
static void over_keys(const Attention *a, const QueryBlock *block, const Real *weights,
                      Matrix packed, const Tensor *result)
{
    Product p = product_of((Matrix){weights, a->padded_keys, 1}, packed,
                           rows_of(result, block->head, block->first), result->strides[2],
                           (Extent){block->count, result->sizes[3], block->keys});
    product_run_alone(&p, block->worker);
}

/* Scales and masks one query's scores, sets those that it does not see to -inf, and gives the
 * largest. */
INLINE Vector prepare_scores(const Attention *a, const QueryBlock *block, int64_t row, Real *scores)
{
    int64_t query = block->first + row,
            seen = a->causal ? min_i64(a->keys, a->past + query + 1) : a->keys;
    const Real *mask = a->mask ? rows_of(a->mask, block->head, query) : NULL;
    Vector scale = splat(a->scale), largest = splat(-INFINITY);
    EACH_VECTOR (round_up(block->keys, WIDTH)) {
        Vector bias = mask && i < seen ? load_part(mask + i, seen - i) : splat(0);
        Vector score = pad_with(multiply_add(load(scores + i), scale, bias), seen - i, -INFINITY);
        store(scores + i, score);
        largest = larger(score, largest);
    }
    return largest_lane(largest);
}

/* Turns the block's scores into weights that are yet to be divided by their row's total. Each pass
 * takes all the rows, so that the processor can overlap their long chains of steps. */
static void weigh(const Attention *a, const QueryBlock *block, Real *scores, Real *shifts,
                  Real *totals)
{
    for (int64_t row = 0; row < block->count; row++) {
        Real largest = prepare_scores(a, block, row, scores + row * a->padded_keys)[0];
        shifts[row] = largest == -INFINITY ? 0 : largest;
    }
    for (int64_t row = 0; row < block->count; row++) {
        Real *line = scores + row * a->padded_keys;
        totals[row] =
            row_sum_powers(line, line, splat(shifts[row]), round_up(block->keys, WIDTH))[0];
    }
}

/* Divides the block's results by their totals. */
static void conclude(const Attention *a, const QueryBlock *block, const Real *shifts,
                     const Real *totals)
{
    const Tensor *y = &a->call->outputs[0], *logarithms = &a->call->outputs[1];
    for (int64_t row = 0; row < block->count; row++)
        row_scale(rows_of(y, block->head, block->first + row),
                  splat(totals[row] == 0 ? 0 : 1 / totals[row]), a->value_width);
    EACH_VECTOR (block->count)
        store_part(rows_of(logarithms, block->head, block->first) + i,
                   load_part(shifts + i, room) + logarithm(load_part(totals + i, room)), room);
}

static void attend(const void *job, int64_t task, const Worker *worker)
{
    const Attention *a = job;
    int64_t head = task / a->splits, shared = head / a->share;
    Real *scores = (Real *)a->call->workspace + worker->index * a->room;
    Matrix keys = pack(&scores, transposed(matrix_of(a->k, shared, 0)), a->key_width, a->keys);
    Matrix values = pack(&scores, matrix_of(a->v, shared, 0), a->keys, a->value_width);
    for (int64_t index = task % a->splits; index < a->blocks; index += a->splits) {
        QueryBlock block = query_block(a, head, index, worker);
        Real shifts[QUERY_BLOCK], totals[QUERY_BLOCK];
        against_keys(a, &block, a->q, keys, scores);
        weigh(a, &block, scores, shifts, totals);
        over_keys(a, &block, scores, values, a->call->outputs);
        conclude(a, &block, shifts, totals);
    }
}

/* One query reads each key and value once, so they are not packed. */
static void attend_once(const void *job, int64_t head, const Worker *worker)
{
    const Attention *a = job;
    QueryBlock block = query_block(a, head, 0, worker);
    Real *scores = (Real *)a->call->workspace + worker->index * a->room, shift, total;
    const Real *query = rows_of(a->q, head, 0);
    Matrix keys = matrix_of(a->k, head / a->share, 0);
    for (int64_t first = 0; first < block.keys; first += WIDTH) {
        Vector sums[WIDTH] = {0};
        EACH_VECTOR (a->key_width) {
            Vector part = load_part(query + i, room);
            UNROLL
            for (int j = 0; j < WIDTH; j++) {
                const Real *key = keys.data + min_i64(first + j, block.keys - 1) * keys.row_step;
                sums[j] = multiply_add(load_part(key + i, room), part, sums[j]);
            }
        }
        store(scores + first, sum_each(sums));
    }
    weigh(a, &block, scores, &shift, &total);
    over_keys(a, &block, scores, matrix_of(a->v, head / a->share, 0), a->call->outputs);
    conclude(a, &block, &shift, &total);
}

static Attention describe_forward(const Call *call)
{
    return describe(call, &call->inputs[0], &call->inputs[3]);
}

static size_t attention_workspace(const Call *call)
{
    return count_workspace(describe_forward(call));
}

static void run_attention(const Call *call)
{
    Attention a = describe_forward(call);
    if (call->input_count > CACHED_PAST) {
        a.past = *(const int64_t *)call->inputs[CACHED_PAST].data;
        a.keys = min_i64(a.keys, a.past + a.queries);
        a.padded_keys = round_up(a.keys, PANEL_WIDTH);
    }
    pool_run(call->pool, a.heads * a.splits, a.queries == 1 ? attend_once : attend, &a);
}

/* Adds weights^T times the block's rows of `tensor` to a gradient with one row a key. */
static void add_to_keys(const Attention *a, const QueryBlock *block, const Real *weights,
                        const Tensor *tensor, const Tensor *gradient)
{
    Product p =
        product_of((Matrix){weights, 1, a->padded_keys},
                   matrix_of(tensor, block->head, block->first), rows_of(gradient, block->head, 0),
                   gradient->strides[2], (Extent){block->keys, gradient->sizes[3], block->count});
    p.accumulate = true;
    product_run_alone(&p, block->worker);
}

/* Turns one query's scores into weights, and its dy v^T into the scores' gradient. */
INLINE void differentiate_row(const Attention *a, const QueryBlock *block, int64_t row,
                              Real *weights, Real *pulls)
{
    const Tensor *in = a->call->inputs;
    int64_t head = block->head, query = block->first + row;
    prepare_scores(a, block, row, weights);
    Real total = *rows_of(&in[5], head, query);
    Vector shift = splat(total == -INFINITY ? 0 : total);
    Vector level =
        row_dot(rows_of(&in[0], head, query), rows_of(&in[4], head, query), a->value_width);
    EACH_VECTOR (round_up(block->keys, WIDTH)) {
        Vector weight = decay(load(weights + i) - shift);
        store(weights + i, weight);
        store(pulls + i, weight * (load(pulls + i) - level) * a->scale);
    }
}

static void differentiate_head(const void *job, int64_t head, const Worker *worker)
{
    const Attention *a = job;
    const Tensor *dy = a->call->inputs, *dq = a->call->outputs, *dk = dq + 1, *dv = dq + 2;
    Real *weights = (Real *)a->call->workspace + worker->index * a->room;
    Matrix keys_across =
        pack(&weights, transposed(matrix_of(a->k, head, 0)), a->key_width, a->keys);
    Matrix values_across =
        pack(&weights, transposed(matrix_of(a->v, head, 0)), a->value_width, a->keys);
    Matrix keys = pack(&weights, matrix_of(a->k, head, 0), a->keys, a->key_width);
    Real *pulls = weights + QUERY_BLOCK * a->padded_keys;
    for (int64_t key = 0; key < a->keys; key++) {
        memset(rows_of(dk, head, key), 0, (size_t)a->key_width * sizeof(Real));
        memset(rows_of(dv, head, key), 0, (size_t)a->value_width * sizeof(Real));
    }
    for (int64_t index = 0; index < a->blocks; index++) {
        QueryBlock block = query_block(a, head, index, worker);
        against_keys(a, &block, a->q, keys_across, weights);
        against_keys(a, &block, dy, values_across, pulls);
        for (int64_t row = 0; row < block.count; row++)
            differentiate_row(a, &block, row, weights + row * a->padded_keys,
                              pulls + row * a->padded_keys);
        over_keys(a, &block, pulls, keys, dq);
        add_to_keys(a, &block, pulls, a->q, dk);
        add_to_keys(a, &block, weights, dy, dv);
    }
}

static Attention describe_backward(const Call *call)
{
    return describe(call, &call->inputs[1], &call->inputs[6]);
}

static size_t gradient_workspace(const Call *call)
{
    return count_workspace(describe_backward(call));
}

static void run_attention_gradient(const Call *call)
{
    Attention a = describe_backward(call);
    pool_run(call->pool, a.heads, differentiate_head, &a);
}

#define ROWS LAYOUT_ROWS

const Kernel KERNELS(attention)[] = {
    {KERNEL(attention, run_attention),
     attention_workspace,
     {ROWS, ROWS, ROWS, ROWS},
     {ROWS, CONTIGUOUS}},
    {KERNEL(cached_attention, run_attention),
     attention_workspace,
     {ROWS, ROWS, ROWS, ROWS},
     {ROWS, CONTIGUOUS}},
    {KERNEL(attention_gradient, run_attention_gradient),
     gradient_workspace,
     {ROWS, ROWS, ROWS, ROWS, ROWS, LAYOUT_ANY, ROWS},
     {ROWS, ROWS, ROWS}},
    {0},
};
