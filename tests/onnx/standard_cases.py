"""The test cases that ship with the onnx package, and those of them that burnish does not pass."""

import fnmatch
import json
import os
from pathlib import Path

from gradient_check import is_differentiable
from onnx.backend.test.case.test_case import TestCase

import onnx
from onnx import numpy_helper

# The GPU bundle brings its own copy, since the host's onnx may be of another version.
DATA = Path(os.environ.get("BURNISH_ONNX_TEST_DATA", Path(onnx.__file__).parent / "backend" / "test" / "data"))
KINDS = ("node", "simple", "pytorch-converted", "pytorch-operator")

_CORRECTED = "onnx 1.24 corrects it to what burnish and ONNX Runtime give"
_NUMPY_DRAWS = "it expects the very numbers that NumPy's generator drew"
_ROUNDING = "where the exact result is 0, it expects NumPy's rounding error of 1.9e-7 to within 1e-7"
_COMPARISON = "ONNX's runner cannot compare a sequence that holds a scalar"
KNOWN_FAILURES = {
    "test_image_decoder_decode_jpeg2k_rgb": "JPEG 2000 is not supported",
    "test_maxunpool_export_with_output_shape": _CORRECTED,
    "test_resize_downsample_scales_*_align_corners": _CORRECTED,
    "test_dft_inverse": _ROUNDING,
    "test_dft_inverse_opset19": _ROUNDING,
    "test_loop16_seq_none": _COMPARISON,
    "test_gradient_of_*": "the Gradient operator is not supported",
    "test_bernoulli*": _NUMPY_DRAWS,
    "test_training_dropout": _NUMPY_DRAWS,
    "test_training_dropout_default*": _NUMPY_DRAWS,
    "test_training_dropout_mask": _NUMPY_DRAWS,
}
_SMALL = "it expects log(1 + x) for an x that is lost in the sum, with no absolute tolerance"
NEWEST_FAILURES = {
    "test_logsoftmax_small_log_probability_*": _SMALL,
    "test_sce_small_loss_*": _SMALL,
    "test_attention_4d_causal_fp16_expanded": "it expects float16 rounding after every step",
    "test_averagepool_3d_*_pad_is_1_ceil_mode_is_True": "ONNX Runtime and onnx 1.22 give what burnish does",
    "test_dequantizepacked_empty": "GGUF's blocks of 256 are not supported",
}


def names(kind):
    return sorted(folder.name for folder in (DATA / kind).iterdir() if folder.is_dir())


def load_model_tests(kind):
    """The cases in DATA, in the form that ONNX's runner takes. Newer releases' own loader ignores the folder."""

    def case(folder):
        settings = json.loads((folder / "data.json").read_text()) if (folder / "data.json").exists() else {}
        tolerances = settings.get("rtol", 1e-3), settings.get("atol", 1e-7)
        return TestCase(folder.name, folder.name, None, str(folder), None, None, kind, *tolerances)

    return [case(DATA / kind / name) for name in names(kind)] if kind in KINDS else []


def failure_reason(name):
    return next((why for pattern, why in KNOWN_FAILURES.items() if fnmatch.fnmatchcase(name, pattern)), None)


def load_model(name):
    return onnx.load(DATA / "node" / name / "model.onnx")


def has_strings(kind, name):
    graph = onnx.load(DATA / kind / name / "model.onnx").graph
    return any(port.type.tensor_type.elem_type == onnx.TensorProto.STRING for port in [*graph.input, *graph.output])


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
    runnable = [name for name in names("node") if failure_reason(name) in (None, _ROUNDING, _COMPARISON, _CORRECTED)]
    # That one's only float input is an empty sequence.
    return [name for name in runnable if name != "test_loop13_seq" and is_differentiable(load_model(name))]
