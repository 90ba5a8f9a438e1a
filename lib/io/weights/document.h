/* Documents: the trees of plain Python values and tensors that torch.save files hold. */
#pragma once

#include "tensor/tensor.h"

typedef enum {
    DOCUMENT_NONE,
    DOCUMENT_BOOL,
    DOCUMENT_INT,
    DOCUMENT_FLOAT,
    DOCUMENT_STRING, /* a str; or bytes, when it is not UTF-8 */
    DOCUMENT_TUPLE,
    DOCUMENT_LIST,
    DOCUMENT_DICT,
    DOCUMENT_TENSOR,
} DocumentKind;

typedef struct Document Document;

typedef struct {
    Document *key, *value;
} DocumentEntry;

/* In a document that was read from a file, a node may have several parents, or even hold itself:
 * look things up in it, and do not walk it blindly. */
struct Document {
    DocumentKind kind;
    union {
        int64_t integer; /* a bool too */
        double real;
        const char *string;
        LIST(Document *) items;      /* of a tuple or list */
        LIST(DocumentEntry) entries; /* of a dict, in order */
        const Tensor *tensor;
    };
};

/* None, or an empty tuple, list or dict. */
Document *document_new(Arena *arena, DocumentKind kind);
Document *document_bool(Arena *arena, bool value);
Document *document_int(Arena *arena, int64_t value);
Document *document_float(Arena *arena, double value);
/* Copies the string. */
Document *document_string(Arena *arena, const char *value);
/* Copies the view, but not its data. */
Document *document_tensor(Arena *arena, const Tensor *tensor);
/* A dict of tensors by name: a state_dict. */
Document *document_of_tensors(Arena *arena, const NamedTensors *tensors);

/* A copy of a tree, with its tensors' data; tied ones stay tied. NULL if memory runs out. */
Document *document_copy(Arena *arena, const Document *document, Error *error);

/* Adds to the end of a tuple or list. */
void document_append(Arena *arena, Document *sequence, Document *item);
/* These add to the end of a dict. As in Python, a later entry hides one with the same key. */
void document_put(Arena *arena, Document *dict, const char *key, Document *value);
void document_put_entry(Arena *arena, Document *dict, Document *key, Document *value);

/* The value under `key` if it is of this kind, else NULL. `dict` may be NULL or no dict at all, so
 * look-ups can be chained. */
const Document *document_get(const Document *dict, const char *key, DocumentKind kind);
/* The same for the items of a tuple or list. Anything else has length 0. */
const Document *document_at(const Document *sequence, int index, DocumentKind kind);
int document_length(const Document *sequence);
