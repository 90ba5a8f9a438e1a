/* The shape rules of control flow. */
#include "graph/control.h"
#include "tensor/ops/rule.h"

static bool expect_signature(Inference *inference, const Graph *body, int input_count)
{
    return (body && body->inputs.count == input_count && !body->updates.count) ||
           rule_refuse(inference, "has a body that does not take its %d operands", input_count);
}

static bool expect_as(Inference *inference, const Type *type, const char *role, const Value *model)
{
    return expect_type(inference, type, role, model->type.dtype, model->type.shape);
}

static bool infer_cond(Inference *inference)
{
    const CondAttributes *cond = inference->attributes;
    const Graph *first = cond->if_true, *second = cond->if_false;
    int count = inference->input_count - 1;
    bool sound =
        expect_type(inference, inference->inputs[0], "condition", DTYPE_BOOL, (Shape){0}) &&
        expect_signature(inference, first, count) && expect_signature(inference, second, count);
    if (sound && first->outputs.count != second->outputs.count)
        return rule_refuse(inference, "gets %d tensors from one branch but %d from the other",
                           first->outputs.count, second->outputs.count);
    for (int i = 0; sound && i < count; i++)
        sound = expect_as(inference, inference->inputs[1 + i], "operand", first->inputs.items[i]) &&
                expect_as(inference, inference->inputs[1 + i], "operand", second->inputs.items[i]);
    for (int i = 0; sound && i < first->outputs.count; i++) {
        const Value *result = first->outputs.items[i].value;
        sound = expect_as(inference, &second->outputs.items[i].value->type,
                          "second branch's result", result) &&
                rule_give(inference, result->type.dtype, result->type.shape);
    }
    return sound;
}

const Op op_cond = {
    "cond",
    .version = 1,
    INPUTS(1, ANY_NUMBER),
    ATTRIBUTES(CondAttributes, FIELD(CondAttributes, if_true, GRAPH),
               FIELD(CondAttributes, if_false, GRAPH)),
    .infer = infer_cond,
};

/* The shape of `length` items like this one. */
static bool stack(Inference *inference, Dim length, const Value *item, Shape *shape)
{
    if (!expect_rank(inference, &item->type, "items", 0, MAX_RANK - 1))
        return false;
    *shape = SHAPE(length);
    for (int axis = 0; axis < value_rank(item); axis++)
        shape->dims[shape->rank++] = value_dim(item, axis);
    return true;
}

static bool infer_scan(Inference *inference)
{
    const ScanAttributes *scan = inference->attributes;
    const Graph *body = scan->body;
    int count = inference->input_count;
    bool sound = expect_signature(inference, body, count);
    if (sound && (scan->carries < 0 || scan->carries > min_i64(count, body->outputs.count) ||
                  scan->sequences < 0 || scan->sequences > count - scan->carries ||
                  !may_be_at_most(inference, dim_of(0), scan->length)))
        return rule_refuse(inference, "has a body that does not give back its carries");
    for (int i = 0; sound && i < count; i++) {
        const Value *input = body->inputs.items[i];
        Shape shape = input->type.shape;
        bool is_sequence = i >= scan->carries && i < scan->carries + scan->sequences;
        sound = (!is_sequence || stack(inference, scan->length, input, &shape)) &&
                expect_type(inference, inference->inputs[i], "operand", input->type.dtype, shape);
    }
    for (int i = 0; sound && i < body->outputs.count; i++) {
        const Value *result = body->outputs.items[i].value;
        Shape shape = i < scan->carries ? inference->inputs[i]->shape : (Shape){0};
        sound = (i < scan->carries
                     ? expect_as(inference, &result->type, "next carry", body->inputs.items[i])
                     : stack(inference, scan->length, result, &shape)) &&
                rule_give(inference, result->type.dtype, shape);
    }
    return sound;
}

const Op op_scan = {
    "scan",
    .version = 1,
    INPUTS(0, ANY_NUMBER),
    ATTRIBUTES(ScanAttributes, FIELD(ScanAttributes, body, GRAPH),
               FIELD(ScanAttributes, carries, INT), FIELD(ScanAttributes, sequences, INT),
               FIELD(ScanAttributes, length, DIM), FIELD(ScanAttributes, reverse, BOOL)),
    .infer = infer_scan,
};

static bool infer_measure(Inference *inference)
{
    if (dim_split(((const MeasureAttributes *)inference->attributes)->symbol).kind != DIM_SYMBOL)
        return rule_refuse(inference, "needs a symbol to define");
    return expect_type(inference, inference->inputs[0], "count", DTYPE_INT64, (Shape){0}) &&
           like_first_input(inference);
}

const Op op_measure = {
    "measure",
    .version = 1,
    INPUTS(1, 1),
    ATTRIBUTES(MeasureAttributes, FIELD(MeasureAttributes, symbol, DIM)),
    .infer = infer_measure,
};

static bool infer_placeholder(Inference *inference)
{
    const Type *type = inference->attributes;
    return rule_give(inference, type->dtype, type->shape);
}

const Op op_placeholder = {
    "placeholder",
    .version = NEVER_STORED,
    INPUTS(0, 0),
    ATTRIBUTES(Type, CHOICE(Type, dtype, dtype_names), FIELD(Type, shape, SHAPE)),
    .infer = infer_placeholder,
};
