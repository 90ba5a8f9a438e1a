/* Reads the hub's variables and its token file. */
#include "pull/hub.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { USUAL_PATIENCE = 30, MOST_PATIENCE = 86400 };

/* An empty variable is as good as none. */
static const char *variable(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value && value[0] ? value : fallback;
}

static const char *place(Arena *arena, const char *name, const char *fallback)
{
    const char *path = variable(name, fallback), *home = variable("HOME", NULL);
    return home && text_starts_with(path, "~/") ? path_join(arena, home, path + 2) : path;
}

static bool is_true(const char *value)
{
    static const char *const words[] = {"1", "on", "yes", "true"};
    for (int i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(value, words[i]) == 0)
            return true;
    return false;
}

static const char *read_token(Arena *arena, const char *path, Error *error)
{
    const char *token = variable("HF_TOKEN", variable("HUGGING_FACE_HUB_TOKEN", NULL));
    const char *source = token ? "HF_TOKEN" : path;
    File file;
    if (!token && path_is_file(path) && file_read(arena, path, &file, error) && file.size)
        token = text_slice(arena, (const char *)file.data, file.size);
    if (!token)
        return NULL;
    static const char blanks[] = " \t\r\n";
    token += strspn(token, blanks);
    size_t length = 0;
    while (isgraph((unsigned char)token[length]))
        length++;
    if (token[length + strspn(token + length, blanks)])
        fail_usage(error, "%s holds more than one word; put only the token there", source);
    return length ? text_slice(arena, token, length) : NULL;
}

bool hub_of_environment(Arena *arena, Hub *hub, Error *error)
{
    const char *caches = place(arena, "XDG_CACHE_HOME", "~/.cache");
    const char *home = place(arena, "HF_HOME", path_join(arena, caches, "huggingface"));
    const char *cache = place(arena, "HF_HUB_CACHE",
                              variable("HUGGINGFACE_HUB_CACHE", path_join(arena, home, "hub")));
    if (cache[0] == '~')
        return fail_usage(error, "cannot tell where the cache %s is; set HF_HOME", cache);
    char *endpoint = text_copy(arena, variable("HF_ENDPOINT", "https://huggingface.co"));
    while (text_ends_with(endpoint, "/"))
        endpoint[strlen(endpoint) - 1] = '\0';
    if (!text_starts_with(endpoint, "https://") && !text_starts_with(endpoint, "http://"))
        return fail_usage(error, "HF_ENDPOINT is '%s'; give a URL that begins https://", endpoint);
    int64_t patience = USUAL_PATIENCE;
    text_to_integer(variable("HF_HUB_DOWNLOAD_TIMEOUT", ""), 1, INT64_MAX, &patience);
    *hub = (Hub){
        .endpoint = endpoint,
        .cache = cache[0] == '/' ? cache : path_join(arena, path_absolute(arena, "."), cache),
        .token = read_token(arena, place(arena, "HF_TOKEN_PATH", path_join(arena, home, "token")),
                            error),
        .authorities = variable("SSL_CERT_FILE", NULL),
        .patience = min_i64(patience, MOST_PATIENCE),
        .is_offline = is_true(variable("HF_HUB_OFFLINE", variable("TRANSFORMERS_OFFLINE", ""))),
    };
    return !failed(error);
}
