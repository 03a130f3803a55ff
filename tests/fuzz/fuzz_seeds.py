"""Small, valid inputs for each fuzzer to start from, written by the libraries whose formats they are."""

import collections
import gzip
import io
import itertools
import json
import struct
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
RNG = np.random.default_rng(0)


def folder(*files):
    """One input that stands for several files, each a name and its contents. See support/files.h."""
    encoded = ((name, text.encode() if isinstance(text, str) else text) for name, text in files)
    return b"\n".join(b"=== " + name.encode() + b"\n" + contents for name, contents in encoded)


def written(save):
    stream = io.BytesIO()
    save(stream)
    return stream.getvalue()


def npy(array):
    return written(lambda stream: np.save(stream, array))


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def arrays():
    import scipy.sparse

    numbers = np.arange(12).reshape(2, 3, 2)
    for dtype in ("?", "u1", ">i2", "<i8", "<f2", ">f4", "c8", "U3"):
        yield npy(numbers.astype(dtype))
    yield from map(npy, (np.asfortranarray(numbers), np.float32(1), np.zeros((0, 2)), numbers.astype("u1")[None]))
    yield gzip.compress(npy(numbers))
    yield written(lambda stream: np.savez(stream, x=numbers, y=np.arange(2)))
    yield written(lambda stream: np.savez_compressed(stream, x=numbers, y=np.arange(2)))
    labels = b"\0\0\x08\x01" + struct.pack(">I", 2) + b"\0\1"
    for code, dtype in ((8, "u1"), (11, ">i2"), (13, ">f4")):
        images = bytes([0, 0, code, 3]) + struct.pack(">3I", 2, 3, 2) + numbers.astype(dtype).tobytes()
        yield folder(("images-idx3", images), ("labels-idx1", labels))
    matrix = scipy.sparse.coo_matrix(np.triu(np.arange(16, dtype="f4").reshape(4, 4) % 3))
    for layout in (matrix, matrix.tocsr(), matrix.tocsc(), matrix.todia(), matrix.tobsr((2, 2))):
        members = np.load(io.BytesIO(written(lambda stream, m=layout: scipy.sparse.save_npz(stream, m))))
        yield folder(*((name, npy(members[name])) for name in sorted(members, key=lambda name: name != "format")))


def tables():
    table = 'a,b,label\n1,2.5,cat\n-3,4e2,"dog, ""big""\nand old"\n'
    yield from (table.encode(), table.encode("utf-16"), table.encode("utf-8-sig"), gzip.compress(table.encode()))
    yield "A title\r\nx;y;\r\n1,5;\u22122;\r\n2,25;TRUE;\r\n".encode()
    yield b'text\tlabel\n"Well, he said\tyes\nand "so" on\tno\n'
    yield b"# 0| 1| 2\n1| 2| 3\n4| 5| 6\n"
    yield b'{"x":[[1,2],[3,4]],"y":true,"text":"a b"}\n{"y":"3","x":[[5,6],[7,8.5]],"text":"\\u00e9 d"}\n'
    yield folder(("a.conll", "-DOCSTART- -X- O\n\nAda NNP B-PER\nwrote VBD O\r\n\n# id = 2\nin IN O\nKent NNP B-LOC\n"))
    yield folder(("a.conll", "New York\tB-LOC\nis\tO\n\t\nbig\tO\n"))
    for kind, body in {
        "coordinate real general": "% note\n2 3 2\n1 1 1.5\n2 3 -2d1\n",
        "coordinate pattern symmetric": "3 3 2\n2 1\n3 3\n",
        "coordinate complex hermitian": "2 2 1\n2 1 1 -1\n",
        "array integer skew-symmetric": "3 3\n1\n2\n3\n",
    }.items():
        yield folder(("a.mtx", f"%%MatrixMarket matrix {kind}\n{body}"))
    yield folder(("a.toml", 'lr = 0.1 # fast\n[train]\nfreeze = [\n "a#\\"b",\n \'c\',\n]\n'))


def images():
    from PIL import Image

    picture = Image.fromarray(RNG.integers(0, 256, (7, 9, 3), dtype=np.uint8))
    exif = Image.Exif()
    exif[0x112] = 6

    def saved(mode, kind, **options):
        return written(lambda stream: picture.convert(mode).save(stream, kind, **options))

    for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16"):
        yield folder(("a.png", saved(mode, "png", exif=exif)))
    for mode in ("L", "RGB", "CMYK"):
        yield folder(("a.jpg", saved(mode, "jpeg", exif=exif, optimize=True)))
    yield folder(("a.jpg", saved("RGB", "jpeg", progressive=True)))
    for kind, modes in (("bmp", ("1", "P", "RGB")), ("webp", ("RGB", "RGBA")), ("tiff", ("P", "LA", "CMYK", "I;16"))):
        for mode in modes:
            yield folder((f"a.{kind}", saved(mode, kind, exif=exif)))
    yield folder(("a.webp", saved("RGB", "webp", lossless=True, xmp=b'tiff:Orientation="8"')))
    for compression in ("tiff_lzw", "jpeg"):
        yield folder(("a.tiff", saved("RGB", "tiff", compression=compression)))
    runs = bytes([3, 1, 0, 3, 1, 0, 1, 0, 0, 2, 1, 1, 0, 0, 0, 1])
    yield folder(("a.bmp", b"BM" + struct.pack("<I4xIIiiHHI28x", 78, 62, 40, 7, 2, 1, 8, 1) + runs))
    levels = {"image_mean": [0.5, 0.4, 0.3], "image_std": 0.5, "rescale_factor": 0.004, "do_flip_channel_order": True}
    for name, settings in (
        ("preprocessor_config", {"size": {"shortest_edge": 6}, "crop_size": 4, "resample": 3, **levels}),
        ("preprocessor_config", {"size": {"height": 6, "width": 3}, "resample": 0}),
        ("preprocessor_config", {"size": 8, "crop_pct": 0.875, "resample": 1}),
        (
            "preprocessor_config",
            {"image_processor_type": "DetrImageProcessor", "size": 6, "max_size": 7, "pad_size": 8},
        ),
        ("preprocessor_config", {"image_processor_type": "DPTImageProcessor", "size": 6, "keep_aspect_ratio": True}),
        ("processor_config", {"image_processor": {"image_processor_type": "Swin2SRImageProcessor", "size_divisor": 4}}),
        ("config", {"pretrained_cfg": {"input_size": [3, 6, 4], "crop_mode": "border"}}),
        ("config", {"pretrained_cfg": {"input_size": [3, 6, 6], "crop_pct": 0.9, "mean": [0.5], "std": [0.2]}}),
    ):
        yield folder(("a.png", saved("1", "png")), (f"{name}.json", compact(settings)))


def boxes():
    from PIL import Image

    picture = written(lambda stream: Image.new("1", (8, 6)).save(stream, "png"))
    yolo = ("images/train/a.png", picture), ("labels/train/a.txt", "0 0.5 0.5 0.25 1\n1 0.1 0.1 0.9 0.2 0.5 0.8\n")
    yield folder(*yolo, ("classes.txt", "cat\ndog\n"))
    yield folder(("data.yaml", "train: images/train\nval: [images/train]\nnames: {0: cat, 1: dog}\n"), *yolo)
    yield folder(
        ("data.yaml", "train: a.txt\nnc: 2\nnames:\n- cat\n- dog\n"), ("a.txt", "./images/train/a.png\n"), *yolo
    )
    for outline in ([[1, 1, 6.5, 1, 4, 5]], {"size": [6, 8], "counts": [7, 4, 37]}, {"size": [6, 8], "counts": "74U1"}):
        found = {"image_id": 1, "category_id": 3, "bbox": [1, 1, 5.5, 4], "area": 9, "iscrowd": 0}
        coco = {
            "images": [{"id": 1, "file_name": "a.png", "width": 8, "height": 6}],
            "annotations": [found | {"segmentation": outline}],
            "categories": [{"id": 3, "name": "cat"}],
        }
        yield folder(("a.json", compact(coco)), ("a.png", picture))
    corners = "<xmin>1</xmin><ymin>1</ymin><xmax>7.5</xmax><ymax>5</ymax>"
    voc = (
        "<annotation><filename>a.png</filename><size><width>8</width><height>6</height></size>"
        f"<object><name>cat</name><difficult>0</difficult><bndbox>{corners}</bndbox></object></annotation>"
    )
    yield folder(("Annotations/a.xml", voc), ("JPEGImages/a.png", picture), ("ImageSets/Main/train.txt", "a\n"))


def sounds():
    import soundfile

    def saved(kind, subtype=None, channels=1):
        wave = RNG.uniform(-1, 1, (80, channels))
        return written(lambda stream: soundfile.write(stream, wave, 8000, subtype, format=kind))

    for kind, subtype in (("wav", "PCM_U8"), ("wav", "FLOAT"), ("wav", "ULAW"), ("aiff", None), ("flac", None)):
        yield folder((f"a.{kind}", saved(kind, subtype, 2)))
    for kind, subtype in (("ogg", "VORBIS"), ("ogg", "OPUS"), ("mp3", None)):
        yield folder((f"a.{kind}", saved(kind, subtype)))
    for kind, settings in {
        "Wav2Vec2": {"do_normalize": True},
        "Whisper": {"feature_size": 8, "n_fft": 40, "hop_length": 16, "chunk_length": 1},
        "AST": {"num_mel_bins": 8, "max_length": 9, "mean": -4, "std": 4.5},
        "Speech2Text": {"num_mel_bins": 8, "normalize_vars": True},
        "SeamlessM4T": {"num_mel_bins": 8, "stride": 2, "padding_value": 1},
    }.items():
        extractor = {"feature_extractor_type": f"{kind}FeatureExtractor", "sampling_rate": 16000, **settings}
        yield folder(("a.wav", saved("wav")), ("preprocessor_config.json", compact(extractor)))


def tokenizers():
    from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

    n, p = normalizers, pre_tokenizers
    vocabulary = {token: i for i, token in enumerate(["?", "[", "]", "a", "b", "ab", "##b", "<0xC3>", "\u0120"])}
    pieces = models.WordPiece(vocabulary, unk_token="?")
    pairs = models.BPE(vocabulary, [("a", "b")], unk_token="?", byte_fallback=True, fuse_unk=True)
    scored = models.Unigram([(token, -1.5 * i) for token, i in vocabulary.items()], 0, True)
    # A trie whose root has the one key "a", which stands for "b".
    table = n.Precompiled(struct.pack("<4I1012x", 1024, 96 << 10, 3 << 10 | 1 << 8 | 97, 1 << 31) + b"b\0")
    d = decoders
    steps = d.Sequence([d.Replace("a", " "), d.ByteFallback(), d.Fuse(), d.Strip(" ", 1, 0)])
    all_decoders = itertools.cycle([d.WordPiece(), d.ByteLevel(), steps, d.BPEDecoder(), d.CTC(), d.Metaspace()])
    template = processors.TemplateProcessing("[ $A", "[ $A $B:1", [("[", 1)])
    for model, normalizer, pre_tokenizer, processor in (
        (pieces, n.BertNormalizer(), p.BertPreTokenizer(), processors.BertProcessing(("]", 2), ("[", 1))),
        (pairs, n.NFKC(), p.ByteLevel(), processors.RobertaProcessing(("]", 2), ("[", 1))),
        (pairs, n.Sequence([n.Prepend("b"), n.Replace(Regex(r"\s+"), "a")]), p.Digits(), template),
        (pieces, n.Sequence([n.Strip(), n.NFD(), n.StripAccents()]), p.Whitespace(), processors.Sequence([template])),
        (
            pairs,
            n.Lowercase(),
            p.Sequence([p.Split(Regex(r"[\w-]{1,3}|\S"), "merged_with_next"), p.Punctuation()]),
            template,
        ),
        (pieces, n.Replace("a", "bb"), p.CharDelimiterSplit("b"), template),
        (scored, table, p.Metaspace(prepend_scheme="first"), template),
        (models.WordLevel(vocabulary, "?"), n.Nmt(), p.WhitespaceSplit(), template),
    ):
        tokenizer = Tokenizer(model)
        tokenizer.normalizer, tokenizer.pre_tokenizer, tokenizer.post_processor = normalizer, pre_tokenizer, processor
        tokenizer.decoder = next(all_decoders)
        tokenizer.add_tokens([AddedToken("<m>", single_word=True, lstrip=True, rstrip=True)])
        tokenizer.enable_truncation(9, direction="left" if model is pieces else "right")
        text = "ab abb, \u00c9\u0130 <m> 12 \u660e\ufb01"
        settings = ("config.json", compact({"model_type": "roberta", "pad_token_id": 1, "n_positions": 16}))
        yield folder(("a.txt", text), ("tokenizer.json", tokenizer.to_str()))
        yield folder(("a.tsv", f"p\tq\n{text}\ta b c"), ("tokenizer.json", tokenizer.to_str()), settings)
    chat = compact({"messages": [{"role": "user", "content": " a\u00e9 b"}], "tools": [{"a": [1, 2.5, None]}]})
    for template in (
        "{%- for m in messages[::-1] if m.role in ['user'] %}{{ m['content'].split()[0] | trim ~ loop.index }}"
        "{% endfor %}",
        "{% set n = namespace(a='') %}{% macro f(x, y=2) %}{{ x * y }}{% endmacro %}"
        "{% set n.a = f('\\n') + eos_token %}",
        "{{ tools | tojson(indent=1) if tools else raise_exception('a') }}{# b #}{{ {'a': -1} | dictsort }}",
        "{% set a | upper %}b{% endset %}"
        "{{ messages | selectattr('role', 'eq', a) | map(attribute='c') | join(', ') }}",
    ):
        yield folder(
            ("a.json", chat), ("tokenizer_config.json", compact({"chat_template": template, "eos_token": "."}))
        )


def safetensors():
    from safetensors.numpy import save

    square = np.eye(2, dtype=np.float32)
    weights = save({"w": square, "v": square, "flags": np.ones(3, bool), "half": np.ones(1, np.float16)}, {"a": "b"})
    yield folder(("a.safetensors", weights))
    yield folder(("a.safetensors.index.json", compact({"weight_map": {"w": "s", "v": "s"}})), ("s", weights))
    signed = {"burnish.checkpoint": "1", "burnish.crc32c": "00000000"}
    yield folder(("step-1.safetensors", save({"w": square}, signed)))
    pair = {"v.lora_A": square[:, :1].copy(), "v.lora_B": square[:1]}
    yield folder(("adapter", save(pair, {"burnish.adapter": "1", "rank": "1"})))
    head = {"new_head.weight": np.ones((2, 3), np.float32)}
    classes = {"classes": "3", "class_names": '["a","b","c"]'}
    yield folder(("adapter", save(pair | head, {"burnish.adapter": "1", "rank": "1", **classes})))
    yield folder(("run", save({"w": square}, {"step": "1", "updates": "1", "best_epoch": "1", "run.seed": "0"})))
    for name, array in {
        "best/w": square,
        "score/after": np.ones(3),
        "confusion/after": np.arange(4),
        "float32/v": square,
    }.items():
        yield folder(("run", save({f"burnish.state/{name}": array})))


def tensorflow():
    from bundles import Bundle, field, snappy, varint

    for is_other_kind in (False, True):
        bundle = Bundle(big_endian=is_other_kind)
        bundle.add(b"a", np.arange(3, dtype=np.int32))
        bundle.add_sliced("b", np.ones((2, 2), np.float32), [[(0, 1), (0, -1)], [(1, 1), (0, -1)]])
        shard = ("a.data-00000-of-00001", bundle.data)
        with tempfile.TemporaryDirectory() as scratch:
            bundle.save(f"{scratch}/a", compress=is_other_kind)
            index = Path(scratch, "a.index").read_bytes()
        yield folder(("a.index", index), shard, ("checkpoint", 'model_checkpoint_path: "/old/\\141"\n'))
        for more in ({}, {b"c": field(1, 7) + field(2, b"") + field(5, 1)}):
            entries = sorted((bundle.entries | more).items())
            block = b"".join(b"\0" + varint(len(key)) + varint(len(value)) + key + value for key, value in entries)
            block += bytes(4)
            yield folder(("block", snappy(block) + b"\1" if is_other_kind else block + b"\0"), shard)


def _with_stored_inputs(model, inputs):
    """The target makes up its inputs, so those that may be shapes or settings go where it can change them."""
    from onnx import numpy_helper

    for position, (name, array) in enumerate(inputs.items()):
        is_number = isinstance(array, np.ndarray | np.generic) and array.dtype.kind != "O"
        if is_number and array.size <= 16 and (position > 0 or array.dtype.kind != "f"):
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    for output in model.graph.output:
        output.ClearField("type")
    model.ClearField("producer_name")
    return model.SerializeToString()


def _other_models():
    from making import parse

    from onnx import TensorProto, helper

    square = np.eye(2, dtype=np.float32)
    yield parse(
        "(float[N,2] x) => (float[N,2] y) { a = Gemm(x, w, b) h = Relu(a) z = Gemm<transB=1>(h, v, b) y = Softmax(z) }",
        {"w": square, "v": square + 1, "b": np.zeros(2, np.float32)},
    )
    yield parse("""(float[2] x) => (float[2] y) { y = local.Outer<alpha=0.5>(x) }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        Outer<alpha>(a) => (b) { b = local.Inner<beta: float = @alpha>(a) }
        <domain: "local", opset_import: ["": 21]>
        Inner<beta: float = 2.0>(a) => (b) { b = Elu<alpha: float = @beta>(a) }""")
    product = "(float[N,2] x) => (float[N,2] y) { y = MatMul(x, w) }"
    external = parse(product)
    weight = external.graph.initializer.add(name="w", data_type=1, dims=[2, 2], data_location=TensorProto.EXTERNAL)
    for key, value in {"location": "side", "offset": "4", "length": "16"}.items():
        weight.external_data.add(key=key, value=value)
    external.metadata_props.add(key="class_names", value='["a","b"]')
    yield external
    values, places = helper.make_tensor("w", 1, [2], [1, 2]), helper.make_tensor("", 7, [2], [0, 3])
    sparse, constant = parse(product), parse(product)
    sparse.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2, 2]))
    constant.graph.node.append(helper.make_node("Constant", [], ["w"], sparse_value=sparse.graph.sparse_initializer[0]))
    yield from (sparse, constant)
    linear = parse("""(float[N,2] x) => (int64[N] label, float[N,2] scores) {
        label, scores = ai.onnx.ml.LinearClassifier
        <coefficients=[1.0,2.0,3.0,4.0], intercepts=[0.0,1.0], classlabels_ints=[3,5]>(x) }""")
    yield linear


def onnx():
    import standard_cases
    from oracle_cases import CASES

    cases = [(case.model, case.inputs) for case in CASES.values()]
    for name in standard_cases.names("node"):
        if "expanded" not in name and not standard_cases.failure_reason(name):
            model = standard_cases.load_model(name)
            cases.append((model, standard_cases.load_inputs(name, model)))
    # Of each operator, the few with the most attributes and inputs.
    cases.sort(key=lambda case: -len(case[0].graph.node[0].attribute) - len(case[0].graph.node[0].input))
    seen = collections.Counter()
    for model, inputs in cases:
        operators = tuple(node.op_type for node in model.graph.node)
        if (
            seen[operators] < 2 + len(model.graph.node[0].attribute)
            and sum(map(np.size, [a for a in inputs.values() if not isinstance(a, list)])) < 1000
        ):
            seen[operators] += 1
            yield _with_stored_inputs(model, inputs)
    yield from (model.SerializeToString() for model in _other_models())


def assay():
    yield (ROOT / "assay/tests/fixtures/report-v1.json").read_bytes()
    yield from (path.read_bytes() for path in sorted((ROOT / "assay/tests/fuzz/inputs").iterdir()))
    real = (path for name in ("results", "pasted") for path in sorted((ROOT.parent / "shared" / name).rglob("*")))
    yield from (path.read_bytes() for path in real if path.is_file() and path.stat().st_size < 4096)


SEEDS = {
    seeds.__name__: seeds
    for seeds in (arrays, tables, images, boxes, sounds, tokenizers, safetensors, tensorflow, onnx, assay)
}
