/* How the stored ops have changed. An op's version grows by an addition, which older files simply
 * lack, or by any other change, which leaves a former op behind. */
#pragma once

#include "graph/graph.h"

/* A field, or an optional input, that came with a version. A node that has no need of it is still
 * stored in the version before. */
typedef struct {
    const char *op;
    int version;
    int input;            /* its position, from 0 */
    const char *field;    /* NULL for an input */
    const void *fallback; /* of the field's type: what older files mean; NULL for all zeros */
} Addition;

/* Builds what `old` meant, and appends its results to `outputs`. It calls today's builder, or
 * hands a node on to the upgrader of a later version. `old` has the inputs that its op requires
 * and NULL for absent ones, but they and its attributes come from a file and have met no rule. */
typedef void Upgrader(Graph *g, const Node *old, Values *outputs);

/* An op as it was up to `op.version`. It has no shape rule. */
typedef struct {
    Op op;
    Upgrader *upgrade;
} FormerOp;

/* Each is ended by a row with no name. */
extern const Addition op_additions[];
extern const FormerOp former_ops[];
