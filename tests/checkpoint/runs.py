"""A small model and data set, for the tests of whole training runs."""

import numpy as np
from cli_support import save_model

SHAPES = {"filters": (4, 2, 3, 3), "bias": (4,), "w1": (12, 64), "b1": (12,), "w2": (12, 3)}
TRAIN = "train net.onnx --data data.npz"


def make_weights(seed=0, dtype=np.float32):
    rng = np.random.default_rng(seed)
    return {name: (0.3 * rng.standard_normal(shape)).astype(dtype) for name, shape in SHAPES.items()}


def save_net(path="net.onnx", weights=None, activation="Tanh", dropout=False, batch="N"):
    """Its filters and w1 are stored in other axis orders while they train."""
    weights = weights or make_weights()
    element = {"float32": "float", "float16": "float16"}[weights["w2"].dtype.name]
    drop = "r = Constant<value_float=0.25>() t = Constant<value=bool{1}>() d = Dropout(h, r, t)"
    graph = f"""({element}[{batch},2,4,4] x) => ({element}[{batch},3] logits) {{
        c = Conv<pads=[1,1,1,1]>(x, filters, bias)
        f = Flatten(c)
        a = Gemm<transB=1>(f, w1, b1)
        h = {activation}(a)
        {drop if dropout else "d = Identity(h)"}
        logits = MatMul(d, w2) }}"""
    save_model(path, graph, weights)


def save_data(path="data.npz", rows=50, seed=1):
    x = np.random.default_rng(seed).standard_normal((rows, 2, 4, 4)).astype(np.float32)
    np.savez(path, x=x, y=x[:, 0, 0, :3].argmax(1))
