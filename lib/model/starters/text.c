/* The first config for a text: a small GPT, sized to the file. */
#include "model/starters/text.h"

#include "data/media/text.h"
#include "io/format.h"

#include <inttypes.h>

enum { SHORTEST = 200, BATCH_SIZE = 16, FEWEST_STEPS = 300, PASSES = 30 };

typedef struct {
    int64_t from; /* characters */
    int context, width, depth, most_steps;
    double dropout, rate, valid;
} Size;

/* A model that is too large for its text learns it by heart. */
static const Size sizes[] = {
    {SHORTEST, 8, 32, 1, 300, 0.1, 5e-3, 0.2},      {2000, 32, 64, 2, 1000, 0.1, 5e-3, 0.1},
    {100000, 64, 96, 3, 2000, 0, 4e-3, 0.1},        {1000000, 128, 128, 4, 4000, 0, 3e-3, 0.05},
    {20000000, 256, 256, 6, 10000, 0, 1e-3, 0.005},
};

static const char model[] =
    "[inputs]\n"
    "tokens = int64[batch, time]\n"
    "\n"
    "# Each position looks at itself and at those before it.\n"
    "[Attention]\n"
    "qkv  = Linear(width, 3 * width)\n"
    "proj = Linear(width, width)\n"
    "forward(x) =\n"
    "    q, k, v = qkv(x).unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4).unbind(0)\n"
    "    y = F.scaled_dot_product_attention(q, k, v, is_causal=True)\n"
    "    proj(y.transpose(1, 2).flatten(2))\n"
    "\n"
    "[Block]\n"
    "norm1 = LayerNorm(width)\n"
    "attn  = Attention()\n"
    "norm2 = LayerNorm(width)\n"
    "mlp   = Sequential(Linear(width, 4 * width), GELU(), Linear(4 * width, width))\n"
    "drop  = Dropout(dropout)\n"
    "forward(x) =\n"
    "    x = x + drop(attn(norm1(x)))\n"
    "    x + drop(mlp(norm2(x)))\n"
    "\n"
    "# At each position, a score for every token that could come next.\n"
    "[model]\n"
    "embed    = Embedding(data.vocab, width)\n"
    "position = Parameter(torch.randn(context, width) * 0.1)\n"
    "blocks   = Sequential(*[Block() for _ in range(depth)])\n"
    "norm     = LayerNorm(width)\n"
    "head     = Linear(width, data.vocab)\n"
    "init() = nn.init.normal_(embed.weight, std=0.1)\n"
    "forward(tokens) = head(norm(blocks(embed(tokens) + position[:tokens.shape[1]])))\n";

/* Low, since a table is a text too. */
static double likeness(const Start *start)
{
    return start->file && start->file->size && format_of(start->file) == FORMAT_TEXT ? 0.01 : 0;
}

static void write_args(const Size *size, Text *config)
{
    text_append(config,
                "[args]\n"
                "context = %-4d # the characters that it sees at once\n"
                "width   = %-4d # with depth, its size; more text can feed a larger model\n"
                "depth   = %d\n"
                "heads   = 4\n"
                "dropout = %-4g # raise it if valid_loss climbs while loss falls\n\n",
                size->context, size->width, size->depth, size->dropout);
}

static void write_training(const char *dataset, const Size *size, int64_t characters, Text *config)
{
    int64_t steps = round_up(PASSES * characters / BATCH_SIZE / size->context, 100);
    steps = min_i64(max_i64(steps, FEWEST_STEPS), size->most_steps);
    text_append(
        config,
        "\n[data]\n"
        "# \"chars\" gives a token to each character of the text; \"bytes\" reads any text.\n"
        "train      = %s\n"
        "valid      = %g # the part of the text that it never trains on\n"
        "batch_size = %d\n"
        "\n[train]\n"
        "loss(output, target) = F.cross_entropy(output.flatten(0, 1), target.flatten())\n"
        "optimizer      = AdamW(lr=%g, betas=(0.9, 0.99), weight_decay=0.1)\n"
        "scheduler      = OneCycleLR(max_lr=%g, total_steps=total_steps, pct_start=0.1,\n"
        "                            cycle_momentum=False)\n"
        "clip_grad_norm = 1.0\n"
        "steps          = %" PRId64 " # raise it if valid_loss is still falling at the end\n"
        "valid_every    = %" PRId64 "\n",
        dataset, size->valid, BATCH_SIZE, size->rate, size->rate, steps, steps / 10);
}

bool starter_write_gpt(const Start *start, const char *dataset, int64_t characters, Text *config)
{
    if (characters < SHORTEST)
        return fail(start->job->error,
                    "%s is no table, and as a text its %" PRId64 " characters are too few to "
                    "learn from; give at least %d",
                    start->path, characters, SHORTEST);
    const Size *size = &sizes[COUNT_OF(sizes) - 1];
    while (size->from > characters)
        size--;
    text_append(config,
                "# A small GPT that learns to predict the next character, from a text of %" PRId64
                " characters.\n\n",
                characters);
    write_args(size, config);
    text_append(config, "%s", model);
    write_training(dataset, size, characters, config);
    return true;
}

static bool write_config(const Start *start, Text *config)
{
    Job *job = start->job;
    File text;
    if (!text_file_read(job->arena, start->file, &text, job->error))
        return false;
    int64_t characters = 0;
    for (size_t i = 0; i < text.size; i++)
        characters += (text.data[i] & 0xC0) != 0x80;
    const char *dataset =
        text_format(job->arena, "Text(%s, context=context, tokenizer=\"chars\")", start->quoted);
    return starter_write_gpt(start, dataset, characters, config);
}

const Starter text_starter = {likeness, write_config};
