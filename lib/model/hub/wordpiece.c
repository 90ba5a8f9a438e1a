/* Makes the tokenizer of an older BERT folder, which has only vocab.txt. */
#include "model/hub/folder.h"

#include "model/report.h"

#include <string.h>

/* The keys that may rename them in tokenizer_config.json, and their usual spellings. */
enum { UNKNOWN, FIRST, SEPARATOR, PAD, MASK, SPECIAL_COUNT };
static const char *const specials[SPECIAL_COUNT][2] = {{"unk_token", "[UNK]"},
                                                       {"cls_token", "[CLS]"},
                                                       {"sep_token", "[SEP]"},
                                                       {"pad_token", "[PAD]"},
                                                       {"mask_token", "[MASK]"}};

static const char *const classes[] = {"BertTokenizer", "BertTokenizerFast", "DistilBertTokenizer",
                                      "DistilBertTokenizerFast", NULL};

/* A token's number is that of its line. */
static json_t *read_lines(const File *file, Error *error)
{
    json_t *vocab = json_object();
    const char *at = (const char *)file->data, *end = at + file->size;
    for (int line = 0; at < end && !failed(error); line++) {
        const char *stop = memchr(at, '\n', (size_t)(end - at));
        size_t length = (size_t)((stop ? stop : end) - at);
        length -= length && at[length - 1] == '\r';
        if (json_object_setn_new(vocab, at, length, json_integer(line)) != 0)
            fail(error, "%s:%d: this is not UTF-8; download it again", file->name, line + 1);
        at = stop ? stop + 1 : end;
    }
    return vocab;
}

static const char *spelling(const json_t *settings, int special)
{
    const json_t *given = json_object_get(settings, specials[special][0]);
    const char *text =
        json_string_value(json_is_object(given) ? json_object_get(given, "content") : given);
    return text ? text : specials[special][1];
}

static json_t *added_tokens(const json_t *settings, const json_t *vocab)
{
    json_t *added = json_array();
    for (int i = 0; i < SPECIAL_COUNT; i++) {
        json_t *token = json_object_get(vocab, spelling(settings, i));
        if (token)
            json_array_append_new(added, json_pack("{sO ss sb sb}", "id", token, "content",
                                                   spelling(settings, i), "special", true,
                                                   "normalized", false));
    }
    return added;
}

static json_t *normalizer(const json_t *settings)
{
    return json_pack("{ss sb sb sb sO?}", "type", "BertNormalizer", "clean_text", true,
                     "handle_chinese_chars",
                     !json_is_false(json_object_get(settings, "tokenize_chinese_chars")),
                     "lowercase", !json_is_false(json_object_get(settings, "do_lower_case")),
                     "strip_accents", json_object_get(settings, "strip_accents"));
}

static json_t *template(const json_t *settings, const json_t *vocab)
{
    const char *first = spelling(settings, FIRST), *separator = spelling(settings, SEPARATOR);
    return json_pack("{ss s[sO?] s[sO?]}", "type", "BertProcessing", "cls", first,
                     json_object_get(vocab, first), "sep", separator,
                     json_object_get(vocab, separator));
}

bool hub_read_wordpiece(const HubFolder *folder, File *file)
{
    Job *job = folder->job;
    if (!hub_folder_read(folder, "vocab.txt", file))
        return false;
    const json_t *settings = hub_folder_json(folder, "tokenizer_config.json");
    const char *class_name = json_string_value(json_object_get(settings, "tokenizer_class"));
    if (class_name && text_position(class_name, classes) < 0)
        return fail(job->error, "%s: the tokenizer '%.100s' is unknown; save it as tokenizer.json",
                    file->name, class_name);
    json_t *vocab = read_lines(file, job->error);
    json_t *whole = json_pack("{so so s{ss} so s{ss ss} s{ss ss ss si sO}}", "added_tokens",
                              added_tokens(settings, vocab), "normalizer", normalizer(settings),
                              "pre_tokenizer", "type", "BertPreTokenizer", "post_processor",
                              template(settings, vocab), "decoder", "type", "WordPiece", "prefix",
                              "##", "model", "type", "WordPiece", "unk_token",
                              spelling(settings, UNKNOWN), "continuing_subword_prefix", "##",
                              "max_input_chars_per_word", 100, "vocab", vocab);
    json_decref(vocab);
    const char *text = report_finish(job->arena, whole);
    *file = (File){file->name, (const uint8_t *)text, strlen(text)};
    return !failed(job->error);
}
