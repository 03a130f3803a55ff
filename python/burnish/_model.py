"""A loaded model."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from burnish import _core, _training
from burnish._arrays import to_arrays, to_tensors
from burnish._errors import InputError
from burnish._training import Data, Path, Step, TrainResult


class Model:
    """An ONNX model and its weights, from `load`. Several threads may run it at once."""

    def __init__(self, core: _core.Model, path: str = "") -> None:
        self._core = core
        self._path = path  # a tokenizer and a preprocessor's settings may lie beside it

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
        tensors = self._core.weights()
        arrays = to_arrays(tensors, tensors)
        for array in arrays.values():
            array.flags.writeable = False
        return arrays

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

    def train(
        self,
        data: Data,
        *,
        validate: Data | float | None = None,
        out: Path | None = None,
        log: Path | None = None,
        save_adapter: Path | None = None,
        on_step: Callable[[Step], bool | None] | None = None,
        strategy: str | None = None,
        devices: str | Iterable[str] | None = None,
        **options: Any,
    ) -> TrainResult:
        """Trains in place, on a data file or arrays by name, with the options of `burnish train`.

        `on_step` is called after each update, and stops the run by returning False. In an MPI job, rank 0 alone
        writes `out`, `log` and `save_adapter`.
        """
        if out is not None and os.fspath(out).endswith(".safetensors"):
            out, save_adapter = None, out
        if save_adapter is not None and not options.get("lora"):
            raise InputError(f"{os.fspath(save_adapter)}: only a run with LoRA has an adapter to write; give `lora`")
        replicas = _training.strategy_for(strategy, devices)
        if replicas.rank != 0:
            out = log = save_adapter = None
        for path in (out, save_adapter):
            if path is not None:
                _core.require_writable(os.fspath(path))
        result = _training.train(self._core, self._path, data, validate, log, on_step, replicas, options)
        if out is not None:
            self.save(out)
        if save_adapter is not None:
            self.save_adapter(save_adapter)
        return result

    def save(self, path: Path) -> None:
        """Writes the file that was loaded, with the weights as they are now, atomically."""
        self._core.save(os.fspath(path))

    def save_adapter(self, path: Path) -> None:
        """Writes what the last training with `lora` learnt, alone, as a safetensors file."""
        self._core.save_adapter(os.fspath(path))

    def load_adapter(self, path: Path) -> None:
        """Makes this model what that training made of the same one."""
        self._core.load_adapter(os.fspath(path))


def load(
    path_or_bytes: Path | bytes, threads: int | None = None, device: str = "cpu", precision: str = "fp32"
) -> Model:
    """Loads an ONNX file, or a serialised ModelProto. With no `threads`, it uses every core that it may."""
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    if isinstance(path_or_bytes, bytes | bytearray | memoryview):
        return Model(_core.Model.load_bytes(bytes(path_or_bytes), threads or 0, device, precision))
    path = os.fspath(path_or_bytes)
    return Model(_core.Model.load_path(path, threads or 0, device, precision), path)
