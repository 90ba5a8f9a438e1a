/* The clerk: what rank 0 alone has of a run in a folder, which is its log, its page, its saver and
 * its clock. Any other rank, and a run that writes nothing, has none. */
#pragma once

#include "train/run.h"

/* Starts the log of a run whose folder is claimed. `deadline` is by clock_seconds, and may be
 * infinite. NULL on error. */
Clerk *clerk_new(Training *run, double deadline);

/* What the ranks would judge differently, each by its own clock and disk. */
typedef struct {
    bool is_out_of_time;
    bool is_unsaved_long; /* last.pt is older than a run can afford to lose */
    bool is_rested;       /* a save would be written at once */
} News;

/* Every rank calls the rest, whether or not it has a clerk. */

/* Gives them all the clerk's news, and has a signal to any interrupt the run on each. */
bool clerk_tell_news(Training *run, News *news);

/* Adds the latest step's line to the log, if it has one. */
bool clerk_note(Training *run, const Standing *standing);
/* Whether the page lacks the confusion of the best step; */
bool clerk_lacks_confusion(const Training *run);
/* and gives it that of the latest validation, which was of this step. */
void clerk_show_confusion(Training *run, int64_t step);

/* Writes the run as it is in these roles, of which there may be none. Its store must have been
 * fetched wherever clerk_needs_state. */
bool clerk_save(Training *run, unsigned roles, Haste haste);
bool clerk_needs_state(const Training *run);

/* After a failure, writes the checkpoints that were waiting, and tells where the run's files are.
 */
void clerk_salvage(Training *run);
/* Has the page say how the run ended. */
void clerk_close(Training *run);
