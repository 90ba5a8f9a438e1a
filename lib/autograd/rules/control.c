/* The derivatives of control flow: the same branch or loop again, around the body's derivative. */
#include "graph/control.h"

#include "autograd/autograd.h"
#include "autograd/rules.h"

/* Runs `body` again on `inputs`, and gives each input's gradient, or zeros. */
static Value **differentiate(Graph *g, const Graph *body, Value *const *inputs,
                             Value *const *cotangents)
{
    Values sources = {0};
    for (int i = 0; i < body->inputs.count; i++)
        LIST_PUSH(g->arena, &sources, autograd_alias(g, inputs[i]));
    Value **gradients =
        autograd_pull_back(g, graph_inline(g, body, sources.items), cotangents, sources);
    return autograd_or_zeros(g, gradients, sources).items;
}

typedef struct {
    const Backward *b;
    const Graph *body;
} Branch;

static Values branch_gradients(Graph *g, Value *const *arguments, void *context)
{
    const Branch *branch = context;
    const Backward *b = branch->b;
    Value **gradients = differentiate(g, branch->body, b->in + 1, b->dy);
    Values wanted = {0};
    for (int i = 1; i < b->node->input_count; i++)
        if (b->wanted[i])
            LIST_PUSH(g->arena, &wanted, gradients[i - 1]);
    return wanted;
}

static void backward_cond(const Backward *b)
{
    const CondAttributes *cond = b->node->attributes;
    Values gradients = graph_cond(b->g, b->in[0], branch_gradients, &(Branch){b, cond->if_true},
                                  &(Branch){b, cond->if_false});
    for (int i = 1, next = 0; i < b->node->input_count; i++)
        if (b->wanted[i])
            b->dx[i] = gradients.items[next++];
}

static void append(Graph *g, Values *list, Value *const *items, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        LIST_PUSH(g->arena, list, items[i]);
}

/* The body's inputs: these carries and items, and then the loop's other operands. */
static Value **body_inputs(const Backward *b, Value *const *varying)
{
    const ScanAttributes *scan = b->node->attributes;
    int64_t count = scan->carries + scan->sequences;
    Values inputs = {0};
    append(b->g, &inputs, varying, count);
    append(b->g, &inputs, b->in + count, b->node->input_count - count);
    return inputs.items;
}

/* A step of the loop that stacks the carries it started with, in place of its items. */
static Values record_step(Graph *g, Value *const *arguments, void *context)
{
    const Backward *b = context;
    const ScanAttributes *scan = b->node->attributes;
    Values results = {0};
    append(g, &results, graph_inline(g, scan->body, body_inputs(b, arguments)).items,
           scan->carries);
    append(g, &results, arguments, scan->carries);
    return results;
}

/* The backward loop carries the gradients of the carries and of the wanted operands, in the order
 * of the node's inputs. The wanted sequences' gradients are its items. */
static bool is_carried(const Backward *b, int input)
{
    const ScanAttributes *scan = b->node->attributes;
    return input < scan->carries || (input >= scan->carries + scan->sequences && b->wanted[input]);
}

static int count_carried(const Backward *b)
{
    int count = 0;
    for (int i = 0; i < b->node->input_count; i++)
        count += is_carried(b, i);
    return count;
}

/* Its sequences are the recorded carries, the loop's own, and the gradients of the stacks. */
static Values backward_step(Graph *g, Value *const *arguments, void *context)
{
    const Backward *b = context;
    const ScanAttributes *scan = b->node->attributes;
    Value *const *items = arguments + count_carried(b);
    Values cotangents = {0}, results = {0};
    append(g, &cotangents, arguments, scan->carries);
    append(g, &cotangents, items + scan->carries + scan->sequences,
           b->node->output_count - scan->carries);
    Value **gradients = differentiate(g, scan->body, body_inputs(b, items), cotangents.items);
    for (int i = 0; i < b->node->input_count; i++)
        if (is_carried(b, i))
            LIST_PUSH(g->arena, &results,
                      i < scan->carries ? gradients[i]
                                        : graph_add(g, arguments[results.count], gradients[i]));
    for (int i = 0; i < b->node->input_count; i++)
        if (!is_carried(b, i) && b->wanted[i])
            LIST_PUSH(g->arena, &results, gradients[i]);
    return results;
}

static void backward_scan(const Backward *b)
{
    Graph *g = b->g;
    const ScanAttributes *scan = b->node->attributes;
    Scan forward = {scan->length, .reverse = scan->reverse},
         back = {scan->length, .reverse = !scan->reverse};
    append(g, &forward.carries, b->in, scan->carries);
    append(g, &forward.sequences, b->in + scan->carries, scan->sequences);
    if (scan->carries)
        append(g, &back.sequences,
               graph_scan(g, forward, record_step, (void *)b).items + scan->carries, scan->carries);
    append(g, &back.sequences, forward.sequences.items, scan->sequences);
    append(g, &back.sequences, b->dy + scan->carries, b->node->output_count - scan->carries);
    for (int i = 0; i < b->node->input_count; i++)
        if (is_carried(b, i))
            LIST_PUSH(g->arena, &back.carries,
                      i < scan->carries ? b->dy[i] : graph_full_like(g, b->in[i], 0));
    Value **carried = graph_scan(g, back, backward_step, (void *)b).items,
          **stacked = carried + back.carries.count;
    for (int i = 0; i < b->node->input_count; i++)
        b->dx[i] = is_carried(b, i) ? *carried++ : b->wanted[i] ? *stacked++ : NULL;
}

const Rule control_rules[] = {
    {&op_cond, backward_cond, ANY_NUMBER},
    {&op_scan, backward_scan, ANY_NUMBER},
    {0},
};
