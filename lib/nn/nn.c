/* Registers every family's tables. */
#include "nn/nn.h"

#include "family_list.h"
#include "nn/family.h"

#define X(family) extern const Table family##_tables[];
FAMILIES(X)
#undef X

#define X(family) family##_tables,
const Table *const families[] = {FAMILIES(X) NULL};
#undef X

void nn_register(Interpreter *in)
{
    for (int i = 0; families[i]; i++)
        for (const Table *table = families[i]; table->rows; table++)
            interpreter_register(in, table->spaces, table->rows, NULL);
    for (const LibraryText *library = libraries; library->text; library++)
        interpreter_register_library(in, library);
}
