/* Matmul by weights that have a scale for each block of the depth. See kernels/rowwise.h.
 *
 * A step takes one vector of a weight's bytes. Each lane lies within a block, so its sum has one
 * scale; the lanes are added up last. The weights are made unsigned by an offset, whose effect is
 * known from the input alone and is where each sum starts. */
#include "tensor/cpu/integer/families.h"
#include "tensor/cpu/kernels/rowwise.h"

enum { NIBBLE_OFFSET = 8, BYTE_OFFSET = 128, LARGEST_LEVEL = 127, LONGEST_INPUT_BLOCK = 32 };

/* How a row is cut. */
typedef struct {
    int64_t size, count;
    int lane_shift; /* a block has 2 to this power of lanes */
} Blocks;

/* What one row of the input brings to a step. */
typedef struct {
    Mask even, odd; /* meet a byte's low and high nibbles; a whole byte meets the first */
    Mask start;
    Vector scale;
} Operand;

typedef struct {
    Rowwise frame;
    Operand *operands; /* [rows, steps] */
    Blocks of_input, of_weight;
    int64_t lanes, steps; /* of a row of the weight */
    bool nibbles;
} Grouped;

static Blocks blocks_of(int64_t size, int64_t depth, int64_t lanes)
{
    return (Blocks){size, ceil_div(depth, size),
                    __builtin_ctzll((uint64_t)(size / (depth / lanes)))};
}

static Grouped describe(const Call *call)
{
    const QuantizeAttributes *along = call->attributes;
    Rowwise frame = rowwise_of(call);
    int64_t depth = frame.depth, lanes = call->inputs[PRODUCT_WEIGHT].sizes[1] / QUAD;
    return (Grouped){frame,
                     call->workspace,
                     blocks_of(min_i64(along->block, LONGEST_INPUT_BLOCK), depth, lanes),
                     blocks_of(along->block, depth, lanes),
                     lanes,
                     ceil_div(lanes, WIDTH),
                     along->nibbles};
}

/* The scale of each lane of a step, from those of a row's blocks. */
INLINE Vector step_scales(Blocks blocks, const float *scales, int64_t step)
{
    int64_t first = step * WIDTH >> blocks.lane_shift;
    if (1 << blocks.lane_shift >= WIDTH)
        return splat(scales[first]);
    return pick_lanes(load_part(scales + first, blocks.count - first),
                      lane_numbers() >> blocks.lane_shift);
}

/* ---- Rounding the input ---- */

/* Gives the scale, which is NaN if a number is not finite. */
static float round_block(uint8_t *levels, const float *x, int64_t count)
{
    Vector largest = {0}, poison = {0};
    for (int64_t i = 0; i < count; i += WIDTH) {
        Vector some = load_part(x + i, count - i);
        largest = larger(larger(some, -some), largest);
        poison += some * 0;
    }
    largest = largest_lane(largest);
    Vector inverse = LARGEST_LEVEL / larger(largest, splat(0x1p-100f));
    for (int64_t i = 0; i < count; i += WIDTH)
        store_some_bytes(levels + i, nearest(load_part(x + i, count - i) * inverse) & UINT8_MAX,
                         count - i);
    return (largest / LARGEST_LEVEL + sum_lanes(poison))[0];
}

static void part_neighbours(uint8_t *restrict even, uint8_t *restrict odd,
                            const uint8_t *restrict levels)
{
    for (ptrdiff_t i = 0; i < VECTOR_BYTES; i++) {
        even[i] = levels[2 * i];
        odd[i] = levels[2 * i + 1];
    }
}

static void round_rows(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Grouped *g = job;
    int64_t step_depth = g->nibbles ? 2 * VECTOR_BYTES : VECTOR_BYTES;
    uint8_t *levels = memset(worker->scratch, 0, (size_t)(g->steps * step_depth));
    float *scales = (float *)(levels + g->steps * step_depth);
    const Mask ones = splat_lanes(0x01010101);
    for (int64_t row = first; row < end; row++) {
        const float *x = tensor_at(&g->frame.call->inputs[PRODUCT_INPUT], row * g->frame.depth);
        for (int64_t i = 0; i < g->of_input.count; i++) {
            Span block = span_piece(g->frame.depth, g->of_input.size, i);
            scales[i] = round_block(levels + block.first, x + block.first, block.count);
        }
        for (int64_t step = 0; step < g->steps; step++) {
            Operand *o = &g->operands[row * g->steps + step];
            *o = (Operand){load_lanes(levels + step * step_depth),
                           .scale = step_scales(g->of_input, scales, step)};
            if (g->nibbles)
                part_neighbours((uint8_t *)&o->even, (uint8_t *)&o->odd,
                                levels + step * step_depth);
            o->start = add_small_dots(add_small_dots((Mask){0}, ones, o->even), ones, o->odd) *
                       (g->nibbles ? -NIBBLE_OFFSET : UNSIGNED_OFFSET - BYTE_OFFSET);
        }
    }
}

/* ---- Multiplying ---- */

typedef struct {
    const Operand *operands;
    const uint8_t *weights[GROUPED_COLUMNS];
    const float *scales[GROUPED_COLUMNS];
} Tile;

INLINE void add_step(Vector sums[][GROUPED_COLUMNS], const Grouped *g, const Tile *tile,
                     int64_t step, int64_t room, int rows, bool nibbles)
{
    UNROLL
    for (int c = 0; c < GROUPED_COLUMNS; c++) {
        const uint8_t *source = tile->weights[c] + step * VECTOR_BYTES;
        prefetch((uintptr_t)source + g->frame.ahead);
        Quads bytes = (Quads)load_some_lanes(source, room) ^ (nibbles ? 0x88888888 : 0x80808080);
        Mask low = (Mask)(bytes & 0x0f0f0f0f), high = (Mask)(bytes >> 4 & 0x0f0f0f0f);
        Vector scale = step_scales(g->of_weight, tile->scales[c], step);
        UNROLL
        for (int r = 0; r < rows; r++) {
            const Operand *o = &tile->operands[r * g->steps + step];
            Mask dots = nibbles
                            ? add_small_dots(add_small_dots(o->start, low, o->even), high, o->odd)
                            : add_dots(o->start, (Mask)bytes, o->even);
            sums[r][c] = multiply_add(as_floats(dots), scale * o->scale, sums[r][c]);
        }
    }
}

INLINE void multiply(RowSums all, const Grouped *shared, int64_t row, Span columns, int rows,
                     bool nibbles)
{
    const Grouped g = *shared;
    const uint8_t *weights = g.frame.call->inputs[PRODUCT_WEIGHT].data;
    const float *scales = g.frame.call->inputs[GROUPED_SCALE].data;
    Tile tile = {g.operands + row * g.steps};
    for (int first = 0; first < columns.count; first += GROUPED_COLUMNS) {
        UNROLL
        for (int c = 0; c < GROUPED_COLUMNS; c++) {
            int64_t column = columns.first + min_i64(first + c, columns.count - 1);
            tile.weights[c] = weights + column * g.lanes * QUAD;
            tile.scales[c] = scales + column * g.of_weight.count;
        }
        for (int64_t i = 0; i < GROUPED_COLUMNS * g.of_weight.count;
             i += BUFFER_ALIGNMENT / sizeof *scales)
            prefetch(address_of(tile.scales[0], WIDTH * g.of_weight.count + i));
        Vector sums[GROUPED_ROWS][GROUPED_COLUMNS] = {0};
        for (int64_t step = 0; step < g.lanes / WIDTH; step++)
            add_step(sums, &g, &tile, step, WIDTH, rows, nibbles);
        if (g.lanes % WIDTH)
            add_step(sums, &g, &tile, g.steps - 1, g.lanes % WIDTH, rows, nibbles);
        UNROLL
        for (int i = 0; i < rows * GROUPED_COLUMNS; i++)
            all[i / GROUPED_COLUMNS][first + i % GROUPED_COLUMNS] =
                sums[i / GROUPED_COLUMNS][i % GROUPED_COLUMNS];
    }
}

#define TILE(name, rows, nibbles)                                               \
    static void name(RowSums sums, const Rowwise *p, int64_t row, Span columns) \
    {                                                                           \
        multiply(sums, (const Grouped *)p, row, columns, rows, nibbles);        \
    }
TILE(one_by_bytes, 1, false)
TILE(tall_by_bytes, GROUPED_ROWS, false)
TILE(one_by_nibbles, 1, true)
TILE(tall_by_nibbles, GROUPED_ROWS, true)

static size_t grouped_workspace(const Call *call)
{
    Grouped g = describe(call);
    return (size_t)(g.frame.rows * g.steps) * sizeof(Operand);
}

static void run_grouped(const Call *call)
{
    Grouped g = describe(call);
    pool_run_ranges(call->pool, g.frame.rows, g.frame.depth, round_rows, &g);
    g.frame.one = g.nibbles ? one_by_nibbles : one_by_bytes;
    g.frame.tall = g.nibbles ? tall_by_nibbles : tall_by_bytes;
    g.frame.height = GROUPED_ROWS;
    rowwise_run(&g.frame);
}

const Kernel KERNELS(grouped)[] = {
    {KERNEL(grouped_matmul, run_grouped),
     grouped_workspace,
     {CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS},
     {CONTIGUOUS}},
    {0},
};
