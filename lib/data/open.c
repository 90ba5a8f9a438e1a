/* Opens the datasets that [data] names, and learns the schema from the first. */
#include "data/loader/decode.h"
#include "data/loader/order.h"
#include "data/settings.h"

static Opening opening_for(DataSettings *settings, const Inputs *inputs)
{
    return (Opening){settings->arena,
                     settings->error,
                     settings->listener,
                     settings->pool,
                     inputs,
                     &settings->schema,
                     .seed = settings->batching.seed,
                     .loss = settings->loss,
                     .wants_no_target = settings->wants_no_target,
                     .lent = settings->lent};
}

static Dataset *open_spec(const DataSettings *settings, const DatasetSpec *spec,
                          const Opening *opening)
{
    LIST_EACH (path, &spec->named)
        fence_check_data(settings->fence, *path, settings->error);
    return failed(settings->error) ? NULL : spec->open(spec, opening);
}

static Dataset *open_whole(DataSettings *settings, const Inputs *inputs)
{
    if (settings->stage == WHOLE_CLOSED && settings->train && !failed(settings->error)) {
        Opening opening = opening_for(settings, inputs);
        opening.learns = settings->has_taught = !settings->is_learnt;
        opening.valid_fraction = settings->valid_fraction;
        settings->whole = open_spec(settings, settings->train, &opening);
        settings->stage = WHOLE_OPEN;
        settings->is_learnt = true;
    }
    return settings->whole;
}

void data_borrow(DataSettings *settings, const Schema *schema)
{
    if (settings->lent || !schema->vocab)
        return;
    settings->lent = schema;
    if (settings->has_taught && settings->schema.medium == schema->medium) {
        settings->stage = WHOLE_CLOSED;
        settings->is_learnt = settings->has_taught = false;
    }
}

static void tell_notice(const DataSettings *settings, Dataset *dataset)
{
    if (!dataset || !dataset->notice || !settings->listener)
        return;
    settings->listener(dataset->notice);
    dataset->notice = NULL;
}

const Schema *data_schema(DataSettings *settings)
{
    Inputs outlines;
    if (!settings->is_learnt && settings->train && settings->train->teaches &&
        interpreter_input_outlines(settings->in, &outlines))
        open_whole(settings, &outlines);
    return &settings->schema;
}

static Dataset *prepare(DataSettings *settings, Dataset *dataset, const Transforms *transforms,
                        const Inputs *inputs)
{
    if (!dataset)
        return NULL;
    tell_notice(settings, dataset);
    dataset->transforms = *transforms;
    dataset->listener = settings->listener;
    return decode_prepare(settings->arena, dataset, inputs, settings->error) ? dataset : NULL;
}

Dataset *data_open_other(DataSettings *settings, const DatasetSpec *spec, const Inputs *inputs)
{
    data_schema(settings);
    Opening opening = opening_for(settings, inputs);
    opening.follows_training = settings->is_learnt || settings->train;
    return prepare(settings, open_spec(settings, spec, &opening), &settings->transforms, inputs);
}

bool data_open(DataSettings *settings, const Inputs *inputs, Dataset **train, Dataset **valid)
{
    Arena *arena = settings->arena;
    bool splits = settings->valid_fraction > 0;
    Dataset *whole = train || splits ? open_whole(settings, inputs) : NULL;
    tell_notice(settings, whole);
    Dataset *kept = whole ? arena_copy(arena, whole, sizeof *whole) : NULL;
    *valid = NULL;
    if (splits && kept) {
        *valid = NEW(arena, Dataset);
        order_split(arena, kept, settings->valid_fraction, settings->batching.seed, *valid,
                    settings->error);
        prepare(settings, *valid, &settings->transforms, inputs);
    } else if (settings->valid) {
        *valid = data_open_other(settings, settings->valid, inputs);
    }
    if (train)
        *train = prepare(settings, kept, &settings->train_transforms, inputs);
    if (failed(settings->error))
        *valid = NULL;
    return !failed(settings->error);
}
