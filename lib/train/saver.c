/* Writes checkpoints, no more often than a run can afford. */
#include "train/saver.h"

#include "base/clock.h"
#include "base/map.h"
#include "io/torch.h"
#include "model/runs.h"

/* After a write, training gets this many times as long to itself. */
enum { REST_FACTOR = 20 };

/* last.pt names the best step, so best.pt must be there before it. */
static bool write_roles(Saver *saver, const Document *checkpoint, unsigned roles, Error *error)
{
    double start = clock_seconds();
    Arena *arena = arena_new();
    const char *last = folder_file(saver->folder, arena, RUN_LAST);
    const char *best = folder_file(saver->folder, arena, RUN_BEST);
    bool done = folder_take_over(saver->folder, error) &&
                torch_write(roles & ROLE_BEST ? best : last, checkpoint, error) &&
                (roles != (ROLE_LAST | ROLE_BEST) || file_copy(best, last, error));
    arena_free(arena);
    double end = clock_seconds();
    saver->resting_until = end + REST_FACTOR * (end - start);
    if (roles & ROLE_LAST)
        saver->last_written_at = end;
    return done;
}

static void supersede(Saver *saver, unsigned roles)
{
    for (int i = 0; i < COUNT_OF(saver->waiting); i++) {
        Waiting *waiting = &saver->waiting[i];
        waiting->roles &= ~roles;
        if (!waiting->roles) {
            arena_free(waiting->arena);
            *waiting = (Waiting){0};
        }
    }
}

static bool write_waiting(Saver *saver, Role role, Error *error)
{
    for (int i = 0; i < COUNT_OF(saver->waiting); i++) {
        Waiting waiting = saver->waiting[i];
        if (waiting.roles & role) {
            bool done = write_roles(saver, waiting.checkpoint, waiting.roles, error);
            supersede(saver, done ? waiting.roles : ROLE_LAST | ROLE_BEST);
            return done;
        }
    }
    return true;
}

bool saver_flush(Saver *saver, Error *error)
{
    return write_waiting(saver, ROLE_BEST, error) && write_waiting(saver, ROLE_LAST, error);
}

bool saver_poll(Saver *saver, Error *error)
{
    bool has_waiting = saver->waiting[0].roles || saver->waiting[1].roles;
    return !has_waiting || clock_seconds() < saver->resting_until || saver_flush(saver, error);
}

bool saver_write(Saver *saver, const Document *checkpoint, unsigned roles, Error *error)
{
    supersede(saver, roles);
    return write_waiting(saver, ROLE_BEST, error) && write_roles(saver, checkpoint, roles, error) &&
           write_waiting(saver, ROLE_LAST, error);
}

/* `copies` has the tensors so far by their old address, so that tied ones stay tied. */
static Document *copy_tensor(Map *copies, const Tensor *tensor, Error *error)
{
    Document *copy = map_get_bytes(copies, &tensor->data, sizeof tensor->data);
    if (copy && tensor_count(tensor))
        return copy;
    Tensor clone = *tensor;
    tensor_clone(copies->arena, tensor, tensor->dtype, &clone, error);
    copy = document_tensor(copies->arena, &clone);
    map_put_bytes(copies, &tensor->data, sizeof tensor->data, copy);
    return copy;
}

static Document *copy_document(Map *copies, const Document *document, Error *error)
{
    Arena *arena = copies->arena;
    if (document->kind == DOCUMENT_TENSOR)
        return copy_tensor(copies, document->tensor, error);
    if (document->kind == DOCUMENT_STRING)
        return document_string(arena, document->string);
    Document *copy = document_new(arena, document->kind);
    if (document->kind == DOCUMENT_DICT) {
        LIST_EACH (entry, &document->entries)
            document_put_entry(arena, copy, copy_document(copies, entry->key, error),
                               copy_document(copies, entry->value, error));
    } else if (document->kind == DOCUMENT_LIST || document->kind == DOCUMENT_TUPLE) {
        LIST_EACH (item, &document->items)
            document_append(arena, copy, copy_document(copies, *item, error));
    } else {
        *copy = *document;
    }
    return copy;
}

bool saver_offer(Saver *saver, const Document *checkpoint, unsigned roles, Error *error)
{
    if (clock_seconds() >= saver->resting_until)
        return saver_write(saver, checkpoint, roles, error);
    supersede(saver, roles);
    Map copies = {.arena = arena_new()};
    const Document *copy = copy_document(&copies, checkpoint, error);
    if (failed(error)) {
        arena_free(copies.arena);
        return false;
    }
    saver->waiting[saver->waiting[0].roles != 0] = (Waiting){copies.arena, copy, roles};
    return true;
}
