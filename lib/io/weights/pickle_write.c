/* Writes pickles with only those opcodes that torch.load(weights_only=True) accepts. */
#include "io/weights/pickle.h"

#include "base/encoding.h"
#include "io/bytes.h"

#include <string.h>

enum { PROTOCOL = 2, MAX_DEPTH = 100 };

static void put_with_operand(Pickler *pickler, PickleOpcode opcode, int size, uint64_t operand)
{
    uint8_t bytes[9] = {opcode};
    store_little(bytes + 1, size, operand);
    text_append_bytes(&pickler->bytes, bytes, 1 + (size_t)size);
}

void pickle_put(Pickler *pickler, PickleOpcode opcode)
{
    put_with_operand(pickler, opcode, 0, 0);
}

void pickle_put_int(Pickler *pickler, int64_t value)
{
    if (value >= 0 && value <= UINT8_MAX) {
        put_with_operand(pickler, PICKLE_BININT1, 1, (uint64_t)value);
    } else if (value >= INT32_MIN && value <= INT32_MAX) {
        put_with_operand(pickler, PICKLE_BININT, 4, (uint64_t)value);
    } else {
        put_with_operand(pickler, PICKLE_LONG1, 1, sizeof value);
        text_append_bytes(&pickler->bytes, &value, sizeof value);
    }
}

static void put_float(Pickler *pickler, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    put_with_operand(pickler, PICKLE_BINFLOAT, sizeof bits, __builtin_bswap64(bits));
}

void pickle_put_global(Pickler *pickler, const char *name)
{
    const char *dot = strrchr(name, '.');
    pickle_put(pickler, PICKLE_GLOBAL);
    text_append(&pickler->bytes, "%.*s\n%s\n", (int)(dot - name), name, dot + 1);
}

static bool is_utf8(const char *string)
{
    return !string[utf8_span((const uint8_t *)string, strlen(string))];
}

static void put_unicode(Pickler *pickler, const char *string)
{
    put_with_operand(pickler, PICKLE_BINUNICODE, 4, strlen(string));
    text_append_bytes(&pickler->bytes, string, strlen(string));
}

/* Protocol 2 has no bytes, so Python spells them _codecs.encode(string, "latin1"). */
static void put_bytes(Pickler *pickler, const char *bytes)
{
    Text string = {.arena = pickler->bytes.arena};
    for (const uint8_t *byte = (const uint8_t *)bytes; *byte; byte++) {
        if (*byte < 0x80)
            text_append_bytes(&string, byte, 1);
        else
            text_append(&string, "%c%c", 0xc0 | *byte >> 6, 0x80 | (*byte & 0x3f));
    }
    pickle_put_global(pickler, "_codecs.encode");
    put_unicode(pickler, text_string(&string));
    put_unicode(pickler, "latin1");
    pickle_put(pickler, PICKLE_TUPLE2);
    pickle_put(pickler, PICKLE_REDUCE);
}

/* One stray byte in a file name would otherwise make Python refuse the whole pickle. */
void pickle_put_string(Pickler *pickler, const char *string)
{
    if (is_utf8(string))
        put_unicode(pickler, string);
    else
        put_bytes(pickler, string);
}

static bool put_document(Pickler *pickler, const Document *document, int depth);

static bool put_items(Pickler *pickler, const Document *sequence, PickleOpcode end, int depth)
{
    pickle_put(pickler, PICKLE_MARK);
    LIST_EACH (item, &sequence->items)
        if (!put_document(pickler, *item, depth + 1))
            return false;
    pickle_put(pickler, end);
    return true;
}

static bool put_dict(Pickler *pickler, const Document *dict, int depth)
{
    pickle_put(pickler, PICKLE_EMPTY_DICT);
    pickle_put(pickler, PICKLE_MARK);
    LIST_EACH (entry, &dict->entries)
        if (!put_document(pickler, entry->key, depth + 1) ||
            !put_document(pickler, entry->value, depth + 1))
            return false;
    pickle_put(pickler, PICKLE_SETITEMS);
    return true;
}

static bool put_document(Pickler *pickler, const Document *document, int depth)
{
    if (depth > MAX_DEPTH)
        return false;
    switch (document->kind) {
    case DOCUMENT_NONE:
        pickle_put(pickler, PICKLE_NONE);
        break;
    case DOCUMENT_BOOL:
        pickle_put(pickler, document->integer ? PICKLE_NEWTRUE : PICKLE_NEWFALSE);
        break;
    case DOCUMENT_INT:
        pickle_put_int(pickler, document->integer);
        break;
    case DOCUMENT_FLOAT:
        put_float(pickler, document->real);
        break;
    case DOCUMENT_STRING:
        pickle_put_string(pickler, document->string);
        break;
    case DOCUMENT_TENSOR:
        pickler->put_tensor(pickler, document->tensor);
        break;
    case DOCUMENT_TUPLE:
        return put_items(pickler, document, PICKLE_TUPLE, depth);
    case DOCUMENT_LIST:
        pickle_put(pickler, PICKLE_EMPTY_LIST);
        return put_items(pickler, document, PICKLE_APPENDS, depth);
    case DOCUMENT_DICT:
        return put_dict(pickler, document, depth);
    }
    return true;
}

bool pickle_write(Pickler *pickler, const Document *document, Error *error)
{
    put_with_operand(pickler, PICKLE_PROTO, 1, PROTOCOL);
    if (!put_document(pickler, document, 0))
        return fail(error, "the values are nested over %d deep, or hold themselves", MAX_DEPTH);
    pickle_put(pickler, PICKLE_STOP);
    return true;
}
