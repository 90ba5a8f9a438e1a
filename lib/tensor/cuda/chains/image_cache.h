/* Keeps machine code between runs, in tch/cuda/ under $XDG_CACHE_HOME or else ~/.cache. The cache
 * only saves time, so nothing that goes wrong with it is an error. */
#pragma once

#include "base/arena.h"

typedef struct {
    const void *data;
    size_t size;
} Image;

/* The arena owns the result. It has no data when the entry is absent or damaged. */
Image image_cache_read(Arena *arena, uint64_t key);
/* The entry appears whole or not at all, so processes may share the cache. */
void image_cache_write(uint64_t key, Image image);
