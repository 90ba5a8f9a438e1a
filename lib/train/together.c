/* What only a team's run does. Every rank holds the whole run and takes its share of each batch.
 * Rank 0 alone has the folder, the log and the clock, and tells the others what follows from them.
 */
#include "train/run.h"

#include "base/xxh64.h"
#include "io/weights/torch.h"
#include "model/adapters.h"
#include "model/checkpoint.h"
#include "model/runs.h"
#include "model/state.h"

#include <string.h>

/* ---- Starting ---- */

bool run_compare_configs(Job *job, const Config *config, const TrainOptions *options)
{
    if (!job->team)
        return true;
    const char *text =
        text_format(job->arena, "%d %s", options->earlier, config_text(job->arena, config));
    return team_agree(job->team, xxh64(text, strlen(text)), "settings",
                      "give each the same config, overrides and options", job->error);
}

/* The ends of a weight tell one file from another. */
static uint64_t hash_weights(const StateDict *state)
{
    enum { MOST_BYTES = 4096 };
    uint64_t chain[3] = {0};
    LIST_EACH (entry, state) {
        const Tensor *tensor = &entry->slot->tensor;
        size_t size = tensor_bytes(tensor), part = size < MOST_BYTES ? size : MOST_BYTES;
        if (!tensor->data || !entry->slot->borrowed)
            continue;
        chain[1] = xxh64(tensor->data, part);
        chain[2] = xxh64((const char *)tensor->data + size - part, part);
        chain[0] = xxh64(chain, sizeof chain);
    }
    return chain[0];
}

bool run_compare_inputs(const Training *run)
{
    static const char cure[] = "give each the same files";
    Team *team = run->job->team;
    Error *error = run->job->error;
    if (!team)
        return true;
    team_agree(team, xxh64(&run->train_print, sizeof(DataPrint)), "training data", cure, error);
    team_agree(team, xxh64(&run->valid_print, sizeof(DataPrint)), "validation data", cure, error);
    return team_agree(team, hash_weights(&run->model->state), "weights", cure, error);
}

/* Rank 0 has verified it, or the team has just written it. */
static const Document *read_unverified(Arena *arena, const char *path, Error *error)
{
    File file;
    if (file_read(arena, path, &file, error))
        return torch_read(arena, &file, CHECKSUMS_SKIP, error);
    error_append(error, "; every rank must see the run's folder");
    return NULL;
}

bool run_share_resumption(Training *run, Job *job, Arena *arena, Resumption *resumption,
                          const char **last_line)
{
    Team *team = job->team;
    Saved *saved = &resumption->newest;
    if (!team_broadcast_text(team, job->arena, last_line, job->error) ||
        !team_broadcast_text(team, arena, &saved->name, job->error) ||
        !team_broadcast(team, &run->first_step, sizeof run->first_step, job->error))
        return false;
    if (team_is_led(team) && saved->name && !*last_line)
        saved->checkpoint = read_unverified(arena, saved->name, job->error);
    return !failed(job->error);
}

bool run_share_standing(Training *run)
{
    Job *job = run->job;
    int64_t facts[] = {run->saved_best, run->has_new_rule, run->monitor.best_step};
    if (!team_broadcast_text(job->team, job->arena, &run->folder.path, job->error) ||
        !team_broadcast_text(job->team, job->arena, &run->config, job->error) ||
        !team_broadcast(job->team, facts, sizeof facts, job->error))
        return false;
    run->saved_best = facts[0];
    run->has_new_rule = facts[1];
    run->monitor.best_step = facts[2];
    return true;
}

/* ---- Shards ---- */

bool run_divide_parameters(Training *run)
{
    Team *team = run->job->team;
    Sharding sharding = run->recipe.sharding;
    if (sharding == SHARD_NONE)
        return true;
    const Entry *entry = section_entry(config_section(run->model->config, "train"), "shard");
    LIST_EACH (phase, &run->recipe.phases)
        if (optimizer_needs_whole_tensors(phase->optimizer))
            return fail_at(run->job->error, entry->place,
                           "this optimizer works on whole matrices, so it cannot be sharded; "
                           "remove shard, or choose another such as AdamW");
    StateDict parameters = model_parameters(run->model);
    LIST_EACH (parameter, &parameters) {
        Slot *slot = parameter->slot;
        bool is_worth_it = sharding == SHARD_FULL;
        LIST_EACH (phase, &run->recipe.phases)
            is_worth_it |= parameter_is_trained(run->model, &run->recipe, phase, slot);
        Share share = team_share(team, tensor_count(&slot->tensor));
        if (is_worth_it && team_divides(team, tensor_count(&slot->tensor)))
            slot_divide(slot, share.first, share.count, sharding == SHARD_FULL);
    }
    return true;
}

bool run_load_best(Training *run)
{
    Job *job = run->job;
    const char *path = folder_file(&run->folder, job->arena, RUN_BEST);
    if (!job->team)
        return state_load_file(run->model, path, NULL);
    const Document *document = read_unverified(job->arena, path, job->error);
    Checkpoint best;
    return document && checkpoint_of_document(job->arena, document, path, &best, job->error) &&
           state_load(run->model, &best.weights, path);
}
