/* Gathers elementwise ops of one shape into groups, which then make one pass over memory.
 *
 * A group grows until something outside it reads one of its results. So nothing outside needs it
 * before its last member, and it can be built there. */
#include "passes/passes.h"
#include "tensor/ops/lowered.h"

typedef struct {
    int count;
    const Node *members[MAX_INSTRUCTIONS]; /* in the graph's order */
    bool closed;
} Group;

/* What crosses a group's border. The arrays have room for a group that breaks the limits. */
typedef struct {
    int input_count, output_count;
    const Value *inputs[MAX_INSTRUCTIONS * MAX_ARITY];
    int outputs[MAX_INSTRUCTIONS]; /* members, by position */
} Border;

static int find_member(const Group *group, const Node *node)
{
    for (int i = 0; i < group->count; i++)
        if (group->members[i] == node)
            return i;
    return -1;
}

static int find_input(const Border *border, const Value *value)
{
    for (int i = 0; i < border->input_count; i++)
        if (border->inputs[i] == value)
            return i;
    return -1;
}

static Border find_border(const Group *group, const int *uses)
{
    Border border = {0};
    int inner_uses[MAX_INSTRUCTIONS] = {0};
    for (int m = 0; m < group->count; m++) {
        for (int i = 0; i < group->members[m]->input_count; i++) {
            const Value *input = group->members[m]->inputs[i];
            int maker = find_member(group, input->node);
            if (maker >= 0)
                inner_uses[maker]++;
            else if (find_input(&border, input) < 0)
                border.inputs[border.input_count++] = input;
        }
    }
    for (int m = 0; m < group->count; m++)
        if (inner_uses[m] < uses[group->members[m]->outputs[0]->id])
            border.outputs[border.output_count++] = m;
    return border;
}

/* Moves the members of `other` into `group`, if the two together keep within the limits. */
static bool merge(Group *group, const Group *other, const int *uses)
{
    Group both = {.count = group->count + other->count};
    if (other->closed || both.count > MAX_INSTRUCTIONS ||
        !shape_equal(&group->members[0]->outputs[0]->type.shape,
                     &other->members[0]->outputs[0]->type.shape))
        return false;
    for (int i = 0, j = 0; i + j < both.count;) {
        bool first = j == other->count ||
                     (i < group->count && group->members[i]->id < other->members[j]->id);
        both.members[i + j] = first ? group->members[i] : other->members[j];
        first ? i++ : j++;
    }
    Border border = find_border(&both, uses);
    if (border.input_count > MAX_CHAIN_INPUTS || border.output_count > MAX_OUTPUTS)
        return false;
    *group = both;
    return true;
}

/* Each node's group, by its id; NULL for the nodes that are not elementwise. */
static Group **form_groups(Arena *arena, const Graph *g)
{
    const int *uses = graph_count_uses(arena, g);
    Group **groups = NEW_ARRAY(arena, Group *, g->nodes.count);
    LIST_EACH (item, &g->nodes) {
        const Node *node = *item;
        if (!node_is_live(node, uses))
            continue;
        Group *group = NULL;
        if (node_is_fusible(node))
            group = groups[node->id] = arena_copy(arena, &(Group){1, {node}}, sizeof *group);
        for (int i = 0; i < node->input_count; i++) {
            const Node *maker = node->inputs[i] ? node->inputs[i]->node : NULL;
            Group *other = maker ? groups[maker->id] : NULL;
            if (!other || other == group)
                continue;
            if (!group || !merge(group, other, uses))
                other->closed = true;
            for (int m = 0; !other->closed && m < other->count; m++)
                groups[other->members[m]->id] = group;
        }
    }
    return groups;
}

static Instruction translate(const Node *node, const Group *group, const Border *border)
{
    Instruction instruction = {.is_cast = node->op == &op_cast,
                               .dtype = node->outputs[0]->type.dtype};
    if (!instruction.is_cast)
        instruction.function = ((const ElementwiseAttributes *)node->attributes)->function;
    for (int i = 0; i < node->input_count; i++) {
        int maker = find_member(group, node->inputs[i]->node);
        instruction.operands[i] =
            maker < 0 ? find_input(border, node->inputs[i]) : border->input_count + maker;
    }
    return instruction;
}

static void fuse_node(Rewrite *rewrite, const Node *node)
{
    const Group *group = ((Group **)rewrite->state)[node->id];
    if (!group)
        rewrite_keep(rewrite, node);
    if (!group || node != group->members[group->count - 1])
        return;
    Border border = find_border(group, rewrite->uses);
    ChainAttributes chain = {node->outputs[0]->type.shape, group->count, border.output_count};
    for (int m = 0; m < group->count; m++)
        chain.instructions[m] = translate(group->members[m], group, &border);
    for (int i = 0; i < border.output_count; i++)
        chain.outputs[i] = border.input_count + border.outputs[i];
    Value *inputs[MAX_CHAIN_INPUTS] = {0};
    for (int i = 0; i < border.input_count; i++)
        inputs[i] = rewrite_image(rewrite, border.inputs[i]);
    const Node *result = graph_node(rewrite->target, &op_chain, &chain, border.input_count, inputs);
    for (int i = 0; i < border.output_count; i++)
        rewrite_replace(rewrite, group->members[border.outputs[i]]->outputs[0], result->outputs[i]);
}

Graph *pass_fuse_elementwise(Arena *arena, const Graph *source, Error *error)
{
    const Graph *g = pass_repeat_widenings(arena, source, error);
    return g ? graph_rewrite(arena, g, fuse_node, form_groups(arena, g), error) : NULL;
}

Graph *pass_chain_each(Arena *arena, const Graph *source, Error *error)
{
    if (failed(error))
        return NULL;
    Group **groups = NEW_ARRAY(arena, Group *, source->nodes.count);
    LIST_EACH (node, &source->nodes)
        if (node_is_fusible(*node))
            groups[(*node)->id] = arena_copy(arena, &(Group){1, {*node}}, sizeof(Group));
    return graph_rewrite(arena, source, fuse_node, groups, error);
}
