/* Guessers: they read a model's first output as its task says, and name the likeliest labels. */
#pragma once

#include "model/sinks/record.h"

typedef struct {
    TaskKind task;
    int64_t width;      /* the scores at one place: of a sample, a pixel or a token */
    bool is_normalized; /* the model ends in a softmax or a sigmoid of its own */
    int most;           /* guesses in a record; 0 for a model whose records are its numbers */
    bool is_choosy;     /* it leaves out the labels that do not apply */

    int64_t classes;
    const char **labels;
    double *scores;
    int64_t *best;
    Guess *guesses;
} Guesser;

/* `top` asks for that many labels, even of a model that has no task; 0 leaves it to the task. */
bool guesser_start(Guesser *guesser, const Model *model, const Bundle *bundle, int64_t top);

/* Gives a record the guesses for one sample's output, which are valid until the next call. False
 * if the scores are not finite. */
bool guesser_guess(Guesser *guesser, const Tensor *output, Record *record);
