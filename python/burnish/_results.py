"""What training and scoring report. The fields go by name, so that later releases can add to them."""

import dataclasses
from typing import Any

from burnish import _core, _notebook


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

    def _repr_html_(self) -> str:
        rows = [(name, value, self.baseline.get(name)) for name, value in self._figures().items()]
        page = _notebook.table(["", "score", "trivial answer"], rows, f"{self.task}, {self.samples:,} samples")
        hardest = sorted((one for one in self.classes if one.samples), key=lambda one: one.f1)[:5]
        classes = [(one.name, one.samples, one.precision, one.recall, one.f1) for one in hardest]
        header = ["hardest classes", "samples", "precision", "recall", "F1"]
        return page + (_notebook.table(header, classes) if classes else "")

    def _figures(self) -> dict[str, float]:
        return self.metrics | {"loss": self.loss}


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainResult:
    losses: list[float] = dataclasses.field(repr=False)  # of each step
    stopped: bool  # by `on_step`
    before: Score | None  # on the validation data
    after: Score | None
    best_epoch: int | None  # whose weights were kept, with early stopping

    def _repr_html_(self) -> str:
        page = _notebook.curve(self.losses) or f"<p>Steps taken: {len(self.losses)}</p>"
        if self.after is None:
            return page
        before = self.before._figures() if self.before else {}
        rows = [(name, before.get(name), value) for name, value in self.after._figures().items()]
        after = "after" if self.best_epoch is None else f"after epoch {self.best_epoch}, the best"
        return page + _notebook.table(["validation", "before", after], rows)


@dataclasses.dataclass(frozen=True, kw_only=True)
class QuantizeFigures:
    weight_bytes: int
    score: Score | None  # on the data, if it has labels
    seconds: float | None  # for one sample


def fields_of(kind: type, result: object) -> dict[str, Any]:
    """The library's result, by the fields of one of the classes here."""
    return {field.name: getattr(result, field.name) for field in dataclasses.fields(kind)}


def score_from(score: _core.Score) -> Score:
    classes = [ClassScore(**fields_of(ClassScore, one)) for one in score.classes]
    return Score(**fields_of(Score, score) | {"classes": classes})


def figures_from(figures: _core.QuantizeFigures) -> QuantizeFigures:
    score = score_from(figures.score) if figures.score else None
    return QuantizeFigures(**fields_of(QuantizeFigures, figures) | {"score": score})
