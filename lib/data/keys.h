/* The keys of [data] and [train]. Every command checks both, though few read them all. */
#pragma once

#include "lang/config.h"

/* Refuses any other key, and says where a misplaced one belongs. */
bool keys_check(const Config *config, Error *error);
/* "data" or "train"; NULL for a key that neither has. */
const char *keys_section(const char *key);
/* Whether it is an argument of the optimizer that is often taken for a key, as `lr` is. */
bool keys_is_for_optimizer(const char *key);
