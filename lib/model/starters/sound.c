/* The first config for a folder of sounds: log-mel spectrograms, and a small convolutional network.
 */
#include "data/folder/folder.h"
#include "data/media/audio.h"
#include "model/starters/parts.h"

#include <inttypes.h>
#include <math.h>

enum {
    SPEECH_RATE = 16000,
    LOWEST_RATE = 4000,
    LONGEST_SECONDS = 30,
    MOST_COLUMNS = 256, /* of a spectrogram */
    FEWEST_COLUMNS = 16,
    MELS = 40,
    MEASURED_SOUNDS = 100,
    WANTED_STEPS = 600,
    FEWEST_EPOCHS = 10,
    MOST_EPOCHS = 100,
};

typedef struct {
    Parts parts;
    int64_t count;
    int classes, own_rate;
    ClassSizes sizes;
    double own_seconds;

    int rate, n_fft, hop, columns;
    double seconds, mean, deviation;
    int batch_size, epochs;
} Plan;

static double likeness(const Start *start)
{
    return start->file ? 0 : folder_share(start->path, &audio_medium);
}

/* Windows of 25 ms every 10 ms, as is usual for speech; but fewer and longer for long sounds. */
static void plan_features(Plan *plan)
{
    plan->rate = (int)fmax(fmin(plan->own_rate, SPEECH_RATE), LOWEST_RATE);
    plan->seconds = fmin(ceil(plan->own_seconds * 10 - 1e-6) / 10, LONGEST_SECONDS);
    int frames = (int)round(plan->seconds * plan->rate);
    plan->hop = plan->rate / 100 * (int)ceil_div(frames / (plan->rate / 100), MOST_COLUMNS);
    plan->hop = (int)min_i64(plan->hop, frames / FEWEST_COLUMNS);
    plan->n_fft = (int)round_up(max_i64(plan->rate / 40, 2 * (int64_t)plan->hop), 2);
    plan->columns = frames / plan->hop + 1;
}

static void plan_training(Plan *plan)
{
    plan->batch_size = plan->count < 1000 ? 16 : 32;
    int64_t epochs = ceil_div(WANTED_STEPS, ceil_div(plan->count, plan->batch_size));
    plan->epochs = (int)min_i64(max_i64(epochs, FEWEST_EPOCHS), MOST_EPOCHS);
}

static const char *features_text(Arena *arena, const Plan *plan, const char *rate, const char *hop,
                                 const char *mels)
{
    return text_format(arena,
                       "[MelSpectrogram(%s, n_fft=%d, hop_length=%s, n_mels=%s), "
                       "AmplitudeToDB(top_db=60)]",
                       rate, plan->n_fft, hop, mels);
}

/* The mean and the deviation of some of the spectrograms. Training will name any bad file. */
static void measure(const Dataset *dataset, const Transforms *features, Plan *plan)
{
    double sum = 0, squares = 0, total = 0;
    int64_t count = min_i64(dataset->count, MEASURED_SOUNDS);
    for (int64_t i = 0; i < count; i++) {
        Sample sample = {arena_new(), &(Error){0}, .input = &(Input){0}};
        dataset->decoder->read(dataset->decoder, i * dataset->count / count, &sample);
        sample_transform(&sample, features);
        int64_t size = failed(sample.error) ? 0 : tensor_count(&sample.numbers);
        for (const float *x = sample.numbers.data; size-- > 0; x++, total++) {
            sum += *x;
            squares += *x * *x;
        }
        arena_free(sample.arena);
    }
    plan->mean = sum / fmax(total, 1);
    plan->deviation = sqrt(fmax(squares / fmax(total, 1) - plan->mean * plan->mean, 1));
}

static bool study(const Start *start, Plan *plan)
{
    Job *job = start->job;
    Arena *arena = job->arena;
    const Dataset *dataset = plan->parts.dataset;
    Schema *schema = &plan->parts.schema;
    plan->count = dataset->count;
    plan->classes = schema->classes.count;
    plan->sizes = starter_class_sizes(arena, dataset, plan->classes);
    plan->own_rate = audio_sample_rate(schema);
    plan->own_seconds = (double)audio_frames(schema) / plan->own_rate;
    plan_features(plan);
    plan_training(plan);

    audio_set_clip(arena, schema, plan->rate, llround(plan->seconds * plan->rate));
    const char *call =
        features_text(arena, plan, text_format(arena, "%d", plan->rate),
                      text_format(arena, "%d", plan->hop), text_format(arena, "%d", MELS));
    Interpreter *in = start->in;
    Transforms features =
        object_as_transforms(in, arena, interpreter_evaluate_text(in, "init", call), "transform");
    if (!failed(job->error))
        measure(dataset, &features, plan);
    return !failed(job->error);
}

static void write_args(const Start *start, const Plan *plan, Text *config)
{
    text_append(config,
                "# Classifies sounds. The data has %" PRId64 " in %d classes; the commonest sample "
                "rate is %d Hz,\n"
                "# and they last up to about %.3g s.\n\n"
                "[args]\n"
                "root    = %s\n"
                "rate    = %-6d # every sound is mixed to mono, resampled to this rate,\n"
                "seconds = %-6g # and cut or padded with silence to this length\n"
                "hop     = %-6d # the frames from one column of the spectrogram to the next\n"
                "mels    = %-6d # its rows\n"
                "width   = 16     # double it for a stronger, slower network\n"
                "log_mel = %s\n"
                "scaling = Normalize([%.1f], [%.1f]) # measured on these sounds, in decibels\n\n",
                plan->count, plan->classes, plan->own_rate, plan->own_seconds, start->quoted,
                plan->rate, plan->seconds, plan->hop, MELS,
                features_text(config->arena, plan, "rate", "hop", "mels"), plan->mean,
                plan->deviation);
}

static void write_data(const Plan *plan, Text *config)
{
    text_append(config,
                "[data]\n"
                "# A damaged file is reported and left out.\n"
                "train = AudioFolder(%s, sample_rate=rate, seconds=seconds, skip_bad=True)\n",
                plan->parts.train);
    if (plan->parts.valid)
        text_append(config, "valid = AudioFolder(%s, skip_bad=True)\n", plan->parts.valid);
    else
        text_append(config, "valid = 0.2 # the share of each class that it never trains on\n");
    starter_write_sampler(plan->sizes, config);
    text_append(config,
                "batch_size = %d\n"
                "# For validation and prediction; it travels with the model.\n"
                "transform = [log_mel, scaling]\n"
                "# Blanking a random band of pitch and one of time makes the network rely on "
                "neither.\n"
                "train_transform = [log_mel, scaling, FrequencyMasking(mels // 5), "
                "TimeMasking(%d)]\n\n",
                plan->batch_size, plan->columns / 8);
}

static void write_model(const Plan *plan, Text *config)
{
    text_append(config,
                "[inputs]\n"
                "sound = float32[batch, 1, mels, round(seconds * rate) // hop + 1]\n\n"
                "[Block(before, after)]\n"
                "conv = Conv2d(before, after, 3, padding=1, bias=False)\n"
                "norm = BatchNorm2d(after)\n"
                "relu = ReLU()\n\n"
                "[model]\n"
                "features = Sequential(\n"
                "    Block(1, width), MaxPool2d(2),\n"
                "    Block(width, 2 * width), MaxPool2d(2),\n"
                "    Block(2 * width, 4 * width), MaxPool2d(2),\n"
                "    Block(4 * width, 4 * width))\n"
                "dropout = Dropout(0.2)\n"
                "head    = Linear(4 * width * (mels // 8), len(data.classes))\n"
                "# The strongest response over time: pitch matters, but not when the sound comes.\n"
                "forward(sound) = head(dropout(features(sound).amax(3).flatten(1)))\n\n"
                "[train]\n"
                "loss      = CrossEntropyLoss(label_smoothing=0.1)\n"
                "optimizer = AdamW(lr=3e-3, weight_decay=0.05)\n"
                "scheduler = OneCycleLR(max_lr=3e-3, total_steps=total_steps)\n"
                "epochs    = %d # raise it if valid_loss is still falling at the end\n",
                plan->epochs);
}

static bool write_config(const Start *start, Text *config)
{
    Plan plan = {0};
    if (!parts_open(start, "AudioFolder", &audio_medium, &plan.parts) || !study(start, &plan))
        return false;
    write_args(start, &plan, config);
    write_data(&plan, config);
    write_model(&plan, config);
    return true;
}

const Starter sound_starter = {likeness, write_config};
