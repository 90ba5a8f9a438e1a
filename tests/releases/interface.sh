#!/usr/bin/env bash
# Prints the commands, options, config keys and routes that tch offers, a line each, sorted.
#
#     tests/releases/interface.sh TCH
set -euo pipefail

tch=$1 lib=$(dirname "$0")/../../lib
{
    for command in $("$tch" --help | sed -n 's/^  \([a-z]*\)  .*/\1/p'); do
        "$tch" "$command" --help | grep -oP '^  (-\w, )?--?[\w-]+' | grep -oP -- '--?[\w-]+' |
            sed "s/^/tch $command /"
    done
    sed -n '/data_keys\[\] = /,/^const char \*keys_section/p' "$lib/data/keys.c" | grep -oP '"\K\w+(?=")' |
        sed 's/^/key /'
    sed -n 's/^ *{"\(GET\|POST\)", \([^,]*\),.*/\1 \2/p' "$lib/serve/routes.c" |
        sed 's|MODELS |/v2/models/|; s/"//g'
} | LC_ALL=C sort -u
