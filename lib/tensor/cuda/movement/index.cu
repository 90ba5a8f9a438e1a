/* Picks rows by index, and puts them back. */
#include "tensor/cuda/movement/index.h"
#include "tensor/cuda/scalars.cuh"

struct Spot {
    int64_t outer, row, unit;
};

DEVICE int64_t divide(int64_t number, int64_t divisor, Extent extent)
{
    return number < MAX_SPAN ? extent_divide((uint32_t)number, extent) : number / divisor;
}

DEVICE Spot spot_of(const Selection &p, int64_t item)
{
    int64_t row = divide(item, p.width, p.by_width), outer = divide(row, p.count, p.by_count);
    return {outer, row - outer * p.count, item - row * p.width};
}

DEVICE int64_t offset_in_x(const Selection &p, Spot spot, int64_t index)
{
    return (spot.outer * p.size + index) * p.width + spot.unit;
}

template <typename Unit> DEVICE void select_rows(const Selection &p)
{
    EACH_ITEM (item, p.items) {
        Spot spot = spot_of(p, item);
        int64_t index = p.indices[spot.row];
        Unit unit = {};
        if (check_index(p.site, index, p.size))
            unit = ((const Unit *)p.x)[offset_in_x(p, spot, index)];
        ((Unit *)p.rows)[item] = unit;
    }
}

#define X(bytes, T, COUNT)                             \
    KERNEL(index_select_##bytes, Selection, MAX_BLOCK) \
    {                                                  \
        select_rows<Pack<T, COUNT>>(p);                \
    }
X(1, uint8_t, 1)
X(2, uint16_t, 1)
X(4, uint32_t, 1)
X(8, uint32_t, 2)
X(16, uint32_t, 4)
#undef X

/* It rounds at each step, as the CPU does. */
template <typename T> DEVICE T combine(Scalar function, T total, T next)
{
    Wide<T> a = widen(total), b = widen(next);
    return function == SCALAR_ADD       ? narrow<T>(scalar_add(a, b, b))
           : function == SCALAR_MUL     ? narrow<T>(scalar_mul(a, b, b))
           : function == SCALAR_MAXIMUM ? narrow<T>(scalar_maximum(a, b, b))
           : function == SCALAR_MINIMUM ? narrow<T>(scalar_minimum(a, b, b))
                                        : next;
}

DEVICE int64_t sorted_index(const Selection &p, int64_t at)
{
    return p.indices[p.order[at]];
}

/* Where the run of one index ends. Most runs are short, so the search starts with small steps. */
DEVICE int64_t end_of_run(const Selection &p, int64_t first, int64_t index)
{
    int64_t last = first, step = 1;
    for (; last + step < p.count && sorted_index(p, last + step) == index; step *= 2)
        last += step;
    while (step /= 2)
        if (last + step < p.count && sorted_index(p, last + step) == index)
            last += step;
    return last + 1;
}

/* The rows are taken in sorted order, and the thread at the head of a run does the whole run. */
template <typename T, int COUNT> DEVICE void place_rows(const Selection &p)
{
    enum { AHEAD = 4 }; /* loads in flight */
    using Unit = Pack<T, COUNT>;
    EACH_ITEM (item, p.items) {
        Spot spot = spot_of(p, item);
        int64_t index = sorted_index(p, spot.row);
        if ((spot.row && sorted_index(p, spot.row - 1) == index) ||
            !check_index(p.site, index, p.size))
            continue;
        const Unit *rows = (const Unit *)p.rows + (item - spot.row * p.width);
        Unit *target = (Unit *)p.x + offset_in_x(p, spot, index), total = *target;
        int64_t end = end_of_run(p, spot.row, index);
        for (int64_t at = p.function == SCALAR_COUNT ? end - 1 : spot.row; at < end; at += AHEAD) {
            Unit next[AHEAD];
#pragma unroll
            for (int i = 0; i < AHEAD; i++)
                next[i] = rows[p.order[at + i < end ? at + i : at] * p.width];
#pragma unroll
            for (int i = 0; i < AHEAD; i++)
#pragma unroll
                for (int j = 0; j < COUNT; j++)
                    if (at + i < end)
                        total.at[j] = combine(p.function, total.at[j], next[i].at[j]);
        }
        *target = total;
    }
}

#define X(name, T)                                   \
    KERNEL(index_place_##name, Selection, MAX_BLOCK) \
    {                                                \
        place_rows<T, 1>(p);                         \
    }
ALL_TYPES(X)
#undef X

#define X(name, T)                                        \
    KERNEL(index_place_wide_##name, Selection, MAX_BLOCK) \
    {                                                     \
        place_rows<T, 16 / sizeof(T)>(p);                 \
    }
FLOAT_TYPES(X)
#undef X
