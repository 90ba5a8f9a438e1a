/* Chooses one notation and one width for a tensor's numbers, and lays them out in nested lists. */
#include "model/calc/tensor_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { LINE_WIDTH = 80, SUMMARY_THRESHOLD = 1000, EDGE_ITEMS = 3, NUMBER_SIZE = 64 };

typedef struct Printer {
    const Tensor *tensor;
    const struct Printer *parts; /* of a complex tensor: the real and the imaginary one's */
    Text text;
    bool summarises; /* long axes show only their ends */
    /* Of the finite numbers on show that are not zero. */
    double least, most;
    bool fractional;
    int width;
} Printer;

static bool is_cut(const Printer *p, int axis)
{
    return p->summarises && p->tensor->sizes[axis] > 2 * (int64_t)EDGE_ITEMS;
}

static int64_t next_shown(const Printer *p, int axis, int64_t i)
{
    return is_cut(p, axis) && i + 1 == EDGE_ITEMS ? p->tensor->sizes[axis] - EDGE_ITEMS : i + 1;
}

static void visit_shown(Printer *p, int axis, int64_t offset, void (*visit)(Printer *, int64_t))
{
    if (axis == p->tensor->rank) {
        visit(p, offset);
        return;
    }
    for (int64_t i = 0; i < p->tensor->sizes[axis]; i = next_shown(p, axis, i))
        visit_shown(p, axis + 1, offset + i * p->tensor->strides[axis], visit);
}

static bool sets_the_style(const Printer *p, double number)
{
    return !dtype_is_float(p->tensor->dtype) || (isfinite(number) && number != 0);
}

static void note_range(Printer *p, int64_t offset)
{
    double size = fabs(tensor_get(p->tensor, offset));
    if (sets_the_style(p, size)) {
        p->least = fmin(p->least, size);
        p->most = fmax(p->most, size);
        p->fractional = p->fractional || size != ceil(size);
    }
}

static int format_number(const Printer *p, int64_t offset, char text[NUMBER_SIZE])
{
    DType dtype = p->tensor->dtype;
    double number = tensor_get(p->tensor, offset);
    int64_t integer = 0;
    dtype_convert(&integer, DTYPE_INT64, 1, tensor_at(p->tensor, offset), dtype, 1, 1);
    if (dtype == DTYPE_BOOL || isnan(number))
        return snprintf(text, NUMBER_SIZE, "%s",
                        isnan(number) ? "nan"
                        : integer     ? "True"
                                      : "False");
    if (!dtype_is_float(dtype))
        return snprintf(text, NUMBER_SIZE, "%" PRId64, integer);
    if (p->most / p->least > 1000 || p->most > 1e8 || p->least < 1e-4)
        return snprintf(text, NUMBER_SIZE, "%.4e", number);
    return snprintf(text, NUMBER_SIZE, p->fractional ? "%.4f" : "%#.0f", number);
}

static void note_width(Printer *p, int64_t offset)
{
    char text[NUMBER_SIZE];
    if (sets_the_style(p, tensor_get(p->tensor, offset)))
        p->width = (int)max_i64(p->width, format_number(p, offset, text));
}

/* What goes before item `shown` of a list that starts in column `indent`. */
static void separate(Printer *p, int axis, int indent, int shown)
{
    int depth = p->tensor->rank - 1 - axis;
    int width = p->parts ? p->parts[0].width + p->parts[1].width + 1 : p->width;
    int per_line = (int)max_i64(1, (LINE_WIDTH - indent) / (width + 2));
    if (shown && !depth && shown % per_line)
        text_append(&p->text, ", ");
    else if (shown)
        text_append(&p->text, ",%.*s%*s", (int)max_i64(depth, 1), "\n\n\n\n\n\n\n", indent + 1, "");
}

static void print_number(Printer *p, int64_t offset)
{
    char text[NUMBER_SIZE];
    const Printer *real = p->parts ? p->parts : p;
    format_number(real, p->parts ? 2 * offset : offset, text);
    text_append(&p->text, "%*s", real->width, text);
    if (p->parts) {
        format_number(&p->parts[1], 2 * offset, text);
        text_append(&p->text, "%s%sj", *text == '-' ? "" : "+", text);
    }
}

static void choose_style(Printer *p)
{
    visit_shown(p, 0, 0, note_range);
    visit_shown(p, 0, 0, note_width);
}

/* Each part has a style of its own. */
static const Printer *printers_of_parts(Arena *arena, const Printer *whole)
{
    Printer *printers = NEW_ARRAY(arena, Printer, 2);
    for (int i = 0; i < 2; i++) {
        Tensor part = *whole->tensor;
        part.dtype = dtype_real(part.dtype);
        for (int axis = 0; axis < part.rank; axis++)
            part.strides[axis] *= 2;
        part.data = tensor_at(&part, i);
        printers[i] = *whole;
        printers[i].tensor = arena_copy(arena, &part, sizeof part);
        choose_style(&printers[i]);
    }
    return printers;
}

static void print_from(Printer *p, int axis, int64_t offset, int indent)
{
    if (axis == p->tensor->rank) {
        print_number(p, offset);
        return;
    }
    text_append(&p->text, "[");
    int shown = 0;
    for (int64_t i = 0; i < p->tensor->sizes[axis]; i = next_shown(p, axis, i)) {
        if (is_cut(p, axis) && shown == EDGE_ITEMS) {
            separate(p, axis, indent, shown++);
            text_append(&p->text, "%s", axis == p->tensor->rank - 1 ? " ..." : "...");
        }
        separate(p, axis, indent, shown++);
        print_from(p, axis + 1, offset + i * p->tensor->strides[axis], indent + 1);
    }
    text_append(&p->text, "]");
}

static void add_suffix(Text *text, int indent, const char *suffix)
{
    const char *newline = strrchr(text->data, '\n');
    size_t used = strlen(newline ? newline + 1 : text->data) + 2;
    if (used + strlen(suffix) + 2 > LINE_WIDTH)
        text_append(text, ",\n%*s%s", indent, "", suffix);
    else
        text_append(text, ", %s", suffix);
}

const char *tensor_text(Arena *arena, const Tensor *tensor)
{
    int64_t count = tensor_count(tensor);
    Printer p = {tensor,   NULL, {.arena = arena}, count > SUMMARY_THRESHOLD,
                 INFINITY, 0,    .width = 1};
    text_append(&p.text, "tensor(%s", count ? "" : "[]");
    const int indent = (int)strlen("tensor(");
    if (count) {
        if (dtype_is_complex(tensor->dtype))
            p.parts = printers_of_parts(arena, &p);
        else
            choose_style(&p);
        print_from(&p, 0, 0, indent);
    } else if (tensor->rank != 1) {
        Shape shape = shape_of(tensor->rank, tensor->sizes);
        const char *sizes = shape_text(arena, &shape);
        add_suffix(&p.text, indent,
                   text_format(arena, "size=(%.*s)", (int)strlen(sizes) - 2, sizes + 1));
    }
    DType dtype = tensor->dtype;
    if (dtype != DTYPE_FLOAT32 && !(count && dtype == DTYPE_COMPLEX64) &&
        !(count && (dtype == DTYPE_INT64 || dtype == DTYPE_BOOL)))
        add_suffix(&p.text, indent, text_format(arena, "dtype=torch.%s", dtype_names[dtype]));
    text_append(&p.text, ")");
    return p.text.data;
}
