/* Rewrites a graph in the ops that have a form in ONNX. */
#pragma once

#include "graph/decompose.h"

/* Subgraphs are left for when they are drafted. Returns NULL on error. */
const Graph *lower_for_onnx(Arena *arena, const Graph *source, int opset, Error *error);

/* Spells a Fourier transform in one that DFT can say. It is in fourier.c. */
Decomposition fft_for_onnx;

/* Spells out an elementwise node of this function; NULL for most. It is in special.c. */
Decomposition *special_function(Scalar function);
