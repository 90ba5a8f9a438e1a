/* Keeps blobs, snapshots and refs, beside other processes that do the same. */
#include "pull/cache.h"

#include "base/library.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <nettle/nettle-meta.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FUNCTIONS(X) X(nettle_lookup_hash)
LIBRARY(nettle, FUNCTIONS, "Nettle", "libnettle.so.8");

enum { HASHED_AT_ONCE = 1 << 20 };

Cache cache_of_model(Job *job, const char *root, const char *name)
{
    const char *slash = strchr(name, '/');
    const char *folder =
        text_format(job->arena, "models--%.*s--%s", (int)(slash - name), name, slash + 1);
    return (Cache){job, path_join(job->arena, root, folder),
                   text_format(job->arena, "%s/.locks/%s", root, folder)};
}

static const char *place(const Cache *cache, const char *kind, const char *name)
{
    return text_format(cache->job->arena, "%s/%s/%s", cache->folder, kind, name);
}

static bool make_way_for(const Cache *cache, const char *path)
{
    return path_make_folders(path_folder(cache->job->arena, path), cache->job->error);
}

/* ---- Refs ---- */

const char *cache_recall(const Cache *cache, const char *revision)
{
    if (is_hash(revision, SHA1_DIGITS))
        return revision;
    const char *path = place(cache, "refs", revision);
    File file;
    if (!path_is_file(path) || !file_read(cache->job->arena, path, &file, &(Error){0}) ||
        file.size < SHA1_DIGITS)
        return NULL;
    const char *commit = text_slice(cache->job->arena, (const char *)file.data, SHA1_DIGITS);
    return is_hash(commit, SHA1_DIGITS) ? commit : NULL;
}

bool cache_remember(const Cache *cache, const char *revision, const char *commit)
{
    const char *known = cache_recall(cache, revision), *path = place(cache, "refs", revision);
    return (known && text_equal(known, commit)) ||
           (make_way_for(cache, path) && file_write(path, commit, SHA1_DIGITS, cache->job->error));
}

/* ---- Snapshots ---- */

const char *cache_snapshot(const Cache *cache, const char *commit)
{
    return place(cache, "snapshots", commit);
}

Listing cache_list(const Cache *cache, const char *commit)
{
    Arena *arena = cache->job->arena;
    char *roots[] = {text_copy(arena, cache_snapshot(cache, commit)), NULL};
    Listing listing = {0};
    FTS *walk = fts_open(roots, FTS_LOGICAL, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F && entry->fts_level > 0)
            LIST_PUSH(arena, &listing,
                      (HubFile){text_copy(arena, entry->fts_path + strlen(roots[0]) + 1)});
    if (walk)
        fts_close(walk);
    return listing;
}

static bool has_size(const char *path, int64_t size)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == size;
}

/* A file system with no links gets a copy. */
bool cache_link(const Cache *cache, const char *commit, const HubFile *file)
{
    Job *job = cache->job;
    const char *path = path_join(job->arena, cache_snapshot(cache, commit), file->path);
    if (has_size(path, file->size))
        return true;
    Text target = {.arena = job->arena};
    for (const char *slash = file->path; (slash = strchr(slash, '/')); slash++)
        text_append(&target, "../");
    text_append(&target, "../../blobs/%s", file->hash);
    if (!make_way_for(cache, path))
        return false;
    if (symlink(target.data, path) == 0 || has_size(path, file->size))
        return true;
    unlink(path);
    return symlink(target.data, path) == 0 ||
           file_copy(place(cache, "blobs", file->hash), path, job->error);
}

/* ---- Blobs ---- */

/* A descriptor to close, or -1 on error. A file system that has no locks goes without, since a
 * blob is checked anyway. */
static int lock(const Cache *cache, const HubFile *file)
{
    Job *job = cache->job;
    const char *path = text_format(job->arena, "%s/%s.lock", cache->locks, file->hash);
    while (make_way_for(cache, path)) {
        int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (descriptor < 0) {
            fail_errno(job->error, "cannot lock %s", path);
            break;
        }
        if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
            job_tell(job, MESSAGE_NOTICE, "waiting for another process to fetch %s", file->path);
            while (flock(descriptor, LOCK_EX) != 0 && errno == EINTR)
                continue;
        }
        /* Python's filelock may remove the file as it lets go. */
        struct stat status;
        if (fstat(descriptor, &status) != 0 || status.st_nlink > 0)
            return descriptor;
        close(descriptor);
    }
    return -1;
}

/* Git hashes a header before the contents. */
static bool matches_hash(Arena *arena, int descriptor, const HubFile *file)
{
    bool is_large = strlen(file->hash) == SHA256_DIGITS;
    const struct nettle_hash *hash = nettle.nettle_lookup_hash(is_large ? "sha256" : "sha1");
    void *state = arena_alloc(arena, hash->context_size);
    hash->init(state);
    const char *header = text_format(arena, "blob %" PRId64, file->size);
    hash->update(state, is_large ? 0 : strlen(header) + 1, (const uint8_t *)header);
    uint8_t *bytes = arena_alloc(arena, HASHED_AT_ONCE);
    ssize_t count;
    for (off_t at = 0; (count = pread(descriptor, bytes, HASHED_AT_ONCE, at)) > 0; at += count)
        hash->update(state, (size_t)count, bytes);
    hash->digest(state, hash->digest_size, bytes);
    Text digits = {.arena = arena};
    for (unsigned i = 0; i < hash->digest_size; i++)
        text_append(&digits, "%02x", bytes[i]);
    return text_equal(text_string(&digits), file->hash);
}

/* What an earlier process left may be the fault, so a mismatch gets one more try from the start. */
static bool fill_soundly(Job *job, const HubFile *file, int descriptor, Filler *fill, void *context)
{
    for (int tries = 0; tries < 2; tries++) {
        if (lseek(descriptor, 0, SEEK_END) < file->size && !fill(file, descriptor, context))
            return false;
        Arena *scratch = arena_new();
        bool matches = matches_hash(scratch, descriptor, file);
        arena_free(scratch);
        if (matches)
            return true;
        if (ftruncate(descriptor, 0) != 0)
            return fail_errno(job->error, "cannot store %s", file->path);
    }
    return fail(job->error,
                "%s has twice arrived with the wrong checksum; check HF_ENDPOINT and "
                "any proxy, and try again",
                file->path);
}

static bool write_blob(Job *job, const char *blob, const HubFile *file, Filler *fill, void *context)
{
    const char *part = text_format(job->arena, "%s.incomplete", blob);
    int descriptor = open(part, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor < 0)
        return fail_errno(job->error, "cannot write %s", part);
    if (fill_soundly(job, file, descriptor, fill, context) &&
        (fsync(descriptor) != 0 || rename(part, blob) != 0))
        fail_errno(job->error, "cannot write %s", blob);
    if (failed(job->error) && has_size(part, 0))
        unlink(part);
    close(descriptor);
    return !failed(job->error);
}

bool cache_obtain(const Cache *cache, const HubFile *file, Filler *fill, void *context)
{
    Job *job = cache->job;
    const char *blob = place(cache, "blobs", file->hash);
    if (has_size(blob, file->size))
        return true;
    if (!library_open(&nettle_library, job->error) || !make_way_for(cache, blob))
        return false;
    int held = lock(cache, file);
    if (held < 0)
        return false;
    bool done = has_size(blob, file->size) || write_blob(job, blob, file, fill, context);
    close(held);
    return done;
}
