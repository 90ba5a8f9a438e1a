#compdef tch
# Completes tch in zsh. The commands and their options are read from its own help.

local -a choices
if ((CURRENT == 2)); then
    choices=(${(f)"$($words[1] --help | sed -n 's/^  \([a-z][a-z]*\)  */\1:/p')"})
    _describe command choices
elif [[ $words[CURRENT] == -* ]]; then
    choices=(${(f)"$($words[1] $words[2] --help 2>/dev/null |
        sed -En 's/^  (--?[a-z0-9-]+)( [^ ]+)? +/\1:/p')"})
    _describe option choices
else
    _files
fi
