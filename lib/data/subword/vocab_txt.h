/* The vocab.txt that older BERT models have in place of a tokenizer.json. */
#pragma once

#include "base/file.h"

#include <jansson.h>

/* The tokenizer.json that it stands for, which the caller releases even after an error. `settings`
 * is tokenizer_config.json, or NULL. */
json_t *vocab_txt_read(const File *file, const json_t *settings, Error *error);
