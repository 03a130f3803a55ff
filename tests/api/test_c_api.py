"""The C API, called from another language, beside ONNX Runtime and the command line."""

import ctypes
import itertools
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import c_binding as c
import numpy as np
import pytest
from cli_support import burnish, logged_losses, oracle, save_model, weights_of
from task_support import WORDS, save_encoder

import onnx

SCORES = [ctypes.c_double] * 2


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    """Writes mlp.onnx and data.npz, and gives the data."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(3)
    weights = {name: rng.standard_normal(shape).astype(np.float32) for name, shape in [("w1", (6, 8)), ("w2", (8, 3))]}
    graph = "(float[N,6] x) => (float[N,3] z, float[N,8] h) { a = MatMul(x, w1) h = Tanh(a) z = MatMul(h, w2) }"
    save_model("mlp.onnx", graph, weights)
    x = rng.standard_normal((50, 6)).astype(np.float32)
    np.savez("data.npz", x=x, y=x[:, :3].argmax(1))
    return dict(np.load("data.npz"))


@pytest.fixture
def model(rows):
    handle = c.make("model_load", "mlp.onnx", ["threads=1"])
    yield handle
    c.call("model_free", handle)


@pytest.fixture
def data(model):
    handle = c.make("data_load", model, "data.npz", None)
    yield handle
    c.call("data_free", handle)


def test_a_run_agrees_with_onnx_runtime_and_keeps_the_files_order(rows):
    contents = bytearray(Path("mlp.onnx").read_bytes())
    model = c.make("model_load_bytes", np.frombuffer(contents, np.uint8), len(contents), None)
    contents[:] = bytes(len(contents))
    outputs = c.make("model_run", model, c.arrays_of(x=rows["x"].astype(np.float64)))
    c.call("model_free", model)
    assert c.described(outputs) == [("z", "float32", [50, 3]), ("h", "float32", [50, 8])]
    for dtype in (np.float32, np.float64):
        np.testing.assert_allclose(c.contents(outputs, dtype)["z"], oracle("mlp.onnx", x=rows["x"]), atol=1e-5)


def test_inputs_and_outputs_are_described_and_can_be_filled_in(model, rows):
    assert c.described(c.make("model_outputs", model)) == [("z", "float32", [-1, 3]), ("h", "float32", [-1, 8])]
    inputs = c.make("model_inputs", model)
    assert c.described(inputs) == [("x", "float32", [-1, 6])]
    with pytest.raises(c.Failure, match="status 2: 'x' only describes"):
        c.make("model_run", model, inputs)
    c.set_array(inputs, "x", rows["x"][:2])
    assert c.contents(c.make("model_run", model, inputs))["z"].shape == (2, 3)

    shapeless = onnx.load("mlp.onnx")
    shapeless.graph.input[0].type.tensor_type.ClearField("shape")
    onnx.save(shapeless, "shapeless.onnx")
    assert c.described(c.make("model_inputs", c.make("model_load", "shapeless.onnx", None))) == [("x", "float32", None)]


@pytest.mark.parametrize("dtype", "bool int8 uint16 int32 int64 float16 float32 float64 complex128".split())
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_arrays_come_back_as_they_went_in(dtype, shape):
    array = np.random.default_rng(0).integers(0, 3, shape).astype(dtype)
    np.testing.assert_array_equal(c.contents(c.arrays_of(a=array))["a"], array, strict=True)


def test_any_byte_but_zero_is_true():
    flags = c.arrays_of(a=np.array([0, 1, 2, 255], np.uint8).view(bool))
    assert c.contents(flags)["a"].view(np.uint8).tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize(
    "dtype, rank, shape, size, phrase",
    [
        ("float", 1, [4], 16, "'float' is not a dtype"),
        ("float32", 1, [4], 4, r"takes 16 bytes as float32\[4\], but 4 were given"),
        ("float32", -1, [4], 16, "rank cannot be -1"),
        ("float32", 1, [-4], 16, "negative length"),
        ("float32", 2, [2**40, 2**40], 0, "more elements than"),
    ],
)
def test_an_array_that_cannot_be_is_refused_and_changes_nothing(dtype, rank, shape, size, phrase):
    arrays = c.arrays_of(a=np.int8(1))
    with pytest.raises(c.Failure, match=f"status 2: .*{phrase}"):
        c.call("arrays_set", arrays, "a", dtype, rank, np.array(shape), np.zeros(4, np.float32), size)
    assert c.contents(arrays) == {"a": 1}


def test_reading_needs_the_right_name_index_and_room():
    arrays, room = c.arrays_of(a=np.ones(4, np.float32)), np.zeros(4, np.float32)
    assert c.status_of("arrays_read", arrays, "b", "float32", room, 16) == c.BAD_INPUT
    assert c.status_of("arrays_read", arrays, "a", "float64", room, 16) == c.BAD_INPUT
    assert c.status_of("arrays_describe", arrays, 1, room, room, room, room) == c.BAD_INPUT
    assert not room.any()


@pytest.mark.parametrize(
    "options",
    [
        "epochs=2",
        "steps=7 optimizer=sgd lr=0.1 momentum=0.9 batch_size=8 no-shuffle freeze=w[1] class-weights=1,2,3",
        "lora=2 validate=0.2 seed=5 schedule=cosine warmup=1 epochs=3 class-weights=balanced",
        "init-from=other.npz map=old=w2 classes=4 strategy=mirrored devices=cpu:0,cpu:1",
    ],
)
def test_training_from_memory_gives_the_command_lines_file(model, rows, options):
    np.savez("other.npz", old=np.ones((8, 3), np.float32))
    flags = " ".join("--" + option.replace("_", "-").replace("=", " ", 1) for option in options.split())
    burnish(f"train mlp.onnx --data data.npz --threads 1 --out command.onnx --log log.jsonl {flags}")
    arrays, losses = c.arrays_of(**rows), []
    data = c.make("data_from_arrays", model, arrays, None)
    c.call("arrays_free", arrays)
    c.train(model, data, options.split(), lambda kind, event: kind == "step" and losses.append(c.number(event, "loss")))
    c.call("model_save", model, "library.onnx")
    assert losses == logged_losses()
    assert Path("library.onnx").read_bytes() == Path("command.onnx").read_bytes() != Path("mlp.onnx").read_bytes()


def test_scores_and_predictions_are_the_command_lines(model, data, rows):
    printed = json.loads(burnish("eval mlp.onnx --data data.npz --threads 1 --json").stdout)
    assert c.call("model_evaluate", model, data, None, gives=SCORES) == [printed["loss"], printed["accuracy"]]
    predicted = c.contents(c.make("model_predict", model, data, ["batch-size=16"]))
    np.testing.assert_allclose(predicted["z"], oracle("mlp.onnx", x=rows["x"]), atol=1e-5)
    numbers = c.make("data_from_arrays", model, c.arrays_of(x=rows["x"], wanted=predicted["z"] + 2), None)
    loss, accuracy = c.call("model_evaluate", model, numbers, ["target=wanted", "loss=l1"], gives=SCORES)
    assert loss == pytest.approx(2) and np.isnan(accuracy)


def test_an_adapter_and_the_names_of_classes_are_kept(model, rows):
    names = np.array(["ant", "bee", "cat"])[rows["y"]]
    np.savetxt("rows.csv", np.column_stack([rows["x"], names]), "%s", ",", header="a,b,c,d,e,f,label", comments="")
    data = c.make("data_load", model, "rows.csv", None)
    before = c.call("model_evaluate", model, data, None, gives=SCORES)
    c.train(model, data, ["lora=2", "lr=0.05", "epochs=3"])
    c.call("model_save_adapter", model, "adapter.safetensors")
    adapted = c.make("model_load", "mlp.onnx", ["adapter=adapter.safetensors"])
    after = c.call("model_evaluate", model, data, None, gives=SCORES)
    assert c.call("model_evaluate", adapted, data, None, gives=SCORES) == pytest.approx(after) and after[0] < before[0]
    found = [c.call("model_class_name", adapted, index, gives=[ctypes.c_char_p])[0] for index in range(4)]
    assert found == [b"ant", b"bee", b"cat", None]


def test_events_have_the_facts_that_the_header_lists(model, data):
    table = re.findall(
        r"^ \*   (\w+) {2,}(\w+(?:, \w+)+)? *(\w+(?:, \w+)*)?(?: \*/)?$", c.HEADER.read_text(), re.MULTILINE
    )
    listed = {kind: (re.findall(r"\w+", numbers), re.findall(r"\w+", texts)) for kind, numbers, texts in table}
    last = {}

    def listen(kind, event):
        numbers, texts = listed[kind]
        last[kind] = {name: c.number(event, name) for name in numbers} | {name: c.text(event, name) for name in texts}
        with pytest.raises(c.Failure, match=f"status 2: a {kind} event has no number named 'colour'"):
            c.number(event, "colour")
        return kind != "step"  # which stops nothing

    c.train(model, data, ["epochs=2", "lr=0.5"], listen, validation=data)
    assert last.keys() == listed.keys() == {"start", "step", "validation", "note"}
    assert last["start"] == dict(steps=4, steps_done=0, epochs=2, samples=50, lr=0.5, rank=0) | dict(
        loss="cross-entropy", task="classify"
    )
    assert last["step"].items() >= dict(step=4, epoch=2, samples=18, lr=0.5).items()
    scores = c.call("model_evaluate", model, data, None, gives=SCORES)
    assert [last["validation"]["loss"], last["validation"]["accuracy"]] == pytest.approx(scores)
    assert "cross-entropy" in last["note"]["text"]


def test_a_callback_may_save_the_model_and_stop_the_run(model, data):
    def listen(kind, event):
        if kind == "step" and c.number(event, "step") == 3:
            c.call("model_save", model, "during.onnx")
            return True

    c.train(model, data, ["steps=100"], listen)
    c.call("model_save", model, "after.onnx")
    burnish("train mlp.onnx --data data.npz --threads 1 --steps 3 --out three.onnx")
    np.testing.assert_equal([weights_of("during.onnx"), weights_of("after.onnx")], [weights_of("three.onnx")] * 2)


def test_a_callback_may_run_a_model_that_has_been_given_a_last_layer():
    graph = "(int64[N,2] ids) => (float[N,2,4] tokens) { tokens = Gather(table, ids) }"
    save_model("encoder.onnx", graph, {"table": np.eye(4, dtype=np.float32)})
    model, ids, seen = c.make("model_load", "encoder.onnx", None), np.array([[0, 1], [2, 3]]), []
    data = c.make("data_from_arrays", model, c.arrays_of(ids=ids, y=np.arange(2)), None)

    def listen(kind, _):
        if kind == "step":
            seen.extend(c.described(c.make("model_run", model, c.arrays_of(ids=ids))))

    c.train(model, data, ["classes=2"], listen)
    assert seen == [("logits", "float32", [2, 2])]


@pytest.mark.parametrize(
    "options, phrase",
    [
        ("learning-rate=1", "no option 'learning-rate'; it takes .* lr, "),
        ("threads=1", "no option 'threads'"),
        ("lr", "needs a value; write lr=RATE"),
        ("lr=0,1", "'lr' cannot be '0,1'; it takes a number"),
        ("lr=1 lr=2", "more than once"),
        ("epochs=1.5", "a whole number"),
        ("seed=-1", "a whole number from 0"),
        ("batch-size=0", "from 1"),
        ("target=", "takes some text"),
        ("tie=perhaps", "true or false"),
        ("optimizer=lion", "sgd, adam or adamw"),
        ("map=a=b", "needs 'init-from'"),
        ("epochs=1 steps=1", "give one"),
    ],
)
def test_a_bad_option_is_named(model, data, options, phrase):
    with pytest.raises(c.Failure, match=f"status 2: .*{phrase}"):
        c.train(model, data, options.split())


def test_a_failure_that_is_not_the_callers_has_its_own_status(model, data):
    with pytest.raises(c.Failure, match="status 1: .*step"):
        c.train(model, data, ["optimizer=sgd", "lr=1e38", "epochs=20"])


def language_model():
    Path("words").mkdir()
    save_encoder(np.random.default_rng(0), "words/model.onnx", len(WORDS), "logits")
    return c.make("model_load", "words", None)


def test_generation_streams_what_the_command_prints():
    model, pieces = language_model(), []
    take = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p)(lambda text, _: pieces.append(text) or 0)
    text = c.call("model_generate", model, "w1", ["max-tokens=5"], take, None, gives=[ctypes.c_char_p])[0]
    assert len(pieces) == 5 and b"".join(pieces) == text
    assert burnish("generate words --prompt w1 --max-tokens 5").stdout == text.decode() + "\n"


def test_every_pointer_is_checked(model, data, rows):
    """Each function is called with good arguments, and then with each pointer null in turn."""
    may_be_null = {"options", "validation", "callback", "context"}
    trainer, batches = c.make("trainer_create", model, None), itertools.cycle([data, None])
    c.call("trainer_step", trainer, data, None)
    c.call("trainer_save_state", trainer, "state.safetensors")
    contents, answer = Path("mlp.onnx").read_bytes(), np.zeros(1, np.int64)
    good = dict(model=model, data=data, arrays=c.arrays_of(x=rows["x"]), name="x", dtype="float32", rank=2, index=0)
    good |= dict(inputs=good["arrays"], shape=np.array([50, 6]), elements=rows["x"], bytes=1200, size=len(contents))
    good |= dict(trainer=trainer, batch=data, weights=c.arrays_of(), next=c.Batches(lambda _: next(batches)))
    special = {
        "arrays_set_texts": dict(name="words", texts=["a"], count=1, arrays=c.arrays_of()),
        "trainer_save_state": dict(path="state.safetensors"),
        "trainer_load_state": dict(path="state.safetensors"),
        "model_load": dict(path="mlp.onnx"),
        "model_load_bytes": dict(bytes=contents),
        "model_save": dict(path="saved.onnx"),
        "model_save_adapter": dict(path="saved.safetensors"),
        "model_generate": dict(model=language_model(), prompt="w1"),
        "data_load": dict(path="data.npz"),
        "event_number": dict(name="steps"),
        "event_text": dict(name="loss"),
    }
    checked = set()

    def check(function, **more):
        known = good | dict.fromkeys(may_be_null) | special.get(function, {}) | more
        kinds = c.declarations()[function][1]
        is_answer = {key: kind.endswith("**") or kind in ("int*", "size_t*", "double*") for key, kind in kinds.items()}
        arguments = {key: answer if is_answer[key] else known[key] for key in kinds}
        assert c.status_of(function, *arguments.values()) == c.OK, function
        for key in [key for key, kind in kinds.items() if "*" in kind and key not in may_be_null]:
            if (function, key) == ("trainer_step", "loss"):
                continue
            assert c.status_of(function, *(arguments | {key: None}).values()) == c.BAD_INPUT, (function, key)
            assert c.status_of("last_error") == f"the argument '{key}' is NULL".encode()
        checked.add(function)

    def listen(kind, event):
        if kind == "start":
            check("event_number", event=event)
            check("event_text", event=event)

    c.train(model, data, ["lora=1"], listen)
    check("model_save_adapter")  # before any other training
    for function, (result, _) in c.declarations().items():
        if result == "void":
            c.call(function, None)
        elif result == "int" and function not in checked:
            check(function)
    assert len(checked) >= 20


def test_a_failure_gives_a_null_handle_and_a_message_for_its_thread_alone():
    def failed_load(path):
        handle = np.ones(1, np.int64)
        assert c.status_of("model_load", path, None, handle) == c.BAD_INPUT and handle[0] == 0
        return c.status_of("last_error")

    assert b"here.onnx" in failed_load("here.onnx")
    with ThreadPoolExecutor(1) as other:
        assert other.submit(c.status_of, "last_error").result() == b""
        assert b"there.onnx" in other.submit(failed_load, "there.onnx").result()
    assert b"here.onnx" in c.status_of("last_error") and b"there" not in c.status_of("last_error")
