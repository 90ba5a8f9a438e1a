/* Carries exchanges over HTTP, with a thread for each connection. */
#pragma once

#include "serve/exchange.h"

#include <sys/socket.h>

typedef struct {
    struct sockaddr_storage socket;
    socklen_t size;
    const char *name; /* for messages */
    bool is_loopback;
} Address;

/* The first address of a host, given by name or by number. */
bool address_find(Arena *arena, const char *host, int64_t port, Address *address, Error *error);

typedef struct Handler Handler;

/* Each is called once for an exchange, in this order, unless the client goes away: then `answer`
 * may be left out. A refusal in `admit` is the answer, and the body is not kept. */
struct Handler {
    void (*admit)(Handler *handler, Exchange *exchange);  /* it has all but its body */
    void (*answer)(Handler *handler, Exchange *exchange); /* concludes it, even if it has failed */
    void (*part)(Handler *handler, Exchange *exchange);   /* the answer has been sent */
    int64_t max_body, max_connections, idle_seconds;
};

/* Listens until `arena` is freed, which closes every connection and waits for its thread. Returns
 * the URL, or NULL. */
const char *http_listen(Arena *arena, const Address *address, Handler *handler, Error *error);
