/* Runs a chain by reading its instructions for each element. It serves where NVRTC does not. */
#include "tensor/cuda/chains/interpreter.h"
#include "tensor/cuda/scalars.cuh"

/* An element, widened. Its dtype says which member holds it. */
union Term {
    float single;
    double real;
    int64_t integer;

    Term() = default;
    __device__ Term(float x) : single(x)
    {
    }
    __device__ Term(double x) : real(x)
    {
    }
    __device__ Term(int64_t x) : integer(x)
    {
    }
};

template <typename Number> DEVICE Number value_of(const Term &term, int dtype)
{
    return dtype == DTYPE_FLOAT64  ? (Number)term.real
           : dtype < DTYPE_FLOAT16 ? (Number)term.integer
                                   : (Number)term.single;
}

/* Calls `use` with a zero of the dtype's stored type. */
template <typename Use> DEVICE void with_type(int dtype, Use use)
{
    switch (dtype) {
#define X(constant, name, ...) \
    case constant:             \
        return use(stored_##name());
        REAL_DTYPES(X)
#undef X
    }
}

template <typename Number> DEVICE Number apply(int function, Number a, Number b, Number c)
{
    switch (function) {
#define X(constant, name, ...) \
    case SCALAR_##constant:    \
        return scalar_##name(a, b, c);
        SCALAR_FUNCTIONS(X)
#undef X
    }
    return a;
}

template <typename Number> DEVICE void execute(const Interpretation &p, int step, Term *terms)
{
    const Code code = p.codes[step];
    auto operand = [&](int term) { return value_of<Number>(terms[term], p.dtypes[term]); };
    Number x = apply(code.function, operand(code.operands[0]), operand(code.operands[1]),
                     operand(code.operands[2]));
    int result = p.input_count + step;
    with_type(p.dtypes[result],
              [&](auto zero) { terms[result] = widen(convert<decltype(zero)>(x)); });
}

KERNEL(interpret_chain, Interpretation, 256)
{
    EACH_ITEM (item, p.loops.count) {
        Term terms[MAX_TERMS_HELD];
        int32_t positions[MAX_LOOPS];
        loops_locate(&p.loops, p.loops.rank, (uint32_t)item, positions);
        for (int i = 0; i < p.input_count; i++) {
            const Strided *input = &p.tensors[p.output_count + i];
            with_type(p.dtypes[i], [&](auto zero) {
                terms[i] = widen(((decltype(zero) *)input->data)[strided_offset(input, positions)]);
            });
        }
        for (int step = 0; step < p.code_count; step++) {
            int dtype = p.dtypes[p.codes[step].operands[MAX_ARITY - 1]];
            if (dtype == DTYPE_FLOAT64)
                execute<double>(p, step, terms);
            else if (dtype < DTYPE_FLOAT16)
                execute<int64_t>(p, step, terms);
            else
                execute<float>(p, step, terms);
        }
        for (int i = 0; i < p.output_count; i++) {
            const Strided *output = &p.tensors[i];
            int term = p.results[i];
            with_type(p.dtypes[term], [&](auto zero) {
                using T = decltype(zero);
                ((T *)output->data)[strided_offset(output, positions)] =
                    narrow<T>(value_of<Wide<T>>(terms[term], p.dtypes[term]));
            });
        }
    }
}
