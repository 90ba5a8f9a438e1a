#!/usr/bin/env bash
# Packs a tree that was installed with PREFIX=/usr as a Debian package, for the release of Debian or
# Ubuntu that built it. `make deb` runs it.
#
#     scripts/deb.sh TREE VERSION FOLDER
#
# DEBFULLNAME and DEBEMAIL name the maintainer, as they do for Debian's own tools.
set -euo pipefail
shopt -s inherit_errexit nullglob

scripts=$(dirname "$0") tree=$(realpath "$1") version=$2 architecture=$(dpkg --print-architecture)
package=$3/tch_${version}_$architecture.deb
maintainer="${DEBFULLNAME:-The tch authors} <${DEBEMAIL:-tch@packages.invalid}>"
documents=$tree/usr/share/doc/tch
umask 022

# The MPI module is left out, since only a launcher has it opened, and that brings the library.
linked_packages() (
    local scratch
    scratch=$(mktemp -d) && trap 'rm -r "$scratch"' EXIT
    cd "$scratch" && mkdir debian && touch debian/control
    dpkg-shlibdeps -O --warnings=0 "$tree"/usr/{bin/tch,lib/libtch.so,lib/tch/libtch-fft.so} |
        sed 's/^shlibs:Depends=//'
)

opened_packages() {
    local libraries library file
    libraries=$("$scripts/opened.sh" "$tree/usr/bin/tch")
    for library in $libraries; do
        file=$(realpath "$library") # its package may know it under /lib or under /usr/lib
        dpkg-query --search "*${file#/usr}" | sed -n '1s/:.*//p'
    done | sort -u | paste -sd , | sed 's/,/, /g'
}

write_documents() {
    mkdir -p "$documents"
    cp -r "$scripts"/../{README.md,docs} "$documents"
    ln -s ../../tch/{configs,models} "$documents" # for the pages' links
    mv "$tree/usr/share/tch/LICENSE" "$documents/copyright"
    printf '\nlibtch-fft.so holds pocketfft, whose terms follow.\n\n' >>"$documents/copyright"
    sed '1d; /^\*\//Q' "$("$scripts/packages.sh" --pocketfft)" >>"$documents/copyright"
    printf 'tch (%s) stable; urgency=medium\n\n  * Release %s.\n\n -- %s  %s\n' "$version" "$version" \
        "$maintainer" "$(date -R --date="@${SOURCE_DATE_EPOCH:-$EPOCHSECONDS}")" >"$documents/changelog"
    gzip -9n "$documents/changelog" "$tree"/usr/share/man/man*/*
}

write_control() {
    local linked opened abi
    linked=$(linked_packages) opened=$(opened_packages) abi=$(readlink "$tree/usr/lib/libtch.so")
    (cd "$tree" && find usr -type f -exec md5sum {} + | sort -k2) >"$tree/DEBIAN/md5sums"
    echo "libtch ${abi##*.} tch (>= $version)" >"$tree/DEBIAN/shlibs"
    echo "activate-noawait ldconfig" >"$tree/DEBIAN/triggers"
    cat >"$tree/DEBIAN/control" <<END
Package: tch
Version: $version
Architecture: $architecture
Maintainer: $maintainer
Installed-Size: $(du -sk "$tree/usr" | cut -f1)
Depends: $linked, $opened
Recommends: ca-certificates
Suggests: openmpi-bin
Section: science
Priority: optional
Description: train and run PyTorch models from the shell, without Python
 tch trains, exports, quantises and serves neural networks that are written in
 PyTorch's vocabulary, and reads PyTorch's weights and ONNX files.
 .
 The package holds the command, its manual, and the C library with its header.
END
}

mkdir -p "$tree/DEBIAN" "$3"
chmod 644 "$tree"/usr/lib/{libtch.so,tch/*}
strip --strip-unneeded --remove-section=.comment "$tree"/usr/{bin/tch,lib/libtch.so.*.*,lib/tch/*}
mv "$tree"/usr/share/zsh/{site-functions,vendor-completions}
write_documents
write_control
dpkg-deb --root-owner-group -Zgzip --build "$tree" "$package" >/dev/null
echo "$package"
