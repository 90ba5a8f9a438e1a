/* Shared libraries that are opened on first use, so that they cost nothing at start-up.
 *
 *     #define FUNCTIONS(X) X(zip_open) X(zip_close)
 *     LIBRARY(zip, FUNCTIONS, "libzip", "libzip.so.5", "libzip.so.4");
 *
 *     if (library_open(&zip_library, error))
 *         zip.zip_open(...);
 */
#pragma once

#include "base/error.h"

typedef struct {
    const char *title;
    const char *const *files;     /* tried in order; ended by NULL */
    const char *const *functions; /* ended by NULL */
    void *pointers;               /* one for each function */
    bool opened;
    char cause[256]; /* the loader's words, after it has opened none of the files */
} Library;

#define LIBRARY_POINTER(function) __typeof__(function) *(function);
/* In two steps, since a header may rename a function to the symbol of its newest version. */
#define LIBRARY_NAME(function) LIBRARY_SYMBOL(function),
#define LIBRARY_SYMBOL(function) #function
#define LIBRARY_OF(pointers, FUNCTIONS, title, ...)                       \
    {                                                                     \
        title, (const char *const[]){__VA_ARGS__, NULL},                  \
            (const char *const[]){FUNCTIONS(LIBRARY_NAME) NULL}, pointers \
    }
#define LIBRARY(name, FUNCTIONS, title, ...) \
    static struct {                          \
        FUNCTIONS(LIBRARY_POINTER)           \
    }(name);                                 \
    static Library name##_library = LIBRARY_OF(&(name), FUNCTIONS, title, __VA_ARGS__)

/* For a module of tch's own: beside the program, as it is built; where it is installed; and
 * wherever the loader looks. */
#define MODULE_FILES(file) "$ORIGIN/" file, "$ORIGIN/../lib/tch/" file, file

/* Fills the library's pointers, once, for the life of the process. Any thread may call it. */
bool library_open(Library *library, Error *error);
