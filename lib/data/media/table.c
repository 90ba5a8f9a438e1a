/* Tables as a medium: the form of their encoding in JSON.
 *
 *     {"features": [{"name": "age", "input": "x", "kind": "number", "mean": 41, "deviation": 9},
 *                   {"name": "town", "input": "x", "kind": "one_hot", "words": ["Ayr", "Ely"],
 *                    "commonest": 1}],
 *      "targets": [{"name": "price", "kind": "number", "mean": 210, "deviation": 55}],
 *      "decimal": ","}
 *
 * A number that counts the days of a date also has "dates": "any", "month_first" or "day_first".
 */
#include "data/table/table.h"

#include "data/table/encoder.h"

static const char *const kind_names[] = {"number", "one_hot", "index", NULL};
static const char *const order_names[] = {"any", "month_first", "day_first", NULL};

static json_t *save_coding(const Coding *coding)
{
    json_t *saved = json_pack("{ss ss* ss}", "name", coding->name, "input", coding->input, "kind",
                              kind_names[coding->kind]);
    if (coding->kind == CODING_NUMBER) {
        json_object_set_new(saved, "mean", json_real(coding->mean));
        json_object_set_new(saved, "deviation", json_real(coding->deviation));
        if (coding->is_date)
            json_object_set_new(saved, "dates", json_string(order_names[coding->order]));
    } else if (coding->input) {
        json_t *words = json_array();
        LIST_EACH (word, &coding->words)
            json_array_append_new(words, json_string(*word));
        json_object_set_new(saved, "words", words);
        json_object_set_new(saved, "commonest", json_integer(coding->commonest));
    }
    return saved;
}

static json_t *save_codings(const Codings *codings)
{
    json_t *saved = json_array();
    LIST_EACH (coding, codings)
        json_array_append_new(saved, save_coding(coding));
    return saved;
}

static json_t *save(const Schema *schema)
{
    const Table *table = schema->state;
    const char decimal[] = {table->decimal, '\0'};
    return json_pack("{so so ss*}", "features", save_codings(&table->features), "targets",
                     save_codings(&table->targets), "decimal", *decimal ? decimal : NULL);
}

static const char *load_string(Arena *arena, const json_t *saved)
{
    return json_is_string(saved) ? text_copy(arena, json_string_value(saved)) : NULL;
}

static bool load_words(Arena *arena, const json_t *saved, Coding *coding)
{
    const json_t *words = json_object_get(saved, "words");
    for (size_t i = 0; i < json_array_size(words); i++) {
        LIST_PUSH(arena, &coding->words, load_string(arena, json_array_get(words, i)));
        if (!coding->words.items[i])
            return false;
    }
    json_int_t commonest = json_integer_value(json_object_get(saved, "commonest"));
    coding->commonest = (int)commonest;
    return commonest >= 0 && commonest < coding->words.count;
}

static bool load_coding(Arena *arena, const json_t *saved, bool is_target, Coding *coding)
{
    const char *kind = json_string_value(json_object_get(saved, "kind"));
    const json_t *mean = json_object_get(saved, "mean");
    int position = kind ? text_position(kind, kind_names) : -1;
    *coding =
        (Coding){load_string(arena, json_object_get(saved, "name")),
                 load_string(arena, json_object_get(saved, "input")), (CodingKind)position,
                 json_number_value(mean), json_number_value(json_object_get(saved, "deviation"))};
    if (position < 0 || !coding->name || is_target != !coding->input)
        return false;
    const char *dates = json_string_value(json_object_get(saved, "dates"));
    int order = dates ? text_position(dates, order_names) : ORDER_UNKNOWN;
    coding->is_date = dates;
    coding->order = (DateOrder)order;
    if (coding->kind == CODING_NUMBER)
        return json_is_number(mean) && coding->deviation > 0 && order >= 0;
    return is_target || load_words(arena, saved, coding);
}

static bool load_codings(Arena *arena, const json_t *saved, bool are_targets, Codings *codings)
{
    for (size_t i = 0; i < json_array_size(saved); i++) {
        LIST_PUSH(arena, codings, (Coding){0});
        if (!load_coding(arena, json_array_get(saved, i), are_targets, &codings->items[i]))
            return false;
    }
    return json_is_array(saved);
}

static bool load(Arena *arena, const json_t *saved, Schema *schema, Error *error)
{
    Table *table = NEW(arena, Table);
    bool sound = load_codings(arena, json_object_get(saved, "features"), false, &table->features) &&
                 load_codings(arena, json_object_get(saved, "targets"), true, &table->targets);
    LIST_EACH (target, &table->targets)
        sound = sound && target->kind == table->targets.items[0].kind &&
                (target->kind != CODING_INDEX || table->targets.count == 1);
    table->decimal = csv_decimal_of(json_string_value(json_object_get(saved, "decimal")),
                                    "its decimal mark", error);
    if (!sound || failed(error) || table->features.count == 0)
        return fail(error, "the description of its table's columns makes no sense");
    table_install(arena, table, schema);
    return true;
}

const Medium table_medium = {.name = "table", .save = save, .load = load};
