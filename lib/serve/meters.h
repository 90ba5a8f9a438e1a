/* Meters: what a server counts, for Prometheus. Any thread may move them. */
#pragma once

#include "serve/routes.h"

#include <stdatomic.h>

enum { DURATION_BUCKETS = 16 };

/* Starts as zeros. */
struct Meters {
    atomic_llong requests[ROUTE_COUNT + 1][STATUS_COUNT]; /* the last route is none */
    atomic_llong durations[DURATION_BUCKETS], request_nanoseconds;
    atomic_llong queued;
    atomic_llong batches, batch_rows, batch_nanoseconds;
    atomic_llong reloads, failed_reloads;
};

/* Counts one that has been concluded. */
void meters_count_exchange(Meters *meters, const Exchange *exchange);
void meters_count_batch(Meters *meters, int64_t rows, double seconds);
/* In the text format, version 0.0.4. */
void meters_write(Meters *meters, FILE *stream);
