/* Syntax trees, and the parser that makes them. */
#pragma once

#include "lang/config.h"
#include "lang/object.h"

/* X(CONSTANT, symbol, precedence, the tensor method). The arithmetic ones bind from the left. */
/* clang-format off */
#define OPERATORS(X) \
    X(EQUAL,         "==",     0, "__eq__") \
    X(NOT_EQUAL,     "!=",     0, "__ne__") \
    X(LESS,          "<",      0, "__lt__") \
    X(LESS_EQUAL,    "<=",     0, "__le__") \
    X(GREATER,       ">",      0, "__gt__") \
    X(GREATER_EQUAL, ">=",     0, "__ge__") \
    X(IN,            "in",     0, NULL) \
    X(NOT_IN,        "not in", 0, NULL) \
    X(IS,            "is",     0, NULL) \
    X(IS_NOT,        "is not", 0, NULL) \
    X(OR,            "|",      1, "__or__") \
    X(XOR,           "^",      2, "__xor__") \
    X(AND,           "&",      3, "__and__") \
    X(SHIFT_LEFT,    "<<",     4, "__lshift__") \
    X(SHIFT_RIGHT,   ">>",     4, "__rshift__") \
    X(ADD,           "+",      5, "__add__") \
    X(SUB,           "-",      5, "__sub__") \
    X(MUL,           "*",      6, "__mul__") \
    X(DIV,           "/",      6, "__truediv__") \
    X(FLOOR_DIV,     "//",     6, "__floordiv__") \
    X(MOD,           "%",      6, "__mod__") \
    X(MATMUL,        "@",      6, "__matmul__") \
    X(NEGATE,        "-",      7, "__neg__") \
    X(PLUS,          "+",      7, NULL) \
    X(INVERT,        "~",      7, "__invert__") \
    X(POW,           "**",     8, "__pow__")
/* clang-format on */

/* In bytes. They keep the cost of comparing or looking up text small. */
enum { LONGEST_NAME = 256, LONGEST_STRING = 64 << 10 };

enum { PRECEDENCE_COMPARISON = 0, PRECEDENCE_UNARY = 7, PRECEDENCE_POWER = 8 };

#define X(constant, ...) OPERATOR_##constant,
typedef enum { OPERATORS(X) OPERATOR_COUNT } Operator;
#undef X

typedef struct {
    const char *symbol;
    int precedence;
    const char *method;
} OperatorRow;

extern const OperatorRow operators[OPERATOR_COUNT];

/* The comments list each kind's parts. */
typedef enum {
    SYNTAX_CONSTANT,
    SYNTAX_NAME,
    SYNTAX_FORMAT,             /* pieces... */
    SYNTAX_TUPLE,              /* items... */
    SYNTAX_LIST,               /* items... */
    SYNTAX_DICT,               /* pairs and double stars... */
    SYNTAX_LIST_COMPREHENSION, /* item, clauses...; a clause is a `for` or an `if` with no body */
    SYNTAX_DICT_COMPREHENSION, /* pair, clauses... */
    SYNTAX_ATTRIBUTE,          /* owner */
    SYNTAX_INDEX,              /* container, index */
    SYNTAX_SLICE,              /* start, stop, step */
    SYNTAX_CALL,               /* callee, arguments... */
    SYNTAX_UNARY,              /* operand */
    SYNTAX_BINARY,             /* left, right */
    SYNTAX_COMPARISON,         /* first, links...; a link is a unary with the next operand */
    SYNTAX_NOT,                /* operand */
    SYNTAX_AND,                /* left, right */
    SYNTAX_OR,                 /* left, right */
    SYNTAX_CONDITIONAL,        /* condition, then, otherwise */
    SYNTAX_LAMBDA,             /* parameters, result */
    /* Parts of others. Among parameters the first three have a name, and only a default as part. */
    SYNTAX_KEYWORD,     /* value */
    SYNTAX_STAR,        /* value */
    SYNTAX_DOUBLE_STAR, /* value */
    SYNTAX_PAIR,        /* key, value */
    SYNTAX_PARAMETERS,  /* keywords, stars and double stars... */
    /* Statements. An expression is one too. */
    SYNTAX_BLOCK,   /* statements... */
    SYNTAX_ASSIGN,  /* targets..., value */
    SYNTAX_AUGMENT, /* target, value */
    SYNTAX_FOR,     /* target, iterable, block */
    SYNTAX_IF,      /* condition, block, [block] */
    SYNTAX_ASSERT,  /* condition, [message] */
    SYNTAX_RETURN,  /* value */
    SYNTAX_BREAK,
    SYNTAX_CONTINUE,
    SYNTAX_COUNT,
} SyntaxKind;

typedef struct Syntax {
    SyntaxKind kind;
    Operator operation;
    Place place;
    const char *name;
    Object constant;
    struct Syntax **items;
    int count, capacity; /* as in a LIST */
} Syntax;

/* These give NULL on error. */

/* An expression, or several with commas, over any number of lines. */
const Syntax *parse_value(Arena *arena, Source source, Error *error);
/* What is between the parentheses of `name(parameters)`. */
const Syntax *parse_signature(Arena *arena, Source source, Error *error);
/* A method's value, as a statement that returns its closing expression. */
const Syntax *parse_body(Arena *arena, Source source, Error *error);
