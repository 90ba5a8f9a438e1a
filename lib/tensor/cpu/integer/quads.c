/* Packs int8 weights into panels of quads, and sums each column. */
#include "tensor/cpu/integer/families.h"
#include "tensor/cpu/kernels/transpose.h"

_Static_assert((MAX_INTEGER_DEPTH + MAX_RUNS * QUAD) * PANEL_WIDTH <= WORKER_SCRATCH_SIZE,
               "a panel must fit");

/* Lays a column's runs one after another, in zeros. */
static void gather_column(int8_t *line, const int8_t *column, const Tensor *x, int64_t run_size)
{
    const int64_t channels = x->sizes[4], step = x->strides[4];
    for (int64_t run = 0; run < x->sizes[2]; run++)
        for (int64_t tap = 0; tap < x->sizes[3]; tap++) {
            int8_t *target = line + run * run_size + tap * channels;
            const int8_t *source = column + run * x->strides[2] + tap * x->strides[3];
            if (step == 1)
                memcpy(target, source, (size_t)channels);
            for (int64_t c = 0; step != 1 && c < channels; c++)
                target[c] = source[c * step];
        }
}

static int32_t sum_line(const int8_t *line, int64_t quads)
{
    Mask sums = {0};
    for (int64_t i = 0; i < quads; i += WIDTH)
        sums = add_small_dots(sums, splat_lanes(0x01010101),
                              load_some_lanes(line + i * QUAD, quads - i));
    int32_t total = 0;
    for (int i = 0; i < WIDTH; i++)
        total += sums[i];
    return total;
}

static void pack_panels(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Call *call = job;
    const Tensor *x = call->inputs, *packed = &call->outputs[0];
    int32_t *sums = call->outputs[1].data;
    int64_t quads = packed->sizes[2] * packed->sizes[3];
    for (int64_t panel = first; panel < end; panel++) {
        int64_t group = panel / packed->sizes[1], column = panel % packed->sizes[1] * PANEL_WIDTH;
        int8_t *line = memset(worker->scratch, 0, (size_t)quads * QUAD * PANEL_WIDTH);
        for (int64_t end_column = min_i64(column + PANEL_WIDTH, x->sizes[1]); column < end_column;
             column++, line += quads * QUAD) {
            gather_column(line, tensor_at(x, group * x->strides[0] + column * x->strides[1]), x,
                          packed->sizes[3] * QUAD);
            sums[group * x->sizes[1] + column] = sum_line(line, quads);
        }
        transpose_block(&(Transposition){tensor_at(packed, panel * quads * PANEL_WIDTH),
                                         worker->scratch, PANEL_WIDTH, quads, PANEL_WIDTH, quads});
    }
}

static void run_pack_quads(const Call *call)
{
    const Tensor *packed = call->outputs;
    int64_t panels = packed->sizes[0] * packed->sizes[1];
    pool_run_ranges(call->pool, panels, tensor_count(packed) / panels * QUAD, pack_panels, call);
}

const Kernel KERNELS(quads)[] = {
    {KERNEL(pack_quads, run_pack_quads), .outputs = {CONTIGUOUS, CONTIGUOUS}},
    {0},
};
