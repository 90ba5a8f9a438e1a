/* Takes a block's sums a tile at a time, in registers. */
#include "tensor/cpu/integer/block.h"

#define EACH_SUM                   \
    UNROLL                         \
    for (int r = 0; r < rows; r++) \
        UNROLL                     \
    for (int v = 0; v < vectors; v++)

INLINE Mask splat_quad(const uint8_t *source)
{
    int32_t quad;
    memcpy(&quad, source, sizeof quad);
    return splat_lanes(quad);
}

INLINE void sum_tile(Block *block, int row, int column, int rows, int vectors, bool is_diagonal)
{
    Mask sums[SUM_ROWS][SUM_VECTORS];
    EACH_SUM sums[r][v] = (Mask){0};
    const uint8_t *a[SUM_ROWS];
    UNROLL
    for (int r = 0; r < rows; r++)
        a[r] = block->a + block->rows[row + r].a + (is_diagonal ? column : 0);
    int64_t panel_stride = block->panel_stride;
    const int32_t *b = block->b + column / PANEL_WIDTH * panel_stride;
    Lookahead ahead = block->ahead;
    for (const int64_t *run = block->runs; run < block->runs + block->run_count; run++) {
        int64_t at = *run, end = at + (is_diagonal ? 1 : block->quads) * QUAD;
        do {
            Mask lanes[SUM_VECTORS];
            UNROLL
            for (int v = 0; v < vectors; v++)
                lanes[v] = load_lanes(b + v * WIDTH / PANEL_WIDTH * panel_stride +
                                      v * WIDTH % PANEL_WIDTH);
            EACH_SUM sums[r][v] =
                is_diagonal ? add_products(sums[r][v], load_bytes(a[r] + at + (ptrdiff_t)v * WIDTH),
                                           lanes[v])
                            : add_dots(sums[r][v], splat_quad(a[r] + at), lanes[v]);
            prefetch(ahead.address);
            ahead.address += ahead.step;
            b += PANEL_WIDTH;
            at += QUAD;
            __asm__("" : "+r"(at)); /* or each row gets an index of its own */
        } while (!is_diagonal && at < end);
    }
    block->ahead.address = ahead.address;
    EACH_SUM *(Mask *)&block->sums[row + r][column + v * WIDTH] = sums[r][v];
}

/* A tile is one or more whole panels wide. */
enum { PANEL_VECTORS = PANEL_WIDTH / WIDTH, TILE_PANELS = SUM_VECTORS / PANEL_VECTORS };

#if VARIANT_IS(avx2)
#define HEIGHTS(X, panels) X(1, panels) X(2, panels) X(3, panels) X(4, panels)
#else
#define HEIGHTS(X, panels) \
    X(1, panels) X(2, panels) X(3, panels) X(4, panels) X(5, panels) X(6, panels)
#endif
#if VARIANT_IS(avx512)
#define TILE_SHAPES(X) HEIGHTS(X, 1) HEIGHTS(X, 2) HEIGHTS(X, 3) HEIGHTS(X, 4)
#else
#define TILE_SHAPES(X) HEIGHTS(X, 1)
#endif

#define DEFINE(name, is_diagonal, rows, panels)                                  \
    static void name##_##rows##_by_##panels(Block *block, int row, int column)   \
    {                                                                            \
        sum_tile(block, row, column, rows, (panels)*PANEL_VECTORS, is_diagonal); \
    }
#define X(rows, panels) DEFINE(plain, false, rows, panels) DEFINE(diagonal, true, rows, panels)
TILE_SHAPES(X)
#undef X

void block_sum(Block *block)
{
#define X(rows, panels) {plain_##rows##_by_##panels, diagonal_##rows##_by_##panels},
    static void (*const shapes[][2])(Block *, int, int) = {TILE_SHAPES(X)};
#undef X
    /* The tiles are of even height, since a very short one would waste most of its time. */
    int count = (int)ceil_div(block->row_count, SUM_ROWS);
    int least = block->row_count / count, taller = block->row_count % count;
    for (int column = 0; column < block->columns; column += TILE_PANELS * PANEL_WIDTH) {
        int panels = (int)min_i64(TILE_PANELS, ceil_div(block->columns - column, PANEL_WIDTH));
        for (int i = 0, row = 0; i < count; i++) {
            int height = least + (i < taller);
            shapes[(panels - 1) * SUM_ROWS + height - 1][block->is_diagonal](block, row, column);
            row += height;
        }
    }
}
