"""Tables with categories, gaps and large numbers, and networks for them."""

import json

import numpy as np
import pandas as pd
from cli_support import save_model

import onnx


def save_mlp(inputs, outputs, path="m.onnx", width=16, seed=0):
    """As PyTorch starts one."""
    rng = np.random.default_rng(seed)
    shapes = {"w1": (width, inputs), "b1": (width,), "w2": (outputs, width), "b2": (outputs,)}
    fans = {"w1": inputs, "b1": inputs, "w2": width, "b2": width}
    weights = {name: np.float32(rng.uniform(-1, 1, shape) / fans[name] ** 0.5) for name, shape in shapes.items()}
    graph = f"""(float[N,{inputs}] x) => (float[N,{outputs}] out) {{
        a = Gemm<transB=1>(x, w1, b1) h = Relu(a) out = Gemm<transB=1>(h, w2, b2) }}"""
    save_model(path, graph, weights)


def customers(rows=300, seed=0):
    """One-hot, the features are 1 + 4 + 1 + 2 + 1 numbers, with the city's gaps as a category."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "income": rng.normal(50_000, 15_000, rows).round(2),
            "city": rng.choice(["Zürich", "Oslo", "São Paulo, SP"], rows),
            "age": rng.integers(18, 80, rows).astype(float),
            "plan": rng.choice(["basic", "plus"], rows),
            "z": rng.standard_normal(rows).round(3),
        }
    )
    merit = (frame.income - 50_000) / 15_000 + 2 * (frame.city == "Oslo") - (frame.plan == "plus") + frame.z / 2
    frame["label"] = np.where(merit > 0.2, "stays", "leaves")
    frame.loc[3::17, "age"] = np.nan
    frame.loc[5::29, "city"] = None
    return frame


def recipe_of(path):
    return json.loads({entry.key: entry.value for entry in onnx.load(path).metadata_props}["burnish.recipe"])
