/* Products of vectors and matrices. */
#include "graph/complex.h"
#include "nn/linalg/linalg.h"
#include "nn/reductions/along.h"

#include <math.h>

static Object matmul(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    return give(a, graph_matmul(a->g, x, arg_tensor(a, "other")));
}

/* ---- Products that do not broadcast ---- */

/* The operands have their own names in each. */
typedef struct {
    Value *(*multiply)(Graph *g, Value *x, Value *y);
    const char *names[2];
    int ranks[2];
} Product;

static Value *outer_product(Graph *g, Value *x, Value *y)
{
    return graph_mul(g, graph_unsqueeze(g, x, 1), y);
}

static Value *inner_product(Graph *g, Value *x, Value *y)
{
    return graph_matmul(g, graph_conj(g, x), y);
}

/* The sum of a batch's products is one product, as deep as all of them. */
static Value *summed_products(Graph *g, Value *x, Value *y)
{
    return graph_matmul(g, graph_flatten(g, graph_transpose(g, x, 0, 1), 1, 2),
                        graph_flatten(g, y, 0, 1));
}

static Value *multiply_operands(Arguments *a)
{
    const Product *product = a->row->data;
    Value *x = arg_tensor(a, product->names[0]), *y = arg_tensor(a, product->names[1]);
    if (value_rank(x) != product->ranks[0] || value_rank(y) != product->ranks[1])
        refuse(a, "%s expects tensors of %d and %d dimensions but gets %s and %s", a->name,
               product->ranks[0], product->ranks[1], value_shape_text(a->g, x),
               value_shape_text(a->g, y));
    else if (value_rank(x) == 3 && dims_differ(value_dim(x, 0), value_dim(y, 0)))
        refuse(a, "%s expects batches of one size but gets %s and %s", a->name,
               value_shape_text(a->g, x), value_shape_text(a->g, y));
    return product->multiply(a->g, x, y);
}

static Object multiply(Arguments *a)
{
    return give(a, multiply_operands(a));
}

static bool arg_is(Arguments *a, const char *name, double number)
{
    return object_is_number(arg(a, name)) && arg_real(a, name) == number;
}

static Value *times_argument(Arguments *a, Value *x, const char *name)
{
    if (arg_is(a, name, 1))
        return x;
    return graph_mul(a->g, x, graph_cast(a->g, arg_operand(a, name), x->type.dtype));
}

/* beta * input + alpha * product. When beta is 0, not even a NaN of the input counts. */
static Object multiply_and_add(Arguments *a)
{
    Graph *g = a->g;
    Value *input = arg_tensor(a, "input"), *y = multiply_operands(a);
    DType dtype = dtype_promote(input->type.dtype, y->type.dtype);
    /* This checks that the input broadcasts to the product. Unexpanded, it can fuse as a bias. */
    graph_expand(g, input, y->type.shape);
    y = times_argument(a, graph_cast(g, y, dtype), "alpha");
    if (arg_is(a, "beta", 0))
        return give(a, y);
    return give(a, graph_add(g, y, times_argument(a, graph_cast(g, input, dtype), "beta")));
}

/* ---- Others ---- */

static Object kron(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input"), *y = arg_tensor(a, "other");
    for (int rank = value_rank(x); rank < value_rank(y); rank++)
        x = graph_unsqueeze(g, x, 0);
    for (int rank = value_rank(y); rank < value_rank(x); rank++)
        y = graph_unsqueeze(g, y, 0);
    for (int axis = 0; axis < value_rank(x); axis++) {
        Value *block = graph_size(g, value_dim(y, axis));
        Value *position = graph_arange(g, dim_mul(value_dim(x, axis), value_dim(y, axis)));
        x = graph_index_select(g, x, axis, graph_binary(g, SCALAR_FLOOR_DIV, position, block));
        y = graph_index_select(g, y, axis, graph_binary(g, SCALAR_REMAINDER, position, block));
    }
    return give(a, graph_mul(g, x, y));
}

/* Component i is x[i + steps], cyclically. */
static Value *rotate_components(Graph *g, Value *x, int axis, int64_t steps)
{
    return graph_concat(g, axis,
                        VALUES(trimmed(g, x, axis, steps, 0), trimmed(g, x, axis, 0, 3 - steps)));
}

static Object cross(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input"), *y = arg_tensor(a, "other");
    int axis = 0;
    if (arg_given(a, "dim"))
        axis = arg_axis(a, "dim", x);
    else
        while (axis < value_rank(x) && !dim_is(value_dim(x, axis), 3))
            axis++;
    if (value_rank(x) != value_rank(y) || !dim_is(value_dim(x, axis), 3) ||
        !dim_is(value_dim(y, axis), 3))
        return refuse(a, "cross expects vectors of size 3 along one dimension but gets %s and %s",
                      value_shape_text(g, x), value_shape_text(g, y));
    Value *ahead = graph_mul(g, rotate_components(g, x, axis, 1), rotate_components(g, y, axis, 2));
    Value *back = graph_mul(g, rotate_components(g, x, axis, 2), rotate_components(g, y, axis, 1));
    return give(a, graph_sub(g, ahead, back));
}

static Value *arg_square_matrices(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    if (value_rank(x) < 2 || dims_differ(value_dim(x, -1), value_dim(x, -2)))
        refuse(a, "%s expects square matrices but gets %s", a->name, value_shape_text(a->g, x));
    return x;
}

/* As bools, shaped to broadcast against the matrices. */
static Value *identity_for(Graph *g, const Value *x)
{
    int last = value_rank(x) - 1;
    return graph_binary(g, SCALAR_EQUAL, positions_along(g, x, last - 1),
                        positions_along(g, x, last));
}

static Object matrix_power(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_square_matrices(a), *y = NULL;
    int64_t n = arg_int(a, "n");
    if (n < 0)
        x = value_of(g, matrix_inverse(g, arg_squares(a, "input"), true));
    for (; n; n /= 2) {
        if (n % 2)
            y = y ? graph_matmul(g, y, x) : x;
        x = graph_matmul(g, x, x);
    }
    if (!y)
        y = graph_expand(g, graph_cast(g, identity_for(g, x), x->type.dtype), x->type.shape);
    return give(a, y);
}

/* (matrices, round) -> the matrices, squared where the context asks for more rounds than that */
static Values square_again(Graph *g, Value *const *arguments, void *rounds)
{
    Value *x = arguments[0], *goes_on = graph_less(g, arguments[1], rounds);
    return value_list(g, VALUES(graph_where(g, goes_on, graph_matmul(g, x, x), x)));
}

/* exp(x) = exp(x / 2^s) ^ (2^s), with s so large that Taylor's series converges quickly. */
static Value *exponential(Graph *g, Value *x)
{
    enum { TAYLOR_DEGREE = 18 }; /* 1 / 19! is below float64's precision. */
    Value *size = vector_norm(g, graph_detach(g, x), 2, INTS(-2, -1), KEEP_DIMS);
    Value *bits = graph_shift(g, graph_scale(g, graph_unary(g, SCALAR_LOG, size), M_LOG2E), 1);
    bits = fill_unless(g, bits, compare(g, bits, SCALAR_LESS, INFINITY), 0);
    Value *rounds = graph_unary(g, SCALAR_FLOOR, graph_unary(g, SCALAR_RELU, bits));
    x = graph_div(g, x, graph_binary(g, SCALAR_POW, graph_scalar(g, 2), rounds));

    Value *identity = identity_for(g, x);
    Value *y = graph_add(g, identity, graph_scale(g, x, 1.0 / TAYLOR_DEGREE));
    for (int k = TAYLOR_DEGREE - 1; k > 0; k--)
        y = graph_add(g, identity, graph_scale(g, graph_matmul(g, x, y), 1.0 / k));

    Value *all_rounds = graph_pad(g, flattened(g, rounds), 0, dim_of(1), dim_of(0), 1);
    Dim most = graph_measure(g, graph_reduce(g, SCALAR_MAXIMUM, all_rounds, INTS(0), DROP_DIMS));
    Scan scan = {most, value_list(g, VALUES(y)), value_list(g, VALUES(graph_arange(g, most)))};
    return graph_scan(g, scan, square_again, rounds).items[0];
}

/* The real matrix [[p, -q], [q, p]] multiplies as p + qi does. */
static Object matrix_exp(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_square_matrices(a);
    DType dtype = x->type.dtype;
    if (!value_is_complex(x))
        return give(
            a, graph_cast(g, exponential(g, graph_cast(g, arg_floats(a, "input"), DTYPE_FLOAT64)),
                          dtype));
    Matrix z = matrix_of(g, graph_cast(g, x, DTYPE_COMPLEX128));
    Value *top = graph_concat(g, -1, VALUES(z.real, graph_unary(g, SCALAR_NEG, z.imaginary)));
    Value *bottom = graph_concat(g, -1, VALUES(z.imaginary, z.real));
    Dim n = matrix_rows(z);
    Value *y =
        graph_narrow(g, exponential(g, graph_concat(g, -2, VALUES(top, bottom))), -1, dim_of(0), n);
    z.real = graph_narrow(g, y, -2, dim_of(0), n);
    z.imaginary = graph_narrow(g, y, -2, n, n);
    return give(a, graph_cast(g, value_of(g, z), dtype));
}

#define PRODUCT(function, x, x_rank, y, y_rank) \
    .data = &(const Product)                    \
    {                                           \
        function, {x, y},                       \
        {                                       \
            x_rank, y_rank                      \
        }                                       \
    }

static const Native operators[] = {
    {"__matmul__(input, other)", matmul},
    {"__rmatmul__(other, input)", matmul},
    {0},
};

static const Native functions[] = {
    {"matmul(input, other)", matmul},
    {"dot(input, tensor)", multiply, PRODUCT(graph_matmul, "input", 1, "tensor", 1)},
    {"vdot(input, other)", multiply, PRODUCT(inner_product, "input", 1, "other", 1)},
    {"mv(input, vec)", multiply, PRODUCT(graph_matmul, "input", 2, "vec", 1)},
    {"mm(input, mat2)", multiply, PRODUCT(graph_matmul, "input", 2, "mat2", 2)},
    {"bmm(input, mat2)", multiply, PRODUCT(graph_matmul, "input", 3, "mat2", 3)},
    {"outer(input, vec2)", multiply, PRODUCT(outer_product, "input", 1, "vec2", 1)},
    {"ger(input, vec2)", multiply, PRODUCT(outer_product, "input", 1, "vec2", 1)},
    {"addmv(input, mat, vec, *, beta=1, alpha=1)", multiply_and_add,
     PRODUCT(graph_matmul, "mat", 2, "vec", 1)},
    {"addmm(input, mat1, mat2, *, beta=1, alpha=1)", multiply_and_add,
     PRODUCT(graph_matmul, "mat1", 2, "mat2", 2)},
    {"baddbmm(input, batch1, batch2, *, beta=1, alpha=1)", multiply_and_add,
     PRODUCT(graph_matmul, "batch1", 3, "batch2", 3)},
    {"addbmm(input, batch1, batch2, *, beta=1, alpha=1)", multiply_and_add,
     PRODUCT(summed_products, "batch1", 3, "batch2", 3)},
    {"addr(input, vec1, vec2, *, beta=1, alpha=1)", multiply_and_add,
     PRODUCT(outer_product, "vec1", 1, "vec2", 1)},
    {"kron(input, other)", kron},
    {"cross(input, other, dim=None)", cross},
    {"matrix_power(input, n)", matrix_power},
    {"matrix_exp(input)", matrix_exp},
    {0},
};

static const Native linalg_functions[] = {
    {"matmul(input, other)", matmul},
    {"cross(input, other, *, dim=-1)", cross},
    {"matrix_power(input, n)", matrix_power},
    {"matrix_exp(input)", matrix_exp},
    {0},
};

const Table product_tables[] = {
    {IN_LINALG, linalg_functions}, {IN_TENSOR, operators}, {IN_TORCH_AND_TENSOR, functions}, {0}};
