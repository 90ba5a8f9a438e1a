/* Records: one sample's prediction as a line of TSV, CSV or JSON. */
#pragma once

#include "model/sinks/sink.h"

#include <stdio.h>

typedef struct {
    const char *label;
    double probability;
} Guess;

/* It has a problem, or a file, or guesses, or else outputs. */
typedef struct {
    Origin source;
    int64_t row;
    const char *problem;
    const char *file; /* that holds the prediction */
    int guess_count;
    const Guess *guesses;
    NamedTensors outputs;
} Record;

/* What all the records of a stream have in common. */
typedef struct {
    FILE *stream;
    RecordFormat format;
    Words keep;         /* the names of a source's cells */
    int most_guesses;   /* 0 where records hold none */
    bool lists_guesses; /* in JSON, even when there is one */
    Arena *scratch;     /* may be cleared between records */
} RecordWriter;

void record_write(const RecordWriter *writer, const Record *record);
/* A contiguous tensor as nested JSON arrays, with null for what is not finite. */
void record_write_array(FILE *stream, const Tensor *tensor);
/* The CSV header, for records whose outputs are as large as these. */
void record_write_header(const RecordWriter *writer, const NamedTensors *outputs);
