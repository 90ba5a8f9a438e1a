/* Writes files under temporary names, and renames them into place. */
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *_Atomic temporaries[16];
static atomic_bool is_abandoned;
static atomic_int makers; /* the threads that are making a temporary file */
static _Thread_local atomic_bool is_maker;

/* Swaps one entry of the list of temporary files; NULL is a vacant entry. */
static void relist(const char *old, const char *new)
{
    for (int i = 0; i < COUNT_OF(temporaries); i++) {
        const char *expected = old;
        if (atomic_compare_exchange_strong(&temporaries[i], &expected, new))
            return;
    }
}

/* Another thread may be about to make a file, which nobody would remove. */
void outputs_abandon(void)
{
    is_abandoned = true;
    while (makers > is_maker)
        sched_yield();
    for (int i = 0; i < COUNT_OF(temporaries); i++) {
        const char *path = temporaries[i];
        if (path)
            unlink(path);
    }
}

static void discard(void *resource)
{
    Output *output = resource;
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    if (output->temporary) {
        unlink(output->temporary);
        relist(output->temporary, NULL);
    }
}

bool output_is_part_of(const char *name, const char *whole)
{
    size_t length = strlen(whole);
    if (name[0] != '.' || strncmp(name + 1, whole, length) != 0 || name[length + 1] != '.')
        return false;
    const char *id = name + length + 2;
    return text_equal(id + strspn(id, "0123456789"), ".part");
}

static Output *output_new(Arena *arena, const char *path)
{
    Output *output = NEW(arena, Output);
    output->path = text_copy(arena, path);
    arena_defer(arena, discard, output);
    return output;
}

/* Makes the temporary file: a link to `source`, or else an empty one, whose stream it opens. */
static bool make_temporary(Output *output, const char *source)
{
    unlink(output->temporary); /* a dead process may have left it */
    relist(NULL, output->temporary);
    is_maker = true;
    makers++;
    int result = -1;
    if (is_abandoned)
        errno = ECANCELED;
    else if (source)
        result = link(source, output->temporary);
    else
        result = open(output->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    makers--;
    is_maker = false;
    if (result < 0 || source)
        return result >= 0;
    output->stream = fdopen(result, "w+");
    if (!output->stream)
        close(result);
    return output->stream;
}

static Output *name_temporary(Arena *arena, Output *output)
{
    /* Replace what a symbolic link points to, not the link. */
    output->destination = path_absolute(arena, output->path);
    output->temporary =
        text_format(arena, "%s/.%.200s.%d.part", path_folder(arena, output->destination),
                    path_name(output->destination), (int)getpid());
    return output;
}

Output *output_open(Arena *arena, const char *path, Error *error)
{
    bool is_standard = text_equal(path, "-");
    Output *output = output_new(arena, is_standard ? "standard output" : path);
    struct stat status;
    if (is_standard)
        output->stream = stdout;
    else if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        output->stream = fopen(path, "we");
    else
        make_temporary(name_temporary(arena, output), NULL);
    return output->stream || fail_errno(error, "cannot write %s", path) ? output : NULL;
}

Output *output_open_as(Arena *arena, const char *path, const char *temporary, Error *error)
{
    Output *output = output_new(arena, path);
    output->destination = output->path;
    output->temporary = text_copy(arena, temporary);
    return make_temporary(output, NULL) || fail_errno(error, "cannot write %s", path) ? output
                                                                                      : NULL;
}

Output *output_continue(Arena *arena, const char *path, size_t size, Error *error)
{
    Output *output = output_new(arena, path);
    output->stream = fopen(path, "ae");
    bool is_ready = output->stream && ftruncate(fileno(output->stream), (off_t)size) == 0 &&
                    fseek(output->stream, 0, SEEK_END) == 0;
    return is_ready || fail_errno(error, "cannot write %s", path) ? output : NULL;
}

/* Makes a rename durable. Some file systems cannot sync a folder, and need not. */
static void sync_folder_of(const char *path)
{
    Arena *arena = arena_new();
    int folder = open(path_folder(arena, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    arena_free(arena);
}

/* Checks every write so far, and has the contents reach the disk. */
static bool settle(Output *output, Error *error)
{
    FILE *stream = output->stream; /* a link has none */
    bool syncs = output->temporary && !output->skips_sync;
    if (stream && (fflush(stream) || ferror(stream) || (syncs && fsync(fileno(stream)))))
        return fail_errno(error, "cannot write %s", output->path);
    return true;
}

static bool put_in_place(Output *output, Error *error)
{
    if (!output->temporary)
        return true;
    if (rename(output->temporary, output->destination))
        return fail_errno(error, "cannot write %s", output->path);
    relist(output->temporary, NULL);
    output->temporary = NULL;
    if (!output->skips_sync)
        sync_folder_of(output->destination);
    return true;
}

bool output_commit(Output *output, Error *error)
{
    return settle(output, error) && put_in_place(output, error);
}

bool output_commit_pair(Output *output, Output *companion, Error *error)
{
    if (!settle(companion, error) || !settle(output, error))
        return false;
    /* No call replaces two files at once, and the old one would misread the new companion. */
    if (path_exists(companion->destination) && unlink(output->destination) && errno != ENOENT)
        return fail_errno(error, "cannot write %s", output->path);
    if (!put_in_place(companion, error))
        return false;
    if (!put_in_place(output, error))
        unlink(companion->destination);
    return !failed(error);
}

bool file_write(const char *path, const void *data, size_t size, Error *error)
{
    Arena *arena = arena_new();
    Output *output = output_open(arena, path, error);
    if (output && size)
        fwrite(data, 1, size, output->stream);
    bool done = output && output_commit(output, error);
    arena_free(arena);
    return done;
}

/* The kernel can often share the blocks, and else copies them itself. */
static size_t copy_in_kernel(const char *source, size_t size, FILE *target)
{
    int descriptor = open(source, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return 0;
    size_t copied = 0;
    for (ssize_t got = 1; got > 0 && copied < size; copied += (size_t)max_i64(got, 0))
        got = copy_file_range(descriptor, NULL, fileno(target), NULL, size - copied, 0);
    close(descriptor);
    return copied;
}

static Output *open_copy(Arena *arena, const char *source, const char *path, Error *error)
{
    File file;
    Output *output =
        file_read(arena, source, &file, error) ? output_open(arena, path, error) : NULL;
    if (output) {
        size_t copied = copy_in_kernel(source, file.size, output->stream);
        fwrite(file.data + copied, 1, file.size - copied, output->stream);
    }
    return output;
}

bool file_copy(const char *source, const char *path, Error *error)
{
    Arena *arena = arena_new();
    Output *output = open_copy(arena, source, path, error);
    bool done = output && output_commit(output, error);
    arena_free(arena);
    return done;
}

Output *file_hold(Arena *arena, const char *source, const char *path, Error *error)
{
    Output *output = output_new(arena, path);
    return make_temporary(name_temporary(arena, output), path_absolute(arena, source))
               ? output
               : open_copy(arena, source, path, error);
}
