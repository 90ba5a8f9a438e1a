/* tch: picks a subcommand, runs it, and turns the outcome into an exit status. */
#include "api/plugin.h"
#include "console.h"
#include "options.h"
#include "signals.h"
#include "tch.h"
#include "team.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

static const Command *const commands[] = {
    &command_init,   &command_check,    &command_train,    &command_infer,   &command_eval,
    &command_export, &command_quantize, &command_generate, &command_inspect, &command_calc,
    &command_bench,  &command_serve,    &command_pull,     &command_devices,
};

static void print_commands(FILE *stream)
{
    fputs("usage: tch COMMAND [OPERAND]... [OPTION]... [section.key=value]...\n\n"
          "Trains, runs and exports neural networks that are written as PyTorch's are.\n\n",
          stream);
    for (int i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nSee tch COMMAND --help, tch --version, and the manual: tch(1), tch-COMMAND(1),\n"
          "tch.ini(5), tch-data(5) and tch-train(5).\n",
          stream);
}

static const Command *find_command(const char *name, Error *error)
{
    Suggestion suggestion = {.word = name};
    for (int i = 0; i < COUNT_OF(commands); i++) {
        if (text_equal(commands[i]->name, name))
            return commands[i];
        suggestion_offer(&suggestion, commands[i]->name);
    }
    if (name[0] == '-')
        fail_usage(error, "the command must come before %s; see tch --help", name);
    fail_usage(error, "there is no command '%s'%s", name,
               suggestion.best ? suggestion_hint(&suggestion) : "; see tch --help");
    return NULL;
}

static void die_of_exhaustion(void)
{
    outputs_abandon();
    fputs("tch: out of memory\n", stderr);
    _exit(EXIT_FAILURE);
}

/* Jansson would leave out what it has no room for, and call a sound text damaged. */
static void *allocate_for_json(size_t size)
{
    void *memory = malloc(size);
    if (!memory)
        die_of_exhaustion();
    return memory;
}

static void prepare_process(void)
{
    /* OpenBLAS runs on our workers, but would start idle ones of its own as it loads. */
    setenv("OPENBLAS_NUM_THREADS", "1", true);
    /* With a standard stream closed, the next file to be opened would take its place. */
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
    signals_prepare();
    arena_on_exhaustion(die_of_exhaustion);
    json_set_alloc_funcs(allocate_for_json, free);
}

static void tell_notice(const char *notice)
{
    console_tell(MESSAGE_NOTICE, notice);
}

static void show_pass(const char *text)
{
    console_clear();
    fputs(text, stderr);
}

static bool run_command(Job *job, const Command *command, int count, char **arguments)
{
    Invocation invocation = {0};
    if ((command->works_in_team && !team_enter(job)) ||
        !options_parse(job, command, count, arguments, &invocation))
        return false;
    if (common.help) {
        options_print_help(job->arena, command);
        return true;
    }
    if (common.threads > MAX_THREADS)
        return fail_usage(job->error, "--threads can be at most %d", MAX_THREADS);
    job->trusts_models = common.trust;
    LIST_EACH (plugin, &common.plugins)
        if (!plugin_load(*plugin, job->error))
            return false;
    const char *name =
        command->is_light && text_equal(common.device, "auto") ? "cpu" : common.device;
    const Team *team = job->team;
    const Device *device = device_open_in_turn(job->arena, name, team ? team->local_rank : 0,
                                               job->listener, job->error);
    int threads = team && !common.threads ? team->threads : (int)common.threads;
    job->context = device ? context_new(job->arena, device, threads, job->error) : NULL;
    if (!job->context || !team_check_devices(job, common.threads))
        return false;
    context_set_team(job->context, job->team);
    bool shows_passes = common.print_passes && !team_is_led(team);
    context_set_passes(job->context,
                       (PassSettings){common.no_passes, shows_passes ? show_pass : NULL});
    return command->run(job, &invocation);
}

static void run(Job *job, int count, char **arguments)
{
    const char *word = arguments[0];
    bool asks_help =
        text_equal(word, "--help") || text_equal(word, "-h") || text_equal(word, "help");
    if (text_equal(word, "--version")) {
        puts("tch " TCH_VERSION);
    } else if (asks_help && count == 1) {
        print_commands(stdout);
    } else {
        const Command *command = find_command(arguments[asks_help], job->error);
        if (command && asks_help)
            options_print_help(job->arena, command);
        else if (command)
            run_command(job, command, count, arguments);
    }
}

static int exit_status(const Job *job)
{
    if (job->error->kind == ERROR_USAGE)
        return EXIT_USAGE;
    if (failed(job->error) || job->problems)
        return EXIT_FAILURE;
    return job->is_unfinished ? EXIT_UNFINISHED : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_commands(stderr);
        return EXIT_USAGE;
    }
    prepare_process();
    Error error = {0};
    Job job = {arena_new(), &error, .tell = console_tell, .listener = tell_notice};
    run(&job, argc - 1, argv + 1);
    /* A closed pipe is for signals_deliver, which says nothing. */
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
        fail_errno(&error, "cannot write standard output");
    if (team_conclude(&job) && failed(&error))
        console_tell(MESSAGE_PROBLEM, error.message);
    /* After a team's failure, MPI or a GPU may be stuck in a collective, on the arena's memory. */
    if (job.team && failed(&error))
        outputs_abandon();
    else
        arena_free(job.arena);
    if (job.team)
        job.team->disband(job.team, exit_status(&job));
    signals_deliver();
    return exit_status(&job);
}
