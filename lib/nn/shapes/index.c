/* Subscripts, to read and to assign, and the functions that stand for one. */
#include "nn/shapes/index.h"

#include "graph/view.h"

/* ---- Numbers and slices ---- */

/* Python's reading of a negative position, which counts from the end. */
static Dim from_start(Dim position, Dim size)
{
    if (dim_at_most(dim_of(0), position))
        return position;
    if (dim_at_most(position, dim_of(-1)))
        return dim_add(position, size);
    Dim is_negative = dim_min(dim_max(dim_sub(dim_of(0), position), dim_of(0)), dim_of(1));
    return dim_add(position, dim_mul(is_negative, size));
}

static Value *select_position(Arguments *a, Value *x, int axis, Dim index)
{
    Dim size = value_dim(x, axis), position = from_start(index, size);
    if (dim_at_most(position, dim_of(-1)) || dim_at_most(size, position))
        return graph_fail(a->g, "index %s is out of range for a dimension of size %s",
                          dim_text(a, index), dim_text(a, size));
    return graph_select(a->g, x, axis, position);
}

static Dim slice_bound(Arguments *a, Object bound, Dim size, Dim fallback)
{
    if (bound.kind == OBJECT_NONE)
        return fallback;
    Dim given = object_as_dim(a->in, bound, "a slice's bound");
    if (dim_is(given, 0) || dim_equal(given, size))
        return given;
    if (dim_at_most(given, dim_of(-1)))
        return dim_max(dim_add(given, size), dim_of(0));
    return dim_min(dim_max(from_start(given, size), dim_of(0)), size);
}

Value *slice_like_python(Arguments *a, Value *x, int axis, const Object parts[3])
{
    Dim size = value_dim(x, axis);
    Dim start = slice_bound(a, parts[0], size, dim_of(0));
    Dim stop = slice_bound(a, parts[1], size, size);
    int64_t step = parts[2].kind == OBJECT_NONE ? 1 : object_as_int(a->in, parts[2], "a step");
    if (step < 1)
        return graph_fail(a->g, "a tensor's slice needs a step of at least 1; reverse with flip()");
    step = min_i64(step, MAX_ELEMENTS);
    /* Bounds lie within the size, which is more than algebra can always prove. */
    Dim span = dim_sub(stop, start);
    if (!dim_is(start, 0) && !dim_equal(stop, size))
        span = dim_max(span, dim_of(0));
    Dim length = dim_floor_div(dim_add(span, dim_of(step - 1)), dim_of(step));
    return graph_slice(a->g, x, (SliceAttributes){axis, start, length, step});
}

/* ---- Tensors and lists. They apply together, after the other items. ---- */

typedef struct {
    int axis;
    Value *indices; /* or a mask, which covers as many axes as it has */
} Pick;

typedef struct {
    Value *x; /* with the other items applied */
    int count;
    Pick picks[MAX_RANK];
} Subscript;

Value *wrap_negative_indices(Graph *g, Value *indices, Dim size)
{
    Value *wrapped = graph_add(g, indices, graph_size(g, size));
    return graph_where(g, compare(g, indices, SCALAR_LESS, 0), wrapped, indices);
}

static bool is_mask(const Value *indices)
{
    return indices->type.dtype == DTYPE_BOOL;
}

static int axes_covered(const Value *indices)
{
    return is_mask(indices) ? value_rank(indices) : 1;
}

/* An item as a mask or as int64; NULL if it is neither a tensor nor a list. */
static Value *indices_of(Arguments *a, Object item)
{
    if (item.kind != OBJECT_TENSOR && !object_is_sequence(item))
        return NULL;
    Value *indices = item.kind == OBJECT_TENSOR ? object_as_tensor(a->in, item, "an index")
                                                : tensor_of_object(a, item, DTYPE_COUNT);
    DType dtype = indices->type.dtype;
    if (dtype == DTYPE_BOOL || dtype == DTYPE_UINT8)
        return graph_cast(a->g, indices, DTYPE_BOOL);
    bool is_empty_list = item.kind != OBJECT_TENSOR && dim_is(shape_count(&indices->type.shape), 0);
    if (dtype != DTYPE_INT64 && dtype != DTYPE_INT32 && !is_empty_list)
        refuse(a, "an index tensor must be int64, int32 or bool, not %s; convert it with .long()",
               dtype_names[dtype]);
    return graph_cast(a->g, indices, DTYPE_INT64);
}

static Value *fitted_mask(Arguments *a, const Value *x, int axis, Value *mask)
{
    Shape shape = mask->type.shape;
    for (int i = 0; i < shape.rank; i++) {
        shape.dims[i] = value_dim(x, axis + i);
        if (dims_differ(shape.dims[i], value_dim(mask, i)))
            return graph_fail(a->g, "the mask %s does not match %s from dimension %d on",
                              value_shape_text(a->g, mask), value_shape_text(a->g, x), axis);
    }
    return graph_expand(a->g, mask, shape);
}

/* Gives the number of axes that the pick covers. */
static int add_pick(Arguments *a, Subscript *subscript, int axis, Value *indices)
{
    Graph *g = a->g;
    if (!axes_covered(indices)) {
        subscript->x = graph_unsqueeze(g, subscript->x, axis);
        indices = graph_unsqueeze(g, indices, 0);
    }
    indices = is_mask(indices) ? fitted_mask(a, subscript->x, axis, indices)
                               : wrap_negative_indices(g, indices, value_dim(subscript->x, axis));
    if (!refused(a))
        subscript->picks[subscript->count++] = (Pick){axis, indices};
    return axes_covered(indices);
}

/* How many unpicked axes come before the new ones. Those take the place of the picked axes if these
 * are neighbours, and otherwise come first. A pick of no dimensions acts as a number does. */
static int place_of_picks(const Subscript *subscript)
{
    int place = -1, covered = 0;
    for (int i = 0; i < subscript->count; i++) {
        const Pick *pick = &subscript->picks[i];
        if (value_rank(pick->indices) > 0) {
            if (place >= 0 && place != pick->axis - covered)
                return 0;
            place = pick->axis - covered;
        }
        covered += axes_covered(pick->indices);
    }
    return place >= 0 ? place : subscript->picks[0].axis;
}

/* Brings the picked axes together, after `place` of the others. */
static Ints order_for_picks(const Subscript *subscript, int place)
{
    bool picked[MAX_RANK] = {0};
    for (int i = 0; i < subscript->count; i++)
        for (int j = 0; j < axes_covered(subscript->picks[i].indices); j++)
            picked[subscript->picks[i].axis + j] = true;
    int rank = value_rank(subscript->x), next = 0;
    Ints order = {0};
    for (; order.count < place; next++)
        if (!picked[next])
            order.items[order.count++] = next;
    for (int axis = 0; axis < rank; axis++)
        if (picked[axis])
            order.items[order.count++] = axis;
    for (; next < rank; next++)
        if (!picked[next])
            order.items[order.count++] = next;
    return order;
}

/* Merges the picked axes into one, and their indices into offsets along it. */
static Value *apply_picks(Graph *g, const Subscript *subscript)
{
    Value *x = subscript->x, *offsets = NULL;
    if (!subscript->count || failed(g->error))
        return x;
    int place = place_of_picks(subscript), covered = 0;
    for (int i = 0; i < subscript->count; i++) {
        Pick pick = subscript->picks[i];
        int span = axes_covered(pick.indices);
        Dim size = shape_product(&x->type.shape, pick.axis, pick.axis + span);
        Value *position = pick.indices;
        if (is_mask(position))
            position = graph_nonzero(g, graph_flatten(g, position, 0, -1));
        else if (subscript->count > 1)
            position = graph_checked_indices(g, position, size);
        offsets =
            offsets ? graph_multiply_add(g, offsets, graph_size(g, size), position) : position;
        covered += span;
    }
    x = graph_permute(g, x, order_for_picks(subscript, place));
    return graph_index_select(g, graph_flatten(g, x, place, place + covered - 1), place, offsets);
}

/* ---- Whole subscripts ---- */

/* PyTorch takes a short list for a tuple unless it holds only numbers. */
static Sequence items_of_index(Object *index)
{
    enum { MAX_TUPLE_LIKE = 31 };
    bool is_tuple = index->kind == OBJECT_TUPLE;
    if (index->kind == OBJECT_LIST && index->sequence->count <= MAX_TUPLE_LIKE)
        LIST_EACH (item, index->sequence)
            is_tuple |= !object_is_number(*item);
    return is_tuple ? *index->sequence : (Sequence){index, 1};
}

/* How many axes an Ellipsis among the items stands for. */
static int count_skipped_axes(Arguments *a, const Value *x, Sequence items, Value *const *indices)
{
    int named = 0, ellipses = 0;
    for (int i = 0; i < items.count; i++) {
        ObjectKind kind = items.items[i].kind;
        ellipses += kind == OBJECT_ELLIPSIS;
        named += indices[i] ? axes_covered(indices[i]) : kind == OBJECT_INT || kind == OBJECT_SLICE;
    }
    if (ellipses > 1)
        refuse(a, "a subscript may hold only one '...'");
    if (named > value_rank(x))
        refuse(a, "%d indices are too many for %s", named, value_shape_text(a->g, x));
    return value_rank(x) - named;
}

static Subscript read_subscript(Arguments *a, Value *x, Sequence items)
{
    Graph *g = a->g;
    Value **indices = NEW_ARRAY(a->arena, Value *, items.count);
    for (int i = 0; i < items.count && !refused(a); i++)
        indices[i] = indices_of(a, items.items[i]);
    int skipped = count_skipped_axes(a, x, items, indices), axis = 0;
    Subscript subscript = {x};
    for (int i = 0; i < items.count && !refused(a); i++) {
        Object item = items.items[i];
        if (item.kind == OBJECT_NONE || item.kind == OBJECT_BOOL)
            subscript.x = graph_unsqueeze(g, subscript.x, axis++);
        if (indices[i])
            axis += add_pick(a, &subscript, axis, indices[i]);
        else if (item.kind == OBJECT_BOOL)
            add_pick(a, &subscript, axis - 1, graph_arange(g, dim_of(item.boolean)));
        else if (item.kind == OBJECT_ELLIPSIS)
            axis += skipped;
        else if (item.kind == OBJECT_INT)
            subscript.x = select_position(a, subscript.x, axis, item.integer);
        else if (item.kind == OBJECT_SLICE)
            subscript.x = slice_like_python(a, subscript.x, axis++, item.sequence->items);
        else if (item.kind != OBJECT_NONE)
            object_refuse(a->in, item, "an index",
                          "an int, a slice, None, ..., a list or a tensor");
    }
    return subscript;
}

static Object get_item(Arguments *a)
{
    Object index = arg(a, "index");
    Subscript subscript = read_subscript(a, arg_tensor(a, "input"), items_of_index(&index));
    return give(a, apply_picks(a->g, &subscript));
}

/* ---- Assignment ---- */

static Value *without_leading_ones(Graph *g, Value *value, int rank)
{
    while (value_rank(value) > rank && dim_is(value_dim(value, 0), 1) && !failed(g->error))
        value = graph_squeeze(g, value, 0);
    return value;
}

/* The subscript's x once assigned to, if its only pick is a mask and the value is the same at each
 * position of that. This needs no shape that depends on the data. NULL in any other case. */
static Value *assigned_by_where(Graph *g, const Subscript *subscript, Value *value)
{
    if (subscript->count != 1 || !is_mask(subscript->picks[0].indices))
        return NULL;
    Value *x = subscript->x, *mask = subscript->picks[0].indices;
    int axis = subscript->picks[0].axis, span = value_rank(mask);
    int after = value_rank(x) - axis - span;
    value = without_leading_ones(g, value, axis + 1 + after);
    if (!dim_is(value_dim(value, -1 - after), 1))
        return NULL;
    for (int i = 1; i < span && value_rank(value) > after; i++)
        value = graph_unsqueeze(g, value, -1 - after);
    for (int i = 0; i < after; i++)
        mask = graph_unsqueeze(g, mask, -1);
    value = graph_cast(g, value, x->type.dtype);
    return graph_where(g, mask, value_rank(value) ? graph_expand(g, value, x->type.shape) : value,
                       x);
}

static Value *assigned(Arguments *a, Sequence items, Value *value, Combination how)
{
    Graph *g = a->g;
    Value *base = graph_view_base(g, arg_tensor(a, "input"));
    Subscript subscript = read_subscript(a, base, items);
    Value *whole = how == COMBINE_REPLACE ? assigned_by_where(g, &subscript, value) : NULL;
    if (whole)
        return graph_overwrite_view(g, base, subscript.x, whole);
    Value *part = apply_picks(g, &subscript);
    return combine_into(g, base, part, without_leading_ones(g, value, value_rank(part)), how);
}

static Object set_item(Arguments *a)
{
    Object index = arg(a, "index");
    Value *value = object_as_operand(a->in, arg(a, "value"), "what is assigned");
    Value *result = assigned(a, items_of_index(&index), value, COMBINE_REPLACE);
    return tensor_assign(a->in, arg(a, "input"), result);
}

static Object index_put(Arguments *a)
{
    Sequence items = arg_items(a, "indices");
    if (!items.count)
        refuse(a, "index_put needs at least one tensor of indices");
    LIST_EACH (item, &items)
        object_as_tensor(a->in, *item, "each item of 'indices' of index_put");
    Combination how = arg_bool(a, "accumulate") ? COMBINE_SUM : COMBINE_REPLACE;
    return give(a, assigned(a, items, arg_like_input(a, "values"), how));
}

/* ---- Along one axis ---- */

static Value *selected(Arguments *a, Value *x)
{
    int axis = arg_axis(a, "dim", arg_with_rank(a, 1));
    return select_position(a, x, axis, arg_dim(a, "index"));
}

static Value *sliced(Arguments *a, Value *x)
{
    Object parts[] = {arg(a, "start"), arg(a, "end"), arg(a, "step")};
    return slice_like_python(a, x, arg_axis(a, "dim", arg_with_rank(a, 1)), parts);
}

static Value *narrowed(Arguments *a, Value *x)
{
    Graph *g = a->g;
    int axis = arg_axis(a, "dim", arg_with_rank(a, 1));
    Dim size = value_dim(x, axis), length = arg_dim(a, "length");
    if (arg(a, "start").kind != OBJECT_TENSOR)
        return graph_narrow(g, x, axis, from_start(arg_dim(a, "start"), size), length);
    Value *start = graph_reshape(g, arg_indices(a, "start"), (Shape){0});
    start = wrap_negative_indices(g, start, size);
    return graph_index_select(g, x, axis, graph_add(g, graph_arange(g, length), start));
}

Object give_view(Arguments *a)
{
    const Viewer *viewer = a->row->data;
    return give(a, viewer->view(a, arg_tensor(a, "input")));
}

Object give_overwritten(Arguments *a)
{
    Graph *g = a->g;
    const Viewer *viewer = a->row->data;
    Value *base = graph_view_base(g, arg_tensor(a, "input"));
    Value *view = viewer->view(a, base), *source = arg_tensor(a, "src");
    expect_shape_of(a, "src", source, view);
    return give(a, graph_overwrite_view(g, base, view, source));
}

#define SLICE "dim=0, start=None, end=None, step=1"

static const Native operators[] = {
    {"__getitem__(input, index) -> view", get_item},
    {"__setitem__(input, index, value)", set_item},
    {0},
};

static const Native functions[] = {
    {"select(input, dim, index) -> view", give_view, VIEWER(selected)},
    {"narrow(input, dim, start, length) -> view by index", give_view, VIEWER(narrowed)},
    {"narrow_copy(input, dim, start, length)", give_view, VIEWER(narrowed)},
    {"select_scatter(input, src, dim, index)", give_overwritten, VIEWER(selected)},
    {"slice_scatter(input, src, " SLICE ")", give_overwritten, VIEWER(sliced)},
    {"index_put(input, indices, values, accumulate=False)", index_put},
    {0},
};

static const Native torch_functions[] = {
    {"select_copy(input, dim, index)", give_view, VIEWER(selected)},
    {"slice_copy(input, " SLICE ")", give_view, VIEWER(sliced)},
    {0},
};

const Table index_tables[] = {
    {IN_TENSOR, operators}, {IN_TORCH_AND_TENSOR, functions}, {IN_TORCH, torch_functions}, {0}};
