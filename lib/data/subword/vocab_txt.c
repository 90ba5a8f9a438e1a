/* Spells out the tokenizer that transformers makes of a vocab.txt. */
#include "data/subword/vocab_txt.h"

#include "base/text.h"
#include "io/bytes.h"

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

/* A token's number is that of its line. None ends in a space, since words are split there. */
static json_t *read_lines(const File *file, Error *error)
{
    json_t *vocab = json_object();
    File text = file_without_mark(file);
    const char *at = (const char *)text.data, *end = at + text.size;
    for (int line = 0; at < end && !failed(error); line++) {
        const char *stop = memchr(at, '\n', (size_t)(end - at));
        size_t length = (size_t)((stop ? stop : end) - at);
        while (length && strchr(" \t\r", at[length - 1]))
            length--;
        if (length && json_object_setn_new(vocab, at, length, json_integer(line)) != 0)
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

static json_t *model(const json_t *settings, json_t *vocab)
{
    return json_pack("{ss ss ss si sO}", "type", "WordPiece", "unk_token",
                     spelling(settings, UNKNOWN), "continuing_subword_prefix", "##",
                     "max_input_chars_per_word", 100, "vocab", vocab);
}

json_t *vocab_txt_read(const File *file, const json_t *settings, Error *error)
{
    const char *class_name = json_string_value(json_object_get(settings, "tokenizer_class"));
    if (class_name && text_position(class_name, classes) < 0)
        fail(error, "%s: the tokenizer '%.100s' is unknown; save it as tokenizer.json", file->name,
             class_name);
    json_t *vocab = read_lines(file, error), *root = json_object();
    json_object_set_new(root, "added_tokens", added_tokens(settings, vocab));
    json_object_set_new(root, "normalizer", normalizer(settings));
    json_object_set_new(root, "pre_tokenizer", json_pack("{ss}", "type", "BertPreTokenizer"));
    json_object_set_new(root, "model", model(settings, vocab));
    json_object_set_new(root, "post_processor", template(settings, vocab));
    json_object_set_new(root, "decoder", json_pack("{ss ss}", "type", "WordPiece", "prefix", "##"));
    if (json_object_get(vocab, spelling(settings, PAD)))
        json_object_set_new(root, "pad_token", json_string(spelling(settings, PAD)));
    json_decref(vocab);
    return root;
}
