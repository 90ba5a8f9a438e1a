/* The options of the optimisers: read from a constructor's arguments, and written to a state_dict.
 */
#include "nn/nn.h"
#include "nn/optim/class.h"

#include <math.h>

typedef enum {
    OPTION_REAL,      /* at least 0 */
    OPTION_FRACTIONS, /* two numbers in [0, 1) */
    OPTION_BOOL,
    /* These choose among PyTorch's implementations, so they are saved at their defaults. */
    OPTION_HINT_NONE,
    OPTION_HINT_FALSE,
} OptionKind;

typedef struct {
    const char *name;
    OptionKind kind;
    size_t offset;
} Option;

#define OPTION(name, kind)                   \
    {                                        \
#name, kind, offsetof(Options, name) \
    }

static const Option options[] = {
    OPTION(lr, OPTION_REAL),           OPTION(momentum, OPTION_REAL),
    OPTION(dampening, OPTION_REAL),    OPTION(betas, OPTION_FRACTIONS),
    OPTION(eps, OPTION_REAL),          OPTION(weight_decay, OPTION_REAL),
    OPTION(nesterov, OPTION_BOOL),     OPTION(amsgrad, OPTION_BOOL),
    OPTION(maximize, OPTION_BOOL),     {"foreach", OPTION_HINT_NONE},
    {"capturable", OPTION_HINT_FALSE}, {"differentiable", OPTION_HINT_FALSE},
    {"chain", OPTION_HINT_NONE},       OPTION(decoupled_weight_decay, OPTION_BOOL),
};

_Static_assert(COUNT_OF(options) <= 32, "OptimizerSpec.named has a bit for each option");

static const OpaqueClass spec_class = {"an optimizer such as AdamW(lr=1e-3)"};

/* 0 when the name is no option's. */
static uint32_t option_bit(const char *name)
{
    for (int i = 0; i < COUNT_OF(options); i++)
        if (text_equal(options[i].name, name))
            return UINT32_C(1) << i;
    return 0;
}

void spec_imply(OptimizerSpec *spec, const char *name)
{
    spec->named |= option_bit(name);
}

bool spec_has(const OptimizerSpec *spec, const char *name)
{
    return spec->named & option_bit(name);
}

static void read_fractions(Arguments *a, const char *name, double *pair)
{
    Sequence items = arg_items(a, name);
    if (items.count != 2) {
        object_refuse(a->in, arg(a, name), name, "two numbers");
        return;
    }
    for (int i = 0; i < 2; i++) {
        pair[i] = object_as_real(a->in, items.items[i], name);
        if (!(pair[i] >= 0 && pair[i] < 1))
            refuse(a, "%s must be at least 0 and less than 1, not %g", name, pair[i]);
    }
}

static void read_option(Arguments *a, const Option *option, Options *into)
{
    void *field = (char *)into + option->offset;
    if (option->kind == OPTION_REAL) {
        double number = *(double *)field = arg_real(a, option->name);
        if (number < 0 || !isfinite(number))
            refuse(a, "%s must be a finite number of at least 0, not %g", option->name, number);
    } else if (option->kind == OPTION_FRACTIONS) {
        read_fractions(a, option->name, field);
    } else if (option->kind == OPTION_BOOL) {
        *(bool *)field = arg_bool(a, option->name);
    }
}

OptimizerSpec *spec_new(Arguments *a, const OptimizerClass *optimizer_class)
{
    OptimizerSpec *spec = NEW(a->arena, OptimizerSpec);
    spec->optimizer_class = optimizer_class;
    for (int i = 0; i < a->count; i++)
        spec_imply(spec, a->names[i]);
    for (int i = 0; i < COUNT_OF(options); i++)
        if (spec_has(spec, options[i].name))
            read_option(a, &options[i], &spec->options);
    return spec;
}

Object spec_object(OptimizerSpec *spec)
{
    return object_opaque(&spec_class, spec);
}

const OptimizerSpec *object_as_optimizer(Interpreter *in, Object object, const char *what)
{
    return object_as_opaque(in, object, what, &spec_class);
}

static Document *save_option(Arena *arena, const Option *option, const Options *from)
{
    const void *field = (const char *)from + option->offset;
    if (option->kind == OPTION_REAL)
        return document_float(arena, *(const double *)field);
    if (option->kind == OPTION_FRACTIONS) {
        Document *pair = document_new(arena, DOCUMENT_TUPLE);
        for (int i = 0; i < 2; i++)
            document_append(arena, pair, document_float(arena, ((const double *)field)[i]));
        return pair;
    }
    if (option->kind == OPTION_HINT_NONE)
        return document_new(arena, DOCUMENT_NONE);
    return document_bool(arena, option->kind == OPTION_BOOL && *(const bool *)field);
}

Document *spec_save(Arena *arena, const OptimizerSpec *spec)
{
    Document *group = document_new(arena, DOCUMENT_DICT);
    for (int i = 0; i < COUNT_OF(options); i++)
        if (spec_has(spec, options[i].name))
            document_put(arena, group, options[i].name,
                         save_option(arena, &options[i], &spec->options));
    return group;
}
