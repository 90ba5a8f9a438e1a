/* A server's life: it admits requests, replaces its model, and drains. */
#include "serve/serve.h"

#include "base/clock.h"
#include "serve/batcher.h"
#include "serve/http.h"

#include <inttypes.h>
#include <math.h>

/* Besides those that the queue has room for: idle ones, probes, and those that are refused. */
enum { SPARE_CONNECTIONS = 768 };

/* An edition, and the requests that it is answering. */
typedef struct Shift {
    Edition *edition;
    int64_t users;
    struct Shift *older;
} Shift;

struct Server {
    Handler handler;
    Job *job;
    const ServeSettings *settings;
    const char *url;
    Batcher *batcher;
    Meters meters;
    sem_t seats;
    atomic_bool wants_reload, is_draining;

    pthread_mutex_t lock; /* over the rest, and over each rise of meters.queued */
    Shift *shifts;        /* the first serves new requests; the others end with their last user */
    int64_t inferring;    /* requests that have been read and are not yet answered */
    double last_inferred;
    bool is_closed; /* nothing will be run any more */
};

/* ---- On the connections' threads ---- */

static bool refuse_as_stopping(Exchange *exchange)
{
    return exchange_refuse(exchange, STATUS_UNAVAILABLE, "the server is stopping; try another");
}

static void admit(Handler *handler, Exchange *exchange)
{
    Server *server = (Server *)handler;
    const ServeSettings *settings = server->settings;
    exchange->started = clock_seconds();
    if (!route_find(exchange, settings->source.name, settings->token) || !exchange->route->infers)
        return;
    pthread_mutex_lock(&server->lock);
    if (server->is_draining)
        refuse_as_stopping(exchange);
    else if (server->meters.queued >= settings->max_queue)
        exchange_refuse(exchange, STATUS_UNAVAILABLE,
                        "the queue is full, with %" PRId64 " requests; try again soon",
                        settings->max_queue);
    exchange->is_admitted = !failed(&exchange->error);
    server->meters.queued += exchange->is_admitted;
    pthread_mutex_unlock(&server->lock);
}

/* NULL if it comes too late. */
static Shift *join_shift(Server *server, Exchange *exchange)
{
    pthread_mutex_lock(&server->lock);
    Shift *shift = server->is_closed && exchange->is_admitted ? NULL : server->shifts;
    if (shift) {
        shift->users++;
        server->inferring += exchange->is_admitted;
    }
    pthread_mutex_unlock(&server->lock);
    return shift;
}

static void leave_shift(Server *server, Shift *shift, const Exchange *exchange)
{
    pthread_mutex_lock(&server->lock);
    shift->users--;
    server->inferring -= exchange->is_admitted;
    if (exchange->is_admitted)
        server->last_inferred = clock_seconds();
    pthread_mutex_unlock(&server->lock);
}

static void answer(Handler *handler, Exchange *exchange)
{
    Server *server = (Server *)handler;
    Shift *shift = failed(&exchange->error) ? NULL : join_shift(server, exchange);
    if (shift) {
        exchange->edition = shift->edition;
        exchange->runner = batcher_runner(server->batcher, exchange->arena, shift->edition);
        exchange->meters = &server->meters;
        exchange->seats = &server->seats;
        exchange->is_draining = server->is_draining;
        exchange->route->answer(exchange);
        leave_shift(server, shift, exchange);
    } else {
        refuse_as_stopping(exchange); /* an earlier refusal stands */
    }
    exchange_conclude(exchange);
    if (exchange->status == STATUS_UNAVAILABLE)
        exchange_add_header(exchange, "Retry-After", "1");
    if (server->is_draining)
        exchange_add_header(exchange, "Connection", "close");
    meters_count_exchange(&server->meters, exchange);
}

static void part(Handler *handler, Exchange *exchange)
{
    Server *server = (Server *)handler;
    server->meters.queued -= exchange->is_admitted;
    if (server->is_draining)
        batcher_wake(server->batcher);
}

/* ---- On the thread that runs the model ---- */

static bool start_shift(Server *server, Error *error)
{
    Edition *edition = edition_open(server->job, &server->settings->source, error);
    if (!edition)
        return false;
    if (!edition->is_batched && server->settings->batch_size > 1)
        job_tell(server->job, MESSAGE_NOTICE,
                 "%s is not known to take any number of rows and treat each alone, so requests run "
                 "one at a time",
                 edition->model->name);
    Shift *shift = NEW(edition->job.arena, Shift);
    pthread_mutex_lock(&server->lock);
    *shift = (Shift){edition, .older = server->shifts};
    server->shifts = shift;
    pthread_mutex_unlock(&server->lock);
    return true;
}

/* Takes out one that is over, if there is one. */
static Shift *take_spent_shift(Server *server)
{
    pthread_mutex_lock(&server->lock);
    Shift **link = &server->shifts->older;
    while (*link && (*link)->users)
        link = &(*link)->older;
    Shift *spent = *link;
    if (spent)
        *link = spent->older;
    pthread_mutex_unlock(&server->lock);
    return spent;
}

static void end_shifts(void *resource)
{
    for (Shift *shift = ((Server *)resource)->shifts, *older; shift; shift = older) {
        older = shift->older;
        edition_close(shift->edition);
    }
}

static void reload(Server *server)
{
    Error error = {0};
    if (start_shift(server, &error)) {
        job_tell(server->job, MESSAGE_NOTICE, "reloaded %s", server->settings->source.path);
        server->meters.reloads++;
    } else {
        job_tell(server->job, MESSAGE_WARNING, "the old model stays: %s", error.message);
        server->meters.failed_reloads++;
    }
}

/* Once the model has nothing to do, clients that are still sending or receiving get the idle time
 * to finish, however they trickle. */
static bool has_drained(Server *server, double since)
{
    pthread_mutex_lock(&server->lock);
    double quiet = clock_seconds() - fmax(since, server->last_inferred);
    bool is_closed = server->is_closed =
        !server->meters.queued ||
        (!server->inferring && quiet > (double)server->settings->idle_seconds);
    pthread_mutex_unlock(&server->lock);
    return is_closed;
}

static void work(Server *server)
{
    batcher_work(server->batcher, server->is_draining);
    for (Shift *spent; (spent = take_spent_shift(server));)
        edition_close(spent->edition);
}

void server_run(Server *server)
{
    while (!server->is_draining) {
        if (atomic_exchange(&server->wants_reload, false))
            reload(server);
        work(server);
    }
    for (double since = clock_seconds(); !has_drained(server, since);)
        work(server);
}

Server *server_open(Job *job, const ServeSettings *settings)
{
    Address address;
    if (!address_find(job->arena, settings->host, settings->port, &address, job->error))
        return NULL;
    if (!address.is_loopback && !settings->token && !settings->waives_token) {
        fail_usage(job->error,
                   "other machines can reach %s; give --token-file, or --no-token to let anyone in",
                   settings->host);
        return NULL;
    }
    Server *server = NEW(job->arena, Server);
    *server = (Server){{admit, answer, part, settings->max_body,
                        settings->max_queue + SPARE_CONNECTIONS, settings->idle_seconds},
                       job,
                       settings,
                       .lock = PTHREAD_MUTEX_INITIALIZER};
    sem_init(&server->seats, false, (unsigned)pool_size(context_pool(job->context)));
    arena_defer(job->arena, end_shifts, server);
    file_copy_always(); /* the next model may be written over this one */
    server->batcher = batcher_new(job->arena, settings->batch_size, settings->batch_wait,
                                  &server->meters, job->error);
    if (server->batcher && start_shift(server, job->error))
        server->url = http_listen(job->arena, &address, &server->handler, job->error);
    return server->url ? server : NULL;
}

const char *server_url(const Server *server)
{
    return server->url;
}

void server_ask_reload(Server *server)
{
    server->wants_reload = true;
    batcher_wake(server->batcher);
}

void server_ask_stop(Server *server)
{
    server->is_draining = true;
    batcher_wake(server->batcher);
}
