"""Hold the transforms of colour, and those that choose among others, against torchvision's.

python colours.py build/tch

One that draws its amounts must give nothing but what torchvision can, and all of that.
"""

from __future__ import annotations

import itertools
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision.transforms import v2

MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.25, 0.5]
NORMALIZE = f"ToImage(), ToDtype(torch.float32, scale=True), Normalize({MEAN}, {STD})"
NAMES = {**vars(v2), "torch": torch, "v2": v2, "T": v2, "transforms": v2}
PINNED = [
    *(
        f"ColorJitter({name}=({factor}, {factor}))"
        for name in ("brightness", "contrast", "saturation")
        for factor in (0, 0.37, 1.8)
    ),
    *(f"ColorJitter(hue=({turn}, {turn}))" for turn in (-0.5, -0.07, 0.001, 0.3)),
    "ColorJitter(0, 0, 0, 0)",
    "RandomGrayscale(1)",
    "GaussianBlur(5, 1.3)",
    "GaussianBlur((3, 9), (2.0, 2.0))",
    "GaussianBlur(23, 0.4)",
    "transforms.RandomInvert(1), v2.RandomInvert(0)",
    *(f"T.RandomPosterize({bits}, 1)" for bits in (0, 3, 8)),
    "RandomSolarize(100, 1)",
    *(f"RandomAdjustSharpness({factor}, 1)" for factor in (0, 2.5)),
    "RandomAutocontrast(1)",
    "RandomEqualize(1)",
    "RandomApply([RandomSolarize(90, 1), RandomEqualize(1)], 1), RandomApply([Grayscale()], 0)",
    "RandomChoice([RandomInvert(1), Compose([RandomEqualize(1)])], p=[0, 3])",
]
Result = tuple[str, bool]


class Bench:
    """Runs images through tch's transforms, and torchvision's."""

    def __init__(self, tch: str, scratch: Path) -> None:
        self.tch, self.scratch = tch, scratch

    def ours(self, chain: str, images: list[Image.Image], channels: int = 3) -> np.ndarray:
        """[images, channels, height, width], where 255 is white."""
        paths = {id(image): self.scratch / f"{i}.png" for i, image in enumerate(images)}
        for image in {id(image): image for image in images}.values():
            image.save(paths[id(image)])
        (self.scratch / "model.ini").write_text(
            f"[inputs]\nx = float32[batch, {channels}, h, w]\n[model]\nforward(x) = x * 255\n"
            f"[data]\ntransform = [{chain}]\n"
        )
        listing = "".join(f"{paths[id(image)]}\n" for image in images)
        command = [self.tch, "infer", "model.ini", "-o", "out.npy", "--threads", "1"]
        subprocess.run(command, cwd=self.scratch, input=listing, text=True, check=True)
        result: np.ndarray = np.load(self.scratch / "out.npy")
        return result


def levels(image: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.asarray(image, np.float32)).transpose(2, 0, 1)


def theirs(chain: str, image: Image.Image) -> np.ndarray:
    result = eval(f"Compose([{chain}])", NAMES)(image)
    return levels(result) if isinstance(result, Image.Image) else result.numpy() * 255


def pictures() -> list[Image.Image]:
    """Noise, a dull picture, one with few levels, and one of a single colour."""
    noise = np.random.default_rng(0).integers(0, 256, (45, 53, 3), np.uint8)
    arrays = [noise, noise // 3 + 40, noise // 64 * 85, np.full_like(noise, (9, 130, 200))]
    return [Image.fromarray(array) for array in arrays]


def pinned(bench: Bench) -> Iterator[Result]:
    cases = [(chain, mode, len(mode)) for chain in PINNED for mode in ("RGB", "L")]
    cases += [("Grayscale()", "RGB", 1), ("Grayscale(3)", "RGB", 3), ("RGB()", "L", 3)]
    cases += [("PILToTensor(), ConvertImageDtype(torch.float32)", "RGB", 3)]
    cases += [(chain, "RGBA", 4) for chain in PINNED if "saturation" in chain or "Sharp" in chain]
    for chain, mode, channels in cases:
        images = [picture.convert(mode) for picture in pictures()]
        if mode == "RGBA":
            images[1].putalpha(images[0].getchannel("R"))
        want = np.stack([theirs(chain, image) for image in images])
        worst = np.abs(bench.ours(chain, images, channels) - want).max()
        yield f"{chain} on {mode}: off by {worst:.2f}", worst < 1.01


def same_outcomes(title: str, got: np.ndarray, outcomes: list[np.ndarray]) -> Result:
    gaps = np.stack([np.abs(got - outcome).max((1, 2, 3)) for outcome in outcomes])
    is_near = gaps <= 1.01  # which a NaN is not
    stray, missed = (~is_near.any(0)).sum(), (~is_near.any(1)).sum()
    return f"{title}: {stray} strays, and {missed} outcomes missed", not stray and not missed


def augmentations(augment: Any, image: Image.Image, bins: list[int]) -> list[np.ndarray]:
    """All that one of its operations can make of the image."""
    outcomes = []
    for name, (magnitudes, is_signed) in augment._AUGMENTATION_SPACE.items():
        table = magnitudes(augment.num_magnitude_bins, image.height, image.width)
        for at, sign in itertools.product(bins, (1, -1) if is_signed else (1,)):
            magnitude = 0.0 if table is None else sign * float(table[at])
            outcome = augment._apply_image_or_video_transform(
                image, name, magnitude, augment.interpolation, augment._fill
            )
            outcomes.append(levels(outcome))
    return outcomes


def drawn(bench: Bench) -> Iterator[Result]:
    image = pictures()[1].crop((0, 0, 37, 20))
    for chain, bins in [
        ("RandAugment(1)", [9]),
        ("RandAugment(1, 30, 31, InterpolationMode.BILINEAR, (255, 0, 9))", [30]),
        ("TrivialAugmentWide(5)", [0, 1, 2, 3, 4]),
    ]:
        outcomes = augmentations(eval(chain, NAMES), image, bins)
        yield same_outcomes(chain, bench.ours(chain, [image] * 300 * len(bins)), outcomes)

    amounts = {"brightness": 1.6, "contrast": 0.6, "saturation": 1.9, "hue": 0.2}
    parts = [f"{name}=({amount}, {amount})" for name, amount in amounts.items()]
    steps = [f"ColorJitter({part})" for part in parts]
    orders = [theirs(", ".join(order), image) for order in itertools.permutations(steps)]
    for chain in f"ColorJitter({', '.join(parts)})", f"RandomOrder([{', '.join(steps)}])":
        got = bench.ours(chain, [image] * 300)
        yield same_outcomes(chain, got, orders)


def alike(title: str, ours: np.ndarray, reference: np.ndarray) -> Result:
    """Kolmogorov and Smirnov's test, which one pair in a million fails by chance."""
    points = np.concatenate([ours, reference])
    shares = [np.searchsorted(np.sort(x), points + 1e-2) / len(x) for x in (ours, reference)]
    gap = np.abs(shares[0] - shares[1]).max()
    return f"{title}: distributions {gap:.3f} apart", gap < 2.7 * (2 / len(ours)) ** 0.5


def distributions(bench: Bench) -> Iterator[Result]:
    image, count = pictures()[1].crop((0, 0, 16, 12)), 1000
    for chain in [
        "ColorJitter(1.5)",
        "ColorJitter(hue=0.2)",
        "GaussianBlur(5)",
        "RandomGrayscale(0.3)",
        "RandomApply([RandomInvert(1)], 0.8)",
        "RandomChoice([RandomInvert(1), RandomGrayscale(1), RandomEqualize(1)], [1, 5, 2])",
        "RandomErasing()",
        f"{NORMALIZE}, RandomErasing(0.9, (0.1, 0.9), value=[3, -1, 0])",
        f"{NORMALIZE}, RandomErasing(1, value='random')",
    ]:
        transform = eval(f"Compose([{chain}, ToImage(), ToDtype(torch.float32, True)])", NAMES)
        want = np.stack([transform(image).numpy() * 255 for _ in range(count)])
        got = bench.ours(chain, [image] * count)
        yield alike(f"{chain}, spread", got.std((1, 2, 3)), want.std((1, 2, 3)))
        yield alike(f"{chain}, a pixel", got[:, 1, 4, 9], want[:, 1, 4, 9])


def main() -> int:
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(str(Path(sys.argv[1]).resolve()), Path(scratch))
        results = [*pinned(bench), *drawn(bench), *distributions(bench)]
    failures = [title for title, is_right in results if not is_right]
    for title in failures:
        print("FAIL", title)
    print(f"{len(results) - len(failures)} passed, {len(failures)} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
