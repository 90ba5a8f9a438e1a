/* Lets an optimiser that searches find the loss as often as it likes. */
#include "train/stepper/stepper.h"

typedef struct {
    Stepper *stepper;
    bool (*add_batches)(void *context);
    void *context;
} Searcher;

/* The update only closes the tally, so its rate means nothing. */
static bool evaluate(void *context, double *loss)
{
    const Searcher *searcher = context;
    Stepper *stepper = searcher->stepper;
    Job *job = stepper->job;
    Tensor rate = tensor_wrap(DTYPE_FLOAT64, 1, &(int64_t){1}, &(double){0});
    if (!searcher->add_batches(searcher->context) ||
        !program_run(stepper->update, job->context, &rate, NULL, job->error) ||
        !tally_read(&stepper->tally, job->error))
        return false;
    *loss = stepper->tally.terms[0];
    return true;
}

bool stepper_search(Stepper *stepper, bool (*add_batches)(void *context), void *context)
{
    StepTally *tally = &stepper->tally;
    Error *error = stepper->job->error;
    if (!optimizer_searches(stepper->phase->optimizer) || !tally_read(tally, error) ||
        !tally->has_moved)
        return !failed(error);
    Arena *arena = arena_new();
    Searcher searcher = {stepper, add_batches, context};
    Tensor first;
    bool is_done = tensor_clone(arena, &tally->report->tensor, DTYPE_FLOAT64, &first, error) &&
                   optimizer_search(stepper->optimizer, tally->terms[0],
                                    (Closure){evaluate, &searcher}, error) &&
                   slot_copy(tally->report, &first, error);
    arena_free(arena);
    return is_done;
}
