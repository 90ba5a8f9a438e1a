"""Starts and times the processes that race.py compares.

Linux counts a parent's peak memory as part of its child's. So nothing here may import NumPy or
PyTorch, and what needs them is left to race_files.py.
"""

from __future__ import annotations

import json
import math
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

from race_results import Score
from race_work import CACHE, DEFAULT_RUNS, ROOT, RUNS, THREADS, TRAINING, WARM_UP

SCRIPTS = Path(__file__).resolve().parent
STARTS_IN_A_ROUND = 5
# All that Python needs for one prediction.
PREDICTION = f"""
import sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = {THREADS}
session = onnxruntime.InferenceSession(sys.argv[1], options)
numpy.save(sys.argv[3], session.run(None, dict(x=numpy.load(sys.argv[2])))[0])
"""


class Rules(NamedTuple):
    tch: Path | None
    peers: list[str]
    steps: int | None  # in place of each workload's own number


class Contestant(Protocol):
    def play_round(self) -> None: ...

    def finish(self) -> Score: ...


def run(*command: object) -> Score:
    """Runs a process to its end, and ends this one too if that fails."""
    words = list(map(str, command))
    start = time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert process.stderr
        complaint = process.stderr.read().decode(errors="replace").strip()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        name = " ".join(Path(word).name for word in words[:2])
        sys.exit(f"{name} exited {process.returncode}: {complaint[-400:]}")
    return Score(seconds=seconds, peak_bytes=usage.ru_maxrss * 1024)


def run_tch(*command: object) -> Score:
    return run(*command, "--device", "cpu")


def files(*words: object) -> None:
    run(sys.executable, SCRIPTS / "race_files.py", *words)


class Peer:
    """A race_peer.py, which sleeps between its rounds."""

    def __init__(self, race: str, name: str, peer: str, scratch: Path, steps: int) -> None:
        self.title, self.best = f"{name}: {peer}", math.inf
        self.process = subprocess.Popen(
            [sys.executable, SCRIPTS / "race_peer.py", race, name, peer, scratch, str(steps)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )

    def hear(self) -> bytes:
        assert self.process.stdout
        return self.process.stdout.readline() or sys.exit(
            f"{self.title} exited {self.process.wait()}; leave it out with --without"
        )

    def play_round(self) -> None:
        assert self.process.stdin
        self.process.stdin.write(b"\n")
        self.best = min(self.best, float(self.hear()))

    def finish(self) -> Score:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        self.process.communicate()
        (peak,) = re.findall(r"VmHWM:\s*(\d+) kB", status)
        return Score(seconds=self.best, peak_bytes=int(peak) * 1024)


class Whole:
    """A process that is timed from its start to its end."""

    def __init__(self, once: Callable[[], Score], repeats: int = 1) -> None:
        self.once, self.repeats = once, repeats
        self.scores: list[Score] = []

    def play_round(self) -> None:
        self.scores += [self.once() for _ in range(self.repeats)]

    def finish(self) -> Score:
        return Score(
            seconds=min(score["seconds"] for score in self.scores),
            peak_bytes=max(score["peak_bytes"] for score in self.scores),
        )


class Bench:
    """`tch bench`, for its time. The memory is that of the real command."""

    def __init__(self, steps: int, real: Callable[[], Score], *command: object) -> None:
        self.command = [*map(str, command), "--device", "cpu", "--json", "--runs", str(steps)]
        self.real, self.best = real, math.inf

    def play_round(self) -> None:
        report = subprocess.run(self.command, stdout=subprocess.PIPE, check=True).stdout
        self.best = min(self.best, json.loads(report)["seconds"]["mean"])

    def finish(self) -> Score:
        return Score(seconds=self.best, peak_bytes=self.real()["peak_bytes"])


def start_peers(
    race: str, name: str, rules: Rules, scratch: Path, steps: int, unfit: set[str]
) -> dict[str, Contestant]:
    """They warm up side by side."""
    peers = {who: Peer(race, name, who, scratch, steps) for who in rules.peers if who not in unfit}
    for peer in peers.values():
        peer.hear()
    return dict(peers)


def training(name: str, rules: Rules, scratch: Path) -> dict[str, Contestant]:
    work = TRAINING[name]
    steps = rules.steps or work.steps
    files("dataset", name, scratch, work.batch * (WARM_UP + steps))
    (scratch / "train.ini").write_text(
        f'include = {work.path}\n[data]\ntrain = Tensors("data.npz")\nbatch_size = {work.batch}\n'
        "[train]\noptimizer = AdamW(lr=1e-4)\n"
        "loss(output, target) = F.cross_entropy(output.flatten(0, -2), target.flatten())\n"
    )

    def train() -> Score:
        count = WARM_UP + steps
        folder, overrides = scratch / "run", [*work.overrides, f"train.steps={count}"]
        score = run_tch(rules.tch, "train", scratch / "train.ini", *overrides, "-o", folder)
        done = json.loads((folder / "metrics.jsonl").read_text().splitlines()[-1])["step"]
        if done != count:
            sys.exit(f"{name}: tch took {done} steps, not {count}")
        shutil.rmtree(folder)
        return score

    unfit = {"onnxruntime", "openvino", *(["channels_last"] if work.length else [])}
    contestants = start_peers("train", name, rules, scratch, steps, unfit)
    if rules.tch:
        config = [scratch / "train.ini", *work.overrides, "train.epochs=1000"]
        contestants["tch"] = Bench(steps, train, rules.tch, "bench", *config)
    return contestants


def inference(name: str, rules: Rules, scratch: Path) -> dict[str, Contestant]:
    steps = rules.steps or RUNS.get(name, DEFAULT_RUNS)
    network, _, form = name.partition("-")
    files("samples", network, scratch, 1, WARM_UP)
    sample, floats, model = scratch / "1.npy", CACHE / f"{network}.onnx", CACHE / f"{name}.onnx"
    if form:
        files("quantized", name, scratch)
    if form == "int8" and rules.tch:
        model, data = scratch / "int8.bin", [] if network == "minilm" else ["--calibrate", sample]
        run_tch(rules.tch, "quantize", floats, "--int8", *data, "-o", model)

    def infer(model: Path = model) -> Score:
        x, out = scratch / f"{WARM_UP}.npy", scratch / "out.npy"
        return run_tch(rules.tch, "infer", model, x, "--batch-size", 1, "-o", out)

    unfit = {"channels_last"} if name == "minilm" else set()
    unfit |= {"eager", "channels_last", "torch.compile"} if form else set()
    contestants = start_peers("infer", name, rules, scratch, steps, unfit)
    if rules.tch:
        infer()
        files("check", name, scratch)
        contestants["tch"] = Bench(steps, infer, rules.tch, "bench", model, sample)
    if rules.tch and form:
        command = [rules.tch, "bench", floats, sample]
        contestants["float32"] = Bench(steps // 2, lambda: infer(floats), *command)
    return contestants


def cold_start(name: str, rules: Rules, scratch: Path) -> dict[str, Contestant]:
    files("samples", "resnet18", scratch, 1)
    onnx, x, out = CACHE / "resnet18.onnx", scratch / "1.npy", scratch / "out.npy"
    model = onnx if name.endswith(".onnx") else scratch / name
    repeats = rules.steps or STARTS_IN_A_ROUND
    contestants: dict[str, Contestant] = {}
    if "onnxruntime" in rules.peers:
        command = [sys.executable, "-c", PREDICTION, onnx, x, out]
        contestants["onnxruntime"] = Whole(lambda: run(*command), repeats)
    if rules.tch and model != onnx:
        files("weights", "resnet18", scratch)
        source = [ROOT / "models/resnet18.ini", "-w", scratch / "weights.pt"]
        run_tch(rules.tch, "export", "--bytecode", *source, "-o", model)
    if rules.tch:
        tch = Whole(lambda: run_tch(rules.tch, "infer", model, x, "-o", out), repeats)
        tch.once()
        files("check", "resnet18", scratch)
        contestants["tch"] = tch
    return contestants


RACES = {"train": training, "infer": inference, "start": cold_start}
