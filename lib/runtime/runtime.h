/* Runs graphs. A graph is compiled once into a program; a program is bound to each new set of
 * input sizes, giving a plan; and a context runs plans in memory that it keeps, so a step allocates
 * nothing. */
#pragma once

#include "graph/graph.h"
#include "tensor/device.h"

/* Memory, workers and a bounded cache of plans, for one thread at a time. */
typedef struct Context Context;
typedef struct Program Program;
typedef struct Profile Profile;

/* `threads` is 0 for one a processor. It all ends with `arena`. */
Context *context_new(Arena *arena, const Device *device, int threads, Error *error);
/* The context's workers, which are idle between runs. */
Pool *context_pool(const Context *context);
const Device *context_device(const Context *context);
/* A context with the same workers on the CPU and no TF32, perhaps this one; NULL on error. */
Context *context_on_host(Context *context, Error *error);
/* The bytes that it holds on its device for runs, which is what the largest so far has needed. */
size_t context_memory(const Context *context);
/* Returns when the device has done all that it was asked, with any fault that it met. */
bool context_wait(Context *context, Error *error);
/* From now on, float32 products may round their operands to TensorFloat-32. */
void context_allow_tf32(Context *context);

/* Lets it run graphs that have collectives. */
void context_set_team(Context *context, Team *team);

/* How a context compiles. It starts with all zeros. */
typedef struct {
    bool skips_optional; /* only the passes that a graph cannot run without are made */
    /* May be NULL. It is given the graph after each pass, as lines of text. */
    void (*show)(const char *text);
} PassSettings;

void context_set_passes(Context *context, PassSettings settings);
/* Has each kernel of its runs timed in `profile` (profile.h), until that is NULL again. */
void context_set_profile(Context *context, Profile *profile);

typedef enum {
    WEIGHTS_CHANGING,
    /* The slots seldom change between runs, so what depends on them alone, such as packed
     * weights, is kept, and is computed again only after they do. */
    WEIGHTS_STEADY,
    /* The same arithmetic, for a program that runs once and so gains nothing by keeping. Each
     * packed weight is used while it is in the cache, and the next takes its memory. */
    WEIGHTS_READ_ONCE,
    /* Steady, and met by a few rows at a time, so they are read where they are stored. */
    WEIGHTS_STREAMED,
} Weights;

/* Optimises a graph for the context's device. The graph and its slots must outlive the program. */
Program *program_compile(Arena *arena, const Context *context, const Graph *graph, Weights weights,
                         Error *error);

/* Runs it on contiguous host tensors, one for each of the graph's inputs, after checking their
 * dtypes and sizes; then the graph's updates are in their slots. A slot that was never filled reads
 * as zeros. `outputs`, one for each of the graph's, become contiguous host tensors that are valid
 * until the context's next run.
 *
 * A GPU is waited for only if there are outputs, or control flow that reads data. Otherwise it may
 * still be at work on return, and its faults come out at a later wait, such as slot_fetch's. */
bool program_run(Program *program, Context *context, const Tensor *inputs, Tensor *outputs,
                 Error *error);

/* Does now the work on weights that runs would do as they came to it. If the program is for the CPU
 * and updates no slot, any number of contexts may then run it at once, while no slot is written. */
bool program_settle(Program *program, Context *context, Error *error);

/* Compiles and runs a graph once. The outputs are copied into `arena`, and the updates fetched. */
bool graph_run(Arena *arena, Context *context, const Graph *graph, const Tensor *inputs,
               Tensor *outputs, Error *error);
