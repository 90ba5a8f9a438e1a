/* Reads pickles, with a stack machine that builds documents and calls nothing. */
#include "io/weights/pickle.h"

#include "base/map.h"
#include "io/bytes.h"

#include <string.h>

enum { LONGEST_GLOBAL = 200, MARKED = -1 };
/* Each byte of a pickle can make a value, and it may come deflated. A tensor takes about 30. */
enum { MAX_INSTRUCTIONS = 10 * 1000 * 1000 };

typedef struct {
    Arena *arena, *scratch;
    File *rest;
    LIST(Document *) stack;
    LIST(int) marks; /* heights of the stack */
    Map memo;
    /* A pickle can name one large value many times, so what is copied is rationed by its size. */
    size_t ration;
    int instructions;
    PickleCall *call;
    void *context;
    Error *error;
} Machine;

/* An instruction, with all that it takes from the file and from the stack. */
typedef struct {
    uint64_t operand;
    const uint8_t *bytes; /* `operand` of them */
    Document **items;
    int count;
    int variant;
} Step;

/* Gives the value to push, if any. */
typedef Document *Action(Machine *machine, const Step *step);

typedef struct {
    Action *action;
    int operand_size;
    int pops;       /* a count, or MARKED for all since the last mark */
    int variant;    /* tells apart the instructions that share an action */
    bool has_bytes; /* the operand is their length */
} Instruction;

static Document *damaged(Machine *machine)
{
    fail(machine->error, "the pickle is cut short or damaged; copy or save the file again");
    return NULL;
}

static const uint8_t *take(Machine *machine, uint64_t size)
{
    File *rest = machine->rest;
    if (size > rest->size) {
        damaged(machine);
        return NULL;
    }
    *rest = file_from(rest, size);
    return rest->data - size;
}

static bool spend(Machine *machine, size_t amount)
{
    if (amount > machine->ration)
        return damaged(machine);
    machine->ration -= amount;
    return true;
}

/* The lowest item that instructions may touch. */
static int stack_floor(const Machine *machine)
{
    return machine->marks.count ? machine->marks.items[machine->marks.count - 1] : 0;
}

static Document *top(Machine *machine)
{
    int count = machine->stack.count;
    return count > stack_floor(machine) ? machine->stack.items[count - 1] : damaged(machine);
}

static Document *string_of(Machine *machine, const char *string)
{
    Document *document = document_new(machine->arena, DOCUMENT_STRING);
    document->string = string;
    return document;
}

/* Python's containers, which pickles build by calls. */

/* Python 2 passes an OrderedDict its items as pairs. */
static Document *build_dict(Machine *machine, const Document *arguments)
{
    Document *dict = document_new(machine->arena, DOCUMENT_DICT);
    const Document *pairs = document_at(arguments, 0, DOCUMENT_LIST);
    for (int i = 0; i < document_length(pairs); i++) {
        const Document *pair = pairs->items.items[i];
        if (document_length(pair) != 2 || !spend(machine, 1) ||
            ++machine->instructions > MAX_INSTRUCTIONS)
            return damaged(machine);
        document_put_entry(machine->arena, dict, pair->items.items[0], pair->items.items[1]);
    }
    return dict;
}

static Document *build_counter(Machine *machine, const Document *arguments)
{
    return document_at(arguments, 0, DOCUMENT_DICT) ? arguments->items.items[0]
                                                    : build_dict(machine, arguments);
}

static Document *build_set(Machine *machine, const Document *arguments)
{
    if (!document_at(arguments, 0, DOCUMENT_LIST))
        return document_new(machine->arena, DOCUMENT_TUPLE);
    arguments->items.items[0]->kind = DOCUMENT_TUPLE;
    return arguments->items.items[0];
}

static Document *build_bytes(Machine *machine, const Document *arguments)
{
    return document_at(arguments, 0, DOCUMENT_STRING) ? arguments->items.items[0]
                                                      : string_of(machine, "");
}

/* Protocol 2 spells bytes as a string with one character for each. */
static Document *build_encoded(Machine *machine, const Document *arguments)
{
    const Document *characters = document_at(arguments, 0, DOCUMENT_STRING);
    if (!characters || !spend(machine, strlen(characters->string)))
        return damaged(machine);
    char *bytes = text_copy(machine->arena, characters->string), *end = bytes;
    for (const uint8_t *next = (const uint8_t *)characters->string; *next; next++) {
        uint8_t byte = *next;
        if (byte >= 0xc0 && next[1])
            byte = (uint8_t)(byte << 6 | (*++next & 0x3f));
        *end++ = (char)byte;
    }
    *end = '\0';
    return string_of(machine, bytes);
}

static const struct {
    const char *name;
    Document *(*build)(Machine *machine, const Document *arguments);
} builtins[] = {
    {"collections.OrderedDict", build_dict},
    {"collections.Counter", build_counter},
    {"builtins.set", build_set},
    {"builtins.bytes", build_bytes},
    {"builtins.bytearray", build_bytes},
    {"_codecs.encode", build_encoded},
};

/* The instructions. */

static Document *ignore(Machine *machine, const Step *step)
{
    return NULL;
}

static Document *mark(Machine *machine, const Step *step)
{
    LIST_PUSH(machine->scratch, &machine->marks, machine->stack.count);
    return NULL;
}

static Document *make_bool(Machine *machine, const Step *step)
{
    return document_bool(machine->arena, step->variant);
}

static Document *make_int(Machine *machine, const Step *step)
{
    return document_int(machine->arena, (int32_t)step->operand);
}

/* An integer too large for int64, such as a seed, becomes the nearest float. */
static Document *make_long(Machine *machine, const Step *step)
{
    int size = (int)step->operand;
    bool negative = size && step->bytes[size - 1] & 0x80;
    uint64_t bits = negative ? UINT64_MAX : 0;
    double real = negative ? -1 : 0;
    for (int i = size - 1; i >= 0; i--) {
        bits = bits << 8 | step->bytes[i];
        real = real * 256 + step->bytes[i];
    }
    return size <= 8 ? document_int(machine->arena, (int64_t)bits)
                     : document_float(machine->arena, real);
}

static Document *make_float(Machine *machine, const Step *step)
{
    uint64_t bits = __builtin_bswap64(step->operand);
    double real;
    memcpy(&real, &bits, sizeof real);
    return document_float(machine->arena, real);
}

static Document *make_string(Machine *machine, const Step *step)
{
    return string_of(machine, text_slice(machine->arena, (const char *)step->bytes, step->operand));
}

static void add_items(Machine *machine, Document *container, const Step *step)
{
    for (int i = 0; i < step->count; i++) {
        if (container->kind != DOCUMENT_DICT)
            document_append(machine->arena, container, step->items[i]);
        else if (i % 2 == 1)
            document_put_entry(machine->arena, container, step->items[i - 1], step->items[i]);
    }
}

static Document *make(Machine *machine, const Step *step)
{
    Document *document = document_new(machine->arena, (DocumentKind)step->variant);
    add_items(machine, document, step);
    return document;
}

static Document *extend(Machine *machine, const Step *step)
{
    Document *container = top(machine);
    if (!container || container->kind != (DocumentKind)step->variant ||
        (container->kind == DOCUMENT_DICT && step->count % 2 != 0))
        return damaged(machine);
    add_items(machine, container, step);
    return NULL;
}

static Document *remember(Machine *machine, const Step *step)
{
    uint64_t key = step->variant ? machine->memo.count : step->operand;
    map_put_bytes(&machine->memo, &key, sizeof key, top(machine));
    return NULL;
}

static Document *recall(Machine *machine, const Step *step)
{
    Document *document = map_get_bytes(&machine->memo, &step->operand, sizeof step->operand);
    return document ? document : damaged(machine);
}

static Document *global_of(Machine *machine, const char *module, const char *name)
{
    if (text_equal(module, "__builtin__")) /* its name in protocol 2 */
        module = "builtins";
    return string_of(machine, text_format(machine->arena, "%.*s.%.*s", LONGEST_GLOBAL, module,
                                          LONGEST_GLOBAL, name));
}

static const char *take_line(Machine *machine)
{
    const uint8_t *start = machine->rest->data, *end = memchr(start, '\n', machine->rest->size);
    if (!end)
        return NULL;
    take(machine, (size_t)(end - start) + 1);
    return text_slice(machine->scratch, (const char *)start, (size_t)(end - start));
}

static Document *name_global(Machine *machine, const Step *step)
{
    const char *module = take_line(machine), *name = take_line(machine);
    return module && name ? global_of(machine, module, name) : damaged(machine);
}

static Document *name_stacked_global(Machine *machine, const Step *step)
{
    const Document *module = step->items[0], *name = step->items[1];
    if (module->kind != DOCUMENT_STRING || name->kind != DOCUMENT_STRING)
        return damaged(machine);
    return global_of(machine, module->string, name->string);
}

static Document *reduce(Machine *machine, const Step *step)
{
    const Document *function = step->items[0], *arguments = step->items[1];
    /* Legacy files name a module's class by the id ("module", class, file, source). */
    if (function->kind != DOCUMENT_STRING)
        function = document_at(function, 1, DOCUMENT_STRING);
    if (!function || arguments->kind != DOCUMENT_TUPLE)
        return damaged(machine);
    for (int i = 0; i < COUNT_OF(builtins); i++)
        if (text_equal(function->string, builtins[i].name))
            return builtins[i].build(machine, arguments);
    return machine->call(machine->context, function->string, arguments);
}

static const Instruction instructions[256] = {
    [PICKLE_PROTO] = {ignore, .operand_size = 1},
    [PICKLE_FRAME] = {ignore, .operand_size = 8},
    [PICKLE_MARK] = {mark},

    [PICKLE_NONE] = {make, .variant = DOCUMENT_NONE},
    [PICKLE_NEWTRUE] = {make_bool, .variant = true},
    [PICKLE_NEWFALSE] = {make_bool, .variant = false},
    [PICKLE_BININT1] = {make_int, .operand_size = 1},
    [PICKLE_BININT2] = {make_int, .operand_size = 2},
    [PICKLE_BININT] = {make_int, .operand_size = 4},
    [PICKLE_LONG1] = {make_long, .operand_size = 1, .has_bytes = true},
    [PICKLE_BINFLOAT] = {make_float, .operand_size = 8},
    [PICKLE_SHORT_BINUNICODE] = {make_string, .operand_size = 1, .has_bytes = true},
    [PICKLE_BINUNICODE] = {make_string, .operand_size = 4, .has_bytes = true},
    [PICKLE_SHORT_BINSTRING] = {make_string, .operand_size = 1, .has_bytes = true},
    [PICKLE_BINSTRING] = {make_string, .operand_size = 4, .has_bytes = true},
    [PICKLE_SHORT_BINBYTES] = {make_string, .operand_size = 1, .has_bytes = true},
    [PICKLE_BINBYTES] = {make_string, .operand_size = 4, .has_bytes = true},

    [PICKLE_EMPTY_TUPLE] = {make, .variant = DOCUMENT_TUPLE},
    [PICKLE_TUPLE1] = {make, .pops = 1, .variant = DOCUMENT_TUPLE},
    [PICKLE_TUPLE2] = {make, .pops = 2, .variant = DOCUMENT_TUPLE},
    [PICKLE_TUPLE3] = {make, .pops = 3, .variant = DOCUMENT_TUPLE},
    [PICKLE_TUPLE] = {make, .pops = MARKED, .variant = DOCUMENT_TUPLE},
    [PICKLE_EMPTY_LIST] = {make, .variant = DOCUMENT_LIST},
    [PICKLE_APPEND] = {extend, .pops = 1, .variant = DOCUMENT_LIST},
    [PICKLE_APPENDS] = {extend, .pops = MARKED, .variant = DOCUMENT_LIST},
    [PICKLE_EMPTY_SET] = {make, .variant = DOCUMENT_TUPLE},
    [PICKLE_ADDITEMS] = {extend, .pops = MARKED, .variant = DOCUMENT_TUPLE},
    [PICKLE_EMPTY_DICT] = {make, .variant = DOCUMENT_DICT},
    [PICKLE_SETITEM] = {extend, .pops = 2, .variant = DOCUMENT_DICT},
    [PICKLE_SETITEMS] = {extend, .pops = MARKED, .variant = DOCUMENT_DICT},

    [PICKLE_BINPUT] = {remember, .operand_size = 1},
    [PICKLE_LONG_BINPUT] = {remember, .operand_size = 4},
    [PICKLE_MEMOIZE] = {remember, .variant = true},
    [PICKLE_BINGET] = {recall, .operand_size = 1},
    [PICKLE_LONG_BINGET] = {recall, .operand_size = 4},

    [PICKLE_GLOBAL] = {name_global},
    [PICKLE_STACK_GLOBAL] = {name_stacked_global, .pops = 2},
    [PICKLE_REDUCE] = {reduce, .pops = 2},
    [PICKLE_NEWOBJ] = {reduce, .pops = 2},
    [PICKLE_BUILD] = {ignore, .pops = 1}, /* attributes, such as a state_dict's _metadata */
    [PICKLE_BINPERSID] = {ignore},
};

static bool pop_items(Machine *machine, int count, Step *step)
{
    int available = machine->stack.count - stack_floor(machine);
    if (count == MARKED ? machine->marks.count == 0 : count > available)
        return damaged(machine);
    machine->marks.count -= count == MARKED;
    step->count = count == MARKED ? available : count;
    machine->stack.count -= step->count;
    step->items = step->count ? machine->stack.items + machine->stack.count : NULL;
    return true;
}

static bool run_instruction(Machine *machine, uint8_t opcode)
{
    const Instruction *instruction = &instructions[opcode];
    if (!instruction->action)
        return fail(machine->error,
                    "the pickle is damaged, or holds more than plain data (opcode 0x%02x)", opcode);
    if (++machine->instructions > MAX_INSTRUCTIONS)
        return fail(machine->error,
                    "the pickle has over %d instructions; save long lists as tensors",
                    MAX_INSTRUCTIONS);
    const uint8_t *operand = take(machine, (uint64_t)instruction->operand_size);
    if (!operand)
        return false;
    Step step = {load_little(operand, instruction->operand_size), .variant = instruction->variant};
    step.bytes = take(machine, instruction->has_bytes ? step.operand : 0);
    if (!step.bytes || !pop_items(machine, instruction->pops, &step))
        return false;
    Document *result = instruction->action(machine, &step);
    if (result)
        LIST_PUSH(machine->scratch, &machine->stack, result);
    return !failed(machine->error);
}

Document *pickle_read(Arena *arena, File *rest, PickleCall *call, void *context, Error *error)
{
    Arena *scratch = arena_new();
    Machine machine = {.arena = arena,
                       .scratch = scratch,
                       .rest = rest,
                       .memo = {scratch},
                       .ration = rest->size,
                       .call = call,
                       .context = context,
                       .error = error};
    const uint8_t *opcode = take(&machine, 1);
    while (opcode && *opcode != PICKLE_STOP)
        opcode = run_instruction(&machine, *opcode) ? take(&machine, 1) : NULL;
    Document *document = opcode ? top(&machine) : NULL;
    arena_free(scratch);
    return document;
}
