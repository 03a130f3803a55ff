"""Loading and saving: storage formats, side files, and which weights train."""

import burnish
import ml_dtypes
import numpy as np
import pytest
from making import Case, f32, floats, i64, parse
from numpy.testing import assert_array_equal

import onnx
from onnx import helper, numpy_helper

LINEAR = "(float[N,4] x) => (float[N,300] y) { y = Gemm(x, w, b) }"
NUMPY_TYPES = ["bool", "int8", "uint16", "int32", "uint32", "int64", "uint64", "float16", "float64", "complex64"]
NARROW_TYPES = ["bfloat16", "float8_e4m3fn", "float8_e5m2fnuz", "float4_e2m1fn", "int4", "uint4", "int2", "uint2"]


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "dtype", [*map(np.dtype, NUMPY_TYPES), *(np.dtype(getattr(ml_dtypes, n)) for n in NARROW_TYPES)]
)
def test_each_element_type_is_read_and_comes_back(dtype, raw, tmp_path):
    values = np.array([1, 0, 3 if dtype.name.startswith("u") else -2, 1, 0]).astype(dtype)
    code = helper.np_dtype_to_tensor_dtype(dtype)
    tensor = numpy_helper.from_array(values, "w") if raw else helper.make_tensor("w", code, [5], values)
    model = parse("() => (y) { y = Identity(w) }")
    model.graph.initializer.append(tensor)
    loaded = Case(model, {}).load()
    assert_array_equal(loaded.run({})["y"], values, strict=True)
    loaded.save(tmp_path / "saved.onnx")
    assert_array_equal(
        numpy_helper.to_array(onnx.load(tmp_path / "saved.onnx").graph.initializer[0]), values, strict=True
    )


def test_an_unchanged_model_is_saved_byte_for_byte(tmp_path):
    model = parse(LINEAR, {"w": floats(4, 300), "b": f32([np.nan, -0.0, 1e-45] * 100)})
    model.doc_string = "kept"
    helper.set_model_props(model, {"classes": "a,b"})
    onnx.save(model, tmp_path / "model.onnx")
    burnish.load(tmp_path / "model.onnx").save(tmp_path / "saved.onnx")
    assert (tmp_path / "saved.onnx").read_bytes() == (tmp_path / "model.onnx").read_bytes()


@pytest.mark.parametrize("columns", [20_000, 262_000, 263_000])
def test_a_large_weight_leaves_its_neighbours_whole(columns, tmp_path):
    """Files are read whole up to 4 MiB, and mapped from there on."""
    weights = {"w": floats(4, columns), "b": floats(1)}
    onnx.save(parse(LINEAR, weights), tmp_path / "model.onnx")
    np.testing.assert_equal(burnish.load(tmp_path / "model.onnx").weights(), weights)


def test_unsorted_nodes_sparse_weights_and_weights_listed_as_inputs():
    model = parse("(float[4] x, float[4] w) => (float[4] y) { y = Add(a, s)  a = Mul(x, w) }", {"w": f32([1, 2, 3, 4])})
    parts = numpy_helper.from_array(f32([10, 20]), "s"), numpy_helper.from_array(i64([1, 3]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [4]))
    assert_array_equal(Case(model, {"x": f32([1, 1, 1, 1])}).run()[0], [1, 12, 3, 24])


@pytest.fixture
def split_model(tmp_path):
    """folder/model.onnx, whose weight `w` is in folder/weights.bin."""
    (tmp_path / "folder").mkdir()
    path = tmp_path / "folder" / "model.onnx"
    model = parse(LINEAR, {"w": floats(4, 300), "b": floats(300)})
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=2000)
    return path


def redirect(path, **entries):
    model = onnx.load(path, load_external_data=False)
    for entry in model.graph.initializer[0].external_data:
        entry.value = str(entries.get(entry.key, entry.value))
    path.write_bytes(model.SerializeToString())


def test_a_trained_model_gets_a_side_file_of_its_own(split_model, tmp_path):
    original = split_model.with_name("weights.bin").read_bytes()
    model, x = burnish.load(split_model), floats(2, 4)
    model.train({"x": x, "y": i64([3, 7])}, lr=0.1, out=tmp_path / "tuned.onnx")
    assert split_model.with_name("weights.bin").read_bytes() == original
    assert original != (tmp_path / "tuned.onnx.data").read_bytes() == model.weights()["w"].tobytes()
    expected = Case(onnx.load(tmp_path / "tuned.onnx"), {"x": x}).oracle()[0]
    np.testing.assert_allclose(model.run({"x": x})["y"], expected, atol=1e-5)


def test_an_unaligned_offset_past_four_gigabytes(split_model):
    weights, offset = floats(4, 300), 2**32 + 1
    with open(split_model.with_name("weights.bin"), "wb") as sparse_file:
        sparse_file.seek(offset)
        sparse_file.write(weights.tobytes())
    redirect(split_model, offset=offset)
    assert_array_equal(burnish.load(split_model).weights()["w"], weights)


@pytest.mark.parametrize(
    ("entries", "phrase"),
    [
        ({"location": "absent.bin"}, "'absent.bin' cannot be opened"),
        ({"offset": 4}, "cut short"),
        ({"offset": 2**64 - 1}, "cut short"),
        ({"offset": -4}, "not a number of bytes"),
        ({"length": 8}, "has 8 bytes, but its shape needs 4800"),
    ],
)
def test_a_bad_reference_to_a_side_file(split_model, entries, phrase):
    redirect(split_model, **entries)
    with pytest.raises(burnish.InputError, match=f"tensor 'w': .*{phrase}"):
        burnish.load(split_model)


def test_a_side_file_must_be_in_the_models_folder(split_model, tmp_path):
    outside = split_model.with_name("weights.bin").rename(tmp_path / "outside.bin")
    split_model.with_name("link.bin").symlink_to(outside)
    for location in ("../outside.bin", outside, "link.bin"):
        redirect(split_model, location=location)
        with pytest.raises(burnish.InputError, match="outside the model's folder"):
            burnish.load(split_model)


def test_a_download_cache_may_link_both_files(split_model, tmp_path):
    for name in ("model.onnx", "weights.bin"):
        (tmp_path / name).symlink_to(split_model.with_name(name))
    assert_array_equal(burnish.load(tmp_path / "model.onnx").weights()["w"], burnish.load(split_model).weights()["w"])


def test_bytes_cannot_have_a_side_file(split_model):
    with pytest.raises(burnish.InputError, match="load the model by its path"):
        burnish.load(split_model.read_bytes())


def test_weights_are_chosen_by_role():
    trained = {"scale": floats(3), "shift": floats(3), "matrix": floats(1, 3), "one_bias": floats(1), "gain": floats(3)}
    frozen = {
        **{name: floats(3) for name in ("input_mean", "input_deviation", "mean", "variance", "unused")},
        **{"half": f32(0.5), "root": f32([0.3]), "bound": f32(6)},
        **{"added_mask": f32([0, -1e9, 0]), "multiplied_mask": f32([1, 0, 1])},
    }
    model = parse(
        """(float[N,3] x, bool c) => (float[N,1] y) {
            a = Sub(x, input_mean)  b = Div(a, input_deviation)  d = BatchNormalization(b, scale, shift, mean, variance)
            in_node = Constant<value = float[3] {0.1, 0.2, 0.3}>()
            e = Sum(d, added_mask, in_node)  f = Mul(e, multiplied_mask)  g = Mul(f, root)  h = Clip(g, , bound)
            i = If(c) <then_branch = t () => (float[N,3] p) <float[3] in_branch = {4, 5, 6}> { p = Mul(h, in_branch) },
                       else_branch = u () => (float[N,3] q) { q = Mul(h, gain) }>
            turned = Transpose(matrix)  halved = Mul(turned, half)  j = MatMul(i, halved)  y = Add(j, one_bias) }""",
        trained | frozen,
    )
    assert set(Case(model, {}).load().trainable) == {*trained, "in_node", "in_branch"}


def test_trained_weights_go_back_into_constant_nodes_and_subgraphs(tmp_path):
    model = parse(
        """(float[N,2] x) => (float[N,2] y) {
            b = Constant<value = float[2] {0.1, 0.2}>()  a = Add(x, b)  c = Constant<value = bool {1}>()
            y = If(c) <then_branch = t () => (float[N,2] p) <float[2] w = {4, 5}> { p = Mul(a, w) },
                       else_branch = u () => (float[N,2] q) <float[2] w = {6, 7}> { q = Mul(a, w) }> }"""
    )
    loaded, x = Case(model, {}).load(), floats(8, 2)
    loaded.train({"x": x, "y": x}, loss="mse", lr=0.1, out=tmp_path / "tuned.onnx")
    weights = loaded.weights()
    assert (weights["w"] < [4, 5]).all() and (weights["b"] != f32([0.1, 0.2])).all()
    assert_array_equal(weights["w#2"], [6, 7])
    saved = Case(onnx.load(tmp_path / "tuned.onnx"), {"x": x})
    np.testing.assert_allclose(saved.oracle()[0], (x + weights["b"]) * weights["w"], rtol=1e-6)
