/* Requests to a server, once HTTP has been read. The subject's first line is the method, the path,
 * a model of the scratch folder, and any NAME=VALUE parameters and NAME:VALUE headers. The rest is
 * the body. */
#include "fuzz/fuzz.h"

#include "io/bytes.h"
#include "serve/meters.h"

#include <jansson.h>

#define TOKEN " Authorization:Bearer\tk"
#define PROTOCOL "POST /v2/models/m/infer "
#define CODES "{\"name\":\"codes\",\"datatype\":\"INT64\",\"shape\":[2,1],\"data\":[[1],[0]]}"

static void sow_request(Job *job, Seeds *seeds, const char *line, const void *body, size_t size)
{
    Text text = {.arena = job->arena};
    text_append(&text, "%s\n", line);
    text_append_bytes(&text, body, size);
    LIST_PUSH(job->arena, seeds, (File){SUBJECT, (const uint8_t *)text.data, text.length});
}

static void sow(Job *job, Seeds *seeds)
{
    save_text(job, "mixed.ini",
              "[inputs]\nx = float16[batch, 2]\nmask = bool[batch]\ncodes = int64[batch, 1]\n"
              "[model]\nforward(x, mask, codes) = {\"y\": x[:, codes[:, 0]], \"rest\": ~mask}\n");
    static const char *const files[][2] = {
        {"POST /infer image.bin top=2 format=jsonl", "image.png"},
        {"POST /infer sound.bin Content-Encoding:identity", "sound.wav"},
        {"POST /infer table.bin keep=town,age format=csv", "table.csv"},
        {"POST /infer text.bin", "text.txt"},
    };
    File file;
    for (int i = 0; i < COUNT_OF(files) && file_read(job->arena, files[i][1], &file, job->error);
         i++)
        sow_request(job, seeds, files[i][0], file.data, file.size);

    static const char binary[] =
        "{\"inputs\":[" CODES ",{\"name\":\"x\",\"datatype\":\"FP16\",\"shape\":[2,2],"
        "\"parameters\":{\"binary_data_size\":8}},{\"name\":\"mask\",\"datatype\":\"BOOL\","
        "\"shape\":[2],\"parameters\":{\"binary_data_size\":2}}],"
        "\"parameters\":{\"binary_data_output\":true}}abcdefgh\1\0";
    size_t json_length = (size_t)(strrchr(binary, '}') + 1 - binary);
    sow_request(
        job, seeds,
        text_format(job->arena, PROTOCOL "mixed.ini " JSON_LENGTH_HEADER ":%zu", json_length),
        binary, sizeof binary - 1);
    sow_text(job, seeds,
             PROTOCOL
             "mixed.ini\n{\"id\":\"a\\\"b\",\"inputs\":[" CODES ",{\"name\":\"x\","
             "\"datatype\":\"FP16\",\"shape\":[2,2],\"data\":[1.5,-2e3,null,NaN]},{\"name\":"
             "\"mask\",\"datatype\":\"BOOL\",\"shape\":[2],\"data\":[true, false]}],"
             "\"outputs\":[{\"name\":\"rest\",\"parameters\":{\"binary_data\":false}}]}");
    sow_text(job, seeds,
             PROTOCOL "text.bin\n{\"inputs\":[{\"name\":\"x\",\"datatype\":\"INT64\","
                      "\"shape\":[1,3],\"data\":[1,2,3]}]}");
    sow_text(job, seeds, "GET /v2/models/m table.bin" TOKEN);
    sow_text(job, seeds, "HEAD /metrics text.bin" TOKEN);
}

/* Gives the model's file. A tab in a value stands for a space. */
static const char *read_head(Exchange *exchange, const File *file)
{
    const uint8_t *end = memchr(file->data, '\n', file->size);
    size_t length = end ? (size_t)(end - file->data) : file->size;
    char *rest = text_slice(exchange->arena, (const char *)file->data, length);
    exchange->method = strsep(&rest, " ");
    exchange->path = rest ? strsep(&rest, " ") : "";
    const char *model = rest ? strsep(&rest, " ") : "";
    for (char *name; (name = strsep(&rest, " "));) {
        char *mark = name + strcspn(name, ":="), *tab = strchr(mark, '\t');
        Pairs *pairs = *mark == ':' ? &exchange->headers : &exchange->parameters;
        LIST_PUSH(exchange->arena, pairs, (Pair){name, *mark ? mark + 1 : ""});
        *mark = '\0';
        if (tab)
            *tab = ' ';
    }
    File body = file_from(file, length + (end != NULL));
    uint8_t *aligned = arena_buffer(exchange->arena, body.size, &exchange->error);
    if (aligned)
        exchange->body = (File){SUBJECT, memcpy(aligned, body.data, body.size), body.size};
    return model;
}

typedef struct {
    Runner runner;
    const Edition *edition;
} Direct;

/* The batcher relies on what is demanded here. */
static bool run(Runner *runner, const Tensor *inputs, int64_t first_sample, Tensor *outputs,
                Error *error)
{
    const Edition *edition = ((Direct *)runner)->edition;
    for (int i = 0; edition->is_batched && i < edition->model->inputs.count; i++)
        demand(inputs[i].rank == edition->model->inputs.items[i].type.shape.rank &&
               inputs[i].sizes[0] == inputs->sizes[0] && inputs->sizes[0] > 0 &&
               tensor_is_contiguous(&inputs[i]));
    return edition_run(edition, inputs, first_sample, outputs, error);
}

static void check_reply(const Exchange *exchange)
{
    demand(failed(&exchange->error) == (exchange->status != STATUS_OK));
    if (!text_equal(exchange->type, "application/json"))
        return;
    json_t *reply = json_loadb(exchange->reply, exchange->reply_size, 0, NULL);
    demand(json_is_object(reply));
    demand(failed(&exchange->error) == (json_string_length(json_object_get(reply, "error")) > 0));
    json_decref(reply);
}

/* Each is opened once and kept, as a server's is. Any other name stands for the first. */
static const Edition *edition_of(const Job *job, const char *path)
{
    static const ModelSource sources[] = {{"m", "image.bin"},
                                          {"m", "sound.bin"},
                                          {"m", "table.bin"},
                                          {"m", "text.bin"},
                                          {"m", "mixed.ini"}};
    static Edition *editions[COUNT_OF(sources)];
    static Job keeper;
    int i = COUNT_OF(sources) - 1;
    while (i && !text_equal(sources[i].path, path))
        i--;
    if (!keeper.arena)
        keeper = (Job){arena_new(), .tell = job->tell, .listener = job->listener};
    keeper.error = job->error;
    fuzz_equip(&keeper);
    if (!editions[i])
        editions[i] = edition_open(&keeper, &sources[i], job->error);
    demand(editions[i]);
    return editions[i];
}

static void take(Job *job, const File *file)
{
    Exchange *exchange = exchange_new();
    const Edition *edition = edition_of(job, read_head(exchange, file));
    exchange->edition = edition;
    exchange->runner = &(&(Direct){{run}, edition})->runner;
    exchange->meters = NEW(job->arena, Meters);
    exchange->seats = NEW(job->arena, sem_t);
    sem_init(exchange->seats, false, 1);
    const char *token = exchange_header(exchange, "Authorization") ? "k" : NULL;
    if (route_find(exchange, edition->source->name, token))
        exchange->route->answer(exchange);
    exchange_conclude(exchange);
    meters_count_exchange(exchange->meters, exchange);
    check_reply(exchange);
    demand(sem_trywait(exchange->seats) == 0);
    *job->error = exchange->error;
    arena_free(exchange->arena);
}

static const char *const words[] = {"\"data\":",
                                    "\"shape\":",
                                    "\"parameters\":",
                                    "\"classification\":",
                                    "[",
                                    "]",
                                    "{}",
                                    ",",
                                    "\\",
                                    "\"",
                                    "null",
                                    "true",
                                    "-1",
                                    "1e999",
                                    "9223372036854775807",
                                    "/versions/1",
                                    "/ready",
                                    NULL};

const FuzzTarget request_target = {"request", sow, NULL, take, NULL, 2000, words};
