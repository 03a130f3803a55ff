"""Matrix Market and .npz files, beside SciPy's readers and writers."""

import gzip
from pathlib import Path

import burnish
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from burnish import sparse
from numpy.testing import assert_array_equal
from sparse_support import DTYPES, dense, untidy_csr

BANNER = "%%MatrixMarket matrix coordinate real general\n"
CLEAN = BANNER + "% a comment\n2 3 3\n2 1 -1.5\n1 3 200\n1 2 0.25\n"
MATRIX = [[0, 0.25, 200], [-1.5, 0, 0]]


def example(dtype, shape=(8, 6)):
    return untidy_csr(np.random.default_rng(1), shape, dtype)


def loaded(tmp_path, contents):
    path = tmp_path / "matrix.mtx"
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return sparse.load(path)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(8, 6), (0, 3)])
def test_scipy_reads_what_is_saved(tmp_path, dtype, shape):
    matrix = example(dtype, shape)
    sparse.save(tmp_path / "m.npz", matrix)
    sparse.save(tmp_path / "m.mtx", matrix)
    assert scipy.sparse.load_npz(tmp_path / "m.npz").dtype == sparse.load(tmp_path / "m.npz").dtype == dtype
    assert_array_equal(scipy.sparse.load_npz(tmp_path / "m.npz").toarray(), matrix.toarray())
    assert_array_equal(scipy.io.mmread(tmp_path / "m.mtx").data, matrix.data)
    assert_array_equal(scipy.io.mmread(tmp_path / "m.mtx").toarray(), sparse.load(tmp_path / "m.mtx").toarray())
    assert_array_equal(sparse.load(tmp_path / "m.mtx").indices, matrix.indices)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("dtype", [np.float32, np.complex128, np.int16, bool])
@pytest.mark.parametrize("compressed", [False, True])
def test_each_of_scipys_layouts_is_read(tmp_path, layout, dtype, compressed):
    matrix = scipy.sparse.csr_array((10 * example(np.float64)).toarray().astype(dtype))
    scipy.sparse.save_npz(
        tmp_path / "m.npz", matrix.tobsr((2, 3)) if layout == "bsr" else matrix.asformat(layout), compressed
    )
    found = sparse.load(tmp_path / "m.npz")
    assert found.dtype == (dtype if dtype in DTYPES else np.float64)
    assert_array_equal(found.toarray(), matrix.toarray())
    found.data[:] = 0  # it is no view of the file, which is read-only


@pytest.mark.parametrize("is_array", [False, True])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
@pytest.mark.parametrize("field", ["real", "complex", "integer", "pattern"])
def test_each_kind_of_matrix_market_is_read(tmp_path, is_array, symmetry, field):
    x = (10 * example(np.complex128 if field == "complex" else np.float64, (6, 6))).toarray()
    x = {"general": x[:4], "symmetric": x + x.T, "skew-symmetric": x - x.T, "hermitian": x + x.conj().T}[symmetry]
    x = x.astype(int) if field == "integer" else x
    written = x if is_array and field != "pattern" else scipy.sparse.coo_array(x)
    scipy.io.mmwrite(tmp_path / "m.mtx", written, field=field, symmetry=symmetry)
    assert_array_equal(sparse.load(tmp_path / "m.mtx").toarray(), dense(scipy.io.mmread(tmp_path / "m.mtx")))


@pytest.mark.parametrize(
    "contents",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \n\n").replace(" ", " \t"),
        CLEAN.upper().rstrip(),
        CLEAN.replace("200", "+2.0D+02").replace("2 1 ", "2.0e0 1. "),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("comment", "café").encode("latin-1"),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
    ids=lambda _: "",
)
def test_files_as_people_save_them(tmp_path, contents):
    assert_array_equal(loaded(tmp_path, contents).toarray(), MATRIX)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "neither starts with %%MatrixMarket nor is a .npz"),
        (bytes(range(256)), "neither starts with"),
        (BANNER, "ends before its line of sizes"),
        (BANNER.replace("real", "quaternion"), "line 1: word 4 of the banner must be pattern or real"),
        (CLEAN.replace("general", "symmetric"), "line 3: a matrix that is not square"),
        (CLEAN.replace("2 3 3", "2 3 9000000000000"), "declares 9000000000000 entries, but ends after 3"),
        (CLEAN.replace("2 3 3", "2 3 2"), "line 6: more follows the 2 entries"),
        (CLEAN.replace("2 3 3", "2 -3 3"), "line 3: the number of columns is '-3'"),
        (CLEAN.replace("2 3 3", "9000000000000 3 3"), "9000000000000 rows needs at least"),
        (CLEAN.replace("2 1 ", "0 1 "), "line 4: the row is '0', but must be a whole number from 1 to 2"),
        (CLEAN.replace("1 3 ", "1 4 "), "line 5: the column is '4'"),
        (CLEAN.replace("-1.5", "-1,5"), "line 4: '-1,5' is not a float64"),
        (CLEAN.replace("-1.5", "-1 5"), "line 4: expected a row, a column and a value"),
        (CLEAN.replace("real", "complex"), "line 4: expected .* an imaginary part"),
    ],
    ids=lambda _: "",
)
def test_bad_matrix_market_is_named(tmp_path, contents, message):
    with pytest.raises(burnish.InputError, match=f"matrix.mtx: .*{message}"):
        loaded(tmp_path, contents)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": None}, "no array 'format'"),
        ({"format": b"lil"}, "its format is none of"),
        ({"indices": [0, 2]}, "row 1 has an entry in column 2"),
        ({"indptr": [0, 3, 2]}, "the row pointers decrease"),
        ({"data": [1.0]}, "1 values for 2 entries"),
        ({"data": ["a", "b"]}, "'data' is not numbers"),
        ({"shape": [2]}, "rank 1"),
        ({"shape": [10**12, 2]}, "need 1000000000001 row pointers"),
        ({"format": "coo", "row": [0, 2], "col": [0, 0]}, "an entry at row 2"),
        ({"format": "coo", "row": [0, 1], "col": [0]}, "2 values for 1 entries"),
        ({"format": "bsr", "data": np.ones((2, 0, 1))}, "do not tile"),
    ],
)
def test_bad_npz_is_named(tmp_path, changes, message):
    arrays = {"format": b"csr", "shape": [2, 2], "indptr": [0, 1, 2], "indices": [0, 1], "data": [1.0, 2.0]} | changes
    np.savez(tmp_path / "m.npz", **{name: array for name, array in arrays.items() if array is not None})
    with pytest.raises(burnish.InputError, match=f"m.npz: .*{message}"):
        sparse.load(tmp_path / "m.npz")


@pytest.mark.parametrize("name", ["csc_py2.npz", "csc_py3.npz"])
def test_files_of_older_scipy(name):
    path = Path(scipy.sparse.__file__).parent / "tests/data" / name
    if not path.exists():
        pytest.skip("this SciPy was installed without its test data")
    assert_array_equal(sparse.load(path).toarray(), scipy.sparse.load_npz(path).toarray())


def test_what_cannot_be_saved_leaves_no_file(tmp_path):
    with pytest.raises(burnish.InputError, match="end the name with .mtx or .npz"):
        sparse.save(tmp_path / "m.txt", example(np.float32))
    with pytest.raises(burnish.InputError, match="not a batch"):
        sparse.save(tmp_path / "m.npz", [example(np.float32)])
    assert not list(tmp_path.iterdir())
