/* What the parsers of expressions and of statements share. After an error the next token is always
 * the end, so every loop stops and every rule still returns a tree. */
#pragma once

#include "lang/syntax.h"
#include "lang/syntax/lexer.h"

typedef struct {
    Arena *arena;
    Error *error;
    const Token *next;
    int depth, loops;
} Parser;

Parser parser_new(Arena *arena, Source source, Lines lines, Error *error);
/* Checks that nothing is left, and gives `result` or NULL. */
const Syntax *parser_finish(Parser *p, const Syntax *result);

const Token *parser_peek(const Parser *p);
const Token *parser_take(Parser *p);
/* Whether the next token is this symbol or keyword. */
bool parser_sees(const Parser *p, const char *text);
/* Takes it if so. */
bool parser_accept(Parser *p, const char *text);
void parser_expect(Parser *p, const char *text);
/* Records "expected WANTED, not" the next token, and returns a stand-in. */
Syntax *parser_refuse(Parser *p, const char *wanted);
/* Counts a level of nesting, which the caller takes off `depth` again. */
void parser_descend(Parser *p);
const char *parse_name(Parser *p);

/* A tree with up to two parts; NULL ones are left out. */
Syntax *syntax_new(Parser *p, SyntaxKind kind, Place place, Syntax *first, Syntax *second);
Syntax *syntax_add(Parser *p, Syntax *parent, Syntax *part);

/* Python's grammar, from the loosest rule down. */
Syntax *parse_expressions(Parser *p);
Syntax *parse_expression(Parser *p);
Syntax *parse_disjunction(Parser *p);
/* An atom with its calls, indexes and attributes. */
Syntax *parse_primary(Parser *p);
/* An expression, which may have a star before it. */
Syntax *parse_item(Parser *p);
/* What stands between `for` and `in`. */
Syntax *parse_targets(Parser *p);
/* Whether a token that can start an expression comes next. */
bool parser_sees_expression(const Parser *p);
/* Refuses what cannot be assigned to. */
void parser_check_target(Parser *p, const Syntax *target);
