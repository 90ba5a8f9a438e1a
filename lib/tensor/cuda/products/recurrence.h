/* What recurrence.c passes to the kernels of recurrence.cu. Each array is contiguous and has a row
 * for each sample, at one time step. What a kind of cell lacks is NULL. */
#pragma once

#include "tensor/cell.h"

#include <stdint.h>

typedef struct {
    CellKind cell;
    int64_t batch, width;
} Cells;

/* From one state to the next. */
typedef struct {
    Cells cells;
    const void *gates, *recurrent; /* the input's share of the gates, and the hidden state's */
    const void *hidden, *cell;
    void *next_hidden, *next_cell, *saved;
} AdvanceParameters;

/* Completes the gradient of a state, and takes it back to the gates and the state before. */
typedef struct {
    Cells cells;
    /* The state's gradient from outside, and by way of the next step's weights: for the last state
     * that is NULL, and dh and dc do not count. */
    const void *dhidden, *dcell, *through_weights;
    /* On entry, its gradient by every other way. On exit the same for the state before; or for the
     * first state, where all that follows is NULL, its whole gradient. */
    void *dh, *dc;
    const void *hidden, *cell, *hidden_before, *cell_before, *saved;
    void *dgates, *drecurrent;
} RetreatParameters;
