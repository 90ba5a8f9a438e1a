/* Finds and opens the parts of a folder, such as train/ and val/. */
#include "model/starters/parts.h"

#include "data/folder/folder.h"

/* The expression for a subfolder of `root`, or for the folder itself if `part` is NULL. */
static const char *part_text(Arena *arena, const char *root, const char *part)
{
    return part ? text_format(arena, "%s + \"/%s\"", root, part) : root;
}

static const Dataset *open_part(const Start *start, const char *class_name, const char *part,
                                Opening opening)
{
    Arena *arena = start->job->arena;
    const char *folder = part_text(arena, start->quoted, part);
    return starter_open(start, text_format(arena, "%s(%s)", class_name, folder), opening);
}

bool parts_open(const Start *start, const char *class_name, const Medium *medium, Parts *parts)
{
    Job *job = start->job;
    Splits splits = folder_splits(job->arena, start->path);
    *parts = (Parts){part_text(job->arena, "root", splits.train),
                     .schema = {medium, .task = TASK_CLASSIFY}};
    Opening opening = {job->arena, job->error, job->listener, .schema = &parts->schema,
                       .learns = true};
    parts->dataset = open_part(start, class_name, splits.train, opening);

    const char *held_out = splits.valid ? splits.valid : splits.test;
    Error ignored = {0}; /* a test set often comes without its labels */
    opening.error = splits.valid ? job->error : &ignored;
    opening.learns = false;
    if (parts->dataset && splits.train && held_out &&
        open_part(start, class_name, held_out, opening))
        parts->valid = part_text(job->arena, "root", held_out);
    return !failed(job->error);
}
