/* Reads numbers, whatever their decimal mark, grouping and unit; and spells counts. */
#include "io/table/numeral.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DIGITS = 19, MAX_LENGTH = 400, GROUP = 3 };

static const char *const currencies[] = {"$", "€", "£", "¥", "₹", NULL};
static const char *const minuses[] = {"-", "−", "–", NULL};
static const char *const spaces[] = {" ", "\u00A0", "\u202F", "\u2009", NULL};
static const char *const apostrophes[] = {"'", "’", NULL};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static const char *take_digits(const char *at, uint64_t *value)
{
    for (; is_digit(*at); at++)
        *value = *value * 10 + (uint64_t)(*at - '0');
    return at;
}

/* A decimal number as C writes it; else NAN. It is strtod's to within two ulps, and much faster. */
static double read_plain(const char *text, const char *end)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                                    1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};
    uint64_t mantissa = 0, exponent = 0;
    const char *start = text + (*text == '-' || *text == '+');
    const char *point = take_digits(start, &mantissa), *fraction = point + (*point == '.');
    const char *at = take_digits(fraction, &mantissa);
    ptrdiff_t decimals = at - fraction, digits = point - start + decimals;
    if (digits == 0)
        return NAN;
    if (at == end && digits <= MAX_DIGITS)
        return (*text == '-' ? -1 : 1) * (double)mantissa / powers[decimals];
    if (*at == 'e' || *at == 'E') {
        at += 1 + (at[1] == '-' || at[1] == '+');
        at = is_digit(*at) ? take_digits(at, &exponent) : text;
    }
    double value = at == end ? strtod(text, NULL) : NAN;
    return isfinite(value) ? value : NAN;
}

typedef struct {
    const char *start, *end;
} Span;

static bool take_first(Span *span, const char *const *choices)
{
    for (; *choices; choices++) {
        ptrdiff_t length = (ptrdiff_t)strlen(*choices);
        if (length <= span->end - span->start && !memcmp(span->start, *choices, (size_t)length)) {
            span->start += length;
            return true;
        }
    }
    return false;
}

static bool take_last(Span *span, const char *const *choices)
{
    for (; *choices; choices++) {
        ptrdiff_t length = (ptrdiff_t)strlen(*choices);
        if (length <= span->end - span->start &&
            !memcmp(span->end - length, *choices, (size_t)length)) {
            span->end -= length;
            return true;
        }
    }
    return false;
}

/* Strips the sign and the unit, and gives what the rest must be divided by. */
static double strip(Span *span)
{
    bool is_bracketed = *span->start == '(' && span->end[-1] == ')';
    span->start += is_bracketed;
    span->end -= is_bracketed;
    bool is_negative = is_bracketed || take_first(span, minuses);
    span->start += !is_negative && *span->start == '+';
    if (take_first(span, currencies)) {
        take_first(span, spaces);
        is_negative = is_negative || take_first(span, minuses);
    }
    bool is_percentage = take_last(span, (const char *const[]){"%", NULL});
    if (is_percentage || take_last(span, currencies))
        take_last(span, spaces);
    return (is_negative ? -1 : 1) * (is_percentage ? 100 : 1);
}

static double read_grouped(Span span, char decimal, const char *grouping)
{
    char plain[MAX_LENGTH + 1], *put = plain;
    for (int group = 0;; group++) {
        const char *first = span.start;
        while (span.start < span.end && is_digit(*span.start))
            *put++ = *span.start++;
        ptrdiff_t digits = span.start - first;
        if (!take_first(&span, (const char *const[]){grouping, NULL}) &&
            !take_first(&span, spaces) && !take_first(&span, apostrophes)) {
            if (group > 0 && digits != GROUP)
                return NAN;
            break;
        }
        /* India groups all but the last three digits in twos. */
        if (digits > GROUP || digits < (group ? 2 : 1) || (group == 0 && *first == '0'))
            return NAN;
    }
    if (span.start < span.end && *span.start == decimal) {
        *put++ = '.';
        span.start++;
    }
    size_t rest = (size_t)(span.end - span.start);
    memcpy(put, span.start, rest);
    put[rest] = '\0';
    return *plain == '-' || *plain == '+' ? NAN : read_plain(plain, put + rest);
}

/* Whether a plain number is written as a thousand may be: 1.234, but not 0.234 or 1234.567. */
static bool may_be_grouped(const char *text, size_t length)
{
    size_t sign = *text == '-' || *text == '+', whole = length - sign - GROUP - 1;
    return whole >= 1 && whole <= GROUP && text[sign + whole] == '.' && text[sign] != '0' &&
           take_digits(text + length - GROUP, &(uint64_t){0}) == text + length;
}

Numeral numeral_read(const char *text, size_t length)
{
    double plain = read_plain(text, text + length);
    if (!isnan(plain) && may_be_grouped(text, length))
        return (Numeral){plain, rint(plain * 1000)};
    if (!isnan(plain))
        return (Numeral){plain, memchr(text, '.', length) ? NAN : plain};
    bool is_letter = (*text | ' ') >= 'a' && (*text | ' ') <= 'z';
    if (length == 0 || length > MAX_LENGTH || is_letter)
        return (Numeral){NAN, NAN};
    Span span = {text, text + length};
    double divisor = strip(&span);
    return (Numeral){read_grouped(span, '.', ",") / divisor,
                     read_grouped(span, ',', ".") / divisor};
}

const char *numeral_grouped(Arena *arena, double count)
{
    if (isnan(count))
        return "?";
    Text text = {.arena = arena};
    for (const char *digit = text_format(arena, "%.0f", count); *digit; digit++)
        text_append(&text, "%s%c", text.length && strlen(digit) % GROUP == 0 ? "," : "", *digit);
    return text_string(&text);
}

const char *numeral_bytes(Arena *arena, size_t bytes)
{
    static const char *const units[] = {"kB", "MB", "GB", "TB"};
    double number = (double)bytes / 1000;
    int i = 0;
    for (; i + 1 < COUNT_OF(units) && number >= 1000; i++)
        number /= 1000;
    return text_format(arena, "%.1f %s", number, units[i]);
}
