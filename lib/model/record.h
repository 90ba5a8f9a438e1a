/* Records: one sample's prediction as a line of TSV, CSV or JSON. */
#pragma once

#include "model/sink.h"

#include <stdio.h>

typedef struct {
    const char *label;
    double probability;
} Guess;

/* It has a problem, or guesses, or else outputs. */
typedef struct {
    const char *path; /* NULL for a row of an array */
    int64_t row;
    const char *problem;
    int guess_count;
    const Guess *guesses;
    bool lists_guesses; /* in JSON, even when there is one */
    NamedTensors outputs;
} Record;

/* `scratch` may be cleared afterwards. */
void record_write(FILE *stream, RecordFormat format, const Record *record, Arena *scratch);
/* The CSV header for records like this one. */
void record_write_header(FILE *stream, const Record *record, Arena *scratch);
