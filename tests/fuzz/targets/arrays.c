/* Arrays: .npy, .npz, IDX, CIFAR's batches, and gzip. */
#include "fuzz/fuzz.h"

#include "fuzz/checksums.h"
#include "io/archive/gzip.h"
#include "io/array/cifar.h"
#include "io/array/idx.h"
#include "io/array/npz.h"
#include "io/format.h"

static void sow(Job *job, Seeds *seeds)
{
    static const uint8_t binary_batch[1 + CIFAR_IMAGE_SIZE] = {9};
    File idx;
    sow_files(job, seeds, "tests/data/formats/*.gz");
    if (gzip_read(job->arena, &seeds->items[0], &idx, job->error))
        LIST_PUSH(job->arena, seeds, idx);
    sow_files(job, seeds, "tests/data/{formats/*.np[yz],images/test_batch}");
    LIST_PUSH(job->arena, seeds, (File){SUBJECT, binary_batch, sizeof binary_batch});
}

static void mend(Job *job, File *file)
{
    mend_zip(file);
}

static void read_batch(Job *job, const File *file)
{
    CifarBatch batch;
    if (!fuzz_verdict(job, cifar_read(job->arena, file, &batch, job->error)))
        return;
    for (int64_t i = 0; i < batch.count; i++) {
        demand(batch.labels[i] < CIFAR_CLASSES);
        exercise_tensor(&(Tensor){DTYPE_UINT8,
                                  1,
                                  {CIFAR_IMAGE_SIZE},
                                  {1},
                                  (void *)(batch.pixels + (size_t)i * batch.stride)});
    }
}

static void take(Job *job, const File *file)
{
    FileFormat format = format_of(file);
    Tensor tensor;
    NamedTensors tensors;
    if (format == FORMAT_NPZ || format == FORMAT_ZIP) {
        if (fuzz_verdict(job, npz_read(job->arena, file, ARRAY_ALIGNED, &tensors, job->error)))
            exercise_tensors(&tensors);
    } else if (format == FORMAT_NPY || format == FORMAT_IDX || format == FORMAT_GZIP) {
        if (fuzz_verdict(
                job, (is_npy(file) ? npy_read : idx_read)(job->arena, file, &tensor, job->error)))
            exercise_tensor(&tensor);
    } else {
        read_batch(job, file);
    }
}

const FuzzTarget arrays_target = {
    "arrays",
    sow,
    mend,
    take,
    "inspect %s",
    8000,
    (const char *const[]){"'<f2'", "'>f8'", "'|b1'", "'<u8'", "'>u4'", "'|O'", "'<c8'", "'<U3'",
                          "True", "()", "0, ", "1, 1, 1, ", "L", ".npy", "\x1f\x8b\x08", NULL}};
