"""Hold the results in tests/data/nn/*.tsv against PyTorch, or record them.

    python vocabulary.py [--record FILE]...

A case is one line: an expression, its tensors, and a gradient. It may begin with `m = ...; `,
which is evaluated as a model's attributes are, after torch.manual_seed(0). The expression is then
evaluated as a forward is in training, over

    x, s    the same float32[2, 3]; to tch, the dimensions of s are free
    i       an int64[2, 3]

The gradient is with respect to x, of the sum of the results' elements times 1, 2, 3, ...
To add a case, write its expression on a new line and record its file.
"""

from __future__ import annotations

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import torch

import modelfile

CASES = Path(__file__).resolve().parent.parent / "data/nn"


def spell(tensor: torch.Tensor) -> str:
    numbers = (f"{number:.7g}" for number in tensor.detach().double().flatten().tolist())
    return " ".join([f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}", *numbers])


def record(source: str) -> str:
    x = torch.tensor([[-2, -0.5, 0], [0.5, 1, 3]], requires_grad=True)
    scope = modelfile.builtin_scope() | {"x": x, "s": x, "i": torch.tensor([[2, 0, 1], [1, 1, 0]])}
    setup, _, expression = source.rpartition("; ")
    torch.manual_seed(0)
    if setup:
        scope["m"] = modelfile.evaluate(setup.removeprefix("m = "), scope)
    result = modelfile.evaluate(expression, scope)
    tensors = [result] if isinstance(result, torch.Tensor) else list(result)
    columns = [source, " | ".join(map(spell, tensors))]
    terms = [
        (y.flatten() * torch.arange(1, y.numel() + 1)).sum() for y in tensors if y.requires_grad
    ]
    if terms:
        (gradient,) = torch.autograd.grad(terms, x, allow_unused=True)
        if gradient is not None:
            columns.append(spell(gradient))
    return "\t".join(columns)


def agree(recorded: str, fresh: str) -> bool:
    """The last digit may differ from one processor to another."""
    ours, theirs = recorded.split(), fresh.split()
    try:
        return len(ours) == len(theirs) and all(
            a == b or np.isclose(float(a), float(b), rtol=1e-5, atol=1e-6)
            for a, b in zip(ours, theirs, strict=True)
        )
    except ValueError:
        return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tch", nargs="?", help="taken, as by the other checks, but not run")
    parser.add_argument("--record", action="append", type=Path)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    passed = failed = 0
    for path in args.record or sorted(CASES.glob("*.tsv")):
        lines = path.read_text().splitlines()
        for number, line in enumerate(lines):
            if not line or line.startswith("#"):
                continue
            lines[number] = record(line.split("\t")[0])
            ok = bool(args.record) or agree(line, lines[number])
            passed, failed = passed + ok, failed + (not ok)
            if not ok:
                print(f"FAIL {path.name}:{number + 1}: PyTorch gives {lines[number]}")
        if args.record:
            path.write_text("\n".join(lines) + "\n")
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
