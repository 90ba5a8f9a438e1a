/* A block of the caller's memory, in which arenas live without calling the system's allocator.
 * A heap serves one thread at a time. */
#pragma once

#include "base/arena.h"

typedef struct Heap Heap;

/* It lies in the block itself, and needs no freeing. `name` is for messages: "the runner's memory".
 * NULL, with an error, if the block cannot hold even that. */
Heap *heap_new(void *block, size_t size, const char *name, Error *error);
/* The size of a block, however aligned, that would have held all that was taken so far. For
 * NULL it is 0. */
size_t heap_needed(const Heap *heap);

/* Does some work, during which the arenas that this thread makes lie in the heap, or in the
 * system's memory if that is NULL. A buffer that does not fit is an error, as ever. Where
 * bookkeeping does not fit, the work is cut short there and then, and this gives false with that
 * error. What the work touched is then fit only for arena_free, so it must hold no lock. */
bool heap_run(Heap *heap, void (*work)(void *argument), void *argument, Error *error);

/* ---- For arenas ---- */

/* That of the thread's innermost heap_run; NULL outside one. */
Heap *heap_current(void);
/* Memory aligned to BUFFER_ALIGNMENT, with any contents; or NULL. */
void *heap_take(Heap *heap, size_t size);
void heap_give_back(Heap *heap, void *memory);
/* These two tell of the latest heap_take that failed. */
bool heap_fail(const Heap *heap, Error *error);
_Noreturn void heap_escape(const Heap *heap);

/* An arena for the life of the process, in no heap. It uses up `room`, which must be aligned for
 * any type, before it asks the system for more. */
Arena *arena_new_lasting(void *room, size_t size);
