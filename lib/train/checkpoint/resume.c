/* Chooses among a folder's checkpoints. */
#include "train/checkpoint/resume.h"

#include "io/weights/torch.h"
#include "model/checkpoint.h"
#include "model/runs.h"

#include <inttypes.h>

typedef struct {
    Job *job;
    Arena *arena;
    const RunFolder *folder;
    LIST(const char *) faults;
} Search;

/* A file that cannot be read for now, or that a later tch wrote, is not a damaged one. */
static Saved open_saved(Search *search, const char *name)
{
    Arena *arena = search->arena;
    Error *error = search->job->error, fault = {0};
    File file;
    if (failed(error) || !folder_has(search->folder, name) ||
        !file_read(arena, folder_file(search->folder, arena, name), &file, error))
        return (Saved){0};
    const Document *document = torch_read(arena, &file, CHECKSUMS_VERIFY, &fault);
    Checkpoint checkpoint;
    if (document && checkpoint_of_document(arena, document, file.name, &checkpoint, &fault))
        return (Saved){document, file.name,
                       document_get(document, "config", DOCUMENT_STRING)->string, checkpoint.step};
    if (fault.kind == ERROR_MEMORY || is_checkpoint(document))
        *error = fault;
    LIST_PUSH(arena, &search->faults, text_copy(arena, fault.message));
    return (Saved){0};
}

/* A step can be saved twice: as the last, and then as the best, if a signal cut its validation
 * short; or as the best, and then as the last, if a new length ends the run there. */
static bool is_best_newer(const Saved *best, const Saved *last)
{
    if (!best->checkpoint || best->step != last->step)
        return best->step > last->step;
    const Document *known = document_get(last->checkpoint, "best_step", DOCUMENT_INT);
    return !known || known->integer != best->step;
}

/* best.pt is a whole checkpoint too, and may be the newest. Going on from it then ensures that
 * the best step of the run is always that of the file. */
bool resumption_find(Job *job, Arena *arena, const RunFolder *folder, Resumption *resumption)
{
    Search search = {job, arena, folder};
    Saved last = open_saved(&search, RUN_LAST), best = open_saved(&search, RUN_BEST);
    Saved newest = last.checkpoint ? last : open_saved(&search, RUN_PREVIOUS);
    if (is_best_newer(&best, &newest))
        newest = best;
    *resumption = (Resumption){newest, best.step, !last.checkpoint && folder_has(folder, RUN_LAST)};
    if (failed(job->error))
        return false;
    if (!newest.checkpoint && search.faults.count)
        return fail(job->error,
                    "%s; %s has no sound checkpoint to resume from, so restore one, or start "
                    "again with --force",
                    search.faults.items[0], folder->path);
    if (!folder_has(folder, RUN_LAST) && folder_has(folder, RUN_PREVIOUS))
        LIST_PUSH(arena, &search.faults,
                  text_format(arena, "%s is missing", folder_file(folder, arena, RUN_LAST)));
    LIST_EACH (fault, &search.faults)
        job_tell(job, MESSAGE_WARNING, "%s; %s %s, of step %" PRId64, *fault,
                 last.checkpoint ? "that leaves" : "falling back on", newest.name, newest.step);
    return true;
}
