/* The frame of rowwise.h, and its tiles for weights of float32 and bfloat16. */
#include "tensor/cpu/kernels/rowwise.h"

#include "tensor/cpu/kept.h"
#include "tensor/cpu/kernels/families.h"
#include "tensor/ops/decoding.h"

enum { ROW_GROUP = 48, LEAST_AHEAD = 4096 };

Rowwise rowwise_of(const Call *call)
{
    const Tensor *x = &call->inputs[PRODUCT_INPUT], *weight = &call->inputs[PRODUCT_WEIGHT];
    int64_t depth = x->sizes[x->rank - 1];
    int64_t tile_bytes = ROWWISE_COLUMNS * weight->sizes[1] * dtype_size(weight->dtype);
    return (Rowwise){call, tensor_count(x) / depth, weight->sizes[0], depth,
                     (uintptr_t)round_up(LEAST_AHEAD, tile_bytes)};
}

static void finish_row(const Rowwise *p, const Vector *sums, int64_t row, Span columns)
{
    const Real *bias = p->call->inputs[PRODUCT_BIAS].data;
    const Real *residual = p->call->inputs[PRODUCT_RESIDUAL].data;
    int64_t at = row * p->columns + columns.first;
    Vector y = sum_each(sums);
    if (bias)
        y += load_part(bias + columns.first, columns.count);
    if (residual)
        y += load_part(residual + at, columns.count);
    store_part((Real *)p->call->outputs->data + at, y, columns.count);
}

/* An item is a vector of columns in a group of rows. */
static void multiply_items(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Rowwise *p = job;
    int64_t strips = ceil_div(p->columns, WIDTH);
    RowSums sums;
    if (p->columns % WIDTH)
        memset(sums, 0, sizeof sums);
    for (int64_t item = first; item < end; item++) {
        Span rows = span_piece(p->rows, ROW_GROUP, item / strips);
        Span columns = span_piece(p->columns, WIDTH, item % strips);
        for (int64_t row = rows.first, left = rows.count; left;) {
            int height = left >= p->height ? p->height : 1;
            (height > 1 ? p->tall : p->one)(sums, p, row, columns);
            for (int r = 0; r < height; r++, left--)
                finish_row(p, sums[r], row++, columns);
        }
    }
}

void rowwise_run(const Rowwise *p)
{
    pool_run_ranges(p->call->pool, ceil_div(p->rows, ROW_GROUP) * ceil_div(p->columns, WIDTH),
                    min_i64(p->rows, ROW_GROUP) * p->depth * WIDTH / ROWWISE_COLUMNS,
                    multiply_items, p);
}

#if VARIANT_IS(float64)
const Kernel KERNELS(rowwise)[] = {{0}};
#else

/* As many as leave registers for the weights. */
enum { TALL = TILE_VECTORS == 4 ? TILE_ROWS : 2 };

INLINE Vector load_weights(const char *source, int64_t room, bool is_half)
{
    if (!is_half)
        return load_part((const Real *)source, room);
    if (room >= WIDTH)
        return load_bfloat16((const uint16_t *)source);
    uint16_t halves[WIDTH] = {0};
    memcpy(halves, source, (size_t)room * sizeof *halves);
    return load_bfloat16(halves);
}

typedef struct {
    const Real *x;
    int64_t depth;
    uintptr_t ahead;
    const char *weights[ROWWISE_COLUMNS];
    Vector sums[TALL][ROWWISE_COLUMNS];
} Tile;

INLINE void add_step(Tile *tile, int64_t k, int64_t room, int rows, bool is_half)
{
    Vector weights[ROWWISE_COLUMNS];
    UNROLL
    for (int c = 0; c < ROWWISE_COLUMNS; c++) {
        const char *source = tile->weights[c] + k * (is_half ? 2 : 4);
        if (rows == 1)
            prefetch((uintptr_t)source + tile->ahead);
        weights[c] = load_weights(source, room, is_half);
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
        Vector x = load_part(tile->x + r * tile->depth + k, room);
        UNROLL
        for (int c = 0; c < ROWWISE_COLUMNS; c++)
            tile->sums[r][c] = multiply_add(x, weights[c], tile->sums[r][c]);
    }
}

INLINE void multiply(RowSums sums, const Rowwise *p, int64_t row, Span columns, int rows,
                     bool is_half)
{
    const Tensor *in = p->call->inputs;
    int64_t depth = p->depth, k;
    for (int first = 0; first < columns.count; first += ROWWISE_COLUMNS) {
        Tile tile = {(const Real *)in[PRODUCT_INPUT].data + row * depth, depth, p->ahead};
        UNROLL
        for (int c = 0; c < ROWWISE_COLUMNS; c++)
            tile.weights[c] =
                (const char *)in[PRODUCT_WEIGHT].data +
                (columns.first + min_i64(first + c, columns.count - 1)) * depth * (is_half ? 2 : 4);
        for (k = 0; k + WIDTH <= depth; k += WIDTH)
            add_step(&tile, k, WIDTH, rows, is_half);
        if (k < depth)
            add_step(&tile, k, depth - k, rows, is_half);
        UNROLL
        for (int r = 0; r < rows; r++)
            UNROLL
        for (int c = 0; c < ROWWISE_COLUMNS; c++)
            sums[r][first + c] = tile.sums[r][c];
    }
}

#define TILE(name, rows, is_half)                                               \
    static void name(RowSums sums, const Rowwise *p, int64_t row, Span columns) \
    {                                                                           \
        multiply(sums, p, row, columns, rows, is_half);                         \
    }
TILE(one_by_floats, 1, false)
TILE(tall_by_floats, TALL, false)
TILE(one_by_halves, 1, true)
TILE(tall_by_halves, TALL, true)

static void run_rowwise(const Call *call)
{
    bool is_half = call->inputs[PRODUCT_WEIGHT].dtype == DTYPE_BFLOAT16;
    Rowwise p = rowwise_of(call);
    p.one = is_half ? one_by_halves : one_by_floats;
    p.tall = is_half ? tall_by_halves : tall_by_floats;
    p.height = TALL;
    rowwise_run(&p);
}

const Kernel KERNELS(rowwise)[] = {
    {KERNEL(rowwise_matmul, run_rowwise),
     NULL,
     {CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS},
     {CONTIGUOUS}},
    {0},
};
#endif
