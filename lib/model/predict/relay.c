/* Carries predictions from each rank to rank 0. */
#include "model/predict/relay.h"

struct Relay {
    Job *job;
    RelaySettings settings;
    int turn;        /* in this round, and so the rank whose it is */
    int64_t samples; /* of every turn so far */
    Text letter;     /* its arena is cleared after each round */
};

Relay *relay_new(Job *job, RelaySettings settings)
{
    Relay relay = {job, settings};
    if (!job->team)
        return NULL;
    relay.letter.arena = arena_adopt(job->arena, arena_new());
    return arena_copy(job->arena, &relay, sizeof relay);
}

bool relay_is_own_turn(const Relay *relay)
{
    return relay->turn == relay->job->team->rank;
}

/* A pointer that comes in a letter tells only whether there is anything. */
void relay_note(Relay *relay, const Predictions *predictions)
{
    Text *letter = &relay->letter;
    letter_put(letter, predictions, sizeof *predictions);
    letter_put_text(letter, predictions->problem);
    for (int i = 0; predictions->outputs && i < relay->settings.outputs; i++)
        letter_put_tensor(letter, &predictions->outputs[i]);
    for (int64_t i = 0; predictions->sources && i < predictions->count; i++) {
        const Origin *source = &predictions->sources[i];
        letter_put(letter, source, sizeof *source);
        letter_put_text(letter, source->path);
        for (int cell = 0; source->cells && cell < relay->settings.cells; cell++)
            letter_put_text(letter, source->cells[cell]);
    }
}

static Origin take_origin(const Relay *relay, Letter *letter)
{
    Origin source = *(const Origin *)letter_take(letter, sizeof source);
    source.path = letter_take_text(letter);
    const char **cells = NEW_ARRAY(relay->letter.arena, const char *, relay->settings.cells);
    for (int cell = 0; source.cells && cell < relay->settings.cells; cell++)
        cells[cell] = letter_take_text(letter);
    source.cells = source.cells ? cells : NULL;
    return source;
}

static Predictions take_predictions(const Relay *relay, Letter *letter)
{
    Arena *arena = relay->letter.arena;
    Predictions predictions = *(const Predictions *)letter_take(letter, sizeof predictions);
    predictions.problem = letter_take_text(letter);
    if (predictions.outputs) {
        Tensor *outputs = NEW_ARRAY(arena, Tensor, relay->settings.outputs);
        for (int i = 0; i < relay->settings.outputs; i++)
            outputs[i] = letter_take_tensor(letter);
        predictions.outputs = outputs;
    }
    if (predictions.sources) {
        Origin *sources = NEW_ARRAY(arena, Origin, predictions.count);
        for (int64_t i = 0; i < predictions.count; i++)
            sources[i] = take_origin(relay, letter);
        predictions.sources = sources;
    }
    return predictions;
}

static bool end_round(Relay *relay, bool has_failed)
{
    Team *team = relay->job->team;
    Error *error = relay->job->error;
    Arena *arena = relay->letter.arena;
    int64_t failures = has_failed;
    if (!team_sum(team, &failures, 1, error) || (failures && failures < team->size))
        return false;
    team_agree(team, (uint64_t)relay->samples, "inputs", "give each the same files", error);
    Letter *letters = team_exchange(team, arena, &relay->letter, error);
    bool is_going = letters;
    for (int rank = 0; is_going && team->rank == 0 && rank < team->size; rank++)
        while (is_going && letters[rank].next < letters[rank].end)
            is_going = relay->settings.listener(relay->settings.context,
                                                take_predictions(relay, &letters[rank]));
    arena_clear(arena);
    relay->letter = (Text){.arena = arena};
    relay->turn = 0;
    return is_going;
}

bool relay_end_turn(Relay *relay, int64_t samples)
{
    relay->samples += samples;
    return ++relay->turn < relay->job->team->size || end_round(relay, false);
}

bool relay_finish(Relay *relay)
{
    return end_round(relay, false);
}

void relay_salvage(Relay *relay)
{
    Error *error = relay->job->error, cause = *error;
    if (!failed(error) || relay->turn == 0 || relay->turn >= relay->job->team->size)
        return;
    error->kind = ERROR_NONE;
    end_round(relay, true);
    *error = cause;
}
