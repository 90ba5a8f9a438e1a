/* The ops of a team. */
#include "tensor/ops/collectives.h"

#include "tensor/ops/rule.h"

static bool infer_collective(Inference *inference)
{
    const CollectiveAttributes *c = inference->attributes;
    if (c->kind != COLLECTIVE_SUM_SHARE && c->kind != COLLECTIVE_GATHER)
        return like_first_input(inference);
    return rule_give(inference, inference->inputs[0]->dtype,
                     SHAPE(dim_of(c->kind == COLLECTIVE_GATHER ? c->count : c->share)));
}

static const char *const kinds[] = {"sum", "sum_share", "gather", "broadcast", NULL};
static const char *const moments[] = {"at_once", "early", "background", NULL};

const Op op_collective = {
    "collective",
    .version = NEVER_STORED,
    INPUTS(1, 1),
    ATTRIBUTES(CollectiveAttributes, CHOICE(CollectiveAttributes, kind, kinds),
               CHOICE(CollectiveAttributes, moment, moments),
               FIELD(CollectiveAttributes, is_compressed, BOOL),
               FIELD(CollectiveAttributes, serial, INT)),
    .infer = infer_collective,
};

const Op op_await = {"await", .version = NEVER_STORED, INPUTS(2, 2), .infer = like_first_input};

static bool infer_team_batch_norm(Inference *inference)
{
    Type statistic = *inference->inputs[1];
    return like_first_input(inference) && rule_give(inference, statistic.dtype, statistic.shape) &&
           rule_give(inference, statistic.dtype, statistic.shape) &&
           rule_give(inference, statistic.dtype, (Shape){0});
}

const Op op_team_batch_norm = {
    "team_batch_norm",
    .version = NEVER_STORED,
    INPUTS(4, 4),
    ATTRIBUTES(NormAttributes, FIELD(NormAttributes, eps, REAL)),
    .infer = infer_team_batch_norm,
};
