"""Reading what other tools wrote, whole and damaged."""

import json
import shutil
import struct
from pathlib import Path

import bundles
import burnish as package
import numpy as np
import pytest
import safetensors.numpy
from cli_support import ROOT, burnish, rejects, save_model

FIXTURES = ROOT.parent / "shared/checkpoints"
NAMES = ["plain", "dtypes", "sharded", "partitioned", "objects"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def copy_of(name):
    if not FIXTURES.exists():
        pytest.skip(f"{FIXTURES} is missing")
    return Path(shutil.copytree(FIXTURES / name, name, copy_function=shutil.copyfile))


def assert_same(found, expected):
    assert sorted(found) == sorted(expected)
    for name, array in expected.items():
        assert (found[name].dtype, found[name].shape, found[name].tobytes()) == (
            array.dtype,
            array.shape,
            array.tobytes(),
        )


def flipped(data, position, bit=0):
    return data[:position] + bytes([data[position] ^ 1 << bit]) + data[position + 1 :]


@pytest.mark.parametrize("name", NAMES)
def test_every_tensor_that_tensorflow_wrote_loads_exactly(name):
    folder, expected = copy_of(name), dict(np.load(FIXTURES / f"{name}.npz"))
    index = next(folder.glob("*.index"))
    for path in [folder, index, index.with_suffix(""), folder / "checkpoint", next(folder.glob("*.data-00000*"))]:
        assert package.list_variables(path) == sorted((key, list(array.shape)) for key, array in expected.items())
    assert_same({key: package.load_variable(folder, f"{key}:0") for key in expected}, expected)
    assert json.loads(burnish(f"checkpoint list {folder} --json").stdout) == [
        {"name": key, "dtype": array.dtype.name, "shape": list(array.shape)} for key, array in sorted(expected.items())
    ]
    burnish(f"checkpoint export {folder} --out out.safetensors")
    assert_same(safetensors.numpy.load_file("out.safetensors"), expected)


@pytest.mark.parametrize("name", NAMES)
def test_any_flipped_byte_is_found_and_its_file_named(name):
    folder = copy_of(name)
    for file in [*folder.glob("*.index"), *folder.glob("*.data-*")]:
        whole = file.read_bytes()
        for position in range(len(whole)):
            with open(file, "r+b") as damaged:
                damaged.write(flipped(whole, position, position % 8))
            with pytest.raises(package.InputError, match=file.name):
                package.list_variables(folder)
        rejects(f"checkpoint list {folder}", file.name)
        rejects(f"checkpoint export {folder} --out out.safetensors", file.name)
        file.write_bytes(whole[:-1])
        rejects(f"checkpoint list {folder}", file.name, "cut short")
        file.write_bytes(whole)


@pytest.mark.parametrize("file", ["model-0.data-00001-of-00002", "model-0.index"])
def test_a_missing_file_is_named(file):
    (copy_of("sharded") / file).unlink()
    rejects("checkpoint export sharded --out out.safetensors", file, "missing")


def test_a_folder_that_was_moved_or_is_a_saved_model():
    folder = copy_of("objects")
    (folder / "checkpoint").write_text('all_model_checkpoint_paths: "old"\r\nmodel_checkpoint_path: "/gone/ckpt-1"\r\n')
    assert package.load_variable(folder, "net/layers/0/bias").shape == (4,)
    Path("saved/variables").mkdir(parents=True)
    for file in folder.glob("ckpt-1.*"):
        shutil.copyfile(file, f"saved/variables/variables{file.suffix}")
    assert package.list_variables("saved") == package.list_variables(folder)


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("compress", [False, True])
def test_snappy_byte_order_many_blocks_and_slices_along_two_axes(big_endian, compress):
    rng = np.random.default_rng(1)
    arrays = {f"layer/{dtype}": (9 * rng.standard_normal((2, 3))).astype(dtype) for dtype in bundles.DTYPES}
    bundle = bundles.Bundle(big_endian)
    for name, array in arrays.items():
        bundle.add(name.encode(), array)
    arrays["table"] = rng.standard_normal((130, 3)).astype(np.float32)
    bundle.add_sliced("table", arrays["table"], [[(0, 64), (0, -1)], [(64, 66), (0, 1)], [(64, 66), (1, 2)]])
    bundle.save("model", compress)
    assert_same(package.load_variables("model"), arrays)


@pytest.mark.parametrize(
    ("slices", "phrase"),
    [
        ([[(0, 2)]], "lacks one of its slices"),
        ([[(0, 2)], [(1, 2)]], "overlap"),
        ([[(0, 2)], [(2, 9)]], "does not fit"),
    ],
)
def test_slices_must_tile_their_tensor(slices, phrase):
    bundle = bundles.Bundle()
    bundle.add_sliced("table", np.zeros(4, np.float32), slices)
    bundle.save("model")
    rejects("checkpoint list model", "model.index", phrase)


@pytest.mark.parametrize("shape", [[2**40], [2**62, 2**62], [-1]])
def test_a_bundle_that_claims_more_than_it_holds(shape):
    bundle = bundles.Bundle()
    bundle.entries[b"huge"] = bundles.type_fields("float32", shape) + bundles.field(5, 4 * shape[0])
    bundle.save("model")
    rejects("checkpoint list model", "'huge'")


ARRAYS = {
    **{
        dtype: np.arange(6).reshape(2, 3).astype(dtype)
        for dtype in "bool int8 uint16 int32 uint64 float16 float64".split()
    },
    "scalar é": np.array(1.5, np.float32),
    "empty": np.zeros((0, 2), np.float32),
}


def test_safetensors_go_both_ways_with_the_package():
    safetensors.numpy.save_file(ARRAYS, "theirs.bin", {"note": "x"})
    assert_same(package.load_variables("theirs.bin"), ARRAYS)
    package.save_variables("ours.safetensors", ARRAYS)
    assert_same(safetensors.numpy.load_file("ours.safetensors"), ARRAYS)
    copy = package.load_variable("ours.safetensors", "int32")
    copy += 1
    assert package.load_variable("ours.safetensors", "int32")[0, 0] == 0


def test_shards_are_found_by_their_index():
    names = sorted(ARRAYS)
    shards = {"model-00001-of-00002.safetensors": names[:4], "model-00002-of-00002.safetensors": names[4:]}
    for file, held in shards.items():
        safetensors.numpy.save_file({name: ARRAYS[name] for name in held}, file)
    rejects("checkpoint list .", "several checkpoints")
    weight_map = {name: file for file, held in shards.items() for name in held}
    Path("model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": weight_map}))
    assert_same(package.load_variables("."), ARRAYS)
    Path("model-00002-of-00002.safetensors").unlink()
    rejects("checkpoint list .", "model-00002-of-00002.safetensors")


def test_npz_and_onnx_files_and_conversion_to_float32():
    arrays = {"w": np.arange(6, dtype=np.float16).reshape(2, 3), "n": np.arange(2)}
    np.savez_compressed("a.npz", **arrays, words=np.array(["not", "numbers"]))
    save_model("a.onnx", "(float16[N,2] x) => (float16[N,3] y) { y = MatMul(x, w) }", arrays)
    for path in ("a.npz", "a.onnx"):
        assert_same(package.load_variables(path), arrays)
    burnish("checkpoint export a.onnx --float32 --out a.safetensors")
    assert_same(safetensors.numpy.load_file("a.safetensors"), arrays | {"w": arrays["w"].astype(np.float32)})


def with_header(header, data=bytes(8)):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(shape=(2,), offsets=(0, 8), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


BAD_FILES = {
    "no header": b"",
    "longer than the file": struct.pack("<Q", 2**60) + b"{}",
    "no JSON object": with_header(b"{nonsense"),
    "nests more than 32 deep": with_header(b'{"a":' + b"[" * 100_000),
    "has 8 bytes": with_header({"a": entry(shape=[2**62, 2**62])}),
    "lacks a dtype": with_header({"a": entry(shape=[-2])}),
    "lacks a dtype, a shape": with_header({"a": 3}),
    "dtype Q9": with_header({"a": entry(dtype="Q9")}),
    "overlaps": with_header({"a": entry(), "b": entry()}),
    "but 7 follow": with_header({"a": entry()}, bytes(7)),
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
}


@pytest.mark.parametrize("phrase", BAD_FILES)
def test_bad_safetensors(phrase):
    Path("bad.safetensors").write_bytes(BAD_FILES[phrase])
    rejects("checkpoint list bad.safetensors", "bad.safetensors", phrase)


def test_what_is_no_checkpoint():
    Path("notes.txt").write_text("some words, and more of them")
    rejects("checkpoint list notes.txt", "notes.txt", "no checkpoint")
    rejects("checkpoint list nowhere", "nowhere", "no such file")
    rejects("checkpoint list .", "no checkpoint in this folder")
