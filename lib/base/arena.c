/* A bump allocator with a list of deferred releases. */
#include "base/arena.h"

#include "base/heap.h"

#include <limits.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
/* Every allocation gets a block of its own, so that the sanitizer sees each one's bounds. */
enum { BLOCK_SIZE = 0 };
static const size_t MAP_THRESHOLD = (size_t)1 << 30;
#else
enum { BLOCK_SIZE = 32 << 10 };
static const size_t MAP_THRESHOLD = 512 << 10;
#endif

enum { LARGEST_BOOKKEEPING = 64 << 10, HUGE_PAGE = 2 << 20, LARGEST_SLAB = 32 << 20, SHELVES = 27 };

typedef struct Block {
    struct Block *next;
    max_align_t data[];
} Block;

typedef struct Deferred {
    struct Deferred *next;
    void (*release)(void *);
    void *resource;
} Deferred;

typedef struct {
    void *start;
    size_t size;
} Mapping;

typedef struct Stock Stock;

struct Arena {
    Heap *heap;   /* that it lies in, with all its memory; NULL for the system's */
    Stock *stock; /* that its buffers are borrowed from; may be NULL */
    Block *blocks;
    Deferred *deferred;
    char *free;
    size_t room;
    char *slab; /* the unused end of its huge pages */
    size_t slab_room;
    size_t buffered; /* the size of all its buffers */
};

static void (*on_exhaustion)(void) = abort;

void arena_on_exhaustion(void (*handler)(void))
{
    on_exhaustion = handler;
}

static _Noreturn void exhausted(const Heap *heap)
{
    if (heap)
        heap_escape(heap);
    on_exhaustion();
    abort();
}

static void *obtain(Heap *heap, size_t size)
{
    void *memory = heap ? heap_take(heap, size) : size < PTRDIFF_MAX ? malloc(size) : NULL;
    if (!memory)
        exhausted(heap);
    return memory;
}

static void relinquish(Heap *heap, void *memory)
{
    if (heap)
        heap_give_back(heap, memory);
    else
        free(memory);
}

Arena *arena_new(void)
{
    Heap *heap = heap_current();
    Arena *arena = obtain(heap, sizeof *arena);
    *arena = (Arena){heap};
    return arena;
}

Arena *arena_new_lasting(void *room, size_t size)
{
    size_t own = (size_t)round_up(sizeof(Arena), alignof(max_align_t));
    Arena *arena = room;
    *arena = (Arena){.free = (char *)room + own, .room = size - own};
    return arena;
}

static void release_child(void *child)
{
    arena_free(child);
}

Arena *arena_adopt(Arena *parent, Arena *child)
{
    arena_defer(parent, release_child, child);
    return child;
}

void arena_clear(Arena *arena)
{
    for (Deferred *call = arena->deferred; call; call = call->next)
        call->release(call->resource);
    while (arena->blocks) {
        Block *block = arena->blocks;
        arena->blocks = block->next;
        relinquish(arena->heap, block);
    }
    *arena = (Arena){arena->heap, arena->stock};
}

void arena_free(Arena *arena)
{
    if (!arena)
        return;
    arena_clear(arena);
    relinquish(arena->heap, arena);
}

void arena_defer(Arena *arena, void (*release)(void *), void *resource)
{
    Deferred *call = NEW(arena, Deferred);
    *call = (Deferred){arena->deferred, release, resource};
    arena->deferred = call;
}

static char *keep_block(Arena *arena, Block *block)
{
    block->next = arena->blocks;
    arena->blocks = block;
    return (char *)block->data;
}

static char *add_block(Arena *arena, size_t size)
{
    size_t total = size < PTRDIFF_MAX ? sizeof(Block) + size : SIZE_MAX;
    return keep_block(arena, obtain(arena->heap, total));
}

void *arena_alloc(Arena *arena, size_t size)
{
    if (size >= arena->room && (!BLOCK_SIZE || size > BLOCK_SIZE / 4))
        return memset(add_block(arena, size), 0, size);
    size = (size_t)round_up((int64_t)size, alignof(max_align_t));
    if (size > arena->room || !arena->room) {
        arena->free = add_block(arena, BLOCK_SIZE);
        arena->room = BLOCK_SIZE;
    }
    void *memory = arena->free;
    arena->free += size;
    arena->room -= size;
    return memset(memory, 0, size);
}

void *arena_copy(Arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

static void release_mapping(void *resource)
{
    Mapping *mapping = resource;
    munmap(mapping->start, mapping->size);
}

static void *map_huge(Arena *arena, size_t size)
{
    Mapping *mapping = NEW(arena, Mapping);
    mapping->size = size + HUGE_PAGE;
    mapping->start =
        mmap(NULL, mapping->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping->start == MAP_FAILED)
        return NULL;
    arena_defer(arena, release_mapping, mapping);
    char *aligned = (char *)mapping->start + -(uintptr_t)mapping->start % HUGE_PAGE;
    madvise(aligned, size, MADV_HUGEPAGE);
    return aligned;
}

static void *allocate_aligned(Arena *arena, size_t size)
{
    void *memory;
    if (posix_memalign(&memory, BUFFER_ALIGNMENT, size ? size : 1))
        return NULL;
    arena_defer(arena, free, memory);
    return memset(memory, 0, size);
}

/* Buffers lie side by side in slabs of huge pages, so that many middling ones get them too. */
static void *carve(Arena *arena, size_t size)
{
    if (size > arena->slab_room) {
        int64_t wanted = max_i64((int64_t)size, min_i64((int64_t)arena->buffered, LARGEST_SLAB));
        size_t room = (size_t)round_up(wanted, HUGE_PAGE);
        char *slab = map_huge(arena, room);
        if (!slab)
            return NULL;
        arena->slab = slab;
        arena->slab_room = room;
    }
    void *memory = arena->slab;
    arena->slab += size;
    arena->slab_room -= size;
    return memory;
}

static void *allocate(Arena *arena, size_t size)
{
    if (size > PTRDIFF_MAX / 2)
        return NULL;
    if (!BLOCK_SIZE)
        return size >= MAP_THRESHOLD ? map_huge(arena, size) : allocate_aligned(arena, size);
    size = (size_t)round_up(max_i64((int64_t)size, 1), BUFFER_ALIGNMENT);
    bool is_worth_a_slab = size > LARGEST_BOOKKEEPING && arena->buffered + size >= MAP_THRESHOLD;
    void *memory = size <= arena->slab_room || is_worth_a_slab ? carve(arena, size)
                                                               : allocate_aligned(arena, size);
    arena->buffered += memory ? size : 0;
    return memory;
}

typedef struct Spare {
    struct Spare *next, **shelf;
    void *memory;
} Spare;

struct Stock {
    Arena *arena;
    Spare *shelves[SHELVES]; /* by the logarithm of the size */
};

Arena *arena_new_scratch(Arena *owner)
{
    Stock *stock = NEW(owner, Stock);
    stock->arena = arena_adopt(owner, arena_new());
    Arena *scratch = arena_adopt(owner, arena_new());
    scratch->stock = stock;
    return scratch;
}

Arena *arena_new_beside(const Arena *other)
{
    Arena *arena = arena_new();
    arena->stock = other->stock;
    return arena;
}

static void shelve(void *resource)
{
    Spare *spare = resource;
    spare->next = *spare->shelf;
    *spare->shelf = spare;
}

static void *borrow(Arena *arena, size_t size)
{
    Stock *stock = arena->stock;
    int power = 0;
    while ((size_t)1 << power < size)
        power++;
    Spare *spare = stock->shelves[power];
    if (spare) {
        stock->shelves[power] = spare->next;
        memset(spare->memory, 0, size);
    } else {
        spare = NEW(stock->arena, Spare);
        *spare = (Spare){NULL, &stock->shelves[power], allocate(stock->arena, (size_t)1 << power)};
    }
    if (spare->memory)
        arena_defer(arena, shelve, spare);
    return spare->memory;
}

static void *buffer_in_heap(Arena *arena, size_t size, Error *error)
{
    size_t total = size < PTRDIFF_MAX ? BUFFER_ALIGNMENT + size : SIZE_MAX;
    Block *block =
        size <= LARGEST_BOOKKEEPING ? obtain(arena->heap, total) : heap_take(arena->heap, total);
    if (!block) {
        heap_fail(arena->heap, error);
        return NULL;
    }
    keep_block(arena, block);
    return memset((char *)block + BUFFER_ALIGNMENT, 0, size);
}

void *arena_buffer(Arena *arena, size_t size, Error *error)
{
    if (arena->heap)
        return buffer_in_heap(arena, size, error);
    bool borrows = BLOCK_SIZE && arena->stock && size <= (size_t)1 << (SHELVES - 1);
    void *memory = borrows ? borrow(arena, size) : allocate(arena, size);
    if (!memory && size <= LARGEST_BOOKKEEPING)
        exhausted(NULL);
    if (!memory)
        fail_memory(error, size);
    return memory;
}

void memory_give_back(void *start, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), before = -(uintptr_t)start % page;
    if (size < before + page)
        return;
    size = (size - before) / page * page;
    /* Or a huge page for a neighbour would bring it all back. */
    madvise((char *)start + before, size, MADV_NOHUGEPAGE);
    madvise((char *)start + before, size, MADV_DONTNEED);
}

void *list_grow(Arena *arena, void *items, int count, int *capacity, size_t item_size)
{
    if (count < *capacity)
        return items;
    if (count > INT_MAX / 2)
        exhausted(NULL);
    *capacity = count < 4 ? 8 : 2 * count;
    void *grown = arena_alloc(arena, (size_t)*capacity * item_size);
    return count ? memcpy(grown, items, (size_t)count * item_size) : grown;
}
