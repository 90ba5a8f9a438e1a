/* What every unit test includes: cmocka, and a fixture that gives each test an arena. */
#pragma once

#include "base/arena.h"

#include <setjmp.h>

#include <cmocka.h>

/* cmocka's macro of this name would hide the library's function. */
#undef fail

/* cmocka's own takes a NaN or an infinity to equal any number. */
#undef assert_float_equal
#define assert_float_equal(got, wanted, tolerance) \
    unit_compare_floats(got, wanted, tolerance, __FILE__, __LINE__)
void unit_compare_floats(double got, double wanted, double tolerance, const char *file, int line);

/* Fresh for each test that is listed with UNIT_TEST. */
extern Arena *arena;
extern Error *error;

int unit_set_up(void **state);
int unit_tear_down(void **state);
#define UNIT_TEST(test) cmocka_unit_test_setup_teardown(test, unit_set_up, unit_tear_down)

/* Ends the test as failed. */
_Noreturn void unit_fail(const char *format, ...) PRINTF_LIKE(1);

/* Fails the test, showing the message, if there has been an error. */
void assert_no_error(void);
/* Fails the test unless there has been an error whose message holds `words`; then clears it. */
void assert_error(const char *words);

/* The path of `name` in an empty folder that is removed after the test. */
const char *scratch_path(const char *name);
