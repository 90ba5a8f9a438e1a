/* Registers every family's tables. */
#include "nn/nn.h"

#include "nn/family.h"

#define X(family) family##_tables,
static const Table *const families[] = {FAMILIES(X)};
#undef X

void nn_register(Interpreter *in)
{
    for (int i = 0; i < COUNT_OF(families); i++)
        for (const Table *table = families[i]; table->rows; table++)
            interpreter_register(in, table->spaces, table->rows, NULL);
}
