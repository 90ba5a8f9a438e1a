/* Speaks HTTP through libcurl. */
#include "pull/transfer.h"

#include "base/library.h"
#include "base/text.h"
#include "tch.h"

#define CURL_DISABLE_TYPECHECK
#include <ctype.h>
#include <curl/curl.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* These are also macros, which would call the library directly. */
#undef curl_easy_setopt
#undef curl_easy_getinfo

#define FUNCTIONS(X)     \
    X(curl_easy_init)    \
    X(curl_easy_setopt)  \
    X(curl_easy_perform) \
    X(curl_easy_getinfo) \
    X(curl_easy_strerror) X(curl_easy_cleanup)
LIBRARY(curl, FUNCTIONS, "libcurl", "libcurl.so.4", "libcurl-gnutls.so.4");

enum { MOST_REDIRECTS = 10, MOST_TRIES = 5, CONNECT_SECONDS = 10, LONGEST_PAUSE = 300 };
enum { FIRST_PAUSE_MILLISECONDS = 250 };
enum {
    HTTP_OK = 200,
    HTTP_PARTIAL = 206,
    HTTP_TIMEOUT = 408,
    HTTP_TOO_MANY = 429,
    HTTP_SERVER_FAULT = 500
};

struct Client {
    Job *job;
    const Hub *hub;
    CURL *handle;
    const char *origin; /* the hub's scheme, host and port, and a slash */
    struct curl_slist authorization;
    char cause[CURL_ERROR_SIZE];

    /* Of the request under way. */
    Transfer *transfer;
    int64_t position;
    bool has_body;
    Error *error;
};

const char *url_escape(Arena *arena, const char *text, const char *kept)
{
    Text escaped = {.arena = arena};
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (isalnum(*c) || strchr("-._~", *c) || strchr(kept, *c))
            text_append_bytes(&escaped, c, 1);
        else
            text_append(&escaped, "%%%02X", *c);
    return text_string(&escaped);
}

static long status_of(const Client *client)
{
    long status = 0;
    curl.curl_easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static bool store(Client *client, const char *data, size_t size)
{
    const Transfer *transfer = client->transfer;
    if ((int64_t)size > transfer->limit - client->position)
        return fail(client->error, "%s: the hub sends over %" PRId64 " bytes; try again later",
                    transfer->name, transfer->limit);
    while (size) {
        ssize_t written = pwrite(transfer->descriptor, data, size, client->position);
        if (written < 0)
            return fail_errno(client->error, "cannot store %s", transfer->name);
        data += written;
        size -= (size_t)written;
        client->position += written;
    }
    if (transfer->watch)
        transfer->watch(transfer->name, client->position, transfer->limit);
    return true;
}

static size_t take_body(char *data, size_t one, size_t size, void *context)
{
    Client *client = context;
    long status = status_of(client);
    if (status != HTTP_OK && status != HTTP_PARTIAL)
        return size;
    /* A server that knows no ranges sends the whole. */
    if (status == HTTP_OK && !client->has_body) {
        client->position = 0;
        if (ftruncate(client->transfer->descriptor, 0) != 0)
            return fail_errno(client->error, "cannot store %s", client->transfer->name);
    }
    client->has_body = true;
    return store(client, data, size) ? size : 0;
}

/* Link: <URL>; rel="next" */
static size_t take_header(char *data, size_t one, size_t size, void *context)
{
    static const char name[] = "link:", next[] = ">; rel=\"next\"";
    Client *client = context;
    bool is_link = size > strlen(name) && strncasecmp(data, name, strlen(name)) == 0;
    const char *end = is_link ? memmem(data, size, next, strlen(next)) : NULL;
    const char *start = end ? memrchr(data, '<', (size_t)(end - data)) : NULL;
    if (start)
        client->transfer->next =
            text_slice(client->job->arena, start + 1, (size_t)(end - start - 1));
    return size;
}

Client *client_new(Job *job, const Hub *hub)
{
    if (!library_open(&curl_library, job->error))
        return NULL;
    Arena *arena = job->arena;
    CURL *handle = curl.curl_easy_init();
    if (!handle) {
        fail(job->error, "libcurl cannot start; check how it is installed");
        return NULL;
    }
    arena_defer(arena, (void (*)(void *))curl.curl_easy_cleanup, handle);
    const char *host = strstr(hub->endpoint, "//") + 2;
    int length = (int)(host + strcspn(host, "/") - hub->endpoint);
    Client *client = NEW(arena, Client);
    *client = (Client){job, hub, handle, text_format(arena, "%.*s/", length, hub->endpoint)};
    if (hub->token)
        client->authorization.data = text_format(arena, "Authorization: Bearer %s", hub->token);
    curl.curl_easy_setopt(handle, CURLOPT_USERAGENT, "tch/" TCH_VERSION);
    curl.curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, client->cause);
    curl.curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl.curl_easy_setopt(handle, CURLOPT_WRITEDATA, client);
    curl.curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, take_header);
    curl.curl_easy_setopt(handle, CURLOPT_HEADERDATA, client);
    curl.curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl.curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl.curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, hub->patience);
    if (hub->authorities)
        curl.curl_easy_setopt(handle, CURLOPT_CAINFO, hub->authorities);
    return client;
}

static bool is_allowed(const Client *client, const char *url)
{
    return text_starts_with(url, "https://") ||
           (text_starts_with(url, "http://") && text_starts_with(client->origin, "http://"));
}

static CURLcode request(Client *client, const char *url)
{
    CURL *handle = client->handle;
    bool sends_token = client->hub->token && text_starts_with(url, client->origin);
    const char *range = text_format(client->job->arena, "%" PRId64 "-", client->position);
    client->has_body = false;
    client->transfer->next = NULL;
    curl.curl_easy_setopt(handle, CURLOPT_URL, url);
    curl.curl_easy_setopt(handle, CURLOPT_HTTPHEADER, sends_token ? &client->authorization : NULL);
    curl.curl_easy_setopt(handle, CURLOPT_RANGE, client->position ? range : NULL);
    CURLcode code = curl.curl_easy_perform(handle);
    client->transfer->status = status_of(client);
    return code;
}

/* Redirects are followed here, so that where the token goes depends on no version of libcurl. */
static CURLcode follow(Client *client)
{
    const char *url = client->transfer->url;
    for (int hops = 0; hops <= MOST_REDIRECTS; hops++) {
        if (!is_allowed(client, url)) {
            fail(client->error,
                 "%s: the hub leads to an address that is not https; check "
                 "HF_ENDPOINT",
                 client->transfer->name);
            return CURLE_UNSUPPORTED_PROTOCOL;
        }
        CURLcode code = request(client, url);
        char *target = NULL;
        curl.curl_easy_getinfo(client->handle, CURLINFO_REDIRECT_URL, &target);
        if (code != CURLE_OK || !target)
            return code;
        url = text_copy(client->job->arena, target);
    }
    fail(client->error, "%s: the hub redirects over %d times; check HF_ENDPOINT",
         client->transfer->name, MOST_REDIRECTS);
    return CURLE_TOO_MANY_REDIRECTS;
}

static bool may_pass(CURLcode code, long status)
{
    if (code != CURLE_OK)
        return code != CURLE_PEER_FAILED_VERIFICATION && code != CURLE_URL_MALFORMAT &&
               code != CURLE_SSL_CACERT_BADFILE;
    return status == HTTP_TIMEOUT || status == HTTP_TOO_MANY || status >= HTTP_SERVER_FAULT;
}

static const char *spell_cause(const Client *client, CURLcode code)
{
    if (code == CURLE_OK)
        return text_format(client->job->arena, "HTTP status %ld", client->transfer->status);
    return client->cause[0] ? client->cause : curl.curl_easy_strerror(code);
}

/* Twice as long after each failure, unless the server asks for more. */
static void pause_after(const Client *client, int failures, const char *cause)
{
    curl_off_t asked = 0;
    curl.curl_easy_getinfo(client->handle, CURLINFO_RETRY_AFTER, &asked);
    int64_t pause = max_i64(min_i64(max_i64(asked, 0), LONGEST_PAUSE) * 1000,
                            (int64_t)FIRST_PAUSE_MILLISECONDS << (failures - 1));
    job_tell(client->job, MESSAGE_NOTICE, "%s: %s; trying again in %g s", client->transfer->name,
             cause, (double)pause / 1000);
    nanosleep(&(struct timespec){pause / 1000, pause % 1000 * 1000000}, NULL);
}

bool transfer_run(Client *client, Transfer *transfer, Error *error)
{
    client->transfer = transfer;
    client->error = error;
    int64_t furthest = client->position = lseek(transfer->descriptor, 0, SEEK_END);
    for (int failures = 1;; failures++) {
        CURLcode code = follow(client);
        if (failed(error))
            return false;
        if (code == CURLE_OK && (transfer->status == HTTP_OK || transfer->status == HTTP_PARTIAL))
            return true;
        if (client->position > furthest) {
            furthest = client->position;
            failures = 1;
        }
        const char *cause = spell_cause(client, code);
        transfer->is_unreachable = may_pass(code, transfer->status);
        if (!transfer->is_unreachable || transfer->is_hasty || failures == MOST_TRIES)
            return fail(error, "cannot fetch %s from %s: %s%s", transfer->name,
                        client->hub->endpoint, cause,
                        code == CURLE_SSL_CACERT_BADFILE
                            ? "; install the system's certificates (on Debian, ca-certificates)"
                            : "");
        pause_after(client, failures, cause);
    }
}
