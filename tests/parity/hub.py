"""Hold hub folders against transformers and timm: published ones, and tiny random ones.

    python tests/parity/hub.py build/tch [NAME]...

The published models are downloaded into the hub's cache, about 1 GB in all.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers
from huggingface_hub import snapshot_download
from PIL import Image

from parity import check_distances, error

TEXTS = ["A gripping, funny and naïve film.", "Dull."]

SIZES = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
TEXT = SIZES | {"num_attention_heads": 4, "vocab_size": 50, "max_position_embeddings": 64}
LLAMA = TEXT | {"num_key_value_heads": 2}
LLAMA3 = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
LINEAR = {"rope_type": "linear", "rope_theta": 100.0, "factor": 3.0}
GPT2 = {"n_embd": 32, "n_layer": 2, "n_head": 4, "vocab_size": 50}
RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [2, 1]}
# A class of transformers, and its config.
TINY: dict[str, tuple[str, dict[str, Any]]] = {
    "gpt2": ("GPT2LMHeadModel", GPT2 | {"scale_attn_by_inverse_layer_idx": True, "n_inner": 40}),
    "llama": ("LlamaForCausalLM", LLAMA | {"head_dim": 16, "attention_bias": True}),
    "llama3": ("LlamaForCausalLM", LLAMA | {"rope_parameters": LLAMA3}),
    "linear": ("LlamaForCausalLM", TEXT | {"rope_parameters": LINEAR, "tie_word_embeddings": True}),
    "mistral": ("MistralForCausalLM", LLAMA | {"sliding_window": 20}),
    "qwen2": ("Qwen2ForCausalLM", LLAMA),
    "bert": ("BertForSequenceClassification", TEXT | {"num_labels": 3}),
    "bert-masked": ("BertForMaskedLM", TEXT),
    "roberta": ("RobertaForSequenceClassification", TEXT),
    "roberta-masked": ("RobertaForMaskedLM", TEXT),
    "distilbert-masked": ("DistilBertForMaskedLM", {"dim": 24, "hidden_dim": 8, "vocab_size": 50}),
    "vit": ("ViTModel", SIZES | {"num_attention_heads": 4, "image_size": 32}),
    "resnet": ("ResNetForImageClassification", RESNET),
    "resnet-basic": ("ResNetForImageClassification", RESNET | {"layer_type": "basic"}),
}
# These are saved as pytorch_model.bin, and the others as safetensors in shards.
PICKLED = ["linear", "bert-masked"]


class Trial:
    """The program, and a scratch folder."""

    def __init__(self, tch: Path, scratch: Path) -> None:
        self.tch, self.scratch = tch, scratch

    def run(self, *args: object) -> str:
        command = [str(self.tch), *map(str, args)]
        done = subprocess.run(command, cwd=self.scratch, capture_output=True, text=True)
        assert done.returncode == 0, f"tch {args[0]} exited {done.returncode}: {done.stderr[-300:]}"
        return done.stdout

    def infer(self, folder: object, *samples: object) -> np.ndarray:
        self.run("infer", folder, *samples, "-o", "out.npy")
        return np.load(self.scratch / "out.npy")

    def infer_arrays(self, folder: object, inputs: dict[str, torch.Tensor]) -> np.ndarray:
        np.savez(self.scratch / "in.npz", **{name: x.numpy() for name, x in inputs.items()})
        return self.infer(folder, "in.npz")

    def infer_texts(self, folder: object) -> np.ndarray:
        (self.scratch / "lines.txt").write_text("\n".join(TEXTS) + "\n")
        return self.infer(folder, "lines.txt")

    def infer_photo(self, folder: object) -> tuple[np.ndarray, Image.Image]:
        blobs = np.random.default_rng(0).integers(0, 256, (12, 16, 3), dtype=np.uint8)
        photo = Image.fromarray(blobs).resize((400, 300), Image.Resampling.BICUBIC)
        photo.save(self.scratch / "photo.png")
        return self.infer(folder, "photo.png"), photo


def download(name: str) -> str:
    patterns = ["*.json", "vocab.txt", "model.safetensors"]
    others = ["coreml/*", "onnx/*", "openvino/*"]
    return snapshot_download(name, allow_patterns=patterns, ignore_patterns=others)


def random_inputs(model: Any) -> dict[str, torch.Tensor]:
    if model.main_input_name == "pixel_values":
        return {"pixel_values": torch.rand(2, 3, 32, 32)}
    ids = torch.randint(3, 50, (2, 17))
    if model.can_generate():
        return {"input_ids": ids}
    ids[1, 11:] = model.config.pad_token_id
    inputs = {"input_ids": ids, "attention_mask": (ids != model.config.pad_token_id).long()}
    return inputs | ({"token_type_ids": ids % 2} if model.config.model_type == "bert" else {})


def tiny(name: str, trial: Trial) -> float:
    """What tch exports of it loads back into transformers."""
    class_name, settings = TINY[name]
    kind = getattr(transformers, class_name)
    torch.manual_seed(0)
    model = kind(kind.config_class(**settings)).eval()
    for parameter in model.parameters():
        parameter.add_(torch.rand_like(parameter) * 0.4 - 0.2)
    model.save_pretrained(trial.scratch / "tiny", max_shard_size="20KB")
    if name in PICKLED:
        for file in (trial.scratch / "tiny").glob("model*"):
            file.unlink()
        torch.save(model.state_dict(), trial.scratch / "tiny/pytorch_model.bin")
    inputs = random_inputs(model)
    actual = trial.infer_arrays("tiny", inputs)
    if "pixel_values" in inputs:
        inputs["pixel_values"] = inputs["pixel_values"] * 2 - 1

    model.config.save_pretrained(trial.scratch / "back")
    trial.run("export", "--safetensors", "tiny", "-o", "back/model.safetensors")
    both = [model, kind.from_pretrained(trial.scratch / "back")]
    twins = [each.base_model if class_name.endswith("MaskedLM") else each for each in both]
    return max(error(actual, twin(**inputs)[0]) for twin in twins)


def language_model(folder: str, trial: Trial) -> float:
    ids = transformers.AutoTokenizer.from_pretrained(folder)(
        TEXTS[0], return_tensors="pt"
    ).input_ids
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    greedy = model.generate(ids, do_sample=False, max_new_tokens=30, pad_token_id=0)
    options = "--temperature=0", "--max-tokens=30", "--json"
    report = json.loads(trial.run("generate", folder, TEXTS[0], *options))
    assert report["prompt_tokens"] + report["tokens"] == greedy[0].tolist(), report["text"]
    return error(trial.infer_arrays(folder, {"input_ids": ids}), model(ids).logits)


def encode(folder: str) -> dict[str, torch.Tensor]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    return dict(tokenizer(TEXTS, padding=True, return_tensors="pt"))


def embedder(folder: str, trial: Trial) -> float:
    """The formula is that of the model's card."""
    inputs = encode(folder)
    mask = inputs["attention_mask"][:, :, None]
    tokens = transformers.AutoModel.from_pretrained(folder)(**inputs).last_hidden_state
    expected = torch.nn.functional.normalize((tokens * mask).sum(1) / mask.sum(1))
    return error(trial.infer_texts(folder), expected)


def text_classifier(folder: str, trial: Trial) -> float:
    inputs = encode(folder)
    inputs.pop("token_type_ids", None)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    return error(trial.infer_texts(folder), model(**inputs).logits)


def image_classifier(folder: str, trial: Trial) -> float:
    actual, photo = trial.infer_photo(folder)
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    model = transformers.AutoModelForImageClassification.from_pretrained(folder)
    return error(actual, model(**processor(photo, return_tensors="pt")).logits)


def timm_classifier(folder: str, trial: Trial) -> float:
    actual, photo = trial.infer_photo(folder)
    model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return error(actual, model(transform(photo)[None]))


PUBLISHED = {
    "distilbert/distilgpt2": language_model,
    "sentence-transformers/all-MiniLM-L6-v2": embedder,
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": text_classifier,
    "google/vit-base-patch16-224": image_classifier,
    "timm/resnet18.a1_in1k": timm_classifier,
}
# These run only when they are named.
MORE = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": language_model,
    "microsoft/resnet-50": image_classifier,
    "timm/resnet50.a1_in1k": timm_classifier,
}


def distance(name: str, trial: Trial) -> float:
    return tiny(name, trial) if name in TINY else (PUBLISHED | MORE)[name](download(name), trial)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tch", type=Path)
    parser.add_argument("names", nargs="*", default=[*TINY, *PUBLISHED])
    args = parser.parse_args()
    torch.set_grad_enabled(False)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return check_distances(
        args.names, lambda name, scratch: distance(name, Trial(args.tch.resolve(), scratch))
    )


if __name__ == "__main__":
    sys.exit(main())
