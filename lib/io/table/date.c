/* Reads dates, and the times that follow them. */
#include "io/table/date.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { YEAR_DIGITS = 4, MINUTES_A_DAY = 24 * 60 };

/* A number, or a month's name. Its value is -1 if there is neither. */
typedef struct {
    int value;
    size_t digits; /* 0 for a name */
} Part;

static Part take_number(const char **at, size_t most_digits)
{
    size_t digits = strspn(*at, "0123456789");
    Part part = {digits && digits <= most_digits ? atoi(*at) : -1, digits};
    *at += digits;
    return part;
}

static Part take_part(const char **at)
{
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    size_t letters = 0;
    while (isalpha((unsigned char)(*at)[letters]))
        letters++;
    for (int i = 0; letters >= 3 && i < COUNT_OF(months); i++)
        if (!strncasecmp(*at, months[i], letters)) {
            *at += letters;
            return (Part){i + 1};
        }
    return take_number(at, YEAR_DIGITS);
}

static bool take(const char **at, const char *word)
{
    bool is_there = !strncasecmp(*at, word, strlen(word));
    *at += is_there ? strlen(word) : 0;
    return is_there;
}

/* The minutes by which "Z", "+02:00" or "-0500" is ahead of UTC. */
static int take_zone(const char **at)
{
    int sign = take(at, "+") ? 1 : take(at, "-") ? -1 : 0;
    if (!sign) {
        (void)(take(at, "Z") || take(at, "UTC"));
        return 0;
    }
    Part hours = take_number(at, 4);
    if (hours.digits > 2)
        return sign * (hours.value / 100 * 60 + hours.value % 100);
    return sign * (hours.value * 60 + (take(at, ":") ? take_number(at, 2).value : 0));
}

/* What follows a date, in days; NAN if that is no time. */
static double read_time(const char *at)
{
    if (!*at)
        return 0;
    at += strspn(at, "T ,");
    int hours = take_number(&at, 2).value;
    int minutes = take(&at, ":") ? take_number(&at, 2).value : -1;
    double seconds = 0;
    if (take(&at, ":") && isdigit((unsigned char)*at))
        seconds = strtod(at, (char **)&at);
    take(&at, " ");
    if (hours < 0 || hours > 24 || minutes < 0 || minutes > 59 || seconds >= 61)
        return NAN;
    hours = take(&at, "AM") ? hours % 12 : take(&at, "PM") ? hours % 12 + 12 : hours;
    minutes -= take_zone(&at);
    return *at ? NAN : (hours * 60 + minutes + seconds / 60) / MINUTES_A_DAY;
}

static double count_days(Part year, Part month, Part day)
{
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    enum { EPOCH = 693594 }; /* 1899-12-30, counted from the start of the year 1 */
    int past = year.value - 1, days = past * 365 + past / 4 - past / 100 + past / 400;
    bool leaps = year.value % 4 == 0 && (year.value % 100 || year.value % 400 == 0);
    if (year.digits != YEAR_DIGITS || month.digits > 2 || day.digits < 1 || day.digits > 2 ||
        month.value < 1 || month.value > 12 || day.value < 1 ||
        day.value > lengths[month.value - 1] + (leaps && month.value == 2))
        return NAN;
    for (int i = 1; i < month.value; i++)
        days += lengths[i - 1] + (leaps && i == 2);
    return days + day.value - EPOCH;
}

Date date_read(const char *text)
{
    Part parts[3];
    const char *at = text;
    char separator = 0;
    for (int i = 0; i < COUNT_OF(parts); i++) {
        separator = *at;
        at += i ? strspn(at, "-/., ") : 0;
        parts[i] = take_part(&at);
        if (parts[i].value < 0)
            return (Date){NAN, NAN};
    }
    double time = read_time(at);
    double month_first = count_days(parts[2], parts[0], parts[1]) + time;
    double day_first = count_days(parts[2], parts[1], parts[0]) + time;
    /* Only numbers between slashes or dashes, with the year last, are written in both orders. */
    if (parts[0].digits == YEAR_DIGITS)
        day_first = month_first = count_days(parts[0], parts[1], parts[2]) + time;
    else if (!parts[0].digits)
        day_first = month_first;
    else if (!parts[1].digits || separator == '.')
        month_first = day_first;
    return (Date){month_first, day_first};
}

DateOrder date_order(Date date)
{
    return isnan(date.month_first) == isnan(date.day_first) ? ORDER_UNKNOWN
           : isnan(date.day_first)                          ? MONTH_FIRST
                                                            : DAY_FIRST;
}
