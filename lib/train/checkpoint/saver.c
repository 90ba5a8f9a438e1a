/* Writes checkpoints while training goes on. */
#include "train/checkpoint/saver.h"

#include "base/clock.h"
#include "base/path.h"
#include "base/pool.h"
#include "io/weights/torch.h"
#include "model/runs.h"

/* After a write at leisure, training gets this many times as long to itself. */
enum { REST_FACTOR = 20 };

typedef struct {
    Arena *arena; /* of the copy; NULL for the caller's own checkpoint */
    const Document *checkpoint;
    unsigned roles; /* 0 for a vacant one */
} Waiting;

struct Saver {
    const RunFolder *folder;
    bool keeps_last; /* the writer's own */
    Team *team;      /* that writes with it; or NULL */
    bool has_thread;
    pthread_t thread;

    pthread_mutex_t mutex; /* for all below */
    pthread_cond_t changed;
    Waiting waiting[2];
    bool is_writing, is_pressed, is_ending;
    double resting_until;
    Error fault;
};

/* ---- Writing ---- */

/* At every instant last.pt is whole, and so is previous.pt. */
static bool write_last(Saver *saver, Arena *arena, const Waiting *job, Error *error)
{
    const char *last = folder_file(saver->folder, arena, RUN_LAST);
    const char *previous = folder_file(saver->folder, arena, RUN_PREVIOUS);
    Output *held =
        saver->keeps_last && path_exists(last) ? file_hold(arena, last, previous, error) : NULL;
    saver->keeps_last = true;
    if (failed(error))
        return false;
    bool done = job->roles & ROLE_BEST
                    ? file_copy(folder_file(saver->folder, arena, RUN_BEST), last, error)
                    : torch_write_jointly(saver->team, last, job->checkpoint, error);
    return done && (!held || output_commit(held, error));
}

/* A checkpoint counts on the lines before its step, and last.pt on the best.pt that it names. */
static void write_roles(Saver *saver, const Waiting *job, Error *error)
{
    Arena *arena = arena_new();
    if (folder_sync_log(saver->folder, error) && job->roles & ROLE_BEST)
        torch_write_jointly(saver->team, folder_file(saver->folder, arena, RUN_BEST),
                            job->checkpoint, error);
    if (!failed(error) && job->roles & ROLE_LAST)
        write_last(saver, arena, job, error);
    arena_free(arena);
}

/* ---- The queue. These are called with the mutex held. ---- */

static Waiting *find_next(Saver *saver)
{
    Waiting *waiting = saver->waiting;
    Waiting *next = &waiting[!waiting[0].roles || waiting[1].roles & ROLE_BEST];
    return next->roles ? next : NULL;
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

static void write_next(Saver *saver, Waiting *next)
{
    Waiting job = *next;
    *next = (Waiting){0};
    saver->is_writing = true;
    saver->is_pressed &= find_next(saver) != NULL;
    Error fault = saver->fault;
    pthread_mutex_unlock(&saver->mutex);

    double start = clock_seconds();
    if (!failed(&fault))
        write_roles(saver, &job, &fault);
    arena_free(job.arena);
    double end = clock_seconds();

    pthread_mutex_lock(&saver->mutex);
    saver->fault = fault;
    saver->is_writing = false;
    saver->resting_until = end + REST_FACTOR * (end - start);
    pthread_cond_broadcast(&saver->changed);
}

static void wait_until(Saver *saver, double time)
{
    struct timespec moment = {(time_t)time, (long)((time - (double)(time_t)time) * 1e9)};
    pthread_cond_timedwait(&saver->changed, &saver->mutex, &moment);
}

static void *keep_writing(void *argument)
{
    Saver *saver = argument;
    pthread_mutex_lock(&saver->mutex);
    while (!saver->is_ending) {
        Waiting *next = saver->is_writing ? NULL : find_next(saver);
        if (!next)
            pthread_cond_wait(&saver->changed, &saver->mutex);
        else if (!saver->is_pressed && clock_seconds() < saver->resting_until)
            wait_until(saver, saver->resting_until);
        else
            write_next(saver, next);
    }
    pthread_mutex_unlock(&saver->mutex);
    return NULL;
}

/* ---- The run's side ---- */

static void end_saver(void *resource)
{
    Saver *saver = resource;
    pthread_mutex_lock(&saver->mutex);
    saver->is_ending = true;
    supersede(saver, ROLE_LAST | ROLE_BEST);
    pthread_cond_broadcast(&saver->changed);
    pthread_mutex_unlock(&saver->mutex);
    if (saver->has_thread)
        pthread_join(saver->thread, NULL);
    pthread_cond_destroy(&saver->changed);
    pthread_mutex_destroy(&saver->mutex);
}

Saver *saver_new(Arena *arena, const RunFolder *folder, bool keeps_last, Team *team)
{
    Saver *saver = NEW(arena, Saver);
    *saver = (Saver){folder, keeps_last, team};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&saver->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&saver->mutex, NULL);
    arena_defer(arena, end_saver, saver);
    return saver;
}

bool saver_help(Team *team, const Document *checkpoint, Error *error)
{
    return torch_write_jointly(team, "the checkpoint", checkpoint, error);
}

bool saver_is_rested(Saver *saver)
{
    pthread_mutex_lock(&saver->mutex);
    bool is_rested =
        !saver->is_writing && !find_next(saver) && clock_seconds() >= saver->resting_until;
    pthread_mutex_unlock(&saver->mutex);
    return is_rested;
}

bool saver_check(Saver *saver, Error *error)
{
    pthread_mutex_lock(&saver->mutex);
    bool is_sound = !failed(&saver->fault);
    if (!is_sound && !failed(error))
        *error = saver->fault;
    pthread_mutex_unlock(&saver->mutex);
    return is_sound;
}

bool saver_flush(Saver *saver, Error *error)
{
    pthread_mutex_lock(&saver->mutex);
    for (Waiting *next; (next = find_next(saver)) || saver->is_writing;) {
        if (saver->is_writing)
            pthread_cond_wait(&saver->changed, &saver->mutex);
        else
            write_next(saver, next);
    }
    pthread_mutex_unlock(&saver->mutex);
    return saver_check(saver, error);
}

/* With no memory for a copy, or no thread to write it, the run waits for the disk instead. */
bool saver_save(Saver *saver, const Document *checkpoint, unsigned roles, Haste haste, Error *error)
{
    Waiting job = {NULL, checkpoint, roles};
    if (haste != SAVE_NOW && !saver->has_thread)
        saver->has_thread = thread_start(&saver->thread, keep_writing, saver) == 0;
    pthread_mutex_lock(&saver->mutex);
    supersede(saver, roles); /* first, so that the new copy can take the memory of an old one */
    if (haste != SAVE_NOW && saver->has_thread) {
        Arena *arena = arena_new();
        const Document *copy = document_copy(arena, checkpoint, &(Error){0});
        if (copy)
            job = (Waiting){arena, copy, roles};
        else
            arena_free(arena);
    }
    saver->waiting[saver->waiting[0].roles != 0] = job;
    saver->is_pressed |= haste != SAVE_AT_LEISURE;
    pthread_cond_broadcast(&saver->changed);
    pthread_mutex_unlock(&saver->mutex);
    return job.arena ? saver_check(saver, error) : saver_flush(saver, error);
}
