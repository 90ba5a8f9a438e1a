/* torchvision's Permute. */
#include "nn/family.h"

static Object permute(Arguments *a)
{
    return give(a, graph_permute(a->g, arg_tensor(a, "input"), arg_ints(a, "dims", 0)));
}

static const Native methods[] = {{"forward(input) -> view", permute}, {0}};
static const Native layers[] = {{"Permute(dims)", new_layer, .data = methods}, {0}};

const Table permute_tables[] = {{IN_VISION ".ops", layers}, {0}};
