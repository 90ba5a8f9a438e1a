/* The ops by which the ranks of a team work together. They are made for a run, and never stored. */
#pragma once

#include "tensor/device.h"
#include "tensor/team.h"

typedef enum {
    MOMENT_AT_ONCE,
    MOMENT_EARLY,      /* the same, but pass_overlap may start it as soon as its input is made */
    MOMENT_BACKGROUND, /* its result must go to op_await, and nowhere else */
} Moment;

typedef struct {
    CollectiveKind kind;
    int64_t count, share; /* the elements of the whole, and of this rank's share */
    Moment moment;
    bool is_compressed; /* with MOMENT_EARLY: it travels as bfloat16 */
    int64_t serial;     /* tells apart two that must not be merged */
} CollectiveAttributes;

/* (x) -> a result like x; or, from a whole to a share or back, a vector */
extern const Op op_collective;
/* (result, x) of a collective in the background -> the result, in the memory where it lies. It
 * reads x so that the memory of that is kept till then. */
extern const Op op_await;

/* (x [n, c, ...], weight*, bias*, presence []) -> (y, mean*, biased variance*, count* []), by the
 * statistics of all the ranks. One whose presence is 0, and not 1, has no part in them. Its
 * attributes are NormAttributes. */
extern const Op op_team_batch_norm;

static inline Collective collective_of(const Call *call)
{
    const CollectiveAttributes *attributes = call->attributes;
    return (Collective){attributes->kind, call->inputs->dtype, attributes->count,
                        call->inputs->data, call->outputs->data};
}
