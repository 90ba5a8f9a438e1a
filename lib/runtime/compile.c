/* Takes a graph through the passes. Each is one line: `after` names it, and `optimizes` guards it
 * if a graph can run without it. */
#include "graph/decompose.h"
#include "graph/print.h"
#include "passes/passes.h"
#include "passes/patterns.h"
#include "runtime/program.h"
#include "tensor/ops/quantized.h"

#include <stdatomic.h>

typedef struct {
    Arena *arena;
    const Device *device;
    bool optimizes;
    void (*show)(const char *text);
    const Graph *shown; /* the latest graph that was shown */
    const char *part;   /* what the passes are at work on, if not the program's own stretches */
    Error *error;
} Compiler;

/* `schedule` is NULL until there is one. */
static void show(Compiler *c, const char *pass, const Graph *g, const Schedule *schedule)
{
    if (!c->show || failed(c->error))
        return;
    Arena *arena = arena_new();
    const char *text = graph_text(arena, g, schedule ? schedule_notes(arena, schedule) : NULL);
    bool is_same = c->shown && text_equal(text, graph_text(arena, c->shown, NULL));
    c->show(text_format(arena, "# %safter %s%s\n%s\n", c->part, pass, is_same ? ": no change" : "",
                        is_same ? "" : text));
    c->shown = g;
    arena_free(arena);
}

/* Gives a pass's result back, having shown it if that is wanted. */
static const Graph *after(Compiler *c, const char *pass, const Graph *g)
{
    show(c, pass, g, NULL);
    return g;
}

static bool is_rounding(const Node *node)
{
    return node->op == &op_quantize || node->op == &op_dequantize;
}

static bool is_not_rounding(const Node *node, const void *context)
{
    return !is_rounding(node);
}

/* Whether it has a kernel, as it is or once pass_widen has been; or a product may yet absorb it. */
static bool stays_whole(const Node *node, const void *context)
{
    const Device *device = context;
    return kernel_for(device, node) || is_rounding(node) ||
           device->kernel(device, node->op, dtype_widened(kernel_dtype(node)));
}

/* A device with memory of its own finds a constant in a slot. */
static Slot *house_constant(Store *store, Schedule *schedule, const Value *value, Error *error)
{
    const Tensor *constant = value->constant;
    Slot *slot =
        store_add(store, NULL, SLOT_CONSTANT, constant->dtype, constant->rank, constant->sizes);
    slot_fill(slot, constant, error);
    schedule->residences.items[value->id].home = slot;
    return slot;
}

static Segment *finish_segment(Compiler *c, const Graph *checked, const Graph *g)
{
    static atomic_uint_fast64_t serials;
    Arena *arena = c->arena;
    const Device *device = c->device;
    Error *error = c->error;
    g = after(c, "fuse", (c->optimizes ? pass_fuse_elementwise : pass_chain_each)(arena, g, error));
    if (c->optimizes && device->kernel(device, &op_chain, DTYPE_FLOAT32)->run_together)
        g = after(c, "gather", pass_gather_chains(arena, g, error));
    Schedule *schedule = pass_lay_out(arena, g, device, c->optimizes, error);
    if (!schedule)
        return NULL;
    show(c, "lay out", schedule->graph, schedule);
    Segment *segment = NEW(arena, Segment);
    *segment = (Segment){++serials, checked, schedule};
    Store *constants = store_new(arena);
    LIST_EACH (value, &schedule->graph->values) {
        if ((*value)->kind == VALUE_SLOT)
            LIST_PUSH(arena, &segment->slots, (*value)->slot);
        else if ((*value)->kind == VALUE_CONSTANT && device->queue)
            LIST_PUSH(arena, &segment->slots, house_constant(constants, schedule, *value, error));
    }
    return segment;
}

/* The passes that find less to compute. */
static const Graph *save_work(Compiler *c, const Graph *g, bool steady)
{
    Arena *arena = c->arena;
    Error *error = c->error;
    g = after(c, "keep winners", pass_keep_winners(arena, g, c->device, error));
    g = after(c, "narrow", pass_narrow(arena, g, error));
    if (steady)
        g = after(c, "fold scales", pass_fold_scales(arena, g, FOLD_IF_IT_PAYS_SOON, error));
    g = after(c, "reorder", pass_reorder(arena, g, error));
    g = after(c, "stay in bytes", pass_stay_in_bytes(arena, g, c->device, error));
    g = after(c, "grow in place", pass_grow_in_place(arena, g, c->device, error));
    return g;
}

static Segment *compile_segment(Compiler *c, const Graph *stretch, Weights weights)
{
    Arena *arena = c->arena;
    Error *error = c->error;
    bool steady = c->optimizes && weights != WEIGHTS_CHANGING;
    Graph *prologue = NULL;
    const Graph *g = after(c, "split", stretch);
    if (c->optimizes)
        g = save_work(c, g, steady);
    g = after(c, "lower products",
              pass_lower_products(
                  arena, g, c->device,
                  (ProductOptions){c->optimizes, steady, steady && weights == WEIGHTS_STREAMED},
                  error));
    if (g && (graph_applies(g, &op_quantize) || graph_applies(g, &op_dequantize)))
        g = after(c, "spell rounding", graph_decompose(arena, g, is_not_rounding, NULL, error));
    if (steady && weights != WEIGHTS_READ_ONCE)
        g = after(c, "hoist", pass_hoist(arena, g, store_new(arena), &prologue, error));
    Segment *segment = finish_segment(c, stretch, g);
    if (segment && prologue) {
        Compiler apart = *c;
        apart.part = "the prologue ";
        segment->prologue = finish_segment(&apart, prologue, after(&apart, "hoist", prologue));
        if (segment->prologue)
            segment->prologue->is_prologue = true;
    }
    return segment;
}

/* The passes that see a graph whole, with its control flow. */
static const Graph *prepare_whole(Compiler *c, const Graph *g, bool allows_tf32)
{
    Arena *arena = c->arena;
    Error *error = c->error;
    g = after(c, "tracing", g);
    if (allows_tf32 && !c->device->queue) /* A GPU's libraries do their own rounding. */
        g = after(c, "round to TF32", pass_round_tf32(arena, g, error));
    g = after(c, "decompose", graph_decompose(arena, g, stays_whole, c->device, error));
    const Graph *dissolved = pass_dissolve_complex(arena, g, error);
    g = dissolved == g ? g : after(c, "dissolve complex", dissolved);
    g = after(c, "widen", pass_widen(arena, g, c->device, error));
    if (c->optimizes)
        g = after(c, "simplify", pass_simplify(arena, g, error));
    return g;
}

Program *program_compile(Arena *arena, const Context *context, const Graph *graph, Weights weights,
                         Error *error)
{
    PassSettings settings = context_passes(context);
    Compiler c = {arena,      context_device(context), !settings.skips_optional, settings.show,
                  .part = "", .error = error};
    Program *program = NEW(arena, Program);
    program->graph = prepare_whole(&c, graph, context_allows_tf32(context));
    Weights body_weights = weights == WEIGHTS_READ_ONCE ? WEIGHTS_STEADY : weights;
    Stretches stretches = pass_split(arena, program->graph, error);
    LIST_EACH (stretch, &stretches) {
        Stage stage = {*stretch, compile_segment(&c, stretch->graph, weights)};
        const Node *control = stretch->control;
        if (stage.segment)
            stage.segment->control = control;
        Program **body = stage.bodies;
        for (const Field *field = control ? control->op->fields : NULL; field && field->name;
             field++)
            if (field->kind == FIELD_GRAPH)
                *body++ = program_compile(
                    arena, context,
                    *(const Graph *const *)((const char *)control->attributes + field->offset),
                    body_weights, error);
        LIST_PUSH(arena, &program->stages, stage);
    }
    if (failed(error))
        return NULL;
    /* The original has every check, even those of nodes that the passes dropped. */
    program->stages.items[0].segment->checked = graph;
    return program;
}
