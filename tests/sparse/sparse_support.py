"""Random sparse operands, and their dense forms."""

import numpy as np
import scipy.sparse

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]


def numbers(random, shape, dtype):
    values = random.standard_normal(shape)
    return (values + 1j * random.standard_normal(shape) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def untidy_csr(random, shape, dtype, most_per_row=6):
    """With unsorted and repeated columns, empty rows, and indices of either width."""
    lengths = random.integers(0, most_per_row + 1, shape[0]) * (shape[1] > 0)
    index = random.choice([np.int32, np.int64])
    indptr = np.concatenate([[0], np.cumsum(lengths)]).astype(index)
    indices = random.integers(0, max(shape[1], 1), indptr[-1]).astype(index)
    return scipy.sparse.csr_array((numbers(random, len(indices), dtype), indices, indptr), shape=shape)


def dense(x):
    if isinstance(x, list):
        return np.stack([dense(member) for member in x])
    return x.toarray() if scipy.sparse.issparse(x) else x


def entry_rows(matrix):
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def assert_close(actual, expected):
    assert actual.shape == expected.shape and actual.dtype == expected.dtype
    scale = np.abs(expected).max(initial=1)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=100 * np.finfo(expected.dtype).eps * scale)
