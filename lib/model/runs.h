/* Finds the models in run folders. */
#pragma once

#include "base/arena.h"

#define RUNS_FOLDER "runs"
#define RUN_LAST "last.pt"
#define RUN_PREVIOUS "previous.pt"
#define RUN_BEST "best.pt"
#define RUN_BYTECODE "model.bin"
#define RUN_METRICS "metrics.jsonl"
#define RUN_CONFIG "config.ini"
#define RUN_PAGE "report.html"

/* What marks a folder of the Hugging Face hub. */
#define HUB_CONFIG "config.json"

/* The RUN_ names above, ended by NULL. */
extern const char *const run_files[];

/* A number goes between these. */
#define RUN_EVENTS_PREFIX "events.out.tfevents."
#define RUN_EVENTS_SUFFIX ".tch"

typedef LIST(const char *) FileNames;

/* The folder's event files, oldest first. Those of other programs are not among them. */
FileNames runs_list_events(Arena *arena, const char *folder);

/* For a command that is going to write `path`: refuses a file of a run, and reserves any other as
 * output_reserve does. */
bool runs_reserve_output(Arena *arena, const char *path, Error *error);

/* Whether it has the form OWNER/NAME of a model on the hub. */
bool is_hub_name(const char *text);

/* The file that a run folder stands for: the first of best.pt, last.pt and model.bin that it has.
 * A hub folder stands for its config.json. Any other path stands for itself. */
const char *runs_resolve(Arena *arena, const char *path, Error *error);

/* A file's name less its extension, or a folder's; for a snapshot in the hub's cache, the model's.
 */
const char *runs_model_name(Arena *arena, const char *path);

/* The folder under runs/ whose model was written last. */
const char *runs_newest(Arena *arena, Error *error);
