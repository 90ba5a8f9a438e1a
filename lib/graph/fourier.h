/* Fourier transforms in a graph. */
#pragma once

#include "graph/ops.h"
#include "tensor/ops/fourier.h"

/* op_fft along `axis` of floats [..., parts], which are first cut, or padded with zeros, to suit a
 * transform of `length`. FFT_FORWARD and FFT_BACKWARD take a real signal too. */
Value *graph_fft(Graph *g, Value *x, int axis, FftKind kind, FftDivisor divisor, Dim length);
/* For each point in the half spectrum of a real signal, how many of the whole it stands for: 1 or
 * 2, as [points, 1]. */
Value *graph_fft_copies(Graph *g, Dim length, DType dtype);
/* The whole spectrum [..., length, 2] of a real signal, from its first half. */
Value *graph_fft_mirror(Graph *g, Value *half, Dim length);
