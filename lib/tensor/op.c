/* What is common to all ops. */
#include "tensor/ops/rule.h"

#include <inttypes.h>

bool op_infer(Inference *inference)
{
    const Op *op = inference->op;
    if (inference->input_count < op->required_inputs || inference->input_count > op->inputs)
        return rule_refuse(inference, "cannot take %d inputs", inference->input_count);
    int required = op->inputs == ANY_NUMBER ? inference->input_count : op->required_inputs;
    for (int i = 0; i < required; i++)
        if (!inference->inputs[i])
            return rule_refuse(inference, "lacks input %d", i + 1);
    inference->outputs.count = 0;
    bool sound = op->infer(inference);
    for (int i = 0; sound && i < inference->outputs.count; i++)
        sound = expect_size(inference, &inference->outputs.items[i]);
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
    case FIELD_TEXT:
        text_append(text, "'%s'", *(const char *const *)member);
        break;
    case FIELD_GRAPH:
        text_append(text, "%p", *(void *const *)member);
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
