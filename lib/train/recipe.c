/* Reads [train]. */
#include "train/recipe.h"

#include "data/keys.h"
#include "lang/setting.h"
#include "nn/nn.h"

#include <string.h>

enum { DEFAULT_LOG_EVERY = 50 };
/* Counts stay exact as doubles. */
#define MAX_STEPS (INT64_C(1) << 53)

/* What a run cannot do without, and a line that would supply it. */
static const struct {
    const char *section, *key, *alternative, *example;
} required[] = {
    {"data", "train", NULL, "train = Tensors(\"data.npz\")"},
    {"train", "optimizer", NULL, "optimizer = AdamW(lr=1e-3)"},
    {"train", "epochs", "steps", "epochs = 10, or steps = 1000,"},
};

/* `sign` shows that a line was copied from PyTorch with the argument that tch supplies. */
static bool check_first_argument(const Config *config, const char *key, const char *sign,
                                 Error *error)
{
    const Entry *entry = section_entry(config_section(config, "train"), key);
    if (!entry || !strstr(entry_text(config->arena, entry), sign))
        return true;
    return fail_at(error, entry->place,
                   "tch supplies the %s's first argument itself; drop it, and keep the others",
                   key);
}

bool recipe_check_keys(const Config *config, Error *error)
{
    LIST_EACH (section, &config->sections)
        if (text_equal((*section)->name, "metrics") || text_starts_with((*section)->name, "train."))
            return fail_at(error, (*section)->place, "a run has no section [%s]; remove it",
                           (*section)->name);
    const Section *train = config_section(config, "train");
    if (!keys_check(config, error) ||
        !check_first_argument(config, "optimizer", ".parameters()", error) ||
        !check_first_argument(config, "scheduler", "(optimizer", error))
        return false;
    for (int i = 0; i < COUNT_OF(required); i++) {
        const Section *section = config_section(config, required[i].section);
        if (!section_entry(section, required[i].key) &&
            !(required[i].alternative && section_entry(section, required[i].alternative)))
            return fail_at(error, section ? section->place : (Place){config->name},
                           "a run needs a line such as %s in [%s]", required[i].example,
                           required[i].section);
    }
    if (section_entry(train, "epochs") && section_entry(train, "steps"))
        return fail_at(error, section_entry(train, "steps")->place,
                       "both epochs and steps are given; remove one");
    return true;
}

bool recipe_start(Model *model, Recipe *recipe)
{
    *recipe = (Recipe){setting_path(model->in, config_section(model->config, "train"), "weights")};
    recipe->loss = loss_read(model->in, model->config, &model->data.transforms);
    return !failed(model->job->error);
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

static void read_scheduler(Interpreter *in, const Section *section, Recipe *recipe)
{
    enum { EACH_STEP, EACH_EPOCH };
    static const char *const intervals[] = {"step", "epoch", NULL};
    Object scheduler = setting(in, section, "scheduler");
    if (scheduler.kind != OBJECT_NONE) {
        recipe->scheduler = object_as_scheduler(in, scheduler, "scheduler");
        recipe->scheduler_place = section_entry(section, "scheduler")->place;
    }
    bool each_step = section_entry(section, "steps") ||
                     (recipe->scheduler && scheduler_moves_each_step(recipe->scheduler));
    int interval = setting_choice(in, section, "scheduler_interval", intervals,
                                  each_step ? EACH_STEP : EACH_EPOCH);
    recipe->scheduler_period = interval == EACH_STEP ? 1 : recipe->steps_per_epoch;
}

bool recipe_finish(Model *model, int64_t steps_per_epoch, Recipe *recipe)
{
    Interpreter *in = model->in;
    const Section *section = config_section(model->config, "train");
    recipe->steps_per_epoch = steps_per_epoch;
    interpreter_define(in, "steps_per_epoch", object_int(steps_per_epoch));
    read_length(in, section, recipe);
    recipe->optimizer = object_as_optimizer(in, setting(in, section, "optimizer"), "optimizer");
    read_scheduler(in, section, recipe);
    recipe->valid_every = setting_int(in, section, "valid_every", 1, steps_per_epoch);
    recipe->log_every = setting_int(in, section, "log_every", 1, DEFAULT_LOG_EVERY);
    recipe->checkpoint_every = setting_int(in, section, "checkpoint_every", 1, 0);
    return !failed(model->job->error);
}
