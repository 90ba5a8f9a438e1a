/* tch generate */
#include "command.h"

#include "generate/generate.h"

#include <string.h>
#include <unistd.h>

enum { USUAL_TOKENS = 256 };

static const char *weights;
static bool json;
static Prompting prompting = {.max_tokens = USUAL_TOKENS,
                              .sampling = {.temperature = 1, .top_p = 1}};

static const Option options[] = {
    {"max-tokens", 0, OPTION_NUMBER, &prompting.max_tokens, "N", "stop after N; 256 by default"},
    {"temperature", 0, OPTION_AMOUNT, &prompting.sampling.temperature, "T",
     "divide the scores by T, 1 by default; 0 is greedy"},
    {"top-k", 0, OPTION_COUNT, &prompting.sampling.top_k, "K", "draw from the K likeliest tokens"},
    {"top-p", 0, OPTION_REAL, &prompting.sampling.top_p, "P",
     "draw from the fewest whose probabilities reach P"},
    {"seed", 0, OPTION_SEED, &prompting.sampling.seed, "N", "of the draws; 0 by default"},
    {"stop", 0, OPTION_TEXTS, &prompting.stops, "TEXT", "end before this text; repeatable"},
    WEIGHTS_OPTION(&weights),
    JSON_OPTION(&json),
    {0},
};

static bool write_now(const char *text, size_t size, Error *error)
{
    return (fwrite(text, 1, size, stdout) == size && fflush(stdout) == 0) ||
           fail_errno(error, "cannot write standard output");
}

static bool read_prompt(Job *job, const char *given, File *prompt)
{
    if (given ? text_equal(given, "-") : !isatty(STDIN_FILENO))
        return file_read(job->arena, "-", prompt, job->error);
    given = given ? given : "";
    *prompt = (File){.name = "the prompt", .data = (const uint8_t *)given, .size = strlen(given)};
    return true;
}

static bool run(Job *job, Invocation *invocation)
{
    if (prompting.sampling.top_p > 1)
        return fail_usage(job->error, "--top-p is a probability; give at most 1");
    job->keeps_halves = true;
    prompting.write = json ? NULL : write_now;
    Model *model = model_open(job, operand(invocation, 0), weights, &invocation->overrides);
    Generation generation;
    if (!model || !read_prompt(job, operand(invocation, 1), &prompting.prompt) ||
        !generate(model, &prompting, &generation))
        return false;
    const Text *text = &generation.text;
    if (json)
        puts(generation_json(job->arena, &generation));
    else if (isatty(STDOUT_FILENO) && text->length && text->data[text->length - 1] != '\n')
        putchar('\n');
    return true;
}

const Command command_generate = {
    .name = "generate",
    .operands = "MODEL [PROMPT]",
    .summary = "Continue a text",
    .details = "It streams the continuation alone. With - or no PROMPT it reads standard input.\n\n"
               "  tch generate runs/poet 'Shall I' --temperature 0.8 --seed 1\n"
               "  tch generate \"$(tch pull distilbert/distilgpt2)\" 'The moon' --temperature 0\n",
    .options = options,
    .least_operands = 1,
    .most_operands = 2,
    .takes_any_text = true,
    .run = run,
};
