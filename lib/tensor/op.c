/* The list of ops, and what is common to them all. */
#include "tensor/ops/rule.h"

#include <inttypes.h>

const Op *const all_ops[] = {
    &op_elementwise,
    &op_cast,
    &op_detach,
    &op_reduce,
    &op_reshape,
    &op_expand,
    &op_permute,
    &op_slice,
    &op_concat,
    &op_size,
    &op_arange,
    &op_index_select,
    &op_index_add,
    &op_random,
    &op_draw,
    &op_matmul,
    &op_conv,
    &op_conv_input_gradient,
    &op_conv_weight_gradient,
    &op_max_pool,
    &op_avg_pool,
    &op_max_pool_gradient,
    &op_avg_pool_gradient,
    &op_softmax,
    &op_softmax_gradient,
    &op_cross_entropy,
    &op_cross_entropy_gradient,
    &op_layer_norm,
    &op_layer_norm_gradient,
    &op_batch_norm,
    &op_batch_norm_training,
    &op_channel_moments,
    &op_channel_sums,
    &op_attention,
    &op_attention_gradient,
    &op_lstm,
    &op_lstm_steps,
    &op_lstm_steps_gradient,
    &op_adam,
    NULL,
};

const Op *op_find(const char *name)
{
    const Op *const *op = all_ops;
    while (*op && !text_equal((*op)->name, name))
        op++;
    return *op;
}

static bool check_size(Inference *inference, const Type *type)
{
    Shape shape = shape_substitute(&type->shape, inference->bindings);
    int64_t sizes[MAX_RANK];
    for (int i = 0; i < shape.rank; i++) {
        if (!dim_is_valid(shape.dims[i]))
            return rule_refuse(inference, "gives a size that is too large or too involved");
        sizes[i] = dim_is_known(shape.dims[i]) ? shape.dims[i].constant : 1;
    }
    Error cause;
    cause.kind = ERROR_NONE;
    return tensor_check_sizes(shape.rank, sizes, &cause) ||
           rule_refuse(inference, "cannot make %s: %s", show(inference, type), cause.message);
}

bool op_infer(Inference *inference)
{
    const Op *op = inference->op;
    if (inference->input_count < op->required_inputs || inference->input_count > op->inputs)
        return rule_refuse(inference, "cannot take %d inputs", inference->input_count);
    int required = op->inputs == ANY_NUMBER ? inference->input_count : op->required_inputs;
    for (int i = 0; i < required; i++)
        if (!inference->inputs[i])
            return rule_refuse(inference, "lacks input %d", i + 1);
    inference->output_count = 0;
    bool sound = op->infer(inference);
    for (int i = 0; sound && i < inference->output_count; i++)
        sound = check_size(inference, &inference->outputs[i]);
    return sound;
}

static void print_field(Text *text, const Field *field, const void *member)
{
    const Ints *ints = member;
    switch (field->kind) {
    case FIELD_BOOL:
        text_append(text, "%s", *(const bool *)member ? "True" : "False");
        break;
    case FIELD_INT:
        text_append(text, "%" PRId64, *(const int64_t *)member);
        break;
    case FIELD_REAL:
        text_append(text, "%.17g", *(const double *)member);
        break;
    case FIELD_ENUM:
        text_append(text, "%s", field->choices[*(const int *)member]);
        break;
    case FIELD_INTS:
        text_append(text, "(");
        for (int i = 0; i < ints->count; i++)
            text_append(text, "%s%" PRId64, i ? ", " : "", ints->items[i]);
        text_append(text, ")");
        break;
    case FIELD_DIM:
        dim_print(text, *(const Dim *)member);
        break;
    case FIELD_SHAPE:
        text_append(text, "%s", shape_text(text->arena, member));
        break;
    }
}

void op_print_attributes(Text *text, const Op *op, const void *attributes)
{
    for (const Field *field = op->fields; field && field->name; field++) {
        text_append(text, "%s%s=", field == op->fields ? "" : ", ", field->name);
        print_field(text, field, (const char *)attributes + field->offset);
    }
}
