"""Hold `tch train` against PyTorch: first weights, optimisers, schedules and losses.

python training.py build/tch
"""

from __future__ import annotations

import argparse
import json
import math
import re
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import modelfile
from parity import MODELS, error, first, shrunk
from verdicts import check_each, in_scratch

TOLERANCE = 1e-4  # relative L2 error
ROUNDING = 1e-6  # the same, for numbers that went through no training
STEPS, BATCH, CLASSES = 12, 8, 4

NETWORK = f"""
[inputs]
x = float32[batch, 6]

[model]
hidden = Linear(6, 16, bias)
unused = Parameter(torch.ones(3, 2))
head = Linear(16, {CLASSES}, bias)
forward(x) = head(hidden(x).tanh())
"""


@dataclass(frozen=True)
class Recipe:
    optimizer: str = "SGD(lr=0.1)"
    scheduler: str | None = None
    loss: str = "CrossEntropyLoss()"
    target: str = "classes"
    bias: bool = True  # Muon takes nothing but matrices


SEARCHES = [
    "LBFGS(0.5, max_iter=6, history_size=4)",
    "LBFGS(line_search_fn='strong_wolfe')",
    "LBFGS(0.01, 8, 30, line_search_fn='strong_wolfe')",
    "LBFGS(30, 8, 20, tolerance_change=1e-4, line_search_fn='strong_wolfe')",
]
RECIPES = [
    Recipe(),
    Recipe("SGD(0.05, momentum=0.9, weight_decay=0.01)"),
    Recipe("SGD(0.05, momentum=0.8, dampening=0.3)"),
    Recipe("SGD(0.01, momentum=0.9, nesterov=True, maximize=True)"),
    Recipe("Adam()"),
    Recipe("Adam(0.01, betas=(0.8, 0.9), eps=1e-3, weight_decay=0.1)"),
    Recipe("Adam(0.01, betas=(0.5, 0.5), amsgrad=True)"),
    Recipe("AdamW(0.01)"),
    Recipe("AdamW(0.01, weight_decay=0.5, amsgrad=True, maximize=True)"),
    Recipe("Adamax()"),
    Recipe("Adamax(0.01, (0.8, 0.9), 1e-3, 0.1, maximize=True)"),
    Recipe("NAdam(weight_decay=0.1)"),
    Recipe("NAdam(0.01, (0.8, 0.9), 1e-3, 0.5, 0.1, decoupled_weight_decay=True)"),
    Recipe("RAdam(0.05, weight_decay=0.1)"),
    Recipe("RAdam(0.05, (0.8, 0.9), 1e-3, 0.5, decoupled_weight_decay=True)"),
    Recipe("RMSprop()"),
    Recipe("RMSprop(0.01, 0.9, 1e-3, 0.1, centered=True)"),
    Recipe("RMSprop(1e-3, momentum=0.5, centered=True)"),
    Recipe("Adagrad()"),
    Recipe("Adagrad(0.1, 0.2, 0.1, initial_accumulator_value=0.5, eps=1e-2)"),
    Recipe("Adadelta()"),
    Recipe("Adadelta(0.5, 0.7, 1e-3, 0.1)"),
    Recipe("ASGD()"),
    Recipe("ASGD(0.1, 0.3, 0.5, t0=3, weight_decay=0.1)", "ExponentialLR(0.9)"),
    Recipe("Rprop()"),
    Recipe("Rprop(0.02, (0.4, 1.5), (0.005, 0.05))"),
    Recipe("Adafactor()"),
    Recipe("Adafactor(0.4, -0.5, (0.01, 0.2), d=1.1, weight_decay=0.1)"),
    Recipe("Muon(0.02)", bias=False),
    Recipe("Muon(0.02, 0, 0.8, False, (2, -1.5, 0.5), 1e-3, 3, 'match_rms_adamw')", bias=False),
    Recipe(scheduler="StepLR(4, gamma=0.5)"),
    Recipe(scheduler="MultiStepLR([2, 7])"),
    Recipe("Adam(0.01)", "ExponentialLR(0.9)"),
    Recipe("AdamW(0.01)", "CosineAnnealingLR(8, eta_min=1e-3)"),
    Recipe("SGD()", "OneCycleLR(0.1, total_steps=20)"),
    Recipe("AdamW()", "OneCycleLR(0.02, total_steps=14, three_phase=True)"),
    Recipe("Adam()", "OneCycleLR(0.02, 14, anneal_strategy='linear', cycle_momentum=False)"),
    Recipe("NAdam()", "OneCycleLR(0.02, 14)"),
    Recipe(scheduler="LambdaLR(lambda step: min((step + 1) / 4, 2 / math.sqrt(step + 1)))"),
    Recipe(scheduler="MultiplicativeLR(lambda step: 0.9 if step % 2 else 0.8)"),
    Recipe(scheduler="ConstantLR()"),
    Recipe(scheduler="LinearLR(0.1, 0.8, total_iters=7)"),
    Recipe(scheduler="PolynomialLR(9, power=2)"),
    Recipe(scheduler="CosineAnnealingWarmRestarts(5)"),
    Recipe(scheduler="CosineAnnealingWarmRestarts(2, T_mult=2, eta_min=0.01)"),
    Recipe("RMSprop()", "CyclicLR(1e-3, 1e-2, 3)"),
    Recipe("Adam()", "CyclicLR(1e-3, 1e-2, 2, 3, mode='triangular2')"),
    Recipe(scheduler="CyclicLR(0.01, 0.1, 2, mode='exp_range', gamma=0.9, cycle_momentum=False)"),
    Recipe(scheduler="CyclicLR(0.01, 0.1, 2, scale_fn=lambda cycle: 1 / cycle)"),
    Recipe(scheduler="SWALR(0.02, 5)"),
    Recipe(scheduler="SequentialLR([LinearLR(0.1, total_iters=3), CosineAnnealingLR(9)], [3])"),
    Recipe(scheduler="SequentialLR([ConstantLR(), OneCycleLR(0.1, 10)], milestones=[3])"),
    Recipe(
        scheduler="SequentialLR([ExponentialLR(0.8), MultiplicativeLR(lambda step: 0.9), "
        "SWALR(0.01, 4, 'linear')], [2, 6])"
    ),
    Recipe(scheduler="ChainedScheduler([ConstantLR(0.5, 4), ExponentialLR(0.9)])"),
    Recipe(scheduler="ChainedScheduler([LinearLR(0.1), CosineAnnealingLR(10, eta_min=0.005)])"),
    Recipe("SGD(1.0)", "ReduceLROnPlateau(factor=0.5, patience=1, threshold=0.1, cooldown=1)"),
    Recipe(loss="CrossEntropyLoss(torch.tensor([1.0, 2, 3, 0.5]), ignore_index=1)"),
    Recipe(loss="CrossEntropyLoss(label_smoothing=0.1, reduction='sum')"),
    Recipe(loss="CrossEntropyLoss(label_smoothing=0.1)", target="probabilities"),
    Recipe(loss="NLLLoss()"),
    Recipe(loss="BCEWithLogitsLoss(pos_weight=torch.tensor([1.0, 2, 3, 4]))", target="flags"),
    Recipe(loss="MSELoss()", target="values"),
    Recipe(loss="L1Loss()", target="values"),
    Recipe(loss="SmoothL1Loss(beta=0.5)", target="values"),
    Recipe(loss="HuberLoss()", target="values"),
]

TARGETS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "values": lambda scores: scores,
    "classes": lambda scores: scores.argmax(1),
    "probabilities": lambda scores: scores.softmax(1),
    "flags": lambda scores: (scores > 0).float(),
}


def train(
    tch: Path,
    scratch: Path,
    model: Path,
    data: dict[str, torch.Tensor],
    lines: str,
    *overrides: str,
) -> Any:
    """Run tch on the data, in order, and return its last checkpoint."""
    arrays: dict[str, Any] = {name: tensor.numpy() for name, tensor in data.items()}
    np.savez(scratch / "data.npz", **arrays)
    (scratch / "train.ini").write_text(
        f"include = {model}\n"
        f'[data]\ntrain = Tensors("data.npz")\nbatch_size = {BATCH}\nshuffle = False\n'
        f"[train]\n{lines}"
    )
    command = [str(tch), "train", "train.ini", "-o", "run", *overrides]
    done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"tch train exited {done.returncode}: {done.stderr[-300:]}"
    return torch.load(scratch / "run/last.pt", weights_only=True)


def first_weights(path: Path, tch: Path, scratch: Path) -> None:
    """A step of size 0 leaves the weights that PyTorch draws for the seed."""
    path = shrunk(path, scratch)
    sections = modelfile.read(path)
    torch.manual_seed(7)
    model = modelfile.build(sections).eval()
    data = modelfile.random_inputs(sections, BATCH)
    with torch.no_grad():
        data["target"] = first(model.train()(*data.values()))  # it moves a spectral norm's vectors
    lines = "loss = MSELoss()\noptimizer = SGD(lr=0)\nsteps = 1\nseed = 7\n"
    state = train(tch, scratch, path.resolve(), data, lines)["model"]
    assert list(state) == list(model.state_dict()), "the state_dict's names or their order differ"
    for name, want in model.state_dict().items():
        if "running_" not in name and "num_batches" not in name:
            distance = error(state[name], want)
            assert distance <= ROUNDING, f"{name} is off by {distance:.1e}"


def construct_optimizer(text: str, parameters: list[Any]) -> Any:
    """Evaluate `Class(...)` with the first argument that a config leaves out."""
    name = text.split("(")[0]
    return modelfile.evaluate(text, {name: partial(getattr(torch.optim, name), parameters)})


def construct_scheduler(text: str, optimizer: torch.optim.Optimizer) -> Any:
    """The same for a scheduler, and for those that are its parts."""
    classes = vars(torch.optim.lr_scheduler) | {"SWALR": torch.optim.swa_utils.SWALR}
    scope = {name: partial(c, optimizer) for name, c in classes.items() if isinstance(c, type)}
    scope["ChainedScheduler"] = classes["ChainedScheduler"]
    return modelfile.evaluate(text, scope | {"math": math})


def assert_close(got: Any, want: Any, place: str) -> None:
    """Compare two trees of dicts, sequences, numbers and tensors."""
    if isinstance(want, dict):
        assert got.keys() == want.keys(), f"{place}: keys differ: {got.keys() ^ want.keys()}"
        for key in want:
            assert_close(got[key], want[key], f"{place}.{key}")
    elif isinstance(want, list | tuple):
        assert type(got) is type(want), f"{place} is a {type(got).__name__}"
        assert_close(dict(enumerate(got)), dict(enumerate(want)), place)
    elif isinstance(want, torch.Tensor):
        assert got.dtype == want.dtype, f"{place} is {got.dtype}"
        assert error(got, want) <= TOLERANCE, f"{place} is off by {error(got, want):.1e}"
    elif isinstance(want, float):
        assert abs(got - want) <= TOLERANCE * abs(want), f"{place} is {got}, not {want}"
    else:
        assert got == want, f"{place} is {got}, not {want}"


def course(recipe: Recipe, tch: Path, scratch: Path) -> None:
    """Each step's loss and learning rate, the weights and the optimiser's state are PyTorch's."""
    (scratch / "network.ini").write_text(f"[args]\nbias = {recipe.bias}\n{NETWORK}")
    torch.manual_seed(1)
    x = torch.randn(STEPS * BATCH, 6)
    target = TARGETS[recipe.target](x @ torch.randn(6, CLASSES))
    lines = (
        f"loss = {recipe.loss}\noptimizer = {recipe.optimizer}\nsteps = {STEPS}\nlog_every = 1\n"
    )
    if recipe.scheduler:
        lines += f"scheduler = {recipe.scheduler}\n"
    watches = "Plateau" in (recipe.scheduler or "")
    overrides = ['data.valid=Tensors("data.npz")', "train.valid_every=1"] if watches else []
    data = {"x": x, "target": target}
    checkpoint = train(tch, scratch, scratch / "network.ini", data, lines, *overrides)
    log = map(json.loads, (scratch / "run/metrics.jsonl").read_text().splitlines())
    records = {record["step"]: record for record in reversed(list(log))}

    torch.manual_seed(0)
    model = modelfile.build(modelfile.read(scratch / "network.ini"))
    criterion = modelfile.evaluate(recipe.loss, modelfile.builtin_scope())
    optimizer = construct_optimizer(recipe.optimizer, list(model.parameters()))
    scheduler: Any = recipe.scheduler and construct_scheduler(recipe.scheduler, optimizer)
    for step, (inputs, wanted) in enumerate(zip(x.split(BATCH), target.split(BATCH), strict=True)):
        optimizer.zero_grad()
        loss = criterion(model(inputs), wanted)
        loss.backward()
        optimizer.step()
        assert_close(records[step + 1]["loss"], loss.item(), f"step {step + 1}'s loss")
        assert_close(
            records[step + 1]["lr"], optimizer.param_groups[0]["lr"], f"step {step + 1}'s lr"
        )
        if watches:
            scheduler.step(criterion(model(x), target).item())
        elif scheduler:
            scheduler.step()
    assert_close(checkpoint["model"], model.state_dict(), "model")
    assert_close(checkpoint["optimizer"], optimizer.state_dict(), "optimizer")

    optimizer.load_state_dict(checkpoint["optimizer"])
    optimizer.step()


def search(text: str, tch: Path, scratch: Path) -> None:
    """L-BFGS takes PyTorch's path, in float64 since it magnifies rounding; and hands over to it."""
    network = NETWORK.replace("float32", "float64").replace("bias", "dtype=torch.float64")
    (scratch / "network.ini").write_text(network.replace("(3, 2)", "(3, 2).double()"))
    torch.manual_seed(1)
    x = torch.randn(3 * BATCH, 6).double()
    target = x[:, :CLASSES].sin()
    lines = f"loss = MSELoss()\noptimizer = {text}\nsteps = 2\n"
    checkpoint = train(tch, scratch, scratch / "network.ini", {"x": x, "target": target}, lines)

    def step(model: Any, optimizer: Any, number: int) -> None:
        def closure() -> torch.Tensor:
            optimizer.zero_grad()
            loss = (model(x) - target).split(BATCH)[number].square().mean()
            loss.backward()
            return loss

        optimizer.step(closure)

    torch.manual_seed(0)
    theirs, ours = (modelfile.build(modelfile.read(scratch / "network.ini")) for _ in range(2))
    optimizer, resumed = (construct_optimizer(text, list(m.parameters())) for m in (theirs, ours))
    for number in range(2):
        step(theirs, optimizer, number)
    assert_close(checkpoint["model"], theirs.state_dict(), "model")
    for key in "func_evals", "n_iter", "old_dirs":
        want = optimizer.state_dict()["state"][0][key]
        assert_close(checkpoint["optimizer"]["state"][0][key], want, key)
    ours.load_state_dict(checkpoint["model"])
    resumed.load_state_dict(checkpoint["optimizer"])
    step(theirs, optimizer, 2)
    step(ours, resumed, 2)
    assert_close(ours.state_dict(), theirs.state_dict(), "the model that PyTorch went on with")


def checks() -> Iterator[tuple[str, Callable[[Path, Path], None]]]:
    for path in MODELS:
        if "train" not in modelfile.read(path):
            yield f"first weights of {path.stem}", partial(first_weights, path)
    for text in SEARCHES:
        yield text, partial(search, text)
    for recipe in RECIPES:
        title = " ".join(filter(None, [recipe.optimizer, recipe.scheduler, recipe.loss]))
        yield title, partial(course, recipe)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tch", type=Path)
    parser.add_argument("--only", default="", help="a regular expression over the checks' titles")
    parser.add_argument("--share", default="1/1", help="K/N runs every Nth check, from the Kth")
    args = parser.parse_args()
    share, shares = map(int, args.share.split("/"))
    warnings.simplefilter("ignore")
    return check_each(
        (title, in_scratch(check, args.tch.resolve()))
        for title, check in list(checks())[share - 1 :: shares]
        if re.search(args.only, title)
    )


if __name__ == "__main__":
    sys.exit(main())
