/* Reads INI text into a config. */
#include "lang/config/edit.h"

#include "base/encoding.h"
#include "base/file.h"
#include "base/map.h"
#include "base/path.h"

#include <ctype.h>
#include <string.h>

enum { MAX_CONFIG_SIZE = 4 << 20, MAX_INCLUDES = 64 };

#define BLANKS " \t"
#define IMPORT_CURE "torch, nn, F and math are always there; leave the line out"
#define OPEN_CURE "this '(' is not closed on its line; keep the parameters on one line"

typedef struct Reader {
    Config *config;
    Error *error;
    const char *file, *folder;
    const char *identity; /* the file's absolute path; NULL for text that may not include */
    const struct Reader *includer;
    int *includes;
    Section *section;
    Entry *entry; /* the one that a further line would continue */
    Text value;
    int value_line; /* the last line that `value` holds */
} Reader;

/* Text that is pasted from a page is spaced with U+00A0. In a string it may be meant. */
static char *plain_spaces(char *line)
{
    for (char *at = line; *at && !strchr("\"'", *at); at++)
        if (text_starts_with(at, "\xC2\xA0")) {
            memmove(at + 1, at + 2, strlen(at + 1));
            *at = ' ';
        }
    return line;
}

static bool read_text(Reader *reader, const File *file);

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, BLANKS);
}

/* The part of a line from `start` to `end`, with its own column. */
static Source part_of(Arena *arena, Source line, const char *start, const char *end)
{
    line.place.column += (int)(start - line.text);
    line.text = text_slice(arena, start, (size_t)(end - start));
    return line;
}

/* NULL when the parenthesis at `open` is never closed. */
static const char *closing_parenthesis(const char *open)
{
    int depth = 0;
    for (const char *at = open; *at; at = skip_quoted(at)) {
        depth += (*at == '(') - (*at == ')');
        if (depth == 0)
            return at;
    }
    return NULL;
}

/* Reads "(parameters)" if it comes next, and returns what follows; NULL if it is not closed. */
static const char *read_parameters(Arena *arena, Source line, const char *at, Source *parameters)
{
    at = skip_blanks(at);
    if (*at != '(')
        return at;
    const char *close = closing_parenthesis(at);
    if (!close)
        return NULL;
    *parameters = part_of(arena, line, at + 1, close);
    return skip_blanks(close + 1);
}

/* What follows a type that `mark` introduces, if one comes next. */
static const char *skip_annotation(const char *at, const char *mark)
{
    if (!at || !text_starts_with(at, mark))
        return at;
    at += strlen(mark);
    while (*at && (is_word_character(*at) || strchr(BLANKS ".,[]|'\"", *at)))
        at++;
    return at;
}

Entry *entry_parse(Arena *arena, Source line)
{
    Entry *entry = NEW(arena, Entry);
    const char *key = line.text + (text_starts_with(line.text, SELF) ? strlen(SELF) : 0);
    const char *key_end = key + strcspn(key, "=(:#");
    const char *equals = read_parameters(arena, line, key_end, &entry->parameters);
    equals = skip_annotation(equals, entry->parameters.text ? "->" : ":");
    entry->key = text_trim(arena, key, key_end);
    if (!equals || *equals != '=' || !*entry->key)
        return NULL;
    const char *value = skip_blanks(equals + 1);
    entry->place = line.place;
    entry->value = part_of(arena, line, value, value + strlen(value));
    return entry;
}

/* ---- Lines ---- */

static bool read_header(Reader *reader, Source line)
{
    Arena *arena = reader->config->arena;
    const char *start = skip_blanks(line.text + 1), *end = start;
    while (is_word_character(*end) || *end == '.')
        end++;
    Source parameters = {0};
    const char *close = read_parameters(arena, line, end, &parameters);
    if (!close)
        return fail_at(reader->error, line.place, OPEN_CURE);
    if (end == start || *close != ']' || !strchr("#", *skip_blanks(close + 1)))
        return fail_at(reader->error, line.place,
                       "a section starts with [name] or [Name(parameters)], alone on its line");
    const char *name = text_slice(arena, start, (size_t)(end - start));
    if (parameters.text && section_name_is_reserved(name))
        return fail_at(reader->error, parameters.place, "[%s] takes no parameters; use [args]",
                       name);
    static const char *const bases[] = {"Module", "nn.Module", "torch.nn.Module", NULL};
    if (parameters.text && text_position(parameters.text, bases) >= 0)
        return fail_at(reader->error, parameters.place,
                       "a class needs no base; put the parameters of its __init__ here, as in "
                       "[%s(width)]",
                       name);
    reader->entry = NULL;
    reader->section = config_open_section(reader->config, name, line.place, reader->error);
    if (reader->section && parameters.text)
        reader->section->parameters = parameters;
    return reader->section;
}

static bool read_continuation(Reader *reader, Source line)
{
    if (!reader->entry)
        return fail_at(reader->error, line.place,
                       "this line continues a value, but none is above it; start keys and "
                       "sections in the first column");
    for (; reader->value_line < line.place.line; reader->value_line++)
        text_append(&reader->value, "\n");
    text_append(&reader->value, "%s", line.text);
    reader->entry->value.text = text_string(&reader->value);
    return true;
}

static bool read_include(Reader *reader, const Entry *entry)
{
    Arena *arena = reader->config->arena;
    Place place = entry->value.place;
    if (!reader->identity)
        return fail_at(reader->error, entry->place, "a stored config cannot include files");
    if (++*reader->includes > MAX_INCLUDES)
        return fail_at(reader->error, place, "there are more than %d includes", MAX_INCLUDES);

    const char *path =
        path_join(arena, reader->folder, text_unquote(arena, entry_text(arena, entry)));
    if (!fence_check_include(reader->config->fence, path, reader->error))
        return error_place(reader->error, place);
    if (!path_is_file(path))
        return fail_at(reader->error, place, "there is no file %s to include", path);
    const char *identity = path_absolute(arena, path);
    for (const Reader *outer = reader; outer; outer = outer->includer)
        if (outer->identity && text_equal(outer->identity, identity))
            return fail_at(reader->error, place, "%s includes itself", path);

    Reader inner = {reader->config, reader->error,   path, path_folder(arena, path), identity,
                    reader,         reader->includes};
    File file;
    return file_read(arena, path, &file, reader->error) && read_text(&inner, &file);
}

/* What to do with a line that is no entry, going by how it starts and where it stands. */
static const char *cure_for_line(const Reader *reader, const char *text)
{
    static const char *const cures[][2] = {
        {"def ", "write a method as `forward(x) =`, without def"},
        {"class ", "write a class as a section, [Name(parameters)]"},
        {"import ", IMPORT_CURE},
        {"from ", IMPORT_CURE},
        {"super(", "a section needs no super().__init__(); leave the line out"},
        {SELF "register_buffer(",
         "write `name = Buffer(...)`, or indent the call under `init() =`"},
        {SELF, "expected `key = value`; indent a statement under `init() =`"},
        {"nn.init.", "expected `key = value`; indent a statement under `init() =`"},
    };
    for (int i = 0; i < COUNT_OF(cures); i++)
        if (text_starts_with(text, cures[i][0]))
            return cures[i][1];
    const char *open = text + strcspn(text, "=(:#");
    if (*open == '(' && !closing_parenthesis(open))
        return OPEN_CURE;
    if (!reader->section)
        return "expected a [section]; if this file is data, `tch init FILE` writes a config for it";
    return "expected `key = value` or [section]; indent a line that continues a value";
}

static bool is_name(const char *text)
{
    return !text[word_length(text)] && !isdigit((unsigned char)*text);
}

static bool read_entry(Reader *reader, Source line)
{
    Entry *entry = entry_parse(reader->config->arena, line);
    if (!entry || text_starts_with(line.text, "def "))
        return fail_at(reader->error, line.place, "%s", cure_for_line(reader, line.text));
    bool is_include = text_equal(entry->key, "include");
    if (is_include && !reader->section)
        return read_include(reader, entry);
    if (is_include)
        return fail_at(reader->error, line.place, "move the include above the first section");
    if (!reader->section) {
        Suggestion nearest = {.word = entry->key};
        suggestion_offer(&nearest, "include");
        return fail_at(reader->error, line.place, "'%s' is in no section%s", entry->key,
                       nearest.best ? suggestion_hint(&nearest)
                                    : "; put it under one, such as [args]");
    }
    if (text_equal(reader->section->name, "args") && !is_name(entry->key))
        return fail_at(
            reader->error, line.place,
            "no expression could use an arg called '%s'; name it with letters, digits and _",
            entry->key);
    reader->entry = entry;
    reader->value = (Text){.arena = reader->config->arena};
    reader->value_line = line.place.line;
    text_append(&reader->value, "%s", entry->value.text);
    return config_put(reader->config, reader->section, entry, reader->error);
}

static bool read_line(Reader *reader, Source line)
{
    char first = *skip_blanks(line.text);
    if (text_starts_with(line.text, FOLDER_COMMENT "/"))
        reader->folder = line.text + strlen(FOLDER_COMMENT);
    if (!first || first == '#' || first == ';')
        return true;
    if (line.text[0] == '[')
        return read_header(reader, line);
    if (strchr(BLANKS ")]}", line.text[0]))
        return read_continuation(reader, line);
    return read_entry(reader, line);
}

static bool read_text(Reader *reader, const File *file)
{
    Arena *arena = reader->config->arena;
    Place place = {reader->file};
    if (file->size > MAX_CONFIG_SIZE)
        return fail_at(reader->error, place, "a config may be at most %d MB",
                       MAX_CONFIG_SIZE >> 20);
    File text;
    if (!encoding_read(arena, file, &text, reader->error))
        return false;
    const char *at = text_slice(arena, (const char *)text.data, text.size);
    if (strlen(at) < text.size)
        return fail_at(reader->error, place,
                       "this is not text; if it is a config, save it as UTF-8");

    for (place.line = 1, place.column = 1; *at; place.line++) {
        size_t length = strcspn(at, "\r\n"), kept = length;
        while (kept && strchr(BLANKS, at[kept - 1]))
            kept--;
        if (!read_line(reader,
                       (Source){plain_spaces(text_slice(arena, at, kept)), place, reader->folder}))
            return false;
        at += length;
        at += text_starts_with(at, "\r\n") ? 2 : *at != '\0';
    }
    return true;
}

/* ---- Whole configs ---- */

static void note_words(Map *words, const char *text)
{
    while (text && *text) {
        size_t length = word_length(text);
        if (length)
            map_put_bytes(words, text, length, words);
        text += length ? length : 1;
    }
}

/* Any unknown section is a module class, so a misspelt [train] would go unseen. It shows as a class
 * that nothing uses and that is not named like one. */
static bool check_section_names(const Config *config, Error *error)
{
    Map words = {.arena = config->arena};
    LIST_EACH (section, &config->sections) {
        note_words(&words, (*section)->parameters.text);
        LIST_EACH (entry, &(*section)->entries)
            note_words(&words, entry_text(config->arena, *entry));
    }
    LIST_EACH (each, &config->sections) {
        const Section *section = *each;
        if (section_name_is_reserved(section->name) || section->parameters.text ||
            map_get(&words, section->name))
            continue;
        Suggestion nearest = {.word = section->name};
        for (const char *const *name = reserved_sections; *name; name++)
            suggestion_offer(&nearest, *name);
        if (!isupper((unsigned char)section->name[0]) || (nearest.best && nearest.distance <= 1))
            return fail_at(error, section->place, "unknown section [%s]%s", section->name,
                           nearest.best
                               ? suggestion_hint(&nearest)
                               : "; use args, inputs, model, data, train, metrics or a Class");
    }
    return true;
}

static Config *read_config(Arena *arena, const File *file, const char *path, Fence *fence,
                           Error *error)
{
    Config *config = NEW(arena, Config);
    *config = (Config){.arena = arena, .name = text_copy(arena, file->name), .fence = fence};
    int includes = 0;
    Reader reader = {config, error, config->name, ".", .includes = &includes};
    if (path) {
        reader.identity = path_absolute(arena, path);
        reader.folder = path_home(arena, path);
    }
    return read_text(&reader, file) && check_section_names(config, error) ? config : NULL;
}

Config *config_of_file(Arena *arena, const File *file, Error *error)
{
    return config_of_model(arena, file, NULL, error);
}

Config *config_of_model(Arena *arena, const File *file, Fence *fence, Error *error)
{
    return read_config(arena, file, file->name, fence, error);
}

Config *config_parse(Arena *arena, const char *name, const char *text, Error *error)
{
    File file = {name, (const uint8_t *)text, strlen(text)};
    return read_config(arena, &file, NULL, NULL, error);
}
