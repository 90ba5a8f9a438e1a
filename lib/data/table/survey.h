/* A survey of a table: what each column holds, which decides how it is encoded. */
#pragma once

#include "base/map.h"
#include "io/table/csv.h"
#include "tensor/device.h"

typedef struct {
    const char *word;       /* in its commonest spelling */
    int64_t count, as_word; /* in any spelling, and in that one */
    bool is_number;
    const char *variant; /* another spelling that was counted as this word, or NULL */
} Tally;

/* Different words, in the order of their coming. Start it as {.spellings.arena = arena}. */
typedef struct {
    Map spellings, folded;
    LIST(Tally *) list;
} Tallies;

/* Words that are the same once folded are one; but not codes of one or two bytes, such as "a" and
 * "A". */
Tally *tallies_count(Tallies *tallies, const char *word);
/* Tells of the first word of that column that had several spellings. `listener` may be NULL. */
void tallies_report(const Tallies *tallies, const char *file, const char *column,
                    Listener *listener);

typedef struct {
    int64_t numbers, fractions, words; /* of cells; a fraction is a number too */
    int64_t dates;                     /* among the words */
    DateOrder order;                   /* that those show */
    bool needs_order;                  /* since one is a different date in each */
    int different_words;
    Tallies values;  /* numbers and words */
    bool overflowed; /* there were more values than those */
} ColumnProfile;

typedef struct {
    const Csv *csv;
    int64_t rows;
    ColumnProfile *profiles; /* one for each column */
} Survey;

/* Reads the table to its end, in bounded memory, passing over rows with faults. Different numbers
 * are told apart only while they are few, but for those of the column `target`. */
bool survey_table(Arena *arena, Csv *csv, int target, Survey *survey, Error *error);

/* Whether its cells are words, as against numbers with a few strays among them. */
bool column_is_words(const ColumnProfile *profile);
/* Whether all its cells but the gaps are dates. */
bool column_is_dates(const ColumnProfile *profile);
/* Whether it names its rows or is free text, so that nothing can be learnt from it. */
bool column_identifies(const ColumnProfile *profile, const char *name);
