"""The test cases that ship with the onnx package, and those of them that burnish does not pass."""

import fnmatch
import os
from pathlib import Path

from gradient_check import is_differentiable
from onnx.backend.test import loader

import onnx
from onnx import numpy_helper

# The GPU bundle brings its own copy, since the host's onnx may be of another version.
DATA = Path(os.environ.get("BURNISH_ONNX_TEST_DATA", Path(onnx.__file__).parent / "backend" / "test" / "data"))
KINDS = ("node", "simple", "pytorch-converted", "pytorch-operator")

_STRINGS = "tensors of strings are not supported"
_NUMPY_DRAWS = "it expects the very numbers that NumPy's generator drew"
_ROUNDING = "where the exact result is 0, it expects NumPy's rounding error of 1.9e-7 to within 1e-7"
_COMPARISON = "ONNX's runner cannot compare a sequence that holds a scalar"
KNOWN_FAILURES = {
    "test_ai_onnx_ml_label_encoder_*": _STRINGS,
    "test_equal_string*": _STRINGS,
    "test_regex_full_match_*": _STRINGS,
    "test_string_concat*": _STRINGS,
    "test_string_split_*": _STRINGS,
    "test_strnorm*": _STRINGS,
    "test_image_decoder_*": "ImageDecoder is not supported",
    "test_dft_inverse": _ROUNDING,
    "test_dft_inverse_opset19": _ROUNDING,
    "test_loop16_seq_none": _COMPARISON,
    "test_gradient_of_*": "the Gradient operator is not supported",
    "test_bernoulli*": _NUMPY_DRAWS,
    "test_training_dropout": _NUMPY_DRAWS,
    "test_training_dropout_default*": _NUMPY_DRAWS,
    "test_training_dropout_mask": _NUMPY_DRAWS,
}


def names(kind):
    return sorted(folder.name for folder in (DATA / kind).iterdir() if folder.is_dir())


def load_model_tests(kind):
    """The cases in DATA, in the form that ONNX's runner takes."""
    return loader.load_model_tests(str(DATA), kind) if kind in KINDS else []


def failure_reason(name):
    return next((why for pattern, why in KNOWN_FAILURES.items() if fnmatch.fnmatchcase(name, pattern)), None)


def load_model(name):
    return onnx.load(DATA / "node" / name / "model.onnx")


def load_inputs(name, model):
    readers = {
        "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    }
    inputs = {}
    for position, port in enumerate(model.graph.input):
        message, convert = readers[port.type.WhichOneof("value")]
        path = DATA / "node" / name / "test_data_set_0" / f"input_{position}.pb"
        inputs[port.name] = convert(message.FromString(path.read_bytes()))
    return inputs


def differentiable_names():
    """The node cases that run, whether or not the runner accepts their results, and have a derivative."""
    runnable = [name for name in names("node") if failure_reason(name) in (None, _ROUNDING, _COMPARISON)]
    # That one's only float input is an empty sequence.
    return [name for name in runnable if name != "test_loop13_seq" and is_differentiable(load_model(name))]
