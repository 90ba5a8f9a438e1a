/* The files of a repository: reads the hub's answers, which are a stranger's, and chooses. */
#pragma once

#include "base/file.h"
#include "base/text.h"

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64 };

typedef struct {
    const char *path; /* is_inner_path holds for it */
    const char *hash; /* the SHA-256 of a large file, and git's SHA-1 of any other; may be NULL */
    int64_t size;
} HubFile;

typedef LIST(HubFile) Listing;

/* Whether it leads downwards from any folder, and can be printed. */
bool is_inner_path(const char *path);
bool is_hash(const char *text, size_t digits);

/* The commit in an answer of /api/models/NAME/revision; NULL on error. */
const char *listing_read_commit(Arena *arena, const File *answer, Error *error);
/* Adds the files in an answer of /api/models/NAME/tree. */
bool listing_read_page(Arena *arena, const File *answer, Listing *listing, Error *error);

/* The files that `globs` match, or with none, those that tch needs. `name` is for messages. */
Listing listing_choose(Arena *arena, const Listing *all, const Words *globs, const char *name,
                       Error *error);
