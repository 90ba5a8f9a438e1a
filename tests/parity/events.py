"""Hold the event files of runs against TensorBoard's own readers.

    python tests/parity/events.py build/tch

Whatever befalls a run, each reader must show every number of metrics.jsonl, once. The exit status
is 1 if any check fails.
"""

from __future__ import annotations

import json
import logging
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.util.tensor_util import make_ndarray

from verdicts import check_each, in_scratch

Scalars = dict[str, list[tuple[int, float]]]

CONFIG = """
[inputs]
x = float32[batch, 4]
[model]
net = Sequential(Linear(4, 8), Dropout(0.1), Linear(8, 3))
[data]
train = Tensors("data.npz")
valid = 0.25
batch_size = 8
[train]
loss(output, target) = {"loss": F.cross_entropy(output, target), "größe/<a b>": output.abs().mean()}
optimizer = AdamW(lr=0.01)
scheduler = StepLR(2, 0.5)
steps = 24
log_every = 2
[metrics]
f1 = F1()
"""


class Run:
    """A run folder, and two readers that follow it as a TensorBoard left open does."""

    def __init__(self, tch: Path, scratch: Path) -> None:
        self.tch, self.scratch, self.folder = tch, scratch, scratch / "run"
        random = np.random.default_rng(0)
        x = random.normal(size=(64, 4)).astype(np.float32)
        np.savez(scratch / "data.npz", x=x, target=x[:, :3].argmax(1))
        (scratch / "run.ini").write_text(CONFIG, encoding="utf-8")
        self.script = event_accumulator.EventAccumulator(str(self.folder))
        self.server = plugin_event_accumulator.EventAccumulator(str(self.folder))

    def train(self, *arguments: str) -> None:
        command = [str(self.tch), "train", "run.ini", "-o", "run", *arguments]
        done = subprocess.run(command, cwd=self.scratch, capture_output=True, text=True)
        assert done.returncode == 0, f"tch exited {done.returncode}: {done.stderr}"

    def files(self) -> list[Path]:
        return sorted(path for path in self.folder.rglob("*") if "tfevents" in path.name)

    def logged(self) -> Scalars:
        scalars = defaultdict(list)
        for line in map(json.loads, (self.folder / "metrics.jsonl").read_bytes().splitlines()):
            for name, value in line.items():
                scalars[name].append((line["step"], float(np.float32(value))))
        return dict(scalars)

    def raw(self) -> Scalars:
        """Every record of every file, with nothing purged."""
        scalars = defaultdict(list)
        for path in self.files():
            for event in LegacyEventFileLoader(str(path)).Load():
                for value in event.summary.value:
                    scalars[value.tag].append((event.step, value.simple_value))
        return dict(scalars)

    def check(self) -> None:
        logged, script, server = self.logged(), self.script.Reload(), self.server.Reload()
        assert {"loss", "lr", "größe/<a b>", "valid_f1"} <= logged.keys(), f"{list(logged)}"
        readings = {
            "the records": self.raw(),
            "EventAccumulator": {
                tag: [(event.step, event.value) for event in script.Scalars(tag)]
                for tag in script.Tags()["scalars"]
            },
            "the server's reader": {
                tag: [(e.step, make_ndarray(e.tensor_proto).item()) for e in server.Tensors(tag)]
                for tag in server.PluginTagToContent("scalars")
            },
        }
        for reader, reading in readings.items():
            shown = {tag: points for tag, points in reading.items() if points}
            assert shown == logged, f"{reader}: {shown} is not {logged}"

    def times(self) -> list[float]:
        return [event.wall_time for event in self.script.Scalars("loss")]


def undisturbed(run: Run) -> None:
    run.train()
    run.check()
    assert run.times()[0] > (run.scratch / "run.ini").stat().st_mtime - 1
    assert run.times() == sorted(run.times())


def lengthened(run: Run) -> None:
    """Each resume drops the line that ended the run, and keeps the times of those before it."""
    run.train()
    for steps in 30, 36, 42:
        run.check()
        kept = run.times()[:-1]
        run.train("--resume", f"train.steps={steps}")
        run.check()
        assert run.times()[: len(kept)] == kept
    assert len(run.files()) == 2


def rolled_back(run: Run) -> None:
    """The log is ahead of the checkpoint, as after a kill."""
    run.train("train.checkpoint_every=15")
    run.check()
    (run.folder / "last.pt").write_bytes(b"torn")
    run.train("--resume", "train.checkpoint_every=15")
    run.check()


def torn(run: Run) -> None:
    """What the event file has lost comes back from metrics.jsonl."""
    run.train()
    (path,) = run.files()
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    run.train("--resume", "train.steps=30")
    run.check()


def replaced(run: Run) -> None:
    run.train()
    run.train("--resume", "train.steps=30")
    run.train("--force", "train.steps=10", "train.seed=1")
    run.check()
    assert len(run.files()) == 1


CHECKS: list[Callable[[Run], None]] = [undisturbed, lengthened, rolled_back, torn, replaced]


def attempt(check: Callable[[Run], None], tch: Path, scratch: Path) -> None:
    check(Run(tch, scratch))


def main() -> int:
    logging.getLogger("tensorboard").setLevel(logging.ERROR)  # it warns of each restart
    tch = Path(sys.argv[1]).resolve()
    return check_each((check.__name__, in_scratch(attempt, check, tch)) for check in CHECKS)


if __name__ == "__main__":
    sys.exit(main())
