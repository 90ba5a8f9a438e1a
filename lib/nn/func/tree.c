/* Takes trees of tensors apart, and puts them together again. */
#include "nn/func/tree.h"

enum { MAX_TREE_DEPTH = 32 };

/* Gives what stands for a tensor in the new tree. */
typedef Object Replace(Arguments *a, Object tensor, void *context);

static Object tree_map(Arguments *a, Object tree, Replace *replace, void *context, int depth)
{
    if (depth > MAX_TREE_DEPTH || refused(a))
        return refuse(a, "%s cannot take tensors nested more than %d deep", a->name,
                      MAX_TREE_DEPTH);
    if (tree.kind == OBJECT_TENSOR)
        return replace(a, tree, context);
    if (tree.kind == OBJECT_DICT) {
        Object copy = object_dict(a->in);
        for (int i = 0; i < tree.dict->keys.count; i++)
            dict_put(a->in, copy.dict, tree.dict->keys.items[i],
                     tree_map(a, tree.dict->values.items[i], replace, context, depth + 1));
        return copy;
    }
    if (!object_is_sequence(tree))
        return tree;
    Object copy =
        (tree.kind == OBJECT_LIST ? object_list : object_tuple)(a->in, tree.sequence->count, NULL);
    copy.sequence->fields = tree.sequence->fields;
    for (int i = 0; i < copy.sequence->count; i++)
        copy.sequence->items[i] = tree_map(a, tree.sequence->items[i], replace, context, depth + 1);
    return copy;
}

static Object collect(Arguments *a, Object tensor, void *leaves)
{
    LIST_PUSH(a->arena, (Values *)leaves, object_as_tensor(a->in, tensor, "a leaf"));
    return tensor;
}

Values tree_leaves(Arguments *a, Object tree)
{
    Values leaves = {0};
    tree_map(a, tree, collect, &leaves, 0);
    return leaves;
}

static Object take_object(Arguments *a, Object tensor, void *next)
{
    return *(*(const Object **)next)++;
}

Object tree_with(Arguments *a, Object tree, const Object *leaves)
{
    return tree_map(a, tree, take_object, &leaves, 0);
}

static Object take_value(Arguments *a, Object tensor, void *next)
{
    return give(a, *(*(Value *const **)next)++);
}

Object tree_with_values(Arguments *a, Object tree, Value *const *leaves)
{
    return tree_map(a, tree, take_value, &leaves, 0);
}

static Object blank(Arguments *a, Object tensor, void *context)
{
    return (Object){OBJECT_ELLIPSIS};
}

const char *tree_outline(Arguments *a, Object tree)
{
    return object_repr(a->in, tree_map(a, tree, blank, NULL, 0));
}

Values tree_leaves_like(Arguments *a, Object tree, Values model, const char *what)
{
    Values leaves = tree_leaves(a, tree);
    if (leaves.count != model.count)
        refuse(a, "%s needs %d %s but gets %d", a->name, model.count, what, leaves.count);
    for (int i = 0; i < leaves.count && !refused(a); i++) {
        const Type *got = &leaves.items[i]->type, *wanted = &model.items[i]->type;
        if (shapes_differ(&got->shape, &wanted->shape))
            refuse(a, "%s needs %s of %s but gets %s", a->name, what, type_text(a->arena, wanted),
                   type_text(a->arena, got));
        leaves.items[i] =
            graph_expand(a->g, graph_cast(a->g, leaves.items[i], wanted->dtype), wanted->shape);
    }
    return refused(a) ? model : leaves;
}
