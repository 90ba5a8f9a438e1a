/* A max pool that remembers its winners, and its gradient, each with the arithmetic by channel that
 * surrounds it in training. Only a pass makes them, for a device that has their kernels. */
#pragma once

#include "tensor/ops.h"

typedef struct {
    PoolAttributes pool;
    bool relu;
    Shape input; /* x's shape */
} WinnersAttributes;

/* (x, [scale [c]], [shift [c]]) -> (max_pool(x * scale + shift), rectified if `relu`; which
 * position of each window won, as bits that only op_unpool reads; x there) */
extern const Op op_pool_winners;

/* The inputs of op_unpool. Either the first two are present, or all. */
typedef enum {
    UNPOOL_GRADIENT, /* never of x's shape, so that the result can overwrite only x */
    UNPOOL_WINNERS,
    UNPOOL_X,
    UNPOOL_MEAN, /* this and the rest are [c] */
    UNPOOL_SLOPE,
    UNPOOL_SCALE,
    UNPOOL_SHIFT,
    UNPOOL_INPUT_COUNT,
} UnpoolInput;

/* Sends the gradient to the winners, which gives dx. With all its inputs the result is
 * (x - mean) * slope + dx * scale + shift, which is the gradient of a batch norm. */
extern const Op op_unpool;
