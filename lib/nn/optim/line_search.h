/* Finds a step along a line that meets the strong Wolfe conditions, by the rules of PyTorch's. */
#pragma once

#include "base/common.h"

/* A point of the line. */
typedef struct {
    double step, loss, slope;
    int buffer; /* that holds its gradient */
} Probe;

/* The start, the two ends of a bracket, and a point between them. */
enum { PROBE_BUFFERS = 4 };

typedef struct {
    /* Fills in the loss and the slope, and the gradient in the probe's buffer. False on error. */
    bool (*measure)(void *context, Probe *probe);
    void *context;
    Probe start;
    double reach;  /* the most that a step of 1 moves any parameter */
    int64_t tries; /* that it may make after the first */
} Line;

/* `best->step` is the first to try. */
bool line_search(const Line *line, Probe *best);
