/* Patterns: the lists of shell globs with which a config picks out weights and modules. */
#pragma once

#include "data/settings.h"

typedef struct {
    const char *key;
    Place place;
    Words globs;
} Patterns;

/* A list of strings, or one alone; empty where the key is absent. Errors go to the interpreter. */
Patterns patterns_read(Interpreter *in, Arena *arena, const Section *section, const char *key);
/* The same from a value. */
Patterns patterns_of(Interpreter *in, Arena *arena, Object value, const char *key, Place place);

bool patterns_match(const Patterns *patterns, const char *name);
/* Whether they match any of the names that the slot has in `state`. */
bool patterns_match_slot(const Patterns *patterns, const StateDict *state, const Slot *slot);

/* Refuses a glob that matches none of `names`, each of which is a `noun`. */
bool patterns_check(const Patterns *patterns, const Words *names, const char *noun, Error *error);
