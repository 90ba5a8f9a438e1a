/* Spells plain options as overrides of [data]. */
#include "shorthand.h"

#include "base/path.h"
#include "data/media/text.h"
#include "io/format.h"
#include "lang/config/edit.h"

#include <string.h>

const char *override_of_transform(Job *job, const char *transforms)
{
    return text_format(job->arena, "data.transform=[%s]", transforms);
}

static char *read_names(Job *job, const char *path)
{
    File file, text;
    if (!file_read(job->arena, path, &file, job->error)) {
        error_append(job->error, "; --classes takes a file, or names parted by commas");
        return NULL;
    }
    if (format_of(&file) != FORMAT_TEXT) {
        fail(job->error, "%s is no list of classes; give a text with one name a line", path);
        return NULL;
    }
    return text_file_read(job->arena, &file, &text, job->error)
               ? text_slice(job->arena, (const char *)text.data, text.size)
               : NULL;
}

const char *override_of_classes(Job *job, const char *names)
{
    Arena *arena = job->arena;
    bool is_file = path_exists(names) || !strchr(names, ',');
    char *rest = is_file ? read_names(job, names) : text_copy(arena, names);
    if (!rest)
        return NULL;
    rest = text_trim(arena, rest, rest + strlen(rest));
    Text list = {.arena = arena};
    for (int number = 1; rest; number++) {
        const char *word = strsep(&rest, is_file ? "\n" : ",");
        const char *name = text_trim(arena, word, word + strlen(word));
        if (!*name) {
            fail_usage(job->error, "--classes %s: name number %d is empty", names, number);
            return NULL;
        }
        text_append(&list, "%s%s", list.length ? ", " : "", text_quote(arena, name));
    }
    return text_format(arena, "data.classes=[%s]", text_string(&list));
}
