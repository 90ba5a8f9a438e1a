/* Reads a file and writes it again through lib/io, for formats.py.
 *
 *     formats_driver JOB INPUT [OUTPUT] */
#include "io/array/idx.h"
#include "io/array/npz.h"
#include "io/format.h"
#include "io/image/image.h"
#include "io/weights/safetensors.h"
#include "io/weights/torch.h"
#include "io/weights/weights.h"

typedef struct {
    Arena *arena;
    File input;
    const char *output;
    int channels;
    Error *error;
} Job;

static bool print_title(const Job *job)
{
    return puts(format_title(format_of(&job->input))) >= 0;
}

static bool copy_document(const Job *job)
{
    const Document *document = torch_read(job->arena, &job->input, CHECKSUMS_VERIFY, job->error);
    return document && torch_write(job->output, document, job->error);
}

static bool copy_array(const Job *job)
{
    Tensor tensor;
    return (is_npy(&job->input) ? npy_read : idx_read)(job->arena, &job->input, &tensor,
                                                       job->error) &&
           npy_write(job->output, &tensor, job->error);
}

static bool copy_weights(const Job *job)
{
    NamedTensors tensors;
    if (!weights_read(job->arena, &job->input, &tensors, job->error))
        return false;
    if (text_ends_with(job->output, ".npz"))
        return npz_write(job->output, &tensors, job->error);
    if (text_ends_with(job->output, ".safetensors"))
        return safetensors_write(job->output, &tensors, job->error);
    return torch_write(job->output, document_of_tensors(job->arena, &tensors), job->error);
}

static bool copy_image(const Job *job)
{
    Image image;
    if (!image_read(job->arena, &job->input, job->channels, &image, job->error))
        return false;
    int64_t sizes[] = {image.height, image.width, image.channels};
    Tensor pixels = tensor_wrap(DTYPE_UINT8, image.channels == 1 ? 2 : 3, sizes, image.pixels);
    return npy_write(job->output, &pixels, job->error);
}

static const struct {
    const char *name;
    bool (*run)(const Job *job);
    int channels;
} jobs[] = {
    {"title", print_title},    {"document", copy_document}, {"array", copy_array},
    {"weights", copy_weights}, {"L", copy_image, 1},        {"RGB", copy_image, 3},
    {"RGBA", copy_image, 4},
};

int main(int argc, char **argv)
{
    Error error = {0};
    Job job = {arena_new(), .output = argc > 3 ? argv[3] : "-", .error = &error};
    bool done = false;
    for (int i = 0; argc > 2 && i < COUNT_OF(jobs); i++) {
        job.channels = jobs[i].channels;
        if (text_equal(argv[1], jobs[i].name))
            done = file_read(job.arena, argv[2], &job.input, &error) && jobs[i].run(&job);
    }
    if (!done)
        fprintf(stderr, "%s\n", failed(&error) ? error.message : "usage: JOB INPUT [OUTPUT]");
    arena_free(job.arena);
    return !done;
}
