/* A caller's options, as the job and the overrides that the floors below take. */
#pragma once

#include "data/schema.h"
#include "model/language.h"

/* A job with no context yet, which tells the thread's visit. It and its error are in the arena. */
Job *caller_job(Arena *arena, uint32_t flags);
/* Copies of a list that is ended by NULL, or is NULL. */
Words caller_words(Arena *arena, const char *const *list);
/* One that lacks its section is the job's error. */
Overrides caller_overrides(Job *job, const char *const *list);
