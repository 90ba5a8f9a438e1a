/* Matmul and convolution of bytes, cut into blocks. As in the product of floats, a convolution's
 * rows are its output's pixels, and it reads a padded image in place. */
#include "tensor/cpu/integer/block.h"
#include "tensor/cpu/integer/families.h"
#include "tensor/cpu/padding.h"

enum { PRODUCTS_AN_ELEMENT = 64 }; /* that take as long as touching one */

typedef struct {
    const Call *call;
    const uint8_t *a;
    Nest rows;
    int64_t runs[MAX_RUNS];
    int64_t groups, channels, columns; /* the last two of one group */
    int64_t row_count, row_blocks, strips;
    bool by_columns; /* neighbouring blocks share their columns, and not their rows */
} Product;

/* The weights come from far away, so each block fetches the next strip's, or its share of them. */
static Lookahead next_strip(const Product *p, const Block *block, Span rows)
{
    int64_t size = BLOCK_COLUMNS / PANEL_WIDTH * block->panel_stride * QUAD;
    int64_t all = p->by_columns ? p->row_count : max_i64(rows.count, 1),
            before = p->by_columns ? rows.first : 0;
    int64_t tiles = ceil_div(all, SUM_ROWS) * (BLOCK_COLUMNS / (SUM_VECTORS * WIDTH));
    return (Lookahead){(uintptr_t)block->b + (uintptr_t)(size + size * before / all),
                       (uintptr_t)min_i64(ceil_div(BLOCK_COLUMNS * QUAD, tiles), BUFFER_ALIGNMENT)};
}

static void run_blocks(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Product *p = job;
    const Tensor *weight = &p->call->inputs[INTEGER_WEIGHT];
    Block *block = worker->scratch;
    block->runs = p->runs;
    block->run_count = weight->sizes[2];
    block->quads = weight->sizes[3];
    block->panel_stride = block->run_count * block->quads * PANEL_WIDTH;
    block->is_diagonal = ((const IntegerAttributes *)p->call->attributes)->depthwise;
    int64_t strips = p->groups * p->strips, listed = -1;
    Span rows = {0};
    for (int64_t item = first; item < end; item++) {
        int64_t strip = p->by_columns ? item / p->row_blocks : item % strips;
        int64_t row_block = p->by_columns ? item % p->row_blocks : item / strips;
        if (row_block != listed) {
            rows = span_share((Span){0, p->row_count}, SUM_ROWS, row_block, p->row_blocks);
            nest_list_turns(&p->rows, rows, block->rows);
            listed = row_block;
        }
        int64_t group = strip / p->strips;
        Span columns = span_piece(p->columns, BLOCK_COLUMNS, strip % p->strips);
        block->a = p->a + (block->is_diagonal ? columns.first : group * p->channels);
        block->b = (const int32_t *)weight->data +
                   (group * weight->sizes[1] + columns.first / PANEL_WIDTH) * block->panel_stride;
        block->row_count = (int)rows.count;
        block->columns = (int)columns.count;
        block->ahead = next_strip(p, block, rows);
        block_sum(block);
        block_finish(block, p->call, group * p->columns + columns.first);
    }
}

static void run_product(Product *p)
{
    const Tensor *weight = &p->call->inputs[INTEGER_WEIGHT];
    int threads = pool_size(p->call->pool);
    p->row_count = nest_turns(&p->rows);
    p->strips = ceil_div(p->columns, BLOCK_COLUMNS);
    p->by_columns = p->columns > p->row_count && p->strips >= threads;
    p->row_blocks = ceil_div(p->row_count, BLOCK_ROWS);
    if (!p->by_columns) /* They should come out even over the threads. */
        p->row_blocks = min_i64(round_up(p->row_blocks, threads), ceil_div(p->row_count, SUM_ROWS));
    int64_t results = p->row_count / p->row_blocks * p->columns / p->strips;
    int64_t depth = weight->sizes[2] * weight->sizes[3] * QUAD;
    pool_run_ranges(p->call->pool, p->groups * p->strips * p->row_blocks,
                    results + (results + BLOCK_COLUMNS * SUM_ROWS) * depth / PRODUCTS_AN_ELEMENT,
                    run_blocks, p);
}

static int64_t zero_step(const Call *call)
{
    return call->inputs[INTEGER_ZERO].rank > 0;
}

/* ---- Matmul ---- */

/* The rows, as images of one pixel. */
static Padding matmul_input(const Call *call)
{
    const Tensor *x = &call->inputs[INTEGER_INPUT];
    int64_t depth = x->sizes[x->rank - 1];
    return padding_measure((Padding){
        x->data, tensor_count(x) / depth, depth, 1, {1, 1, 1}, .slack = -depth & (QUAD - 1)});
}

static size_t matmul_workspace(const Call *call)
{
    Padding x = matmul_input(call);
    return padding_size(&x);
}

static void run_matmul(const Call *call)
{
    Padding x = matmul_input(call);
    Product p;
    p.call = call;
    p.a = padding_apply(&x, call);
    p.groups = 1;
    p.channels = x.channels;
    p.columns = call->inputs[INTEGER_SUMS].sizes[1];
    p.runs[0] = 0;
    p.rows = (Nest){1, {{x.batch, {x.channels, zero_step(call), p.columns}}}};
    run_product(&p);
}

/* ---- Convolution ---- */

static Geometry conv_geometry(const Call *call)
{
    return geometry_of(&((const IntegerAttributes *)call->attributes)->window, call->inputs,
                       call->outputs);
}

static Padding conv_input(const Call *call, const Geometry *geometry)
{
    const IntegerAttributes *conv = call->attributes;
    Padding x = padding_for_window(&call->inputs[INTEGER_INPUT], geometry);
    x.fill = call->inputs[INTEGER_ZERO].data;
    x.fill_step = zero_step(call);
    bool is_ragged = conv->depthwise ? x.channels % PANEL_WIDTH : x.channels / conv->groups % QUAD;
    x.slack = is_ragged ? PANEL_WIDTH : 0;
    return x;
}

static size_t conv_workspace(const Call *call)
{
    Geometry geometry = conv_geometry(call);
    Padding x = conv_input(call, &geometry);
    return padding_size(&x);
}

static void run_conv(const Call *call)
{
    const IntegerAttributes *conv = call->attributes;
    Geometry geometry = conv_geometry(call);
    Padding x = conv_input(call, &geometry), y = padding_of(call->outputs);
    Product p;
    p.call = call;
    p.a = padding_apply(&x, call);
    p.groups = conv->depthwise ? 1 : conv->groups;
    p.channels = x.channels / p.groups;
    p.columns = y.channels / p.groups;
    p.rows = (Nest){0};
    nest_add(&p.rows, x.batch, (Offsets){x.sample_step, zero_step(call), y.sample_step});
    Nest window = {0};
    for (int i = 0; i < MAX_SPATIAL_RANK; i++) {
        const Axis *axis = &geometry.axes[i];
        nest_add(&p.rows, axis->output, (Offsets){.a = axis->stride * x.steps[i], .c = y.steps[i]});
        if (i < MAX_SPATIAL_RANK - 1 || !runs_span_window(&conv->window, conv->groups))
            nest_add(&window, axis->size, (Offsets){axis->dilation * x.steps[i]});
    }
    for (int64_t run = 0, count = nest_turns(&window); run < count; run++)
        p.runs[run] = nest_locate(&window, run).a;
    run_product(&p);
}

#define INTEGER_LAYOUTS(layout)                                                               \
    {layout, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, layout}, \
    {                                                                                         \
        layout                                                                                \
    }

const Kernel KERNELS(integer_product)[] = {
    {KERNEL(integer_matmul, run_matmul), matmul_workspace, INTEGER_LAYOUTS(CONTIGUOUS),
     .talents = TALENT_RELU},
    {KERNEL(integer_conv, run_conv), conv_workspace, INTEGER_LAYOUTS(CHANNELS_LAST),
     .talents = TALENT_RELU},
    {0},
};
