/* Gives DFT and STFT the transform on ONNX's own layout. */
#include "graph/fourier.h"

#include "onnx/import/reader.h"

static Object fourier(Arguments *a)
{
    static const FftKind kinds[2][2] = {{FFT_FORWARD, FFT_FROM_REAL}, {FFT_BACKWARD, FFT_TO_REAL}};
    bool is_inverse = arg_bool(a, "inverse");
    return give(a,
                graph_fft(a->g, arg_tensor(a, "x"), -2, kinds[is_inverse][arg_bool(a, "onesided")],
                          is_inverse ? FFT_BY_LENGTH : FFT_BY_ONE, arg_dim(a, "length")));
}

const Native fourier_natives[] = {
    {"fourier(x, length, inverse, onesided)", fourier}, /* of [..., points, parts] */
    {0},
};
