#!/usr/bin/env bash
# Runs the suites of `make bench`, and writes performance.md and performance.svg beside the program.
# They hold the latest results of every suite that has been run there.
#
#     scripts/bench.sh PYTHON TCH [SUITE]...
#
# RACE_FLAGS goes to each race.py: `--without torch.compile` saves several minutes.
set -euo pipefail

readonly SUITES=(train infer start others int8 awkward avx2 generate team data serve science)
python=$1 tch=$2
shift 2
scripts=$(dirname "$0") folder=$(dirname "$tch")
read -ra flags <<<"${RACE_FLAGS:-}"

race() {
    "$python" "$scripts/race.py" "$tch" --json "$folder/race.json" "$@" "${flags[@]}"
}

(($#)) || set -- "${SUITES[@]}"
for suite; do
    if [[ " ${SUITES[*]} " != *" $suite "* ]]; then
        echo "There is no suite named $suite; use any of: ${SUITES[*]}" >&2
        exit 2
    fi
done
for suite; do
    case $suite in
    train | infer) race "$suite" --compile ;;
    start) race start ;;
    others | int8) race infer "$suite" --rounds 3 ;;
    awkward) race train awkward --rounds 3 ;;
    avx2)
        race train --avx2 --rounds 3
        race infer --avx2 --rounds 3
        ;;
    generate) "$python" "$scripts/race_generate.py" "$tch" ;;
    team) "$python" "$scripts/race_team.py" "$tch" ;;
    science) "$python" "$scripts/race_science.py" "$tch" ;;
    serve) "$python" "$scripts/load_server.py" "$tch" ;;
    data)
        "$python" "$scripts/time_pipe.py" "$tch"
        "$python" "$scripts/race_loader.py" "$tch"
        ;;
    esac
done
if [[ -f $folder/race.json ]]; then
    "$python" "$scripts/race_tables.py" "$folder/race.json" | tee "$folder/performance.md"
    "$python" "$scripts/race_chart.py" "$folder/race.json" >"$folder/performance.svg"
fi
