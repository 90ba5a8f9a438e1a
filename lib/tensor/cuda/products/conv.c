/* Launches our own kernels for a convolution and its gradients. */
#include "tensor/cuda/products/convolution.h"
#include "tensor/cuda/products/tile.h"

enum {
    MOST_DIRECT_FILTERS = 4, /* in a group */
    PACK_BYTES = 16,
    /* A weight gradient has few results and long sums, so the sums are cut into parts. */
    SHORTEST_PART = 16 * WIDE_DEPTH,
    MOST_PARTS = 512,
    BLOCKS_PER_PROCESSOR = 9, /* three rounds of wide blocks */
};

typedef struct {
    const char *conv, *weight_gradient; /* the kernels' names */
    int rows, columns, threads;         /* of a tile, if it has them */
} Method;

static const Method wide = {"conv_wide", "conv_weight_wide", WIDE_ROWS, WIDE_COLUMNS, WIDE_THREADS},
                    tiles = {"conv_tiles", "conv_weight_tiles", TILE, TILE, TILE_THREADS},
                    direct = {"conv_direct", "conv_weight_direct"};

/* Along axis 0 and the spatial ones. */
static int64_t count_pixels(const Tensor *tensor)
{
    return tensor->sizes[0] * tensor->sizes[2] * tensor->sizes[3] * tensor->sizes[4];
}

bool conv_check_size(const Convolution *conv, Error *error)
{
    int64_t largest = tensor_count(&conv->tensors[ROLE_WEIGHT]);
    for (const Tensor *t = conv->tensors; t < conv->tensors + ROLE_COUNT; t++)
        largest = max_i64(largest, max_i64(count_pixels(t), t->sizes[1]));
    return largest <= MAX_SPAN ||
           fail(error, "a convolution is too large for a GPU; use smaller batches");
}

/* ---- Sweeps ---- */

/* A loop that is never entered still gets a length that can be divided by. */
static Extent divisor(int64_t length)
{
    return extent_of(max_i64(length, 1));
}

/* All but the axes, for patches of `source` and a filter for each channel of `target`. */
static ConvParameters begin_sweep(const Convolution *conv, const Tensor *source,
                                  const Tensor *target)
{
    int64_t group_channels = source->sizes[1] / conv->groups;
    return (ConvParameters){.images = source->data,
                            .group_channels = divisor(group_channels),
                            .channels = (uint32_t)source->sizes[1],
                            .groups = (uint32_t)conv->groups,
                            .patch_count = (uint32_t)source->sizes[0],
                            .patch_size = (uint32_t)group_channels,
                            .filters = (uint32_t)(target->sizes[1] / conv->groups),
                            .result_image_stride =
                                (uint32_t)(target->strides[0] / target->sizes[1]),
                            .parts = 1};
}

static void add_axis(ConvParameters *p, int axis, int64_t positions, int64_t taps, SweptAxis swept)
{
    swept.positions = divisor(positions);
    swept.taps = divisor(taps);
    p->axes[axis] = swept;
    p->patch_count *= (uint32_t)positions;
    p->patch_size *= (uint32_t)taps;
}

static ConvParameters sweep_x(const Convolution *conv)
{
    const Tensor *x = &conv->tensors[ROLE_X], *y = &conv->tensors[ROLE_Y];
    ConvParameters p = begin_sweep(conv, x, y);
    for (int i = 0; i < AXES; i++)
        add_axis(&p, i, y->sizes[2 + i], conv->tensors[ROLE_WEIGHT].sizes[2 + i],
                 (SweptAxis){.size = (int32_t)x->sizes[2 + i],
                             .origin = (int32_t)-conv->pad_before[i],
                             .stride = (int32_t)conv->stride[i],
                             .dilation = (int32_t)conv->dilation[i],
                             .result_stride = (uint32_t)(y->strides[2 + i] / y->sizes[1])});
    return p;
}

/* ---- Methods ---- */

static const Method *choose_method(const ConvParameters *p, DType dtype)
{
    if (p->filters <= MOST_DIRECT_FILTERS)
        return &direct;
    uintptr_t addresses = (uintptr_t)p->images | (uintptr_t)p->matrix | (uintptr_t)p->result;
    bool has_runs = (p->group_channels.length | p->filters) % RUN == 0;
    return dtype == DTYPE_FLOAT32 && has_runs && addresses % PACK_BYTES == 0 ? &wide : &tiles;
}

static Grid grid_for(const Call *call, const Method *method, const ConvParameters *p, int64_t rows)
{
    int64_t products = (int64_t)p->parts * p->groups;
    if (!method->threads)
        return gpu_grid(call, products * rows * p->filters);
    return (Grid){products * ceil_div(rows, method->rows) * ceil_div(p->filters, method->columns),
                  method->threads};
}

static void launch_conv(const Call *call, ConvParameters p)
{
    DType dtype = call->outputs->dtype;
    const Method *method = choose_method(&p, dtype);
    GPU_LAUNCH(call, method->conv, dtype, grid_for(call, method, &p, p.patch_count), p);
}

static void run_forward(const Call *call, const Convolution *conv)
{
    ConvParameters p = sweep_x(conv);
    p.matrix = conv->tensors[ROLE_WEIGHT].data;
    p.bias = conv->bias;
    p.result = conv->tensors[ROLE_Y].data;
    launch_conv(call, p);
}

/* ---- The input's gradient ----
 *
 * The pixels of dx whose coordinates leave the same remainders by the strides, a phase, are all
 * reached by the same taps. So each phase is a convolution of dy with a stride of 1. */

/* The taps that reach a phase along one axis: first, first + spacing, and so on. */
typedef struct {
    int64_t first, spacing, count;
} Taps;

static Taps find_taps(const Convolution *conv, int axis, int64_t phase)
{
    int64_t size = conv->tensors[ROLE_WEIGHT].sizes[2 + axis];
    Taps taps = {0};
    for (int64_t tap = 0; tap < size; tap++) {
        if ((phase + conv->pad_before[axis] - tap * conv->dilation[axis]) % conv->stride[axis])
            continue;
        if (!taps.count++)
            taps.first = tap;
        if (taps.count == 2)
            taps.spacing = tap - taps.first;
    }
    return taps;
}

/* Leaves those taps in the workspace, as filters [groups, c, taps..., o] for dy. */
static void turn_filters(const Call *call, const Convolution *conv, const Taps *taps)
{
    const Tensor *weight = &conv->tensors[ROLE_WEIGHT];
    int64_t outputs = weight->sizes[0] / conv->groups, offset = 0;
    Tensor source = {
        weight->dtype,
        3 + AXES,
        {conv->groups, weight->sizes[1], [2 + AXES] = outputs},
        {outputs * weight->strides[0], weight->strides[1], [2 + AXES] = weight->strides[0]}};
    for (int i = 0; i < AXES; i++) {
        source.sizes[2 + i] = taps[i].count;
        source.strides[2 + i] = taps[i].spacing * weight->strides[2 + i];
        offset += taps[i].first * weight->strides[2 + i];
    }
    source.data = tensor_at(weight, offset);
    Tensor target = tensor_wrap(source.dtype, source.rank, source.sizes, call->workspace);
    gpu_copy_tensor(call, &target, &source);
}

static void run_phase(const Call *call, const Convolution *conv, const int64_t *phase)
{
    const Tensor *dx = &conv->tensors[ROLE_X], *dy = &conv->tensors[ROLE_Y];
    ConvParameters p = begin_sweep(conv, dy, dx);
    Taps taps[AXES];
    int64_t offset = 0;
    for (int i = 0; i < AXES; i++) {
        taps[i] = find_taps(conv, i, phase[i]);
        int64_t stride = conv->stride[i], dilation = conv->dilation[i];
        int64_t origin = (phase[i] + conv->pad_before[i] - taps[i].first * dilation) / stride;
        add_axis(
            &p, i, ceil_div(dx->sizes[2 + i] - phase[i], stride), taps[i].count,
            (SweptAxis){.size = (int32_t)dy->sizes[2 + i],
                        .origin = (int32_t)origin,
                        .stride = 1,
                        .dilation = (int32_t)(-taps[i].spacing * dilation / stride),
                        .result_stride = (uint32_t)(stride * (dx->strides[2 + i] / dx->sizes[1]))});
        offset += phase[i] * dx->strides[2 + i];
    }
    if (p.patch_size)
        turn_filters(call, conv, taps);
    p.matrix = call->workspace;
    p.result = tensor_at(dx, offset);
    launch_conv(call, p);
}

static void run_input_gradient(const Call *call, const Convolution *conv)
{
    int64_t counts[AXES], phase[AXES];
    for (int i = 0; i < AXES; i++)
        counts[i] = min_i64(conv->stride[i], conv->tensors[ROLE_X].sizes[2 + i]);
    for (phase[0] = 0; phase[0] < counts[0]; phase[0]++)
        for (phase[1] = 0; phase[1] < counts[1]; phase[1]++)
            for (phase[2] = 0; phase[2] < counts[2]; phase[2]++)
                run_phase(call, conv, phase);
}

/* ---- The weight's gradient ---- */

/* The parts depend on no address, so neither does the order of a sum. */
static ConvParameters sweep_in_parts(const Call *call, const Convolution *conv)
{
    ConvParameters p = sweep_x(conv);
    const Method *method = p.filters <= MOST_DIRECT_FILTERS ? &direct : &wide;
    int64_t wanted = (int64_t)gpu_of(call->device)->processors * BLOCKS_PER_PROCESSOR;
    int64_t parts = wanted / grid_for(call, method, &p, p.patch_size).blocks;
    int64_t length = ceil_div(p.patch_count, max_i64(min_i64(parts, MOST_PARTS), 1));
    p.patches_per_part = (uint32_t)round_up(max_i64(length, SHORTEST_PART), WIDE_DEPTH);
    p.parts = (uint32_t)ceil_div(p.patch_count, p.patches_per_part);
    return p;
}

static void run_weight_gradient(const Call *call, const Convolution *conv)
{
    const Tensor *dw = &conv->tensors[ROLE_WEIGHT];
    ConvParameters p = sweep_in_parts(call, conv);
    p.matrix = conv->tensors[ROLE_Y].data;
    p.result = call->workspace;
    const Method *method = choose_method(&p, dw->dtype);
    GPU_LAUNCH(call, method->weight_gradient, dw->dtype, grid_for(call, method, &p, p.patch_size),
               p);
    p.matrix = call->workspace;
    p.result = dw->data;
    GPU_LAUNCH(call, "conv_weight_gather", dw->dtype, gpu_grid(call, tensor_count(dw)), p);
}

/* ---- Any of the three ---- */

size_t conv_workspace(const Call *call, const Convolution *conv)
{
    const Tensor *weight = &conv->tensors[ROLE_WEIGHT];
    if (conv->result != ROLE_WEIGHT)
        return conv->result == ROLE_X ? tensor_bytes(weight) : 0;
    int64_t sum_size = dtype_size(dtype_promote(weight->dtype, DTYPE_FLOAT32));
    return (size_t)(sweep_in_parts(call, conv).parts * tensor_count(weight) * sum_size);
}

void conv_run(const Call *call, const Convolution *conv)
{
    static void (*const runs[ROLE_COUNT])(const Call *, const Convolution *) = {
        [ROLE_X] = run_input_gradient, [ROLE_WEIGHT] = run_weight_gradient, [ROLE_Y] = run_forward};
    runs[conv->result](call, conv);
}

void conv_add_bias(const Call *call, const Convolution *conv)
{
    const Tensor *y = &conv->tensors[ROLE_Y];
    int64_t size = dtype_size(y->dtype);
    bool is_packed =
        ((uintptr_t)y->data | (uintptr_t)conv->bias | (uintptr_t)(y->sizes[1] * size)) %
            PACK_BYTES ==
        0;
    int64_t width = is_packed ? PACK_BYTES / size : 1;
    BiasParameters p = {y->data, conv->bias, tensor_count(y) / width,
                        (uint32_t)(y->sizes[1] / width), is_packed};
    GPU_LAUNCH(call, "conv_bias", y->dtype, gpu_grid(call, p.packs), p);
}
