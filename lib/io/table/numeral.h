/* Numbers as people write them: 1.5e3, 1,5, 1 234.50, $12, 12%, (3). */
#pragma once

#include "base/arena.h"

/* Its value if the decimal mark is a point, and if it is a comma; NAN where it is no number so. The
 * other mark may group the thousands. */
typedef struct {
    double with_point, with_comma;
} Numeral;

/* The text must be followed by a NUL. No value is infinite. */
Numeral numeral_read(const char *text, size_t length);

/* A count with commas between its thousands; "?" for a NaN. */
const char *numeral_grouped(Arena *arena, double count);
/* "12.3 MB" */
const char *numeral_bytes(Arena *arena, size_t bytes);
