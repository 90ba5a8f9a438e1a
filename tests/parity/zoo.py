"""Hold the files in models/ against torchvision: each loads its state_dict and gives its outputs.

python zoo.py build/tch [NAME]...
"""

from __future__ import annotations

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
import torchvision

from parity import ZOO, check_distances, error

# torchvision's name, and the file with its overrides.
TWINS = {
    "resnet18": ["resnet18.ini"],
    "resnet34": ["resnet34.ini"],
    "resnet50": ["resnet50.ini"],
    "mobilenet_v2": ["mobilenet_v2.ini"],
    "convnext_tiny": ["convnext.ini"],
    "vit_b_16": ["vit.ini"],
}
# The other sizes that the files' comments promise. They are checked only when named.
VARIANTS = {
    "resnet101": ["resnet50.ini", "args.depths=[3, 4, 23, 3]"],
    "resnet152": ["resnet50.ini", "args.depths=[3, 8, 36, 3]"],
    "convnext_small": ["convnext.ini", "args.depths=[3, 3, 27, 3]"],
    "convnext_base": ["convnext.ini", "args.depths=[3, 3, 27, 3]", "args.width=128"],
    "vit_b_32": ["vit.ini", "args.patch=32"],
    "vit_l_16": ["vit.ini", "args.width=1024", "args.num_heads=16", "args.depth=24"],
}


@torch.no_grad()
def enliven(model: torch.nn.Module, images: torch.Tensor) -> None:
    """Make every layer count: fresh ones have zero heads, tiny scales and unfitted statistics."""
    for name, parameter in model.named_parameters():
        if parameter.dim() == 1 or "layer_scale" in name or not parameter.any():
            parameter.add_(torch.rand_like(parameter) * 0.4 - 0.2)
    norms = [module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
    if norms:
        model.train()(images)


def distance(name: str, tch: Path, scratch: Path) -> float:
    torch.manual_seed(0)
    model = torchvision.models.get_model(name)
    images = torch.randn(2, 3, 224, 224)
    enliven(model, images)
    torch.save(model.state_dict(), scratch / "weights.pt")
    np.save(scratch / "in.npy", images[:1].numpy())
    file, *overrides = (TWINS | VARIANTS)[name]
    command = [str(tch), "infer", str(ZOO / file), "-w", "weights.pt", "in.npy", "-o", "out.npy"]
    done = subprocess.run(command + overrides, cwd=scratch, capture_output=True, text=True)
    assert done.returncode == 0, f"tch infer exited {done.returncode}: {done.stderr[-300:]}"
    with torch.no_grad():
        return error(np.load(scratch / "out.npy"), model.eval()(images[:1]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tch", type=Path)
    parser.add_argument("names", nargs="*", default=list(TWINS))
    args = parser.parse_args()
    return check_distances(
        args.names, lambda name, scratch: distance(name, args.tch.resolve(), scratch)
    )


if __name__ == "__main__":
    sys.exit(main())
