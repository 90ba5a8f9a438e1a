/* The special functions that the C library lacks. Each takes bounded time for any argument. */
#pragma once

#include "base/common.h"

/* lgamma, without the global variable in which that leaves a sign. */
double log_gamma(double x);
/* The derivative of this order, a whole number, of the digamma function. */
double polygamma(double order, double x);
/* The regularised incomplete gamma function: the integral up to x, or from x on. */
double incomplete_gamma(double a, double x, bool upper);
double inverse_error_function(double y);
/* The modified Bessel function of the first kind, of a whole order. */
double bessel_i(double order, double x);
