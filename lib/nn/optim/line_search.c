/* Lengthens the step until a good one is known to lie between two, and then closes in on it. */
#include "nn/optim/line_search.h"

#include <math.h>

static const double LEAST_DESCENT = 1e-4, MOST_SLOPE = 0.9; /* as shares of the first slope */
static const double LEAST_MOVE = 1e-9, MARGIN = 0.1;

typedef struct {
    const Line *line;
    int64_t tries;
    Probe low, high; /* the ends of the bracket, by their losses */
    bool is_done;
} Search;

/* The lowest point, within bounds, of the cubic that has the losses and slopes of both. */
static double interpolate(Probe a, Probe b, double least, double most)
{
    if (a.step > b.step)
        return interpolate(b, a, least, most);
    double bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.step - b.step);
    double root = sqrt(bend * bend - a.slope * b.slope);
    if (isnan(root))
        return (least + most) / 2;
    double lowest =
        b.step - (b.step - a.step) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root);
    return fmin(fmax(lowest, least), most);
}

static bool measure(const Search *s, double step, Probe *probe)
{
    *probe = (Probe){step};
    while (probe->buffer == s->line->start.buffer || probe->buffer == s->low.buffer ||
           probe->buffer == s->high.buffer)
        probe->buffer++;
    return s->line->measure(s->line->context, probe);
}

static bool descends_too_little(const Line *line, Probe probe)
{
    return probe.loss > line->start.loss + LEAST_DESCENT * probe.step * line->start.slope;
}

static bool is_level(const Line *line, Probe probe)
{
    return fabs(probe.slope) <= -MOST_SLOPE * line->start.slope;
}

static void set_bracket(Search *s, Probe a, Probe b)
{
    s->low = a.loss <= b.loss ? a : b;
    s->high = a.loss <= b.loss ? b : a;
}

static bool find_bracket(Search *s, double step)
{
    const Line *line = s->line;
    Probe before = line->start, probe;
    for (; measure(s, step, &probe); s->tries++) {
        if (s->tries >= line->tries) {
            set_bracket(s, line->start, probe);
            return true;
        }
        bool overshoots =
            descends_too_little(line, probe) || (s->tries > 1 && probe.loss >= before.loss);
        s->is_done = !overshoots && is_level(line, probe);
        if (overshoots || s->is_done || probe.slope >= 0) {
            set_bracket(s, s->is_done ? probe : before, probe);
            return true;
        }
        step = interpolate(before, probe, step + 0.01 * (step - before.step), 10 * step);
        before = s->low = probe;
    }
    return false;
}

static bool close_in(Search *s)
{
    bool was_near_end = false;
    for (; !s->is_done && s->tries < s->line->tries; s->tries++) {
        double least = fmin(s->low.step, s->high.step), most = fmax(s->low.step, s->high.step);
        if ((most - least) * s->line->reach < LEAST_MOVE)
            break;
        /* A step that is at an end, or near one twice running, would make no headway. */
        double step = interpolate(s->low, s->high, least, most), margin = MARGIN * (most - least);
        bool is_near_end = fmin(most - step, step - least) < margin;
        bool is_stuck = is_near_end && (was_near_end || step >= most || step <= least);
        was_near_end = is_near_end && !is_stuck;
        if (is_stuck)
            step = most - step < step - least ? most - margin : least + margin;
        Probe probe;
        if (!measure(s, step, &probe))
            return false;
        if (descends_too_little(s->line, probe) || probe.loss >= s->low.loss) {
            set_bracket(s, s->low, probe);
            continue;
        }
        s->is_done = is_level(s->line, probe);
        if (probe.slope * (s->high.step - s->low.step) >= 0)
            s->high = s->low;
        s->low = probe;
    }
    return true;
}

bool line_search(const Line *line, Probe *best)
{
    Search s = {line, .low = line->start, .high = line->start};
    bool is_found = find_bracket(&s, best->step) && close_in(&s);
    *best = s.low;
    return is_found;
}
