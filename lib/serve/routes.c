/* Finds a request's route, checks its token, and gives the short answers. */
#include "serve/routes.h"

#include "serve/meters.h"
#include "tch.h"

#include <string.h>
#include <strings.h>

#define MODELS "/v2/models/"

static bool describe_server(Exchange *exchange)
{
    fputs("{\"name\": \"tch\", \"version\": \"" TCH_VERSION
          "\", \"extensions\": [\"binary_tensor_data\"]}\n",
          exchange->stream);
    return true;
}

static bool tell_live(Exchange *exchange)
{
    fputs("{\"live\": true}\n", exchange->stream);
    return true;
}

static const char *readiness(Exchange *exchange)
{
    exchange->status = exchange->is_draining ? STATUS_UNAVAILABLE : STATUS_OK;
    return exchange->is_draining ? "false" : "true";
}

static bool tell_ready(Exchange *exchange)
{
    fprintf(exchange->stream, "{\"live\": true, \"ready\": %s}\n", readiness(exchange));
    return true;
}

static bool tell_model_ready(Exchange *exchange)
{
    fprintf(exchange->stream, "{\"name\": %s, \"ready\": %s}\n",
            exchange_quote(exchange, exchange->edition->source->name), readiness(exchange));
    return true;
}

static bool tell_metrics(Exchange *exchange)
{
    exchange->type = "text/plain; version=0.0.4; charset=utf-8";
    meters_write(exchange->meters, exchange->stream);
    return true;
}

const Route routes[ROUTE_COUNT] = {
    {"POST", MODELS "NAME/infer", protocol_infer, .infers = true},
    {"POST", "/infer", plain_infer, .infers = true},
    {"GET", "/v2", describe_server},
    {"GET", "/v2/health/live", tell_live, .is_public = true},
    {"GET", "/v2/health/ready", tell_ready, .is_public = true},
    {"GET", MODELS "NAME", protocol_describe_model},
    {"GET", MODELS "NAME/ready", tell_model_ready},
    {"GET", "/metrics", tell_metrics},
};

/* Its time depends on the guess's length, but not on how much of it is right. */
static bool is_token(const char *guess, const char *token)
{
    size_t length = strlen(token), guessed = strlen(guess);
    volatile size_t difference = length ^ guessed;
    for (size_t i = 0; i < guessed; i++)
        difference |= (uint8_t)(guess[i] ^ token[i % length]);
    return difference == 0;
}

static bool authorize(Exchange *exchange, const char *token)
{
    static const char scheme[] = "Bearer ";
    const char *header = exchange_header(exchange, "Authorization");
    bool has_token = header && strncasecmp(header, scheme, strlen(scheme)) == 0;
    const char *guess = has_token ? header + strlen(scheme) : "";
    if (is_token(guess + strspn(guess, " "), token))
        return true;
    exchange_add_header(exchange, "WWW-Authenticate", "Bearer");
    return exchange_refuse(exchange, STATUS_UNAUTHORIZED, "%s; send Authorization: Bearer TOKEN",
                           has_token ? "the token is wrong" : "the server needs a token");
}

static bool check_method(Exchange *exchange)
{
    const Route *route = exchange->route;
    if (text_equal(text_equal(exchange->method, "HEAD") ? "GET" : exchange->method, route->method))
        return true;
    exchange_add_header(exchange, "Allow", route->infers ? "POST" : "GET, HEAD");
    return exchange_refuse(exchange, STATUS_WRONG_METHOD, "%s takes %s, not %.20s", exchange->path,
                           route->method, exchange->method);
}

bool route_find(Exchange *exchange, const char *model_name, const char *token)
{
    const char *pattern = exchange->path, *name = model_name;
    if (text_starts_with(pattern, MODELS)) {
        const char *start = pattern + strlen(MODELS), *end = strchrnul(start, '/');
        name = text_slice(exchange->arena, start, (size_t)(end - start));
        pattern = text_format(exchange->arena, MODELS "NAME%s", end);
    }
    for (int i = 0; i < ROUTE_COUNT; i++)
        if (text_equal(routes[i].pattern, pattern))
            exchange->route = &routes[i];
    if (token && !(exchange->route && exchange->route->is_public) && !authorize(exchange, token))
        return false;
    if (!text_equal(name, model_name))
        return exchange_refuse(exchange, STATUS_NOT_FOUND,
                               "there is no model '%.200s'; this server has '%s'", name,
                               model_name);
    if (text_starts_with(pattern, MODELS "NAME/versions/"))
        return exchange_refuse(exchange, STATUS_NOT_FOUND,
                               "the model has no versions; leave the version out");
    if (!exchange->route)
        return exchange_refuse(exchange, STATUS_NOT_FOUND,
                               "there is nothing at %.200s; post to /infer or " MODELS "%s/infer",
                               exchange->path, model_name);
    const char *encoding = exchange_header(exchange, "Content-Encoding");
    if (encoding && strcasecmp(encoding, "identity") != 0)
        return exchange_refuse(exchange, STATUS_UNSUPPORTED,
                               "the body is in the encoding '%.40s'; send it uncompressed",
                               encoding);
    return check_method(exchange);
}
