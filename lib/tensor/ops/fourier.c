/* The shape rule of Fourier transforms. */
#include "tensor/ops/fourier.h"

#include "tensor/ops/rule.h"

#include <math.h>

Dim fft_length(const FftAttributes *a, Dim points)
{
    return a->kind == FFT_TO_REAL ? dim_add(dim_add(points, points), dim_of(a->odd - 2)) : points;
}

double fft_scale(const FftAttributes *a, int64_t length)
{
    double n = (double)length;
    return a->divisor == FFT_BY_LENGTH ? 1 / n : a->divisor == FFT_BY_ROOT ? 1 / sqrt(n) : 1;
}

static bool infer_fft(Inference *inference)
{
    const FftAttributes *a = inference->attributes;
    const Type *x = inference->inputs[0];
    if (!expect_rank(inference, x, "its input", 2, MAX_RANK))
        return false;
    if (x->dtype != DTYPE_FLOAT32 && x->dtype != DTYPE_FLOAT64)
        return rule_refuse(inference, "its input must be float32 or float64");
    Shape shape = x->shape;
    Dim *points = &shape.dims[shape.rank - 2], *parts = points + 1, n = fft_length(a, *points);
    int wanted = a->kind == FFT_FROM_REAL ? 1 : 2;
    if (!may_equal(inference, *parts, dim_of(wanted)))
        return rule_refuse(inference, "the last axis of %s must be %d", rule_show(inference, x),
                           wanted);
    if (!may_be_at_most(inference, dim_of(1), n))
        return rule_refuse(inference, "%s has too few points to transform",
                           rule_show(inference, x));
    *points = a->kind == FFT_FROM_REAL ? dim_add(dim_floor_div(n, dim_of(2)), dim_of(1)) : n;
    *parts = dim_of(a->kind == FFT_TO_REAL ? 1 : 2);
    return rule_give(inference, x->dtype, shape);
}

static const char *const kinds[] = {"forward", "backward", "from_real", "to_real", NULL};
static const char *const divisors[] = {"one", "root", "length", NULL};

const Op op_fft = {
    "fft",
    .version = 1,
    INPUTS(1, 1),
    ATTRIBUTES(FftAttributes, CHOICE(FftAttributes, kind, kinds),
               CHOICE(FftAttributes, divisor, divisors), FIELD(FftAttributes, odd, BOOL)),
    .infer = infer_fft,
    .specialty = "a Fourier transform",
};
