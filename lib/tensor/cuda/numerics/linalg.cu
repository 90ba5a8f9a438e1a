/* Carries matrices to and from cuSOLVER's layout, checks what it does not, and swaps rows. */
#include "tensor/cuda/kernel.cuh"
#include "tensor/cuda/numerics/linalg.h"

struct Cell {
    int64_t item, row, column, part;
};

DEVICE int64_t offset_of(const Stack &s, Cell c)
{
    int64_t within = s.by_columns ? c.column * s.rows + c.row : c.row * s.columns + c.column;
    return (c.item * s.rows * s.columns + within) * s.parts + c.part;
}

DEVICE double load(const Stack &s, Cell c)
{
    int64_t at = offset_of(s, c);
    return s.is_double ? ((const double *)s.data)[at] : ((const float *)s.data)[at];
}

DEVICE void store(const Stack &s, Cell c, double x)
{
    if (s.is_double)
        ((double *)s.data)[offset_of(s, c)] = x;
    else
        ((float *)s.data)[offset_of(s, c)] = (float)x;
}

KERNEL(linalg_restack, Restacking, MAX_BLOCK)
{
    const Stack &to = p.target, &from = p.source;
    int64_t rows = to.rows < from.rows ? to.rows : from.rows, parts = to.parts;
    int64_t columns = to.columns < from.columns ? to.columns : from.columns;
    EACH_ITEM (i, p.items * rows * columns * parts) {
        Cell c = {i / parts / columns / rows, i / parts / columns % rows, i / parts % columns,
                  i % parts};
        bool is_kept = p.keep == KEEP_ALL || (p.keep == KEEP_LOWER && c.row >= c.column) ||
                       (p.keep == KEEP_UPPER && c.row <= c.column);
        bool is_one = p.keep == MAKE_IDENTITY && c.row == c.column && !c.part;
        store(to, c, is_kept ? load(from, c) : (double)is_one);
    }
}

/* Of doubles. */
KERNEL(linalg_check_finite, Inspection, MAX_BLOCK)
{
    int64_t size = (int64_t)p.matrices.rows * p.matrices.columns * p.matrices.parts;
    EACH_ITEM (i, p.items * size)
        if (!isfinite(((const double *)p.matrices.data)[i]))
            atomicCAS(&p.infos[i / size], 0, 1);
}

/* Cholesky's factor has a positive diagonal, unless a NaN got through. */
KERNEL(linalg_check_diagonal, Inspection, MAX_BLOCK)
{
    EACH_ITEM (item, p.items)
        for (int i = 0; i < p.matrices.rows && !p.infos[item]; i++)
            if (!(load(p.matrices, {item, i, i, 0}) > 0))
                p.infos[item] = i + 1;
}

KERNEL(linalg_check_pivots, Pivoting, MAX_BLOCK)
{
    EACH_ITEM (item, p.of.items) {
        const int *pivots = p.pivots + item * p.count;
        for (int i = 0; i < p.count; i++) {
            bool is_pair =
                p.paired && i + 1 < p.count && pivots[i] < 0 && pivots[i + 1] == pivots[i];
            int64_t row = is_pair ? -(int64_t)pivots[i++] : pivots[i];
            if (row < 1 || row > p.of.matrices.rows)
                p.of.infos[item] = 1;
        }
        for (int i = 0; p.paired && i < p.count; i++)
            p.paired[item * p.count + i] = pivots[i];
    }
}

/* A thread takes a column through all the swaps. */
KERNEL(linalg_swap_rows, Pivoting, MAX_BLOCK)
{
    const Stack &b = p.of.matrices;
    EACH_ITEM (i, p.of.items * b.columns * b.parts) {
        for (int step = 0; step < p.count; step++) {
            Cell here = {i / b.parts / b.columns, p.reverse ? p.count - 1 - step : step,
                         i / b.parts % b.columns, i % b.parts};
            Cell there = here;
            there.row = p.pivots[here.item * p.count + here.row] - 1;
            double held = load(b, here);
            store(b, here, load(b, there));
            store(b, there, held);
        }
    }
}
