/* Reads UTF-8, Windows-1252 and UTF-16. */
#include "base/encoding.h"

#include "base/spool.h"

#include <string.h>

enum { REPLACEMENT = 0xFFFD, CUT_SHORT = -1 };

Encoding encoding_detect(const uint8_t *start, size_t size, size_t *mark_size)
{
    *mark_size = size >= 3 && memcmp(start, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    if (size >= 2 && (memcmp(start, "\xFF\xFE", 2) == 0 || memcmp(start, "\xFE\xFF", 2) == 0)) {
        *mark_size = 2;
        return start[0] == 0xFF ? ENCODING_UTF16_LITTLE : ENCODING_UTF16_BIG;
    }
    if (size >= 4 && start[0] && !start[1] && start[2] && !start[3])
        return ENCODING_UTF16_LITTLE;
    return size >= 4 && !start[0] && start[1] && !start[2] && start[3] ? ENCODING_UTF16_BIG
                                                                       : ENCODING_BYTES;
}

/* The length of the character that starts here; 0 if there is none; or CUT_SHORT. */
static int utf8_length(const uint8_t *bytes, size_t size)
{
    uint8_t lead = bytes[0];
    int length = lead < 0x80   ? 1
                 : lead < 0xC2 ? 0
                 : lead < 0xE0 ? 2
                 : lead < 0xF0 ? 3
                 : lead < 0xF5 ? 4
                               : 0;
    /* These bounds on the second byte rule out long forms, surrogates, and what is past U+10FFFF.
     */
    uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    for (int i = 1; i < length; i++, low = 0x80, high = 0xBF) {
        if ((size_t)i == size)
            return CUT_SHORT;
        if (bytes[i] < low || bytes[i] > high)
            return 0;
    }
    return length;
}

size_t utf8_span(const uint8_t *bytes, size_t size)
{
    size_t span = 0;
    for (int length; span < size; span += (size_t)length) {
        uint64_t word = UINT64_MAX;
        if (size - span >= sizeof word)
            memcpy(&word, bytes + span, sizeof word);
        length = word & UINT64_C(0x8080808080808080) ? utf8_length(bytes + span, size - span)
                                                     : (int)sizeof word;
        if (length <= 0)
            break;
    }
    return span;
}

uint32_t utf8_next(const uint8_t *text, size_t size, size_t *at)
{
    const uint8_t *bytes = text + *at;
    size_t length = bytes[0] < 0xC0 ? 1 : bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    if (bytes[0] < 0x80 || length > size - *at || utf8_span(bytes, length) != length) {
        ++*at;
        return bytes[0] < 0x80 ? bytes[0] : REPLACEMENT;
    }
    uint32_t character = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++)
        character = character << 6 | (bytes[i] & 0x3FU);
    *at += length;
    return character;
}

int utf8_put(uint32_t character, char *target)
{
    static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    int extra = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    for (int i = extra; i > 0; i--, character >>= 6)
        target[i] = (char)(0x80 | (character & 0x3F));
    target[0] = (char)(leads[extra] | character);
    return extra + 1;
}

static uint32_t from_windows(uint8_t byte)
{
    /* From 0xA0 on it is Latin-1. */
    static const uint16_t below[32] = {
        0x20AC, 0x81,   0x201A, 0x0192, 0x201E, 0x2026, 0x2020, 0x2021, 0x02C6, 0x2030, 0x0160,
        0x2039, 0x0152, 0x8D,   0x017D, 0x8F,   0x90,   0x2018, 0x2019, 0x201C, 0x201D, 0x2022,
        0x2013, 0x2014, 0x02DC, 0x2122, 0x0161, 0x203A, 0x0153, 0x9D,   0x017E, 0x0178,
    };
    return byte >= 0x80 && byte < 0xA0 ? below[byte - 0x80] : byte;
}

static Converted convert_bytes(const uint8_t *source, size_t size, bool is_last, char *target)
{
    Converted done = {0};
    while (done.read < size) {
        size_t span = utf8_span(source + done.read, size - done.read);
        memcpy(target + done.written, source + done.read, span);
        done = (Converted){done.read + span, done.written + span};
        if (done.read == size ||
            (!is_last && utf8_length(source + done.read, size - done.read) == CUT_SHORT))
            break;
        done.written += (size_t)utf8_put(from_windows(source[done.read++]), target + done.written);
    }
    return done;
}

static uint32_t unit_at(Encoding encoding, const uint8_t *bytes)
{
    bool is_big = encoding == ENCODING_UTF16_BIG;
    return (uint32_t)bytes[!is_big] << 8 | bytes[is_big];
}

Converted encoding_convert(Encoding encoding, const uint8_t *source, size_t size, bool is_last,
                           char *target)
{
    if (encoding == ENCODING_BYTES)
        return convert_bytes(source, size, is_last, target);
    Converted done = {0};
    for (size_t left, length; (left = size - done.read); done.read += length) {
        uint32_t character = left >= 2 ? unit_at(encoding, source + done.read) : REPLACEMENT;
        bool leads = (character & 0xFC00) == 0xD800;
        if (!is_last && left < (leads ? 4 : 2))
            break;
        uint32_t next = leads && left >= 4 ? unit_at(encoding, source + done.read + 2) : 0;
        bool is_pair = (next & 0xFC00) == 0xDC00;
        length = is_pair ? 4 : left < 2 ? 1 : 2;
        if (is_pair)
            character = 0x10000 + ((character & 0x3FF) << 10 | (next & 0x3FF));
        else if ((character & 0xF800) == 0xD800)
            character = REPLACEMENT;
        done.written += (size_t)utf8_put(character, target + done.written);
    }
    return done;
}

bool encoding_read(Arena *arena, const File *file, File *text, Error *error)
{
    enum { PIECE = 4096 };
    size_t mark_size;
    Encoding encoding = encoding_detect(file->data, file->size, &mark_size);
    File rest = *text = (File){file->name, file->data + mark_size, file->size - mark_size};
    if (encoding == ENCODING_BYTES && utf8_span(rest.data, rest.size) == rest.size)
        return true;
    Spool *spool = spool_new(arena, rest.name);
    char piece[PIECE * ENCODING_GROWTH];
    for (size_t at = 0; at < rest.size && !failed(error);) {
        bool is_last = rest.size - at <= PIECE;
        Converted done = encoding_convert(encoding, rest.data + at,
                                          is_last ? rest.size - at : PIECE, is_last, piece);
        spool_append(spool, piece, done.written, error);
        at += done.read;
    }
    return spool_finish(spool, text, error);
}
