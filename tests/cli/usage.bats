#!/usr/bin/env bats
# The command line: help, options, exit statuses and streams.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    model double.ini 'float32[batch, 2]' '2 * x'
    npy x.npy '2, 2' 1 2 3 4
}

@test "with no command it lists the commands on stderr and exits 2" {
    expect 2
    equal "$output" ""
    holds "$stderr" "usage: tch COMMAND"
}

commands() {
    tch --help | sed -n 's/^  \([a-z]*\) .*/\1/p'
}

# options_of COMMAND: the options that its help lists, one a line.
options_of() {
    tch "$1" --help | sed -n 's/^  \(-.*\)/\1/p' | sed 's/  .*//' | grep -oE -- '(^| )--?[a-z0-9-]+' |
        tr -d ' '
}

@test "every listed command has help with an example, which names its page" {
    local command
    equal "$(commands | paste -sd ' ')" \
        "init check train infer eval export quantize generate inspect calc bench serve pull devices"
    for command in $(commands); do
        expect 0 "$command" --help
        holds "$output" "  tch $command "
        holds "$output" "See tch-$command(1)."
        equal "$stderr" ""
    done
}

@test "every command has a page, with each of its own options in the synopsis and described below" {
    local command option page shared
    shared=$(options_of devices | grep -vx -- --json)
    holds "$shared" --threads
    for option in $shared; do
        grep -qE -- "^\.It Fl( . ,)? ${option#-}( |$)" "$ROOT/man/tch.1" || complain "tch.1 lacks $option"
    done
    for command in $(commands); do
        page=$ROOT/man/tch-$command.1
        grep -qx ".It Xr tch-$command 1" "$ROOT/man/tch.1"
        grep -qx ".Sh EXAMPLES" "$page"
        for option in $(options_of "$command" | grep -vxF -- "$shared"); do
            sed '/^\.Sh DESCRIPTION/q' "$page" | grep -qE -- "(Fl|\|) ${option#-}( |$)" ||
                complain "the synopsis of $page lacks $option"
            sed '1,/^\.Sh DESCRIPTION/d' "$page" | grep -qE -- "(Fl|\|) ${option#-}( |$)" ||
                complain "$page does not describe $option"
        done
    done
}

@test "--version prints the name and a number" {
    expect 0 --version
    [[ $output =~ ^tch\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
}

@test "a misspelt command or option gets the nearest spelling" {
    refused 2 "did you mean 'train'?" trian stripes.ini
    refused 2 "did you mean '--force'?" train stripes.ini --froce
    refused 2 "has no option -z" train stripes.ini -z
    refused 2 "the command must come before --quiet" --quiet train stripes.ini
}

@test "a wrong value or number of operands is a usage error" {
    refused 2 "-o needs its DIR" train stripes.ini -o
    refused 2 "--force takes no value" train stripes.ini --force=yes
    refused 2 "--threads takes a whole number from 1, not '0'" train stripes.ini --threads 0
    refused 2 "--threads can be at most" train stripes.ini --threads 100000
    refused 2 "--top can be at most 2147483647" infer double.ini x.npy --top 2147483648
    refused 2 "--seed takes a whole number that fits int64" calc 1 --seed 9223372036854775808
    refused 2 "not '3x'" infer double.ini x.npy --top 3x
    refused 2 "tpu" infer double.ini x.npy --device tpu
    refused 2 "an operand is missing; usage: tch train CONFIG" train
    refused 2 "'net.ini' is one operand too many" train stripes.ini net.ini
}

@test "options may come before, between and after operands" {
    POSIXLY_CORRECT=1 expect 0 infer --threads 1 double.ini --format csv x.npy --device cpu
    equal "${lines[1]}" "1,2,4"
}

@test "an existing file is an operand, whatever it looks like" {
    cp x.npy a.b=c
    cp x.npy ./-x
    expect 0 infer double.ini a.b=c -- -x
    equal "${#lines[@]}" 4
}

@test "an override must name a declared arg" {
    expect 0 inspect args.width=5 net.ini
    holds "$output" "[batch, 5]"
    refused 2 "did you mean 'width'?" inspect net.ini args.widht=5
}

@test "--quiet drops notices and keeps results and errors" {
    expect 0 infer net.ini "$IMAGES/top.png"
    holds "$stderr" "untrained weights"
    local loud=$output
    expect 0 infer net.ini "$IMAGES/top.png" --quiet
    equal "$output|$stderr" "$loud|"
    refused 1 "cannot open absent.ini" infer absent.ini --quiet
}

@test "a closed pipe ends it silently, even if SIGPIPE was ignored" {
    trap '' PIPE
    yes "$IMAGES/top.png" 2>/dev/null | tch infer -q net.ini 2>errors | head -1 >first
    equal "${PIPESTATUS[1]}" 141
    equal "$(cut -f1 first)|$(cat errors)" "$IMAGES/top.png|"
}

@test "a full standard output is an error" {
    local command
    printf '%s\n' a,b 1,x 2,y 3,x 4,y >table.csv
    for command in "init table.csv" "check stripes.ini" "train -q stripes.ini -o run" "eval run" \
        "infer double.ini x.npy" "inspect net.ini" "inspect net.ini --html" "export --onnx run" \
        "export --onnx run -o -" "export --bytecode run -o -" "export --torch run -o -" \
        "export --safetensors run -o -" "quantize run --int8 -o small.bin" "quantize run --int8 -o -" \
        "calc 1" "calc 'torch.ones(9999)' -o -" "bench run --runs 1" "bench run --runs 1 --trace -" \
        devices --help --version; do
        run bash -c "'$TCH' $command >/dev/full"
        equal "$command|$status|$output" \
            "$command|1|tch: cannot write standard output: No space left on device"
    done
}

@test "a bar and colour appear only on a terminal, and NO_COLOR is honoured" {
    command -v script >/dev/null || skip "script(1) is missing"
    expect 0 train stripes.ini
    lacks "$stderr" $'\033'
    lacks "$stderr" $'\r'
    run env TERM=xterm NO_COLOR= script -qec "'$TCH' train stripes.ini" /dev/null
    holds "$output" "epoch 1/4  step 1/24 [#"
    holds "$output" "samples/s  0:00:00 left"
    holds "$output" $'\033[1m'
    run env TERM=xterm NO_COLOR=1 script -qec "'$TCH' train stripes.ini" /dev/null
    lacks "$output" $'\033[1m'
}
