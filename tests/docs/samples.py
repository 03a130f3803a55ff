"""Writes small files under the names that the docs and the help use, into the working folder."""

import gzip
import json
import struct
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse
from cli_support import save_model
from PIL import Image
from safetensors.numpy import save_file
from text_support import trained
from tokenizers import decoders, pre_tokenizers

rng = np.random.default_rng(0)
_TURNS = [("user", "When?"), ("assistant", "10:45"), ("assistant", "We leave")]


def _weights(**shapes):
    return {name: 0.3 * rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}


def _vectors():
    weights = _weights(w1=(6, 8), w2=(8, 3))
    graph = "(float[N,6] x) => (float[N,3] logits) { a = MatMul(x, w1) h = Tanh(a) logits = MatMul(h, w2) }"
    save_model("model.onnx", graph, weights)
    save_file(weights, "pretrained.safetensors")
    for name in ("data", "train", "test"):
        x = rng.standard_normal((40, 6), np.float32)
        np.savez(name, x=x, y=x[:, :3].argmax(1))


def _customers():
    cities = ["Oslo", "Lima", "Pune", "Graz"]
    rows = [
        f"{i},{30_000 + 700 * i},{cities[i % 4]},{20 + i if i % 7 else ''},{'stays' if i > 20 else 'leaves'}"
        for i in range(40)
    ]
    Path("customers.csv").write_text("\n".join(["id,income,city,age,label", *rows]))


def _save_cnn(path, channels, classes):
    graph = f"""(float[N,{channels},8,8] image) => (float[N,{classes}] logits) {{
        c = Conv(image, filters) p = GlobalAveragePool(c) f = Flatten(p) logits = MatMul(f, "head.kernel") }}"""
    save_model(path, graph, _weights(filters=(4, channels, 3, 3), **{"head.kernel": (4, classes)}))


def _digits():
    _save_cnn("cnn.onnx", 1, 10)
    images, labels = rng.integers(0, 256, (20, 8, 8), np.uint8), np.arange(20, dtype=np.uint8) % 10
    np.savez("digits", image=images[:, None] / 255, label=labels)
    for part in ("train", "t10k"):
        for kind, array in [("images-idx3", images), ("labels-idx1", labels)]:
            header = struct.pack(f">xxBB{array.ndim}I", 8, array.ndim, *array.shape)
            Path(f"{part}-{kind}-ubyte.gz").write_bytes(gzip.compress(header + array.tobytes()))
    Path("keras").mkdir()
    kernels = {"conv/kernel": (3, 3, 1, 4), "dense/kernel": (4, 10), "old/kernel": (10, 10)}
    save_file(_weights(**kernels), "keras/model.safetensors")


def _photos():
    _save_cnn("resnet.onnx", 3, 2)
    for name in ("ant", "bee"):
        Path("photos", name).mkdir(parents=True)
        Image.fromarray(rng.integers(0, 256, (12, 16, 3), np.uint8)).save(f"photos/{name}/001.jpg")


def _boxes():
    """One level of 2 by 2 cells, in the layout of YOLO26."""
    graph = """(float[N,3,8,8] images) => (float[N,6,4] output0) <int64[3] rows = {0, -1, 4}, float[1] stride = {4},
        float[1,4,4] centres = {0.5,1.5,0.5,1.5, 0.5,0.5,1.5,1.5, 0.5,1.5,0.5,1.5, 0.5,0.5,1.5,1.5},
        float[1,4,1] signs = {-1, -1, 1, 1}> {
        a = Conv<strides=[4,4]>(images, sides) b = Conv<strides=[4,4]>(images, classes) c = Reshape(a, rows)
        d = Reshape(b, rows) e = Mul(c, signs) f = Add(centres, e) g = Mul(f, stride) h = Sigmoid(d)
        output0 = Concat<axis=1>(g, h) }"""
    save_model("yolo11n.onnx", graph, _weights(sides=(4, 3, 4, 4), classes=(2, 3, 4, 4)))
    Path("cells").mkdir()
    Image.fromarray(rng.integers(0, 256, (12, 16, 3), np.uint8)).save("cells/001.jpg")
    Path("cells/001.txt").write_text("0 0.5 0.5 0.4 0.4\n")
    Path("data.yaml").write_text("train: cells\nval: cells\nnames: [RBC, WBC, platelet]\n")


def _pairs():
    for name, outputs, scale in (("unet", 1, 1), ("denoiser", 3, 1), ("upscaler", 3, 2)):
        graph = f"""(float[N,3,H,W] image) => (float[N,{outputs},h,w] out) <float[4] by = {{1,1,{scale},{scale}}}> {{
            large = Resize(image, , by) out = Conv(large, filters) }}"""
        save_model(f"{name}.onnx", graph, _weights(filters=(outputs, 3, 1, 1)))
    picture = rng.integers(0, 256, (8, 8, 3), np.uint8)
    pictures = {
        "scenes/{}/images": picture,
        "scenes/{}/masks": picture[..., 0] // 128,
        "small/{}/inputs": picture[::2, ::2],
    }
    pictures |= dict.fromkeys(["noisy/{}/inputs", "noisy/{}/targets", "small/{}/targets"], picture)
    for folder, pixels in pictures.items():
        for split in ("train", "val"):
            Path(folder.format(split)).mkdir(parents=True)
            Image.fromarray(pixels).save(f"{folder.format(split)}/0.png")


def _wide():
    graph = "(float[N,6] x) => (float[N,3] logits) { a = MatMul(x, w1) h = Tanh(a) logits = MatMul(h, w2) }"
    save_model("wide.onnx", graph, _weights(w1=(6, 64), w2=(64, 3)))


def _texts():
    trained("WordPiece", None, pre_tokenizers.Whitespace()).save("tokenizer.json")
    graph = """(int64[N,L] input_ids) => (float[N,2] logits) <int64[1] axes = {1}> {
        e = Gather(table, input_ids) m = ReduceMean<keepdims=0>(e, axes) logits = MatMul(m, head) }"""
    save_model("bert.onnx", graph, _weights(table=(900, 4), head=(4, 2)))
    Path("reviews.csv").write_text("text,label\nThe ferry is free,good\nThe tickets leave,bad\n")


def _chats():
    words = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer = trained("BPE", None, words)
    tokenizer.decoder = decoders.ByteLevel()
    Path("smollm2").mkdir()
    tokenizer.save("smollm2/tokenizer.json")
    Path("smollm2/chat_template.jinja").write_text("{% for m in messages %}{{ m.content }}[SEP]{% endfor %}")
    graph = """(int64[N,L] input_ids) => (float[N,L,900] logits) {
        e = Gather(table, input_ids) logits = MatMul(e, "out_proj.weight") }"""
    save_model("smollm2/model.onnx", graph, _weights(table=(900, 4), **{"out_proj.weight": (4, 900)}))
    question, good, bad = ({"role": role, "content": text} for role, text in _TURNS)
    Path("chats.jsonl").write_text(json.dumps({"messages": [question, good]}))
    Path("pairs.jsonl").write_text(json.dumps({"prompt": [question], "chosen": [good], "rejected": [bad]}))


def _test_results():
    Path("build").mkdir()
    Path("build/CTestTestfile.cmake").write_text('add_test(Conv.Forward "true")\n')
    Path("ci.log").write_text("[ RUN      ] Conv.Forward\n[       OK ] Conv.Forward (1 ms)\n")


def write_samples():
    for write in (_vectors, _customers, _digits, _photos, _pairs, _wide, _texts, _chats, _test_results, _boxes):
        write()
    scipy.io.mmwrite("graph.mtx", scipy.sparse.random(20, 20, 0.2, random_state=0))
