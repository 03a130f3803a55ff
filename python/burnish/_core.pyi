from collections.abc import Callable, Mapping, Sequence

import numpy as np

version: str

class Tensor:
    @staticmethod
    def from_array(array: object, dtype_name: str, /) -> Tensor: ...
    def to_numpy(self) -> np.ndarray: ...
    @property
    def dtype(self) -> str: ...

class DatasetOptions:
    _model: str

class Dataset:
    def __init__(self, arrays: Mapping[str, Tensor], options: DatasetOptions, /) -> None: ...
    @staticmethod
    def load(path: str, options: DatasetOptions, /) -> Dataset: ...

def cpu_fallbacks() -> list[str]: ...
def require_writable(path: str, /) -> None: ...

class Score:
    loss: float
    accuracy: float | None
    samples: int

class StepReport:
    step: int
    loss: float
    seconds: float

class TrainResult:
    before: Score | None
    after: Score | None
    best_epoch: int | None

class TrainOptions:
    _validation_share: float
    _balance_classes: bool

class Model:
    @staticmethod
    def load_path(path: str, threads: int, device: str, precision: str, /) -> Model: ...
    @staticmethod
    def load_bytes(contents: bytes, threads: int, device: str, precision: str, /) -> Model: ...
    def input_names(self) -> list[str]: ...
    def output_names(self) -> list[str]: ...
    def trainable_names(self) -> list[str]: ...
    def weights(self) -> dict[str, Tensor]: ...
    def run(self, inputs: Mapping[str, Tensor], /) -> dict[str, Tensor]: ...
    def vjp(
        self, inputs: Mapping[str, Tensor], cotangents: Mapping[str, Tensor], wrt: Sequence[str], /
    ) -> dict[str, Tensor]: ...
    def jvp(self, inputs: Mapping[str, Tensor], tangents: Mapping[str, Tensor], /) -> dict[str, Tensor]: ...
    def train(
        self,
        data: Dataset,
        validation: Dataset | None,
        options: TrainOptions,
        on_note: Callable[[str], None],
        on_step: Callable[[StepReport], bool],
        /,
    ) -> TrainResult: ...
    def class_names(self) -> list[str]: ...
    def save(self, path: str, /) -> None: ...
    def save_adapter(self, path: str, /) -> None: ...
    def load_adapter(self, path: str, /) -> None: ...
