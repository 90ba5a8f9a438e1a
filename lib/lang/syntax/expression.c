/* Parses operators, lambdas and parameter lists. */
#include "lang/syntax/parser.h"

#define X(constant, symbol, precedence, method) {symbol, precedence, method},
const OperatorRow operators[OPERATOR_COUNT] = {OPERATORS(X)};
#undef X

/* Takes the next token if it is an operator of this precedence. */
static bool accept_operator(Parser *p, int precedence, Operator *found)
{
    for (Operator each = 0; each < OPERATOR_COUNT; each++) {
        if (operators[each].precedence == precedence && parser_accept(p, operators[each].symbol)) {
            *found = each;
            return true;
        }
    }
    return false;
}

static Syntax *operation(Parser *p, Operator which, Place place, Syntax *left, Syntax *right)
{
    Syntax *syntax = syntax_new(p, right ? SYNTAX_BINARY : SYNTAX_UNARY, place, left, right);
    syntax->operation = which;
    return syntax;
}

static Syntax *parse_unary(Parser *p)
{
    parser_descend(p);
    Place place = parser_peek(p)->place;
    Operator which;
    Syntax *result;
    if (accept_operator(p, PRECEDENCE_UNARY, &which)) {
        result = operation(p, which, place, parse_unary(p), NULL);
    } else {
        result = parse_primary(p);
        place = parser_peek(p)->place;
        if (accept_operator(p, PRECEDENCE_POWER, &which))
            result = operation(p, which, place, result, parse_unary(p));
    }
    p->depth--;
    return result;
}

static Syntax *parse_binary(Parser *p, int precedence)
{
    if (precedence == PRECEDENCE_UNARY)
        return parse_unary(p);
    Syntax *left = parse_binary(p, precedence + 1);
    for (;;) {
        Place place = parser_peek(p)->place;
        Operator which;
        if (!accept_operator(p, precedence, &which))
            return left;
        left = operation(p, which, place, left, parse_binary(p, precedence + 1));
    }
}

static bool accept_comparison(Parser *p, Operator *found)
{
    if (parser_accept(p, "not")) {
        parser_expect(p, "in");
        *found = OPERATOR_NOT_IN;
        return true;
    }
    if (!accept_operator(p, PRECEDENCE_COMPARISON, found))
        return false;
    if (*found == OPERATOR_IS && parser_accept(p, "not"))
        *found = OPERATOR_IS_NOT;
    return true;
}

static Syntax *parse_comparison(Parser *p)
{
    Syntax *first = parse_binary(p, PRECEDENCE_COMPARISON + 1), *chain = NULL;
    for (;;) {
        Place place = parser_peek(p)->place;
        Operator which;
        if (!accept_comparison(p, &which))
            return chain ? chain : first;
        if (!chain)
            chain = syntax_new(p, SYNTAX_COMPARISON, place, first, NULL);
        syntax_add(p, chain,
                   operation(p, which, place, parse_binary(p, PRECEDENCE_COMPARISON + 1), NULL));
    }
}

static Syntax *parse_negation(Parser *p)
{
    Place place = parser_peek(p)->place;
    if (!parser_accept(p, "not"))
        return parse_comparison(p);
    parser_descend(p);
    Syntax *result = syntax_new(p, SYNTAX_NOT, place, parse_negation(p), NULL);
    p->depth--;
    return result;
}

static Syntax *parse_joined(Parser *p, const char *word, SyntaxKind kind,
                            Syntax *(*operand)(Parser *))
{
    Syntax *left = operand(p);
    while (parser_sees(p, word)) {
        Place place = parser_take(p)->place;
        left = syntax_new(p, kind, place, left, operand(p));
    }
    return left;
}

static Syntax *parse_conjunction(Parser *p)
{
    return parse_joined(p, "and", SYNTAX_AND, parse_negation);
}

Syntax *parse_disjunction(Parser *p)
{
    return parse_joined(p, "or", SYNTAX_OR, parse_conjunction);
}

static Syntax *parse_parameter(Parser *p, bool annotated)
{
    Place place = parser_peek(p)->place;
    SyntaxKind kind = parser_accept(p, "*")    ? SYNTAX_STAR
                      : parser_accept(p, "**") ? SYNTAX_DOUBLE_STAR
                                               : SYNTAX_KEYWORD;
    Syntax *parameter = syntax_new(p, kind, place, NULL, NULL);
    if (kind != SYNTAX_STAR || !parser_sees(p, ","))
        parameter->name = parse_name(p);
    if (annotated && parser_accept(p, ":"))
        parse_expression(p);
    if (kind == SYNTAX_KEYWORD && parser_accept(p, "="))
        syntax_add(p, parameter, parse_expression(p));
    return parameter;
}

/* Type annotations, which a lambda cannot have, are read and dropped. */
static Syntax *parse_parameters(Parser *p, bool annotated)
{
    Syntax *list = syntax_new(p, SYNTAX_PARAMETERS, parser_peek(p)->place, NULL, NULL);
    Map names = {.arena = p->arena};
    bool has_star = false, is_closed = false;
    while (parser_peek(p)->kind != TOKEN_END && !parser_sees(p, ":")) {
        Syntax *parameter = parse_parameter(p, annotated);
        if (is_closed || (has_star && parameter->kind == SYNTAX_STAR))
            fail_at(p->error, parameter->place, "parameters come in the order a, *b, c, **d");
        if (parameter->name && map_get(&names, parameter->name))
            fail_at(p->error, parameter->place, "the parameter '%s' is repeated", parameter->name);
        if (parameter->name)
            map_put(&names, parameter->name, parameter);
        has_star |= parameter->kind == SYNTAX_STAR;
        is_closed = parameter->kind == SYNTAX_DOUBLE_STAR;
        syntax_add(p, list, parameter);
        if (!parser_accept(p, ","))
            break;
    }
    return list;
}

static Syntax *parse_lambda(Parser *p)
{
    Place place = parser_take(p)->place;
    Syntax *parameters = parse_parameters(p, false);
    parser_expect(p, ":");
    return syntax_new(p, SYNTAX_LAMBDA, place, parameters,
                      syntax_new(p, SYNTAX_RETURN, place, parse_expression(p), NULL));
}

static Syntax *parse_conditional(Parser *p)
{
    Syntax *then = parse_disjunction(p);
    if (!parser_sees(p, "if"))
        return then;
    Place place = parser_take(p)->place;
    Syntax *choice = syntax_new(p, SYNTAX_CONDITIONAL, place, parse_disjunction(p), then);
    parser_expect(p, "else");
    return syntax_add(p, choice, parse_expression(p));
}

Syntax *parse_expression(Parser *p)
{
    parser_descend(p);
    Syntax *result = parser_sees(p, "lambda") ? parse_lambda(p) : parse_conditional(p);
    p->depth--;
    return result;
}

static Syntax *parse_starred(Parser *p, Syntax *(*rule)(Parser *))
{
    Place place = parser_peek(p)->place;
    return parser_accept(p, "*") ? syntax_new(p, SYNTAX_STAR, place, rule(p), NULL) : rule(p);
}

Syntax *parse_item(Parser *p)
{
    return parse_starred(p, parse_expression);
}

/* One of `rule`, or a tuple of them if a comma follows. */
static Syntax *parse_with_commas(Parser *p, Syntax *(*rule)(Parser *))
{
    Place place = parser_peek(p)->place;
    Syntax *first = parse_starred(p, rule);
    if (!parser_sees(p, ","))
        return first;
    Syntax *tuple = syntax_new(p, SYNTAX_TUPLE, place, first, NULL);
    while (parser_accept(p, ",") && parser_sees_expression(p))
        syntax_add(p, tuple, parse_starred(p, rule));
    return tuple;
}

Syntax *parse_expressions(Parser *p)
{
    return parse_with_commas(p, parse_expression);
}

Syntax *parse_targets(Parser *p)
{
    Syntax *targets = parse_with_commas(p, parse_primary);
    parser_check_target(p, targets);
    return targets;
}

const Syntax *parse_value(Arena *arena, Source source, Error *error)
{
    Parser p = parser_new(arena, source, LINES_JOINED, error);
    Syntax *value = parse_expressions(&p);
    const Token *next = parser_peek(&p);
    if (next->kind == TOKEN_NAME && text_equal(next[1].text, "="))
        fail_at(
            error, next->place,
            "an indented line continues the value above it; start the key '%s' in the first column",
            next->text);
    if (parser_sees(&p, ";"))
        fail_at(error, next->place, "a comment after a value starts with #, not ;");
    return parser_finish(&p, value);
}

const Syntax *parse_signature(Arena *arena, Source source, Error *error)
{
    Parser p = parser_new(arena, source, LINES_JOINED, error);
    return parser_finish(&p, parse_parameters(&p, true));
}
