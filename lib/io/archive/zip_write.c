/* Writes zip archives whose entries are stored and aligned, so that readers can map them. */
#include "io/archive/zip.h"

#include "base/library.h"
#include "io/array/elements.h"

#include <string.h>
#include <zip.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(zip_close) X(zip_discard) X(zip_error_to_data) X(zip_file_add) X(zip_file_extra_field_set) \
    X(zip_file_set_dostime) X(zip_open_from_source) X(zip_set_file_compression) \
    X(zip_source_free) X(zip_source_function_create) X(zip_strerror)
/* clang-format on */
LIBRARY(libzip, FUNCTIONS, "libzip", LIBZIP_FILES);

enum {
    LOCAL_HEADER_SIZE = 30,
    FIELD_HEADER_SIZE = 4,
    ZIP64_FIELD_SIZE = 20,
    WINDOW_SIZE = 256 << 10,
};

typedef struct {
    const char *path;
    FILE *stream;
    Arena *scratch; /* holds the packed copy of the one tensor that is being written */
    Error *error;
    /* libzip writes 8 KB at a time, and goes back to complete each header. A stream would flush at
     * every seek, so the latest stretch of the file is kept here. */
    char *window;
    int64_t start, end, position; /* in the file */
} Writer;

typedef struct {
    Writer *writer;
    const ZipPart *part;
    File left[2]; /* what is still to come of the head, and of the elements */
} Feed;

/* The cause is in the writer's Error, so libzip needs to know only that there is one. */
static zip_int64_t serve_error(void *data, uint64_t size)
{
    return libzip.zip_error_to_data(&(zip_error_t){.zip_err = ZIP_ER_WRITE}, data, size);
}

static bool feed_open(Feed *feed)
{
    const ZipPart *part = feed->part;
    Writer *writer = feed->writer;
    if (writer->position % BUFFER_ALIGNMENT != 0)
        return fail(writer->error,
                    "cannot write %s: this libzip lays entries out in an unknown way",
                    writer->path);
    arena_clear(writer->scratch);
    feed->left[0] = part->head;
    return !part->tensor ||
           elements_pack(writer->scratch, part->tensor, part->dtype, &feed->left[1], writer->error);
}

static zip_int64_t feed_read(Feed *feed, void *data, uint64_t size)
{
    File *left = &feed->left[feed->left[0].size == 0];
    size = size < left->size ? size : left->size;
    if (size) {
        memcpy(data, left->data, size);
        left->data += size;
        left->size -= size;
    }
    return (zip_int64_t)size;
}

static zip_int64_t serve_part(void *feed, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    zip_stat_t *status = data;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
    case ZIP_SOURCE_STAT:
        status->size = status->comp_size = zip_part_size(((Feed *)feed)->part);
        status->valid |= ZIP_STAT_SIZE | ZIP_STAT_COMP_SIZE;
        return sizeof *status;
    case ZIP_SOURCE_OPEN:
        return feed_open(feed) ? 0 : -1;
    case ZIP_SOURCE_READ:
        return feed_read(feed, data, size);
    case ZIP_SOURCE_ERROR:
        return serve_error(data, size);
    default:
        return 0;
    }
}

/* Writes the window out, and opens an empty one at the position. */
static bool move_window(Writer *writer)
{
    size_t size = (size_t)(writer->end - writer->start);
    bool done = fseeko(writer->stream, writer->start, SEEK_SET) == 0 &&
                fwrite(writer->window, 1, size, writer->stream) == size;
    writer->start = writer->end = writer->position;
    return done || fail_errno(writer->error, "cannot write %s", writer->path);
}

static bool put(Writer *writer, const char *data, int64_t size)
{
    for (int64_t length; size > 0; data += length, size -= length) {
        int64_t at = writer->position;
        if ((at < writer->start || at > writer->end || at == writer->start + WINDOW_SIZE) &&
            !move_window(writer))
            return false;
        length = min_i64(size, writer->start + WINDOW_SIZE - at);
        memcpy(writer->window + (at - writer->start), data, (size_t)length);
        writer->position += length;
        writer->end = max_i64(writer->end, writer->position);
    }
    return true;
}

/* libzip's own file source would rename without syncing, so it is given our stream instead. To
 * read, that is an empty archive. */
static zip_int64_t serve_stream(void *context, void *data, zip_uint64_t size,
                                zip_source_cmd_t command)
{
    Writer *writer = context;
    const zip_source_args_seek_t *seek = data;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_WRITE:
        return put(writer, data, (int64_t)size) ? (zip_int64_t)size : -1;
    case ZIP_SOURCE_SEEK_WRITE:
        writer->position = seek->offset;
        return seek->whence == SEEK_SET ? 0 : -1;
    case ZIP_SOURCE_TELL_WRITE:
        return writer->position;
    case ZIP_SOURCE_COMMIT_WRITE:
        return move_window(writer) ? 0 : -1;
    case ZIP_SOURCE_ERROR:
        return serve_error(data, size);
    default:
        return 0;
    }
}

/* Adds an entry that will begin at `*offset`, and moves that past it. libzip aligns nothing, so the
 * size of its header is foreseen here, and checked in feed_open. */
static bool add_part(zip_t *archive, Feed *feed, uint64_t *offset)
{
    static const uint8_t zeros[BUFFER_ALIGNMENT];
    const char *name = feed->part->name;
    uint64_t size = zip_part_size(feed->part);
    *offset += LOCAL_HEADER_SIZE + strlen(name) + FIELD_HEADER_SIZE;
    *offset += size >= UINT32_MAX ? ZIP64_FIELD_SIZE : 0;
    uint16_t padding = (uint16_t)(-*offset % BUFFER_ALIGNMENT);
    *offset += padding + size;

    zip_source_t *source = libzip.zip_source_function_create(serve_part, feed, NULL);
    zip_int64_t added = source ? libzip.zip_file_add(archive, name, source, ZIP_FL_ENC_GUESS) : -1;
    if (added < 0) {
        libzip.zip_source_free(source);
        return false;
    }
    uint64_t index = (uint64_t)added;
    return libzip.zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
           libzip.zip_file_set_dostime(archive, index, ZIP_DOS_TIME, ZIP_DOS_DATE, 0) == 0 &&
           libzip.zip_file_extra_field_set(archive, index, ZIP_PADDING_FIELD, ZIP_EXTRA_FIELD_NEW,
                                           zeros, padding, ZIP_FL_LOCAL) == 0;
}

static bool write_archive(Arena *arena, Writer *writer, const ZipPart *parts, int count)
{
    if (count == 0) { /* libzip will not write an empty archive, which is only an end record */
        static const char end_record[22] = "PK\5\6";
        return put(writer, end_record, sizeof end_record) && move_window(writer);
    }
    zip_source_t *source = libzip.zip_source_function_create(serve_stream, writer, NULL);
    zip_t *archive = source ? libzip.zip_open_from_source(source, ZIP_TRUNCATE, NULL) : NULL;
    if (!archive) {
        libzip.zip_source_free(source);
        return fail(writer->error, "cannot write %s: out of memory", writer->path);
    }
    Feed *feeds = NEW_ARRAY(arena, Feed, count);
    uint64_t offset = 0;
    bool sound = true;
    for (int i = 0; sound && i < count; i++) {
        feeds[i] = (Feed){writer, &parts[i]};
        sound = add_part(archive, &feeds[i], &offset);
    }
    if (sound && libzip.zip_close(archive) == 0)
        return true;
    if (!failed(writer->error)) {
        fail(writer->error, "%s", libzip.zip_strerror(archive));
        error_blame_memory(writer->error);
        error_prefix(writer->error, "cannot write %s", writer->path);
    }
    libzip.zip_discard(archive);
    return false;
}

/* libzip goes back to complete each header, which a pipe does not allow. */
static bool write_through_spool(Arena *arena, Writer *writer, const ZipPart *parts, int count)
{
    FILE *target = writer->stream, *spool = writer->stream = tmpfile();
    if (!spool)
        return fail_errno(writer->error, "cannot make a temporary file for %s", writer->path);
    if (write_archive(arena, writer, parts, count)) {
        bool sound = fseeko(spool, 0, SEEK_SET) == 0;
        while (sound && !feof(spool)) {
            size_t size = fread(writer->window, 1, WINDOW_SIZE, spool);
            sound = !ferror(spool) && fwrite(writer->window, 1, size, target) == size;
        }
        if (!sound)
            fail_errno(writer->error, "cannot write %s", writer->path);
    }
    fclose(spool);
    return !failed(writer->error);
}

static bool write_output(Arena *arena, Output *output, const ZipPart *parts, int count,
                         Error *error)
{
    Writer writer = {output->path, output->stream, arena_adopt(arena, arena_new()), error,
                     arena_alloc(arena, WINDOW_SIZE)};
    return (output->temporary ? write_archive : write_through_spool)(arena, &writer, parts, count);
}

bool zip_write(const char *path, const ZipPart *parts, int count, Error *error)
{
    if (!library_open(&libzip_library, error))
        return false;
    Arena *arena = arena_new();
    Output *output = output_open(arena, path, error);
    bool done =
        output && write_output(arena, output, parts, count, error) && output_commit(output, error);
    arena_free(arena);
    return done;
}
