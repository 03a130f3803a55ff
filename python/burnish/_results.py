"""What a training run reports. The fields go by name, so that later releases can add to them."""

import dataclasses


@dataclasses.dataclass(frozen=True, kw_only=True)
class Step:
    step: int  # from 1
    loss: float  # before the update
    seconds: float
    epoch: int  # from 1
    samples: int
    lr: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Score:
    loss: float
    accuracy: float | None  # from 0 to 1, where the loss is about classes
    samples: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainResult:
    losses: list[float]  # of each step
    stopped: bool  # by `on_step`
    before: Score | None  # on the validation data
    after: Score | None
    best_epoch: int | None  # whose weights were kept, with early stopping
