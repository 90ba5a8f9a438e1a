/* Makes jobs for the callers of tch.h. */
#include "api/caller.h"

#include "api/door.h"

static void tell(MessageKind kind, const char *message)
{
    visit_tell(message);
}

Job *caller_job(Arena *arena, uint32_t flags)
{
    Job *job = NEW(arena, Job);
    *job = (Job){arena, NEW(arena, Error), .tell = tell, .listener = visit_tell,
                 .trusts_models = flags & TCH_TRUST};
    return job;
}

Words caller_words(Arena *arena, const char *const *list)
{
    Words words = {0};
    for (; list && *list; list++)
        LIST_PUSH(arena, &words, text_copy(arena, *list));
    return words;
}

Overrides caller_overrides(Job *job, const char *const *list)
{
    Overrides overrides = {0};
    Words words = caller_words(job->arena, list);
    LIST_EACH (word, &words) {
        if (!config_is_override(*word))
            fail_usage(job->error, "'%s' is no override; write section.key=value", *word);
        LIST_PUSH(job->arena, &overrides, (Override){*word});
    }
    return overrides;
}
