/* A hash map from strings or runs of bytes to pointers, in an arena. */
#pragma once

#include "base/arena.h"

typedef struct MapEntry MapEntry;

/* Start it as {.arena = arena}. */
typedef struct {
    Arena *arena;
    MapEntry **buckets;
    size_t count, capacity;
} Map;

/* NULL when the key is absent. */
void *map_get(const Map *map, const char *key);
void *map_get_bytes(const Map *map, const void *key, size_t size);

/* Adds or replaces. The map keeps its own copy of the key. */
void map_put(Map *map, const char *key, void *value);
void map_put_bytes(Map *map, const void *key, size_t size, void *value);
