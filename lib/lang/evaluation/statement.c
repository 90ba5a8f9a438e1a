/* Runs the statements of a body. */
#include "lang/machine.h"

typedef enum { FLOW_ON, FLOW_BREAK, FLOW_CONTINUE, FLOW_RETURN } Flow;

typedef struct {
    Interpreter *in;
    Scope *scope;
    Object result;
} Frame;

typedef Flow Rule(Frame *frame, const Syntax *statement);

static Flow run(Frame *frame, const Syntax *statement);

/* ---- Assignment ---- */

static void unpack(Interpreter *in, Scope *scope, const Syntax *targets, Object value)
{
    /* A copy, since a target may be an item of the very list. */
    const Sequence *given = items_of(in, value);
    given = object_tuple(in, given->count, given->items).sequence;
    bool has_star = false;
    for (int i = 0; i < targets->count; i++)
        has_star |= targets->items[i]->kind == SYNTAX_STAR;
    int needed = targets->count - has_star, spare = given->count - needed;
    if (has_star ? spare < 0 : spare != 0)
        interpreter_fail(in, "this unpacks into %s%d names, but gets %d items from %s",
                         has_star ? "at least " : "", needed, given->count,
                         object_describe(in, value));
    const Object *next = given->items;
    for (int i = 0; i < targets->count && !failed(in->error); i++) {
        const Syntax *target = targets->items[i];
        if (target->kind == SYNTAX_STAR) {
            assign(in, scope, target->items[0], object_list(in, spare, next));
            next += spare;
        } else {
            assign(in, scope, target, *next++);
        }
    }
}

/* A name, attribute or item, with its owner and index evaluated. */
typedef struct {
    const Syntax *syntax;
    Object owner, index;
} Target;

static Target locate(Interpreter *in, Scope *scope, const Syntax *syntax)
{
    Target target = {syntax};
    if (syntax->kind != SYNTAX_NAME)
        target.owner = evaluate_syntax(in, scope, syntax->items[0]);
    if (syntax->kind == SYNTAX_INDEX)
        target.index = evaluate_syntax(in, scope, syntax->items[1]);
    set_place(in, syntax->place);
    return target;
}

static Object fetch(Interpreter *in, Scope *scope, Target target)
{
    if (target.syntax->kind == SYNTAX_NAME)
        return scope_get(in, scope, target.syntax->name);
    if (target.syntax->kind == SYNTAX_ATTRIBUTE)
        return attribute_get(in, target.owner, target.syntax->name);
    return item_get(in, target.owner, target.index);
}

static void store(Interpreter *in, Scope *scope, Target target, Object value)
{
    if (failed(in->error))
        return;
    if (target.syntax->kind == SYNTAX_NAME)
        scope_set(in, scope, target.syntax->name, value);
    else if (target.syntax->kind == SYNTAX_ATTRIBUTE)
        attribute_set(in, target.owner, target.syntax->name, value);
    else
        item_set(in, target.owner, target.index, value);
}

void assign(Interpreter *in, Scope *scope, const Syntax *target, Object value)
{
    set_place(in, target->place);
    if (target->kind == SYNTAX_TUPLE || target->kind == SYNTAX_LIST)
        unpack(in, scope, target, value);
    else
        store(in, scope, locate(in, scope, target), value);
}

static Flow run_assign(Frame *frame, const Syntax *statement)
{
    Object value = evaluate_syntax(frame->in, frame->scope, statement->items[statement->count - 1]);
    for (int i = 0; i < statement->count - 1; i++)
        assign(frame->in, frame->scope, statement->items[i], value);
    return FLOW_ON;
}

static Flow run_augment(Frame *frame, const Syntax *statement)
{
    Interpreter *in = frame->in;
    Target target = locate(in, frame->scope, statement->items[0]);
    bool is_masked = item_is_masked(in, target.owner, target.index);
    Object left = is_masked ? NONE : fetch(in, frame->scope, target);
    Object right = evaluate_syntax(in, frame->scope, statement->items[1]);
    set_place(in, statement->place);
    if (is_masked)
        item_update_masked(in, target.owner, target.index, statement->operation, right);
    else
        store(in, frame->scope, target, apply_augmented(in, statement->operation, left, right));
    return FLOW_ON;
}

/* ---- Control ---- */

static Flow run_block(Frame *frame, const Syntax *block)
{
    Flow flow = FLOW_ON;
    for (int i = 0; i < block->count && flow == FLOW_ON; i++)
        flow = run(frame, block->items[i]);
    return flow;
}

static Flow run_for(Frame *frame, const Syntax *loop)
{
    Object iterable = evaluate_syntax(frame->in, frame->scope, loop->items[1]);
    set_place(frame->in, loop->items[1]->place);
    const Sequence *items = items_of(frame->in, iterable);
    Flow flow = FLOW_ON;
    for (int i = 0; i < items->count && flow != FLOW_BREAK && flow != FLOW_RETURN; i++) {
        assign(frame->in, frame->scope, loop->items[0], items->items[i]);
        flow = run(frame, loop->items[2]);
    }
    return flow == FLOW_RETURN ? FLOW_RETURN : FLOW_ON;
}

static bool holds(Frame *frame, const Syntax *statement)
{
    Object condition = evaluate_syntax(frame->in, frame->scope, statement->items[0]);
    set_place(frame->in, statement->items[0]->place);
    return is_true(frame->in, condition);
}

static Flow run_if(Frame *frame, const Syntax *choice)
{
    int branch = holds(frame, choice) ? 1 : 2;
    return branch < choice->count ? run(frame, choice->items[branch]) : FLOW_ON;
}

static Flow run_assert(Frame *frame, const Syntax *assertion)
{
    Interpreter *in = frame->in;
    if (holds(frame, assertion))
        return FLOW_ON;
    bool has_message = assertion->count > 1;
    const char *message =
        has_message ? string_of(in, evaluate_syntax(in, frame->scope, assertion->items[1])).string
                    : "";
    set_place(in, assertion->place);
    if (assertion->place.file == library_file) /* The user wrote a call, and no assertion. */
        interpreter_fail(in, "%s", message);
    else
        interpreter_fail(in, "the assertion fails%s%s", has_message ? ": " : "", message);
    return FLOW_RETURN;
}

static Flow run_return(Frame *frame, const Syntax *statement)
{
    frame->result = evaluate_syntax(frame->in, frame->scope, statement->items[0]);
    return FLOW_RETURN;
}

static Flow run_jump(Frame *frame, const Syntax *statement)
{
    return statement->kind == SYNTAX_BREAK ? FLOW_BREAK : FLOW_CONTINUE;
}

static Rule *const rules[SYNTAX_COUNT] = {
    [SYNTAX_BLOCK] = run_block,   [SYNTAX_ASSIGN] = run_assign, [SYNTAX_AUGMENT] = run_augment,
    [SYNTAX_FOR] = run_for,       [SYNTAX_IF] = run_if,         [SYNTAX_ASSERT] = run_assert,
    [SYNTAX_RETURN] = run_return, [SYNTAX_BREAK] = run_jump,    [SYNTAX_CONTINUE] = run_jump,
};

/* An error returns from the body. */
static Flow run(Frame *frame, const Syntax *statement)
{
    if (!descend(frame->in))
        return FLOW_RETURN;
    Flow flow = FLOW_ON;
    if (rules[statement->kind])
        flow = rules[statement->kind](frame, statement);
    else
        evaluate_syntax(frame->in, frame->scope, statement);
    ascend(frame->in);
    return flow;
}

Object run_body(Interpreter *in, Scope *scope, const Syntax *body)
{
    Frame frame = {in, scope};
    run(&frame, body);
    return frame.result;
}
