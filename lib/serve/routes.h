/* Routes: the paths that a server answers. */
#pragma once

#include "serve/exchange.h"

struct Route {
    const char *method;
    const char *pattern; /* a path, in which NAME stands for the model's */
    bool (*answer)(Exchange *exchange);
    bool is_public; /* it needs no token */
    bool infers;    /* so it has a body, and needs a place in the queue */
};

enum { ROUTE_COUNT = 8 };

extern const Route routes[ROUTE_COUNT];

/* Gives an exchange its route, or refuses it, by all but its body. `token` may be NULL. */
bool route_find(Exchange *exchange, const char *model_name, const char *token);

/* The answers that have files of their own. */
bool protocol_describe_model(Exchange *exchange);
bool protocol_infer(Exchange *exchange);
bool plain_infer(Exchange *exchange);
