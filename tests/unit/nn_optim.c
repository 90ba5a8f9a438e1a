/* Optimisers and schedules step as PyTorch's do, and resume from their state_dicts. */
#include "support/unit.h"
#include "support/vocabulary.h"

#include <math.h>

enum { STEPS = 6 };

/* Where PyTorch leaves the parameter [1, -2], and the learning rate, after the steps of descend. */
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
    Slot *slot = store_add(store, name, kind, DTYPE_FLOAT32, 1, (int64_t[]){2});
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
    optimizer_build(d.optimizer, g);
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
                unit_fail("%s gave %.8g, not %.8g", course->optimizer, parameter(&d, i),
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
    assert_true(scheduler_seek(d.scheduler, d.optimizer, 10, error));
    assert_false(scheduler_seek(d.scheduler, d.optimizer, 11, error));
    assert_error("ends after 10 steps");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(steps_agree_with_pytorch),
        UNIT_TEST(a_loaded_state_continues_bit_for_bit),
        UNIT_TEST(another_optimizers_state_is_refused),
        UNIT_TEST(a_schedule_keeps_the_groups_ratios),
        UNIT_TEST(one_cycle_cannot_outlast_its_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
