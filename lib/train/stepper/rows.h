/* Keeps the gradient of a table as a list of the rows that were looked up, so that a step costs
 * those rows and not the table. */
#pragma once

#include "train/stepper/bucket.h"

/* The lookups that make up a gradient: indices [count], which may repeat, and rows [count, ...]. */
typedef struct {
    Value *indices, *rows;
} Lookups;

/* Whether this gradient of a parameter is to be kept by rows; if so it gives `*lookups`. It is an
 * error if the phase's optimiser needs that and it cannot be. */
bool rows_find(Model *model, const Phase *phase, const Slot *parameter, Graph *g, Value *gradient,
               Lookups *lookups);
/* Gives the member its list, and has the graph add the lookups to it, or with no blend replace it.
 */
void rows_add(Graph *g, Trainable *member, Lookups lookups, const Blend *blend);
/* Reads all the lists into the update's graph, which must be empty so far. */
void rows_open(Graph *g, const Trainables *parameters);
