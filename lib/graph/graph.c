/* The builder: adds values and nodes to a graph, checking each as it comes. */
#include "graph/graph.h"

#include "graph/complex_rules.h"

/* What the builder knows of a slot. */
typedef struct {
    Value *before;
    int update; /* its position in `updates`, or -1 */
} SlotUse;

Graph *graph_new(Arena *arena, Error *error)
{
    Graph *g = NEW(arena, Graph);
    *g = (Graph){.arena = arena, .error = error, .slots = {.arena = arena}};
    return g;
}

static Value *add_value(Graph *g, ValueKind kind, Type type)
{
    Value *value = NEW(g->arena, Value);
    *value = (Value){.type = type, .id = g->values.count, .kind = kind};
    LIST_PUSH(g->arena, &g->values, value);
    return value;
}

static Value *stand_in(Graph *g)
{
    float zero = 0;
    Tensor scalar = tensor_wrap(DTYPE_FLOAT32, 0, NULL, &zero);
    return graph_constant(g, &scalar);
}

Value *graph_fail(Graph *g, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail_with(g->error, ERROR_USAGE, g->place, format, arguments);
    va_end(arguments);
    return stand_in(g);
}

Value *graph_input(Graph *g, const char *name, Type type)
{
    int64_t sizes[MAX_RANK];
    for (int i = 0; i < type.shape.rank; i++) {
        Dim dim = type.shape.dims[i];
        if (!dim_is_known(dim) && dim_split(dim).kind != DIM_SYMBOL)
            return graph_fail(g, "each dimension of input '%s' must be a number or a name", name);
        sizes[i] = dim_is_known(dim) ? dim.constant : 1;
    }
    Error cause = {0};
    if (!tensor_check_sizes(type.shape.rank, sizes, &cause))
        return graph_fail(g, "input '%s': %s", name, cause.message);
    return graph_inner_input(g, name, type);
}

Value *graph_inner_input(Graph *g, const char *name, Type type)
{
    Value *input = add_value(g, VALUE_INPUT, type);
    input->name = text_copy(g->arena, name ? name : "operand");
    LIST_PUSH(g->arena, &g->inputs, input);
    return input;
}

void graph_output(Graph *g, const char *name, Value *value)
{
    LIST_PUSH(g->arena, &g->outputs, (NamedValue){text_copy(g->arena, name), value});
}

static SlotUse *use_slot(Graph *g, Slot *slot)
{
    SlotUse *use = map_get_bytes(&g->slots, &slot, sizeof(Slot *));
    if (!use) {
        use = NEW(g->arena, SlotUse);
        use->update = -1;
        map_put_bytes(&g->slots, &slot, sizeof(Slot *), use);
    }
    return use;
}

Value *graph_slot_before(Graph *g, Slot *slot)
{
    SlotUse *use = use_slot(g, slot);
    if (!use->before) {
        use->before = add_value(g, VALUE_SLOT, tensor_type(&slot->tensor));
        use->before->slot = slot;
    }
    return use->before;
}

Value *graph_slot(Graph *g, Slot *slot)
{
    int update = use_slot(g, slot)->update;
    return update < 0 ? graph_slot_before(g, slot) : g->updates.items[update].value;
}

void graph_update(Graph *g, Slot *slot, Value *value)
{
    Type type = tensor_type(&slot->tensor);
    bool same_shape = shape_equal(&type.shape, &value->type.shape);
    if (type.dtype != value->type.dtype || type.shape.rank != value_rank(value) ||
        (!same_shape && shape_is_known(&value->type.shape)))
        graph_fail(g, "%s is %s and cannot hold %s", slot->name ? slot->name : "the tensor",
                   type_text(g->arena, &type), type_text(g->arena, &value->type));
    if (!same_shape) /* This leaves the free dimensions to be checked when they are bound. */
        value = graph_apply(g, &op_expand, &(ShapeAttributes){type.shape}, VALUES(value));
    if (failed(g->error))
        return;
    SlotUse *use = use_slot(g, slot);
    if (use->update < 0) {
        use->update = g->updates.count;
        LIST_PUSH(g->arena, &g->updates, (Update){.slot = slot});
    }
    g->updates.items[use->update].value = value;
}

Value *graph_constant(Graph *g, const Tensor *tensor)
{
    Tensor *constant = arena_copy(g->arena, tensor, sizeof *tensor);
    if (tensor_count(tensor) == 1)
        constant->data = arena_copy(g->arena, tensor->data, tensor_bytes(tensor));
    Value *value = add_value(g, VALUE_CONSTANT, tensor_type(tensor));
    value->constant = constant;
    return value;
}

/* Applies the node's shape rule. The caller has set `bindings`, `arena` and `error`. */
static bool infer(const Node *node, Inference *inference)
{
    const Type *few[8];
    const Type **types = node->input_count <= COUNT_OF(few)
                             ? few
                             : NEW_ARRAY(inference->arena, const Type *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        types[i] = node->inputs[i] ? &node->inputs[i]->type : NULL;
    inference->op = node->op;
    inference->attributes = node->attributes;
    inference->input_count = node->input_count;
    inference->inputs = types;
    inference->place = node->place;
    bool sound = op_infer(inference);
    inference->inputs = NULL;
    return sound;
}

static bool has_complex_numbers(const Node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && value_is_complex(node->inputs[i]))
            return true;
    return node->op == &op_cast &&
           dtype_is_complex(((const CastAttributes *)node->attributes)->dtype);
}

Node *graph_node(Graph *g, const Op *op, const void *attributes, int input_count,
                 Value *const *inputs)
{
    Node *node = NEW(g->arena, Node);
    *node = (Node){.op = op, .id = g->nodes.count, .place = g->place};
    node->attributes = arena_copy(g->arena, attributes, op->attributes_size);
    node->input_count =
        op->inputs == ANY_NUMBER ? input_count : (int)max_i64(input_count, op->inputs);
    node->inputs = NEW_ARRAY(g->arena, Value *, node->input_count);
    for (int i = 0; i < input_count; i++)
        node->inputs[i] = inputs[i];
    Value *spelt =
        !failed(g->error) && has_complex_numbers(node) ? complex_spelling(g, node) : NULL;
    if (spelt && !failed(g->error)) {
        node->output_count = 1;
        node->outputs = arena_copy(g->arena, &spelt, sizeof(Value *));
        return node;
    }
    Type few[MAX_OUTPUTS];
    Inference inference = {.outputs = {few, 0, MAX_OUTPUTS}, .arena = g->arena, .error = g->error};
    bool sound = !failed(g->error) && infer(node, &inference);
    node->output_count = sound ? inference.outputs.count : MAX_OUTPUTS;
    node->outputs = NEW_ARRAY(g->arena, Value *, node->output_count);
    for (int i = 0; i < node->output_count; i++) {
        node->outputs[i] =
            sound ? add_value(g, VALUE_RESULT, inference.outputs.items[i]) : stand_in(g);
        node->outputs[i]->node = sound ? node : NULL;
    }
    if (sound)
        LIST_PUSH(g->arena, &g->nodes, node);
    return node;
}

Value *graph_apply(Graph *g, const Op *op, const void *attributes, int input_count,
                   Value *const *inputs)
{
    return graph_node(g, op, attributes, input_count, inputs)->outputs[0];
}

bool graph_check(const Graph *g, const Bindings *bindings, Error *error)
{
    Inference inference = {.bindings = bindings, .arena = arena_new(), .error = error};
    bool sound = true;
    for (int i = 0; sound && i < g->nodes.count; i++)
        sound = infer(g->nodes.items[i], &inference);
    arena_free(inference.arena);
    return sound;
}

Dim value_dim(const Value *value, int axis)
{
    int rank = value_rank(value);
    return axis < -rank || axis >= rank ? dim_of(1)
                                        : value->type.shape.dims[axis < 0 ? axis + rank : axis];
}

const Node *value_made_by(const Value *value, const Op *op)
{
    return value->node && value->node->op == op ? value->node : NULL;
}

const Node *value_mapped_by(const Value *value, Scalar function)
{
    const Node *node = value_made_by(value, &op_elementwise);
    return node && ((const ElementwiseAttributes *)node->attributes)->function == function ? node
                                                                                           : NULL;
}

Callee node_callee(const Node *node)
{
    if (node->place.callee)
        return *node->place.callee;
    const ElementwiseAttributes *map = node->op == &op_elementwise ? node->attributes : NULL;
    return (Callee){map ? scalar_names[map->function] : node->op->name};
}

const char *value_shape_text(const Graph *g, const Value *value)
{
    return shape_text(g->arena, &value->type.shape);
}
