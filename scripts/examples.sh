#!/usr/bin/env bash
# Writes each example of a page, in Markdown or mdoc, to a file of its own, and prints their paths.
#
#     scripts/examples.sh PAGE FOLDER
set -euo pipefail

mkdir -p "$2"
awk -v folder="$2" '
    function begin() { print file = folder "/" ++count; printf "" >file }
    function unescape(line) { gsub(/\\&/, "", line); gsub(/\\e/, "\\", line); return line }
    file && /^(```|\.Ed)$/                { file = ""; next }
    /^(```|\.Bd -literal)/                { is_mdoc = /^\./; begin(); next }
    file                                  { print (is_mdoc ? unescape($0) : $0) >file; next }
    /^\.Dl /                              { begin(); print unescape(substr($0, 5)) >file; file = "" }
' "$1"
