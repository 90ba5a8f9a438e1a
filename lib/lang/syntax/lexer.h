/* Splits the text of a value into Python's tokens. */
#pragma once

#include "lang/config.h"
#include "lang/object.h"

typedef enum {
    TOKEN_END,
    TOKEN_LINE, /* starts each line of a body, outside brackets */
    TOKEN_NAME, /* keywords too */
    TOKEN_SYMBOL,
    TOKEN_CONSTANT, /* a number or a string */
    TOKEN_FORMAT,   /* an f-string, with its braces still in it */
} TokenKind;

typedef struct {
    TokenKind kind;
    const char *text; /* as typed */
    Place place;
    Object constant;
    int indent; /* of a TOKEN_LINE */
} Token;

typedef enum { LINES_JOINED, LINES_MARKED } Lines;

/* The tokens, up to a TOKEN_END; NULL on error. Their brackets match. */
const Token *tokenize(Arena *arena, Source source, Lines lines, Error *error);
