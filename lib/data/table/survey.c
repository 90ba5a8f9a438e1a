/* Counts what a table's columns hold, and judges them. */
#include "data/table/survey.h"

#include "data/table/table.h"
#include "io/table/folding.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum { MAX_NUMBERS = 64, MAX_VALUES = 1 << 15, FEW = 20, LONGEST_CODE = 2 };

typedef struct {
    const char *text;
    int64_t count;
    Tally *tally;
} Spelling;

static Spelling *add_spelling(Tallies *tallies, const char *word)
{
    Arena *arena = tallies->folded.arena = tallies->spellings.arena;
    char *text = text_copy(arena, word), *key = text_copy(arena, word);
    if (strlen(word) > LONGEST_CODE || word_truth(word) >= 0)
        fold_text(word, key);
    Tally *tally = map_get(&tallies->folded, key);
    if (!tally) {
        tally = arena_copy(arena, &(Tally){text}, sizeof *tally);
        map_put(&tallies->folded, key, tally);
        LIST_PUSH(arena, &tallies->list, tally);
    } else if (!tally->variant) {
        tally->variant = text;
    }
    Spelling *spelling = arena_copy(arena, &(Spelling){text, 0, tally}, sizeof *spelling);
    map_put(&tallies->spellings, word, spelling);
    return spelling;
}

Tally *tallies_count(Tallies *tallies, const char *word)
{
    Spelling *spelling = map_get(&tallies->spellings, word);
    spelling = spelling ? spelling : add_spelling(tallies, word);
    Tally *tally = spelling->tally;
    tally->count++;
    if (++spelling->count > tally->as_word) {
        tally->variant = tally->word == spelling->text ? tally->variant : tally->word;
        tally->word = spelling->text;
        tally->as_word = spelling->count;
    }
    return tally;
}

void tallies_report(const Tallies *tallies, const char *file, const char *column,
                    Listener *listener)
{
    LIST_EACH (tally, &tallies->list)
        if (listener && (*tally)->variant) {
            listener(text_format(tallies->spellings.arena,
                                 "%s: in the column '%s', spellings such as '%s' and '%s' are "
                                 "taken for one word",
                                 file, column, (*tally)->word, (*tally)->variant));
            return;
        }
}

static void observe_date(ColumnProfile *profile, Date date)
{
    profile->dates += !isnan(date.month_first) || !isnan(date.day_first);
    profile->order |= date_order(date);
    profile->needs_order = profile->needs_order || islessgreater(date.month_first, date.day_first);
}

static void observe(ColumnProfile *profile, Csv *csv, const CsvRow *row, int column,
                    int most_numbers)
{
    double number = 0;
    CellContent content = csv_read_cell(csv, column, &number);
    bool is_number = content == CELL_NUMBER || content == CELL_AMBIGUOUS;
    profile->numbers += is_number;
    profile->fractions += is_number && number != floor(number);
    profile->words += content == CELL_WORD;
    if (content == CELL_WORD)
        observe_date(profile, date_read(row->cells[column].text));
    if (profile->values.list.count >= (is_number ? most_numbers : MAX_VALUES)) {
        profile->overflowed = true;
        return;
    }
    char spelling[SPELLING_SIZE];
    const char *word = table_word(csv, row, column, spelling);
    if (word) {
        Tally *tally = tallies_count(&profile->values, word);
        tally->is_number = is_number;
        profile->different_words += content == CELL_WORD && tally->count == 1;
    }
}

bool survey_table(Arena *arena, Csv *csv, int target, Survey *survey, Error *error)
{
    int count = csv_header(csv)->count;
    *survey = (Survey){csv, 0, NEW_ARRAY(arena, ColumnProfile, count)};
    for (int i = 0; i < count; i++)
        survey->profiles[i].values.spellings.arena = arena;
    Error first = {0};
    for (CsvRow row; csv_next(csv, &row, error);) {
        if (row.fault)
            csv_fail(csv, -1, &first, "%s", row.fault);
        survey->rows += !row.fault;
        for (int i = 0; !row.fault && i < count; i++)
            observe(&survey->profiles[i], csv, &row, i, i == target ? MAX_VALUES : MAX_NUMBERS);
    }
    if (survey->rows == 0 && failed(&first))
        fail(error, "%s", first.message);
    if (survey->rows == 0)
        fail(error, "%s has a header but no rows", csv_header(csv)->file);
    return !failed(error);
}

static bool words_seldom_repeat(const ColumnProfile *profile)
{
    return profile->different_words > FEW && 2 * (int64_t)profile->different_words > profile->words;
}

bool column_is_words(const ColumnProfile *profile)
{
    /* As in 0, 1, 2 and 3+; or in codes, some of which have no letters. */
    bool is_mixed = profile->values.list.count <= FEW || words_seldom_repeat(profile);
    return profile->words > profile->numbers ||
           (is_mixed && profile->words >= 3 && FEW * profile->words >= profile->numbers);
}

bool column_is_dates(const ColumnProfile *profile)
{
    return profile->dates > 0 && profile->dates == profile->words + profile->numbers;
}

/* "id", "user_id", "PassengerId"; but not "paid". */
static bool names_identifier(const char *name)
{
    static const char *const names[] = {"id", "index", "idx", "row", "no", "no.", "nr", "#"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (!strcasecmp(name, names[i]))
            return true;
    size_t length = strlen(name);
    const char *ending = name + length - (length > 2 ? 2 : 0);
    return !strcasecmp(ending, "id") &&
           (strchr("_ .-", ending[-1]) || (islower((unsigned char)ending[-1]) && *ending == 'I'));
}

bool column_identifies(const ColumnProfile *profile, const char *name)
{
    if (column_is_words(profile))
        return words_seldom_repeat(profile) || profile->values.list.count >= MAX_VALUES;
    bool are_different = profile->overflowed || profile->values.list.count >= profile->numbers;
    return are_different && profile->fractions == 0 && names_identifier(name);
}
