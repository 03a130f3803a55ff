"""burnish behind ONNX's standard backend interface. This module can stand for its `Backend` class."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx.backend import base

import onnx
from burnish._containers import flatten, has_containers
from burnish._errors import InputError
from burnish._model import load

__all__ = ["Backend", "BackendRep", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class BackendRep(base.BackendRep):
    """A prepared model. A sequence is a list of arrays, and an optional with no element is None."""

    def __init__(self, model: onnx.ModelProto, threads: int | None, device: str = "cpu") -> None:
        graph = model.graph
        stored = {tensor.name for tensor in graph.initializer} | {item.values.name for item in graph.sparse_initializer}
        self._names = [port.name for port in graph.input if port.name not in stored]
        self._threads, self._device = threads, device
        self._model = model if has_containers(model) else load(model.SerializeToString(), threads, device)
        outputs = [port.name for port in graph.output] if self._model is model else self._model.outputs
        self._result = base.namedtupledict("Outputs", list(outputs))

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs by name or in order. The result can be indexed by position or by name."""
        if isinstance(inputs, np.ndarray):
            inputs = [inputs]
        if not isinstance(inputs, Mapping):
            if len(inputs) > len(self._names):
                raise InputError(f"{len(inputs)} inputs were given, but the model takes {self._names}")
            inputs = dict(zip(self._names, inputs, strict=False))
        if not isinstance(self._model, onnx.ModelProto):
            outputs = self._model.run(inputs)
            return self._result(*(outputs[name] for name in self._model.outputs))
        flat = flatten(self._model, inputs, self._threads)
        outputs = load(flat.model.SerializeToString(), self._threads, self._device).run(flat.inputs)

        def assemble(layout: str | list[str] | None) -> Any:
            if isinstance(layout, list):
                return [outputs[name] for name in layout]
            return None if layout is None else outputs[layout]

        return self._result(*map(assemble, flat.layouts))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        """True for "CPU", and for "CUDA" or "CUDA:N" if this machine has that GPU."""
        value = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [])
        graph = onnx.helper.make_graph([], "nothing", [value], [value])
        try:
            cls.prepare(onnx.helper.make_model(graph), device)
        except InputError:
            return False
        return True

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Of the further arguments, only `threads` is read."""
        name = device.lower()
        return BackendRep(model, kwargs.get("threads"), "cpu" if name.partition(":")[0] == "cpu" else name)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Sequence[Any],
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node on tensors, in the newest opset unless `opset_version` is given."""
        helper = onnx.helper
        names = [name for name in node.input if name]
        if len(inputs) != len(names):
            raise InputError(f"{len(inputs)} inputs were given, but the node takes {names}")
        arrays = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True)}
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        version = kwargs.get("opset_version", 1 if node.domain else onnx.defs.onnx_opset_version())
        graph = helper.make_graph([node], "node", ports, results)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, version)])
        return cls.prepare(model, device, **kwargs).run(arrays)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
