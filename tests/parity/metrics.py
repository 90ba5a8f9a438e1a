"""Hold the metrics of `tch eval` against scikit-learn's, ties and absent classes included.

python metrics.py build/tch
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import metrics as sk

from verdicts import check_each, in_scratch

type Array = np.ndarray
Expected = dict[str, float]

SCORES: dict[str, Callable[..., float]] = {
    "Precision": sk.precision_score,
    "Recall": sk.recall_score,
    "F1": sk.f1_score,
    "IoU": sk.jaccard_score,
}
MEANS = ("micro", "macro", "weighted")


@dataclass
class Judge:
    """Runs `tch eval` on a model whose output is its input."""

    tch: Path
    scratch: Path

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(0)

    def tied(self, *shape: int) -> Array:
        """Logits on a coarse grid, so that many are equal."""
        return self.random.integers(-3, 4, shape) / 2

    def check(self, x: Array, target: Array, expected: Expected, lines: str = "") -> Any:
        """A key with parentheses is a line of [metrics]; any other must come unasked."""
        np.savez(self.scratch / "set.npz", x=x.astype(np.float32), target=target)
        names = {key: f"m{i}" if "(" in key else key for i, key in enumerate(expected)}
        asked = "".join(f"{name} = {key}\n" for key, name in names.items() if name != key)
        sizes = ", ".join(["batch", *map(str, x.shape[1:])])
        (self.scratch / "net.ini").write_text(
            f"[inputs]\nx = float32[{sizes}]\n[model]\nforward(x) = x\n[metrics]\n{asked}"
            f"[data]\nbatch_size = {len(x) // 7 + 1}\n{lines}"
        )
        command = [str(self.tch), "eval", "net.ini", "set.npz", "--json", "--threads", "1"]
        done = subprocess.run(
            command, cwd=self.scratch, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        report = json.loads(done.stdout)
        for key, wanted in expected.items():
            got = report[names[key]]
            assert np.isclose(got, wanted, rtol=1e-6, atol=1e-7), f"{key}: {got}, not {wanted}"
        return report


def softmax(logits: Array) -> Array:
    """Along the last axis. Sums are taken in order of size, so that equal rows tie exactly."""
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    shares: Array = powers / np.sort(powers, -1).sum(-1, keepdims=True)
    return shares


def scores(truth: Array, guess: Array, usual: str) -> Expected:
    expected = {"Accuracy()": sk.accuracy_score(truth, guess)}
    for name, score in SCORES.items():
        expected[f"{name}()"] = score(truth, guess, average=usual)
        for mean in {*MEANS, usual}:
            expected[f"{name}(average='{mean}')"] = score(truth, guess, average=mean)
    return expected


def check_classes(report: Any, truth: Array, guess: Array, score: str = "f1") -> None:
    rows = report["per_class"]
    labels = range(len(rows))
    precision, recall, f1, support = sk.precision_recall_fscore_support(truth, guess, labels=labels)
    last = f1 if score == "f1" else sk.jaccard_score(truth, guess, labels=labels, average=None)
    got = [[row[key] for row in rows] for key in ("precision", "recall", score, "support")]
    np.testing.assert_allclose(got, [precision, recall, last, support], rtol=1e-6)
    if truth.ndim == 1:
        matrix = sk.confusion_matrix(truth, guess, labels=labels)
        np.testing.assert_array_equal(report["confusion_matrix"], matrix)
        np.fill_diagonal(matrix, 0)
        largest = sorted(matrix[matrix > 0], reverse=True)[:20]
        assert [row["count"] for row in report["confusions"]] == largest
        for row in report["confusions"]:
            assert matrix[int(row["true"]), int(row["predicted"])] == row["count"]


def multiclass(judge: Judge) -> None:
    x, truth = judge.tied(300, 12), judge.random.integers(0, 12, 300)
    area = partial(sk.roc_auc_score, truth, softmax(x), multi_class="ovr")
    expected = scores(truth, x.argmax(1), "macro") | {
        "loss": sk.log_loss(truth, softmax(x)),
        "accuracy": sk.accuracy_score(truth, x.argmax(1)),
        "top5": sk.top_k_accuracy_score(truth, x, k=5),
        "Accuracy(top_k=2)": sk.top_k_accuracy_score(truth, x, k=2),
        "AUROC()": area(),
        "AUROC(average='weighted')": area(average="weighted"),
        "Perplexity()": np.exp(sk.log_loss(truth, softmax(x))),
    }
    check_classes(judge.check(x, truth, expected), truth, x.argmax(1))


def absent_classes(judge: Judge) -> None:
    """Class 3 is never guessed, class 4 never true, and class 5 neither."""
    x, truth = judge.tied(100, 6), judge.random.integers(0, 4, 100)
    x[:, [3, 5]] = -9
    areas = [sk.roc_auc_score(truth == c, softmax(x)[:, c]) for c in range(4)]
    expected = scores(truth, x.argmax(1), "macro") | {"AUROC()": float(np.mean(areas))}
    check_classes(judge.check(x, truth, expected), truth, x.argmax(1))


def binary(judge: Judge) -> None:
    x, truth = judge.tied(200, 1), judge.random.integers(0, 2, 200)
    guess = (x[:, 0] > 0).astype(int)
    expected = scores(truth, guess, "binary") | {
        "loss": sk.log_loss(truth, 1 / (1 + np.exp(-x))),
        "AUROC()": sk.roc_auc_score(truth, x),
    }
    for logits in (x, x[:, 0], np.hstack([np.zeros_like(x), x])):
        check_classes(judge.check(logits, truth, expected), truth, guess)
    judge.check(1 / (1 + np.exp(-x)), truth, expected, "[train]\nloss = BCELoss()")


def multilabel(judge: Judge) -> None:
    x, truth = judge.tied(200, 4), judge.random.integers(0, 2, (200, 4))
    areas = {
        f"AUROC(average='{mean}')": sk.roc_auc_score(truth, x, average=mean) for mean in MEANS[1:]
    }
    judge.check(x, truth, areas)
    x[:, 3], truth[:, 3] = -1, 0
    expected = scores(truth, x > 0, "macro") | {"f1": sk.f1_score(truth, x > 0, average="macro")}
    check_classes(judge.check(x, truth, expected), truth, x > 0)
    judge.check(x, truth.astype(np.float32), expected, "task = multilabel")


def segmentation(judge: Judge) -> None:
    x, masks = judge.tied(20, 4, 5, 6), judge.random.choice([0, 1, 2, 255], (20, 5, 6))
    truth, rows = masks[masks != 255], np.moveaxis(x, 1, -1)[masks != 255]
    expected = scores(truth, rows.argmax(1), "macro") | {
        "loss": sk.log_loss(truth, softmax(rows), labels=range(4)),
        "iou": sk.jaccard_score(truth, rows.argmax(1), average="macro"),
    }
    for lines in ("", "[train]\nloss = CrossEntropyLoss()"):
        check_classes(judge.check(x, masks, expected, lines), truth, rows.argmax(1), "iou")


def outlines(judge: Judge) -> None:
    x, masks = judge.tied(20, 1, 5, 6), judge.random.choice([0, 1, 255], (20, 5, 6))
    truth, logits = masks[masks != 255], x[:, 0][masks != 255]
    expected = scores(truth, logits > 0, "macro") | {
        "loss": sk.log_loss(truth, 1 / (1 + np.exp(-logits))),
        "AUROC()": sk.roc_auc_score(truth, logits),
    }
    for lines in ("", "[train]\nloss = BCEWithLogitsLoss()"):
        judge.check(x, masks, expected, f"task = segment\n{lines}")


def tokens(judge: Judge) -> None:
    x, target = judge.tied(20, 6, 9), judge.random.choice([*range(9), -100], (20, 6))
    truth, rows = target[target >= 0], x[target >= 0]
    expected = {
        "accuracy": sk.accuracy_score(truth, rows.argmax(1)),
        "perplexity": np.exp(sk.log_loss(truth, softmax(rows))),
        "Accuracy(top_k=3)": sk.top_k_accuracy_score(truth, rows, k=3),
    }
    for lines in ("", "task = generate\n[train]\nloss = CrossEntropyLoss()"):
        assert "per_class" not in judge.check(x, target, expected, lines)


def regression(judge: Judge) -> None:
    """One column lies far from 0, and one is constant."""
    x, truth = judge.tied(100, 3) + [0, 1e6, 0], judge.tied(100, 3) * [1, 4, 0] + [0, 1e6, 2]
    for columns in (slice(None), 1):
        guess, wanted = x[:, columns], truth[:, columns]
        expected = {
            "loss": sk.mean_squared_error(wanted, guess),
            "rmse": sk.root_mean_squared_error(wanted, guess),
            "MAE()": sk.mean_absolute_error(wanted, guess),
            "R2()": sk.r2_score(wanted, guess),
        }
        judge.check(guess, wanted, expected)


def crowded_ranking(judge: Judge) -> None:
    """More distinct scores than AUROC has room for."""
    truth = judge.random.integers(0, 2, (9000, 256))
    x = (judge.random.normal(size=truth.shape) + truth).astype(np.float32)
    judge.check(x, truth, {"AUROC()": sk.roc_auc_score(truth, x)})


CHECKS = [
    *(multiclass, absent_classes, binary, multilabel, segmentation),
    *(outlines, tokens, regression, crowded_ranking),
]


def attempt(check: Callable[[Judge], None], tch: Path, scratch: Path) -> None:
    check(Judge(tch, scratch))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tch", type=Path)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    tch = args.tch.resolve()
    return check_each((check.__name__, in_scratch(attempt, check, tch)) for check in CHECKS)


if __name__ == "__main__":
    sys.exit(main())
