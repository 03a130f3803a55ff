"""The benchmark's models, from both of PyTorch's exporters, train as PyTorch trains them."""

import copy
import functools
import json
import os
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import workloads
from devices import assert_no_cpu_fallback, has_real_gpu
from measure import BURNISH

import onnx

STEPS = 5
RATES = {"sgd": 1e-4, "adam": 1e-5}
CASES = [
    (name, dynamo)
    for name, workload in workloads.WORKLOADS.items()
    for dynamo in (False, True)
    if not dynamo or name in ("mlp", "cnn", "resnet18", "mobilenet_v2", "minilm")
]


def burnish(*arguments):
    result = subprocess.run([BURNISH, *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stderr


def losses_in_pytorch(model, x, y, optimizer):
    model = copy.deepcopy(model)
    update = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[optimizer](model.parameters(), lr=RATES[optimizer])
    losses = []
    for _ in range(STEPS):
        update.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(x), y)
        loss.backward()
        update.step()
        losses.append(loss.item())
    return losses


@functools.lru_cache(maxsize=1)
def in_pytorch(name):
    workload, model = workloads.WORKLOADS[name], workloads.build(name)
    rows = workload.batch_size if name in ("mlp", "cnn") else 2 if name in ("vit", "unet") else 4
    x, y = workload.inputs(rows), workload.labels(rows)
    # In float64, so that the oracle's own rounding does not count against burnish.
    exact = copy.deepcopy(model).double()
    torch.nn.functional.cross_entropy(exact(x.double() if x.is_floating_point() else x), y).backward()
    return SimpleNamespace(
        model=model,
        x=x,
        y=y,
        gradients=[(weight.detach().float().numpy(), weight.grad.numpy()) for weight in exact.parameters()],
        losses={optimizer: losses_in_pytorch(model, x, y, optimizer) for optimizer in RATES},
    )


@pytest.fixture(scope="module", params=CASES, ids=lambda case: f"{case[0]}-{'dynamo' if case[1] else 'torchscript'}")
def case(request, tmp_path_factory):
    name, dynamo = request.param
    folder, expected = tmp_path_factory.mktemp(name), in_pytorch(name)
    workloads.export(expected.model, expected.x, folder / "model.onnx", dynamo)
    np.savez(folder / "data.npz", x=expected.x.numpy(), y=expected.y.numpy())
    yield SimpleNamespace(
        name=name, folder=folder, model=folder / "model.onnx", data=folder / "data.npz", expected=expected
    )
    for file in folder.iterdir():
        file.unlink()


@pytest.mark.parametrize("optimizer", RATES)
def test_losses_follow_pytorch(case, optimizer, device):
    if device == "cuda" and not has_real_gpu() and case.name != "mlp":
        pytest.skip("the simulated GPU would take minutes")
    log = case.folder / "log"
    options = [f"--optimizer={optimizer}", f"--lr={RATES[optimizer]}", f"--steps={STEPS}", f"--log={log}"]
    options += [f"--batch-size={len(case.expected.x)}", "--loss=cross-entropy", "--no-shuffle", f"--device={device}"]
    burnish("train", case.model, "--data", case.data, "--out", case.folder / "tuned.onnx", *options)
    losses = [json.loads(line)["loss"] for line in log.read_text().splitlines()]
    np.testing.assert_allclose(losses, case.expected.losses[optimizer], rtol=1e-3)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_the_gpu_plan_has_no_cpu_fallback(case, gpu, precision):
    """At the benchmark's batch size. The simulator runs no kernel, but gives them to NVRTC with all the others."""
    workload, data = workloads.WORKLOADS[case.name], case.folder / "batch.npz"
    np.savez(data, x=workload.inputs(workload.batch_size).numpy(), y=workload.labels(workload.batch_size).numpy())
    options = [f"--batch-size={workload.batch_size}", "--loss=cross-entropy", "--steps=1", "--device=cuda"]
    command = [BURNISH, "train", case.model, "--data", data, "--out", os.devnull, f"--precision={precision}"]
    implementations = assert_no_cpu_fallback(*command, *options, computes=False)
    assert "maps" in implementations
    if case.name == "minilm":  # which has no convolution, so that is attention
        assert any("cudnn" in each for each in implementations) == (precision == "bf16")


def test_each_first_gradient_matches_pytorch(case):
    if case.name == "lstm":
        pytest.skip("the export reorders and joins an LSTM's weights, so they cannot be paired by value")
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(case.model).graph.initializer}
    # Exporters rename and transpose weights, so each is found by its values.
    expected = {}
    for weight, gradient in case.expected.gradients:
        forms = [(weight, gradient), (weight.T, gradient.T)]
        found = {name: slope for name, array in stored.items() for form, slope in forms if np.array_equal(array, form)}
        assert len(found) == 1
        expected |= found

    out = case.folder / "gradients.npz"
    burnish("grad", case.model, "--data", case.data, "--loss=cross-entropy", "--wrt", ",".join(expected), "--out", out)
    actual = np.load(out)
    total = np.linalg.norm([np.linalg.norm(gradient) for gradient in expected.values()])
    # An activation within rounding of a ReLU's corner can fall on its other side, which moves every gradient before
    # it. On mobilenet_v2 that puts PyTorch's own float32 gradients 1e-2 from its float64 ones.
    tolerance = 3e-2 if case.name in ("cnn", "resnet18", "mobilenet_v2", "unet") else 1e-5
    for name, gradient in expected.items():
        # The second term is for gradients that are zero but for rounding, such as an attention key's bias.
        scale = np.linalg.norm(gradient) + 1e-4 * total
        assert np.linalg.norm(actual[name] - gradient) <= tolerance * scale, name
