/* Tests which checkpoints reach the disk, and when. */
#include "support/unit.h"

#include "base/path.h"
#include "io/torch.h"
#include "model/runs.h"
#include "train/saver.h"

#include <math.h>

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

static Saver resting_saver(void)
{
    RunFolder *folder = NEW(arena, RunFolder);
    *folder = (RunFolder){arena, scratch_path(".")};
    return (Saver){folder, .resting_until = INFINITY};
}

static void the_latest_of_each_role_waits_as_a_copy(void **state)
{
    Saver saver = resting_saver();
    assert_true(saver_offer(&saver, checkpoint_at(1), ROLE_LAST | ROLE_BEST, error));
    assert_true(saver_offer(&saver, checkpoint_at(2), ROLE_LAST, error));
    assert_true(saver_offer(&saver, checkpoint_at(3), ROLE_BEST, error));
    assert_true(saver_offer(&saver, checkpoint_at(4), ROLE_LAST, error));
    weight = NAN;
    assert_false(path_exists(scratch_path(RUN_LAST)));
    assert_true(saver_flush(&saver, error));
    assert_int_equal(saved_in(RUN_BEST), 3);
    assert_int_equal(saved_in(RUN_LAST), 4);
}

static void a_write_brings_what_waits_to_the_disk(void **state)
{
    Saver saver = resting_saver();
    assert_true(saver_offer(&saver, checkpoint_at(1), ROLE_LAST | ROLE_BEST, error));
    assert_true(saver_write(&saver, checkpoint_at(2), ROLE_LAST, error));
    assert_int_equal(saved_in(RUN_BEST), 1);
    assert_int_equal(saved_in(RUN_LAST), 2);
}

static void a_later_checkpoint_leaves_the_best_alone(void **state)
{
    Saver saver = resting_saver();
    assert_true(saver_write(&saver, checkpoint_at(1), ROLE_LAST | ROLE_BEST, error));
    saver.resting_until = 0;
    assert_true(saver_offer(&saver, checkpoint_at(2), ROLE_LAST, error));
    assert_int_equal(saved_in(RUN_BEST), 1);
    assert_int_equal(saved_in(RUN_LAST), 2);
}

static void what_waits_is_written_when_the_rest_is_over(void **state)
{
    Saver saver = resting_saver();
    assert_true(saver_offer(&saver, checkpoint_at(1), ROLE_LAST, error));
    assert_true(saver_poll(&saver, error));
    assert_true(!path_exists(scratch_path(RUN_LAST)) && saver.last_written_at == 0);
    saver.resting_until = 0;
    assert_true(saver_poll(&saver, error));
    assert_int_equal(saved_in(RUN_LAST), 1);
    assert_true(saver.last_written_at > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(the_latest_of_each_role_waits_as_a_copy),
        UNIT_TEST(a_write_brings_what_waits_to_the_disk),
        UNIT_TEST(a_later_checkpoint_leaves_the_best_alone),
        UNIT_TEST(what_waits_is_written_when_the_rest_is_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
