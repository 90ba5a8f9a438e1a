# What the tests that start a server share.

unset TCH_SERVE_TOKEN

teardown() {
    [[ -z ${server:-} ]] || { kill -KILL "$server" && wait "$server"; } 2>/dev/null || true
}

eventually() {
    local try
    for ((try = 0; try < 3000; try++)); do
        "$@" && return
        sleep 0.02
    done
    complain "never true: $*; the server said: $(<log)"
}

# start MODEL ARGUMENT...: serves it as m, and leaves $server and $url.
start() {
    rm -f url
    # shellcheck disable=SC2086 # it may be no word at all
    "${PROGRAM[@]:-$TCH}" serve "$@" ${NAMING---name=m} --port 0 --threads 2 >url 2>log 3>&- &
    server=$!
    eventually test -s url
    url=$(<url)
}

ended() {
    wait "$server" || complain "the server exited $?: $(<log)"
    server=
}

stop() {
    kill -TERM "$server"
    ended
}

fetch() {
    curl --silent --show-error --noproxy '*' --max-time 100 "$url$1" "${@:2}"
}
