/* Folds UTF-8 text for loose comparison. */
#include "io/table/folding.h"

#include <string.h>

typedef struct {
    const uint8_t *at;
    uint8_t owed; /* the second byte that a character folds to, or 0 */
} Folding;

static uint8_t fold_next(Folding *folding)
{
    /* U+00E0 to U+00FF, and the capitals 32 places before them. A dot has no plain letter. */
    static const char plain[] = "aaaaaa.ceeeeiiii.nooooo.ouuuuy.y";
    uint8_t owed = folding->owed;
    folding->owed = 0;
    if (owed)
        return owed;
    while (folding->at[0] == 0xCC && folding->at[1]) /* an accent that follows its letter */
        folding->at += 2;
    uint8_t c = *folding->at;
    folding->at += c != 0;
    if (c == 0xC2 && *folding->at == 0xA0) {
        folding->at++;
        return ' ';
    }
    if (c != 0xC3 || *folding->at < 0x80)
        return c == '_' || c == '\n' ? ' ' : c >= 'A' && c <= 'Z' ? c | ' ' : c;
    uint8_t second = *folding->at++;
    if (second == 0x9F) /* ß */
        return folding->owed = 's';
    if (plain[second & 31] != '.')
        return (uint8_t)plain[second & 31];
    folding->owed = second | ' ';
    return c;
}

void fold_text(const char *text, char *folded)
{
    Folding folding = {(const uint8_t *)text};
    do
        *folded = (char)fold_next(&folding);
    while (*folded++);
}

bool folded_equal(const char *a, const char *b)
{
    Folding left = {(const uint8_t *)a}, right = {(const uint8_t *)b};
    for (uint8_t c; (c = fold_next(&left)) == fold_next(&right);)
        if (!c)
            return true;
    return false;
}

static size_t count_digits(const Folding *folding)
{
    return strspn((const char *)folding->at, "0123456789");
}

int folded_compare(const char *a, const char *b)
{
    Folding left = {(const uint8_t *)a}, right = {(const uint8_t *)b};
    for (;;) {
        /* Of two numbers the longer is the larger. Zeros in front come with equal lengths. */
        size_t left_digits = count_digits(&left), right_digits = count_digits(&right);
        if (left_digits && right_digits && left_digits != right_digits)
            return left_digits < right_digits ? -1 : 1;
        int x = fold_next(&left), y = fold_next(&right);
        if (x != y || !x)
            return x - y;
    }
}
