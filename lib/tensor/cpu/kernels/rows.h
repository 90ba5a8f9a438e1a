/* The passes over one row that softmax, cross-entropy and attention share. A returned vector holds
 * one number in all its lanes. */
#pragma once

#include "tensor/cpu/kernels/functions.h"

/* Runs the statement at each vector of a row, with `room` elements left from `i` on. */
#define EACH_VECTOR(count) for (int64_t i = 0, room = (count); room > 0; i += WIDTH, room -= WIDTH)

static inline int64_t row_length(const Tensor *tensor)
{
    return tensor->sizes[tensor->rank - 1];
}

INLINE Vector load_or(const Real *optional, int64_t at, int64_t room, Real otherwise)
{
    return optional ? load_part(optional + at, room) : splat(otherwise);
}

/* NaNs are passed over. They show in the sum. */
INLINE Vector row_largest(const Real *x, int64_t count)
{
    Vector best = splat(-INFINITY);
    EACH_VECTOR (count)
        best = larger(pad_with(load_part(x + i, room), room, -INFINITY), best);
    return largest_lane(best);
}

/* The sum of exp(x - shift), where no x is above the shift. The terms go to `powers`, unless that
 * is NULL. */
INLINE Vector row_sum_powers(Real *powers, const Real *x, Vector shift, int64_t count)
{
    Vector sum = {0};
    EACH_VECTOR (count) {
        Vector power = decay(load_part(x + i, room) - shift);
        if (powers)
            store_part(powers + i, power, room);
        sum += pad_with(power, room, 0);
    }
    return sum_lanes(sum);
}

INLINE void row_scale(Real *x, Vector factor, int64_t count)
{
    EACH_VECTOR (count)
        store_part(x + i, load_part(x + i, room) * factor, room);
}

INLINE Vector row_sum(const Real *x, int64_t count)
{
    Vector sum = {0};
    EACH_VECTOR (count)
        sum += load_part(x + i, room);
    return sum_lanes(sum);
}

INLINE Vector row_dot(const Real *a, const Real *b, int64_t count)
{
    Vector sum = {0};
    EACH_VECTOR (count)
        sum = multiply_add(load_part(a + i, room), load_part(b + i, room), sum);
    return sum_lanes(sum);
}

INLINE Real log_of(Vector x)
{
    return (Real)log((double)x[0]);
}
