/* Fuzz targets, and what they share. The build finds each `const FuzzTarget NAME_target` under
 * targets/, and gives it to libFuzzer (libfuzzer.c) and to seeded chance (seeded.c).
 *
 * A target works in a scratch folder that holds these small, sound files:
 *
 *     net.ini                       a classifier of images
 *     image.png, sound.wav, table.csv, text.txt, and the folders images/ and sounds/ of classes
 *     image.ini, image.bin, ...     for each of those four, a config and its bytecode
 */
#pragma once

#include "model/model.h"
#include "support/dice.h"

/* The name of the file under test. */
#define SUBJECT "subject"

typedef LIST(File) Seeds;

typedef struct {
    const char *name;
    /* Adds sound files to start from. It may also put files beside the subject. */
    void (*sow)(Job *job, Seeds *seeds);
    /* Puts right the checksums of an altered seed, so that its reader gets past them. It may write
     * into the file, or replace it. May be NULL. */
    void (*mend)(Job *job, File *file);
    /* Takes the file as far as tch would. Any error is fine; `demand` states what must hold. */
    void (*read)(Job *job, const File *file);
    const char *command;      /* that has tch read it, with %s for its name. May be NULL. */
    int rounds;               /* of seeded alterations: about half a second's worth */
    const char *const *words; /* worth inserting; ended by NULL. May be NULL. */
} FuzzTarget;

/* Ended by NULL. */
extern const FuzzTarget *const targets[];

/* ---- harness.c ---- */

/* Aborts, which both drivers count as a finding, unless it holds. */
#define demand(condition) ((condition) ? (void)0 : fuzz_abort(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_abort(const char *condition, const char *file, int line);

/* Gives the job a processor, which readers of plain data are quicker without. */
void fuzz_equip(Job *job);
/* A job on the same arena and processor, with no error yet. */
Job *fuzz_job(Job *other);
/* Fills the working folder, which must be empty, and gives the target's seeds. `root` is the
 * project's folder. */
Seeds fuzz_prepare(Arena *arena, const FuzzTarget *target, const char *root);
/* An aligned copy of exactly this size, mended. */
File fuzz_subject(Arena *arena, const FuzzTarget *target, const uint8_t *data, size_t size);
/* Reads those bytes within the allowance, and says whether they were taken. */
bool fuzz_try(const FuzzTarget *target, const uint8_t *data, size_t size);
/* Demands that a reader either succeeded, or failed with a message that begins with the subject. */
bool fuzz_verdict(const Job *job, bool done);

/* ---- alter.c ---- */

/* The file with one change, which may take bytes from `other`. */
File alter_once(Arena *owner, const FuzzTarget *target, File file, File other, Dice *dice);

/* ---- allowance.c ---- */

/* While it is on, what would take much memory, arithmetic or evaluation is refused as too large. */
void allowance_set(bool is_on);
void allowance_renew(void);

/* ---- seeds.c ---- */

void seeds_furnish(Job *job, const char *root);
/* The project's files that match a pattern. */
Seeds seeds_find(Job *job, const char *pattern);
void sow_files(Job *job, Seeds *seeds, const char *pattern);
void sow_text(Job *job, Seeds *seeds, const char *text);
/* A file in the scratch folder, as it is now. */
void sow_written(Job *job, Seeds *seeds, const char *path);
/* Each case of tests/data/nn/ as a model file. */
void sow_vocabulary(Job *job, Seeds *seeds);
void save_text(Job *job, const char *path, const char *text);

/* ---- exercise.c ---- */

/* Reads every element, unless there are very many. */
void exercise_tensor(const Tensor *tensor);
void exercise_tensors(const NamedTensors *tensors);
/* Does as `tch infer MODEL SAMPLE` does. */
void exercise_sample(Job *job, const char *model, const char *sample);
/* Opens a model, runs it on small arrays and on a sample of its medium, and exports it. */
void exercise_model(Job *job, const File *file);
