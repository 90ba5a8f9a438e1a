/* What a model knows of its table: the state of a schema whose medium is `table_medium`. */
#pragma once

#include "data/schema.h"
#include "io/table/csv.h"

typedef enum {
    CODING_NUMBER,  /* (x - mean) / deviation; a gap is the mean */
    CODING_ONE_HOT, /* an element for each word; all are 0 for a new word */
    CODING_INDEX,   /* the word's position, from 1; 0 for a new word */
} CodingKind;

/* A column, and how it is encoded. */
typedef struct {
    const char *name;
    const char *input; /* that it feeds; NULL for a target */
    CodingKind kind;
    double mean, deviation;
    Words words;
    int commonest;   /* the word that fills a gap */
    bool is_date;    /* a CODING_NUMBER whose cells are dates, counted in days */
    DateOrder order; /* that the training table showed */
} Coding;

typedef LIST(Coding) Codings;

typedef struct {
    Codings features; /* each input gets its own in this order */
    /* Numbers for a regression, one CODING_INDEX into the classes from 0, or a CODING_ONE_HOT for
     * each label that is on or off. They have no words of their own. */
    Codings targets;
    const char **names;  /* of the features, ended by NULL */
    char decimal;        /* the mark that was named for numbers that do not show theirs, or 0 */
    char decimal_option; /* the same from the command line; it comes first, and is not saved */
} Table;

/* How many elements it gives to its input. */
int64_t coding_width(const Coding *coding);
/* What a cell of the reader's last row holds for a CODING_NUMBER. */
CellContent coding_read(const Coding *coding, Csv *csv, int column, double *number);
/* Makes the table the schema's state, and fills in what follows from it. */
void table_install(Arena *arena, Table *table, Schema *schema);

enum { SPELLING_SIZE = 32 };

/* A cell of the reader's last row as a word; NULL for a gap. A number has one spelling however it
 * was saved, so 2.0 and 2,0 are "2"; that may be put in `spelling`. */
const char *table_word(Csv *csv, const CsvRow *row, int column, char spelling[SPELLING_SIZE]);
/* 1 for "1", "true" and "yes", 0 for their opposites, and else -1. */
int word_truth(const char *word);
/* Sorts bytewise, or by value if all are whole numbers. */
void table_sort_words(Words *words);
