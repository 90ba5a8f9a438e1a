/* Opens devices by name. */
#include "tensor/cpu/cpu.h"

const Device *device_open(const char *name, Error *error)
{
    if (text_equal(name, "auto") || text_equal(name, "cpu"))
        return cpu_open(error);
    fail_usage(error, "there is no device '%s'; use auto or cpu", name);
    return NULL;
}
