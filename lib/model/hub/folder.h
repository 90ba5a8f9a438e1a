/* What the files that read a hub folder share. */
#pragma once

#include "model/hub/hub.h"

typedef struct {
    Job *job;
    const char *config_path;
    json_t *config;
} HubFolder;

/* These give false or NULL, with no error, for a file that the folder lacks. */
bool hub_folder_read(const HubFolder *folder, const char *name, File *file);
/* It lasts as long as the job's arena. */
json_t *hub_folder_json(const HubFolder *folder, const char *name);

/* The model file that config.json picks, with its args filled. NULL on error. */
Config *hub_architecture(const HubFolder *folder, Fence *fence);
/* Adds the tokenizer, the context and the stops, if there is a tokenizer. */
bool hub_read_text(const HubFolder *folder, Schema *schema);
