/* Gathers waiting runs into batches, and shares out the results. */
#include "serve/batcher.h"

#include "base/clock.h"

#include <math.h>
#include <poll.h>
#include <semaphore.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

static const double LONGEST_SLEEP = 1; /* second */

/* One thread's run. From when it joins the queue until `done` is posted, it is the worker's. */
typedef struct Ticket {
    Runner runner;
    Batcher *batcher;
    const Edition *edition;
    Arena *results; /* owns the outputs */
    const Tensor *inputs;
    Tensor *outputs;
    Error *error;
    int64_t first_sample;
    int64_t rows, first, count; /* a long run queues again for each stretch of its rows */
    double due;                 /* when it will wait for company no longer */
    sem_t done;
    TAILQ_ENTRY(Ticket) link;
} Ticket;

struct Batcher {
    int64_t size;
    double wait;
    Meters *meters;
    int bell; /* an eventfd */
    pthread_mutex_t lock;
    TAILQ_HEAD(, Ticket) queue;
    Arena *scratch; /* the worker's; it is cleared after each batch */
};

typedef LIST(Ticket *) Tickets;

static void release(void *resource)
{
    close(((Batcher *)resource)->bell);
}

Batcher *batcher_new(Arena *arena, int64_t size, double wait, Meters *meters, Error *error)
{
    Batcher *batcher = NEW(arena, Batcher);
    *batcher = (Batcher){size,
                         wait,
                         meters,
                         eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                         PTHREAD_MUTEX_INITIALIZER,
                         .scratch = arena_new_scratch(arena)};
    TAILQ_INIT(&batcher->queue);
    if (batcher->bell < 0) {
        fail_errno(error, "cannot start the server");
        return NULL;
    }
    arena_defer(arena, release, batcher);
    return batcher;
}

void batcher_wake(Batcher *batcher)
{
    eventfd_write(batcher->bell, 1);
}

/* ---- The threads that ask ---- */

static void wait_in_line(Ticket *ticket)
{
    Batcher *batcher = ticket->batcher;
    pthread_mutex_lock(&batcher->lock);
    TAILQ_INSERT_TAIL(&batcher->queue, ticket, link);
    pthread_mutex_unlock(&batcher->lock);
    batcher_wake(batcher);
    while (sem_wait(&ticket->done) != 0)
        continue;
}

static bool ask(Runner *runner, const Tensor *inputs, int64_t first_sample, Tensor *outputs,
                Error *error)
{
    Ticket *ticket = (Ticket *)runner;
    const Edition *edition = ticket->edition;
    arena_clear(ticket->results);
    ticket->inputs = inputs;
    ticket->outputs = outputs;
    ticket->error = error;
    ticket->first_sample = first_sample;
    ticket->rows = edition->bundle.graph->inputs.count && inputs->rank ? inputs->sizes[0] : 1;
    ticket->first = 0;
    ticket->due = edition->is_batched ? clock_seconds() + ticket->batcher->wait : 0;
    do {
        int64_t left = ticket->rows - ticket->first;
        ticket->count = edition->is_batched ? min_i64(left, ticket->batcher->size) : left;
        wait_in_line(ticket);
        ticket->first += ticket->count;
    } while (ticket->first < ticket->rows && !failed(error));
    return !failed(error);
}

Runner *batcher_runner(Batcher *batcher, Arena *arena, const Edition *edition)
{
    Ticket *ticket = NEW(arena, Ticket);
    *ticket = (Ticket){{ask}, batcher, edition, arena_adopt(arena, arena_new())};
    sem_init(&ticket->done, false, 0);
    return &ticket->runner;
}

/* ---- The thread that works ---- */

static bool go_together(const Ticket *a, const Ticket *b)
{
    if (a->edition != b->edition || !a->edition->is_batched)
        return false;
    for (int i = 0; i < a->edition->bundle.graph->inputs.count; i++)
        for (int axis = 1; axis < a->inputs[i].rank; axis++)
            if (a->inputs[i].sizes[axis] != b->inputs[i].sizes[axis])
                return false;
    return true;
}

/* Takes out the oldest ticket and those that go with it, unless they should wait for more. Returns
 * the seconds that they may still wait. */
static double take_batch(Batcher *batcher, bool is_hurried, Tickets *batch)
{
    Ticket *oldest = TAILQ_FIRST(&batcher->queue);
    if (!oldest)
        return LONGEST_SLEEP;
    int64_t rows = 0;
    for (Ticket *ticket = oldest; ticket && rows < batcher->size;
         ticket = TAILQ_NEXT(ticket, link)) {
        if (ticket != oldest && !go_together(oldest, ticket))
            continue;
        rows += ticket->count;
        if (ticket == oldest || rows <= batcher->size)
            LIST_PUSH(batcher->scratch, batch, ticket);
    }
    double patience = is_hurried || rows >= batcher->size ? 0 : oldest->due - clock_seconds();
    if (patience > 0)
        batch->count = 0;
    LIST_EACH (ticket, batch)
        TAILQ_REMOVE(&batcher->queue, *ticket, link);
    return patience;
}

static Tensor stretch_of(const Ticket *ticket, const Tensor *tensor)
{
    return ticket->edition->is_batched ? tensor_narrow(tensor, 0, ticket->first, ticket->count)
                                       : *tensor;
}

static bool tensor_with_rows(Arena *arena, Tensor form, int64_t rows, Tensor *tensor, Error *error)
{
    form.sizes[0] = rows;
    return tensor_new(arena, form.dtype, form.rank, form.sizes, tensor, error);
}

/* One input for `count` tickets, which have `rows` in all. */
static bool stack(Ticket *const *tickets, int count, int64_t rows, int input, Tensor *stacked,
                  Error *error)
{
    *stacked = stretch_of(*tickets, &tickets[0]->inputs[input]);
    if (count == 1)
        return true;
    if (!tensor_with_rows(tickets[0]->batcher->scratch, *stacked, rows, stacked, error))
        return false;
    char *place = stacked->data;
    for (int i = 0; i < count; i++) {
        Tensor part = stretch_of(tickets[i], &tickets[i]->inputs[input]);
        place = mempcpy(place, part.data, tensor_bytes(&part));
    }
    return true;
}

/* Copies a ticket's share of the outputs, which starts at `row`. */
static void deliver(Ticket *ticket, const Tensor *outputs, int64_t row)
{
    for (int i = 0; i < ticket->edition->bundle.graph->outputs.count; i++) {
        Tensor *own = &ticket->outputs[i];
        if (!ticket->edition->is_batched) {
            tensor_clone(ticket->results, &outputs[i], outputs[i].dtype, own, ticket->error);
        } else if (ticket->first || tensor_with_rows(ticket->results, outputs[i], ticket->rows, own,
                                                     ticket->error)) {
            Tensor share = tensor_narrow(&outputs[i], 0, row, ticket->count);
            memcpy(stretch_of(ticket, own).data, share.data, tensor_bytes(&share));
        }
    }
}

/* A batch that fails is halved, until the tickets at fault stand alone. */
static void run_batch(Batcher *batcher, Ticket *const *tickets, int count)
{
    const Edition *edition = tickets[0]->edition;
    const Graph *graph = edition->bundle.graph;
    Tensor *inputs = NEW_ARRAY(batcher->scratch, Tensor, graph->inputs.count);
    Tensor *outputs = NEW_ARRAY(batcher->scratch, Tensor, graph->outputs.count);
    Error *error = count == 1 ? tickets[0]->error : NEW(batcher->scratch, Error);
    int64_t rows = 0, row = 0;
    for (int i = 0; i < count; i++)
        rows += tickets[i]->count;
    double start = clock_seconds();
    bool is_done = true;
    for (int i = 0; is_done && i < graph->inputs.count; i++)
        is_done = stack(tickets, count, rows, i, &inputs[i], error);
    is_done = is_done && edition_run(edition, inputs, tickets[0]->first_sample, outputs, error);
    meters_count_batch(batcher->meters, rows, clock_seconds() - start);
    if (!is_done && count > 1) {
        run_batch(batcher, tickets, count / 2);
        run_batch(batcher, tickets + count / 2, count - count / 2);
        return;
    }
    for (int i = 0; i < count; i++) {
        if (is_done)
            deliver(tickets[i], outputs, row);
        row += tickets[i]->count;
        sem_post(&tickets[i]->done);
    }
}

void batcher_work(Batcher *batcher, bool is_hurried)
{
    Tickets batch = {0};
    pthread_mutex_lock(&batcher->lock);
    double patience = take_batch(batcher, is_hurried, &batch);
    pthread_mutex_unlock(&batcher->lock);
    if (batch.count)
        run_batch(batcher, batch.items, batch.count);
    else if (poll(&(struct pollfd){batcher->bell, POLLIN}, 1,
                  (int)ceil(1000 * fmin(patience, LONGEST_SLEEP))) > 0)
        eventfd_read(batcher->bell, &(eventfd_t){0});
    arena_clear(batcher->scratch);
}
