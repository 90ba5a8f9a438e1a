/* What shape rules are written with. A test here fails only when it can be disproved. */
#pragma once

#include "tensor/ops.h"
#include "tensor/tensor.h"

/* The members of an Op that count its inputs, and those that describe its attributes. */
#define INPUTS(least, most) .required_inputs = (least), .inputs = (most)
#define ATTRIBUTES(type, ...)                                  \
    .attributes_size = sizeof(type), .fields = (const Field[]) \
    {                                                          \
        __VA_ARGS__,                                           \
        {                                                      \
            0                                                  \
        }                                                      \
    }
#define FIELD(type, member, kind)                     \
    {                                                 \
#member, FIELD_##kind, offsetof(type, member) \
    }
#define CHOICE(type, member, names)                        \
    {                                                      \
#member, FIELD_ENUM, offsetof(type, member), names \
    }
#define WINDOW_FIELD(type, member)                         \
    {                                                      \
#member, FIELD_INTS, offsetof(type, window.member) \
    }
#define WINDOW_FIELDS(type)                                                             \
    WINDOW_FIELD(type, size), WINDOW_FIELD(type, stride), WINDOW_FIELD(type, dilation), \
        WINDOW_FIELD(type, pad_before), WINDOW_FIELD(type, pad_after)
#define AXIS_ATTRIBUTES ATTRIBUTES(AxisAttributes, FIELD(AxisAttributes, axis, INT))

/* Records an error that begins with the op's name, and returns false. */
bool rule_refuse(Inference *inference, const char *format, ...) PRINTF_LIKE(2);
/* "[batch, 10]", with the sizes of this run if there is one. */
const char *rule_show(const Inference *inference, const Type *type);

/* Adds an output, and returns true. */
bool rule_give(Inference *inference, DType dtype, Shape shape);

/* NULL when the input is absent. */
const Type *optional_input(const Inference *inference, int index);

bool may_equal(const Inference *inference, Dim a, Dim b);
bool may_be_at_most(const Inference *inference, Dim a, Dim b);
/* Of two dimensions that must be equal, the one that says more. */
Dim dim_plainer(Dim a, Dim b);

/* These refuse what does not hold. `role` names the input in the message. */
bool expect_float(Inference *inference, const Type *type);
bool expect_rank(Inference *inference, const Type *type, const char *role, int least, int most);
bool expect_axis(Inference *inference, const Type *type, int64_t axis);
/* That a tensor of this type could exist. */
bool expect_size(Inference *inference, const Type *type);
/* An absent input passes. */
bool expect_type(Inference *inference, const Type *type, const char *role, DType dtype,
                 Shape shape);

/* Rules that several ops share: the result has the type of the first input, or of the second. */
bool like_first_input(Inference *inference);
bool like_second_input(Inference *inference);
/* That of op_rowwise_matmul. */
bool infer_rowwise_matmul(Inference *inference);
