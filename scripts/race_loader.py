"""Time how tch and PyTorch's DataLoader load and augment the same JPEGs on the same cores.

    python scripts/race_loader.py build/tch [--rounds N] [--floor RATIO]

The JPEGs are like ImageNet's: about 500 by 375 pixels and 100 kB. tch trains a trivial model on
them, timed from outside: a long run less a short one, so that start-up cancels. The DataLoader
only hands out batches, timed likewise, with the better of two numbers of workers. Both normalise.
Rounds alternate and the best round of each stands. A ratio above 1 means that tch is ahead. The
ratio of processor times is the one to trust on a busy machine.
"""

from __future__ import annotations

import argparse
import math
import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from race_contestants import run_tch
from race_results import print_table
from race_work import THREADS
from sklearn.datasets import load_sample_images
from torchvision import datasets, transforms

PHOTOS, COPIES, BATCH = 64, 12, 32
SIZES = [(500, 375), (500, 333), (375, 500), (500, 375)]
FINISH = "ToTensor(), Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])"
PIPELINES = {
    "augment": f"[RandomResizedCrop(224), RandomHorizontalFlip(), {FINISH}]",
    "centre": f"[Resize(256), CenterCrop(224), {FINISH}]",
}


class Cost(NamedTuple):
    """In seconds."""

    wall: float
    processor: float


def make_photos(root: Path) -> None:
    """Cuts them from scikit-learn's two photographs, with the grain that a camera adds."""
    random = np.random.default_rng(0)
    sources = [Image.fromarray(pixels) for pixels in load_sample_images().images]
    for i in range(PHOTOS):
        source, (width, height) = sources[i % 2], SIZES[i // 2 % len(SIZES)]
        zoom = min(source.width / width, source.height / height) * random.uniform(0.8, 0.99)
        left = random.uniform(0, source.width - width * zoom)
        top = random.uniform(0, source.height - height * zoom)
        box = left, top, left + width * zoom, top + height * zoom
        pixels = np.asarray(source.resize((width, height), Image.Resampling.LANCZOS, box))
        grainy = (pixels + random.normal(0, 3, pixels.shape)).clip(0, 255).astype(np.uint8)
        folder = root / str(i % 2)
        folder.mkdir(parents=True, exist_ok=True)
        for copy in range(COPIES):
            subsampling = "4:2:0" if i // 8 % 4 == 0 else "4:4:4"
            Image.fromarray(grainy).save(
                folder / f"{i}-{copy}.jpg", quality=94, subsampling=subsampling
            )


def cost_of(work: Callable[[], object]) -> Cost:
    """The processor time includes that of the child processes that end meanwhile."""

    def now() -> Cost:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return Cost(
            time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime
        )

    start = now()
    work()
    end = now()
    return Cost(end.wall - start.wall, end.processor - start.processor)


def pytorch(root: Path, pipeline: str, workers: int) -> Callable[[int], None]:
    dataset = datasets.ImageFolder(root, transforms.Compose(eval(pipeline, vars(transforms))))

    def load(images: int) -> None:
        sampler = torch.utils.data.RandomSampler(dataset, num_samples=images)
        for _ in torch.utils.data.DataLoader(dataset, BATCH, sampler=sampler, num_workers=workers):
            pass

    return load


def trainer(tch: Path, root: Path, pipeline: str) -> Callable[[int], None]:
    config = root.parent / "train.ini"
    config.write_text(
        "[inputs]\nimage = float32[batch, 3, 224, 224]\n"
        "[model]\nhead = Linear(3, 2)\nforward(image) = head(image.mean((2, 3)))\n"
        f'[data]\ntrain = ImageFolder("{root.name}")\nbatch_size = {BATCH}\n'
        f"transform = {PIPELINES['centre']}\ntrain_transform = {pipeline}\n"
        "[train]\nloss = CrossEntropyLoss()\noptimizer = SGD(lr=0.01)\n"
    )

    def load(images: int) -> None:
        folder = tempfile.mkdtemp(dir=root.parent)
        run_tch(tch, "train", config, "-o", folder, f"train.steps={images // BATCH}")

    return load


def race(loaders: dict[str, Callable[[int], None]], rounds: int) -> dict[str, Cost]:
    """What one image costs each."""
    short, long = THREADS * BATCH, THREADS * BATCH + max(PHOTOS * COPIES, 4 * THREADS * BATCH)
    costs: dict[tuple[str, int], list[Cost]] = {}
    for _ in range(rounds):
        for who, load in loaders.items():
            for images in short, long:
                costs.setdefault((who, images), []).append(cost_of(partial(load, images)))
    best = {key: np.min(each, axis=0) for key, each in costs.items()}
    return {who: Cost(*(best[who, long] - best[who, short]) / (long - short)) for who in loaders}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tch", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--floor", type=float, default=0, help="fail if a ratio is below this")
    args = parser.parse_args()
    torch.set_num_threads(THREADS)
    warnings.filterwarnings("ignore", "This DataLoader will create")
    least, rows = math.inf, []
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch) / "photos"
        make_photos(root)
        size = np.mean([path.stat().st_size for path in root.glob("*/*")])
        for name, pipeline in PIPELINES.items():
            loaders = {
                f"DataLoader, {n} workers": pytorch(root, pipeline, n)
                for n in (THREADS, 2 * THREADS)
            }
            costs = race(
                loaders | {"tch": trainer(args.tch.resolve(), root, pipeline)}, args.rounds
            )
            rates = [f"{1 / cost.wall:,.0f}" for cost in costs.values()]
            ours = costs.pop("tch")
            ratios = Cost(*np.min(list(costs.values()), axis=0) / ours)
            rows.append([name, *rates, f"{ratios.wall:.2f}", f"{ratios.processor:.2f}"])
            least = min(least, ratios.wall)
    title = f"JPEGs of {size / 1000:.0f} kB, a second"
    print_table([title, *loaders, "tch", "Speed", "By processor time"], rows)
    return int(least < args.floor)


if __name__ == "__main__":
    sys.exit(main())
