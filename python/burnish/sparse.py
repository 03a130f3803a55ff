"""Products of sparse matrices, and their gradients.

A sparse operand is a SciPy sparse matrix, or a list of them that have one shape: a batch. A dense one is an array of
rank 2, or 3 for a batch. A single operand is shared across the other's batch. The dtype is float32, float64, complex64
or complex128, and the same for all operands. The arrays of a single CSR matrix go in and come out with no copy.
"""

from typing import Any

from burnish import _core
from burnish._arrays import to_tensors
from burnish._paths import Path, path_text
from burnish._sparse_scipy import to_matrix, to_operand, to_python

__all__ = ["load", "matmul", "matmul_vjp", "sampled_matmul", "save", "softmax"]


def _options(*flags: bool) -> _core.ProductOptions:
    return _core.ProductOptions(*map(bool, flags))


def _operands(a: Any, b: Any) -> tuple[_core.SparseMatrix | _core.Tensor, _core.SparseMatrix | _core.Tensor]:
    left = to_operand(a, "a")
    return left, left if b is a else to_operand(b, "b")


def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Any:
    """The product: dense if an operand is, else CSR with an entry wherever a product falls, in unsorted columns."""
    options = _options(transpose_a, transpose_b, adjoint_a, adjoint_b)
    return to_python(_core.sparse_matmul(*_operands(a, b), options), a)


def matmul_vjp(
    a: Any,
    b: Any,
    cotangent: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> tuple[Any, Any]:
    """The gradients of `a` and `b`, for a cotangent of their product that is dense, or sparse with any pattern.

    A sparse operand's gradient has exactly its pattern, with the derivative by each stored value in the same place.
    For a real loss L of complex z, a gradient is dL/dRe(z) + i dL/dIm(z).
    """
    options = _options(transpose_a, transpose_b, adjoint_a, adjoint_b)
    da, db = _core.sparse_matmul_vjp(*_operands(a, b), to_operand(cotangent, "cotangent"), options)
    return to_python(da, a, owns_pattern=False), to_python(db, b, owns_pattern=False)


def sampled_matmul(
    a: Any,
    b: Any,
    pattern: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Any:
    """The product of two dense operands, computed at the entries of `pattern` alone."""
    options = _options(transpose_a, transpose_b, adjoint_a, adjoint_b)
    dense = to_tensors({"a": a, "b": b})
    result = _core.sparse_sampled_matmul(dense["a"], dense["b"], to_matrix(pattern, "pattern"), options)
    return to_python(result, pattern, owns_pattern=False)


def softmax(x: Any) -> Any:
    """Over the entries of each row: a place with no entry counts as minus infinity."""
    return to_python(_core.sparse_softmax(to_matrix(x, "x")), x, owns_pattern=False)


def load(path: Path) -> Any:
    """A `csr_array` from a Matrix Market file, which may be gzipped, or from one of SciPy's `save_npz`."""
    return to_python(_core.SparseMatrix.load(path_text(path)))


def save(path: Path, matrix: Any) -> None:
    """Writes one matrix atomically, to a path that ends in .mtx or .npz."""
    to_matrix(matrix, "matrix").save(path_text(path))
