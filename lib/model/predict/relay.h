/* Inference by a team. Every rank goes through the same inputs and cuts them into the same turns,
 * but takes only its own. After each round rank 0 hears what they found, in order. */
#pragma once

#include "model/sinks/sink.h"

typedef struct Relay Relay;

/* Hears on rank 0 of what a rank has noted. */
typedef bool RelayListener(void *context, Predictions predictions);

typedef struct {
    int outputs, cells; /* of a prediction, and of an origin */
    RelayListener *listener;
    void *context;
} RelaySettings;

/* NULL for a job that works alone. */
Relay *relay_new(Job *job, RelaySettings settings);

/* Whether the next turn is this rank's. */
bool relay_is_own_turn(const Relay *relay);
/* In its own turn. */
void relay_note(Relay *relay, const Predictions *predictions);
/* Ends anyone's turn, which was of so many samples. */
bool relay_end_turn(Relay *relay, int64_t samples);
/* Ends the last round. */
bool relay_finish(Relay *relay);
/* Ends a round that the job's error has cut short. Its turns are heard if every rank has failed. */
void relay_salvage(Relay *relay);
