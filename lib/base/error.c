/* Formats error messages. */
#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void append_list(Error *error, const char *format, va_list arguments)
{
    size_t used = strlen(error->message);
    vsnprintf(error->message + used, sizeof error->message - used, format, arguments);
}

PRINTF_LIKE(2) static void append(Error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append_list(error, format, arguments);
    va_end(arguments);
}

bool fail_with(Error *error, ErrorKind kind, Place place, const char *format, va_list arguments)
{
    if (failed(error))
        return false;
    error->kind = kind;
    error->message[0] = '\0';
    append_list(error, format, arguments);
    return error_place(error, place);
}

bool fail(Error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail_with(error, ERROR_FAILED, (Place){0}, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_usage(Error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail_with(error, ERROR_USAGE, (Place){0}, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_memory(Error *error, size_t size)
{
    if (failed(error))
        return false;
    fail(error, "out of memory: cannot allocate %.1f MB", (double)size / 1e6);
    error->kind = ERROR_MEMORY;
    return false;
}

bool fail_at(Error *error, Place place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail_with(error, ERROR_USAGE, place, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_errno(Error *error, const char *format, ...)
{
    if (failed(error))
        return false;
    const char *cause = strerror(errno);
    ErrorKind kind = errno == ENOMEM ? ERROR_MEMORY : ERROR_FAILED;
    va_list arguments;
    va_start(arguments, format);
    fail_with(error, kind, (Place){0}, format, arguments);
    va_end(arguments);
    append(error, ": %s", cause);
    return false;
}

bool error_blame_memory(Error *error)
{
    if (errno == ENOMEM && error->kind == ERROR_FAILED)
        *error = (Error){ERROR_MEMORY, "out of memory"};
    errno = 0;
    return false;
}

bool error_prefix(Error *error, const char *format, ...)
{
    if (!failed(error))
        return false;
    Error cause = *error;
    error->message[0] = '\0';
    va_list arguments;
    va_start(arguments, format);
    append_list(error, format, arguments);
    va_end(arguments);
    append(error, ": %s", cause.message);
    return false;
}

bool error_place(Error *error, Place place)
{
    if (!place.file)
        return false;
    if (!place.line)
        return error_prefix(error, "%s", place.file);
    if (!place.column)
        return error_prefix(error, "%s:%d", place.file, place.line);
    return error_prefix(error, "%s:%d:%d", place.file, place.line, place.column);
}

void error_append(Error *error, const char *words)
{
    append(error, "%s", words);
}
