/* The patterns of a tokenizer, on PCRE2. */
#include "base/library.h"
#include "data/subword/work.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define FUNCTIONS(X)              \
    X(pcre2_compile)              \
    X(pcre2_jit_compile)          \
    X(pcre2_code_free)            \
    X(pcre2_get_error_message)    \
    X(pcre2_match)                \
    X(pcre2_match_data_create)    \
    X(pcre2_match_data_free)      \
    X(pcre2_get_ovector_pointer)  \
    X(pcre2_match_context_create) \
    X(pcre2_match_context_free)   \
    X(pcre2_set_match_limit)
LIBRARY(pcre, FUNCTIONS, "PCRE2", "libpcre2-8.so.0");

/* How much one search may backtrack. */
enum { SPARE_TRIES = 10000, TRIES_A_BYTE = 16 };

struct Pattern {
    pcre2_code *code;
};

struct Matcher {
    pcre2_match_data *data;
    pcre2_match_context *context;
};

static void release_pattern(void *pattern)
{
    pcre.pcre2_code_free(((Pattern *)pattern)->code);
}

static void release_matcher(void *matcher)
{
    pcre.pcre2_match_data_free(((Matcher *)matcher)->data);
    pcre.pcre2_match_context_free(((Matcher *)matcher)->context);
}

static bool fail_pattern(Error *error, const char *words, int code)
{
    PCRE2_UCHAR cause[160];
    pcre.pcre2_get_error_message(code, cause, sizeof cause);
    return fail(error, "%s (%s)", words, (const char *)cause);
}

/* PCRE2 counts U+180E as a space, which Unicode no longer does. And it would misread a class within
 * a class, which is refused. */
static const char *spell_out_spaces(Arena *arena, const char *source, Error *error)
{
    static const char spaces[] = "\\p{Z}\\t-\\r\\x85";
    Text text = {.arena = arena};
    bool is_in_class = false;
    for (const char *at = source; *at;) {
        size_t length = at[0] == '\\' && at[1] ? 2 : 1;
        if (length == 2 && at[1] == 's')
            text_append(&text, is_in_class ? "%s" : "[%s]", spaces);
        else if (length == 2 && at[1] == 'S' && !is_in_class)
            text_append(&text, "[^%s]", spaces);
        else
            text_append_bytes(&text, at, length);
        if (is_in_class && (*at == '[' || text_starts_with(at, "&&")))
            fail(error, "the pattern '%.200s' has a class within a class; write it as one", source);
        is_in_class = *at == '[' || (is_in_class && *at != ']');
        at += length;
    }
    return text_string(&text);
}

const Pattern *pattern_new(Arena *arena, const char *source, bool is_plain, Error *error)
{
    if (failed(error) || !library_open(&pcre_library, error))
        return NULL;
    uint32_t options =
        is_plain ? PCRE2_LITERAL : PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
    const char *spelt = is_plain ? source : spell_out_spaces(arena, source, error);
    if (failed(error))
        return NULL;
    int code;
    Pattern *pattern = NEW(arena, Pattern);
    pattern->code = pcre.pcre2_compile((PCRE2_SPTR)spelt, PCRE2_ZERO_TERMINATED,
                                       options | PCRE2_UTF, &code, &(PCRE2_SIZE){0}, NULL);
    if (!pattern->code) {
        fail_pattern(error, text_format(arena, "the pattern '%.200s' cannot be read", source),
                     code);
        return NULL;
    }
    arena_defer(arena, release_pattern, pattern);
    pcre.pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE); /* else it is interpreted */
    return pattern;
}

static const Matcher *matcher_of(Work *work)
{
    if (!work->matcher) {
        work->matcher = NEW(work->arena, Matcher);
        *work->matcher =
            (Matcher){pcre.pcre2_match_data_create(1, NULL), pcre.pcre2_match_context_create(NULL)};
        arena_defer(work->arena, release_matcher, work->matcher);
        if (!work->matcher->data || !work->matcher->context)
            fail_memory(work->error, sizeof(Matcher));
    }
    return work->matcher;
}

bool search_next(Work *work, Search *search)
{
    const Matcher *matcher = matcher_of(work);
    if (failed(work->error))
        return false;
    Span text = search->text;
    int64_t tries = SPARE_TRIES + TRIES_A_BYTE * (int64_t)text.size;
    pcre.pcre2_set_match_limit(matcher->context, (uint32_t)min_i64(tries, UINT32_MAX));
    /* A check of the UTF-8 would read all the rest at each match. */
    uint32_t options = PCRE2_NO_UTF_CHECK | (search->has_matched ? PCRE2_NOTEMPTY_ATSTART : 0);
    int code = PCRE2_ERROR_JIT_STACKLIMIT;
    for (int i = 0; i < 2 && code == PCRE2_ERROR_JIT_STACKLIMIT; i++, options |= PCRE2_NO_JIT)
        code = pcre.pcre2_match(search->pattern->code, (PCRE2_SPTR)text.data, text.size,
                                search->end, options, matcher->data, matcher->context);
    if (code < 0)
        return code != PCRE2_ERROR_NOMATCH &&
               fail_pattern(work->error, "a pattern of the tokenizer gave up on the text", code);
    const PCRE2_SIZE *ends = pcre.pcre2_get_ovector_pointer(matcher->data);
    if (ends[0] < search->end || ends[1] < ends[0])
        return fail(work->error, "a pattern of the tokenizer matches backwards; take out its \\K");
    *search = (Search){search->pattern, text, ends[0], ends[1], true};
    return true;
}
