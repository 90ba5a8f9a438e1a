/* Drives getopt_long from the tables of options. */
#include "options.h"

#include "base/path.h"
#include "data/keys.h"
#include "lang/config/edit.h"

#include <ctype.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { OPERAND = 1, FIRST_LONG_CODE = 256, HELP_COLUMN = 22 };

CommonOptions common = {.device = "auto"};

static const Option common_options[] = {
    {"device", 0, OPTION_TEXT, &common.device, "NAME", "auto, cpu, cuda or cuda:N"},
    {"threads", 0, OPTION_NUMBER, &common.threads, "N", "workers; by default one a processor"},
    {"trust", 0, OPTION_FLAG, &common.trust, NULL, "let a model read files outside its folder"},
    {"plugin", 0, OPTION_TEXTS, &common.plugins, "FILE",
     "load a library of custom ops; repeatable"},
    {"no-passes", 0, OPTION_FLAG, &common.no_passes, NULL, "run graphs without optimising them"},
    {"print-passes", 0, OPTION_FLAG, &common.print_passes, NULL,
     "print each graph after each pass, on stderr"},
    {"quiet", 'q', OPTION_FLAG, &common.quiet, NULL, "print only results and errors"},
    {"help", 'h', OPTION_FLAG, &common.help, NULL, "print this"},
    {0},
};

typedef struct {
    Job *job;
    const Command *command;
    Overrides *overrides;
    LIST(const Option *) options;
    LIST(struct option) long_options;
    Text letters;
} Parser;

static int code_of(const Parser *parser, int index)
{
    char letter = parser->options.items[index]->letter;
    return letter ? letter : FIRST_LONG_CODE + index;
}

static void add_options(Parser *parser, const Option *table)
{
    Arena *arena = parser->job->arena;
    for (const Option *option = table; option->help; option++) {
        LIST_PUSH(arena, &parser->options, option);
        int has_argument = option->argument ? required_argument : no_argument;
        int code = code_of(parser, parser->options.count - 1);
        if (option->name)
            LIST_PUSH(arena, &parser->long_options,
                      (struct option){option->name, has_argument, NULL, code});
        if (option->letter)
            text_append(&parser->letters, "%c%s", option->letter, has_argument ? ":" : "");
    }
}

static const Option *find_option(const Parser *parser, int code)
{
    for (int i = 0; i < parser->options.count; i++)
        if (code_of(parser, i) == code)
            return parser->options.items[i];
    return NULL;
}

static const char *spell(Arena *arena, const Option *option)
{
    return option->name ? text_format(arena, "--%s", option->name)
                        : text_format(arena, "-%c", option->letter);
}

static bool store_real(Job *job, const Option *option, const char *argument)
{
    char *end;
    double number = strtod(argument, &end);
    bool takes_zero = option->kind == OPTION_AMOUNT;
    if (*end || !isfinite(number) || number < 0 || (number == 0 && !takes_zero))
        return fail_usage(job->error, "%s takes a number %s 0, not '%s'", spell(job->arena, option),
                          takes_zero ? "from" : "above", argument);
    *(double *)option->value = number;
    return true;
}

static bool store_integer(Job *job, const Option *option, const char *argument)
{
    int least = option->kind == OPTION_NUMBER;
    int64_t *number = option->value;
    const char *name = spell(job->arena, option);
    if (option->kind == OPTION_SEED)
        return text_to_integer(argument, INT64_MIN, INT64_MAX, number) ||
               fail_usage(job->error, "%s takes a whole number that fits int64, not '%s'", name,
                          argument);
    if (!text_to_integer(argument, least, INT64_MAX, number))
        return fail_usage(job->error, "%s takes a whole number from %d, not '%s'", name, least,
                          argument);
    return *number <= INT32_MAX || fail_usage(job->error, "%s can be at most %d", name, INT32_MAX);
}

static bool store(const Parser *parser, const Option *option, const char *argument)
{
    Job *job = parser->job;
    if (option->kind == OPTION_FLAG)
        return *(bool *)option->value = true;
    if (!argument || !argument[0])
        return fail_usage(job->error, "%s needs its %s", spell(job->arena, option),
                          option->argument);
    if (option->kind == OPTION_TEXT)
        *(const char **)option->value = argument;
    else if (option->kind == OPTION_TEXTS)
        LIST_PUSH(job->arena, (Words *)option->value, argument);
    else if (option->kind == OPTION_OVERRIDE)
        LIST_PUSH(job->arena, parser->overrides, (Override){option->spell(job, argument)});
    else if (option->kind == OPTION_REAL || option->kind == OPTION_AMOUNT)
        store_real(job, option, argument);
    else
        store_integer(job, option, argument);
    return !failed(job->error);
}

/* Other tools have options for what is a config's key here. NULL if the option is no such key. */
static const char *cure_by_key(const Parser *parser, const char *option)
{
    if (!strstr(parser->command->operands, "CONFIG"))
        return NULL;
    Arena *arena = parser->job->arena;
    char *key = text_copy(arena, option + strspn(option, "-"));
    for (char *dash = key; (dash = strchr(dash, '-'));)
        *dash = '_';
    if (keys_is_for_optimizer(key))
        return "; override the optimizer, as in 'train.optimizer=AdamW(lr=1e-3)'";
    const char *section = keys_section(key);
    return section ? text_format(arena, "; write %s.%s=VALUE", section, key) : NULL;
}

/* `word` is what getopt_long stumbled on. */
static bool refuse_option(const Parser *parser, const char *word)
{
    Job *job = parser->job;
    const Option *known = find_option(parser, optopt);
    if (known && known->argument)
        return store(parser, known, NULL);
    if (known)
        return fail_usage(job->error, "%s takes no value", spell(job->arena, known));
    const char *name = optopt ? text_format(job->arena, "-%c", optopt)
                              : text_slice(job->arena, word, strcspn(word, "="));
    Suggestion suggestion = {.word = name};
    LIST_EACH (option, &parser->options)
        if (!optopt && (*option)->name)
            suggestion_offer(&suggestion, spell(job->arena, *option));
    const char *command = parser->command->name;
    const char *cure = suggestion.best ? suggestion_hint(&suggestion) : cure_by_key(parser, name);
    return fail_usage(job->error, "%s has no option %s%s", command, name,
                      cure ? cure : text_format(job->arena, "; see tch %s --help", command));
}

/* ONNX has inputs with names such as input.1, so input.1=x.npy is no override. Only the keys of the
 * language's own sections take a bare path. */
static bool names_array(Arena *arena, const char *word)
{
    size_t dot = strcspn(word, ".");
    bool may_take_path = section_name_is_reserved(text_slice(arena, word, dot)) &&
                         !isdigit((unsigned char)word[dot + 1]);
    return !may_take_path && (path_has_extension(word, "npy") || text_ends_with(word, "=-"));
}

static void add_word(const Command *command, Arena *arena, Invocation *invocation, const char *word)
{
    if (!command->has_no_config && config_is_override(word) && !path_exists(word) &&
        !(command->names_inputs && names_array(arena, word)))
        LIST_PUSH(arena, &invocation->overrides, (Override){word});
    else
        LIST_PUSH(arena, &invocation->operands, word);
}

/* Refuses `epochs=3`, which lacks its section. */
static bool check_not_assignment(Job *job, const char *word)
{
    const char *key = text_slice(job->arena, word, strcspn(word, "="));
    const char *section = keys_section(key);
    if (!strchr(word, '=') || strpbrk(key, "./") || path_exists(word))
        return true;
    if (keys_is_for_optimizer(key))
        return fail_usage(job->error,
                          "%s belongs in the optimizer, as in 'train.optimizer=AdamW(lr=1e-3)'",
                          word);
    return fail_usage(job->error, "an override names its section; write %s.%s",
                      section ? section : "args", word);
}

static const char *usage(Arena *arena, const Command *command)
{
    return text_format(arena, "tch %s%s%s", command->name, *command->operands ? " " : "",
                       command->operands);
}

static bool check_operands(Job *job, const Command *command, const Invocation *invocation)
{
    LIST_EACH (word, &invocation->operands)
        if (!command->names_inputs && !command->takes_any_text && !check_not_assignment(job, *word))
            return false;
    const char *extra = operand(invocation, command->most_operands);
    if (extra)
        return fail_usage(job->error, "'%s' is one operand too many; usage: %s", extra,
                          usage(job->arena, command));
    if (invocation->operands.count < command->least_operands)
        return fail_usage(job->error, "an operand is missing; usage: %s",
                          usage(job->arena, command));
    return true;
}

bool options_parse(Job *job, const Command *command, int count, char **arguments,
                   Invocation *invocation)
{
    Parser parser = {job, command, &invocation->overrides, .letters = {.arena = job->arena}};
    /* The dash gives operands in order among the options, whatever POSIXLY_CORRECT says. */
    text_append(&parser.letters, "-");
    add_options(&parser, command->options);
    add_options(&parser, common_options);
    LIST_PUSH(job->arena, &parser.long_options, (struct option){0});

    opterr = 0;
    for (int code; (code = getopt_long(count, arguments, text_string(&parser.letters),
                                       parser.long_options.items, NULL)) != -1;) {
        const Option *option = find_option(&parser, code);
        if (code == OPERAND)
            add_word(command, job->arena, invocation, optarg);
        else if (!(option ? store(&parser, option, optarg)
                          : refuse_option(&parser, arguments[optind - 1])))
            return false;
    }
    for (int i = optind; i < count; i++)
        LIST_PUSH(job->arena, &invocation->operands, arguments[i]);
    return common.help || check_operands(job, command, invocation);
}

static void print_options(const Option *table)
{
    for (const Option *option = table; option->help; option++) {
        int width = printf("  ");
        if (option->letter)
            width += printf("-%c%s", option->letter, option->name ? ", " : "");
        if (option->name)
            width += printf("--%s", option->name);
        if (option->argument)
            width += printf(" %s", option->argument);
        printf("%*s%s\n", (int)max_i64(HELP_COLUMN - width, 1), "", option->help);
    }
}

void options_print_help(Arena *arena, const Command *command)
{
    printf("usage: %s [OPTION]...%s\n\n%s.\n\n", usage(arena, command),
           command->has_no_config ? "" : " [section.key=value]...", command->summary);
    print_options(command->options);
    print_options(common_options);
    printf("\n%s\nSee tch-%s(1).\n", command->details, command->name);
}
