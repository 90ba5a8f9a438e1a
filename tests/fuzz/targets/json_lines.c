/* Lines of JSON: judged by `tch init`, tokenised, and padded into batches. */
#include "fuzz/fuzz.h"

#include "model/starters/starter.h"

static void sow(Job *job, Seeds *seeds)
{
    static const char *const files[] = {
        "{\"text\": \"caf\\u00e9\", \"label\": \"a\"}\r\n\r\n{\"text\": \"b\", \"label\": true}\n",
        "{\"q\": \"one\", \"score\": [1, 2.5]}\n{\"q\": \"three\", \"score\": [0, -1]}\n",
        "{\"text\": \"x\", \"labels\": []}\n{\"text\": \"yz\", \"labels\": [\"p\", \"q\"]}\n",
        "{\"text\": \"x\", \"class\": 0}\n{\"text\": \"\\ud83d\\ude00\", \"class\": 3}\n",
    };
    for (int i = 0; i < COUNT_OF(files); i++)
        sow_text(job, seeds, files[i]);
}

static void load_batches(Job *job, Model *model)
{
    Dataset *train, *valid;
    Feed *feeds = NEW_ARRAY(job->arena, Feed, model->inputs.count);
    if (!data_open(&model->data, &model->inputs, &train, &valid) ||
        !feed_inputs(job->arena, train, &model->inputs, &(Bindings){0}, feeds, job->error))
        return;
    Batching batching = {2, .shuffle = true};
    Loader *loader = loader_new(job->arena, train, model->inputs.count, feeds, batching,
                                context_pool(job->context), job->error);
    for (int64_t i = 0; loader && i < batching_count(&batching, train->count); i++) {
        const Tensor *batch = loader_batch(loader, 0, i);
        demand(batch && batch->sizes[1] > 0 && batch->sizes[1] <= feeds->form.sizes[1]);
        exercise_tensor(batch);
    }
}

static void take(Job *job, const File *file)
{
    fuzz_equip(job);
    demand(file_write(SUBJECT ".jsonl", file->data, file->size, job->error));
    const char *text = starter_config(job, SUBJECT ".jsonl", NULL);
    if (!text)
        return;
    Config *config = config_parse(job->arena, "init", text, job->error);
    demand(config);
    Model *model = model_of_config(job, config);
    if (model)
        load_batches(job, model);
}

const FuzzTarget json_lines_target = {
    "json_lines",
    sow,
    NULL,
    take,
    "init %s",
    300,
    (const char *const[]){"\"", "{", "}", "[", "]", ",", "\n", "\r", "null", "\\u0000", "1e308",
                          "-1", "\"text\"", "\"label\"", "\"7\"", "\xFF\xFE", "\xE9", NULL}};
