/* Text as people save it, turned into UTF-8. */
#pragma once

#include "base/file.h"

typedef enum {
    /* UTF-8, in which any byte that does not belong is taken for Windows-1252. So the two need not
     * be told apart beforehand, which a stream would not allow. */
    ENCODING_BYTES,
    ENCODING_UTF16_LITTLE,
    ENCODING_UTF16_BIG,
} Encoding;

/* By the byte order mark, whose length goes to `mark_size`; without one, UTF-16 is known by the
 * zeros in its first characters. Four bytes are enough. */
Encoding encoding_detect(const uint8_t *start, size_t size, size_t *mark_size);

/* How many of the first bytes are whole characters of UTF-8. */
size_t utf8_span(const uint8_t *bytes, size_t size);
/* Reads a character and moves past it. A byte that starts none gives U+FFFD. */
uint32_t utf8_next(const uint8_t *text, size_t size, size_t *at);
/* Writes one to four bytes, and gives their number. */
int utf8_put(uint32_t character, char *target);

enum { ENCODING_GROWTH = 3 }; /* the most bytes of UTF-8 for one of the source */

typedef struct {
    size_t read, written;
} Converted;

/* Converts a piece of a stream, past its mark. Unless it `is_last`, a character that is cut short
 * is left unread, to be given again with what follows. Half a surrogate pair becomes U+FFFD. */
Converted encoding_convert(Encoding encoding, const uint8_t *source, size_t size, bool is_last,
                           char *target);

/* A whole file in UTF-8, less its mark: the same bytes if they will do, and else a spool. */
bool encoding_read(Arena *arena, const File *file, File *text, Error *error);
