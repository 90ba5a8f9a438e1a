/* Formats a job's messages. */
#include "model/job.h"

#include <stdio.h>

void job_tell(Job *job, MessageKind kind, const char *format, ...)
{
    char message[sizeof job->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    job->problems += kind == MESSAGE_PROBLEM;
    job->tell(kind, message);
}
