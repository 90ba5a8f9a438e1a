/* Splits the text of a value into Python's tokens. */
#include "lang/syntax/lexer.h"

#include "lang/complex.h"
#include "lang/syntax.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Arena *arena;
    Error *error;
    Source source;
    const char *at;
    Place place;        /* of `at` */
    const char *margin; /* the blanks that began the last marked line */
    LIST(Token) tokens;
    LIST(Token) open_brackets;
} Lexer;

/* The longer of two that start alike comes first. */
static const char *const symbols[] = {
    "**=", "//=", "<<=", ">>=", "...", "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "+=", "-=",
    "*=",  "/=",  "%=",  "@=",  "&=",  "|=", "^=", "+",  "-",  "*",  "/",  "%",  "@",  "&",  "|",
    "^",   "~",   "<",   ">",   "=",   "(",  ")",  "[",  "]",  "{",  "}",  ",",  ":",  ";",  "."};

/* What word processors and web pages put in place of plain characters. */
static const struct {
    const char *character, *description;
} lookalikes[] = {
    {"\u00A0", "a non-breaking space; use a plain one"},
    {"\u2018", "a curly quote; use ' or \""},
    {"\u2019", "a curly quote; use ' or \""},
    {"\u201C", "a curly quote; use ' or \""},
    {"\u201D", "a curly quote; use ' or \""},
    {"\u2013", "a dash; use -"},
    {"\u2212", "a typographic minus; use -"},
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_name_character(char c)
{
    return (unsigned char)c < 128 && (isalnum((unsigned char)c) || c == '_');
}

static void advance(Lexer *lexer, const char *to)
{
    for (; lexer->at < to; lexer->at++) {
        /* Text from the command line has no line numbers, and keeps none. */
        if (*lexer->at == '\n')
            lexer->place =
                (Place){lexer->place.file, lexer->place.line + (lexer->place.line > 0), 1};
        else
            lexer->place.column += (*lexer->at & 0xC0) != 0x80;
    }
}

/* Adds the token that runs from here to `end`. */
static Token *take(Lexer *lexer, TokenKind kind, const char *end)
{
    int longest = kind == TOKEN_NAME ? LONGEST_NAME : LONGEST_STRING;
    if (end - lexer->at > longest)
        fail_at(lexer->error, lexer->place, "this is longer than %d bytes; split it up", longest);
    const char *text = text_slice(lexer->arena, lexer->at, (size_t)(end - lexer->at));
    LIST_PUSH(lexer->arena, &lexer->tokens, (Token){kind, text, lexer->place});
    advance(lexer, end);
    return &lexer->tokens.items[lexer->tokens.count - 1];
}

/* ---- Numbers ---- */

static bool parse_integer(const char *digits, Object *number)
{
    static const char prefixes[] = "box";
    static const int bases[] = {2, 8, 16};
    const char *prefix = digits[0] == '0' && digits[1] ? strchr(prefixes, digits[1] | ' ') : NULL;
    const char *start = prefix ? digits + 2 : digits;
    char *end;
    *number = object_int(strtoll(start, &end, prefix ? bases[prefix - prefixes] : 10));
    return end > start && !*end;
}

/* A program that links the library may have chosen a locale with a decimal comma. */
static bool parse_real(const char *digits, Object *number)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end;
    *number = object_float(strtod_l(digits, &end, plain));
    freelocale(plain);
    return !*end && !strpbrk(digits, "xX");
}

static void read_number(Lexer *lexer)
{
    Text digits = {.arena = lexer->arena};
    const char *end = lexer->at;
    bool is_hexadecimal = end[0] == '0' && (end[1] | ' ') == 'x';
    for (;; end++) {
        bool is_sign = (*end == '+' || *end == '-') && (end[-1] | ' ') == 'e' && !is_hexadecimal;
        if (!is_name_character(*end) && *end != '.' && !is_sign)
            break;
        text_append_bytes(&digits, end, *end != '_');
    }
    Token *token = take(lexer, TOKEN_CONSTANT, end);
    errno = 0;
    bool is_imaginary = !is_hexadecimal && (end[-1] | ' ') == 'j';
    if (is_imaginary &&
        parse_real(text_format(lexer->arena, "%.*s", (int)digits.length - 1, digits.data),
                   &token->constant)) {
        token->constant = object_complex(lexer->arena, (ComplexNumber){0, token->constant.real});
    } else if (parse_integer(text_string(&digits), &token->constant)) {
        if (errno == ERANGE)
            fail_at(lexer->error, token->place, "%s does not fit in 64 bits", token->text);
    } else if (!parse_real(text_string(&digits), &token->constant)) {
        fail_at(lexer->error, token->place, "'%s' is not a number", token->text);
    }
}

/* ---- Strings ---- */

static void append_code_point(Text *text, unsigned long code)
{
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    static const unsigned leads[] = {0, 0xC0, 0xE0, 0xF0};
    text_append(text, "%c", (int)(leads[more] | code >> 6 * more));
    while (more--)
        text_append(text, "%c", (int)(0x80 | (code >> 6 * more & 0x3F)));
}

/* Appends what the backslash at `at` stands for, and returns what follows. */
static const char *read_escape(Lexer *lexer, const char *at, Text *text)
{
    static const char letters[] = "abfnrtv\\'\"", meanings[] = "\a\b\f\n\r\t\v\\'\"";
    const char *letter = strchr(letters, at[1]);
    if (letter) {
        text_append_bytes(text, &meanings[letter - letters], 1);
        return at + 2;
    }
    size_t length = at[1] == 'x' ? 2 : at[1] == 'u' ? 4 : at[1] == 'U' ? 8 : 0;
    if (!length && !is_digit(at[1])) {
        text_append_bytes(text, at, 1);
        return at + 1;
    }
    unsigned long code = 0;
    if (strspn(at + 2, "0123456789abcdefABCDEF") >= length)
        code = strtoul(text_slice(lexer->arena, at + 2, length), NULL, 16);
    if (code == 0 || code > 0x10FFFF) {
        fail_at(lexer->error, lexer->place,
                "the escape \\%c is not understood here; write \\\\ for a backslash", at[1]);
        return at + 2;
    }
    append_code_point(text, code);
    return at + 2 + length;
}

/* Three quotes read as an empty string and the start of another. */
static void refuse_open_string(Lexer *lexer, const char *quote)
{
    bool is_triple = quote - lexer->source.text >= 2 && quote[-1] == *quote && quote[-2] == *quote;
    fail_at(lexer->error, lexer->place, "this string has no closing %c on its line%s", *quote,
            is_triple ? "; start each line of a docstring with #" : "");
}

static void read_string(Lexer *lexer, const char *quote)
{
    size_t prefix = (size_t)(quote - lexer->at);
    bool is_raw = strcspn(lexer->at, "rR") < prefix, is_format = strcspn(lexer->at, "fF") < prefix;
    Text text = {.arena = lexer->arena};
    const char *at = quote + 1;
    while (*at != *quote) {
        if (!*at || *at == '\n') {
            refuse_open_string(lexer, quote);
            return;
        }
        bool is_escape = *at == '\\' && at[1] && at[1] != '\n';
        if (is_escape && !is_raw) {
            at = read_escape(lexer, at, &text);
        } else {
            text_append_bytes(&text, at, 1 + (size_t)is_escape);
            at += 1 + is_escape;
        }
    }
    Token *token = take(lexer, is_format ? TOKEN_FORMAT : TOKEN_CONSTANT, at + 1);
    token->constant = object_string(text_string(&text));
    token->constant.folder = lexer->source.folder;
}

/* ---- Symbols and lines ---- */

static void match_bracket(Lexer *lexer, const Token *token)
{
    static const char openers[] = "([{", closers[] = ")]}";
    const char *closer = strchr(closers, token->text[0]);
    if (strchr(openers, token->text[0]))
        LIST_PUSH(lexer->arena, &lexer->open_brackets, *token);
    if (!closer)
        return;
    if (!lexer->open_brackets.count) {
        fail_at(lexer->error, token->place, "this '%c' closes nothing", *closer);
        return;
    }
    const Token *open = &lexer->open_brackets.items[--lexer->open_brackets.count];
    if (open->text[0] != openers[closer - closers])
        fail_at(lexer->error, token->place, "this '%c' does not match the '%s' before it", *closer,
                open->text);
}

static void read_symbol(Lexer *lexer)
{
    for (int i = 0; i < COUNT_OF(symbols); i++) {
        if (symbols[i][0] == *lexer->at && text_starts_with(lexer->at, symbols[i])) {
            match_bracket(lexer, take(lexer, TOKEN_SYMBOL, lexer->at + strlen(symbols[i])));
            return;
        }
    }
    for (int i = 0; i < COUNT_OF(lookalikes); i++)
        if (text_starts_with(lexer->at, lookalikes[i].character))
            fail_at(lexer->error, lexer->place, "this is %s", lookalikes[i].description);
    unsigned char c = (unsigned char)*lexer->at;
    if (c > ' ' && c < 127)
        fail_at(lexer->error, lexer->place, "unexpected '%c'", c);
    else
        fail_at(lexer->error, lexer->place, "only strings and comments may hold this character");
}

static void start_line(Lexer *lexer)
{
    const char *margin = lexer->at + 1;
    size_t indent = strspn(margin, " \t"), last_indent = strspn(lexer->margin, " \t");
    advance(lexer, margin + indent);
    if (strchr("#\n", *lexer->at))
        return;
    /* Otherwise the blocks would depend on how wide the writer's editor draws a tab. */
    if (strncmp(margin, lexer->margin, indent < last_indent ? indent : last_indent) != 0)
        fail_at(lexer->error, lexer->place,
                "this line and the one above mix tabs and spaces; indent with one kind");
    lexer->margin = margin;
    take(lexer, TOKEN_LINE, lexer->at)->indent = (int)indent;
}

static void read_token(Lexer *lexer, Lines lines)
{
    const char *at = lexer->at, *end = at;
    while (is_name_character(*end))
        end++;
    bool is_prefix = end - at <= 2 && at + strspn(at, "fFrR") == end;

    if (*at == '\n' && lines == LINES_MARKED && !lexer->open_brackets.count)
        start_line(lexer);
    else if (strchr(" \t\r\n", *at))
        advance(lexer, at + 1);
    else if (text_starts_with(at, "\\\n"))
        advance(lexer, at + 2);
    else if (*at == '#')
        advance(lexer, at + strcspn(at, "\n"));
    else if (is_digit(at[*at == '.']))
        read_number(lexer);
    else if (is_prefix && (*end == '"' || *end == '\''))
        read_string(lexer, end);
    else if (end > at)
        take(lexer, TOKEN_NAME, end);
    else
        read_symbol(lexer);
}

const Token *tokenize(Arena *arena, Source source, Lines lines, Error *error)
{
    Lexer lexer = {arena, error, source, source.text, source.place, ""};
    while (*lexer.at && !failed(error))
        read_token(&lexer, lines);
    if (lexer.open_brackets.count) {
        const Token *open = &lexer.open_brackets.items[lexer.open_brackets.count - 1];
        fail_at(error, open->place, "this '%s' is never closed", open->text);
    }
    take(&lexer, TOKEN_END, lexer.at);
    return failed(error) ? NULL : lexer.tokens.items;
}
