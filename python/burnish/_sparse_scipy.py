"""SciPy's matrices, and lists of them, to and from the library's."""

import contextlib
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
import scipy.sparse

from burnish._arrays import to_tensors
from burnish._core import SparseMatrix, Tensor
from burnish._errors import InputError

_LARGEST_INT32 = np.iinfo(np.int32).max


def _is_batch(operand: Any) -> bool:
    return isinstance(operand, list | tuple) and (not operand or any(map(scipy.sparse.issparse, operand)))


def _from_arrays(shape: Sequence[int], indptr: np.ndarray, indices: np.ndarray, data: np.ndarray) -> SparseMatrix:
    return SparseMatrix.from_csr(shape, *to_tensors({"indptr": indptr, "indices": indices, "data": data}).values())


def _from_single(matrix: Any) -> SparseMatrix:
    if matrix.ndim != 2:
        raise InputError(f"it has the shape {matrix.shape}; pass a matrix, or a list of them")
    matrix = matrix.tocsr()
    entries = matrix.indptr[-1] if len(matrix.indptr) else 0  # SciPy may keep spare room after them
    return _from_arrays(matrix.shape, matrix.indptr, matrix.indices[:entries], matrix.data[:entries])


def _as_csr(member: Any, number: int) -> Any:
    if not scipy.sparse.issparse(member):
        raise InputError(f"member {number} is not a SciPy sparse matrix, as each member of a batch must be")
    return member.tocsr()


def _checked_members(batch: Sequence[Any]) -> Sequence[Any]:
    """A member's product may take only microseconds, so a good batch is checked with no loop in Python."""
    if not batch:
        raise InputError("a batch takes its shape from its members, so it needs at least one")
    if not set(map(type, batch)) <= {scipy.sparse.csr_array, scipy.sparse.csr_matrix}:
        batch = [_as_csr(member, number) for number, member in enumerate(batch)]
    kinds = list(map(attrgetter("data.dtype", "shape"), batch))
    if kinds.count(kinds[0]) < len(kinds) or batch[0].ndim != 2:
        number = next((number for number, kind in enumerate(kinds) if kind != kinds[0]), 0)
        raise InputError(
            f"member {number} is {batch[number].dtype} {batch[number].shape}, and the first is {batch[0].dtype} "
            f"{batch[0].shape}; a batch's members must be matrices of one dtype and shape"
        )
    return batch


def _tightened(member: Any, number: int) -> Any:
    """Without the spare room in its arrays. Rejects a member that is malformed."""
    try:
        return to_python(_from_single(member), member)
    except InputError as error:
        raise InputError(f"member {number}: {error}") from None


def _joined(arrays: list[Any]) -> np.ndarray:
    dtypes = set(map(attrgetter("dtype"), arrays))
    with contextlib.suppress(TypeError, ValueError):  # an array with gaps, or of objects
        if len(dtypes) == 1:
            return np.frombuffer(b"".join(arrays), *dtypes)  # quicker than NumPy's own, for many small arrays
    return np.concatenate(arrays)


def _from_batch(batch: Sequence[Any]) -> SparseMatrix:
    members = _checked_members(batch)
    rows, columns = members[0].shape
    pointers, indices, data = (list(map(attrgetter(name), members)) for name in ("indptr", "indices", "data"))
    counts = list(map(len, indices))
    own = _joined(pointers).reshape(len(members), -1) if set(map(len, pointers)) == {rows + 1} else None
    if own is None or own[:, 0].any() or not own[:, -1].tolist() == counts == list(map(len, data)):
        return _from_batch([_tightened(member, number) for number, member in enumerate(members)])
    indptr = np.zeros(len(members) * rows + 1, np.int64 if sum(counts) > _LARGEST_INT32 else own.dtype)
    before = np.cumsum(counts, dtype=indptr.dtype) - own[:, -1]
    np.add(own[:, 1:], before[:, None], out=indptr[1:].reshape(len(members), rows))
    return _from_arrays((len(members), rows, columns), indptr, _joined(indices), _joined(data))


def to_matrix(operand: Any, name: str) -> SparseMatrix:
    """Shares the arrays of a single CSR matrix."""
    try:
        if scipy.sparse.issparse(operand):
            return _from_single(operand)
        if _is_batch(operand):
            return _from_batch(operand)
        raise InputError(f"it is a {type(operand).__name__}; pass a SciPy sparse matrix, or a list of them")
    except InputError as error:
        raise InputError(f"'{name}': {error}") from None


def to_operand(operand: Any, name: str) -> SparseMatrix | Tensor:
    if scipy.sparse.issparse(operand) or _is_batch(operand):
        return to_matrix(operand, name)
    return to_tensors({name: operand})[name]


def _assembled(
    shape: Sequence[int], like: Any, parts: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]
) -> list[Any]:
    """SciPy's constructor checks each matrix again, which takes longer than a small product, so one is copied."""
    first = like[0] if isinstance(like, list | tuple) else like
    kind = scipy.sparse.csr_matrix if isinstance(first, scipy.sparse.spmatrix) else scipy.sparse.csr_array
    blank = vars(kind(tuple(shape)))
    matrices = []
    for part in parts:
        matrix = kind.__new__(kind)
        matrix.__dict__ = blank.copy()
        matrix.indptr, matrix.indices, matrix.data = part
        matrices.append(matrix)
    return matrices


def to_python(result: SparseMatrix | Tensor, like: Any = None, *, owns_pattern: bool = True) -> Any:
    """A NumPy array, or a CSR matrix or a list of them: `csr_matrix` if `like` is of that family, else `csr_array`.

    SciPy sorts a matrix's indices in place when it pleases, so a pattern that is an operand's has to be copied.
    """
    if isinstance(result, Tensor):
        return result.to_numpy()
    *batch, rows, columns = result.shape()
    indptr, indices, data = result.row_pointers().to_numpy(), result.columns().to_numpy(), result.values().to_numpy()
    if not owns_pattern:
        indptr, indices = indptr.copy(), indices.copy()
    if not batch:
        return _assembled((rows, columns), like, [(indptr, indices, data)])[0]
    bounds = indptr[np.arange(batch[0] + 1) * rows]
    own = np.zeros((batch[0], rows + 1), indptr.dtype)
    np.subtract(indptr[1:].reshape(batch[0], rows), bounds[:-1, None], out=own[:, 1:])
    spans = list(map(slice, bounds[:-1].tolist(), bounds[1:].tolist()))
    parts = zip(own, map(indices.__getitem__, spans), map(data.__getitem__, spans), strict=True)
    return _assembled((rows, columns), like, parts)
