/* Reads what a hub folder says of text: its tokenizer, its context and the tokens that end it. */
#include "model/hub/folder.h"

#include "base/path.h"
#include "data/media/text.h"

static int64_t tighten(int64_t limit, const json_t *settings, const char *key)
{
    double value = json_number_value(json_object_get(settings, key));
    return value >= 1 && value < (double)limit ? (int64_t)value : limit;
}

/* The least of the limits that its files state. */
static int64_t read_context(const HubFolder *folder)
{
    const json_t *config = folder->config;
    int64_t limit = tighten(LONGEST_CONTEXT, config, "n_positions");
    limit = tighten(limit, config, "max_position_embeddings");
    if (!json_is_false(json_object_get(config, "use_sliding_window")))
        limit = tighten(limit, config, "sliding_window");
    limit = tighten(limit, hub_folder_json(folder, "tokenizer_config.json"), "model_max_length");
    return tighten(limit, hub_folder_json(folder, "sentence_bert_config.json"), "max_seq_length");
}

static Tokens read_stops(const HubFolder *folder, int64_t vocab)
{
    const json_t *ends =
        json_object_get(hub_folder_json(folder, "generation_config.json"), "eos_token_id");
    if (!ends || json_is_null(ends))
        ends = json_object_get(folder->config, "eos_token_id");
    size_t count = json_is_array(ends) ? json_array_size(ends) : 1;
    Tokens stops = {NEW_ARRAY(folder->job->arena, int32_t, count)};
    for (size_t i = 0; i < count; i++) {
        const json_t *end = json_is_array(ends) ? json_array_get(ends, i) : ends;
        json_int_t token = json_integer_value(end);
        if (json_is_integer(end) && token >= 0 && token < vocab)
            stops.items[stops.count++] = (int32_t)token;
    }
    return stops;
}

static void tell_of_unread_tokenizer(const HubFolder *folder)
{
    static const char *const unread[] = {"vocab.json", "tokenizer.model"};
    Arena *arena = folder->job->arena;
    for (int i = 0; i < COUNT_OF(unread); i++) {
        const char *path = path_join(arena, path_folder(arena, folder->config_path), unread[i]);
        if (path_exists(path))
            job_tell(folder->job, MESSAGE_NOTICE,
                     "%s is not read, so the model takes no text; write a tokenizer.json with "
                     "transformers' AutoTokenizer.from_pretrained(DIR).save_pretrained(DIR)",
                     path);
    }
}

/* NULL, with no error, if the folder has none. */
static const Tokenizer *read_tokenizer(const HubFolder *folder)
{
    Job *job = folder->job;
    const char *name = tokenizer_file_in(path_folder(job->arena, folder->config_path));
    File file, settings;
    if (!name)
        tell_of_unread_tokenizer(folder);
    if (!name || !hub_folder_read(folder, name, &file))
        return NULL;
    bool has_settings = hub_folder_read(folder, "tokenizer_config.json", &settings);
    return tokenizer_parse(job->arena, &file, has_settings ? &settings : NULL, job->error);
}

bool hub_read_text(const HubFolder *folder, Schema *schema)
{
    Job *job = folder->job;
    const Tokenizer *tokenizer = read_tokenizer(folder);
    if (tokenizer) {
        TextState state = {tokenizer, read_context(folder), read_stops(folder, tokenizer->vocab)};
        text_state_set(job->arena, state, schema);
    }
    return !failed(job->error);
}
