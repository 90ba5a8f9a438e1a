/* Matmul, as a product. */
#include "tensor/cpu/kept.h"
#include "tensor/cpu/kernels/families.h"
#include "tensor/cpu/kernels/product.h"

static Product describe(const Call *call)
{
    const ProductAttributes *attributes = call->attributes;
    const Tensor *a = &call->inputs[PRODUCT_INPUT], *b = &call->inputs[PRODUCT_WEIGHT],
                 *c = call->outputs;
    int last = a->rank - 1;
    Product p = {a->data,
                 b->data,
                 c->data,
                 .columns = c->sizes[last],
                 .factors = attributes->paired ? FACTORS_PAIRED : FACTORS_PLAIN,
                 .finish = finish_of(call),
                 .workspace = call->workspace};
    /* Axes along which b stays the same are just more rows. */
    for (int axis = 0; axis < last; axis++) {
        bool is_batch = !attributes->packed && b->rank > 2 && axis < last - 1 && b->strides[axis];
        nest_add(is_batch ? &p.batch : &p.rows, c->sizes[axis],
                 (Offsets){a->strides[axis], is_batch ? b->strides[axis] : 0, c->strides[axis]});
    }
    nest_add(&p.depth, a->sizes[last], (Offsets){a->strides[last], b->strides[b->rank - 2]});
    p.column_step = b->strides[b->rank - 1];
    p.panel_stride = attributes->packed ? b->strides[1] : 0;
    bool plain = !attributes->relu;
    for (int i = PRODUCT_BIAS; i < PRODUCT_INPUT_COUNT; i++)
        plain = plain && call->inputs[i].rank < 0;
    p.parts = plain ? product_count_parts(&p) : 1;
    return p;
}

static void run_matmul(const Call *call)
{
    Product p = describe(call);
    product_run(&p, call->pool);
}

static size_t matmul_workspace(const Call *call)
{
    Product p = describe(call);
    return product_workspace(&p);
}

const Kernel KERNELS(matmul)[] = {
    {KERNEL(lowered_matmul, run_matmul),
     matmul_workspace,
     {LAYOUT_ANY, LAYOUT_ANY, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS},
     {CONTIGUOUS},
     .talents = TALENT_PACKED | TALENT_RELU},
    {0},
};
