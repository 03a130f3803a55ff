"""Reading checkpoints, and starting a model from one."""

import dataclasses
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from burnish import _core
from burnish._arrays import to_arrays, to_read_only_arrays, to_tensors
from burnish._errors import InputError
from burnish._paths import Path, path_text

if TYPE_CHECKING:
    from burnish._model import Model

# "FROM=TO", (from, to) or (from, to, axes). The target is a name, a scope, or the names of a variable's parts.
Entry = str | Sequence[Any]
AssignmentMap = str | Mapping[str, str | Sequence[str]] | Iterable[Entry]


@dataclasses.dataclass(frozen=True, kw_only=True)
class WarmStart:
    source: str  # the checkpoint itself, where a folder was given
    loaded: dict[str, str]  # the name in the checkpoint, by the name in the model
    not_loaded: list[str]  # these keep their own values
    unused: list[str]  # in the checkpoint


def list_variables(path: Path) -> list[tuple[str, list[int]]]:
    """The names and shapes of a checkpoint's tensors, sorted by name."""
    return _core.list_variables(path_text(path))


def load_variable(path: Path, name: str) -> np.ndarray:
    """A copy of one tensor."""
    return to_arrays({name: _core.load_variable(path_text(path), name)}, [name])[name]


def load_variables(path: Path) -> dict[str, np.ndarray]:
    """Every tensor, read-only. Where they can, they stay in the mapped file."""
    return to_read_only_arrays(_core.load_variables(path_text(path)))


def save_variables(path: Path, arrays: Mapping[str, Any]) -> None:
    """Writes NumPy or DLPack arrays as safetensors, atomically."""
    _core.save_variables(path_text(path), to_tensors(arrays))


def _assignment(entry: Entry) -> _core.Assignment:
    if isinstance(entry, str):
        return _core.Assignment.parse(entry)
    try:
        fields: list[Any] = list(entry)
        source, target, axes = fields if len(fields) == 3 else [*fields, ()]
        assignment = _core.Assignment(source, "", axes)
        assignment.to = [target] if isinstance(target, str) else target
    except (TypeError, ValueError):
        raise InputError(f"{entry!r} is no map entry; give 'FROM=TO', (from, to) or (from, to, axes)") from None
    return assignment


def assignments(entries: AssignmentMap | None) -> list[_core.Assignment]:
    if isinstance(entries, str):
        entries = [entries]
    return [_assignment(entry) for entry in (entries.items() if isinstance(entries, Mapping) else entries or ())]


def init_from_checkpoint(model: "Model", path: Path, assignment_map: AssignmentMap | None = None) -> WarmStart:
    """Gives a model's weights values from a checkpoint. With no map, equal names load.

    Nothing is cast, and nothing changes unless all is well: one InputError lists every fault.
    """
    if isinstance(model, str | os.PathLike):
        raise InputError("init_from_checkpoint takes a model from burnish.load, and then the checkpoint's path")
    report = _core.init_from_checkpoint(model._core, path_text(path), assignments(assignment_map))
    logger = logging.getLogger("burnish")
    for warning in report.warnings:
        logger.warning(warning)
    logger.info("loaded %d weights from %s; not loaded: %s", len(report.loaded), report.source, report.not_loaded)
    return WarmStart(source=report.source, loaded=report.loaded, not_loaded=report.not_loaded, unused=report.unused)
