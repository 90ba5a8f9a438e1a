"""Train with lora, and hold the losses and the merged weights against peft's arithmetic in PyTorch.

python tests/parity/lora.py build/tch
"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

RANK, ALPHA, STEPS, SEED, RATE = 3, 5, 8, 4, 0.2
TOLERANCE = 2e-5

CONFIG = f"""
[inputs]
ids = int64[batch, 6]

[model]
mix    = Parameter(torch.zeros(8, 8))
embed  = Embedding(11, 8)
conv   = Conv1d(8, 8, 3, padding=1)
groups = Conv1d(8, 8, 3, stride=2, groups=2)
attend = MultiheadAttention(8, 2, batch_first=True)
fixed  = Linear(8, 8)
head   = Linear(8, 3)
forward(ids) =
    x = embed(ids) @ mix
    memory = groups(torch.tanh(conv(x.transpose(1, 2)))).transpose(1, 2)
    head(fixed(x + attend(x, memory, memory)[0]).mean(1))

[data]
train   = Tensors("data.npz")
shuffle = False

[train]
weights   = base.pt
lora      = LoRA(["mix", "embed", "conv", "groups", "attend*"], {RANK}, {ALPHA}, trainable="head")
loss      = CrossEntropyLoss()
optimizer = SGD(lr={RATE}, momentum=0.5)
steps     = {STEPS}
seed      = {SEED}
log_every = 1
"""


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Parameter(torch.randn(8, 8) / 3)
        self.embed = nn.Embedding(11, 8)
        self.conv = nn.Conv1d(8, 8, 3, padding=1)
        self.groups = nn.Conv1d(8, 8, 3, stride=2, groups=2)
        self.attend = nn.MultiheadAttention(8, 2, batch_first=True)
        self.fixed = nn.Linear(8, 8)
        self.head = nn.Linear(8, 3)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        x = self.embed(ids) @ self.mix
        memory = self.groups(torch.tanh(self.conv(x.transpose(1, 2)))).transpose(1, 2)
        scores: torch.Tensor = self.head(self.fixed(x + self.attend(x, memory, memory)[0]).mean(1))
        return scores


class Adapter(nn.Module):
    """A parametrization with peft's shapes and first values."""

    def __init__(self, name: str, weight: torch.Tensor) -> None:
        super().__init__()
        self.is_transposed = name in ("mix", "embed.weight")
        outputs, *inputs = weight.T.shape if self.is_transposed else weight.shape
        self.a = nn.Parameter(torch.zeros(RANK, *inputs))
        self.b = nn.Parameter(torch.zeros(outputs, RANK))
        if name == "embed.weight":
            nn.init.normal_(self.b)
        else:
            nn.init.kaiming_uniform_(self.a, a=math.sqrt(5))

    def forward(self, weight: torch.Tensor) -> torch.Tensor:
        change = ALPHA / RANK * torch.tensordot(self.b, self.a, 1)
        return weight + (change.T if self.is_transposed else change)


def train(
    network: Network, ids: torch.Tensor, target: torch.Tensor
) -> tuple[list[float], dict[str, torch.Tensor]]:
    network.requires_grad_(False).head.requires_grad_(True)
    weights = dict(network.named_parameters())
    torch.manual_seed(SEED + 1)
    adapters = {
        name: Adapter(name, weight)
        for name, weight in weights.items()
        if weight.dim() > 1 and not name.startswith(("fixed", "head"))
    }

    def merged() -> dict[str, torch.Tensor]:
        return weights | {name: adapter(weights[name]) for name, adapter in adapters.items()}

    trained = nn.ModuleList([network.head, *adapters.values()])
    optimizer = torch.optim.SGD(trained.parameters(), lr=RATE, momentum=0.5)
    losses = []
    for _ in range(STEPS):
        loss = functional.cross_entropy(torch.func.functional_call(network, merged(), ids), target)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.item())
    return losses, merged()


def check(tch: Path, folder: Path) -> None:
    torch.manual_seed(0)
    network, ids, target = Network(), torch.randint(11, (16, 6)), torch.randint(3, (16,))
    torch.save(network.state_dict(), folder / "base.pt")
    np.savez(folder / "data.npz", ids=ids.numpy(), target=target.numpy())
    (folder / "lora.ini").write_text(CONFIG)
    losses, weights = train(network, ids, target)

    subprocess.check_output([tch, "train", "-q", "lora.ini", "-o", "run"], cwd=folder)
    lines = [json.loads(line) for line in (folder / "run/metrics.jsonl").read_text().splitlines()]
    logged = {line["step"]: line["loss"] for line in lines}
    np.testing.assert_allclose(list(logged.values()), losses, rtol=0, atol=TOLERANCE)
    for source in ("run/model.bin", "run/last.pt"):
        subprocess.check_call([tch, "export", "--torch", source, "-o", "merged.pt"], cwd=folder)
        exported = torch.load(folder / "merged.pt")
        torch.testing.assert_close(exported, weights, rtol=0, atol=TOLERANCE)
        error = max(
            (exported[name] - weight).abs().max().item() for name, weight in weights.items()
        )
        print(f"ok   {source}: the weights differ by {error:.1e}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(sys.argv[1]).resolve(), Path(scratch))
    print("1 passed, 0 failed")  # a failure raises
