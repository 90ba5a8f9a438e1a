/* Joining tensors, and cutting one into parts. */
#include "graph/control.h"
#include "nn/shapes/index.h"

/* ---- Joining ---- */

/* As in PyTorch, an empty vector joins anything, and counts only for its dtype. */
static Value *joined(Graph *g, int64_t axis, int count, Value **parts)
{
    DType dtype = graph_result_dtype(count, parts);
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (value_rank(parts[i]) != 1 || !dim_is(value_dim(parts[i], 0), 0))
            parts[kept++] = graph_cast(g, parts[i], dtype);
    return kept ? graph_concat(g, axis, kept, parts) : graph_cast(g, parts[0], dtype);
}

static Object concatenate(Arguments *a)
{
    int count;
    Value **parts = arg_tensors(a, "tensors", &count);
    return refused(a) ? NONE : give(a, joined(a->g, arg_int(a, "dim"), count, parts));
}

static Object stack(Arguments *a)
{
    int count;
    Value **parts = arg_tensors(a, "tensors", &count);
    return refused(a) ? NONE : give(a, graph_stack(a->g, arg_int(a, "dim"), count, parts));
}

/* Each is its axis in a tensor of three dimensions. */
enum { VERTICAL, HORIZONTAL, DEPTHWISE };

/* The rank that a direction needs. A vector counts as horizontal. */
static int rank_for(int direction)
{
    return direction == HORIZONTAL ? 1 : 2 + (direction == DEPTHWISE);
}

static int axis_for(int direction, const Value *x)
{
    return value_rank(x) == 1 ? 0 : direction;
}

static Object stack_in_direction(Arguments *a)
{
    int count, direction = a->row->tag;
    Value **parts = arg_tensors(a, "tensors", &count);
    for (int i = 0; i < count; i++)
        parts[i] = with_rank_at_least(a->g, parts[i], rank_for(direction));
    return give(a, joined(a->g, axis_for(direction, parts[0]), count, parts));
}

static Object column_stack(Arguments *a)
{
    int count;
    Value **parts = arg_tensors(a, "tensors", &count);
    for (int i = 0; i < count; i++)
        if (value_rank(parts[i]) < 2)
            parts[i] = graph_reshape(a->g, parts[i], SHAPE(value_dim(parts[i], 0), dim_of(1)));
    return give(a, graph_concat(a->g, 1, count, parts));
}

/* ---- Cutting ---- */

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

/* The last part may be shorter. A free length must be a fixed multiple of the size. */
static Object cut_evenly(Arguments *a, Value *x, int axis, Dim size)
{
    Dim length = value_dim(x, axis), count = dim_floor_div(length, size);
    if (dim_is(length, 0))
        count = dim_of(1);
    else if (dim_at_most(size, dim_of(0)))
        return refuse(a, "%s needs a size of at least 1, not %s", a->name, dim_text(a, size));
    else if (!dim_is_known(count) || !dim_equal(dim_mul(count, size), length))
        count = dim_of(ceil_div(known_length(a, x, axis),
                                object_as_int(a->in, object_dim(size), "the size of a part")));
    Object tuple;
    Sequence *parts = new_parts(a, count.constant, &tuple);
    for (int i = 0; parts && i < parts->count; i++) {
        Dim start = dim_mul(dim_of(i), size);
        Dim part_size = i + 1 < parts->count ? size : dim_sub(length, start);
        parts->items[i] = give(a, graph_narrow(a->g, x, axis, start, part_size));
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

/* The rows give the sizes different names. */
static Object split(Arguments *a)
{
    const char *sizes = a->names[1];
    Value *x = arg_with_rank(a, 1);
    int axis = arg_axis(a, "dim", x);
    if (object_is_sequence(arg(a, sizes)))
        return cut_by_sizes(a, x, axis, arg_items(a, sizes));
    return cut_evenly(a, x, axis, arg_dim(a, sizes));
}

/* The first parts are longer by one where the length does not divide. */
static Object cut_into_sections(Arguments *a, Value *x, int axis, int64_t count)
{
    Object tuple;
    Sequence *parts = new_parts(a, count, &tuple);
    Dim length = value_dim(x, axis), start = dim_of(0);
    for (int i = 0; parts && i < parts->count; i++) {
        Dim size = dim_floor_div(dim_add(length, dim_of(count - 1 - i)), dim_of(count));
        parts->items[i] = give(a, graph_narrow(a->g, x, axis, start, size));
        start = dim_add(start, size);
    }
    return tuple;
}

static bool always_divides(Dim length, int64_t count)
{
    return dim_equal(dim_mul(dim_floor_div(length, dim_of(count)), dim_of(count)), length);
}

static Object chunk(Arguments *a)
{
    Value *x = arg_with_rank(a, 1);
    int axis = arg_axis(a, "dim", x);
    int64_t count = arg_int_from(a, "chunks", 1);
    if (always_divides(value_dim(x, axis), count))
        return cut_into_sections(a, x, axis, count);
    return cut_evenly(a, x, axis, dim_of(ceil_div(known_length(a, x, axis), count)));
}

static Object cut_at(Arguments *a, Value *x, int axis, Sequence positions)
{
    Object tuple;
    Sequence *parts = new_parts(a, positions.count + 1, &tuple);
    for (int i = 0; parts && i <= positions.count; i++) {
        Object bounds[3] = {i > 0 ? positions.items[i - 1] : NONE,
                            i < positions.count ? positions.items[i] : NONE};
        parts->items[i] = give(a, slice_like_python(a, x, axis, bounds));
    }
    return tuple;
}

/* A vector of positions along an axis of this length, as sizes that depend on the data. */
static Sequence measured_positions(Arguments *a, Value *vector, Dim length)
{
    Graph *g = a->g;
    if (value_rank(vector) != 1)
        refuse(a, "%s needs an int, a list or a vector of positions, not a tensor %s", a->name,
               value_shape_text(g, vector));
    vector = clamp(g, wrap_negative_indices(g, vector, length), graph_integer(g, 0), NULL);
    Object tuple;
    Sequence *positions = new_parts(a, known_length(a, vector, 0), &tuple);
    for (int i = 0; positions && i < positions->count; i++)
        positions->items[i] = object_dim(graph_measure(g, graph_select(g, vector, 0, dim_of(i))));
    return positions ? *positions : (Sequence){0};
}

#define CUTS "indices_or_sections"

static Object cut_as_told(Arguments *a, Value *x, int axis)
{
    if (arg(a, CUTS).kind == OBJECT_TENSOR)
        return cut_at(a, x, axis, measured_positions(a, arg_indices(a, CUTS), value_dim(x, axis)));
    if (object_is_sequence(arg(a, CUTS)))
        return cut_at(a, x, axis, arg_items(a, CUTS));
    return cut_into_sections(a, x, axis, arg_int_from(a, CUTS, 1));
}

static Object tensor_split(Arguments *a)
{
    Value *x = arg_with_rank(a, 1);
    return cut_as_told(a, x, arg_axis(a, "dim", x));
}

static Object split_in_direction(Arguments *a)
{
    Value *x = arg_with_rank(a, rank_for(a->row->tag));
    int axis = axis_for(a->row->tag, x);
    Dim length = value_dim(x, axis);
    if (arg(a, CUTS).kind == OBJECT_INT && dim_is_known(length) &&
        !always_divides(length, arg_int_from(a, CUTS, 1)))
        refuse(a, "%s cannot cut dimension %d of %s into equal parts; use tensor_split", a->name,
               axis, value_shape_text(a->g, x));
    return refused(a) ? NONE : cut_as_told(a, x, axis);
}

static Object unbind(Arguments *a)
{
    Value *x = arg_with_rank(a, 1);
    int axis = arg_axis(a, "dim", x);
    Object tuple;
    Sequence *parts = new_parts(a, known_length(a, x, axis), &tuple);
    for (int i = 0; parts && i < parts->count; i++)
        parts->items[i] = give(a, graph_select(a->g, x, axis, dim_of(i)));
    return tuple;
}

static const Native functions[] = {
    {"chunk(input, chunks, dim=0) -> view", chunk},
    {"unsafe_chunk(input, chunks, dim=0) -> view", chunk},
    {"unsafe_split(input, split_size, dim=0) -> view", split},
    {"split_with_sizes(input, split_sizes, dim=0) -> view", split},
    {"tensor_split(input, " CUTS ", dim=0) -> view", tensor_split},
    {"vsplit(input, " CUTS ") -> view", split_in_direction, VERTICAL},
    {"hsplit(input, " CUTS ") -> view", split_in_direction, HORIZONTAL},
    {"dsplit(input, " CUTS ") -> view", split_in_direction, DEPTHWISE},
    {"unbind(input, dim=0) -> view", unbind},
    {0},
};

static const Native torch_functions[] = {
    {"cat(tensors, dim=0)", concatenate},
    {"concat(tensors, dim=0)", concatenate},
    {"concatenate(tensors, dim=0)", concatenate},
    {"stack(tensors, dim=0)", stack},
    {"vstack(tensors)", stack_in_direction, VERTICAL},
    {"row_stack(tensors)", stack_in_direction, VERTICAL},
    {"hstack(tensors)", stack_in_direction, HORIZONTAL},
    {"dstack(tensors)", stack_in_direction, DEPTHWISE},
    {"column_stack(tensors)", column_stack},
    {"split(input, split_size_or_sections, dim=0) -> view", split},
    {"split_copy(input, split_size, dim=0)", split},
    {"split_with_sizes_copy(input, split_sizes, dim=0)", split},
    {"unbind_copy(input, dim=0)", unbind},
    {0},
};

static const Native methods[] = {{"split(input, split_size, dim=0) -> view", split}, {0}};

const Table join_tables[] = {
    {IN_TORCH_AND_TENSOR, functions}, {IN_TORCH, torch_functions}, {IN_TENSOR, methods}, {0}};
