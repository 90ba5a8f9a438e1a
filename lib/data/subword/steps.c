/* The steps that rewrite and split a text. */
#include "data/subword/steps.h"

#include "base/encoding.h"

#include <ctype.h>
#include <stdlib.h>

/* ---- Rewriting ---- */

static void rewrite_each(Work *work, const Step *step, Span text, bool keeps, Growing *written)
{
    size_t done = 0;
    for (Search search = {step->pattern, text}; search_next(work, &search); done = search.end) {
        growing_write(work, written, span_between(text, done, search.start));
        growing_write(work, written, step->text);
        if (keeps) {
            growing_write(work, written, span_between(text, search.start, search.end));
            growing_write(work, written, step->text);
        }
    }
    growing_write(work, written, span_between(text, done, text.size));
}

void rewrite_matches(Work *work, const Step *step, Piece piece, Growing *written)
{
    rewrite_each(work, step, piece.text, false, written);
}

void rewrite_set_apart(Work *work, const Step *step, Piece piece, Growing *written)
{
    rewrite_each(work, step, piece.text, true, written);
}

void rewrite_prepend(Work *work, const Step *step, Piece piece, Growing *written)
{
    growing_write(work, written, step->text);
    growing_write(work, written, piece.text);
}

void rewrite_ensure_start(Work *work, const Step *step, Piece piece, Growing *written)
{
    if (!span_starts_with(piece.text, step->text))
        growing_write(work, written, step->text);
    growing_write(work, written, piece.text);
}

void rewrite_ensure_first_start(Work *work, const Step *step, Piece piece, Growing *written)
{
    if (piece.is_first)
        rewrite_ensure_start(work, step, piece, written);
    else
        growing_write(work, written, piece.text);
}

void rewrite_lower(Work *work, const Step *step, Piece piece, Growing *written)
{
    unicode_lower(work, piece.text, written);
}

void rewrite_normal_form(Work *work, const Step *step, Piece piece, Growing *written)
{
    unicode_normalize(work, piece.text, step->form, written);
}

/* The bytes that Latin-1 does not show are numbered from U+0100, in order. */
static uint32_t letter_of_byte(uint32_t byte)
{
    if (byte <= ' ')
        return 0x100 + byte;
    if (byte >= 0x7F && byte <= 0xA0)
        return 0x121 + byte - 0x7F;
    return byte == 0xAD ? 0x143 : byte;
}

/* -1 for a character outside the alphabet. */
static int byte_of_letter(uint32_t letter)
{
    uint32_t byte = letter < 0x100   ? letter
                    : letter < 0x121 ? letter - 0x100
                    : letter < 0x143 ? letter - 0x121 + 0x7F
                                     : 0xAD;
    return letter_of_byte(byte) == letter ? (int)byte : -1;
}

void rewrite_to_alphabet(Work *work, const Step *step, Piece piece, Growing *written)
{
    for (size_t i = 0; i < piece.text.size; i++)
        growing_write_character(work, written, letter_of_byte((uint8_t)piece.text.data[i]));
}

/* A spelling with any other character, as an added token may have, stands as it is. */
void rewrite_from_alphabet(Work *work, const Step *step, Piece piece, Growing *written)
{
    for (size_t at = 0; at < piece.text.size;) {
        int byte = byte_of_letter(span_next(piece.text, &at));
        if (byte < 0) {
            written->size = 0;
            growing_write(work, written, piece.text);
            return;
        }
        growing_write(work, written, (Span){&(char){(char)byte}, 1});
    }
}

void rewrite_named_byte(Work *work, const Step *step, Piece piece, Growing *written)
{
    const char *name = piece.text.data;
    if (piece.text.size == 6 && span_starts_with(piece.text, span_of("<0x")) &&
        isxdigit((uint8_t)name[3]) && isxdigit((uint8_t)name[4]) && name[5] == '>') {
        char byte = (char)strtol((char[]){name[3], name[4], 0}, NULL, 16);
        growing_write(work, written, (Span){&byte, 1});
    } else {
        growing_write(work, written, piece.text);
    }
}

void rewrite_word_piece(Work *work, const Step *step, Piece piece, Growing *written)
{
    bool continues = span_starts_with(piece.text, step->text);
    growing_write(work, written, span_of(continues ? "" : " "));
    growing_write(work, written,
                  span_between(piece.text, continues ? step->text.size : 0, piece.text.size));
}

static Span rewritten(Work *work, const Step *step, Piece piece, Growing *written)
{
    written->size = 0;
    step->rewrite(work, step, piece, written);
    return failed(work->error) ? span_of("") : span_of_growing(written);
}

Span steps_rewrite(Work *work, const Steps *steps, Piece piece, Growing buffers[2])
{
    for (int i = 0; i < steps->count && piece.text.size; i++) {
        if (utf8_span((const uint8_t *)piece.text.data, piece.text.size) < piece.text.size)
            break;
        piece.text = rewritten(work, &steps->items[i], piece, &buffers[i % 2]);
    }
    return piece.text;
}

/* ---- Splitting ---- */

/* A piece that a step is splitting. Matches and the stretches between them are its segments. */
typedef struct {
    Splitter *splitter;
    int step;
    Piece piece;
    size_t start, end; /* of the segments that are not yet passed on */
    bool was_match;    /* the latest of them */
} Cutting;

static void pass_on(Splitter *splitter, int step, Piece piece);

static void cut(Cutting *cutting)
{
    Piece part = {span_between(cutting->piece.text, cutting->start, cutting->end),
                  cutting->piece.is_first && !cutting->start};
    pass_on(cutting->splitter, cutting->step + 1, part);
    cutting->start = cutting->end;
}

static void add_segment(Cutting *cutting, size_t end, bool is_match)
{
    Behavior behavior = cutting->splitter->steps->items[cutting->step].behavior;
    bool joins = (behavior == SPLIT_MERGED_WITH_PREVIOUS && is_match && !cutting->was_match) ||
                 (behavior == SPLIT_MERGED_WITH_NEXT && !is_match && cutting->was_match) ||
                 (behavior == SPLIT_CONTIGUOUS && is_match == cutting->was_match);
    if (!joins)
        cut(cutting);
    cutting->end = end;
    cutting->was_match = is_match;
    if (behavior == SPLIT_REMOVED && is_match)
        cutting->start = end;
}

static void split(Cutting *cutting, const Step *step)
{
    Search search = {step->pattern, cutting->piece.text};
    while (search_next(cutting->splitter->work, &search)) {
        if (search.start > cutting->end)
            add_segment(cutting, search.start, step->inverts);
        add_segment(cutting, search.end, !step->inverts);
    }
    if (search.text.size > cutting->end)
        add_segment(cutting, search.text.size, step->inverts);
    cut(cutting);
}

static void pass_on(Splitter *splitter, int step, Piece piece)
{
    if (!piece.text.size || failed(splitter->work->error))
        return;
    if (step == splitter->steps->count) {
        splitter->take(splitter->context, piece.text);
        return;
    }
    const Step *next = &splitter->steps->items[step];
    if (next->rewrite) {
        piece.text = rewritten(splitter->work, next, piece, &splitter->written[step]);
        pass_on(splitter, step + 1, piece);
    } else {
        split(&(Cutting){splitter, step, piece}, next);
    }
}

void steps_split(Splitter *splitter, Piece piece)
{
    pass_on(splitter, 0, piece);
}
