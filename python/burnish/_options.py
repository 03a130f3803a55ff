"""Options as the command line has them, from keyword arguments."""

import logging
import numbers
import os
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from burnish import _core
from burnish._checkpoints import assignments
from burnish._errors import InputError
from burnish._paths import Path, path_text

_COMMANDS = {
    "train": "train",
    "trainer": "train",
    "evaluate": "eval",
    "predict": "predict",
    "generate": "generate",
    "quantize": "quantize",
}
_SECTIONS = (
    "",
    "bench",
    "check",
    "checkpoint",
    "eval",
    "generate",
    "grad",
    "inspect",
    "predict",
    "quantize",
    "run",
    "train",
)
_RIVALS = {"epochs": "steps", "steps": "epochs"}


def log_note(text: str) -> None:
    is_warning = text.startswith("warning: ")
    logging.getLogger("burnish").log(logging.WARNING if is_warning else logging.INFO, text.removeprefix("warning: "))


def _words(name: str, value: Any, is_flag: bool) -> list[str]:
    if is_flag and isinstance(value, bool | np.bool_ | int) and value in (True, False):
        return ["true" if value else "false"]
    if not is_flag and isinstance(value, str | os.PathLike):
        return [path_text(value)]
    if not is_flag and isinstance(value, numbers.Real) and not isinstance(value, bool):
        return [str(int(value)) if isinstance(value, numbers.Integral) else repr(float(value))]
    if not is_flag and isinstance(value, np.ndarray):
        return _words(name, value.tolist(), is_flag)
    # A dict's keys, or a set's order, would be misread.
    if is_flag or not isinstance(value, Iterable) or isinstance(value, bytes | Mapping | Set):
        raise InputError(f"the option '{name}' cannot be {value!r}")
    return [word for item in value for word in _words(name, item, is_flag)]


def _from_config(path: Path, command: str, decided: Set[str]) -> list[_core.Given]:
    entries = []
    for entry in _core.read_config(path_text(path)):
        name = entry.name.replace("-", "_")
        if entry.section.split(".")[0] not in _SECTIONS:
            raise InputError(
                f"{entry.place}: '{name}' is under [{entry.section}], which is not a command; correct that"
            )
        if entry.section in ("", command) and not {name, _RIVALS.get(name)} & {*decided, "model", "data"}:
            entries.append(entry)
    return entries


def parse(call: str, keywords: Mapping[str, Any], execution: _core.ExecutionOptions) -> _core.Options:
    """Those that are None stay unset. `config` names a file of options, which gives way to the others."""
    options = _core.Options(call, execution)
    flags = {name.replace("-", "_"): is_flag for name, is_flag in options.are_flags().items()}
    if unknown := sorted(keywords.keys() - {"config", *flags}):
        raise InputError(f"{call} has no option '{unknown[0]}'; it takes config, {', '.join(flags)}")
    values = {name: value for name, value in keywords.items() if value is not None}
    given = _from_config(values.pop("config"), _COMMANDS[call], values.keys()) if "config" in values else []
    entries = assignments(values.pop("map", None))
    given += [_core.Given(name, words) for name, value in values.items() if (words := _words(name, value, flags[name]))]
    if entries and not any(one.name.replace("-", "_") == "init_from" for one in given):
        raise InputError("the option 'map' needs 'init_from'")
    options.set_map(entries)
    options.set(given)
    options.send_notes(log_note)
    return options
