/* Makes a graph from a graph, node by node. Every pass and exporter is built on this. */
#pragma once

#include "graph/graph.h"

typedef struct {
    const Graph *source;
    Graph *target;
    Value **images; /* by a source value's id */
    int *uses;      /* by a source value's id: how many live nodes, outputs and updates read it */
    void *state;    /* the visitor's own */
    /* If it is set, it gets for each node of the source, and for their end, the position in the
     * target at which what stands for that node begins. */
    int *starts;
} Rewrite;

/* Builds in `target` what stands for a node of `source`, and tells rewrite_replace its results. */
typedef void Visitor(Rewrite *rewrite, const Node *node);

/* Visits, in order, each node that an output or an update needs. The new graph, in `arena`, has the
 * same inputs, outputs and updates. Returns NULL on error. */
Graph *graph_rewrite(Arena *arena, const Graph *source, Visitor *visit, void *state, Error *error);
/* The same, with the `starts` of Rewrite, which may be NULL. */
Graph *graph_rewrite_noting(Arena *arena, const Graph *source, Visitor *visit, void *state,
                            int *starts, Error *error);

/* The two halves of graph_rewrite, for building into a graph that exists, with `inputs` standing
 * for the source's. The second makes the source's updates and gives the images of its outputs. */
Rewrite rewrite_start(Graph *target, const Graph *source, Value *const *inputs, void *state);
Values rewrite_finish(Rewrite *rewrite, Visitor *visit);

/* Some of a graph's nodes with other ends, as a source for a rewrite. It shares their values, any
 * of which the caller may list as its inputs. */
Graph graph_part(const Graph *g, Arena *arena, Nodes nodes, Values outputs);

/* The visitor that keeps a node as it is. */
void rewrite_keep(Rewrite *rewrite, const Node *node);
/* The same on other inputs, which are the target's. Gives the new node. */
const Node *rewrite_apply(Rewrite *rewrite, const Node *node, Value *const *inputs);
/* The same on inputs of other dtypes, with the results cast back to their own. */
void rewrite_apply_and_cast(Rewrite *rewrite, const Node *node, Value *const *inputs);
/* What stands for a source value in the target; NULL for NULL. */
Value *rewrite_image(Rewrite *rewrite, const Value *value);
/* The images of all the node's inputs. */
Value **rewrite_inputs(Rewrite *rewrite, const Node *node);
void rewrite_replace(Rewrite *rewrite, const Value *value, Value *image);
/* The same for each output of a node. */
void rewrite_replace_node(Rewrite *rewrite, const Node *node, const Node *image);

/* Counts the live readers of each value, by id. */
int *graph_count_uses(Arena *arena, const Graph *g);
/* Whether any of the node's outputs is read, or it defines a size. */
bool node_is_live(const Node *node, const int *uses);
