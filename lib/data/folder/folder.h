/* Folders of files of one medium, as people keep them. */
#pragma once

#include "data/spec.h"

/* ---- Walking ---- */

/* Whether a part of a path, "." and ".." aside, is never data: a hidden file or folder, __MACOSX,
 * Thumbs.db. */
bool path_is_litter(const char *path);
/* Whether it ends in one of a list that is ended by NULL, in any letter case. The list may be NULL.
 */
bool name_has_extension(const char *name, const char *const *extensions);
/* In any letter case. The names end with NULL. */
bool name_is_among(const char *name, const char *const *names);

typedef struct Walk Walk;

struct Walk {
    const char *folder;
    const Medium *medium;
    Error *error;
    /* Given each file's path, which lasts only for the call. False ends the walk. */
    bool (*visit)(const Walk *walk, const char *path);
    /* Told of a folder below the first that cannot be read. If it is NULL, that is an error. */
    void (*miss)(const Walk *walk, const char *message);
    void *context;
    int64_t limit; /* on the files that it looks at; 0 for none */

    int64_t found;   /* so far: the files that were visited before this one */
    int64_t others;  /* the files that were not, litter apart */
    int64_t foreign; /* those of the others that are of the medium's kind, in an unknown format */
};

/* Visits the medium's files at any depth, each folder's entries in bytewise order, following links
 * but never in a loop. A file counts by its extension, so that a damaged one is reported, or else
 * by its content. False on error; finding nothing is none. */
bool folder_walk(Walk *walk);
/* The path of a visited file from the walk's folder on. */
const char *walk_relative(const Walk *walk, const char *path);
/* The notice about the foreign files of a finished walk; NULL if there were none. */
const char *walk_notice(Arena *arena, const Walk *walk);
/* Records that a finished walk found nothing, with the cure. Returns false. */
bool walk_fail_empty(const Walk *walk);

/* The names of the folders directly inside, sorted bytewise, without litter. */
bool folder_subfolders(Arena *arena, const char *folder, Words *names, Error *error);
/* The share of its files that are the medium's, from 0 to 1, judged by the first few thousand. */
double folder_share(const char *folder, const Medium *medium);

/* The names of a folder's parts, such as "train" and "val"; NULL for one that it lacks. */
typedef struct {
    const char *train, *valid, *test;
} Splits;

Splits folder_splits(Arena *arena, const char *folder);

/* ---- Datasets ---- */

/* The arguments of a class that reads many files. */
typedef struct {
    DatasetSpec base;
    bool skips_bad;
} FilesSpec;

/* The files under spec->path, of spec->medium, labelled by the folders that hold them. The classes
 * are the schema's if it has any; else the folders' names, which a schema that learns is given. */
Dataset *class_folder_open(const DatasetSpec *spec, const Opening *opening, bool skips_bad);
/* The file in a row of such a dataset. */
const char *class_folder_path(Arena *arena, const Dataset *dataset, int64_t row);
