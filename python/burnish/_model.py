"""A loaded model."""

import contextlib
import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from burnish import _core, _options, _training
from burnish._arrays import to_arrays, to_read_only_arrays, to_tensors
from burnish._errors import InputError
from burnish._paths import Path, path_text
from burnish._results import TrainResult
from burnish._training import Data, OnStep


class Model:
    """An ONNX model and its weights, from `load`. Several threads may run it at once."""

    _core: _core.Model
    _path: str  # a tokenizer and a preprocessor's settings may lie beside it
    _execution: dict[str, Any]  # the arguments of `load`

    def __init__(self, *arguments: object, **options: object) -> None:
        raise TypeError("a Model comes from burnish.load")

    @property
    def inputs(self) -> list[str]:
        """The inputs' names, in the file's order."""
        return self._core.input_names()

    @property
    def outputs(self) -> list[str]:
        """The outputs' names, in the file's order."""
        return self._core.output_names()

    @property
    def trainable(self) -> list[str]:
        """The names of the weights that `train` changes unless told otherwise."""
        return self._core.trainable_names()

    @property
    def classes(self) -> list[str]:
        """The names of the classes, if the file has them."""
        return self._core.class_names()

    def weights(self) -> dict[str, np.ndarray]:
        """Every stored tensor as it is now, read-only."""
        return to_read_only_arrays(self._core.weights())

    def run(self, inputs: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Outputs by name, from NumPy or DLPack arrays by name."""
        return to_arrays(self._core.run(to_tensors(inputs)), self.outputs)

    def vjp(
        self, inputs: Mapping[str, Any], cotangents: Mapping[str, Any], wrt: str | Iterable[str]
    ) -> dict[str, np.ndarray]:
        """Reverse mode: from cotangents by output name, the gradients of the inputs and weights named in `wrt`."""
        names = [wrt] if isinstance(wrt, str) else list(wrt)
        return to_arrays(self._core.vjp(to_tensors(inputs), to_tensors(cotangents), names), names)

    def jvp(self, inputs: Mapping[str, Any], tangents: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Forward mode: from tangents by input or weight name, the tangents of all outputs."""
        return to_arrays(self._core.jvp(to_tensors(inputs), to_tensors(tangents)), self.outputs)

    def train(self, data: Data, *, on_step: OnStep | None = None, **options: Any) -> TrainResult:
        """Trains in place, on a data file or arrays by name, with the options of `burnish train`.

        `on_step` is called after each update, and stops the run by returning False. `threads`, `device` and
        `precision` hold for this run alone. In an MPI job, rank 0 alone writes `out`, `log` and the like.
        """
        options = _options.completed(options)
        with self._running_with({name: options[name] for name in self._execution.keys() & options.keys()}):
            return _training.train(self._core, self._path, data, on_step, options)

    @contextlib.contextmanager
    def _running_with(self, changes: Mapping[str, Any]) -> Iterator[None]:
        if not changes:
            yield
            return
        self._core.set_execution(_checked_execution(**{**self._execution, **changes}))
        try:
            yield
        finally:
            self._core.set_execution(_execution(**self._execution))

    def save(self, path: Path) -> None:
        """Writes the file that was loaded, with the weights as they are now, atomically."""
        self._core.save(path_text(path))

    def save_adapter(self, path: Path) -> None:
        """Writes what the last training with `lora` learnt, alone, as a safetensors file."""
        self._core.save_adapter(path_text(path))

    def load_adapter(self, path: Path) -> None:
        """Makes this model what that training made of the same one."""
        self._core.load_adapter(path_text(path))


def _execution(threads: int | None, device: str, precision: str) -> _core.ExecutionOptions:
    try:
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, not {threads}")
        return _core.ExecutionOptions(threads or 0, device, precision)
    except TypeError:
        given = f"threads={threads!r}, device={device!r}, precision={precision!r}"
        raise InputError(f"{given}: give a whole number or None, and two names such as 'cpu' and 'fp32'") from None


def _checked_execution(threads: int | None, device: str, precision: str) -> _core.ExecutionOptions:
    options = _execution(threads, device, precision)
    if not options.is_precision_used():
        logging.getLogger("burnish").warning("%s would be no faster on this %s, so float32 is used", precision, device)
    return options


def load(
    path_or_bytes: Path | bytes, threads: int | None = None, device: str = "cpu", *, precision: str = "fp32"
) -> Model:
    """Loads an ONNX file, or a serialised ModelProto. With no `threads`, it uses every core that it may."""
    options = _checked_execution(threads, device, precision)
    model = Model.__new__(Model)
    model._execution = {"threads": threads, "device": device, "precision": precision}
    if isinstance(path_or_bytes, bytes | bytearray | memoryview):
        model._path, model._core = "", _core.Model.load_bytes(bytes(path_or_bytes), options)
    elif hasattr(path_or_bytes, "SerializeToString"):
        raise InputError("expected a path or bytes, not a message; pass its SerializeToString()")
    else:
        model._path = path_text(path_or_bytes)
        model._core = _core.Model.load_path(model._path, options)
    return model
