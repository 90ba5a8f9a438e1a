/* The kernels that make numbers: sizes, ranges and random draws. */
#include "base/splitmix.h"
#include "tensor/cpu/cpu.h"
#include "tensor/cpu/kept.h"
#include "tensor/generator.h"

#include <string.h>

static void run_size(const Call *call)
{
    Dim size = ((const SizeAttributes *)call->attributes)->size;
    *(int64_t *)call->outputs->data = dim_substitute(size, call->bindings).constant;
}

static void run_arange(const Call *call)
{
    int64_t *numbers = call->outputs->data;
    for (int64_t i = 0; i < call->outputs->sizes[0]; i++)
        numbers[i] = i;
}

/* The counter is the element's position among all the samples of the step, so it does not matter
 * how they are split into batches. */
static void fill_random(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Call *call = job;
    const Tensor *y = call->outputs;
    const uint64_t *key = call->inputs->data;
    uint64_t site = (uint64_t)((const RandomAttributes *)call->attributes)->site;
    uint64_t per_sample = (uint64_t)(y->rank ? tensor_count(y) / y->sizes[0] : 1);
    cpu_routines(call->device)
        ->fill_random((float *)y->data + first, splitmix_hash_three(key[0], key[1], site),
                      key[2] * per_sample + (uint64_t)first, end - first);
}

static void run_random(const Call *call)
{
    pool_run_ranges(call->pool, tensor_count(call->outputs), 2, fill_random, call);
}

static void run_draw(const Call *call)
{
    Generator generator;
    memcpy(&generator, call->inputs->data, sizeof generator);
    generator_fill(&generator, call->attributes, &call->outputs[0]);
    memcpy(call->outputs[1].data, &generator, sizeof generator);
}

const Kernel create_kernels[] = {
    {KERNEL(size, run_size)},
    {KERNEL(arange, run_arange)},
    {KERNEL(random, run_random), NULL, {LAYOUT_CONTIGUOUS}, {LAYOUT_CONTIGUOUS}},
    {KERNEL(draw, run_draw), NULL, {LAYOUT_CONTIGUOUS}, {LAYOUT_CONTIGUOUS}},
    {0},
};
