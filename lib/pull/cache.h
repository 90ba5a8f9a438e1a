/* One model's place in the cache, laid out as huggingface_hub lays it out:
 *
 *     models--OWNER--NAME/blobs/HASH                 a file's contents
 *     models--OWNER--NAME/snapshots/COMMIT/PATH      a link to its blob
 *     models--OWNER--NAME/refs/REVISION              the commit of a branch or a tag
 *     .locks/models--OWNER--NAME/HASH.lock           held while a blob is fetched
 */
#pragma once

#include "model/job.h"
#include "pull/listing.h"

typedef struct {
    Job *job;
    const char *folder, *locks;
} Cache;

Cache cache_of_model(Job *job, const char *root, const char *name);

/* The commit that a revision stood for when it was last fetched; or NULL. */
const char *cache_recall(const Cache *cache, const char *revision);
bool cache_remember(const Cache *cache, const char *revision, const char *commit);

const char *cache_snapshot(const Cache *cache, const char *commit);
/* The files that a snapshot holds, by their paths alone. */
Listing cache_list(const Cache *cache, const char *commit);
bool cache_link(const Cache *cache, const char *commit, const HubFile *file);

/* Completes the file that is open as `descriptor`, which may hold its first part. */
typedef bool Filler(const HubFile *file, int descriptor, void *context);

/* Sees to it that the file's blob is there. A new one must match its hash. */
bool cache_obtain(const Cache *cache, const HubFile *file, Filler *fill, void *context);
