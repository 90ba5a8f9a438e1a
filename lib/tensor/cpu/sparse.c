/* Checks a sparse matrix's entries, and sorts them by row unless they are so already. */
#include "tensor/cpu/sparse.h"

#include "tensor/ops.h"

#include <string.h>

size_t sparse_workspace(const Call *call)
{
    return sizeof(int64_t) * (size_t)(call->outputs->sizes[0] + 2 + call->inputs->sizes[0]);
}

/* Sets starts[i + 1] to where row i ends, supposing that the entries are in order. */
static bool survey(const Call *call, int64_t *starts, bool *is_sorted)
{
    const int64_t *rows = call->inputs[SPARSE_ROWS].data;
    const int64_t *columns = call->inputs[SPARSE_COLUMNS].data;
    int64_t height = call->outputs->sizes[0], width = call->inputs[SPARSE_DENSE].sizes[0];
    bool descends = false;
    for (int64_t i = 0, count = call->inputs->sizes[0], previous = 0; i < count; i++) {
        int64_t row = rows[i];
        if ((uint64_t)row >= (uint64_t)height)
            return fail_index(call->error, row, height);
        if ((uint64_t)columns[i] >= (uint64_t)width)
            return fail_index(call->error, columns[i], width);
        starts[row + 1] = i + 1;
        descends |= row < previous;
        previous = row;
    }
    for (int64_t i = 0; i < height; i++)
        starts[i + 1] = max_i64(starts[i + 1], starts[i]);
    *is_sorted = !descends;
    return true;
}

/* A counting sort, which keeps the order within a row. `starts` has height + 2 items. */
static void sort_by_row(const Call *call, int64_t *starts, int64_t *order)
{
    const int64_t *rows = call->inputs[SPARSE_ROWS].data;
    int64_t height = call->outputs->sizes[0], count = call->inputs->sizes[0];
    memset(starts, 0, sizeof(int64_t) * (size_t)(height + 2));
    for (int64_t i = 0; i < count; i++)
        starts[rows[i] + 2]++;
    for (int64_t i = 2; i < height + 2; i++)
        starts[i] += starts[i - 1];
    for (int64_t i = 0; i < count; i++)
        order[starts[rows[i] + 1]++] = i;
}

void sparse_run_rows(const Call *call, RangeTask *task)
{
    int64_t height = call->outputs->sizes[0], count = call->inputs->sizes[0];
    int64_t *starts = call->workspace, *order = starts + height + 2;
    bool is_sorted = false;
    memset(starts, 0, sizeof(int64_t) * (size_t)(height + 1));
    if (!survey(call, starts, &is_sorted))
        return;
    if (!is_sorted)
        sort_by_row(call, starts, order);
    pool_run_ranges(call->pool, height, (count / height + 1) * call->outputs->sizes[1], task,
                    &(SparseRows){call, starts, is_sorted ? NULL : order});
}
