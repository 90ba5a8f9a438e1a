/* Safetensors, and the index of their shards. */
#include "fuzz/fuzz.h"

#include "io/bytes.h"
#include "io/weights/safetensors.h"
#include "io/weights/weights.h"
#include "model/state.h"

enum { LENGTH_SIZE = 8 };

static void sow(Job *job, Seeds *seeds)
{
    sow_files(job, seeds, "tests/data/formats/*.safetensors");
    file_write("a.safetensors", seeds->items[0].data, seeds->items[0].size, job->error);
    Model *model = model_open(job, "image.bin", NULL, &(Overrides){0});
    NamedTensors tensors = model ? state_tensors(job->arena, &model->state) : (NamedTensors){0};
    safetensors_write("b.safetensors", &tensors, job->error);
    sow_written(job, seeds, "b.safetensors");
    sow_written(job, seeds, "b.safetensors");
    if (!failed(job->error))
        memset((void *)seeds->items[seeds->count - 1].data, 0, LENGTH_SIZE);
    sow_text(job, seeds,
             "{\"metadata\": {\"total_size\": 64}, \"weight_map\": {\"a\": \"a.safetensors\", "
             "\"b\": \"a.safetensors\", \"conv.bias\": \"b.safetensors\"}}");
}

/* A header whose length is 0 gets the length that it has, so that it can grow and shrink. */
static void mend(Job *job, File *file)
{
    const uint8_t *end = memmem(file->data, file->size, "]}}", 3);
    if (!end || file->size < LENGTH_SIZE || load_little(file->data, LENGTH_SIZE))
        return;
    for (end += 3; end < file->data + file->size && *end == ' ';)
        end++;
    store_little((uint8_t *)file->data, LENGTH_SIZE, (uint64_t)(end - file->data) - LENGTH_SIZE);
}

static void take(Job *job, const File *file)
{
    NamedTensors tensors;
    if (fuzz_verdict(job, weights_read(job->arena, file, &tensors, job->error)))
        exercise_tensors(&tensors);
}

const FuzzTarget safetensors_target = {
    "safetensors",
    sow,
    mend,
    take,
    "inspect %s",
    6000,
    (const char *const[]){"\"__metadata__\":{},", "BF16", "F64", "U16", "U32", "U64", "BOOL",
                          "F8_E4M3", "[]", ",0", "../", "/", "\\u0000", "module.", NULL}};
