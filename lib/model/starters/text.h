/* The GPT of the starter for texts, which lines of JSON share. */
#pragma once

#include "model/starters/starter.h"

/* `dataset` is an expression, which may use the arg `context`. */
bool starter_write_gpt(const Start *start, const char *dataset, int64_t characters, Text *config);
