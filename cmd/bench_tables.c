/* Lays a bench's figures out in tables. The totals come last, where a terminal keeps them. */
#include "bench_tables.h"

#include "graph/print.h"
#include "io/table/numeral.h"
#include "table.h"

#include <math.h>

static const char *spell(Arena *arena, double number, int decimals, const char *unit)
{
    return isfinite(number) ? text_format(arena, "%.*f%s", decimals, number, unit) : "-";
}

static const char *spell_milliseconds(Arena *arena, double seconds)
{
    return spell(arena, 1e3 * seconds, seconds < 1e-4 ? 4 : 3, "");
}

/* A row begins with a cost's figures, and ends with up to three texts. */
static void add_cost(Table *table, const Bench *bench, const Cost *cost, const char *const texts[3])
{
    Arena *arena = table->arena;
    double rate = cost->flops > 0 ? cost->flops / cost->seconds : NAN;
    TABLE_ROW(table, spell(arena, 1e3 * cost->seconds, 3, ""),
              spell(arena, 100 * cost->seconds / bench->total.seconds, 1, "%"),
              spell(arena, cost->calls, cost->calls == floor(cost->calls) ? 0 : 2, ""),
              spell(arena, rate / 1e9, 1, ""), spell(arena, 100 * rate / bench->ceiling, 0, "%"),
              spell(arena, cost->bytes / cost->seconds / 1e9, 1, ""), texts[0], texts[1], texts[2]);
}

static Table start_costs(Arena *arena, const char *alignment)
{
    Table table = {arena, alignment};
    TABLE_ROW(&table, "ms", "share", "calls", "GFLOP/s", "ceiling", "GB/s", "op", "source", "what");
    return table;
}

static void print_costs(Arena *arena, const Bench *bench)
{
    Table ops = start_costs(arena, "rrrrrrlll"), kinds = start_costs(arena, "rrrrrrl");
    LIST_EACH (cost, &bench->ops) {
        const Probe *probe = cost->probe;
        Text what = {.arena = arena};
        text_append(&what, "%s%s%s", probe->shapes, probe->brief[0] ? "; " : "", probe->brief);
        if (probe->nodes > 1)
            text_append(&what, "; and %d more", probe->nodes - 1);
        add_cost(&ops, bench, cost,
                 (const char *[]){probe->op, place_text(arena, probe->place), text_string(&what)});
    }
    LIST_EACH (cost, &bench->kinds)
        add_cost(&kinds, bench, cost, (const char *[3]){cost->probe->op});
    add_cost(&kinds, bench, &bench->total, (const char *[3]){"total"});
    table_print(&ops);
    putchar('\n');
    table_print(&kinds);
    putchar('\n');
}

static void add_profile(Table *table, const Bench *bench)
{
    Arena *arena = table->arena;
    TABLE_ROW(table, "profile",
              text_format(arena, "%d more runs of %s ms, with %s ms in ops", bench->rounds.count,
                          spell_milliseconds(arena, bench->profiled_seconds),
                          spell_milliseconds(arena, bench->total.seconds)));
    if (isnan(bench->ceiling))
        TABLE_ROW(table, "", "the device was waited for after each op, which adds to its time");
    else
        TABLE_ROW(table, "ceiling", spell(arena, bench->ceiling / 1e9, 1, " GFLOP/s"));
}

static void print_summary(Arena *arena, const Bench *bench)
{
    const Workload *workload = bench->workload;
    const Context *context = workload->job->context;
    const Device *device = context_device(context);
    int threads = pool_size(context_pool(context));
    Table table = {arena, "ll"};
    TABLE_ROW(&table, "work",
              text_format(arena, "%s on %s, %s, with %d thread%s",
                          workload->is_training ? "a training step" : "inference", device->name,
                          device->variant, threads, threads > 1 ? "s" : ""));
    LIST_EACH (input, &workload->inputs)
        TABLE_ROW(&table, "input",
                  text_format(arena, "%s = %s", input->name, type_text(arena, &input->type)));
    TABLE_ROW(&table, "runs",
              text_format(arena, "%s, after a warm-up whose first took %s ms",
                          numeral_grouped(arena, (double)bench->runs),
                          spell_milliseconds(arena, bench->first_seconds)));
    Text latency = {.arena = arena};
    LIST_EACH (statistic, &bench->latency)
        text_append(&latency, "%s%s %s", latency.length ? ", " : "", statistic->name,
                    spell_milliseconds(arena, statistic->seconds));
    TABLE_ROW(&table, "latency", text_format(arena, "%s ms", text_string(&latency)));
    TABLE_ROW(&table, "throughput", spell(arena, bench->samples_per_second, 1, " samples/s"));
    TABLE_ROW(&table, "memory",
              text_format(
                  arena, "%s at the process's peak; %s planned for intermediate results",
                  isnan(bench->peak_bytes) ? "?" : numeral_bytes(arena, (size_t)bench->peak_bytes),
                  numeral_bytes(arena, bench->planned_bytes)));
    if (bench->profile)
        add_profile(&table, bench);
    table_print(&table);
}

void bench_print(Arena *arena, const Bench *bench)
{
    if (bench->profile)
        print_costs(arena, bench);
    print_summary(arena, bench);
}
