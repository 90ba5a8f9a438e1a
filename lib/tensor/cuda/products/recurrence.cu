/* One time step of each kind of recurrent cell, forward and backward, apart from its matmul. A
 * thread takes one hidden unit of one sample. */
#include "tensor/cuda/kernel.cuh"
#include "tensor/cuda/products/recurrence.h"

/* A thread's place in arrays of one or more gates. */
template <typename T> struct Unit {
    int64_t sample, index, width;

    __device__ int64_t offset(int gate, int gates) const
    {
        return (sample * gates + gate) * width + index;
    }

    __device__ Wide<T> get(const void *array, int gate = 0, int gates = 1) const
    {
        return widen(((const T *)array)[offset(gate, gates)]);
    }

    __device__ void put(void *array, Wide<T> x, int gate = 0, int gates = 1) const
    {
        ((T *)array)[offset(gate, gates)] = narrow<T>(x);
    }
};

template <typename Number> DEVICE Number sigmoid(Number x)
{
    return 1 / (1 + exp(-x));
}

/* ---- Forward. Each gives the next hidden state. ---- */

template <typename T>
DEVICE Wide<T> gate_sum(const AdvanceParameters &p, const Unit<T> &u, int gate, int gates)
{
    return u.get(p.gates, gate, gates) + u.get(p.recurrent, gate, gates);
}

template <typename T> DEVICE Wide<T> advance_plain(const AdvanceParameters &p, const Unit<T> &u)
{
    Wide<T> sum = gate_sum(p, u, 0, 1);
    return p.cells.cell == CELL_TANH ? tanh(sum) : sum < 0 ? 0 : sum;
}

template <typename T> DEVICE Wide<T> advance_gru(const AdvanceParameters &p, const Unit<T> &u)
{
    Wide<T> reset = sigmoid(gate_sum(p, u, GRU_RESET, GRU_GATES));
    Wide<T> update = sigmoid(gate_sum(p, u, GRU_UPDATE, GRU_GATES));
    Wide<T> before_reset = u.get(p.recurrent, GRU_NEW, GRU_GATES), hidden = u.get(p.hidden);
    Wide<T> fresh = tanh(fma(reset, before_reset, u.get(p.gates, GRU_NEW, GRU_GATES)));
    u.put(p.saved, reset, GRU_RESET, MAX_GATES);
    u.put(p.saved, update, GRU_UPDATE, MAX_GATES);
    u.put(p.saved, fresh, GRU_NEW, MAX_GATES);
    u.put(p.saved, before_reset, GRU_BEFORE_RESET, MAX_GATES);
    return fma(hidden - fresh, update, fresh);
}

template <typename T> DEVICE Wide<T> advance_lstm(const AdvanceParameters &p, const Unit<T> &u)
{
    Wide<T> gates[LSTM_GATES];
#pragma unroll
    for (int gate = 0; gate < LSTM_GATES; gate++) {
        Wide<T> sum = gate_sum(p, u, gate, LSTM_GATES);
        gates[gate] = gate == LSTM_CANDIDATE ? tanh(sum) : sigmoid(sum);
    }
    Wide<T> cell =
        fma(gates[LSTM_FORGET], u.get(p.cell), gates[LSTM_INPUT] * gates[LSTM_CANDIDATE]);
#pragma unroll
    for (int gate = 0; gate < LSTM_GATES; gate++)
        u.put(p.saved, gates[gate], gate, MAX_GATES);
    u.put(p.next_cell, cell);
    return gates[LSTM_OUTPUT] * tanh(cell);
}

template <typename T> DEVICE void advance(const AdvanceParameters &p)
{
    EACH_ITEM (i, p.cells.batch * p.cells.width) {
        Unit<T> u = {i / p.cells.width, i % p.cells.width, p.cells.width};
        u.put(p.next_hidden, p.cells.cell == CELL_LSTM  ? advance_lstm(p, u)
                             : p.cells.cell == CELL_GRU ? advance_gru(p, u)
                                                        : advance_plain(p, u));
    }
}

/* ---- Backward. Each is given the state's gradient, writes the gates', and gives what reaches the
 * state before by any way but the weights. ---- */

template <typename T> struct Pull {
    Wide<T> hidden, cell;
};

template <typename T>
DEVICE Pull<T> retreat_plain(const RetreatParameters &p, const Unit<T> &u, Pull<T> d)
{
    Wide<T> y = u.get(p.hidden);
    u.put(p.dgates, p.cells.cell == CELL_TANH ? d.hidden * (1 - y * y) : y <= 0 ? 0 : d.hidden);
    return {0, 0};
}

template <typename T>
DEVICE Pull<T> retreat_gru(const RetreatParameters &p, const Unit<T> &u, Pull<T> d)
{
    Wide<T> reset = u.get(p.saved, GRU_RESET, MAX_GATES),
            update = u.get(p.saved, GRU_UPDATE, MAX_GATES);
    Wide<T> fresh = u.get(p.saved, GRU_NEW, MAX_GATES), pulls[GRU_GATES];
    pulls[GRU_NEW] = d.hidden * (1 - update) * (1 - fresh * fresh);
    pulls[GRU_UPDATE] = d.hidden * (u.get(p.hidden_before) - fresh) * (update * (1 - update));
    pulls[GRU_RESET] =
        pulls[GRU_NEW] * u.get(p.saved, GRU_BEFORE_RESET, MAX_GATES) * (reset * (1 - reset));
#pragma unroll
    for (int gate = 0; gate < GRU_GATES; gate++) {
        u.put(p.dgates, pulls[gate], gate, GRU_GATES);
        u.put(p.drecurrent, gate == GRU_NEW ? pulls[gate] * reset : pulls[gate], gate, GRU_GATES);
    }
    return {d.hidden * update, 0};
}

template <typename T>
DEVICE Pull<T> retreat_lstm(const RetreatParameters &p, const Unit<T> &u, Pull<T> d)
{
    Wide<T> gates[LSTM_GATES], pulls[LSTM_GATES];
#pragma unroll
    for (int gate = 0; gate < LSTM_GATES; gate++)
        gates[gate] = u.get(p.saved, gate, MAX_GATES);
    Wide<T> squashed = tanh(u.get(p.cell));
    Wide<T> dc = fma(d.hidden * gates[LSTM_OUTPUT], 1 - squashed * squashed, d.cell);
    pulls[LSTM_INPUT] = dc * gates[LSTM_CANDIDATE];
    pulls[LSTM_FORGET] = dc * u.get(p.cell_before);
    pulls[LSTM_CANDIDATE] = dc * gates[LSTM_INPUT];
    pulls[LSTM_OUTPUT] = d.hidden * squashed;
#pragma unroll
    for (int gate = 0; gate < LSTM_GATES; gate++) {
        Wide<T> y = gates[gate], slope = gate == LSTM_CANDIDATE ? 1 - y * y : y * (1 - y);
        u.put(p.dgates, pulls[gate] * slope, gate, LSTM_GATES);
    }
    return {0, dc * gates[LSTM_FORGET]};
}

template <typename T> DEVICE void retreat(const RetreatParameters &p)
{
    EACH_ITEM (i, p.cells.batch * p.cells.width) {
        Unit<T> u = {i / p.cells.width, i % p.cells.width, p.cells.width};
        Pull<T> d = {u.get(p.dhidden), p.dc ? u.get(p.dcell) : 0};
        if (p.through_weights) {
            d.hidden += u.get(p.dh) + u.get(p.through_weights);
            d.cell += p.dc ? u.get(p.dc) : 0;
        }
        if (p.dgates)
            d = p.cells.cell == CELL_LSTM  ? retreat_lstm(p, u, d)
                : p.cells.cell == CELL_GRU ? retreat_gru(p, u, d)
                                           : retreat_plain(p, u, d);
        u.put(p.dh, d.hidden);
        if (p.dc)
            u.put(p.dc, d.cell);
    }
}

/* Blocks are smaller than this bound, under which the compiler spills no registers. */
#define KERNELS(dtype, T)                                 \
    KERNEL(advance_cells_##dtype, AdvanceParameters, 512) \
    {                                                     \
        advance<T>(p);                                    \
    }                                                     \
    KERNEL(retreat_cells_##dtype, RetreatParameters, 512) \
    {                                                     \
        retreat<T>(p);                                    \
    }
FLOAT_TYPES(KERNELS)
