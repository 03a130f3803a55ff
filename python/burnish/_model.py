"""A loaded model, and its trainer."""

import contextlib
import dataclasses
import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from burnish import _core, _generation, _notebook, _options, _training
from burnish._arrays import to_arrays, to_read_only_arrays, to_tensors
from burnish._core import ExecutionOptions, Options
from burnish._datasets import Data, dataset, is_table
from burnish._errors import InputError
from burnish._generation import Generated, OnText, Prompt
from burnish._paths import Path, path_text
from burnish._results import QuantizeFigures, Score, TrainResult, figures_from, score_from
from burnish._training import OnStep


class Model:
    """An ONNX model and its weights, from `load`. Several threads may run it at once."""

    _core: _core.Model
    _execution: ExecutionOptions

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

    @property
    def task(self) -> str | None:
        """What the model was tuned for."""
        return self._core.task() or None

    def weights(self) -> dict[str, np.ndarray]:
        """Every stored tensor as it is now, read-only."""
        return to_read_only_arrays(self._core.weights())

    def set_weights(self, arrays: Mapping[str, Any]) -> None:
        """Replaces some weights, by name. Nothing changes unless each has its shape."""
        self._core.set_weights(to_tensors(arrays))

    def run(self, inputs: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Outputs by name, from NumPy or DLPack arrays by name."""
        results = self._core.run(to_tensors(inputs))
        return to_arrays(results, self.outputs if len(results) > 1 else results)

    def vjp(
        self, inputs: Mapping[str, Any], cotangents: Mapping[str, Any], wrt: str | Iterable[str]
    ) -> dict[str, np.ndarray]:
        """Reverse mode: from cotangents by output name, the gradients of the inputs and weights named in `wrt`."""
        names = [wrt] if isinstance(wrt, str) else list(wrt)
        return to_arrays(self._core.vjp(to_tensors(inputs), to_tensors(cotangents), names), names)

    def jvp(self, inputs: Mapping[str, Any], tangents: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Forward mode: from tangents by input or weight name, the tangents of all outputs."""
        return to_arrays(self._core.jvp(to_tensors(inputs), to_tensors(tangents)), self.outputs)

    def evaluate(self, data: Data, **options: Any) -> Score:
        """The loss and the task's metrics, with the options of `burnish eval`."""
        parsed = _options.parse("evaluate", options, self._execution)
        return score_from(_core.evaluate(self._core, dataset(data, parsed, self.inputs), parsed))

    def predict(self, data: Data, **options: Any) -> list[dict[str, Any]]:
        """An answer for each sample, as the lines of `burnish predict` and with its options."""
        parsed = _options.parse("predict", options, self._execution)
        answers: list[dict[str, Any]] = json.loads(
            _core.predict(self._core, dataset(data, parsed, self.inputs), parsed)
        )
        return answers

    def generate(self, prompt: Prompt, *, on_text: OnText | None = None, **options: Any) -> Generated:
        """A language model's answer to a text or a list of messages, with the options of `burnish generate`.

        `on_text` is given each piece as it comes, and ends the answer by returning False.
        """
        return _generation.generate(self._core, prompt, on_text, _options.parse("generate", options, self._execution))

    def train(
        self, data: Data | Iterable[Mapping[str, Any]], *, on_step: OnStep | None = None, **options: Any
    ) -> TrainResult:
        """Trains in place, on a data file, columns by name or an iterable of batches, with `burnish train`'s options.

        `on_step` is called after each update, and stops the run by returning False. `threads`, `device` and
        `precision` hold for this run alone. In an MPI job, rank 0 alone writes `out`, `log` and the like.
        """
        given = options.get("validate")
        validation = options.pop("validate") if isinstance(given, Mapping) or is_table(given) else None
        parsed = _options.parse("train", options, self._execution)
        with self._running_with(parsed.execution):
            return _training.train(self._core, data, validation, on_step, parsed)

    def quantize(self, data: Data | None = None, **options: Any) -> "Quantized":
        """A copy in 8 or 4 `bits`, with the options of `burnish quantize`. The data calibrates and scores it."""
        parsed = _options.parse("quantize", options, self._execution)
        samples = None if data is None else dataset(data, parsed, self.inputs)
        core, before, after = _core.quantize(self._core, samples, parsed)
        return Quantized(model=_model(core, self._execution), before=figures_from(before), after=figures_from(after))

    def trainer(self, **options: Any) -> "Trainer":
        """Takes the options of `burnish train` that concern a step. This model stays as it is."""
        trainer = Trainer.__new__(Trainer)
        trainer._execution, trainer._options = self._execution, _options.parse("trainer", options, self._execution)
        trainer._core = _core.trainer(self._core, trainer._options)
        return trainer

    @contextlib.contextmanager
    def _running_with(self, execution: ExecutionOptions) -> Iterator[None]:
        if all(
            getattr(execution, name) == getattr(self._execution, name) for name in ("threads", "device", "precision")
        ):
            yield
            return
        _warn_of_unused_precision(execution)
        self._core.set_execution(execution)
        try:
            yield
        finally:
            self._core.set_execution(self._execution)

    def save(self, path: Path) -> None:
        """Writes the file that was loaded, with the weights as they are now, atomically."""
        self._core.save(path_text(path))

    def save_adapter(self, path: Path) -> None:
        """Writes what the last training with `lora` learnt, alone: as safetensors, or to a folder as PEFT does."""
        self._core.save_adapter(path_text(path))

    def load_adapter(self, path: Path) -> None:
        """Makes this model what that training made of the same one."""
        self._core.load_adapter(path_text(path), _options.log_note)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Quantized:
    model: Model
    before: QuantizeFigures
    after: QuantizeFigures


class Trainer:
    """Training that takes one batch at a time, from `Model.trainer`. Threads may share one: its calls take turns."""

    _core: _core.Trainer
    _options: Options
    _execution: ExecutionOptions

    def __init__(self, *arguments: object, **options: object) -> None:
        raise TypeError("a Trainer comes from Model.trainer")

    @property
    def steps(self) -> int:
        """How many have been taken, those before `load_state` included."""
        return self._core.steps()

    def step(self, batch: Data) -> float:
        """One update from a batch with its target. Gives the loss from before it. A step that fails changes nothing."""
        return self._core.step(dataset(batch, self._options, ()))

    def snapshot(self) -> Model:
        """A model with the weights as they are now, which later steps leave alone."""
        return _model(self._core.snapshot(), self._execution)

    def save_state(self, path: Path) -> None:
        """Writes the weights that train and the optimizer's state, atomically."""
        self._core.save_state(path_text(path))

    def load_state(self, path: Path) -> None:
        """Goes on from such a file, with any data."""
        self._core.load_state(path_text(path))


def _model(core: _core.Model, execution: ExecutionOptions) -> Model:
    model = Model.__new__(Model)
    model._core, model._execution = core, execution
    return model


def _execution(threads: int | None, device: str, precision: str) -> ExecutionOptions:
    try:
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, not {threads}")
        return ExecutionOptions(threads or 0, device, precision)
    except TypeError:
        given = f"threads={threads!r}, device={device!r}, precision={precision!r}"
        raise InputError(f"{given}: give a whole number or None, and two names such as 'cpu' and 'fp32'") from None


def _warn_of_unused_precision(execution: ExecutionOptions) -> None:
    if not execution.is_precision_used():
        message = "%s would be no faster on this %s, so float32 is used"
        logging.getLogger("burnish").warning(message, execution.precision, execution.device)


def _fetch(name: str) -> str:
    progress = _notebook.Progress()

    # Running Python code also lets Ctrl-C through.
    def show(file: str, done: int, total: int) -> None:
        progress.show(done, total, f"{file}: {done / 1e6:.1f} MB", is_urgent=done == total)

    return _core.fetch(name, _options.log_note, show)


def load(
    path_or_bytes: Path | bytes, threads: int | None = None, device: str = "cpu", *, precision: str = "fp32"
) -> Model:
    """Loads an ONNX file or its folder, "hf:OWNER/NAME", or a serialised ModelProto. It uses every core by default."""
    execution = _execution(threads, device, precision)
    _warn_of_unused_precision(execution)
    if isinstance(path_or_bytes, bytes | bytearray | memoryview):
        return _model(_core.Model.load_bytes(bytes(path_or_bytes), execution), execution)
    if hasattr(path_or_bytes, "SerializeToString"):
        raise InputError("expected a path or bytes, not a message; pass its SerializeToString()")
    return _model(_core.Model.load_path(_fetch(path_text(path_or_bytes)), execution), execution)
