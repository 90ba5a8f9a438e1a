/* Parses literals, displays and comprehensions, and the calls, indexes and attributes after them.
 */
#include "lang/syntax/parser.h"

#include <string.h>

typedef Syntax *Rule(Parser *p);

static const struct {
    const char *word;
    Object value;
} named_constants[] = {
    {"None", {OBJECT_NONE}},
    {"True", {OBJECT_BOOL, .boolean = true}},
    {"False", {OBJECT_BOOL, .boolean = false}},
    {"...", {OBJECT_ELLIPSIS}},
};

static Syntax *constant(Parser *p, Place place, Object value)
{
    Syntax *syntax = syntax_new(p, SYNTAX_CONSTANT, place, NULL, NULL);
    syntax->constant = value;
    return syntax;
}

/* ---- Strings ---- */

static Syntax *parse_field(Parser *p, const Token *token, const char *start, size_t length)
{
    Source source = {text_slice(p->arena, start, length), token->place, token->constant.folder};
    source.place.column += (int)(start - token->constant.string) + (int)strlen("f'");
    Parser inner = parser_new(p->arena, source, LINES_JOINED, p->error);
    inner.depth = p->depth;
    Syntax *field = parse_expression(&inner);
    if (parser_sees(&inner, ":"))
        fail_at(p->error, inner.next->place, "an f-string here takes no format after ':'");
    parser_finish(&inner, field);
    return field;
}

static void add_format_pieces(Parser *p, Syntax *pieces, const Token *token)
{
    Object literal = token->constant;
    for (const char *at = literal.string; *at && !failed(p->error);) {
        size_t plain = strcspn(at, "{}");
        bool is_doubled = at[plain] && at[plain] == at[plain + 1];
        const char *close = at + strcspn(at, "}");
        if (plain || is_doubled) {
            literal.string = text_slice(p->arena, at, plain + is_doubled);
            syntax_add(p, pieces, constant(p, token->place, literal));
            at += plain + (is_doubled ? 2 : 0);
        } else if (*at == '{' && *close) {
            syntax_add(p, pieces, parse_field(p, token, at + 1, (size_t)(close - at - 1)));
            at = close + 1;
        } else {
            fail_at(p->error, token->place, "this f-string has a lone '%c'; double it", *at);
        }
    }
}

/* Neighbouring strings are one. */
static Syntax *parse_strings(Parser *p)
{
    const Token *first = parser_peek(p);
    Syntax *pieces = syntax_new(p, SYNTAX_FORMAT, first->place, NULL, NULL);
    while (parser_peek(p)->constant.kind == OBJECT_STRING) {
        const Token *token = parser_take(p);
        if (token->kind == TOKEN_FORMAT)
            add_format_pieces(p, pieces, token);
        else
            syntax_add(p, pieces, constant(p, token->place, token->constant));
    }
    Syntax *only = pieces->count == 1 ? pieces->items[0] : NULL;
    return only && only->kind == SYNTAX_CONSTANT && only->constant.kind == OBJECT_STRING ? only
                                                                                         : pieces;
}

/* ---- Brackets ---- */

static Syntax *parse_comprehension(Parser *p, SyntaxKind kind, Syntax *item)
{
    Syntax *comprehension = syntax_new(p, kind, item->place, item, NULL);
    if (kind == SYNTAX_DICT_COMPREHENSION && item->kind != SYNTAX_PAIR)
        return parser_refuse(p, "',' or '}'");
    while (parser_sees(p, "for") || parser_sees(p, "if")) {
        bool is_loop = parser_sees(p, "for");
        Syntax *clause =
            syntax_new(p, is_loop ? SYNTAX_FOR : SYNTAX_IF, parser_take(p)->place, NULL, NULL);
        if (is_loop) {
            syntax_add(p, clause, parse_targets(p));
            parser_expect(p, "in");
        }
        syntax_add(p, comprehension, syntax_add(p, clause, parse_disjunction(p)));
    }
    return comprehension;
}

/* Adds items up to the closing bracket, and takes that. Returns whether there was a comma. */
static bool parse_items(Parser *p, Syntax *list, Rule *rule, const char *closer)
{
    bool has_comma = false;
    while (!parser_accept(p, closer) && !failed(p->error)) {
        syntax_add(p, list, rule(p));
        if (parser_accept(p, ","))
            has_comma = true;
        else if (!parser_sees(p, closer))
            parser_refuse(p, text_format(p->arena, "',' or '%s'", closer));
    }
    return has_comma;
}

static Syntax *parse_pair(Parser *p)
{
    Place place = parser_peek(p)->place;
    if (parser_accept(p, "**"))
        return syntax_new(p, SYNTAX_DOUBLE_STAR, place, parse_expression(p), NULL);
    Syntax *key = parse_expression(p);
    parser_expect(p, ":");
    return syntax_new(p, SYNTAX_PAIR, place, key, parse_expression(p));
}

static Syntax *parse_display(Parser *p, SyntaxKind kind, const char *closer)
{
    Syntax *display = syntax_new(p, kind, parser_take(p)->place, NULL, NULL);
    if (parser_accept(p, closer))
        return display;
    Rule *rule = kind == SYNTAX_DICT ? parse_pair : parse_item;
    Syntax *first = rule(p);
    if (parser_sees(p, "for")) {
        display = parse_comprehension(
            p, kind == SYNTAX_DICT ? SYNTAX_DICT_COMPREHENSION : SYNTAX_LIST_COMPREHENSION, first);
        parser_expect(p, closer);
        return display;
    }
    if (kind == SYNTAX_TUPLE && parser_accept(p, closer))
        return first;
    if (!parser_accept(p, ",") && !parser_sees(p, closer))
        parser_refuse(p, text_format(p->arena, "',' or '%s'", closer));
    parse_items(p, syntax_add(p, display, first), rule, closer);
    return display;
}

static Syntax *parse_atom(Parser *p)
{
    const Token *token = parser_peek(p);
    if (token->constant.kind == OBJECT_STRING)
        return parse_strings(p);
    if (token->kind == TOKEN_CONSTANT)
        return constant(p, token->place, parser_take(p)->constant);
    for (int i = 0; i < COUNT_OF(named_constants); i++)
        if (parser_accept(p, named_constants[i].word))
            return constant(p, token->place, named_constants[i].value);
    if (parser_sees(p, "("))
        return parse_display(p, SYNTAX_TUPLE, ")");
    if (parser_sees(p, "["))
        return parse_display(p, SYNTAX_LIST, "]");
    if (parser_sees(p, "{"))
        return parse_display(p, SYNTAX_DICT, "}");
    if (token->kind != TOKEN_NAME || !parser_sees_expression(p))
        return parser_refuse(p, "a value");
    Syntax *name = syntax_new(p, SYNTAX_NAME, token->place, NULL, NULL);
    name->name = parse_name(p);
    return name;
}

/* ---- What follows an atom ---- */

static Syntax *parse_argument(Parser *p)
{
    const Token *token = parser_peek(p);
    if (parser_accept(p, "**"))
        return syntax_new(p, SYNTAX_DOUBLE_STAR, token->place, parse_expression(p), NULL);
    if (token->kind == TOKEN_NAME && text_equal(token[1].text, "=")) {
        Syntax *keyword = syntax_new(p, SYNTAX_KEYWORD, token->place, NULL, NULL);
        keyword->name = parser_take(p)->text;
        parser_take(p);
        return syntax_add(p, keyword, parse_expression(p));
    }
    Syntax *item = parse_item(p);
    return parser_sees(p, "for") ? parse_comprehension(p, SYNTAX_LIST_COMPREHENSION, item) : item;
}

static Syntax *parse_call(Parser *p, Syntax *callee)
{
    Syntax *call = syntax_new(p, SYNTAX_CALL, callee->place, callee, NULL);
    parse_items(p, call, parse_argument, ")");
    bool has_keyword = false;
    for (int i = 1; i < call->count; i++) {
        const Syntax *argument = call->items[i];
        if (argument->kind == SYNTAX_KEYWORD || argument->kind == SYNTAX_DOUBLE_STAR)
            has_keyword = true;
        else if (has_keyword && argument->kind != SYNTAX_STAR)
            fail_at(p->error, argument->place,
                    "this argument follows a keyword, so it needs one too");
    }
    return call;
}

static Syntax *parse_bound(Parser *p)
{
    return parser_sees_expression(p) ? parse_expression(p)
                                     : constant(p, parser_peek(p)->place, NONE);
}

static Syntax *parse_subscript(Parser *p)
{
    Place place = parser_peek(p)->place;
    Syntax *start = parser_sees(p, ":") ? constant(p, place, NONE) : parse_item(p);
    if (!parser_accept(p, ":"))
        return start;
    Syntax *slice = syntax_new(p, SYNTAX_SLICE, place, start, parse_bound(p));
    return syntax_add(p, slice, parser_accept(p, ":") ? parse_bound(p) : constant(p, place, NONE));
}

static Syntax *parse_index(Parser *p, Syntax *container, Place place)
{
    Syntax *index = syntax_new(p, SYNTAX_TUPLE, place, NULL, NULL);
    bool has_comma = parse_items(p, index, parse_subscript, "]");
    bool is_lone = !has_comma && index->count == 1 && index->items[0]->kind != SYNTAX_STAR;
    return syntax_new(p, SYNTAX_INDEX, place, container, is_lone ? index->items[0] : index);
}

Syntax *parse_primary(Parser *p)
{
    Syntax *primary = parse_atom(p);
    for (;;) {
        Place place = parser_peek(p)->place;
        if (parser_accept(p, "(")) {
            primary = parse_call(p, primary);
        } else if (parser_accept(p, "[")) {
            primary = parse_index(p, primary, place);
        } else if (parser_accept(p, ".")) {
            primary = syntax_new(p, SYNTAX_ATTRIBUTE, parser_peek(p)->place, primary, NULL);
            primary->name = parse_name(p);
        } else {
            return primary;
        }
    }
}
