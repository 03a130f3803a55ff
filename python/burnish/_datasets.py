"""Data sets, from paths and from what Python programs hold."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from burnish import _core
from burnish._arrays import to_tensors
from burnish._errors import InputError
from burnish._paths import Path, path_text


class ArrowTable(Protocol):
    """A table of pandas, PyArrow, Polars or any other library that has Arrow's PyCapsule interface."""

    def __arrow_c_stream__(self) -> object: ...


Data = Path | Mapping[str, Any] | Sequence[str] | np.ndarray | ArrowTable


def is_table(data: object) -> bool:
    """A Series or a ChunkedArray has the interface too, but is one column."""
    return (
        hasattr(data, "__arrow_c_stream__") and len(getattr(data, "shape", (0, 0))) == 2 and not hasattr(data, "chunks")
    )


def _arrow_stream(table: Any) -> object:
    if hasattr(table, "reset_index"):  # an index would become a column
        table = table.reset_index(drop=True)
    try:
        return table.__arrow_c_stream__()
    except ImportError:
        raise InputError("pandas needs PyArrow to hand a table over; pip install pyarrow") from None
    except (TypeError, ValueError, NotImplementedError) as error:
        raise InputError(f"the table cannot be read: {error}; give each column values of one type") from None


def _texts(name: str, column: Any) -> list[str] | None:
    """None for a column that holds no text."""
    if hasattr(column, "__array__") and getattr(getattr(column, "dtype", None), "kind", "") in ("U", "S", "O", "T"):
        column = np.asarray(column)
        column = (column[:, 0] if column.shape[1:] == (1,) else column).tolist()
    if not isinstance(column, list | tuple) or not any(isinstance(row, str | bytes | os.PathLike) for row in column):
        return None
    texts = []
    for number, row in enumerate(column):
        try:
            texts.append(os.fsdecode(row))
            texts[-1].encode()
        except (TypeError, UnicodeError):
            raise InputError(f"'{name}': row {number} is {row!r}, which is not text; correct it") from None
    return texts


def _spelled(name: str, conversations: Any) -> Any:
    """A column of conversations as JSON texts, and any other as it is."""
    if name != "messages" or not isinstance(conversations, list | tuple):
        return conversations
    try:
        return [json.dumps(row) if isinstance(row, list | tuple) else row for row in conversations]
    except (TypeError, ValueError) as error:
        raise InputError(f"'{name}': {error}; give lists of dicts, each with a role and a content") from None


def dataset(data: Data, options: _core.Options, inputs: Sequence[str]) -> _core.Dataset:
    """From a path, a table, columns by name, a list of texts, or the array for a model's only input."""
    if isinstance(data, str | os.PathLike):
        return options.load(path_text(data))
    if is_table(data):
        return options.arrow_table(_arrow_stream(data))
    if not isinstance(data, Mapping):
        if (rows := _texts("text", data)) is not None:
            return options.dataset({}, {"text": rows})
        if len(inputs) != 1 or not (hasattr(data, "shape") or isinstance(data, list | tuple)):
            raise InputError(f"expected a path, a dict of arrays by name or a list of texts, not {type(data).__name__}")
        data = {inputs[0]: data}
    columns = {name: _spelled(name, column) for name, column in data.items()}
    texts = {name: rows for name, column in columns.items() if isinstance(name, str) and (rows := _texts(name, column))}
    return options.dataset(to_tensors({name: columns[name] for name in columns if name not in texts}), texts)


class Batches:
    """Gives an iterable's batches one by one, then None, and then starts again."""

    def __init__(self, batches: Iterable[Mapping[str, Any]], options: _core.Options) -> None:
        self._batches, self._options = batches, options
        self._rest = iter(batches)
        if self._rest is batches and (options.epochs or 1) > 1:
            raise InputError("an iterator gives its batches only once, so it has one epoch; give a list, or epochs=1")

    def __call__(self) -> _core.Dataset | None:
        for batch in self._rest:
            if not isinstance(batch, Mapping):
                raise InputError(f"a batch must be a dict of arrays by name, not {type(batch).__name__}")
            return dataset(batch, self._options, ())
        self._rest = self._again()
        return None

    def _again(self) -> Iterator[Mapping[str, Any]]:
        """Lazily, since a loader may start its workers as soon as it is asked."""
        yield from self._batches
