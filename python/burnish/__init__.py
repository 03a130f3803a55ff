"""Runs, differentiates and trains ONNX models."""

import importlib
from types import ModuleType

from burnish._core import version as __version__
from burnish._errors import Error, InputError
from burnish._model import Model, load
from burnish._training import Score, Step, TrainResult

__all__ = ["Error", "InputError", "Model", "Score", "Step", "TrainResult", "__version__", "load"]


def __getattr__(name: str) -> ModuleType:
    # Only the backend needs the onnx package, so it is imported on first use.
    if name == "backend":
        return importlib.import_module("burnish.backend")
    raise AttributeError(f"module 'burnish' has no attribute '{name}'")
