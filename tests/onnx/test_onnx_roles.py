"""Only parameters train."""

import json
import tempfile
from pathlib import Path

import numpy as np
import programs
import pytest
import scipy.fft
import torch
import transformers
from making import f32, floats, parse
from test_onnx_batch_axes import Wrapped
from transformers.audio_utils import mel_filter_bank


def trained_shapes(path):
    weights = json.loads(programs.run(f"burnish inspect {path} --json").stdout)["weights"]
    return {weight["name"]: weight["shape"] for weight in weights if weight["trains"]}


def trains_in(body, **weights):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "m.onnx"
        path.write_bytes(parse(f"(float[N,M] x) => (float[N,K] y) {{ {body} }}", weights).SerializeToString())
        return set(trained_shapes(path))


def angles(positions, width):
    return np.arange(positions)[:, None] / 10000 ** (np.arange(0, width, 2) / width)


SPECTRUM = np.fft.rfft(np.eye(32) * np.hanning(32)).T
TABLES = {
    "cosines": np.cos(np.tile(angles(5, 8), 2)),
    "scaled sines": 1.2 * np.sin(angles(2048, 64).astype("f")),
    "positions after padding": np.vstack(
        [np.zeros((2, 16)), np.hstack([np.sin(angles(30, 16)), np.cos(angles(30, 16))])]
    ),
    "windowed Fourier basis": np.vstack([SPECTRUM.real, SPECTRUM.imag]),
    "cosine transform": scipy.fft.dct(np.eye(20), norm="ortho")[:, :13],
    "mel": mel_filter_bank(201, 80, 0, 8000, 16000, "slaney", "slaney"),
    "few mels": mel_filter_bank(65, 12, 0, 8000, 16000).T,
    "window": np.hanning(401)[None, :-1],
}
LEARNABLE = {
    "identity": np.eye(16),
    "ramp": np.arange(96).reshape(12, 8) / 9,
    "one sine": np.sin(np.arange(96).reshape(12, 8)),
    "ones": np.ones((8, 8)),
    "tuned positions": TABLES["positions after padding"] + floats(32, 16) / 30,
    "pruned": floats(40, 9) * (floats(40, 9) > 1),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("name", TABLES | LEARNABLE)
def test_tables_that_follow_a_formula_stay(name, dtype):
    table = (TABLES | LEARNABLE)[name].astype(dtype)
    assert trains_in("y = MatMul(x, w)", w=table) == ({"w"} if name in LEARNABLE else set())


def test_random_weights_of_any_small_shape_train():
    chance = np.random.default_rng(0)
    shapes = [[*chance.integers(1, 7, chance.integers(1, 5)), 2] for _ in range(2000)]
    weights = {f"w{i}": chance.normal(size=shape).astype(chance.choice(["f4", "f2"])) for i, shape in enumerate(shapes)}
    products = " ".join(f"p{name} = MatMul(x, {name})" for name in weights)
    assert trains_in(f"{products}  y = Sum({', '.join('p' + name for name in weights)})", **weights) == set(weights)


def test_the_scaling_of_an_input_stays_unless_it_is_the_model():
    scaling = {"s": floats(4), "t": floats(4)}
    assert trains_in("a = Mul(x, s)  b = Add(a, t)  y = MatMul(b, w)", w=floats(4, 2), **scaling) == {"w"}
    assert trains_in("a = Mul(x, s)  y = Add(a, t)", **scaling) == {"s", "t"}
    assert trains_in("a = MatMul(x, w)  b = Mul(a, s)  c = Add(b, t)  y = MatMul(c, w)", w=floats(4, 4), **scaling) == {
        "w",
        "s",
        "t",
    }


@pytest.mark.parametrize(
    "body",
    [
        "f = Cast<to = 1>(q)  c = Sub(f, z)  w = Mul(c, s)  p = MatMul(x, w)",
        "i = Cast<to = 7>(x)  g = Gather(q, i)  f = Cast<to = 1>(g)  rows = Gather(s, i)  p = Mul(f, rows)",
        "i = Cast<to = 3>(x)  m = MatMulInteger(i, q)  f = Cast<to = 1>(m)  p = Mul(f, s)",
    ],
)
def test_scales_of_a_written_out_dequantisation_stay(body):
    weights = {"q": np.ones((4, 4), np.int8), "z": f32([1, 2, 3, 4]), "s": floats(4), "b": floats(4)}
    assert trains_in(f"{body}  y = Add(p, b)", **weights) == {"b"}


class Mixed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("gains", torch.rand(6), persistent=False)
        self.token = torch.nn.Parameter(torch.rand(1, 1, 6))
        self.plain = torch.nn.Sequential(torch.nn.InstanceNorm1d(5), torch.nn.LayerNorm(6, elementwise_affine=False))
        self.fresh = torch.nn.LayerNorm(7)
        self.recurrent = torch.nn.GRU(6, 7, batch_first=True)

    def forward(self, x):
        x = torch.cat([self.token.expand(len(x), -1, -1), self.plain(x) * self.gains + torch.linspace(0, 2, 6)], 1)
        return self.fresh(self.recurrent(x)[0])


def llama():
    sizes = {"hidden_size": 16, "intermediate_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1}
    model = transformers.LlamaModel(transformers.LlamaConfig(**sizes, vocab_size=9, use_cache=False))
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter)  # exporters merge equal ones
    return Wrapped(model, lambda m, x, _: m(x, attention_mask=x)[0]), torch.ones(2, 5, dtype=torch.int64)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("make", [llama, lambda: (Mixed(), torch.rand(1, 5, 6))], ids=["llama", "mixed"])
def test_an_export_trains_what_pytorch_would(make, dynamo, tmp_path):
    module, x = make()
    torch.onnx.export(module.eval(), (x,), tmp_path / "m.onnx", dynamo=dynamo, opset_version=18)
    shapes = trained_shapes(tmp_path / "m.onnx")
    assert sum(map(np.prod, shapes.values())) == sum(parameter.numel() for parameter in module.parameters()), shapes
