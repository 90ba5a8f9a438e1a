/* The memory planner: packs blocks with known lifetimes into one stretch of memory. */
#pragma once

#include "base/arena.h"

typedef struct {
    size_t size;
    int first_step, last_step; /* both included */
    size_t offset;             /* the planner's answer, aligned to BUFFER_ALIGNMENT */
} Block;

/* Gives offsets such that blocks that are alive together do not overlap. Returns the memory that
 * they need, or SIZE_MAX if that is more. */
size_t plan_memory(Block *blocks, int count);
