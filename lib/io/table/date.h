/* Dates as people write them: 2024-01-31, 31.01.2024, 1/31/2024 or 31 Jan 2024, perhaps with a time
 * of day and a zone. */
#pragma once

#include "base/common.h"

/* As bits. */
typedef enum { ORDER_UNKNOWN, MONTH_FIRST, DAY_FIRST, ORDER_MIXED } DateOrder;

/* Days since 1899-12-30, as spreadsheets count them, by each order; NAN where it is no date so. */
typedef struct {
    double month_first, day_first;
} Date;

Date date_read(const char *text);
/* The order that it shows by being a date in that one alone. */
DateOrder date_order(Date date);
