/* Exchanges: a request and its answer, apart from how they travel. Each belongs to one thread. */
#pragma once

#include "serve/edition.h"

#include <semaphore.h>

#define JSON_LENGTH_HEADER "Inference-Header-Content-Length"

#define STATUSES(X)             \
    X(STATUS_OK, 200)           \
    X(STATUS_BAD_REQUEST, 400)  \
    X(STATUS_UNAUTHORIZED, 401) \
    X(STATUS_NOT_FOUND, 404)    \
    X(STATUS_WRONG_METHOD, 405) \
    X(STATUS_TOO_LARGE, 413)    \
    X(STATUS_UNSUPPORTED, 415)  \
    X(STATUS_UNAVAILABLE, 503)

#define X(constant, code) constant,
typedef enum { STATUSES(X) STATUS_COUNT } Status;
#undef X

extern const int status_codes[STATUS_COUNT];

typedef struct {
    const char *name, *value;
} Pair;

typedef LIST(Pair) Pairs;
typedef struct Meters Meters;
typedef struct Route Route;

typedef struct {
    Arena *arena;
    const char *method, *path;
    Pairs headers, parameters; /* the latter follow the path's question mark */
    File body;

    /* What the server gives it to answer with. */
    const Route *route; /* NULL if there is none */
    const Edition *edition;
    Runner *runner;
    Meters *meters;
    sem_t *seats; /* for decoding: a photo takes far more memory than its file or its tensor */
    bool is_draining, is_admitted;
    double started;

    Error error; /* if it has failed, this is the answer */
    Status status;
    const char *type;
    Pairs reply_headers;
    FILE *stream; /* takes the answer's body; NULL for lack of memory */
    char *reply;
    size_t reply_size;
} Exchange;

/* It is freed with its arena. */
Exchange *exchange_new(void);
/* Whatever the case of its name; NULL if there is none. */
const char *exchange_header(const Exchange *exchange, const char *name);
void exchange_add_header(Exchange *exchange, const char *name, const char *value);
/* A JSON string with this text, quotes and all. */
const char *exchange_quote(Exchange *exchange, const char *text);

/* Fails it with this status, and returns false. Any other failure gets 400, or 503 if it is for
 * lack of memory. */
bool exchange_refuse(Exchange *exchange, Status status, const char *format, ...) PRINTF_LIKE(3);
/* Settles the status and the reply. */
void exchange_conclude(Exchange *exchange);
