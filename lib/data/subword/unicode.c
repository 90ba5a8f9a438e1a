/* Unicode's classes, lower case and normal forms, on utf8proc. */
#include "base/library.h"
#include "data/subword/work.h"

#include <string.h>
#include <utf8proc.h>

#define FUNCTIONS(X)         \
    X(utf8proc_get_property) \
    X(utf8proc_tolower) X(utf8proc_decompose_char) X(utf8proc_normalize_utf32)
LIBRARY(unicode, FUNCTIONS, "utf8proc", "libutf8proc.so.3", "libutf8proc.so.2");

enum { LONGEST_DECOMPOSITION = 18, DOTTED_CAPITAL_I = 0x130, DOT_ABOVE = 0x307 };

bool unicode_open(Error *error)
{
    return library_open(&unicode_library, error);
}

static bool is_among(uint32_t character, int first_category, int last_category)
{
    int category = unicode.utf8proc_get_property((int32_t)character)->category;
    return category >= first_category && category <= last_category;
}

bool unicode_is_space(uint32_t character)
{
    return (character >= '\t' && character <= '\r') || character == 0x85 ||
           is_among(character, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

/* Letters, marks, digits, and what joins them. */
bool unicode_is_of_word(uint32_t character)
{
    return is_among(character, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
           is_among(character, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PC) || character == 0x200C ||
           character == 0x200D;
}

void unicode_lower(Work *work, Span text, Growing *lowered)
{
    for (size_t at = 0; at < text.size;) {
        int32_t character = (int32_t)span_next(text, &at);
        growing_write_character(work, lowered, (uint32_t)unicode.utf8proc_tolower(character));
        if (character == DOTTED_CAPITAL_I) /* the one whose lower case is two characters */
            growing_write_character(work, lowered, DOT_ABOVE);
    }
}

static int combining_class(int32_t character)
{
    return unicode.utf8proc_get_property(character)->combining_class;
}

/* A counting sort of a run of marks by their classes. utf8proc's own takes quadratic time. */
static void sort_marks(Work *work, int32_t *marks, size_t count, Growing *spare)
{
    spare->size = 0;
    int32_t *sorted = growing_extend(work, spare, count * sizeof *marks);
    if (!sorted)
        return;
    size_t places[UINT8_MAX + 2] = {0};
    for (size_t i = 0; i < count; i++)
        places[combining_class(marks[i]) + 1]++;
    for (int i = 1; i < COUNT_OF(places); i++)
        places[i] += places[i - 1];
    for (size_t i = 0; i < count; i++)
        sorted[places[combining_class(marks[i])]++] = marks[i];
    memcpy(marks, sorted, count * sizeof *marks);
}

static void order_marks(Work *work, int32_t *characters, size_t count)
{
    Growing spare = {0};
    for (size_t start = 0, end = 0; start < count; start = ++end) {
        while (end < count && combining_class(characters[end]))
            end++;
        if (end - start > 1)
            sort_marks(work, characters + start, end - start, &spare);
    }
}

void unicode_normalize(Work *work, Span text, int form, Growing *normal)
{
    utf8proc_option_t options = UTF8PROC_STABLE | (form & FORM_COMPATIBLE ? UTF8PROC_COMPAT : 0) |
                                (form & FORM_COMPOSED ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE);
    Growing decomposed = {0};
    for (size_t at = 0; at < text.size;) {
        int32_t *room = growing_extend(work, &decomposed, LONGEST_DECOMPOSITION * sizeof *room);
        if (!room)
            return;
        int64_t count = unicode.utf8proc_decompose_char((int32_t)span_next(text, &at), room,
                                                        LONGEST_DECOMPOSITION, options, &(int){0});
        decomposed.size -= (size_t)(LONGEST_DECOMPOSITION - count) * sizeof *room;
    }
    int32_t *characters = (int32_t *)decomposed.data;
    if (!characters)
        return;
    int64_t count = (int64_t)(decomposed.size / sizeof *characters);
    order_marks(work, characters, (size_t)count);
    count = unicode.utf8proc_normalize_utf32(characters, count, options);
    for (int64_t i = 0; i < count; i++)
        growing_write_character(work, normal, (uint32_t)characters[i]);
}
