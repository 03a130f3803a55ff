"""Every task's training step, and generation, on a GPU as on the CPU. It imports only what a GPU host has."""

import functools
import json
from pathlib import Path

import detect_support
import language_support
import numpy as np
import pytest
import speech_support
import torch
import transformers
from cli_support import PROGRAM, burnish, logged_losses, save_model
from devices import assert_no_cpu_fallback
from language_support import say, write_rows
from pixel_support import filters, save_picture, save_scenes, save_unet, scene
from scipy.io import wavfile
from task_support import WORDS, save_linear, save_table, save_tokenizer

pytestmark = pytest.mark.filterwarnings("ignore")
BLOCKED_ATTENTION = {"weigh", "weigh_backward"}
# A last layer with factors beside it is not computed in blocks.
LORA = "--lora 2 --train-only *_proj.*"
LANGUAGE_KERNELS = {*BLOCKED_ATTENTION, "token_loss"}


def make_bert(folder):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.BertConfig(vocab_size=len(WORDS), max_position_embeddings=32, initializer_range=0.3, **sizes)
    model = transformers.BertModel(config, add_pooling_layer=False)
    save_tokenizer(folder)
    ids = torch.ones(2, 5, dtype=torch.int64)
    inputs = {"input_ids": ids, "attention_mask": torch.tril(ids, 3)}
    axes = {name: {1: "length"} for name in [*inputs, "last_hidden_state"]}
    speech_support.export(lambda **x: model(**x)[0], model, folder / "model.onnx", inputs, "last_hidden_state", axes)


def llama():
    """Its vocabulary is just large enough to have the loss in blocks."""
    model = language_support.make_llama()
    model.resize_token_embeddings(4096, mean_resizing=False)
    return model


def make_llama(folder):
    language_support.export(llama(), folder, language_support.make_tokenizer(), has_cache=True)


def make_four_bit_llama(folder):
    language_support.export_as_genai(llama(), folder.with_name("whole"), language_support.make_tokenizer())
    language_support.quantize_to_four_bits(folder.with_name("whole"), folder)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Gives the folder that a function has made, once."""

    @functools.cache
    def folder_of(make):
        folder = tmp_path_factory.mktemp("export") / "model"
        make(folder)
        return folder

    return folder_of


@pytest.fixture
def rng(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    return np.random.default_rng(0)


def texts(rng):
    return [" ".join(rng.choice(WORDS[2:], length)) for length in (10, 6, 9, 8)]


# Each of these writes a task's files, and gives the start of its command.
def classify_images(rng, exported):
    graph = """(float[N,3,24,32] x) => (float[N,2] out) {
        c = Conv<strides=[2,2]>(x, weight) r = Relu(c) p = GlobalAveragePool(r) f = Flatten(p)
        out = MatMul(f, head) }"""
    save_model("m.onnx", graph, {"weight": filters(rng, 4, 3), "head": rng.standard_normal((4, 2), np.float32)})
    for i in range(4):
        save_picture(f"data/{'ab'[i % 2]}/{i}.png", scene(rng, 1 + i % 2 * 3)[0])
    return "m.onnx --data data --task classify --lr 0.5"


def classify_text(rng, exported):
    save_table("d.csv", text=texts(rng), label=list("abab"))
    return f"{exported(make_bert)} --data d.csv --task classify --classes auto --lr 0.1"


def classify_sound(rng, exported):
    for i, word in enumerate(["low", "top", "low", "top"]):
        Path("data", word).mkdir(parents=True, exist_ok=True)
        wavfile.write(f"data/{word}/{i}.wav", speech_support.RATE, speech_support.spoken([word], rng, seconds=0.05))
    return f"{exported(speech_support.make_wav2vec2)} --data data --task classify --classes auto --lr 0.02"


def multi_label(rng, exported):
    save_linear(rng, 3)
    np.savez("d.npz", x=rng.standard_normal((4, 4), np.float32), y=np.float32(rng.random((4, 3)) < 0.5))
    return "m.onnx --data d.npz --task multi-label --lr 0.3"


def regress(rng, exported):
    save_linear(rng, 2)
    np.savez("d.npz", x=rng.standard_normal((4, 4), np.float32), y=rng.standard_normal((4, 2), np.float32))
    return "m.onnx --data d.npz --task regress --lr 0.1"


def detect(family, rng, exported):
    if family == "detr":
        detect_support.make_detr(Path())
    else:
        detect_support.export(getattr(detect_support, family)(), "model.onnx")
    data = detect_support.save_coco(detect_support.scenes(rng, 2))
    return f"model.onnx --data {data} --task detect --image-size 48 --no-augment --ema 0 --lr 0.005"


def segment(rng, exported):
    save_unet(rng, 3)
    save_scenes(rng, count=2, sizes=((12, 16),))
    return "m.onnx --data data --task segment --no-augment --lr 0.3"


def restore(rng, exported):
    save_unet(rng, 3, residual=True)
    for name in ("inputs/0", "inputs/1", "targets/0", "targets/1"):
        save_picture(f"data/{name}.png", scene(rng, size=(12, 16))[0])
    return "m.onnx --data data --task restore --no-augment --lr 0.3"


def tag(rng, exported):
    sentences = [text.split() for text in texts(rng)]
    write_rows("d.jsonl", [{"tokens": s, "tags": rng.choice(["O", "B-PER"], len(s)).tolist()} for s in sentences])
    return f"{exported(make_bert)} --data d.jsonl --task tag --classes auto --lr 0.1"


def embed(rng, exported):
    save_table("d.csv", anchor=texts(rng), positive=texts(rng))
    return f"{exported(make_bert)} --data d.csv --task embed --lr 0.01"


def chat(make, options, rng, exported):
    facts = {"Who?": "Ada", "When, then?": "At ten"}
    write_rows("d.jsonl", [{"messages": [say("user", q), say("assistant", a)]} for q, a in facts.items()])
    return f"{exported(make)} --data d.jsonl --task language {options} --lr 0.02"


def preferences(rng, exported):
    write_rows("d.jsonl", [{"prompt": "Who keeps it?", "chosen": "Ada", "rejected": "Nobody"}])
    return f"{exported(make_llama)} --data d.jsonl --task language {LORA} --lr 0.02"


def seq2seq(rng, exported):
    save_table("d.csv", source=["a b c d e", "h g"], target=["ed cb ahg", "g h"])
    return f"{exported(speech_support.make_t5)} --data d.csv --task seq2seq --lr 0.05"


def transcribe(make, options, rng, exported):
    speech_support.save_clips(rng, 2, most_words=2)
    return f"{exported(make)} --data clips.csv --task transcribe {options} --lr 0.01"


def activity(rng, exported):
    graph = """(float[batch,samples] input, float[2,batch,4] state, int64 sr)
        => (float[batch,1] output, float[2,batch,4] stateN) <int64 zero = {0}> {
        heard = MatMul(input, w) sum = Add(state, heard) stateN = Tanh(sum)
        top = Gather(stateN, zero) z = MatMul(top, v) output = Sigmoid(z) }"""
    save_model("m.onnx", graph, {"w": np.float32(rng.normal(0, 0.1, (576, 4))), "v": np.ones((4, 1), np.float32)})
    wavfile.write("a.wav", speech_support.RATE, speech_support.spoken(["low"], rng))
    write_rows("d.jsonl", [{"file": "a.wav", "segments": [{"start": 0.05, "end": 0.15}]}])
    return "m.onnx --data d.jsonl --task activity --lr 0.05"


# For each: what makes its files, the kinds of node that it may run on the CPU, and kernels that it must use.
CASES = {
    "classify-images": (classify_images, [], set()),
    "classify-text": (classify_text, [], BLOCKED_ATTENTION),
    "classify-sound": (classify_sound, [], BLOCKED_ATTENTION),
    "multi-label": (multi_label, [], set()),
    "regress": (regress, [], set()),
    "detect-yolov8": (functools.partial(detect, "Yolov8"), ["AssignCells"], set()),
    "detect-yolov5": (functools.partial(detect, "Yolov5"), ["MatchAnchors"], set()),
    "detect-yolox": (functools.partial(detect, "Yolox"), ["AssignCells"], set()),
    "detect-detr": (functools.partial(detect, "detr"), ["MatchQueries"], BLOCKED_ATTENTION),
    "segment": (segment, [], set()),
    "restore": (restore, [], set()),
    "tag": (tag, [], BLOCKED_ATTENTION),
    "embed": (embed, [], BLOCKED_ATTENTION),
    "language": (functools.partial(chat, make_llama, ""), [], LANGUAGE_KERNELS),
    "language-lora": (functools.partial(chat, make_llama, LORA), [], LANGUAGE_KERNELS),
    "language-4-bit": (functools.partial(chat, make_four_bit_llama, LORA), [], {*LANGUAGE_KERNELS, "unpack"}),
    "language-dpo": (preferences, [], LANGUAGE_KERNELS),
    "seq2seq": (seq2seq, [], BLOCKED_ATTENTION),
    "transcribe-whisper": (
        functools.partial(transcribe, speech_support.make_whisper, "--language en"),
        [],
        BLOCKED_ATTENTION,
    ),
    "transcribe-ctc": (functools.partial(transcribe, speech_support.make_wav2vec2, ""), [], {"ctc", "ctc_gradient"}),
    "activity": (activity, [], set()),
}


def kernels_of(line, allowed=()):
    return {part for how in assert_no_cpu_fallback(PROGRAM, *line.split(), allowed=allowed) for part in how.split("+")}


def training(case, rng, exported):
    """Gives a command, and its losses on the CPU."""
    start = CASES[case][0](rng, exported)
    out = "tuned/" if Path(start.split()[0]).is_dir() else "tuned.onnx"
    line = f"train {start} --optimizer sgd --batch-size 4 --no-shuffle --steps 3 --log log.jsonl --out {out}"
    burnish(line)
    return line, logged_losses()


@pytest.mark.parametrize("case", CASES)
def test_a_tasks_step_stays_on_the_gpu_and_gives_the_cpus_losses(gpu, case, rng, exported):
    _, allowed, kernels = CASES[case]
    line, expected = training(case, rng, exported)
    assert abs(expected[-1] / expected[0] - 1) > 5e-3, "the losses would not show a wrong gradient"
    assert kernels <= kernels_of(f"{line} --device {gpu}", allowed)
    assert logged_losses() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("case", ["language-lora", "language-4-bit"])
def test_in_bfloat16_a_language_models_attention_is_cudnns(gpu, case, rng, exported):
    line, expected = training(case, rng, exported)
    kernels = kernels_of(f"{line} --device {gpu} --precision bf16")
    assert {"cudnn", "token_loss"} <= kernels and not kernels & BLOCKED_ATTENTION
    assert logged_losses() == pytest.approx(expected, rel=1e-2)


@pytest.mark.parametrize("make", [make_llama, make_four_bit_llama])
def test_generation_keeps_its_cache_on_the_gpu(gpu, make, rng, exported):
    line = f"generate {exported(make)} --prompt lighthouse --raw --max-tokens 4 --ignore-end --json"
    assert "write_to_cache" in kernels_of(f"{line} --device {gpu}")
    assert json.loads(burnish(f"{line} --device {gpu}").stdout) == json.loads(burnish(line).stdout)
