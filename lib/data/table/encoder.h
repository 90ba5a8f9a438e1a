/* Turns the rows of a table into a model's inputs, as its schema says. Training and inference both
 * come this way:
 *
 *     Csv *csv = csv_open(arena, &file, table_column_names(schema), error);
 *     Encoder *encoder = encoder_new(arena, schema, inputs, csv, error);
 *     while (csv_next(csv, &row, error))
 *         encoder_write(encoder, &row, places, &fault);
 *     encoder_report(encoder, listener);
 */
#pragma once

#include "data/schema.h"
#include "io/table/csv.h"
#include "lang/interpreter.h"
#include "tensor/device.h"

/* What follows is only for a schema of this medium that has a state. */
extern const Medium table_medium;

/* The columns that feed the model, ended by NULL. */
const char *const *table_column_names(const Schema *schema);

/* Takes the value of --decimal, which may be NULL. With one, any other schema is an error. */
bool table_set_decimal(const Schema *schema, const char *option, Error *error);

typedef struct Encoder Encoder;

/* Finds the schema's columns in the table, by name; it may have others. Only the names and dtypes
 * of `inputs` are used. NULL on error. */
Encoder *encoder_new(Arena *arena, const Schema *schema, const Inputs *inputs, Csv *csv,
                     Error *error);
/* How many elements a row gives to that input: a batch of it is [rows, width]. */
int64_t encoder_width(const Encoder *encoder, int input);
/* Writes the reader's last row to one place for each input, in that input's dtype. A bad row, one
 * with a `fault` too, gives an error that names its file, line, row and column; later rows can
 * still be written. */
bool encoder_write(Encoder *encoder, const CsvRow *row, void *const *places, Error *error);
/* Looks for the targets too. If the table has them, gives the sizes and dtype of no rows of them;
 * encoder_write then takes one more place, after the inputs'. Else the rank is 0. */
Tensor encoder_add_targets(Encoder *encoder, Error *error);
/* Tells how many gaps were filled and how many words were new, if any. `listener` may be NULL. */
void encoder_report(const Encoder *encoder, Listener *listener);
