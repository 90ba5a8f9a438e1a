/* torch.save files, zipped and legacy: as documents, as weights, and as checkpoints that run. */
#include "fuzz/fuzz.h"

#include "fuzz/checksums.h"
#include "io/archive/zip.h"
#include "io/bytes.h"
#include "io/weights/torch.h"
#include "io/weights/weights.h"
#include "model/checkpoint.h"
#include "model/load/load.h"

enum { STORAGES = 24, STORAGE_SIZE = 256 };

static void sow_checkpoint(Job *job, Seeds *seeds, const char *path)
{
    Arena *arena = job->arena;
    Model *model = model_open(job, path, NULL, &(Overrides){0});
    Bundle bundle;
    if (!model || !model_bundle(model, &(Words){0}, &bundle))
        return;
    Document *checkpoint = checkpoint_new(arena, config_text(arena, model->config), &bundle, 1);
    if (model->parts.count)
        document_put(arena, checkpoint, "loaded", load_describe(arena, model));
    torch_write("seed", checkpoint, job->error);
    sow_written(job, seeds, "seed");
}

/* In a zip a pickle cannot change its length, so each is a seed by itself too. */
static void sow_pickle(Job *job, Seeds *seeds, File file)
{
    ZipReader *zip = is_zip(&file) ? zip_reader_open(job->arena, &file, job->error) : NULL;
    ZipEntry entry;
    for (int64_t i = 0; zip && i < zip_reader_count(zip); i++)
        if (text_ends_with(zip_reader_name(zip, i), "/data.pkl") &&
            zip_reader_get(job->arena, zip, i, &entry, job->error))
            LIST_PUSH(job->arena, seeds, entry.contents);
}

static void sow(Job *job, Seeds *seeds)
{
    sow_files(job, seeds, "tests/data/{formats,checkpoints}/*.pt");
    save_text(job, "host.ini",
              "[inputs]\nx = float32[batch, 3, 4, 4]\n[model]\na = load(\"net.ini\")\n"
              "b = load(\"image.bin\")\nforward(x) = a(x) + b(x)\n");
    sow_checkpoint(job, seeds, "host.ini");
    sow_checkpoint(job, seeds, "image.ini");
    sow_checkpoint(job, seeds, "table.ini");
    for (int i = 0, count = seeds->count; i < count; i++)
        sow_pickle(job, seeds, seeds->items[i]);
}

static void mend(Job *job, File *file)
{
    if (!STARTS_WITH(file, "\x80") || is_legacy_torch(file)) {
        mend_zip(file);
        return;
    }
    static const uint8_t zeros[STORAGE_SIZE];
    ZipPart parts[1 + STORAGES] = {{"a/data.pkl", *file}};
    for (int i = 0; i < STORAGES; i++)
        parts[1 + i] =
            (ZipPart){text_format(job->arena, "a/data/%d", i), {"", zeros, sizeof zeros}};
    demand(zip_write(SUBJECT, parts, COUNT_OF(parts), job->error) &&
           file_read(job->arena, SUBJECT, file, job->error));
}

/* A document may hold itself, so the walk is rationed. */
static void walk(const Document *document, int *ration)
{
    if (--*ration < 0)
        return;
    if (document->kind == DOCUMENT_TENSOR)
        exercise_tensor(document->tensor);
    for (int i = 0; i < document_length(document); i++)
        walk(document->items.items[i], ration);
    for (int i = 0; document->kind == DOCUMENT_DICT && i < document->entries.count; i++)
        walk(document->entries.items[i].value, ration);
}

static void take(Job *job, const File *file)
{
    const Document *document = torch_read(job->arena, file, CHECKSUMS_VERIFY, job->error);
    NamedTensors weights;
    if (!fuzz_verdict(job, document))
        return;
    walk(document, &(int){200});
    fuzz_verdict(job, weights_of_document(job->arena, document, SUBJECT, &weights, job->error));
    if (!failed(job->error) && is_checkpoint(document))
        exercise_model(job, file);
}

const FuzzTarget torch_target = {
    "torch",
    sow,
    mend,
    take,
    "inspect %s",
    1200,
    (const char *const[]){"ctorch._utils\n_rebuild_tensor_v3\n", "ctorch\nSize\n",
                          "ctorch._tensor\n_rebuild_from_type_v2\n", "ctorch\nHalfStorage\n",
                          "ctorch.storage\nUntypedStorage\n", "c_codecs\nencode\n",
                          "ccollections\nOrderedDict\n", "c__builtin__\nset\n", "U\3ema",
                          "U\12state_dict", "module.", "_orig_mod.", "h\1", "\x85R", NULL}};
