/* A first-fit allocator. Where a piece goes does not depend on the block's size, so the same work
 * fits any block that reaches as far as the work once did. */
#include "base/heap.h"

#include <setjmp.h>
#include <stdalign.h>

/* It comes before each piece, taken or free. */
typedef struct Piece {
    alignas(BUFFER_ALIGNMENT) size_t size; /* with this header */
    struct Piece *next;                    /* of a free one, at a higher address */
} Piece;

struct Heap {
    alignas(BUFFER_ALIGNMENT) const char *name;
    size_t given;     /* the block's size */
    size_t room;      /* the rest count from the heap's own address */
    size_t top, peak; /* all from `top` on is free */
    size_t wanted;    /* where the latest piece that did not fit would have ended */
    Piece *holes;
};

typedef struct Attempt {
    Heap *heap;
    jmp_buf escape;
    Error *error;
    struct Attempt *outer;
} Attempt;

static _Thread_local Attempt *current;

bool heap_fail(const Heap *heap, Error *error)
{
    if (failed(error))
        return false;
    fail(error, "%s has %zu bytes, but at least %zu are needed; give it a larger block", heap->name,
         heap->given, heap->wanted + BUFFER_ALIGNMENT);
    error->kind = ERROR_MEMORY;
    return false;
}

Heap *heap_new(void *block, size_t size, const char *name, Error *error)
{
    size_t skipped = -(uintptr_t)block % BUFFER_ALIGNMENT, own = sizeof(Heap);
    Heap fresh = {name, size, size - skipped, own, own, own};
    if (size < skipped + own) {
        heap_fail(&fresh, error);
        return NULL;
    }
    Heap *heap = (Heap *)((char *)block + skipped);
    *heap = fresh;
    return heap;
}

size_t heap_needed(const Heap *heap)
{
    return heap ? heap->peak + BUFFER_ALIGNMENT : 0;
}

static Piece *end_of(Piece *piece)
{
    return (Piece *)((char *)piece + piece->size);
}

static Piece *take_hole(Heap *heap, size_t size)
{
    Piece **link = &heap->holes;
    while (*link && (*link)->size < size)
        link = &(*link)->next;
    Piece *piece = *link;
    if (!piece)
        return NULL;
    Piece rest = {piece->size - size, piece->next};
    piece->size = size;
    *link = rest.size ? end_of(piece) : rest.next;
    if (rest.size)
        **link = rest;
    return piece;
}

void *heap_take(Heap *heap, size_t size)
{
    size = size < PTRDIFF_MAX / 2 ? size : PTRDIFF_MAX / 2;
    size = sizeof(Piece) + (size_t)round_up((int64_t)size, BUFFER_ALIGNMENT);
    Piece *piece = take_hole(heap, size);
    if (piece)
        return piece + 1;
    if (size > heap->room - heap->top) {
        heap->wanted = heap->top + size;
        return NULL;
    }
    piece = (Piece *)((char *)heap + heap->top);
    piece->size = size;
    heap->top += size;
    heap->peak = heap->top > heap->peak ? heap->top : heap->peak;
    return piece + 1;
}

void heap_give_back(Heap *heap, void *memory)
{
    Piece *piece = (Piece *)memory - 1, **link = &heap->holes;
    while (*link && end_of(*link) < piece)
        link = &(*link)->next;
    /* It swallows the holes on either side. */
    Piece *next = *link;
    if (next && end_of(next) == piece) {
        next->size += piece->size;
        piece = next;
        next = next->next;
    }
    if (next && next == end_of(piece)) {
        piece->size += next->size;
        next = next->next;
    }
    piece->next = next;
    bool is_last = (char *)end_of(piece) == (char *)heap + heap->top;
    heap->top -= is_last ? piece->size : 0;
    *link = is_last ? NULL : piece;
}

Heap *heap_current(void)
{
    return current ? current->heap : NULL;
}

bool heap_run(Heap *heap, void (*work)(void *argument), void *argument, Error *error)
{
    Attempt attempt;
    attempt.heap = heap;
    attempt.error = error;
    attempt.outer = current;
    current = &attempt;
    if (setjmp(attempt.escape)) {
        current = current->outer;
        return false;
    }
    work(argument);
    current = attempt.outer;
    return true;
}

void heap_escape(const Heap *heap)
{
    heap_fail(heap, current->error);
    longjmp(current->escape, 1);
}
