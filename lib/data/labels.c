/* Numbers the words that label samples, once all have been seen. */
#include "data/labels.h"

#include "base/encoding.h"
#include "io/bytes.h"
#include "io/table/folding.h"

#include <ctype.h>
#include <stdlib.h>

enum { LISTED_CLASSES = 8, LONGEST_NUMBER = 18 };

struct LabelWord {
    const char *text;
    const char *place; /* where it first stood */
    int64_t label;
};

Labels labels_new(const Opening *opening)
{
    return (Labels){opening, .rows = spool_new(opening->arena, "the labels"),
                    .by_word = {.arena = opening->arena}};
}

bool labels_add(Labels *labels, const char *word, const char *place)
{
    Arena *arena = labels->opening->arena;
    LabelWord *known = map_get(&labels->by_word, word);
    if (!known) {
        known = NEW(arena, LabelWord);
        *known = (LabelWord){text_copy(arena, word), text_copy(arena, place), -1};
        map_put(&labels->by_word, word, known);
        LIST_PUSH(arena, &labels->words, known);
    }
    labels->count++;
    return spool_append(labels->rows, &known, sizeof(LabelWord *), labels->opening->error);
}

const char *label_in_utf8(Arena *arena, const char *name)
{
    size_t size = strlen(name);
    char *converted = arena_alloc(arena, ENCODING_GROWTH * size + 1);
    encoding_convert(ENCODING_BYTES, (const uint8_t *)name, size, true, converted);
    return converted;
}

const char *label_of_file(Arena *arena, const File *file)
{
    File line = file_without_mark(file);
    while (line.size && isspace(line.data[0]))
        line = file_from(&line, 1);
    while (line.size && isspace(line.data[line.size - 1]))
        line.size--;
    for (size_t i = 0; i < line.size; i++)
        if (iscntrl(line.data[i]))
            return NULL;
    return line.size ? label_in_utf8(arena, text_slice(arena, (const char *)line.data, line.size))
                     : NULL;
}

bool label_fail_unknown(const Opening *opening, const char *place, const char *word)
{
    const Words *classes = &opening->schema->classes;
    Suggestion suggestion = {.word = word};
    Text listing = {.arena = opening->arena};
    for (int i = 0; i < classes->count; i++) {
        suggestion_offer(&suggestion, classes->items[i]);
        if (i <= LISTED_CLASSES)
            text_append(&listing, "%s%s", i ? ", " : "",
                        i < LISTED_CLASSES ? classes->items[i] : "...");
    }
    return fail(opening->error, "%s: '%s' is not one of the model's classes (%s)%s", place, word,
                text_string(&listing),
                suggestion.best ? suggestion_hint(&suggestion) : "; rename it or take it out");
}

/* macOS stores an accent after its letter, where other systems have one character for both. */
static bool differ_in_form(const char *a, const char *b)
{
    static const char accent = '\xcc', accented = '\xc3'; /* their first bytes in UTF-8 */
    const char *apart = strchr(a, accent) ? a : b, *joined = apart == a ? b : a;
    return strchr(apart, accent) && strchr(joined, accented) && !strchr(joined, accent) &&
           folded_equal(a, b);
}

/* -1 unless exactly one class has this name in another form. */
static int64_t label_by_form(const Words *classes, const char *name)
{
    int64_t found = -1, count = 0;
    for (int label = 0; label < classes->count; label++) {
        if (differ_in_form(classes->items[label], name)) {
            found = label;
            count++;
        }
    }
    return count == 1 ? found : -1;
}

ClassIndex class_index_new(Arena *arena, const Words *classes)
{
    ClassIndex index = {classes, {.arena = arena}};
    LIST_EACH (name, classes)
        map_put(&index.by_name, *name, (void *)name);
    return index;
}

int64_t class_index_find(const ClassIndex *index, const char *name)
{
    const char **found = map_get(&index->by_name, name);
    return found ? found - index->classes->items : label_by_form(index->classes, name);
}

static bool number_by_classes(Labels *labels, const Words *classes)
{
    ClassIndex index = class_index_new(labels->opening->arena, classes);
    LIST_EACH (word, &labels->words) {
        (*word)->label = class_index_find(&index, (*word)->text);
        if ((*word)->label < 0)
            return label_fail_unknown(labels->opening, (*word)->place, (*word)->text);
    }
    return true;
}

bool label_is_number(const char *text)
{
    size_t sign = *text == '-', digits = strspn(text + sign, "0123456789");
    return digits > 0 && digits <= LONGEST_NUMBER && !text[sign + digits];
}

static int bytewise(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void words_sort_bytewise(Words *words)
{
    if (words->count)
        qsort(words->items, (size_t)words->count, sizeof *words->items, bytewise);
}

static bool all_are_numbers(const Words *words)
{
    LIST_EACH (word, words)
        if (!label_is_number(*word))
            return false;
    return true;
}

/* Names such as "1" are labels only to a model that can have no classes named so. */
static bool are_own_labels(const Labels *labels, const Words *words)
{
    const Words *classes = &labels->opening->schema->classes;
    bool may_be_classes = classes->count ? all_are_numbers(classes) : labels->opening->learns;
    return all_are_numbers(words) && !(labels->are_names && may_be_classes);
}

static bool number_words(Labels *labels)
{
    const Opening *opening = labels->opening;
    Words words = {0};
    LIST_EACH (word, &labels->words)
        LIST_PUSH(opening->arena, &words, (*word)->text);
    if (are_own_labels(labels, &words)) {
        LIST_EACH (word, &labels->words)
            (*word)->label = strtoll((*word)->text, NULL, 10);
        return true;
    }
    if (opening->schema->classes.count)
        return number_by_classes(labels, &opening->schema->classes);
    words_sort_bytewise(&words);
    if (opening->learns)
        opening->schema->classes = words;
    return number_by_classes(labels, &words);
}

bool labels_finish(Labels *labels, Dataset *dataset)
{
    Arena *arena = labels->opening->arena;
    Error *error = labels->opening->error;
    File rows;
    Column target = {TARGET, dataset->name};
    if (!spool_finish(labels->rows, &rows, error) || !number_words(labels) ||
        !tensor_new(arena, DTYPE_INT64, 1, &labels->count, &target.samples, error))
        return false;
    const LabelWord *const *words = (const void *)rows.data;
    for (int64_t row = 0; row < labels->count; row++)
        ((int64_t *)target.samples.data)[row] = words[row]->label;
    return dataset_add(arena, dataset, target, error);
}
