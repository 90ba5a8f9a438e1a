/* Makes nested tensors, and says what the functions of tensors do with them. */
#include "nn/sparse/ragged.h"

#include "nn/sparse/stand_in.h"

/* Its tensors are objects, so that one made while constructing serves in any trace. */
typedef struct {
    Compound compound;
    Object values, offsets;
    Object lengths_of; /* the offsets as they were given: tensors that share them can be combined */
    Dim longest; /* what it is padded to. As in PyTorch that is the total, unless more is known. */
    int axis;
} Nested;

static Object stand_in(Arguments *a);

static bool is_nested(Object object)
{
    return object.kind == OBJECT_OPAQUE && object.opaque_class == &nested_class;
}

static Nested nested_of(Arguments *a, int position)
{
    const Nested *nested =
        object_as_opaque(a->in, a->values[position], a->names[position], &nested_class);
    return nested ? *nested : (Nested){0};
}

static Ragged ragged_of(Arguments *a, int position)
{
    Nested nested = nested_of(a, position);
    return (Ragged){object_as_tensor(a->in, nested.values, "the values"),
                    object_as_tensor(a->in, nested.offsets, "the offsets"), nested.axis};
}

/* Other values in the same sequences. */
static Object give_like(Arguments *a, Nested nested, Value *values, int axis)
{
    nested.compound.stand_in = stand_in;
    nested.values = give(a, values);
    nested.axis = axis;
    return object_opaque(&nested_class, arena_copy(a->arena, &nested, sizeof nested));
}

static Dim batch_of(const Ragged *x)
{
    return dim_sub(value_dim(x->offsets, 0), dim_of(1));
}

static void require_same_lengths(Arguments *a, int first, int second)
{
    Nested x = nested_of(a, first), y = nested_of(a, second);
    if (x.axis != y.axis || object_as_tensor(a->in, x.lengths_of, "offsets") !=
                                object_as_tensor(a->in, y.lengths_of, "offsets"))
        refuse(a,
               "%s needs nested tensors with the same ragged dimension; make them from one "
               "tensor of offsets",
               a->name);
}

/* ---- Making them, and taking them apart ---- */

static Object from_jagged(Arguments *a)
{
    Value *values = arg_tensor(a, "values");
    int64_t axis = arg_given(a, "jagged_dim") ? arg_int(a, "jagged_dim") - 1 : 0;
    if (axis < 0 || axis >= value_rank(values))
        return refuse(a, "values of shape %s have no jagged_dim %" PRId64,
                      value_shape_text(a->g, values), axis + 1);
    if (arg_given(a, "offsets") == arg_given(a, "lengths"))
        return refuse(a, "%s takes either offsets or lengths", a->name);
    Dim longest =
        arg_given(a, "max_seqlen") ? arg_dim(a, "max_seqlen") : value_dim(values, (int)axis);
    Arguments call = call_copy(a);
    if (arg_given(a, "lengths"))
        call.values[1] = give(a, offsets_of(a->g, arg_indices(a, "lengths")));
    Value *offsets = arg_offsets(&call, "offsets", value_dim(values, (int)axis));
    return give_like(
        a, (Nested){.offsets = give(a, offsets), .lengths_of = call.values[1], .longest = longest},
        values, (int)axis);
}

static Object from_list(Arguments *a)
{
    static const char *const layouts[] = {"torch.jagged", NULL};
    Graph *g = a->g;
    int count;
    Value **parts = arg_tensors(a, a->names[0], &count);
    Value **lengths = NEW_ARRAY(a->arena, Value *, count);
    arg_choice(a, "layout", layouts);
    Dim longest = dim_of(0);
    for (int i = 0; i < count; i++) {
        lengths[i] = graph_size(g, value_dim(parts[i], 0));
        longest = dim_max(longest, value_dim(parts[i], 0));
    }
    Object offsets = give(a, offsets_of(g, graph_stack(g, 0, count, lengths)));
    Value *values = graph_concat(g, 0, count, parts);
    values = graph_cast(g, values, arg_dtype(a, "dtype", values->type.dtype));
    return give_like(a, (Nested){.offsets = offsets, .lengths_of = offsets, .longest = longest},
                     a->row->tag ? graph_detach(g, values) : values, 0);
}

static Object jagged(Arguments *a)
{
    return object_string("torch.jagged");
}

static Object get_values(Arguments *a)
{
    return give(a, ragged_of(a, 0).values);
}

static Object get_offsets(Arguments *a)
{
    return give(a, ragged_of(a, 0).offsets);
}

static Object tell_nested(Arguments *a)
{
    return object_bool(is_nested(a->values[0]));
}

static Object to_padded(Arguments *a)
{
    Graph *g = a->g;
    Ragged x = ragged_of(a, 0);
    Value *lengths = differences(g, x.offsets, 0);
    Shape size = arg_given(a, "output_size") ? arg_shape(a, "output_size") : (Shape){0};
    Dim longest = size.rank > x.axis + 1 ? size.dims[x.axis + 1] : nested_of(a, 0).longest;
    Value *steps = graph_arange(g, longest);
    Value *rows = graph_add(g, graph_unsqueeze(g, trimmed(g, x.offsets, 0, 0, 1), 1), steps);
    rows = graph_where(g, graph_less(g, steps, graph_unsqueeze(g, lengths, 1)), rows,
                       graph_size(g, value_dim(x.values, x.axis)));
    Value *spared = graph_pad(g, x.values, x.axis, dim_of(0), dim_of(1), arg_real(a, "padding"));
    Value *y = graph_move_axis(g, graph_index_select(g, spared, x.axis, rows), x.axis, 0);
    if (size.rank && shapes_differ(&size, &y->type.shape))
        refuse(a, "output_size may choose only the ragged dimension; write %s",
               value_shape_text(g, y));
    return give(a, y);
}

/* ---- Dimensions ---- */

/* The axis of the values that a dimension of the nested tensor stands for. */
static int values_axis(Arguments *a, const Ragged *x, int64_t dimension)
{
    int axis = graph_axis(a->g, dimension, value_rank(x->values) + 1) - 1;
    if (axis < 0)
        refuse(a, "%s cannot work along the batch of a nested tensor; pad it with to_padded_tensor",
               a->name);
    return (int)max_i64(axis, 0);
}

static int regular_axis(Arguments *a, const Ragged *x, int64_t dimension)
{
    int axis = values_axis(a, x, dimension);
    if (axis == x->axis)
        refuse(a, "%s cannot work along a ragged dimension; pad it with to_padded_tensor", a->name);
    return axis;
}

static Object shape_like(Arguments *a)
{
    Ragged x = ragged_of(a, 0);
    Value *y = graph_unsqueeze(a->g, x.values, 0);
    return describe_as(a, y->type.shape, y->type.dtype);
}

static Object size_along(Arguments *a)
{
    Ragged x = ragged_of(a, 0);
    if (!arg_given(a, "dim"))
        return refuse(a, "a nested tensor has no one shape; ask for .size(dim) or .offsets()");
    int64_t dimension = graph_axis(a->g, arg_int(a, "dim"), value_rank(x.values) + 1);
    return object_dim(dimension ? value_dim(x.values, regular_axis(a, &x, dimension))
                                : batch_of(&x));
}

static Object transpose(Arguments *a)
{
    Ragged x = ragged_of(a, 0);
    int first = values_axis(a, &x, arg_int(a, a->names[1])),
        second = values_axis(a, &x, arg_int(a, a->names[2]));
    int axis = x.axis == first ? second : x.axis == second ? first : x.axis;
    return give_like(a, nested_of(a, 0), graph_transpose(a->g, x.values, first, second), axis);
}

/* For a row whose ints are all dimensions after the ragged one: it runs on the values. */
static Object along_features(Arguments *a)
{
    Ragged x = ragged_of(a, 0);
    Arguments call = call_copy(a);
    call.values[0] = give(a, x.values);
    for (int i = 1; i < a->count; i++) {
        if (!text_ends_with(a->names[i], "dim") || text_equal(a->names[i], "keepdim"))
            continue;
        int axis = regular_axis(a, &x, arg_int(a, a->names[i]));
        if (axis < x.axis)
            refuse(a, "%s needs a dimension after the ragged one; transpose them first", a->name);
        call.values[i] = object_int(axis);
    }
    return give_like(a, nested_of(a, 0), object_as_tensor(a->in, a->row->run(&call), "the result"),
                     x.axis);
}

/* sum and mean. Along the ragged dimension the result is dense. */
static Object reduce(Arguments *a)
{
    Graph *g = a->g;
    Ragged x = ragged_of(a, 0);
    Arguments call = call_copy(a);
    call.values[0] = give(a, x.values);
    if (!arg_given(a, "dim"))
        return a->row->run(&call);
    if (values_axis(a, &x, arg_int(a, "dim")) != x.axis)
        return along_features(a);
    Value *rows = graph_move_axis(g, arg_input_as_dtype(&call), x.axis, 0);
    DType dtype = dtype_is_float(rows->type.dtype) ? rows->type.dtype : DTYPE_INT64;
    rows = graph_widen(g, graph_cast(g, rows, dtype));
    Shape shape = rows->type.shape;
    shape.dims[0] = batch_of(&x);
    Value *y = graph_index_add(g, graph_full(g, shape, rows->type.dtype, 0), 0,
                               segment_owners(g, x.offsets, value_dim(rows, 0)), rows);
    if (text_equal(a->name, "mean")) {
        arg_floats(&call, "input");
        y = graph_move_axis(
            g, graph_div(g, graph_move_axis(g, y, 0, -1), differences(g, x.offsets, 0)), -1, 0);
    }
    return give(
        a, graph_cast(g, arg_bool(a, "keepdim") ? graph_unsqueeze(g, y, x.axis + 1) : y, dtype));
}

/* ---- Position by position ---- */

/* Runs the row on the values. With `broadcasts`, a dense operand must not reach the ragged axis. */
static Object map_values(Arguments *a, bool broadcasts)
{
    int first = 0;
    while (!is_nested(a->values[first]))
        first++;
    Ragged x = ragged_of(a, first);
    Arguments call = call_copy(a);
    if (arg_bool(a, "inplace"))
        return refuse(a, "a nested tensor cannot change in place; leave inplace out");
    for (int i = 0; i < a->count; i++) {
        Value *operand = is_nested(a->values[i]) ? ragged_of(a, i).values : NULL;
        if (operand) {
            require_same_lengths(a, first, i);
            call.values[i] = give(a, operand);
        }
        bool fits = !operand || value_rank(operand) == value_rank(x.values);
        if (broadcasts && a->values[i].kind == OBJECT_TENSOR)
            fits = value_rank(arg_tensor(a, a->names[i])) < value_rank(x.values) - x.axis;
        if (!fits)
            return refuse(a, "the operands of %s may differ only after the ragged dimension",
                          a->name);
    }
    return give_like(a, nested_of(a, first),
                     object_as_tensor(a->in, a->row->run(&call), "the result"), x.axis);
}

static Object map_elements(Arguments *a)
{
    return map_values(a, true);
}

/* For a row that mixes the last dimension, or those of its normalized_shape. */
static Object map_features(Arguments *a)
{
    Ragged x = ragged_of(a, 0);
    int mixed = arg_given(a, "normalized_shape") ? arg_shape(a, "normalized_shape").rank : 1;
    if (x.axis + mixed >= value_rank(x.values))
        return refuse(a, "%s cannot mix the positions of a ragged dimension", a->name);
    return map_values(a, false);
}

static Object look_up(Arguments *a)
{
    nested_of(a, 0);
    return map_values(a, false);
}

static Object project(Arguments *a)
{
    if (value_rank(arg_tensor(a, a->names[1])) != 2)
        return refuse(a, "a nested tensor can be multiplied only by a dense matrix on its right");
    return map_features(a);
}

static Object attend_within(Arguments *a)
{
    Ragged qkv[] = {ragged_of(a, 0), ragged_of(a, 1), ragged_of(a, 2)};
    arg_unsupported(a, "attn_mask");
    arg_unsupported(a, "enable_gqa");
    require_same_lengths(a, 1, 2);
    for (int i = 0; i < COUNT_OF(qkv); i++)
        if (value_rank(qkv[i].values) != 3 || qkv[i].axis != 1 ||
            !dtype_is_float(qkv[i].values->type.dtype) ||
            dims_differ(batch_of(&qkv[i]), batch_of(qkv)))
            return refuse(a,
                          "%s expects nested floats [batch, heads, ragged, features] of one batch; "
                          "split the heads with unflatten, and transpose(1, 2)",
                          a->name);
    return give_like(a, nested_of(a, 0), attend_ragged(a, &qkv[0], &qkv[1], &qkv[2]), 1);
}

static Object stand_in(Arguments *a)
{
    static const StandIn table[] = {
        {" values ", get_values},
        {" dim ndim numel dtype device ", shape_like},
        {" size shape ", size_along},
        {" transpose ", transpose},
        {" flatten unflatten softmax log_softmax ", along_features},
        {" sum mean ", reduce},
        {" __add__ __sub__ __mul__ __truediv__ __pow__ __neg__ __abs__ add sub mul div pow neg abs "
         "exp"
         " log sqrt square sin cos tanh sigmoid relu gelu silu dropout clone contiguous detach "
         "float"
         " double half bfloat16 Tanh Sigmoid ReLU GELU SiLU Dropout ",
         map_elements},
        {" linear layer_norm rms_norm Linear LayerNorm RMSNorm ", map_features},
        {" embedding Embedding ", look_up},
        {" __matmul__ matmul ", project},
        {" scaled_dot_product_attention ", attend_within},
        {0},
    };
    return stand_in_by(a, table);
}

#define TO_PADDED                                                       \
    {                                                                   \
        "to_padded_tensor(input, padding, output_size=None)", to_padded \
    }

static const Native functions[] = {
    {"nested_tensor_from_jagged(values, offsets=None, lengths=None, jagged_dim=None, "
     "min_seqlen=None, max_seqlen=None)",
     from_jagged},
    {"nested_tensor(tensor_list, *, dtype=None, layout=torch.jagged, device=None)", from_list,
     true},
    {"as_nested_tensor(ts, dtype=None, device=None, layout=torch.jagged)", from_list, false},
    TO_PADDED,
    {0},
};

static const Native methods[] = {
    TO_PADDED, {"offsets(input)", get_offsets}, {"is_nested", tell_nested}, {0}};
static const Native constants[] = {{"jagged", jagged}, {0}};

const Table ragged_tables[] = {
    {IN_TORCH ".nested", functions}, {IN_TENSOR, methods}, {IN_TORCH, constants}, {0}};
