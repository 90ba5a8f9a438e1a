/* Inflates gzip files with zlib. */
#include "io/archive/gzip.h"

#include "io/archive/inflation.h"
#include "io/bytes.h"

#include <limits.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_WINDOW_BITS = 16 + MAX_WBITS, SIZE_FIELD = 4, PIECE = 16 << 20 };

/* A buffer with an arena to itself, so that growing it frees the old one. */
typedef struct {
    Arena *arena;
    uint8_t *data;
    size_t size, capacity;
} Buffer;

bool is_gzip(const File *file)
{
    return file->size >= SIZE_FIELD && STARTS_WITH(file, "\x1f\x8b\x08");
}

static bool reserve(Buffer *buffer, size_t capacity, Error *error)
{
    Buffer old = *buffer;
    Arena *arena = arena_new();
    *buffer = (Buffer){arena, arena_buffer(arena, capacity, error), old.size, capacity};
    if (buffer->data && old.size)
        memcpy(buffer->data, old.data, old.size);
    arena_free(old.arena);
    return buffer->data;
}

/* A file ends with the size of its last member, modulo 4 GiB. Usually that is the whole size. */
static size_t likely_size(const File *file)
{
    int64_t claimed = (int64_t)load_little(file->data + file->size - SIZE_FIELD, SIZE_FIELD);
    return (size_t)min_i64(claimed, (int64_t)file->size * MAX_INFLATION);
}

static bool inflate_member(z_stream *stream, const File *file, Buffer *buffer, Error *error)
{
    const uint8_t *end = file->data + file->size;
    inflateReset(stream);
    for (int status = Z_OK; status != Z_STREAM_END;) {
        if (buffer->size == buffer->capacity && !reserve(buffer, 2 * buffer->capacity, error))
            return false;
        stream->avail_in = (uInt)min_i64(end - stream->next_in, UINT_MAX);
        stream->next_out = buffer->data + buffer->size;
        stream->avail_out = (uInt)min_i64((int64_t)(buffer->capacity - buffer->size), PIECE);
        status = inflate(stream, Z_NO_FLUSH);
        buffer->size = (size_t)(stream->next_out - buffer->data);
        if (status == Z_MEM_ERROR)
            return fail_memory(error, 1 << MAX_WBITS);
        if (status == Z_BUF_ERROR)
            return fail(error, "the gzip data is cut short; fetch the file again");
        if (status != Z_OK && status != Z_STREAM_END)
            return fail(error, "the gzip data is damaged (%s); fetch the file again",
                        stream->msg ? stream->msg : zError(status));
        if (!inflation_check(INFLATION_STREAM, (uint64_t)(stream->next_in - file->data),
                             buffer->size, error))
            return false;
    }
    return true;
}

bool gzip_read(Arena *arena, const File *file, File *plain, Error *error)
{
    if (!is_gzip(file))
        return fail(error, "%s: this is not a gzip file", file->name);
    z_stream stream = {.next_in = file->data};
    if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
        return fail(error, "%s: out of memory", file->name);

    const uint8_t *end = file->data + file->size;
    Buffer buffer = {0};
    bool sound = reserve(&buffer, likely_size(file) + 1, error);
    while (sound && stream.next_in < end) {
        sound = inflate_member(&stream, file, &buffer, error);
        while (stream.next_in < end && *stream.next_in == 0) /* tapes and tar pad with zeros */
            stream.next_in++;
    }
    inflateEnd(&stream);
    arena_adopt(arena, buffer.arena);
    *plain = (File){file->name, buffer.data, buffer.size};
    return sound || error_prefix(error, "%s", file->name);
}
