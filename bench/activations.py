"""Times each activation, and its gradient, over 16M elements beside a copy and beside PyTorch."""

import math
import time
import timeit
from collections.abc import Callable

import burnish
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import onnx

ELEMENTS = 1 << 24
SHAPE = (1, 4, ELEMENTS // 4)
ROUNDS = 3
SLOPES = {
    "one": torch.tensor([1.5]),
    "by_channel": torch.tensor([0.1, 0.2, 0.3, 0.4]).reshape(4, 1),
    "by_element": torch.linspace(0, 1, ELEMENTS).reshape(SHAPE),
}

# The ONNX node, and the same function in PyTorch.
CASES: dict[str, Callable[[Tensor], Tensor]] = {
    "Sigmoid(x)": torch.sigmoid,
    "HardSigmoid<alpha=0.16666667, beta=0.5>(x)": functional.hardsigmoid,
    "Tanh(x)": torch.tanh,
    "Relu(x)": torch.relu,
    "Elu<alpha=0.1>(x)": lambda x: functional.elu(x, 0.1),
    "LeakyRelu<alpha=0.1>(x)": lambda x: functional.leaky_relu(x, 0.1),
    "ThresholdedRelu<alpha=0.1>(x)": lambda x: functional.threshold(x, 0.1, 0),
    "Selu(x)": functional.selu,
    "Selu<alpha=1.8, gamma=0.5>(x)": lambda x: torch.ops.aten.elu(x, 1.8, 0.5),
    "Softplus(x)": functional.softplus,
    "Softsign(x)": functional.softsign,
    "ScaledTanh<alpha=2.0, beta=1.5>(x)": lambda x: 2 * torch.tanh(1.5 * x),
    "ParametricSoftplus<alpha=2.0, beta=1.5>(x)": lambda x: 3 * functional.softplus(x, 1.5),
    "PRelu(x, one)": lambda x: functional.prelu(x, SLOPES["one"]),
    "PRelu(x, by_channel)": lambda x: functional.prelu(x, SLOPES["by_channel"].flatten()),
    "PRelu(x, by_element)": lambda x: functional.prelu(x.view(1, -1), SLOPES["by_element"].flatten()).view(SHAPE),
}


def best_seconds(*tasks: Callable[[], object]) -> list[float]:
    """The tasks take turns."""
    best = [math.inf] * len(tasks)
    for _ in range(ROUNDS):
        for i, task in enumerate(tasks):
            time.sleep(0.05)  # the other side's threads spin for a while before they sleep
            best[i] = min(best[i], *timeit.repeat(task, number=1, repeat=3))
    return best


def model_of(node: str) -> burnish.Model:
    shape = f"float{list(SHAPE)}"
    text = f'<ir_version: 8, opset_import: ["": 17]> g ({shape} x) => ({shape} y) {{ y = {node} }}'
    model = onnx.parser.parse_model(text)
    for name in model.graph.node[0].input[1:]:
        model.graph.initializer.append(onnx.numpy_helper.from_array(SLOPES[name].numpy(), name))
    return burnish.load(model.SerializeToString())


def compare(node: str, function: Callable[[Tensor], Tensor], x: Tensor, dy: Tensor, copy: float) -> None:
    model, inputs, cotangents = model_of(node), {"x": x.numpy()}, {"y": dy.numpy()}
    leaf = x.detach().requires_grad_()
    forward, peer_forward, backward, peer_backward = best_seconds(
        lambda: model.run(inputs),
        lambda: function(x),
        lambda: model.vjp(inputs, cotangents, ["x"]),
        lambda: torch.autograd.grad(function(leaf), leaf, dy),
    )
    # A gradient reads two arrays and writes one, where a copy reads one.
    cells = [f"{copy / forward:.0%}", f"{peer_forward / forward:.1f}"]
    cells += [f"{1.5 * copy / backward:.0%}", f"{peer_backward / backward:.1f}"]
    print(f"| `{node}` | {' | '.join(cells)} |", flush=True)


def main() -> None:
    x, dy = torch.from_numpy(np.random.default_rng(0).standard_normal((2, *SHAPE), np.float32))
    target = torch.empty_like(x)
    [copy] = best_seconds(lambda: target.copy_(x))
    print(f"\nA copy into memory that is already mapped moves {2 * x.nbytes / copy / 1e9:.0f} GB/s.\n")
    print("| activation | share of a copy's bandwidth | times PyTorch | gradient: share | times PyTorch |")
    print("| --- | --- | --- | --- | --- |")
    for node, function in CASES.items():
        compare(node, function, x, dy, copy)


if __name__ == "__main__":
    main()
