#!/usr/bin/env bats
# make dist, deb and install. The packed tree runs in a root file system that has only the C library.

source "$BATS_TEST_DIRNAME/common.bash"

PLACE='/home/some one/tch'

setup_file() {
    command -v dpkg-query >/dev/null || skip "make dist takes the licences from Debian's packages"
    cd "$BATS_FILE_TMPDIR" || return
    job dist DIST="$PWD/dist"
    mkdir -p "root$PLACE" root/proc/self
    tar -xf dist/*.tar.gz -C "root$PLACE" --strip-components=1
    # shellcheck disable=SC2046 # these paths have no spaces
    cp --parents -t root $(ldd "$TCH" | grep -oE '/\S*/(ld-|lib(c|m|dl|rt|pthread)\.so)\S*')
    cd root && make_classifier && cp "$IMAGES"/* .
}

# The tree is large, so the tests share it.
setup() {
    cd "$BATS_FILE_TMPDIR/root" || return
}

enter() {
    if ((EUID)); then
        unshare --map-root-user --root=. "$@"
    else
        unshare --root=. "$@"
    fi
}

need_bare_root() {
    (cd / && enter true) || skip "this user may not change the root directory"
}

# bare PROGRAM ARGUMENT...: the link is all that the loader wants of /proc.
bare() {
    ln -sf "$PLACE/$1" proc/self/exe
    (unset LD_LIBRARY_PATH && enter "$PLACE/$1" "${@:2}")
}

@test "the tree trains, exports and infers with only the C library" {
    need_bare_root
    bare bin/tch train -q stripes.ini -o run
    bare bin/tch export --onnx run -o net.onnx
    grep -qF '["top", "upper", "lower"]' net.onnx
    bare bin/tch export --bytecode run/best.pt -o net.bin
    equal "$(bare bin/tch infer net.bin lower.png top.jpg | cut -f2 | paste -sd ' ')" "lower top"
}

@test "the tree's op table runs there, and finds OpenBLAS" {
    need_bare_root
    holds "$(CMOCKA_MESSAGE_OUTPUT=TAP bare libexec/tch/ops 'openblas*')" $'\nok 1 - openblas'
}

@test "the tree finds its CUDA module, which then misses the driver" {
    need_bare_root
    [[ -f ${TCH%/*}/libtch-cuda.so ]] || skip "tch was built without nvcc"
    run -1 bare bin/tch train --device cuda stripes.ini -o run-on-gpu
    holds "$output" driver
}

@test "no bundled library can stand in for one that NVIDIA's libraries need" {
    local names
    names=$(readelf --dynamic ".$PLACE"/{bin,lib/tch,libexec/tch}/* | grep -E 'SONAME|NEEDED')
    holds "$names" '[tch-libz.so.1]'
    lacks "$names" '[libz.so'
    lacks "$names" '[libgcc_s.so'
    lacks "$names" '[libstdc++.so'
}

@test "the tree has the manual, the models, and a source for each library" {
    local library sources
    cd ".$PLACE"
    ls include/tch.h share/man/man1/tch.1 share/tch/{LICENSE,models/*.ini,configs/*.ini,licenses/zlib1g}
    sources=$(<share/tch/licenses/SOURCES)
    holds "$sources" "pocketfft_hdronly.h$TAB"
    for library in lib/tch/*.so.*; do
        library=${library##*/}
        holds "$sources" "${library#tch-}$TAB"
    done
}

@test "make uninstall removes every file of make install, the CUDA module included" {
    cd "$BATS_TEST_TMPDIR"
    job install DESTDIR="$PWD" PREFIX=/usr
    cmp usr/bin/tch "$TCH"
    [[ ! -f ${TCH%/*}/libtch-cuda.so ]] || cmp usr/lib/tch/libtch-cuda.so "${TCH%/*}/libtch-cuda.so"
    job uninstall DESTDIR="$PWD" PREFIX=/usr
    equal "$(find . ! -type d -o -name tch)" ""
}

@test "the Debian package names what it opens late, and its files run from anywhere" {
    command -v dpkg-shlibdeps >/dev/null || skip "make deb needs dpkg-dev"
    cd "$BATS_TEST_TMPDIR"
    local package needs
    package=$(job deb DIST="$PWD/dist")
    equal "tch $(dpkg-deb --field "$package" Version)" "$(tch --version)"
    needs=$(dpkg-deb --field "$package" Depends)
    holds "$needs" libjansson
    holds "$needs" libzip
    holds "$needs" libmicrohttpd
    lacks "$needs" mpi
    dpkg-deb --extract "$package" .
    equal "$(usr/bin/tch calc 'torch.fft.rfft(torch.ones(4)).real')" 'tensor([4., 0., 0.])'
    ls usr/share/{man/man1/tch.1.gz,zsh/vendor-completions/_tch} usr/lib/{libtch.so.0,pkgconfig/tch.pc}
    holds "$(<usr/share/doc/tch/copyright)" "This file is part of pocketfft"
}
