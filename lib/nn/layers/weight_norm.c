/* weight_norm and spectral_norm, which make a module compute its weight from other tensors.
 *
 * Each comes in two forms that keep those tensors under different names. A row's tag says which. */
#include "lang/interpreter.h"
#include "nn/family.h"
#include "nn/formulas.h"

typedef enum { HOOKED, PARAMETRIZED } Form;

/* ---- Where the tensors are kept ---- */

typedef struct {
    const char *suffix; /* of the weight's name, in the module itself */
    const char *name;   /* under parametrizations.WEIGHT */
    bool is_private;    /* it lies one further down, in item 0 */
} Part;

static const Part magnitude = {"_g", "original0"}, direction = {"_v", "original1"};
static const Part original = {"_orig", "original"};
static const Part left_vector = {"_u", "_u", true}, right_vector = {"_v", "_v", true};

/* The child of that name, which is made if there is none. */
static Module *child_of(Arguments *a, Module *parent, const char *name)
{
    if (module_get(parent, name).kind == OBJECT_MODULE)
        return module_get(parent, name).module;
    Object child = interpreter_call(a->in, interpreter_find(a->in, "torch.nn.ModuleList"), 0, NULL);
    module_set(a->in, parent, name, child);
    return child.kind == OBJECT_MODULE ? child.module : parent;
}

/* The module that holds a part, and its name there. */
static NamedModule home_of(Arguments *a, const Part *part)
{
    const char *weight = arg_string(a, "name");
    Module *module = arg(a, "module").module;
    if (a->row->tag == HOOKED)
        return (NamedModule){text_format(a->arena, "%s%s", weight, part->suffix), module};
    module = child_of(a, child_of(a, module, "parametrizations"), weight);
    return (NamedModule){part->name, part->is_private ? child_of(a, module, "0") : module};
}

static void set_part(Arguments *a, const Part *part, Object tensor)
{
    NamedModule home = home_of(a, part);
    module_set(a->in, home.module, home.name, tensor);
}

static Object get_part(Arguments *a, const Part *part)
{
    NamedModule home = home_of(a, part);
    return module_get(home.module, home.name);
}

static Value *read_part(Arguments *a, const Part *part)
{
    return object_as_tensor(a->in, get_part(a, part), "a part of the weight");
}

/* The parameter to be replaced; None after an error. */
static Object arg_replaced(Arguments *a)
{
    const Module *module = object_as_module(a->in, arg(a, "module"), "'module'");
    const char *name = arg_string(a, "name");
    if (refused(a))
        return NONE;
    LIST_EACH (attribute, &module->attributes)
        if (text_equal(attribute->name, name) && attribute->value.kind == OBJECT_TENSOR)
            return attribute->value;
    return refuse(a, "%s finds no parameter '%s' in this %s", a->name, name, module->class_name);
}

/* ---- weight = g v / |v| ---- */

/* The norm over every axis but "dim". None, and also -1, stand for the norm over all. */
static Value *norms_of(Arguments *a, Value *v)
{
    if (!arg_given(a, "dim") || arg_int(a, "dim") == -1)
        return vector_norm(a->g, v, 2, (Ints){0}, DROP_DIMS);
    Ints axes = {0};
    for (int axis = 0, kept = arg_axis(a, "dim", v); axis < value_rank(v); axis++)
        if (axis != kept)
            axes.items[axes.count++] = axis;
    return axes.count ? vector_norm(a->g, v, 2, axes, KEEP_DIMS) : graph_unary(a->g, SCALAR_ABS, v);
}

static Object rescale(Arguments *a)
{
    Value *v = read_part(a, &direction);
    return give(a, graph_mul(a->g, v, graph_div(a->g, read_part(a, &magnitude), norms_of(a, v))));
}

static Object weight_norm(Arguments *a)
{
    static const Native compute[] = {{"weight", rescale, HOOKED},
                                     {"weight", rescale, PARAMETRIZED}};
    Object weight = arg_replaced(a);
    if (refused(a))
        return NONE;
    Value *v = object_as_tensor(a->in, weight, "the weight");
    module_derive(a, arg(a, "module").module, arg_string(a, "name"), &compute[a->row->tag]);
    set_part(a, &magnitude, object_parameter(a->in, norms_of(a, v)));
    set_part(a, &direction, object_parameter(a->in, v));
    return arg(a, "module");
}

/* ---- weight = w / its largest singular value, which is found by the power method ---- */

enum { FIRST_ITERATIONS = 15, MAX_ITERATIONS = 1000 };

/* With the outputs for rows. */
static Value *as_matrix(Arguments *a, Value *weight)
{
    bool is_transposed = text_starts_with(arg(a, "module").module->class_name, "ConvTranspose");
    int axis = arg_given(a, "dim") ? arg_axis(a, "dim", weight) : is_transposed;
    return graph_reshape(a->g, graph_move_axis(a->g, weight, axis, 0),
                         SHAPE(value_dim(weight, axis), dim_of(-1)));
}

static Value *unit_vector(Arguments *a, Value *x)
{
    Value *length = vector_norm(a->g, x, 2, INTS(0), KEEP_DIMS);
    return graph_div(a->g, x, clamp(a->g, length, graph_scalar(a->g, arg_real(a, "eps")), NULL));
}

/* The two forms differ in which vector they improve first. */
static void iterate(Arguments *a, Value *matrix, int64_t count)
{
    Graph *g = a->g;
    Value *u = read_part(a, &left_vector), *v = read_part(a, &right_vector);
    matrix = graph_detach(g, matrix);
    for (int64_t half = 0; half < 2 * count; half++) {
        if (half % 2 == (a->row->tag == HOOKED))
            u = unit_vector(a, graph_matmul(g, matrix, v));
        else
            v = unit_vector(a, graph_matmul(g, u, matrix));
    }
    tensor_assign(a->in, get_part(a, &left_vector), u);
    tensor_assign(a->in, get_part(a, &right_vector), v);
}

static Object divide_by_singular_value(Arguments *a)
{
    Graph *g = a->g;
    bool is_read_alone = a->row->tag == HOOKED && !a->self->is_running;
    /* So that an initialiser given the weight reaches the parameter, as it does in PyTorch. */
    if (is_read_alone && a->generator)
        return get_part(a, &original);
    Value *weight = read_part(a, &original), *matrix = as_matrix(a, weight);
    if (arg_bool(a, "training") && !is_read_alone)
        iterate(a, matrix, arg_int(a, "n_power_iterations"));
    Value *image = graph_matmul(g, matrix, read_part(a, &right_vector));
    return give(a, graph_div(g, weight, graph_matmul(g, read_part(a, &left_vector), image)));
}

static Object random_unit_vector(Arguments *a, const Value *matrix, int axis)
{
    DrawAttributes normal = {SHAPE(value_dim(matrix, axis)), matrix->type.dtype,
                             DISTRIBUTION_NORMAL, 0, 1};
    return object_buffer(a->in, unit_vector(a, draw(a, normal)));
}

static Object spectral_norm(Arguments *a)
{
    static const Native compute[] = {{"weight", divide_by_singular_value, HOOKED},
                                     {"weight", divide_by_singular_value, PARAMETRIZED}};
    Object weight = arg_replaced(a);
    int64_t iterations = arg_int_from(a, "n_power_iterations", 1);
    if (iterations > MAX_ITERATIONS)
        refuse(a, "n_power_iterations must be at most %d", MAX_ITERATIONS);
    if (refused(a))
        return NONE;
    Value *w = object_as_tensor(a->in, weight, "the weight"), *matrix = as_matrix(a, w);
    if (a->row->tag == PARAMETRIZED && value_rank(w) < 2)
        return refuse(a, "%s expects a weight of at least two dimensions; use F.normalize",
                      a->name);
    module_derive(a, arg(a, "module").module, arg_string(a, "name"), &compute[a->row->tag]);
    set_part(a, &original, weight);
    set_part(a, &left_vector, random_unit_vector(a, matrix, 0));
    set_part(a, &right_vector, random_unit_vector(a, matrix, 1));
    /* PyTorch warms the vectors up, and then computes the weight once as a check. */
    if (a->row->tag == PARAMETRIZED)
        iterate(a, matrix, FIRST_ITERATIONS + iterations);
    return arg(a, "module");
}

#define WEIGHT_NORM "weight_norm(module, name='weight', dim=0)"
#define SPECTRAL_NORM \
    "spectral_norm(module, name='weight', n_power_iterations=1, eps=1e-12, dim=None)"

static const Native hooks[] = {
    {WEIGHT_NORM, weight_norm, HOOKED},
    {SPECTRAL_NORM, spectral_norm, HOOKED},
    {0},
};

static const Native parametrizations[] = {
    {WEIGHT_NORM, weight_norm, PARAMETRIZED},
    {SPECTRAL_NORM, spectral_norm, PARAMETRIZED},
    {0},
};

const Table weight_norm_tables[] = {
    {IN_NN ".utils", hooks}, {IN_NN ".utils.parametrizations", parametrizations}, {0}};
