/* Gives custom ops to model files, as torch.ops.NAMESPACE.NAME. */
#include "tensor/custom.h"

#include "nn/family.h"
#include "nn/nn.h"

static void *take_attributes(Arguments *a, const Op *op)
{
    char *attributes = arena_alloc(a->arena, op->attributes_size);
    for (const Field *field = op->fields; field->name; field++) {
        void *member = attributes + field->offset;
        if (field->kind == FIELD_REAL)
            *(double *)member = arg_real(a, field->name);
        else if (field->kind == FIELD_INT)
            *(int64_t *)member = arg_int(a, field->name);
        else
            *(bool *)member = arg_bool(a, field->name);
    }
    return attributes;
}

static Object call_custom(Arguments *a)
{
    const CustomOp *custom = a->row->data;
    const Op *op = &custom->op;
    Value *inputs[MAX_CUSTOM_INPUTS];
    for (int i = 0; i < op->inputs; i++)
        inputs[i] = arg_tensor(a, custom->input_names[i]);
    const Node *node = graph_node(a->g, op, take_attributes(a, op), op->inputs, inputs);
    if (refused(a))
        return NONE;
    Object results[MAX_CUSTOM_OUTPUTS] = {0};
    for (int i = 0; i < node->output_count; i++)
        results[i] = give(a, node->outputs[i]);
    return node->output_count == 1 ? results[0] : object_tuple(a->in, node->output_count, results);
}

void nn_register_custom(Interpreter *in, Arena *arena)
{
    static const Native none[] = {{0}};
    interpreter_register(in, "torch.ops", none, NULL);
    for (const CustomOp *custom = custom_list(); custom; custom = custom->next) {
        Native rows[] = {{custom->signature, call_custom, .data = custom}, {0}};
        interpreter_register(in, custom->space, arena_copy(arena, rows, sizeof rows), NULL);
    }
}
