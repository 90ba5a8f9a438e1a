/* Control flow: branches, loops, and sizes that depend on data. These ops have no kernels. The
 * runtime carries them out between the stretches of a graph that it can plan. */
#pragma once

#include "graph/graph.h"

/* A subgraph reads no slot and updates none: all that it needs are its inputs. */
typedef struct {
    const Graph *if_true, *if_false;
} CondAttributes;

/* (condition, a bool scalar; operands...) -> the outputs of one branch, given the operands */
extern const Op op_cond;

typedef struct {
    /* (carries..., an item of each sequence..., operands...) -> (next carries..., items...) */
    const Graph *body;
    int64_t carries, sequences;
    Dim length;
    bool reverse; /* it starts with the last items; the stacks keep the sequences' order */
} ScanAttributes;

/* (carries..., sequences [length, ...]..., operands...) -> (last carries..., stacked items...) */
extern const Op op_scan;

typedef struct {
    Dim symbol;
} MeasureAttributes;

/* (count, an int64 scalar) -> count. From here on the symbol is count + 1, since no symbol is 0. */
extern const Op op_measure;

/* (): stands for an argument while a function is traced, and is then left dead. */
extern const Op op_placeholder;

static inline bool op_is_control(const Op *op)
{
    return op == &op_cond || op == &op_scan || op == &op_measure;
}

/* Builds a function's results in `g`. It may use any value built so far, but not update a slot. It
 * is called once, even after an error. */
typedef Values Body(Graph *g, Value *const *arguments, void *context);

/* The condition has one element. The branches take no arguments, and give values of equal types. */
Values graph_cond(Graph *g, Value *condition, Body *branch, void *if_true, void *if_false);

typedef struct {
    Dim length;
    Values carries, sequences;
    bool reverse;
} Scan;

/* The body takes the carries and an item of each sequence, and gives the next carries and any
 * items to stack. What it computes from neither is done once, before the loop. */
Values graph_scan(Graph *g, Scan scan, Body *body, void *context);

/* The size that an integer scalar will hold, which must not be negative. */
Dim graph_measure(Graph *g, Value *count);

/* A placeholder of this type. */
Value *graph_placeholder(Graph *g, Type type);
/* The type of one item of a sequence. */
Type item_type(const Value *sequence);
/* Calls a body, and refuses any update that it makes. */
Values graph_call_pure(Graph *g, Body *body, Value *const *arguments, void *context);

/* Builds a whole graph in `g`, updates included, and gives its outputs. Its free dimensions become
 * the sizes that `inputs` have in their places. */
Values graph_inline(Graph *g, const Graph *source, Value *const *inputs);
