/* The plain route: the body is read as `tch infer` reads a file, and the answer is its records. */
#include "serve/routes.h"

#include <inttypes.h>

static const char *const record_types[] = {
    [RECORDS_TSV] = "text/tab-separated-values; charset=utf-8",
    [RECORDS_CSV] = "text/csv; charset=utf-8",
    [RECORDS_JSONL] = "application/jsonl",
};

/* Stands before the sink of records, to learn whether any sample was good. */
typedef struct {
    Sink sink;
    Sink *records;
    Error first_problem;
    bool has_good;
} Tally;

static bool take(Sink *sink, const Predictions *predictions)
{
    Tally *tally = (Tally *)sink;
    if (predictions->problem)
        fail(&tally->first_problem, "%s", predictions->problem);
    tally->has_good |= !predictions->problem;
    return tally->records->take(tally->records, predictions);
}

static bool finish(Sink *sink)
{
    Sink *records = ((Tally *)sink)->records;
    return records->finish(records);
}

/* Stands before the runner, to learn when decoding is over, and whether a failure was for the
 * server's lack of memory. */
typedef struct {
    Runner runner;
    Exchange *exchange;
    bool is_seated;
} Watch;

static void give_up_seat(Watch *watch)
{
    if (watch->is_seated)
        sem_post(watch->exchange->seats);
    watch->is_seated = false;
}

static bool run(Runner *runner, const Tensor *inputs, int64_t first_sample, Tensor *outputs,
                Error *error)
{
    Exchange *exchange = ((Watch *)runner)->exchange;
    give_up_seat((Watch *)runner);
    if (exchange->runner->run(exchange->runner, inputs, first_sample, outputs, error))
        return true;
    if (error->kind == ERROR_MEMORY)
        exchange->error = *error;
    return false;
}

/* A bad sample is told in its record, and is no news to whoever runs the server. */
static void tell_nobody(MessageKind kind, const char *message)
{
}

static void notify_nobody(const char *notice)
{
}

static bool read_parameter(Exchange *exchange, Pair parameter, Request *request,
                           RecordSettings *settings)
{
    Error *error = &exchange->error;
    if (text_equal(parameter.name, "keep"))
        return predict_keep_columns(exchange->arena, request, parameter.value, error);
    if (text_equal(parameter.name, "top"))
        return text_to_integer(parameter.value, 1, INT64_MAX, &settings->top) ||
               fail(error, "top takes a whole number from 1, not '%.40s'", parameter.value);
    if (!text_equal(parameter.name, "format"))
        return fail(error, "there is no parameter '%.40s'; use format, top or keep",
                    parameter.name);
    int position = text_position(parameter.value, record_formats);
    settings->format = (RecordFormat)max_i64(position, 0);
    return position >= 0 ||
           fail(error, "format takes tsv, csv or jsonl, not '%.40s'", parameter.value);
}

/* The same model, with a job that is this thread's alone. */
static Model *borrow_model(Exchange *exchange)
{
    Arena *arena = exchange->arena;
    Error *error = &exchange->error;
    Job *job = NEW(arena, Job);
    *job = (Job){arena, error, .tell = tell_nobody, .listener = notify_nobody};
    job->context = context_new(arena_adopt(arena, arena_new()), device_open_cpu(error), 1, error);
    Model *model = arena_copy(arena, exchange->edition->model, sizeof *model);
    model->job = job;
    model->name = exchange->edition->source->name;
    return job->context ? model : NULL;
}

bool plain_infer(Exchange *exchange)
{
    Watch watch = {{run}, exchange};
    Request request = {.contents = &exchange->body, .runner = &watch.runner};
    RecordSettings settings = {"the answer", .stream = exchange->stream};
    LIST_EACH (parameter, &exchange->parameters)
        if (!read_parameter(exchange, *parameter, &request, &settings))
            return false;
    settings.keep = request.keep;
    const char *type = exchange_header(exchange, "Content-Type");
    if (type && text_starts_with(type, "multipart/"))
        return fail(&exchange->error,
                    "the body is a form; send the file itself, as curl --data-binary @FILE does");
    Bundle bundle = exchange->edition->bundle;
    if (exchange->edition->source->picks.count && !settings.top)
        bundle.properties.count = 0; /* what is picked by name comes as numbers */
    Model *model = borrow_model(exchange);
    Tally tally = {{take, finish}, model ? sink_records(model, &bundle, &settings) : NULL};
    if (!tally.records)
        return false;
    while (!watch.is_seated)
        watch.is_seated = sem_wait(exchange->seats) == 0;
    bool is_done = predict(model, bundle.graph, &request, &tally.sink);
    give_up_seat(&watch);
    if (!is_done)
        return false;
    if (failed(&tally.first_problem) && !tally.has_good)
        return fail(&exchange->error, "%s", tally.first_problem.message);
    exchange->type = record_types[settings.format];
    exchange_add_header(exchange, "Tch-Bad-Samples",
                        text_format(exchange->arena, "%" PRId64, model->job->problems));
    return true;
}
