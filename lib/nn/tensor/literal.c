/* Reads numbers and nested lists of them as tensors. */
#include "lang/complex.h"
#include "nn/formulas.h"

/* Lists may share their items, so a short file can spell a vast one. */
enum { MAX_LITERAL_ITEMS = 1 << 22 };

typedef struct {
    Arguments *call;
    int rank;
    int64_t sizes[MAX_RANK];
    LIST(Object) numbers;
    int64_t visits;
    DType dtype;      /* the widest so far */
    bool is_computed; /* it holds a free size or a tensor */
} Literal;

static void collect_number(Literal *literal, Object item)
{
    Arguments *a = literal->call;
    DType dtype = item.kind == OBJECT_BOOL  ? DTYPE_BOOL
                  : item.kind == OBJECT_INT ? DTYPE_INT64
                                            : DTYPE_FLOAT32;
    if (item.kind == OBJECT_TENSOR) {
        Value *x = object_as_tensor(a->in, item, "an element");
        if (!dim_is(shape_count(&x->type.shape), 1))
            refuse(a, "an element must be one number, not %s; join tensors with torch.stack",
                   value_shape_text(a->g, x));
        dtype = graph_result_dtype(VALUES(x));
        literal->is_computed = true;
    } else if (object_is_complex(item)) {
        dtype = DTYPE_COMPLEX64;
    } else if (!object_is_number(item)) {
        object_refuse(a->in, item, "an element", "a number");
    }
    literal->dtype = dtype_promote(literal->dtype, dtype);
    literal->is_computed |= item.kind == OBJECT_INT && !dim_is_known(item.integer);
    LIST_PUSH(a->arena, &literal->numbers, item);
}

static void collect(Literal *literal, Object data, int depth)
{
    Arguments *a = literal->call;
    if (++literal->visits > MAX_LITERAL_ITEMS)
        refuse(a, "a tensor that is spelt out may have at most %d elements", MAX_LITERAL_ITEMS);
    else if (depth == literal->rank)
        collect_number(literal, data);
    else if (!object_is_sequence(data) || data.sequence->count != literal->sizes[depth])
        refuse(a, "the rows of a tensor must all have the same length");
    else
        for (int i = 0; i < data.sequence->count && !refused(a); i++)
            collect(literal, data.sequence->items[i], depth + 1);
}

static Value *constant_of(const Literal *literal, DType dtype)
{
    Arguments *a = literal->call;
    Tensor tensor;
    if (!tensor_new(a->arena, dtype, literal->rank, literal->sizes, &tensor, a->g->error))
        return graph_integer(a->g, 0);
    for (int i = 0; i < literal->numbers.count; i++) {
        const Object *number = &literal->numbers.items[i];
        if (number->kind == OBJECT_INT) /* a double would round it */
            dtype_convert(tensor_at(&tensor, i), dtype, 1, &number->integer.constant, DTYPE_INT64,
                          1, 1);
        else if (object_is_complex(*number))
            dtype_convert(tensor_at(&tensor, i), dtype, 1, number->opaque, DTYPE_COMPLEX128, 1, 1);
        else
            tensor_set(&tensor, i, number->kind == OBJECT_BOOL ? number->boolean : number->real);
    }
    return graph_constant(a->g, arena_copy(a->arena, &tensor, sizeof tensor));
}

static Value *stack_of(const Literal *literal, DType dtype)
{
    Arguments *a = literal->call;
    int count = literal->numbers.count;
    Value **elements = NEW_ARRAY(a->arena, Value *, count);
    for (int i = 0; i < count; i++) {
        Value *element = object_as_operand(a->in, literal->numbers.items[i], "an element");
        element = graph_detach(a->g, graph_cast(a->g, element, dtype));
        elements[i] = graph_reshape(a->g, element, (Shape){0});
    }
    return graph_reshape(a->g, graph_stack(a->g, 0, count, elements),
                         shape_of(literal->rank, literal->sizes));
}

Value *tensor_of_object(Arguments *a, Object data, DType dtype)
{
    Literal literal = {.call = a, .dtype = DTYPE_BOOL};
    for (Object row = data; object_is_sequence(row);) {
        if (literal.rank == MAX_RANK)
            return graph_fail(a->g, "a tensor may have at most %d dimensions", MAX_RANK);
        literal.sizes[literal.rank++] = row.sequence->count;
        row = row.sequence->count > 0 ? row.sequence->items[0] : NONE;
    }
    collect(&literal, data, 0);
    if (refused(a))
        return graph_integer(a->g, 0);
    if (dtype == DTYPE_COUNT)
        dtype = literal.numbers.count > 0 ? literal.dtype : DTYPE_FLOAT32;
    if (dtype_is_complex(literal.dtype) && !dtype_is_complex(dtype))
        return graph_fail(a->g, "%s cannot hold complex numbers; use torch.cfloat",
                          dtype_names[dtype]);
    return literal.is_computed ? stack_of(&literal, dtype) : constant_of(&literal, dtype);
}
