/* Chooses how a chain's kernel goes through memory, and writes its source. */
#include "tensor/cuda/chains/generate.h"

enum {
    WIDEST_LOAD = 16, /* bytes */
    /* With this many bytes of loads under way in each thread, memory is kept busy. */
    BYTES_IN_FLIGHT = 64,
    /* The arithmetic is repeated for each cell of a patch, which costs registers and compiling. */
    MAX_SIDE = 8,
    MAX_CELLS = 16,
};

typedef struct {
    const Call *call;
    const Walk *walk;
    const int64_t *offsets;
    Tiling tiling;
} Part;

/* ---- The pattern of access ---- */

static int64_t element_size(const Part *part, int tensor)
{
    return dtype_size(chain_tensor(part->call, tensor)->dtype);
}

static bool has_packs(const Part *part, int tensor, int64_t width)
{
    const void *data = tensor_at(chain_tensor(part->call, tensor), part->offsets[tensor]);
    return walk_has_packs(part->walk, tensor, data, element_size(part, tensor), width);
}

/* The others are small enough to stay in the cache. */
static bool is_streamed(const Walk *walk, int tensor)
{
    bool streamed = true;
    for (int loop = 0; loop < walk->rank; loop++)
        streamed = streamed && walk->strides[tensor][loop] != 0;
    return streamed;
}

static bool is_flat(const Walk *walk)
{
    bool flat = walk->rank <= 1;
    for (int t = 0; t < walk->count; t++)
        flat = flat && (walk->strides[t][0] == 0 || walk->strides[t][0] == 1);
    return flat;
}

/* As many elements as make one load of the widest tensor, so that every access is coalesced. */
static int choose_width(const Part *part)
{
    int64_t width = MAX_SIDE;
    for (int t = 0; t < part->walk->count; t++)
        if (is_streamed(part->walk, t))
            width = min_i64(width, WIDEST_LOAD / element_size(part, t));
    bool fits = is_flat(part->walk) || part->walk->sizes[0] % width == 0;
    for (int t = 0; t < part->call->output_count; t++)
        fits = fits && has_packs(part, t, width);
    return fits ? (int)width : 1;
}

static int choose_depth(const Part *part, int width)
{
    int64_t bytes = 0;
    for (int t = part->call->output_count; t < part->walk->count; t++)
        bytes += is_streamed(part->walk, t) ? width * element_size(part, t) : 0;
    int64_t most = min_i64(MAX_SIDE, MAX_CELLS / width);
    return (int)min_i64(most, ceil_div(BYTES_IN_FLIGHT, max_i64(bytes, 1)));
}

static Tiling choose_tiling(const Part *part)
{
    const Walk *walk = part->walk;
    Tiling tiling = {choose_width(part)};
    tiling.depth = choose_depth(part, tiling.width);
    if (is_flat(walk)) {
        tiling.capacity =
            (int)min_i64(MAX_GANG, (int64_t)(MAX_PARAMETER_BYTES / member_size(walk->count)));
        return tiling;
    }
    tiling.rank = (int)max_i64(walk->rank, 2);
    if (walk->sizes[tiling.rank - 1] < tiling.depth)
        tiling.depth = 1;
    return tiling;
}

/* ---- The source ---- */

static const char *type_of(const Call *call, int term)
{
    const ChainAttributes *chain = call->attributes;
    return dtype_names[term < call->input_count
                           ? call->inputs[term].dtype
                           : chain->instructions[term - call->input_count].dtype];
}

static void write_load(Text *source, const Part *part, int input)
{
    int t = part->call->output_count + input, rank = part->tiling.rank;
    const int64_t *strides = part->walk->strides[t];
    const char *spacing = strides[0] == 0                          ? "REPEATED"
                          : has_packs(part, t, part->tiling.width) ? "PACKED"
                                                                   : "SPACED";
    text_append(source, "auto x%d = load<stored_%s, %s, %s>(place, %d);\n", input,
                type_of(part->call, input), spacing,
                strides[rank ? rank - 1 : 0] ? "true" : "false", t);
}

static void write_instruction(Text *source, const Call *call, int term)
{
    const ChainAttributes *chain = call->attributes;
    const Instruction *instruction = &chain->instructions[term - call->input_count];
    int last = instruction_arity(instruction) - 1;
    text_append(source, "auto t%d = convert<stored_%s>(", term, type_of(call, term));
    if (instruction->is_cast) {
        text_append(source, "widen(t%d));\n", instruction->operands[0]);
        return;
    }
    text_append(source, "scalar_%s(", scalar_names[instruction->function]);
    for (int i = 0; i < MAX_ARITY; i++)
        text_append(source, "%sas<stored_%s>(t%d)", i ? ", " : "",
                    type_of(call, instruction->operands[last]),
                    instruction->operands[min_i64(i, last)]);
    text_append(source, "));\n");
}

/* Every load comes before any store, since an output may lie over an input. */
static void write_run(Text *source, const Part *part)
{
    const Call *call = part->call;
    const ChainAttributes *chain = call->attributes;
    text_append(source, "template <typename Place> DEVICE void run(const Place &place) {\n");
    for (int i = 0; i < call->input_count; i++)
        write_load(source, part, i);
    for (int i = 0; i < call->output_count; i++)
        text_append(source, "Patch<stored_%s, Place> y%d;\n", type_of(call, chain->outputs[i]), i);
    text_append(source, "#pragma unroll\n"
                        "for (int cell = 0; cell < Place::WIDTH * Place::DEPTH; cell++) {\n");
    for (int i = 0; i < call->input_count; i++)
        text_append(source, "auto t%d = x%d[cell];\n", i, i);
    for (int i = 0; i < chain->count; i++)
        write_instruction(source, call, call->input_count + i);
    for (int i = 0; i < call->output_count; i++)
        text_append(source, "y%d[cell] = t%d;\n", i, chain->outputs[i]);
    text_append(source, "}\n");
    for (int i = 0; i < call->output_count; i++)
        text_append(source, "store(place, %d, y%d);\n", i, i);
    text_append(source, "}\n");
}

static void write_flat_kernel(Text *source, const char *name, int tensor_count, int capacity)
{
    text_append(source,
                "using Gang%d = Gang<%d, %d>;\n"
                "KERNEL(%s, Gang%d, CHAIN_THREADS) { run_flat<Chain>(p); }\n",
                capacity, tensor_count, capacity, name, capacity);
}

Tiling generate_chain(Text *source, const Call *call, const Walk *walk, const int64_t *offsets)
{
    Part part = {call, walk, offsets};
    Tiling tiling = part.tiling = choose_tiling(&part);
    text_append(source,
                "#include \"tensor/cuda/chains/generated.cuh\"\n"
                "struct Chain {\n"
                "static constexpr int WIDTH = %d, DEPTH = %d;\n",
                tiling.width, tiling.depth);
    write_run(source, &part);
    text_append(source, "};\n");
    if (tiling.rank) {
        text_append(source,
                    "KERNEL(chain_alone, Nesting, CHAIN_THREADS) { run_nested<Chain, %d>(p); }\n",
                    tiling.rank);
    } else {
        write_flat_kernel(source, "chain_alone", walk->count, 1);
        write_flat_kernel(source, "chain_gang", walk->count, tiling.capacity);
    }
    return tiling;
}
