/* Picks the class of each pixel, and writes masks. */
#include "model/sinks/masks.h"

#include "base/path.h"
#include "io/image/png_write.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

bool score_map_read(Arena *arena, const Tensor *output, bool is_normalized, ScoreMap *map)
{
    const int64_t *sizes = output->sizes + output->rank - 2;
    int64_t area = sizes[0] * sizes[1], count = tensor_count(output);
    float *scores = NEW_ARRAY(arena, float, count), *highest = NEW_ARRAY(arena, float, area);
    dtype_convert(scores, DTYPE_FLOAT32, 1, output->data, output->dtype, 1, count);
    *map = (ScoreMap){output->rank == 3 ? output->sizes[0] : 1,
                      sizes[0],
                      sizes[1],
                      scores,
                      is_normalized ? 0.5f : 0,
                      NEW_ARRAY(arena, int32_t, area)};
    bool is_alone = map->planes == 1, is_sound = count > 0;
    for (int64_t i = 0; i < area; i++)
        highest[i] = is_alone ? map->bar : -INFINITY;
    for (int32_t plane = 0; plane < map->planes; plane++) {
        for (int64_t i = 0; i < area; i++) {
            float score = scores[plane * area + i];
            is_sound &= !isnan(score);
            map->winners[i] = score > highest[i] ? plane + is_alone : map->winners[i];
            highest[i] = score > highest[i] ? score : highest[i];
        }
    }
    return is_sound;
}

/* Where a pixel of the mask falls between two of the scores, along one axis. */
typedef struct {
    int64_t low, high;
    float weight; /* of the higher */
} Between;

static Between locate(int64_t pixel, int64_t pixels, int64_t scores)
{
    double place = fmax(((double)pixel + 0.5) * (double)scores / (double)pixels - 0.5, 0);
    int64_t low = (int64_t)place;
    return (Between){low, min_i64(low + 1, scores - 1), (float)(place - (double)low)};
}

static float blend(float low, float high, float weight)
{
    return weight == 0 ? low : (1 - weight) * low + weight * high;
}

/* The argmax of F.interpolate(scores, mode="bilinear") at one pixel. */
static int32_t winner_at(const ScoreMap *map, Between y, Between x)
{
    int64_t top = y.low * map->width, bottom = y.high * map->width;
    int32_t winner = map->winners[top + x.low];
    /* A class that wins at all four corners wins between them. */
    if (winner == map->winners[top + x.high] && winner == map->winners[bottom + x.low] &&
        winner == map->winners[bottom + x.high])
        return winner;
    float highest = -INFINITY;
    for (int32_t plane = 0; plane < map->planes; plane++) {
        const float *scores = map->scores + plane * map->height * map->width;
        float score =
            blend(blend(scores[top + x.low], scores[top + x.high], x.weight),
                  blend(scores[bottom + x.low], scores[bottom + x.high], x.weight), y.weight);
        winner = score > highest ? plane : winner;
        highest = fmaxf(score, highest);
    }
    return map->planes == 1 ? highest > map->bar : winner;
}

static bool draw(Arena *arena, const ScoreMap *map, Image *mask, Error *error)
{
    mask->pixels = arena_buffer(arena, (size_t)mask->height * (size_t)mask->width, error);
    Between *columns = NEW_ARRAY(arena, Between, mask->width);
    for (int x = 0; x < mask->width; x++)
        columns[x] = locate(x, mask->width, map->width);
    for (int64_t y = 0; mask->pixels && y < mask->height; y++) {
        Between row = locate(y, mask->height, map->height);
        for (int x = 0; x < mask->width; x++)
            mask->pixels[y * mask->width + x] = (uint8_t)winner_at(map, row, columns[x]);
    }
    return mask->pixels;
}

bool masks_start(Masks *masks, Job *job, const char *folder, int64_t classes)
{
    *masks = (Masks){job, folder, {.arena = job->arena}};
    if (classes > UINT8_MAX + 1)
        return fail_usage(job->error,
                          "a PNG cannot tell %" PRId64 " classes apart; write the scores with -o "
                          "FILE.npy",
                          classes);
    return path_make_folders(folder, job->error);
}

bool masks_spare(const char *folder, const char *input, Error *error)
{
    Arena *arena = arena_new();
    const char *place = path_absolute(arena, input);
    bool clashes = path_is_folder(input)
                       ? text_starts_with(text_format(arena, "%s/", path_absolute(arena, folder)),
                                          text_format(arena, "%s/", place))
                       : path_is_file(input) && (path_same(folder, path_folder(arena, input)) ||
                                                 path_same(folder, path_folder(arena, place)));
    arena_free(arena);
    return !clashes ||
           fail_usage(error, "masks in %s would be mixed up with %s; give -o a folder of their own",
                      folder, input);
}

/* Some file systems ignore letter case. */
static char *lower(Arena *arena, const char *name)
{
    char *copy = text_copy(arena, name);
    for (char *c = copy; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return copy;
}

/* The stem itself, or else the first of STEM-2, STEM-3, ... that is free. */
static const char *claim_name(Masks *masks, Arena *arena, const char *stem)
{
    const char *name = stem;
    int64_t *last = map_get(&masks->names, lower(arena, stem));
    while (map_get(&masks->names, lower(arena, name)))
        name = text_format(arena, "%s-%" PRId64, stem, ++*last);
    map_put(&masks->names, lower(arena, name),
            arena_copy(masks->names.arena, &(int64_t){1}, sizeof(int64_t)));
    return name;
}

bool masks_write(Masks *masks, Arena *arena, const ScoreMap *map, Record *record)
{
    Error *error = masks->job->error;
    const Origin *source = &record->source;
    bool has_name = source->path && !text_equal(source->path, "-");
    if (has_name && !masks_spare(masks->folder, source->path, error))
        return false;
    const char *stem =
        has_name ? path_stem(arena, source->path) : text_format(arena, "%" PRId64, record->row);
    record->file = path_join(arena, masks->folder,
                             text_format(arena, "%s.png", claim_name(masks, arena, stem)));
    Image mask = source->height ? (Image){source->height, source->width, 1}
                                : (Image){(int)map->height, (int)map->width, 1};
    return draw(arena, map, &mask, error) && png_write_indices(record->file, &mask, error);
}
