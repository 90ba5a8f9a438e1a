/* The batcher: it takes runs of a model from many threads, and has one thread make them, together
 * where that changes no answer. */
#pragma once

#include "serve/meters.h"

typedef struct Batcher Batcher;

/* A batch has at most `size` rows, and waits up to `wait` seconds for more. It ends with `arena`.
 */
Batcher *batcher_new(Arena *arena, int64_t size, double wait, Meters *meters, Error *error);

/* A runner for one thread, which waits until batcher_work has made each of its runs. The inputs
 * must have the graph's ranks, and agree on its free dimensions. */
Runner *batcher_runner(Batcher *batcher, Arena *arena, const Edition *edition);

/* Runs one batch; or else waits until there may be one, until it is woken, or for a second. In a
 * hurry, no batch waits to be filled. */
void batcher_work(Batcher *batcher, bool is_hurried);
/* A signal's handler may call it. */
void batcher_wake(Batcher *batcher);
