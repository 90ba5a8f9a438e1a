/* The convolution and its gradients: by cuDNN, as a matmul, or by the kernels that conv.c launches.
 */
#include "tensor/cuda/products/convolution.h"

#include "tensor/cuda/cudnn.h"
#include "tensor/cuda/products/multiplication.h"

/* With neither plan, our own kernels do the work. */
typedef struct {
    Role result;
    const CudnnPlan *cudnn;
    const Multiplication *multiplication;
} Way;

/* ---- From a call ---- */

static Tensor with_all_axes(const Tensor *tensor)
{
    Tensor result = {tensor->dtype,
                     2 + AXES,
                     {tensor->sizes[0], tensor->sizes[1]},
                     {tensor->sizes[1], 1},
                     tensor->data};
    for (int axis = result.rank - 1, from = tensor->rank - 1; axis >= 2; axis--, from--) {
        result.sizes[axis] = from >= 2 ? tensor->sizes[from] : 1;
        result.strides[axis] = result.strides[0];
        result.strides[0] *= result.sizes[axis];
    }
    return result;
}

static void spread(int64_t *all, const Ints *given, int64_t otherwise)
{
    for (int axis = 0, from = given->count - AXES; axis < AXES; axis++, from++)
        all[axis] = from >= 0 ? given->items[from] : otherwise;
}

static Convolution convolution_of(const Call *call, Role result)
{
    static const Role inputs[ROLE_COUNT][2] = {[ROLE_X] = {ROLE_Y, ROLE_WEIGHT},
                                               [ROLE_WEIGHT] = {ROLE_Y, ROLE_X},
                                               [ROLE_Y] = {ROLE_X, ROLE_WEIGHT}};
    const ConvAttributes *attributes = call->attributes;
    Convolution conv = {result, .groups = attributes->groups};
    conv.tensors[result] = with_all_axes(call->outputs);
    for (int i = 0; i < 2; i++)
        conv.tensors[inputs[result][i]] = with_all_axes(&call->inputs[i]);
    conv.bias = call->input_count > 2 ? call->inputs[2].data : NULL;
    spread(conv.stride, &attributes->window.stride, 1);
    spread(conv.dilation, &attributes->window.dilation, 1);
    spread(conv.pad_before, &attributes->window.pad_before, 0);
    spread(conv.pad_after, &attributes->window.pad_after, 0);
    return conv;
}

static bool is_strided(const Convolution *conv)
{
    return conv->stride[0] * conv->stride[1] * conv->stride[2] > 1;
}

/* ---- By cuDNN ---- */

typedef struct {
    cudnnBackendDescriptorType_t type;
    cudnnBackendAttributeName_t x, weight, y, window, alpha, beta;
} Names;

#define NAME(suffix) CUDNN_ATTR_OPERATION_CONVOLUTION_##suffix
static const Names operations[ROLE_COUNT] = {
    [ROLE_X] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, NAME(BWD_DATA_DX),
                NAME(BWD_DATA_W), NAME(BWD_DATA_DY), NAME(BWD_DATA_CONV_DESC), NAME(BWD_DATA_ALPHA),
                NAME(BWD_DATA_BETA)},
    [ROLE_WEIGHT] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                     NAME(BWD_FILTER_X), NAME(BWD_FILTER_DW), NAME(BWD_FILTER_DY),
                     NAME(BWD_FILTER_CONV_DESC), NAME(BWD_FILTER_ALPHA), NAME(BWD_FILTER_BETA)},
    [ROLE_Y] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, NAME(FORWARD_X),
                NAME(FORWARD_W), NAME(FORWARD_Y), NAME(FORWARD_CONV_DESC), NAME(FORWARD_ALPHA),
                NAME(FORWARD_BETA)},
};

/* PyTorch lists it among cuDNN's errata, for a convolution and for its input's gradient. */
enum { ENGINE_WRONG_FOR_VOLUMES = 23 };

static CudnnDescriptor describe_window(CudnnGraph *graph, const Convolution *conv, int64_t axes)
{
    static const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    int count = (int)axes, first = AXES - count;
    return CUDNN_DESCRIBE(
        graph, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
        cudnn_dtype(CUDNN_ATTR_CONVOLUTION_COMP_TYPE,
                    dtype_promote(conv->tensors->dtype, DTYPE_FLOAT32)),
        CUDNN_ATTRIBUTE(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1, &mode),
        cudnn_integers(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 1, &axes),
        cudnn_integers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, count, conv->pad_before + first),
        cudnn_integers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, count, conv->pad_after + first),
        cudnn_integers(CUDNN_ATTR_CONVOLUTION_DILATIONS, count, conv->dilation + first),
        cudnn_integers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, count, conv->stride + first));
}

static CudnnDescriptor describe_tensor(CudnnGraph *graph, Tensor tensor, int axes)
{
    tensor.rank = 2 + axes;
    for (int axis = 2; axis < tensor.rank; axis++) {
        tensor.sizes[axis] = tensor.sizes[axis + AXES - axes];
        tensor.strides[axis] = tensor.strides[axis + AXES - axes];
    }
    return cudnn_tensor(graph, &tensor);
}

/* 0 or 1, in the type that cuDNN computes in. */
static CudnnAttribute factor(cudnnBackendAttributeName_t name, DType dtype, int value)
{
    static const float floats[] = {0, 1};
    static const double doubles[] = {0, 1};
    return dtype == DTYPE_FLOAT64 ? CUDNN_ATTRIBUTE(name, CUDNN_TYPE_DOUBLE, 1, &doubles[value])
                                  : CUDNN_ATTRIBUTE(name, CUDNN_TYPE_FLOAT, 1, &floats[value]);
}

static const CudnnPlan *plan_cudnn(const Call *call, const Convolution *conv)
{
    /* Its engines take a line as an image of one row. */
    int axes = (int)max_i64(call->outputs->rank - 2, 2);
    DType dtype = call->outputs->dtype;
    CudnnGraph *graph = cudnn_begin(call);
    if (axes == 3 && conv->result != ROLE_WEIGHT)
        cudnn_avoid(graph, ENGINE_WRONG_FOR_VOLUMES);
    CudnnDescriptor tensors[ROLE_COUNT], window = describe_window(graph, conv, axes);
    for (int role = 0; role < ROLE_COUNT; role++)
        tensors[role] = describe_tensor(graph, conv->tensors[role], axes);
    const Names *names = &operations[conv->result];
    return cudnn_finish(
        graph,
        CUDNN_DESCRIBE(graph, names->type, cudnn_link(names->x, &tensors[ROLE_X]),
                       cudnn_link(names->weight, &tensors[ROLE_WEIGHT]),
                       cudnn_link(names->y, &tensors[ROLE_Y]), cudnn_link(names->window, &window),
                       factor(names->alpha, dtype, 1), factor(names->beta, dtype, 0)));
}

static void run_cudnn(const Call *call, const Convolution *conv, const CudnnPlan *plan)
{
    const Tensor *t = conv->tensors;
    cudnn_run(call, plan, (void *[]){t[ROLE_X].data, t[ROLE_WEIGHT].data, t[ROLE_Y].data},
              call->workspace);
    if (conv->bias)
        conv_add_bias(call, conv);
}

/* ---- As a matmul, with a row for each pixel ---- */

/* A weight gradient is a matmul too, but of a shape that only conv.c is sure to split well. */
static bool is_matmul(const Convolution *conv)
{
    bool is_pointwise = conv->groups == 1 && !is_strided(conv);
    for (int i = 0; i < AXES; i++)
        is_pointwise = is_pointwise && conv->tensors[ROLE_WEIGHT].sizes[2 + i] == 1 &&
                       !conv->pad_before[i] && !conv->pad_after[i];
    return is_pointwise && conv->result != ROLE_WEIGHT;
}

static Tensor as_matrix(const Tensor *tensor, bool transposed)
{
    int64_t columns = tensor->sizes[1], rows = tensor_count(tensor) / columns;
    return transposed ? (Tensor){tensor->dtype, 2, {columns, rows}, {1, columns}, tensor->data}
                      : (Tensor){tensor->dtype, 2, {rows, columns}, {columns, 1}, tensor->data};
}

static const Multiplication *plan_matmul(const Call *call, const Convolution *conv, Arena *arena)
{
    const Tensor absent = {.rank = -1};
    return multiplication_plan(
        call, arena,
        (Tensor[]){[OPERAND_A] = as_matrix(&call->inputs[0], false),
                   [OPERAND_B] = as_matrix(&call->inputs[1], conv->result == ROLE_Y),
                   [OPERAND_BIAS] = conv->bias ? call->inputs[2] : absent,
                   [OPERAND_RESIDUAL] = absent,
                   [OPERAND_RESULT] = as_matrix(call->outputs, false)});
}

static void run_matmul(const Call *call, const Convolution *conv, const Multiplication *plan)
{
    multiplication_run(call, plan,
                       (void *[]){[OPERAND_A] = call->inputs[0].data,
                                  [OPERAND_B] = call->inputs[1].data,
                                  [OPERAND_BIAS] = conv->bias,
                                  [OPERAND_RESULT] = call->outputs->data},
                       call->workspace);
}

/* ---- Choosing ---- */

/* For channels-last float32 without tensor cores, cuDNN has few engines whose results repeat. They
 * transpose whole tensors first, which only a dense window with many taps repays, and for a weight
 * gradient there is an old general one or none. */
static bool suits_cudnn(const Call *call, const Convolution *conv)
{
    if (call->outputs->dtype != DTYPE_FLOAT32 || call->tf32)
        return true;
    if (conv->tensors[ROLE_WEIGHT].sizes[1] == 1 && conv->groups > 1)
        return true; /* depthwise, for which it has kernels of their own */
    return conv->result != ROLE_WEIGHT && !is_strided(conv) && !is_matmul(conv);
}

static void *prepare(const Call *call, Arena *arena, Role result)
{
    Way *way = NEW(arena, Way);
    Convolution conv = convolution_of(call, result);
    way->result = result;
    bool is_empty = !tensor_count(&call->inputs[0]) || !tensor_count(&call->inputs[1]);
    if (!is_empty && suits_cudnn(call, &conv))
        way->cudnn = plan_cudnn(call, &conv);
    if (!is_empty && !way->cudnn && is_matmul(&conv))
        way->multiplication = plan_matmul(call, &conv, arena);
    if (!way->cudnn && !way->multiplication)
        conv_check_size(&conv, call->error);
    return way;
}

static void *prepare_conv(const Call *call, Arena *arena)
{
    return prepare(call, arena, ROLE_Y);
}

static void *prepare_input_gradient(const Call *call, Arena *arena)
{
    return prepare(call, arena, ROLE_X);
}

static void *prepare_weight_gradient(const Call *call, Arena *arena)
{
    return prepare(call, arena, ROLE_WEIGHT);
}

static size_t workspace(const Call *call)
{
    const Way *way = call->prepared;
    Convolution conv = convolution_of(call, way->result);
    if (way->cudnn)
        return cudnn_workspace(way->cudnn);
    return way->multiplication ? multiplication_workspace(way->multiplication)
                               : conv_workspace(call, &conv);
}

static void run(const Call *call)
{
    const Way *way = call->prepared;
    Convolution conv = convolution_of(call, way->result);
    if (way->cudnn)
        run_cudnn(call, &conv, way->cudnn);
    else if (way->multiplication)
        run_matmul(call, &conv, way->multiplication);
    else
        conv_run(call, &conv);
}

#define LAYOUTS                                                      \
    {LAYOUT_CHANNELS_LAST, LAYOUT_CHANNELS_LAST, LAYOUT_CONTIGUOUS}, \
    {                                                                \
        LAYOUT_CHANNELS_LAST                                         \
    }

const GpuKernel convolution_gpu_kernels[] = {
    {GPU_FLOATS, {&op_conv, run, workspace, LAYOUTS, .prepare = prepare_conv}},
    {GPU_FLOATS,
     {&op_conv_input_gradient, run, workspace, LAYOUTS, .prepare = prepare_input_gradient}},
    {GPU_FLOATS,
     {&op_conv_weight_gradient, run, workspace, LAYOUTS, .prepare = prepare_weight_gradient}},
    {0},
};
