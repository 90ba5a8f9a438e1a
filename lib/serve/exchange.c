/* Holds a request, and turns its failure into an answer. */
#include "serve/exchange.h"

#include "model/report.h"

#include <stdlib.h>
#include <strings.h>

#define X(constant, code) code,
const int status_codes[STATUS_COUNT] = {STATUSES(X)};
#undef X

static void release(void *resource)
{
    Exchange *exchange = resource;
    if (exchange->stream)
        fclose(exchange->stream);
    free(exchange->reply);
}

Exchange *exchange_new(void)
{
    Arena *arena = arena_new();
    Exchange *exchange = NEW(arena, Exchange);
    exchange->arena = arena;
    exchange->body = (File){"the request", (const uint8_t *)""};
    exchange->type = "application/json";
    exchange->stream = open_memstream(&exchange->reply, &exchange->reply_size);
    arena_defer(arena, release, exchange);
    if (!exchange->stream)
        fail_memory(&exchange->error, BUFSIZ);
    return exchange;
}

const char *exchange_header(const Exchange *exchange, const char *name)
{
    LIST_EACH (header, &exchange->headers)
        if (strcasecmp(header->name, name) == 0)
            return header->value;
    return NULL;
}

void exchange_add_header(Exchange *exchange, const char *name, const char *value)
{
    LIST_PUSH(exchange->arena, &exchange->reply_headers, (Pair){name, value});
}

const char *exchange_quote(Exchange *exchange, const char *text)
{
    return report_finish(exchange->arena, report_text(text));
}

bool exchange_refuse(Exchange *exchange, Status status, const char *format, ...)
{
    if (!failed(&exchange->error))
        exchange->status = status;
    va_list arguments;
    va_start(arguments, format);
    fail_with(&exchange->error, ERROR_FAILED, (Place){0}, format, arguments);
    va_end(arguments);
    return false;
}

void exchange_conclude(Exchange *exchange)
{
    Error *error = &exchange->error;
    if (!failed(error) && (fflush(exchange->stream) || ferror(exchange->stream)))
        fail_memory(error, exchange->reply_size);
    if (!failed(error))
        return;
    if (exchange->status == STATUS_OK)
        exchange->status = error->kind == ERROR_MEMORY ? STATUS_UNAVAILABLE : STATUS_BAD_REQUEST;
    release(exchange);
    exchange->stream = NULL;
    exchange->type = "application/json";
    int size =
        asprintf(&exchange->reply, "{\"error\": %s}\n", exchange_quote(exchange, error->message));
    exchange->reply = size < 0 ? NULL : exchange->reply;
    exchange->reply_size = (size_t)max_i64(size, 0);
}
