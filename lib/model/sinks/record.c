/* Spells records. */
#include "model/sinks/record.h"

#include "model/digits.h"
#include "model/report.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

const char *const record_formats[] = {"tsv", "csv", "jsonl", NULL};

enum { PROBABILITY_DIGITS = 6 };

/* Only one thread writes records, and locking would cost more than the writing. */
static void write_char(FILE *stream, char c)
{
    putc_unlocked(c, stream);
}

static void write_bytes(FILE *stream, const char *bytes, int length)
{
    for (int i = 0; i < length; i++)
        write_char(stream, bytes[i]);
}

static void write_text(FILE *stream, const char *text)
{
    for (; *text; text++)
        write_char(stream, *text);
}

static void write_integer(FILE *stream, int64_t integer)
{
    char digits[DIGITS_SIZE];
    write_bytes(stream, digits, digits_of_integer(integer, digits));
}

static void write_probability(FILE *stream, double probability)
{
    char digits[DIGITS_SIZE];
    write_bytes(stream, digits, digits_rounded(probability, PROBABILITY_DIGITS, digits));
}

static void write_number(FILE *stream, const Tensor *tensor, int64_t index)
{
    char digits[DIGITS_SIZE];
    if (tensor->dtype == DTYPE_FLOAT64) {
        write_bytes(stream, digits, digits_of_double(tensor_get(tensor, index), digits));
    } else if (dtype_is_float(tensor->dtype)) {
        write_bytes(stream, digits, digits_of_float((float)tensor_get(tensor, index), digits));
    } else {
        int64_t integer;
        dtype_convert(&integer, DTYPE_INT64, 1, tensor_at(tensor, index), tensor->dtype, 1, 1);
        write_integer(stream, integer);
    }
}

/* The real and the imaginary part of one element of a complex tensor. */
static Tensor parts_at(const Tensor *tensor, int64_t index)
{
    return tensor_wrap(dtype_real(tensor->dtype), 1, (int64_t[]){2}, tensor_at(tensor, index));
}

/* A complex number is written as Python reads it: 1+2j. */
static void write_element(FILE *stream, const Tensor *tensor, int64_t index)
{
    if (!dtype_is_complex(tensor->dtype)) {
        write_number(stream, tensor, index);
        return;
    }
    Tensor parts = parts_at(tensor, index);
    write_number(stream, &parts, 0);
    double imag = tensor_get(&parts, 1);
    write_text(stream, signbit(imag) && !isnan(imag) ? "" : "+");
    write_number(stream, &parts, 1);
    write_char(stream, 'j');
}

/* ---- TSV and CSV ---- */

static void write_tsv_field(FILE *stream, const char *text)
{
    static const char escapes[UINT8_MAX + 1] = {
        ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['\\'] = '\\'};
    for (; *text; text++) {
        char escape = escapes[(uint8_t)*text];
        if (escape)
            write_char(stream, '\\');
        write_char(stream, (char)(escape ? escape : *text));
    }
}

/* Digits with any decimal or thousands marks, and then perhaps an exponent or a percent sign. */
static bool is_unsigned_number(const char *text)
{
    size_t length = strspn(text, "0123456789.,");
    const char *rest = text + length;
    if (*rest == 'e' || *rest == 'E') {
        const char *exponent = rest + 1 + (rest[1] == '+' || rest[1] == '-');
        size_t digits = strspn(exponent, "0123456789");
        rest = digits ? exponent + digits : rest;
    }
    return strcspn(text, "0123456789") < length && (!*rest || text_equal(rest, "%"));
}

static bool looks_like_formula(const char *text)
{
    while (*text == ' ')
        text++;
    if (*text == '+' || *text == '-')
        return text[1] && !is_unsigned_number(text + 1);
    return *text == '=' || *text == '@' || *text == '\t' || *text == '\r';
}

static void write_csv_field(FILE *stream, const char *text)
{
    /* Where a spreadsheet parts cells by semicolons or tabs, one could start a formula too. */
    const char *quote = strpbrk(text, ",\"\r\n;\t") ? "\"" : "";
    write_text(stream, quote);
    if (looks_like_formula(text))
        write_char(stream, '\'');
    for (; *text; text++) {
        if (*text == '"')
            write_char(stream, '"');
        write_char(stream, *text);
    }
    write_text(stream, quote);
}

static void write_separated(const RecordWriter *writer, const Record *record, char separator,
                            void (*write_field)(FILE *, const char *))
{
    FILE *stream = writer->stream;
    if (record->source.path)
        write_field(stream, record->source.path);
    else if (!record->source.cells)
        write_integer(stream, record->row);
    for (int i = 0; record->source.cells && i < writer->keep.count; i++) {
        if (i)
            write_char(stream, separator);
        write_field(stream, record->source.cells[i]);
    }
    if (record->problem)
        fprintf(stream, "%cERROR", separator);
    if (record->problem || record->file) {
        write_char(stream, separator);
        write_field(stream, record->problem ? record->problem : record->file);
        return;
    }
    for (int i = 0; i < record->guess_count; i++) {
        write_char(stream, separator);
        write_field(stream, record->guesses[i].label);
        write_char(stream, separator);
        write_probability(stream, record->guesses[i].probability);
    }
    for (int i = record->guess_count; writer->format == RECORDS_CSV && i < writer->most_guesses;
         i++)
        write_text(stream, ",,");
    LIST_EACH (output, &record->outputs) {
        for (int64_t i = 0, count = tensor_count(&output->tensor); i < count; i++) {
            write_char(stream, separator);
            write_element(stream, &output->tensor, i);
        }
    }
}

void record_write_header(const RecordWriter *writer, const NamedTensors *outputs)
{
    FILE *stream = writer->stream;
    write_text(stream, writer->keep.count ? "" : "source");
    LIST_EACH (name, &writer->keep) {
        write_text(stream, name == writer->keep.items ? "" : ",");
        write_csv_field(stream, *name);
    }
    for (int i = 1; i <= writer->most_guesses; i++) {
        const char *suffix = i == 1 ? "" : text_format(writer->scratch, "_%d", i);
        fprintf(stream, ",label%s,probability%s", suffix, suffix);
    }
    LIST_EACH (output, outputs) {
        for (int64_t i = 0, count = tensor_count(&output->tensor); i < count; i++) {
            const char *suffix = count == 1 ? "" : text_format(writer->scratch, "_%" PRId64, i);
            write_char(stream, ',');
            write_csv_field(stream, text_format(writer->scratch, "%s%s", output->name, suffix));
        }
    }
    write_char(stream, '\n');
}

/* ---- JSON. Jansson does the escaping; it has no way to spell a float32 in its fewest digits. */

static void write_string(const RecordWriter *writer, const char *text)
{
    const char *end = text;
    while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
        end++;
    const char *quote = *end ? "" : "\"";
    write_text(writer->stream, quote);
    write_text(writer->stream, *end ? report_finish(writer->scratch, report_text(text)) : text);
    write_text(writer->stream, quote);
}

/* The start of an object's member, and of the object if that is its first. */
static void write_key(const RecordWriter *writer, const char *key, bool is_first)
{
    write_text(writer->stream, is_first ? "{" : ", ");
    write_string(writer, key);
    write_text(writer->stream, ": ");
}

static void write_nested(FILE *stream, const Tensor *tensor, int axis, int64_t *index)
{
    if (axis < tensor->rank) {
        write_char(stream, '[');
        for (int64_t i = 0; i < tensor->sizes[axis]; i++) {
            write_text(stream, i ? ", " : "");
            write_nested(stream, tensor, axis + 1, index);
        }
        write_char(stream, ']');
        return;
    }
    if (dtype_is_complex(tensor->dtype)) {
        Tensor parts = parts_at(tensor, *index);
        write_nested(stream, &parts, 0, &(int64_t){0});
    } else if (isfinite(tensor_get(tensor, *index))) {
        write_number(stream, tensor, *index);
    } else {
        write_text(stream, "null");
    }
    ++*index;
}

void record_write_array(FILE *stream, const Tensor *tensor)
{
    write_nested(stream, tensor, 0, &(int64_t){0});
}

static void write_json_outputs(const RecordWriter *writer, const NamedTensors *outputs)
{
    bool by_name = outputs->count > 1;
    write_key(writer, "output", false);
    LIST_EACH (output, outputs) {
        if (by_name)
            write_key(writer, output->name, output == outputs->items);
        record_write_array(writer->stream, &output->tensor);
    }
    write_text(writer->stream, by_name ? "}" : "");
}

static void write_json_guesses(const RecordWriter *writer, const Record *record)
{
    FILE *stream = writer->stream;
    const char *open = writer->lists_guesses ? "[" : "", *close = writer->lists_guesses ? "]" : "";
    write_key(writer, "label", false);
    write_text(stream, open);
    for (int i = 0; i < record->guess_count; i++) {
        write_text(stream, i ? ", " : "");
        write_string(writer, record->guesses[i].label);
    }
    write_text(stream, close);
    write_key(writer, "probability", false);
    write_text(stream, open);
    for (int i = 0; i < record->guess_count; i++) {
        write_text(stream, i ? ", " : "");
        write_probability(stream, record->guesses[i].probability);
    }
    write_text(stream, close);
}

static void write_json_source(const RecordWriter *writer, const Record *record)
{
    write_key(writer, "source", true);
    if (record->source.path) {
        write_string(writer, record->source.path);
    } else if (record->source.cells) {
        for (int i = 0; i < writer->keep.count; i++) {
            write_key(writer, writer->keep.items[i], i == 0);
            write_string(writer, record->source.cells[i]);
        }
        write_char(writer->stream, '}');
    } else {
        write_integer(writer->stream, record->row);
    }
}

static void write_json(const RecordWriter *writer, const Record *record)
{
    write_json_source(writer, record);
    if (record->problem || record->file) {
        write_key(writer, record->problem ? "error" : "output", false);
        write_string(writer, record->problem ? record->problem : record->file);
    } else if (writer->most_guesses) {
        write_json_guesses(writer, record);
    } else {
        write_json_outputs(writer, &record->outputs);
    }
    write_char(writer->stream, '}');
}

void record_write(const RecordWriter *writer, const Record *record)
{
    if (writer->format == RECORDS_JSONL)
        write_json(writer, record);
    else if (writer->format == RECORDS_CSV)
        write_separated(writer, record, ',', write_csv_field);
    else
        write_separated(writer, record, '\t', write_tsv_field);
    write_char(writer->stream, '\n');
}
