/* Saves checkpoints as last.pt and best.pt. One that is both is encoded once, and then copied. */
#pragma once

#include "io/document.h"
#include "train/folder.h"

typedef enum { ROLE_LAST = 1, ROLE_BEST = 2 } Role;

/* A copy of a checkpoint that is yet to be written. */
typedef struct {
    Arena *arena;
    const Document *checkpoint;
    unsigned roles; /* 0 for a vacant one */
} Waiting;

/* Start it as {.folder = folder}, and end it with saver_flush. */
typedef struct {
    RunFolder *folder;
    Waiting waiting[2];
    double resting_until;
    double last_written_at; /* when last.pt was */
} Saver;

/* Writes it now, and whatever else is waiting. */
bool saver_write(Saver *saver, const Document *checkpoint, unsigned roles, Error *error);
/* The same, unless the last write was so recent that writing would take a large share of the run's
 * time. Then a copy waits, until it is written or a later checkpoint takes its roles. */
bool saver_offer(Saver *saver, const Document *checkpoint, unsigned roles, Error *error);
/* Writes what is waiting, if its time has come. Call it after each step. */
bool saver_poll(Saver *saver, Error *error);
/* Writes what is waiting. */
bool saver_flush(Saver *saver, Error *error);
