/* Binds a call's arguments to a function's parameters, by Python's rules. */
#include "lang/machine.h"

Signature *signature_new(Interpreter *in, Scope *scope, const Syntax *parameters)
{
    int count = parameters ? parameters->count : 0;
    spend(in, STEPS_PER_CALL + count);
    Signature *signature = NEW(in->arena, Signature);
    *signature = (Signature){0,
                             NEW_ARRAY(in->arena, const char *, count),
                             NEW_ARRAY(in->arena, const Object *, count),
                             0,
                             -1,
                             -1};
    bool is_positional = true;
    for (int i = 0; i < count; i++) {
        const Syntax *parameter = parameters->items[i];
        is_positional &= parameter->kind == SYNTAX_KEYWORD;
        if (!parameter->name)
            continue;
        int position = signature->count++;
        signature->names[position] = parameter->name;
        signature->positional += is_positional;
        if (parameter->kind == SYNTAX_STAR)
            signature->rest = position;
        if (parameter->kind == SYNTAX_DOUBLE_STAR)
            signature->keyword_rest = position;
        if (parameter->count) {
            Object value = evaluate_syntax(in, scope, parameter->items[0]);
            signature->defaults[position] = arena_copy(in->arena, &value, sizeof value);
        }
    }
    return signature;
}

/* "Linear(in_features, out_features, bias)", for messages. */
static const char *outline(Interpreter *in, const Signature *signature, const char *name)
{
    Text text = {.arena = in->arena};
    text_append(&text, "%s(", name);
    for (int i = 0; i < signature->count; i++) {
        const char *stars = i == signature->rest           ? "*"
                            : i == signature->keyword_rest ? "**"
                            : i == signature->positional   ? "*, "
                                                           : "";
        text_append(&text, "%s%s%s", i ? ", " : "", stars, signature->names[i]);
        if (signature->defaults[i])
            text_append(&text, "=%s", object_repr(in, *signature->defaults[i]));
    }
    text_append(&text, ")");
    return text_string(&text);
}

int signature_position(const Signature *signature, const char *name)
{
    for (int i = 0; i < signature->count; i++)
        if (i != signature->rest && i != signature->keyword_rest &&
            text_equal(signature->names[i], name))
            return i;
    return -1;
}

static void refuse_keyword(Interpreter *in, const Signature *signature, const char *name,
                           const char *keyword)
{
    Suggestion nearest = {.word = keyword};
    for (int i = 0; i < signature->count; i++)
        suggestion_offer(&nearest, signature->names[i]);
    if (nearest.best && nearest.distance)
        interpreter_fail(in, "%s has no argument '%s'%s", name, keyword, suggestion_hint(&nearest));
    interpreter_fail(in, "%s has no argument '%s'; it is %s", name, keyword,
                     outline(in, signature, name));
}

static void bind_keywords(Interpreter *in, const Signature *signature, const char *name,
                          Passed passed, Object *values, bool *bound)
{
    Dict *rest = signature->keyword_rest < 0 ? NULL : values[signature->keyword_rest].dict;
    for (int i = 0; i < passed.keyword_count && spend(in, 1 + signature->count / BYTES_PER_STEP);
         i++) {
        const Keyword *keyword = &passed.keywords[i];
        int position = signature_position(signature, keyword->name);
        Object key = object_string(keyword->name);
        if (position >= 0 ? bound[position] : rest && dict_get(in, rest, key)) {
            interpreter_fail(in, "%s gets '%s' twice", name, keyword->name);
        } else if (position >= 0) {
            values[position] = keyword->value;
            bound[position] = true;
        } else if (rest) {
            dict_put(in, rest, key, keyword->value);
        } else {
            refuse_keyword(in, signature, name, keyword->name);
        }
    }
}

Object *signature_bind(Interpreter *in, const Signature *signature, const char *name, Passed passed)
{
    if (!spend(in, STEPS_PER_CALL + signature->count))
        return NULL;
    Object *values = NEW_ARRAY(in->arena, Object, signature->count);
    bool *bound = NEW_ARRAY(in->arena, bool, signature->count);
    int named = (int)min_i64(passed.count, signature->positional);
    for (int i = 0; i < named; i++) {
        values[i] = passed.items[i];
        bound[i] = true;
    }
    if (signature->rest >= 0) {
        values[signature->rest] =
            object_tuple(in, passed.count - named, named ? passed.items + named : passed.items);
        bound[signature->rest] = true;
    } else if (passed.count > named) {
        interpreter_fail(in, "%s gets %d argument%s, which is too many; it is %s", name,
                         passed.count, passed.count == 1 ? "" : "s", outline(in, signature, name));
    }
    if (signature->keyword_rest >= 0) {
        values[signature->keyword_rest] = object_dict(in);
        bound[signature->keyword_rest] = true;
    }
    bind_keywords(in, signature, name, passed, values, bound);
    for (int i = 0; i < signature->count && !failed(in->error); i++) {
        if (!bound[i] && signature->defaults[i])
            values[i] = *signature->defaults[i];
        else if (!bound[i])
            interpreter_fail(in, "%s needs the argument '%s'; it is %s", name, signature->names[i],
                             outline(in, signature, name));
    }
    return failed(in->error) ? NULL : values;
}
