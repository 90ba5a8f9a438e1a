/* Layer norm and its gradient. */
#include "tensor/cpu/kept.h"
#include "tensor/cpu/kernels/chunks.h"
#include "tensor/cpu/kernels/families.h"
#include "tensor/cpu/kernels/rows.h"

static void normalize_rows(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Call *call = job;
    const Real *weight = call->inputs[1].data, *bias = call->inputs[2].data;
    Real *means = call->outputs[1].data, *inverses = call->outputs[2].data;
    Real eps = (Real)((const NormAttributes *)call->attributes)->eps;
    int64_t count = row_length(call->inputs);
    for (int64_t row = first; row < end; row++) {
        const Real *x = (const Real *)call->inputs->data + row * count;
        Real *y = (Real *)call->outputs->data + row * count;
        Vector mean = row_sum(x, count) / (Real)count, squares = {0};
        EACH_VECTOR (count) {
            Vector deviation = pad_with(load_part(x + i, room) - mean, room, 0);
            squares = multiply_add(deviation, deviation, squares);
        }
        Vector inverse = 1 / square_root(sum_lanes(squares) / (Real)count + eps);
        EACH_VECTOR (count) {
            Vector normal = (load_part(x + i, room) - mean) * inverse;
            store_part(y + i,
                       multiply_add(normal, load_or(weight, i, room, 1), load_or(bias, i, room, 0)),
                       room);
        }
        means[row] = mean[0];
        inverses[row] = inverse[0];
    }
}

static void run_layer_norm(const Call *call)
{
    pool_run_ranges(call->pool, tensor_count(&call->outputs[1]), 2 * row_length(call->inputs),
                    normalize_rows, call);
}

/* With pull = dy weight: dx = (pull - mean(pull) - normal mean(pull normal)) / deviation */
static void differentiate_chunk(const void *job, int64_t chunk, const Worker *worker)
{
    const Chunks *chunks = job;
    const Tensor *in = chunks->call->inputs;
    const Real *means = in[2].data, *inverses = in[3].data, *weight = in[4].data;
    Real *dweight = chunk_results(chunks, chunk, 0), *dbias = chunk_results(chunks, chunk, 1);
    int64_t count = chunks->columns;
    memset(dweight, 0, 2 * (size_t)count * sizeof(Real));
    for (int64_t row = chunk_start(chunks, chunk), end = chunk_start(chunks, chunk + 1); row < end;
         row++) {
        const Real *dy = (const Real *)in[0].data + row * count,
                   *x = (const Real *)in[1].data + row * count;
        Real *dx = (Real *)chunks->call->outputs->data + row * count;
        Vector mean = splat(means[row]), inverse = splat(inverses[row]), level = {0}, along = {0};
        EACH_VECTOR (count) {
            Vector raw = load_part(dy + i, room),
                   normal = (load_part(x + i, room) - mean) * inverse;
            Vector pull = raw * load_or(weight, i, room, 1);
            level += pull;
            along = multiply_add(pull, normal, along);
            store_part(dweight + i, multiply_add(raw, normal, load_part(dweight + i, room)), room);
            store_part(dbias + i, raw + load_part(dbias + i, room), room);
        }
        level = sum_lanes(level) / (Real)count;
        along = sum_lanes(along) / (Real)count;
        EACH_VECTOR (count) {
            Vector normal = (load_part(x + i, room) - mean) * inverse;
            Vector pull = load_part(dy + i, room) * load_or(weight, i, room, 1);
            store_part(dx + i, multiply_add(normal, -along, pull - level) * inverse, room);
        }
    }
}

static Chunks gradient_chunks(const Call *call)
{
    return chunks_of(call, call->inputs, row_length(call->inputs));
}

static size_t gradient_workspace(const Call *call)
{
    return chunks_workspace(gradient_chunks(call));
}

static void run_layer_norm_gradient(const Call *call)
{
    Chunks chunks = gradient_chunks(call);
    pool_run(call->pool, chunks.count, differentiate_chunk, &chunks);
    pool_run(call->pool, 1, add_up_chunks, &chunks);
}

const Kernel KERNELS(layer_norm)[] = {
    {KERNEL(layer_norm, run_layer_norm),
     NULL,
     {CONTIGUOUS, CONTIGUOUS, CONTIGUOUS},
     {CONTIGUOUS, CONTIGUOUS, CONTIGUOUS}},
    {KERNEL(layer_norm_gradient, run_layer_norm_gradient),
     gradient_workspace,
     {CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS},
     {CONTIGUOUS}},
    {0},
};
