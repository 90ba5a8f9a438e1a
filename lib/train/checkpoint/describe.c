/* Puts the state of a run into a checkpoint's dict. */
#include "train/run.h"

#include "model/checkpoint.h"
#include "model/load/load.h"
#include "model/state.h"

/* One entry for a trainer; NULL when it has none. */
typedef Document *Describer(Arena *arena, const Trainer *trainer);

static Document *describe_optimizer(Arena *arena, const Trainer *trainer)
{
    return optimizer_save(arena, trainer->stepper.optimizer);
}

static Document *describe_scheduler(Arena *arena, const Trainer *trainer)
{
    const Scheduler *scheduler = trainer->stepper.phase->scheduler;
    return scheduler ? scheduler_save(arena, scheduler, trainer->stepper.optimizer) : NULL;
}

static Document *describe_scaler(Arena *arena, const Trainer *trainer)
{
    return trainer->stepper.scaler ? scaler_save(arena, trainer->stepper.scaler) : NULL;
}

static Document *describe_unlogged(Arena *arena, const Trainer *trainer)
{
    const Means *means = &trainer->unlogged;
    Document *unlogged = document_new(arena, DOCUMENT_DICT);
    Document *sums = document_new(arena, DOCUMENT_DICT);
    LIST_EACH (sum, &means->sums)
        document_put(arena, sums, sum->name, document_float(arena, sum->value));
    document_put(arena, unlogged, "sums", sums);
    document_put(arena, unlogged, "samples", document_int(arena, (int64_t)means->weight));
    document_put(arena, unlogged, "lr", document_float(arena, trainer->rate));
    return unlogged;
}

/* With phases, the key holds a dict by their names. */
static void put_trainers(const Training *run, Document *checkpoint, const char *key,
                         Describer *describe)
{
    Arena *arena = run->scratch;
    Document *by_name = document_new(arena, DOCUMENT_DICT);
    LIST_EACH (trainer, &run->trainers) {
        const char *name = trainer->stepper.phase->loss->name;
        Document *entry = describe(arena, trainer);
        if (entry)
            document_put(arena, name ? by_name : checkpoint, name ? name : key, entry);
    }
    if (by_name->entries.count)
        document_put(arena, checkpoint, key, by_name);
}

static Document *describe_line(Arena *arena, const Metrics *line)
{
    Document *dict = document_new(arena, DOCUMENT_DICT);
    LIST_EACH (metric, line)
        document_put(arena, dict, metric->name,
                     metric->is_count ? document_int(arena, (int64_t)metric->value)
                                      : document_float(arena, metric->value));
    return dict;
}

static Document *describe_print(Arena *arena, DataPrint print)
{
    Document *dict = document_new(arena, DOCUMENT_DICT);
    document_put(arena, dict, "samples", document_int(arena, print.samples));
    document_put(arena, dict, "hash", document_int(arena, (int64_t)print.hash));
    return dict;
}

static Document *describe_data(Arena *arena, const Training *run)
{
    Document *data = document_new(arena, DOCUMENT_DICT);
    document_put(arena, data, "train", describe_print(arena, run->train_print));
    document_put(arena, data, "valid", describe_print(arena, run->valid_print));
    return data;
}

/* Their own names need not be distinct, so they are numbered. */
StateDict run_list_unlisted(const Training *run)
{
    Map updated = {.arena = run->scratch};
    LIST_EACH (trainer, &run->trainers)
        LIST_EACH (update, &trainer->objective->graph->updates)
            map_put_bytes(&updated, &update->slot, sizeof(Slot *), update);
    StateDict unlisted = {0};
    LIST_EACH (slot, &run->model->store->slots)
        if ((*slot)->kind == SLOT_CONSTANT && map_get_bytes(&updated, slot, sizeof(Slot *)))
            LIST_PUSH(run->scratch, &unlisted,
                      (StateEntry){text_format(run->scratch, "%d", unlisted.count), *slot});
    return unlisted;
}

static void put_state(Arena *arena, Document *checkpoint, const char *key, const StateDict *state)
{
    NamedTensors tensors = state_tensors(arena, state);
    if (tensors.count)
        document_put(arena, checkpoint, key, document_of_tensors(arena, &tensors));
}

const Document *run_describe(const Training *run)
{
    Arena *arena = run->scratch;
    int64_t steps = run->step - (run_epoch(run) - 1) * run->recipe.steps_per_epoch;
    int64_t position = min_i64(steps * run->recipe.accumulate, run->batches);
    const Monitor *monitor = &run->monitor;
    bool has_score = run->evaluator && monitor->best_step;
    Document *checkpoint = checkpoint_new(arena, run->config, &run->bundle, run->step);
    Document *loaded = load_describe(arena, run->model);
    if (loaded)
        document_put(arena, checkpoint, "loaded", loaded);
    if (run->average) {
        average_swap(run->average);
        put_state(arena, checkpoint, "ema", &run->model->state);
        average_swap(run->average);
    }
    StateDict unlisted = run_list_unlisted(run);
    put_state(arena, checkpoint, "buffers", &unlisted);
    put_trainers(run, checkpoint, "optimizer", describe_optimizer);
    put_trainers(run, checkpoint, "scheduler", describe_scheduler);
    put_trainers(run, checkpoint, "scaler", describe_scaler);
    document_put(arena, checkpoint, "epoch", document_int(arena, run_epoch(run)));
    document_put(arena, checkpoint, "position", document_int(arena, position));
    document_put(arena, checkpoint, "best_step", document_int(arena, monitor->best_step));
    document_put(arena, checkpoint, "best_score",
                 has_score ? document_float(arena, monitor->best_score)
                           : document_new(arena, DOCUMENT_NONE));
    document_put(arena, checkpoint, "stale_validations", document_int(arena, monitor->stale));
    document_put(arena, checkpoint, "metrics", describe_line(arena, &run->line));
    put_trainers(run, checkpoint, "unlogged", describe_unlogged);
    document_put(arena, checkpoint, "data", describe_data(arena, run));
    return checkpoint;
}
