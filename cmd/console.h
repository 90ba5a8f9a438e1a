/* Standard error: messages, and the progress of a run. */
#pragma once

#include "train/train.h"

/* A line that begins "tch: ". With --quiet, notices are dropped. */
void console_tell(MessageKind kind, const char *message);

/* On a terminal, a bar that is redrawn in place; in a log, a plain line now and then. */
void console_watch(const Progress *progress);
/* The same for a download, on a terminal alone. */
void console_watch_transfer(const char *name, int64_t done, int64_t size);
/* Takes the bar down, if it is up. */
void console_clear(void);
