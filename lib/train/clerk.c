/* Keeps a run's files and its time. */
#include "train/clerk.h"

#include "base/clock.h"
#include "model/runs.h"
#include "train/journal/journal.h"

enum { SECONDS_BETWEEN_CHECKPOINTS = 600 };

struct Clerk {
    Journal *journal;
    Page *page;
    Saver *saver;
    double deadline;
    double saved_at; /* when last.pt was last asked for */
};

Clerk *clerk_new(Training *run, double deadline)
{
    Job *job = run->job;
    Summary summary = {"model"};
    if (!summarize_model(run->model, &summary))
        return NULL;
    run->folder.config = run->config;
    Standing standing = run_standing(run, STATE_RUNNING, NULL);
    Page *page = page_new(job->arena, run->folder.path, &summary, run->config);
    Journal *journal = journal_open(job, &run->folder, page, &standing);
    if (!journal)
        return NULL;
    Team *helpers = run_is_sharded(run) ? job->team : NULL;
    Clerk *clerk = NEW(job->arena, Clerk);
    *clerk =
        (Clerk){journal, page, saver_new(job->arena, &run->folder, !run->is_last_damaged, helpers),
                deadline, clock_seconds()};
    return clerk;
}

bool clerk_tell_news(Training *run, News *news)
{
    enum { INTERRUPTED, OUT_OF_TIME, UNSAVED_LONG, RESTED, QUESTION_COUNT };
    int64_t votes[QUESTION_COUNT] = {[INTERRUPTED] = job_is_interrupted(run->job)};
    const Clerk *clerk = run->clerk;
    if (clerk) {
        double now = clock_seconds();
        votes[OUT_OF_TIME] = now >= clerk->deadline;
        votes[UNSAVED_LONG] = now > clerk->saved_at + SECONDS_BETWEEN_CHECKPOINTS;
        votes[RESTED] = saver_is_rested(clerk->saver);
    }
    if (!team_sum(run->job->team, votes, QUESTION_COUNT, run->job->error))
        return false;
    run->is_interrupted = votes[INTERRUPTED];
    *news = (News){votes[OUT_OF_TIME], votes[UNSAVED_LONG], votes[RESTED]};
    return true;
}

/* ---- The log and the page ---- */

bool clerk_note(Training *run, const Standing *standing)
{
    return !run->clerk || journal_note(run->clerk->journal, &run->line, standing);
}

bool clerk_lacks_confusion(const Training *run)
{
    return run->clerk && run->evaluator && evaluator_confusion(run->evaluator) &&
           !page_has_confusion(run->clerk->page, run->monitor.best_step);
}

void clerk_show_confusion(Training *run, int64_t step)
{
    if (clerk_lacks_confusion(run))
        page_set_confusion(run->clerk->page, step, evaluator_confusion(run->evaluator));
}

/* ---- Checkpoints ---- */

bool clerk_needs_state(const Training *run)
{
    return run->clerk || run_is_sharded(run);
}

/* Each rank of a sharded run writes its own shares, so they all wait for the disk. */
bool clerk_save(Training *run, unsigned roles, Haste haste)
{
    Clerk *clerk = run->clerk;
    Error *error = run->job->error;
    if (!clerk)
        return !roles || !run_is_sharded(run) ||
               saver_help(run->job->team, run_describe(run), error);
    if (!roles)
        return saver_check(clerk->saver, error);
    if (roles & ROLE_LAST)
        clerk->saved_at = clock_seconds();
    return folder_take_over(&run->folder, error) &&
           saver_save(clerk->saver, run_describe(run), roles,
                      run_is_sharded(run) ? SAVE_NOW : haste, error);
}

/* ---- Ending ---- */

/* The checkpoints that were waiting are good ones, whatever went wrong after them. */
void clerk_salvage(Training *run)
{
    if (!run->clerk)
        return;
    Job *job = run->job;
    Error fault = {0};
    if (!saver_flush(run->clerk->saver, &fault) && !text_equal(fault.message, job->error->message))
        job_tell(job, MESSAGE_PROBLEM, "%s", fault.message);
    const RunFolder *folder = &run->folder;
    if (folder->earlier)
        job_tell(job, MESSAGE_NOTICE, "the earlier run is kept in %s", folder->earlier);
    if (!folder->is_pending && folder_has(folder, RUN_LAST))
        job_tell(job, MESSAGE_NOTICE, "the last good checkpoint is %s",
                 folder_file(folder, job->arena, RUN_LAST));
}

void clerk_close(Training *run)
{
    if (!run->clerk)
        return;
    const Error *error = run->job->error;
    const char *pause = run->is_interrupted
                            ? "A signal stopped it with nothing lost; go on with --resume."
                            : "It reached its time_limit with nothing lost; go on with --resume.";
    Standing standing = failed(error)      ? run_standing(run, STATE_FAILED, error->message)
                        : run_is_over(run) ? run_standing(run, STATE_FINISHED, NULL)
                                           : run_standing(run, STATE_STOPPED, pause);
    journal_close(run->clerk->journal, &standing);
}
