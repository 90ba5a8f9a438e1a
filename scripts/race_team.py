"""Time two one-thread ranks beside one, and beside PyTorch's DistributedDataParallel on Gloo.

    python scripts/race_team.py build/tch [resnet18 gpt ...]

Each rank takes the workload's usual batch, so two do twice the work a step. tch is timed by when
the lines of its log appear, and PyTorch inside rank 0. Rounds alternate, and the best of each
contestant's median steps stands.
"""

from __future__ import annotations

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from race_contestants import files
from race_results import print_table
from race_work import ROOT, TRAINING, WARM_UP

STEPS = 8
MPIRUN = ["mpirun", "--allow-run-as-root", "--bind-to", "core", "-n"]


def median_step(ends: list[float]) -> float:
    return statistics.median(b - a for a, b in itertools.pairwise(ends[WARM_UP - 1 :]))


def time_tch(tch: Path, name: str, ranks: int, scratch: Path, *overrides: str) -> float:
    work = TRAINING[name]
    folder = Path(tempfile.mkdtemp(dir=scratch))
    settings = [*work.overrides, f"data.batch_size={work.batch * ranks}", *overrides]
    options = ["--device", "cpu", "--threads", "1", "-q", "-o", str(folder)]
    config = str(scratch / "train.ini")
    command = [*MPIRUN, str(ranks), str(tch), "train", config, *settings, *options]
    log, ends = folder / "metrics.jsonl", list[float]()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            lines = log.read_text().count("\n") if log.exists() else 0
            ends += [time.perf_counter()] * (lines - len(ends))
            time.sleep(0.002)
    if process.returncode:
        sys.exit(f"{name}: tch exited {process.returncode}")
    return median_step(ends[:-1])  # the last line comes after the files


def time_pytorch(name: str, ranks: int, scratch: Path) -> float:
    command = [*MPIRUN, str(ranks), sys.executable, __file__, "-", name, "--peer", str(scratch)]
    return float(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()[-1])


def be_pytorch(name: str, scratch: Path) -> None:
    """One rank, in the faster of the eager layouts. Its BatchNorm keeps to its own samples."""
    import numpy as np
    import torch

    sys.path.insert(0, str(ROOT / "tests/parity"))
    import modelfile

    rank, ranks = (int(os.environ[f"OMPI_COMM_WORLD_{key}"]) for key in ("RANK", "SIZE"))
    torch.set_num_threads(1)
    work = TRAINING[name]
    x, y = (torch.from_numpy(rows)[: work.batch] for rows in np.load(scratch / "data.npz").values())
    model = modelfile.build(modelfile.read(work.path, work.overrides))
    if x.dim() == 4:
        model = model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        x = x.contiguous(memory_format=torch.channels_last)
    if ranks > 1:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        meeting = f"file://{scratch}/meeting-{os.getppid()}"
        torch.distributed.init_process_group("gloo", meeting, rank=rank, world_size=ranks)
        model = torch.nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    ends = []
    for _ in range(WARM_UP + STEPS):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x).flatten(0, -2), y.flatten()).backward()
        optimizer.step()
        ends.append(time.perf_counter())
    if rank == 0:
        print(median_step(ends))
    if ranks > 1:
        torch.distributed.destroy_process_group()


def race(tch: Path, name: str, rounds: int, scratch: Path) -> None:
    work, steps = TRAINING[name], WARM_UP + STEPS + 1
    files("dataset", name, scratch, 2 * work.batch * steps)
    (scratch / "train.ini").write_text(
        f'include = {work.path}\n[data]\ntrain = Tensors("data.npz")\n'
        f"[train]\noptimizer = AdamW(lr=1e-4)\nsteps = {steps}\nlog_every = 1\n"
        "loss(output, target) = F.cross_entropy(output.flatten(0, -2), target.flatten())\n"
    )
    contestants = {
        ("tch", 1): lambda: time_tch(tch, name, 1, scratch),
        ("tch", 2): lambda: time_tch(tch, name, 2, scratch),
        ("tch, shard = full", 2): lambda: time_tch(tch, name, 2, scratch, "train.shard=full"),
        ("PyTorch", 1): lambda: time_pytorch(name, 1, scratch),
        ("PyTorch", 2): lambda: time_pytorch(name, 2, scratch),
    }
    played = [{who: play() for who, play in contestants.items()} for _ in range(rounds)]
    rates = {who: who[1] * work.batch / min(row[who] for row in played) for who in contestants}
    rows = []
    for (who, ranks), rate in rates.items():
        gain = rate / rates[who.split(",")[0], 1]
        rows.append([who, str(ranks), f"{rate:.1f}", f"{gain:.2f}"])
    print_table([name, "Ranks", "Samples a second", "Times one rank"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tch", type=Path)
    parser.add_argument("names", nargs="*", default=["resnet18"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    for name in args.names:
        if args.peer:
            be_pytorch(name, args.peer)
            continue
        with tempfile.TemporaryDirectory() as scratch:
            race(args.tch.resolve(), name, args.rounds, Path(scratch))


if __name__ == "__main__":
    main()
