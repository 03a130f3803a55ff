"""Training options as the command line spells them."""

import ast
import os
from collections.abc import Iterable, Mapping, Set
from typing import Any

from burnish import _core
from burnish._errors import InputError
from burnish._paths import Path, path_text

# These are not fields of the library's options.
_OF_THE_RUN = "validate out log report save_adapter adapter init_from map strategy devices threads device precision"
_OTHER_COMMANDS = "bench check checkpoint eval grad inspect run"
_LISTS_OF_WORDS = ("text_column", "augment")
_LISTS_OF_NUMBERS = ("image_size", "mean", "std", "class_weights")


def _fields(options: object) -> list[str]:
    return [name for name in dir(options) if not name.startswith("_")]


def _names() -> list[str]:
    return sorted([*_OF_THE_RUN.split(), *_fields(_core.TrainOptions), *_fields(_core.DatasetOptions), "no_shuffle"])


def _literal(text: str) -> Any:
    """A TOML number, truth value, string or list. As for the command, a string need not have quotes."""
    if text in ("true", "false"):
        return text == "true"
    if text.startswith("'") and text.endswith("'"):
        return text[1:-1]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return [_literal(item.strip()) for item in text[1:-1].split(",")] if text.startswith("[") else text


def _read_config(path: Path) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for entry in _core.read_config(path_text(path)):
        name = entry.key.replace("-", "_")
        if entry.section in _OTHER_COMMANDS.split() or name in ("model", "data"):
            continue
        if entry.section not in ("", "train"):
            entry.refuse(f"is under [{entry.section}], which is not a command; correct that")
        if name not in _names():
            entry.refuse("is not an option of train; correct it")
        if name in options:
            entry.refuse("is set twice; remove one")
        options[name] = _literal(entry.value)
    return options


def completed(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are not None, and those of the file that `config` names where they do not clash."""
    options = {name: value for name, value in given.items() if value is not None}
    if unknown := sorted(given.keys() - {"config", *_names()}):
        raise InputError(f"train has no option '{unknown[0]}'; it takes config, on_step, {', '.join(_names())}")
    from_file = _read_config(options.pop("config")) if "config" in options else {}
    for rivals in ({"epochs", "steps"}, {"shuffle", "no_shuffle"}):
        if rivals & options.keys():
            from_file = {name: value for name, value in from_file.items() if name not in rivals}
    return from_file | options


def _as_list(name: str, value: Any) -> Any:
    if isinstance(value, str) and name in _LISTS_OF_WORDS:
        return value.split(",")
    if isinstance(value, str) and name in _LISTS_OF_NUMBERS:
        return [_literal(item.strip()) for item in value.split(",")]
    # A dict or a set stays whole, to be refused: its keys, or its order, would be misread.
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping | Set) else [value]


def _set(options: object, name: str, given: Any) -> None:
    value = os.fspath(given) if isinstance(given, os.PathLike) else given
    try:
        setattr(options, name, _as_list(name, value) if isinstance(getattr(options, name), list) else value)
    except TypeError:
        raise InputError(f"the option '{name}' cannot be {given!r}") from None


def for_library(options: Mapping[str, Any]) -> tuple[_core.TrainOptions, _core.DatasetOptions]:
    training, reading = _core.TrainOptions(), _core.DatasetOptions()
    owners = {name: owner for owner in (training, reading) for name in _fields(owner)}
    for name, value in options.items():
        if name == "no_shuffle":
            if value not in (True, False):
                raise InputError(f"the option 'no_shuffle' cannot be {value!r}")
            training.shuffle = not value
        elif name == "class_weights" and isinstance(value, str) and value == "balanced":
            training._balance_classes = True
        elif name in owners:
            _set(owners[name], name, value)
    return training, reading
