"""burnish.sparse beside dense algebra in PyTorch, and beside SciPy."""

import subprocess
import sys
from pathlib import Path

import burnish
import numpy as np
import pytest
import scipy.sparse
import torch
from burnish import _sparse_scipy, sparse
from sparse_support import DTYPES, assert_close, dense, entry_rows, numbers, untidy_csr

FORMS = {"": lambda x: x, "transpose": lambda x: x.mT, "adjoint": lambda x: x.mH}


def operand(random, shape, dtype, members, is_sparse):
    if not is_sparse:
        return numbers(random, shape if members is None else (members, *shape), dtype)
    matrices = [untidy_csr(random, shape, dtype, random.choice([0, 3, 6, 6, 20])) for _ in range(members or 1)]
    return matrices[0] if members is None else matrices


def assert_at_pattern(found, pattern, expected):
    """It has exactly the pattern, and the dense result's element in each entry."""
    if isinstance(pattern, np.ndarray):
        return assert_close(found, expected)
    if isinstance(pattern, list):
        for each in zip(found, pattern, expected, strict=True):
            assert_at_pattern(*each)
        return None
    np.testing.assert_array_equal(found.indptr, pattern.indptr)
    np.testing.assert_array_equal(found.indices, pattern.indices)
    return assert_close(found.data, expected[entry_rows(pattern), pattern.indices])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kinds", ["sparse sparse", "sparse dense", "dense sparse", "dense dense"])
def test_values_and_gradients_are_those_of_dense_algebra(kinds, seed):
    random = np.random.default_rng([seed, *kinds.encode()])
    for _ in range(40):
        dtype = random.choice(DTYPES)
        m, k, n = map(int, random.choice([0, 1, 2, 5, 9, 9, 40, 40, 64, 65, 256, 257], 3))
        form_a, form_b = random.choice(list(FORMS), 2)
        flags = {f"{form}_{name}": True for form, name in [(form_a, "a"), (form_b, "b")] if form}
        length = int(random.integers(1, 4))
        members_a, members_b = random.choice([None, length], 2)
        a = operand(random, (k, m) if form_a else (m, k), dtype, members_a, kinds.startswith("sparse"))
        b = operand(random, (n, k) if form_b else (k, n), dtype, members_b, kinds.endswith("sparse"))
        x, y = (torch.tensor(dense(each), requires_grad=True) for each in (a, b))
        z = FORMS[form_a](x) @ FORMS[form_b](y)
        product = z.detach().numpy(force=True)
        cotangent = operand(
            random, (m, n), dtype, members_a or members_b, kinds == "dense dense" or random.random() < 0.7
        )
        if kinds == "dense dense":
            assert_at_pattern(sparse.sampled_matmul(a, b, cotangent, **flags), cotangent, product)
            continue
        assert_close(dense(sparse.matmul(a, b, **flags)), product)
        z.backward(torch.tensor(dense(cotangent)))
        for found, given, leaf in zip(sparse.matmul_vjp(a, b, cotangent, **flags), (a, b), (x, y), strict=True):
            assert_at_pattern(found, given, leaf.grad.numpy(force=True))


def assert_as_scipy(a, b):
    """The same entries with the same values, and the same gradients, with nothing made dense."""
    found = sparse.matmul(a, b)
    found.check_format()
    expected = (a @ b).sorted_indices()
    assert_at_pattern(found.sorted_indices(), expected, expected)
    da, db = sparse.matmul_vjp(a, b, found)
    assert_at_pattern(da, a, found @ b.conj().T)
    assert_at_pattern(db, b, (a.conj().T @ found).tocsr())


def banded(random, size, offsets):
    diagonals = 1 + random.random((len(offsets), size), np.float32)
    return scipy.sparse.dia_array((diagonals, offsets), shape=(size, size)).tocsr()


def test_a_tridiagonal_matrix_of_a_million_rows():
    a = banded(np.random.default_rng(0), 1_000_000, [-1, 0, 1])
    assert_as_scipy(a, a)


def test_rows_that_look_like_those_before_them():
    random = np.random.default_rng(1)
    a, b = banded(random, 3000, [-50, -1, 0, 1, 50]), banded(random, 3000, [-2, 0, 1, 3])
    for each in (a, b):
        each.indices[each.indptr[100:2900:7]] -= 1
    assert_as_scipy(a, b)


def test_more_rows_than_the_marks_can_count():
    random = np.random.default_rng(2)
    assert_as_scipy(untidy_csr(random, (200_000, 50), np.float64, 2), untidy_csr(random, (50, 300), np.float64, 5))


@pytest.mark.parametrize("columns", [63, 64, 65, 256, 257])
def test_each_side_of_what_rows_of_bits_hold(columns):
    random = np.random.default_rng(columns)
    assert_as_scipy(untidy_csr(random, (300, 100), np.float64, 20), untidy_csr(random, (100, columns), np.float64, 20))


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("size", [16, 300])
def test_an_infinity_reaches_only_the_entries_that_it_meets(size, dtype):
    random = np.random.default_rng(size)
    a, b = (banded(random, size, [-2, 0, 1, 3]).astype(dtype) for _ in range(2))
    a.data[20], b.data[40] = np.inf, np.nan
    np.testing.assert_array_equal(np.isfinite(sparse.matmul(a, b).toarray()), np.isfinite((a @ b).toarray()))


def test_a_graph_with_hubs():
    random = np.random.default_rng(3)
    places = (random.pareto(0.7, (2, 20_000)) % 2000).astype(int)
    a = scipy.sparse.csr_array((numbers(random, 20_000, np.complex128), places), shape=(2000, 2000))
    assert_as_scipy(a, a)


def test_columns_beyond_32_bits_cost_no_memory():
    far = 2**50
    a = scipy.sparse.csr_array(np.array([[1.0, 2.0], [0.0, 3.0]]))
    b = scipy.sparse.csr_array(([4.0, 5.0, 6.0], [7, far, far], [0, 2, 3]), shape=(2, far + 1))
    c = sparse.matmul(a, b)
    assert (c.shape, c.indices.tolist(), c.data.tolist()) == ((2, far + 1), [7, far, far], [4, 17, 18])
    cotangent = scipy.sparse.csr_array(([1.0, 9.0, 2.0], [far, 8, far], [0, 2, 3]), shape=c.shape)
    assert [each.data.tolist() for each in sparse.matmul_vjp(a, b, cotangent)] == [[5, 6, 12], [0, 1, 8]]
    with pytest.raises(burnish.InputError, match="a transpose of .* rows needs at least"):
        sparse.matmul(b, b, transpose_b=True)


def test_softmax_is_that_of_pytorch():
    a = untidy_csr(np.random.default_rng(4), (50, 30), np.float32, 20)
    coo = a.tocoo()
    expected = torch.sparse.softmax(
        torch.sparse_coo_tensor(np.stack(coo.coords), coo.data, a.shape, check_invariants=True), 1
    )
    assert_close(sparse.softmax(a).toarray(), expected.to_dense().numpy())


def test_arrays_are_shared_both_ways():
    a = banded(np.random.default_rng(5), 10, [0, 1])
    back = _sparse_scipy.to_python(_sparse_scipy.to_matrix(a, "a"))
    for name in ("data", "indices", "indptr"):
        assert np.shares_memory(getattr(back, name), getattr(a, name))


def test_results_are_ordinary_matrices_that_leave_their_operands_alone():
    a = scipy.sparse.csr_matrix(([1.0, 2.0], [1, 0], [0, 2, 2]), shape=(2, 2))
    for result in (sparse.matmul(a, a), *sparse.matmul_vjp(a, a, a), sparse.softmax(a), sparse.matmul([a, a], a)[1]):
        assert type(result) is scipy.sparse.csr_matrix
        before = result.toarray()
        result.sum_duplicates()
        result.eliminate_zeros()
        np.testing.assert_array_equal((result + result).toarray(), 2 * before)
    assert (a.indices.tolist(), a.indptr.tolist()) == ([1, 0], [0, 2, 2])


def test_other_formats_and_spare_room_are_read():
    a = banded(np.random.default_rng(6), 6, [0, 2])
    roomy = a.copy()
    roomy.data, roomy.indices = np.append(a.data, np.float32(9)), np.append(a.indices, np.int32(99))
    gapped = a.copy()
    gapped.data = np.repeat(a.data, 2)[::2]
    assert_close(dense(sparse.matmul((a.tocsc(), roomy, a.todia(), gapped), roomy)), dense([a @ a] * 4))
    assert_close(dense(sparse.matmul([a, gapped], a)), dense([a @ a] * 2))


def broken(name, place, value):
    matrix = scipy.sparse.eye_array(3, format="csr")
    getattr(matrix, name)[place] = value
    return matrix


EYE = scipy.sparse.eye_array(3, format="csr")


@pytest.mark.parametrize(
    ("a", "b", "flags", "message"),
    [
        (broken("indptr", 1, 3), EYE, {}, "'a': the row pointers decrease at row 1, from 3 to 2"),
        (EYE, [EYE, broken("indptr", 1, -1)], {}, "'b': the row pointers decrease at row 0 of member 1"),
        (EYE, [broken("indptr", 3, 9), EYE], {}, "'b': member 0: the row pointers end at 9"),
        (EYE, [EYE, broken("indptr", 0, 1)], {}, "'b': member 1: the row pointers start at 1"),
        (EYE, broken("indices", 2, 3), {}, "'b': row 2 has an entry in column 3"),
        ([EYE, broken("indices", 0, -1)], EYE, {}, "row 0 of member 1 has an entry in column -1"),
        (EYE, EYE[:2], {}, "3 columns do not meet 2 rows"),
        (EYE, EYE.astype(np.float32), {}, "their dtypes must agree"),
        (EYE.astype(int), EYE.astype(int), {}, "not int64; convert it"),
        ([EYE], [EYE, EYE], {}, "their batches must be of one length"),
        ([EYE, EYE], np.ones((3, 3, 3)), {}, "their batches must be of one length"),
        ([EYE, EYE[:2]], EYE, {}, r"member 1 is float64 \(2, 3\)"),
        ([EYE, EYE.astype(np.float32)], EYE, {}, "member 1 is float32"),
        ([EYE, np.eye(3)], EYE, {}, "member 1 is not a SciPy sparse matrix"),
        ([], EYE, {}, "needs at least one"),
        (EYE, np.ones(3), {"transpose_b": True}, "each must be a matrix"),
        (EYE[0], EYE, {}, r"it has the shape \(3,\)"),
        (EYE, None, {}, "'b': it holds a Python NoneType"),
        (np.eye(3), np.eye(3), {}, "both operands are dense"),
        (EYE, EYE, {"transpose_a": True, "adjoint_a": True}, "transpose_a and adjoint_a are both set"),
        (EYE, np.eye(3), {"transpose_b": True, "adjoint_b": True}, "transpose_b and adjoint_b are both set"),
    ],
)
def test_bad_operands_are_named(a, b, flags, message):
    with pytest.raises(burnish.InputError, match=message):
        sparse.matmul(a, b, **flags)
    with pytest.raises(burnish.InputError, match=message):
        sparse.matmul_vjp(a, b, EYE, **flags)


@pytest.mark.parametrize("b", [EYE, np.eye(3)])
@pytest.mark.parametrize("cotangent", [EYE[:2], [EYE], EYE.astype(np.float32), np.ones((3, 2)), np.eye(3, dtype=int)])
def test_a_cotangent_must_fit_the_product(b, cotangent):
    with pytest.raises(burnish.InputError, match="cotangent"):
        sparse.matmul_vjp(EYE, b, cotangent)


def test_results_that_no_memory_holds_are_refused():
    column = scipy.sparse.csr_array(np.ones((2_000_000, 1), np.float32))
    for b in (column, np.ones(column.shape, np.float32)):
        with pytest.raises(burnish.InputError, match=r"needs at least \d.*e\+04 GB of memory"):
            sparse.matmul(column, b, transpose_b=True)


LITTLE_MEMORY = """
import resource, numpy as np, scipy.sparse, burnish.sparse
def product(rows, b):
    return burnish.sparse.matmul(scipy.sparse.csr_array(np.ones((rows, b.shape[0]))), b)
full = scipy.sparse.csr_array(np.ones((100, 1000)))
disjoint = scipy.sparse.kron(scipy.sparse.eye_array(100), np.ones((1, 100)), "csr")
repeating = scipy.sparse.hstack([full, scipy.sparse.csr_array((100, 99000))], "csr")
product(10, full)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 200_000_000, resource.RLIM_INFINITY))
print(product(500, repeating).nnz)
product(5000, disjoint)
"""


def test_a_result_is_counted_when_its_bounds_do_not_settle_whether_it_fits():
    environment = {"PYTHONPATH": str(Path(burnish.__file__).parents[1])}
    run = subprocess.run([sys.executable, "-c", LITTLE_MEMORY], env=environment, capture_output=True, text=True)
    assert run.stdout.split() == ["500000"]
    assert "InputError: the product of these sparse matrices has over" in run.stderr
