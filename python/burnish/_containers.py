"""Sequences and optional values at a model's boundary.

The library runs them inside a graph, but takes and gives only tensors. So nodes are added that pack the inputs and
unpack the outputs.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import onnx
from burnish._model import load
from onnx import helper

# For an output: its tensor's name, the names of its elements, or None for an optional with no element.
Layout = str | list[str] | None


@dataclasses.dataclass
class Flattened:
    model: onnx.ModelProto
    inputs: dict[str, Any]
    layouts: list[Layout]


def has_containers(model: onnx.ModelProto) -> bool:
    ports = [*model.graph.input, *model.graph.output]
    return any(port.type.WhichOneof("value") in ("sequence_type", "optional_type") for port in ports)


def _content(declared: onnx.TypeProto) -> onnx.TypeProto:
    return declared.optional_type.elem_type if declared.HasField("optional_type") else declared


def _pack_inputs(graph: onnx.GraphProto, given: Mapping[str, Any]) -> dict[str, Any]:
    tensors, ports = dict(given), []
    for port in graph.input:
        content = _content(port.type)
        if port.type.HasField("optional_type") and given.get(port.name) is None:
            tensors.pop(port.name, None)
            graph.node.append(helper.make_node("Optional", [], [port.name], type=content))
        elif content.HasField("sequence_type") and port.name in given:
            elements = {f"{port.name}[{i}]": element for i, element in enumerate(tensors.pop(port.name))}
            tensors.update(elements)
            dtype = content.sequence_type.elem_type.tensor_type.elem_type
            ports += [helper.make_tensor_value_info(name, dtype, None) for name in elements]
            graph.node.append(helper.make_node("SequenceConstruct", list(elements), [port.name]))
        else:
            ports.append(helper.make_value_info(port.name, content))
    del graph.input[:]
    graph.input.extend(ports)
    return tensors


def _set_outputs(graph: onnx.GraphProto, names: list[str]) -> None:
    del graph.output[:]
    graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)


def flatten(original: onnx.ModelProto, given: Mapping[str, Any], threads: int | None = None) -> Flattened:
    """The same model over tensors alone, for these inputs. It runs the model to learn how many there are."""
    model = onnx.ModelProto()
    model.CopyFrom(original)
    graph = model.graph
    inputs = _pack_inputs(graph, given)

    def ask(operator: str, names: list[str]) -> dict[str, int]:
        questions = {name: f"{operator}({name})" for name in names}
        if not questions:
            return {}
        graph.node.extend(helper.make_node(operator, [name], [question]) for name, question in questions.items())
        _set_outputs(graph, list(questions.values()))
        answers = load(model.SerializeToString(), threads).run(inputs)
        return {name: int(answers[question]) for name, question in questions.items()}

    def element(sequence: str, position: int) -> str:
        name = f"SequenceAt({sequence}, {position})"
        graph.node.append(helper.make_node("Constant", [], [f"position of {name}"], value_int=position))
        graph.node.append(helper.make_node("SequenceAt", [sequence, f"position of {name}"], [name]))
        return name

    ports = original.graph.output
    present = ask("OptionalHasElement", [port.name for port in ports if port.type.HasField("optional_type")])
    filled = [port for port in ports if present.get(port.name, True)]
    lengths = ask("SequenceLength", [port.name for port in filled if _content(port.type).HasField("sequence_type")])
    layouts: dict[str, Layout] = {port.name: port.name for port in filled}
    layouts.update({name: [element(name, i) for i in range(length)] for name, length in lengths.items()})
    names = [name for layout in layouts.values() for name in ([layout] if isinstance(layout, str) else layout or [])]
    # If every output is empty, the last questions stay as the outputs.
    if names:
        _set_outputs(graph, names)
    return Flattened(model, inputs, [layouts.get(port.name) for port in ports])
