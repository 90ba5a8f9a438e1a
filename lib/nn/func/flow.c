/* The functions that call a function in a special way: cond, vmap and functional_call. */
#include "autograd/vmap.h"
#include "lang/interpreter.h"
#include "nn/func/tree.h"

#include <string.h>

/* A call that a Body makes. */
typedef struct {
    Arguments *a;
    Object function, arguments, result;
} Invocation;

static Values invoke(Invocation *call, Object arguments)
{
    Sequence items = object_as_items(call->a->in, arguments, "the operands");
    call->result = interpreter_call(call->a->in, call->function, items.count, items.items);
    return tree_leaves(call->a, call->result);
}

/* ---- cond ---- */

static Values take_branch(Graph *g, Value *const *none, void *context)
{
    Invocation *call = context;
    /* New boxes keep a change in place from leaking out of the branch. */
    Values operands = tree_leaves(call->a, call->arguments);
    return invoke(call, tree_with_values(call->a, call->arguments, operands.items));
}

static Object cond(Arguments *a)
{
    Invocation yes = {a, arg(a, "true_fn"), arg(a, "operands")},
               no = {a, arg(a, "false_fn"), yes.arguments};
    if (arg(a, "pred").kind != OBJECT_TENSOR) {
        Invocation *taken = arg_bool(a, "pred") ? &yes : &no;
        invoke(taken, taken->arguments);
        return taken->result;
    }
    Value *pred = arg_operand(a, "pred");
    if (dims_differ(shape_count(&pred->type.shape), dim_of(1)))
        return refuse(a,
                      "cond needs a pred of one element but gets %s; use torch.where to choose "
                      "element by element",
                      value_shape_text(a->g, pred));
    Values results = graph_cond(a->g, pred, take_branch, &yes, &no);
    if (!refused(a) && !results.count)
        return refuse(a, "the branches of cond must give tensors");
    return tree_with_values(a, yes.result, results.items);
}

/* ---- vmap ---- */

typedef LIST(Object) Axes;

/* Lists an axis, or None, for each tensor of a tree. One item of `axes` may stand for a subtree. */
static void spread_axes(Arguments *a, Object tree, Object axes, Axes *listed)
{
    bool is_dict = axes.kind == OBJECT_DICT;
    if (!is_dict && !object_is_sequence(axes)) {
        for (int i = tree_leaves(a, tree).count; i; i--)
            LIST_PUSH(a->arena, listed, axes);
        return;
    }
    bool alike = is_dict ? tree.kind == OBJECT_DICT
                         : object_is_sequence(tree) && tree.sequence->count == axes.sequence->count;
    Sequence parts = !alike ? (Sequence){0} : is_dict ? tree.dict->values : *tree.sequence;
    for (int i = 0; alike && i < parts.count && !refused(a); i++) {
        const Object *own = is_dict ? dict_get(a->in, axes.dict, tree.dict->keys.items[i])
                                    : &axes.sequence->items[i];
        alike = own;
        if (own)
            spread_axes(a, parts.items[i], *own, listed);
    }
    if (!alike)
        refuse(a, "vmap cannot match the dimensions %s with %s", object_repr(a->in, axes),
               object_describe(a->in, tree));
}

static Axes axes_for(Arguments *a, Object tree, const char *name)
{
    Axes axes = {0};
    tree_leaves(a, tree); /* It refuses a tree that is too deep. */
    spread_axes(a, tree, arg(a, name), &axes);
    return axes;
}

typedef struct {
    Invocation call;
    Values leaves;
    Axes axes;
} Mapped;

static Values call_on_items(Graph *g, Value *const *items, void *context)
{
    Mapped *mapped = context;
    for (int i = 0; i < mapped->axes.count; i++)
        if (mapped->axes.items[i].kind != OBJECT_NONE)
            mapped->leaves.items[i] = *items++;
    return invoke(&mapped->call,
                  tree_with_values(mapped->call.a, mapped->call.arguments, mapped->leaves.items));
}

static Values gather_batches(Arguments *a, const Mapped *mapped)
{
    Values batches = {0};
    for (int i = 0; i < mapped->axes.count && !refused(a); i++) {
        Value *x = mapped->leaves.items[i];
        if (mapped->axes.items[i].kind == OBJECT_NONE)
            continue;
        if (!value_rank(x))
            refuse(a, "vmap cannot map over a tensor with no dimensions; give it None in in_dims");
        x = graph_move_axis(a->g, x, object_as_int(a->in, mapped->axes.items[i], "in_dims"), 0);
        Shape shape = x->type.shape;
        shape.dims[0] = value_dim(batches.count ? batches.items[0] : x, 0);
        if (dims_differ(shape.dims[0], value_dim(x, 0)))
            refuse(a, "vmap needs one size along the mapped dimensions but gets %s and %s",
                   dim_text(a, shape.dims[0]), dim_text(a, value_dim(x, 0)));
        LIST_PUSH(a->arena, &batches, graph_expand(a->g, x, shape));
    }
    return batches;
}

static Object call_mapped(Arguments *a)
{
    enum { FORBIDDEN, DIFFERENT };
    int randomness =
        arg_choice(a, "randomness", (const char *const[]){"error", "different", "same", NULL});
    Mapped mapped = {{a, arg(a, "func"), arg(a, "args")},
                     tree_leaves(a, arg(a, "args")),
                     axes_for(a, arg(a, "args"), "in_dims")};
    Values batches = gather_batches(a, &mapped);
    if (refused(a) || !batches.count)
        return refuse(a, "vmap needs at least one tensor to map over");
    int64_t sites = a->g->random_sites;
    Values results = graph_vmap(a->g, value_dim(batches.items[0], 0), batches,
                                randomness == DIFFERENT, call_on_items, &mapped);
    if (randomness == FORBIDDEN && a->g->random_sites != sites)
        return refuse(
            a,
            "the mapped function draws random numbers; give vmap randomness='different' or 'same'");
    Axes axes = axes_for(a, mapped.call.result, "out_dims");
    for (int i = 0; i < results.count && i < axes.count; i++)
        results.items[i] = graph_move_axis(a->g, results.items[i], 0,
                                           object_as_int(a->in, axes.items[i], "out_dims"));
    if (!results.count)
        return refuse(a, "vmap needs a function that gives tensors");
    return tree_with_values(a, mapped.call.result, results.items);
}

static Object vmap(Arguments *a)
{
    static const Native row = {"vmap(*args)", call_mapped};
    arg_unsupported(a, "chunk_size");
    return give_closure(a, &row);
}

/* ---- functional_call ---- */

/* The tensor at a dotted name under a module; or NULL. */
static const Box *find_tensor(Arguments *a, Module *module, const char *name)
{
    size_t length = strcspn(name, ".");
    Object found = module_get(module, text_slice(a->arena, name, length));
    if (name[length])
        return found.kind == OBJECT_MODULE ? find_tensor(a, found.module, name + length + 1) : NULL;
    return found.kind == OBJECT_TENSOR ? found.box : NULL;
}

typedef struct {
    Object *place, original;
} Swap;

typedef LIST(Swap) Swaps;

/* Every attribute that holds the named tensor gets the new one, so ties hold. */
static void swap_in(Arguments *a, Module *module, Object replacements, Swaps *swaps)
{
    if (replacements.kind != OBJECT_DICT) {
        object_refuse(a->in, replacements, "'parameter_and_buffer_dicts'", "a dict of tensors");
        return;
    }
    NamedModules modules = module_descendants(a->in, module);
    for (int i = 0; i < replacements.dict->keys.count && !refused(a); i++) {
        const char *name = object_as_string(a->in, replacements.dict->keys.items[i], "a key");
        const Box *old = find_tensor(a, module, name);
        if (!old)
            refuse(a, "functional_call finds no tensor called '%s' in the module", name);
        LIST_EACH (owner, &modules) {
            LIST_EACH (attribute, &owner->module->attributes) {
                if (attribute->value.kind == OBJECT_TENSOR && attribute->value.box == old) {
                    LIST_PUSH(a->arena, swaps, (Swap){&attribute->value, attribute->value});
                    attribute->value = replacements.dict->values.items[i];
                }
            }
        }
    }
}

static Object functional_call(Arguments *a)
{
    arg_unsupported(a, "kwargs");
    Module *module = object_as_module(a->in, arg(a, "module"), "'module' of functional_call");
    Object dicts = arg(a, "parameter_and_buffer_dicts"), given = arg(a, "args");
    Sequence all = object_is_sequence(dicts) ? *dicts.sequence : (Sequence){&dicts, 1};
    Sequence arguments = given.kind == OBJECT_TUPLE ? *given.sequence
                                                    : (Sequence){&given, given.kind != OBJECT_NONE};
    Swaps swaps = {0};
    for (int i = 0; module && i < all.count; i++)
        swap_in(a, module, all.items[i], &swaps);
    Object result = interpreter_call(a->in, arg(a, "module"), arguments.count, arguments.items);
    while (swaps.count--)
        *swaps.items[swaps.count].place = swaps.items[swaps.count].original;
    return result;
}

static const Native branches[] = {{"cond(pred, true_fn, false_fn, operands=())", cond}, {0}};

static const Native maps[] = {
    {"vmap(func, in_dims=0, out_dims=0, randomness='error', *, chunk_size=None)", vmap},
    {0},
};

static const Native calls[] = {
    {"functional_call(module, parameter_and_buffer_dicts, args=None, kwargs=None)",
     functional_call},
    {0},
};

const Table flow_tables[] = {
    {IN_TORCH, branches}, {IN_TORCH " torch.func", maps}, {"torch.func", calls}, {0}};
