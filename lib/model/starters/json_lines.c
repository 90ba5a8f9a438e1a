/* The first config for lines of JSON: a small network over each text's bytes, or a GPT where the
 * lines have no target. */
#include "model/starters/text.h"

#include "io/json/json_lines.h"

#include <inttypes.h>

enum { BATCH_SIZE = 32, WANTED_STEPS = 400, FEWEST_EPOCHS = 3, MOST_EPOCHS = 40 };
enum { MOST_KEYS = 256, MOST_NUMBERED_CLASSES = 256 };

typedef struct {
    const char *name;
    int64_t bytes; /* of the strings under it */
} Key;

typedef struct {
    Arena *arena;
    LIST(Key) keys;
} Census;

static const char model[] =
    "[inputs]\n"
    "input_ids      = int64[batch, time]\n"
    "attention_mask = int64[batch, time] # 0 where a short text is padded\n"
    "\n"
    "# Each filter looks for a few bytes in a row, and reports its best match.\n"
    "[model]\n"
    "embed   = Embedding(data.vocab, 32)\n"
    "filters = ModuleList([Conv1d(32, width, size, padding=size // 2) for size in (3, 5, 7)])\n"
    "head    = Sequential(Dropout(dropout), Linear(3 * width, %s))\n"
    "forward(input_ids, attention_mask) =\n"
    "    mask = attention_mask[:, None]\n"
    "    x = embed(input_ids).transpose(1, 2) * mask\n"
    "    head(torch.cat([(F.relu(conv(x)) * mask).amax(2) for conv in filters], 1))\n";

static double likeness(const Start *start)
{
    return start->file && is_json_lines(start->file);
}

static Key *find_key(const Census *census, const char *name)
{
    LIST_EACH (key, &census->keys)
        if (text_equal(key->name, name))
            return key;
    return NULL;
}

static bool count_line(void *context, json_t *object, const char *place)
{
    Census *census = context;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *name = json_object_iter_key(at);
        if (!find_key(census, name) && census->keys.count < MOST_KEYS)
            LIST_PUSH(census->arena, &census->keys, (Key){text_copy(census->arena, name)});
        Key *key = find_key(census, name);
        if (key)
            key->bytes += (int64_t)json_string_length(json_object_iter_value(at));
    }
    return true;
}

static const Key *choose_target(const Start *start, const Census *census)
{
    static const char *const usual[] = {"label", "labels", "target", "class", "category", "score"};
    const TableHints *hints = start->hints;
    if (hints && (hints->decimal || hints->targets.count != 1)) {
        fail_usage(start->job->error, "%s holds lines of JSON; give one --target, and no --decimal",
                   start->path);
        return NULL;
    }
    const Key *target = hints ? find_key(census, hints->targets.items[0]) : NULL;
    if (hints && !target) {
        Suggestion suggestion = {.word = hints->targets.items[0]};
        LIST_EACH (key, &census->keys)
            suggestion_offer(&suggestion, key->name);
        fail_usage(start->job->error, "%s has no key '%s'%s", start->path, suggestion.word,
                   suggestion_hint(&suggestion));
    }
    for (int i = 0; !target && i < COUNT_OF(usual); i++)
        target = find_key(census, usual[i]);
    return target;
}

/* The key `text`, or else the one that holds the most. */
static const Key *choose_text(const Start *start, const Census *census, const Key *target)
{
    const Key *text = NULL, *named = find_key(census, "text");
    LIST_EACH (key, &census->keys)
        if (key != target && key->bytes > (text ? text->bytes : 0))
            text = key;
    if (!text)
        fail(start->job->error,
             "%s has no texts; write lines such as {\"text\": \"...\", \"label\": \"...\"}",
             start->path);
    return named && named != target && named->bytes ? named : text;
}

/* Opens it as training will, so that a bad line shows now. */
static const Dataset *try_dataset(const Start *start, const char *call, Schema *schema)
{
    Job *job = start->job;
    Inputs inputs = {&(Input){"input_ids", {DTYPE_INT64}}, 1};
    *schema = (Schema){.task = TASK_UNKNOWN};
    Opening opening = {job->arena, job->error, .inputs = &inputs, schema, .learns = true};
    return starter_open(start, call, opening);
}

static void write_training(const char *call, const char *loss, int64_t lines, Text *config)
{
    int64_t epochs = ceil_div(WANTED_STEPS, ceil_div(lines, BATCH_SIZE));
    text_append(config,
                "\n[data]\n"
                "train      = %s\n"
                "valid      = 0.2\n"
                "batch_size = %d\n"
                "\n[train]\n"
                "loss      = %s\n"
                "optimizer = AdamW(lr=0.003)\n"
                "scheduler = OneCycleLR(max_lr=0.003, total_steps=total_steps)\n"
                "epochs    = %" PRId64 "\n",
                call, BATCH_SIZE, loss, min_i64(max_i64(epochs, FEWEST_EPOCHS), MOST_EPOCHS));
}

/* How many classes the numbers stand for; 0 if they look like amounts. */
static int64_t count_classes(const Column *target)
{
    int64_t classes = 2;
    if (dtype_is_float(target->samples.dtype) || target->samples.rank > 1)
        return 0;
    for (int64_t row = 0; row < target->samples.sizes[0]; row++) {
        int64_t label = column_integer(target, row);
        if (label < 0 || label >= MOST_NUMBERED_CLASSES)
            return 0;
        classes = max_i64(classes, label + 1);
    }
    return classes;
}

static void write_network(const char *call, const Dataset *dataset, const Schema *schema,
                          Text *config)
{
    const Column *target = dataset_column(dataset, TARGET);
    const char *outputs = "len(data.classes)";
    const char *loss =
        schema->task == TASK_MULTILABEL ? "BCEWithLogitsLoss()" : "CrossEntropyLoss()";
    if (!schema->classes.count) {
        int64_t classes = count_classes(target);
        outputs = text_format(config->arena, "%" PRId64, classes ? classes : column_width(target));
        loss = classes ? loss : "MSELoss()";
    }
    text_append(config,
                "# A small network that learns a target from the bytes of %" PRId64 " texts.\n"
                "# With few of them, a pretrained encoder does far better; see tch-data(5).\n\n"
                "[args]\n"
                "width   = 64  # the filters of each size\n"
                "dropout = 0.3 # raise it if valid_loss climbs while loss falls\n\n",
                dataset->count);
    text_append(config, model, outputs);
    write_training(call, loss, dataset->count, config);
}

static bool write_config(const Start *start, Text *config)
{
    Job *job = start->job;
    Census census = {job->arena};
    if (!json_lines_read(start->file, count_line, &census, job->error))
        return false;
    const Key *target = choose_target(start, &census);
    const Key *text = choose_text(start, &census, target);
    if (failed(job->error))
        return false;
    const char *call = text_format(job->arena, "JSONL(%s, text=%s", start->quoted,
                                   starter_quote(start, text->name));
    call = text_format(job->arena, "%s%s%s", call, target ? ", target=" : "",
                       target ? starter_quote(start, target->name) : "");
    Schema schema;
    const Dataset *dataset = try_dataset(start, text_format(job->arena, "%s)", call), &schema);
    if (!dataset)
        return false;
    if (dataset->count < 2)
        return fail(job->error, "%s has one line, and some must be held out; add more",
                    start->path);
    if (!target)
        return starter_write_gpt(
            start, text_format(job->arena, "%s, max_length=context, tokenizer=\"chars\")", call),
            text->bytes, config);
    write_network(text_format(job->arena, "%s, max_length=512)", call), dataset, &schema, config);
    return true;
}

const Starter json_lines_starter = {likeness, write_config, .takes_hints = true};
