/* Evaluates expressions. Each rule evaluates its parts, and then acts at its own place. */
#include "lang/machine.h"

#include <string.h>

typedef Object Rule(Interpreter *in, Scope *scope, const Syntax *syntax);

/* Evaluates a part, and comes back to the place of the whole. */
static Object part(Interpreter *in, Scope *scope, const Syntax *whole, int position)
{
    Object value = evaluate_syntax(in, scope, whole->items[position]);
    set_place(in, whole->place);
    return value;
}

static Object constant(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    return syntax->constant;
}

static Object name(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    return scope_get(in, scope, syntax->name);
}

static Object format(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    Text text = {.arena = in->arena};
    const char *folder = NULL;
    for (int i = 0; i < syntax->count && !failed(in->error); i++) {
        Object piece = string_of(in, part(in, scope, syntax, i));
        folder = folder ? folder : piece.folder;
        text_append(&text, "%s", piece.string);
        spend(in, (int64_t)strlen(piece.string) / BYTES_PER_STEP);
    }
    return object_text(in, &text, folder);
}

/* ---- Displays ---- */

/* Adds what an item stands for: itself, or after a star its items. */
static void add_item(Interpreter *in, Scope *scope, const Syntax *item, Sequence *items)
{
    if (item->kind != SYNTAX_STAR) {
        sequence_push(in, items, evaluate_syntax(in, scope, item));
        return;
    }
    const Sequence *spread = items_of(in, part(in, scope, item, 0));
    for (int i = 0; i < spread->count; i++)
        sequence_push(in, items, spread->items[i]);
}

static const Dict *spread_dict(Interpreter *in, Scope *scope, const Syntax *stars)
{
    Object spread = part(in, scope, stars, 0);
    if (spread.kind == OBJECT_DICT)
        return spread.dict;
    object_refuse(in, spread, "what follows **", "a dict");
    return object_dict(in).dict;
}

static void add_pair(Interpreter *in, Scope *scope, const Syntax *pair, Dict *dict)
{
    if (pair->kind == SYNTAX_PAIR) {
        Object key = part(in, scope, pair, 0);
        dict_put(in, dict, key, part(in, scope, pair, 1));
        return;
    }
    const Dict *spread = spread_dict(in, scope, pair);
    for (int i = 0; i < spread->keys.count; i++)
        dict_put(in, dict, spread->keys.items[i], spread->values.items[i]);
}

static void add_to(Interpreter *in, Scope *scope, const Syntax *item, Object collection)
{
    if (collection.kind == OBJECT_DICT)
        add_pair(in, scope, item, collection.dict);
    else
        add_item(in, scope, item, collection.sequence);
}

static Object empty_collection(Interpreter *in, SyntaxKind kind)
{
    if (kind == SYNTAX_DICT || kind == SYNTAX_DICT_COMPREHENSION)
        return object_dict(in);
    return object_sequence(in, kind == SYNTAX_TUPLE ? OBJECT_TUPLE : OBJECT_LIST, 0, NULL);
}

static Object display(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    Object collection = empty_collection(in, syntax->kind);
    for (int i = 0; i < syntax->count; i++)
        add_to(in, scope, syntax->items[i], collection);
    return collection;
}

/* Runs a comprehension's clauses from `position` on. */
static void comprehend(Interpreter *in, Scope *scope, const Syntax *syntax, int position,
                       Object collection)
{
    if (!descend(in))
        return;
    const Syntax *clause = position < syntax->count ? syntax->items[position] : NULL;
    if (!clause) {
        add_to(in, scope, syntax->items[0], collection);
    } else if (clause->kind == SYNTAX_FOR) {
        const Sequence *items = items_of(in, part(in, scope, clause, 1));
        for (int i = 0; i < items->count && !failed(in->error); i++) {
            assign(in, scope, clause->items[0], items->items[i]);
            comprehend(in, scope, syntax, position + 1, collection);
        }
    } else if (is_true(in, part(in, scope, clause, 0))) {
        comprehend(in, scope, syntax, position + 1, collection);
    }
    ascend(in);
}

static Object comprehension(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    Object collection = empty_collection(in, syntax->kind);
    comprehend(in, scope_new(in, scope), syntax, 1, collection);
    return collection;
}

/* ---- Attributes, indexes and calls ---- */

static Object attribute(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    return attribute_get(in, part(in, scope, syntax, 0), syntax->name);
}

static Object subscript(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    Object container = part(in, scope, syntax, 0);
    return item_get(in, container, part(in, scope, syntax, 1));
}

static Object slice(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    Object bounds[3];
    for (int i = 0; i < COUNT_OF(bounds); i++)
        bounds[i] = part(in, scope, syntax, i);
    return object_sequence(in, OBJECT_SLICE, COUNT_OF(bounds), bounds);
}

static Object call(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    Object callee = part(in, scope, syntax, 0);
    Sequence items = {0};
    LIST(Keyword) keywords = {0};
    for (int i = 1; i < syntax->count; i++) {
        const Syntax *argument = syntax->items[i];
        if (argument->kind == SYNTAX_KEYWORD) {
            Keyword keyword = {argument->name, part(in, scope, argument, 0)};
            LIST_PUSH(in->arena, &keywords, keyword);
        } else if (argument->kind == SYNTAX_DOUBLE_STAR) {
            const Dict *spread = spread_dict(in, scope, argument);
            for (int j = 0; j < spread->keys.count && spend(in, 2); j++) {
                Keyword keyword = {object_as_string(in, spread->keys.items[j], "a keyword"),
                                   spread->values.items[j]};
                LIST_PUSH(in->arena, &keywords, keyword);
            }
        } else {
            add_item(in, scope, argument, &items);
        }
    }
    set_place(in, syntax->place);
    return call_object(in, callee,
                       (Passed){items.count, items.items, keywords.count, keywords.items});
}

static Object lambda(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    return object_function(in, (Function){FUNCTION_BODY, "lambda",
                                          signature_new(in, scope, syntax->items[0]),
                                          .body = syntax->items[1], .scope = scope});
}

/* ---- Operators ---- */

static Object unary(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    return apply_unary(in, syntax->operation, part(in, scope, syntax, 0));
}

static Object binary(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    Object left = part(in, scope, syntax, 0);
    return apply_binary(in, syntax->operation, left, part(in, scope, syntax, 1));
}

static Object comparison(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    Object left = part(in, scope, syntax, 0), result = object_bool(true);
    for (int i = 1; i < syntax->count && is_true(in, result); i++) {
        const Syntax *link = syntax->items[i];
        Object right = part(in, scope, link, 0);
        result = apply_comparison(in, link->operation, left, right);
        left = right;
    }
    return result;
}

static Object negation(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    return object_bool(!is_true(in, part(in, scope, syntax, 0)));
}

static Object and_or(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    Object left = part(in, scope, syntax, 0);
    return is_true(in, left) == (syntax->kind == SYNTAX_OR) ? left : part(in, scope, syntax, 1);
}

static Object conditional(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    return part(in, scope, syntax, is_true(in, part(in, scope, syntax, 0)) ? 1 : 2);
}

static Object stray_star(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    return interpreter_fail(in, "a * spreads items only in a call, a list or a tuple");
}

static Rule *const rules[SYNTAX_COUNT] = {
    [SYNTAX_CONSTANT] = constant,
    [SYNTAX_NAME] = name,
    [SYNTAX_FORMAT] = format,
    [SYNTAX_TUPLE] = display,
    [SYNTAX_LIST] = display,
    [SYNTAX_DICT] = display,
    [SYNTAX_SLICE] = slice,
    [SYNTAX_LIST_COMPREHENSION] = comprehension,
    [SYNTAX_DICT_COMPREHENSION] = comprehension,
    [SYNTAX_ATTRIBUTE] = attribute,
    [SYNTAX_INDEX] = subscript,
    [SYNTAX_CALL] = call,
    [SYNTAX_LAMBDA] = lambda,
    [SYNTAX_UNARY] = unary,
    [SYNTAX_BINARY] = binary,
    [SYNTAX_COMPARISON] = comparison,
    [SYNTAX_NOT] = negation,
    [SYNTAX_AND] = and_or,
    [SYNTAX_OR] = and_or,
    [SYNTAX_CONDITIONAL] = conditional,
    [SYNTAX_STAR] = stray_star,
};

Object evaluate_syntax(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    if (!syntax)
        return NONE;
    set_place(in, syntax->place);
    if (!descend(in))
        return NONE;
    Object value = rules[syntax->kind](in, scope, syntax);
    ascend(in);
    return failed(in->error) ? NONE : value;
}
