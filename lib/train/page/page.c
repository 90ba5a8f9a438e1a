/* Gathers a run's curves, and puts its page together. */
#include "train/page/page.h"

#include "io/html.h"
#include "io/table/numeral.h"
#include "train/page/chart.h"
#include "train/page/verdict.h"

#include <math.h>
#include <string.h>
#include <time.h>

enum { MOST_SERIES = 256, MOST_HEADLINES = 4, REFRESH_SECONDS = 10 };

typedef struct {
    Curve curve;
    double at_best; /* NaN until there is a best step */
} Series;

struct Page {
    Arena *arena;
    const char *folder;
    const char *tail; /* the part that never changes */
    LIST(Series *) series;
    Map by_name;
    Verdict verdict;
};

static const char *const state_names[] = {
    [STATE_RUNNING] = "running",
    [STATE_STOPPED] = "stopped",
    [STATE_FAILED] = "failed",
    [STATE_FINISHED] = "finished",
};

/* ---- Gathering ---- */

Page *page_new(Arena *arena, const char *folder, const Summary *summary, const char *config)
{
    Text tail = {.arena = arena_new()};
    text_append(&tail, "<h2>Model</h2>\n");
    summary_show(&tail, summary);
    text_append(&tail, "<h2>Config</h2>\n<div class=\"card\"><pre>%s</pre></div>\n",
                html_text(tail.arena, config));
    Page *page = NEW(arena, Page);
    *page = (Page){arena, folder, text_copy(arena, tail.data), .by_name = {.arena = arena}};
    arena_free(tail.arena);
    return page;
}

static Series *find_series(Page *page, const char *name)
{
    Series *series = map_get(&page->by_name, name);
    if (series || page->series.count == MOST_SERIES)
        return series;
    series = NEW(page->arena, Series);
    series->curve.name = text_copy(page->arena, name);
    series->at_best = NAN;
    map_put(&page->by_name, name, series);
    LIST_PUSH(page->arena, &page->series, series);
    return series;
}

void page_add_line(Page *page, int64_t step, const Metrics *line, bool is_best)
{
    LIST_EACH (metric, line) {
        Series *series = metric->is_count ? NULL : find_series(page, metric->name);
        if (!series)
            continue;
        curve_add(&series->curve, step, metric->value);
        series->at_best = is_best ? metric->value : series->at_best;
    }
}

void page_set_confusion(Page *page, int64_t step, const Confusion *confusion)
{
    verdict_take(&page->verdict, confusion, step);
}

bool page_has_confusion(const Page *page, int64_t step)
{
    return step && page->verdict.step == step;
}

/* ---- The state ---- */

static const char *count_text(Arena *arena, int64_t count)
{
    return numeral_grouped(arena, (double)count);
}

static const char *duration_text(Arena *arena, double seconds)
{
    if (seconds < 1)
        return text_format(arena, "%.3g ms", 1e3 * seconds);
    if (seconds < 120)
        return text_format(arena, "%.3g s", seconds);
    return seconds < 7200 ? text_format(arena, "%.0f min", seconds / 60)
                          : text_format(arena, "%.1f h", seconds / 3600);
}

static void show_header(Text *html, const Page *page, const Standing *standing)
{
    Arena *arena = html->arena;
    const char *state = state_names[standing->state];
    char now[64];
    strftime(now, sizeof now, "%Y-%m-%d %H:%M:%S %Z",
             localtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    text_append(html, "<header><h1>%s</h1><span class=\"state %s\">%s</span><p>As of %s",
                html_text(arena, page->folder), state, state, html_text(arena, now));
    if (standing->seconds_per_step > 0)
        text_append(html, " · %s a step", duration_text(arena, standing->seconds_per_step));
    double left = standing->seconds_per_step * (double)(standing->total_steps - standing->step);
    if (left >= 1 && standing->state == STATE_RUNNING)
        text_append(html, " · about %s to go", duration_text(arena, left));
    text_append(html,
                "</p></header>\n<div class=\"bar %s\"><div style=\"width:%.1f%%\"></div></div>\n",
                state, 100 * (double)standing->step / (double)standing->total_steps);
    if (standing->reason)
        text_append(html, "<p class=\"card reason %s\">%s</p>\n", state,
                    html_text(arena, standing->reason));
}

static bool is_rate(const char *name)
{
    return text_equal(name, "lr") || text_ends_with(name, "_lr");
}

static bool is_validated(const char *name)
{
    return text_starts_with(name, VALID_PREFIX);
}

/* The figures at the best step, which are those of the model that is kept; or else the latest. */
static void show_headlines(Text *html, const Page *page, const Standing *standing)
{
    Arena *arena = html->arena;
    int64_t period = standing->steps_per_epoch, best = standing->best_step;
    text_append(html, "<dl class=\"facts\">\n");
    html_fact(html, "step", count_text(arena, standing->step),
              text_format(arena, "of %s, epoch %s of %s", count_text(arena, standing->total_steps),
                          count_text(arena, ceil_div(standing->step, period)),
                          count_text(arena, ceil_div(standing->total_steps, period))));
    if (best)
        html_fact(html, "best step", count_text(arena, best),
                  text_format(arena, "epoch %s", count_text(arena, ceil_div(best, period))));
    int shown = 0;
    LIST_EACH (series, &page->series) {
        const Curve *curve = &(*series)->curve;
        bool is_wanted =
            best ? !isnan((*series)->at_best) && is_validated(curve->name) : !is_rate(curve->name);
        if (is_wanted && shown++ < MOST_HEADLINES)
            html_fact(html, curve->name,
                      chart_number(arena, best ? (*series)->at_best : curve->latest),
                      best ? "at the best step" : "latest");
    }
    text_append(html, "</dl>\n");
}

/* ---- The curves ---- */

static const Curve *find_curve(const Page *page, const char *name)
{
    const Series *series = map_get(&page->by_name, name);
    return series ? &series->curve : NULL;
}

typedef LIST(Chart) Charts;

/* A metric of validation shares the chart of its namesake in training. */
static void list_charts(Arena *arena, const Page *page, bool rates, Charts *charts)
{
    LIST_EACH (series, &page->series) {
        const char *name = (*series)->curve.name;
        const char *bare = is_validated(name) ? name + strlen(VALID_PREFIX) : name;
        Chart chart = {text_equal(name, "lr") ? "learning rate" : bare, find_curve(page, bare),
                       find_curve(page, text_format(arena, VALID_PREFIX "%s", bare)),
                       .is_linear = rates};
        if (is_rate(name) == rates && (bare == name || !chart.train))
            LIST_PUSH(arena, charts, chart);
    }
}

/* They go in pairs, and the loss takes up the slack. */
static void show_charts(Text *html, const Page *page, const Standing *standing)
{
    Charts charts = {0};
    list_charts(html->arena, page, false, &charts);
    list_charts(html->arena, page, true, &charts);
    text_append(html, "<div class=\"cards\">\n");
    LIST_EACH (chart, &charts) {
        chart->last_step = standing->step;
        chart->best_step = standing->best_step;
        chart->is_wide = chart == charts.items && charts.count % 2;
        chart_show(html, chart);
    }
    text_append(html, "</div>\n");
}

Text page_html(Arena *arena, const Page *page, const Standing *standing)
{
    Text html = {.arena = arena};
    html_begin(&html, text_format(arena, "%s: %s", page->folder, state_names[standing->state]),
               standing->state == STATE_RUNNING ? REFRESH_SECONDS : 0);
    show_header(&html, page, standing);
    show_headlines(&html, page, standing);
    show_charts(&html, page, standing);
    verdict_show(&html, &page->verdict);
    text_append_bytes(&html, page->tail, strlen(page->tail));
    html_end(&html);
    return html;
}
