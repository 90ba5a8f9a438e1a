/* Transposes blocks of memory, a square of vectors at a time. */
#include "tensor/cpu/kernels/transpose.h"

INLINE void transpose_at(const Transposition *block, int64_t i, int64_t j, int64_t rows,
                         int64_t columns)
{
    const Real *source = (const Real *)block->source + i * block->source_step + j;
    Real *target = (Real *)block->target + j * block->target_step + i;
    int64_t source_step = block->source_step, target_step = block->target_step;
    Vector square[WIDTH];
    UNROLL
    for (int r = 0; r < WIDTH; r++)
        square[r] = r < rows ? load_part(source + r * source_step, columns) : splat(0);
    transpose_square(square);
    UNROLL
    for (int c = 0; c < WIDTH; c++)
        if (c < columns)
            store_part(target + c * target_step, square[c], rows);
}

void transpose_block(const Transposition *block)
{
    for (int64_t i = 0; i < block->rows; i += WIDTH) {
        for (int64_t j = 0; j < block->columns; j += WIDTH) {
            int64_t rows = block->rows - i, columns = block->columns - j;
            if (rows >= WIDTH && columns >= WIDTH)
                transpose_at(block, i, j, WIDTH, WIDTH);
            else if (rows >= WIDTH)
                transpose_at(block, i, j, WIDTH, columns);
            else
                transpose_at(block, i, j, rows, columns);
        }
    }
}
