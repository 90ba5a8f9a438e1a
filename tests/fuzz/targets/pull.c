/* The hub's answers to tch pull: a revision's commit, and a page of its files. */
#include "fuzz/fuzz.h"

#include "pull/listing.h"

#include <string.h>

#define SHA1 "\"0123456789abcdef0123456789abcdef01234567\""
#define SHA256 "\"0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef\""

static void sow(Job *job, Seeds *seeds)
{
    sow_text(job, seeds, "{\"id\":\"a/b\",\"sha\":" SHA1 "}");
    sow_text(job, seeds,
             "[{\"type\":\"directory\",\"path\":\"1_Pooling\"},"
             "{\"type\":\"file\",\"oid\":" SHA1 ",\"size\":5,\"path\":\"1_Pooling/config.json\"},"
             "{\"type\":\"file\",\"oid\":" SHA1 ",\"size\":9,\"path\":\"model.safetensors\","
             "\"lfs\":{\"oid\":" SHA256 ",\"size\":9}}]");
}

static void take(Job *job, const File *file)
{
    if (file->size && file->data[0] == '{') {
        const char *commit = listing_read_commit(job->arena, file, job->error);
        if (fuzz_verdict(job, commit))
            demand(commit && strlen(commit) == SHA1_DIGITS && !strpbrk(commit, "./"));
        return;
    }
    Listing listing = {0};
    if (!fuzz_verdict(job, listing_read_page(job->arena, file, &listing, job->error)))
        return;
    LIST_EACH (each, &listing) {
        const char *path = text_format(job->arena, "/%s/", each->path);
        demand(!strstr(path, "/../") && !strstr(path, "//") && each->size >= 0);
        demand(!each->hash || !strpbrk(each->hash, "./"));
    }
    listing_choose(job->arena, &listing, &(Words){0}, SUBJECT, job->error);
}

static const char *const words[] = {"../",  "/",  "\\u0000", "\\u002e", "*",
                                    "null", "-1", "{}",      NULL};

const FuzzTarget pull_target = {"pull", sow, NULL, take, NULL, 5000, words};
