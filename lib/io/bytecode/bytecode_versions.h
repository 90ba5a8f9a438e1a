/* What each version of a stored op is, by the tables of bytecode_history.h. */
#pragma once

#include "io/bytecode/bytecode_history.h"

typedef struct {
    const Op *op; /* today's or a former one; NULL for a version that this build does not know */
    int version;
    Upgrader *upgrade; /* NULL for today's */
} OpVersion;

OpVersion op_version_find(const char *name, int64_t version);
/* The lowest that says all that this node of a stored op does. */
OpVersion op_version_for(const Node *node);

bool op_version_has_field(OpVersion version, const Field *field);
/* The most that it takes. */
int op_version_inputs(OpVersion version);
/* Zeroed attributes, with the fallback of each field that the version lacks. */
void *op_version_attributes(Arena *arena, OpVersion version);
/* Builds today's form of a node, and appends its results to `outputs`. */
void op_version_build(Graph *g, OpVersion version, const void *attributes, const Values *inputs,
                      Values *outputs);
