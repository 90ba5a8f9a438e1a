/* Gathers the JSON values that label samples, and makes a column of them. */
#include "data/sets/json_targets.h"

#include "io/json/json_lines.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

JsonTargets json_targets_new(const Opening *opening, const char *key)
{
    JsonTargets targets = {opening, key, .names = labels_new(opening),
                           .numbers = spool_new(opening->arena, "the targets")};
    targets.names.are_names = true;
    return targets;
}

static bool add_number(JsonTargets *targets, double number)
{
    return spool_append(targets->numbers, &number, sizeof number, targets->opening->error);
}

static bool refuse_kind(const JsonTargets *targets, const json_t *value, const char *place)
{
    static const char *const kinds[2][2] = {{"a number", "a name"},
                                            {"a list of numbers", "a list of names"}};
    return fail(targets->opening->error, "%s: '%s' holds %s where %s is expected; %s", place,
                targets->key, json_kind_title(value), kinds[targets->is_list][targets->has_names],
                targets->count ? "write it as the first line does"
                               : "write a name, a number, or a list of either");
}

/* Spaces around a name would make another class of it. */
static bool add_name(JsonTargets *targets, const json_t *item, const char *place)
{
    Arena *scratch = arena_new();
    const char *name =
        label_of_file(scratch, &(File){place, (const uint8_t *)json_string_value(item),
                                       json_string_length(item)});
    bool done = name ? labels_add(&targets->names, name, place)
                     : fail(targets->opening->error,
                            "%s: '%s' is empty or holds a control character; name a class, or "
                            "remove the line",
                            place, targets->key);
    arena_free(scratch);
    return done;
}

static bool add_item(JsonTargets *targets, const json_t *item, const char *place)
{
    Error *error = targets->opening->error;
    if (targets->has_names ? !json_is_string(item) && !json_is_boolean(item)
                           : !json_is_number(item))
        return refuse_kind(targets, item, place);
    if (json_is_boolean(item))
        return labels_add(&targets->names, json_kind_title(item), place);
    if (json_is_string(item))
        return add_name(targets, item, place);
    targets->has_fractions |= json_is_real(item);
    double number = json_number_value(item);
    if (fabs(number) > (json_is_real(item) ? FLT_MAX : 0x1p53))
        return fail(error, "%s: '%s' holds %g, which is too large; scale it down", place,
                    targets->key, number);
    return add_number(targets, number);
}

bool json_targets_add(JsonTargets *targets, const json_t *value, const char *place)
{
    int64_t width = (int64_t)json_array_size(value);
    if (targets->count == 0) {
        targets->is_list = json_is_array(value);
        targets->has_names = !json_is_number(width ? json_array_get(value, 0) : value);
        targets->width = width;
    }
    if (targets->is_list != json_is_array(value))
        return refuse_kind(targets, value, place);
    if (!targets->has_names && width != targets->width)
        return fail(targets->opening->error,
                    "%s: '%s' has %" PRId64 " items but %" PRId64 " on the first line; give each "
                    "line as many numbers, or list the classes by name",
                    place, targets->key, width, targets->width);
    bool done = targets->is_list ? !targets->has_names || add_number(targets, (double)width)
                                 : add_item(targets, value, place);
    for (int64_t i = 0; done && i < width; i++)
        done = add_item(targets, json_array_get(value, (size_t)i), place);
    targets->count++;
    return done;
}

static bool make_flags(JsonTargets *targets, const double *counts, const char *file, Tensor *flags)
{
    const Opening *opening = targets->opening;
    Schema *schema = opening->schema;
    Dataset named = {file};
    if (targets->names.count && !labels_finish(&targets->names, &named))
        return false;
    int64_t classes = schema->classes.count, next = 0;
    if (!classes)
        return fail_usage(opening->error,
                          "%s: the lists in '%s' give no names of classes; add classes = [...] to "
                          "[data]",
                          file, targets->key);
    if (!tensor_new(opening->arena, DTYPE_UINT8, 2, (int64_t[]){targets->count, classes}, flags,
                    opening->error))
        return false;
    for (int64_t row = 0; row < targets->count; row++) {
        for (int64_t end = next + (int64_t)counts[row]; next < end; next++) {
            int64_t label = column_integer(named.columns.items, next);
            if (label < 0 || label >= classes)
                return label_fail_unknown(opening, file,
                                          text_format(opening->arena, "%" PRId64, label));
            ((uint8_t *)flags->data)[row * classes + label] = 1;
        }
    }
    if (opening->learns && schema->task == TASK_UNKNOWN)
        schema->task = TASK_MULTILABEL;
    return true;
}

bool json_targets_finish(JsonTargets *targets, Dataset *dataset)
{
    const Opening *opening = targets->opening;
    if (targets->has_names && !targets->is_list)
        return labels_finish(&targets->names, dataset);
    File numbers;
    if (!spool_finish(targets->numbers, &numbers, opening->error))
        return false;
    Column column = {TARGET, dataset->name};
    Tensor doubles = tensor_wrap(DTYPE_FLOAT64, 1 + targets->is_list,
                                 (int64_t[]){targets->count, targets->width}, (void *)numbers.data);
    bool done = targets->has_names
                    ? make_flags(targets, doubles.data, dataset->name, &column.samples)
                    : tensor_clone(opening->arena, &doubles,
                                   targets->has_fractions ? DTYPE_FLOAT32 : DTYPE_INT64,
                                   &column.samples, opening->error);
    return done && dataset_add(opening->arena, dataset, column, opening->error);
}
