/* Keeps the list of custom ops, which only ever grows at its head. */
#include "tensor/custom.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

static const CustomOp *_Atomic newest;

const CustomOp *custom_list(void)
{
    return newest;
}

const CustomOp *custom_named(const char *name)
{
    for (const CustomOp *custom = newest; custom; custom = custom->next)
        for (const CustomOp *part = custom; part; part = part->gradient)
            if (text_equal(part->op.name, name))
                return part;
    return NULL;
}

const CustomOp *custom_of(const Op *op)
{
    return custom_named(op->name);
}

const CustomOp *custom_add(CustomOp *custom)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    const CustomOp *holder = custom_named(custom->op.name);
    if (!holder) {
        custom->next = newest;
        newest = custom;
    }
    pthread_mutex_unlock(&lock);
    return holder;
}

bool custom_check_stored(const char *name, int64_t version, Error *error)
{
    const CustomOp *custom = custom_named(name);
    if (!strstr(name, "::") || (custom && custom->op.version == version))
        return true;
    fail(error, "it needs version %" PRId64 " of the custom op '%.128s'", version, name);
    error_append(error, custom
                            ? ", and another is registered; use the plugin that it was made with, "
                              "or export it again from its checkpoint"
                            : "; name its library with --plugin, or tch_plugin_load in a program");
    return false;
}
