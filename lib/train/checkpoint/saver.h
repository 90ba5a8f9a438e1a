/* Saves checkpoints as last.pt and best.pt, on a thread of its own. One that is both is encoded
 * once, and then copied. Each last.pt moves the one before it to previous.pt. */
#pragma once

#include "io/weights/document.h"
#include "tensor/team.h"
#include "train/folder.h"

typedef enum { ROLE_LAST = 1, ROLE_BEST = 2 } Role;

typedef enum {
    /* Once the last write is so long ago that writing takes a small share of the run's time. */
    SAVE_AT_LEISURE,
    SAVE_SOON, /* as soon as the disk is free */
    SAVE_NOW,  /* before the call returns, and with no copy */
} Haste;

typedef struct Saver Saver;

/* `keeps_last` says that a last.pt which is there is sound. The thread ends with `arena`. With a
 * team, every save must be SAVE_NOW, and the other ranks meet each with one call of saver_help. */
Saver *saver_new(Arena *arena, const RunFolder *folder, bool keeps_last, Team *team);
bool saver_help(Team *team, const Document *checkpoint, Error *error);

/* A copy waits its turn, unless a later checkpoint takes its roles first. */
bool saver_save(Saver *saver, const Document *checkpoint, unsigned roles, Haste haste,
                Error *error);
/* Whether nothing waits, and a save at leisure would be written at once. */
bool saver_is_rested(Saver *saver);
/* Whether every write so far has succeeded. After one that fails, no other is made. */
bool saver_check(Saver *saver, Error *error);
/* Returns when nothing is waiting or being written. */
bool saver_flush(Saver *saver, Error *error);
