/* Reads a JSON array of strings, for libtch-mobile's sake without Jansson. */
#pragma once

#include "base/text.h"

/* Appends them, in UTF-8. False if the text is anything else, or a string holds a NUL. */
bool json_strings_read(Arena *arena, const char *text, Words *strings);
