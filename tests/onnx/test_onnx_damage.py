"""A damaged model runs or raises burnish.Error. It never crashes."""

import contextlib
import random

import burnish
import numpy as np
import pytest
import standard_cases
import test_onnx_classical
import test_onnx_quantised
import test_onnx_strings
from burnish._containers import has_containers
from gradient_check import walk
from oracle_cases import CASES, NEWER_CASES

import onnx

# Small, or too large to allocate: what lies between would only be slow.
NUMBERS = [0, 1, -1, 2, 3, -2, 5, 2**62, -(2**63), 2**63 - 1]
FLOATS = [0.0, -1.0, 2.5, 1e30, np.inf, np.nan]


def damage_node(model, inputs, chance):
    node = chance.choice([node for graph in walk(model.graph) for node in graph.node])
    names = chance.choice([node.input, node.output])
    if node.attribute and chance.random() < 0.8:
        attribute = chance.choice(node.attribute)
        attribute.i, attribute.f = chance.choice(NUMBERS), chance.choice(FLOATS)
        if chance.random() < 0.2:
            attribute.name += "?"
        elif attribute.ints:
            place = chance.randrange(len(attribute.ints))
            attribute.ints[place : place + 1] = chance.choices(NUMBERS, k=chance.choice([0, 1, 1, 2]))
    elif names:
        place = chance.randrange(len(names))
        names[place : place + 1] = chance.choice([[], [""], ["", names[place]], [chance.choice(names)]])


def damage_shape(model, inputs, chance):
    name = chance.choice(list(inputs))
    shape = list(inputs[name].shape)
    place = chance.randint(0, len(shape))
    shape[place : place + chance.choice([0, 1, 1, 9])] = chance.choice([[], [0], [1], [2], [5]])
    inputs[name] = np.resize(inputs[name], shape)


def damage_values(model, inputs, chance):
    name = chance.choice(list(inputs))
    array = inputs[name].copy()
    with np.errstate(all="ignore"):
        if array.dtype == object:
            array = chance.choice(
                [np.zeros(array.shape, np.int64), np.full(array.shape, chance.choice([b"", b"\xff"]), object)]
            )
        elif chance.random() < 0.05:
            array = array.astype(np.float32).astype(str).astype(object)
        elif chance.random() < 0.3:
            array = array.astype(chance.choice([np.int64, np.uint8, np.float32, np.complex64, bool]))
        elif array.size:
            number = np.array(chance.choice(FLOATS if array.dtype.kind == "f" else NUMBERS))
            array.flat[chance.randrange(array.size)] = number.astype(array.dtype)
    inputs[name] = array


def run_damaged(original, arrays, seed):
    chance = random.Random(seed)
    model = onnx.ModelProto.FromString(original.SerializeToString())
    inputs = {name: np.asarray(array) for name, array in arrays.items()}
    for damage in chance.choices([damage_node, damage_shape, damage_values], k=chance.choice([1, 1, 2])):
        damage(model, inputs, chance)
    # The declared types would stop most of these at the door.
    for port in model.graph.input:
        dtype = onnx.helper.np_dtype_to_tensor_dtype(inputs[port.name].dtype)
        port.type.CopyFrom(onnx.helper.make_tensor_type_proto(dtype, None))
    with contextlib.suppress(burnish.Error):
        return burnish.load(model.SerializeToString(), threads=1).run(inputs)
    return None


def subjects(stride):
    more = test_onnx_strings.CASES + test_onnx_quantised.WHOLE + test_onnx_quantised.INEXACT
    more += test_onnx_classical.BY_HAND + test_onnx_classical.SMOOTH
    yield from ((name, case.model, case.inputs) for name, case in [*(CASES | NEWER_CASES).items(), *enumerate(more)])
    for name in standard_cases.names("node")[::stride]:
        model = standard_cases.load_model(name)
        if model.graph.input and not has_containers(model) and not standard_cases.failure_reason(name):
            yield name, model, standard_cases.load_inputs(name, model)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
def test_damaged_nodes_and_inputs():
    results = [run_damaged(model, inputs, f"{name} {i}") for name, model, inputs in subjects(5) for i in range(8)]
    refused = results.count(None) / len(results)
    assert 0.2 < refused < 0.9, "the damage should reach both the checks and the kernels"


def test_damaged_bytes():
    whole = CASES["control_flow-6-Scan"].model.SerializeToString()
    chance, refused = random.Random(0), 0
    for place in range(len(whole)):
        try:
            burnish.load(whole[:place] + bytes([chance.randrange(256)]) + whole[place + 1 :])
        except burnish.InputError:
            refused += 1
    assert 0 < refused < len(whole)
