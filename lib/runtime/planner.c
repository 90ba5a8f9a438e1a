/* Places the largest block first, and each in the lowest gap that holds it for all its life. */
#include "runtime/planner.h"

#include <string.h>

/* `order` has the `count` blocks before this one. It stays largest first, and else as they came.
 * qsort would be no quicker beside the placing, and it may call malloc. */
static void insert_by_size(Block *block, Block **order, int count)
{
    for (; count && order[count - 1]->size < block->size; count--)
        order[count] = order[count - 1];
    order[count] = block;
}

static size_t end_of(const Block *block)
{
    return block->offset + (size_t)round_up((int64_t)block->size, BUFFER_ALIGNMENT);
}

/* `placed` is in order of offset, and stays so. */
static void place(Block *block, Block *placed, int count)
{
    block->offset = 0;
    int at = 0;
    for (int i = 0; i < count && placed[i].offset < end_of(block); i++)
        if (placed[i].first_step <= block->last_step && block->first_step <= placed[i].last_step &&
            end_of(&placed[i]) > block->offset)
            block->offset = end_of(&placed[i]);
    while (at < count && placed[at].offset <= block->offset)
        at++;
    memmove(placed + at + 1, placed + at, (size_t)(count - at) * sizeof *placed);
    placed[at] = *block;
}

size_t plan_memory(Block *blocks, int count)
{
    Arena *arena = arena_new();
    Block **order = NEW_ARRAY(arena, Block *, count), *placed = NEW_ARRAY(arena, Block, count);
    for (int i = 0; i < count; i++)
        insert_by_size(&blocks[i], order, i);
    size_t total = 0;
    for (int i = 0; i < count && total < PTRDIFF_MAX; i++) {
        place(order[i], placed, i);
        total = end_of(order[i]) > total ? end_of(order[i]) : total;
    }
    arena_free(arena);
    return total < PTRDIFF_MAX ? total : SIZE_MAX;
}
