/* SciPy's sparse matrices. */
#include "fuzz/fuzz.h"

#include "fuzz/checksums.h"
#include "io/array/scipy.h"

static void sow(Job *job, Seeds *seeds)
{
    sow_files(job, seeds, "tests/data/sparse/{coo,csr,csc}.npz");
}

static void mend(Job *job, File *file)
{
    mend_zip(file);
}

static void take(Job *job, const File *file)
{
    SparseMatrix matrix;
    if (!fuzz_verdict(job, scipy_read(job->arena, file, &matrix, job->error)))
        return;
    exercise_tensor(&matrix.values);
    for (int axis = 0; axis < 2; axis++) {
        const int64_t *indices = matrix.indices[axis].data;
        for (int64_t i = 0; i < matrix.values.sizes[0]; i++)
            demand(indices[i] >= 0 && indices[i] < matrix.sizes[axis]);
    }
}

const FuzzTarget scipy_target = {
    "scipy",
    sow,
    mend,
    take,
    "calc a._nnz() a=%s",
    2000,
    (const char *const[]){"coo", "csr", "csc", "'<i8'", "'<i4'", "'<f4'", "()", "0,", NULL}};
