/* The descriptive columns of the list of scalar functions. */
#include "tensor/scalar.h"

#define X(constant, name, ...) #name,
const char *const scalar_names[SCALAR_COUNT + 1] = {SCALAR_FUNCTIONS(X) NULL};
#undef X

#define X(constant, name, arity, domain, ...) {arity, DOMAIN_##domain},
static const struct {
    int arity;
    Domain domain;
} signatures[] = {SCALAR_FUNCTIONS(X)};
#undef X

int scalar_arity(Scalar function)
{
    return signatures[function].arity;
}

Domain scalar_domain(Scalar function)
{
    return signatures[function].domain;
}
