/* Reads zip archives in memory, leaving stored entries where they lie. */
#include "io/archive/zip.h"

#include "base/library.h"
#include "io/archive/crc32.h"
#include "io/archive/gzip.h"
#include "io/archive/inflation.h"
#include "io/bytes.h"

#include <string.h>
#include <zip.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(zip_discard) X(zip_error_fini) X(zip_error_to_data) X(zip_fclose) X(zip_fopen_index) \
    X(zip_fread) X(zip_get_name) X(zip_get_num_entries) X(zip_name_locate) \
    X(zip_open_from_source) X(zip_source_free) X(zip_source_function_create) \
    X(zip_source_seek_compute_offset) X(zip_stat_index)
/* clang-format on */
LIBRARY(libzip, FUNCTIONS, "libzip", LIBZIP_FILES);

struct ZipReader {
    File file;
    zip_t *archive;
    zip_error_t error;
    uint64_t position; /* where libzip reads next */
    uint64_t given;    /* the bytes of the entries so far, which may overlap in the archive */
};

bool is_zip(const File *file)
{
    /* An empty archive is only an end record. */
    return STARTS_WITH(file, "PK\3\4") || STARTS_WITH(file, "PK\5\6");
}

static zip_int64_t serve_read(ZipReader *reader, void *data, uint64_t size)
{
    uint64_t left = reader->file.size - reader->position;
    size = size < left ? size : left;
    memcpy(data, reader->file.data + reader->position, size);
    reader->position += size;
    return (zip_int64_t)size;
}

static zip_int64_t serve_seek(ZipReader *reader, void *request, uint64_t size)
{
    zip_int64_t position = libzip.zip_source_seek_compute_offset(
        reader->position, reader->file.size, request, size, &reader->error);
    if (position < 0)
        return -1;
    reader->position = (uint64_t)position;
    return 0;
}

/* libzip does not tell where an entry's data lies, but a source of our own sees where it reads. */
static zip_int64_t serve(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    ZipReader *reader = context;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_STAT:
        ((zip_stat_t *)data)->size = reader->file.size;
        ((zip_stat_t *)data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_READ:
        return serve_read(reader, data, size);
    case ZIP_SOURCE_SEEK:
        return serve_seek(reader, data, size);
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)reader->position;
    case ZIP_SOURCE_ERROR:
        return libzip.zip_error_to_data(&reader->error, data, size);
    default:
        return 0;
    }
}

static void close_archive(void *archive)
{
    libzip.zip_discard(archive);
}

ZipReader *zip_reader_open(Arena *arena, const File *file, Error *error)
{
    if (!library_open(&libzip_library, error))
        return NULL;
    ZipReader *reader = NEW(arena, ZipReader);
    reader->file = *file;
    zip_error_t cause = {0};
    zip_source_t *source = libzip.zip_source_function_create(serve, reader, &cause);
    reader->archive = source ? libzip.zip_open_from_source(source, ZIP_RDONLY, &cause) : NULL;
    libzip.zip_error_fini(&cause);
    if (!reader->archive) {
        libzip.zip_source_free(source);
        fail(error, "the zip archive is cut short or damaged; copy or save it again");
        error_blame_memory(error);
        return NULL;
    }
    arena_defer(arena, close_archive, reader->archive);
    return reader;
}

int64_t zip_reader_count(const ZipReader *reader)
{
    return libzip.zip_get_num_entries(reader->archive, 0);
}

const char *zip_reader_name(const ZipReader *reader, int64_t index)
{
    const char *name = libzip.zip_get_name(reader->archive, (uint64_t)index, 0);
    return name ? name : "";
}

int64_t zip_reader_find(const ZipReader *reader, const char *name)
{
    return libzip.zip_name_locate(reader->archive, name, 0);
}

static bool fail_damaged(const File *contents, Error *error)
{
    fail(error, "the entry %.200s is damaged; copy or save the file again", contents->name);
    return error_blame_memory(error);
}

static bool locate_stored(ZipReader *reader, zip_file_t *stream, File *contents)
{
    contents->data = reader->file.data;
    if (contents->size == 0)
        return true;
    uint8_t first;
    if (libzip.zip_fread(stream, &first, 1) != 1)
        return false;
    uint64_t start = reader->position - 1;
    contents->data += start;
    return contents->size <= reader->file.size - start;
}

static bool inflate_entry(Arena *arena, zip_file_t *stream, File *contents, Error *error)
{
    uint8_t *data = arena_buffer(arena, contents->size, error), beyond;
    contents->data = data;
    /* libzip compares the checksum only when it meets the end. */
    return data && libzip.zip_fread(stream, data, contents->size) == (zip_int64_t)contents->size &&
           libzip.zip_fread(stream, &beyond, 1) == 0;
}

bool zip_reader_get(Arena *arena, ZipReader *reader, int64_t index, ZipEntry *entry, Error *error)
{
    File *contents = &entry->contents;
    *entry = (ZipEntry){{.name = zip_reader_name(reader, index)}};
    zip_stat_t status;
    if (libzip.zip_stat_index(reader->archive, (uint64_t)index, 0, &status) != 0)
        return fail_damaged(contents, error);
    bool stored = status.comp_method == ZIP_CM_STORE;
    if (status.encryption_method != ZIP_EM_NONE ||
        !(stored || status.comp_method == ZIP_CM_DEFLATE))
        return fail(error, "the entry %.200s is encrypted or oddly compressed; zip it plainly",
                    contents->name);
    if (status.comp_size > reader->file.size ||
        (stored ? status.size != status.comp_size : status.size > status.comp_size * MAX_INFLATION))
        return fail_damaged(contents, error);

    reader->given += status.size;
    if (!inflation_check(INFLATION_ZIP, reader->file.size, reader->given, error))
        return false;

    contents->size = status.size;
    entry->checksum = stored ? status.crc : 0;
    zip_file_t *stream =
        libzip.zip_fopen_index(reader->archive, (uint64_t)index, stored ? ZIP_FL_COMPRESSED : 0);
    if (!stream)
        return fail_damaged(contents, error);
    bool sound = stored ? locate_stored(reader, stream, contents)
                        : inflate_entry(arena, stream, contents, error);
    libzip.zip_fclose(stream);
    return sound || fail_damaged(contents, error);
}

bool zip_entry_verify(const ZipEntry *entry, Error *error)
{
    /* torch.save leaves zeros when it is told to compute no checksums. */
    const File *contents = &entry->contents;
    if (entry->checksum && crc32_of(contents->data, contents->size) != entry->checksum)
        return fail(error, "the entry %.200s fails its checksum; copy or save the file again",
                    contents->name);
    return true;
}
