"""A training run."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from burnish import _core
from burnish._datasets import Batches, Data, dataset
from burnish._errors import InputError
from burnish._options import log_note
from burnish._results import Step, TrainResult, fields_of, score_from

OnStep = Callable[[Step], object]


def _source(data: Any, options: _core.Options, inputs: list[str]) -> _core.Dataset | Batches:
    is_list_of_rows = isinstance(data, list | tuple) and not all(isinstance(batch, Mapping) for batch in data)
    is_whole = is_list_of_rows or isinstance(data, str | bytes | os.PathLike | Mapping) or hasattr(data, "shape")
    return dataset(data, options, inputs) if is_whole or not isinstance(data, Iterable) else Batches(data, options)


def train(
    model: _core.Model,
    data: Data | Iterable[Mapping[str, Any]],
    validation: Data | None,
    on_step: OnStep | None,
    options: _core.Options,
) -> TrainResult:
    if on_step is not None and not callable(on_step):
        raise InputError(f"the option 'on_step' takes a function, not {on_step!r}")
    losses = []

    # Running Python code after each step also lets Ctrl-C through.
    def after_step(report: _core.StepReport) -> bool:
        step = Step(**fields_of(Step, report))
        losses.append(step.loss)
        verdict = None if on_step is None else on_step(step)
        return verdict is None or bool(verdict)

    options.send_steps(after_step)
    source = _source(data, options, model.input_names())
    held_out = None if validation is None else dataset(validation, options, ())
    if options.adapter:
        model.load_adapter(options.adapter, log_note)
    result = _core.train(model, source, held_out, options)
    return TrainResult(
        losses=losses,
        stopped=result.stopped,
        before=None if result.before is None else score_from(result.before),
        after=None if result.after is None else score_from(result.after),
        best_epoch=result.best_epoch,
    )
