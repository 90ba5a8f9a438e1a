/* Takes a sample through its transforms, and into a batch. */
#include "data/sample.h"

#include "base/splitmix.h"
#include "data/feed.h"

void sample_fail(Sample *sample, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail_with(sample->error, ERROR_FAILED, (Place){sample->name}, format, arguments);
    va_end(arguments);
}

double sample_uniform(Sample *sample)
{
    return (double)(splitmix_next(&sample->dice) >> 11) * 0x1p-53;
}

int64_t sample_between(Sample *sample, int64_t low, int64_t high)
{
    return low + (int64_t)(splitmix_next(&sample->dice) % (uint64_t)(high - low + 1));
}

int sample_channels(const Sample *sample)
{
    const Shape *shape = &sample->input->type.shape;
    Dim channels = shape->rank == 4 ? shape->dims[1] : dim_of(0);
    return dim_is(channels, 1) || dim_is(channels, 4) ? (int)channels.constant : 3;
}

Image *sample_image(Sample *sample, const Transform *wanted_by)
{
    if (!sample->image.pixels)
        fail_at(sample->error, wanted_by->place,
                "%s needs an image's pixels; put it before the transforms that give numbers",
                wanted_by->name);
    return failed(sample->error) ? NULL : &sample->image;
}

static void write_planes(const Image *image, DType dtype, void *target)
{
    int64_t plane = image_area(image);
    for (int channel = 0; channel < image->channels; channel++)
        pixels_convert((char *)target + channel * plane * dtype_size(dtype), dtype,
                       image->pixels + channel, image->channels, plane);
}

Tensor *sample_numbers(Sample *sample)
{
    const Image *image = &sample->image;
    int64_t sizes[] = {image->channels, image->height, image->width};
    if (image->pixels && !failed(sample->error) &&
        tensor_new(sample->arena, DTYPE_FLOAT32, 3, sizes, &sample->numbers, sample->error)) {
        write_planes(image, DTYPE_FLOAT32, sample->numbers.data);
        sample->image = (Image){0};
    }
    return failed(sample->error) ? NULL : &sample->numbers;
}

Region sample_read_ahead(const Sample *sample, int height, int width)
{
    const Transform *next = sample->ahead.count ? sample->ahead.items[0] : NULL;
    if (!next || !next->reads || height < 1 || width < 1)
        return (Region){0, 0, height, width};
    Sample rehearsal = *sample;
    return next->reads(next, &rehearsal, height, width);
}

Region sample_read_after(const Sample *sample, const Transform *current, int height, int width)
{
    /* One that another transform applies cannot know what follows it. */
    if (!sample->ahead.count || sample->ahead.items[0] != current)
        return (Region){0, 0, height, width};
    Sample later = *sample;
    later.ahead = (Transforms){sample->ahead.items + 1, sample->ahead.count - 1};
    return sample_read_ahead(&later, height, width);
}

void sample_transform(Sample *sample, const Transforms *transforms)
{
    for (int i = 0; i < transforms->count; i++) {
        const Transform *transform = transforms->items[i];
        sample->ahead = (Transforms){transforms->items + i, transforms->count - i};
        if (transform->apply && transform->mixes == (sample->batch != NULL) &&
            !failed(sample->error))
            transform->apply(transform, sample);
    }
    sample->ahead = (Transforms){0};
}

Tensor sample_form(const Sample *sample)
{
    const Image *image = &sample->image;
    const Type *type = &sample->input->type;
    int64_t sizes[MAX_RANK + 1] = {1, image->channels, image->height, image->width};
    int rank = image->pixels ? 4 : sample->numbers.rank + 1;
    for (int axis = 1; !image->pixels && axis < rank; axis++)
        sizes[axis] = sample->numbers.sizes[axis - 1];
    /* An input may leave out a lone channel, or take everything flat. */
    bool drops_channel = type->shape.rank == rank - 1 && sizes[1] == 1;
    Tensor form = tensor_wrap(type->dtype, rank - drops_channel, sizes + drops_channel, NULL);
    if (type->shape.rank == 2)
        form = tensor_wrap(type->dtype, 2, (int64_t[]){1, tensor_count(&form)}, NULL);
    return form;
}

bool sample_check(Sample *sample)
{
    if (failed(sample->error))
        return false;
    const Image *image = &sample->image;
    const Shape *shape = &sample->input->type.shape;
    Tensor form = sample_form(sample);
    if (feed_bind_sizes(&form, shape, 1, &(Bindings){0}))
        return true;
    Shape got = shape_of(form.rank - 1, form.sizes + 1);
    if (image->pixels)
        sample_fail(sample,
                    "it is %d pixels high and %d wide, but the model takes %s; add "
                    "Resize((height, width)) to transform in [data], or to --transform",
                    image->height, image->width, shape_text(sample->arena, shape));
    else
        sample_fail(sample, "it comes to %s, but the model takes %s; see transform in [data]",
                    shape_text(sample->arena, &got), shape_text(sample->arena, shape));
    return false;
}

void sample_write(const Sample *sample, void *row)
{
    DType dtype = sample->input->type.dtype;
    if (sample->image.pixels)
        write_planes(&sample->image, dtype, row);
    else
        dtype_convert(row, dtype, 1, sample->numbers.data, DTYPE_FLOAT32, 1,
                      tensor_count(&sample->numbers));
}
