/* Names and words, less what typing them again may change: letter case, the accents of Western
 * Europe, and underscores, line breaks or no-break spaces for spaces. */
#pragma once

#include "base/common.h"

/* Writes no more bytes than the text has, and a NUL. */
void fold_text(const char *text, char *folded);
bool folded_equal(const char *a, const char *b);
/* As strcmp does, but runs of digits go by their value, so x2 comes before X10. */
int folded_compare(const char *a, const char *b);
