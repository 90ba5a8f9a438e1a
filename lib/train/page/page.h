/* The page of a run: its state, its curves, its verdict on the classes, its model and its config.
 * What it holds does not grow with the run. */
#pragma once

#include "model/summary/summary.h"
#include "train/evaluator/confusion.h"
#include "train/metrics.h"

typedef struct Page Page;

typedef enum { STATE_RUNNING, STATE_STOPPED, STATE_FAILED, STATE_FINISHED } RunState;

/* Where a run stands. */
typedef struct {
    RunState state;
    const char *reason; /* why it ended before its last step; else NULL */
    int64_t step, total_steps, steps_per_epoch;
    int64_t best_step;       /* 0 if no validation has chosen one */
    double seconds_per_step; /* 0 if it is not known */
} Standing;

/* `folder` and `config` must outlive it. */
Page *page_new(Arena *arena, const char *folder, const Summary *summary, const char *config);

/* The lines must come in the order of their steps. */
void page_add_line(Page *page, int64_t step, const Metrics *line, bool is_best);
/* It shows one validation's, and copies what it needs. */
void page_set_confusion(Page *page, int64_t step, const Confusion *confusion);
bool page_has_confusion(const Page *page, int64_t step);

Text page_html(Arena *arena, const Page *page, const Standing *standing);
