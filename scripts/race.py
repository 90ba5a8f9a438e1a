"""Time the tch binary beside its peers, on the same work in the same run.

    python scripts/race.py build/tch train [usual | awkward | mlp cnn-odd ...]
    python scripts/race.py build/tch infer [usual | others | int8 | minilm resnet34 ...]
    python scripts/race.py build/tch start
    python scripts/race.py - train                        (the peers alone)

train times a step with AdamW. infer times one sample, and takes any of torchvision's classifiers.
start times a whole process, which makes one prediction with ResNet-18.

In train and infer, each contestant has a process of its own, and is timed inside it after a
warm-up. A peer has its batch in memory, while tch's time includes its loader's. Rounds alternate,
and the best round of each stands. A ratio above 1 means that tch is ahead of the fastest peer.

--avx2 leaves ONNX Runtime out, since it has no switch for that; OpenVINO and PyTorch have.

Memory is a process's peak resident set, and tch's is also given as a share of the leanest peer's.
In train each contestant holds the whole dataset, and tch also saves its checkpoints.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import sys
import tempfile
from pathlib import Path

import race_results
from race_contestants import RACES, Rules
from race_results import Race, Row
from race_work import GROUPS

PEERS = [who for who in race_results.CONTESTANTS if who not in ("tch", "float32")]
AVX2 = {
    "TCH_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",  # for OpenVINO too
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("tch", help="the binary, or - for the peers alone")
    add("race", choices=RACES)
    add("names", nargs="*", help="workloads, or groups of them")
    add("--compile", action="store_true", help="add torch.compile (slow to start)")
    add("--without", action="append", default=[], choices=PEERS, help="leave a peer out")
    add("--avx2", action="store_true", help="hold every contestant to AVX2")
    add("--rounds", type=int, default=5)
    add("--steps", type=int, help="time this many in a round, not the workload's own number")
    add("--json", type=Path, metavar="FILE", help="add the results to it, for tables and charts")
    add("--mean", type=float, default=0, help="fail below this geometric mean")
    add("--floor", type=float, default=0, help="fail if any ratio is below this")
    args = parser.parse_intermixed_args()
    if args.rounds < 1 or (args.steps is not None and args.steps < 1):
        parser.error("--rounds and --steps must be at least 1")
    groups = GROUPS[args.race]
    args.workloads = [name for word in args.names or ["usual"] for name in groups.get(word, [word])]
    known = [name for group in groups.values() for name in group]
    for name in args.workloads:
        if args.race != "infer" and name not in known:
            parser.error(f"{args.race} has no {name}; use one of: {' '.join([*groups, *known])}")
    return args


def choose_peers(args: argparse.Namespace) -> list[str]:
    absent = {*args.without, *([] if args.compile else ["torch.compile"])}
    if args.race != "train" and args.avx2:
        print("ONNX Runtime is left out: nothing holds it to AVX2", file=sys.stderr)
        absent.add("onnxruntime")
    if args.race == "infer" and not importlib.util.find_spec("openvino"):
        print("OpenVINO is left out: `make bench` installs it", file=sys.stderr)
        absent.add("openvino")
    return [peer for peer in PEERS if peer not in absent]


def run_workload(race: str, name: str, rules: Rules, rounds: int) -> Row:
    with tempfile.TemporaryDirectory() as scratch:
        contestants = RACES[race](name, rules, Path(scratch))
        if not contestants.keys() - {"tch"}:
            sys.exit(f"{name}: no peer is left to race")
        for _ in range(rounds):
            for contestant in contestants.values():
                contestant.play_round()
        return {who: contestant.finish() for who, contestant in contestants.items()}


def main() -> int:
    args = parse_arguments()
    os.environ.update(AVX2 if args.avx2 else {})
    tch = None if args.tch == "-" else Path(args.tch).resolve()
    if tch and not os.access(tch, os.X_OK):
        sys.exit(f"{args.tch} is not a program; run make")
    rules = Rules(tch, choose_peers(args), args.steps)
    words = [args.race, *(name for name in args.names if name != "usual")]
    title = " ".join(words + (["--avx2"] if args.avx2 else []))
    race: Race = {}
    for name in args.workloads:
        race[name] = run_workload(args.race, name, rules, args.rounds)
        print(race_results.format_row(name, race[name]), flush=True)
    if args.json:
        race_results.save(args.json, title, race)
    if not tch:
        return 0
    ratios, mean = map(race_results.ratio, race.values()), race_results.mean_ratio(race)
    print(f"{title}: mean {mean:.2f}x\n")
    return int(mean < args.mean or min(ratios) < args.floor)


if __name__ == "__main__":
    sys.exit(main())
