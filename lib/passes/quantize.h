/* Quantises a graph's layers. A layer is a weight that comes from a parameter, with the node that
 * uses it: a product, a recurrence or an embedding. */
#pragma once

#include "passes/rounding.h"

typedef enum {
    ROUNDING_NONE,
    ROUNDING_DYNAMIC, /* across the range of each sample or row, found as it runs */
    ROUNDING_STATIC,  /* across the layer's range */
} Rounding;

typedef struct {
    const Node *node;
    int position;          /* of the weight among its inputs */
    const Slot *parameter; /* the largest that the weight comes from */
    const Value *stored;   /* the weight before any casts and transpositions */
    bool is_transposed;    /* `stored` has a column, and not a row, for each result */

    Scheme scheme;
    Rounding rounding; /* of the node's first input */
    Range range;
    /* The weight once it is rounded, and a convolution's bias if that was worked out too. A layer
     * with no bytes rounds its weight at each run, and lets gradients through unchanged. */
    Slot *bytes, *scale, *bias;
} Layer;

typedef LIST(Layer) Layers;

/* In the order of their nodes, all in floats. */
Layers layers_find(Arena *arena, const Graph *g);
/* Gives the layer this scheme or the nearest that suits it, and the rounding that pays. */
void layer_choose(Layer *layer, Scheme scheme, Rounding rounding);
/* The weight as float32 [results, ...], given what stands for `stored`. */
Value *layer_rows(Graph *g, const Layer *layer, Value *stored);

/* `starts` is as in Rewrite. */
Graph *pass_quantize(Arena *arena, const Graph *source, const Layers *layers, int *starts,
                     Error *error);

/* [the sum of the squares of near - exact, that of the squares of exact] */
Value *graph_squared_error(Graph *g, Value *near, Value *exact);
/* A graph whose outputs are that, for each layer, when it alone is quantised. */
Graph *pass_compare_layers(Arena *arena, const Graph *source, const Layers *layers, Error *error);
