"""The seeded operands of the sparse benchmark."""

import copy
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

Pair = tuple[Any, Any]
DENSE_WIDTH = 32


@dataclass
class Case:
    """c = a b, and a cotangent of c. A batch is held as one block-diagonal matrix, and a dense b as its rows."""

    a: Any
    b: Any
    cotangent: Any
    members: int

    @staticmethod
    def load(path: str) -> "Case":
        # Unpickled arrays lie in read-only bytes, which SciPy's indexing refuses.
        return copy.deepcopy(pickle.loads(Path(path).read_bytes()))

    def save(self, path: Path) -> None:
        path.write_bytes(pickle.dumps(self))

    @property
    def is_dense(self) -> bool:
        return isinstance(self.b, np.ndarray)

    def split(self, matrix: Any) -> Any:
        """The members of a batch, each with arrays of its own."""
        if self.members == 1:
            return matrix
        size = matrix.shape[0] // self.members
        if isinstance(matrix, np.ndarray):
            return matrix.reshape(self.members, size, -1)
        return [matrix[start : start + size, start : start + size] for start in range(0, matrix.shape[0], size)]


def _pattern(places: Any, size: int) -> Any:
    """`places` is a row of rows, and one of columns."""
    rows, columns = np.asarray(places, np.int32)
    return scipy.sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=(size, size))


def _uniform(random: np.random.Generator, size: int, per_row: int) -> Pair:
    a, b = (_pattern(random.integers(size, size=(2, size * per_row)), size) for _ in range(2))
    return a, b


def _batch(random: np.random.Generator, members: int, size: int) -> Pair:
    def block_diagonal() -> Any:
        corners: np.ndarray = np.repeat(np.arange(members) * size, random.integers(2 * size, 10 * size, members))
        return _pattern(corners + random.integers(size, size=(2, len(corners))), members * size)

    return block_diagonal(), block_diagonal()


def _laplacian(side: int) -> Pair:
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    grid = scipy.sparse.kronsum(line, line, format="csr")
    return grid, grid


def _power_law(random: np.random.Generator, size: int, edges: int) -> Pair:
    """An undirected Chung-Lu graph whose degrees have the exponent 2.5, with its nodes in no order."""
    weights = random.permutation(np.arange(10, size + 10) ** (-1 / 1.5))
    ends = random.choice(size, (2, edges), p=weights / weights.sum())
    graph = _pattern([ends.ravel(), ends[::-1].ravel()], size)
    return graph, graph


# The number of members, and what makes the two patterns.
FAMILIES: dict[str, tuple[int, Callable[[np.random.Generator], Pair]]] = {
    "batch": (1000, lambda random: _batch(random, 1000, 64)),
    "laplacian": (1, lambda _: _laplacian(1000)),
    "power-law": (1, lambda random: _power_law(random, 30_000, 75_000)),
    "uniform-large": (1, lambda random: _uniform(random, 100_000, 8)),
    "uniform-small": (1, lambda random: _uniform(random, 3000, 24)),
}


def make_case(family: str, dtype: str, is_dense: bool) -> Case:
    random = np.random.default_rng(8)

    def numbers(*shape: int) -> np.ndarray:
        parts = 2 if np.dtype(dtype).kind == "c" else 1
        return (random.random((*shape[:-1], shape[-1] * parts), np.float32) - 0.25).view(dtype)

    def filled(pattern: Any) -> Any:
        arrays = numbers(pattern.nnz), pattern.indices.astype(np.int32), pattern.indptr.astype(np.int32)
        return scipy.sparse.csr_array(arrays, shape=pattern.shape)

    members, make = FAMILIES[family]
    a, b = make(random)
    if is_dense:
        return Case(filled(a), numbers(a.shape[1], DENSE_WIDTH), numbers(a.shape[0], DENSE_WIDTH), members)
    return Case(filled(a), filled(b), filled((abs(a) @ abs(b)).sorted_indices()), members)
