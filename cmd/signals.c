/* Handles signals. */
#include "signals.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static const struct {
    const char *name;
    int number;
    bool asks_rerun; /* a scheduler sends it; the others come from a terminal */
} stops[] = {
    {"SIGTERM", SIGTERM, true}, {"SIGUSR1", SIGUSR1, true}, {"SIGUSR2", SIGUSR2, true},
    {"SIGINT", SIGINT, false},  {"SIGHUP", SIGHUP, false},
};

/* timeout(1), and any wrapper that passes on a signal to its own group, makes two of one SIGINT. */
static const double ECHO_SECONDS = 0.5;

static atomic_int pending = -1; /* a place in `stops` */
static atomic_bool is_pipe_closed;
static void (*ask_server)(bool stops);

static void die_of(int number)
{
    outputs_abandon();
    signal(number, SIG_DFL);
    raise(number);
}

/* Inputs are mapped, so reading past the end of one that was cut short is a bus error. Several
 * workers may meet it at once. */
static void die_of_truncation(int number)
{
    static const char message[] = "tch: an input file changed while it was being read; replace "
                                  "files by renaming, not in place\n";
    static atomic_flag is_told = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_told))
        pause();
    outputs_abandon();
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_FAILURE);
}

static void stop_at_once(int number)
{
    outputs_abandon();
    _exit(EXIT_UNFINISHED);
}

/* Schedulers repeat their signals, but a person who repeats Ctrl-C will not wait for the save. */
static void note(int number)
{
    static double first_interrupt; /* only SIGINT touches it, and that never interrupts itself */
    if (number == SIGINT && first_interrupt == 0)
        first_interrupt = clock_seconds();
    else if (number == SIGINT && clock_seconds() > first_interrupt + ECHO_SECONDS)
        die_of(number);
    for (int i = 0; i < COUNT_OF(stops); i++)
        if (stops[i].number == number && (pending < 0 || !stops[i].asks_rerun))
            pending = i;
}

static void note_closed_pipe(int number)
{
    is_pipe_closed = true;
}

static void tell_server(int number)
{
    int saved = errno;
    if (number != SIGHUP)
        note(number);
    ask_server(number != SIGHUP);
    errno = saved;
}

static void handle(int number, void (*handler)(int))
{
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

/* A signal that was ignored stays so, as under nohup. */
static void handle_unless_ignored(int number, void (*handler)(int))
{
    struct sigaction inherited;
    if (sigaction(number, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
        handle(number, handler);
}

void signals_prepare(void)
{
    for (int i = 0; i < COUNT_OF(stops); i++)
        handle_unless_ignored(stops[i].number, die_of);
    handle(SIGPIPE, die_of);
    handle(SIGBUS, die_of_truncation);
    handle(SIGXFSZ, SIG_IGN); /* so that a write past the limit is an error like any other */
}

void signals_expect_stop(void)
{
    for (int i = 0; i < COUNT_OF(stops); i++)
        if (stops[i].asks_rerun)
            handle_unless_ignored(stops[i].number, stop_at_once);
}

void signals_defer(void)
{
    for (int i = 0; i < COUNT_OF(stops); i++)
        handle_unless_ignored(stops[i].number, note);
    handle(SIGPIPE, note_closed_pipe);
}

void signals_serve(void (*ask)(bool stops))
{
    ask_server = ask;
    handle(SIGHUP, tell_server); /* even under nohup, since it ends nothing */
    handle(SIGTERM, tell_server);
    handle_unless_ignored(SIGINT, tell_server);
    handle(SIGPIPE, SIG_IGN);
}

bool signals_are_pending(void)
{
    return pending >= 0 || is_pipe_closed;
}

const char *signals_pending_name(void)
{
    return pending >= 0 ? stops[pending].name : is_pipe_closed ? "SIGPIPE" : NULL;
}

/* A signal to a whole job ends the tee that reads our messages too, so it outranks the pipe. */
void signals_deliver(void)
{
    if (pending < 0 && is_pipe_closed)
        die_of(SIGPIPE);
    if (pending >= 0 && !stops[pending].asks_rerun)
        die_of(stops[pending].number);
}
