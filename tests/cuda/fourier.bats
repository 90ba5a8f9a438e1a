#!/usr/bin/env bats
# Fourier transforms on the false GPU, with cuFFT and without.

source "$BATS_TEST_DIRNAME/../cli/common.bash"

ROUND_TRIP='[(torch.fft.irfft2(torch.fft.rfft2(x), x.shape) - x).abs().max() for x in [torch.randn(6, 7)]][0]'

@test "cuFFT does each axis in one call" {
    DOUBLE_LOG=$BATS_TEST_TMPDIR/log expect 0 calc "$ROUND_TRIP" --device cuda
    is_below 1e-5
    equal "$(grep -c cufftXtExec "$BATS_TEST_TMPDIR/log")" 4
}

@test "a failure of cuFFT names the way round it" {
    DOUBLE_FAIL=cufftXtExec:1 expect 1 calc "$ROUND_TRIP" --device cuda
    holds "$stderr" "TCH_CUDA_WITHOUT=cufft"
}

@test "the table of transforms passes without cuFFT" {
    cd "$ROOT"
    TCH_CUDA_WITHOUT=cufft,nvrtc "${TCH%/*}/tests/unit/ops" '*fft(*'
}
