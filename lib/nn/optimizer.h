/* Optimisers, as torch.optim has them. An optimiser writes its step into a graph once; whatever
 * changes from step to step is worked out on the host, and enters that graph as inputs. */
#pragma once

#include "graph/graph.h"
#include "io/weights/document.h"
#include "lang/object.h"

/* What `AdamW(lr=3e-3)` evaluates to: a class and its options. */
typedef struct OptimizerSpec OptimizerSpec;

/* A new spec with the options in a dict, such as {"lr": 1e-3}, replaced. They are checked as the
 * constructor checks them; an error gives NULL, and calls the dict `what`. */
const OptimizerSpec *optimizer_spec_with(Interpreter *in, const OptimizerSpec *spec, Object changes,
                                         const char *what);

/* So its parameters cannot be divided. */
bool optimizer_needs_whole_tensors(const OptimizerSpec *spec);

/* Whether a step can leave alone the rows of a parameter that have no gradient. */
typedef enum { ROWS_USELESS, ROWS_SUFFICE, ROWS_NEEDED } RowUse;

RowUse optimizer_row_use(const OptimizerSpec *spec);

/* The rows of a table that have a gradient, each once. The gradient's slot holds theirs, in order.
 */
typedef struct {
    Slot *rows, *seats;  /* the list, and where each row of the table is in it */
    Slot *count, *scale; /* scalars: the list's length, and a factor that its gradients lack */
    /* The list in the step's graph. It is padded with its first item, which there is not real. */
    Value *indices, *gradients, *is_real;
} RowList;

/* Of a divided parameter only the shard is moved, and the gradient is that of the shard. */
typedef struct {
    Slot *parameter;
    Slot *gradient; /* NULL for a parameter that gets none, and so is left alone */
    RowList *rows;  /* NULL for a dense gradient */
} Trainable;

/* Parameters that share their options. The groups of one optimiser have one class. */
typedef struct {
    const OptimizerSpec *spec;
    int count;
    const Trainable *members; /* in the order of Module.parameters(), tied ones once */
} ParameterGroup;

typedef struct Optimizer Optimizer;

/* Copies the groups, of which there is at least one. The state will be slots of `store`. */
Optimizer *optimizer_new(Arena *arena, Store *store, int group_count, const ParameterGroup *groups);

/* Adds one step to the graph: it reads the gradients and updates the parameters and the state. It
 * also adds the inputs that optimizer_advance fills, after any that the graph has. Call it once,
 * after scheduler_start. Errors go to the graph. Where the bool scalar `proceed`, which may be
 * NULL, is false, the step changes nothing. */
void optimizer_build(Optimizer *optimizer, Graph *g, Value *proceed);

/* Counts one step, and gives the tensors to run it with: one for each input that optimizer_build
 * added. They are valid until the next call. */
const Tensor *optimizer_advance(Optimizer *optimizer);
/* Finds the loss and the gradients again, on the step's batches. False on error. */
typedef struct {
    bool (*evaluate)(void *context, double *loss);
    void *context;
} Closure;

/* An optimiser that searches, as L-BFGS does, moves nothing in its graph. Once that has run, this
 * takes its step on the host, given the loss that goes with the gradients. */
bool optimizer_searches(const OptimizerSpec *spec);
bool optimizer_search(Optimizer *optimizer, double loss, Closure closure, Error *error);

/* Takes back the count and the rates of the latest step, which turned out not to proceed. */
void optimizer_retreat(Optimizer *optimizer);
/* Takes back the count of every step. Its slots are the caller's to zero. */
void optimizer_restart(Optimizer *optimizer);

/* The first group's learning rate, as the next step will use it. */
double optimizer_lr(const Optimizer *optimizer);

/* These two come after optimizer_build. The state_dict is that of the torch.optim class; its
 * tensors are views of the slots. Loading restores the state and the count of steps but keeps the
 * options. */
Document *optimizer_save(Arena *arena, const Optimizer *optimizer);
bool optimizer_load(Optimizer *optimizer, const Document *state_dict, Error *error);
