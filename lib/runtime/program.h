/* The insides of programs and contexts, which the files of this folder share. */
#pragma once

#include "passes/split.h"
#include "runtime/plan.h"
#include "runtime/runtime.h"

/* A graph with no control flow, ready to be planned. */
typedef struct Segment {
    uint64_t serial;
    const Graph *checked; /* whose shape rules must hold for the sizes of a run */
    const Schedule *schedule;
    const Node *control; /* that comes after it, whose rule must hold too; may be NULL */
    LIST(Slot *) slots;
    struct Segment *prologue;
    bool is_prologue;
    uint64_t weights_version; /* one more than the sum of the prologue's slots' versions */
} Segment;

typedef struct {
    Stretch stretch;
    Segment *segment;
    Program *bodies[2]; /* of the stretch's control node */
} Stage;

struct Program {
    const Graph *graph; /* which the stretches' values belong to */
    LIST(Stage) stages;
};

bool context_allows_tf32(const Context *context);
PassSettings context_passes(const Context *context);
/* NULL unless its runs are being profiled. */
Profile *context_profile(const Context *context);
/* From the cache, or else checked and planned. It is good until the next call. */
Plan *context_plan(Context *context, const Segment *segment, const Bindings *bindings,
                   Error *error);

/* A context's memory is a stack of buffers, each of which keeps the largest size asked of it. */
void *context_push_memory(Context *context, size_t size, Error *error);
int context_memory_depth(const Context *context);
void context_pop_memory(Context *context, int depth);
/* Another stack, of lists of tensors with any contents, for what passes between stages. */
Tensor *context_push_tensors(Context *context, int count);
int context_tensors_depth(const Context *context);
void context_pop_tensors(Context *context, int depth);
/* A copy of a run's list of inputs, which is good until the next call. */
Tensor *context_copy_inputs(Context *context, const Tensor *inputs, int count);
/* Memory on the host for a run's outputs, which is good until the next call. */
void *context_result_memory(Context *context, size_t size, Error *error);
