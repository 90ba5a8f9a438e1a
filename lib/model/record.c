/* Spells records. */
#include "model/record.h"

#include "model/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const record_formats[] = {"tsv", "csv", "jsonl", NULL};

#define PROBABILITY "%.6g"

/* With no more digits than it takes to read the same number back. */
static void write_number(FILE *stream, const Tensor *tensor, int64_t index)
{
    if (!dtype_is_float(tensor->dtype)) {
        int64_t integer;
        dtype_convert(&integer, DTYPE_INT64, 1, tensor_at(tensor, index), tensor->dtype, 1, 1);
        fprintf(stream, "%" PRId64, integer);
        return;
    }
    double number = tensor_get(tensor, index);
    bool wide = tensor->dtype == DTYPE_FLOAT64;
    char digits[32] = "nan";
    for (int precision = wide ? 15 : 7; !isnan(number); precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, number);
        double parsed = strtod(digits, NULL);
        if ((wide ? parsed : (double)(float)parsed) == number)
            break;
    }
    fputs(digits, stream);
}

/* ---- TSV and CSV ---- */

static void write_tsv_field(FILE *stream, const char *text)
{
    static const char specials[] = "\t\n\r\\", letters[] = "tnr\\";
    for (; *text; text++) {
        const char *special = strchr(specials, *text);
        if (special)
            fputc('\\', stream);
        fputc(special ? letters[special - specials] : *text, stream);
    }
}

static void write_csv_field(FILE *stream, const char *text)
{
    if (!strpbrk(text, ",\"\r\n")) {
        fputs(text, stream);
        return;
    }
    fputc('"', stream);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', stream);
        fputc(*text, stream);
    }
    fputc('"', stream);
}

static void write_separated(FILE *stream, const Record *record, char separator,
                            void (*write_field)(FILE *, const char *))
{
    if (record->path)
        write_field(stream, record->path);
    else
        fprintf(stream, "%" PRId64, record->row);
    if (record->problem) {
        fprintf(stream, "%cERROR%c", separator, separator);
        write_field(stream, record->problem);
    }
    for (int i = 0; i < record->guess_count; i++) {
        fputc(separator, stream);
        write_field(stream, record->guesses[i].label);
        fprintf(stream, "%c" PROBABILITY, separator, record->guesses[i].probability);
    }
    LIST_EACH (output, &record->outputs) {
        for (int64_t i = 0, count = tensor_count(&output->tensor); i < count; i++) {
            fputc(separator, stream);
            write_number(stream, &output->tensor, i);
        }
    }
}

void record_write_header(FILE *stream, const Record *record, Arena *scratch)
{
    fputs("source", stream);
    for (int i = 1; i <= record->guess_count; i++) {
        const char *suffix = i == 1 ? "" : text_format(scratch, "_%d", i);
        fprintf(stream, ",label%s,probability%s", suffix, suffix);
    }
    LIST_EACH (output, &record->outputs) {
        for (int64_t i = 0, count = tensor_count(&output->tensor); i < count; i++) {
            fputc(',', stream);
            write_csv_field(stream, count == 1
                                        ? output->name
                                        : text_format(scratch, "%s_%" PRId64, output->name, i));
        }
    }
    fputc('\n', stream);
}

/* ---- JSON. Jansson spells the strings; it has no way to spell a float32 in its fewest digits. */

static void write_string(FILE *stream, const char *text, Arena *scratch)
{
    fputs(report_finish(scratch, report_text(text)), stream);
}

static void write_nested(FILE *stream, const Tensor *tensor, int axis, int64_t *index)
{
    if (axis < tensor->rank) {
        fputc('[', stream);
        for (int64_t i = 0; i < tensor->sizes[axis]; i++) {
            fputs(i ? ", " : "", stream);
            write_nested(stream, tensor, axis + 1, index);
        }
        fputc(']', stream);
        return;
    }
    if (isfinite(tensor_get(tensor, *index)))
        write_number(stream, tensor, *index);
    else
        fputs("null", stream);
    ++*index;
}

static void write_json_outputs(FILE *stream, const NamedTensors *outputs, Arena *scratch)
{
    bool by_name = outputs->count > 1;
    fputs(", \"output\": ", stream);
    LIST_EACH (output, outputs) {
        if (by_name) {
            fputs(output == outputs->items ? "{" : ", ", stream);
            write_string(stream, output->name, scratch);
            fputs(": ", stream);
        }
        write_nested(stream, &output->tensor, 0, &(int64_t){0});
    }
    fputs(by_name ? "}" : "", stream);
}

static void write_json_guesses(FILE *stream, const Record *record, Arena *scratch)
{
    const char *open = record->lists_guesses ? "[" : "", *close = record->lists_guesses ? "]" : "";
    fprintf(stream, ", \"label\": %s", open);
    for (int i = 0; i < record->guess_count; i++) {
        fputs(i ? ", " : "", stream);
        write_string(stream, record->guesses[i].label, scratch);
    }
    fprintf(stream, "%s, \"probability\": %s", close, open);
    for (int i = 0; i < record->guess_count; i++)
        fprintf(stream, "%s" PROBABILITY, i ? ", " : "", record->guesses[i].probability);
    fputs(close, stream);
}

static void write_json(FILE *stream, const Record *record, Arena *scratch)
{
    fputs("{\"source\": ", stream);
    if (record->path)
        write_string(stream, record->path, scratch);
    else
        fprintf(stream, "%" PRId64, record->row);
    if (record->problem) {
        fputs(", \"error\": ", stream);
        write_string(stream, record->problem, scratch);
    } else if (record->guess_count) {
        write_json_guesses(stream, record, scratch);
    } else {
        write_json_outputs(stream, &record->outputs, scratch);
    }
    fputc('}', stream);
}

void record_write(FILE *stream, RecordFormat format, const Record *record, Arena *scratch)
{
    if (format == RECORDS_JSONL)
        write_json(stream, record, scratch);
    else if (format == RECORDS_CSV)
        write_separated(stream, record, ',', write_csv_field);
    else
        write_separated(stream, record, '\t', write_tsv_field);
    fputc('\n', stream);
}
