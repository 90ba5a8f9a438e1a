/* Bytecode: a graph, its weights and notes about them in one flat, mappable file. The format is
 * defined in tch-bytecode(5). */
#pragma once

#include "base/file.h"
#include "base/pool.h"
#include "graph/graph.h"

typedef struct {
    const char *key, *value;
} Property;

typedef LIST(Property) Properties;

/* All that travels when a model is exported. */
typedef struct {
    Graph *graph;          /* before any device pass */
    StateDict state;       /* may name slots that the graph does not use */
    Properties properties; /* distinct keys, in any order */
} Bundle;

/* The value of a property; NULL when it is absent. */
const char *bundle_property(const Bundle *bundle, const char *key);

/* Whether the file begins as bytecode does. */
bool is_bytecode(const File *file);

/* Writes the live part of the graph, and each slot that it or the state_dict names; those must be
 * filled, but for the random key. Internal ops are stored as their decompositions, or refused if
 * they have none. Equal bundles give equal bytes. `path` may be "-". */
bool bytecode_write(const char *path, const Bundle *bundle, Error *error);
/* The same bytes, as the file's data and size. */
bool bytecode_encode(Arena *arena, const Bundle *bundle, File *file, Error *error);

typedef enum {
    VERIFY_TABLES,  /* everything but the weights' checksums, so that no weight is touched */
    VERIFY_WEIGHTS, /* those too */
} Verification;

/* Checks a file and builds its graph in `arena`, adding its slots to `store`. Weights and strings
 * are used where they lie, so the file's data must outlive both. Errors begin with its name. The
 * pool, which may be NULL, shares out the checksums. */
bool bytecode_read(Arena *arena, const File *file, Store *store, Verification verification,
                   Pool *pool, Bundle *bundle, Error *error);
