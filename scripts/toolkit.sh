#!/usr/bin/env bash
# Prints the folder of an nvcc that has cuBLASLt, cuDNN, cuFFT, cuSOLVER, NVRTC and NCCL beside it. Where
# there is none, it first installs NVIDIA's wheels, which take about 2 GB, with pip. It needs no GPU.
#
#     PATH=$(scripts/toolkit.sh [FOLDER]):$PATH
set -euo pipefail

readonly WHEELS=(
    nvidia-cuda-nvcc==13.0.88 nvidia-cuda-crt==13.0.88 nvidia-nvvm==13.0.88
    nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85 nvidia-cuda-nvrtc==13.0.88
    nvidia-cublas==13.1.0.3 nvidia-cudnn-cu13==9.19.0.56 nvidia-nccl-cu13==2.28.9
    nvidia-cufft==12.0.0.61 nvidia-cusolver==12.0.4.66
)
readonly HEADERS=(cuda.h cublasLt.h cudnn.h cufftXt.h cusolverDn.h nvrtc.h nccl.h)
readonly LIBRARIES=(libcublasLt.so.13 libcudnn.so.9 libnvrtc.so.13)

toolkit=$(realpath -m "${1:-$HOME/.cache/tch/cuda}")
read -ra compiler <<<"${CC:-cc}"

# A distribution's packages keep some of the parts among the system's own.
is_complete() {
    local home=$1 library
    [[ -x $home/bin/nvcc ]] || return 1
    printf '#include <%s>\n' "${HEADERS[@]}" |
        "${compiler[@]}" -E -isystem "$home/include" - &>/dev/null || return 1
    for library in "${LIBRARIES[@]}"; do
        [[ -f $home/lib64/$library || $("${compiler[@]}" -print-file-name="$library") == /* ]] ||
            return 1
    done
}

# Lays the wheels out as one toolkit, which appears under its name only when it is whole.
install_wheels() {
    local home library
    "$(dirname "$0")/packages.sh" --install build nvcc
    echo "Installing nvcc, cuBLASLt, cuDNN, cuFFT, cuSOLVER, NVRTC and NCCL in $toolkit"
    mkdir -p "$(dirname "$toolkit")"
    wheels=$(mktemp -d "$toolkit.XXXXXX")
    trap 'rm -rf "$wheels"' EXIT
    PIP_ROOT_USER_ACTION=ignore pip3 install --quiet --disable-pip-version-check --no-cache-dir \
        --no-deps --only-binary=:all: --target "$wheels" "${WHEELS[@]}"
    home=$wheels/nvidia/cu13
    cp -al "$wheels"/nvidia/cudnn/{include,lib} "$home"
    cp -al "$wheels"/nvidia/nccl/{include,lib} "$home"
    ln -s lib "$home/lib64"
    for library in "$home"/lib/*.so.*; do
        ln -sf "${library##*/}" "${library%.so.*}.so"
    done
    mv --no-target-directory "$home" "$toolkit"
}

if nvcc=$(command -v nvcc); then
    found=$(dirname "$(dirname "$(realpath "$nvcc")")")
    is_complete "$found" && toolkit=$found
fi
[[ -e $toolkit ]] || install_wheels >&2
if ! is_complete "$toolkit"; then
    echo "$toolkit is not a whole CUDA toolkit; remove it, then try again" >&2
    exit 1
fi
echo "$toolkit/bin"
