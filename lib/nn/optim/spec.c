/* The options of the optimisers: read from a constructor's arguments, and written to a state_dict.
 */
#include "nn/nn.h"
#include "nn/optim/class.h"

#include <float.h>
#include <math.h>

typedef struct {
    double least, most;
    const char *text;
} Range;

static const Range any = {-DBL_MAX, DBL_MAX, "finite"};
static const Range from_0 = {0, DBL_MAX, "a finite number of at least 0"};
static const Range from_1 = {1, DBL_MAX, "a finite number of at least 1"};
static const Range up_to_0 = {-DBL_MAX, 0, "a finite number of at most 0"};
static const Range fraction = {0, 1, "from 0 to 1"};
static const Range below_1 = {0, 1 - DBL_EPSILON / 2, "at least 0 and less than 1"};

typedef enum {
    OPTION_REALS,     /* one number, or a tuple of as many as the field holds */
    OPTION_NONE_REAL, /* the same, but the first may be None */
    OPTION_COUNT,
    OPTION_NONE_COUNT, /* the class puts a count in place of None */
    OPTION_BOOL,
    OPTION_WORD, /* or None */
    /* These choose among PyTorch's implementations, so they are saved at their defaults. */
    OPTION_HINT_NONE,
    OPTION_HINT_FALSE,
} OptionKind;

typedef struct {
    const char *name;
    OptionKind kind;
    size_t offset, size;
    const Range *range;
    const char *class_name; /* if the row is for one class alone */
} Option;

#define AT(field) offsetof(Options, field), sizeof(((Options *)NULL)->field)

static const Option options[] = {
    {"lr", OPTION_REALS, AT(lr), &from_0},
    {"momentum", OPTION_REALS, AT(momentum), &from_0},
    {"dampening", OPTION_REALS, AT(dampening), &from_0},
    {"betas", OPTION_REALS, AT(betas), &below_1},
    {"eps", OPTION_NONE_REAL, AT(eps_pair), &from_0, "Adafactor"},
    {"eps", OPTION_REALS, AT(eps), &from_0},
    {"weight_decay", OPTION_REALS, AT(weight_decay), &from_0},
    {"momentum_decay", OPTION_REALS, AT(momentum_decay), &from_0},
    {"alpha", OPTION_REALS, AT(alpha), &from_0},
    {"rho", OPTION_REALS, AT(rho), &fraction},
    {"lr_decay", OPTION_REALS, AT(lr_decay), &from_0},
    {"initial_accumulator_value", OPTION_REALS, AT(initial_accumulator_value), &from_0},
    {"lambd", OPTION_REALS, AT(lambd), &from_0},
    {"t0", OPTION_REALS, AT(t0), &any},
    {"etas", OPTION_REALS, AT(etas), &from_0},
    {"step_sizes", OPTION_REALS, AT(step_sizes), &from_0},
    {"beta2_decay", OPTION_REALS, AT(beta2_decay), &up_to_0},
    {"d", OPTION_REALS, AT(d), &from_1},
    {"ns_coefficients", OPTION_REALS, AT(ns_coefficients), &any},
    {"ns_steps", OPTION_COUNT, AT(ns_steps)},
    {"adjust_lr_fn", OPTION_WORD, AT(adjust_lr_fn)},
    {"max_iter", OPTION_COUNT, AT(max_iter)},
    {"max_eval", OPTION_NONE_COUNT, AT(max_eval)},
    {"tolerance_grad", OPTION_REALS, AT(tolerance_grad), &any},
    {"tolerance_change", OPTION_REALS, AT(tolerance_change), &any},
    {"history_size", OPTION_COUNT, AT(history_size)},
    {"line_search_fn", OPTION_WORD, AT(line_search_fn)},
    {"nesterov", OPTION_BOOL, AT(nesterov)},
    {"amsgrad", OPTION_BOOL, AT(amsgrad)},
    {"centered", OPTION_BOOL, AT(centered)},
    {"maximize", OPTION_BOOL, AT(maximize)},
    {"foreach", OPTION_HINT_NONE},
    {"capturable", OPTION_HINT_FALSE},
    {"differentiable", OPTION_HINT_FALSE},
    {"fused", OPTION_HINT_NONE},
    {"decoupled_weight_decay", OPTION_BOOL, AT(decoupled_weight_decay)},
};

_Static_assert(COUNT_OF(options) <= 64, "OptimizerSpec.named has a bit for each option");

static const OpaqueClass spec_class = {"an optimizer such as AdamW(lr=1e-3)"};

/* The first row that fits; 0 when the name is no option's. */
static uint64_t option_bit(const OptimizerSpec *spec, const char *name)
{
    for (int i = 0; i < COUNT_OF(options); i++)
        if (text_equal(options[i].name, name) &&
            (!options[i].class_name || text_equal(options[i].class_name, spec->made_with.name)))
            return UINT64_C(1) << i;
    return 0;
}

void spec_imply(OptimizerSpec *spec, const char *name)
{
    spec->named |= option_bit(spec, name);
}

bool spec_has(const OptimizerSpec *spec, const char *name)
{
    return spec->named & option_bit(spec, name);
}

static int real_count(const Option *option)
{
    return (int)(option->size / sizeof(double));
}

static void read_reals(Arguments *a, const Option *option, double *numbers)
{
    const char *name = option->name;
    int count = real_count(option);
    Object given = arg(a, name);
    Sequence items = count == 1 ? (Sequence){&given, 1} : arg_items(a, name);
    if (items.count != count) {
        object_refuse(a->in, given, name, count == 2 ? "two numbers" : "three numbers");
        return;
    }
    for (int i = 0; i < count; i++) {
        if (i == 0 && option->kind == OPTION_NONE_REAL && items.items[i].kind == OBJECT_NONE) {
            numbers[i] = NAN;
            continue;
        }
        numbers[i] = object_as_real(a->in, items.items[i], name);
        if (!(numbers[i] >= option->range->least && numbers[i] <= option->range->most))
            refuse(a, "%s must be %s, not %g", name, option->range->text, numbers[i]);
    }
}

static void read_option(Arguments *a, const Option *option, Options *into)
{
    void *field = (char *)into + option->offset;
    if (option->range)
        read_reals(a, option, field);
    else if (option->kind == OPTION_COUNT ||
             (option->kind == OPTION_NONE_COUNT && arg_given(a, option->name)))
        *(int64_t *)field = arg_int_from(a, option->name, 0);
    else if (option->kind == OPTION_BOOL)
        *(bool *)field = arg_bool(a, option->name);
    else if (option->kind == OPTION_WORD && arg_given(a, option->name))
        *(const char **)field = arg_string(a, option->name);
}

OptimizerSpec *spec_new(Arguments *a, const OptimizerClass *optimizer_class)
{
    OptimizerSpec *spec = NEW(a->arena, OptimizerSpec);
    *spec = (OptimizerSpec){optimizer_class, .made_with = *a};
    for (int i = 0; i < a->count; i++)
        spec_imply(spec, a->names[i]);
    for (int i = 0; i < COUNT_OF(options); i++)
        if (spec->named >> i & 1)
            read_option(a, &options[i], &spec->options);
    return spec;
}

Object new_optimizer(Arguments *a)
{
    return spec_object(spec_new(a, a->row->data));
}

static void replace_argument(Arguments *a, const char *name, Object value)
{
    Suggestion nearest = {.word = name};
    for (int i = 0; i < a->count; i++) {
        if (text_equal(a->names[i], name)) {
            a->values[i] = value;
            return;
        }
        suggestion_offer(&nearest, a->names[i]);
    }
    refuse(a, "%s has no option '%s'%s", a->name, name, suggestion_hint(&nearest));
}

const OptimizerSpec *optimizer_spec_with(Interpreter *in, const OptimizerSpec *spec, Object changes,
                                         const char *what)
{
    if (changes.kind != OBJECT_DICT) {
        object_refuse(in, changes, what, "a dict of options, such as {\"lr\": 1e-3}");
        return NULL;
    }
    Arguments a = call_copy(&spec->made_with);
    for (int i = 0; i < changes.dict->keys.count; i++)
        replace_argument(&a, object_as_string(in, changes.dict->keys.items[i], "an option's name"),
                         changes.dict->values.items[i]);
    Object changed = a.row->run(&a);
    return refused(&a) ? NULL : object_as_optimizer(in, changed, what);
}

Object spec_object(OptimizerSpec *spec)
{
    return object_opaque(&spec_class, spec);
}

const OptimizerSpec *object_as_optimizer(Interpreter *in, Object object, const char *what)
{
    return object_as_opaque(in, object, what, &spec_class);
}

static Document *save_reals(Arena *arena, const double *numbers, int count)
{
    if (count == 1)
        return isnan(*numbers) ? document_new(arena, DOCUMENT_NONE)
                               : document_float(arena, *numbers);
    Document *tuple = document_new(arena, DOCUMENT_TUPLE);
    for (int i = 0; i < count; i++)
        document_append(arena, tuple, save_reals(arena, &numbers[i], 1));
    return tuple;
}

static Document *save_option(Arena *arena, const Option *option, const Options *from)
{
    const void *field = (const char *)from + option->offset;
    if (option->range)
        return save_reals(arena, field, real_count(option));
    if (option->kind == OPTION_COUNT || option->kind == OPTION_NONE_COUNT)
        return document_int(arena, *(const int64_t *)field);
    if (option->kind == OPTION_WORD && *(const char *const *)field)
        return document_string(arena, *(const char *const *)field);
    if (option->kind == OPTION_WORD || option->kind == OPTION_HINT_NONE)
        return document_new(arena, DOCUMENT_NONE);
    return document_bool(arena, option->kind == OPTION_BOOL && *(const bool *)field);
}

Document *spec_save(Arena *arena, const OptimizerSpec *spec)
{
    Document *group = document_new(arena, DOCUMENT_DICT);
    for (int i = 0; i < COUNT_OF(options); i++)
        if (spec->named >> i & 1)
            document_put(arena, group, options[i].name,
                         save_option(arena, &options[i], &spec->options));
    return group;
}
