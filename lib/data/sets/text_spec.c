/* Settles how a dataset of text is tokenised, between its arguments and what the model knows. */
#include "data/sets/text_spec.h"

static bool names_file(const char *tokenizer)
{
    return !text_equal(tokenizer, "bytes") && !text_equal(tokenizer, "chars");
}

void text_spec_read(Arguments *a, const char *context_name, TextSpec *spec)
{
    if (arg_given(a, context_name))
        spec->context = arg_int_from(a, context_name, 1);
    if (spec->context > LONGEST_CONTEXT)
        refuse(a, "%s must be at most %d", context_name, LONGEST_CONTEXT);
    if (arg_given(a, "tokenizer")) {
        const char *name = arg_string(a, "tokenizer");
        spec->tokenizer = names_file(name) ? arg_path(a, "tokenizer") : name;
    }
}

static const TextState *known_state(const Opening *opening)
{
    return text_state_of(opening->learns ? opening->lent : opening->schema);
}

TextState text_spec_begin(const TextSpec *spec, const Opening *opening, int64_t usual_context)
{
    const TextState *known = known_state(opening);
    TextState state = known ? *known : (TextState){tokenizer_of_bytes(), usual_context};
    if (spec->context)
        state.context = spec->context;
    if (opening->learns)
        state.keys = (TextKeys){0};
    return state;
}

bool text_spec_learns_chars(const TextSpec *spec, const Opening *opening)
{
    return opening->learns && spec->tokenizer && text_equal(spec->tokenizer, "chars");
}

static const Tokenizer *make_tokenizer(const TextSpec *spec, const Opening *opening,
                                       const File *text)
{
    if (names_file(spec->tokenizer))
        return tokenizer_open(opening->arena, spec->tokenizer, opening->error);
    return text_spec_learns_chars(spec, opening)
               ? tokenizer_of_chars(opening->arena, (const char *)text->data, text->size)
               : tokenizer_of_bytes();
}

static bool check_kind(const char *wanted, const Tokenizer *tokenizer, const char *file,
                       Error *error)
{
    const char *name = tokenizer_name(tokenizer);
    return !wanted || text_equal(wanted, name) || (names_file(wanted) && names_file(name)) ||
           fail_usage(error, "%s: the model reads %s, not %s; leave tokenizer out", file, name,
                      wanted);
}

bool text_spec_finish(const TextSpec *spec, const Opening *opening, const File *text,
                      TextState *state)
{
    if (spec->tokenizer && (opening->learns || !known_state(opening)) &&
        !text_state_retokenize(state, make_tokenizer(spec, opening, text)))
        return false;
    if (opening->learns) {
        text_state_set(opening->arena, *state, opening->schema);
        if (opening->schema->task == TASK_UNKNOWN && !state->keys.target)
            opening->schema->task = TASK_GENERATE;
    }
    return check_kind(spec->tokenizer, state->tokenizer, text->name, opening->error);
}

DType tokenizer_dtype(const Tokenizer *tokenizer)
{
    return tokenizer->vocab <= UINT8_MAX + 1 ? DTYPE_UINT8 : DTYPE_INT32;
}
