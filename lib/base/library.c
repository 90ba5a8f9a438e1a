/* Opens shared libraries with dlopen. */
#include "base/library.h"

#include "base/path.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* A file that is there and lacks a library of its own tells more than one that is not there. */
static void *open_first(Library *library)
{
    bool is_telling = false;
    for (const char *const *file = library->files; *file; file++) {
        void *handle = dlopen(*file, RTLD_LAZY | RTLD_LOCAL);
        if (handle) {
            library->cause[0] = '\0';
            return handle;
        }
        const char *cause = dlerror();
        if (!is_telling)
            snprintf(library->cause, sizeof library->cause, "%s", cause);
        is_telling |= !strstr(cause, path_name(*file)) || !strstr(cause, strerror(ENOENT));
    }
    return NULL;
}

static bool load(Library *library, Error *error)
{
    void *handle = open_first(library);
    if (!handle)
        return fail(error, "this needs %s, which cannot be opened (%s); install it", library->title,
                    library->cause);
    for (size_t i = 0; library->functions[i]; i++) {
        void *function = dlsym(handle, library->functions[i]);
        if (!function)
            return fail(error, "the installed %s lacks %s; install a newer one", library->title,
                        library->functions[i]);
        memcpy((char *)library->pointers + i * sizeof function, &function, sizeof function);
    }
    return true;
}

bool library_open(Library *library, Error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool opened = library->opened = library->opened || load(library, error);
    pthread_mutex_unlock(&lock);
    return opened || error_blame_memory(error);
}
