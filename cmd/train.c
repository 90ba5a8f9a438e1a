/* tch train */
#include "command.h"
#include "console.h"
#include "signals.h"

#include <inttypes.h>

static TrainOptions settings = {.on_start = signals_defer};
static bool resume, force, json;

static const Option options[] = {
    {NULL, 'o', OPTION_TEXT, &settings.folder, "DIR", "the run folder; by default runs/NAME"},
    {"resume", 0, OPTION_FLAG, &resume, NULL, "start the run, continue it, or find it finished"},
    {"force", 0, OPTION_FLAG, &force, NULL, "replace a run that is in the folder"},
    {"json", 0, OPTION_FLAG, &json, NULL, "print one JSON object, as it does anyway"},
    {0},
};

static void report_stop(Job *job, const Trained *trained)
{
    const char *name = signals_pending_name();
    job_tell(job, MESSAGE_NOTICE,
             "stopped by %s, and saved, after step %" PRId64 " of %" PRId64
             "; to go on, run it with --resume -o %s",
             name                       ? name
             : trained->was_interrupted ? "a signal to another rank"
                                        : "time_limit",
             trained->step, trained->total_steps, trained->folder);
    job->is_unfinished = true;
}

static bool run(Job *job, Invocation *invocation)
{
    if (resume && force)
        return fail_usage(job->error,
                          "--resume continues a run and --force replaces it; give only one");
    settings.earlier = resume ? EARLIER_RESUMED : force ? EARLIER_REPLACED : EARLIER_REFUSED;
    signals_expect_stop();
    settings.watch = team_is_led(job->team) ? NULL : console_watch;
    job->is_interrupted = signals_are_pending;
    Config *config = train_read_config(job, operand(invocation, 0), &invocation->overrides);
    Trained trained;
    if (!config || !train(job, config, &settings, &trained))
        return false;
    if (!trained.last_line) {
        report_stop(job, &trained);
        return true;
    }
    job_tell(job, MESSAGE_NOTICE, "the run is in %s", trained.folder);
    puts(trained.last_line);
    return true;
}

const Command command_train = {
    .name = "train",
    .operands = "CONFIG",
    .summary = "Train a model, and fill a run folder",
    .details = "It prints the final metrics as JSON. tch-train(5) lists a config's keys.\n"
               "On SIGTERM, SIGUSR1, SIGUSR2 or its time_limit it saves, and exits with 75.\n"
               "Under mpirun or srun the processes train one model; see tch-mpi(7).\n\n"
               "  tch train configs/fashion.ini train.epochs=5 --resume\n"
               "  mpirun -n 4 --bind-to none tch train configs/fashion.ini\n",
    .options = options,
    .least_operands = 1,
    .most_operands = 1,
    .works_in_team = true,
    .run = run,
};
