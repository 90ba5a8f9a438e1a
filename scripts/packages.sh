#!/usr/bin/env bash
# Makes sure that this machine has what some jobs need.
#
#     scripts/packages.sh [--install] JOB...
#     scripts/packages.sh --pocketfft          prints where that header is
#
# With --install, on Debian and Ubuntu, it installs what is missing. Otherwise it lists what is
# missing and fails. It prints nothing when all is there.
set -euo pipefail

# A need is a program, a pkg-config module (NAME.pc), or a path. The last can also be had without
# its package, so it is installed where that is possible and never missed.
read -ra compiler <<<"${CC:-cc}"
readonly NEEDS="
make   make                               make
build  ${compiler[0]}                     gcc
build  libc                               libc6-dev
build  pkg-config                         pkg-config
build  protoc-c                           protobuf-c-compiler
build  libprotobuf-c.pc                   libprotobuf-c-dev
build  zlib.pc                            zlib1g-dev
build  jansson.pc                         libjansson-dev
build  libzip.pc                          libzip-dev
build  libpng.pc                          libpng-dev
build  libjpeg.pc                         libjpeg-dev
build  libwebp.pc                         libwebp-dev
build  sndfile.pc                         libsndfile1-dev
build  libarchive.pc                      libarchive-dev
build  g++                                g++
build  pocketfft                          gemmi-dev
build  openblas.pc                        libopenblas-dev
build  lapacke.pc                         liblapacke-dev
build  libmicrohttpd.pc                   libmicrohttpd-dev
build  libpcre2-8.pc                      libpcre2-dev
build  libutf8proc.pc                     libutf8proc-dev
build  libcurl.pc                         libcurl4-openssl-dev
build  nettle.pc                          nettle-dev
build  /etc/ssl/certs/ca-certificates.crt ca-certificates
test   curl                               curl
test   cmocka.pc                          libcmocka-dev
test   bats                               bats
test   ip                                 iproute2
test   dot                                graphviz
test   xmllint                            libxml2-utils
test   /usr/bin/time                      time
test   zsh                                zsh
test   patchelf                           patchelf
test   /usr/share/libonnx-testdata        libonnx-testdata
test   aarch64-linux-gnu-gcc              gcc-aarch64-linux-gnu
test   /usr/aarch64-linux-gnu/include     libc6-dev-arm64-cross
test   qemu-aarch64                       qemu-user
test   jq                                 jq
test   /usr/share/games/fortunes/food     fortunes
test   /usr/bin/dpkg-shlibdeps            dpkg-dev
mpi    ompi-c.pc                          libopenmpi-dev
mpi    mpirun                             openmpi-bin
fuzz   clang                              clang
fuzz   libFuzzer                          libclang-rt-dev
fuzz   llvm-symbolizer                    llvm
dist   cmocka.pc                          libcmocka-dev
dist   patchelf                           patchelf
deb    dpkg-shlibdeps                     dpkg-dev
lint   clang-format                       clang-format
lint   clang-tidy                         clang-tidy
lint   shellcheck                         shellcheck
lint   mandoc                             mandoc
bench  cmake                              cmake
demo   pnmtopng                           netpbm
demo   /usr/share/datasets/fashion-mnist  dataset-fashion-mnist
nvcc   pip3                               python3-pip
fetch  curl                               curl
fetch  /etc/ssl/certs/ca-certificates.crt ca-certificates
"

# Debian 12 has this header only as a part of gemmi-dev.
find_pocketfft() {
    g++ -M -xc++ -idirafter /usr/include/gemmi/third_party - <<<'#include <pocketfft_hdronly.h>' |
        grep -o '\S*pocketfft_hdronly\.h'
}

have() {
    case $1 in
    libc) "${compiler[@]}" -E - <<<'#include <stdio.h>' ;;
    pocketfft) find_pocketfft ;;
    libFuzzer) clang -fsanitize=fuzzer -xc -o /dev/null - <<<'int LLVMFuzzerTestOneInput() { return 0; }' ;;
    *.pc) pkg-config --exists "${1%.pc}" ;;
    /*) [[ -e $1 ]] ;;
    *) command -v "$1" ;;
    esac &>/dev/null
}

# Prints "need package" for each need of these jobs that is not met.
missing() {
    local row job need package
    while read -ra row; do
        ((${#row[@]})) || continue
        job=${row[0]} need=${row[1]} package=${row[-1]}
        if [[ " $* " == *" $job "* ]] && ! have "$need"; then
            echo "$need $package"
        fi
    done <<<"$NEEDS"
}

install_packages() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq) known=() package
    if ((EUID)); then
        have sudo || return 1
        apt=(sudo "${apt[@]}")
    fi
    echo "Installing the missing packages with apt-get: $*"
    "${apt[@]}" update || true # one dead source must not hold up the others
    for package; do
        if apt-cache show "$package" &>/dev/null; then
            known+=("$package")
        fi
    done
    "${apt[@]}" install -y --no-install-recommends "${known[@]}" >/dev/null
}

if [[ ${1-} == --pocketfft ]]; then
    find_pocketfft
    exit
elif [[ ${1-} == --install ]]; then
    shift
    mapfile -t packages < <(missing "$@" | cut -d' ' -f2)
    if ((${#packages[@]})) && have apt-get; then
        install_packages "${packages[@]}" >&2 || true # what it could not install is listed below
    fi
fi

lacking=$(missing "$@" | grep -v '^/' || true)
[[ $lacking ]] || exit 0
{
    echo "This machine lacks the following. Install them, then try again."
    while read -r need package; do
        printf '    %-16s (on Debian and Ubuntu: %s)\n' "${need%.pc}" "$package"
    done <<<"$lacking"
} >&2
exit 1
