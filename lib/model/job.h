/* A job: what one command works with, and how the library tells it what is going on. */
#pragma once

#include "runtime/runtime.h"
#include "tensor/team.h"

typedef enum {
    MESSAGE_NOTICE,  /* worth knowing; nothing went wrong */
    MESSAGE_WARNING, /* something did, and was made up for; it is told even to a quiet job */
    MESSAGE_PROBLEM, /* one of possibly many faults, which did not stop the work at once */
} MessageKind;

typedef struct {
    Arena *arena;
    Error *error;
    Context *context;
    Team *team; /* NULL for a process that works alone */
    void (*tell)(MessageKind kind, const char *message);
    Listener *listener; /* tells a notice, for the floors that know nothing of jobs */
    /* May be NULL. Long work that can be taken up again asks it, and ends with no error if so. */
    bool (*is_interrupted)(void);
    int64_t problems;   /* a job that had any has failed */
    bool is_unfinished; /* it has stopped with nothing lost, and should be run again */
    bool trusts_models; /* to name files outside their folders */
    bool keeps_halves; /* it trains nothing, so bfloat16 weights need not be widened as they load */
} Job;

static inline bool job_is_interrupted(const Job *job)
{
    return job->is_interrupted && job->is_interrupted();
}

void job_tell(Job *job, MessageKind kind, const char *format, ...) PRINTF_LIKE(3);
