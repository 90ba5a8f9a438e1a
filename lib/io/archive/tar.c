/* Reads tar archives with libarchive. */
#include "io/archive/tar.h"

#include "base/library.h"
#include "io/archive/inflation.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(archive_entry_filetype) X(archive_entry_pathname) X(archive_entry_size) \
    X(archive_entry_sparse_count) X(archive_error_string) X(archive_filter_bytes) \
    X(archive_filter_code) X(archive_read_data) X(archive_read_free) X(archive_read_new) \
    X(archive_read_next_header) X(archive_read_open_filename) \
    X(archive_read_support_filter_bzip2) X(archive_read_support_filter_gzip) \
    X(archive_read_support_filter_xz) X(archive_read_support_filter_zstd) \
    X(archive_read_support_format_tar)
/* clang-format on */
LIBRARY(libarchive, FUNCTIONS, "libarchive", "libarchive.so.13");

enum { BLOCK_SIZE = 16 << 10, HEADER_SIZE = 512 };

struct Tar {
    struct archive *archive;
    const char *path;
    Error *error;
    int64_t size;       /* of the file; 0 for a pipe */
    int64_t plain_size; /* of a file that is not compressed; else 0 */
    uint64_t unpacked;  /* the sizes of the members so far, with their headers */
};

static void release(void *archive)
{
    libarchive.archive_read_free(archive);
}

static bool fail_damaged(const Tar *tar)
{
    const char *cause = libarchive.archive_error_string(tar->archive);
    fail(tar->error, "%s is damaged or is not a tar archive (%s); copy or pack it again", tar->path,
         cause ? cause : "it is cut short");
    return error_blame_memory(tar->error);
}

Tar *tar_open(Arena *arena, const char *path, Error *error)
{
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0) {
        fail_errno(error, "cannot open %s", path);
        return NULL;
    }
    if (!library_open(&libarchive_library, error))
        return NULL;
    struct archive *archive = libarchive.archive_read_new();
    if (!archive) {
        fail(error, "cannot read %s: out of memory", path);
        return NULL;
    }
    arena_defer(arena, release, archive);
    libarchive.archive_read_support_format_tar(archive);
    libarchive.archive_read_support_filter_bzip2(archive);
    libarchive.archive_read_support_filter_gzip(archive);
    libarchive.archive_read_support_filter_xz(archive);
    libarchive.archive_read_support_filter_zstd(archive);
    Tar *tar = arena_copy(arena, &(Tar){archive, path, error, status.st_size}, sizeof *tar);
    if (libarchive.archive_read_open_filename(archive, path, BLOCK_SIZE) != ARCHIVE_OK) {
        fail_damaged(tar);
        return NULL;
    }
    if (S_ISREG(status.st_mode) &&
        libarchive.archive_filter_code(archive, 0) == ARCHIVE_FILTER_NONE)
        tar->plain_size = status.st_size;
    return tar;
}

/* Even a member that is passed over has to be unpacked. */
static bool count_member(Tar *tar, int64_t size)
{
    int64_t packed = max_i64(tar->size, libarchive.archive_filter_bytes(tar->archive, -1));
    tar->unpacked += HEADER_SIZE + (uint64_t)max_i64(size, 0);
    return inflation_check(INFLATION_STREAM, (uint64_t)packed, tar->unpacked, tar->error) ||
           error_prefix(tar->error, "%s", tar->path);
}

bool tar_next(Tar *tar, TarMember *member)
{
    struct archive_entry *entry;
    do {
        /* It warns of a name that the locale cannot spell, and then gives the stored bytes. */
        int status = libarchive.archive_read_next_header(tar->archive, &entry);
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return status != ARCHIVE_EOF && fail_damaged(tar);
        if (!count_member(tar, libarchive.archive_entry_size(entry)))
            return false;
    } while (libarchive.archive_entry_filetype(entry) != AE_IFREG);
    int64_t size = libarchive.archive_entry_size(entry);
    bool lies_plain = tar->plain_size && libarchive.archive_entry_sparse_count(entry) == 0;
    *member = (TarMember){libarchive.archive_entry_pathname(entry), (size_t)size,
                          lies_plain ? libarchive.archive_filter_bytes(tar->archive, 0) : -1};
    return (member->name && size >= 0 &&
            (!lies_plain || size <= tar->plain_size - member->offset)) ||
           fail_damaged(tar);
}

bool tar_read(Tar *tar, Arena *arena, const TarMember *member, File *file)
{
    uint8_t *bytes = arena_buffer(arena, member->size, tar->error);
    *file = (File){member->name, bytes, member->size};
    return bytes && ((size_t)libarchive.archive_read_data(tar->archive, bytes, member->size) ==
                         member->size ||
                     fail_damaged(tar));
}

bool tar_read_at(Arena *arena, const char *path, const TarMember *member, File *file, Error *error)
{
    uint8_t *bytes = arena_buffer(arena, member->size, error);
    if (!bytes)
        return false;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return fail_errno(error, "cannot open %s", path);
    ssize_t got = TEMP_FAILURE_RETRY(pread(descriptor, bytes, member->size, member->offset));
    if (got < 0)
        fail_errno(error, "cannot read %s", path);
    else if ((size_t)got < member->size)
        fail(error, "%s has shrunk since it was opened", path);
    close(descriptor);
    *file = (File){member->name, bytes, member->size};
    return !failed(error);
}
