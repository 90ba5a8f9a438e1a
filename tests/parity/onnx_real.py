"""Hold tch against ONNX Runtime on whole networks, as PyTorch exports them and as the hub has them.

    python tests/parity/onnx_real.py build/tch [NAME]...

With no name it takes the two that are quick. Each must also become bytecode, with its batch free.
"""

from __future__ import annotations

import os
import sys
import urllib.request
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import torchvision

from onnx_models import call
from parity import check_distances, error
from zoo import enliven

Arrays = dict[str, np.ndarray]
HUB = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
QUICK = ["mobilenet_v2", "minilm"]


def export(model: torch.nn.Module, path: Path, free: list[int], sizes: list[int]) -> list[Arrays]:
    images = torch.randn(2, 3, 224, 224)
    enliven(model, images)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.eval(), (images,), path, input_names=["x"], verbose=False,
            dynamic_shapes=(dict.fromkeys(free, torch.export.Dim.DYNAMIC),),
        )  # fmt: skip
    return [{"x": torch.randn(rows, 3, 224, width).numpy()} for rows, width in enumerate(sizes, 1)]


def classifier(name: str, path: Path) -> list[Arrays]:
    return export(torchvision.models.get_model(name), path, [0], [224, 224])


def detector_backbone(path: Path) -> list[Arrays]:
    """Faster R-CNN's ResNet-50 and feature pyramid, with its five outputs, at any size."""
    detector = torchvision.models.get_model("fasterrcnn_resnet50_fpn", weights_backbone=None)
    return export(detector.backbone, path, [0, 2, 3], [224, 150])


def minilm(path: Path) -> list[Arrays]:
    urllib.request.urlretrieve(f"{HUB}/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx", path)
    feeds = []
    for lengths in ([7], [40, 3, 25]):
        mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
        ids = np.random.default_rng(0).integers(1000, 30000, mask.shape) * mask
        feeds.append({"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2})
    return feeds


MAKERS: dict[str, Callable[[Path], list[Arrays]]] = {
    **{name: partial(classifier, name) for name in ("resnet50", "mobilenet_v2", "vit_b_16")},
    "detector_backbone": detector_backbone,
    "minilm": minilm,
}


def distance(tch: str, name: str, scratch: Path) -> float:
    model, inputs, outputs = scratch / "model.onnx", scratch / "in.npz", scratch / "out.npz"
    torch.manual_seed(0)
    feeds = MAKERS[name](model)
    fault = call(tch, "export", "--bytecode", model, "-o", scratch / "model.bin")
    assert not fault, fault
    runtime, errors = onnxruntime.InferenceSession(model), []
    for arrays in feeds:
        np.savez(inputs, allow_pickle=False, **arrays)
        fault = call(tch, "infer", model, inputs, "-o", outputs)
        assert not fault, fault
        with np.load(outputs) as results:
            for end, wanted in zip(runtime.get_outputs(), runtime.run(None, arrays), strict=True):
                errors.append(error(results[end.name], torch.from_numpy(wanted)))
    return max(errors)


def main() -> int:
    return check_distances(sys.argv[2:] or QUICK, partial(distance, sys.argv[1]))


if __name__ == "__main__":
    sys.exit(main())
