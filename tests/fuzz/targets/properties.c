/* The properties of a model, through to a sample that is read and transformed as they say. A seed
 * is text, which can change its length: a medium's name, and then lines of KEY=VALUE. */
#include "fuzz/fuzz.h"

#include <string.h>

static const char *const media[] = {"image", "sound", "table", "text", NULL};

static Bundle bundle_of(Job *job, const char *medium)
{
    File file;
    Bundle bundle;
    demand(file_read(job->arena, text_format(job->arena, "%s.bin", medium), &file, job->error) &&
           bytecode_read(job->arena, &file, store_new(job->arena), VERIFY_TABLES, NULL, &bundle,
                         job->error));
    return bundle;
}

/* Of two lines with one key, the first counts. */
static void sow_medium(Job *job, Seeds *seeds, const char *medium, const char *first_line)
{
    Bundle bundle = bundle_of(job, medium);
    Text text = {.arena = job->arena};
    text_append(&text, "%s\n%s\n", medium, first_line);
    LIST_EACH (property, &bundle.properties)
        text_append(&text, "%s=%s\n", property->key, property->value);
    sow_text(job, seeds, text.data);
}

static void sow(Job *job, Seeds *seeds)
{
    static const char *const variants[][2] = {
        {"image", "task=multilabel"},
        {"image", "classes=[\"\\u00e9\\t\\\\\", \"\\ud83d\\ude00\"]"},
        {"image", "transform=[Resize([7, 5], 'bicubic'), Pad([1, 2], 9, 'reflect'), Grayscale(3)]"},
        {"image",
         "transform=[RandomResizedCrop(3, (0.1, 1.0)), RandomCrop(5, 2, True, 0, 'edge')]"},
        {"image", "transform=[RandomAffine(9, (0.1, 0.2), (1, 2), 5), RandomRotation(30, "
                  "'bilinear', True), RandomPerspective(0.5, 1)]"},
        {"image", "transform=[ColorJitter(1, 1, 1, 0.5), GaussianBlur(3, 1), RandomErasing(1), "
                  "RandomPosterize(2, 1), RandomSolarize(9, 1), RandomAdjustSharpness(2, 1)]"},
        {"image", "transform=[RandomOrder([RandAugment(2, 9, 31), TrivialAugmentWide(31)]), "
                  "RandomChoice([RandomEqualize(1), RandomAutocontrast(1)], [1, 2])]"},
        {"sound", "transform=[Resample(8000, 6000), Spectrogram(16, 12, 4, 2), TimeMasking(3), "
                  "FrequencyMasking(2), MelScale(4, 6000, 0.0, 3000, 9)]"},
        {"sound", "transform=[MFCC(8000, 3, melkwargs={'n_fft': 32, 'n_mels': 4})]"},
        {"table", "task=regress"},
    };
    for (const char *const *medium = media; *medium; medium++)
        sow_medium(job, seeds, *medium, "");
    for (int i = 0; i < COUNT_OF(variants); i++)
        sow_medium(job, seeds, variants[i][0], variants[i][1]);
}

static void mend(Job *job, File *file)
{
    char *rest = text_slice(job->arena, (const char *)file->data, file->size);
    Bundle bundle = bundle_of(job, media[max_i64(text_position(strsep(&rest, "\n"), media), 0)]);
    bundle.properties.count = 0;
    for (char *value; (value = strsep(&rest, "\n"));) {
        const char *key = strsep(&value, "=");
        if (value && !bundle_property(&bundle, key))
            LIST_PUSH(job->arena, &bundle.properties, (Property){key, value});
    }
    demand(bytecode_write(SUBJECT, &bundle, job->error) &&
           file_read(job->arena, SUBJECT, file, job->error));
}

const FuzzTarget properties_target = {"properties",
                                      sow,
                                      mend,
                                      exercise_model,
                                      "infer %s image.png sound.wav table.csv",
                                      600,
                                      (const char *const[]){"\ntarget=standardized",
                                                            "\ntask=segment",
                                                            "\ntask=generate",
                                                            "null",
                                                            "true",
                                                            "[]",
                                                            "{}",
                                                            "\"\"",
                                                            "None",
                                                            "-1",
                                                            "1e308",
                                                            "1e-300",
                                                            "1048576",
                                                            "\"bytes\"",
                                                            "'nearest'",
                                                            "'lanczos'",
                                                            "'symmetric'",
                                                            "ToTensor(), ",
                                                            "Normalize([1], [2]), ",
                                                            "CenterCrop(9), ",
                                                            NULL}};
