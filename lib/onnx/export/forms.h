/* The ONNX forms of the primitive ops. An op that has none is exported as its decomposition. */
#pragma once

#include "onnx/export/draft.h"

typedef struct {
    Draft *draft;
    Wire **wires;    /* by a value's id */
    const int *uses; /* by a value's id */
} Translation;

/* Drafts a node, given the wires of its inputs. It returns the first output's wire, and puts any
 * others in `wires`. It may look back at the nodes that made its inputs and draft them anew. */
typedef Wire *Form(Translation *t, const Node *node, Wire *const *inputs);

/* NULL when ONNX has no operator for the op. */
Form *form_of(const Op *op);
/* Whether there is a form, and it serves this node at this opset. */
bool form_suits(const Node *node, const int *uses, int opset);

/* Whether the value is this size as a scalar, of whatever dtype. */
bool is_size(const Value *value, Dim size);

/* In control.c. */
Form cond_form, scan_form, measure_form;

/* In windows.c. */
Form conv_form, conv_transpose_form, conv_weight_gradient_form, max_pool_form, avg_pool_form;
/* The window that pools `from` to `to` without ceil_mode, on which runtimes and opsets disagree. */
Window floor_mode_window(const PoolAttributes *a, const Shape *from, const Shape *to);

/* In fused.c. */
Form softmax_form, layer_norm_form, batch_norm_form, attention_form, recurrence_form;
bool attention_suits(const Node *node, const int *uses);

/* In fourier.c. */
Form fft_form;
bool fft_suits(const Node *node);

/* In quantized.c. */
Form quantize_form, dequantize_form;
bool dequantize_suits(const Node *node);

/* A later opset's operator for the formula that ends in this elementwise node; else NULL. It is in
 * idioms.c. */
Wire *draft_idiom(Translation *t, const Node *node);

/* Drafts a graph's nodes and outputs, given the wires of its inputs. It is in export.c. */
void translate_graph(Draft *d, const Graph *source, Wire *const *inputs);

static inline const Shape *input_shape(const Node *node, int input)
{
    return &node->inputs[input]->type.shape;
}

static inline const Shape *result_shape(const Node *node)
{
    return &node->outputs[0]->type.shape;
}

static inline DType result_dtype(const Node *node)
{
    return node->outputs[0]->type.dtype;
}

static inline Wire *wire_of(const Translation *t, const Value *value)
{
    return t->wires[value->id];
}
