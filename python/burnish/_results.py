"""What training and scoring report. The fields go by name, so that later releases can add to them."""

import dataclasses
from typing import Any

from burnish import _core


@dataclasses.dataclass(frozen=True, kw_only=True)
class Step:
    step: int  # from 1
    loss: float  # before the update
    seconds: float
    epoch: int  # from 1
    samples: int
    lr: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClassScore:
    name: str
    samples: int  # that truly have it
    precision: float
    recall: float
    f1: float
    metrics: dict[str, float]  # the task's own figures for the class


@dataclasses.dataclass(frozen=True, kw_only=True)
class Score:
    loss: float
    accuracy: float | None  # from 0 to 1, where the task has that metric
    samples: int
    task: str
    metrics: dict[str, float]
    baseline: dict[str, float]  # what the trivial answer scores
    classes: list[ClassScore] = dataclasses.field(repr=False)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainResult:
    losses: list[float]  # of each step
    stopped: bool  # by `on_step`
    before: Score | None  # on the validation data
    after: Score | None
    best_epoch: int | None  # whose weights were kept, with early stopping


def fields_of(kind: type, result: object) -> dict[str, Any]:
    """The library's result, by the fields of one of the classes here."""
    return {field.name: getattr(result, field.name) for field in dataclasses.fields(kind)}


def score_from(score: _core.Score) -> Score:
    classes = [ClassScore(**fields_of(ClassScore, one)) for one in score.classes]
    return Score(**fields_of(Score, score) | {"classes": classes})
