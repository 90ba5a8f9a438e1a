#!/usr/bin/env bash
# Runs the suites of `make bench`. Each prints its tables, and leaves them as bench/SUITE.md beside
# the program, from where `make figures` takes them into the manual.
#
#     scripts/bench.sh PYTHON TCH [SUITE]...
#
# RACE_FLAGS goes to each race.py: `--without torch.compile` saves several minutes.
set -euo pipefail

readonly SUITES=(train awkward infer others int8 accuracy generate start avx2 team shards data serve
    science embedding recipes mobile networks)
python=$1 tch=$2
shift 2
scripts=$(dirname "$0") folder=$(dirname "$tch")/bench
read -ra flags <<<"${RACE_FLAGS:-}"

# race 'TITLE' OPTION...: the title is race.py's operands, and --avx2.
race() {
    local words
    read -ra words <<<"$1"
    "$python" "$scripts/race.py" "$tch" --json "$folder/race.json" "${words[@]}" "${@:2}" "${flags[@]}" >&2
    "$python" "$scripts/race_tables.py" "$folder/race.json" "$1"
}

run_suite() {
    case $1 in
    train | infer)
        race "$1" --compile
        "$python" "$scripts/race_chart.py" "$folder/race.json" "$1" >"$folder/$1.svg"
        ;;
    start) race start ;;
    others | int8) race "infer $1" --rounds 3 ;;
    awkward) race "train awkward" --rounds 3 ;;
    avx2)
        race "train --avx2" --rounds 3
        race "infer --avx2" --rounds 3
        ;;
    generate | team | science) "$python" "$scripts/race_$1.py" "$tch" ;;
    serve) "$python" "$scripts/load_server.py" "$tch" ;;
    data)
        "$python" "$scripts/race_loader.py" "$tch"
        "$python" "$scripts/time_pipe.py" "$tch"
        ;;
    *) PYTHON=$python "$scripts/measure.sh" "$tch" "$1" ;;
    esac
}

(($#)) || set -- "${SUITES[@]}"
for suite; do
    if [[ " ${SUITES[*]} " != *" $suite "* ]]; then
        echo "There is no suite named $suite; use any of: ${SUITES[*]}" >&2
        exit 2
    fi
done
mkdir -p "$folder"
for suite; do
    run_suite "$suite" | tee "$folder/$suite.part"
    mv "$folder/$suite.part" "$folder/$suite.md"
done
