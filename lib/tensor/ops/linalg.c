/* The shape rules of linear algebra. */
#include "tensor/ops/linalg.h"

#include "tensor/ops/rule.h"

/* The first input. */
typedef struct {
    LinalgAttributes options;
    DType dtype;
    Shape batch;
    Dim m, n, k;
} Matrices;

typedef enum { ANY_SHAPE, SQUARE } Form;

static bool read_matrices(Inference *inference, Form form, Matrices *a)
{
    const Type *type = inference->inputs[0];
    *a = (Matrices){*(const LinalgAttributes *)inference->attributes, type->dtype, type->shape};
    int core = 2 + a->options.is_complex;
    if (!expect_float(inference, type) || !expect_rank(inference, type, "input", core, MAX_RANK))
        return false;
    a->batch.rank -= core;
    const Dim *dims = type->shape.dims + a->batch.rank;
    a->m = dims[0];
    a->n = dims[1];
    a->k = dim_min(a->m, a->n);
    if (a->options.is_complex && !may_equal(inference, dims[2], dim_of(2)))
        return rule_refuse(inference, "expects pairs but gets %s", rule_show(inference, type));
    if (form == ANY_SHAPE)
        return true;
    a->k = a->n;
    return may_equal(inference, a->m, a->n) ||
           rule_refuse(inference, "expects square matrices but gets %s",
                       rule_show(inference, type));
}

static Shape batched(const Matrices *a, Shape core)
{
    Shape shape = a->batch;
    for (int axis = 0; axis < core.rank; axis++)
        shape.dims[shape.rank++] = core.dims[axis];
    return shape;
}

/* The same, for numbers that are complex if the input's are. */
static Shape batched_numbers(const Matrices *a, Shape core)
{
    if (a->options.is_complex)
        core.dims[core.rank++] = dim_of(2);
    return batched(a, core);
}

static bool give_numbers(Inference *inference, const Matrices *a, Shape core)
{
    return rule_give(inference, a->dtype, batched_numbers(a, core));
}

static bool infer_pivoted(Inference *inference)
{
    Matrices a;
    return read_matrices(inference, inference->op == &op_lu ? ANY_SHAPE : SQUARE, &a) &&
           like_first_input(inference) &&
           rule_give(inference, DTYPE_INT32, batched(&a, SHAPE(a.k))) &&
           rule_give(inference, DTYPE_INT32, a.batch);
}

static bool infer_swap_rows(Inference *inference)
{
    Matrices b;
    const Type *pivots = inference->inputs[1];
    if (!read_matrices(inference, ANY_SHAPE, &b) ||
        !expect_rank(inference, pivots, "pivots", 1, MAX_RANK))
        return false;
    Dim count = pivots->shape.dims[pivots->shape.rank - 1];
    if (!may_be_at_most(inference, count, b.m))
        return rule_refuse(inference, "has more pivots %s than rows", rule_show(inference, pivots));
    return expect_type(inference, pivots, "pivots", DTYPE_INT32, batched(&b, SHAPE(count))) &&
           like_first_input(inference);
}

static bool infer_solution(Inference *inference)
{
    Matrices a;
    const Type *b = inference->inputs[1];
    int rank = inference->inputs[0]->shape.rank;
    return read_matrices(inference, SQUARE, &a) &&
           expect_rank(inference, b, "right-hand side", rank, rank) &&
           expect_type(inference, b, "right-hand side", a.dtype,
                       batched_numbers(&a, SHAPE(a.m, b->shape.dims[a.batch.rank + 1]))) &&
           expect_type(inference, optional_input(inference, 2), "pivots", DTYPE_INT32,
                       batched(&a, SHAPE(a.m))) &&
           like_second_input(inference);
}

static bool infer_cholesky(Inference *inference)
{
    Matrices a;
    return read_matrices(inference, SQUARE, &a) && like_first_input(inference) &&
           rule_give(inference, DTYPE_INT32, a.batch);
}

static bool infer_geqrf(Inference *inference)
{
    Matrices a;
    return read_matrices(inference, ANY_SHAPE, &a) && like_first_input(inference) &&
           give_numbers(inference, &a, SHAPE(a.k));
}

static bool infer_qr(Inference *inference)
{
    Matrices a;
    if (!read_matrices(inference, ANY_SHAPE, &a))
        return false;
    Dim inner = a.options.full ? a.m : a.k;
    return give_numbers(inference, &a, SHAPE(a.m, inner)) &&
           give_numbers(inference, &a, SHAPE(inner, a.n));
}

static bool infer_eigh(Inference *inference)
{
    Matrices a;
    return read_matrices(inference, SQUARE, &a) &&
           rule_give(inference, a.dtype, batched(&a, SHAPE(a.n))) &&
           (!a.options.vectors || like_first_input(inference));
}

static bool infer_eig(Inference *inference)
{
    Matrices a;
    if (!read_matrices(inference, SQUARE, &a))
        return false;
    if (a.batch.rank + 3 > MAX_RANK)
        return rule_refuse(inference, "takes at most %d dimensions", MAX_RANK - 1);
    a.options.is_complex = true;
    return give_numbers(inference, &a, SHAPE(a.n)) &&
           (!a.options.vectors || give_numbers(inference, &a, SHAPE(a.n, a.n)));
}

static bool infer_svd(Inference *inference)
{
    Matrices a;
    if (!read_matrices(inference, ANY_SHAPE, &a))
        return false;
    rule_give(inference, a.dtype, batched(&a, SHAPE(a.k)));
    return !a.options.vectors ||
           (give_numbers(inference, &a, SHAPE(a.m, a.options.full ? a.m : a.k)) &&
            give_numbers(inference, &a, SHAPE(a.options.full ? a.n : a.k, a.n)));
}

static const char specialty[] = "linear algebra";

#define FLAG(name) FIELD(LinalgAttributes, name, BOOL)
#define LINALG(name, count, rule, ...)                                                       \
    {                                                                                        \
        name, .version = 1, INPUTS(count, count), ATTRIBUTES(LinalgAttributes, __VA_ARGS__), \
              .infer = (rule), .specialty = specialty                                        \
    }

const Op op_lu = LINALG("lu", 1, infer_pivoted, FLAG(is_complex), FLAG(checked));
const Op op_swap_rows = LINALG("swap_rows", 2, infer_swap_rows, FLAG(is_complex), FLAG(reverse));
const Op op_solve_triangular =
    LINALG("solve_triangular", 2, infer_solution, FLAG(is_complex), FLAG(upper), FLAG(unit));
const Op op_cholesky = LINALG("cholesky", 1, infer_cholesky, FLAG(is_complex), FLAG(checked));
const Op op_ldl = LINALG("ldl", 1, infer_pivoted, FLAG(is_complex), FLAG(checked), FLAG(hermitian));
const Op op_ldl_solve = LINALG("ldl_solve", 3, infer_solution, FLAG(is_complex), FLAG(hermitian));
const Op op_geqrf = LINALG("geqrf", 1, infer_geqrf, FLAG(is_complex));
const Op op_qr = LINALG("qr", 1, infer_qr, FLAG(is_complex), FLAG(full));
const Op op_eigh = LINALG("eigh", 1, infer_eigh, FLAG(is_complex), FLAG(vectors));
const Op op_eig = LINALG("eig", 1, infer_eig, FLAG(is_complex), FLAG(vectors));
const Op op_svd = LINALG("svd", 1, infer_svd, FLAG(is_complex), FLAG(vectors), FLAG(full));

bool op_is_linalg(const Op *op)
{
    return op->specialty == specialty;
}
