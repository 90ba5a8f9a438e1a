/* Shows which classes a model confuses. */
#include "train/page/verdict.h"

#include "io/html.h"
#include "io/table/numeral.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LONGEST_NAME = 22, MOST_CLASSES_IN_HALF_WIDTH = 11 };

static void offer_class(Verdict *verdict, WeakClass offer)
{
    double score = class_score(offer.counts, SCORE_F1);
    int at = verdict->weak_count;
    for (; at > 0 && class_score(verdict->weakest[at - 1].counts, SCORE_F1) > score; at--)
        if (at < MOST_ROWS_LISTED)
            verdict->weakest[at] = verdict->weakest[at - 1];
    if (at < MOST_ROWS_LISTED)
        verdict->weakest[at] = offer;
    verdict->weak_count += verdict->weak_count < MOST_ROWS_LISTED;
}

void verdict_take(Verdict *verdict, const Confusion *confusion, int64_t step)
{
    int64_t classes = confusion->classes;
    bool has_matrix = confusion->matrix && classes <= MOST_CLASSES_DRAWN;
    *verdict = (Verdict){step, *confusion, has_matrix};
    verdict->confusion.counts = NULL;
    verdict->confusion.matrix = NULL;
    if (has_matrix)
        memcpy(verdict->matrix, confusion->matrix, (size_t)(classes * classes) * sizeof(int64_t));
    else if (confusion->matrix)
        verdict->mistake_count =
            confusion_commonest(confusion, MOST_ROWS_LISTED, verdict->mistakes);
    for (int64_t i = 0; i < classes; i++)
        if (confusion->counts[i].support)
            offer_class(verdict, (WeakClass){i, confusion->counts[i]});
}

/* The whole of a long name shows under the pointer. */
static void show_class(Text *page, const Verdict *verdict, const char *cell, int64_t number)
{
    const char *name = confusion_name(page->arena, &verdict->confusion, number);
    text_append(page, "<%s><span title=\"%s\">%s</span></%s>", cell, html_text(page->arena, name),
                html_brief(page->arena, name, LONGEST_NAME), cell);
}

/* Short enough for a cell, since pixels and tokens come in millions. */
static const char *brief_count(Arena *arena, int64_t count)
{
    if (count < 10000)
        return text_format(arena, "%" PRId64, count);
    return count < 999500 ? text_format(arena, "%.0fk", (double)count / 1e3)
                          : text_format(arena, "%.1fM", (double)count / 1e6);
}

static void show_matrix_row(Text *page, const Verdict *verdict, int64_t truth)
{
    int64_t classes = verdict->confusion.classes, total = 0;
    const int64_t *row = verdict->matrix + truth * classes;
    for (int64_t guess = 0; guess < classes; guess++)
        total += row[guess];
    text_append(page, "<tr>");
    show_class(page, verdict, "th", truth);
    for (int64_t guess = 0; guess < classes; guess++) {
        if (!row[guess]) {
            text_append(page, "<td></td>");
            continue;
        }
        /* A root, so that rare mistakes still show. */
        double share = (double)row[guess] / (double)total, depth = sqrt(share);
        text_append(page, "<td class=\"%s%s\" style=\"--share:%.0f%%\" title=\"%.1f%%\">%s</td>",
                    guess == truth ? "hit" : "miss", depth > 0.7 ? " deep" : "", 100 * depth,
                    100 * share, brief_count(page->arena, row[guess]));
    }
    text_append(page, "</tr>\n");
}

static void show_matrix(Text *page, const Verdict *verdict)
{
    int64_t classes = verdict->confusion.classes;
    text_append(page,
                "<section class=\"card%s\"><h3>Confusion matrix<small>a row is the truth, a column "
                "the model's answer</small></h3>\n<table class=\"matrix\"><thead><tr><th></th>",
                classes > MOST_CLASSES_IN_HALF_WIDTH ? " wide" : "");
    for (int64_t guess = 0; guess < classes; guess++)
        show_class(page, verdict, "th", guess);
    text_append(page, "</tr></thead>\n");
    for (int64_t truth = 0; truth < classes; truth++)
        show_matrix_row(page, verdict, truth);
    text_append(page, "</table></section>\n");
}

static void show_mistakes(Text *page, const Verdict *verdict)
{
    text_append(page,
                "<section class=\"card\"><h3>Commonest mistakes</h3>\n<table><tr><th>truth</th>"
                "<th>taken for</th><th class=\"number\">cases</th></tr>\n");
    for (int i = 0; i < verdict->mistake_count; i++) {
        const Mistake *mistake = &verdict->mistakes[i];
        text_append(page, "<tr>");
        show_class(page, verdict, "td", mistake->truth);
        show_class(page, verdict, "td", mistake->guess);
        text_append(page, "<td class=\"number\">%s</td></tr>\n",
                    numeral_grouped(page->arena, (double)mistake->cases));
    }
    text_append(page, "</table></section>\n");
}

static void show_weakest(Text *page, const Verdict *verdict)
{
    text_append(page,
                "<section class=\"card\"><h3>Weakest classes<small>%d of %" PRId64 "</small></h3>\n"
                "<table><tr><th>class</th><th class=\"number\">precision</th>"
                "<th class=\"number\">recall</th><th class=\"number\">F1</th>"
                "<th class=\"number\">cases</th></tr>\n",
                verdict->weak_count, verdict->confusion.classes);
    for (int i = 0; i < verdict->weak_count; i++) {
        const WeakClass *weak = &verdict->weakest[i];
        text_append(page, "<tr>");
        show_class(page, verdict, "td", weak->number);
        for (Score score = SCORE_PRECISION; score <= SCORE_F1; score++)
            text_append(page, "<td class=\"number\">%.3f</td>", class_score(weak->counts, score));
        text_append(page, "<td class=\"number\">%s</td></tr>\n",
                    numeral_grouped(page->arena, (double)weak->counts.support));
    }
    text_append(page, "</table></section>\n");
}

void verdict_show(Text *page, const Verdict *verdict)
{
    if (!verdict->step)
        return;
    text_append(page,
                "<h2>Classes<small>%s validation cases, at step %s</small></h2>\n"
                "<div class=\"cards\">\n",
                numeral_grouped(page->arena, (double)verdict->confusion.cases),
                numeral_grouped(page->arena, (double)verdict->step));
    if (verdict->has_matrix)
        show_matrix(page, verdict);
    if (verdict->mistake_count)
        show_mistakes(page, verdict);
    show_weakest(page, verdict);
    text_append(page, "</div>\n");
}
