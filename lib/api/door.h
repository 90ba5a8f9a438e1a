/* The door of tch.h: what every call does on its way in and on its way out. */
#pragma once

#include "base/error.h"
#include "tch.h"

#include <locale.h>

/* One call of the library. Visits nest, since a listener may call the library too. */
typedef struct Visit {
    Error error;
    TchListener listener; /* hears this thread's notices until the visit ends */
    locale_t locale;      /* the caller's */
    struct Visit *outer;
} Visit;

/* Until it ends, numbers are read and written as in the C locale. */
void visit_begin(Visit *visit);
/* `report` may be NULL. */
TchStatus visit_end(Visit *visit, TchError *report);
/* A Listener that passes a notice to this thread's visit. */
void visit_tell(const char *notice);

/* Refuses a NULL argument, which `what` names. */
bool visit_require(Visit *visit, const void *argument, const char *what);
/* Copies a caller's struct that begins with its size, or NULL, into one of this version's. Members
 * that the caller does not know become zero; those that the library does not know must be. */
bool take_sized(void *own, size_t own_size, const void *given, const char *type, Error *error);
#define TAKE_SIZED(type, own, given, error) take_sized(own, sizeof(type), given, #type, error)
bool check_flags(uint32_t flags, Error *error);
/* For the options that say how many workers to start. */
bool check_threads(int threads, Error *error);
