"""Parquet and Arrow as PyArrow writes them, beside the same data in other formats."""

import io
import json
from decimal import Decimal
from pathlib import Path

import burnish as package
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from cli_support import burnish, oracle, rejects, save_model
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from table_support import customers, save_mlp
from task_support import answers, save_encoder, save_linear, score, sentences

rng = np.random.default_rng(0)


def with_classes(table, names):
    """As the datasets library describes a ClassLabel."""
    features = {"label": {"names": names, "_type": "ClassLabel"}}
    return table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})


def outputs(model, data):
    burnish(f"run {model} --data {data} --out out.npz")
    return np.load("out.npz")["out"]


def save_identity(shape):
    save_model("m.onnx", f"(float[N,{shape}] x) => (float[N,{shape}] out) {{ out = Identity(x) }}")


@pytest.mark.parametrize("form", ["parquet", "file", "stream", "python"])
def test_every_kind_of_number_is_read(form):
    kinds = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64"]
    values = rng.integers(0, 100, 700)
    columns = {kind: (values if "u" in kind else -values).astype(kind) for kind in kinds} | {"flag": values > 50}
    expected = np.column_stack([*columns.values(), values / 4, values])[3:]
    columns |= {"money": [Decimal(int(value)) / 4 for value in values], "coded": pa.array(values).dictionary_encode()}
    table = pa.table(columns).slice(3)
    save_identity(expected.shape[1])
    if form == "python":
        said = package.load("m.onnx").predict(table, task="regress")
        assert_array_equal([answer["value"] for answer in said], expected)
        return
    if form == "parquet":
        pq.write_table(table, "t.data", compression="zstd", row_group_size=300)
    else:
        with (pa.ipc.new_file if form == "file" else pa.ipc.new_stream)("t.data", table.schema) as writer:
            writer.write_table(table, max_chunksize=300)
    assert_array_equal(outputs("m.onnx", "t.data"), expected)


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list, lambda item: pa.list_(item, 3)])
def test_lists_of_one_shape_are_arrays(kind):
    x = rng.standard_normal((9, 3, 3), np.float32)
    pq.write_table(pa.table({"x": pa.array(x.tolist(), kind(kind(pa.float32()))), "note": ["a"] * 9}), "t.parquet")
    save_identity("3,3")
    assert_array_equal(outputs("m.onnx", "t.parquet"), x)


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()])
def test_text_and_ragged_ids_train_as_json_lines_do(kind):
    save_encoder(rng)
    texts, labels = sentences(rng, 20), ["no", "yes"] * 10
    ids = [rng.integers(2, 30, rng.integers(1, 6)).tolist() for _ in texts]
    for name, column in (("text", pa.array(texts, kind)), ("input_ids", ids)):
        table = pa.table({name: column, "label": labels})
        pq.write_table(table, "t.parquet")
        Path("t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))
        for form in ("parquet", "jsonl"):
            burnish(f"train m.onnx --data t.{form} --classes auto --out {form}.onnx")
        assert Path("parquet.onnx").read_bytes() == Path("jsonl.onnx").read_bytes()


def test_the_schemas_classes_keep_their_order_and_match_a_models_by_name():
    save_linear(rng, 3)
    x = rng.standard_normal((30, 4), np.float32)
    labels, names = oracle("m.onnx", x=x).argmax(1), ["neg", "pos", "mixed"]
    pq.write_table(with_classes(pa.table({"x": x.tolist(), "label": labels}), names), "t.parquet")
    pq.write_table(with_classes(pa.table({"x": x.tolist(), "label": 2 - labels}), names[::-1]), "turned.parquet")
    burnish("train m.onnx --data t.parquet --lr 0 --out o.onnx")
    assert [answer["class"] for answer in answers("o.onnx --data t.parquet")] == [names[label] for label in labels]
    assert score("o.onnx --data turned.parquet")["metrics"]["accuracy"] == 1
    pq.write_table(with_classes(pa.table({"x": x.tolist(), "label": [-1] * 30}), names), "test.parquet")
    assert len(answers("o.onnx --data test.parquet")) == 30
    rejects("eval o.onnx --data test.parquet", "row 0", "-1")


def test_pictures_as_bytes_are_those_of_a_folder():
    save_model("m.onnx", "(float[N,3,4,4] x) => (float[N,48] out) { out = Flatten(x) }")
    Path("photos").mkdir()
    cells = []
    for number in range(3):
        Image.fromarray(rng.integers(0, 256, (6, 5, 3), np.uint8)).save(file := io.BytesIO(), "png")
        Path(f"photos/{number}.png").write_bytes(file.getvalue())
        cells.append({"bytes": file.getvalue(), "path": f"{number}.png"})
    expected = outputs("m.onnx", "photos")
    paths = [{"bytes": None, "path": f"photos/{cell['path']}"} for cell in cells]
    for column in (cells, [cell["bytes"] for cell in cells], paths):
        pq.write_table(pa.table({"id": [4, 5, 6], "image": column}), "t.parquet")
        assert_array_equal(outputs("m.onnx", "t.parquet"), expected)
    cells[1]["bytes"] = cells[1]["bytes"][:40]
    pq.write_table(pa.table({"image": cells}), "t.parquet")
    rejects("run m.onnx --data t.parquet --out damaged.npz", "column 'image', row 1")


def test_recordings_as_bytes_are_what_soundfile_reads():
    save_identity("T")
    soundfile.write("a.flac", 0.1 * rng.standard_normal(4000), 16000)
    cell = {"bytes": Path("a.flac").read_bytes(), "path": None}
    pq.write_table(pa.table({"id": [1], "audio": [cell]}), "t.parquet")
    assert_allclose(outputs("m.onnx", "t.parquet --sample-rate 16000")[0], soundfile.read("a.flac")[0], atol=1e-4)


def test_a_data_sets_folder_has_shards_and_splits():
    frame = customers()
    Path("set/data").mkdir(parents=True)
    Path("set/README.md").write_text("words")
    for name, part in {
        "train-0-of-2": frame[:100],
        "train-1-of-2": frame[100:250],
        "validation-0-of-1": frame[250:],
    }.items():
        part.to_parquet(f"set/data/{name}.parquet")
    frame[:250].to_csv("t.csv", index=False)
    save_mlp(9, 2)
    assert "validation after epoch 1" in burnish("train m.onnx --data set --out set.onnx").stdout
    burnish("train m.onnx --data t.csv --out o.onnx")
    assert Path("set.onnx").read_bytes() == Path("o.onnx").read_bytes()
    assert score("o.onnx --data set")["samples"] == 50
    frame.drop(columns="z").to_parquet("set/data/train-2.parquet")
    rejects("train m.onnx --data set --out bad.onnx", "train-2.parquet", "columns are not those")


def test_damage_and_what_is_no_feature_are_refused():
    frame = customers()
    save_mlp(9, 2)
    frame.assign(day=np.datetime64("2024-01-01")).to_parquet("t.parquet")
    rejects("train m.onnx --data t.parquet --out o.onnx", "column 'day'", "--ignore-column")
    burnish("train m.onnx --data t.parquet --ignore-column day --out o.onnx")
    whole = Path("t.parquet").read_bytes()
    for damaged in (whole[: len(whole) // 2], whole[:200] + whole[-4000:], b"ARROW1\0\0" + whole):
        Path("t.parquet").write_bytes(damaged)
        rejects("eval o.onnx --data t.parquet", "t.parquet: it cannot be read")
    frame[:0].to_parquet("t.parquet")
    rejects("eval o.onnx --data t.parquet", "no rows")


def test_python_takes_pandas_and_arrow_tables():
    frame = customers().set_index(np.arange(300)[::-1]).rename_axis("number")
    frame.to_csv("t.csv", index=False)
    save_mlp(9, 2)
    burnish("train m.onnx --data t.csv --out o.onnx")
    model = package.load("m.onnx")
    assert model.train(frame, validate=frame[:40]).after.samples == 40
    expected = [answer["probability"] for answer in answers("o.onnx --data t.csv")]
    for table in (frame, pa.Table.from_pandas(frame, preserve_index=False).to_reader()):
        assert_allclose([answer["probability"] for answer in model.predict(table)], expected, atol=1e-6)
    with pytest.raises(package.InputError, match="one type"):
        model.predict(frame.assign(city=[1, "a"] * 150))
    with pytest.raises(package.InputError, match="whole table"):
        package.load("m.onnx").trainer().step(frame.dropna())
