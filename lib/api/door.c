/* Errors, notices and options, as they cross tch.h. */
#include "api/door.h"

#include "base/pool.h"

#include <string.h>

/* No version's struct is longer, so a size beyond it was never set. */
enum { LARGEST_STRUCT = 4096 };

static _Thread_local Visit *current;
static locale_t plain_locale;

static void make_plain_locale(void)
{
    plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

const char *tch_version(void)
{
    return TCH_VERSION;
}

int tch_version_number(void)
{
    return TCH_VERSION_NUMBER;
}

void visit_begin(Visit *visit)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_plain_locale);
    visit->error.kind = ERROR_NONE;
    visit->error.message[0] = '\0';
    visit->listener = (TchListener){0};
    visit->locale = uselocale(plain_locale);
    visit->outer = current;
    current = visit;
}

TchStatus visit_end(Visit *visit, TchError *report)
{
    static const TchStatus statuses[] = {[ERROR_NONE] = TCH_OK,
                                         [ERROR_FAILED] = TCH_FAILED,
                                         [ERROR_MEMORY] = TCH_OUT_OF_MEMORY,
                                         [ERROR_USAGE] = TCH_INVALID};
    _Static_assert(sizeof report->message >= sizeof visit->error.message, "a message must fit");
    current = visit->outer;
    uselocale(visit->locale);
    TchStatus status = statuses[visit->error.kind];
    if (report) {
        report->code = status;
        memcpy(report->message, visit->error.message, strlen(visit->error.message) + 1);
    }
    return status;
}

void visit_tell(const char *notice)
{
    if (!current || !current->listener.hear)
        return;
    uselocale(current->locale);
    current->listener.hear(current->listener.context, notice);
    uselocale(plain_locale);
}

bool visit_require(Visit *visit, const void *argument, const char *what)
{
    if (!argument)
        fail_usage(&visit->error, "%s is NULL", what);
    return argument;
}

bool take_sized(void *own, size_t own_size, const void *given, const char *type, Error *error)
{
    memset(own, 0, own_size);
    if (!given)
        return true;
    size_t size = *(const size_t *)given;
    if (size < sizeof size || size > LARGEST_STRUCT || size % sizeof size)
        return fail_usage(error, "a %s has the size %zu; set that to sizeof(%s)", type, size, type);
    for (size_t i = own_size; i < size; i++)
        if (((const char *)given)[i])
            return fail_usage(error,
                              "a %s sets a member that tch " TCH_VERSION
                              " does not have; install a newer tch",
                              type);
    memcpy(own, given, size < own_size ? size : own_size);
    return true;
}

bool check_flags(uint32_t flags, Error *error)
{
    return !(flags & ~(uint32_t)TCH_TRUST) ||
           fail_usage(error, "flags has a bit that tch " TCH_VERSION " does not know");
}

bool check_threads(int threads, Error *error)
{
    return (threads >= 0 && threads <= MAX_THREADS) ||
           fail_usage(error, "threads is %d; give 1 to %d, or 0 for one a processor", threads,
                      MAX_THREADS);
}
