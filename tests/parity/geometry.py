"""Hold the geometric transforms against torchvision's on PIL images.

    python tests/parity/geometry.py build/tch

The same text is given to both. Where the transform is deterministic, every pixel must be equal.
Where it is random, the results must be spread as torchvision's are. A JPEG that is decoded only
where a crop needs it must give the pixels of one that is decoded whole.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision.transforms import v2

from verdicts import check_each

MODES = {"L": 1, "RGB": 3, "RGBA": 4}
FILTERS = ["NEAREST", "NEAREST_EXACT", "BILINEAR", "BICUBIC", "BOX", "HAMMING", "LANCZOS"]
SMOOTH = "interpolation=InterpolationMode.BILINEAR"
SHARP = "interpolation=InterpolationMode.BICUBIC"
DRAWS = 400

EXACT = [
    *(f"Resize({size}, InterpolationMode.{f})" for f in FILTERS for size in [(19, 150), (90, 23)]),
    "Resize(30)",
    "Resize([61])",
    "Resize((1, 1))",
    "Resize(40, max_size=45)",
    "Resize(None, max_size=50, interpolation=3)",
    "Resize(33), CenterCrop(20)",
    f"Resize(100, {SHARP}), Resize(50), CenterCrop((9, 14))",
    "Resize(20), CenterCrop(25)",
    "CenterCrop((20, 31))",
    "CenterCrop((70, 30))",
    "Pad(3, fill=200)",
    "Pad((-4, 2, 5, -1))",
    *(f"Pad((70, 3, -2, 9), padding_mode='{mode}')" for mode in ["edge", "reflect", "symmetric"]),
    "RandomCrop((65, 89), padding=(3, 2), padding_mode='reflect')",
    "RandomHorizontalFlip(1), RandomVerticalFlip(0)",
    "RandomVerticalFlip(1)",
    "RandomResizedCrop(24, scale=(2, 2), ratio=(0.5, 0.6))",
    f"RandomResizedCrop((70, 9), scale=(2, 2), ratio=(3, 4), {SHARP})",
    *(f"RandomRotation(({a}, {a}), expand={e})" for a in [-90, 180, 33] for e in [False, True]),
    f"RandomRotation((-20, -20), {SMOOTH}, center=(10, 30), fill=99)",
    f"RandomRotation((70, 70), {SHARP}, expand=True)",
    "RandomAffine((15, 15), scale=(0.75, 0.75), shear=(10, 10, -5, -5), fill=7)",
    "RandomAffine(0, scale=(1.5, 1.5))",
    f"RandomAffine((-40, -40), shear=(20, 20), center=(0, 0), {SMOOTH})",
    "RandomPerspective(0, p=1, interpolation=InterpolationMode.NEAREST)",
]
ON_NUMBERS = ["Pad(2, fill=(1, 0, -1))", "CenterCrop(70)", f"Pad(1), Resize((20, 99), {SHARP})"]
RANDOM = [
    "RandomResizedCrop(16)",
    "RandomCrop(40, padding=4)",
    "RandomCrop(70, pad_if_needed=True)",
    "RandomHorizontalFlip(0.3), RandomVerticalFlip()",
    "RandomRotation(60)",
    "RandomAffine(20, translate=(0.3, 0.1), scale=(0.5, 1.2), shear=25)",
    "RandomPerspective(0.7, p=0.8)",
]


def theirs(text: str) -> Any:
    return v2.Compose(eval(f"[{text}]", vars(v2) | {"InterpolationMode": v2.InterpolationMode}))


def planes(image: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


class Bench:
    """The binary, and a folder of images."""

    def __init__(self, tch: Path, scratch: Path) -> None:
        self.tch, self.scratch = tch, scratch
        noise = np.random.default_rng(0).integers(0, 256, (61, 83, 4), np.uint8)
        for mode in MODES:
            Image.fromarray(noise).convert(mode).save(scratch / f"{mode}.png")
        photo = Image.fromarray(noise[..., :3]).resize((163, 131))
        for subsampling in range(3):
            photo.save(scratch / f"{subsampling}.jpg", subsampling=subsampling, quality=95)
        photo.save(scratch / "progressive.jpg", progressive=True)
        photo.convert("CMYK").save(scratch / "inks.jpg")
        photo.convert("L").save(scratch / "grey.jpg")
        rows, columns = np.mgrid[:61, :83].astype(np.uint8)
        ramps = np.dstack([rows * 4, columns * 3, np.full_like(rows, 255)])
        Image.fromarray(ramps).save(scratch / "ramps.png")

    def run(self, config: str, *words: str) -> None:
        (self.scratch / "model.ini").write_text(config)
        command = [str(self.tch), words[0], "model.ini", *words[1:], "--device=cpu", "--threads=1"]
        done = subprocess.run(command, cwd=self.scratch, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def infer(self, text: str, channels: int, *names: str) -> np.ndarray:
        config = f"[inputs]\nx = float32[batch, {channels}, h, w]\n[model]\nforward(x) = x * 1\n"
        self.run(f"{config}[data]\ntransform = [{text}]\n", "infer", *names, "-o", "out.npy")
        return np.asarray(np.load(self.scratch / "out.npy"))

    def open(self, name: str, mode: str = "RGB") -> Image.Image:
        return Image.open(self.scratch / name).convert(mode)

    def exact(self, text: str, mode: str, *names: str) -> None:
        got = np.rint(self.infer(text, MODES[mode], *names) * 255)
        want = np.stack([planes(theirs(text)(self.open(name, mode))) for name in names])
        assert got.shape == want.shape, f"shape {got.shape}, not {want.shape}"
        assert (got == want).all(), f"off by {np.abs(got - want).max()} levels"

    def on_numbers(self, text: str) -> None:
        text = f"Normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.25]), {text}"
        want = theirs(text)(torch.tensor(planes(self.open("RGB.png"))) / 255)
        np.testing.assert_allclose(self.infer(text, 3, "RGB.png")[0], want, atol=1e-4)

    def spread(self, text: str) -> None:
        """Each pixel of the ramps tells where it came from; compare a grid of them over draws."""
        text += ", Resize((3, 3))"
        torch.manual_seed(0)
        transform, ramps = theirs(text), self.open("ramps.png")
        want = np.stack([planes(transform(ramps)) for _ in range(DRAWS)]) / 255
        got = self.draws(text, "ramps.png", 3)
        for moment in lambda x: x, lambda x: (x - want.mean(0)) ** 2:
            ours, peers = moment(got), moment(want)
            error = np.sqrt((ours.var(0) + peers.var(0)) / DRAWS) + 1e-6
            worst = (np.abs(ours.mean(0) - peers.mean(0)) / error).max()
            assert worst < 4.5, f"off by {worst:.1f} standard errors"

    def draws(self, text: str, name: str, side: int) -> np.ndarray:
        """Training samples, which a model keeps in a buffer."""
        folder = self.scratch / f"copies of {name}"
        for i in range(0 if folder.exists() else DRAWS):
            (folder / str(i % 2)).mkdir(parents=True, exist_ok=True)
            (folder / str(i % 2) / f"{i}{name}").symlink_to(self.scratch / name)
        self.run(
            f"[inputs]\nx = float32[batch, 3, {side}, {side}]\n[model]\n"
            f"seen = Buffer(torch.zeros({DRAWS}, 3, {side}, {side}))\nhead = Linear(3, 2)\n"
            f"forward(x) =\n    seen.copy_(x[torch.arange({DRAWS})])\n    head(x.mean((2, 3)))\n"
            f'[data]\ntrain = ImageFolder("{folder.name}")\nbatch_size = {DRAWS}\n'
            f"transform = [CenterCrop({side})]\ntrain_transform = [{text}]\n"
            "[train]\nloss = CrossEntropyLoss()\noptimizer = SGD(lr=0.1)\nsteps = 1\n",
            *["train", "-o", "run", "--force"],
        )
        return np.asarray(torch.load(self.scratch / "run/last.pt")["model"]["seen"])

    def partial_decoding(self, text: str, name: str) -> None:
        """Padding by nothing draws no dice, and has all that comes before it made whole."""
        parts = self.draws(text, name, 12)
        whole = self.draws("Pad(0), " + text.replace("), ", "), Pad(0), "), name, 12)
        assert len(np.unique(whole, axis=0)) > DRAWS / 2, "the crops are not random"
        assert (parts == whole).all(), f"off by {np.abs(parts - whole).max() * 255:.0f} levels"


def checks(bench: Bench) -> Iterator[tuple[str, Callable[[], None]]]:
    jpegs = sorted(path.name for path in bench.scratch.glob("*.jpg"))
    for text in EXACT:
        for mode in MODES:
            yield f"{text} on {mode}", partial(bench.exact, text, mode, f"{mode}.png")
    for text in "CenterCrop((35, 66))", "CenterCrop(1)", f"Resize(64, {SHARP}), CenterCrop(30)":
        yield f"{text} on JPEG", partial(bench.exact, text, "RGB", *jpegs)
    for text in ON_NUMBERS:
        yield f"{text} on numbers", partial(bench.on_numbers, text)
    for text in RANDOM:
        yield f"the spread of {text}", partial(bench.spread, text)
    for text, name in [
        *(("RandomCrop(12)", name) for name in jpegs),
        ("RandomResizedCrop(12)", "2.jpg"),
        ("Resize(100), RandomCrop(12)", "2.jpg"),
    ]:
        yield f"{text} on part of {name}", partial(bench.partial_decoding, text, name)


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        return check_each(checks(Bench(Path(sys.argv[1]).resolve(), Path(scratch))))


if __name__ == "__main__":
    sys.exit(main())
