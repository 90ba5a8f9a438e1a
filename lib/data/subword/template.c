/* The types of post-processor, and how a template is filled and kept to a length. */
#include "data/subword/template.h"

#include "data/subword/steps.h"

#include <inttypes.h>

enum { MOST_SLOTS = 1024 };

typedef struct {
    Arena *arena;
    Error *error;
    int64_t vocab;
    Template *templates;
} Reader;

typedef struct {
    const char *name;
    void (*read)(Reader *reader, const json_t *stage); /* NULL if it changes no token */
} ProcessorType;

static void add(Reader *reader, Template *template, TemplateSlot slot)
{
    if (template->count == MOST_SLOTS)
        fail(reader->error, "a template has over %d tokens", MOST_SLOTS);
    else
        LIST_PUSH(reader->arena, template, slot);
}

static void read_item(Reader *reader, const json_t *item, const json_t *specials,
                      Template *template)
{
    const json_t *text = json_object_get(item, "Sequence"),
                 *part = text ? text : json_object_get(item, "SpecialToken");
    const char *name = setting_text(part, "id", "");
    int32_t type = setting_id(json_object_get(part, "type_id"), INT32_MAX, reader->error);
    const json_t *ids = json_object_get(json_object_get(specials, name), "ids");
    if (text && (text_equal(name, "A") || text_equal(name, "B")))
        add(reader, template, (TemplateSlot){*name == 'A' ? SLOT_TEXT : SLOT_PAIR, type});
    else if (text || !ids)
        fail(reader->error, "a template has '%.80s', which it does not define", name);
    for (size_t i = 0; !text && i < json_array_size(ids); i++)
        add(reader, template,
            (TemplateSlot){setting_id(json_array_get(ids, i), reader->vocab, reader->error), type});
}

static void template_processing(Reader *reader, const json_t *stage)
{
    for (int which = 0; which < 2; which++) {
        const json_t *items = json_object_get(stage, which ? "pair" : "single");
        for (size_t i = 0; i < json_array_size(items) && !failed(reader->error); i++)
            read_item(reader, json_array_get(items, i), json_object_get(stage, "special_tokens"),
                      &reader->templates[which]);
    }
}

/* Such as "sep": ["[SEP]", 102]. */
static int32_t named_token(Reader *reader, const json_t *stage, const char *key)
{
    return setting_id(json_array_get(json_object_get(stage, key), 1), reader->vocab, reader->error);
}

/* The first three slots serve for one text. */
static void add_both(Reader *reader, const TemplateSlot *slots, int count)
{
    for (int i = 0; i < count; i++) {
        if (i < 3)
            add(reader, &reader->templates[0], slots[i]);
        add(reader, &reader->templates[1], slots[i]);
    }
}

static void bert_processing(Reader *reader, const json_t *stage)
{
    int32_t first = named_token(reader, stage, "cls"), last = named_token(reader, stage, "sep");
    TemplateSlot slots[] = {{first}, {SLOT_TEXT}, {last}, {SLOT_PAIR, 1}, {last, 1}};
    add_both(reader, slots, COUNT_OF(slots));
}

static void roberta_processing(Reader *reader, const json_t *stage)
{
    int32_t first = named_token(reader, stage, "cls"), last = named_token(reader, stage, "sep");
    TemplateSlot slots[] = {{first}, {SLOT_TEXT}, {last}, {last}, {SLOT_PAIR}, {last}};
    add_both(reader, slots, COUNT_OF(slots));
}

static void read_stage(Reader *reader, const json_t *stage);

static void sequence(Reader *reader, const json_t *stage)
{
    const json_t *stages = json_object_get(stage, "processors");
    for (size_t i = 0; i < json_array_size(stages); i++)
        read_stage(reader, json_array_get(stages, i));
}

static const ProcessorType processors[] = {
    {"BertProcessing", bert_processing},         {"ByteLevel"},
    {"RobertaProcessing", roberta_processing},   {"Sequence", sequence},
    {"TemplateProcessing", template_processing},
};

static void read_stage(Reader *reader, const json_t *stage)
{
    const ProcessorType *type =
        STAGE_TYPE(processors, "post_processor", setting_text(stage, "type", ""), reader->error);
    if (type && type->read)
        type->read(reader, stage);
}

static int count_slots(const Template *template, int32_t token)
{
    int count = 0;
    LIST_EACH (slot, template)
        count += slot->token == token;
    return count;
}

bool templates_read(Arena *arena, const json_t *stage, int64_t vocab, Template templates[2],
                    Error *error)
{
    if (stage && !json_is_null(stage))
        read_stage(&(Reader){arena, error, vocab, templates}, stage);
    for (int pairs = 0; pairs < 2; pairs++)
        if (templates[pairs].count && (count_slots(&templates[pairs], SLOT_TEXT) != 1 ||
                                       count_slots(&templates[pairs], SLOT_PAIR) != pairs))
            fail(error, "its post_processor must have one template, with each text in it once");
    return !failed(error);
}

/* The shorter text is whole if it needs at most half the room. */
static void share_room(int64_t room, int64_t counts[2])
{
    int shorter = counts[0] > counts[1];
    counts[shorter] = min_i64(counts[shorter], room / 2);
    counts[!shorter] = min_i64(counts[!shorter], room - counts[shorter]);
}

bool template_fill(Arena *arena, Template template, const Tokens texts[2], int64_t limit,
                   Framed *framed, Error *error)
{
    TemplateSlot side_by_side[] = {{SLOT_TEXT}, {SLOT_PAIR, 1}};
    if (!template.count)
        template = (Template){side_by_side, COUNT_OF(side_by_side)};
    int64_t own = template.count - 1 - count_slots(&template, SLOT_PAIR),
            counts[2] = {texts[0].count, texts[1].count};
    if (limit && own > limit)
        return fail_usage(error,
                          "the tokenizer adds %" PRId64
                          " tokens of its own, and the limit is %" PRId64 "; raise it",
                          own, limit);
    if (limit)
        share_room(limit - own, counts);
    size_t size = (size_t)(own + counts[0] + counts[1]) * sizeof(int32_t);
    *framed = (Framed){{arena_buffer(arena, size, error)},
                       arena_buffer(arena, size, error),
                       texts[0].count + texts[1].count - counts[0] - counts[1]};
    if (failed(error))
        return false;
    LIST_EACH (slot, &template) {
        int which = slot->token == SLOT_PAIR;
        Tokens part = slot->token < 0 ? (Tokens){texts[which].items, counts[which]}
                                      : (Tokens){&slot->token, 1};
        for (int64_t i = 0; i < part.count; i++) {
            framed->types[framed->tokens.count] = slot->type;
            framed->tokens.items[framed->tokens.count++] = part.items[i];
        }
    }
    return true;
}
