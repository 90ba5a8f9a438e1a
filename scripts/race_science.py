"""Time tch and PyTorch on single operations of scientific computing, on the same cores.

    python scripts/race_science.py build/tch [PATTERN] [--rounds N] [--seconds S]

Both evaluate the same expression over the same arrays, tch under `tch bench`. Rounds alternate, and
the best median of each stands. A ratio above 1 means that tch is ahead.
"""

from __future__ import annotations

import argparse
import fnmatch
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from race_work import THREADS


class Work(NamedTuple):
    expression: str  # of x
    shape: tuple[int, ...]
    dtype: str = "float32"


def transform(name: str, *shape: int, dtype: str = "float32") -> Work:
    """Complex numbers come and go as pairs."""
    if name.startswith("r"):
        return Work(f"torch.view_as_real(torch.fft.{name}(x))", shape, dtype)
    expression = f"torch.view_as_real(torch.fft.{name}(torch.view_as_complex(x)))"
    return Work(expression, (*shape, 2), dtype)


WORKS = {
    "rfft 2048 x 128": transform("rfft", 2048, 128),
    "rfft 1024 x 400": transform("rfft", 1024, 400),
    "rfft 256 x 1024": transform("rfft", 256, 1024),
    "fft 256 x 1000": transform("fft", 256, 1000),
    "fft 256 x 1009": transform("fft", 256, 1009),
    "fft 64 x 4096": transform("fft", 64, 4096),
    "rfft2 64 x 64 x 64": transform("rfft2", 64, 64, 64),
    "rfft 1 x 262144": transform("rfft", 1, 262144),
    "rfft 256 x 1024, float64": transform("rfft", 256, 1024, dtype="float64"),
}


def time_pytorch(work: Work, x: torch.Tensor, seconds: float) -> float:
    run = eval(f"lambda x: {work.expression}", {"torch": torch})
    times: list[float] = []
    while sum(times) < seconds or len(times) < 3:
        start = time.perf_counter()
        run(x)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_tch(tch: Path, scratch: Path, seconds: float) -> float:
    options = f"--json --device cpu --threads {THREADS} --seconds {seconds}".split()
    report = subprocess.check_output([tch, "bench", "work.ini", "x.npy", *options], cwd=scratch)
    return float(json.loads(report)["seconds"]["p50"])


def race(work: Work, tch: Path, scratch: Path, rounds: int, seconds: float) -> tuple[float, float]:
    """The seconds that PyTorch takes, and those of tch."""
    x = np.random.default_rng(0).standard_normal(work.shape).astype(work.dtype)
    np.save(scratch / "x.npy", x)
    (scratch / "work.ini").write_text(
        f"[inputs]\nx = {work.dtype}{list(work.shape)}\n[model]\nforward(x) = {work.expression}\n"
    )
    times = [
        (time_pytorch(work, torch.from_numpy(x), seconds), time_tch(tch, scratch, seconds))
        for _ in range(rounds)
    ]
    return min(theirs for theirs, _ in times), min(ours for _, ours in times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tch", type=Path)
    parser.add_argument("pattern", nargs="?", default="*")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.2, help="of each round")
    args = parser.parse_args()
    torch.set_num_threads(THREADS)
    with tempfile.TemporaryDirectory() as scratch:
        for name in fnmatch.filter(WORKS, args.pattern):
            theirs, ours = race(
                WORKS[name], args.tch.resolve(), Path(scratch), args.rounds, args.seconds
            )
            print(
                f"{name:28} PyTorch {theirs * 1e3:7.3f} ms  tch {ours * 1e3:7.3f} ms"
                f"  ratio {theirs / ours:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
