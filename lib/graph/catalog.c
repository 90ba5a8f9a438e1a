/* The list of ops. */
#include "graph/catalog.h"

#include "graph/control.h"
#include "tensor/check.h"
#include "tensor/complex.h"
#include "tensor/custom.h"
#include "tensor/fourier.h"
#include "tensor/linalg.h"
#include "tensor/quantized.h"
#include "tensor/sparse.h"

/* clang-format off */
const Op *const all_ops[] = {
    &op_elementwise, &op_cast, &op_detach, &op_reduce,

    &op_reshape, &op_expand, &op_permute, &op_slice, &op_concat, &op_size, &op_arange,

    &op_index_select, &op_index_add, &op_index_put, &op_index_reduce, &op_argsort, &op_cumsum,
    &op_check,

    &op_view_as_real, &op_view_as_complex,

    &op_sparse_matmul,

    &op_random, &op_draw,

    LINALG_OPS,
    &op_fft,

    &op_matmul, &op_conv, &op_conv_input_gradient, &op_conv_weight_gradient,

    &op_max_pool, &op_avg_pool, &op_max_pool_indices, &op_max_pool_gradient, &op_avg_pool_gradient,

    &op_softmax, &op_softmax_gradient, &op_cross_entropy, &op_cross_entropy_gradient,
    &op_layer_norm, &op_layer_norm_gradient, &op_batch_norm, &op_batch_norm_training,
    &op_channel_moments, &op_channel_sums, &op_attention, &op_attention_gradient,

    &op_recurrence, &op_recurrence_steps, &op_recurrence_steps_gradient,

    &op_quantize, &op_dequantize,

    &op_adam, &op_cond, &op_scan, &op_measure, NULL,
};
/* clang-format on */

const Op *op_find(const char *name)
{
    const Op *const *op = all_ops;
    while (*op && !text_equal((*op)->name, name))
        op++;
    const CustomOp *custom = *op ? NULL : custom_named(name);
    return custom ? &custom->op : *op;
}
