/* Tracks the symbols that have a size. */
#include "io/bytecode/bytecode_scope.h"

bool scope_can_compute(const Scope *scope, Dim dim)
{
    DimParts parts = dim_split(dim);
    if (parts.kind != DIM_SYMBOL)
        return parts.kind == DIM_NUMBER ||
               (scope_can_compute(scope, parts.left) && scope_can_compute(scope, parts.right));
    while (scope && !map_get(&scope->symbols, parts.name))
        scope = scope->outer;
    return scope;
}

bool scope_bind_if_new(Scope *scope, Dim dim)
{
    DimParts parts = dim_split(dim);
    bool is_new = parts.kind == DIM_SYMBOL && !scope_can_compute(scope, dim);
    if (is_new)
        map_put(&scope->symbols, parts.name, scope);
    return is_new;
}
