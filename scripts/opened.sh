#!/usr/bin/env bash
# Prints the path of each library that a program opens on first use, for those who package it.
#
#     scripts/opened.sh PROGRAM
#
# LIBRARY (base/library.h) leaves the names among the program's strings, some of them in several
# versions or flavours, of which one will do. NVIDIA's are among their module's strings instead.
set -euo pipefail

read -ra compiler <<<"${CC:-cc}"
declare -A paths
for name in $(readelf --string-dump=.rodata "$1" | grep -aoE '\blib[[:alnum:]_+-]+\.so\.[0-9]+$'); do
    family=${name%%[.-]*}
    paths[$family]=${paths[$family]:-$("${compiler[@]}" -print-file-name="$name" | sed -n '/^\//p')}
done
for family in "${!paths[@]}"; do
    echo "${paths[$family]:?$family is not installed}"
done
