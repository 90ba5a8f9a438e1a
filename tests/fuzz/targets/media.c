/* Images with their EXIF data, masks, sounds, and tar archives of samples. */
#include "fuzz/fuzz.h"

#include "fuzz/checksums.h"
#include "io/image/image.h"
#include "io/sound.h"

#include <string.h>

enum { BLOCK = 512, SIZE_AT = 124, KIND_AT = 156, MAGIC_AT = 257 };

static void add_member(Text *tar, const char *name, File contents)
{
    static const char padding[BLOCK];
    char header[BLOCK] = {[KIND_AT] = '0', [MAGIC_AT] = 'u', 's', 't', 'a', 'r', 0, '0', '0'};
    snprintf(header, SIZE_AT, "%s", name);
    snprintf(header + SIZE_AT, KIND_AT - SIZE_AT, "%011zo", contents.size);
    text_append_bytes(tar, header, BLOCK);
    text_append_bytes(tar, contents.data, contents.size);
    text_append_bytes(tar, padding, -contents.size % BLOCK);
}

static void sow(Job *job, Seeds *seeds)
{
    sow_files(job, seeds, "tests/data/{formats,images,sounds}/*.{png,jpg,webp,wav,flac}");
    Text tar = {.arena = job->arena};
    add_member(&tar, "a/1.png", seeds->items[0]);
    add_member(&tar, "a/1.cls", (File){"", (const uint8_t *)"1\n", 2});
    LIST_PUSH(job->arena, seeds, (File){SUBJECT, (const uint8_t *)tar.data, tar.length});
    save_text(job, "shards.ini", "include = image.ini\n[data]\ntrain = WebDataset('" SUBJECT "')");
    save_text(job, "crop.ini", "include = image.ini\n[data]\ntransform = [CenterCrop(3)]");
}

static void mend(Job *job, File *file)
{
    mend_png(file);
    mend_tar(file);
}

static void exercise_image(const Image *image)
{
    int64_t sizes[] = {image->height, image->width, image->channels};
    Tensor pixels = tensor_wrap(DTYPE_UINT8, 3, sizes, image->pixels);
    demand(tensor_count(&pixels) > 0);
    exercise_tensor(&pixels);
}

static void read_image(Job *job, const File *file)
{
    Image image;
    if (image_read_mask(job->arena, file, &image, &(Error){0}))
        exercise_image(&image);
    if (!fuzz_verdict(job, image_read(job->arena, file, (int[]){0, 1, 4}[file->size % 3], &image,
                                      job->error)))
        return;
    exercise_image(&image);
    exercise_sample(job, file->size % 2 ? "crop.ini" : "image.bin", SUBJECT);
}

static void read_shard(Job *job)
{
    fuzz_equip(job);
    Model *model = model_open(job, "shards.ini", NULL, &(Overrides){0});
    Dataset *train, *valid;
    if (model)
        data_open(&model->data, &model->inputs, &train, &valid);
}

static void take(Job *job, const File *file)
{
    demand(file_write(SUBJECT, file->data, file->size, job->error));
    if (is_known_image(file))
        read_image(job, file);
    else if (!is_wav(file) && !is_flac(file))
        read_shard(job);
    else if (fuzz_verdict(job, sound_open(job->arena, file, job->error)))
        exercise_sample(job, "sound.bin", SUBJECT);
}

const FuzzTarget media_target = {
    "media",
    sow,
    mend,
    take,
    "inspect %s",
    1000,
    (const char *const[]){"eXIf", "tRNS", "iTXtXML:com.adobe.xmp", "tiff:Orientation=\"6\"", "II*",
                          "MM", "\x12\x01\x03", "http://ns.adobe.com/xap/1.0/", "ANMF", "XMP ",
                          "EXIF", "RF64", "ds64", "ID3", ".cls", ".jpg", "._", NULL}};
