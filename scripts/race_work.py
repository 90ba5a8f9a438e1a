"""What race.py times."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(tempfile.gettempdir()) / "tch-race"  # of exported networks
THREADS = len(os.sched_getaffinity(0))
WARM_UP = 2  # steps

IMAGE, TOKENS, VOCABULARY = (1, 3, 224, 224), (1, 128), 30522


class Training(NamedTuple):
    model: str  # a file in models/
    batch: int
    steps: int  # timed in a round
    length: int = 0  # of a sequence
    overrides: tuple[str, ...] = ()

    @property
    def path(self) -> Path:
        return ROOT / f"models/{self.model}.ini"


USUAL = {
    "mlp": Training("mlp", batch=128, steps=400),
    "cnn": Training("cnn", batch=128, steps=30),
    "resnet18": Training("resnet18", batch=8, steps=4),
    "gpt": Training("gpt", batch=16, steps=5, length=128),
    "lstm": Training("lstm", batch=32, steps=16, length=64),
}
# Sizes that fill no vector and no tile.
AWKWARD = {
    "mlp-odd": Training(
        "mlp",
        batch=101,
        steps=400,
        overrides=(
            "model.fc1=Linear(784, 500)",
            "model.fc2=Linear(500, 250)",
            "model.fc3=Linear(250, 11)",
        ),
    ),
    "cnn-odd": Training("cnn", batch=101, steps=30, overrides=("args.width=27",)),
    "resnet18-odd": Training(
        "resnet18", batch=7, steps=4, overrides=("args.size=201", "args.classes=37")
    ),
    "gpt-odd": Training(
        "gpt", batch=13, steps=5, length=101, overrides=("args.width=250", "args.heads=5")
    ),
    "lstm-odd": Training(
        "lstm", batch=27, steps=16, length=53, overrides=("args.width=230", "args.features=50")
    ),
}
TRAINING = USUAL | AWKWARD

# The runs that are timed in a round, at batch size 1.
HEADLINE = {"resnet50": 30, "mobilenet_v2": 200, "vit_b_16": 8, "minilm": 80}
OTHERS = {"vgg11": 12, "densenet121": 30, "efficientnet_b0": 80, "convnext_tiny": 20}
# NAME-int8 is quantised by tch for itself, and by ONNX Runtime for the peers: statically, or for
# text dynamically. With NAME-qdq, tch too runs the file that ONNX Runtime made.
INT8 = {"resnet50-int8": 80, "resnet50-qdq": 80, "mobilenet_v2-int8": 300, "minilm-int8": 150}
RUNS, DEFAULT_RUNS = HEADLINE | OTHERS | INT8, 20

# The forms in which tch is given ResNet-18 for a cold start.
STARTS = ["model.bin", "model.onnx"]

# By race; the first is its default.
GROUPS = {
    "train": {"usual": list(USUAL), "awkward": list(AWKWARD)},
    "infer": {"usual": list(HEADLINE), "others": list(OTHERS), "int8": list(INT8)},
    "start": {"usual": STARTS},
}
