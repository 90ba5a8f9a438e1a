/* Reads [train]. */
#include "train/recipe/recipe.h"

#include "data/keys.h"
#include "lang/setting.h"
#include "nn/nn.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_LOG_EVERY = 50 };
/* Counts stay exact as doubles. */
#define MAX_STEPS (INT64_C(1) << 53)

/* `example` is a line that would supply what is missing, and `name` the section for it. */
static bool require(const Config *config, bool is_given, const char *example, const char *name,
                    Error *error)
{
    const Section *section = config_section(config, name);
    return is_given || fail_at(error, section ? section->place : (Place){config->name},
                               "a run needs a line such as %s in [%s]", example, name);
}

/* `sign` shows that a line was copied from PyTorch with the argument that tch supplies. */
static bool check_first_argument(const Config *config, const Section *phase, const char *key,
                                 const char *sign, Error *error)
{
    const Entry *entry = section_entry(keys_holder(config, phase, key), key);
    if (!entry || !strstr(entry_text(config->arena, entry), sign))
        return true;
    return fail_at(error, entry->place,
                   "tch supplies the %s's first argument itself; drop it, and keep the others",
                   key);
}

bool recipe_check_training(const Config *config, Error *error)
{
    const Section *train = config_section(config, "train");
    keys_check(config, error);
    Sections phases = keys_phases(config->arena, config);
    LIST_EACH (phase, &phases) {
        check_first_argument(config, *phase, "optimizer", ".parameters()", error);
        check_first_argument(config, *phase, "scheduler", "(optimizer", error);
        require(config, section_entry(keys_holder(config, *phase, "optimizer"), "optimizer"),
                "optimizer = AdamW(lr=1e-3)", *phase ? (*phase)->name : "train", error);
    }
    const Entry *epochs = section_entry(train, "epochs"), *steps = section_entry(train, "steps");
    require(config, epochs || steps, "epochs = 10, or steps = 1000,", "train", error);
    if (epochs && steps)
        fail_at(error, steps->place, "both epochs and steps are given; remove one");
    return !failed(error);
}

bool recipe_check_keys(const Config *config, Error *error)
{
    return keys_check(config, error) &&
           require(config, section_entry(config_section(config, "data"), "train"),
                   "train = Tensors(\"data.npz\")", "data", error) &&
           recipe_check_training(config, error);
}

static void mention_idle_teacher(const Model *model)
{
    LIST_EACH (section, &model->config->sections)
        LIST_EACH (entry, &(*section)->entries)
            if (!text_equal((*entry)->key, "teacher") &&
                entry_uses(model->job->arena, *entry, "teacher"))
                return;
    job_tell(model->job, MESSAGE_NOTICE,
             "no loss calls the teacher, so it teaches nothing; write one such as "
             "loss(output, %s) = F.mse_loss(output, teacher(%s))",
             model->inputs.items[0].name, model->inputs.items[0].name);
}

/* A shell takes the quotes out of an override, and leaves what is no expression. */
static Patterns read_patterns(const Model *model, const Section *section, const char *key)
{
    Job *job = model->job;
    bool was_sound = !failed(job->error);
    Patterns patterns = patterns_read(model->in, job->arena, section, key);
    if (was_sound && failed(job->error) &&
        !strpbrk(entry_text(job->arena, section_entry(section, key)), "\"'"))
        error_append(job->error,
                     "; put each pattern in quotes, which a shell must be made to keep");
    return patterns;
}

bool recipe_start(Model *model, Recipe *recipe)
{
    Interpreter *in = model->in;
    Arena *arena = model->job->arena;
    const Section *section = config_section(model->config, "train");
    *recipe = (Recipe){setting_path(in, section, "weights")};
    recipe->reinit = read_patterns(model, section, "reinit");
    if (recipe->reinit.globs.count && !recipe->weights)
        interpreter_fail(in, "reinit names the weights to leave out of a file; add weights = FILE");
    recipe->freeze = read_patterns(model, section, "freeze");
    recipe->recompute = read_patterns(model, section, "recompute");
    static const char *const precisions[] = {"float32", "tf32", "bfloat16", "float16", NULL};
    static const char *const scheme_names[] = {"none", "int8", "int4", NULL};
    static const Scheme schemes[] = {{0}, {8}, {4, USUAL_GROUP}};
    recipe->arithmetic =
        (Arithmetic){setting_choice(in, section, "precision", precisions, PRECISION_FLOAT32),
                     schemes[setting_choice(in, section, "quantize", scheme_names, 0)]};
    static const char *const shardings[] = {"none", "optimizer", "full", NULL};
    static const char *const compressions[] = {"none", "bfloat16", NULL};
    recipe->sharding = setting_choice(in, section, "shard", shardings, SHARD_NONE);
    recipe->compresses = setting_choice(in, section, "compress", compressions, 0);

    Criteria *criteria = &recipe->criteria;
    criteria->losses = criteria_read_losses(in, arena, model->config, &model->data.transforms);
    criteria->metrics = criteria_read_metrics(arena, model->config, criteria->losses.items);
    if (!failed(model->job->error) && criteria->losses.items[0].teacher.kind != OBJECT_NONE)
        mention_idle_teacher(model);
    Sections phases = keys_phases(arena, model->config);
    for (int i = 0; i < phases.count; i++)
        LIST_PUSH(arena, &recipe->phases,
                  (Phase){phases.items[i], &criteria->losses.items[i],
                          read_patterns(model, phases.items[i], "freeze")});
    return !failed(model->job->error);
}

/* A number above 0 and below `limit`; 0 when the key is absent. */
static double read_positive(Interpreter *in, const Section *section, const char *key, double limit,
                            const char *expected)
{
    Object value = setting(in, section, key);
    if (value.kind == OBJECT_NONE)
        return 0;
    double number = value.kind == OBJECT_BOOL ? 0 : object_as_real(in, value, key);
    if (!(number > 0 && number < limit))
        object_refuse(in, value, key, expected);
    return number;
}

/* "H:MM:SS", or "D-H:MM:SS" as Slurm has it; 0 for any other text. */
static double seconds_of_clock(const char *text)
{
    static const struct {
        char end;
        double seconds, limit;
    } parts[] = {{'-', 86400, INFINITY}, {':', 3600, INFINITY}, {':', 60, 60}, {'\0', 1, 60}};
    double total = 0;
    for (int i = strchr(text, '-') ? 0 : 1; i < COUNT_OF(parts); i++) {
        size_t digits = strspn(text, "0123456789");
        double number = strtod(text, NULL);
        if (digits == 0 || text[digits] != parts[i].end || number >= parts[i].limit)
            return 0;
        total += number * parts[i].seconds;
        text += digits + 1;
    }
    return total;
}

static double read_time_limit(Interpreter *in, Arena *arena, const Section *section)
{
    static const char key[] = "time_limit", expected[] = "seconds, or H:MM:SS, above 0";
    const Entry *entry = section_entry(section, key);
    bool is_bare = entry && strchr(entry_text(arena, entry), ':');
    if (!is_bare && setting(in, section, key).kind != OBJECT_STRING)
        return read_positive(in, section, key, INFINITY, expected);
    const char *clock = setting_words(in, section, key);
    double seconds = clock ? seconds_of_clock(clock) : 0;
    if (clock && seconds == 0)
        interpreter_fail(in, "%s must be %s, not '%s'", key, expected, clock);
    return seconds;
}

static void read_length(Interpreter *in, const Section *section, Recipe *recipe)
{
    bool in_steps = section_entry(section, "steps") != NULL;
    int64_t length = setting_int(in, section, in_steps ? "steps" : "epochs", 1, 1);
    int64_t unit = in_steps ? 1 : recipe->steps_per_epoch;
    if (length > MAX_STEPS / unit) {
        interpreter_fail(in, "that is more steps than can be counted");
        length = 1;
    }
    recipe->total_steps = length * unit;
    interpreter_define(in, "total_steps", object_int(recipe->total_steps));
    interpreter_define(in, "epochs",
                       object_int(ceil_div(recipe->total_steps, recipe->steps_per_epoch)));
}

static void read_scheduler(const Model *model, int64_t steps_per_epoch, Phase *phase)
{
    enum { EACH_STEP, EACH_EPOCH };
    static const char *const intervals[] = {"step", "epoch", NULL};
    Interpreter *in = model->in;
    const Section *section = keys_holder(model->config, phase->section, "scheduler");
    Object scheduler = setting(in, section, "scheduler");
    if (scheduler.kind != OBJECT_NONE) {
        phase->scheduler = object_as_scheduler(in, scheduler, "scheduler");
        phase->scheduler_place = section_entry(section, "scheduler")->place;
    }
    if (phase->scheduler && scheduler_observes(phase->scheduler) && !model->data.valid &&
        model->data.valid_fraction == 0)
        interpreter_fail(in, "this schedule follows the validations; add valid = 0.1 to [data]");
    bool each_step = section_entry(config_section(model->config, "train"), "steps") ||
                     (phase->scheduler && scheduler_moves_each_step(phase->scheduler));
    bool counts_steps =
        phase->scheduler &&
        entry_uses(model->job->arena, section_entry(section, "scheduler"), "total_steps");
    section = keys_holder(model->config, phase->section, "scheduler_interval");
    int interval = setting_choice(in, section, "scheduler_interval", intervals,
                                  each_step ? EACH_STEP : EACH_EPOCH);
    phase->scheduler_period = interval == EACH_STEP ? 1 : steps_per_epoch;
    if (counts_steps && phase->scheduler_period > 1 && !failed(model->job->error))
        job_tell(model->job, MESSAGE_NOTICE,
                 "the scheduler uses total_steps but moves once an epoch; add "
                 "scheduler_interval = step, or use epochs");
}

/* An interval in [train] serves each phase that has none of its own. */
static void mention_idle_interval(const Model *model, const Recipe *recipe, const Section *section)
{
    if (!section_entry(section, "scheduler_interval") || failed(model->job->error))
        return;
    LIST_EACH (phase, &recipe->phases)
        if (phase->scheduler &&
            keys_holder(model->config, phase->section, "scheduler_interval") == section)
            return;
    job_tell(model->job, MESSAGE_NOTICE,
             "scheduler_interval in [%s] has no scheduler to move; add one, or remove the line",
             section->name);
}

static void read_optimizer(const Model *model, Phase *phase)
{
    Interpreter *in = model->in;
    const Section *section = keys_holder(model->config, phase->section, "optimizer");
    phase->optimizer = object_as_optimizer(in, setting(in, section, "optimizer"), "optimizer");
    phase->groups = keys_holder(model->config, phase->section, "groups");
    section = keys_holder(model->config, phase->section, "clip_grad_norm");
    phase->largest_norm =
        read_positive(in, section, "clip_grad_norm", INFINITY, "a number above 0, or None");
}

bool recipe_finish(Model *model, int64_t batches_per_epoch, Recipe *recipe)
{
    Interpreter *in = model->in;
    const Section *section = config_section(model->config, "train");
    recipe->accumulate = min_i64(setting_int(in, section, "accumulate", 1, 1), batches_per_epoch);
    recipe->ema = read_positive(in, section, "ema", 1, "a decay between 0 and 1, such as 0.999");
    int64_t steps_per_epoch = ceil_div(batches_per_epoch, recipe->accumulate);
    recipe->steps_per_epoch = steps_per_epoch;
    interpreter_define(in, "steps_per_epoch", object_int(steps_per_epoch));
    read_length(in, section, recipe);
    LIST_EACH (phase, &recipe->phases) {
        read_optimizer(model, phase);
        read_scheduler(model, steps_per_epoch, phase);
    }
    mention_idle_interval(model, recipe, section);
    LIST_EACH (phase, &recipe->phases)
        if (phase->section != section)
            mention_idle_interval(model, recipe, phase->section);
    recipe->valid_every = setting_int(in, section, "valid_every", 1, steps_per_epoch);
    recipe->log_every = setting_int(in, section, "log_every", 1, DEFAULT_LOG_EVERY);
    recipe->checkpoint_every = setting_int(in, section, "checkpoint_every", 1, 0);
    recipe->time_limit = read_time_limit(in, model->job->arena, section);
    return !failed(model->job->error);
}
