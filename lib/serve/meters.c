/* Counts requests and batches, and writes them as Prometheus reads them. */
#include "serve/meters.h"

#include "base/clock.h"

#include <stdlib.h>
#include <unistd.h>

static const double NANOSECOND = 1e-9;
/* In seconds. The last bucket has none. */
static const double bounds[DURATION_BUCKETS - 1] = {
    0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10};

void meters_count_exchange(Meters *meters, const Exchange *exchange)
{
    meters->requests[exchange->route ? exchange->route - routes : ROUTE_COUNT][exchange->status]++;
    if (!exchange->is_admitted)
        return;
    double seconds = clock_seconds() - exchange->started;
    int bucket = 0;
    while (bucket < COUNT_OF(bounds) && seconds > bounds[bucket])
        bucket++;
    meters->durations[bucket]++;
    meters->request_nanoseconds += (long long)(seconds / NANOSECOND);
}

void meters_count_batch(Meters *meters, int64_t rows, double seconds)
{
    meters->batches++;
    meters->batch_rows += rows;
    meters->batch_nanoseconds += (long long)(seconds / NANOSECOND);
}

static void introduce(FILE *stream, const char *name, const char *type, const char *help)
{
    fprintf(stream, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_requests(Meters *meters, FILE *stream)
{
    const char *name = "tch_requests_total";
    introduce(stream, name, "counter", "Requests answered.");
    for (int route = 0; route <= ROUTE_COUNT; route++) {
        for (int status = 0; status < STATUS_COUNT; status++) {
            long long count = meters->requests[route][status];
            if (count)
                fprintf(stream, "%s{route=\"%s\",code=\"%d\"} %lld\n", name,
                        route < ROUTE_COUNT ? routes[route].pattern : "none", status_codes[status],
                        count);
        }
    }
}

static void write_durations(Meters *meters, FILE *stream)
{
    const char *name = "tch_request_duration_seconds";
    introduce(stream, name, "histogram", "From the headers of a queued request to its answer.");
    long long count = 0;
    for (int i = 0; i < COUNT_OF(bounds); i++) {
        count += meters->durations[i];
        fprintf(stream, "%s_bucket{le=\"%g\"} %lld\n", name, bounds[i], count);
    }
    count += meters->durations[COUNT_OF(bounds)];
    fprintf(stream, "%s_bucket{le=\"+Inf\"} %lld\n%s_count %lld\n%s_sum %.9f\n", name, count, name,
            count, name, (double)meters->request_nanoseconds * NANOSECOND);
}

/* 0 if it cannot be known. */
static double resident_bytes(void)
{
    char line[128] = "", *rest;
    FILE *file = fopen("/proc/self/statm", "re");
    if (file) {
        (void)!fgets(line, sizeof line, file);
        fclose(file);
    }
    (void)strtod(line, &rest); /* the size of the address space comes first */
    return strtod(rest, NULL) * (double)sysconf(_SC_PAGESIZE);
}

void meters_write(Meters *meters, FILE *stream)
{
    const struct {
        const char *name, *help;
        double value;
    } plain[] = {
        {"tch_queued_requests", "Requests that hold a place in the queue.", (double)meters->queued},
        {"tch_batches_total", "Runs of the model.", (double)meters->batches},
        {"tch_batch_rows_total", "Rows in those runs.", (double)meters->batch_rows},
        {"tch_batch_seconds_total", "Time in those runs.",
         (double)meters->batch_nanoseconds * NANOSECOND},
        {"tch_reloads_total", "Times that the model was replaced.", (double)meters->reloads},
        {"tch_reload_failures_total", "Times that a new model was refused.",
         (double)meters->failed_reloads},
        {"process_resident_memory_bytes", "Resident memory.", resident_bytes()},
    };
    write_requests(meters, stream);
    write_durations(meters, stream);
    for (int i = 0; i < COUNT_OF(plain); i++) {
        const char *name = plain[i].name;
        introduce(stream, name, text_ends_with(name, "_total") ? "counter" : "gauge",
                  plain[i].help);
        fprintf(stream, "%s %.15g\n", name, plain[i].value);
    }
}
