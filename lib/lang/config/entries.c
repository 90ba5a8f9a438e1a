/* Finds and changes the entries of a config. */
#include "lang/config/edit.h"

/* Entries are found by linear search, which this keeps quick. */
enum { MAX_LINES = 20000 };

const char *const reserved_sections[] = {"args",  "inputs",  "model", "data",
                                         "train", "metrics", NULL};

static Section *find_section(const Config *config, const char *name)
{
    LIST_EACH (section, &config->sections)
        if (text_equal((*section)->name, name))
            return *section;
    return NULL;
}

const Section *config_section(const Config *config, const char *name)
{
    return config ? find_section(config, name) : NULL;
}

static int entry_position(const Section *section, const char *key)
{
    for (int i = 0; section && i < section->entries.count; i++)
        if (text_equal(section->entries.items[i]->key, key))
            return i;
    return -1;
}

const Entry *section_entry(const Section *section, const char *key)
{
    int position = entry_position(section, key);
    return position < 0 ? NULL : section->entries.items[position];
}

bool section_name_is_reserved(const char *name)
{
    return text_position(name, reserved_sections) >= 0 || text_starts_with(name, "train.");
}

bool section_is_module(const Section *section)
{
    return section &&
           (text_equal(section->name, "model") || !section_name_is_reserved(section->name));
}

bool section_check_keys(const Section *section, const char *const *known, Error *error)
{
    for (int i = 0; section && i < section->entries.count; i++) {
        const Entry *entry = section->entries.items[i];
        if (text_position(entry->key, known) >= 0)
            continue;
        Suggestion nearest = {.word = entry->key};
        for (const char *const *key = known; *key; key++)
            suggestion_offer(&nearest, *key);
        return fail_at(error, entry->place, "[%s] has no key '%s'%s", section->name, entry->key,
                       nearest.best ? suggestion_hint(&nearest) : "; see tch-train(5)");
    }
    return true;
}

static bool count_line(Config *config, Place place, Error *error)
{
    return ++config->line_count <= MAX_LINES ||
           fail_at(error, place, "a config may have at most %d keys and sections", MAX_LINES);
}

Section *config_open_section(Config *config, const char *name, Place place, Error *error)
{
    if (!count_line(config, place, error))
        return NULL;
    Section *section = find_section(config, name);
    if (!section) {
        section = NEW(config->arena, Section);
        *section = (Section){.name = name, .place = place};
        LIST_PUSH(config->arena, &config->sections, section);
    }
    return section;
}

/* A run's length is `epochs` or `steps`, so a later file's choice cancels an earlier one's. */
static void cancel_other_length(Section *section, const Entry *entry)
{
    bool is_epochs = text_equal(entry->key, "epochs");
    if (!text_equal(section->name, "train") || !(is_epochs || text_equal(entry->key, "steps")))
        return;
    int other = entry_position(section, is_epochs ? "steps" : "epochs");
    if (other < 0 || section->entries.items[other]->place.file == entry->place.file)
        return;
    for (int i = other + 1; i < section->entries.count; i++)
        section->entries.items[i - 1] = section->entries.items[i];
    section->entries.count--;
}

bool config_put(Config *config, Section *section, Entry *entry, Error *error)
{
    if (!count_line(config, entry->place, error))
        return false;
    cancel_other_length(section, entry);
    int position = entry_position(section, entry->key);
    if (position < 0) {
        LIST_PUSH(config->arena, &section->entries, entry);
        return true;
    }
    Place earlier = section->entries.items[position]->place;
    if (earlier.file == entry->place.file)
        return fail_at(error, entry->place, "'%s' is already set on line %d; rename or remove one",
                       entry->key, earlier.line);
    section->entries.items[position] = entry;
    return true;
}
