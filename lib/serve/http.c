/* Listens with libmicrohttpd, and collects the bodies of requests. */
#include "serve/http.h"

#include "base/library.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <netdb.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define FUNCTIONS(X)                   \
    X(MHD_start_daemon)                \
    X(MHD_stop_daemon)                 \
    X(MHD_get_connection_values)       \
    X(MHD_create_response_from_buffer) \
    X(MHD_add_response_header)         \
    X(MHD_queue_response)              \
    X(MHD_destroy_response)
LIBRARY(mhd, FUNCTIONS, "libmicrohttpd", "libmicrohttpd.so.12");

/* Most clients read no answer until they have sent all, and see only a broken pipe if it comes
 * sooner. So a refused body is read and dropped, if it is at most this much over the limit. */
enum { MOST_EXCESS = 64 << 20 };
/* For a request's headers, and then for each piece of its body. */
enum { CONNECTION_MEMORY = 64 << 10 };

/* ---- Addresses ---- */

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    in_addr_t number = ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr);
    return number >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool address_find(Arena *arena, const char *host, int64_t port, Address *address, Error *error)
{
    if (port > UINT16_MAX)
        return fail_usage(error, "--port can be at most %d", UINT16_MAX);
    const char *service = text_format(arena, "%" PRId64, port);
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM}, *found;
    int fault = getaddrinfo(host, service, &hints, &found);
    if (fault)
        return fail_usage(error, "--host '%s' has no address: %s", host, gai_strerror(fault));
    *address = (Address){.size = found->ai_addrlen,
                         .name = text_format(arena, "port %s of %s", service, host),
                         .is_loopback = is_loopback(found->ai_addr)};
    memcpy(&address->socket, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

/* A socket that listens, and its URL; or -1. */
static int open_socket(Arena *arena, Address address, const char **url, Error *error)
{
    struct sockaddr *place = (struct sockaddr *)&address.socket;
    int listener = socket(place->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){true}, sizeof(int)) ||
        bind(listener, place, address.size) || listen(listener, SOMAXCONN) ||
        getsockname(listener, place, &address.size) ||
        getnameinfo(place, address.size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV)) {
        fail_errno(error, "cannot listen on %s", address.name);
        error_append(error, "; choose another with --host or --port");
        if (listener >= 0)
            close(listener);
        return -1;
    }
    *url = text_format(arena, place->sa_family == AF_INET6 ? "http://[%s]:%s" : "http://%s:%s",
                       host, port);
    return listener;
}

/* ---- Requests ---- */

typedef struct {
    Exchange *exchange;
    uint8_t *body;
    int64_t room, received;
    bool is_answered;
} Upload;

static enum MHD_Result add_pair(void *context, enum MHD_ValueKind kind, const char *name,
                                const char *value)
{
    Exchange *exchange = context;
    Pairs *pairs = kind == MHD_HEADER_KIND ? &exchange->headers : &exchange->parameters;
    LIST_PUSH(exchange->arena, pairs, (Pair){name, value ? value : ""});
    return MHD_YES;
}

/* Whether the body is wanted, and can now have this size. */
static bool make_room(const Handler *handler, Upload *upload, int64_t size)
{
    Exchange *exchange = upload->exchange;
    if (size > handler->max_body)
        exchange_refuse(exchange, STATUS_TOO_LARGE,
                        "the body has over %" PRId64 " bytes; send less, or raise --max-body",
                        handler->max_body);
    if (failed(&exchange->error) || !exchange->is_admitted)
        return false;
    if (size <= upload->room)
        return true;
    upload->room = min_i64(max_i64(size, 2 * upload->room), handler->max_body);
    upload->body = arena_buffer(exchange->arena, (size_t)upload->room, &exchange->error);
    if (upload->body)
        exchange->body.data = memcpy(upload->body, exchange->body.data, exchange->body.size);
    return upload->body;
}

static enum MHD_Result receive(const Handler *handler, Upload *upload, const char *piece,
                               size_t size)
{
    File *body = &upload->exchange->body;
    upload->received += (int64_t)size;
    if (make_room(handler, upload, upload->received)) {
        memcpy(upload->body + body->size, piece, size);
        body->size += size;
    }
    return upload->received > handler->max_body + MOST_EXCESS ? MHD_NO : MHD_YES;
}

static enum MHD_Result reply(Handler *handler, struct MHD_Connection *connection, Upload *upload)
{
    Exchange *exchange = upload->exchange;
    if (upload->is_answered) /* the daemon is stopping, and would not take the answer */
        return MHD_NO;
    upload->is_answered = true;
    handler->answer(handler, exchange);
    struct MHD_Response *response = mhd.MHD_create_response_from_buffer(
        exchange->reply_size, exchange->reply, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    exchange_add_header(exchange, "Content-Type", exchange->type);
    bool is_whole = true;
    LIST_EACH (header, &exchange->reply_headers)
        is_whole &= mhd.MHD_add_response_header(response, header->name, header->value) == MHD_YES;
    unsigned code = (unsigned)status_codes[exchange->status];
    enum MHD_Result result = is_whole ? mhd.MHD_queue_response(connection, code, response) : MHD_NO;
    mhd.MHD_destroy_response(response);
    return result;
}

static enum MHD_Result begin(Handler *handler, struct MHD_Connection *connection, Upload *upload)
{
    Exchange *exchange = upload->exchange;
    mhd.MHD_get_connection_values(connection, MHD_HEADER_KIND, add_pair, exchange);
    mhd.MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_pair, exchange);
    handler->admit(handler, exchange);
    const char *length = exchange_header(exchange, "Content-Length");
    int64_t size = 0;
    if (length && !text_to_integer(length, 0, INT64_MAX, &size))
        size = INT64_MAX;
    make_room(handler, upload, size);
    bool spares_body =
        exchange_header(exchange, "Expect") || size > handler->max_body + MOST_EXCESS;
    return failed(&exchange->error) && spares_body ? reply(handler, connection, upload) : MHD_YES;
}

/* It is called with the headers, then with each piece of the body, and then with none. */
static enum MHD_Result on_request(void *handler, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *piece, size_t *piece_size, void **state)
{
    size_t size = *piece_size;
    *piece_size = 0;
    if (*state)
        return size ? receive(handler, *state, piece, size) : reply(handler, connection, *state);
    Exchange *exchange = exchange_new();
    exchange->method = method;
    exchange->path = path;
    *state = arena_copy(exchange->arena, &(Upload){exchange}, sizeof(Upload));
    return begin(handler, connection, *state);
}

static void on_end(void *context, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode reason)
{
    Handler *handler = context;
    Upload *upload = *state;
    if (!upload)
        return;
    *state = NULL;
    handler->part(handler, upload->exchange);
    arena_free(upload->exchange->arena);
}

/* ---- The daemon ---- */

static void stop(void *daemon)
{
    mhd.MHD_stop_daemon(daemon);
}

const char *http_listen(Arena *arena, const Address *address, Handler *handler, Error *error)
{
    const char *url = NULL;
    int listener =
        library_open(&mhd_library, error) ? open_socket(arena, *address, &url, error) : -1;
    if (listener < 0)
        return NULL;
    sigset_t all, own;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &own); /* so that signals stay with this thread */
    // clang-format off
    struct MHD_Daemon *daemon = mhd.MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
        0, NULL, NULL, on_request, handler,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_NOTIFY_COMPLETED, on_end, handler,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)handler->max_connections,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)handler->idle_seconds,
        MHD_OPTION_END);
    // clang-format on
    pthread_sigmask(SIG_SETMASK, &own, NULL);
    if (!daemon) {
        fail_errno(error, "libmicrohttpd cannot serve on %s", address->name);
        return NULL;
    }
    arena_defer(arena, stop, daemon);
    return url;
}
