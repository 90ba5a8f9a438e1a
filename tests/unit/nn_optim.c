/* Optimisers and schedules step as PyTorch's do, and resume from their state_dicts. */
#include "support/unit.h"
#include "support/vocabulary.h"

#include <math.h>

enum { STEPS = 6 };

/* Where PyTorch leaves the parameter [[1, -2]], and the learning rate, after the steps of descend.
 */
typedef struct {
    const char *optimizer, *scheduler;
    double parameter[2], lr;
} Course;

static const Course courses[] = {
    {"SGD(0.1)", NULL, {0.31331551, -1.0169196}, 0.1},
    {"SGD(0.1, 0.9, weight_decay=0.1)", NULL, {-1.1819717, 1.3272624}, 0.1},
    {"SGD(0.1, 0.9, dampening=0.5)", NULL, {-0.5858795, 0.43420005}, 0.1},
    {"SGD(0.1, 0.9, nesterov=True, maximize=True)", NULL, {5.9462066, -9.571682}, 0.1},
    {"Adam(0.1)", NULL, {0.43138847, -1.4397578}, 0.1},
    {"Adam(0.1, (0.5, 0.6), 0.1, 0.2, amsgrad=True)", NULL, {0.51830298, -1.5222998}, 0.1},
    {"Adam(0.1, weight_decay=0.5, decoupled_weight_decay=True)",
     NULL,
     {0.24006242, -0.98618817},
     0.1},
    {"AdamW(0.1)", NULL, {0.42697367, -1.4294102}, 0.1},
    {"AdamW(0.1, betas=(0.8, 0.5), amsgrad=True, maximize=True)",
     NULL,
     {1.5667439, -2.5353196},
     0.1},
    {"SGD(0.1)", "StepLR(2, 0.5)", {0.51017797, -1.2561413}, 0.0125},
    {"SGD(0.1)", "MultiStepLR([1, 4, 4])", {0.7612018, -1.6176314}, 0.0001},
    {"Adam(0.1)", "ExponentialLR(0.9)", {0.55150849, -1.557032}, 0.0531441},
    {"SGD(0.1)", "CosineAnnealingLR(4, 0.01)", {0.56047612, -1.3243176}, 0.055},
    {"SGD(1)", "OneCycleLR(0.1, 8)", {-0.42046803, 0.16080689}, 0.007664159383},
    {"AdamW(1)",
     "OneCycleLR(0.1, epochs=2, steps_per_epoch=5, three_phase=True)",
     {0.83000386, -1.8309051},
     0.002618172185},
    {"SGD(1, 0.5)",
     "OneCycleLR(0.1, 7, anneal_strategy='linear', cycle_momentum=False)",
     {0.29026625, -0.93316561},
     4e-07},
    {"SparseAdam(0.1, (0.8, 0.9), 0.1)", NULL, {0.49545258, -1.4838976}, 0.1},
    {"Adamax(0.1, weight_decay=0.1)", NULL, {0.52928418, -1.5380224}, 0.1},
    {"NAdam(0.1, weight_decay=0.1)", NULL, {0.60867631, -1.6261413}, 0.1},
    {"RAdam(0.1, (0.5, 0.99), decoupled_weight_decay=True, weight_decay=0.1)",
     NULL,
     {0.26302058, -0.85337347},
     0.1},
    {"RMSprop(0.1, 0.9, momentum=0.5, centered=True)", NULL, {-0.58736587, -0.37508678}, 0.1},
    {"RMSprop(centered=True)", NULL, {0.70254457, -1.7198719}, 0.01},
    {"Adagrad(0.5, 0.1, initial_accumulator_value=2)", NULL, {0.042519398, -0.96803969}, 0.5},
    {"Adadelta(eps=1e-2)", NULL, {-0.14760678, -0.87198079}, 1},
    {"ASGD(0.1, 0.3, t0=2)", "ExponentialLR(0.9)", {0.31535953, -0.93542182}, 0.0531441},
    {"Rprop(0.5)", NULL, {-1.6120001, 1.1160002}, 0.5},
    {"Adafactor(0.1, weight_decay=0.1)", NULL, {0.37254387, -1.3512164}, 0.1},
    {"Muon(0.1)", NULL, {0.71941721, -1.5493063}, 0.1},
    {"SGD(0.1)", "LambdaLR(lambda step: 1 / (step + 1))", {0.63124079, -1.4334091}, 0.01428571429},
    {"SGD(0.1)",
     "MultiplicativeLR(lambda step: 1 - step / 20)",
     {0.42169699, -1.1438433},
     0.0305235},
    {"SGD(0.1)", "ConstantLR(0.5, 4)", {0.54923779, -1.3763024}, 0.1},
    {"SGD(0.1)", "LinearLR(0.1, 0.8, 4)", {0.66982281, -1.5566732}, 0.08},
    {"SGD(0.1)", "PolynomialLR(8, 2)", {0.5520758, -1.3154128}, 0.00625},
    {"SGD(0.1)", "CosineAnnealingWarmRestarts(2, 3, 0.01)", {0.41472402, -1.1490387}, 0.0325},
    {"SGD(0.1)", "CyclicLR(0.01, 0.1, 2, mode='triangular2')", {-0.028855907, -0.42974401}, 0.055},
    {"SGD(0.1)", "SWALR(0.02, 4)", {0.53901494, -1.2948229}, 0.02},
    {"SGD(0.1)",
     "SequentialLR([LinearLR(), CosineAnnealingLR(6)], [2])",
     {0.53007913, -1.3325855},
     0.025},
    {"SGD(0.1)",
     "ChainedScheduler([ConstantLR(), StepLR(2, 0.8)])",
     {0.74690181, -1.6415607},
     0.0512},
};

typedef struct {
    Workbench bench;
    Trainable members[2]; /* the second has no gradient */
    Optimizer *optimizer;
    const Scheduler *scheduler;
    Program *program;
} Descent;

static Slot *new_pair(Store *store, const char *name, SlotKind kind)
{
    Slot *slot = store_add(store, name, kind, DTYPE_FLOAT32, 2, (int64_t[]){1, 2});
    assert_true(slot_prepare_write(slot, error));
    tensor_set(&slot->tensor, 0, 1);
    tensor_set(&slot->tensor, 1, -2);
    return slot;
}

static const OptimizerSpec *spec_of(Interpreter *in, const char *source)
{
    return object_as_optimizer(in, interpreter_evaluate_text(in, "test", source), "it");
}

static const Scheduler *scheduler_of(Interpreter *in, const char *source)
{
    return object_as_scheduler(in, interpreter_evaluate_text(in, "test", source), "it");
}

static Descent descent_new(const Course *course)
{
    Descent d = {workbench_new()};
    Store *store = d.bench.store;
    d.members[0].parameter = new_pair(store, "weight", SLOT_PARAMETER);
    d.members[0].gradient = new_pair(store, "weight.grad", SLOT_STATE);
    d.members[1].parameter = new_pair(store, "unused", SLOT_PARAMETER);
    ParameterGroup group = {spec_of(d.bench.in, course->optimizer), 2, d.members};
    d.scheduler = course->scheduler ? scheduler_of(d.bench.in, course->scheduler) : NULL;
    assert_no_error();
    d.optimizer = optimizer_new(arena, store, 1, &group);
    if (d.scheduler)
        scheduler_start(d.scheduler, d.optimizer, error);
    Graph *g = graph_new(arena, error);
    optimizer_build(d.optimizer, g, NULL);
    assert_no_error();
    d.program = program_compile(arena, d.bench.context, g, WEIGHTS_CHANGING, error);
    assert_no_error();
    return d;
}

static double parameter(const Descent *d, int index)
{
    return tensor_get(&d->members[0].parameter->tensor, index);
}

static void descend(const Descent *d, int first, int end)
{
    for (int step = first; step < end; step++) {
        for (int i = 0; i < 2; i++)
            tensor_set(&d->members[0].gradient->tensor, i,
                       parameter(d, i) * (STEPS - step) * 0.25 + (i ? -0.25 : 0.5));
        program_run(d->program, d->bench.context, optimizer_advance(d->optimizer), NULL, error);
        if (d->scheduler)
            scheduler_seek(d->scheduler, d->optimizer, step + 1, error);
        assert_no_error();
    }
}

static void steps_agree_with_pytorch(void **state)
{
    for (const Course *course = courses; course < courses + COUNT_OF(courses); course++) {
        Descent d = descent_new(course);
        descend(&d, 0, STEPS);
        for (int i = 0; i < 2; i++)
            if (!(fabs(parameter(&d, i) - course->parameter[i]) <=
                  2e-6 * fmax(fabs(course->parameter[i]), 1)))
                unit_fail("%s with %s gave %.8g, not %.8g", course->optimizer,
                          course->scheduler ? course->scheduler : "no scheduler", parameter(&d, i),
                          course->parameter[i]);
        assert_true(fabs(optimizer_lr(d.optimizer) - course->lr) < 1e-10);
        assert_true(tensor_get(&d.members[1].parameter->tensor, 1) == -2);
    }
}

static void a_loaded_state_continues_bit_for_bit(void **state)
{
    for (const Course *course = courses; course < courses + COUNT_OF(courses); course++) {
        for (int pause = 0; pause <= 3; pause += 3) {
            Descent whole = descent_new(course), first = descent_new(course);
            Descent second = descent_new(course);
            descend(&whole, 0, STEPS);
            descend(&first, 0, pause);
            slot_fill(second.members[0].parameter, &first.members[0].parameter->tensor, error);
            optimizer_load(second.optimizer, optimizer_save(arena, first.optimizer), error);
            if (second.scheduler)
                scheduler_seek(second.scheduler, second.optimizer, pause, error);
            descend(&second, pause, STEPS);
            for (int i = 0; i < 2; i++)
                assert_true(parameter(&second, i) == parameter(&whole, i));
        }
    }
}

static void another_optimizers_state_is_refused(void **state)
{
    Descent sgd = descent_new(&(Course){"SGD(0.1, 0.9)"}), adam = descent_new(&(Course){"Adam()"});
    descend(&sgd, 0, 1);
    assert_false(optimizer_load(adam.optimizer, optimizer_save(arena, sgd.optimizer), error));
    assert_error("no exp_avg that fits weight");
    assert_false(optimizer_load(adam.optimizer, document_int(arena, 1), error));
    assert_error("has no \"state\"");
}

static void a_schedule_keeps_the_groups_ratios(void **state)
{
    Workbench bench = workbench_new();
    ParameterGroup groups[] = {{spec_of(bench.in, "SGD(0.4)")}, {spec_of(bench.in, "SGD(0.1)")}};
    Optimizer *optimizer = optimizer_new(arena, bench.store, COUNT_OF(groups), groups);
    const Scheduler *scheduler = scheduler_of(bench.in, "OneCycleLR(2, 10)");
    assert_true(scheduler_start(scheduler, optimizer, error));
    assert_true(scheduler_seek(scheduler, optimizer, 2, error));
    const Document *saved =
        document_get(optimizer_save(arena, optimizer), "param_groups", DOCUMENT_LIST);
    assert_float_equal(document_get(saved->items.items[0], "lr", DOCUMENT_FLOAT)->real, 2, 1e-9);
    assert_float_equal(document_get(saved->items.items[1], "lr", DOCUMENT_FLOAT)->real, 0.5, 1e-9);
}

static void one_cycle_cannot_outlast_its_steps(void **state)
{
    Descent d = descent_new(&(Course){"SGD()", "OneCycleLR(0.1, 10)"});
    assert_true(scheduler_moves_each_step(d.scheduler));
    assert_false(scheduler_check(d.scheduler, d.optimizer, 1000, error));
    assert_error("ends after 10 steps");
    assert_true(scheduler_seek(d.scheduler, d.optimizer, 10, error));
    assert_false(scheduler_seek(d.scheduler, d.optimizer, 11, error));
    assert_error("ends after 10 steps");
}

static void a_schedule_can_go_back(void **state)
{
    Descent d = descent_new(&(Course){"SGD(1)", "ExponentialLR(0.5)"});
    assert_true(scheduler_seek(d.scheduler, d.optimizer, 5, error));
    assert_true(scheduler_seek(d.scheduler, d.optimizer, 2, error));
    assert_true(optimizer_lr(d.optimizer) == 0.25);
}

static void a_lambda_is_bounded_by_the_call_and_not_by_the_run(void **state)
{
    Descent d = descent_new(
        &(Course){"SGD(1)", "LambdaLR(lambda n, ones=[1] * 10000: sum(ones) / (n + 1))"});
    assert_true(scheduler_seek(d.scheduler, d.optimizer, 1999, error));
    assert_true(optimizer_lr(d.optimizer) == 5);
}

static void a_lambda_that_fails_stops_the_schedule(void **state)
{
    Descent d = descent_new(&(Course){"SGD(1)", "LambdaLR(lambda n: 1 if n < 3 else 'half')"});
    assert_false(scheduler_seek(d.scheduler, d.optimizer, 5, error));
    assert_error("the result of lr_lambda must be a number");
}

/* Each value is observed by a new optimiser that has loaded the state of the one before. */
static void a_plateau_lowers_the_rate_as_in_pytorch(void **state)
{
    enum { COUNT = 12 };
    static const struct {
        const char *scheduler;
        double values[COUNT], lrs[COUNT];
    } plateaus[] = {
        {"ReduceLROnPlateau(factor=0.5, patience=1, threshold=0.1, cooldown=1, min_lr=0.2)",
         {10, 9.5, 9.2, 9.1, 9.3, 9.4, 5, 6, 7, 8, 9, 9},
         {1, 1, 0.5, 0.5, 0.5, 0.25, 0.25, 0.25, 0.2, 0.2, 0.2, 0.2}},
        {"ReduceLROnPlateau('max', 0.5, 0, 1, 'abs', eps=0.1)",
         {1, 3, 3.5, 5, 4, 7, 7, 7, 7, 9, 1, 1},
         {1, 1, 0.5, 0.5, 0.25, 0.25, 0.125, 0.125, 0.125, 0.125, 0.125, 0.125}},
    };
    for (int i = 0; i < COUNT_OF(plateaus); i++) {
        const Document *saved = NULL;
        for (int j = 0; j < COUNT; j++) {
            Descent d = descent_new(&(Course){"SGD(1)", plateaus[i].scheduler});
            assert_true(scheduler_observes(d.scheduler));
            assert_true(scheduler_load(d.scheduler, d.optimizer, saved, error));
            assert_true(scheduler_seek(d.scheduler, d.optimizer, j, error));
            scheduler_observe(d.scheduler, d.optimizer, plateaus[i].values[j]);
            assert_true(optimizer_lr(d.optimizer) == plateaus[i].lrs[j]);
            saved = scheduler_save(arena, d.scheduler, d.optimizer);
        }
    }
}

static const OptimizerSpec *changed(Interpreter *in, const OptimizerSpec *spec, const char *changes)
{
    return optimizer_spec_with(in, spec, interpreter_evaluate_text(in, "test", changes), "a group");
}

static void a_group_replaces_some_options_and_keeps_the_rest(void **state)
{
    Workbench bench = workbench_new();
    const OptimizerSpec *base = spec_of(bench.in, "AdamW(0.5, eps=0.25)");
    ParameterGroup groups[] = {
        {base}, {changed(bench.in, changed(bench.in, base, "{'lr': 2}"), "{'weight_decay': 0}")}};
    assert_no_error();
    Optimizer *optimizer = optimizer_new(arena, bench.store, COUNT_OF(groups), groups);
    const Document *saved =
        document_get(optimizer_save(arena, optimizer), "param_groups", DOCUMENT_LIST);
    static const char *const names[] = {"lr", "eps", "weight_decay"};
    static const double expected[][3] = {{0.5, 0.25, 0.01}, {2, 0.25, 0}};
    for (int i = 0; i < COUNT_OF(groups); i++)
        for (int j = 0; j < COUNT_OF(names); j++)
            assert_true(document_get(saved->items.items[i], names[j], DOCUMENT_FLOAT)->real ==
                        expected[i][j]);

    assert_null(changed(bench.in, base, "{'weight_decy': 0}"));
    assert_error("AdamW has no option 'weight_decy'; did you mean 'weight_decay'?");
    assert_null(changed(bench.in, base, "{'lr': -1}"));
    assert_error("lr must be a finite number of at least 0");
    assert_null(changed(bench.in, base, "0.1"));
    assert_error("a group must be a dict of options");
}

static void bad_options_are_refused_by_name(void **state)
{
    static const char *const refusals[][2] = {
        {"NAdam(betas=(0.9, 1))", "betas must be at least 0 and less than 1"},
        {"Adadelta(rho=2)", "rho must be from 0 to 1"},
        {"Adafactor(eps=1e-3)", "must be a list or a tuple"},
        {"Rprop(etas=(1.2, 0.5))", "etas must be"},
        {"LBFGS(history_size=0)", "history_size must be from 1"},
        {"Muon(ns_coefficients=(1, 2))", "ns_coefficients must be three numbers"},
        {"Muon(adjust_lr_fn='other')", "'adjust_lr_fn' of Muon must be"},
        {"LambdaLR(0.5)", "lr_lambda must be one function"},
        {"LinearLR(0)", "start_factor must be greater than 0"},
        {"SequentialLR([LinearLR(), ConstantLR()], [])", "one milestone between"},
        {"SequentialLR([LinearLR(), ConstantLR()], [0])", "at least 1, and in order"},
        {"ChainedScheduler([ReduceLROnPlateau()])", "cannot be a part"},
        {"ChainedScheduler([SGD()])", "must be a scheduler"},
        {"ReduceLROnPlateau(factor=1)", "factor must be at least 0 and less than 1"},
    };
    for (int i = 0; i < COUNT_OF(refusals); i++) {
        interpreter_evaluate_text(workbench_new().in, "test", refusals[i][0]);
        assert_error(refusals[i][1]);
    }
}

static void what_an_optimizer_cannot_do_is_refused(void **state)
{
    Workbench bench = workbench_new();
    Slot *bias = store_add(bench.store, "bias", SLOT_PARAMETER, DTYPE_FLOAT32, 1, (int64_t[]){2});
    ParameterGroup muon = {spec_of(bench.in, "Muon()"), 1, &(Trainable){bias, bias}};
    optimizer_build(optimizer_new(arena, bench.store, 1, &muon), graph_new(arena, error), NULL);
    assert_error("Muon trains only matrices, but bias is [2]");

    Descent d = descent_new(&(Course){"Adagrad()"});
    assert_false(scheduler_start(scheduler_of(d.bench.in, "CyclicLR(0.1, 1)"), d.optimizer, error));
    assert_error("no momentum to cycle");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(steps_agree_with_pytorch),
        UNIT_TEST(a_loaded_state_continues_bit_for_bit),
        UNIT_TEST(another_optimizers_state_is_refused),
        UNIT_TEST(a_schedule_keeps_the_groups_ratios),
        UNIT_TEST(one_cycle_cannot_outlast_its_steps),
        UNIT_TEST(a_schedule_can_go_back),
        UNIT_TEST(a_lambda_is_bounded_by_the_call_and_not_by_the_run),
        UNIT_TEST(a_lambda_that_fails_stops_the_schedule),
        UNIT_TEST(a_plateau_lowers_the_rate_as_in_pytorch),
        UNIT_TEST(a_group_replaces_some_options_and_keeps_the_rest),
        UNIT_TEST(bad_options_are_refused_by_name),
        UNIT_TEST(what_an_optimizer_cannot_do_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
