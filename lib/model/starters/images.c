/* The first config for a folder of images: a small residual network, sized to what is there. */
#include "data/folder/folder.h"
#include "model/starters/parts.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LOOKS = 96, GREY_SPREAD = 8, SMALLEST_SIDE = 4, LARGEST_SIDE = 64 };
enum { WANTED_STEPS = 1500, MOST_EPOCHS = 60, FEWEST_EPOCHS = 3, USUAL_EPOCHS = 15 };

/* What one core gets through in a second, roughly, and the time that a run may take on it. */
static const double MULTIPLIES_PER_SECOND = 1.5e10, PIXELS_PER_SECOND = 1.5e8, SECONDS = 480;

/* What the folder shows. Sizes and colours are those of some images spread over it. */
typedef struct {
    Parts parts;
    ClassSizes sizes;
    int seen, coloured;
    double short_sides[LOOKS], aspects[LOOKS]; /* sorted; an aspect is width / height */
    double area;                               /* the sum, as are the next two */
    double means[3], squares[3];
} Findings;

typedef struct {
    int height, width, channels;
    bool is_small;    /* the images are used at about their own size */
    bool is_assorted; /* in shape, so that they are cropped square */
    int features, stride, stages;
    int batch_size, epochs;
    double valid_fraction;
} Design;

static double likeness(const Start *start)
{
    return start->file ? 0 : folder_share(start->path, medium_named("image"));
}

/* ---- Looking ---- */

static bool check_not_masks(const Start *start, const Words *classes)
{
    static const char *const images[] = {"image", "images", "img", "imgs", NULL};
    static const char *const masks[] = {"annotations", "gt",    "label", "labels",
                                        "mask",        "masks", NULL};
    for (int i = 0; classes->count == 2 && i < 2; i++)
        if (name_is_among(classes->items[i], images) && name_is_among(classes->items[1 - i], masks))
            return fail(start->job->error,
                        "%s holds %s/ and %s/, which are not two classes; to segment, give a "
                        "model such as unet.ini the dataset Segmentation(images, masks)",
                        start->path, classes->items[i], classes->items[1 - i]);
    return true;
}

static void look_at(const Image *image, Findings *found)
{
    int64_t area = (int64_t)image->height * image->width, sums[3] = {0}, squares[3] = {0};
    bool coloured = false;
    for (const uint8_t *pixel = image->pixels; pixel < image->pixels + 3 * area; pixel += 3) {
        for (int channel = 0; channel < 3; channel++) {
            int64_t level = pixel[channel];
            sums[channel] += level;
            squares[channel] += level * level;
            coloured |= llabs(level - pixel[0]) > GREY_SPREAD;
        }
    }
    for (int channel = 0; channel < 3; channel++) {
        found->means[channel] += (double)sums[channel] / (double)area / UINT8_MAX;
        found->squares[channel] += (double)squares[channel] / (double)area / UINT8_MAX / UINT8_MAX;
    }
    found->coloured += coloured;
    found->area += (double)area;
    found->short_sides[found->seen] = fmin(image->height, image->width);
    found->aspects[found->seen++] = (double)image->width / image->height;
}

static int rising(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static bool look_at_some(const Start *start, Findings *found)
{
    int64_t count = found->parts.dataset->count, looks = min_i64(count, LOOKS);
    Error first = {0};
    for (int64_t i = 0; i < looks; i++) {
        Arena *arena = arena_new();
        const char *path = class_folder_path(arena, found->parts.dataset, i * count / looks);
        File file;
        Image image;
        Error fault = {0};
        if (file_read(arena, path, &file, &fault) && image_read(arena, &file, 3, &image, &fault))
            look_at(&image, found);
        first = i ? first : fault;
        arena_free(arena);
    }
    qsort(found->short_sides, (size_t)found->seen, sizeof(double), rising);
    qsort(found->aspects, (size_t)found->seen, sizeof(double), rising);
    return found->seen || fail(start->job->error, "%s", first.message);
}

/* ---- Choosing ---- */

static void choose_input(const Findings *found, Design *design)
{
    double side = found->short_sides[found->seen / 2], aspect = found->aspects[found->seen / 2];
    design->is_assorted =
        found->aspects[found->seen * 9 / 10] > 1.25 * found->aspects[found->seen / 10];
    aspect = design->is_assorted ? 1 : fmin(fmax(aspect, 0.25), 4);
    double stretch = fmax(aspect, 1 / aspect), largest = LARGEST_SIDE / sqrt(stretch);
    design->is_small = side <= largest;
    side = fmax(fmin(side, largest), SMALLEST_SIDE);
    int multiple = design->is_small ? 1 : 8;
    design->height = multiple * (int)lround(side * fmax(1 / aspect, 1) / multiple);
    design->width = multiple * (int)lround(side * fmax(aspect, 1) / multiple);
    design->channels = found->coloured ? 3 : 1;
}

/* Each stage halves the sides and doubles the channels, so all cost about the same; and a backward
 * pass costs two forward ones. */
static double seconds_per_image(const Findings *found, const Design *design)
{
    double positions = (double)design->height * design->width / design->stride / design->stride;
    double multiplies =
        3 * design->stages * 2 * 9 * positions * design->features * design->features;
    return multiplies / MULTIPLIES_PER_SECOND + found->area / found->seen / PIXELS_PER_SECOND;
}

static Design choose(const Findings *found)
{
    Design design = {0};
    choose_input(found, &design);
    int64_t count = found->parts.dataset->count;
    int side = (int)min_i64(design.height, design.width);
    design.stride = design.height * design.width > 48 * 48 ? 2 : 1;
    design.stages = design.stride == 2 ? 4 : side >= 16 ? 3 : side >= 8 ? 2 : 1;
    design.features = count >= 10000 && found->coloured ? 32 : 16;
    design.valid_fraction = count < 2000 ? 0.2 : 0.1;
    design.batch_size = count < 200 ? 8 : count < 1000 ? 16 : count < 10000 ? 32 : 64;
    double wanted = fmax((double)WANTED_STEPS * design.batch_size / (double)count, USUAL_EPOCHS);
    double afforded = SECONDS / seconds_per_image(found, &design) / (double)count;
    /* Few images need many passes, however long they take to decode. */
    double least = fmax(FEWEST_EPOCHS, wanted / 4);
    design.epochs = (int)fmin(fmax(fmin(wanted, afforded), least), MOST_EPOCHS);
    return design;
}

/* ---- Writing ---- */

static const char model[] =
    "# Two convolutions, whose result is added to what came in.\n"
    "[Block(inp, out, stride)]\n"
    "body = Sequential(\n"
    "    Conv2d(inp, out, 3, stride=stride, padding=1, bias=False), BatchNorm2d(out), ReLU(),\n"
    "    Conv2d(out, out, 3, padding=1, bias=False), BatchNorm2d(out))\n"
    "skip = Identity() if stride == 1 else\n"
    "    Sequential(Conv2d(inp, out, 1, stride=stride, bias=False), BatchNorm2d(out))\n"
    "forward(x) = F.relu(body(x) + skip(x))\n\n";

static void write_model(const Design *design, Text *config)
{
    text_append(config, "[inputs]\nimage = float32[batch, %d, size[0], size[1]]\n\n%s",
                design->channels, model);
    text_append(config,
                "[model]\n"
                "stem    = Sequential(Conv2d(%d, width, %d, stride=%d, padding=%d, bias=False),\n"
                "                     BatchNorm2d(width), ReLU())\n"
                "block1  = Block(width, width, 1)\n",
                design->channels, 2 * design->stride + 1, design->stride, design->stride);
    for (int stage = 1; stage < design->stages; stage++)
        text_append(config, "block%d  = Block(width * %d, width * %d, 2)\n", stage + 1,
                    1 << (stage - 1), 1 << stage);
    text_append(config,
                "pool    = AdaptiveAvgPool2d(1)\n"
                "flatten = Flatten()\n"
                "head    = Linear(width * %d, len(data.classes))\n\n",
                1 << (design->stages - 1));
}

static void write_args(const Start *start, const Findings *found, const Design *design,
                       Text *config)
{
    text_append(config,
                "# A small residual network for %" PRId64 " %s images in %d classes, of %" PRId64
                " to %" PRId64 " each.\n"
                "# The short side of a typical one is %g pixels.\n\n"
                "[args]\n"
                "root  = %s\n"
                "size  = [%d, %d] # what the model sees, high and wide%s\n"
                "width = %d # the first layer's channels; more can learn more, and take longer\n",
                found->parts.dataset->count, found->coloured ? "colour" : "grey",
                found->parts.schema.classes.count, found->sizes.fewest, found->sizes.most,
                found->short_sides[found->seen / 2], start->quoted, design->height, design->width,
                design->is_small ? "" : "; raise it if fine detail matters", design->features);
    Text means = {.arena = config->arena}, deviations = {.arena = config->arena};
    for (int channel = 0; channel < design->channels; channel++) {
        double mean = found->means[channel] / found->seen;
        double variance = found->squares[channel] / found->seen - mean * mean;
        text_append(&means, "%s%.2f", channel ? ", " : "", mean);
        text_append(&deviations, "%s%.2f", channel ? ", " : "", sqrt(fmax(variance, 1e-4)));
    }
    text_append(config, "mean  = [%s] # of the pixels, from 0 to 1\nstd   = [%s]\n\n", means.data,
                deviations.data);
}

/* A mirrored photo shows the same thing, but a mirrored letter, sign or scan may not. */
static bool may_mirror(const Findings *found)
{
    LIST_EACH (name, &found->parts.schema.classes)
        if (strlen(*name) == 1 || strcasestr(*name, "left") ||
            !(*name)[strspn(*name, "0123456789")])
            return false;
    return found->coloured;
}

static void write_transforms(const Findings *found, const Design *design, Text *config)
{
    double aspect = (double)design->width / design->height;
    const char *fit = design->is_assorted ? "Resize(min(size)), CenterCrop(size)" : "Resize(size)";
    text_append(config,
                "# For validation and prediction; it travels with the model.\n"
                "transform = [%s, Normalize(mean, std)]\n"
                "# Training sees each image a little differently every time.\n"
                "train_transform = [\n",
                fit);
    if (design->is_small)
        text_append(
            config,
            "    %s,\n    RandomCrop(size, padding=min(size) // 12, padding_mode=\"edge\"),\n",
            fit);
    else
        text_append(config, "    RandomResizedCrop(size, scale=(0.5, 1.0), ratio=(%.2f, %.2f)),\n",
                    aspect * 3 / 4, aspect * 4 / 3);
    text_append(config, "    %s\n    Normalize(mean, std)]\n\n",
                may_mirror(found)
                    ? "RandomHorizontalFlip(), # remove it if left and right matter"
                    : "# Add RandomHorizontalFlip() here if left and right do not matter.");
}

static void write_dataset(const char *key, const char *folder, Text *config)
{
    text_append(config, "%s = ImageFolder(%s, skip_bad=True)\n", key, folder);
}

static void write_training(const Findings *found, const Design *design, Text *config)
{
    text_append(config, "[data]\n# A damaged image is reported and left out.\n");
    write_dataset("train", found->parts.train, config);
    if (found->parts.valid)
        write_dataset("valid", found->parts.valid, config);
    else
        text_append(config, "valid = %g # the share of each class that it never trains on\n",
                    design->valid_fraction);
    starter_write_sampler(found->sizes, config);
    text_append(config, "batch_size = %d\n", design->batch_size);
    write_transforms(found, design, config);
    text_append(config,
                "[train]\n"
                "loss      = CrossEntropyLoss()\n"
                "optimizer = AdamW(weight_decay=0.05)\n"
                "scheduler = OneCycleLR(max_lr=0.005, total_steps=total_steps)\n"
                "epochs    = %d # raise it if valid_loss is still falling at the end\n",
                design->epochs);
}

static bool write_config(const Start *start, Text *config)
{
    Findings found = {0};
    if (!parts_open(start, "ImageFolder", medium_named("image"), &found.parts) ||
        !check_not_masks(start, &found.parts.schema.classes) || !look_at_some(start, &found))
        return false;
    found.sizes = starter_class_sizes(start->job->arena, found.parts.dataset,
                                      found.parts.schema.classes.count);
    Design design = choose(&found);
    write_args(start, &found, &design, config);
    write_model(&design, config);
    write_training(&found, &design, config);
    return true;
}

const Starter images_starter = {likeness, write_config};
