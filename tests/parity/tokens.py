"""Holds the reader of tokenizer.json against the tokenizers library: ids, types and decoded text.

    python tests/parity/tokens.py [build/tch]

Published tokenizers get 10,000 lines each. The stages that they lack are tried on small ones that
are trained here. tokens_driver.c is built against the internal.a beside the given program.
"""

from __future__ import annotations

import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tokenizers
from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Regex, Tokenizer, decoders, processors
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

from drivers import build_driver

PUBLISHED = [
    "distilbert/distilgpt2",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
    "FacebookAI/roberta-base",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]
LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
PHRASES = (
    "the The THE of and tokenizer unbelievably don't DON'T it's we're I'll do not n't 3.14 2024 "
    "1,000,000 x86_64 e-mail (a) ... ?! $5 a+b=c ## ##ing \\ café CAFÉ cafe\u0301 naïve Ångström "
    "İstanbul straße ΟΔΟΣ Привет ﬁn ½ x² ＡＢＣ Việt q\u0307\u0323 你好世界 東京タワー が "
    "한국어 مرحبا שָׁלוֹם नमस्ते สวัสดี ٣٤٥ 😀 👍🏽 👩\u200d💻 🇫🇷 ❤\ufe0f “so” — ▁ Ġ 𠀀 "
    "[MASK] [SEP] <mask> <s> </s> <|endoftext|> <|im_start|> <left> <right> solo Added"
)
WORDS = PHRASES.split()
GAPS = [*[" "] * 14, "", "", "  ", "     ", " " * 33, "\t", "\n", "\r\n", " \n ", "\xa0", "\u3000"]
ODDITIES = "\0\x07\x1c\x7f\x85\xad\u180e\u200b\u2028\ufeff\ufffd\ue000"
BLOCKS = [
    (0x21, 0x7E), (0xA1, 0x24F), (0x300, 0x36F), (0x391, 0x4FF), (0x1E00, 0x1EFF), (0x2000, 0x206F),
    (0x3041, 0x30FF), (0x4E00, 0x9FA5), (0xAC00, 0xD7A3), (0xFF01, 0xFF9F), (0x1F300, 0x1F64F),
]  # fmt: skip


def make_line(dice: random.Random) -> str:
    def word() -> str:
        chance = dice.random()
        if chance < 0.75:
            return dice.choice(WORDS if chance > 0.02 else ODDITIES)
        low, high = dice.choice(BLOCKS)
        length = 101 if chance > 0.999 else dice.randint(1, 5)
        return "".join(chr(dice.randint(low, high)) for _ in range(length))

    parts = [part for _ in range(dice.randrange(12)) for part in (dice.choice(GAPS), word())]
    return "".join([*parts[dice.randrange(2) :], dice.choice(["", "", *GAPS[-11:]])])


def train(lines: list[str], model: dict[str, Any], **stages: Any) -> Tokenizer:
    """A small BPE, with added tokens of every sort."""
    peer = Tokenizer(tokenizers.models.BPE(unk_token="<unk>", **model))
    for name, stage in stages.items():
        setattr(peer, name, stage)
    specials = ["<unk>", "<s>", "</s>"]
    if model.get("byte_fallback"):
        specials += [f"<0x{byte:02X}>" for byte in range(256)]
    marks = {key: value for key, value in model.items() if isinstance(value, str)}
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=1000, limit_alphabet=256, special_tokens=specials, show_progress=False, **marks
    )
    peer.train_from_iterator([line.replace("\0", "") for line in lines[:300]], trainer)
    peer.add_tokens([
        AddedToken("<left>", lstrip=True, normalized=False),
        AddedToken("<right>", rstrip=True, normalized=False),
        AddedToken("solo", single_word=True, normalized=False),
        AddedToken("Added", normalized=True),
    ])  # fmt: skip
    return peer


def trained(lines: list[str]) -> Iterator[tuple[str, Tokenizer]]:
    begin = processors.TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", [("<s>", 1)])
    restore = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    llama2 = {
        "post_processor": begin,
        "decoder": decoders.Sequence([*restore, decoders.Strip(" ", 1)]),
    }
    fallback = {"byte_fallback": True, "fuse_unk": True}
    spaces = norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")])
    yield "Llama 2", train(lines, fallback, normalizer=spaces, **llama2)
    for scheme in "first", "always", "never":
        metaspace = pre.Metaspace(prepend_scheme=scheme, split=scheme != "first")
        yield f"Metaspace {scheme}", train(lines, fallback, pre_tokenizer=metaspace, **llama2)
    words = [pre.Split(Regex(LLAMA3_WORDS), "isolated"), pre.ByteLevel(False, use_regex=False)]
    yield "Llama 3", train(
        lines, {"ignore_merges": True}, normalizer=norm.NFC(), pre_tokenizer=pre.Sequence(words),
        post_processor=processors.Sequence([processors.ByteLevel(), begin]),
        decoder=decoders.ByteLevel(),
    )  # fmt: skip
    plain = norm.Sequence([norm.NFKD(), norm.StripAccents(), norm.Lowercase(), norm.Strip()])
    yield "marked words", train(
        lines, {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>", "fuse_unk": True},
        normalizer=plain, pre_tokenizer=pre.Sequence([pre.Whitespace(), pre.Digits()]),
        post_processor=processors.BertProcessing(("</s>", 2), ("<s>", 1)),
    )  # fmt: skip
    for behavior in "removed", "merged_with_previous", "merged_with_next", "contiguous":
        splits = [pre.Punctuation(behavior), pre.Split(Regex(r"\S{1,6}"), behavior, invert=True)]
        splitter = pre.Sequence([*splits, pre.ByteLevel(True)])
        yield behavior, train(lines, {}, normalizer=norm.NFKC(), pre_tokenizer=splitter)


def check(driver: Path, name: str, path: str, lines: list[str]) -> bool:
    """Each line alone, and then some in pairs and cut short."""
    requests: list[tuple[str, str | None, int]] = [(line, None, 0) for line in lines]
    requests += [(lines[i], lines[i + 1] if i % 4 else None, 6 + i % 50) for i in range(300)]
    given = "\n".join(map(json.dumps, requests))
    replies = subprocess.check_output([driver, path], input=given, text=True).splitlines()
    peer = Tokenizer.from_file(path)
    first = peer.token_to_id("a")  # tch decodes each token as it stands after others
    faults = []
    for (text, pair, limit), reply in zip(requests, replies, strict=True):
        if limit:
            peer.enable_truncation(limit)
        encoding = peer.encode(text, pair)
        ids, types, decoded = json.loads(reply)
        ours = [ids, types, "a" + bytes.fromhex(decoded).decode(errors="replace")]
        theirs = [encoding.ids, encoding.type_ids, peer.decode([first, *encoding.ids], False)]
        compared = 2 if limit else 3  # a limit may cut a character in two
        if ours[:compared] != theirs[:compared]:
            faults.append(f"     {(text, pair, limit)!a}\n     {ours!a}\n     {theirs!a}")
    print(f"{'FAIL' if faults else 'ok  '} {name}: {len(faults)} of {len(requests)} differ")
    print(*sorted(faults, key=len)[:2], sep="\n", end="\n" if faults else "", flush=True)
    return not faults


def main() -> int:
    program = Path(sys.argv[1] if len(sys.argv) > 1 else "build/tch").resolve()
    dice = random.Random(0)
    lines = [make_line(dice) for _ in range(10_000)]
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        driver, path = Path(scratch, "driver"), f"{scratch}/tokenizer.json"
        build_driver(program.with_name("internal.a"), driver, "parity/tokens_driver.c")
        for name in PUBLISHED:
            results.append(check(driver, name, hf_hub_download(name, "tokenizer.json"), lines))
        for name, peer in trained(lines):
            peer.save(path)
            results.append(check(driver, name, path, lines[:500]))
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
