/* Reads and maps files, unless they are reserved as outputs. */
#include "base/file.h"

#include "base/spool.h"
#include "base/text.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_COPIED = 1 << 19 };

typedef struct Mapping {
    struct Mapping *next, **link;
    char *start;
    size_t size;
} Mapping;

static Mapping *mappings; /* the newest first */
static pthread_mutex_t mappings_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool copies_all;
static struct stat reserved[2]; /* an output and its companion; the mode is 0 for none */
static bool (*fetch_input)(void *context, Error *error);
static void *fetch_context;

static bool check_not_reserved(int descriptor, const char *name, Error *error)
{
    struct stat status;
    for (int i = 0; i < COUNT_OF(reserved); i++) {
        if (S_ISREG(reserved[i].st_mode) && fstat(descriptor, &status) == 0 &&
            status.st_dev == reserved[i].st_dev && status.st_ino == reserved[i].st_ino)
            return fail_usage(
                error, "the output would replace %s, which it is made from; give another file",
                name);
    }
    return true;
}

static bool reserve(struct stat *status, const char *path, Error *error)
{
    if (text_equal(path, "-") || stat(path, status) != 0)
        *status = (struct stat){0};
    return check_not_reserved(STDIN_FILENO, path, error);
}

bool output_reserve(const char *path, Error *error)
{
    return reserve(&reserved[0], path, error);
}

bool output_reserve_companion(const char *path, Error *error)
{
    return reserve(&reserved[1], path, error);
}

static void unmap(void *resource)
{
    Mapping *mapping = resource;
    pthread_mutex_lock(&mappings_lock);
    *mapping->link = mapping->next;
    if (mapping->next)
        mapping->next->link = mapping->link;
    pthread_mutex_unlock(&mappings_lock);
    munmap(mapping->start, mapping->size);
}

bool file_map(Arena *arena, int descriptor, size_t size, File *file)
{
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED)
        return false;
    file->data = data;
    file->size = size;
    Mapping *mapping = NEW(arena, Mapping);
    pthread_mutex_lock(&mappings_lock);
    *mapping = (Mapping){mappings, &mappings, data, size};
    if (mappings)
        mappings->link = &mapping->next;
    mappings = mapping;
    pthread_mutex_unlock(&mappings_lock);
    arena_defer(arena, unmap, mapping);
    return true;
}

void file_let_go(const void *data, size_t size)
{
    pthread_mutex_lock(&mappings_lock);
    for (const Mapping *mapping = mappings; mapping; mapping = mapping->next) {
        size_t offset = (uintptr_t)data - (uintptr_t)mapping->start;
        if (offset < mapping->size && size <= mapping->size - offset) {
            size_t before = offset % (size_t)sysconf(_SC_PAGESIZE);
            madvise(mapping->start + offset - before, before + size, MADV_DONTNEED);
            break;
        }
    }
    pthread_mutex_unlock(&mappings_lock);
}

void file_copy_always(void)
{
    copies_all = true;
}

static bool copy_whole(Arena *arena, int descriptor, size_t size, File *file)
{
    uint8_t *data = arena_buffer(arena, size, &(Error){0});
    ssize_t got = data != NULL;
    for (size_t done = 0; got > 0 && done < size; done += (size_t)got)
        got = pread(descriptor, data + done, size - done, (off_t)done);
    *file = (File){file->name, data, size};
    return got > 0;
}

/* A small file is cheaper to copy than to map, since unmapping interrupts every other thread. */
static bool copy_or_map(Arena *arena, int descriptor, size_t size, File *file)
{
    return ((size <= LARGEST_COPIED || copies_all) && copy_whole(arena, descriptor, size, file)) ||
           (!copies_all && file_map(arena, descriptor, size, file));
}

static bool read_descriptor(Arena *arena, int descriptor, File *file, Error *error)
{
    struct stat status;
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
        lseek(descriptor, 0, SEEK_CUR) == 0 &&
        copy_or_map(arena, descriptor, (size_t)status.st_size, file))
        return true;
    Spool *spool = spool_new(arena, file->name);
    return spool_drain(spool, descriptor, error) && spool_finish(spool, file, error);
}

void file_defer_standard_input(bool (*fetch)(void *context, Error *error), void *context)
{
    fetch_input = fetch;
    fetch_context = context;
}

bool file_fetch_standard_input(Error *error)
{
    bool (*fetch)(void *, Error *) = fetch_input;
    if (!fetch)
        return true;
    fetch_input = NULL;
    return fetch(fetch_context, error);
}

bool file_read(Arena *arena, const char *path, File *file, Error *error)
{
    *file = (File){.name = text_equal(path, "-") ? "standard input" : text_copy(arena, path)};
    if ((text_equal(path, "-") || text_equal(path, "/dev/stdin")) &&
        !file_fetch_standard_input(error))
        return false;
    if (text_equal(path, "-"))
        return read_descriptor(arena, STDIN_FILENO, file, error);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return fail_errno(error, "cannot open %s", path);
    bool done = check_not_reserved(descriptor, path, error) &&
                read_descriptor(arena, descriptor, file, error);
    close(descriptor);
    return done;
}
