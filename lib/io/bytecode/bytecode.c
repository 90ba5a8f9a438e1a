/* What the reader and the writer of bytecode have in common. */
#include "io/bytecode/bytecode_layout.h"

#include <string.h>

const char *const bytecode_section_tags[SECTION_COUNT + 1] = {
    [SECTION_STRINGS] = "STRS", [SECTION_PROPERTIES] = "PROP", [SECTION_DIMS] = "DIMS",
    [SECTION_TENSORS] = "TENS", [SECTION_SLOTS] = "SLOT",      [SECTION_STATE] = "DICT",
    [SECTION_OPS] = "OPER",     [SECTION_STEPS] = "STEP",      [SECTION_OUTPUTS] = "OUTS",
    [SECTION_UPDATES] = "UPDT",
};

const char *const bytecode_dim_kinds[] = {
    [DIM_NUMBER] = "number",       [DIM_SYMBOL] = "symbol", [DIM_ADD] = "add", [DIM_MUL] = "mul",
    [DIM_FLOOR_DIV] = "floor_div", [DIM_MIN] = "min",       [DIM_MAX] = "max", NULL,
};

const char *const bytecode_slot_kinds[] = {
    [SLOT_PARAMETER] = "parameter",     [SLOT_BUFFER] = "buffer",
    [SLOT_CONSTANT] = "constant",       [SLOT_STATE] = "state",
    [STORED_RANDOM_KEY] = "random_key", NULL,
};

const char *const bytecode_field_kinds[] = {
    [FIELD_BOOL] = "bool",   [FIELD_INT] = "int",
    [FIELD_REAL] = "real",   [FIELD_ENUM] = "enum",
    [FIELD_INTS] = "ints",   [FIELD_DIM] = "dim",
    [FIELD_SHAPE] = "shape", [FIELD_TEXT] = "text",
    [FIELD_GRAPH] = "graph", NULL,
};

const char *const bytecode_step_kinds[] = {
    [VALUE_INPUT] = "input",
    [VALUE_SLOT] = "slot",
    [VALUE_CONSTANT] = "constant",
    [VALUE_RESULT] = "node",
    NULL,
};

const char *bundle_property(const Bundle *bundle, const char *key)
{
    LIST_EACH (property, &bundle->properties) {
        if (text_equal(property->key, key))
            return property->value;
    }
    return NULL;
}

bool is_bytecode(const File *file)
{
    /* The rest of the magic shows damage in transit, which the reader should get to report. */
    return file->size >= 4 && memcmp(file->data, BYTECODE_MAGIC, 4) == 0;
}
