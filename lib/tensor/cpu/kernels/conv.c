/* Convolution and its two gradients, each as a product over a padded, channels-last image. */
#include "tensor/cpu/kept.h"
#include "tensor/cpu/kernels/families.h"
#include "tensor/cpu/kernels/planar.h"
#include "tensor/cpu/kernels/product.h"
#include "tensor/cpu/padding.h"

enum { RANK = MAX_SPATIAL_RANK };

/* How far apart the window's positions lie in a weight that holds `each` elements at one. */
static void measure_taps(const Geometry *geometry, int64_t each, int64_t steps[RANK])
{
    for (int i = RANK - 1; i >= 0; i--) {
        steps[i] = each;
        each *= geometry->axes[i].size;
    }
}

/* A product of the call's input with its packed weight, less the rows and the depth. */
static Product start_product(const Call *call, const Real *input)
{
    const ProductAttributes *attributes = call->attributes;
    int64_t groups = attributes->depthwise ? 1 : attributes->groups;
    const Tensor *weight = &call->inputs[PRODUCT_WEIGHT];
    Product p = {input,
                 weight->data,
                 call->outputs->data,
                 .columns = call->outputs->sizes[1] / groups,
                 .panel_stride = weight->strides[1],
                 .factors = attributes->depthwise ? FACTORS_DIAGONAL : FACTORS_PLAIN,
                 .finish = finish_of(call)};
    nest_add(&p.batch, groups,
             (Offsets){call->inputs->sizes[1] / groups, weight->strides[0], p.columns});
    return p;
}

/* ---- The convolutions that have kernels of their own ---- */

static Images images_of(const Tensor *tensor)
{
    return (Images){tensor->data, tensor->rank > 3 ? tensor->sizes[2] : 1,
                    tensor->sizes[tensor->rank - 1], tensor->sizes[1]};
}

/* Gives all but a weight and a finish; or false, if the convolution is not planar. */
static bool describe_planar(Planar *conv, const Window *window, const Tensor *x, const Tensor *y)
{
    Geometry geometry = geometry_of(window, x, y);
    *conv = (Planar){x->sizes[0], images_of(x), images_of(y), geometry.axes[RANK - 2],
                     geometry.axes[RANK - 1]};
    return conv->batch && x->rank <= 4 && conv->down.dilation == 1 && conv->across.dilation == 1;
}

typedef enum { BY_PRODUCT, BY_DEPTHWISE, BY_WINOGRAD } Method;

/* With a stride of 1, the input's gradient is a convolution too, by the window `flipped`. */
static Method choose_method(Planar *conv, const Call *call, bool flipped)
{
    const ProductAttributes *product = call->attributes;
    if (!describe_planar(conv, &product->window, call->inputs, call->outputs) ||
        (flipped && conv->down.stride * conv->across.stride > 1))
        return BY_PRODUCT;
    conv->weight = call->inputs[PRODUCT_WEIGHT].data;
    conv->finish = finish_of(call);
    conv->flipped = flipped;
    if (flipped) {
        conv->down.before = conv->down.size - 1 - conv->down.before;
        conv->across.before = conv->across.size - 1 - conv->across.before;
    }
    if (product->depthwise && depthwise_suits(conv))
        return BY_DEPTHWISE;
    return product->groups == 1 && !product->exact && winograd_suits(conv) ? BY_WINOGRAD
                                                                           : BY_PRODUCT;
}

static size_t larger_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

static size_t method_workspace(const Call *call, bool flipped, size_t for_product)
{
    Planar conv;
    Method method = choose_method(&conv, call, flipped);
    if (method == BY_WINOGRAD)
        return larger_size(winograd_workspace(&conv, call->pool), for_product);
    return method == BY_PRODUCT ? for_product : 0;
}

/* False if the work is left to the product. */
static bool run_planar(const Call *call, bool flipped)
{
    Planar conv;
    Method method = choose_method(&conv, call, flipped);
    if (method == BY_DEPTHWISE)
        depthwise_run(&conv, call->pool);
    return method == BY_DEPTHWISE ||
           (method == BY_WINOGRAD && winograd_run(&conv, call->workspace, call->pool));
}

/* ---- Forward: rows are output pixels, and the depth is the window by the input channels ---- */

static Geometry forward_geometry(const Call *call)
{
    return geometry_of(&((const ProductAttributes *)call->attributes)->window, call->inputs,
                       call->outputs);
}

static size_t conv_workspace(const Call *call)
{
    Geometry geometry = forward_geometry(call);
    Padding x = padding_for_window(call->inputs, &geometry);
    return method_workspace(call, false, padding_size(&x));
}

static void run_conv(const Call *call)
{
    if (run_planar(call, false))
        return;
    Geometry geometry = forward_geometry(call);
    Padding x = padding_for_window(call->inputs, &geometry), y = padding_of(call->outputs);
    int64_t channels = x.channels / ((const ProductAttributes *)call->attributes)->groups,
            taps[RANK];
    measure_taps(&geometry, channels * PANEL_WIDTH, taps);
    Product p = start_product(call, padding_apply(&x, call));
    nest_add(&p.rows, x.batch, (Offsets){.a = x.sample_step, .c = y.sample_step});
    for (int i = 0; i < RANK; i++) {
        const Axis *axis = &geometry.axes[i];
        nest_add(&p.rows, axis->output, (Offsets){.a = axis->stride * x.steps[i], .c = y.steps[i]});
        nest_add(&p.depth, axis->size, (Offsets){axis->dilation * x.steps[i], taps[i]});
    }
    nest_add(&p.depth, channels, (Offsets){1, PANEL_WIDTH});
    product_run(&p, call->pool);
}

/* ---- The input's gradient. Input pixels a stride apart meet the same positions of the window, so
 * each such phase is a product of its own, with no multiplications by inserted zeros. ---- */

static Geometry backward_geometry(const Call *call)
{
    return geometry_of(&((const ProductAttributes *)call->attributes)->window, call->outputs,
                       call->inputs);
}

static Padding gradient_padding(const Tensor *dy, const Geometry *geometry)
{
    Padding image = padding_of(dy);
    for (int i = 0; i < RANK; i++) {
        const Axis *axis = &geometry->axes[i];
        image.before[i] =
            max_i64(0, (axis->size - 1) * axis->dilation - axis->before) / axis->stride;
        image.after[i] =
            max_i64(0, (axis->input - 1 + axis->before) / axis->stride + 1 - axis->output);
    }
    return padding_measure(image);
}

static size_t input_gradient_workspace(const Call *call)
{
    Geometry geometry = backward_geometry(call);
    Padding dy = gradient_padding(call->inputs, &geometry);
    return method_workspace(call, true, padding_size(&dy));
}

/* The positions of the window that reach input pixel `phase`: first, first + spacing, ... */
typedef struct {
    int64_t first, spacing, count;
} Taps;

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

static Taps find_taps(const Axis *axis, int64_t phase)
{
    Taps taps = {.spacing = axis->stride / common_divisor(axis->stride, axis->dilation)};
    while (taps.first < axis->size &&
           (phase + axis->before - taps.first * axis->dilation) % axis->stride)
        taps.first++;
    taps.count = ceil_div(axis->size - taps.first, taps.spacing);
    return taps;
}

static void run_input_gradient(const Call *call)
{
    if (run_planar(call, true))
        return;
    Geometry geometry = backward_geometry(call);
    Padding dy = gradient_padding(call->inputs, &geometry), dx = padding_of(call->outputs);
    int64_t channels = dy.channels / ((const ProductAttributes *)call->attributes)->groups,
            tap_steps[RANK];
    measure_taps(&geometry, channels * PANEL_WIDTH, tap_steps);
    Product common = start_product(call, padding_apply(&dy, call));
    int64_t phases = 1;
    for (int i = 0; i < RANK; i++)
        phases *= min_i64(geometry.axes[i].stride, geometry.axes[i].input);
    for (int64_t number = 0; number < phases; number++) {
        Product p = common;
        Offsets at = {0};
        nest_add(&p.rows, dx.batch, (Offsets){.a = dy.sample_step, .c = dx.sample_step});
        for (int64_t i = 0, rest = number; i < RANK; i++) {
            const Axis *axis = &geometry.axes[i];
            int64_t phase = rest % min_i64(axis->stride, axis->input);
            rest /= min_i64(axis->stride, axis->input);
            Taps taps = find_taps(axis, phase);
            int64_t output = (phase + axis->before - taps.first * axis->dilation) / axis->stride;
            if (taps.count) {
                at.a += (dy.before[i] + output) * dy.steps[i];
                at.b += taps.first * tap_steps[i];
            }
            at.c += phase * dx.steps[i];
            nest_add(&p.rows, ceil_div(axis->input - phase, axis->stride),
                     (Offsets){.a = dy.steps[i], .c = axis->stride * dx.steps[i]});
            nest_add(&p.depth, taps.count,
                     (Offsets){-taps.spacing * axis->dilation / axis->stride * dy.steps[i],
                               taps.spacing * tap_steps[i]});
        }
        nest_add(&p.depth, channels, (Offsets){1, PANEL_WIDTH});
        p.a += at.a;
        p.b += at.b;
        p.c += at.c;
        p.finish = finish_from(p.finish, at.c);
        product_run(&p, call->pool);
    }
}

/* ---- The weight's gradient: rows are the window by the input channels, and the depth is the
 * output pixels ---- */

static Product describe_weight_gradient(const Call *call, Padding *x)
{
    const ConvAttributes *conv = call->attributes;
    Geometry geometry = geometry_of(&conv->window, &call->inputs[1], &call->inputs[0]);
    Padding dy = padding_of(&call->inputs[0]);
    *x = padding_for_window(&call->inputs[1], &geometry);
    int64_t channels = x->channels / conv->groups, taps[RANK];
    measure_taps(&geometry, dy.channels, taps);
    Product p = {.b = dy.source,
                 .c = call->outputs->data,
                 .columns = dy.channels / conv->groups,
                 .column_step = 1};
    p.factors = channels == 1 && p.columns == 1 ? FACTORS_DIAGONAL : FACTORS_PLAIN;
    if (p.factors == FACTORS_DIAGONAL)
        p.columns = conv->groups;
    else
        nest_add(&p.batch, conv->groups, (Offsets){channels, p.columns, p.columns});
    nest_add(&p.depth, x->batch, (Offsets){x->sample_step, dy.sample_step});
    for (int i = 0; i < RANK; i++) {
        const Axis *axis = &geometry.axes[i];
        nest_add(&p.rows, axis->size, (Offsets){.a = axis->dilation * x->steps[i], .c = taps[i]});
        nest_add(&p.depth, axis->output, (Offsets){axis->stride * x->steps[i], dy.steps[i]});
    }
    nest_add(&p.rows, channels, (Offsets){.a = 1, .c = taps[0] * geometry.axes[0].size});
    p.parts = product_count_parts(&p);
    return p;
}

static bool gradient_suits_winograd(Planar *conv, const Call *call)
{
    const ConvAttributes *attributes = call->attributes;
    bool is_planar = describe_planar(conv, &attributes->window, &call->inputs[1], call->inputs);
    conv->weight = call->outputs->data;
    return is_planar && attributes->groups == 1 && winograd_suits(conv);
}

static size_t weight_gradient_workspace(const Call *call)
{
    Padding x;
    Product p = describe_weight_gradient(call, &x);
    Planar conv;
    return larger_size(padding_size(&x) + product_workspace(&p),
                       gradient_suits_winograd(&conv, call) ? winograd_gradient_workspace(&conv)
                                                            : 0);
}

static void run_weight_gradient(const Call *call)
{
    Planar conv;
    if (gradient_suits_winograd(&conv, call) &&
        winograd_run_gradient(&conv, call->workspace, call->pool))
        return;
    Padding x;
    Product p = describe_weight_gradient(call, &x);
    p.a = padding_apply(&x, call);
    p.workspace = (Real *)call->workspace + padding_size(&x) / sizeof(Real);
    product_run(&p, call->pool);
}

#define PRODUCT_LAYOUTS                                                    \
    {CHANNELS_LAST, CONTIGUOUS, CONTIGUOUS, CHANNELS_LAST, CHANNELS_LAST}, \
    {                                                                      \
        CHANNELS_LAST                                                      \
    }

const Kernel KERNELS(conv)[] = {
    {KERNEL(lowered_conv, run_conv), conv_workspace, PRODUCT_LAYOUTS, .talents = TALENT_RELU},
    {KERNEL(lowered_conv_input_gradient, run_input_gradient), input_gradient_workspace,
     PRODUCT_LAYOUTS, .talents = TALENT_RELU},
    {KERNEL(conv_weight_gradient, run_weight_gradient),
     weight_gradient_workspace,
     {CHANNELS_LAST, CHANNELS_LAST},
     {LAYOUT_FILTERS_LAST}},
    {0},
};
