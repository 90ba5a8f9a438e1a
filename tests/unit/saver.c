/* Tests which checkpoints reach the disk, and when. */
#include "support/unit.h"

#include "base/path.h"
#include "io/weights/torch.h"
#include "model/runs.h"
#include "train/checkpoint/saver.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static float weight;

/* Two names for one live weight, as training would give. */
static const Document *checkpoint_at(float value)
{
    weight = value;
    Tensor tensor = tensor_wrap(DTYPE_FLOAT32, 1, (int64_t[]){1}, &weight);
    Document *checkpoint = document_new(arena, DOCUMENT_DICT);
    document_put(arena, checkpoint, "weight", document_tensor(arena, &tensor));
    document_put(arena, checkpoint, "tied", document_tensor(arena, &tensor));
    return checkpoint;
}

static int saved_in(const char *name)
{
    File file;
    assert_true(file_read(arena, scratch_path(name), &file, error));
    const Document *checkpoint = torch_read(arena, &file, CHECKSUMS_VERIFY, error);
    assert_no_error();
    const Tensor *saved = document_get(checkpoint, "weight", DOCUMENT_TENSOR)->tensor;
    assert_ptr_equal(saved->data, document_get(checkpoint, "tied", DOCUMENT_TENSOR)->tensor->data);
    return (int)tensor_get(saved, 0);
}

static Saver *new_saver(bool keeps_last)
{
    RunFolder *folder = NEW(arena, RunFolder);
    *folder = (RunFolder){arena, scratch_path(".")};
    return saver_new(arena, folder, keeps_last, NULL);
}

static void save(Saver *saver, float value, unsigned roles, Haste haste)
{
    assert_true(saver_save(saver, checkpoint_at(value), roles, haste, error));
    weight = NAN;
}

static void the_latest_of_each_role_is_written_from_a_copy(void **state)
{
    Saver *saver = new_saver(true);
    for (int i = 1; i <= 200; i++)
        save(saver, (float)i, i % 3 ? ROLE_LAST : ROLE_BEST, i % 7 ? SAVE_AT_LEISURE : SAVE_SOON);
    assert_true(saver_flush(saver, error));
    assert_int_equal(saved_in(RUN_BEST), 198);
    assert_int_equal(saved_in(RUN_LAST), 200);
}

static void an_urgent_save_brings_what_waits_to_the_disk(void **state)
{
    Saver *saver = new_saver(true);
    save(saver, 1, ROLE_LAST, SAVE_NOW);
    save(saver, 2, ROLE_LAST | ROLE_BEST, SAVE_AT_LEISURE);
    save(saver, 3, ROLE_LAST, SAVE_NOW);
    assert_int_equal(saved_in(RUN_BEST), 2);
    assert_int_equal(saved_in(RUN_LAST), 3);
}

static void what_waits_is_written_with_no_further_call(void **state)
{
    Saver *saver = new_saver(true);
    save(saver, 1, ROLE_BEST, SAVE_NOW);
    save(saver, 2, ROLE_LAST, SAVE_AT_LEISURE);
    while (!path_exists(scratch_path(RUN_LAST)))
        usleep(1000);
    assert_true(saver_flush(saver, error));
    assert_int_equal(saved_in(RUN_LAST), 2);
}

static void the_one_before_the_last_is_kept_unless_it_is_damaged(void **state)
{
    Saver *saver = new_saver(true);
    for (int i = 1; i <= 3; i++)
        save(saver, (float)i, ROLE_LAST, SAVE_NOW);
    assert_int_equal(saved_in(RUN_PREVIOUS), 2);
    save(new_saver(false), 4, ROLE_LAST, SAVE_NOW);
    assert_int_equal(saved_in(RUN_PREVIOUS), 2);
    assert_int_equal(saved_in(RUN_LAST), 4);
}

static void a_write_that_fails_in_the_background_is_reported(void **state)
{
    assert_true(path_make_folders(scratch_path(RUN_BEST), error));
    Saver *saver = new_saver(true);
    saver_save(saver, checkpoint_at(1), ROLE_LAST | ROLE_BEST, SAVE_SOON, &(Error){0});
    Error fault = {0};
    assert_false(saver_flush(saver, &fault));
    assert_non_null(strstr(fault.message, RUN_BEST));
    assert_false(saver_check(saver, &(Error){0}));
    assert_false(path_exists(scratch_path(RUN_LAST)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(the_latest_of_each_role_is_written_from_a_copy),
        UNIT_TEST(an_urgent_save_brings_what_waits_to_the_disk),
        UNIT_TEST(what_waits_is_written_with_no_further_call),
        UNIT_TEST(the_one_before_the_last_is_kept_unless_it_is_damaged),
        UNIT_TEST(a_write_that_fails_in_the_background_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
