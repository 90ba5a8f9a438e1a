/* Launches the kernel that interprets a chain. */
#include "tensor/cuda/chains/interpreter.h"

#include "tensor/cuda/chains/chain.h"

_Static_assert(MAX_OUTPUTS + MAX_CHAIN_INPUTS <= MAX_CHAINED &&
                   (int)MAX_INSTRUCTIONS <= (int)MAX_CODES &&
                   MAX_CHAIN_INPUTS + MAX_INSTRUCTIONS <= MAX_TERMS_HELD,
               "any chain must fit");

static Code encode(const Instruction *instruction)
{
    Code code = {(uint8_t)(instruction->is_cast ? SCALAR_COUNT : instruction->function)};
    for (int i = 0; i < MAX_ARITY; i++)
        code.operands[i] =
            (uint8_t)instruction->operands[min_i64(i, instruction_arity(instruction) - 1)];
    return code;
}

static void interpret_part(const Walk *walk, const int64_t *offsets, void *context)
{
    const Call *call = context;
    const ChainAttributes *chain = call->attributes;
    Interpretation p = {loops_of(walk), call->input_count, chain->count, call->output_count};
    for (int t = 0; t < walk->count; t++)
        p.tensors[t] = strided_of(walk, t, tensor_at(chain_tensor(call, t), offsets[t]));
    for (int i = 0; i < call->output_count; i++)
        p.results[i] = (uint8_t)chain->outputs[i];
    for (int i = 0; i < call->input_count; i++)
        p.dtypes[i] = (uint8_t)call->inputs[i].dtype;
    for (int i = 0; i < chain->count; i++) {
        p.dtypes[call->input_count + i] = (uint8_t)chain->instructions[i].dtype;
        p.codes[i] = encode(&chain->instructions[i]);
    }
    GPU_LAUNCH(call, "interpret_chain", DTYPE_COUNT, gpu_grid(call, p.loops.count), p);
}

void chain_interpret(const Call *call)
{
    chain_in_parts(call, interpret_part, (void *)call);
}
