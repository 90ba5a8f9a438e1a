"""Train ONNX models inside a model file, and hold a step against PyTorch's.

python tests/parity/onnx_training.py build/tch
"""

from __future__ import annotations

import copy
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import torch
from torch import nn

from verdicts import check_each, in_scratch

RATE = 0.5
TCH = str(Path(sys.argv[1]).resolve())
CONFIG = f"""
[inputs]
x = float32[batch, 3, 8, 8]
[model]
net = load("net.onnx")
[data]
train = Tensors("data.npz")
[train]
loss = CrossEntropyLoss()
optimizer = SGD(lr={RATE})
steps = 1
"""


class Net(nn.Module):
    def __init__(self, puts_batch_second: bool = False) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16, momentum=0.3)
        self.conv2, self.bn2 = nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16)
        self.fc, self.puts_batch_second = nn.Linear(16, 5), puts_batch_second
        for norm in (self.bn1, self.bn2):
            for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
                assert tensor is not None
                nn.init.uniform_(tensor, 0.5, 1.5)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.bn1(self.conv1(x)).relu()
        x = (x + self.bn2(self.conv2(x))).relu()
        if self.puts_batch_second:
            return self.fc(x.flatten(2).permute(2, 0, 1).mean(0))
        return self.fc(x.mean((2, 3), keepdim=True).view(len(x), -1))


def tch(folder: Path, *arguments: str, refusal: str = "") -> None:
    done = subprocess.run([TCH, *arguments, "-q"], cwd=folder, capture_output=True, text=True)
    assert bool(done.returncode) == bool(refusal) and refusal in done.stderr, done.stderr


def prepare(folder: Path, model: onnx.ModelProto) -> tuple[torch.Tensor, torch.Tensor]:
    x, target = torch.randn(6, 3, 8, 8), torch.randint(5, (6,))
    np.savez(folder / "data.npz", x=x.numpy(), target=target.numpy())
    (folder / "host.ini").write_text(CONFIG)
    onnx.save(model, folder / "net.onnx", save_as_external_data=True, location="net.data")
    return x, target


def exported(folder: Path, net: Net) -> onnx.ModelProto:
    """At a fixed batch of 1, with its BatchNorm kept."""
    example, path = (torch.zeros(1, 3, 8, 8),), folder / "plain.onnx"
    torch.onnx.export(net.eval(), example, path, dynamo=False, do_constant_folding=False)
    return onnx.load(path)


def check_step(folder: Path, net: Net, frozen: list[str]) -> None:
    """With plain SGD the weights after a step show its gradients."""
    x, target = prepare(folder, exported(folder, net))
    tch(folder, "train", "host.ini", f"train.freeze={[f'net.{name}.*' for name in frozen]}")
    net = copy.deepcopy(net).train()
    for name in frozen:
        net.get_submodule(name).eval().requires_grad_(False)
    nn.functional.cross_entropy(net(x), target).backward()
    torch.optim.SGD(net.parameters(), RATE).step()
    checkpoint = torch.load(folder / "runs/host/last.pt", weights_only=True)
    wanted = {f"net.{key}": value for key, value in net.state_dict().items() if value.ndim}
    torch.testing.assert_close(checkpoint["model"], wanted)
    assert len(checkpoint["loaded"][0]["onnx"]) < net.conv2.weight.nbytes

    (folder / "net.onnx").unlink()
    (folder / "net.data").unlink()
    tch(folder, "export", "--onnx", "runs/host/last.pt", "-o", "tuned.onnx")
    (scores,) = onnxruntime.InferenceSession(folder / "tuned.onnx").run(None, {"x": x.numpy()})
    torch.testing.assert_close(torch.from_numpy(scores), net.eval()(x))


def a_step_matches(folder: Path) -> None:
    check_step(folder, Net(), [])


def weights_that_the_exporter_merged_train_apart(folder: Path) -> None:
    net = Net()
    net.bn1.reset_parameters()
    net.bn2.reset_parameters()
    assert "Identity" in {node.op_type for node in exported(folder, net).graph.node}
    check_step(folder, net, [])


def a_frozen_norm_keeps_its_statistics(folder: Path) -> None:
    check_step(folder, Net(), ["bn1"])


def a_model_that_moves_its_batch_trains_once_its_norms_are_frozen(folder: Path) -> None:
    net = Net(puts_batch_second=True)
    prepare(folder, exported(folder, net))
    tch(folder, "train", "host.ini", refusal="export it with a free batch, or freeze")
    (folder / "net.data").unlink()
    check_step(folder, net, ["bn1", "bn2"])


def parsed(nodes: str, weights: dict[str, np.ndarray]) -> onnx.ModelProto:
    head = '<ir_version: 10, opset_import: ["": 20]> g (float[N, 3, 8, 8] x) => (float[N, 5] y)'
    model = onnx.parser.parse_model(f"{head} {{ {nodes} }}")
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array.astype("f"), name) for name, array in weights.items()
    )
    return model


def any_names_can_be_frozen_and_saved(folder: Path) -> None:
    names = ["onnx::Conv_497", "/a/b.c", "a", "a.b", "x..training", "forward", "fc.weight"]
    model = parsed(
        """n = BatchNormalization(x, "onnx::Conv_497", "/a/b.c", a, "a.b")
        f = Flatten(n)  b = Add("x..training", forward)  y = Gemm(f, "fc.weight", b)""",
        dict(zip(names, map(np.ones, [3, 3, 3, 3, 5, 5, (192, 5)]), strict=True)),
    )
    prepare(folder, model)
    tch(folder, "train", "host.ini", 'train.freeze=["net.onnx::*", "net./a/*"]')
    state = torch.load(folder / "runs/host/last.pt", weights_only=True)["model"]
    kept = {name for name, tensor in state.items() if (tensor == 1).all()}
    assert kept == {"net.onnx::Conv_497", "net./a/b.c", "net.a_1", "net.a.b"}, kept
    assert set(state) - kept == {"net.x._.training_", "net.forward_", "net.fc.weight"}


def floats_that_become_settings_are_not_learnt(folder: Path) -> None:
    model = parsed(
        """scales = Concat<axis=0>(same, twice)  large = Resize(x, "", scales)
        s = Shape(large)  real = Cast<to=1>(s)  part = Mul(real, shares)  sizes = Cast<to=7>(part)
        small = Resize(large, "", "", sizes)  f = Flatten(small)
        turned = Transpose(w)  y = Gemm(f, turned)""",
        {
            "same": np.ones(2),
            "twice": np.full(2, 2),
            "shares": np.array([1, 1, 0.25, 0.25]),
            "w": np.ones((5, 48)),
        },
    )
    prepare(folder, model)
    tch(folder, "train", "host.ini")
    assert set(torch.load(folder / "runs/host/last.pt", weights_only=True)["model"]) == {"net.w"}


def dropout_drops_in_training_alone(folder: Path) -> None:
    """Each bias is dropped or doubled in each sample, so its gradient counts those that kept it."""
    model = parsed(
        """f = Flatten(x)  z = Gemm(f, w, b)  half = Constant<value_float = 0.5>()
        y = Dropout(z, half)""",
        {"w": np.zeros((192, 5)), "b": np.ones(5)},
    )
    prepare(folder, model)
    tch(folder, "infer", "host.ini", "data.npz", "-o", "y.npy")
    assert (np.load(folder / "y.npy") == 1).all()
    tch(folder, "train", "host.ini", "train.loss(output)=output.sum()")
    bias = torch.load(folder / "runs/host/last.pt", weights_only=True)["model"]["net.b"]
    keepers = ((1 - bias) / (2 * RATE)).tolist()
    assert set(keepers) <= set(range(7)) and len(set(keepers)) > 1, keepers


def a_norm_from_the_first_axis_on_keeps_the_samples_apart(folder: Path) -> None:
    model = parsed("y = LayerNormalization<axis = 0>(x, w)", {"w": np.ones(8)})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    x, _ = prepare(folder, model)
    tch(folder, "infer", "host.ini", "data.npz", "-o", "y.npy")
    y = torch.from_numpy(np.load(folder / "y.npy"))
    torch.testing.assert_close(y, nn.functional.layer_norm(x, x.shape[1:]))


def main() -> int:
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.set_num_threads(1)
    checks: list[Callable[[Path], None]] = [
        a_step_matches,
        weights_that_the_exporter_merged_train_apart,
        a_frozen_norm_keeps_its_statistics,
        a_model_that_moves_its_batch_trains_once_its_norms_are_frozen,
        any_names_can_be_frozen_and_saved,
        floats_that_become_settings_are_not_learnt,
        dropout_drops_in_training_alone,
        a_norm_from_the_first_axis_on_keeps_the_samples_apart,
    ]
    return check_each((check.__name__, in_scratch(check)) for check in checks)


if __name__ == "__main__":
    sys.exit(main())
