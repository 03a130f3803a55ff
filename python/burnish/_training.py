"""A training run: what `burnish train` does around the library's loop."""

import contextlib
import logging
import numbers
import os
from collections.abc import Callable, Mapping
from typing import Any

from burnish import _core, _options
from burnish._arrays import to_tensors
from burnish._checkpoints import warm_start
from burnish._errors import InputError
from burnish._paths import Path, path_text, require_output
from burnish._results import Score, Step, TrainResult
from burnish._step_log import StepLog

Data = Path | Mapping[str, Any]
OnStep = Callable[[Step], object]


def _dataset(data: Data, options: _core.DatasetOptions) -> _core.Dataset:
    if isinstance(data, str | os.PathLike):
        return _core.Dataset.load(path_text(data), options)
    return _core.Dataset(to_tensors(data), options)


def _strategy(options: Mapping[str, Any]) -> _core.Strategy:
    name, devices = options.get("strategy", ""), options.get("devices", ())
    try:
        return _core.Strategy.named(name, devices.split(",") if isinstance(devices, str) else list(devices))
    except TypeError:
        raise InputError(f"the strategy and its devices are names, not {name!r} and {devices!r}") from None


def _outputs(options: Mapping[str, Any]) -> dict[str, str]:
    """The paths to write, by their options."""
    paths = {name: path_text(options[name]) for name in ("out", "save_adapter", "log", "report") if name in options}
    if paths.get("out", "").endswith(".safetensors"):
        paths["adapter_out"] = paths.pop("out")
    for name in paths.keys() & {"save_adapter", "adapter_out"}:
        if not options.get("lora"):
            raise InputError(f"{paths[name]}: only a run with LoRA has an adapter to write; give `lora`")
    return paths


def _require_outputs(outputs: Mapping[str, str], model_path: str, data: Data, options: Mapping[str, Any]) -> None:
    for name, path in outputs.items():
        others = [data, *map(options.get, ("validate", "tokenizer", "loss_model"))]
        others += [other for option, other in outputs.items() if option != name]
        # Weights may replace those that the run starts from, as they are written only once it has succeeded.
        if name != "out":
            others.append(model_path)
        if name in ("log", "report"):
            others += map(options.get, ("adapter", "init_from"))
        require_output(path, others)


def _log_note(text: str) -> None:
    is_warning = text.startswith("warning: ")
    logging.getLogger("burnish").log(logging.WARNING if is_warning else logging.INFO, text.removeprefix("warning: "))


def _score(score: _core.Score | None) -> Score | None:
    return None if score is None else Score(loss=score.loss, accuracy=score.accuracy, samples=score.samples)


class _Watcher:
    """Keeps each step's loss, and passes the step on to the log and the caller."""

    def __init__(self, log_path: str | None, on_step: OnStep | None) -> None:
        if on_step is not None and not callable(on_step):
            raise InputError(f"the option 'on_step' takes a function, not {on_step!r}")
        self.losses: list[float] = []
        self._log_path, self._on_step = log_path, on_step
        self._log: StepLog | None = None

    def start(self, plan: _core.TrainPlan) -> None:
        if self._log_path is not None:
            self._log = StepLog(self._log_path, plan.steps_done)

    # Running Python code after each step also lets Ctrl-C through.
    def after_step(self, report: _core.StepReport) -> bool:
        step = Step(**{name: getattr(report, name) for name in Step.__dataclass_fields__})
        self.losses.append(step.loss)
        if self._log is not None:
            self._log.add(step)
        verdict = None if self._on_step is None else self._on_step(step)
        return verdict is None or bool(verdict)

    def close(self) -> None:
        if self._log is not None:
            self._log.close()


def _datasets(
    data: Data, validate: Any, settings: _core.TrainOptions, reading: _core.DatasetOptions
) -> tuple[_core.Dataset, _core.Dataset | None]:
    if isinstance(validate, numbers.Real):
        settings._validation_share, validate = float(validate), None
    return _dataset(data, reading), None if validate is None else _dataset(validate, reading)


def _start_from_files(model: _core.Model, options: Mapping[str, Any], strategy: _core.Strategy) -> None:
    if options.get("map") and "init_from" not in options:
        raise InputError("the option 'map' needs 'init_from'")
    if "adapter" in options:
        model.load_adapter(path_text(options["adapter"]))
    if "init_from" in options:
        warm_start(model, options["init_from"], options.get("map"), strategy)


def train(
    model: _core.Model, model_path: str, data: Data, on_step: OnStep | None, options: Mapping[str, Any]
) -> TrainResult:
    settings, reading = _options.for_library(options)
    settings._strategy, reading._model = _strategy(options), model_path
    outputs = _outputs(options)
    if settings._strategy.rank != 0:
        outputs = {}
    _require_outputs(outputs, model_path, data, options)
    training, validation = _datasets(data, options.get("validate"), settings, reading)

    watcher = _Watcher(outputs.get("log"), on_step)
    settings._on_note, settings._on_start, settings._on_step = _log_note, watcher.start, watcher.after_step
    page = _core.Report(model_path or "a model", "arrays" if isinstance(data, Mapping) else path_text(data))
    if "report" in outputs:
        page.listen(settings)
    _start_from_files(model, options, settings._strategy)
    with contextlib.closing(watcher):
        result = model.train(training, validation, settings)

    if "out" in outputs:
        model.save(outputs["out"])
    for name in outputs.keys() & {"save_adapter", "adapter_out"}:
        model.save_adapter(outputs[name])
    if "report" in outputs:
        page.save(outputs["report"], result)
    return TrainResult(
        losses=watcher.losses,
        stopped=result.stopped,
        before=_score(result.before),
        after=_score(result.after),
        best_epoch=result.best_epoch,
    )
