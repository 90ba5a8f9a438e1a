/* Runs graphs. A graph is compiled once into a program; a program is bound to each new set of
 * input sizes, giving a plan; and a context runs plans in memory that it keeps, so a step allocates
 * nothing. */
#pragma once

#include "graph/graph.h"
#include "tensor/device.h"

/* Memory, workers and a bounded cache of plans, for one thread at a time. */
typedef struct Context Context;
typedef struct Program Program;

/* `threads` is 0 for one a processor. It all ends with `arena`. */
Context *context_new(Arena *arena, const Device *device, int threads, Error *error);
/* The context's workers, which are idle between runs. */
Pool *context_pool(const Context *context);

typedef enum {
    WEIGHTS_CHANGING,
    /* The slots seldom change between runs, so what depends on them alone, such as packed
     * weights, is kept, and is computed again only after they do. */
    WEIGHTS_STEADY,
} Weights;

/* Optimises a graph for the context's device. The graph and its slots must outlive the program. */
Program *program_compile(Arena *arena, const Context *context, const Graph *graph, Weights weights,
                         Error *error);

/* Runs it on contiguous host tensors, one for each of the graph's inputs, after checking their
 * dtypes and sizes; then the graph's updates are in their slots. A slot that was never filled reads
 * as zeros. `outputs`, one for each of the graph's, become contiguous host tensors that are valid
 * until the context's next run. */
bool program_run(Program *program, Context *context, const Tensor *inputs, Tensor *outputs,
                 Error *error);

/* Compiles and runs a graph once. The outputs are copied into `arena`. */
bool graph_run(Arena *arena, Context *context, const Graph *graph, const Tensor *inputs,
               Tensor *outputs, Error *error);
