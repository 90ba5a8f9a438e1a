/* Lists and checks the keys of [data] and [train]. */
#include "data/keys.h"

#include "base/text.h"

#include <string.h>

static const char *const data_keys[] = {
    "train",      "valid",   "transform", "train_transform", "classes", "task",
    "batch_size", "shuffle", "drop_last", "sampler",         NULL,
};

#define PHASE_KEYS \
    "loss", "optimizer", "scheduler", "scheduler_interval", "groups", "freeze", "clip_grad_norm"

static const char *const phase_keys[] = {PHASE_KEYS, NULL};

static const char *const train_keys[] = {
    PHASE_KEYS,  "epochs",           "steps",   "seed",      "weights",    "reinit",
    "teacher",   "accumulate",       "ema",     "recompute", "precision",  "valid_every",
    "log_every", "checkpoint_every", "monitor", "patience",  "time_limit", "shard",
    "compress",  "quantize",         "lora",    NULL,
};

const char *keys_section(const char *key)
{
    if (text_position(key, data_keys) >= 0)
        return "data";
    return text_position(key, train_keys) >= 0 ? "train" : NULL;
}

bool keys_is_for_optimizer(const char *key)
{
    static const char *const names[] = {"lr",           "learning_rate", "momentum",
                                        "weight_decay", "betas",         NULL};
    return text_position(key, names) >= 0;
}

/* The cure for a key that other tools have; or NULL. */
static const char *cure_for(const char *key)
{
    static const char *const sets[] = {"val", "validation", "eval", "test", NULL};
    if (keys_is_for_optimizer(key))
        return "it belongs in the optimizer, as in optimizer = AdamW(lr=1e-3)";
    if (text_position(key, sets) >= 0)
        return "write valid in [data], and give any other set to tch eval";
    return text_equal(key, "num_workers")
               ? "samples are loaded by as many threads as --threads allows"
               : NULL;
}

static bool check_section(const Section *section, const char *const *keys, Error *error)
{
    for (int i = 0; section && i < section->entries.count; i++) {
        const Entry *entry = section->entries.items[i];
        const char *home = keys_section(entry->key);
        if (home && text_position(entry->key, keys) < 0)
            return fail_at(error, entry->place, "[%s] has no key '%s'; it belongs in [%s]",
                           section->name, entry->key, home);
        if (cure_for(entry->key))
            return fail_at(error, entry->place, "[%s] has no key '%s'; %s", section->name,
                           entry->key, cure_for(entry->key));
    }
    return section_check_keys(section, keys, error);
}

bool keys_check(const Config *config, Error *error)
{
    check_section(config_section(config, "data"), data_keys, error);
    check_section(config_section(config, "train"), train_keys, error);
    LIST_EACH (section, &config->sections)
        if (keys_phase_name(*section))
            check_section(*section, phase_keys, error);
    return !failed(error);
}

Sections keys_phases(Arena *arena, const Config *config)
{
    Sections phases = {0};
    for (int i = 0; config && i < config->sections.count; i++)
        if (keys_phase_name(config->sections.items[i]))
            LIST_PUSH(arena, &phases, config->sections.items[i]);
    if (phases.count == 0)
        LIST_PUSH(arena, &phases, config_section(config, "train"));
    return phases;
}

const char *keys_phase_name(const Section *section)
{
    return section && text_starts_with(section->name, "train.") ? strchr(section->name, '.') + 1
                                                                : NULL;
}

const Section *keys_holder(const Config *config, const Section *phase, const char *key)
{
    return section_entry(phase, key) ? phase : config_section(config, "train");
}
