"""Runs, differentiates and trains ONNX models."""

import importlib
from types import ModuleType

from burnish._checkpoints import (
    WarmStart,
    init_from_checkpoint,
    list_variables,
    load_variable,
    load_variables,
    save_variables,
)
from burnish._core import cpu_fallbacks
from burnish._core import version as __version__
from burnish._errors import Error, InputError
from burnish._generation import Generated
from burnish._model import Model, Quantized, Trainer, load
from burnish._results import ClassScore, QuantizeFigures, Score, Step, TrainResult

__all__ = [
    "ClassScore",
    "Error",
    "Generated",
    "InputError",
    "Model",
    "QuantizeFigures",
    "Quantized",
    "Score",
    "Step",
    "TrainResult",
    "Trainer",
    "WarmStart",
    "__version__",
    "cpu_fallbacks",
    "init_from_checkpoint",
    "list_variables",
    "load",
    "load_variable",
    "load_variables",
    "save_variables",
]


def __getattr__(name: str) -> ModuleType:
    # These need the onnx and scipy packages, so they are imported on first use.
    if name in ("backend", "sparse"):
        return importlib.import_module(f"burnish.{name}")
    raise AttributeError(f"module 'burnish' has no attribute '{name}'")
