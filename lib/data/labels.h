/* Labels that come as words, one a sample, and become a dataset's target. */
#pragma once

#include "base/map.h"
#include "base/spool.h"
#include "data/spec.h"

typedef struct LabelWord LabelWord;

typedef struct {
    const Opening *opening;
    int64_t count;
    Spool *rows;
    Map by_word;
    LIST(LabelWord *) words; /* each once */
    bool are_names;          /* set it where the format tells "1" from 1 */
} Labels;

Labels labels_new(const Opening *opening);
/* `place` is for messages. */
bool labels_add(Labels *labels, const char *word, const char *place);
/* Adds the target. Words that are all whole numbers are the labels themselves, unless they are
 * names. Others go by the schema's classes; without any they sort bytewise, and a schema that
 * learns is given them. */
bool labels_finish(Labels *labels, Dataset *dataset);

/* Finds classes by name. */
typedef struct {
    const Words *classes;
    Map by_name;
} ClassIndex;

ClassIndex class_index_new(Arena *arena, const Words *classes);
/* The label, whether a name's accents are stored with its letters or after them; -1 for none. */
int64_t class_index_find(const ClassIndex *index, const char *name);

void words_sort_bytewise(Words *words);
/* Whether a word is a whole number that a label can hold. */
bool label_is_number(const char *text);
/* A name in UTF-8, as every file of a model holds it. Other bytes are taken for Windows-1252. */
const char *label_in_utf8(Arena *arena, const char *name);
/* The one line of a file, in UTF-8 and without the space around it; NULL if it has none, or more.
 */
const char *label_of_file(Arena *arena, const File *file);
/* Records that `word`, at `place`, is none of the classes. Returns false. */
bool label_fail_unknown(const Opening *opening, const char *place, const char *word);
