/* Writes a config as one file. */
#include "lang/config/edit.h"

#include "base/path.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Text text;
    const char *folder; /* the one that the last folder comment named */
} Writer;

static bool has_quote(Source source)
{
    return source.text && strpbrk(source.text, "\"'");
}

/* A path is in a string, or is the bare word that some keys of [train] and [data] take. */
static bool may_hold_path(Arena *arena, const Section *section, const Entry *entry)
{
    if (has_quote(entry->parameters) || has_quote(entry->value))
        return true;
    if (!text_starts_with(section->name, "train") && !text_equal(section->name, "data"))
        return false;
    const char *text = entry_text(arena, entry);
    char *end;
    strtod(text, &end);
    return *end && !strchr(text, '(');
}

static void name_folder(Writer *writer, const char *relative)
{
    const char *folder = path_absolute(writer->text.arena, relative);
    if (!text_equal(folder, writer->folder))
        text_append(&writer->text, FOLDER_COMMENT "%s\n", folder);
    writer->folder = folder;
}

static void write_key(Text *text, const char *key, Source parameters)
{
    text_append(text, "%s", key);
    if (parameters.text)
        text_append(text, "(%s)", parameters.text);
}

static void write_section(Writer *writer, const Section *section)
{
    Text *text = &writer->text;
    if (has_quote(section->parameters))
        name_folder(writer, section->parameters.folder);
    text_append(text, "[");
    write_key(text, section->name, section->parameters);
    text_append(text, "]\n");
    LIST_EACH (each, &section->entries) {
        const Entry *entry = *each;
        if (may_hold_path(text->arena, section, entry))
            name_folder(writer, entry->value.folder);
        write_key(text, entry->key, entry->parameters);
        const char *value = entry->value.text;
        text_append(text, " =%s%s\n", *value && *value != '\n' ? " " : "", value);
    }
}

const char *config_text(Arena *arena, const Config *config)
{
    Writer writer = {{.arena = arena}, ""};
    LIST_EACH (section, &config->sections) {
        if (writer.text.length)
            text_append(&writer.text, "\n");
        write_section(&writer, *section);
    }
    return text_string(&writer.text);
}
