/* torch.func's derivatives, and torch.autograd.grad. Each traces its function into the current
 * graph and extends that, so they nest and a loss may use them. */
#include "autograd/autograd.h"
#include "autograd/vmap.h"
#include "lang/interpreter.h"
#include "nn/func/tree.h"

/* A function that has been called on aliases of the arguments that it is differentiated by. */
typedef struct {
    Object primals, result, aux;
    Values sources, outputs;
} Traced;

static void refuse_complex(Arguments *a, Values values)
{
    LIST_EACH (value, &values)
        if (dtype_is_complex((*value)->type.dtype))
            refuse(a, "%s needs real numbers, not %s; use torch.view_as_real, or vjp", a->name,
                   type_text(a->arena, &(*value)->type));
}

static Object alias_tree(Arguments *a, Object tree)
{
    Values leaves = tree_leaves(a, tree);
    if (!leaves.count)
        refuse(a, "%s can differentiate only by tensors, not by %s", a->name,
               object_describe(a->in, tree));
    LIST_EACH (leaf, &leaves) {
        if (!dtype_is_inexact((*leaf)->type.dtype))
            refuse(a, "%s cannot differentiate by %s; convert it with .float()", a->name,
                   type_text(a->arena, &(*leaf)->type));
        *leaf = autograd_alias(a->g, *leaf);
    }
    return tree_with_values(a, tree, leaves.items);
}

/* Gives the arguments that "argnums" picks, or all if there is none, and aliases them in place. */
static Object alias_arguments(Arguments *a, Object arguments)
{
    Object argnums = arg(a, "argnums");
    Sequence *all = arguments.sequence;
    Sequence picks = argnums.kind == OBJECT_NONE   ? *all
                     : object_is_sequence(argnums) ? *argnums.sequence
                                                   : (Sequence){&argnums, 1};
    Object picked = object_tuple(a->in, picks.count, NULL);
    for (int i = 0; i < picks.count && !refused(a); i++) {
        int64_t at =
            argnums.kind == OBJECT_NONE ? i : object_as_int(a->in, picks.items[i], "argnums");
        if (at < -all->count || at >= all->count)
            return refuse(a, "argnums names argument %" PRId64 ", but the call has %d", at,
                          all->count);
        Object *argument = &all->items[at < 0 ? at + all->count : at];
        picked.sequence->items[i] = *argument = alias_tree(a, *argument);
    }
    return picks.items == &argnums && !refused(a) ? picked.sequence->items[0] : picked;
}

static Traced trace(Arguments *a, Sequence given)
{
    Object arguments = object_tuple(a->in, given.count, given.items);
    Traced t = {.primals = alias_arguments(a, arguments)};
    t.sources = tree_leaves(a, t.primals);
    interpreter_spend_on_graph(a->in);
    t.result = interpreter_call(a->in, arg(a, "func"), arguments.sequence->count,
                                arguments.sequence->items);
    if (arg_bool(a, "has_aux")) {
        if (!object_is_sequence(t.result) || t.result.sequence->count != 2)
            return refuse(a, "with has_aux=True the function must give (output, aux)"), t;
        t.aux = t.result.sequence->items[1];
        t.result = t.result.sequence->items[0];
    }
    t.outputs = tree_leaves(a, t.result);
    if (!t.outputs.count)
        refuse(a, "%s needs a function that gives tensors, not %s", a->name,
               object_describe(a->in, t.result));
    return t;
}

static Values pull(Graph *g, const Traced *t, Value *const *cotangents)
{
    return autograd_or_zeros(g, autograd_pull_back(g, t->outputs, cotangents, t->sources),
                             t->sources);
}

static Values push(Graph *g, const Traced *t, Value *const *tangents)
{
    return autograd_or_zeros(g, autograd_push_forward(g, t->sources, tangents, t->outputs),
                             t->outputs);
}

/* ---- grad, vjp and jvp ---- */

enum { WITH_VALUE = 1 };

static Object gradient_at(Arguments *a)
{
    Traced t = trace(a, arg_items(a, "args"));
    if (refused(a) || t.result.kind != OBJECT_TENSOR || t.outputs.count != 1 ||
        value_rank(t.outputs.items[0]))
        return refuse(a,
                      "grad needs a function that gives one number, not %s; sum it, or use jacrev",
                      object_describe(a->in, t.result));
    refuse_complex(a, t.outputs);
    Value *one = graph_full_like(a->g, t.outputs.items[0], 1);
    Object gradient = tree_with_values(a, t.primals, pull(a->g, &t, &one).items);
    bool has_aux = arg_bool(a, "has_aux");
    if (a->row->tag == WITH_VALUE)
        return object_tuple(
            a->in,
            OBJECTS(gradient, has_aux ? object_tuple(a->in, OBJECTS(t.result, t.aux)) : t.result));
    return has_aux ? object_tuple(a->in, OBJECTS(gradient, t.aux)) : gradient;
}

static Object pair_and_aux(Arguments *a, const Traced *t, Object second)
{
    return object_tuple(a->in, 2 + arg_bool(a, "has_aux"), (Object[]){t->result, second, t->aux});
}

typedef struct {
    Traced traced;
    const Graph *g;
} Pullback;

static Object pull_cotangents(Arguments *a)
{
    const Pullback *pullback = a->context;
    const Traced *t = &pullback->traced;
    if (pullback->g != a->g)
        return refuse(
            a, "the function that vjp gives cannot outlast the forward or loss that made it");
    Values cotangents = tree_leaves_like(a, arg(a, "cotangents"), t->outputs, "cotangents");
    return tree_with_values(a, t->primals, pull(a->g, t, cotangents.items).items);
}

static Object vjp(Arguments *a)
{
    static const Native row = {"vjp(cotangents)", pull_cotangents};
    Pullback *pullback = arena_copy(a->arena, &(Pullback){trace(a, arg_items(a, "primals")), a->g},
                                    sizeof *pullback);
    Arguments call = *a;
    call.context = pullback;
    return pair_and_aux(a, &pullback->traced, give_closure(&call, &row));
}

static Object jvp(Arguments *a)
{
    arg_unsupported(a, "strict");
    Traced t = trace(a, arg_items(a, "primals"));
    Values tangents = tree_leaves_like(a, arg(a, "tangents"), t.sources, "tangents");
    return pair_and_aux(a, &t, tree_with_values(a, t.result, push(a->g, &t, tangents.items).items));
}

/* ---- Jacobians: a derivative, mapped over the unit vectors ---- */

enum { REVERSE, FORWARD_MODE };

typedef struct {
    Traced traced; /* of one output, in reverse; of one source, going forward */
    int mode;
} Sweep;

static Values derive_along(Graph *g, Value *const *unit, void *context)
{
    const Sweep *sweep = context;
    return (sweep->mode == REVERSE ? pull : push)(g, &sweep->traced, unit);
}

/* For each value on the other side, the block [elements of `seed`, that value's shape...]. */
static Values sweep_units(Graph *g, Traced t, int mode, Value *seed)
{
    *(mode == REVERSE ? &t.outputs : &t.sources) = (Values){&seed, 1};
    Dim count = shape_count(&seed->type.shape);
    Value *positions = graph_arange(g, count);
    Value *identity = graph_binary(g, SCALAR_EQUAL, graph_unsqueeze(g, positions, 1), positions);
    Value *units =
        graph_unflatten(g, graph_cast(g, identity, seed->type.dtype), 1, seed->type.shape);
    return graph_vmap(g, count, (Values){&units, 1}, false, derive_along, &(Sweep){t, mode});
}

/* A tree like the result, of trees like the primals. */
static Object jacobian_of(Arguments *a, const Traced *t, int mode)
{
    Graph *g = a->g;
    Values seeds = mode == REVERSE ? t->outputs : t->sources;
    refuse_complex(a, t->sources);
    refuse_complex(a, t->outputs);
    Values *blocks = NEW_ARRAY(a->arena, Values, seeds.count);
    for (int i = 0; i < seeds.count; i++)
        blocks[i] = sweep_units(g, *t, mode, seeds.items[i]);
    Object *rows = NEW_ARRAY(a->arena, Object, t->outputs.count);
    Value **row = NEW_ARRAY(a->arena, Value *, t->sources.count);
    for (int y = 0; y < t->outputs.count; y++) {
        for (int x = 0; x < t->sources.count; x++)
            row[x] =
                mode == REVERSE
                    ? graph_unflatten(g, blocks[y].items[x], 0, t->outputs.items[y]->type.shape)
                    : graph_unflatten(g, graph_move_axis(g, blocks[x].items[y], 0, -1), -1,
                                      t->sources.items[x]->type.shape);
        rows[y] = tree_with_values(a, t->primals, row);
    }
    return tree_with(a, t->result, rows);
}

static Object jacobian_at(Arguments *a)
{
    Traced t = trace(a, arg_items(a, "args"));
    Object jacobian = jacobian_of(a, &t, a->row->tag);
    return arg_bool(a, "has_aux") ? object_tuple(a->in, OBJECTS(jacobian, t.aux)) : jacobian;
}

static Object hessian_at(Arguments *a)
{
    Traced t = trace(a, arg_items(a, "args"));
    t.result = jacobian_of(a, &t, REVERSE);
    t.outputs = tree_leaves(a, t.result);
    return jacobian_of(a, &t, REVERSE);
}

/* The row's data is the function that it gives. */
static Object transform(Arguments *a)
{
    arg_unsupported(a, "chunk_size");
    return give_closure(a, a->row->data);
}

/* ---- torch.autograd.grad ---- */

static Object autograd_grad(Arguments *a)
{
    Graph *g = a->g;
    arg_unsupported(a, "is_grads_batched");
    if (!arg_bool(a, "only_inputs"))
        return refuse(a, "grad needs only_inputs=True");
    Values outputs = tree_leaves(a, arg(a, "outputs")), sources = tree_leaves(a, arg(a, "inputs")),
           ones = {0};
    LIST_EACH (output, &outputs) {
        if (!arg_given(a, "grad_outputs") && !dim_is(shape_count(&(*output)->type.shape), 1))
            return refuse(a, "grad needs grad_outputs for %s, which is not one number",
                          value_shape_text(g, *output));
        LIST_PUSH(a->arena, &ones, graph_full_like(g, *output, 1));
    }
    /* The builder joins such a view with the next, which would then go round it. */
    LIST_EACH (source, &sources)
        if (value_made_by(*source, &op_reshape) || value_made_by(*source, &op_permute))
            return refuse(a, "grad cannot differentiate by a reshaped or transposed tensor; use "
                             "the tensor that it came from, or torch.func.grad");
    Values cotangents = arg_given(a, "grad_outputs")
                            ? tree_leaves_like(a, arg(a, "grad_outputs"), outputs, "grad_outputs")
                            : ones;
    Value **gradients = autograd_pull_back(g, outputs, cotangents.items, sources);
    if (arg_bool(a, "materialize_grads"))
        autograd_or_zeros(g, gradients, sources);
    Object results = object_tuple(a->in, sources.count, NULL);
    for (int i = 0; i < sources.count && !refused(a); i++) {
        if (gradients[i])
            results.sequence->items[i] =
                give(a, arg_bool(a, "create_graph") ? gradients[i] : graph_detach(g, gradients[i]));
        else if (!arg_given(a, "allow_unused") || !arg_bool(a, "allow_unused"))
            refuse(a,
                   "the outputs do not depend on input %d of grad; pass allow_unused=True if that "
                   "is meant",
                   i);
    }
    return results;
}

#define GIVES(...)                     \
    transform, .data = &(const Native) \
    {                                  \
        __VA_ARGS__                    \
    }

static const Native transforms[] = {
    {"grad(func, argnums=0, has_aux=False)", GIVES("grad(*args)", gradient_at)},
    {"grad_and_value(func, argnums=0, has_aux=False)",
     GIVES("grad_and_value(*args)", gradient_at, WITH_VALUE)},
    {"vjp(func, *primals, has_aux=False)", vjp},
    {"jvp(func, primals, tangents, *, strict=False, has_aux=False)", jvp},
    {"jacrev(func, argnums=0, *, has_aux=False, chunk_size=None)",
     GIVES("jacrev(*args)", jacobian_at, REVERSE)},
    {"jacfwd(func, argnums=0, has_aux=False)", GIVES("jacfwd(*args)", jacobian_at, FORWARD_MODE)},
    {"hessian(func, argnums=0)", GIVES("hessian(*args)", hessian_at)},
    {0},
};

/* A graph is never freed, so retain_graph has nothing to do. */
static const Native autograd[] = {
    {"grad(outputs, inputs, grad_outputs=None, retain_graph=None, create_graph=False, "
     "only_inputs=True, allow_unused=None, is_grads_batched=False, materialize_grads=False)",
     autograd_grad},
    {0},
};

const Table derivative_tables[] = {{"torch.func", transforms}, {"torch.autograd", autograd}, {0}};
