/* Nests of loops that step through three operands, a, b and c. */
#pragma once

#include "tensor/shape.h"

typedef struct {
    int64_t first, count;
} Span;

/* Piece `index` of a span that is cut evenly, at multiples of `unit`. */
static inline Span span_share(Span whole, int64_t unit, int64_t index, int64_t pieces)
{
    if (pieces == 1)
        return whole;
    int64_t units = ceil_div(whole.count, unit), first = units * index / pieces * unit;
    return (Span){whole.first + first,
                  min_i64(units * (index + 1) / pieces * unit, whole.count) - first};
}

/* Piece `index` of `count` items that are cut into pieces of `size`, with a shorter one last. */
static inline Span span_piece(int64_t count, int64_t size, int64_t index)
{
    return (Span){index * size, min_i64(size, count - index * size)};
}

typedef struct {
    int64_t a, b, c;
} Offsets;

typedef struct {
    int64_t size;
    Offsets step;
} Level;

/* Outermost first. It starts as {0}, which makes one turn. */
typedef struct {
    int count;
    Level levels[MAX_RANK];
} Nest;

static inline Offsets offsets_advance(Offsets at, Offsets step, int64_t turns)
{
    return (Offsets){at.a + turns * step.a, at.b + turns * step.b, at.c + turns * step.c};
}

static inline Level nest_innermost(const Nest *nest)
{
    return nest->count ? nest->levels[nest->count - 1] : (Level){.size = 1};
}

/* Adds a loop inside the others, or lengthens the innermost if the two run on as one. */
static inline void nest_add(Nest *nest, int64_t size, Offsets step)
{
    if (size == 1)
        return;
    Level outer = nest_innermost(nest);
    Offsets gap = offsets_advance(outer.step, step, -size);
    if (nest->count && !gap.a && !gap.b && !gap.c)
        nest->levels[nest->count - 1] = (Level){outer.size * size, step};
    else
        nest->levels[nest->count++] = (Level){size, step};
}

static inline int64_t nest_turns(const Nest *nest)
{
    int64_t turns = 1;
    for (int i = 0; i < nest->count; i++)
        turns *= nest->levels[i].size;
    return turns;
}

static inline Offsets nest_locate(const Nest *nest, int64_t turn)
{
    Offsets at = {0};
    for (int i = nest->count - 1; i >= 0 && turn; i--) {
        const Level *level = &nest->levels[i];
        at = offsets_advance(at, level->step, i ? turn % level->size : turn);
        turn = i ? turn / level->size : 0;
    }
    return at;
}

/* Turns of the innermost loop, one after another. */
typedef struct {
    Offsets start;
    int64_t length;
} NestRun;

/* Lists the runs that make up `count` turns from `first` on; there are at most `count`. */
static inline int nest_list_runs(const Nest *nest, int64_t first, int64_t count, NestRun *runs)
{
    int64_t size = nest_innermost(nest).size, end = first + count;
    int listed = 0;
    for (int64_t turn = first; turn < end; turn += runs[listed++].length)
        runs[listed] = (NestRun){nest_locate(nest, turn),
                                 min_i64(end - turn, listed ? size : size - turn % size)};
    return listed;
}

/* Lists where each of these turns starts. */
static inline void nest_list_turns(const Nest *nest, Span turns, Offsets *starts)
{
    Level inner = nest_innermost(nest);
    for (int64_t turn = turns.first, end = turn + turns.count; turn < end;) {
        Offsets start = nest_locate(nest, turn);
        int64_t length = min_i64(end - turn, inner.size - turn % inner.size);
        for (int64_t i = 0; i < length; i++)
            *starts++ = offsets_advance(start, inner.step, i);
        turn += length;
    }
}
