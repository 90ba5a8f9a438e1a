/* The table of op cases. support/sample.h explains the notation, and support/trial.h what each row
 * is put through. A new op needs a row here and a function in support/reference*.c. */
#include "autograd/rules.h"
#include "graph/catalog.h"
#include "graph/control.h"
#include "graph/decompose.h"
#include "graph/traits.h"
#include "passes/passes.h"
#include "support/trial.h"
#include "support/unit.h"
#include "tensor/ops/complex.h"
#include "tensor/ops/fourier.h"
#include "tensor/ops/linalg.h"
#include "tensor/ops/lowered.h"

#include <string.h>

/* Makes D a diagonal of 9, 18, 27 and 36, with which any x is definite and has distinct values. */
#define SPREAD "N = arange(size=4); D = mul(equal(reshape(N, shape=[4,1]), N), mul(add(N, 1), 9));"
#define SPREAD_TALL SPREAD "T = slice(D, axis=1, start=0, length=3, step=1);"
#define SPREAD_WIDE SPREAD "W = slice(D, axis=0, start=0, length=3, step=1);"

/* clang-format off */
static const Case cases[] = {
    /* Each scalar function has cases made for it below. These are about broadcasting and fusing. */
    {"add(x[], x[])"},
    {"add(x[3,1,5], x[4,1])", .halves = true},
    {"mul(x[2,3,1,17], w[3,9,1])"},
    {"sub(x[0,5], x[5])"},
    {"div(1.5, p[1])"},
    {"add(x[2,1,2,1,2,1,2,3], x[1,2,1,2,1,2,1,3])"},
    {"multiply_add(x[70,300], w[300], x[70,1])", .halves = true},
    {"where(less(x[5,33], 0.25), x[33], -1.0)", .halves = true},
    {"A = p[37]; pow(A, 2); pow(A, 3); pow(A, 0.5); pow(A, -0.5); pow(A, 1); pow(A, 0); pow(2, A)"},
    {"A = x[9,31]; B = tanh(A); C = mul(B, A); B; C; exp(C); sub(C, B); neg(C); abs(B)"},
    {"A = exp(x[31]); add(A, x[9,31]); A"},
    {"A = sin(x[6,6]); add(A, permute(A, order=[1,0]))"},
    {"A = x[4,5]; A; A; relu(A); mul(A, 1)"},
    {"sigmoid(mul(exp(w[7,9]), tanh(w[9])))"},
    {"add(mul(k[5,7], x[7]), b[5,1])"},
    {"pow(add(mul(k[67], 2), 1), sub(i3[67], 3))"},
    {"A = cast(k[67], dtype=float16); cast(exp(A), dtype=float32); less(A, 0.5)"},
    {"add(x[2,3], x[4])", .refusal = "cannot broadcast [2, 3] with [4]"},
    {"where(x[3], x[3], x[3])", .refusal = "condition"},
    {"exp(x[3], x[3])", .refusal = "takes 1 operands"},

    {"A = mul(k[67], 41); cast(A, dtype=uint8); cast(A, dtype=int8); cast(A, dtype=int16)"},
    {"A = x[3,67]; cast(A, dtype=int32); cast(A, dtype=bool); cast(A, dtype=float16)", .values_only = true},
    {"A = s[67]; cast(A, dtype=bool); cast(A, dtype=float16); cast(A, dtype=bfloat16)"},
    {"cast(cast(i256[5,131], dtype=uint8), dtype=float32)"},
    {"cast(cast(x[41], dtype=float16), dtype=float32)", .values_only = true},
    {"mul(cast(k[41], dtype=bfloat16), cast(k[41], dtype=bfloat16))"},
    {"cast(mul(cast(i256[41], dtype=uint8), cast(i256[41], dtype=uint8)), dtype=int64)"},
    {"cast(add(b[41], b[41]), dtype=int64)"},
    {"cast(x[5], dtype=float64)", .values_only = true},
    {"mul(detach(x[3,4]), x[4])", .values_only = true},

    {"conv(x[1,1,2,2,2], x[1,1,1,1,1], stride=1048576, pad=1048575)", .refusal = "too large"},

    {"reduce(x[1], function=add, axes=0)"},
    {"reduce(x[1031], function=add, axes=0)", .halves = true},
    {"reduce(x[7,33], function=add, axes=1)"},
    {"reduce(x[19,1030], function=add, axes=0)", .halves = true},
    {"reduce(x[300,3], function=add, axes=1)"},
    {"reduce(x[5,6,7,9], function=add, axes=[0,2])", .halves = true},
    {"reduce(x[5,6,7,9], function=add, axes=[0,1,2,3])"},
    {"reduce(p[70001], function=add, axes=0)", .large = true},
    {"reduce(x[2300,31], function=add, axes=0)", .large = true},
    {"reduce(x[2,3,33000], function=maximum, axes=[0,2])", .large = true},
    {"reduce(x[4,0,3], function=add, axes=1); reduce(x[0,3], function=mul, axes=0)"},
    {"reduce(x[0,3], function=maximum, axes=1)"},
    {"reduce(x[5,7], function=mul, axes=1)"},
    {"reduce(mul(x[9,4], b[9,4]), function=mul, axes=1)"},
    {"A = x[6,45,5]; reduce(A, function=maximum, axes=1); reduce(A, function=minimum, axes=[0,2])"},
    {"A = n[40,37]; reduce(A, function=maximum, axes=1); reduce(A, function=minimum, axes=0)", .halves = true},
    {"reduce(n[40,37], function=add, axes=1)"},
    {"A = k[9,600]; reduce(A, function=add, axes=1); reduce(A, function=minimum, axes=0)"},
    {"reduce(b[9,3], function=maximum, axes=1); reduce(k[5,4], function=mul, axes=1)"},
    {"reduce(cast(k[3,700], dtype=float16), function=add, axes=1)"},
    {"reduce(x[3,0], function=maximum, axes=1)", .refusal = "finds no maximum"},
    {"reduce(x[3,4], function=add, axes=2)", .refusal = "dimension 2"},
    {"reduce(x[3,4], function=add, axes=[1,0])", .refusal = "ascending"},
    {"reduce(x[3,4], function=maximum, axes=[])", .refusal = "at least one dimension"},
    {"reduce(x[3,4], function=sub, axes=0)", .refusal = "cannot use sub"},

    {"reshape(x[4,3,10], shape=[2,2,5,6])"},
    {"reshape(x[1,1], shape=[]); reshape(x[0,3], shape=[5,0])"},
    {"exp(reshape(permute(x[4,3,10], order=[1,0,2]), shape=[3,8,5]))"},
    {"reshape(x[4,3], shape=[5,2])", .refusal = "cannot turn [4, 3] into [5, 2]"},
    {"expand(x[1,5,1], shape=[3,5,18])"},
    {"reshape(expand(w[1,6], shape=[4,6]), shape=[24])"},
    {"expand(x[2,5], shape=[3,5])", .refusal = "cannot turn [2, 5] into [3, 5]"},
    {"permute(x[67,131], order=[1,0])", .halves = true},
    {"permute(x[2,19,5,7], order=[0,2,3,1]); permute(b[9,70], order=[1,0])"},
    {"permute(k[3,17,18], order=[2,0,1])"},
    {"permute(x[2,3], order=[1,1])", .refusal = "each dimension"},
    {"slice(x[5,9], axis=1, start=2, length=4, step=1)"},
    {"slice(x[9,5], axis=0, start=7, length=3, step=-3)", .halves = true},
    {"slice(x[5,9], axis=1, start=9, length=0, step=1)"},
    {"A = x[3,12]; mul(slice(A, axis=1, start=0, length=4, step=1), "
     "slice(A, axis=1, start=6, length=4, step=1)); slice(A, axis=1, start=2, length=9, step=1); "
     "slice(A, axis=0, start=1, length=1, step=1)"},
    {"slice(x[5], axis=0, start=3, length=3, step=1)", .refusal = "out of range"},
    {"slice(x[5], axis=0, start=0, length=1, step=0)", .refusal = "steps of 0"},
    {"concat(x[2,3,5], w[2,1,5], x[2,0,5], exp(x[2,18,5]), axis=1)", .halves = true},
    {"A = x[40,70]; concat(A, A, axis=0); concat(k[3], k[2], axis=0)"},
    {"concat(x[2,3], x[4,5], axis=0)", .refusal = "next part"},
    {"size(size=7); arange(size=0); mul(arange(size=19), x[19])"},
    {"arange(size=-1)", .refusal = "cannot make"},

    {"index_select(w[11,7], i11[3,9], axis=0)", .halves = true},
    {"index_select(x[3,5,131], i5[40], axis=1)"},
    {"index_select(x[4,6], i6[], axis=1); index_select(x[4,6], i4[0], axis=0)"},
    {"index_select(b[9,3], i9[20], axis=0)"},
    {"index_select(x[4,6], add(i2[3], 4), axis=0)", .refusal = "must lie from 0 to 3"},
    {"index_select(x[4,6], sub(i1[3], 1), axis=0)", .refusal = "index -1 is out of range"},
    {"index_select(x[4,6], x[3], axis=0)", .refusal = "indices"},
    {"index_add(x[3,5,131], i5[2,9], x[3,2,9,131], axis=1)"},
    {"index_add(k[5], i5[12], k[12], axis=0); index_add(x[5,2], i5[0], x[0,2], axis=0)"},
    {"index_add(cast(k[5], dtype=int16), i5[12], cast(k[12], dtype=int16), axis=0)"},
    {"sparse_matmul(x[40], x[5,83], i7[40], i5[40], height=9)", .halves = true},
    {"sparse_matmul(x[4], x[5,1], arange(size=4), i5[4], height=6); sparse_matmul(x[0], x[5,3], i5[0], i5[0], height=2)"},
    {"sparse_matmul(x[2], x[5,3], i1[2], add(i1[2], 5), height=2)", .refusal = "index 5 is out of range"},
    {"sparse_matmul(x[2], x[5,3], add(i1[2], 2), i5[2], height=2)", .refusal = "index 2 is out of range"},
    {"index_put(x[3,5,131], i5[1], x[3,1,131], axis=1)", .halves = true},
    {"index_put(x[5,3], i5[2,9], x[2,9,3], axis=0); index_put(b[5], i5[7], b[7], axis=0)", .values_only = true},
    {"index_reduce(x[3,5,7], i5[9], x[3,9,7], axis=1, function=maximum)"},
    {"index_reduce(mul(x[5,4], b[5,4]), i5[6], mul(x[6,4], b[6,4]), axis=0, function=mul)"},
    {"index_reduce(x[5], i5[2], x[2], axis=0, function=sub)", .refusal = "cannot use sub"},
    {SPREAD "lu(add(x[3,4,4], slice(D, axis=0, start=3, length=4, step=-1)))", .lapack = true},
    {SPREAD_TALL "lu(add(x[2,4,3], T)); qr(add(x[2,4,3], T))", .lapack = true},
    {SPREAD_WIDE "lu(add(x[3,4], W)); qr(add(x[3,4], W))", .lapack = true},
    {SPREAD_TALL "geqrf(detach(add(x[2,4,3], T))); qr(detach(add(x[4,3], T)), full=1)", .lapack = true, .values_only = true},
    {"P = cast(add(i5[3,4], 1), dtype=int32); swap_rows(x[3,5,2], P); swap_rows(x[3,5,2], P, reverse=1)", .lapack = true},
    {SPREAD "A = add(x[3,4,4], D); solve_triangular(A, x[3,4,2]); solve_triangular(A, x[3,4,5], upper=1)", .lapack = true},
    {"solve_triangular(x[3,3], x[3,2], unit=1); solve_triangular(x[3,3], x[3,1], upper=1, unit=1)", .lapack = true},
    {SPREAD "A = add(x[3,4,4], D); cholesky(add(A, permute(A, order=[0,2,1])), checked=1)", .lapack = true},
    {SPREAD "A = detach(add(x[4,4], D)); ldl(A); ldl_solve(A, detach(x[4,2]), cast(add(N, 1), dtype=int32))", .lapack = true, .values_only = true},
    {SPREAD "A = add(x[2,4,4], D); eigh(add(A, permute(A, order=[0,2,1])))", .lapack = true},
    {"A = eig(x[7,2,2]); reduce(mul(A, A), function=add, axes=1)", .lapack = true, .cpu_only = true},
    {SPREAD_TALL "A = add(x[2,4,3], T); svd(A); svd(permute(A, order=[0,2,1]))", .lapack = true},
    {"lu(mul(x[2,3,3], 0), checked=1)", .refusal = "at batch index 0 is singular", .lapack = true},
    {"swap_rows(x[2,2], cast(add(i2[2], 3), dtype=int32))", .refusal = "out of range", .lapack = true},
    {"cholesky(x[3,4])", .refusal = "square"},
    {"solve_triangular(x[3,3], x[4,2])", .refusal = "right-hand side"},
    {"svd(x[3,3,3], is_complex=1)", .refusal = "pairs"},

    {"argsort(k[3,300]); argsort(k[2,2,37], descending=1); argsort(b[9]); argsort(k[3,0])"},
    {"argsort(s[4,33]); argsort(s[4,33], descending=1)", .halves = true},
    {"S = cast(mul(add(i3[5], 1), 0.125), dtype=float32); X = cast(mul(k[3,5,7], 3), dtype=float32);"
     "quantize(X, S, cast(k[5], dtype=int8), axis=1); quantize(X, S, cast(i256[5], dtype=uint8), axis=1)"},
    {"quantize(cast(k[2,21], dtype=float32), cast(add(i3[2,3], 1), dtype=float32), cast(k[2,3], dtype=int8), axis=1, block=8)"},
    {"S = cast(k[3], dtype=float32); dequantize(cast(i256[3,67], dtype=uint8), S, cast(i256[3], dtype=uint8));"
     "dequantize(cast(k[67,3], dtype=int8), S, axis=1)"},
    {"dequantize(cast(i256[3,10], dtype=uint8), cast(k[3,3], dtype=float32), axis=1, block=8, nibbles=1)"},
    {"dequantize(cast(k[3,4], dtype=int8), cast(k[4], dtype=float32))", .refusal = "scale"},
    {"dequantize(k[3], cast(k[3], dtype=float32))", .refusal = "int8 or uint8"},
    {"cast(mul(i256[3,67], 0.75), dtype=uint8); cast(mul(k[67], 14.0), dtype=int8)", .values_only = true},
    {"check(less_equal(neg(p[3,5]), p[3,5]), requirement=order)"},
    {"check(x[3])", .refusal = "condition"},
    {"cumsum(p[2,3,270]); cumsum(k[5,9]); cumsum(x[2,0])"},
    {"fft(x[1,2]); fft(x[8,2], kind=backward); fft(x[19,12,2], divisor=root); fft(x[0,4,2])", .fourier = true},
    {"fft(x[5,211,2], divisor=root); fft(x[2,211,1], kind=from_real, divisor=root)", .fourier = true},
    {"fft(x[1,1], kind=from_real); fft(x[17,10,1], kind=from_real); fft(x[2,3,15,1], kind=from_real)", .fourier = true},
    {"fft(x[18,5,2], kind=to_real); fft(x[5,2], kind=to_real, odd=1, divisor=length); fft(x[1,2], kind=to_real, odd=1)", .fourier = true},
    {"A = x[3,6,17,2]; fft(permute(A, order=[0,2,1,3])); fft(permute(A, order=[1,0,2,3]))", .fourier = true},
    {"fft(permute(x[2,5,6], order=[1,2,0]), kind=backward)", .fourier = true},
    {"fft(x[4,3])", .refusal = "must be 2"},
    {"fft(x[1,2], kind=to_real)", .refusal = "too few points"},
    {"index_add(x[5], add(i1[2], 5), x[2], axis=0)", .refusal = "index 5 is out of range"},

    /* In float64 these run on OpenBLAS, which so gives a second opinion on each. */
    {"matmul(x[1,1], w[1,1])"},
    {"matmul(x[5], w[5]); matmul(x[3,5], w[5]); matmul(x[5], x[2,5,3])"},
    {"matmul(x[7,13], w[13,17])", .halves = true},
    {"matmul(x[6,16], x[16,64])", .halves = true},
    {"matmul(x[25,9], w[9,128])"},
    {"matmul(x[53,31], w[31,67])"},
    {"matmul(x[1,300], w[300,130])"},
    {"matmul(x[13,70], permute(w[35,70], order=[1,0]))"},
    {"matmul(permute(x[70,13], order=[1,0]), x[70,35])"},
    {"matmul(x[2,3,5,7], w[7,19])"},
    {"matmul(x[2,3,5,7], x[2,3,7,19])", .halves = true},
    {"matmul(x[2,1,5,7], x[3,7,4]); matmul(w[5,7], x[3,7,4])"},
    {"matmul(x[0,4], w[4,3]); matmul(x[3,4], w[4,0]); matmul(x[3,0], w[0,5])"},
    {"relu(add(matmul(x[3,0], w[0,5]), w[5]))"},
    {"matmul(n[9,11], n[11,19])"},
    {"relu(add(matmul(n[9,11], w[11,19]), n[9,19]))"},
    {"matmul(x[7,1100], w[1100,70])", .large = true},
    {"relu(add(matmul(x[7,2100], w[2100,17]), w[17]))", .large = true},
    {"matmul(x[5,4200], x[4200,19])", .large = true},
    {"matmul(x[2,3,8300], x[2,8300,5])", .large = true},
    {"matmul(permute(x[270,261], order=[1,0]), x[270,67])", .large = true},
    {"matmul(x[200,70], w[70,200])", .large = true},
    {"matmul(x[1100,20], w[20,70])", .large = true},
    {"matmul(x[3,600], w[600,200])", .large = true},
    {"add(matmul(x[9,21], w[21,37]), w[37])", .halves = true},
    {"relu(add(add(matmul(x[2,9,21], w[21,37]), w[37]), x[2,9,37]))"},
    {"relu_gradient(add(matmul(x[2,9,21], x[2,21,37]), x[2,9,37]), x[2,9,37])"},
    {"relu(add(matmul(x[3,4,5], x[3,5,6]), w[6]))"},
    {"add(matmul(x[9,5], w[5,18]), matmul(x[9,7], w[7,18]))"},
    {"A = matmul(x[9,5], w[5,9]); add(A, A); relu(A)"},
    {"A = relu(x[9,21]); add(matmul(relu(matmul(A, w[21,40])), w[40,21]), A)"},
    {"matmul(permute(x[71,67], order=[1,0]), x[71,70]); matmul(x[3,1], w[1,5])", .large = true, .halves = true},
    {"relu(add(add(matmul(x[2,9,22], w[22,37]), w[37]), x[2,9,37]))", .values_only = true, .halves = true},
    {"matmul(x[2,3], x[4,5])", .refusal = "cannot multiply [2, 3] by [4, 5]"},
    {"matmul(x[], x[4])", .refusal = "use * for a scalar"},
    {"matmul(k[2,7,33], k[33,5])"},
    {"matmul(x[2,3], k[3,5])", .refusal = "int64"},

    {"conv(x[1,1,1], w[1,1,1])"},
    {"conv(x[2,3,17], w[5,3,4], w[5], stride=3, pad=2)", .halves = true},
    {"conv(x[2,1,12,12], w[32,1,3,3], w[32])"},
    {"conv(x[2,5,9,8], w[19,5,3,3], w[19], pad=1)", .halves = true},
    {"conv(x[1,3,15,14], w[17,3,7,7], stride=2, pad=3)"},
    {"conv(x[2,18,7,7], w[67,18,1,1], stride=2)"},
    {"conv(x[2,4,9,11], w[6,4,2,3], stride=[3,2], dilation=[2,3], pad_before=[0,2], pad_after=[3,1])"},
    {"conv(x[2,6,7,7], w[9,2,3,3], w[9], groups=3, pad=1)", .halves = true},
    {"conv(x[2,19,6,6], w[19,1,3,3], w[19], groups=19, stride=2, pad=1)"},
    {"relu(add(conv(x[1,83,4,5], w[83,1,3,2], w[83], groups=83, dilation=[1,2]), x[1,83,2,3]))"},
    {"conv(x[2,70,50,50], w[70,1,3,3], groups=70, pad=1)", .large = true},
    {"conv(x[1,34,5,5], w[36,17,3,3], w[36], groups=2)"},
    {"conv(x[2,3,5,6,4], w[4,3,2,3,2], w[4], stride=[1,2,1], pad=1)"},
    {"conv(x[1,2,2,2], w[3,2,1,1], pad=3)"},
    {"conv(x[2,0,5,5], w[4,0,3,3], w[4], pad=1)"},
    {"conv(x[2,3,5,5], w[0,3,3,3], w[0], pad=1)"},
    {"conv(x[0,3,5,5], w[4,3,3,3], w[4])"},
    {"relu(conv(n[2,2,7,7], w[5,2,2,2], w[5], pad=1))"},
    {"conv(x[1,130,4,4], w[70,130,3,3], w[70], pad=1)", .large = true},
    {"conv(x[3,2,40,40], w[5,2,3,3], w[5], pad=1)", .large = true},
    {"conv(x[1,256,3,3], w[66,256,2,2], pad=1)", .large = true},
    {"relu(add(conv(x[2,6,7,7], w[18,3,3,3], w[18], groups=2, pad=1), x[2,18,7,7]))"},
    {"A = relu(x[2,5,8,8]); relu(add(conv(relu(conv(A, w[7,5,3,3], pad=1)), w[5,7,3,3], pad=1), A))"},
    {"A = relu(x[2,5,8,8]); add(conv(A, w[7,5,3,3], stride=2, pad=1), conv(A, w[7,5,1,1], stride=2))"},
    {"matmul(reshape(max_pool(relu(conv(x[3,1,8,8], w[6,1,3,3], w[6])), size=2, stride=2), "
     "shape=[3,54]), w[54,10])"},
    {"relu(add(conv(x[2,19,4,23], w[19,1,3,3], w[19], groups=19, pad=1), x[2,19,4,23]))", .large = true},
    {"conv(x[1,17,5,37], w[17,1,2,5], groups=17, stride=[1,2], pad_before=[2,1], pad_after=[0,3])", .large = true},
    {"conv(x[1,16,3,20], w[16,1,7,7], groups=16, pad=3); conv(x[1,16,31], w[16,1,3], groups=16, stride=2)", .large = true},
    {"conv(x[1,260,3,4], w[260,1,5,5], w[260], groups=260, pad=[2,5])", .large = true},
    /* By Winograd's transforms, with each kind of term shared. */
    {"conv(x[1,16,4,4], w[16,16,3,3], w[16], pad=1)", .halves = true},
    {"conv(x[2,17,9,8], w[19,17,3,3], pad_before=[0,3], pad_after=[1,0])", .large = true},
    {"conv(x[1,70,7,7], w[67,70,3,3], w[67], pad=1)", .large = true},
    {"conv(x[1,33,4,7], w[130,33,3,3], pad=1)", .large = true},
    {"conv(x[4,17,40,42], w[18,17,3,3], w[18])", .large = true},
    {"conv(x[1,16,48,48], w[65,16,3,3], pad=1)", .large = true},
    {"A = relu(x[2,16,7,8]); relu(add(conv(A, w[16,16,3,3], w[16], pad=1), A))", .large = true},
    {"conv(n[1,16,8,8], w[16,16,3,3], pad=1); conv(x[1,16,6,6], n[16,16,3,3])", .large = true},
    {"minimum(relu(conv(x[1,16,4,4], w[17,16,3,3], pad=1)), 0.25)", .large = true},
    {"minimum(relu(conv(n[1,3,5,5], w[17,3,2,2], w[17])), 0.25)"},
    {"conv(x[1,3,2,2], w[4,3,3,3])", .refusal = "cannot fit a window of 3"},
    {"conv(x[1,3,5,5], w[4,2,3,3])", .refusal = "weight"},
    {"conv(x[1,3,5,5], w[4,1,3,3], groups=3)", .refusal = "into 3 groups"},
    {"conv(x[1,3,5,5], w[4,3,3,3], w[5])", .refusal = "bias"},
    {"conv(x[1,3,5,5], w[4,3,3,3], stride=0)", .refusal = "stride"},

    {"max_pool(x[2,3,11], size=3, stride=2)"},
    {"max_pool_indices(x[2,19,5,6,7], size=[2,3,2], stride=2, pad=1, dilation=[1,1,2], ceil_mode=1)"},
    {"max_pool(x[2,67,6,7], size=2, stride=2)"},
    {"max_pool(x[2,17,9,8], size=3, stride=2, pad=1, ceil_mode=1)", .halves = true},
    {"max_pool(x[1,5,9,9], size=[2,3], dilation=[3,2])"},
    {"max_pool(x[2,3,5,4,6], size=2, stride=[1,3,2], pad=1, ceil_mode=1)"},
    {"max_pool(s[2,19,6,6], size=2, stride=2, pad=1)", .halves = true},
    {"max_pool(x[2,0,4,4], size=2); avg_pool(x[2,0,4,4], size=2)"},
    {"max_pool(x[3,33,30,31], size=3, stride=2, pad=1)", .large = true},
    {"max_pool(x[1,3,1], size=2, dilation=2, pad=1)", .values_only = true},
    {"exp(max_pool(x[1,3,1], size=2, dilation=2, pad=1))"},
    {"exp(max_pool(m[2,19,5,5], size=2)); max_pool(x[1,3,4], size=3, dilation=2, pad=1)"},
    {"max_pool(x[0,3,4,4], size=2)"},
    {"max_pool(x[1,3,4,4], size=2, pad=2)", .refusal = "at most half"},
    {"max_pool(x[3,4], size=2)", .refusal = "input"},
    {"avg_pool(x[2,3,11], size=4, stride=3, pad=2)"},
    {"avg_pool(x[2,67,6,7], size=2, stride=2)"},
    {"avg_pool(x[2,17,8,8], size=3, stride=2, pad=1, ceil_mode=1, count_include_pad=1)", .halves = true},
    {"avg_pool(x[2,3,5,4,6], size=[3,2,3], stride=2, pad=1, ceil_mode=1)"},
    {"avg_pool(n[2,19,6,6], size=2)"},
    {"avg_pool(k[1,3,4,4], size=2)", .refusal = "floating-point"},

    {"softmax(x[1]); softmax(x[0,4])"},
    {"softmax(x[3,0]); softmax(x[3,0], log=1)"},
    {"softmax(x[3,5,10]); softmax(x[70,131])", .halves = true},
    {"softmax(x[3,5,10], log=1)", .halves = true},
    {"softmax(x[2,1031], log=1)", .large = true},
    {"softmax(add(mul(k[9,19], 100.0), 1000.0)); softmax(mul(k[9,19], 100.0), log=1)"},
    {"softmax(m[20,3]); softmax(m[20,37], log=1)"},
    {"softmax(n[30,19]); softmax(n[30,19], log=1)"},
    {"softmax(add(x[9,19], concat(m[9,18], x[9,1], axis=1)))"},
    {"softmax(k[3])", .refusal = "floating-point"},
    {"cross_entropy(x[37,10], i10[37], ignore_index=-100)", .halves = true},
    {"cross_entropy(mul(x[9,131], 20), i3[9], ignore_index=1)"},
    {"cross_entropy(x[3,1], i1[3], ignore_index=-100); cross_entropy(x[0,4], i4[0])"},
    {"cross_entropy(add(x[9,19], concat(x[9,3], m[9,16], axis=1)), i3[9], ignore_index=-100)"},
    {"cross_entropy(x[1100,33], i33[1100], ignore_index=2)", .large = true},
    {"cross_entropy(x[3,0], i1[3], ignore_index=-100)", .refusal = "out of range"},
    {"cross_entropy(x[3,4], add(i1[3], 4), ignore_index=-100)", .refusal = "4 is out of range"},
    {"cross_entropy(x[3,4], i4[5])", .refusal = "target"},

    {"layer_norm(x[3,5,19], w[19], w[19], eps=0.01)", .halves = true},
    {"layer_norm(x[300,131], w[131], w[131], eps=1e-5)", .large = true},
    {"layer_norm(x[4,16], eps=0.01); layer_norm(x[7], _, w[7], eps=0.1)"},
    {"layer_norm(x[4,1], w[1], eps=0.01); layer_norm(x[0,5], w[5], w[5], eps=0.01)"},
    {"layer_norm(add(k[5,64], 4096.0), eps=1e-5)"},
    {"layer_norm(n[30,19], w[19], w[19], eps=1e-5)"},
    {"layer_norm(x[3,4], w[5])", .refusal = "weight"},
    {"batch_norm(x[3,19,4,5], W[19], W[19], W[19], P[19], eps=1e-5)", .halves = true},
    {"batch_norm(x[1,5], w[5], w[5], w[5], p[5], eps=0.1)"},
    {"batch_norm_training(x[9,5], w[5], w[5], eps=0.01)"},
    {"batch_norm_training(x[3,67,4,5], W[67], W[67], eps=1e-5)", .halves = true},
    {"batch_norm_training(x[2,3,4,3,2], w[3], w[3], eps=1e-5)"},
    {"batch_norm_training(add(x[5,19,23,23], 10), w[19], w[19], eps=1e-5)", .large = true},
    {"relu(batch_norm_training(conv(x[3,2,6,6], w[5,2,3,3]), w[5], w[5], eps=0.01))"},
    {"batch_norm_training(n[4,19,3], w[19], w[19], eps=0.01)"},
    {"batch_norm_training(x[4,0,3], w[0], w[0], eps=0.01)"},
    {"batch_norm_training(x[1,5], w[5], w[5])", .refusal = "use a larger batch"},

    {"attention(x[1,1,1,1], x[1,1,1,1], x[1,1,1,1], scale=1)"},
    {"attention(x[2,3,7,5], x[2,3,19,5], x[2,3,19,9], scale=0.4)", .halves = true},
    {"attention(x[1,2,53,16], x[1,2,53,16], x[1,2,53,16], scale=0.25, causal=1)", .halves = true},
    {"attention(x[1,1,101,7], x[1,1,30,7], x[1,1,30,17], scale=0.3, causal=1)"},
    {"attention(x[1,2,9,7], x[1,2,70,7], x[1,2,70,3], scale=0.3, causal=1)"},
    {"attention(x[2,2,50,6], x[2,2,21,6], x[2,2,21,4], m[2,2,50,21], scale=0.4)", .halves = true},
    {"attention(x[2,2,20,6], x[2,2,2,6], x[2,2,2,4], m[2,2,20,2], scale=0.4, causal=1)"},
    {"attention(x[1,2,5,6], x[1,2,7,6], x[1,2,7,4], w[1,2,5,7], scale=-0.4)"},
    {"attention(x[1,1,5,4], x[1,1,4200,4], x[1,1,4200,3], scale=0.5)", .large = true},
    {"attention(x[1,1,130,67], x[1,1,130,67], x[1,1,130,67], scale=0.1, causal=1)", .large = true},
    {"attention(x[0,2,3,4], x[0,2,5,4], x[0,2,5,4], scale=1)"},
    {"attention(x[1,2,0,4], x[1,2,5,4], x[1,2,5,4], scale=1)"},
    {"attention(x[1,2,3,4], x[1,2,0,4], x[1,2,0,5], scale=1)"},
    {"attention(x[1,2,3,4], x[1,2,0,4], x[1,2,0,5], m[1,2,3,0], scale=1)"},
    {"attention(x[1,2,3,0], x[1,2,5,0], x[1,2,5,4], scale=1)"},
    {"attention(x[1,2,3,4], x[1,2,5,4], x[1,2,5,0], scale=1)"},
    {"neg(attention(n[2,2,20,6], x[2,2,9,6], x[2,2,9,4], scale=0.4))"},
    {"attention(x[1,1,50,3], x[1,1,40000,3], x[1,1,40000,2], scale=0.5)", .large = true, .huge = true},
    {"attention(x[1,2,3,4], x[1,2,5,6], x[1,2,5,4])", .refusal = "key"},
    {"recurrence(x[1,1,1], w[4,1], w[4,1], x[1,1], x[1,1], cell=lstm)"},
    {"recurrence(x[5,3,7], w[76,7], w[76,19], x[3,19], x[3,19], w[76], w[76], cell=lstm)"},
    {"recurrence(x[9,2,4], w[64,4], w[64,16], x[2,16], x[2,16], cell=lstm)"},
    {"recurrence(x[2,101,3], w[140,3], w[140,35], x[101,35], x[101,35], w[140], w[140], cell=lstm)", .large = true},
    {"recurrence(x[2,1,3], w[1080,3], w[1080,270], x[1,270], x[1,270], w[1080], w[1080], cell=lstm)", .large = true},
    {"recurrence(x[3,0,2], w[20,2], w[20,5], x[0,5], x[0,5], w[20], w[20], cell=lstm)"},
    {"recurrence(x[3,2,0], w[20,0], w[20,5], x[2,5], x[2,5], w[20], w[20], cell=lstm)"},
    {"recurrence(x[3,2,4], w[0,4], w[0,0], x[2,0], x[2,0], w[0], w[0], cell=lstm)"},
    {"recurrence(n[3,9,4], w[20,4], w[20,5], x[9,5], x[9,5], w[20], w[20], cell=lstm)"},
    {"recurrence(x[5,3,7], w[57,7], w[57,19], x[3,19], _, w[57], w[57], cell=gru)"},
    {"recurrence(x[4,2,3], w[48,3], w[48,16], x[2,16], cell=gru)"},
    {"recurrence(x[2,101,3], w[201,3], w[201,67], x[101,67], _, w[201], w[201], cell=gru)", .large = true},
    {"recurrence(x[3,0,2], w[15,2], w[15,5], x[0,5], _, w[15], w[15], cell=gru)"},
    {"recurrence(n[3,9,4], w[15,4], w[15,5], x[9,5], _, w[15], w[15], cell=gru)"},
    {"recurrence(x[5,3,7], w[19,7], w[19,19], x[3,19], _, w[19], w[19], cell=tanh)"},
    {"recurrence(x[2,101,3], w[150,3], w[150,150], x[101,150], cell=tanh)", .large = true},
    {"recurrence(x[4,3,2], w[21,2], w[21,21], x[3,21], _, w[21], w[21], cell=relu)"},
    {"recurrence(n[3,9,4], w[5,4], w[5,5], x[9,5], cell=relu)"},
    {"recurrence(x[0,1,2], w[20,2], w[20,5], x[1,5], x[1,5], cell=lstm)", .refusal = "not empty"},
    {"recurrence(x[3,1,2], w[21,2], w[15,5], x[1,5], cell=gru)", .refusal = "weight_ih"},
    {"recurrence(x[3,1,2], w[20,2], w[20,5], x[1,5], cell=lstm)", .refusal = "cell state"},
    {"recurrence(x[3,1,2], w[5,2], w[5,5], x[1,5], _, w[5], cell=tanh)", .refusal = "both biases"},

    {"adam(w[7,19], x[7,19], x[7,19], p[7,19], p[6], eps=1e-8)"},
    {"adam(w[20011], x[20011], x[20011], p[20011], p[6], eps=0.1, weight_decay=0.3)", .values_only = true},
    {"adam(w[67], x[67], x[67], p[67], p[6], less(0, p[]), eps=1e-8)", .values_only = true},
    {"adam(neg(w[67]), neg(n[67]), neg(x[67]), abs(x[67]), p[6], less(p[], 0), eps=1e-8)"},
    {"adam(w[3], x[4], x[3], p[3], p[6])", .refusal = "gradient"},
};
/* clang-format on */

/* Their tests are in random.c, since no formula gives their results. */
static const Op *const drawing_ops[] = {&op_random, &op_draw, NULL};

/* Their tests are in tests/data/nn/complex.tsv, since the reference knows only real numbers. */
static const Op *const complex_ops[] = {&op_view_as_real, &op_view_as_complex, NULL};

/* They give no floats, or none that vary with their inputs. */
static const Op *const underived_ops[] = {
    &op_size,   &op_arange,  &op_random, &op_draw,      &op_argsort, &op_max_pool_indices,
    &op_detach, &op_measure, &op_ldl,    &op_ldl_solve, &op_geqrf,   NULL,
};

/* Only passes and runs make these, and their own tests try them. */
static bool comes_late(const Op *op)
{
    static const char *const names[] = {"await",
                                        "byte_max_pool",
                                        "cache_rows",
                                        "cached_attention",
                                        "chain",
                                        "collective",
                                        "grouped_matmul",
                                        "integer_conv",
                                        "integer_matmul",
                                        "lowered_conv",
                                        "lowered_conv_input_gradient",
                                        "lowered_matmul",
                                        "pack",
                                        "pack_quads",
                                        "pair",
                                        "placeholder",
                                        "pool_winners",
                                        "rowwise_matmul",
                                        "team_batch_norm",
                                        "unpool",
                                        NULL};
    return text_position(op->name, names) >= 0;
}

static bool is_listed(const Op *const *list, const Op *op)
{
    while (*list && *list != op)
        list++;
    return *list;
}

/* The function of three such operands, or of as many as it takes. */
static bool call_passes(Scalar function, const char *a, const char *b, const char *c)
{
    int arity = scalar_arity(function);
    return trial_passes(&(Case){text_format(arena, "%s(%s, %s %s)", scalar_names[function],
                                            function == SCALAR_WHERE ? "b[67]" : a,
                                            arity > 1 ? b : "", arity > 2 ? c : "")});
}

/* This also shows that each has a derivative. */
static void every_scalar_function_passes_on_floats_extremes_and_integers(void **state)
{
    static const char positive_only[] = " pow sqrt rsqrt log log1p log2 log10 ";
    /* Those whose operands must be chosen with more care. */
    static const char *const own_cases[SCALAR_COUNT] = {
        [SCALAR_ROUND_TF32] = "round_tf32(x[67]); round_tf32(s[67]); round_tf32(add(k[9], 2058))",
        [SCALAR_ASIN] = "asin(mul(x[3,67], 0.4))",
        [SCALAR_ACOS] = "acos(mul(x[3,67], 0.4))",
        [SCALAR_ACOSH] = "acosh(add(p[3,67], 1.1))",
        [SCALAR_ERFINV] = "erfinv(mul(x[3,67], 0.45))",
        [SCALAR_LGAMMA] = "lgamma(p[3,7])",
        [SCALAR_POLYGAMMA] = "polygamma(i3[7], add(p[7], 0.5)); polygamma(i3[3], -2.25)",
        [SCALAR_IGAMMA] = "igamma(add(i4[19], 0.5), mul(p[19], 3))",
        [SCALAR_IGAMMAC] = "igammac(add(i4[19], 0.5), mul(p[19], 3))",
        [SCALAR_BESSEL_I] = "bessel_i(i3[19], x[19])",
        [SCALAR_BITWISE_AND] = "bitwise_and(k[3,67], k[67])",
        [SCALAR_GCD] = "gcd(k[3,67], k[67])",
    };
    bool passed = true;
    for (Scalar f = 0; f < SCALAR_COUNT; f++) {
        if (own_cases[f]) {
            passed &= trial_passes(&(Case){own_cases[f]});
            continue;
        }
        bool positive = strstr(positive_only, text_format(arena, " %s ", scalar_names[f]));
        bool divides =
            f == SCALAR_DIV || f == SCALAR_FLOOR_DIV || f == SCALAR_REMAINDER || f == SCALAR_FMOD;
        const char *integer = divides ? "add(mul(k[67], 2), 1)" : positive ? "i4[67]" : "k[67]";
        passed &=
            call_passes(f, positive ? "p[3,67]" : "x[3,67]", divides ? "p[67]" : "x[67]", "x[3,1]");
        passed &= call_passes(f, "s[15,67]", "s[15,67]", "s[15,67]");
        passed &= call_passes(f, "k[3,67]", integer, "k[3,1]");
    }
    assert_true(passed);
}

static void every_shape_of_tile_passes(void **state)
{
    if (trial_is_on_gpu())
        skip();
    bool passed = true;
    for (int rows = 1; rows <= 6; rows++)
        for (int columns = 3; columns < 64; columns += columns < 16 ? 4 : 16)
            passed &= trial_passes(&(Case){
                text_format(arena, "add(matmul(x[%d,5], w[5,%d]), w[%d])", rows, columns, columns),
                .large = true});
    assert_true(passed);
}

/* ---- Completeness ---- */

static bool note_op(const Node *node, const void *seen)
{
    map_put((Map *)seen, node->op->name, (void *)node->op);
    return false;
}

static void every_op_has_a_case(void **state)
{
    Map seen = {.arena = arena};
    for (const Case *c = cases; c < cases + COUNT_OF(cases); c++) {
        if (c->refusal || c->large)
            continue;
        Sample *sample = sample_of(c->text);
        trial_add_gradients(sample);
        const Graph *graphs[] = {sample->g,
                                 graph_decompose(arena, sample->g, note_op, &seen, error)};
        assert_no_error();
        for (int i = 0; i < COUNT_OF(graphs); i++)
            LIST_EACH (node, &graphs[i]->nodes)
                note_op(*node, &seen);
    }
    for (const Op *const *op = all_ops; *op; op++)
        if (!map_get(&seen, (*op)->name) && !op_is_control(*op) && !is_listed(drawing_ops, *op) &&
            !is_listed(complex_ops, *op) && !comes_late(*op))
            unit_fail("%s has no case", (*op)->name);
}

/* The op that passes put in its place. */
static const Op *lowered(const Op *op)
{
    const Op *const pairs[][2] = {{&op_elementwise, &op_chain},
                                  {&op_cast, &op_chain},
                                  {&op_matmul, &op_lowered_matmul},
                                  {&op_conv, &op_lowered_conv},
                                  {&op_conv_input_gradient, &op_lowered_conv_input_gradient}};
    for (int i = 0; i < COUNT_OF(pairs); i++)
        if (pairs[i][0] == op)
            return pairs[i][1];
    return op;
}

static bool can_run(const Device *device, const Op *op, DType dtype)
{
    return op->is_view || op_is_control(op) || decomposition_of(op) ||
           device->kernel(device, op, dtype) || device->kernel(device, lowered(op), dtype);
}

/* The CPU must serve float32 and float64, and a GPU all that the CPU does but eig. A
 * draw is by definition made by the host's generator. */
static void every_op_has_a_kernel_or_a_decomposition(void **state)
{
    const Device *cpu = device_open_cpu(error);
    for (const Device *const *device = trial_devices(); *device; device++) {
        for (const Op *const *op = all_ops; *op; op++) {
            if ((op_is_linalg(*op) && !trial_has_lapack()) || (*op == &op_eig && (*device)->queue))
                continue;
            if (comes_late(*op) || (*op == &op_fft && !trial_has_fourier()))
                continue;
            bool is_widened = (*op)->specialty; /* to float32 at least */
            for (DType dtype = 0; dtype <= DTYPE_FLOAT64; dtype++) {
                bool is_needed = dtype == DTYPE_FLOAT32 || dtype == DTYPE_FLOAT64 ||
                                 (!is_widened && can_run(cpu, *op, dtype));
                if (is_needed && !can_run(*op == &op_draw ? cpu : *device, *op, dtype))
                    unit_fail("%s cannot run %s on %s", (*device)->variant, (*op)->name,
                              dtype_names[dtype]);
            }
        }
    }
}

static void every_op_has_a_derivative_or_is_listed_as_having_none(void **state)
{
    for (const Op *const *op = all_ops; *op; op++)
        if (!comes_late(*op) &&
            (rule_for(*op) || decomposition_of(*op)) == is_listed(underived_ops, *op))
            unit_fail("%s has a derivative and is listed, or neither", (*op)->name);
}

static void an_op_has_a_footprint_if_it_has_a_window(void **state)
{
    for (const Op *const *op = all_ops; *op; op++) {
        const Field *field = (*op)->fields;
        while (field && field->name && !text_equal(field->name, "size"))
            field++;
        bool has_window = field && field->name && field->kind == FIELD_INTS;
        const Traits *traits = traits_of(*op);
        if (has_window != (traits->footprint != NULL))
            unit_fail("%s has a window or a footprint, but not both", (*op)->name);
        if (!has_window)
            continue;
        char *attributes = arena_alloc(arena, (*op)->attributes_size);
        Footprint footprint = traits->footprint(&(Node){.op = *op, .attributes = attributes});
        assert_ptr_equal(&footprint.window->size, attributes + field->offset);
    }
}

static void openblas_gives_the_second_opinion(void **state)
{
#ifdef KEEPS_LISTED
    skip(); /* libtch-mobile goes without */
#endif
    const Device *device = device_open_cpu(error);
    assert_non_null(device->kernel(device, &op_matmul, DTYPE_FLOAT64));
}

/* An argument picks the tests whose names match it, as in: ops 'conv*' */
int main(int count, char **arguments)
{
    const struct CMUnitTest others[] = {
        UNIT_TEST(every_scalar_function_passes_on_floats_extremes_and_integers),
        UNIT_TEST(every_shape_of_tile_passes),
        UNIT_TEST(every_op_has_a_case),
        UNIT_TEST(every_op_has_a_kernel_or_a_decomposition),
        UNIT_TEST(every_op_has_a_derivative_or_is_listed_as_having_none),
        UNIT_TEST(an_op_has_a_footprint_if_it_has_a_window),
        UNIT_TEST(openblas_gives_the_second_opinion),
    };
    struct CMUnitTest tests[COUNT_OF(cases) + COUNT_OF(others)];
    for (int i = 0; i < COUNT_OF(cases); i++)
        tests[i] = trial_test(&cases[i]);
    memcpy(tests + COUNT_OF(cases), others, sizeof others);
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    return cmocka_run_group_tests(tests, NULL, trial_finish);
}
