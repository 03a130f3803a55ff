"""A training run."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from burnish import _core, _notebook
from burnish._datasets import Batches, Data, dataset, is_table
from burnish._errors import InputError
from burnish._options import log_note
from burnish._results import Step, TrainResult, fields_of, score_from

OnStep = Callable[[Step], object]


def _source(data: Any, options: _core.Options, inputs: list[str]) -> _core.Dataset | Batches:
    is_list_of_rows = isinstance(data, list | tuple) and not all(isinstance(batch, Mapping) for batch in data)
    is_whole = (
        is_list_of_rows
        or is_table(data)
        or isinstance(data, str | bytes | os.PathLike | Mapping)
        or hasattr(data, "shape")
    )
    return dataset(data, options, inputs) if is_whole or not isinstance(data, Iterable) else Batches(data, options)


class _Watcher:
    """Keeps the losses, and shows a notebook how far the run has come."""

    def __init__(self, options: _core.Options) -> None:
        self.losses: list[float] = []
        self._progress = _notebook.Progress()
        self._total, self._step, self._epoch, self._validation = 0, 0, 0, ""
        options.send_plan(self._start)
        options.send_validations(self._add_validation)

    def _start(self, steps: int) -> None:
        self._total = steps

    def _add_validation(self, score: _core.Score) -> None:
        name = score.main_metric or "loss"
        self._validation = f", validation {name} {score.metrics.get(name, score.loss):.4g}"

    def add_step(self, step: Step) -> None:
        self.losses.append(step.loss)
        self._step, self._epoch = step.step, step.epoch
        self._show(self._total, is_urgent=False)

    def finish(self) -> None:
        if self.losses:
            self._show(self._step, is_urgent=True)

    def _show(self, total: int, is_urgent: bool) -> None:
        if self._progress.is_shown:
            recent = self.losses[-20:]
            text = f"epoch {self._epoch}, step {self._step:,}, loss {sum(recent) / len(recent):.4g}{self._validation}"
            self._progress.show(self._step, total, text, is_urgent=is_urgent)


def train(
    model: _core.Model,
    data: Data | Iterable[Mapping[str, Any]],
    validation: Data | None,
    on_step: OnStep | None,
    options: _core.Options,
) -> TrainResult:
    if on_step is not None and not callable(on_step):
        raise InputError(f"the option 'on_step' takes a function, not {on_step!r}")
    watcher = _Watcher(options)

    # Running Python code after each step also lets Ctrl-C through.
    def after_step(report: _core.StepReport) -> bool:
        step = Step(**fields_of(Step, report))
        watcher.add_step(step)
        verdict = None if on_step is None else on_step(step)
        return verdict is None or bool(verdict)

    options.send_steps(after_step)
    source = _source(data, options, model.input_names())
    held_out = None if validation is None else dataset(validation, options, ())
    if options.adapter:
        model.load_adapter(options.adapter, log_note)
    result = _core.train(model, source, held_out, options)
    watcher.finish()
    return TrainResult(
        losses=watcher.losses,
        stopped=result.stopped,
        before=None if result.before is None else score_from(result.before),
        after=None if result.after is None else score_from(result.after),
        best_epoch=result.best_epoch,
    )
