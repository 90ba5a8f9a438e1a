/* Normalisation. */
#include "graph/collectives.h"
#include "graph/complex.h"
#include "nn/family.h"
#include "nn/formulas.h"

#include <float.h>

static void set_affine(Arguments *a, Module *module, Shape shape, bool weight, bool bias)
{
    module_set(a->in, module, "weight", weight ? constant_parameter(a, shape, 1) : NONE);
    module_set(a->in, module, "bias", bias ? constant_parameter(a, shape, 0) : NONE);
}

/* ---- Over the batch ---- */

/* running += momentum * (latest - running) */
static void track(Arguments *a, const char *name, Value *latest, Value *momentum)
{
    Graph *g = a->g;
    Value *running = arg_tensor(a, name);
    Value *change = graph_sub(g, graph_detach(g, latest), running);
    Value *next = graph_multiply_add(g, change, momentum, running);
    tensor_assign(a->in, arg(a, name), graph_cast(g, next, running->type.dtype));
}

/* Counts the batch, if the layer does, and gives its share in the running statistics. */
static Value *count_batch(Arguments *a)
{
    Graph *g = a->g;
    if (!arg_given(a, "num_batches_tracked"))
        return graph_scalar(g, arg_real(a, "momentum"));
    Value *batches = graph_add(g, arg_tensor(a, "num_batches_tracked"), graph_integer(g, 1));
    tensor_assign(a->in, arg(a, "num_batches_tracked"), batches);
    return arg_given(a, "momentum") ? graph_scalar(g, arg_real(a, "momentum"))
                                    : graph_div(g, graph_integer(g, 1), batches);
}

/* The variance of a sample of `count` values, corrected for its bias. */
static Value *unbias(Graph *g, Value *variance, Value *count)
{
    Value *one = graph_integer(g, 1);
    return graph_div(g, graph_mul(g, variance, count),
                     graph_binary(g, SCALAR_MAXIMUM, graph_sub(g, count, one), one));
}

static Value *normalize_by_batch(Arguments *a, Value *x, Value *weight, Value *bias)
{
    Graph *g = a->g;
    Dim count = count_a_channel(x);
    if (dim_is(count, 1))
        return graph_fail(g,
                          "%s needs more than one value a channel in training, but gets %s; use "
                          "a larger batch",
                          a->name, value_shape_text(g, x));
    NormAttributes norm = {arg_real(a, "eps")};
    bool is_shared = g->presence && !dim_is_known(value_dim(x, 0));
    Node *node = is_shared ? graph_node(g, &op_team_batch_norm, &norm,
                                        VALUES(x, weight, bias, graph_slot(g, g->presence)))
                           : graph_node(g, &op_batch_norm_training, &norm, VALUES(x, weight, bias));
    if (arg_bool(a, "training") && arg_given(a, "running_mean")) {
        Value *momentum = count_batch(a);
        track(a, "running_mean", node->outputs[1], momentum);
        track(a, "running_var",
              unbias(g, node->outputs[2], is_shared ? node->outputs[3] : graph_size(g, count)),
              momentum);
    }
    return node->outputs[0];
}

/* An optional vector with an item for each of x's channels, which is `absent` if not given. */
static Value *arg_channels(Arguments *a, const char *name, const Value *x, double absent)
{
    Dim channels = value_dim(x, 1);
    if (!arg_given(a, name))
        return graph_full(a->g, SHAPE(channels), dtype_widened(x->type.dtype), absent);
    Value *vector = arg_tensor(a, name);
    if (dims_differ(value_dim(vector, 0), channels))
        refuse_size(a, value_dim(vector, 0), "channels", "%s", dim_text(a, channels));
    return dtype_is_half(x->type.dtype) ? graph_widen(a->g, vector) : vector;
}

static Value *normalize_by_running(Arguments *a, Value *x, Value *weight, Value *bias)
{
    if (!arg_given(a, "running_mean") || !arg_given(a, "running_var"))
        return graph_fail(a->g, "%s needs a running_mean and a running_var unless it is training",
                          a->name);
    Value *mean = arg_channels(a, "running_mean", x, 0);
    Value *variance = arg_channels(a, "running_var", x, 1);
    NormAttributes norm = {arg_real(a, "eps")};
    return graph_apply(a->g, &op_batch_norm, &norm, VALUES(x, weight, bias, mean, variance));
}

/* A layer with no running statistics uses its input's even in evaluation. */
static bool uses_own_statistics(Arguments *a)
{
    return arg_bool(a, "training") || (a->self && !arg_given(a, "running_mean"));
}

/* The tag is the number of spatial dimensions, or 0 for any. */
static Object batch_norm(Arguments *a)
{
    Value *x = arg_floats(a, "input");
    int rank = value_rank(x), spatial_rank = a->row->tag;
    if (dim_is(shape_count(&x->type.shape), 0))
        return arg(a, "input");
    if (rank < 2)
        return refuse(a, "%s expects [batch, channels, ...] but gets %s", a->name,
                      value_shape_text(a->g, x));
    int fitting = (int)max_i64(rank - 2, 1);
    if (spatial_rank && fitting != spatial_rank)
        return refuse(a, "%s cannot take %s, which has %d dimensions; use %s", a->name,
                      value_shape_text(a->g, x), rank,
                      fitting <= MAX_SPATIAL_RANK ? text_format(a->arena, "BatchNorm%dd", fitting)
                                                  : "F.batch_norm");
    Value *weight = arg_channels(a, "weight", x, 1), *bias = arg_channels(a, "bias", x, 0);
    /* Its size is checked even where only the batch's own statistics are used. */
    arg_channels(a, "running_mean", x, 0);
    return give(a, uses_own_statistics(a) ? normalize_by_batch(a, x, weight, bias)
                                          : normalize_by_running(a, x, weight, bias));
}

static Value *inverse_deviation(Arguments *a, Value *x, Ints axes, KeepDims keep)
{
    Value *variance = graph_variance(a->g, x, axes, 0, keep);
    return graph_unary(a->g, SCALAR_RSQRT, graph_shift(a->g, variance, arg_real(a, "eps")));
}

/* (y, mean, 1 / deviation), as the native_ functions give them. */
static Object give_with_statistics(Arguments *a, Object y, Ints axes, KeepDims keep)
{
    Value *x = graph_detach(a->g, arg_tensor(a, "input"));
    return object_tuple(a->in, OBJECTS(y, give(a, graph_mean(a->g, x, axes, keep)),
                                       give(a, inverse_deviation(a, x, axes, keep))));
}

static Object native_batch_norm(Arguments *a)
{
    Object y = batch_norm(a);
    Value *x = arg_tensor(a, "input");
    if (arg_bool(a, "training"))
        return give_with_statistics(a, y, axes_but_channels(x), DROP_DIMS);
    Value *empty = graph_full(a->g, SHAPE(dim_of(0)), x->type.dtype, 0);
    return object_tuple(a->in, OBJECTS(y, give(a, empty), give(a, empty)));
}

/* It serves the instance norms too. */
static Object new_batch_norm(Arguments *a)
{
    arg_unsupported(a, "process_group");
    Module *module = module_new(a, a->row->data);
    Shape shape = SHAPE(arg_size(a, "num_features"));
    DType dtype = arg_dtype(a, "dtype", DTYPE_FLOAT32);
    set_affine(a, module, shape, arg_bool(a, "affine"), arg_bool(a, "affine"));
    const NamedValue buffers[] = {
        {"running_mean", graph_full(a->g, shape, dtype, 0)},
        {"running_var", graph_full(a->g, shape, dtype, 1)},
        {"num_batches_tracked", graph_full(a->g, (Shape){0}, DTYPE_INT64, 0)},
    };
    bool tracks = arg_bool(a, "track_running_stats");
    for (int i = 0; i < COUNT_OF(buffers); i++)
        module_set(a->in, module, buffers[i].name,
                   tracks ? object_buffer(a->in, buffers[i].value) : NONE);
    return object_module(module);
}

/* ---- Over the last axes ---- */

/* How many of x's last axes "normalized_shape" stands for. */
static int arg_normalized_axes(Arguments *a, const Value *x)
{
    Shape wanted = arg_shape(a, "normalized_shape");
    Shape last = {0};
    for (int axis = value_rank(x) - wanted.rank; axis >= 0 && axis < value_rank(x); axis++)
        last.dims[last.rank++] = value_dim(x, axis);
    bool fits = wanted.rank >= 1 && !shapes_differ(&last, &wanted);
    if (!fits && wanted.rank == 1)
        refuse_size(a, wanted.dims[0], "features", "%s", dim_text(a, value_dim(x, -1)));
    else if (!fits)
        refuse(a, "%s expects a shape that ends in %s but gets %s", a->name,
               shape_text(a->arena, &wanted), value_shape_text(a->g, x));
    return fits ? wanted.rank : 1;
}

static Object layer_norm(Arguments *a)
{
    Value *x = arg_floats(a, "input");
    int axes = arg_normalized_axes(a, x);
    return give(a, graph_layer_norm(a->g, x, axes, arg_optional_tensor(a, "weight"),
                                    arg_optional_tensor(a, "bias"), arg_real(a, "eps")));
}

static Ints last_axes(int count)
{
    Ints axes = {count};
    for (int i = 0; i < count; i++)
        axes.items[i] = i - count;
    return axes;
}

static Object native_layer_norm(Arguments *a)
{
    Ints axes = last_axes(arg_normalized_axes(a, arg_tensor(a, "input")));
    return give_with_statistics(a, layer_norm(a), axes, KEEP_DIMS);
}

/* Over each pixel's channels. */
static Object channel_layer_norm(Arguments *a)
{
    Graph *g = a->g;
    Value *x = graph_move_axis(g, arg_batched_input(a, 2), 1, -1);
    Value *y = graph_layer_norm(g, x, arg_normalized_axes(a, x), arg_optional_tensor(a, "weight"),
                                arg_optional_tensor(a, "bias"), arg_real(a, "eps"));
    return give_unbatched(a, graph_move_axis(g, y, -1, 1));
}

/* x / sqrt(mean(x²) + eps) * weight */
static Object rms_norm(Arguments *a)
{
    Value *x = arg_floats(a, "input"), *weight = arg_optional_tensor(a, "weight");
    int axes = arg_normalized_axes(a, x);
    double tiny = x->type.dtype == DTYPE_FLOAT64 ? DBL_EPSILON : FLT_EPSILON;
    double eps = arg_given(a, "eps") ? arg_real(a, "eps") : tiny;
    return give(a, graph_rms_norm(a->g, x, axes, weight, eps));
}

static Object new_layer_norm(Arguments *a)
{
    Module *module = module_new(a, a->row->data);
    Shape shape = arg_shape(a, "normalized_shape");
    for (int i = 0; i < shape.rank; i++)
        if (!dim_at_most(dim_of(1), shape.dims[i]))
            return refuse(a, "the sizes in normalized_shape must be at least 1");
    bool affine = arg_bool(a, "elementwise_affine");
    set_affine(a, module, shape, affine, affine && arg_bool(a, "bias"));
    module_set(a->in, module, "normalized_shape", object_shape(a->in, &shape));
    return object_module(module);
}

/* ---- Over groups of channels ---- */

/* Normalises the rows of a reshaped x, and applies the "weight" and "bias" of its channels. */
static Value *normalize_rows(Arguments *a, Value *rows, const Value *x)
{
    Graph *g = a->g;
    Value *y = graph_reshape(g, graph_layer_norm(g, rows, 1, NULL, NULL, arg_real(a, "eps")),
                             x->type.shape);
    if (arg_given(a, "weight"))
        y = graph_mul(g, y,
                      graph_along_channels(g, arg_channels(a, "weight", x, 1), value_rank(x)));
    if (arg_given(a, "bias"))
        y = graph_add(g, y, graph_along_channels(g, arg_channels(a, "bias", x, 0), value_rank(x)));
    return graph_cast(g, y, x->type.dtype);
}

static Value *normalize_instances(Arguments *a, Value *x)
{
    Graph *g = a->g;
    Dim count = shape_product(&x->type.shape, 2, value_rank(x));
    if (dim_is(count, 1))
        return graph_fail(g, "%s needs more than one value a channel but gets %s", a->name,
                          value_shape_text(g, x));
    Value *rows = graph_flatten(g, x, 2, -1);
    if (arg_given(a, "running_mean") && arg_given(a, "momentum")) {
        Value *momentum = graph_scalar(g, arg_real(a, "momentum"));
        Value *variance = graph_variance(g, rows, INTS(2), 1, DROP_DIMS);
        track(a, "running_mean", graph_mean(g, rows, INTS(0, 2), DROP_DIMS), momentum);
        track(a, "running_var", graph_mean(g, variance, INTS(0), DROP_DIMS), momentum);
    }
    return normalize_rows(a, rows, x);
}

/* A layer's tag is its number of spatial dimensions. */
static Object instance_norm(Arguments *a)
{
    Value *x = a->self ? arg_batched_input(a, a->row->tag) : arg_floats(a, "input");
    if (value_rank(x) < 2)
        return refuse(a, "%s expects [batch, channels, ...] but gets %s", a->name,
                      value_shape_text(a->g, x));
    if (arg_bool(a, "use_input_stats") || uses_own_statistics(a))
        return give_unbatched(a, normalize_instances(a, x));
    Value *weight = arg_channels(a, "weight", x, 1), *bias = arg_channels(a, "bias", x, 0);
    return give_unbatched(a, normalize_by_running(a, x, weight, bias));
}

/* x / (k + alpha * the mean of x² over neighbouring channels) ** beta */
static Object local_response_norm(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    int64_t size = arg_extents(a, "size", 1, 1).items[0];
    if (value_rank(x) < 3)
        return refuse(a, "%s expects [batch, channels, length, ...] but gets %s", a->name,
                      value_shape_text(g, x));
    if (dim_is(shape_count(&x->type.shape), 0))
        return arg(a, "input");
    Value *squares = graph_transpose(g, graph_flatten(g, graph_mul(g, x, x), 2, -1), 1, 2);
    squares = graph_pad(g, squares, 2, dim_of(size / 2), dim_of((size - 1) / 2), 0);
    PoolAttributes pool = {{INTS(size), INTS(1), INTS(1), INTS(0), INTS(0)}};
    squares = graph_cast(g, squares, dtype_is_float(x->type.dtype) ? x->type.dtype : DTYPE_FLOAT64);
    Value *mean = graph_transpose(g, graph_apply(g, &op_avg_pool, &pool, VALUES(squares)), 1, 2);
    mean = graph_cast(g, mean, x->type.dtype);
    Value *base = graph_shift(g, graph_scale(g, mean, arg_real(a, "alpha")), arg_real(a, "k"));
    Value *divisor = graph_binary(g, SCALAR_POW, base, graph_scalar(g, arg_real(a, "beta")));
    return give(a, graph_div(g, x, graph_reshape(g, divisor, x->type.shape)));
}

static Object group_norm(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_floats(a, "input"), *weight = arg_optional_tensor(a, "weight");
    int rank = value_rank(x);
    Dim groups = arg_size(a, "num_groups"), channels = value_dim(x, 1);
    if (rank >= 2 && weight && dims_differ(value_dim(weight, 0), channels))
        return refuse_size(a, value_dim(weight, 0), "channels", "%s, %s", dim_text(a, groups),
                           dim_text(a, channels));
    Dim group_size = dim_floor_div(channels, groups);
    if (rank < 2 || dims_differ(dim_mul(group_size, groups), channels))
        return refuse(a,
                      "%s expects [batch, channels, ...] with channels that %s groups divide, "
                      "but gets %s",
                      a->name, dim_text(a, groups), value_shape_text(g, x));
    Dim length = dim_mul(group_size, shape_product(&x->type.shape, 2, rank));
    Value *rows = graph_reshape(g, x, SHAPE(value_dim(x, 0), groups, length));
    return give(a, normalize_rows(a, rows, x));
}

static Object new_group_norm(Arguments *a)
{
    int64_t groups = arg_int_from(a, "num_groups", 1),
            channels = arg_int_from(a, "num_channels", 1);
    if (channels % groups != 0)
        return refuse(a, "num_groups=%" PRId64 " must divide num_channels=%" PRId64, groups,
                      channels);
    Module *module = module_new(a, a->row->data);
    set_affine(a, module, SHAPE(dim_of(channels)), arg_bool(a, "affine"), arg_bool(a, "affine"));
    return object_module(module);
}

/* ---- To unit length ---- */

static Object normalize(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_inexact(a, "input");
    Value *length = vector_norm(g, x, arg_real(a, "p"), arg_ints(a, "dim", 0), KEEP_DIMS);
    return give(a, graph_div(g, x, clamp(g, length, graph_scalar(g, arg_real(a, "eps")), NULL)));
}

static const Native functions[] = {
    {"batch_norm(input, running_mean, running_var, weight=None, bias=None, training=False, "
     "momentum=0.1, eps=1e-5)",
     batch_norm},
    {"layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-5)", layer_norm},
    {"rms_norm(input, normalized_shape, weight=None, eps=None)", rms_norm},
    {"group_norm(input, num_groups, weight=None, bias=None, eps=1e-5)", group_norm},
    {"instance_norm(input, running_mean=None, running_var=None, weight=None, bias=None, "
     "use_input_stats=True, momentum=0.1, eps=1e-5)",
     instance_norm},
    {"local_response_norm(input, size, alpha=1e-4, beta=0.75, k=1.0)", local_response_norm},
    {"normalize(input, p=2.0, dim=1, eps=1e-12)", normalize},
    {0},
};

static const Native torch_functions[] = {
    {"native_batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps)",
     native_batch_norm},
    {"native_layer_norm(input, normalized_shape, weight, bias, eps)", native_layer_norm},
    {0},
};

#define STATISTICS(on) "eps=1e-5, momentum=0.1, affine=" on ", track_running_stats=" on
#define BATCH_NORM "(num_features, " STATISTICS("True") ", device=None, dtype=None)"
#define INSTANCE_NORM "(num_features, " STATISTICS("False") ", device=None, dtype=None)"
#define LAYER_NORM \
    "(normalized_shape, eps=1e-5, elementwise_affine=True, bias=True, device=None, dtype=None)"

static const Native layers[] = {
    {"BatchNorm1d" BATCH_NORM, new_batch_norm, .data = FORWARD(batch_norm, 1)},
    {"BatchNorm2d" BATCH_NORM, new_batch_norm, .data = FORWARD(batch_norm, 2)},
    {"BatchNorm3d" BATCH_NORM, new_batch_norm, .data = FORWARD(batch_norm, 3)},
    {"SyncBatchNorm(num_features, " STATISTICS(
         "True") ", process_group=None, device=None, dtype=None)",
     new_batch_norm, .data = FORWARD(batch_norm)},
    {"InstanceNorm1d" INSTANCE_NORM, new_batch_norm, .data = FORWARD(instance_norm, 1)},
    {"InstanceNorm2d" INSTANCE_NORM, new_batch_norm, .data = FORWARD(instance_norm, 2)},
    {"InstanceNorm3d" INSTANCE_NORM, new_batch_norm, .data = FORWARD(instance_norm, 3)},
    {"LocalResponseNorm(size, alpha=1e-4, beta=0.75, k=1.0)", new_layer,
     .data = FORWARD(local_response_norm)},
    {"LayerNorm" LAYER_NORM, new_layer_norm, .data = FORWARD(layer_norm)},
    {"RMSNorm(normalized_shape, eps=None, elementwise_affine=True, device=None, dtype=None)",
     new_layer_norm, .data = FORWARD(rms_norm)},
    {"GroupNorm(num_groups, num_channels, eps=1e-5, affine=True, device=None, dtype=None)",
     new_group_norm, .data = FORWARD(group_norm)},
    {0},
};

static const Native vision_layers[] = {
    {"LayerNorm2d" LAYER_NORM, new_layer_norm, .data = FORWARD(channel_layer_norm)},
    {0},
};

const Table norm_tables[] = {{IN_F, functions},
                             {IN_TORCH, torch_functions},
                             {IN_NN, layers},
                             {IN_VISION ".models.convnext", vision_layers},
                             {0}};
