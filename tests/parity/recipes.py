"""Hold the keys of [train], phases, [metrics] and load() against PyTorch, step for step.

python recipes.py build/tch
"""

from __future__ import annotations

import argparse
import json
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, optim
from torch.optim import swa_utils

import modelfile
from training import BATCH, assert_close, train
from verdicts import check_each, in_scratch

BATCHES, CLASSES = 11, 4

NETWORK = f"""
[inputs]
x = float32[batch, 6]

[model]
body = Sequential(Linear(6, 16, bias=False), BatchNorm1d(16), Tanh())
head = Linear(16, {CLASSES})
"""
PLAIN = NETWORK.replace("BatchNorm1d", "LayerNorm")

Batch = tuple[Tensor, Tensor]


@dataclass
class Trial:
    """One run of tch, and the same model and data in PyTorch."""

    tch: Path
    scratch: Path

    def __post_init__(self) -> None:
        torch.manual_seed(1)
        self.x = torch.randn(BATCHES * BATCH - 3, 6)
        self.target = (self.x @ torch.randn(6, CLASSES)).argmax(1)

    def build(self, text: str = NETWORK, name: str = "network", seed: int = 0) -> Any:
        """Write NAME.ini, and NAME.pt with its first weights."""
        path = self.scratch / f"{name}.ini"
        path.write_text(text)
        torch.manual_seed(seed)
        model = modelfile.build(modelfile.read(path))
        torch.save(model.state_dict(), path.with_suffix(".pt"))
        return model

    def run(self, lines: str) -> None:
        data = {"x": self.x, "target": self.target}
        lines = f"epochs = 2\nlog_every = 1\n{lines}\n"
        self.checkpoint = train(self.tch, self.scratch, self.scratch / "network.ini", data, lines)
        log = (self.scratch / "run/metrics.jsonl").read_text()
        self.records = [json.loads(line) for line in log.splitlines()]

    def batches(self, size: int = BATCH) -> list[Batch]:
        return 2 * list(zip(self.x.split(size), self.target.split(size), strict=True))

    def expect(self, step: int, **values: Tensor | float) -> None:
        for name, value in values.items():
            assert_close(self.records[step][name], float(value), f"step {step + 1}'s {name}")

    def follow(
        self,
        model: Any,
        optimizer: optim.Optimizer,
        loss: Callable[[Tensor, Tensor], Tensor] | None = None,
        before: Callable[[int], object] = lambda step: None,
        after: Callable[[int], object] = lambda step: None,
        size: int = BATCH,
    ) -> None:
        """Train in PyTorch; `before` and `after` run around each update."""
        assert len(self.records) == len(self.batches(size)), "the numbers of steps differ"
        for step, (x, target) in enumerate(self.batches(size)):
            if (target < 0).all():
                continue
            optimizer.zero_grad()
            value = loss(x, target) if loss else F.cross_entropy(model(x), target)
            value.backward()  # type: ignore[no-untyped-call]
            self.expect(step, loss=value, lr=optimizer.param_groups[0]["lr"])
            before(step)
            optimizer.step()
            after(step)
        assert list(self.checkpoint["model"]) == list(model.state_dict()), "the names differ"
        assert_close(self.checkpoint["model"], model.state_dict(), "model")
        assert_close(self.checkpoint["optimizer"], optimizer.state_dict(), "optimizer")


VALID = '[data]\nvalid = Tensors("data.npz")'


def groups(trial: Trial) -> None:
    model = trial.build()
    trial.run(
        "optimizer = AdamW(0.01, weight_decay=0.3)\n"
        "scheduler = StepLR(3, 0.7)\nscheduler_interval = step\n"
        'groups = {"head.*": {"lr": 0.03, "weight_decay": 1}, "*.bias": {"weight_decay": 0}}'
    )
    optimizer = optim.AdamW(
        [
            {"params": [model.body[0].weight, model.body[1].weight]},
            {"params": [model.body[1].bias], "weight_decay": 0},
            {"params": [model.head.weight], "lr": 0.03, "weight_decay": 1},
            {"params": [model.head.bias], "lr": 0.03, "weight_decay": 0},
        ],
        0.01,
        weight_decay=0.3,
    )
    scheduler = optim.lr_scheduler.StepLR(optimizer, 3, 0.7)
    trial.follow(model, optimizer, after=lambda _: scheduler.step())


def freeze(trial: Trial) -> None:
    model = trial.build()
    trial.run('optimizer = AdamW(0.01)\nfreeze = ["body.1.*", "head.bias"]')
    model.body[1].requires_grad_(False).eval()
    model.head.bias.requires_grad_(False)
    trial.follow(model, optim.AdamW(model.parameters(), 0.01))


def reinit(trial: Trial) -> None:
    donor = trial.build(NETWORK.replace(f"16, {CLASSES}", "16, 9"), "donor", seed=5)
    model = trial.build()
    trial.run('optimizer = SGD(0.1)\nweights = donor.pt\nreinit = ["head.*"]')
    model.body.load_state_dict(donor.body.state_dict())
    trial.follow(model, optim.SGD(model.parameters(), 0.1))


def accumulate(trial: Trial) -> None:
    """One batch is wholly ignored, another partly, and the gradients are clipped after the sum."""
    model = trial.build(PLAIN)
    trial.target[:BATCH] = trial.target[4 * BATCH : 4 * BATCH + 5] = -100
    trial.run(
        "loss = CrossEntropyLoss(torch.tensor([1.0, 2, 3, 4]))\n"
        "optimizer = SGD(0.1, 0.9)\naccumulate = 3\nclip_grad_norm = 0.8"
    )
    trial.follow(
        model,
        optim.SGD(model.parameters(), 0.1, 0.9),
        lambda x, target: F.cross_entropy(model(x), target, torch.tensor([1.0, 2, 3, 4])),
        before=lambda _: torch.nn.utils.clip_grad_norm_(model.parameters(), 0.8),
        size=3 * BATCH,
    )


def ignored_batch(trial: Trial) -> None:
    model = trial.build(PLAIN)
    trial.target[2 * BATCH : 3 * BATCH] = -100
    trial.run("optimizer = AdamW(0.01)")
    trial.follow(model, optim.AdamW(model.parameters(), 0.01))


def ema_and_metrics(trial: Trial) -> None:
    model = trial.build()
    trial.run(
        f"optimizer = SGD(0.1)\nema = 0.9\nvalid_every = 1\n{VALID}\n"
        "[metrics]\nconfidence(output) = output.softmax(1).amax(1)"
    )
    rule = swa_utils.get_ema_multi_avg_fn(0.9)  # type: ignore[no-untyped-call]
    average = swa_utils.AveragedModel(model, multi_avg_fn=rule).eval()

    def validate(step: int) -> None:
        average.update_parameters(model)
        scores = average(trial.x)
        trial.expect(
            step,
            valid_loss=F.cross_entropy(scores, trial.target),
            valid_confidence=scores.softmax(1).amax(1).mean(),
        )

    trial.follow(model, optim.SGD(model.parameters(), 0.1), after=validate)
    assert_close(trial.checkpoint["ema"], average.module.state_dict(), "ema")


def recompute(trial: Trial) -> None:
    model = trial.build()
    trial.run('optimizer = AdamW(0.01)\nrecompute = ["body"]')
    trial.follow(model, optim.AdamW(model.parameters(), 0.01))


def teacher(trial: Trial) -> None:
    big = trial.build(name="big", seed=5).eval()
    model = trial.build()
    trial.run(
        'optimizer = SGD(0.1)\nteacher = load("big.ini", weights="big.pt")\n'
        "loss(output, x) = F.cross_entropy(output, teacher(x).softmax(1))"
    )
    trial.follow(
        model,
        optim.SGD(model.parameters(), 0.1),
        lambda x, _: F.cross_entropy(model(x), big(x).softmax(1).detach()),
    )


def load(trial: Trial) -> None:
    base = trial.build(name="base", seed=5)
    (trial.scratch / "network.ini").write_text(
        '[inputs]\nx = float32[batch, 6]\n[model]\nbase = load("base.ini", "base.pt", "body.1")\n'
        f"head = Linear(16, {CLASSES})"
    )
    trial.run("optimizer = AdamW(0.01)")
    torch.manual_seed(0)
    model = torch.nn.ModuleDict({"base": base, "head": torch.nn.Linear(16, CLASSES)})
    trial.follow(
        model,
        optim.AdamW(model.parameters(), 0.01),
        lambda x, target: F.cross_entropy(model["head"](base.body[:2](x)), target),
    )


def phases(trial: Trial) -> None:
    model = trial.build()
    trial.run(
        'optimizer = Adam(0.01)\n[train.head]\nfreeze = ["body.*"]\n'
        '[train.body]\nfreeze = ["head.*"]\noptimizer = SGD(0.1, 0.9)\n'
        "loss(x, model) = model(x).square().mean()"
    )
    head, body = optim.Adam(model.parameters(), 0.01), optim.SGD(model.parameters(), 0.1, 0.9)

    def update(optimizer: optim.Optimizer, loss: Any, part: Any) -> Any:
        model.zero_grad()
        loss.backward(inputs=list(part.parameters()))
        optimizer.step()
        return loss

    for step, (x, target) in enumerate(trial.batches()):
        first = update(head, F.cross_entropy(model(x), target), model.head)
        second = update(body, model(x).square().mean(), model.body)
        trial.expect(step, head_loss=first, body_loss=second, loss=first + second)
    assert_close(trial.checkpoint["model"], model.state_dict(), "model")
    states = {"head": head.state_dict(), "body": body.state_dict()}
    assert_close(trial.checkpoint["optimizer"], states, "optimizer")


def plateau(trial: Trial) -> None:
    model = trial.build()
    trial.run(
        "optimizer = SGD(0.1)\nscheduler = ReduceLROnPlateau('min', 0.5, 1, 0.1)\n"
        f"valid_every = 1\n{VALID}"
    )
    optimizer = optim.SGD(model.parameters(), 0.1)
    scheduler = optim.lr_scheduler.ReduceLROnPlateau(optimizer, "min", 0.5, 1, 0.1)

    def validate(step: int) -> None:
        scheduler.step(F.cross_entropy(model.eval()(trial.x), trial.target).item())
        model.train()

    trial.follow(model, optimizer, after=validate)
    assert optimizer.param_groups[0]["lr"] < 0.1, "the schedule never moved"


CHECKS = [
    *(groups, freeze, reinit, accumulate, ignored_batch, ema_and_metrics),
    *(recompute, teacher, load, phases, plateau),
]


def attempt(check: Callable[[Trial], None], tch: Path, scratch: Path) -> None:
    check(Trial(tch, scratch))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tch", type=Path)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    tch = args.tch.resolve()
    return check_each((check.__name__, in_scratch(attempt, check, tch)) for check in CHECKS)


if __name__ == "__main__":
    sys.exit(main())
