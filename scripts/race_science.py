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
import scipy.sparse  # type: ignore[import-untyped, unused-ignore]
import torch
from race_results import print_table
from race_work import THREADS


class Work(NamedTuple):
    expression: str  # of x
    shape: tuple[int, ...]
    dtype: str = "float32"
    entries: int = 0  # in each row of `a`, a square CSR matrix that the expression may use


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
    "sparse, 10 a row, by 50000 x 1": Work("a @ x", (50000, 1), entries=10),
    "sparse, 10 a row, by 20000 x 16": Work("a @ x", (20000, 16), entries=10),
    "sparse, 10 a row, by 20000 x 64": Work("a @ x", (20000, 64), entries=10),
    "sparse, 100 a row, by 4000 x 256": Work("a @ x", (4000, 256), entries=100),
}


def write_matrix(work: Work, path: Path) -> torch.Tensor:
    size, rng = work.shape[0], np.random.default_rng(0)
    rows = np.arange(size).repeat(work.entries)
    entries = rng.random(len(rows), np.float32), (rows, rng.integers(size, size=len(rows)))
    a = scipy.sparse.csr_array(entries, (size, size))
    scipy.sparse.save_npz(path, a, compressed=False)
    return torch.sparse_csr_tensor(*map(torch.from_numpy, (a.indptr, a.indices, a.data)), a.shape)


def time_pytorch(work: Work, x: torch.Tensor, a: torch.Tensor | None, seconds: float) -> float:
    run = eval(f"lambda x: {work.expression}", {"torch": torch, "a": a})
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
    a = write_matrix(work, scratch / "a.npz") if work.entries else None
    matrix = 'a = scipy.sparse.load_npz("a.npz")\n' if work.entries else ""
    (scratch / "work.ini").write_text(
        f"[inputs]\nx = {work.dtype}{list(work.shape)}\n[model]\n{matrix}"
        f"forward(x) = {work.expression}\n"
    )
    times = [
        (time_pytorch(work, torch.from_numpy(x), a, seconds), time_tch(tch, scratch, seconds))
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

    def row(name: str) -> list[str]:
        with tempfile.TemporaryDirectory() as scratch:
            tch = args.tch.resolve()
            theirs, ours = race(WORKS[name], tch, Path(scratch), args.rounds, args.seconds)
        return [name, f"{theirs * 1e3:.3f}", f"{ours * 1e3:.3f}", f"{theirs / ours:.2f}"]

    print_table(["ms", "PyTorch", "tch", "Speed"], map(row, fnmatch.filter(WORKS, args.pattern)))


if __name__ == "__main__":
    main()
