/* Reductions along any axes. Rows of up to LANES elements are combined pairwise, in an order that
 * the shape alone decides. */
#include "tensor/cpu/cpu.h"
#include "tensor/cpu/kept.h"
#include "tensor/cpu/nest.h"
#include "tensor/walk.h"

enum { LANES = 512, SHORT_ROW = 32, IN_SEQUENCE = 8, MAX_CHUNKS = 64, CHUNK_COST = 32 << 10 };

typedef union {
    double align[LANES];
    char bytes[LANES * sizeof(double)];
} Row;

/* In the nests, a is the input and c the output. One loop, the lanes, runs along the rows; cut into
 * pieces, it is the innermost level of `results` if it is kept and of `terms` if it is reduced. */
typedef struct {
    const Call *call;
    Loop *loop;
    DType working;
    double identity;
    Level lanes;
    int64_t width, pieces;
    Nest results, terms;
    int64_t term_count, chunks;
} Reduction;

static Reduction describe(const Call *call)
{
    Scalar function = ((const ReduceAttributes *)call->attributes)->function;
    Reduction r = {call, .working = cpu_working_dtype(call->inputs->dtype), .chunks = 1};
    r.loop = cpu_loop(call->device, function, r.working);
    r.identity = function == SCALAR_MUL;
    if (!tensor_count(call->inputs))
        return r;
    Walk walk;
    walk_start(&walk, 2, (const Tensor *[]){call->inputs, call->outputs});
    int lanes = 0;
    while (walk.sizes[0] < SHORT_ROW && lanes < walk.rank && !walk.strides[1][lanes])
        lanes++;
    lanes = lanes == walk.rank ? 0 : lanes;
    for (int loop = walk.rank - 1; loop >= 0; loop--) {
        Offsets step = {.a = walk.strides[0][loop], .c = walk.strides[1][loop]};
        if (loop != lanes)
            nest_add(step.c ? &r.results : &r.terms, walk.sizes[loop], step);
    }
    r.lanes =
        (Level){walk.sizes[lanes], {.a = walk.strides[0][lanes], .c = walk.strides[1][lanes]}};
    r.width = min_i64(r.lanes.size, LANES);
    r.pieces = ceil_div(r.lanes.size, r.width);
    nest_add(r.lanes.step.c ? &r.results : &r.terms, r.pieces,
             offsets_advance((Offsets){0}, r.lanes.step, r.width));
    r.term_count = nest_turns(&r.terms);
    r.chunks = max_i64(
        1, min_i64(MAX_CHUNKS / nest_turns(&r.results), r.term_count * r.width / CHUNK_COST));
    return r;
}

static int64_t piece_width(const Reduction *r, int64_t turn)
{
    return r->pieces == 1 ? r->width
                          : min_i64(r->width, r->lanes.size - turn % r->pieces * r->width);
}

typedef struct {
    const char *data;
    int64_t width;
} Lanes;

/* Combines into `total`. Lanes that only one of the two has pass through. */
static Lanes combine(const Reduction *r, Row *total, Lanes a, Lanes b)
{
    if (a.width < b.width)
        return combine(r, total, b, a);
    int64_t done = b.width * dtype_size(r->working);
    if (a.width > b.width)
        dtype_convert(total->bytes + done, r->working, 1, a.data + done, r->working, 1,
                      a.width - b.width);
    r->loop(total, (const void *[]){a.data, b.data}, b.width);
    return (Lanes){total->bytes, a.width};
}

/* Reduces `count` terms for one result, with the rows from `rows` on as room. */
static Lanes reduce_terms(const Reduction *r, int64_t result, int64_t base, int64_t first,
                          int64_t count, Row *rows)
{
    const Tensor *x = r->call->inputs;
    if (count == 1) {
        Lanes term = {tensor_at(x, base + nest_locate(&r->terms, first).a),
                      piece_width(r, r->lanes.step.c ? result : first)};
        if (r->lanes.step.a == 1 && x->dtype == r->working)
            return term;
        Loop *widen = cpu_conversion(r->call->device, x->dtype, r->working);
        if (widen && r->lanes.step.a == 1)
            widen(rows, (const void *[]){term.data}, term.width);
        else
            dtype_convert(rows, r->working, 1, term.data, x->dtype, r->lanes.step.a, term.width);
        return (Lanes){rows->bytes, term.width};
    }
    int64_t head = count > IN_SEQUENCE ? count / 2 : count - 1;
    Lanes a = reduce_terms(r, result, base, first, head, rows);
    return combine(r, rows, a, reduce_terms(r, result, base, first + head, count - head, rows + 1));
}

static Lanes fold(const Reduction *r, Row *row, Lanes lanes)
{
    while (lanes.width > 1) {
        int64_t half = (lanes.width + 1) / 2;
        lanes = combine(r, row, (Lanes){lanes.data, half},
                        (Lanes){lanes.data + half * dtype_size(r->working), lanes.width - half});
    }
    return lanes;
}

/* Where a chunk leaves its results: the output itself, if there is only one. */
static Tensor destination(const Reduction *r, int64_t chunk)
{
    Tensor y = *r->call->outputs;
    if (r->chunks > 1) {
        y.dtype = r->working;
        y.data = (char *)r->call->workspace + (size_t)chunk * tensor_bytes(&y);
    }
    return y;
}

static void reduce_items(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Reduction *r = job;
    int64_t results = nest_turns(&r->results);
    for (int64_t item = first; item < end; item++) {
        int64_t result = item % results, chunk = item / results;
        int64_t start = r->term_count * chunk / r->chunks,
                stop = r->term_count * (chunk + 1) / r->chunks;
        Offsets at = nest_locate(&r->results, result);
        Lanes total = reduce_terms(r, result, at.a, start, stop - start, worker->scratch);
        if (!r->lanes.step.c)
            total = fold(r, worker->scratch, total);
        Tensor y = destination(r, chunk);
        dtype_convert(tensor_at(&y, at.c), y.dtype, r->lanes.step.c, total.data, r->working, 1,
                      total.width);
    }
}

static void add_up_chunks(const void *job, int64_t task, const Worker *worker)
{
    const Reduction *r = job;
    Tensor total = destination(r, 0);
    for (int64_t chunk = 1; chunk < r->chunks; chunk++)
        r->loop(total.data, (const void *[]){total.data, destination(r, chunk).data},
                tensor_count(&total));
    tensor_copy(r->call->outputs, &total);
}

static void run_reduce(const Call *call)
{
    Reduction r = describe(call);
    if (!r.term_count) {
        cpu_copy(call, call->outputs, &(Tensor){DTYPE_FLOAT64, .data = &r.identity});
        return;
    }
    pool_run_ranges(call->pool, nest_turns(&r.results) * r.chunks,
                    r.term_count / r.chunks * r.width, reduce_items, &r);
    pool_run(call->pool, r.chunks > 1, add_up_chunks, &r);
}

static size_t reduce_workspace(const Call *call)
{
    int64_t chunks = describe(call).chunks;
    return chunks > 1 ? (size_t)(chunks * tensor_count(call->outputs)) * sizeof(double) : 0;
}

const Kernel reduce_kernels[] = {{KERNEL(reduce, run_reduce), reduce_workspace}, {0}};
