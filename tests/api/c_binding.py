"""The C API through ctypes, with each function's types read from the header, as a binding generator would."""

import ctypes
import re
from pathlib import Path

import numpy as np
from toolchain import BUILD, ROOT

HEADER = ROOT / "include" / "burnish" / "c_api.h"
LIBRARY = BUILD / "lib" / "libburnish.so"
OK, FAILED, BAD_INPUT = 0, 1, 2

Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_void_p)
Batches = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
_TYPES = {"int": ctypes.c_int, "size_t": ctypes.c_size_t, "const char*": ctypes.c_char_p, "void": None}


def declarations():
    """{function: (result type, {parameter: type})}, without the functions' prefix."""
    found = re.findall(r"^BURNISH_API ([\w *]+) burnish_(\w+)\((.*?)\);", HEADER.read_text(), re.MULTILINE | re.DOTALL)
    return {
        name: (result, {key: kind for kind, key in re.findall(r"(\w[\w *]*) (\w+)(?:,|$)", parameters)})
        for result, name, parameters in found
    }


def _bound():
    library = ctypes.CDLL(str(LIBRARY))
    functions = {name: getattr(library, f"burnish_{name}") for name in declarations()}
    for name, (result, parameters) in declarations().items():
        functions[name].restype = _TYPES[result]
        functions[name].argtypes = [_TYPES.get(kind, ctypes.c_void_p) for kind in parameters.values()]
    return functions


FUNCTIONS = _bound()


class Failure(Exception):
    def __init__(self, status):
        super().__init__(f"status {status}: {FUNCTIONS['last_error']().decode(errors='replace')}")


def _as_argument(value):
    if isinstance(value, list):
        return (ctypes.c_char_p * (len(value) + 1))(*(text.encode() for text in value), None)
    if isinstance(value, np.ndarray):
        return value.ctypes.data
    return str(value).encode() if isinstance(value, str | Path) else value


def status_of(name, *arguments):
    return FUNCTIONS[name](*map(_as_argument, arguments))


def call(name, *arguments, gives=()):
    """`gives` has the types of the last parameters, through which the function answers."""
    results = [kind() for kind in gives]
    if status := status_of(name, *arguments, *map(ctypes.byref, results)):
        raise Failure(status)
    return [getattr(result, "value", result) for result in results]


def make(name, *arguments):
    return call(name, *arguments, gives=[ctypes.c_void_p])[0]


def set_array(arrays, name, array):
    shape = np.array(array.shape, np.int64)
    call("arrays_set", arrays, name, array.dtype.name, array.ndim, shape, np.array(array, order="C"), array.nbytes)


def arrays_of(**named):
    arrays = make("arrays_create")
    for name, array in named.items():
        set_array(arrays, name, array)
    return arrays


def described(arrays):
    """[(name, dtype, shape)], with None for a shape of unknown rank."""
    kinds = [ctypes.c_char_p, ctypes.c_char_p, ctypes.c_int, ctypes.POINTER(ctypes.c_int64)]
    count = call("arrays_count", arrays, gives=[ctypes.c_size_t])[0]
    answers = [call("arrays_describe", arrays, index, gives=kinds) for index in range(count)]
    return [
        (name.decode(), dtype.decode(), shape[:rank] if rank >= 0 else None) for name, dtype, rank, shape in answers
    ]


def contents(arrays, dtype=None):
    named = {name: np.empty(shape, dtype or own) for name, own, shape in described(arrays)}
    for name, array in named.items():
        call("arrays_read", arrays, name, array.dtype.name, array, array.nbytes)
    return named


def number(event, name):
    return call("event_number", event, name, gives=[ctypes.c_double])[0]


def text(event, name):
    return call("event_text", event, name, gives=[ctypes.c_char_p])[0].decode()


def train(model, data, options, listen=None, validation=None):
    """`listen` takes an event's kind and the event. ctypes would swallow what it raises, so that is raised here."""
    raised = []

    def forward(kind, event, _):
        try:
            return bool(listen(kind.decode(), event))
        except Exception as error:
            raised.append(error)
            return True

    call("model_train", model, data, validation, options, listen and Callback(forward), None)
    if raised:
        raise raised[0]
