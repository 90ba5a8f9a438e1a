"""Hold MixUp and CutMix against torchvision's.

    python tests/parity/mixing.py build/tch

Both mix one batch many times. What they make of it must be spread alike, and in every draw each
sample must have as much of its neighbour's label as it has of its neighbour's pixels.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torchvision.transforms import v2

from verdicts import check_each

DRAWS, CLASSES, HEIGHT, WIDTH = 2000, 3, 9, 14
# Two samples of one distribution differ by more than this once in a million times.
LARGEST_GAP = 2.7 * (2 / DRAWS) ** 0.5

# Sample k has the label k, and its channel k is lit.
LABELS = torch.arange(CLASSES)
IMAGES = torch.eye(CLASSES)[:, :, None, None].repeat(1, 1, HEIGHT, WIDTH)
MEASURES = {
    "kept": "target[0, 0]",
    "from_last": "target[0, 2]",
    "top": "x[1, 0, :3].mean()",
    "right": "x[2, 1, :, 10:].mean()",
    "tallest": "x[1, 0].sum(0).amax()",
}
CASES = [
    *(f"MixUp(alpha={alpha}, num_classes=3)" for alpha in (0.2, 1.0, 1.5, 8.0)),
    *(f"CutMix(alpha={alpha}, num_classes=3)" for alpha in (0.3, 1.0)),
    "RandomChoice([MixUp(num_classes=3), CutMix(num_classes=3)], p=[1, 3])",
]


def ours(tch: Path, folder: Path, text: str) -> dict[str, NDArray[np.float64]]:
    terms = ", ".join(f'"{name}": {measure}' for name, measure in MEASURES.items())
    (folder / "mix.ini").write_text(
        f"[inputs]\nx = float32[batch, {CLASSES}, {HEIGHT}, {WIDTH}]\n"
        "[model]\nw = Parameter(torch.ones(1))\nforward(x) = w * x.mean((2, 3))\n"
        f'[data]\ntrain = Tensors("data.npz")\ntrain_transform = [{text}]\nshuffle = False\n'
        f'[train]\nloss(output, target, x) = {{"loss": (output - target).abs().amax(), {terms}}}\n'
        f"optimizer = SGD(lr=0)\nsteps = {DRAWS}\nlog_every = 1\ncheckpoint_every = {DRAWS}\n"
    )
    command = [str(tch), "train", "mix.ini", "-o", "run", "--force", "--threads", "1"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    lines = [json.loads(line) for line in (folder / "run/metrics.jsonl").read_text().splitlines()]
    return {name: np.array([line[name] for line in lines]) for name in ["loss", *MEASURES]}


def theirs(text: str) -> dict[str, NDArray[np.float64]]:
    mix = eval(text, vars(v2))
    measure = eval(f"lambda x, target: [{', '.join(MEASURES.values())}]")
    draws = np.array([torch.stack(measure(*mix(IMAGES, LABELS))).tolist() for _ in range(DRAWS)])
    return dict(zip(MEASURES, draws.T, strict=True))


def gap(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    """Kolmogorov and Smirnov's, with values that differ only by rounding taken as equal."""
    points = np.concatenate([first, second]) + 1e-5
    below = [np.searchsorted(np.sort(draws), points) / len(draws) for draws in (first, second)]
    return float(np.abs(below[0] - below[1]).max())


def check(tch: Path, folder: Path, text: str) -> None:
    got, wanted = ours(tch, folder, text), theirs(text)
    assert got["loss"].max() < 1e-5, "the labels are not mixed as the pixels are"
    for name in MEASURES:
        distance = gap(got[name], wanted[name])
        assert distance < LARGEST_GAP, f"{name} is spread otherwise, by {distance:.3f}"


def main() -> int:
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(Path(scratch) / "data.npz", x=IMAGES.numpy(), target=LABELS.numpy())
        tch = Path(sys.argv[1]).resolve()
        return check_each((text, partial(check, tch, Path(scratch), text)) for text in CASES)


if __name__ == "__main__":
    sys.exit(main())
