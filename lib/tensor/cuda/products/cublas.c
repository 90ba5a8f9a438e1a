/* Describes products to cuBLASLt, and keeps the algorithm that it suggests for each.
 *
 * Its matrices are column-major, so it sees each of ours transposed, and computes result' = b' a'.
 * Its ReLU is not used, since that turns NaN into 0. */
#include "tensor/cuda/products/cublas.h"

#include <cublasLt.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(cublasLtGetVersion) X(cublasLtGetStatusString) X(cublasLtCreate) X(cublasLtDestroy) \
    X(cublasLtMatmulDescCreate) X(cublasLtMatmulDescSetAttribute) X(cublasLtMatmulDescDestroy) \
    X(cublasLtMatrixLayoutCreate) X(cublasLtMatrixLayoutSetAttribute) \
    X(cublasLtMatrixLayoutDestroy) \
    X(cublasLtMatmulPreferenceCreate) X(cublasLtMatmulPreferenceSetAttribute) \
    X(cublasLtMatmulPreferenceDestroy) \
    X(cublasLtMatmulAlgoGetHeuristic) X(cublasLtMatmulAlgoCapGetAttribute) X(cublasLtMatmul)
/* clang-format on */
LIBRARY(lt, FUNCTIONS, "cuBLASLt", "libcublasLt.so.13", "libcublasLt.so.12");

enum {
    MOST_WORKSPACE = 32 << 20, /* what NVIDIA advises for Hopper */
    MOST_ALIGNMENT = 256,
    MOST_PRODUCTS = 65535, /* some of its kernels give the batch a short axis of their grid */
};

typedef struct {
    cublasLtHandle_t handle;
    Map plans; /* by Problem */
} Cublas;

/* An operand, as lines of neighbouring elements. */
typedef struct {
    int64_t lines, length, leading, batch_stride, is_column_major;
    int64_t alignment; /* of each matrix, in bytes */
} Storage;

/* All that the choice depends on. It is a map's key, so it has no padding. */
typedef struct {
    int64_t dtype, tf32, count;
    Storage operands[OPERAND_COUNT];
} Problem;

struct CublasPlan {
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t a, b, result;
    cublasLtMatmulHeuristicResult_t choice;
    bool is_double, is_found;
    size_t
        copied_bytes; /* of the residual to the result, for an algorithm that adds only in place */
};

static const cudaDataType data_types[DTYPE_COUNT] = {[DTYPE_FLOAT16] = CUDA_R_16F,
                                                     [DTYPE_BFLOAT16] = CUDA_R_16BF,
                                                     [DTYPE_FLOAT32] = CUDA_R_32F,
                                                     [DTYPE_FLOAT64] = CUDA_R_64F};

static bool check(cublasStatus_t status, const char *function, Error *error)
{
    if (status != CUBLAS_STATUS_SUCCESS)
        fail(error, "%s failed: %s; set TCH_CUDA_WITHOUT=cublas to do without it", function,
             lt.cublasLtGetStatusString(status));
    return !failed(error);
}

/* As DRIVER does. */
#define CUBLAS(error, function, ...) \
    check(failed(error) ? CUBLAS_STATUS_SUCCESS : lt.function(__VA_ARGS__), #function, error)
#define SET(error, kind, descriptor, attribute, type, value) \
    CUBLAS(error, cublasLt##kind##SetAttribute, descriptor, attribute, &(type){value}, sizeof(type))

/* ---- The library ---- */

static int version(void)
{
    return (int)lt.cublasLtGetVersion();
}

static void release_handle(void *handle)
{
    (void)lt.cublasLtDestroy(handle);
}

static void *start(Gpu *gpu, Error *error)
{
    Cublas *cublas = NEW(gpu->arena, Cublas);
    cublas->plans.arena = gpu->arena;
    if (!CUBLAS(error, cublasLtCreate, &cublas->handle))
        return NULL;
    arena_defer(gpu->arena, release_handle, cublas->handle);
    return cublas;
}

const GpuLibrary cublas_gpu_library = {"cublas", &lt_library, "matrix products",
                                       version,  120000,      start};

/* ---- Planning ---- */

static void release_layout(void *layout)
{
    (void)lt.cublasLtMatrixLayoutDestroy(layout);
}

static cublasLtMatrixLayout_t new_layout(Arena *arena, const Problem *problem, Operand which,
                                         Error *error)
{
    cublasLtMatrixLayout_t layout = NULL;
    const Storage *storage = &problem->operands[which];
    if (!CUBLAS(error, cublasLtMatrixLayoutCreate, &layout, data_types[problem->dtype],
                (uint64_t)storage->length, (uint64_t)storage->lines, storage->leading))
        return NULL;
    arena_defer(arena, release_layout, layout);
    SET(error, MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t,
        (int32_t)problem->count);
    SET(error, MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t,
        storage->batch_stride);
    return layout;
}

static void set_bias(cublasLtMatmulDesc_t operation, const void *bias, Error *error)
{
    SET(error, MatmulDesc, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, const void *, bias);
}

static void release_operation(void *operation)
{
    (void)lt.cublasLtMatmulDescDestroy(operation);
}

static cublasLtMatmulDesc_t new_operation(Arena *arena, const Problem *problem, Error *error)
{
    cublasLtMatmulDesc_t operation = NULL;
    bool is_double = problem->dtype == DTYPE_FLOAT64;
    cublasComputeType_t compute = is_double       ? CUBLAS_COMPUTE_64F
                                  : problem->tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                  : CUBLAS_COMPUTE_32F;
    if (!CUBLAS(error, cublasLtMatmulDescCreate, &operation, compute,
                is_double ? CUDA_R_64F : CUDA_R_32F))
        return NULL;
    arena_defer(arena, release_operation, operation);
    const Storage *operands = problem->operands;
    SET(error, MatmulDesc, operation, CUBLASLT_MATMUL_DESC_TRANSA, int32_t,
        operands[OPERAND_B].is_column_major ? CUBLAS_OP_T : CUBLAS_OP_N);
    SET(error, MatmulDesc, operation, CUBLASLT_MATMUL_DESC_TRANSB, int32_t,
        operands[OPERAND_A].is_column_major ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (operands[OPERAND_BIAS].lines) {
        SET(error, MatmulDesc, operation, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t,
            CUBLASLT_EPILOGUE_BIAS);
        /* The heuristic looks only at this address's alignment. */
        set_bias(operation, (void *)(uintptr_t)operands[OPERAND_BIAS].alignment, error);
    }
    return operation;
}

static void state_preference(cublasLtMatmulPreference_t preference, const Problem *problem,
                             Error *error)
{
    const struct {
        cublasLtMatmulPreferenceAttributes_t attribute;
        Operand operand;
    } alignments[] = {
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, OPERAND_B},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, OPERAND_A},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, OPERAND_RESIDUAL},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, OPERAND_RESULT},
    };
    for (int i = 0; i < COUNT_OF(alignments); i++)
        SET(error, MatmulPreference, preference, alignments[i].attribute, uint32_t,
            (uint32_t)problem->operands[alignments[i].operand].alignment);
    SET(error, MatmulPreference, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t,
        MOST_WORKSPACE);
    /* The other ways to split a sum would round its parts to halves. */
    if (GPU_HALVES & 1 << problem->dtype)
        SET(error, MatmulPreference, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
            uint32_t, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
}

/* Takes the first suggestion untimed, so that every run makes the same choice. */
static void choose_algorithm(CublasPlan *plan, const Problem *problem, Error *error)
{
    cublasLtMatmulPreference_t preference = NULL;
    if (!CUBLAS(error, cublasLtMatmulPreferenceCreate, &preference))
        return;
    state_preference(preference, problem, error);
    int count = 0;
    cublasStatus_t status =
        failed(error) ? CUBLAS_STATUS_NOT_SUPPORTED
                      : lt.cublasLtMatmulAlgoGetHeuristic(plan->handle, plan->operation, plan->b,
                                                          plan->a, plan->result, plan->result,
                                                          preference, 1, &plan->choice, &count);
    plan->is_found = status != CUBLAS_STATUS_NOT_SUPPORTED &&
                     check(status, "cublasLtMatmulAlgoGetHeuristic", error) && count &&
                     plan->choice.state == CUBLAS_STATUS_SUCCESS;
    (void)lt.cublasLtMatmulPreferenceDestroy(preference);
}

/* The heuristic is not told whether C and D will be one matrix. */
static bool adds_out_of_place(const CublasPlan *plan, Error *error)
{
    int32_t is_supported = 0;
    CUBLAS(error, cublasLtMatmulAlgoCapGetAttribute, &plan->choice.algo,
           CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT, &is_supported, sizeof is_supported,
           &(size_t){0});
    return is_supported;
}

static CublasPlan *new_plan(Arena *arena, const Cublas *cublas, const Problem *problem,
                            Error *error)
{
    CublasPlan *plan = NEW(arena, CublasPlan);
    plan->handle = cublas->handle;
    plan->is_double = problem->dtype == DTYPE_FLOAT64;
    plan->operation = new_operation(arena, problem, error);
    plan->a = new_layout(arena, problem, OPERAND_A, error);
    plan->b = new_layout(arena, problem, OPERAND_B, error);
    plan->result = new_layout(arena, problem, OPERAND_RESULT, error);
    choose_algorithm(plan, problem, error);
    const Storage *residual = &problem->operands[OPERAND_RESIDUAL];
    if (plan->is_found && residual->lines && !adds_out_of_place(plan, error))
        plan->copied_bytes = (size_t)(problem->count * residual->lines * residual->length *
                                      dtype_size((DType)problem->dtype));
    return plan;
}

static Storage storage_of(const Matrices *matrices, DType dtype)
{
    Matrices stored = as_stored(matrices);
    int64_t batch_stride = stored.batch_strides[0];
    int64_t starts =
        (int64_t)(uintptr_t)stored.data | batch_stride * dtype_size(dtype) | MOST_ALIGNMENT;
    return (Storage){
        stored.rows,     stored.columns, stored.row_stride, batch_stride, is_column_major(matrices),
        starts & -starts};
}

bool cublas_takes(const Matrices *matrices)
{
    Matrices stored = as_stored(matrices);
    return stored.column_stride == 1 && stored.row_stride >= stored.columns &&
           stored.row_stride <= INT32_MAX && stored.rows <= INT32_MAX &&
           stored.batch_strides[0] >= 0;
}

const CublasPlan *cublas_plan(const Call *call, DType dtype, int64_t count,
                              const Matrices operands[OPERAND_COUNT])
{
    Gpu *gpu = gpu_of(call->device);
    Cublas *cublas = gpu_library(gpu, &cublas_gpu_library);
    if (!cublas || count > MOST_PRODUCTS)
        return NULL;
    Problem problem = {dtype, call->tf32 && dtype == DTYPE_FLOAT32, count};
    for (int i = 0; i < OPERAND_COUNT; i++) {
        if (operands[i].rows && !cublas_takes(&operands[i]))
            return NULL;
        problem.operands[i] = storage_of(&operands[i], dtype);
    }
    /* The result may take the residual's place. */
    int64_t *alignment = &problem.operands[OPERAND_RESIDUAL].alignment;
    *alignment = min_i64(*alignment, problem.operands[OPERAND_RESULT].alignment);
    CublasPlan *plan = map_get_bytes(&cublas->plans, &problem, sizeof problem);
    if (!plan) {
        plan = new_plan(gpu->arena, cublas, &problem, call->error);
        if (!failed(call->error))
            map_put_bytes(&cublas->plans, &problem, sizeof problem, plan);
    }
    return plan->is_found ? plan : NULL;
}

/* ---- Running ---- */

size_t cublas_workspace(const CublasPlan *plan)
{
    return plan->choice.workspaceSize;
}

bool cublas_run(const Call *call, const CublasPlan *plan, void *const data[OPERAND_COUNT],
                void *workspace)
{
    static const float floats[] = {0, 1};
    static const double doubles[] = {0, 1};
    bool adds = data[OPERAND_RESIDUAL];
    const void *alpha = plan->is_double ? (const void *)&doubles[1] : &floats[1];
    const void *beta = plan->is_double ? (const void *)&doubles[adds] : &floats[adds];
    const void *addend = data[adds && !plan->copied_bytes ? OPERAND_RESIDUAL : OPERAND_RESULT];
    call->device->queue->copy(call->device, data[OPERAND_RESULT], data[OPERAND_RESIDUAL],
                              plan->copied_bytes, call->error);
    if (data[OPERAND_BIAS])
        set_bias(plan->operation, data[OPERAND_BIAS], call->error);
    if (failed(call->error))
        return false;
    cublasStatus_t status = lt.cublasLtMatmul(
        plan->handle, plan->operation, alpha, data[OPERAND_B], plan->b, data[OPERAND_A], plan->a,
        beta, addend, plan->result, data[OPERAND_RESULT], plan->result, &plan->choice.algo,
        workspace, cublas_workspace(plan), gpu_of(call->device)->stream);
    return status != CUBLAS_STATUS_NOT_SUPPORTED && check(status, "cublasLtMatmul", call->error);
}
