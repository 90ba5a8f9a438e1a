/* Convolutions over two axes with no dilation, of which two kinds have kernels of their own. */
#pragma once

#include "tensor/cpu/kernels/tile.h"
#include "tensor/geometry.h"

/* Dense, and channels-last. */
typedef struct {
    Real *data;
    int64_t height, width, channels;
} Images;

/* y = finish(x convolved with the weight) */
typedef struct {
    int64_t batch;
    Images x, y;
    Axis down, across; /* where `before` is negative, x is cropped */
    Real *weight;      /* from op_pack, with y's channels across the panels */
    bool flipped;      /* the window is read backwards, as the input's gradient needs */
    Finish finish;
} Planar;

/* ---- Each channel is a group ---- */

#define depthwise_suits NAMED(depthwise_suits)
#define depthwise_run NAMED(depthwise_run)

bool depthwise_suits(const Planar *conv);
void depthwise_run(const Planar *conv, Pool *pool);

/* ---- One group, and a window of 3 x 3 that moves by 1: see winograd_terms.h ---- */

#define winograd_suits NAMED(winograd_suits)
#define winograd_workspace NAMED(winograd_workspace)
#define winograd_run NAMED(winograd_run)
#define winograd_gradient_workspace NAMED(winograd_gradient_workspace)
#define winograd_run_gradient NAMED(winograd_run_gradient)

/* The batch has no say, so that a sample's result is the same beside any others that are finite. */
bool winograd_suits(const Planar *conv);

/* The transforms spread an infinity or a NaN over a whole patch. So these give false if they come
 * on a result that is not finite, and the work must be done again directly. */
bool winograd_run(const Planar *conv, Real *workspace, Pool *pool);
/* Here y is the result's gradient, and `weight` receives its own, as [x's channels, 3, 3, y's]. */
bool winograd_run_gradient(const Planar *conv, Real *workspace, Pool *pool);

size_t winograd_workspace(const Planar *conv, const Pool *pool);
size_t winograd_gradient_workspace(const Planar *conv);
