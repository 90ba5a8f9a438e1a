/* Subscripts, and the functions that pick elements by position. */
#include "nn/family.h"
#include "nn/formulas.h"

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
    if (dim_at_most(given, dim_of(-1)))
        return dim_max(dim_add(given, size), dim_of(0));
    return dim_min(dim_max(from_start(given, size), dim_of(0)), size);
}

static Value *slice_axis(Arguments *a, Value *x, int axis, const Object *parts)
{
    Dim size = value_dim(x, axis);
    Dim start = slice_bound(a, parts[0], size, dim_of(0));
    Dim stop = slice_bound(a, parts[1], size, size);
    int64_t step = parts[2].kind == OBJECT_NONE ? 1 : object_as_int(a->in, parts[2], "a step");
    if (step < 1)
        return graph_fail(a->g, "a tensor's slice needs a step of at least 1; reverse with flip()");
    step = min_i64(step, MAX_ELEMENTS);
    Dim span = dim_max(dim_sub(stop, start), dim_of(0));
    Dim length = dim_floor_div(dim_add(span, dim_of(step - 1)), dim_of(step));
    return graph_slice(a->g, x, (SliceAttributes){axis, start, length, step});
}

/* The tensors and lists among a subscript's items. They apply together, after the others. */
typedef struct {
    int count;
    int axes[MAX_RANK];
    Value *indices[MAX_RANK];
} Picks;

static void add_pick(Arguments *a, Picks *picks, const Value *x, int axis, Object item)
{
    Graph *g = a->g;
    Value *indices = item.kind == OBJECT_TENSOR ? object_as_tensor(a->in, item, "an index")
                                                : tensor_of_object(a, item, DTYPE_COUNT);
    if (indices->type.dtype == DTYPE_BOOL)
        refuse(a, "a mask as an index gives a shape that depends on the data; use torch.where or "
                  "masked_fill");
    else if (indices->type.dtype != DTYPE_INT64 && indices->type.dtype != DTYPE_INT32)
        refuse(a, "an index tensor must be int64 or int32, not %s; convert it with .long()",
               dtype_names[indices->type.dtype]);
    indices = graph_cast(g, indices, DTYPE_INT64);
    Value *wrapped = graph_add(g, indices, graph_size(g, value_dim(x, axis)));
    picks->axes[picks->count] = axis;
    picks->indices[picks->count++] =
        graph_where(g, compare(g, indices, SCALAR_LESS, 0), wrapped, indices);
}

/* Merges the picked axes into one, and their indices into offsets along it. The result's new axes
 * come where the picked ones were if those are neighbours, and otherwise first. */
static Value *apply_picks(Graph *g, Value *x, const Picks *picks)
{
    if (picks->count == 1)
        return graph_index_select(g, x, picks->axes[0], picks->indices[0]);
    bool adjacent = picks->axes[picks->count - 1] - picks->axes[0] == picks->count - 1;
    int first = adjacent ? picks->axes[0] : 0;
    Value *offsets = graph_integer(g, 0);
    for (int i = 0; i < picks->count; i++) {
        x = graph_move_axis(g, x, picks->axes[i], first + i);
        Dim size = value_dim(x, first + i);
        offsets = graph_add(g, graph_mul(g, offsets, graph_size(g, size)),
                            checked_indices(g, picks->indices[i], size));
    }
    return graph_index_select(g, graph_flatten(g, x, first, first + picks->count - 1), first,
                              offsets);
}

/* How many axes an Ellipsis among the items stands for. */
static int count_skipped_axes(Arguments *a, const Value *x, const Sequence *items)
{
    int named = 0, ellipses = 0;
    LIST_EACH (item, items) {
        ellipses += item->kind == OBJECT_ELLIPSIS;
        named += item->kind != OBJECT_ELLIPSIS && item->kind != OBJECT_NONE;
    }
    if (ellipses > 1)
        refuse(a, "a subscript may hold only one '...'");
    if (named > value_rank(x))
        refuse(a, "%d indices are too many for %s", named, value_shape_text(a->g, x));
    return value_rank(x) - named;
}

static Object subscript(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    Object index = arg(a, "index");
    Sequence items = index.kind == OBJECT_TUPLE ? *index.sequence : (Sequence){&index, 1};
    int skipped = count_skipped_axes(a, x, &items), axis = 0;
    Picks picks = {0};
    for (int i = 0; i < items.count && !refused(a); i++) {
        Object item = items.items[i];
        if (item.kind == OBJECT_ELLIPSIS)
            axis += skipped;
        else if (item.kind == OBJECT_NONE)
            x = graph_unsqueeze(a->g, x, axis++);
        else if (item.kind == OBJECT_INT)
            x = select_position(a, x, axis, item.integer);
        else if (item.kind == OBJECT_SLICE)
            x = slice_axis(a, x, axis++, item.sequence->items);
        else if (item.kind == OBJECT_TENSOR || object_is_sequence(item))
            add_pick(a, &picks, x, axis++, item);
        else
            object_refuse(a->in, item, "an index", "an int, a slice, None, ... or a tensor");
    }
    return give(a, picks.count > 0 ? apply_picks(a->g, x, &picks) : x);
}

static Object select_along(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    int axis = arg_axis(a, "dim", x);
    return give(a, select_position(a, x, axis, arg_dim(a, "index")));
}

static Object narrow(Arguments *a)
{
    Value *x = arg_tensor(a, "input");
    int axis = arg_axis(a, "dim", x);
    Dim start = from_start(arg_dim(a, "start"), value_dim(x, axis));
    return give(a, graph_narrow(a->g, x, axis, start, arg_dim(a, "length")));
}

static Object index_select(Arguments *a)
{
    Value *x = arg_tensor(a, "input"), *indices = arg_indices(a, "index");
    if (value_rank(indices) > 1)
        return refuse(a, "index_select expects a vector of indices but gets %s; use a subscript",
                      value_shape_text(a->g, indices));
    return give(
        a, graph_index_select(a->g, x, arg_int(a, "dim"), graph_flatten(a->g, indices, 0, -1)));
}

static Object gather_along(Arguments *a)
{
    Value *x = arg_tensor(a, "input"), *indices = arg_indices(a, "index");
    int axis = arg_axis(a, "dim", x);
    bool fits = value_rank(indices) == value_rank(x);
    for (int i = 0; fits && i < value_rank(x); i++)
        fits =
            i == axis || !dim_at_most(dim_add(value_dim(x, i), dim_of(1)), value_dim(indices, i));
    if (!fits)
        return refuse(a,
                      "gather's index %s must have the rank of %s, and be no larger except "
                      "along dimension %d",
                      value_shape_text(a->g, indices), value_shape_text(a->g, x), axis);
    return give(a, gather(a->g, x, axis, indices));
}

enum { LOWER, UPPER };

static Object triangle(Arguments *a)
{
    Graph *g = a->g;
    Value *x = arg_tensor(a, "input");
    int rank = value_rank(x);
    if (rank < 2)
        return refuse(a, "%s expects a matrix but gets %s", a->name, value_shape_text(g, x));
    Value *column = positions_along(g, x, rank - 1);
    Value *edge =
        graph_add(g, positions_along(g, x, rank - 2), graph_size(g, arg_dim(a, "diagonal")));
    Value *outside =
        a->row->tag == LOWER ? graph_less(g, edge, column) : graph_less(g, column, edge);
    return give(a, fill_where(g, x, outside, 0));
}

static const Native operators[] = {{"__getitem__(input, index) -> view", subscript}, {0}};

static const Native functions[] = {
    {"select(input, dim, index) -> view", select_along},
    {"narrow(input, dim, start, length) -> view", narrow},
    {"index_select(input, dim, index)", index_select},
    {"gather(input, dim, index)", gather_along},
    {"tril(input, diagonal=0)", triangle, LOWER},
    {"triu(input, diagonal=0)", triangle, UPPER},
    {0},
};

const Table index_tables[] = {{IN_TENSOR, operators}, {IN_TORCH_AND_TENSOR, functions}, {0}};
