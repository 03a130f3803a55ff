"""Short ways to write small models, and to run them here and in ONNX Runtime."""

import dataclasses

import burnish
import numpy as np
import onnxruntime

import onnx
from onnx import helper, numpy_helper

_rng = np.random.default_rng(3)


def floats(*shape):
    return _rng.standard_normal(shape).astype(np.float32)


def f32(values):
    return np.array(values, np.float32)


def i32(values):
    return np.array(values, np.int32)


def i64(values):
    return np.array(values, np.int64)


@dataclasses.dataclass
class Case:
    model: onnx.ModelProto
    inputs: dict[str, np.ndarray]

    def load(self, threads=1):
        return burnish.load(self.model.SerializeToString(), threads=threads)

    def run(self):
        return list(self.load().run(self.inputs).values())

    def gradients(self, threads=1):
        """Of the first output's sum, for each float input."""
        model = self.load(threads)
        name, output = next(iter(model.run(self.inputs).items()))
        wrt = [name for name, array in self.inputs.items() if array.dtype.kind == "f"]
        return list(model.vjp(self.inputs, {name: np.ones_like(output)}, wrt).values())

    def slope(self):
        """Of the first output, as the first input's elements all grow."""
        name, array = next(iter(self.inputs.items()))
        return next(iter(self.load().jvp(self.inputs, {name: np.ones_like(array)}).values()))

    def oracle(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        return onnxruntime.InferenceSession(self.model.SerializeToString(), options).run(None, self.inputs)


def check_slope(case, name=None):
    """Of the last float output, along one float input, against a difference in float32."""
    name = name or next(name for name, array in case.inputs.items() if array.dtype.kind == "f")
    model, x = case.load(), case.inputs[name]
    output = [key for key, array in model.run(case.inputs).items() if array.dtype.kind == "f"][-1]
    above, below = (model.run(case.inputs | {name: x * np.float32(1 + step)})[output] for step in (0.01, -0.01))
    expected = (above - below) / 0.02
    np.testing.assert_allclose(model.jvp(case.inputs, {name: x})[output], expected, atol=0.01 * np.abs(expected).max())


def node(operator, *inputs, opset=21, outputs=1, **attributes):
    """One node named 'it'. None is an omitted input; `outputs` is a count, or a flag for each that is wanted."""
    domain, _, name = operator.rpartition(".")
    names = ["" if array is None else f"in{i}" for i, array in enumerate(inputs)]
    arrays = {name: array for name, array in zip(names, inputs, strict=True) if name}
    wanted = [1] * outputs if isinstance(outputs, int) else outputs
    results = [f"out{i}" if flag else "" for i, flag in enumerate(wanted)]
    graph = helper.make_graph(
        [helper.make_node(name, names, results, "it", domain=domain, **attributes)],
        "case",
        [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for n, a in arrays.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results if name],
    )
    opsets = [helper.make_opsetid("", opset), *([helper.make_opsetid(domain, 1)] if domain else [])]
    return Case(helper.make_model(graph, opset_imports=opsets, ir_version=10), arrays)


def parse(text, weights=None, opset=21):
    """A model from a graph, and any functions of the domain `local`, in ONNX's text syntax."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]> model {text}')
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in (weights or {}).items())
    return model


def graph(text, opset=21, **inputs):
    return Case(parse(text, opset=opset), inputs)
