# Completes tch in bash. The commands and their options are read from its own help.
# shellcheck shell=bash

_tch_words() {
    local word=$1
    if ((COMP_CWORD == 1)); then
        "${COMP_WORDS[0]}" --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p'
        printf '%s\n' --help --version
    elif [[ $word == -* ]]; then
        "${COMP_WORDS[0]}" "${COMP_WORDS[1]}" --help | grep '^  -' |
            sed 's/^  //; s/  .*//' | grep -oE -- '(^| )--?[a-z0-9-]+'
    fi 2>/dev/null
}

_tch() {
    local word=${COMP_WORDS[COMP_CWORD]}
    mapfile -t COMPREPLY < <(compgen -W "$(_tch_words "$word")" -- "$word")
}

complete -o default -F _tch tch
