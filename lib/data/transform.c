/* torchvision's transforms. */
#include "data/transform.h"

#include "graph/ops.h"

#include <math.h>

struct Transform {
    Value *(*build)(const Transform *transform, Graph *g, Value *x);
    Place place;
    Tensor mean, deviation;
};

static const OpaqueClass transform_class = {"a transform such as Normalize([0.5], [0.5])"};

static Value *per_channel(Graph *g, const Tensor *numbers, const Value *x)
{
    Value *vector = graph_cast(g, graph_constant(g, numbers), x->type.dtype);
    if (numbers->sizes[0] == 1)
        return vector;
    if (value_rank(x) < 2 || !dim_is(value_dim(x, 1), numbers->sizes[0]))
        return graph_fail(g,
                          "Normalize has %d channels but the input is %s; give one number a "
                          "channel",
                          (int)numbers->sizes[0], value_shape_text(g, x));
    return graph_along_channels(g, vector, value_rank(x));
}

static Value *build_normalize(const Transform *transform, Graph *g, Value *x)
{
    Value *centred = graph_sub(g, x, per_channel(g, &transform->mean, x));
    return graph_div(g, centred, per_channel(g, &transform->deviation, x));
}

/* One finite number, or a sequence of them. */
static Tensor arg_numbers(Arguments *a, const char *name)
{
    Object given = arg(a, name);
    Sequence items = object_is_number(given) ? (Sequence){&given, 1} : arg_items(a, name);
    double *numbers = NEW_ARRAY(a->arena, double, items.count);
    if (items.count == 0)
        refuse(a, "%s is empty; give one number a channel", name);
    for (int i = 0; i < items.count; i++) {
        numbers[i] = object_as_real(a->in, items.items[i], name);
        if (!isfinite(numbers[i]))
            refuse(a, "%s must be finite", name);
    }
    return tensor_wrap(DTYPE_FLOAT64, 1, (int64_t[]){items.count}, numbers);
}

static Object normalize(Arguments *a)
{
    Transform *transform = NEW(a->arena, Transform);
    *transform = (Transform){build_normalize, a->g->place, arg_numbers(a, "mean")};
    transform->deviation = arg_numbers(a, "std");
    for (int64_t i = 0; i < transform->deviation.sizes[0]; i++)
        if (tensor_get(&transform->deviation, i) == 0)
            return refuse(a, "Normalize divides by std, so it cannot be 0");
    return object_opaque(&transform_class, transform);
}

static Value *build_identity(const Transform *transform, Graph *g, Value *x)
{
    return x;
}

/* Images arrive as it would leave them. */
static Object to_tensor(Arguments *a)
{
    Transform *transform = NEW(a->arena, Transform);
    *transform = (Transform){build_identity, a->g->place};
    return object_opaque(&transform_class, transform);
}

static Object compose(Arguments *a)
{
    return arg(a, "transforms");
}

static const Native rows[] = {
    {"Compose(transforms)", compose},
    {"ToTensor()", to_tensor},
    {"Normalize(mean, std, inplace=False)", normalize},
    {0},
};

void transforms_register(Interpreter *in)
{
    interpreter_register(in, "transforms", rows, NULL);
}

Transforms object_as_transforms(Interpreter *in, Arena *arena, Object object, const char *what)
{
    Transforms transforms = {0};
    if (object.kind == OBJECT_NONE)
        return transforms;
    Sequence items = object_is_sequence(object) ? *object.sequence : (Sequence){&object, 1};
    LIST_EACH (item, &items) {
        const Transform *transform = object_as_opaque(in, *item, what, &transform_class);
        if (transform)
            LIST_PUSH(arena, &transforms, transform);
    }
    return transforms;
}

Value **transforms_apply(const Transforms *transforms, Graph *g, Values raw)
{
    int count = raw.count, first = 0;
    Value **inputs = arena_copy(g->arena, raw.items, (size_t)count * sizeof(Value *));
    while (first < count && !dtype_is_float(inputs[first]->type.dtype))
        first++;
    Place place = g->place;
    LIST_EACH (transform, transforms) {
        g->place = (*transform)->place;
        if (first < count)
            inputs[first] = (*transform)->build(*transform, g, inputs[first]);
        else
            graph_fail(g, "a transform needs an input of floats, and the model has none");
    }
    g->place = place;
    return inputs;
}

/* A transform's nodes have its place, and take the sample as their first input. */
static bool is_made_by(const Transform *transform, const Value *value)
{
    const Place *made = value->node ? &value->node->place : NULL, *own = &transform->place;
    return made && value->node->input_count && made->file == own->file && made->line == own->line &&
           made->column == own->column;
}

Value *transforms_undo(const Transforms *transforms, Value *value)
{
    for (int i = transforms->count - 1; i >= 0; i--)
        while (is_made_by(transforms->items[i], value))
            value = value->node->inputs[0];
    return value;
}
