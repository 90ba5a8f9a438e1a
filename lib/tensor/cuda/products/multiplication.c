/* Plans and runs a matmul: by cuBLASLt, with stand-ins in the workspace for the operands that it
 * cannot take or would be slow on; or else by our own kernel. */
#include "tensor/cuda/products/multiplication.h"

#include "tensor/cuda/products/cublas.h"
#include "tensor/cuda/products/matmul.h"
#include "tensor/cuda/products/tile.h"

_Static_assert(MAX_BATCH_RANK == MAX_RANK - 2, "every axis but a matrix's may be a batch axis");

enum {
    /* Tensor cores reach their speed only if addresses and lines are multiples of these bytes. */
    GRAIN = 16,
    /* A product with a shorter side gains less from that than the copies cost. */
    SHORTEST_PADDED = 128,
};

/* Dense matrices in the workspace, perhaps padded with zeros. With no rows, there are none. */
typedef struct {
    Matrices matrices;
    size_t offset;
} StandIn;

struct Multiplication {
    DType dtype;
    Batch batch;
    Matrices operands[OPERAND_COUNT]; /* an absent one has no rows */
    const CublasPlan *cublas;         /* if NULL, there are no stand-ins */
    StandIn stand_ins[OPERAND_COUNT];
    size_t stand_in_bytes;
};

typedef enum { SIDE_M, SIDE_N, SIDE_K, SIDE_ONE, SIDE_COUNT } Side;

static const struct {
    Side rows, columns;
} sides_of[OPERAND_COUNT] = {[OPERAND_A] = {SIDE_M, SIDE_K},
                             [OPERAND_B] = {SIDE_K, SIDE_N},
                             [OPERAND_BIAS] = {SIDE_ONE, SIDE_N},
                             [OPERAND_RESIDUAL] = {SIDE_M, SIDE_N},
                             [OPERAND_RESULT] = {SIDE_M, SIDE_N}};

static int64_t count_items(const Batch *batch)
{
    int64_t count = 1;
    for (int axis = 0; axis < batch->rank; axis++)
        count *= batch->sizes[axis];
    return count;
}

/* ---- From tensors to stacks of matrices ---- */

/* The stride of a side of length 1 means nothing, so it is made one that cuBLASLt takes. */
static void settle_strides(Matrices *matrices)
{
    if (matrices->columns == 1)
        matrices->column_stride = 1;
    if (matrices->rows == 1)
        matrices->row_stride = matrices->column_stride == 1 ? matrices->columns : 1;
}

static Matrices last_two_axes(const Tensor *tensor)
{
    int last = tensor->rank - 1;
    return (Matrices){tensor->data, tensor->sizes[last - 1], tensor->sizes[last],
                      tensor->strides[last - 1], tensor->strides[last]};
}

static Matrices dense(const Batch *batch, int64_t rows, int64_t columns)
{
    Matrices matrices = {NULL, rows, columns, columns, 1};
    int64_t stride = rows * columns;
    for (int axis = batch->rank - 1; axis >= 0; stride *= batch->sizes[axis--])
        matrices.batch_strides[axis] = stride;
    return matrices;
}

/* Adds an inner axis to the batch, or lengthens the last if the two are evenly spaced. */
static void add_axis(Multiplication *plan, int64_t size, int64_t a_stride, int64_t b_stride)
{
    Batch *batch = &plan->batch;
    int64_t *a = plan->operands[OPERAND_A].batch_strides,
            *b = plan->operands[OPERAND_B].batch_strides;
    int last = batch->rank - 1;
    if (last < 0 || a[last] != size * a_stride || b[last] != size * b_stride)
        batch->sizes[last = batch->rank++] = 1;
    batch->sizes[last] *= size;
    a[last] = a_stride;
    b[last] = b_stride;
}

/* An innermost axis along which b stays the same may be just more rows. */
static void fold_batch(Multiplication *plan)
{
    Matrices *a = &plan->operands[OPERAND_A], *b = &plan->operands[OPERAND_B];
    int last = plan->batch.rank - 1;
    if (last < 0 || b->batch_strides[last] ||
        (a->rows > 1 && a->batch_strides[last] != a->rows * a->row_stride))
        return;
    a->row_stride = a->batch_strides[last] / a->rows;
    a->rows *= plan->batch.sizes[last];
    a->batch_strides[last] = 0;
    plan->batch.rank--;
}

static void describe(Multiplication *plan, const Tensor *tensors)
{
    const Tensor *a = &tensors[OPERAND_A], *b = &tensors[OPERAND_B];
    Matrices *operands = plan->operands;
    plan->dtype = a->dtype;
    operands[OPERAND_A] = last_two_axes(a);
    operands[OPERAND_B] = last_two_axes(b);
    for (int axis = 0; axis < a->rank - 2; axis++)
        if (a->sizes[axis] > 1)
            add_axis(plan, a->sizes[axis], a->strides[axis], b->rank > 2 ? b->strides[axis] : 0);
    fold_batch(plan);
    settle_strides(&operands[OPERAND_A]);
    settle_strides(&operands[OPERAND_B]);
    int64_t m = operands[OPERAND_A].rows, n = operands[OPERAND_B].columns;
    for (int i = OPERAND_BIAS; i < OPERAND_COUNT; i++) {
        if (tensors[i].rank < 0)
            continue;
        operands[i] = i == OPERAND_BIAS ? dense(&(Batch){0}, 1, n) : dense(&plan->batch, m, n);
        operands[i].data = tensors[i].data;
    }
}

/* ---- Suiting them to cuBLASLt ---- */

/* Gives them with the batch as one axis, and tells whether that is the truth. */
static bool flatten_batch(const Batch *batch, const Matrices *matrices, Matrices *flat)
{
    const int64_t *strides = matrices->batch_strides;
    bool is_even = true;
    for (int axis = 1; axis < batch->rank; axis++)
        is_even = is_even && strides[axis - 1] == batch->sizes[axis] * strides[axis];
    *flat = *matrices;
    flat->batch_strides[0] = batch->rank ? strides[batch->rank - 1] : 0;
    return is_even;
}

/* The axes along which the matrices differ. */
static Batch own_batch(const Batch *batch, const Matrices *matrices)
{
    for (int axis = 0; axis < batch->rank; axis++)
        if (matrices->batch_strides[axis])
            return *batch;
    return (Batch){0};
}

static bool is_aligned(const Matrices *flat, DType dtype)
{
    int64_t strides = as_stored(flat).row_stride | flat->batch_strides[0];
    return ((int64_t)(uintptr_t)flat->data | strides * dtype_size(dtype)) % GRAIN == 0;
}

/* Finds the sides of the product that cuBLASLt will see, and whether it is for tensor cores. Then
 * each side that runs along memory is padded: to 50,264 for a vocabulary of 50,257 in halves. */
static bool pad_sides(const Call *call, const Multiplication *plan, int64_t sides[SIDE_COUNT])
{
    const Matrices *operands = plan->operands;
    sides[SIDE_M] = operands[OPERAND_A].rows;
    sides[SIDE_N] = operands[OPERAND_B].columns;
    sides[SIDE_K] = operands[OPERAND_A].columns;
    sides[SIDE_ONE] = 1;
    bool is_narrow = GPU_HALVES & 1 << plan->dtype || (plan->dtype == DTYPE_FLOAT32 && call->tf32);
    if (!is_narrow ||
        min_i64(sides[SIDE_M], min_i64(sides[SIDE_N], sides[SIDE_K])) < SHORTEST_PADDED)
        return false;
    for (int i = 0; i < OPERAND_COUNT; i++) {
        Side along = is_column_major(&operands[i]) ? sides_of[i].rows : sides_of[i].columns;
        sides[along] = round_up(sides[along], GRAIN / dtype_size(plan->dtype));
    }
    return true;
}

static const Matrices *add_stand_in(Multiplication *plan, Operand which, int64_t rows,
                                    int64_t columns)
{
    StandIn *stand_in = &plan->stand_ins[which];
    Batch batch = own_batch(&plan->batch, &plan->operands[which]);
    *stand_in = (StandIn){dense(&batch, rows, columns), plan->stand_in_bytes};
    if (is_column_major(&plan->operands[which])) {
        stand_in->matrices.row_stride = 1;
        stand_in->matrices.column_stride = rows;
        settle_strides(&stand_in->matrices);
    }
    int64_t bytes = count_items(&batch) * rows * columns * dtype_size(plan->dtype);
    plan->stand_in_bytes += (size_t)round_up(bytes, QUEUE_ALIGNMENT);
    return &stand_in->matrices;
}

static void plan_cublas(const Call *call, Multiplication *plan)
{
    int64_t sides[SIDE_COUNT];
    bool aligns = pad_sides(call, plan, sides);
    Matrices seen[OPERAND_COUNT] = {0};
    for (Operand i = 0; i < OPERAND_COUNT; i++) {
        const Matrices *operand = &plan->operands[i];
        int64_t rows = sides[sides_of[i].rows], columns = sides[sides_of[i].columns];
        bool suits = flatten_batch(&plan->batch, operand, &seen[i]) && cublas_takes(&seen[i]) &&
                     operand->rows == rows && operand->columns == columns &&
                     (!aligns || is_aligned(&seen[i], plan->dtype));
        /* Some of the library's kernels load a bias widely, whatever its address. */
        if (i == OPERAND_BIAS && (uintptr_t)operand->data % GRAIN)
            suits = false;
        if (operand->rows && !suits)
            flatten_batch(&plan->batch, add_stand_in(plan, i, rows, columns), &seen[i]);
    }
    plan->cublas = cublas_plan(call, plan->dtype, count_items(&plan->batch), seen);
}

Multiplication *multiplication_plan(const Call *call, Arena *arena,
                                    const Tensor tensors[OPERAND_COUNT])
{
    Multiplication *plan = NEW(arena, Multiplication);
    describe(plan, tensors);
    if (plan->operands[OPERAND_A].columns)
        plan_cublas(call, plan);
    return plan;
}

size_t multiplication_workspace(const Multiplication *plan)
{
    return plan->cublas ? plan->stand_in_bytes + cublas_workspace(plan->cublas) : 0;
}

/* ---- Running ---- */

static Matrices placed(Matrices matrices, void *data)
{
    matrices.data = data;
    return matrices;
}

static void restack(const Call *call, const Multiplication *plan, Matrices target, Matrices source)
{
    RestackParameters p = {own_batch(&plan->batch, &target),
                           transposed_if(is_column_major(&target), &source), as_stored(&target)};
    p.runs = count_items(&p.batch) * p.target.rows * ceil_div(p.target.columns, RESTACK_RUN);
    Grid grid = {ceil_div(p.runs, RESTACK_WARPS), RESTACK_THREADS};
    GPU_LAUNCH(call, "restack", plan->dtype, grid, p);
}

static bool run_cublas(const Call *call, const Multiplication *plan, void *const *data,
                       char *workspace)
{
    void *seen[OPERAND_COUNT];
    for (int i = 0; i < OPERAND_COUNT; i++) {
        const StandIn *stand_in = &plan->stand_ins[i];
        seen[i] = stand_in->matrices.rows ? workspace + stand_in->offset : data[i];
        if (stand_in->matrices.rows && i != OPERAND_RESULT)
            restack(call, plan, placed(stand_in->matrices, seen[i]),
                    placed(plan->operands[i], data[i]));
    }
    if (!cublas_run(call, plan->cublas, seen,
                    cublas_workspace(plan->cublas) ? workspace + plan->stand_in_bytes : NULL))
        return false;
    const Matrices *padded = &plan->stand_ins[OPERAND_RESULT].matrices;
    if (padded->rows)
        restack(call, plan, placed(plan->operands[OPERAND_RESULT], data[OPERAND_RESULT]),
                placed(*padded, seen[OPERAND_RESULT]));
    return true;
}

static void run_tiles(const Call *call, const Multiplication *plan, void *const *data)
{
    MatmulParameters p = {plan->batch,
                          placed(plan->operands[OPERAND_A], data[OPERAND_A]),
                          placed(plan->operands[OPERAND_B], data[OPERAND_B]),
                          data[OPERAND_BIAS],
                          data[OPERAND_RESIDUAL],
                          data[OPERAND_RESULT]};
    Grid grid = {count_items(&p.batch) * ceil_div(p.a.rows, TILE) * ceil_div(p.b.columns, TILE),
                 TILE_THREADS};
    GPU_LAUNCH(call, "matmul", plan->dtype, grid, p);
}

void multiplication_run(const Call *call, const Multiplication *plan,
                        void *const data[OPERAND_COUNT], void *workspace)
{
    if (!plan->cublas || !run_cublas(call, plan, data, workspace))
        run_tiles(call, plan, data);
}
