/* Transfers from the hub, which follow redirects, try again, and go on where they were cut off. */
#pragma once

#include "model/job.h"
#include "pull/hub.h"

typedef struct Client Client;

/* Told now and then how much of a file is there. */
typedef void TransferWatcher(const char *name, int64_t done, int64_t size);

typedef struct {
    const char *name; /* for messages */
    const char *url;
    int descriptor;         /* of a file that may hold the first part already */
    int64_t limit;          /* on its size */
    bool is_hasty;          /* it is tried only once */
    TransferWatcher *watch; /* may be NULL */

    /* What came of it. */
    long status;         /* of the last answer; 0 if there was none */
    bool is_unreachable; /* it failed in a way that may pass */
    const char *next;    /* the URL of the answer's next page; or NULL */
} Transfer;

/* It lasts as long as the job's arena. NULL on error. */
Client *client_new(Job *job, const Hub *hub);
bool transfer_run(Client *client, Transfer *transfer, Error *error);

/* `text` as a part of a URL. The characters in `kept` stay as they are. */
const char *url_escape(Arena *arena, const char *text, const char *kept);
