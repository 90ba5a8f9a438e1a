/* What the files that read, override and write configs share. */
#pragma once

#include "base/text.h"
#include "lang/config.h"

/* A comment that begins so names the folder that the paths of later lines are relative to. */
#define FOLDER_COMMENT "#: relative to "
#define SELF "self."

/* Ended by NULL. */
extern const char *const reserved_sections[];
/* Whether it is one of those, or a phase such as train.generator. */
bool section_name_is_reserved(const char *name);

/* Finds or adds a section. */
Section *config_open_section(Config *config, const char *name, Place place, Error *error);
/* Adds an entry, or replaces one from another file. Files are told apart by the address of the name
 * in their places. */
bool config_put(Config *config, Section *section, Entry *entry, Error *error);

/* Reads `key = value` or `key(parameters) = value`; NULL if the line is neither. */
Entry *entry_parse(Arena *arena, Source line);

/* ---- text.c ---- */

bool is_word_character(char c);
/* How many of those the text begins with. */
size_t word_length(const char *text);
/* Steps over one character, or over a whole string if one starts here. */
const char *skip_quoted(const char *text);
char *text_trim(Arena *arena, const char *start, const char *end);
/* A literal that stands for the word. */
const char *text_quote(Arena *arena, const char *word);
/* Removes the quotes around it, if it has any. */
const char *text_unquote(Arena *arena, const char *text);
