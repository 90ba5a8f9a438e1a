/* What torch.fft shares with the short-time transforms. */
#pragma once

#include "graph/complex.h"
#include "graph/fourier.h"

/* Any numbers as op_fft takes them, with a last axis of their one or two parts; and back. */
Value *as_parts(Graph *g, Value *x);
Value *from_parts(Graph *g, Value *parts);
