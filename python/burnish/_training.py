"""Training options as the command line spells them, and what a run reports."""

import contextlib
import dataclasses
import json
import logging
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TextIO

from burnish import _core
from burnish._arrays import to_tensors
from burnish._checkpoints import warm_start
from burnish._errors import InputError

Path = str | os.PathLike[str]
Data = Path | Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Step:
    step: int  # from 1
    loss: float  # before the update
    seconds: float


@dataclasses.dataclass(frozen=True)
class Score:
    loss: float
    accuracy: float | None  # from 0 to 1, where the loss is about classes
    samples: int


@dataclasses.dataclass(frozen=True)
class TrainResult:
    losses: list[float]  # of each step
    before: Score | None  # on the validation data
    after: Score | None
    best_epoch: int | None  # whose weights were kept, with early stopping


def _dataset(data: Data, options: _core.DatasetOptions) -> _core.Dataset:
    if isinstance(data, str | os.PathLike):
        return _core.Dataset.load(os.fspath(data), options)
    return _core.Dataset(to_tensors(data), options)


def _set(options: object, name: str, value: Any) -> None:
    given = value
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(getattr(options, name), list) and (isinstance(value, str) or not isinstance(value, Iterable)):
        value = value.split(",") if name in ("text_column", "augment") and isinstance(value, str) else [value]
    try:
        setattr(options, name, value)
    except TypeError:
        raise InputError(f"the option '{name}' cannot be {given!r}") from None


def _options(given: Mapping[str, Any]) -> tuple[_core.TrainOptions, _core.DatasetOptions]:
    training, reading = _core.TrainOptions(), _core.DatasetOptions()
    owners = {name: owner for owner in (training, reading) for name in dir(owner) if not name.startswith("_")}
    for name, value in given.items():
        if name == "no_shuffle":
            name, value = "shuffle", not value
        if name not in owners:
            raise InputError(f"train has no option '{name}'; besides its named arguments it takes {', '.join(owners)}")
        if name == "class_weights" and isinstance(value, str) and value == "balanced":
            training._balance_classes = True
        elif value is not None:
            _set(owners[name], name, value)
    return training, reading


def strategy_for(name: str | None, devices: str | Iterable[str] | None) -> _core.Strategy:
    return _core.Strategy.named(name or "", devices.split(",") if isinstance(devices, str) else list(devices or ()))


def _cut_back(log: TextIO, steps: int) -> None:
    """Keeps the whole lines about the steps that a resumed run has done."""
    log.seek(0)
    end = 0
    while (line := log.readline()).startswith('{"step"') and line.endswith("\n") and json.loads(line)["step"] <= steps:
        end = log.tell()
    log.truncate(end)
    log.seek(end)


def _log_note(text: str) -> None:
    is_warning = text.startswith("warning: ")
    logging.getLogger("burnish").log(logging.WARNING if is_warning else logging.INFO, text.removeprefix("warning: "))


def _score(score: _core.Score | None) -> Score | None:
    return None if score is None else Score(score.loss, score.accuracy, score.samples)


def train(
    model: _core.Model,
    model_path: str,
    data: Data,
    validate: Data | float | None,
    log: Path | None,
    on_step: Callable[[Step], bool | None] | None,
    strategy: _core.Strategy,
    options: dict[str, Any],
) -> TrainResult:
    source, entries = options.pop("init_from", None), options.pop("map", None)
    if entries and source is None:
        raise InputError("the option 'map' needs 'init_from'")
    settings, reading = _options(options)
    settings._strategy = strategy
    reading._model = model_path
    if isinstance(validate, int | float):
        settings._validation_share, validate = validate, None
    training, validation = _dataset(data, reading), None if validate is None else _dataset(validate, reading)
    losses: list[float] = []
    if log is not None:
        _core.require_writable(os.fspath(log))
    if source is not None:
        warm_start(model, source, entries, strategy)
    continues = settings.resume and log is not None and os.path.isfile(log)
    with contextlib.nullcontext() if log is None else open(log, "r+" if continues else "w", encoding="utf-8") as lines:
        # Running Python code after each step also lets Ctrl-C through.
        def after_step(report: _core.StepReport) -> bool:
            step = Step(report.step, report.loss, report.seconds)
            if lines is not None and continues and not losses:
                _cut_back(lines, step.step - 1)
            losses.append(step.loss)
            if lines is not None:
                print(json.dumps(dataclasses.asdict(step)), file=lines, flush=True)
            verdict = None if on_step is None else on_step(step)
            return verdict is None or bool(verdict)

        result = model.train(training, validation, settings, _log_note, after_step)
    return TrainResult(losses, _score(result.before), _score(result.after), result.best_epoch)
