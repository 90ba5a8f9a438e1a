/* The types of normalizer, pre-tokenizer and decoder, and the steps that each stands for. */
#include "data/subword/steps.h"

#include <string.h>

#define WORD "\\p{L}\\p{M}\\p{Nd}\\p{Nl}\\p{Pc}\\x{200C}\\x{200D}"
#define PUNCTUATION "[!-/:-@\\[-`{-~\\p{P}]"
#define GPT2_WORDS \
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
#define BERT_CONTROLS "(?![\\t\\n\\r])[\\p{Cc}\\p{Cf}\\p{Co}\\x{FFFD}]"
#define BERT_IDEOGRAPHS                                                               \
    "[\\x{3400}-\\x{4DBF}\\x{4E00}-\\x{9FFF}\\x{F900}-\\x{FAFF}\\x{20000}-\\x{2A6DF}" \
    "\\x{2A700}-\\x{2B81F}\\x{2B920}-\\x{2CEAF}\\x{2F800}-\\x{2FA1F}]"

typedef struct Reader Reader;

typedef struct {
    const char *name;
    void (*read)(Reader *reader, const json_t *stage); /* NULL if `step` is all that it does */
    Step step;
} StageType;

struct Reader {
    Arena *arena;
    Error *error;
    const char *title;
    const char *list; /* the member of a Sequence that holds its stages */
    const StageType *types;
    int type_count;
    Steps steps;
    bool is_fused; /* later decoders see the whole text, not each token */
};

static const char *name_of(const void *row)
{
    const char *name;
    memcpy((void *)&name, row, sizeof name);
    return name;
}

const void *stage_type(const void *rows, int count, size_t row_size, const char *title,
                       const char *type, Error *error)
{
    const char *first = rows, *end = first + (size_t)count * row_size;
    for (const char *row = first; row < end; row += row_size)
        if (text_equal(name_of(row), type))
            return row;
    Text known = {.arena = arena_new()};
    for (const char *row = first; row < end; row += row_size)
        text_append(&known, "%s%s", row == first ? "" : ", ", name_of(row));
    fail(error, "the %s '%.80s' is not supported; tch has %s", title, type, text_string(&known));
    arena_free(known.arena);
    return NULL;
}

static void add(Reader *reader, Step step)
{
    if (reader->steps.count == MOST_STEPS)
        fail(reader->error, "the %s has too many stages", reader->title);
    else
        LIST_PUSH(reader->arena, &reader->steps, step);
}

static void read_stage(Reader *reader, const json_t *stage)
{
    const StageType *type =
        stage_type(reader->types, reader->type_count, sizeof *type, reader->title,
                   setting_text(stage, "type", ""), reader->error);
    if (type && type->read)
        type->read(reader, stage);
    else if (type)
        add(reader, type->step);
}

static void sequence(Reader *reader, const json_t *stage)
{
    const json_t *stages = json_object_get(stage, reader->list);
    if (!json_is_array(stages))
        fail(reader->error, "a Sequence lacks its list of %s", reader->list);
    for (size_t i = 0; i < json_array_size(stages) && !failed(reader->error); i++)
        read_stage(reader, json_array_get(stages, i));
}

static const Pattern *regex(Reader *reader, const char *source)
{
    return pattern_new(reader->arena, source, false, reader->error);
}

static const Pattern *plain(Reader *reader, const char *text)
{
    return pattern_new(reader->arena, text, true, reader->error);
}

static const char *needed_text(Reader *reader, const json_t *stage, const char *key)
{
    const char *text = setting_text(stage, key, NULL);
    if (!text)
        fail(reader->error, "the %s lacks a text for '%s'", reader->title, key);
    return text ? text : "";
}

static const Pattern *pattern_of(Reader *reader, const json_t *stage)
{
    const json_t *pattern = json_object_get(stage, "pattern");
    const char *source = setting_text(pattern, "Regex", NULL);
    return source ? regex(reader, source) : plain(reader, needed_text(reader, pattern, "String"));
}

static void add_replacement(Reader *reader, const Pattern *pattern, const char *text)
{
    add(reader, (Step){rewrite_matches, pattern, span_of(text)});
}

static void add_split(Reader *reader, const Pattern *pattern, Behavior behavior)
{
    add(reader, (Step){.pattern = pattern, .behavior = behavior});
}

/* ---- Normalizers ---- */

static void replace(Reader *reader, const json_t *stage)
{
    const Pattern *pattern = pattern_of(reader, stage);
    add_replacement(reader, pattern, needed_text(reader, stage, "content"));
}

static void prepend(Reader *reader, const json_t *stage)
{
    add(reader, (Step){rewrite_prepend, .text = span_of(needed_text(reader, stage, "prepend"))});
}

static void strip(Reader *reader, const json_t *stage)
{
    if (setting_flag(stage, "strip_left", true))
        add_replacement(reader, regex(reader, "\\A\\s+"), "");
    if (setting_flag(stage, "strip_right", true)) /* each run of spaces is read once */
        add_replacement(reader, regex(reader, "(?<!\\s)\\s++\\z"), "");
}

static void strip_accents(Reader *reader, const json_t *stage)
{
    add_replacement(reader, regex(reader, "\\p{M}"), "");
}

static void bert_normalizer(Reader *reader, const json_t *stage)
{
    bool lowers = setting_flag(stage, "lowercase", true);
    if (setting_flag(stage, "clean_text", true)) {
        add_replacement(reader, regex(reader, BERT_CONTROLS), "");
        add_replacement(reader, regex(reader, "(?! )\\s"), " ");
    }
    if (setting_flag(stage, "handle_chinese_chars", true))
        add(reader, (Step){rewrite_set_apart, regex(reader, BERT_IDEOGRAPHS), span_of(" ")});
    if (setting_flag(stage, "strip_accents", lowers)) {
        add(reader, (Step){rewrite_normal_form});
        add_replacement(reader, regex(reader, "\\p{Mn}"), "");
    }
    if (lowers)
        add(reader, (Step){rewrite_lower});
}

static const StageType normalizers[] = {
    {"BertNormalizer", bert_normalizer},
    {"Lowercase", .step = {rewrite_lower}},
    {"NFC", .step = {rewrite_normal_form, .form = FORM_COMPOSED}},
    {"NFD", .step = {rewrite_normal_form}},
    {"NFKC", .step = {rewrite_normal_form, .form = FORM_COMPATIBLE | FORM_COMPOSED}},
    {"NFKD", .step = {rewrite_normal_form, .form = FORM_COMPATIBLE}},
    {"Prepend", prepend},
    {"Replace", replace},
    {"Sequence", sequence},
    {"Strip", strip},
    {"StripAccents", strip_accents},
};

/* ---- Pre-tokenizers ---- */

static Behavior behavior_of(Reader *reader, const json_t *stage)
{
    static const char *const names[] = {"Removed", "Isolated", "MergedWithPrevious",
                                        "MergedWithNext", "Contiguous"};
    const char *const *name =
        STAGE_TYPE(names, "behavior", setting_text(stage, "behavior", "Isolated"), reader->error);
    return name ? (Behavior)(name - names) : SPLIT_ISOLATED;
}

static void split(Reader *reader, const json_t *stage)
{
    const Pattern *pattern = pattern_of(reader, stage);
    add(reader, (Step){.pattern = pattern,
                       .behavior = behavior_of(reader, stage),
                       .inverts = setting_flag(stage, "invert", false)});
}

static void whitespace(Reader *reader, const json_t *stage)
{
    add(reader, (Step){.pattern = regex(reader, "[" WORD "]+|[^\\s" WORD "]+"),
                       .behavior = SPLIT_REMOVED,
                       .inverts = true});
}

static void whitespace_split(Reader *reader, const json_t *stage)
{
    add_split(reader, regex(reader, "\\s+"), SPLIT_REMOVED);
}

static void punctuation(Reader *reader, const json_t *stage)
{
    add_split(reader, regex(reader, PUNCTUATION), behavior_of(reader, stage));
}

static void bert_pre_tokenizer(Reader *reader, const json_t *stage)
{
    whitespace_split(reader, NULL);
    punctuation(reader, NULL);
}

static void digits(Reader *reader, const json_t *stage)
{
    add_split(reader, regex(reader, "\\p{N}"),
              setting_flag(stage, "individual_digits", false) ? SPLIT_ISOLATED : SPLIT_CONTIGUOUS);
}

static void byte_level(Reader *reader, const json_t *stage)
{
    if (setting_flag(stage, "add_prefix_space", true))
        add(reader, (Step){rewrite_ensure_start, .text = span_of(" ")});
    if (setting_flag(stage, "use_regex", true))
        add_split(reader, regex(reader, GPT2_WORDS), SPLIT_ISOLATED);
    add(reader, (Step){rewrite_to_alphabet});
}

static void metaspace(Reader *reader, const json_t *stage)
{
    static const StageType schemes[] = {{"always", .step = {rewrite_ensure_start}},
                                        {"first", .step = {rewrite_ensure_first_start}},
                                        {"never"}};
    const char *mark = needed_text(reader, stage, "replacement"),
               *usual = setting_flag(stage, "add_prefix_space", true) ? "always" : "never";
    const StageType *scheme = STAGE_TYPE(
        schemes, "prepend_scheme", setting_text(stage, "prepend_scheme", usual), reader->error);
    add_replacement(reader, plain(reader, " "), mark);
    if (scheme && scheme->step.rewrite)
        add(reader, (Step){scheme->step.rewrite, .text = span_of(mark)});
    if (setting_flag(stage, "split", true))
        add_split(reader, plain(reader, mark), SPLIT_MERGED_WITH_NEXT);
}

static const StageType pre_tokenizers[] = {
    {"BertPreTokenizer", bert_pre_tokenizer},
    {"ByteLevel", byte_level},
    {"Digits", digits},
    {"Metaspace", metaspace},
    {"Punctuation", punctuation},
    {"Sequence", sequence},
    {"Split", split},
    {"Whitespace", whitespace},
    {"WhitespaceSplit", whitespace_split},
};

/* ---- Decoders, as they act on a token in the middle of a text ---- */

static void word_piece(Reader *reader, const json_t *stage)
{
    add(reader, (Step){rewrite_word_piece, .text = span_of(setting_text(stage, "prefix", "##"))});
    if (!setting_flag(stage, "cleanup", true))
        return;
    add_replacement(reader, regex(reader, " (?=[.?!,]|n't|'m|'s|'ve|'re)"), "");
    add_replacement(reader, plain(reader, " ' "), "'");
    add_replacement(reader, plain(reader, " do not"), " don't");
}

static void restore_spaces(Reader *reader, const json_t *stage)
{
    add_replacement(reader, plain(reader, needed_text(reader, stage, "replacement")), " ");
}

static void end_words(Reader *reader, const json_t *stage)
{
    add_replacement(reader, plain(reader, needed_text(reader, stage, "suffix")), " ");
}

static void fuse(Reader *reader, const json_t *stage)
{
    reader->is_fused = true;
}

/* After Fuse it touches only the ends of the whole text. */
static void strip_ends(Reader *reader, const json_t *stage)
{
    if (!reader->is_fused)
        fail(reader->error, "the decoder 'Strip' is supported only after 'Fuse'");
}

static const StageType decoders[] = {
    {"BPEDecoder", end_words},
    {"ByteFallback", .step = {rewrite_named_byte}},
    {"ByteLevel", .step = {rewrite_from_alphabet}},
    {"Fuse", fuse},
    {"Metaspace", restore_spaces},
    {"Replace", replace},
    {"Sequence", sequence},
    {"Strip", strip_ends},
    {"WordPiece", word_piece},
};

/* ---- Reading ---- */

static Steps read_steps(Reader reader, const json_t *stage)
{
    if (stage && !json_is_null(stage))
        read_stage(&reader, stage);
    return reader.steps;
}

Steps normalizer_read(Arena *arena, const json_t *stage, Error *error)
{
    return read_steps(
        (Reader){arena, error, "normalizer", "normalizers", normalizers, COUNT_OF(normalizers)},
        stage);
}

Steps pre_tokenizer_read(Arena *arena, const json_t *stage, Error *error)
{
    return read_steps((Reader){arena, error, "pre_tokenizer", "pretokenizers", pre_tokenizers,
                               COUNT_OF(pre_tokenizers)},
                      stage);
}

Steps decoder_read(Arena *arena, const json_t *stage, Error *error)
{
    Reader reader = {arena, error, "decoder", "decoders", decoders, COUNT_OF(decoders)};
    if (!stage || json_is_null(stage))
        add(&reader, (Step){rewrite_prepend, .text = span_of(" ")});
    return read_steps(reader, stage);
}
