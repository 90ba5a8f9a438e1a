/* Parses a subcommand's options, and explains them. */
#pragma once

#include "command.h"

/* The options of every command. */
typedef struct {
    const char *device;
    int64_t threads;
    Words plugins;
    bool trust, no_passes, print_passes, quiet, help;
} CommonOptions;

extern CommonOptions common;

/* `arguments[0]` is the command's name. With --help the operands are not counted. */
bool options_parse(Job *job, const Command *command, int count, char **arguments,
                   Invocation *invocation);
void options_print_help(Arena *arena, const Command *command);
