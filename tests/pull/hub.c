/* A mock of the hub. It prints a port of the loopback address, and serves the working folder there
 * until it is killed. Each request is a line of the file `requests`: the port, the path, the first
 * byte that was asked for, and the token. Files beside PATH change its answer:
 *
 *     PATH.moved     a URL to redirect to
 *     PATH.next      the URL of the next page
 *     PATH.faults    a word for each request in turn: a status; `cut`, to hang up half way;
 * `spoil`, to change a byte; or `whole`, to ignore the range
 */
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *path, *token;
    size_t first;
} Request;

static Request read_request(Arena *arena, FILE *stream)
{
    Request request = {"", "-"};
    char line[4096], word[4096];
    while (fgets(line, sizeof line, stream) && line[0] != '\r')
        if (sscanf(line, "GET /%4095[^? ]", word) == 1)
            request.path = text_copy(arena, word);
        else if (sscanf(line, "Authorization: Bearer %4095s", word) == 1)
            request.token = text_copy(arena, word);
        else if (sscanf(line, "Range: bytes=%4095s", word) == 1)
            request.first = strtoul(word, NULL, 10);
    return request;
}

/* The first word of the file beside the request's, or "". */
static const char *note(Arena *arena, const Request *request, const char *kind, bool uses_it_up)
{
    const char *path = text_format(arena, "%s.%s", request->path, kind);
    File file;
    if (!file_read(arena, path, &file, &(Error){0}) || file.size == 0)
        return "";
    char *rest = text_slice(arena, (const char *)file.data, file.size);
    const char *word = strsep(&rest, " \n");
    if (uses_it_up && rest)
        file_write(path, rest, strlen(rest), &(Error){0});
    return word;
}

static void answer(Arena *arena, const Request *request, FILE *stream)
{
    const char *fault = note(arena, request, "faults", true);
    const char *moved = note(arena, request, "moved", false);
    const char *next = note(arena, request, "next", false);
    size_t first = text_equal(fault, "whole") ? 0 : request->first;
    File file = {0};
    bool exists = path_is_file(request->path) &&
                  file_read(arena, request->path, &file, &(Error){0}) && first <= file.size;
    long status = strtol(fault, NULL, 10);
    if (!status)
        status = moved[0] ? 302 : !exists ? 404 : first ? 206 : 200;
    if (status >= 300 || !exists) {
        file = (File){.data = (const uint8_t *)"no", .size = 2};
        first = 0;
    }
    size_t size = file.size - first;
    fprintf(stream, "HTTP/1.1 %ld Mock\r\nConnection: close\r\nContent-Length: %zu\r\n", status,
            size);
    if (moved[0])
        fprintf(stream, "Location: %s\r\n", moved);
    if (next[0])
        fprintf(stream, "Link: <%s>; rel=\"next\"\r\n", next);
    if (first)
        fprintf(stream, "Content-Range: bytes %zu-%zu/%zu\r\n", first, file.size - 1, file.size);
    fputs("\r\n", stream);
    char *body = text_slice(arena, (const char *)file.data + first, size);
    if (text_equal(fault, "spoil"))
        body[0] ^= 1;
    fwrite(body, 1, text_equal(fault, "cut") ? size / 2 : size, stream);
}

static void serve(int connection, int port)
{
    Arena *arena = arena_new();
    FILE *in = fdopen(connection, "r"), *out = fdopen(dup(connection), "w");
    FILE *log = fopen("requests", "a");
    if (!in || !out || !log)
        abort();
    Request request = read_request(arena, in);
    fprintf(log, "%d %s %zu %s\n", port, request.path, request.first, request.token);
    fclose(log);
    answer(arena, &request, out);
    fclose(out);
    fclose(in);
    arena_free(arena);
}

int main(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
        perror("cannot listen");
        return EXIT_FAILURE;
    }
    signal(SIGPIPE, SIG_IGN);
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    for (int connection; (connection = accept(listener, NULL, NULL)) >= 0;)
        serve(connection, ntohs(address.sin_port));
    return EXIT_FAILURE;
}
