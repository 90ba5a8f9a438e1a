"""Hold training on lines of JSON against transformers, step for step, and `infer` on lines of text.

python text_training.py build/tch
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
import transformers

from hub import GPT2, TEXT, Trial
from parity import check_distances, error

LINES, BATCH, MAX_LENGTH, RATE = 22, 4, 16, 0.1
WORDS = ["the", "a", "cat", "dog", "sat", "ran", "on", "under", "mat", "tree", "and", "then"]
CONFIG = """
[inputs]
{inputs}

[model]
net = load("hub")
forward({names}) = net({names})

[data]
train      = JSONL("lines.jsonl", {keys}max_length={max_length})
batch_size = {batch}
shuffle    = False

[train]
optimizer = SGD(lr={rate})
epochs    = 1
log_every = 1
"""


def make_lines() -> list[dict[str, Any]]:
    chance = np.random.default_rng(0)

    def sentence(longest: int) -> str:
        return " ".join(chance.choice(WORDS, chance.integers(1, longest))).capitalize() + "."

    return [
        {"text": sentence(20 if i % 9 == 0 else 7), "more": sentence(6), "label": i % 3}
        for i in range(LINES)
    ]


def make_tokenizer(has_template: bool) -> Any:
    spellings = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", ".", *WORDS]
    vocabulary = {word: i for i, word in enumerate(spellings)}
    core = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocabulary, unk_token="[UNK]"))
    core.normalizer = tokenizers.normalizers.BertNormalizer()
    core.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    if has_template:
        core.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="[PAD]", eos_token="[SEP]"
    )


def compare(trial: Trial, model: Any, batches: list[Any], keys: str, names: list[str]) -> float:
    """Train both, and give the worst error of the losses and of how the weights have moved."""
    inputs = "\n".join(f"{name} = int64[batch, time]" for name in names)
    sizes = {"max_length": MAX_LENGTH, "batch": BATCH, "rate": RATE}
    config = CONFIG.format(inputs=inputs, names=", ".join(names), keys=keys, **sizes)
    (trial.scratch / "train.ini").write_text(config)
    trial.run("train", "train.ini", "-o", "run")
    log = (trial.scratch / "run/metrics.jsonl").read_text().splitlines()
    logged = {record["step"]: record["loss"] for record in map(json.loads, log)}

    start = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    optimizer, losses = torch.optim.SGD(model.parameters(), RATE), []
    for batch in batches:
        optimizer.zero_grad()
        loss = model(**batch).loss
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    wanted = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    state = torch.load(trial.scratch / "run/last.pt")["model"]
    got = torch.cat([state[f"net.{name}"].flatten() for name, _ in model.named_parameters()])
    return max(
        error(torch.tensor(list(logged.values())), torch.tensor(losses)),
        error(got - start, wanted - start),
    )


def classifier_of_pairs(trial: Trial, lines: list[dict[str, Any]]) -> float:
    calm = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0, "initializer_range": 0.1}
    config = transformers.BertConfig(**TEXT, **calm, num_labels=3, pad_token_id=1)
    model, tokenizer = transformers.BertForSequenceClassification(config), make_tokenizer(True)
    model.save_pretrained(trial.scratch / "hub")
    tokenizer.save_pretrained(trial.scratch / "hub")

    def encode(some: list[dict[str, Any]]) -> Any:
        texts = [[line[key] for line in some] for key in ("text", "more")]
        options = {"padding": True, "truncation": True, "return_token_type_ids": True}
        batch = tokenizer(*texts, max_length=MAX_LENGTH, return_tensors="pt", **options)
        return {**batch, "labels": torch.tensor([line["label"] for line in some])}

    batches = [encode(lines[i : i + BATCH]) for i in range(0, LINES, BATCH)]
    names = ["input_ids", "attention_mask", "token_type_ids"]
    trained = compare(trial, model, batches, 'text=("text", "more"), target="label", ', names)
    pairs = "".join(f"{line['text']}\t{line['more']}\n" for line in lines)
    (trial.scratch / "pairs.txt").write_text(pairs)
    expected = model(**encode(lines)).logits.detach()
    return max(trained, error(trial.infer("run/model.bin", "pairs.txt"), expected))


def language_model(trial: Trial, lines: list[dict[str, Any]]) -> float:
    config = transformers.GPT2Config(**GPT2, resid_pdrop=0, embd_pdrop=0, attn_pdrop=0)
    model, tokenizer = transformers.GPT2LMHeadModel(config), make_tokenizer(False)
    model.save_pretrained(trial.scratch / "hub")
    tokenizer.save_pretrained(trial.scratch / "hub")
    rows = [tokenizer(line["text"]).input_ids for line in lines]
    rows = [
        row[:MAX_LENGTH] if len(row) > MAX_LENGTH else [*row, tokenizer.eos_token_id]
        for row in rows
    ]
    batches = []
    for i in range(0, LINES, BATCH):
        batch = tokenizer.pad({"input_ids": rows[i : i + BATCH]}, return_tensors="pt")
        labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
        batches.append({**batch, "labels": labels})
    return compare(trial, model, batches, "", ["input_ids"])


CHECKS = {check.__name__: check for check in (classifier_of_pairs, language_model)}


def distance(name: str, scratch: Path) -> float:
    torch.manual_seed(0)
    lines = make_lines()
    (scratch / "lines.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return CHECKS[name](Trial(Path(sys.argv[1]).resolve(), scratch), lines)


def main() -> int:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return check_distances(list(CHECKS), distance)


if __name__ == "__main__":
    sys.exit(main())
