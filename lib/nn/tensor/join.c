/* Joining tensors, and cutting one into parts. */
#include "nn/family.h"

static Object concatenate(Arguments *a)
{
    int count;
    Value **parts = arg_tensors(a, "tensors", &count);
    return refused(a) ? NONE : give(a, graph_concat(a->g, arg_int(a, "dim"), count, parts));
}

static Object stack(Arguments *a)
{
    int count;
    Value **parts = arg_tensors(a, "tensors", &count);
    return refused(a) ? NONE : give(a, graph_stack(a->g, arg_int(a, "dim"), count, parts));
}

/* The length of an axis that is to be cut into a number of parts which depends on it. */
static int64_t known_length(Arguments *a, const Value *x, int axis)
{
    Dim length = value_dim(x, axis);
    if (dim_is_known(length))
        return length.constant;
    refuse(a, "%s cannot cut %s along the free dimension %s; slice it instead", a->name,
           value_shape_text(a->g, x), dim_text(a, length));
    return 0;
}

/* A tuple of Nones, to be filled with the parts. */
static Sequence *new_parts(Arguments *a, int64_t count, Object *tuple)
{
    if (count > ANY_NUMBER)
        refuse(a, "%s would make %" PRId64 " tensors; the limit is %d", a->name, count, ANY_NUMBER);
    *tuple = object_tuple(a->in, refused(a) ? 0 : (int)count, NULL);
    return refused(a) ? NULL : tuple->sequence;
}

static Object cut_evenly(Arguments *a, Value *x, int axis, int64_t size)
{
    int64_t length = known_length(a, x, axis);
    Object tuple;
    Sequence *parts = new_parts(a, max_i64(ceil_div(length, size), 1), &tuple);
    for (int i = 0; parts && i < parts->count; i++) {
        Dim part_size = dim_of(min_i64(size, length - i * size));
        parts->items[i] = give(a, graph_narrow(a->g, x, axis, dim_of(i * size), part_size));
    }
    return tuple;
}

static Object cut_by_sizes(Arguments *a, Value *x, int axis, Sequence sizes)
{
    Dim total = dim_of(0);
    LIST_EACH (size, &sizes)
        total = dim_add(total, object_as_dim(a->in, *size, "a size"));
    if (dims_differ(total, value_dim(x, axis)))
        return refuse(a, "split's sizes add up to %s, but dimension %d of %s is %s",
                      dim_text(a, total), axis, value_shape_text(a->g, x),
                      dim_text(a, value_dim(x, axis)));
    Object tuple;
    Sequence *parts = new_parts(a, sizes.count, &tuple);
    Dim start = dim_of(0);
    for (int i = 0; parts && i < parts->count; i++) {
        Dim size = object_as_dim(a->in, sizes.items[i], "a size");
        parts->items[i] = give(a, graph_narrow(a->g, x, axis, start, size));
        start = dim_add(start, size);
    }
    return tuple;
}

/* The function and the method name their sizes differently, so the row's data is that name. */
static Object split(Arguments *a)
{
    const char *sizes = a->row->data;
    Value *x = arg_tensor(a, "input");
    int axis = arg_axis(a, "dim", x);
    if (object_is_sequence(arg(a, sizes)))
        return cut_by_sizes(a, x, axis, arg_items(a, sizes));
    return cut_evenly(a, x, axis, arg_int_from(a, sizes, 1));
}

static Object chunk(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    int axis = arg_axis(a, "dim", x);
    int64_t size = ceil_div(known_length(a, x, axis), arg_int_from(a, "chunks", 1));
    return cut_evenly(a, x, axis, max_i64(size, 1));
}

static Object unbind(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    int axis = arg_axis(a, "dim", x);
    Object tuple;
    Sequence *parts = new_parts(a, known_length(a, x, axis), &tuple);
    for (int i = 0; parts && i < parts->count; i++)
        parts->items[i] = give(a, graph_select(a->g, x, axis, dim_of(i)));
    return tuple;
}

static const Native functions[] = {
    {"chunk(input, chunks, dim=0) -> view", chunk},
    {"unbind(input, dim=0) -> view", unbind},
    {0},
};

static const Native torch_functions[] = {
    {"cat(tensors, dim=0)", concatenate},
    {"concat(tensors, dim=0)", concatenate},
    {"stack(tensors, dim=0)", stack},
    {"split(input, split_size_or_sections, dim=0) -> view", split,
     .data = "split_size_or_sections"},
    {0},
};

static const Native methods[] = {
    {"split(input, split_size, dim=0) -> view", split, .data = "split_size"},
    {0},
};

const Table join_tables[] = {
    {IN_TORCH_AND_TENSOR, functions}, {IN_TORCH, torch_functions}, {IN_TENSOR, methods}, {0}};
