"""How each library does a product and its two gradients.

A peer has its operands in its own format before the clock starts, and its results stay in that format, unsorted if it
likes. Where it has several ways to do a stage, all are timed and the best counts. burnish gets SciPy's matrices, checks
them, and gives SciPy's back, all on the clock.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from sparse_cases import Case

# Equivalent ways to do one stage. Each gives a list of results.
Ways = list[Callable[[], list[Any]]]


@dataclass
class Plan:
    """The stages give c, da and db in turn. `export` turns a result into SciPy's or NumPy's form."""

    product: Ways
    gradients: list[Ways]
    export: Callable[[Any], Any]


def _joined(result: Any) -> Any:
    if isinstance(result, list):
        return scipy.sparse.block_diag(result, format="csr")
    return result.reshape(-1, result.shape[-1]) if isinstance(result, np.ndarray) else result


def _entry_rows(matrix: Any) -> np.ndarray:
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def with_burnish(case: Case, threads: int) -> Plan:
    from burnish import sparse

    a, b, g = map(case.split, (case.a, case.b, case.cotangent))
    return Plan([lambda: [sparse.matmul(a, b)]], [[lambda: list(sparse.matmul_vjp(a, b, g))]], _joined)


def with_scipy(case: Case, threads: int) -> Plan:
    """It has no threads, and no masked product."""
    a, b, g = case.a, case.b, case.cotangent
    rows = _entry_rows(a)

    def adjoint(x: Any) -> Any:
        return x.conj(copy=False).T

    def at(pattern: Any, values: np.ndarray) -> list[Any]:
        return [scipy.sparse.csr_array((values, pattern.indices, pattern.indptr), shape=pattern.shape)]

    if case.is_dense:
        da: Ways = [lambda: at(a, np.einsum("ij,ij->i", g[rows], b.conj()[a.indices]))]
        return Plan([lambda: [a @ b]], [da, [lambda: [adjoint(a) @ g]]], _joined)
    rows_of_b = _entry_rows(b)
    da = [lambda: at(a, (g @ adjoint(b).tocsr())[rows, a.indices])]
    db: Ways = [lambda: at(b, (adjoint(a).tocsr() @ g)[rows_of_b, b.indices])]
    return Plan([lambda: [a @ b]], [da, db], _joined)


def with_torch(case: Case, threads: int) -> Plan:
    """CSR tensors, which MKL multiplies. It refuses members that differ in their entries, so a batch is one matrix."""
    import torch

    torch.set_num_threads(threads)

    def tensor(x: Any) -> Any:
        if isinstance(x, np.ndarray):
            return torch.from_numpy(x)
        return torch.sparse_csr_tensor(*map(torch.from_numpy, (x.indptr, x.indices, x.data)), size=x.shape)

    def export(x: Any) -> Any:
        if x.layout == torch.strided:
            return x.numpy()
        return scipy.sparse.csr_array((x.values().numpy(), x.col_indices().numpy(), x.crow_indices().numpy()), x.shape)

    def adjoint(x: Any) -> Any:
        flipped = x.t().to_sparse_csr()
        return flipped.conj_physical() if x.is_complex() else flipped

    a, b, g = map(tensor, (case.a, case.b, case.cotangent))
    if case.is_dense:
        da: Ways = [lambda: [torch.sparse.sampled_addmm(a, g, b.conj().resolve_conj().t(), beta=0)]]
        db: Ways = [lambda: [adjoint(a) @ g], lambda: [(a.conj_physical() if a.is_complex() else a).t() @ g]]
        return Plan([lambda: [a @ b]], [da, db], export)

    def sampler(pattern: Any) -> Callable[[Any], list[Any]]:
        """SciPy's indexing, on the same memory: sparse_mask sorts the whole product first, and is far slower."""
        rows = _entry_rows(pattern)
        return lambda full: [
            scipy.sparse.csr_array((export(full)[rows, pattern.indices], pattern.indices, pattern.indptr), full.shape)
        ]

    at_a, at_b = sampler(case.a), sampler(case.b)
    stages: list[Ways] = [[lambda: at_a(g @ adjoint(b))], [lambda: at_b(adjoint(a) @ g)]]
    return Plan([lambda: [a @ b]], stages, lambda x: x if scipy.sparse.issparse(x) else export(x))


def with_tensorflow(case: Case, threads: int) -> Plan:
    """Its CSR operators, with its own batches, and the gradients that it registers for them."""
    import tensorflow as tf
    from tensorflow.python.ops.linalg.sparse import sparse_csr_matrix_grad  # noqa: F401
    from tensorflow.python.ops.linalg.sparse import sparse_csr_matrix_ops as ops

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    dtype, size = tf.as_dtype(case.a.dtype), case.a.shape[0] // case.members

    def tensor(x: Any) -> Any:
        if isinstance(x, np.ndarray):
            return tf.constant(case.split(x))
        rows = _entry_rows(x)
        places = np.stack([rows // size, rows % size, x.indices % size], 1).astype(np.int64)
        skipped = int(case.members == 1)
        shape = [case.members, size, size][skipped:]
        matrix = ops.sparse_tensor_to_csr_sparse_matrix(places[:, skipped:], x.data, shape)
        matrix._handle_data = ops._make_handle_data(tf.TensorSpec(shape, dtype))  # as its own wrapper class does
        return matrix

    def export(x: Any) -> Any:
        if x.dtype != tf.variant:
            return _joined(x.numpy())
        places, values, _ = (part.numpy() for part in ops.csr_sparse_matrix_to_sparse_tensor(x, dtype))
        corners = places[:, 0] * size if case.members > 1 else 0
        return scipy.sparse.csr_array((values, (corners + places[:, -2], corners + places[:, -1])), case.a.shape)

    a, b, g = map(tensor, (case.a, case.b, case.cotangent))
    multiply = ops.sparse_matrix_mat_mul if case.is_dense else partial(ops.sparse_matrix_sparse_mat_mul, type=dtype)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([a, b])
        c = multiply(a, b)
    return Plan([lambda: [multiply(a, b)]], [[lambda: tape.gradient(c, [a, b], output_gradients=g)]], export)


def with_graphblas(case: Case, threads: int) -> Plan:
    """Masked products, so that it too computes a gradient only at its operand's pattern.

    The methods that are not tried were no faster on any case, and up to ten times slower.
    """
    import graphblas as gb

    gb.ss.config["nthreads"] = threads

    def matrix(x: Any) -> Any:
        return gb.Matrix.from_dense(x) if isinstance(x, np.ndarray) else gb.io.from_scipy_sparse(x)

    def adjoint(x: Any) -> Any:
        return (x.apply(gb.unary.conj).new() if case.a.dtype.kind == "c" else x).T

    def ways(product: Callable[[], Any], mask: Any, methods: list[str]) -> Ways:
        def run(method: str) -> list[Any]:
            return [product().new(mask=None if mask is None else mask.S, axb_method=method)]

        return [partial(run, method) for method in ["default", *methods]]

    a, b, g = map(matrix, (case.a, case.b, case.cotangent))
    da = ways(lambda: g.mxm(adjoint(b)), a, ["dot"])
    db = ways(lambda: adjoint(a).mxm(g), *((None, []) if case.is_dense else (b, ["dot"])))
    return Plan(ways(lambda: a.mxm(b), None, ["gustavson"]), [da, db], gb.io.to_scipy_sparse)


CONTENDERS: dict[str, Callable[[Case, int], Plan]] = {
    "burnish": with_burnish,
    "scipy": with_scipy,
    "torch": with_torch,
    "tensorflow": with_tensorflow,
    "graphblas": with_graphblas,
}
