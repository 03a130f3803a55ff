"""Tensors of strings, against ONNX Runtime."""

import io
import random

import burnish
import numpy as np
import PIL.Image
import pytest
from making import f32, graph, i64, node


def texts(values):
    return np.array(values, object)


WORDS = texts([["ant", "", "Ünï 字"], ["bee", "a\0b", "ant"]])
PROSE = texts(["The cat's  hat, née 42.", "", "x yy,zzz", "a b"])


def tokenizer(mark=0, mincharnum=1, **settings):
    return node("com.microsoft.Tokenizer", PROSE, mark=mark, mincharnum=mincharnum, pad_value="#", **settings)


def encoder(x, opset, **settings):
    case = node("ai.onnx.ml.LabelEncoder", x, **settings)
    case.model.opset_import[1].version = opset
    return case


CASES = [
    node("Transpose", WORDS),
    node("Concat", WORDS, WORDS[:, ::-1], axis=1),
    node("Gather", WORDS, i64([2, 0]), axis=1),
    node("Tile", WORDS, i64([2, 1])),
    node("Where", np.array([True, False, True]), WORDS, texts("else")),
    node("Cast", texts(["3.5", "-1e3", "+INF", "nan"]), to=1),
    node("Cast", texts(["9007199254740993", "-7"]), to=7),
    node("Cast", f32([0.1, 314.15926, -np.inf, np.nan, 2]), to=8),
    node("Cast", i64([-3, 2**60]), to=8),
    node("RegexFullMatch", texts(["é", "e", "e\n"]), pattern=r"\w$"),
    node("StringSplit", PROSE, outputs=2, maxsplit=2),
    tokenizer(tokenexp=r"\b\w\w+\b"),
    tokenizer(tokenexp="[a-z]|[a-z]+", mincharnum=2, mark=1),
    tokenizer(tokenexp="."),
    tokenizer(separators=[" ", ","], mincharnum=2),
    tokenizer(separators=[""]),
    encoder(WORDS, 2, keys_strings=["ant", "bee"], values_floats=[0.5, 2.0]),
    encoder(f32([1, np.nan, 3]), 4, keys_floats=[np.nan, 1.0], values_strings=["gap", "one"]),
    encoder(i64([1, 5]), 1, classes_strings=["ant", "bee"], default_string="?"),
    node("ai.onnx.ml.CategoryMapper", WORDS, cats_strings=["bee"], cats_int64s=[7], default_int64=-2),
    node("ai.onnx.ml.OneHotEncoder", WORDS, cats_strings=["bee", "ant"]),
    graph("""(int64[2] i) => (string[2] y) <string[2] names = {"a", "b"}> { y = Gather(names, i) }""", i=i64([1, 0])),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.model.graph.node[0].op_type)
def test_values(case):
    for ours, theirs in zip(case.run(), case.oracle(), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_results_keep_their_text_after_the_model_and_later_calls():
    body = "(string[N] x) => (string[N] y) { twice = StringConcat(x, x)  y = StringConcat(twice, x) }"
    model, chance = graph(body).load(), random.Random(0)
    batches = [["".join(chance.choices("aé字 ", k=chance.randrange(40))) for _ in range(5)] for _ in range(20)]
    results = [model.run({"x": np.array(batch)})["y"] for batch in batches]
    del model
    assert [result.tolist() for result in results] == [[3 * text for text in batch] for batch in batches]


@pytest.mark.parametrize(
    ("case", "phrase"),
    [
        (node("Add", WORDS, WORDS), "does not take strings"),
        (node("MatMul", WORDS, WORDS.T), "cannot multiply"),
        (node("ArgMax", WORDS), "has no order"),
        (node("Cast", WORDS, to=1), 'the string "ant" is not a number'),
        (node("RegexFullMatch", WORDS, pattern="(?<=a)b"), "not one of RE2's"),
        (node("StringNormalizer", texts([b"\xff"]), case_change_action="LOWER"), "not valid UTF-8"),
        (node("Identity", texts(["a", None])), "must hold only strings"),
        (node("ImageDecoder", np.frombuffer(b"P6 9 9 255 short", np.uint8)), "not a whole PGM or PPM"),
    ],
)
def test_refusals(case, phrase):
    with pytest.raises(burnish.InputError, match=phrase):
        case.run()


def test_a_gpu_refuses_them(simulated_gpu):
    case = node("Transpose", WORDS)
    with pytest.raises(burnish.InputError, match="use the CPU"):
        burnish.load(case.model.SerializeToString(), device=simulated_gpu).run(case.inputs)


def test_one_model_decodes_images_of_any_size():
    model = graph("(uint8[N] x) => (uint8[H,W,3] y) { y = ImageDecoder(x) }").load()
    for size in [(4, 6), (6, 4)]:
        grey, file = np.arange(24, dtype=np.uint8).reshape(size), io.BytesIO()
        PIL.Image.fromarray(grey).save(file, "bmp")
        np.testing.assert_array_equal(
            model.run({"x": np.frombuffer(file.getvalue(), np.uint8)})["y"], np.dstack([grey] * 3)
        )
