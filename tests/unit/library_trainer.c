/* Trainers, through tch.h alone. */
#include "support/library.h"

#include "base/file.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* y = w x from w = 0. On x = 1, 2, 3, 4 and y = 2 x, the loss is 7.5 (w - 2)². */
static const char line[] = "[inputs]\nx = float32[batch, 1]\n"
                           "[model]\nw = Parameter(torch.zeros(1))\nforward(x) = w * x\n"
                           "[train]\nloss = MSELoss()\noptimizer = SGD(lr=0.01)\nsteps = 3\n";
static const float xs[] = {1, 2, 3, 4}, ys[] = {2, 4, 6, 8};
#define POINTS ((TchTensor[]){VIEW(TCH_FLOAT32, xs, 4, 1), VIEW(TCH_FLOAT32, ys, 4)})

/* It has all the state that a step can leave behind. */
static const char words[] = "[inputs]\nx = int64[batch]\n"
                            "[model]\ntable = Embedding(5, 8)\ndrop = Dropout(0.3)\n"
                            "head = Linear(8, 3)\n"
                            "[train]\noptimizer = AdamW(lr=0.1)\naccumulate = 2\nema = 0.5\n"
                            "scheduler = CosineAnnealingLR(total_steps)\nsteps = 6\n";
static const int64_t tokens[] = {0, 1, 2, 4};
static const int32_t labels[] = {2, 0, 1, 2};
#define WORDS(x, y) ((TchTensor[]){VIEW(TCH_INT64, x, 4), VIEW(TCH_INT32, y, 4)})

#define WITH(...) \
    (&(TchTrainerOptions){sizeof(TchTrainerOptions), (const char *[]){__VA_ARGS__, NULL}})

static double step(TchTrainer *trainer, const TchTensor *batch)
{
    assert_non_null(trainer);
    tch_trainer_step(trainer, batch, 2, &report);
    assert_done();
    return tch_trainer_progress(trainer)->loss;
}

/* It closes the model. */
static float answer_of(TchModel *model, TchTensor input)
{
    TchRunner *runner = runner_of(model);
    tch_model_close(model);
    return run_on(runner, input)[0];
}

static float weight_of(TchTrainer *trainer)
{
    return answer_of(tch_trainer_copy_model(trainer, &report), VIEW(TCH_FLOAT32, xs, 1, 1));
}

static void steps_follow_the_gradient_until_the_end(void **state)
{
    TchTrainer *trainer = trainer_of(line, POINTS, 2, NULL);
    assert_done();
    const TchProgress *progress = tch_trainer_progress(trainer);
    assert_true(progress->step == 0 && progress->total_steps == 3 && weight_of(trainer) == 0);
    assert_float_equal(step(trainer, POINTS), 30, 1e-5);
    TchModel *early = tch_trainer_copy_model(trainer, &report);
    assert_float_equal(step(trainer, POINTS), 7.5 * 1.7 * 1.7, 1e-5);
    assert_true(progress->step == 2 && progress->learning_rate == 0.01);
    assert_float_equal(weight_of(trainer), 0.555, 1e-6);
    assert_float_equal(answer_of(early, VIEW(TCH_FLOAT32, xs, 1, 1)), 0.3, 1e-6);

    TchTensor every_other[] = {VIEW(TCH_FLOAT32, xs, 2, 1), VIEW(TCH_FLOAT32, ys, 2)};
    every_other[0].strides = every_other[1].strides = (int64_t[]){2, 1};
    assert_float_equal(step(trainer, every_other), 5 * 1.445 * 1.445, 1e-5);
    tch_trainer_step(trainer, POINTS, 2, &report);
    assert_refused(TCH_INVALID, "the config's 3 steps have been taken");
}

static void unequal_parts_add_up_to_the_batch(void **state)
{
    TchTrainer *trainer = trainer_of(line, POINTS, 2, WITH("train.accumulate=2"));
    TchTensor three[] = {VIEW(TCH_FLOAT32, xs, 3, 1), VIEW(TCH_FLOAT32, ys, 3)};
    assert_float_equal(step(trainer, three), 4 * 14 / 3.0, 1e-5);
    assert_float_equal(weight_of(trainer), 0.04 * 14 / 3, 1e-6);
}

static void a_loss_may_take_no_target(void **state)
{
    TchTrainer *trainer =
        trainer_of(line, POINTS, 1, WITH("train.loss(output, x)=(output - 2 * x).square().mean()"));
    assert_done();
    tch_trainer_step(trainer, POINTS, 1, &report);
    assert_float_equal(weight_of(trainer), 0.3, 1e-6);
}

static void phases_run_in_order_on_one_batch(void **state)
{
    const char *phases =
        text_format(arena, "%s[train.first]\n[train.second]\noptimizer = SGD(lr=0.02)\n", line);
    TchTrainer *trainer = trainer_of(phases, POINTS, 2, NULL);
    assert_done();
    assert_float_equal(step(trainer, POINTS), 30 + 7.5 * 1.7 * 1.7, 1e-5);
    assert_float_equal(weight_of(trainer), 0.3 + 0.3 * 1.7, 1e-6);
}

static void epochs_have_the_length_that_is_given(void **state)
{
    TchTrainerOptions *options = WITH("train.epochs=2", "train.scheduler=StepLR(1, 0.5)");
    assert_null(trainer_of(line, POINTS, 2, options));
    assert_refused(TCH_INVALID, "set steps_per_epoch");
    options->steps_per_epoch = 2;
    TchTrainer *trainer = trainer_of(line, POINTS, 2, options);
    for (int i = 0; i < 4; i++) {
        step(trainer, POINTS);
        assert_true(tch_trainer_progress(trainer)->learning_rate == (i < 2 ? 0.01 : 0.005));
    }
    assert_int_equal(tch_trainer_progress(trainer)->total_steps, 4);
}

static void check_same_future(TchTrainer *one, TchTrainer *other)
{
    for (int i = 0; i < 3; i++)
        assert_true(step(one, WORDS(tokens, labels)) == step(other, WORDS(tokens, labels)));
    assert_true(answer_of(tch_trainer_copy_model(one, &report), VIEW(TCH_INT64, tokens, 1)) ==
                answer_of(tch_trainer_copy_model(other, &report), VIEW(TCH_INT64, tokens, 1)));
}

static void a_checkpoint_goes_on_bit_for_bit(void **state)
{
    const char *config = scratch_path("words.ini"), *saved = scratch_path("last.pt");
    TchTrainer *first = trainer_of(words, WORDS(tokens, labels), 2, NULL);
    tch_trainer_save_checkpoint(first, saved, &report);
    assert_refused(TCH_INVALID, "before the first step");
    step(first, WORDS(tokens, labels));
    step(first, WORDS(tokens, labels));
    assert_int_equal(tch_trainer_save_checkpoint(first, saved, &report), TCH_OK);

    assert_true(file_write(config, words, strlen(words), error));
    TchTrainerOptions options = {sizeof options, .device = getenv("TCH_TEST_DEVICE"),
                                 .checkpoint = saved};
    TchTrainer *second = tch_trainer_open(config, WORDS(tokens, labels), 2, &options, &report);
    assert_done();
    assert_int_equal(tch_trainer_progress(second)->step, 2);
    check_same_future(first, second);
    tch_trainer_close(second);
    assert_null(trainer_of(line, POINTS, 2, &options));
    assert_refused(TCH_FAILED, "cannot resume from");
}

static void what_is_saved_has_the_average(void **state)
{
    const char *bytecode = scratch_path("model.bin"), *checkpoint = scratch_path("last.pt");
    TchTrainer *trainer = trainer_of(line, POINTS, 2, WITH("train.ema=0.5"));
    assert_true(weight_of(trainer) == 0);
    step(trainer, POINTS);
    step(trainer, POINTS);
    assert_int_equal(tch_trainer_save_model(trainer, bytecode, &report), TCH_OK);
    assert_int_equal(tch_trainer_save_checkpoint(trainer, checkpoint, &report), TCH_OK);
    TchModelOptions options = {sizeof options, checkpoint};
    TchModel *models[] = {tch_trainer_copy_model(trainer, NULL),
                          tch_model_open(bytecode, NULL, NULL),
                          tch_model_open(checkpoint, NULL, NULL),
                          tch_model_open_memory(line, strlen(line), &options, NULL)};
    for (int i = 0; i < COUNT_OF(models); i++)
        assert_float_equal(answer_of(models[i], VIEW(TCH_FLOAT32, xs, 1, 1)), 0.4275, 1e-6);
    assert_float_equal(step(trainer, POINTS), 7.5 * 1.445 * 1.445, 1e-5);
    tch_trainer_save_model(trainer, scratch_path("absent/model.bin"), &report);
    assert_refused(TCH_FAILED, "absent/model.bin");
}

/* One weight is its row's largest, so rounding leaves it as it is. */
static void what_is_saved_has_the_adapters_even_when_rounded(void **state)
{
    static const char layer[] = "[inputs]\nx = float32[batch, 1]\n"
                                "[model]\nfc = Linear(1, 1, bias=False)\n"
                                "[train]\nloss = MSELoss()\noptimizer = SGD(lr=0.01)\nsteps = 3\n";
    const char *base = scratch_path("base.pt");
    TchTrainer *first = trainer_of(layer, POINTS, 2, NULL);
    step(first, POINTS);
    assert_int_equal(tch_trainer_save_checkpoint(first, base, &report), TCH_OK);
    const char *weights = text_format(arena, "train.weights=%s", base);
    const char *lora = "train.lora=LoRA('fc', rank=1, alpha=1)";
    TchTrainer *floats = trainer_of(layer, POINTS, 2, WITH(weights, lora));
    TchTrainer *bytes = trainer_of(layer, POINTS, 2, WITH(weights, lora, "train.quantize=int8"));
    step(floats, POINTS);
    step(bytes, POINTS);
    assert_true(weight_of(floats) > weight_of(first) + 0.01);
    assert_float_equal(weight_of(bytes), weight_of(floats), 1e-5);
}

static void a_bad_batch_leaves_no_trace(void **state)
{
    TchTrainer *spared = trainer_of(words, WORDS(tokens, labels), 2, NULL);
    TchTrainer *vexed = trainer_of(words, WORDS(tokens, labels), 2, NULL);
    step(spared, WORDS(tokens, labels));
    step(vexed, WORDS(tokens, labels));
    tch_trainer_step(vexed, WORDS(tokens, ((int32_t[]){0, 1, 3, 0})), 2, &report);
    assert_refused(TCH_INVALID, "row 3 has the label 3");
    tch_trainer_step(vexed, (TchTensor[]){VIEW(TCH_INT64, tokens, 4), VIEW(TCH_INT32, labels, 3)},
                     2, &report);
    assert_refused(TCH_INVALID, "'target' must be int32[4], like the example's, but is int32[3]");
    tch_trainer_step(vexed, POINTS, 2, &report);
    assert_refused(TCH_INVALID, "'x' must be int64[batch]");
    tch_trainer_step(vexed, POINTS, 1, &report);
    assert_refused(TCH_INVALID, "the example's 2 tensors, not 1");
    /* This one fails in its second part, after the first has been added. */
    tch_trainer_step(vexed, WORDS(((int64_t[]){3, 3, 0, 5}), labels), 2, &report);
    assert_refused(TCH_FAILED, "step 2");
    check_same_future(spared, vexed);
}

static void a_loss_that_is_not_finite_moves_nothing(void **state)
{
    TchTrainer *trainer = trainer_of(line, POINTS, 2, NULL);
    TchTensor *spoilt = POINTS;
    spoilt[1].data = (float[]){1, NAN, 1, 1};
    tch_trainer_step(trainer, spoilt, 2, &report);
    assert_refused(TCH_FAILED, "step 1: the loss is not finite");
    assert_float_equal(step(trainer, POINTS), 30, 1e-5);
    assert_int_equal(tch_trainer_progress(trainer)->step, 2);
}

static void what_cannot_be_trained_says_why(void **state)
{
    assert_null(trainer_of(line, POINTS, 1, NULL));
    assert_refused(TCH_INVALID, "the loss needs a target");
    assert_null(trainer_of(line, NULL, 0, NULL));
    assert_refused(TCH_INVALID, "the batch is empty");
    assert_null(trainer_of(words, POINTS, 2, NULL));
    assert_refused(TCH_INVALID, "input 'x' must be int64 but is float32");
    assert_null(trainer_of(line, (TchTensor[]){POINTS[0], POINTS[1], POINTS[1]}, 3, NULL));
    assert_refused(TCH_INVALID, "a batch has 3 tensors, but the model has 1 input");
    assert_null(
        trainer_of(line, POINTS, 2,
                   WITH("data.valid=Tensors('v.npz')", "train.scheduler=ReduceLROnPlateau()")));
    assert_refused(TCH_INVALID, "a trainer makes none");
    assert_null(tch_trainer_open(NULL, POINTS, 2, NULL, &report));
    assert_refused(TCH_INVALID, "the path is NULL");
    assert_int_equal(tch_trainer_step(NULL, POINTS, 2, NULL), TCH_INVALID);
    assert_null(tch_trainer_copy_model(NULL, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(steps_follow_the_gradient_until_the_end),
        UNIT_TEST(unequal_parts_add_up_to_the_batch),
        UNIT_TEST(a_loss_may_take_no_target),
        UNIT_TEST(phases_run_in_order_on_one_batch),
        UNIT_TEST(epochs_have_the_length_that_is_given),
        UNIT_TEST(a_checkpoint_goes_on_bit_for_bit),
        UNIT_TEST(what_is_saved_has_the_average),
        UNIT_TEST(what_is_saved_has_the_adapters_even_when_rounded),
        UNIT_TEST(a_bad_batch_leaves_no_trace),
        UNIT_TEST(a_loss_that_is_not_finite_moves_nothing),
        UNIT_TEST(what_cannot_be_trained_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
