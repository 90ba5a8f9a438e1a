/* Python's pickles, as far as they hold plain data. Nothing in a pickle is ever run. */
#pragma once

#include "base/file.h"
#include "base/text.h"
#include "io/weights/document.h"

/* The opcodes of protocols 2 to 5 that build plain data, under their names in Python's pickle. */
typedef enum {
    PICKLE_PROTO = 0x80,
    PICKLE_FRAME = 0x95,
    PICKLE_STOP = '.',
    PICKLE_MARK = '(',

    PICKLE_NONE = 'N',
    PICKLE_NEWTRUE = 0x88,
    PICKLE_NEWFALSE = 0x89,
    PICKLE_BININT1 = 'K',
    PICKLE_BININT2 = 'M',
    PICKLE_BININT = 'J',
    PICKLE_LONG1 = 0x8a,
    PICKLE_BINFLOAT = 'G',
    PICKLE_SHORT_BINUNICODE = 0x8c,
    PICKLE_BINUNICODE = 'X',
    PICKLE_SHORT_BINSTRING = 'U',
    PICKLE_BINSTRING = 'T',
    PICKLE_SHORT_BINBYTES = 'C',
    PICKLE_BINBYTES = 'B',

    PICKLE_EMPTY_TUPLE = ')',
    PICKLE_TUPLE1 = 0x85,
    PICKLE_TUPLE2 = 0x86,
    PICKLE_TUPLE3 = 0x87,
    PICKLE_TUPLE = 't',
    PICKLE_EMPTY_LIST = ']',
    PICKLE_APPEND = 'a',
    PICKLE_APPENDS = 'e',
    PICKLE_EMPTY_SET = 0x8f,
    PICKLE_ADDITEMS = 0x90,
    PICKLE_EMPTY_DICT = '}',
    PICKLE_SETITEM = 's',
    PICKLE_SETITEMS = 'u',

    PICKLE_BINPUT = 'q',
    PICKLE_LONG_BINPUT = 'r',
    PICKLE_MEMOIZE = 0x94,
    PICKLE_BINGET = 'h',
    PICKLE_LONG_BINGET = 'j',

    PICKLE_GLOBAL = 'c',
    PICKLE_STACK_GLOBAL = 0x93,
    PICKLE_REDUCE = 'R',
    PICKLE_NEWOBJ = 0x81,
    PICKLE_BUILD = 'b',
    PICKLE_BINPERSID = 'Q',
} PickleOpcode;

/* Gives what a call of `function` ("module.name") stands for, or fails and gives NULL. */
typedef Document *PickleCall(void *context, const char *function, const Document *arguments);

/* Reads the pickle at the start of `rest`, and moves `rest` past it. Python's own containers are
 * understood, and every other call goes to `call`. A class or function that is only named comes as
 * the string "module.name", and a persistent id as itself. Errors do not name the file. */
Document *pickle_read(Arena *arena, File *rest, PickleCall *call, void *context, Error *error);

typedef struct Pickler Pickler;

struct Pickler {
    Text bytes;
    /* Spells out a tensor, with the functions below. */
    void (*put_tensor)(Pickler *pickler, const Tensor *tensor);
    void *context;
};

/* Appends a whole pickle of protocol 2. Fails if the document holds itself. */
bool pickle_write(Pickler *pickler, const Document *document, Error *error);

void pickle_put(Pickler *pickler, PickleOpcode opcode);
void pickle_put_int(Pickler *pickler, int64_t value);
void pickle_put_string(Pickler *pickler, const char *string);
/* `name` is "module.name". */
void pickle_put_global(Pickler *pickler, const char *name);
