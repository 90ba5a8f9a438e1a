/* The filters take the likeliest tokens from a heap, so only those that they keep are sorted. */
#include "generate/sampler.h"

#include "base/splitmix.h"

#include <math.h>

typedef struct {
    float weight; /* its probability, times some number */
    int32_t token;
} Candidate;

struct Sampler {
    Sampling sampling;
    int64_t classes;
    Candidate *candidates;
};

Sampler *sampler_new(Arena *arena, Sampling sampling, int64_t classes)
{
    Sampler *sampler = NEW(arena, Sampler);
    *sampler = (Sampler){sampling, classes, NEW_ARRAY(arena, Candidate, classes)};
    return sampler;
}

static int32_t find_likeliest(const float *scores, int64_t classes)
{
    int32_t best = 0;
    float highest = -INFINITY;
    for (int32_t token = 0; token < classes; token++) {
        if (scores[token] <= highest)
            continue;
        if (isnan(scores[token]))
            return -1;
        highest = scores[best = token];
    }
    return isfinite(highest) ? best : -1;
}

static void sift_down(Candidate *heap, int64_t size, int64_t at)
{
    Candidate sinking = heap[at];
    for (int64_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && heap[child + 1].weight > heap[child].weight;
        if (heap[child].weight <= sinking.weight)
            break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;
}

/* Moves the likeliest to just beyond the heap, and gives its weight. */
static double take_likeliest(Candidate *heap, int64_t *size)
{
    Candidate top = heap[0];
    heap[0] = heap[--*size];
    sift_down(heap, *size, 0);
    heap[*size] = top;
    return top.weight;
}

/* Leaves those that are kept last, and gives the place of the first. `*total` is their weight. */
static int64_t filter(const Sampling *sampling, Candidate *all, int64_t count, double *total)
{
    for (int64_t i = count / 2; i-- > 0;)
        sift_down(all, count, i);
    int64_t left = count;
    if (sampling->top_k) {
        *total = 0;
        while (left && (count - left < sampling->top_k || all[0].weight == all[left].weight))
            *total += take_likeliest(all, &left);
    }
    double wanted = sampling->top_p * *total;
    int64_t first = count, least = sampling->top_k ? left : 0;
    for (*total = 0; first > least && *total < wanted; first--)
        *total += first > left ? all[first - 1].weight : take_likeliest(all, &left);
    return first;
}

int32_t sampler_pick(Sampler *sampler, const float *scores, int64_t turn)
{
    const Sampling *sampling = &sampler->sampling;
    int32_t best = find_likeliest(scores, sampler->classes);
    if (best < 0 || sampling->temperature == 0)
        return best;
    Candidate *all = sampler->candidates;
    double total = 0;
    for (int32_t token = 0; token < sampler->classes; token++) {
        all[token] = (Candidate){
            expf((float)((scores[token] - scores[best]) / sampling->temperature)), token};
        total += all[token].weight;
    }
    bool filters = sampling->top_k || sampling->top_p < 1;
    int64_t first = filters ? filter(sampling, all, sampler->classes, &total) : 0;
    uint64_t bits = splitmix_hash(splitmix_hash((uint64_t)sampling->seed) + (uint64_t)turn);
    double rest = (double)(bits >> 11) * 0x1p-53 * total;
    for (int64_t i = sampler->classes - 1; i >= first; i--)
        if ((rest -= all[i].weight) < 0)
            return all[i].token;
    return best;
}
