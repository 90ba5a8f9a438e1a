/* Arithmetic on shapes, and their text. */
#include "tensor/shape.h"

Shape shape_of(int rank, const int64_t *sizes)
{
    Shape shape = {.rank = rank};
    for (int i = 0; i < rank; i++)
        shape.dims[i] = dim_of(sizes[i]);
    return shape;
}

Dim shape_product(const Shape *shape, int first, int end)
{
    Dim product = dim_of(1);
    for (int i = first; i < end; i++)
        product = dim_mul(product, shape->dims[i]);
    return product;
}

Dim shape_count(const Shape *shape)
{
    return shape_product(shape, 0, shape->rank);
}

bool shape_equal(const Shape *a, const Shape *b)
{
    bool equal = a->rank == b->rank;
    for (int i = 0; equal && i < a->rank; i++)
        equal = dim_equal(a->dims[i], b->dims[i]);
    return equal;
}

bool shape_is_known(const Shape *shape)
{
    for (int i = 0; i < shape->rank; i++)
        if (!dim_is_known(shape->dims[i]))
            return false;
    return true;
}

Shape shape_substitute(const Shape *shape, const Bindings *bindings)
{
    Shape result = {.rank = shape->rank};
    for (int i = 0; i < shape->rank; i++)
        result.dims[i] = dim_substitute(shape->dims[i], bindings);
    return result;
}

const char *shape_text(Arena *arena, const Shape *shape)
{
    Text text = {.arena = arena};
    text_append(&text, "[");
    for (int i = 0; i < shape->rank; i++) {
        text_append(&text, "%s", i ? ", " : "");
        dim_print(&text, shape->dims[i]);
    }
    text_append(&text, "]");
    return text_string(&text);
}

const char *type_text(Arena *arena, const Type *type)
{
    return text_format(arena, "%s%s", dtype_names[type->dtype], shape_text(arena, &type->shape));
}
