/* The layout and the vocabulary of bytecode, shared by its reader and its writer. */
#pragma once

#include "io/bytecode/bytecode.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "weights are used as they are stored");

#define BYTECODE_MAGIC "\x89TCH\r\n\x1a\n"
#define PLAIN_ENCODING "plain"
/* In place of a number that refers to something. */
#define ABSENT UINT32_MAX

enum { CONTAINER_VERSION = 1, WEIGHT_ALIGNMENT = 64, TAG_SIZE = 4 };
/* How deep subgraphs may lie, since all that handles them recurses. */
enum { MAX_NESTING = 32 };

typedef struct {
    char magic[8];
    uint32_t version;
    uint32_t reserved;
    uint64_t checksum; /* of the bytes from the next member up to the weights */
    uint64_t weights_start;
    uint64_t file_size;
} Header;

enum { CHECKSUM_START = offsetof(Header, weights_start) };

/* A section refers only to those before it. */
typedef enum {
    SECTION_STRINGS,
    SECTION_PROPERTIES,
    SECTION_DIMS,
    SECTION_TENSORS,
    SECTION_SLOTS,
    SECTION_STATE,
    SECTION_OPS,
    SECTION_STEPS,
    SECTION_OUTPUTS,
    SECTION_UPDATES,
    SECTION_COUNT,
} Section;

/* The kind of slot that stands for the store's own random key, after those of SlotKind. */
enum { STORED_RANDOM_KEY = SLOT_STATE + 1 };

/* The words that files hold in place of enums. Each list is ended by NULL. */
extern const char *const bytecode_section_tags[]; /* by Section */
extern const char *const bytecode_dim_kinds[];    /* by DimKind */
extern const char *const bytecode_slot_kinds[];   /* by SlotKind */
extern const char *const bytecode_field_kinds[];  /* by FieldKind */
extern const char *const bytecode_step_kinds[];   /* by ValueKind */
