/* Draws the progress bar, and keeps messages from running into it. */
#include "console.h"

#include "base/clock.h"
#include "options.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { USUAL_COLUMNS = 80, NARROWEST_BAR = 5, WIDEST_BAR = 40, PHRASE_SIZE = 160 };

/* The least time between two of each, in seconds. */
static const double REDRAW_PAUSE = 0.1, LOG_PAUSE = 30, VALIDATION_PAUSE = 1;

static struct {
    bool on_terminal, is_up;
    Progress first; /* where the rate is measured from: the first step pays for the set-up */
    double started, shown, validation_shown;
} bar;

static bool is_terminal(void)
{
    const char *term = getenv("TERM");
    return isatty(STDERR_FILENO) && !(term && text_equal(term, "dumb"));
}

/* An escape sequence, or nothing where there is to be no colour. */
static const char *colour(const char *sequence)
{
    const char *refusal = getenv("NO_COLOR");
    return is_terminal() && !(refusal && refusal[0]) ? sequence : "";
}

void console_clear(void)
{
    if (bar.is_up)
        fputs("\r\033[K", stderr);
    bar.is_up = false;
}

void console_tell(MessageKind kind, const char *message)
{
    if (kind == MESSAGE_NOTICE && common.quiet)
        return;
    console_clear();
    fprintf(stderr, "%stch:%s %s\n", colour(kind == MESSAGE_PROBLEM ? "\033[1;31m" : "\033[1m"),
            colour("\033[0m"), message);
}

static void spell_position(char *phrase, const Progress *progress)
{
    snprintf(phrase, PHRASE_SIZE, "epoch %" PRId64 "/%" PRId64 "  step %" PRId64 "/%" PRId64,
             progress->epoch, progress->epochs, progress->step, progress->total_steps);
}

/* The loss, the rate and the time left, as far as they are known. */
static void spell_pace(char *phrase, const Progress *progress, double now)
{
    int length = snprintf(phrase, PHRASE_SIZE, "loss %.4g", progress->loss);
    if (progress->step == bar.first.step)
        return;
    double seconds = now - bar.started;
    double rate = (double)(progress->samples - bar.first.samples) / seconds;
    double left = seconds * (double)(progress->total_steps - progress->step) /
                  (double)(progress->step - bar.first.step);
    int64_t whole = left < INT32_MAX ? (int64_t)(left + 0.5) : INT32_MAX;
    snprintf(phrase + length, (size_t)(PHRASE_SIZE - length),
             "  %.*f samples/s  %" PRId64 ":%02d:%02d left", rate < 100, rate, whole / 3600,
             (int)(whole / 60 % 60), (int)(whole % 60));
}

static void draw_bar(const char *position, const char *pace, double done)
{
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    /* A line that reached the last column would wrap, and could not be drawn over. */
    int room = (window.ws_col ? window.ws_col : USUAL_COLUMNS) - 1;
    int width =
        (int)min_i64(room - (int)(strlen(position) + strlen(pace) + strlen(" [] ")), WIDEST_BAR);
    char line[3 * PHRASE_SIZE], cells[WIDEST_BAR + 1] = "";
    for (int i = 0; i < width; i++)
        cells[i] = i + 1 <= done * width ? '#' : '.';
    if (width >= NARROWEST_BAR)
        snprintf(line, sizeof line, "%s [%s] %s", position, cells, pace);
    else
        snprintf(line, sizeof line, "%s  %s", position, pace);
    fprintf(stderr, "\r%.*s\033[K", room, line);
    bar.is_up = true;
}

static void print_validation(const char *position, const Metrics *metrics)
{
    console_clear();
    Text line = {.arena = arena_new()};
    LIST_EACH (metric, metrics)
        if (!metric->is_count)
            text_append(&line, "  %s %.4g", metric->name, metric->value);
    fprintf(stderr, "%s%s\n", position, text_string(&line));
    arena_free(line.arena);
}

void console_watch(const Progress *progress)
{
    if (common.quiet)
        return;
    double now = clock_seconds();
    if (bar.started == 0) {
        bar.on_terminal = is_terminal();
        bar.first = *progress;
        bar.started = now;
        bar.shown = bar.on_terminal ? 0 : now;
    }
    bool reports = progress->validated &&
                   (progress->is_last || now >= bar.validation_shown + VALIDATION_PAUSE);
    if (!reports && now < bar.shown + (bar.on_terminal ? REDRAW_PAUSE : LOG_PAUSE))
        return;

    char position[PHRASE_SIZE], pace[PHRASE_SIZE];
    spell_position(position, progress);
    spell_pace(pace, progress, now);
    bar.shown = now;
    if (reports) {
        print_validation(position, progress->validated);
        bar.validation_shown = now;
    }
    if (bar.on_terminal)
        draw_bar(position, pace, (double)progress->step / (double)progress->total_steps);
    else if (!reports)
        fprintf(stderr, "%s  %s\n", position, pace);
}

void console_watch_transfer(const char *name, int64_t done, int64_t size)
{
    double now = clock_seconds();
    if (common.quiet || now < bar.shown + REDRAW_PAUSE || !is_terminal())
        return;
    bar.shown = now;
    char amount[PHRASE_SIZE];
    bool is_large = size >= 1000000;
    double unit = is_large ? 1e6 : 1e3;
    snprintf(amount, sizeof amount, "%.1f/%.1f %s", (double)done / unit, (double)size / unit,
             is_large ? "MB" : "kB");
    draw_bar(name, amount, (double)done / (double)size);
}
