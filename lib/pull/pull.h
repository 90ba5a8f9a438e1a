/* Fetches a model from the Hugging Face hub into the hub's own cache. */
#pragma once

#include "base/text.h"
#include "pull/transfer.h"

typedef struct {
    const char *name;       /* OWNER/NAME */
    const char *revision;   /* a branch, a tag or a commit */
    Words globs;            /* of the files; with none, those that tch needs */
    TransferWatcher *watch; /* may be NULL */
} PullRequest;

/* The folder of the snapshot; NULL on error. */
const char *pull(Job *job, const PullRequest *request);
