"""Arrays to and from the library's tensors."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from burnish._core import Tensor
from burnish._errors import Error, InputError

# NumPy lacks these, and DLPack cannot carry ml_dtypes' versions. In the library each takes a whole byte.
_NARROW_INTEGERS = {"int4": np.int8, "int2": np.int8, "uint4": np.uint8, "uint2": np.uint8}

# A tiny model takes less time than the checks that other types need.
_COMMON_NAMES = frozenset({"float32", "float64", "float16", "int64", "int32", "int8", "uint8", "bool"})
_COMMON_DTYPES = frozenset(map(np.dtype, _COMMON_NAMES))


def _is_narrow_float(name: str) -> bool:
    return name.startswith(("bfloat", "float8_", "float6_", "float4_"))


def _encoded(element: Any) -> bytes:
    if not isinstance(element, str | bytes):
        raise InputError(f"it holds a Python {type(element).__name__}, but an array of objects must hold only strings")
    return element.encode(errors="surrogateescape") if isinstance(element, str) else element


def _to_tensor(value: Any) -> Tensor:
    if type(value) is np.ndarray and value.dtype in _COMMON_DTYPES and value.flags.carray:
        return Tensor.from_array(value, "")
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
        return Tensor.from_array(value, "")
    if type(value) is not np.ndarray and np.ma.is_masked(value):
        raise InputError("some of its elements are masked; fill them in")
    array = np.asarray(value)
    name = array.dtype.name
    if name in _NARROW_INTEGERS:
        return Tensor.from_array(array.astype(_NARROW_INTEGERS[name]), name)
    if _is_narrow_float(name):
        return Tensor.from_array(array.view(f"u{array.itemsize}"), name)
    if array.dtype.kind in "OSUT":
        return Tensor.from_strings(array.shape, [_encoded(element) for element in array.ravel().tolist()])
    if array.dtype.kind not in "biufc":
        raise InputError(f"it holds {array.dtype}, not numbers or strings")
    # DLPack has no byte order, and counts strides in whole elements.
    if not (array.dtype.isnative and array.flags.aligned) or any(step % array.itemsize for step in array.strides):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    return Tensor.from_array(array, "")


def to_tensors(arrays: Mapping[str, Any]) -> dict[str, Tensor]:
    """Shares the memory of those that are dense and in row-major order."""
    if type(arrays) is not dict and not isinstance(arrays, Mapping):
        raise InputError(f"expected a dict of arrays by name, not {type(arrays).__name__}")
    tensors = {}
    for name, value in arrays.items():
        if not isinstance(name, str):
            raise InputError(f"expected a dict of arrays by name, but it has the key {name!r}")
        try:
            tensors[name] = _to_tensor(value)
        except ValueError as error:
            raise InputError(f"'{name}': {error}") from None
        except TypeError:
            raise InputError(
                f"'{name}': this {type(value).__name__} cannot be read as an array in host memory; "
                "move it to the CPU, and detach it if it records gradients"
            ) from None
    return tensors


def _to_numpy(tensor: Tensor) -> np.ndarray:
    name = tensor.dtype
    if name in _COMMON_NAMES:
        return tensor.to_numpy()
    if name == "string":
        texts = [element.decode(errors="surrogateescape") for element in tensor.to_strings()]
        return np.array(texts, object).reshape(tensor.shape)
    array = tensor.to_numpy()
    if name not in _NARROW_INTEGERS and not _is_narrow_float(name):
        return array
    try:
        import ml_dtypes
    except ImportError:
        raise Error(f"NumPy has no {name}; install the ml_dtypes package") from None
    if name in _NARROW_INTEGERS:
        return array.view(_NARROW_INTEGERS[name]).astype(getattr(ml_dtypes, name))
    return array.view(getattr(ml_dtypes, name))


def to_arrays(tensors: Mapping[str, Tensor], order: Iterable[str]) -> dict[str, np.ndarray]:
    return {name: _to_numpy(tensors[name]) for name in order}


def to_read_only_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    """For tensors whose memory the library goes on using."""
    arrays = to_arrays(tensors, tensors)
    for array in arrays.values():
        array.flags.writeable = False
    return arrays
