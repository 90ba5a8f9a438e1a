/* tch serve */
#include "command.h"
#include "signals.h"

#include "base/encoding.h"
#include "model/runs.h"
#include "serve/serve.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define TOKEN_VARIABLE "TCH_SERVE_TOKEN"

static ServeSettings settings = {.host = "127.0.0.1",
                                 .port = 8000,
                                 .batch_size = 32,
                                 .max_body = 32 << 20,
                                 .max_queue = 256,
                                 .idle_seconds = 60};
static const char *token_file;
static Server *_Atomic running;

static const Option options[] = {
    WEIGHTS_OPTION(&settings.source.weights),
    {"host", 0, OPTION_TEXT, &settings.host, "HOST", "listen on this address, not 127.0.0.1"},
    {"port", 0, OPTION_COUNT, &settings.port, "N", "listen on this port, not 8000; 0 is any"},
    {"name", 0, OPTION_TEXT, &settings.source.name, "NAME", "call the model so, not by its file"},
    {"token-file", 0, OPTION_TEXT, &token_file, "FILE", "demand the bearer token in this file"},
    {"no-token", 0, OPTION_FLAG, &settings.waives_token, NULL, "demand none, even off loopback"},
    {"batch-size", 0, OPTION_NUMBER, &settings.batch_size, "N", "run up to N rows at a time (32)"},
    {"batch-wait", 0, OPTION_AMOUNT, &settings.batch_wait, "S",
     "let a batch wait so long to be filled (0)"},
    {"max-body", 0, OPTION_NUMBER, &settings.max_body, "BYTES", "refuse a larger request (32 MiB)"},
    {"max-queue", 0, OPTION_NUMBER, &settings.max_queue, "N", "hold up to N requests (256)"},
    {"idle-timeout", 0, OPTION_NUMBER, &settings.idle_seconds, "S",
     "close a connection after S silent seconds (60)"},
    DECIMAL_OPTION(&settings.source.decimal),
    TRANSFORM_OPTION,
    CLASSES_OPTION,
    OUTPUT_OPTION(&settings.source.picks),
    {0},
};

/* From a file or the environment, since anyone can read a command line. */
static bool read_token(Job *job)
{
    const char *variable = getenv(TOKEN_VARIABLE);
    File file = {TOKEN_VARIABLE, (const uint8_t *)variable, variable ? strlen(variable) : 0};
    if (!token_file && !variable)
        return true;
    File saved;
    if (token_file && !(file_read(job->arena, token_file, &saved, job->error) &&
                        encoding_read(job->arena, &saved, &file, job->error)))
        return false;
    if (settings.waives_token)
        return fail_usage(job->error, "%s gives a token; leave out that or --no-token", file.name);
    size_t length = 0;
    for (; file.size && isspace(*file.data); file.size--)
        file.data++;
    while (file.size && isspace(file.data[file.size - 1]))
        file.size--;
    while (length < file.size && isgraph(file.data[length]))
        length++;
    if (length == 0 || length < file.size)
        return fail_usage(job->error, "%s must hold a token: one word of ASCII", file.name);
    settings.token = text_slice(job->arena, (const char *)file.data, length);
    return true;
}

static bool name_model(Job *job, ModelSource *source)
{
    if (!source->name)
        source->name = runs_model_name(job->arena, source->path);
    if (!source->name[strspn(source->name, ".")] || strchr(source->name, '/'))
        return fail_usage(job->error, "'%s' cannot name a model in a URL; give another with --name",
                          source->name);
    return true;
}

static void ask(bool stops)
{
    Server *server = running; /* read once, since it may be cleared meanwhile */
    if (server)
        (stops ? server_ask_stop : server_ask_reload)(server);
}

/* A server can do its work with no standard output. */
static void announce(Job *job, const char *url)
{
    if (puts(url) == EOF || fflush(stdout) != 0)
        job_tell(job, MESSAGE_WARNING,
                 "cannot write standard output: %s; serving at %s all the same", strerror(errno),
                 url);
    clearerr(stdout);
}

static bool run(Job *job, Invocation *invocation)
{
    settings.source.path = operand(invocation, 0);
    settings.source.overrides = invocation->overrides;
    if (read_token(job) && name_model(job, &settings.source))
        running = server_open(job, &settings);
    if (!running)
        return false;
    signals_serve(ask);
    announce(job, server_url(running));
    server_run(running);
    running = NULL;
    return true;
}

const Command command_serve = {
    .name = "serve",
    .operands = "MODEL",
    .summary = "Answer requests over HTTP",
    .details = "It prints its URL once it is ready. POST /infer takes what tch infer takes, and\n"
               "gives its records; /v2 is the Open Inference (KServe) protocol; /metrics is for\n"
               "Prometheus. SIGHUP reloads the model, and SIGTERM drains.\n\n"
               "  tch serve runs/fashion &\n"
               "  curl --data-binary @shoe.png 'localhost:8000/infer?top=3'\n",
    .options = options,
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
