/* Converts tensors to and from DLPack. */
#include "api/dlpack.h"

#include "api/door.h"

#include <stdlib.h>
#include <string.h>

/* DLPack's numbers for ordinary memory and for that which CUDA has pinned, and its flag for a
 * tensor that is the consumer's alone. */
enum { ON_HOST = 1, ON_PINNED_HOST = 3, IS_COPIED = 2 };
/* What it asks of a tensor's address. */
enum { EXPORT_ALIGNMENT = 256 };

struct DLManagedTensor {
    TchTensor tensor;
    void *context;
    void (*deleter)(struct DLManagedTensor *);
};

struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct DLManagedTensorVersioned *);
    uint64_t flags;
    TchTensor tensor;
};

static const TchDataType data_types[DTYPE_COUNT] = {
    [DTYPE_BOOL] = TCH_BOOL,           [DTYPE_UINT8] = TCH_UINT8,
    [DTYPE_INT8] = TCH_INT8,           [DTYPE_INT16] = TCH_INT16,
    [DTYPE_INT32] = TCH_INT32,         [DTYPE_INT64] = TCH_INT64,
    [DTYPE_FLOAT16] = TCH_FLOAT16,     [DTYPE_BFLOAT16] = TCH_BFLOAT16,
    [DTYPE_FLOAT32] = TCH_FLOAT32,     [DTYPE_FLOAT64] = TCH_FLOAT64,
    [DTYPE_COMPLEX64] = TCH_COMPLEX64, [DTYPE_COMPLEX128] = TCH_COMPLEX128,
};

TchDataType dtype_to_dlpack(DType dtype)
{
    return data_types[dtype];
}

bool dtype_from_dlpack(TchDataType given, DType *dtype, Error *error)
{
    for (*dtype = 0; *dtype < DTYPE_COUNT; (*dtype)++)
        if (memcmp(&given, &data_types[*dtype], sizeof given) == 0)
            return true;
    return fail_usage(error, "tch has no dtype of code %d, %d bits and %d lanes; tch.h lists them",
                      given.code, given.bits, given.lanes);
}

TchTensor tensor_to_dlpack(const Tensor *tensor)
{
    return (TchTensor){tensor->data,
                       TCH_HOST,
                       tensor->rank,
                       data_types[tensor->dtype],
                       (int64_t *)tensor->sizes,
                       (int64_t *)tensor->strides};
}

bool tensor_from_dlpack(const TchTensor *given, Tensor *tensor, Error *error)
{
    int device = given->device.device_type;
    DType dtype;
    if (device != ON_HOST && device != ON_PINNED_HOST)
        return fail_usage(error, "the tensor's device_type is %d; give one on the host, TCH_HOST",
                          device);
    if (!dtype_from_dlpack(given->dtype, &dtype, error))
        return false;
    if (given->ndim > 0 && !given->shape)
        return fail_usage(error, "the tensor's shape is NULL");
    if (!tensor_check_sizes(given->ndim, given->shape, error)) {
        error->kind = ERROR_USAGE;
        return false;
    }
    *tensor = tensor_wrap(dtype, given->ndim, given->shape, given->data);
    if (tensor_count(tensor) == 0)
        return true;
    if (!given->data)
        return fail_usage(error, "the tensor's data is NULL");
    tensor->data = (char *)given->data + given->byte_offset;
    if ((uintptr_t)tensor->data % (uintptr_t)dtype_size(dtype))
        return fail_usage(error, "the tensor's data is not aligned for %s", dtype_names[dtype]);
    for (int axis = 0; given->strides && axis < tensor->rank; axis++)
        if (tensor->sizes[axis] > 1)
            tensor->strides[axis] = given->strides[axis];
    return true;
}

TchPort port_of(Arena *arena, const char *name, const Type *type)
{
    int rank = type->shape.rank;
    int64_t *sizes = NEW_ARRAY(arena, int64_t, rank);
    const char **names = NEW_ARRAY(arena, const char *, rank);
    for (int axis = 0; axis < rank; axis++) {
        Dim dim = type->shape.dims[axis];
        Text text = {.arena = arena};
        if (!dim_is_known(dim))
            dim_print(&text, dim);
        sizes[axis] = dim_is_known(dim) ? dim.constant : -1;
        names[axis] = text.data;
    }
    return (TchPort){name, data_types[type->dtype], rank, sizes, names};
}

/* ---- Exports ---- */

/* The head of one allocation, which goes on with the elements. */
typedef struct {
    union {
        struct DLManagedTensor legacy;
        struct DLManagedTensorVersioned versioned;
    };
    Tensor tensor;
} Export;

static Export *export_new(const TchTensor *given, TchError *report)
{
    Visit visit;
    visit_begin(&visit);
    Tensor source = {0};
    void *memory = NULL;
    if (visit_require(&visit, given, "the tensor") &&
        tensor_from_dlpack(given, &source, &visit.error)) {
        size_t head = (size_t)round_up(sizeof(Export), EXPORT_ALIGNMENT);
        if (posix_memalign(&memory, EXPORT_ALIGNMENT, head + tensor_bytes(&source)) == 0) {
            Tensor *copy = &((Export *)memory)->tensor;
            *copy = tensor_wrap(source.dtype, source.rank, source.sizes, (char *)memory + head);
            tensor_copy(copy, &source);
        } else {
            fail_memory(&visit.error, tensor_bytes(&source));
        }
    }
    return visit_end(&visit, report) == TCH_OK ? memory : NULL;
}

static void delete_versioned(struct DLManagedTensorVersioned *managed)
{
    free(managed);
}

static void delete_legacy(struct DLManagedTensor *managed)
{
    free(managed);
}

struct DLManagedTensorVersioned *tch_tensor_export(const TchTensor *tensor, TchError *error)
{
    Export *export = export_new(tensor, error);
    if (!export)
        return NULL;
    export->versioned = (struct DLManagedTensorVersioned){
        1, 0, export, delete_versioned, IS_COPIED, tensor_to_dlpack(&export->tensor)};
    return &export->versioned;
}

struct DLManagedTensor *tch_tensor_export_legacy(const TchTensor *tensor, TchError *error)
{
    Export *export = export_new(tensor, error);
    if (!export)
        return NULL;
    export->legacy =
        (struct DLManagedTensor){tensor_to_dlpack(&export->tensor), export, delete_legacy};
    return &export->legacy;
}
