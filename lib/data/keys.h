/* The keys of [data], [train] and its phases. Every command checks them, though few read them all.
 */
#pragma once

#include "lang/config.h"

/* Refuses any other key, and says where a misplaced one belongs. */
bool keys_check(const Config *config, Error *error);
/* "data" or "train"; NULL for a key that neither has. */
const char *keys_section(const char *key);
/* Whether it is an argument of the optimizer that is often taken for a key, as `lr` is. */
bool keys_is_for_optimizer(const char *key);

typedef LIST(const Section *) Sections;

/* The sections [train.NAME], in order; if there are none, [train] alone, which may be NULL. */
Sections keys_phases(Arena *arena, const Config *config);
/* The NAME of [train.NAME]; NULL for any other section. */
const char *keys_phase_name(const Section *section);
/* The phase if it has the key, and else [train], from which it takes what it lacks. */
const Section *keys_holder(const Config *config, const Section *phase, const char *key);
