/* What a subcommand is: a row of options and a function. main.c lists them. */
#pragma once

#include "model/model.h"
#include "shorthand.h"

typedef enum {
    OPTION_FLAG,     /* bool */
    OPTION_TEXT,     /* const char * */
    OPTION_TEXTS,    /* Words; the option may be repeated */
    OPTION_NUMBER,   /* int64_t, at least 1 */
    OPTION_COUNT,    /* int64_t, at least 0 */
    OPTION_SEED,     /* int64_t, of any size or sign */
    OPTION_REAL,     /* double, above 0 */
    OPTION_AMOUNT,   /* double, at least 0 */
    OPTION_OVERRIDE, /* no value: it stands for the override that `spell` gives */
} OptionKind;

/* A table is ended by {0}. */
typedef struct {
    const char *name; /* NULL for one that has only a letter */
    char letter;
    OptionKind kind;
    void *value;
    const char *argument, *help;
    const char *(*spell)(Job *job, const char *argument); /* NULL on error */
} Option;

/* A command line, less its options. */
typedef struct {
    Words operands;
    Overrides overrides;
} Invocation;

typedef struct {
    const char *name, *operands, *summary;
    const char *details; /* the end of its --help, with an example */
    const Option *options;
    int least_operands, most_operands;
    bool names_inputs;   /* an operand may be NAME=FILE */
    bool takes_any_text; /* so an operand with an = in it is no slip */
    bool has_no_config;  /* so no operand is an override */
    bool is_light;       /* so a GPU, which is slow to start, is used only if it is named */
    bool works_in_team;  /* under a launcher, its processes do one job together */
    bool (*run)(Job *job, Invocation *invocation);
} Command;

extern const Command command_train, command_infer, command_eval, command_export, command_inspect,
    command_calc, command_devices, command_init, command_check, command_bench, command_quantize,
    command_generate, command_serve, command_pull;

#define WEIGHTS_OPTION(value)                                            \
    {                                                                    \
        NULL, 'w', OPTION_TEXT, value, "WEIGHTS",                        \
            "use these weights: torch.save, safetensors or a checkpoint" \
    }
#define OUTPUT_OPTION(value)                                       \
    {                                                              \
        "output", 0, OPTION_TEXTS, value, "NAME",                  \
            "pick this output, or this layer's result; repeatable" \
    }
#define DECIMAL_OPTION(value)                                 \
    {                                                         \
        "decimal", 0, OPTION_TEXT, value, "MARK",             \
            "'.' or ',', for a table that leaves it in doubt" \
    }
#define TRANSFORM_OPTION                                                          \
    {                                                                             \
        "transform", 0, OPTION_OVERRIDE, NULL, "LIST",                            \
            "prepare samples so; short for data.transform", override_of_transform \
    }
#define CLASSES_OPTION                                                                \
    {                                                                                 \
        "classes", 0, OPTION_OVERRIDE, NULL, "NAMES",                                 \
            "name the classes: a,b,c, or a file with one a line", override_of_classes \
    }
#define JSON_OPTION(value)                                           \
    {                                                                \
        "json", 0, OPTION_FLAG, value, NULL, "print one JSON object" \
    }

/* Operand number `index`, or NULL. */
static inline const char *operand(const Invocation *invocation, int index)
{
    return index < invocation->operands.count ? invocation->operands.items[index] : NULL;
}
