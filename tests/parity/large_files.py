"""Holds tch against PyTorch, NumPy and safetensors on files whose one tensor is over 4 GiB.

    python tests/parity/large_files.py [build/tch]

The files are zeros but for a few marks, and are sparse, so they take next to no disk. Writing
one still takes seconds, so only zip is written, whose fields are too narrow for such sizes.
"""

from __future__ import annotations

import json
import mmap
import os
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import safetensors
import torch

from verdicts import check_each

ROOT = Path(__file__).resolve().parents[2]
TCH = Path(sys.argv[1] if len(sys.argv) > 1 else ROOT / "build/tch").resolve()
COUNT = 2**30 + 16
MARKS = [1.0, 2.0, 3.0, 4.0]  # the last two elements of `wide`, and all of `tail`, which follows it
MODEL = f"""
[inputs]
x = float32[2]

[model]
wide = Parameter(torch.zeros({COUNT}))
tail = Parameter(torch.zeros(2))
forward(x) = torch.cat([wide[-2:] + x, tail])
"""


def tch(*arguments: str) -> None:
    sparse = {"LD_PRELOAD": str(TCH.parent / "tests/inject.so"), "FAULT": "holes"}
    subprocess.run([TCH, *arguments], env=os.environ | sparse, check=True)


def assert_predicts_marks(*model: str) -> None:
    tch("infer", *model, "x.npy", "-o", "y.npy")
    assert np.load("y.npy").tolist() == MARKS


def write_safetensors() -> None:
    size = 4 * COUNT
    header = {
        "wide": {"dtype": "F32", "shape": [COUNT], "data_offsets": [0, size]},
        "tail": {"dtype": "F32", "shape": [2], "data_offsets": [size, size + 8]},
    }
    with open("in.safetensors", "wb") as file:
        file.write(struct.pack("<Q", 504) + json.dumps(header).encode().ljust(504))
        file.seek(size - 8, os.SEEK_CUR)
        file.write(struct.pack("<4f", *MARKS))


def check_reading_torch() -> None:
    with torch.serialization.skip_data():
        torch.save({"wide": torch.empty(COUNT), "tail": torch.empty(2)}, "big.pt")
    with torch.serialization.set_default_mmap_options(mmap.MAP_SHARED):
        state = torch.load("big.pt", mmap=True)
    state["wide"][-2:], state["tail"][:] = torch.tensor(MARKS).chunk(2)
    assert_predicts_marks("model.ini", "-w", "big.pt")


def check_writing_torch() -> None:
    tch("export", "--torch", "model.ini", "-w", "in.safetensors", "-o", "big.pt")
    state = torch.load("big.pt", mmap=True, weights_only=True)
    assert state["wide"][COUNT - 2 :].tolist() + state["tail"].tolist() == MARKS


def check_reading_safetensors() -> None:
    with safetensors.safe_open("in.safetensors", "pt") as file:
        wide, tail = file.get_slice("wide"), file.get_tensor("tail")
        assert wide[COUNT - 2 :].tolist() + tail.tolist() == MARKS
    assert_predicts_marks("model.ini", "-w", "in.safetensors")


def check_reading_npy() -> None:
    np.lib.format.open_memmap("big.npy", "w+", np.float32, (COUNT,))[-4:] = MARKS
    tch("calc", "x[-4:]", "x=big.npy", "-o", "y.npy")
    assert np.load("y.npy").tolist() == MARKS


CHECKS: list[Callable[[], None]] = [
    check_reading_torch,
    check_writing_torch,
    check_reading_safetensors,
    check_reading_npy,
]


def tidily(check: Callable[[], None]) -> None:
    try:
        check()
    finally:
        for path in Path().glob("big.*"):
            path.unlink()


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        Path("model.ini").write_text(MODEL)
        np.save("x.npy", np.zeros(2, np.float32))
        write_safetensors()
        return check_each((check.__name__, partial(tidily, check)) for check in CHECKS)


if __name__ == "__main__":
    sys.exit(main())
