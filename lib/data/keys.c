/* Lists and checks the keys of [data] and [train]. */
#include "data/keys.h"

#include "base/text.h"

static const char *const data_keys[] = {
    "train", "valid", "transform", "classes", "batch_size", "shuffle", "drop_last", NULL,
};

static const char *const train_keys[] = {
    "loss", "optimizer", "scheduler",   "scheduler_interval", "epochs",           "steps",
    "seed", "weights",   "valid_every", "log_every",          "checkpoint_every", NULL,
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

static bool check_section(const Section *section, const char *const *keys, Error *error)
{
    for (int i = 0; section && i < section->entries.count; i++) {
        const Entry *entry = section->entries.items[i];
        const char *home = keys_section(entry->key);
        if (home && !text_equal(home, section->name))
            return fail_at(error, entry->place, "[%s] has no key '%s'; it belongs in [%s]",
                           section->name, entry->key, home);
        if (keys_is_for_optimizer(entry->key))
            return fail_at(error, entry->place,
                           "[%s] has no key '%s'; it belongs in the optimizer, as in optimizer = "
                           "AdamW(lr=1e-3)",
                           section->name, entry->key);
    }
    return section_check_keys(section, keys, error);
}

bool keys_check(const Config *config, Error *error)
{
    return check_section(config_section(config, "data"), data_keys, error) &&
           check_section(config_section(config, "train"), train_keys, error);
}
