/* Max and average pooling and their gradients, across the channels of channels-last images. */
#include "tensor/cpu/kept.h"
#include "tensor/cpu/kernels/families.h"
#include "tensor/cpu/kernels/rows.h"
#include "tensor/geometry.h"
#include "tensor/ops/winners.h"

enum { CHANNEL_BLOCK = 64 };

typedef struct Pooling Pooling;

/* The part of one window that lies inside the input. */
typedef struct {
    int64_t start;                    /* the offset of its first pixel */
    int64_t counts[MAX_SPATIAL_RANK]; /* of positions */
    int64_t area;                     /* with the padding */
} Patch;

/* Handles the channels from `first` to `end` of the output pixel at offset `pixel`. */
typedef void Visit(const Pooling *pooling, Patch patch, int64_t pixel, int64_t first, int64_t end);

struct Pooling {
    Geometry geometry;
    int64_t channels, steps[MAX_SPATIAL_RANK]; /* in the input, between the window's positions */
    bool count_include_pad;
    const Real *x, *dy;
    Real *result;
    /* For the ops of winners.h; those that are absent are NULL. */
    bool relu;
    Real *winners; /* Masks, on which no arithmetic may be done as Reals */
    Real *picked;
    const Real *mean, *slope, *scale, *shift;
};

/* Runs the statement for each position of a patch, with its offset in `at`. */
#define EACH_POSITION(at)                                                                        \
    for (int64_t d = 0; d < patch.counts[0]; d++)                                                \
        for (int64_t h = 0; h < patch.counts[1]; h++)                                            \
            for (int64_t w = 0,                                                                  \
                         (at) = patch.start + d * pooling->steps[0] + h * pooling->steps[1] + c; \
                 w < patch.counts[2]; w++, (at) += pooling->steps[2])

/* The largest of a patch, and which of its positions that is: the first, or the last NaN. */
INLINE Vector find_largest(const Pooling *pooling, Patch patch, int64_t c, int64_t room,
                           Mask *winner)
{
    Vector best = splat(-INFINITY);
    Mask position = {0};
    *winner = position;
    EACH_POSITION (at) {
        Vector x = load_part(pooling->x + at, room);
        Mask wins = (x > best) | (x != x); /* NOLINT: the test for NaN */
        best = choose(wins, x, best);
        *winner = (wins & position) | (~wins & *winner);
        position += 1;
    }
    return best;
}

INLINE void max_pool(const Pooling *pooling, Patch patch, int64_t pixel, int64_t first, int64_t end)
{
    Mask winner;
    for (int64_t c = first; c < end; c += WIDTH)
        store_part(pooling->result + pixel + c, find_largest(pooling, patch, c, end - c, &winner),
                   end - c);
}

INLINE void max_pool_indices(const Pooling *pooling, Patch patch, int64_t pixel, int64_t first,
                             int64_t end)
{
    const Axis *axes = pooling->geometry.axes;
    int64_t *indices = (void *)pooling->result,
            pixels = axes[0].input * axes[1].input * axes[2].input;
    for (int64_t c = first; c < end; c += WIDTH) {
        Mask winner;
        find_largest(pooling, patch, c, end - c, &winner);
        for (int lane = 0; lane < min_i64(WIDTH, end - c); lane++) {
            int64_t at = patch.start;
            for (int64_t axis = MAX_SPATIAL_RANK - 1, rest = winner[lane]; rest;
                 rest /= patch.counts[axis--])
                at += rest % patch.counts[axis] * pooling->steps[axis];
            indices[pixel + c + lane] = at / pooling->channels % pixels;
        }
    }
}

INLINE void add_to(Real *target, Vector x, int64_t room)
{
    store_part(target, load_part(target, room) + x, room);
}

INLINE void send(const Pooling *pooling, Patch patch, int64_t c, int64_t room, Vector dy,
                 Mask winner)
{
    EACH_POSITION (at) {
        add_to(pooling->result + at, choose(winner == 0, dy, splat(0)), room);
        winner -= 1;
    }
}

INLINE void max_pool_gradient(const Pooling *pooling, Patch patch, int64_t pixel, int64_t first,
                              int64_t end)
{
    for (int64_t c = first; c < end; c += WIDTH) {
        Mask winner;
        find_largest(pooling, patch, c, end - c, &winner);
        send(pooling, patch, c, end - c, load_part(pooling->dy + pixel + c, end - c), winner);
    }
}

INLINE void pool_winners(const Pooling *pooling, Patch patch, int64_t pixel, int64_t first,
                         int64_t end)
{
    for (int64_t c = first; c < end; c += WIDTH) {
        Vector scale = load_or(pooling->scale, c, end - c, 1);
        Vector shift = load_or(pooling->shift, c, end - c, -0.0f);
        Vector best = splat(-INFINITY), picked = {0};
        Mask position = {0}, winner = {0};
        EACH_POSITION (at) {
            Vector x = load_part(pooling->x + at, end - c), y = multiply_add(x, scale, shift);
            Mask wins = (y > best) | (y != y); /* NOLINT: the test for NaN */
            best = choose(wins, y, best);
            picked = choose(wins, x, picked);
            winner = (wins & position) | (~wins & winner);
            position += 1;
        }
        store_part(pooling->result + pixel + c, pooling->relu ? relu(best) : best, end - c);
        store_part(pooling->winners + pixel + c, (Vector)winner, end - c);
        store_part(pooling->picked + pixel + c, picked, end - c);
    }
}

INLINE void unpool(const Pooling *pooling, Patch patch, int64_t pixel, int64_t first, int64_t end)
{
    for (int64_t c = first; c < end; c += WIDTH) {
        Vector dy = load_part(pooling->dy + pixel + c, end - c);
        send(pooling, patch, c, end - c, dy * load_or(pooling->scale, c, end - c, 1),
             (Mask)load_part(pooling->winners + pixel + c, end - c));
    }
}

INLINE Real divisor(const Pooling *pooling, Patch patch)
{
    return (Real)(pooling->count_include_pad ? patch.area
                                             : patch.counts[0] * patch.counts[1] * patch.counts[2]);
}

INLINE void avg_pool(const Pooling *pooling, Patch patch, int64_t pixel, int64_t first, int64_t end)
{
    for (int64_t c = first; c < end; c += WIDTH) {
        Vector sum = {0};
        EACH_POSITION (at)
            sum += load_part(pooling->x + at, end - c);
        store_part(pooling->result + pixel + c, sum / divisor(pooling, patch), end - c);
    }
}

INLINE void avg_pool_gradient(const Pooling *pooling, Patch patch, int64_t pixel, int64_t first,
                              int64_t end)
{
    for (int64_t c = first; c < end; c += WIDTH) {
        Vector share = load_part(pooling->dy + pixel + c, end - c) / divisor(pooling, patch);
        EACH_POSITION (at)
            add_to(pooling->result + at, share, end - c);
    }
}

/* Narrows a patch to the window's position along one more axis. Its start counts whole rows. */
INLINE Patch narrow(const Pooling *pooling, Patch patch, int index, int64_t position)
{
    const Axis *axis = &pooling->geometry.axes[index];
    int64_t start = position * axis->stride - axis->before, first = 0, end = axis->size;
    patch.area *= min_i64(axis->size, axis->input + axis->after - start);
    while (start + first * axis->dilation < 0)
        first++;
    while (end > first && start + (end - 1) * axis->dilation >= axis->input)
        end--;
    patch.start = patch.start * axis->input + start + first * axis->dilation;
    patch.counts[index] = max_i64(end - first, 0);
    return patch;
}

/* The input's rows under one of the output, where rows are counted through the whole batch. */
INLINE Patch find_line(const Pooling *pooling, int64_t row)
{
    const Axis *axes = pooling->geometry.axes;
    int64_t plane = row / axes[1].output;
    Patch line =
        narrow(pooling, (Patch){plane / axes[0].output, .area = 1}, 0, plane % axes[0].output);
    return narrow(pooling, line, 1, row % axes[1].output);
}

INLINE void visit_row(const Pooling *pooling, Visit *visit, int64_t row, int64_t first, int64_t end)
{
    const Axis *axes = pooling->geometry.axes;
    Patch line = find_line(pooling, row);
    for (int64_t w = 0; w < axes[2].output; w++) {
        Patch patch = narrow(pooling, line, 2, w);
        patch.start *= pooling->channels;
        visit(pooling, patch, (row * axes[2].output + w) * pooling->channels, first, end);
    }
}

/* Gives some channels of a gradient's pixels what they hold before any window adds to them. */
INLINE void prime(const Pooling *pooling, int64_t first_pixel, int64_t end_pixel, int64_t first,
                  int64_t end)
{
    for (int64_t pixel = first_pixel; pixel < end_pixel; pixel++) {
        for (int64_t c = first, at = pixel * pooling->channels + c; c < end;
             c += WIDTH, at += WIDTH) {
            int64_t room = end - c;
            Vector start = splat(0);
            if (pooling->mean)
                start = multiply_add(
                    load_part(pooling->x + at, room) - load_part(pooling->mean + c, room),
                    load_part(pooling->slope + c, room), load_part(pooling->shift + c, room));
            store_part(pooling->result + at, start, room);
        }
    }
}

/* Windows overlap, so an item of a gradient is a block of channels of a whole image. Its pixels are
 * primed just ahead of the windows, while the cache still holds them. */
INLINE void scatter(const Pooling *shared, Visit *visit, int64_t first, int64_t end)
{
    const Pooling pooling = *shared;
    const Axis *axes = pooling.geometry.axes;
    int64_t blocks = ceil_div(pooling.channels, CHANNEL_BLOCK),
            rows = axes[0].output * axes[1].output;
    int64_t pixels = axes[0].input * axes[1].input * axes[2].input;
    for (int64_t item = first; item < end; item++) {
        int64_t sample = item / blocks, from = item % blocks * CHANNEL_BLOCK;
        int64_t to = min_i64(from + CHANNEL_BLOCK, pooling.channels);
        int64_t primed = sample * pixels, last = primed + pixels;
        for (int64_t row = sample * rows; row < (sample + 1) * rows; row++) {
            Patch line = find_line(&pooling, row);
            int64_t lowest = line.start + (line.counts[0] - 1) * axes[0].dilation * axes[1].input +
                             (line.counts[1] - 1) * axes[1].dilation;
            int64_t needed = max_i64(primed, min_i64((lowest + 1) * axes[2].input, last));
            prime(&pooling, primed, needed, from, to);
            primed = needed;
            visit_row(&pooling, visit, row, from, to);
        }
        prime(&pooling, primed, last, from, to);
    }
}

INLINE void gather(const Pooling *shared, Visit *visit, int64_t first, int64_t end)
{
    const Pooling pooling = *shared;
    for (int64_t row = first; row < end; row++)
        visit_row(&pooling, visit, row, 0, pooling.channels);
}

/* `pooling` holds the inputs but dy, and the outputs after the first. */
static void run(const Call *call, RangeTask *task, bool backward, Pooling pooling)
{
    const PoolAttributes *pool = call->attributes;
    const Tensor *x = backward ? call->outputs : call->inputs;
    const Tensor *y = backward ? call->inputs : call->outputs;
    pooling.geometry = geometry_of(&pool->window, x, y);
    pooling.channels = x->sizes[1];
    pooling.count_include_pad = pool->count_include_pad;
    pooling.dy = y->data;
    pooling.result = call->outputs->data;
    const Axis *axes = pooling.geometry.axes;
    for (int64_t i = MAX_SPATIAL_RANK - 1, step = pooling.channels; i >= 0; step *= axes[i--].input)
        pooling.steps[i] = step * axes[i].dilation;
    int64_t items = x->sizes[0] * (backward ? ceil_div(pooling.channels, CHANNEL_BLOCK)
                                            : axes[0].output * axes[1].output);
    pool_run_ranges(call->pool, items, tensor_count(x) / items, task, &pooling);
}

#define ITEMS(name, traverse)                                                                   \
    static void name##_items(const void *job, int64_t first, int64_t end, const Worker *worker) \
    {                                                                                           \
        traverse(job, name, first, end);                                                        \
    }

#define POOLS(X)        \
    X(max_pool, gather) \
    X(avg_pool, gather) \
    X(max_pool_indices, gather) X(max_pool_gradient, scatter) X(avg_pool_gradient, scatter)

#define X(name, traverse)                                                               \
    ITEMS(name, traverse)                                                               \
    static void run_##name(const Call *call)                                            \
    {                                                                                   \
        bool backward = call->input_count == 2;                                         \
        run(call, name##_items, backward, (Pooling){.x = call->inputs[backward].data}); \
    }
POOLS(X)
#undef X

ITEMS(pool_winners, gather)
ITEMS(unpool, scatter)

static void run_pool_winners(const Call *call)
{
    const Tensor *in = call->inputs;
    run(call, pool_winners_items, false,
        (Pooling){.x = in[0].data,
                  .scale = in[1].data,
                  .shift = in[2].data,
                  .relu = ((const WinnersAttributes *)call->attributes)->relu,
                  .winners = call->outputs[1].data,
                  .picked = call->outputs[2].data});
}

static void run_unpool(const Call *call)
{
    const Tensor *in = call->inputs;
    run(call, unpool_items, true,
        (Pooling){.winners = in[UNPOOL_WINNERS].data,
                  .x = in[UNPOOL_X].data,
                  .mean = in[UNPOOL_MEAN].data,
                  .slope = in[UNPOOL_SLOPE].data,
                  .scale = in[UNPOOL_SCALE].data,
                  .shift = in[UNPOOL_SHIFT].data});
}

#define X(name, traverse) \
    {KERNEL(name, run_##name), NULL, {CHANNELS_LAST, CHANNELS_LAST}, {CHANNELS_LAST}},
const Kernel KERNELS(pooling)[] = {
    {KERNEL(pool_winners, run_pool_winners),
     NULL,
     {CHANNELS_LAST, CONTIGUOUS, CONTIGUOUS},
     {CHANNELS_LAST, CHANNELS_LAST, CHANNELS_LAST}},
    {KERNEL(unpool, run_unpool),
     NULL,
     {CHANNELS_LAST, CHANNELS_LAST, CHANNELS_LAST, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS},
     {CHANNELS_LAST},
     .in_place = true},
    POOLS(X){0},
};
#undef X
