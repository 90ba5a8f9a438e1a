#!/usr/bin/env bash
# Makes the Python environment that `make parity`, `make bench` and `make lint` use: PyTorch, ONNX
# Runtime and the Python linters, from conda-forge. It does nothing when that is up to date.
#
#     scripts/peers.sh [--bench] [FOLDER]
#
# --bench adds OpenVINO and llama.cpp, for `make bench`.
set -euo pipefail

readonly PACKAGES=(
    python=3.12 pytorch-cpu=2.10 'torchvision=*=cpu*' 'onnxruntime=1.24=*cpu' onnx
    safetensors pillow scikit-learn scipy tensorboard 'torchaudio=*=cpu*' ruff=0.16 mypy=1.20 pip
    transformers timm
)
# conda-forge lacks the first, which PyTorch's test samples import. Its onnxscript, 0.5.6, mixes up
# the biases of a ResNet as it folds BatchNorm. The last is a stock client for tch serve.
readonly FROM_PIP=(expecttest 'onnxscript>=0.7' 'tritonclient[http]')
readonly OPENVINO=openvino==2026.5.1
readonly RELEASES=https://github.com/mamba-org/micromamba-releases/releases/latest/download

is_for_bench=false
[[ ${1:-} == --bench ]] && is_for_bench=true && shift
peers=${1:-$HOME/.cache/tch/peers}
stamp=$peers/tch-packages
tools=$(dirname "$peers")/bin
PATH=$PATH:$tools

fetch_micromamba() {
    local platform url expected
    platform=$(uname -m)
    url=$RELEASES/micromamba-linux-${platform/x86_64/64}
    "$(dirname "$0")/packages.sh" --install fetch
    echo "Fetching $url into $tools" >&2
    mkdir -p "$tools"
    curl -fsSL -o "$tools/micromamba.part" "$url"
    expected=$(curl -fsSL "$url.sha256")
    sha256sum --check --quiet <<<"${expected:0:64}  $tools/micromamba.part"
    chmod +x "$tools/micromamba.part"
    mv "$tools/micromamba.part" "$tools/micromamba"
}

pip_install() {
    "$peers/bin/python" -m pip install --quiet --root-user-action=ignore "$@"
}

if [[ ! -f $stamp || $(<"$stamp") != "${PACKAGES[*]} ${FROM_PIP[*]}" ]]; then
    command -v micromamba >/dev/null || fetch_micromamba
    echo "Installing PyTorch and ONNX Runtime in $peers" >&2
    [[ -d $peers/conda-meta ]] && verb=install || verb=create
    micromamba "$verb" --yes --quiet --prefix "$peers" --override-channels --channel conda-forge \
        "${PACKAGES[@]}"
    pip_install "${FROM_PIP[@]}"
    echo "${PACKAGES[*]} ${FROM_PIP[*]}" >"$stamp"
fi
if $is_for_bench; then
    pip_install --no-deps "$OPENVINO" # NumPy is here, and its telemetry is not wanted
    # This compiles llama.cpp for the processor, in a few minutes. conda-forge's build has no AVX.
    CMAKE_ARGS='-DLLAVA_BUILD=OFF -DLLAMA_BUILD_COMMON=OFF' pip_install gguf llama-cpp-python
fi
