/* Reads a stream without waiting for more than is needed. */
#include "model/predict/lines.h"

#include "base/encoding.h"
#include "base/spool.h"
#include "base/text.h"
#include "io/bytes.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum { PIECE_SIZE = 64 << 10, TELLING_SIZE = 16 };

static bool is_ready(int descriptor, int milliseconds)
{
    return poll(&(struct pollfd){descriptor, POLLIN}, 1, milliseconds) > 0;
}

/* Waits for some bytes, and adds their number to `size`; at the end, closes the stream. */
static bool read_more(Stream *stream, uint8_t *piece, size_t *size, Error *error)
{
    ssize_t got;
    do
        got = read(stream->descriptor, piece + *size, PIECE_SIZE - *size);
    while (got < 0 && (errno == EINTR || (errno == EAGAIN && is_ready(stream->descriptor, -1))));
    if (got < 0)
        return fail_errno(error, "cannot read %s", stream->arrived.name);
    *size += (size_t)got;
    stream->descriptor = got ? stream->descriptor : -1;
    return true;
}

bool stream_open_standard(Arena *arena, Stream *stream, Error *error)
{
    uint8_t *piece = arena_alloc(arena, PIECE_SIZE);
    *stream = (Stream){{"standard input", piece}, STDIN_FILENO};
    if (!file_fetch_standard_input(error))
        return false;
    size_t *size = &stream->arrived.size;
    while (stream->descriptor >= 0 && *size < TELLING_SIZE && !memchr(piece, '\n', *size))
        if (!read_more(stream, piece, size, error))
            return false;
    return true;
}

bool stream_is_binary(const Stream *stream)
{
    const File *start = &stream->arrived;
    if (encoding_detect(start->data, start->size, &(size_t){0}) != ENCODING_BYTES)
        return false;
    return STARTS_WITH(start, "\x89PNG") || memchr(start->data, 0, start->size);
}

bool stream_as_file(Arena *arena, const Stream *stream, File *file, Error *error)
{
    const File *start = &stream->arrived;
    if (stream->descriptor == STDIN_FILENO &&
        lseek(STDIN_FILENO, -(off_t)start->size, SEEK_CUR) >= 0)
        return file_read(arena, "-", file, error);
    Spool *spool = spool_new(arena, start->name);
    return spool_append(spool, start->data, start->size, error) &&
           (stream->descriptor < 0 || spool_drain(spool, stream->descriptor, error)) &&
           spool_finish(spool, file, error);
}

typedef struct {
    Stream rest;
    const LineTaker *taker;
    Error *error;
    Encoding encoding;
    Text line; /* as far as it has come */
    size_t size;
    uint8_t piece[PIECE_SIZE];
    char converted[PIECE_SIZE * ENCODING_GROWTH];
} Lines;

static bool fill_piece(Lines *lines)
{
    Stream *rest = &lines->rest;
    if (rest->arrived.size == 0)
        return (is_ready(rest->descriptor, 0) || lines->taker->pause(lines->taker->context)) &&
               read_more(rest, lines->piece, &lines->size, lines->error);
    size_t size = (size_t)min_i64((int64_t)rest->arrived.size, PIECE_SIZE - (int64_t)lines->size);
    memcpy(lines->piece + lines->size, rest->arrived.data, size);
    lines->size += size;
    rest->arrived = file_from(&rest->arrived, size);
    return true;
}

static bool end_line(Lines *lines)
{
    size_t length = lines->line.length;
    while (length && lines->line.data[length - 1] == '\r')
        length--;
    lines->line.data[length] = '\0';
    lines->line.length = 0;
    return lines->taker->take(lines->taker->context, lines->line.data, length);
}

static bool split(Lines *lines, const char *text, size_t size)
{
    const LineTaker *taker = lines->taker;
    for (const char *end = text + size, *newline; text < end; text = newline ? newline + 1 : end) {
        newline = memchr(text, '\n', (size_t)(end - text));
        text_append_bytes(&lines->line, text, (size_t)((newline ? newline : end) - text));
        if (lines->line.length > taker->longest)
            return taker->pause(taker->context) && fail(lines->error, "%s has a line too long %s",
                                                        lines->rest.arrived.name, taker->cure);
        if (newline && !end_line(lines))
            return false;
    }
    return true;
}

static bool has_more(const Lines *lines)
{
    return lines->rest.arrived.size || lines->rest.descriptor >= 0;
}

/* What is left of the piece afterwards is the start of a character. */
static bool use_piece(Lines *lines)
{
    bool is_raw = lines->encoding == ENCODING_BYTES && lines->taker->keeps_bytes;
    Converted done = is_raw ? (Converted){lines->size, lines->size}
                            : encoding_convert(lines->encoding, lines->piece, lines->size,
                                               !has_more(lines), lines->converted);
    if (!split(lines, is_raw ? (char *)lines->piece : lines->converted, done.written))
        return false;
    lines->size -= done.read;
    memmove(lines->piece, lines->piece + done.read, lines->size);
    return true;
}

bool lines_read(const Stream *stream, const LineTaker *taker, Error *error)
{
    Arena *arena = arena_new();
    Lines *lines = NEW(arena, Lines);
    size_t mark;
    lines->encoding = encoding_detect(stream->arrived.data, stream->arrived.size, &mark);
    lines->rest = (Stream){file_from(&stream->arrived, mark), stream->descriptor};
    lines->taker = taker;
    lines->error = error;
    lines->line.arena = arena;
    bool going = true;
    while (going && has_more(lines))
        going = fill_piece(lines) && use_piece(lines);
    going = going && (lines->line.length == 0 || end_line(lines));
    arena_free(arena);
    return going;
}
