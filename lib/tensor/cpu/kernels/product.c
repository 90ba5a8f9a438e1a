/* Cuts a product into tasks, and each task into blocks that suit the caches. */
#include "tensor/cpu/kernels/product.h"

#include "tensor/cpu/kernels/transpose.h"

enum {
    STRIP = 64,     /* columns are dealt out in whole strips, where there are enough */
    ROW_GROUP = 48, /* whole tiles, and whole panels when a is packed */
    MAX_DEPTH = B_BLOCK / STRIP,
    MAX_PACKED_DEPTH = A_BLOCK / ROW_GROUP,
    FAR_STEP = 256, /* steps as long as this crowd a few of a cache's sets */
    FEW_ROWS = 24,  /* too few to repay packing b */
    ROWS_AHEAD = 8, /* prefetched while packing, as the processor does not follow long steps */
    LONG_DEPTH = 256,
    LEAST_TASK_ROWS = 40,
    PART_DEPTH = 2048,
    PART_ELEMENTS = 1 << 20,
    MAX_PARTS = 64,
    LEAST_TASK_WORK = 1 << 17, /* multiply-adds */
};

Matrix pack_matrix(Real *panels, int64_t panel_stride, Matrix source, int64_t rows, int64_t columns)
{
    int64_t whole = source.column_step == 1 ? columns / PANEL_WIDTH : 0;
    for (int64_t k = 0; whole && k < rows; k++)
        for (int64_t p = 0; p < whole; p++) {
            const Real *line = source.data + k * source.row_step + p * PANEL_WIDTH;
            prefetch(address_of(line, ROWS_AHEAD * source.row_step));
            memcpy(panels + p * panel_stride + k * PANEL_WIDTH, line, PANEL_WIDTH * sizeof(Real));
        }
    for (int64_t first = whole * PANEL_WIDTH; first < columns; first += PANEL_WIDTH) {
        Real *panel = panels + first / PANEL_WIDTH * panel_stride;
        const Real *from = source.data + first * source.column_step;
        int64_t width = min_i64(PANEL_WIDTH, columns - first);
        if (width < PANEL_WIDTH)
            memset(panel, 0, (size_t)rows * PANEL_WIDTH * sizeof(Real));
        if (source.row_step == 1)
            transpose_block(
                &(Transposition){panel, from, PANEL_WIDTH, source.column_step, width, rows});
        for (int64_t k = 0; source.row_step != 1 && k < rows; k++)
            for (int64_t j = 0; j < width; j++)
                panel[k * PANEL_WIDTH + j] = from[k * source.row_step + j * source.column_step];
    }
    return (Matrix){panels, PANEL_WIDTH, 1, panel_stride};
}

typedef struct {
    const Product *product;
    int64_t rows, depth, parts;
    bool packs_a, packs_b;
    int64_t max_depth, max_columns; /* of a block of b */
    int64_t row_unit, row_tasks, column_tasks;
    bool by_columns; /* neighbouring tasks share their columns, and not their rows */
} Blocking;

static Blocking choose_blocks(const Product *p)
{
    Blocking b = {p, nest_turns(&p->rows), nest_turns(&p->depth), max_i64(p->parts, 1)};
    Level row = nest_innermost(&p->rows), step = nest_innermost(&p->depth);
    b.packs_a = !p->panel_stride && p->factors != FACTORS_DIAGONAL && row.step.a == 1 &&
                step.step.a >= FAR_STEP && p->columns > STRIP && b.rows > FEW_ROWS &&
                (p->rows.count == 1 || row.size % PANEL_WIDTH == 0);
    bool usable = p->column_step == 1 && p->columns % WIDTH == 0;
    b.packs_b = b.packs_a ||
                (!p->panel_stride && !(usable && (b.rows <= FEW_ROWS || step.step.b <= STRIP)));
    b.max_depth = b.packs_a ? MAX_PACKED_DEPTH : MAX_DEPTH;
    int64_t depth = max_i64(ceil_div(b.depth, b.parts), 1);
    b.max_depth = ceil_div(depth, ceil_div(depth, b.max_depth));
    b.max_columns = B_BLOCK / b.max_depth / STRIP * STRIP;
    b.row_unit = b.packs_a ? PANEL_WIDTH : 1;
    b.row_tasks = b.column_tasks = 1;
    return b;
}

/* Each task packs its own blocks, so tasks are made small only while that is cheap or needed. */
static void choose_tasks(Blocking *b, int threads)
{
    const Product *p = b->product;
    int64_t others = nest_turns(&p->batch) * b->parts, strips = ceil_div(p->columns, STRIP);
    double work =
        (double)others * (double)b->rows * (double)p->columns * (double)max_i64(b->depth, 16);
    int64_t worthwhile = (int64_t)fmin(work / LEAST_TASK_WORK, 8.0 * threads);
    int64_t needed = ceil_div(min_i64(worthwhile, threads), others),
            wanted = ceil_div(worthwhile, others);
    if (threads == 1 || wanted <= 1)
        return;
    /* A large weight is read once, by the worker that has its strip. The tasks are small, so that
     * one that is ahead can take over the last of another's. */
    b->by_columns =
        p->panel_stride && b->depth >= LONG_DEPTH && p->columns > b->rows && strips >= threads;
    if (b->by_columns) {
        int64_t most = (int64_t)fmin(work / (double)others / LEAST_TASK_WORK, 16.0 * threads);
        b->column_tasks = most >= strips / 2 ? strips : round_up(most, threads);
        b->row_tasks = max_i64(1, min_i64(most / strips, b->rows / LEAST_TASK_ROWS));
        b->row_unit = TILE_ROWS;
        return;
    }
    b->row_tasks = max_i64(1, min_i64(wanted, b->rows / (b->packs_b ? 512 : 96)));
    b->column_tasks = min_i64(ceil_div(wanted, b->row_tasks),
                              b->packs_a ? ceil_div(p->columns, b->max_columns) : strips);
    int64_t row_units = ceil_div(b->rows, max_i64(b->row_unit, TILE_ROWS));
    /* A few tasks must come out even over the threads. */
    for (int64_t tasks; (tasks = b->row_tasks * b->column_tasks) < wanted &&
                        (tasks < needed || tasks * others % threads);) {
        if (b->row_tasks < row_units &&
            (b->rows / b->row_tasks > p->columns / b->column_tasks || b->column_tasks == strips))
            b->row_tasks++;
        else if (b->column_tasks < strips)
            b->column_tasks++;
        else
            break;
    }
}

/* One block of the product: the tile's template, with a and b as they lie. */
typedef struct {
    Tile tile;
    int64_t columns;
    NestRun runs[MAX_DEPTH];
} Block;

static void pack_b(const Product *p, Block *block, Real *panels)
{
    Tile *tile = &block->tile;
    int64_t done = 0;
    tile->panel_stride = block->tile.depth * PANEL_WIDTH;
    for (NestRun *run = block->runs; run < block->runs + tile->run_count; done += run++->length) {
        Matrix source = {tile->b + run->start.b, tile->b_step, p->column_step};
        run->start.b = done * PANEL_WIDTH;
        pack_matrix(panels + run->start.b, tile->panel_stride, source, run->length, block->columns);
    }
    tile->b = panels;
    tile->b_step = PANEL_WIDTH;
}

/* Packs a group of rows, each panel of which is contiguous in a, and points `tile` at them. */
static void pack_a(const Block *block, Offsets *rows, int count, Real *panels, Tile *tile,
                   NestRun *whole)
{
    /* Rows that are all adjacent are packed in one sweep. */
    int side = count;
    for (int first = PANEL_WIDTH; first < count; first += PANEL_WIDTH)
        side = rows[first].a == rows[0].a + first ? side : PANEL_WIDTH;
    for (int first = 0; first < count; first += side) {
        Real *panel = panels + first * block->tile.depth;
        int width = (int)min_i64(side, count - first);
        for (const NestRun *run = block->runs; run < block->runs + tile->run_count; run++) {
            Matrix source = {tile->a + rows[first].a + run->start.a, tile->a_step, 1};
            pack_matrix(panel + run->start.b, block->tile.depth * PANEL_WIDTH, source, run->length,
                        width);
        }
        for (int r = 0; r < width; r++)
            rows[first + r].a = (first + r - r % PANEL_WIDTH) * block->tile.depth + r % PANEL_WIDTH;
    }
    *whole = (NestRun){.length = block->tile.depth};
    tile->a = panels;
    tile->a_step = PANEL_WIDTH;
    tile->runs = whole;
    tile->run_count = block->tile.depth > 0;
}

static void multiply_rows(const Blocking *b, Block *block, Span span, Real *scratch)
{
    Offsets rows[ROW_GROUP];
    Tile tile = block->tile;
    NestRun whole;
    int count = (int)span.count;
    nest_list_turns(&b->product->rows, span, rows);
    if (b->packs_a)
        pack_a(block, rows, count, scratch + B_BLOCK, &tile, &whole);
    multiply_tiles(&tile, rows, count, block->columns);
    block->tile.ahead = tile.ahead;
}

/* One task's share. `at` is where its batch starts, and c is its part's. */
typedef struct {
    Offsets at;
    Real *c;
    Span rows, columns, depth;
} Portion;

/* A packed b is a weight, which is likely to come from far away. While these columns are at work,
 * the next are fetched, as they will be this task's or this worker's next. */
static Lookahead next_panels(const Blocking *b, const Portion *portion, Span columns, Span depth)
{
    const Product *p = b->product;
    int64_t panels = ceil_div(columns.count, PANEL_WIDTH);
    /* The tasks that share these columns share the fetching. */
    Span rows = portion->rows;
    int64_t all = b->by_columns ? b->rows : rows.count, before = b->by_columns ? rows.first : 0;
    int64_t next = portion->at.b + (columns.first / PANEL_WIDTH + panels) * p->panel_stride;
    int64_t done = (before * b->depth + rows.count * depth.first) * panels * PANEL_WIDTH / all;
    return look_ahead(p->b, next + done, panels * depth.count * PANEL_WIDTH,
                      (Extent){all, columns.count, depth.count});
}

static void multiply_block(const Blocking *b, const Portion *portion, Span columns, Span depth,
                           Real *scratch)
{
    const Product *p = b->product;
    Offsets at = portion->at, step = nest_innermost(&p->depth).step;
    at.b += p->panel_stride ? columns.first / PANEL_WIDTH * p->panel_stride
                            : columns.first * p->column_step;
    at.a += p->factors == FACTORS_DIAGONAL ? columns.first : 0;
    at.c += columns.first;
    Block block;
    block.columns = columns.count;
    block.tile =
        (Tile){p->a + at.a,
               p->b + at.b,
               portion->c + at.c,
               .runs = block.runs,
               .run_count = nest_list_runs(&p->depth, depth.first, depth.count, block.runs),
               .depth = depth.count,
               .a_step = step.a,
               .b_step = step.b,
               .panel_stride = p->panel_stride ? p->panel_stride : PANEL_WIDTH,
               .factors = p->factors,
               .resume = p->accumulate || depth.first > portion->depth.first};
    if (depth.first + depth.count == b->depth) {
        block.tile.finish = finish_from(p->finish, at.c);
        block.tile.finish.bias = p->finish.bias ? p->finish.bias + at.c : NULL;
    }
    block.tile.ahead =
        p->panel_stride ? next_panels(b, portion, columns, depth) : (Lookahead){(uintptr_t)scratch};
    if (b->packs_b)
        pack_b(p, &block, scratch);
    int64_t groups = ceil_div(portion->rows.count, ROW_GROUP);
    for (int64_t i = 0; i < groups; i++)
        multiply_rows(b, &block,
                      span_share(portion->rows, b->packs_a ? PANEL_WIDTH : TILE_ROWS, i, groups),
                      scratch);
}

static void multiply_portion(const Blocking *b, const Portion *portion, Real *scratch)
{
    int64_t across = ceil_div(portion->columns.count, b->max_columns);
    int64_t down = max_i64(1, ceil_div(portion->depth.count, b->max_depth));
    for (int64_t j = 0; j < across; j++)
        for (int64_t k = 0; k < down; k++)
            multiply_block(b, portion, span_share(portion->columns, STRIP, j, across),
                           span_share(portion->depth, 1, k, down), scratch);
}

static int64_t count_results(const Product *p)
{
    return nest_turns(&p->batch) * nest_turns(&p->rows) * p->columns;
}

static void run_task(const void *job, int64_t task, const Worker *worker)
{
    const Blocking *b = job;
    const Product *p = b->product;
    int64_t column_task = task / (b->by_columns ? b->row_tasks : 1) % b->column_tasks;
    int64_t row_task = task / (b->by_columns ? 1 : b->column_tasks) % b->row_tasks;
    int64_t outer = task / b->column_tasks / b->row_tasks, part = outer % b->parts;
    Portion portion = {
        .at = nest_locate(&p->batch, outer / b->parts),
        .c = part ? p->workspace + (part - 1) * count_results(p) : p->c,
        .rows = span_share((Span){0, b->rows}, b->row_unit, row_task, b->row_tasks),
        .columns = span_share((Span){0, p->columns}, STRIP, column_task, b->column_tasks),
        .depth = span_share((Span){0, b->depth}, 1, part, b->parts),
    };
    multiply_portion(b, &portion, worker->scratch);
}

static void add_range(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Parts *parts = job;
    for (int64_t part = 0; part < parts->count - 1; part++) {
        const Real *other = parts->others + part * parts->size;
        for (int64_t i = first; i < end; i += WIDTH)
            store_part(parts->sums + i,
                       load_part(parts->sums + i, end - i) + load_part(other + i, end - i),
                       end - i);
    }
}

void add_parts(const Parts *parts, Pool *pool)
{
    if (parts->count > 1)
        pool_run_ranges(pool, parts->size, parts->count, add_range, parts);
}

void product_run(const Product *product, Pool *pool)
{
    Blocking b = choose_blocks(product);
    choose_tasks(&b, pool_size(pool));
    pool_run(pool, nest_turns(&product->batch) * b.parts * b.row_tasks * b.column_tasks, run_task,
             &b);
    add_parts(&(Parts){product->c, product->workspace, count_results(product), b.parts}, pool);
}

void product_run_alone(const Product *product, const Worker *worker)
{
    Blocking b = choose_blocks(product);
    Portion all = {.c = product->c,
                   .rows = {0, b.rows},
                   .columns = {0, product->columns},
                   .depth = {0, b.depth}};
    multiply_portion(&b, &all, worker->scratch);
}

int64_t product_count_parts(const Product *product)
{
    int64_t parts =
        min_i64(nest_turns(&product->depth) / PART_DEPTH, PART_ELEMENTS / count_results(product));
    return parts < 2 ? 1 : min_i64(parts / 2 * 2, MAX_PARTS);
}

size_t product_workspace(const Product *product)
{
    return (size_t)((max_i64(product->parts, 1) - 1) * count_results(product)) * sizeof(Real);
}

Finish finish_of(const Call *call)
{
    const Tensor *in = call->inputs;
    const ProductAttributes *product = call->attributes;
    return (Finish){in[PRODUCT_BIAS].data, in[PRODUCT_RESIDUAL].data, in[PRODUCT_GATE].data,
                    product->relu, (Real)product->ceiling};
}
