"""Hold what `tch calc` prints against PyTorch's own text, on seeded random tensors.

python printing.py build/tch
"""

from __future__ import annotations

import random
import subprocess
import sys
import tempfile

import numpy as np
import torch

DTYPES = [torch.float32] * 4 + [torch.float64, torch.float16, torch.int64, torch.int8, torch.bool]
SHAPES = [(), (0,), (2, 0), (1,), (7,), (40,), (1200,), (3, 17), (40, 50), (2, 3, 4), (9, 2, 8, 11)]
CASES = 300


def random_tensor(chance: random.Random) -> torch.Tensor:
    x = (torch.rand(chance.choice(SHAPES)) * 1.5 + 0.1) * chance.choice([1e-6, 1, 1, 30, 1e4, 1e9])
    x = x * torch.randn(x.shape).sign() if chance.random() < 0.5 else x
    x = x.round() if chance.random() < 0.3 else x
    dtype = chance.choice(DTYPES)
    if dtype.is_floating_point and x.numel() and chance.random() < 0.3:
        x.view(-1)[0] = chance.choice([0.0, float("nan"), float("-inf")])
    if dtype in (torch.float32, torch.float64) and chance.random() < 0.3:
        return torch.complex(x, torch.randn(x.shape) * chance.choice([0, 1, 1e9])).to(
            dtype.to_complex()
        )
    return x.to(dtype)


def main() -> int:
    torch.manual_seed(0)
    chance, failed = random.Random(0), 0
    for _ in range(CASES):
        x = random_tensor(chance)
        with tempfile.NamedTemporaryFile(suffix=".npy") as file:
            np.save(file.name, x.numpy())
            got = subprocess.check_output([sys.argv[1], "calc", "x", f"x={file.name}"], text=True)
        if got != f"{x!r}\n":
            failed += 1
            print(f"FAIL\n{got}for\n{x!r}")
    print(f"{CASES - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
