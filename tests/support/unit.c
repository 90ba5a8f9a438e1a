/* The unit tests' fixture. */
#include "support/unit.h"

#include "base/path.h"
#include "base/text.h"

#include <float.h>
#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

Arena *arena;
Error *error;
static char *scratch;

int unit_set_up(void **state)
{
    arena = arena_new();
    error = NEW(arena, Error);
    scratch = NULL;
    return 0;
}

int unit_tear_down(void **state)
{
    arena_free(arena);
    return 0;
}

void unit_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    _fail(__FILE__, __LINE__);
    abort();
}

void unit_compare_floats(double got, double wanted, double tolerance, const char *file, int line)
{
    if (!(fabs(got - wanted) <= fmax(tolerance, FLT_EPSILON * fabs(wanted))))
        unit_fail("%s:%d: got %.9g, not %.9g", file, line, got, wanted);
}

void assert_no_error(void)
{
    if (failed(error))
        unit_fail("unexpected error: %s", error->message);
}

void assert_error(const char *words)
{
    if (!failed(error) || !strstr(error->message, words))
        unit_fail("expected an error with \"%s\" but got \"%s\"", words, error->message);
    *error = (Error){0};
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    return remove(path);
}

static void remove_folder(void *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *name)
{
    if (!scratch) {
        const char *root = getenv("TMPDIR");
        scratch = text_format(arena, "%s/tch-test-XXXXXX", root && *root ? root : "/tmp");
        assert_non_null(mkdtemp(scratch));
        arena_defer(arena, remove_folder, scratch);
    }
    return path_join(arena, scratch, name);
}
