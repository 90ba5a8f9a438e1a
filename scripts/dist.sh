#!/usr/bin/env bash
# Turns an installed tree into one that runs from any folder, on any Linux whose C library is as new
# as this machine's, and packs it as TREE.tar.gz. `make dist` runs it, on Debian or Ubuntu.
#
#     scripts/dist.sh TREE TESTS NAME...
#
# TESTS is the program of tests/dist.c, which goes to libexec/tch under each NAME.
#
# The libraries go to lib/tch. Those that tch opens itself keep their names, and the others become
# tch-NAME. The loader takes one library of each name, and NVIDIA's libraries, with the libstdc++
# that they bring in, must get the system's libz and libgcc_s, which may be newer than ours.
set -euo pipefail
shopt -s inherit_errexit nullglob

readonly MOST_BYTES=40000000
readonly C_LIBRARY='^(ld-.*|lib(c|m|mvec|dl|rt|pthread|resolv|util)\.so\..*)$'

scripts=$(dirname "$0") tree=$1 tests=$2 first_name=$3
shift 3
libraries=$tree/lib/tch
licenses=$tree/share/tch/licenses
read -ra compiler <<<"${CC:-cc}"

die() {
    echo "$0: $*" >&2
    exit 1
}

# The path of a library on this machine; it fails when there is none.
locate() {
    "${compiler[@]}" -print-file-name="$1" | grep ^/
}

copy_license() {
    local library=$1 file package common
    file=$(realpath "$library") # its package may know it under /lib or under /usr/lib
    package=$(dpkg-query --search "*${file#/usr}" | sed -n '1s/: .*//p') ||
        die "$library belongs to no Debian package, so its licence is unknown"
    dpkg-query --show --showformat="${library##*/}"'\t${source:Package}\t${source:Version}\n' \
        "$package" >>"$licenses/SOURCES"
    package=${package%:*}
    install -m 644 "/usr/share/doc/$package/copyright" "$licenses/$package"
    for common in /usr/share/common-licenses/*; do
        if grep -qwF "$common" "$licenses/$package"; then
            install -D -m 644 "$common" "$licenses/common-licenses/${common##*/}"
        fi
    done
}

# bundle NAME NEW_NAME: copies a library, and then what it needs.
bundle() {
    local source target=$libraries/$2
    [[ ! -e $target ]] || return 0
    source=$(locate "$1") || die "$1 is not installed"
    install -m 755 "$source" "$target"
    copy_license "$source"
    [[ $1 == "$2" ]] || patchelf --set-soname "$2" "$target"
    relocate "$target"
}

# Points a program or a library at bundled copies of what it links. A run path, unlike
# LD_LIBRARY_PATH, holds for that file alone.
relocate() {
    local file=$1 needs need
    needs=$(patchelf --print-needed "$file")
    for need in $needs; do
        [[ ! $need =~ $C_LIBRARY ]] || continue
        bundle "$need" "tch-$need"
        patchelf --replace-needed "$need" "tch-$need" "$file"
    done
    patchelf --set-rpath "\$ORIGIN/$(realpath --relative-to="${file%/*}" "$libraries")" "$file"
}

# libmicrohttpd and libcurl are left to the system: they face the network and so need its updates,
# and would bring in megabytes of TLS.
bundle_opened() {
    local paths path
    paths=$("$scripts/opened.sh" "$1" | grep -v -e /libmicrohttpd -e /libcurl)
    for path in $paths; do
        bundle "${path##*/}" "${path##*/}"
    done
}

mkdir -p "$libraries" "$licenses" "$tree/libexec/tch"
install "$tests" "$tree/libexec/tch/$first_name"
[[ -f $libraries/libtch-cuda.so ]] || echo "$0: without nvcc, this tree cannot use a GPU" >&2
ours=("$tree"/bin/* "$libraries"/* "$tree"/libexec/tch/*)
strip --strip-debug "${ours[@]}"
bundle_opened "$tree/bin/tch"
copy_license "$("$scripts/packages.sh" --pocketfft)" # a header, compiled into libtch-fft.so
for file in "${ours[@]}"; do
    # The MPI must be the cluster's own, which knows its launcher and its network.
    [[ $file == */libtch-mpi.so ]] || relocate "$file"
done
for name in "$@"; do
    ln -s "$first_name" "$tree/libexec/tch/$name"
done

tar --create --gzip --file "$tree.tar.gz" --sort=name --owner=0 --group=0 \
    --directory "$(dirname "$tree")" "$(basename "$tree")"
bytes=$(stat --format=%s "$tree.tar.gz")
((bytes < MOST_BYTES)) || die "$tree.tar.gz has $bytes bytes, and must stay under $MOST_BYTES"
echo "$tree.tar.gz"
