/* A table's encoding, and how its cells are taken as words. */
#include "data/table/table.h"

#include "data/labels.h"
#include "data/table/encoder.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

int64_t coding_width(const Coding *coding)
{
    return coding->kind == CODING_ONE_HOT ? coding->words.count : 1;
}

CellContent coding_read(const Coding *coding, Csv *csv, int column, double *number)
{
    return coding->is_date ? csv_read_date(csv, column, coding->order, number)
                           : csv_read_cell(csv, column, number);
}

void table_install(Arena *arena, Table *table, Schema *schema)
{
    *schema = (Schema){&table_medium, table, schema->task, schema->classes};
    table->names = NEW_ARRAY(arena, const char *, table->features.count + 1);
    LIST_EACH (coding, &table->features) {
        table->names[coding - table->features.items] = coding->name;
        if (coding->kind == CODING_INDEX)
            LIST_PUSH(arena, &schema->categories, coding->words.count + 1);
        else
            schema->features += coding_width(coding);
    }
    LIST_EACH (target, &table->targets)
        if (target->kind == CODING_NUMBER) {
            LIST_PUSH(arena, &schema->target_means, target->mean);
            LIST_PUSH(arena, &schema->target_deviations, target->deviation);
        }
}

const char *const *table_column_names(const Schema *schema)
{
    return ((const Table *)schema->state)->names;
}

bool table_set_decimal(const Schema *schema, const char *option, Error *error)
{
    if (!option)
        return true;
    if (schema->medium != &table_medium || !schema->state)
        return fail_usage(error, "--decimal is for tables, and the model reads none");
    Table *table = (Table *)schema->state;
    table->decimal_option = csv_decimal_of(option, "--decimal", error);
    return !failed(error);
}

/* ---- Words ---- */

const char *table_word(Csv *csv, const CsvRow *row, int column, char spelling[SPELLING_SIZE])
{
    Cell cell = row->cells[column];
    double number;
    if (cell_is_gap(cell))
        return NULL;
    if (!strpbrk(cell.text, ".,") || cell.text[strspn(cell.text, "0123456789.,+-eE")] ||
        csv_read_cell(csv, column, &number) != CELL_NUMBER)
        return cell.text;
    snprintf(spelling, SPELLING_SIZE, "%.15g", number);
    return spelling;
}

int word_truth(const char *word)
{
    static const char *const answers[] = {"0", "1", "false", "true", "no", "yes"};
    for (int i = 0; i < COUNT_OF(answers); i++)
        if (!strcasecmp(word, answers[i]))
            return i % 2;
    return -1;
}

static int by_value(const void *a, const void *b)
{
    const char *left = *(const char *const *)a, *right = *(const char *const *)b;
    double x = strtod(left, NULL), y = strtod(right, NULL);
    return x == y ? strcmp(left, right) : x < y ? -1 : 1;
}

void table_sort_words(Words *words)
{
    bool are_whole = true;
    LIST_EACH (word, words) {
        const char *digits = *word + (**word == '-' || **word == '+');
        are_whole = are_whole && *digits && !digits[strspn(digits, "0123456789")];
    }
    if (are_whole && words->count)
        qsort(words->items, (size_t)words->count, sizeof *words->items, by_value);
    else
        words_sort_bytewise(words);
}
