/* Steps through tokens and builds trees, for the rules of the grammar. */
#include "lang/syntax/parser.h"

#include <string.h>

enum { MAX_NESTING = 200 };

static const char *const keywords[] = {"and", "assert", "break", "continue", "elif", "else",  "for",
                                       "if",  "in",     "is",    "or",       "pass", "return"};

/* Python's keywords that the language lacks. */
static const struct {
    const char *keyword, *cure;
} absent[] = {
    {"while", "loop with `for` over a range"},
    {"import", "torch, nn, F and math are always there"},
    {"from", "torch, nn, F and math are always there"},
    {"def", "use a lambda, or a method of the section"},
    {"class", "a class is a section, [Name(parameters)]"},
    {"with", "init() needs no no_grad(), and detach() stops a gradient"},
    {"raise", "use assert"},
    {"try", "an error ends the evaluation"},
    {"del", "leave the line out"},
    {"global", "pass the value as an argument"},
    {"yield", "return a list"},
};

static const Token end_token = {TOKEN_END, ""};

Parser parser_new(Arena *arena, Source source, Lines lines, Error *error)
{
    const Token *tokens = tokenize(arena, source, lines, error);
    return (Parser){arena, error, tokens ? tokens : &end_token};
}

const Syntax *parser_finish(Parser *p, const Syntax *result)
{
    if (parser_peek(p)->kind != TOKEN_END)
        parser_refuse(p, "the end of the value");
    return failed(p->error) ? NULL : result;
}

const Token *parser_peek(const Parser *p)
{
    return failed(p->error) ? &end_token : p->next;
}

const Token *parser_take(Parser *p)
{
    const Token *token = parser_peek(p);
    p->next += token->kind != TOKEN_END;
    return token;
}

bool parser_sees(const Parser *p, const char *text)
{
    return text_equal(parser_peek(p)->text, text);
}

bool parser_accept(Parser *p, const char *text)
{
    return parser_sees(p, text) && parser_take(p);
}

void parser_expect(Parser *p, const char *text)
{
    if (!parser_accept(p, text))
        parser_refuse(p, text_format(p->arena, "'%s'", text));
}

Syntax *parser_refuse(Parser *p, const char *wanted)
{
    const Token *token = parser_peek(p);
    if (token->kind == TOKEN_END || token->kind == TOKEN_LINE)
        fail_at(p->error, token->place, "expected %s, not %s", wanted,
                token->kind == TOKEN_END ? "the end of the value" : "a new line");
    else
        fail_at(p->error, token->place, "expected %s, not '%s'", wanted, token->text);
    return syntax_new(p, SYNTAX_CONSTANT, token->place, NULL, NULL);
}

void parser_descend(Parser *p)
{
    if (++p->depth > MAX_NESTING)
        fail_at(p->error, parser_peek(p)->place, "this is nested too deeply; split it up");
}

static bool sees_keyword(const Parser *p)
{
    for (int i = 0; i < COUNT_OF(keywords); i++)
        if (parser_sees(p, keywords[i]))
            return true;
    return false;
}

bool parser_sees_expression(const Parser *p)
{
    const Token *token = parser_peek(p);
    if (token->kind == TOKEN_SYMBOL)
        return parser_sees(p, "...") || (!token->text[1] && strchr("([{+-~*", token->text[0]));
    return token->kind != TOKEN_END && token->kind != TOKEN_LINE && !sees_keyword(p);
}

const char *parse_name(Parser *p)
{
    for (int i = 0; i < COUNT_OF(absent); i++)
        if (parser_sees(p, absent[i].keyword))
            fail_at(p->error, parser_peek(p)->place, "model files have no `%s`; %s",
                    absent[i].keyword, absent[i].cure);
    if (parser_peek(p)->kind != TOKEN_NAME || sees_keyword(p))
        parser_refuse(p, "a name");
    return parser_take(p)->text;
}

void parser_check_target(Parser *p, const Syntax *target)
{
    if (target->kind == SYNTAX_TUPLE || target->kind == SYNTAX_LIST) {
        int stars = 0;
        for (int i = 0; i < target->count; i++) {
            const Syntax *item = target->items[i];
            parser_check_target(p, item->kind == SYNTAX_STAR && !stars++ ? item->items[0] : item);
        }
    } else if (target->kind != SYNTAX_NAME && target->kind != SYNTAX_ATTRIBUTE &&
               target->kind != SYNTAX_INDEX) {
        fail_at(p->error, target->place, "only a name, an attribute or an item can be assigned to");
    }
}

Syntax *syntax_add(Parser *p, Syntax *parent, Syntax *part)
{
    if (part)
        LIST_PUSH(p->arena, parent, part);
    return parent;
}

Syntax *syntax_new(Parser *p, SyntaxKind kind, Place place, Syntax *first, Syntax *second)
{
    Syntax *syntax = NEW(p->arena, Syntax);
    *syntax = (Syntax){.kind = kind, .place = place};
    return syntax_add(p, syntax_add(p, syntax, first), second);
}
