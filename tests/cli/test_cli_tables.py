"""CSV, TSV and JSON Lines, as people save them."""

import csv
import gzip
import io
import json
from pathlib import Path

import numpy as np
import pytest
from cli_support import burnish, logged_losses, oracle, rejects, save_model
from numpy.testing import assert_allclose

WORDS = ["élan", "a, b", 'say "c"']
NAMES = ["a", "b", "c", "d", "e", "f", "label"]


@pytest.fixture
def rows(mlp):
    data = np.load("data.npz")
    return [[*x.tolist(), y.item()] for x, y in zip(data["x"], data["y"], strict=True)]


def as_csv(rows, names=NAMES, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows([names, *rows] if names else rows)
    return text.getvalue()


def as_json_lines(objects):
    return "".join(json.dumps(entry) + "\n" for entry in objects)


def with_words(rows):
    return [[*row[:-1], sorted(WORDS)[row[-1]]] for row in rows]


def with_commas(rows):
    return [[str(cell).replace(".", ",") for cell in row] for row in rows]


def score_of(path, options=""):
    score = json.loads(burnish(f"eval mlp.onnx --data {path} --json {options}").stdout)
    return score | {"classes": [figures | {"name": ""} for figures in score.get("classes", [])]}


FORMS = {
    "plain": as_csv,
    "crlf": lambda rows: as_csv(rows, lineterminator="\r\n"),
    "cr": lambda rows: as_csv(rows, lineterminator="\r"),
    "tabs": lambda rows: as_csv(rows, delimiter="\t"),
    "quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "spaced": lambda rows: as_csv(rows).replace(",", " , ").upper(),
    "semicolons and decimal commas": lambda rows: as_csv(with_commas(rows), delimiter=";"),
    "quoted decimal commas": lambda rows: as_csv(with_commas(rows)),
    "title and blank rows": lambda rows: "Samples, 2nd run\nmore,,,,,,\n\n" + as_csv(rows).replace("\n", "\n,,,\n\n"),
    "trailing delimiter": lambda rows: as_csv(rows).replace("\n", ",\n").rstrip(),
    "pandas index": lambda rows: as_csv([[i, *row] for i, row in enumerate(rows)], ["", *range(6), "label"]),
    "label first": lambda rows: as_csv([[row[-1], *row[:-1]] for row in rows], ["y", *NAMES[:-1]]),
    "features named x and y": lambda rows: as_csv(rows, ["x", "y", *NAMES[2:]]),
    "words": lambda rows: as_csv(with_words(rows)),
    "byte-order mark": lambda rows: as_csv([row[-1:] + row[:-1] for row in rows], NAMES[::-1]).encode("utf-8-sig"),
    "utf-16": lambda rows: as_csv(with_words(rows), delimiter="\t").encode("utf-16"),
    "utf-16 big-endian": lambda rows: ("\ufeff" + as_csv(rows)).encode("utf-16-be"),
    "gzip": lambda rows: gzip.compress(as_csv(rows).encode()),
    "json lists": lambda rows: as_json_lines({"id": "a", "v": row[:-1], "y": row[-1]} for row in rows),
    "json fields": lambda rows: as_json_lines(dict(zip(NAMES, row, strict=True)) for row in with_words(rows)) + "\r\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_scores_as_the_arrays_do(rows, form):
    content = FORMS[form](rows)
    Path("table").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert score_of("table") == score_of("data.npz")


def test_a_table_with_no_header_has_numbered_columns(rows):
    Path("table.csv").write_text(as_csv(with_words(rows), None))
    rejects("eval mlp.onnx --data table.csv", "name the target")
    assert score_of("table.csv", "--target 7") == score_of("data.npz")


def test_flat_rows_take_the_shape_of_an_image(cnn):
    images = np.load("images.npz")["x"]
    np.savetxt("pixels.csv", images.reshape(12, -1), delimiter=",")
    burnish("run cnn.onnx --data pixels.csv --out out.npz")
    assert_allclose(np.load("out.npz")["logits"], oracle("cnn.onnx", image=images), rtol=1e-5, atol=1e-5)


def test_columns_go_to_inputs_by_name():
    save_model("two.onnx", "(float[N,1] a, float[N,1] b) => (float[N,1] d) { d = Sub(a, b) }")
    Path("table.csv").write_text("b,note,a\n1,,5\n2.5,late,3\n")
    burnish("run two.onnx --data table.csv --out out.npz")
    assert np.load("out.npz")["d"].tolist() == [[4], [0.5]]


def test_validation_words_keep_the_training_numbers(rows):
    Path("train.csv").write_text(as_csv(with_words(rows)))
    Path("words.csv").write_text(as_csv(with_words([row for row in rows if row[-1] > 0])))
    Path("numbers.csv").write_text(as_csv([row for row in rows if row[-1] > 0]))
    train = "train mlp.onnx --out tuned.onnx --log log.jsonl"
    expected = burnish(f"{train} --data data.npz --validate numbers.csv").stdout.splitlines()[:2], logged_losses()
    found = burnish(f"{train} --data train.csv --validate words.csv").stdout.splitlines()[:2], logged_losses()
    assert found == expected
    rejects("eval mlp.onnx --data words.csv", "2 different labels", "3 classes")
    Path("swapped.csv").write_text(as_csv(rows, ["b", "a", *NAMES[2:]]))
    Path("ordered.csv").write_text(as_csv([[b, a, *rest] for a, b, *rest in rows]))
    by_name = [burnish(f"{train} --data train.csv --validate {name}.csv").stdout for name in ("swapped", "ordered")]
    assert by_name[0].splitlines()[:2] == by_name[1].splitlines()[:2]


@pytest.mark.parametrize("cell", ["n/a", "", "nan", "1.2.3", "12 kg", "1,234", "1e999"])
@pytest.mark.parametrize("column", [2, 6])
def test_a_cell_that_is_no_number_is_named(rows, cell, column):
    rows[10][column] = cell
    Path("table.csv").write_text(as_csv(rows))
    rejects("eval mlp.onnx --data table.csv", "table.csv", "line 12", f"column {column + 1} ('{NAMES[column]}')")


@pytest.mark.parametrize(
    "ending, phrases",
    [
        ("1,2,3\n", ["line 52", "3 cells"]),
        ("1,2,3,4,5,6,0,8\n", ["line 52", "8 cells"]),
        ('1,"2\n', ["line 52", "quote"]),
    ],
)
def test_a_malformed_row_is_named(rows, ending, phrases):
    Path("table.csv").write_text(as_csv(rows) + ending)
    rejects("eval mlp.onnx --data table.csv", *phrases)


def test_a_column_too_many_is_not_dropped_silently(rows):
    Path("table.csv").write_text(as_csv([[i, *row] for i, row in enumerate(rows)], ["id", *NAMES]))
    rejects("eval mlp.onnx --data table.csv", "7 columns from 'id' to 'f'", "float32[N,6]")


@pytest.mark.parametrize(
    "line",
    [
        '{"x": [1, 2], "y": 0}',
        '{"x": [1, 2, 3, 4, 5, null], "y": 0}',
        '{"x": [1, 2, 3, 4, 5, 6]}',
        '{"x": [1, 2, 3',
        "[1, 2]",
        pytest.param('{"x": ' + "[" * 100000, id="deep"),
    ],
)
def test_a_bad_json_line_is_named(rows, line):
    Path("data.jsonl").write_text(as_json_lines({"x": row[:-1], "y": row[-1]} for row in rows) + line)
    rejects("eval mlp.onnx --data data.jsonl", "data.jsonl", "line 51")


def test_a_label_that_is_not_utf8_is_named(rows):
    rows[3][-1] = 2
    Path("table.csv").write_text(as_csv(with_words(rows[3:])), "latin-1")
    rejects("train mlp.onnx --data table.csv --out tuned.onnx", "table.csv", "line 2", "UTF-8", "--encoding")


def test_a_misspelt_label_is_listed(rows):
    rows = with_words(rows)
    rows[3][-1] = "elan"
    Path("table.csv").write_text(as_csv(rows))
    rejects("eval mlp.onnx --data table.csv", "4 different labels", '"elan"', "3 classes")


def test_run_writes_every_output_to_csv_exactly(rng):
    save_model(
        "two.onnx",
        "(float[N,2] x) => (float[N,2] y, int64[N] best) { y = Neg(x) best = ArgMax<axis=1, keepdims=0>(x) }",
    )
    x = rng.standard_normal((5000, 2)).astype(np.float32)
    np.save("x.npy", x)
    burnish("run two.onnx --data x.npy --out out.CSV")
    assert Path("out.CSV").read_text().startswith("y_0,y_1,best\n")
    assert (np.loadtxt("out.CSV", np.float32, delimiter=",", skiprows=1) == np.c_[-x, x.argmax(1)]).all()
    save_model("sum.onnx", "(float[N,2] x) => (float[N,2] y, float[2,N] total) { y = Neg(x) total = Transpose(x) }")
    rejects("run sum.onnx --data x.npy --out total.csv", "'total'", ".npz")
