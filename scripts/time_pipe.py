"""Time tch infer as a filter: rows of CSV in through one pipe, and records out through another.

    python scripts/time_pipe.py build/tch [ROWS]

A tenth of the rows go first, so that the two lines show how time and memory grow. Each row has an
id, which is kept, six numbers and a word.
"""

from __future__ import annotations

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import IO

from race_results import print_table

BLOCK = 10_000  # rows that are made once and sent many times
HEADER = b"id,a,b,c,d,e,f,colour,kind\n"
CONFIG = """
[inputs]
x = float32[batch, data.features]

[model]
hidden = Linear(data.features, 64)
relu   = ReLU()
head   = Linear(64, len(data.classes))

[data]
train = CSV("rows.csv", target="kind", inputs={"x": ["a", "b", "c", "d", "e", "f", "colour"]})
"""


def make_block() -> bytes:
    dice = random.Random(0)
    rows = []
    for row in range(BLOCK):
        numbers = ",".join(f"{dice.gauss(0, 50):.3f}" for _ in range(6))
        colour = dice.choice(["red", "green", "blue"])
        rows.append(f"r{row},{numbers},{colour},{dice.choice('xyz')}\n")
    return "".join(rows).encode()


def send(pipe: IO[bytes], block: bytes, blocks: int) -> None:
    pipe.write(HEADER)
    for _ in range(blocks):
        pipe.write(block)
    pipe.flush()


def measure(tch: str, model: Path, block: bytes, blocks: int) -> list[str]:
    command = [tch, "infer", str(model), "--keep", "id", "--device", "cpu"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        threading.Thread(target=send, args=(process.stdin, block, blocks), daemon=True).start()
        rows, records = blocks * BLOCK, 0
        while records < rows:
            if not (piece := os.read(process.stdout.fileno(), 1 << 16)):
                sys.exit(f"tch gave {records} records for {rows} rows")
            records += piece.count(b"\n")
        seconds = time.perf_counter() - start
        # Read while it waits for more; its peak at exit would include what it was forked from.
        status = Path(f"/proc/{process.pid}/status").read_text()
    peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024
    return [f"{rows:,}", f"{seconds:.2f}", f"{peak:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tch")
    parser.add_argument("rows", type=int, nargs="?", default=10_000_000)
    arguments = parser.parse_args()
    block = make_block()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "rows.csv").write_bytes(HEADER + block)
        (folder / "rows.ini").write_text(CONFIG)
        model = folder / "rows.bin"
        export = ["export", "--quiet", "--bytecode", f"{folder}/rows.ini", "-o", str(model)]
        subprocess.run([arguments.tch, *export], check=True)
        counts = [max(rows // BLOCK, 1) for rows in (arguments.rows // 10, arguments.rows)]
        runs = (measure(arguments.tch, model, block, blocks) for blocks in counts)
        print_table(["Rows through a pipe", "Seconds", "MiB"], runs)


if __name__ == "__main__":
    main()
