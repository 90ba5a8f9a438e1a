/* Parses the bodies of methods. */
#include "lang/syntax/parser.h"

#include <string.h>

static Syntax *parse_block(Parser *p, int indent);

/* Takes the next token if it is one such as `+=`. */
static bool accept_augmented(Parser *p, Operator *found)
{
    const char *text = parser_peek(p)->text;
    for (Operator each = 0; each < OPERATOR_COUNT; each++) {
        const OperatorRow *row = &operators[each];
        if (row->precedence != PRECEDENCE_COMPARISON && text_starts_with(text, row->symbol) &&
            text_equal(text + strlen(row->symbol), "=")) {
            *found = each;
            return parser_take(p);
        }
    }
    return false;
}

/* An expression, or any assignment. */
static Syntax *parse_assignment(Parser *p)
{
    Syntax *value = parse_expressions(p);
    Place place = parser_peek(p)->place;
    Operator which;
    if (accept_augmented(p, &which)) {
        parser_check_target(p, value);
        if (value->kind == SYNTAX_TUPLE || value->kind == SYNTAX_LIST)
            fail_at(p->error, place, "%s= takes one target", operators[which].symbol);
        Syntax *augment = syntax_new(p, SYNTAX_AUGMENT, place, value, parse_expressions(p));
        augment->operation = which;
        return augment;
    }
    if (parser_accept(p, ":")) { /* a type, which is read and dropped */
        parse_expression(p);
        if (!parser_sees(p, "="))
            parser_refuse(p, "'=' after the type");
    }
    if (!parser_sees(p, "="))
        return value;
    Syntax *assignment = syntax_new(p, SYNTAX_ASSIGN, place, NULL, NULL);
    while (parser_accept(p, "=")) {
        parser_check_target(p, value);
        syntax_add(p, assignment, value);
        value = parse_expressions(p);
    }
    return syntax_add(p, assignment, value);
}

static Syntax *parse_simple_statement(Parser *p)
{
    const Token *token = parser_peek(p);
    Place place = token->place;
    if (parser_accept(p, "pass"))
        return syntax_new(p, SYNTAX_BLOCK, place, NULL, NULL);
    if (parser_accept(p, "return")) {
        Syntax *value = parser_sees_expression(p)
                            ? parse_expressions(p)
                            : syntax_new(p, SYNTAX_CONSTANT, place, NULL, NULL);
        return syntax_new(p, SYNTAX_RETURN, place, value, NULL);
    }
    if (parser_accept(p, "assert")) {
        Syntax *assertion = syntax_new(p, SYNTAX_ASSERT, place, parse_expression(p), NULL);
        return syntax_add(p, assertion, parser_accept(p, ",") ? parse_expression(p) : NULL);
    }
    bool is_break = parser_accept(p, "break");
    if (!is_break && !parser_accept(p, "continue"))
        return parse_assignment(p);
    if (!p->loops)
        fail_at(p->error, place, "`%s` is outside a loop", token->text);
    return syntax_new(p, is_break ? SYNTAX_BREAK : SYNTAX_CONTINUE, place, NULL, NULL);
}

static bool sees_end_of_line(const Parser *p)
{
    return parser_peek(p)->kind == TOKEN_LINE || parser_peek(p)->kind == TOKEN_END;
}

static Syntax *parse_simple_statements(Parser *p)
{
    Syntax *block = syntax_new(p, SYNTAX_BLOCK, parser_peek(p)->place, NULL, NULL);
    do
        syntax_add(p, block, parse_simple_statement(p));
    while (parser_accept(p, ";") && !sees_end_of_line(p));
    if (!sees_end_of_line(p))
        parser_refuse(p, "the end of the line");
    return block;
}

/* The colon and what it governs, for a statement on a line with this indent. */
static Syntax *parse_suite(Parser *p, int indent)
{
    Place place = parser_peek(p)->place;
    parser_expect(p, ":");
    if (!sees_end_of_line(p))
        return parse_simple_statements(p);
    if (parser_peek(p)->indent <= indent)
        fail_at(p->error, place, "indent the lines that belong under this one");
    return parse_block(p, parser_peek(p)->indent);
}

/* Takes the start of the next line, if that has this indent and begins with `word`. */
static bool accept_line(Parser *p, int indent, const char *word)
{
    const Token *line = parser_peek(p);
    return line->kind == TOKEN_LINE && line->indent == indent && text_equal(line[1].text, word) &&
           parser_take(p);
}

static Syntax *parse_if(Parser *p, int indent)
{
    parser_descend(p);
    Place place = parser_take(p)->place;
    Syntax *choice = syntax_new(p, SYNTAX_IF, place, parse_expression(p), NULL);
    syntax_add(p, choice, parse_suite(p, indent));
    if (accept_line(p, indent, "elif"))
        syntax_add(p, choice, syntax_new(p, SYNTAX_BLOCK, place, parse_if(p, indent), NULL));
    else if (accept_line(p, indent, "else") && parser_take(p))
        syntax_add(p, choice, parse_suite(p, indent));
    p->depth--;
    return choice;
}

static Syntax *parse_for(Parser *p, int indent)
{
    parser_descend(p);
    Place place = parser_take(p)->place;
    Syntax *loop = syntax_new(p, SYNTAX_FOR, place, parse_targets(p), NULL);
    parser_expect(p, "in");
    syntax_add(p, loop, parse_expressions(p));
    p->loops++;
    syntax_add(p, loop, parse_suite(p, indent));
    p->loops--;
    p->depth--;
    return loop;
}

static Syntax *parse_block(Parser *p, int indent)
{
    Syntax *block = syntax_new(p, SYNTAX_BLOCK, parser_peek(p)->place, NULL, NULL);
    while (parser_peek(p)->kind == TOKEN_LINE && parser_peek(p)->indent >= indent) {
        const Token *line = parser_take(p);
        if (line->indent > indent)
            fail_at(p->error, line->place, "this line is not indented like any above it");
        syntax_add(p, block,
                   parser_sees(p, "if")    ? parse_if(p, indent)
                   : parser_sees(p, "for") ? parse_for(p, indent)
                                           : parse_simple_statements(p));
    }
    return block;
}

/* Makes the closing expression a return, in each branch of a closing `if` too. */
static void return_closing_expression(Parser *p, Syntax *block)
{
    if (!block->count)
        return;
    Syntax **last = &block->items[block->count - 1];
    if ((*last)->kind == SYNTAX_BLOCK)
        return_closing_expression(p, *last);
    else if ((*last)->kind == SYNTAX_IF)
        for (int i = 1; i < (*last)->count; i++)
            return_closing_expression(p, (*last)->items[i]);
    else if ((*last)->kind < SYNTAX_BLOCK)
        *last = syntax_new(p, SYNTAX_RETURN, (*last)->place, *last, NULL);
}

const Syntax *parse_body(Arena *arena, Source source, Error *error)
{
    bool starts_below = strchr("#\n", source.text[0]) && strchr(source.text, '\n');
    Parser p = parser_new(arena, source, starts_below ? LINES_MARKED : LINES_JOINED, error);
    if (!starts_below) {
        parser_accept(&p, "return");
        Syntax *value = parse_expressions(&p);
        if (parser_peek(&p)->kind == TOKEN_NAME || parser_sees(&p, "="))
            fail_at(error, p.next->place, "a body of statements starts on the line below its `=`");
        return parser_finish(&p, syntax_new(&p, SYNTAX_RETURN, source.place, value, NULL));
    }
    Syntax *block = parse_block(&p, parser_peek(&p)->indent);
    if (parser_peek(&p)->kind == TOKEN_LINE)
        fail_at(error, p.next->place, "this line is not indented like any above it");
    return_closing_expression(&p, block);
    return parser_finish(&p, block);
}
