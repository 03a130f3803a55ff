"""The ids that burnish feeds for a text, against those of Hugging Face's tokenizers."""

import json
import unicodedata
from pathlib import Path

import pytest
from cli_support import burnish, rejects
from text_support import SENTENCES, fed, published, random_texts, save_echo_model, save_texts, trained
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

PUBLISHED = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "google-bert/bert-base-multilingual-cased",
    "distilbert/distilgpt2",
    "FacebookAI/roberta-base",
]


def check(tokenizer, columns, length=2000, path="tokenizer.json", direction="right"):
    tokenizer.no_padding()
    tokenizer.enable_truncation(length, direction=direction)
    if not Path(path).exists():
        tokenizer.save(path)
    save_echo_model(length)
    names = ["first", "second"][: len(columns)]
    save_texts("texts.jsonl", **dict(zip(names, columns, strict=True)))
    found = fed(f"--data texts.jsonl --tokenizer {path} --text-column {','.join(names)}")
    for i, texts in enumerate(zip(*columns, strict=True)):
        expected = tokenizer.encode(*texts)
        real = found["attention_mask"][i] == 1
        if expected.ids:
            assert found["input_ids"][i][real].tolist() == expected.ids, ascii(texts)
            assert found["token_type_ids"][i][real].tolist() == expected.type_ids, ascii(texts)
        else:
            assert real.sum() == 1, ascii(texts)  # so that attention has something to attend to


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_tokenizers(name):
    Path("tokenizer.json").write_bytes(Path(published(name, "tokenizer.json")).read_bytes())
    tokenizer = Tokenizer.from_file("tokenizer.json")
    check(tokenizer, [random_texts(1, 1000)], 700)
    check(tokenizer, [random_texts(2, 200), random_texts(3, 200)[::-1]], 23)


def test_bert_classes_each_mark_and_sign_as_hugging_face_does():
    codes = [*range(0xD800), *range(0xE000, 0x20000), *range(0xE0000, 0xE0200)]
    characters = [chr(code) for code in codes if unicodedata.category(chr(code))[0] in "MPZC"]
    tokenizer = trained("WordPiece", normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer())
    check(
        tokenizer, [[" ".join(f"a{c}b" for c in characters[i : i + 200]) for i in range(0, len(characters), 200)]], 800
    )


N, P = normalizers, pre_tokenizers
LLAMA_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
BYTES = P.ByteLevel(add_prefix_space=False, use_regex=False)
STAGES = {
    "bert": (N.BertNormalizer(), P.BertPreTokenizer()),
    "bert cased": (N.BertNormalizer(False, False, True, False), P.BertPreTokenizer()),
    "nfd": (N.Sequence([N.NFD(), N.Lowercase(), N.StripAccents()]), P.Whitespace()),
    "nfkc": (N.NFKC(), P.Sequence([P.WhitespaceSplit(), P.Punctuation(), P.Digits(True)])),
    "nfkd": (N.Sequence([N.NFKD(), N.Strip(True, False)]), P.Sequence([P.CharDelimiterSplit("а"), P.Digits()])),
    "replace": (N.Sequence([N.Strip(), N.Replace(Regex(r"\s+"), " "), N.Prepend("▁"), N.Replace(" ", "▁")]), None),
    "bytes": (None, P.ByteLevel(add_prefix_space=True)),
    "llama": (N.NFC(), P.Sequence([P.Split(Regex(LLAMA_WORDS + r"|\s+(?!\S)|\s+"), "isolated"), BYTES])),
    "bloom": (None, P.Sequence([P.Split(Regex(r" ?[^(\s|[.,!?…。，、।۔،])]+"), "isolated"), BYTES])),
    "empty matches": (None, P.Split(Regex(r"\d*"), "merged_with_next")),
    **{name: (None, P.Split(Regex(r"[\s.]"), name)) for name in BEHAVIORS},
    **{name + " inverted": (None, P.Split(Regex(r"\p{L}{1,3}"), name, invert=True)) for name in BEHAVIORS},
}


@pytest.mark.parametrize("kind", ["WordPiece", "BPE"])
@pytest.mark.parametrize("stages", STAGES)
def test_each_normalizer_and_pre_tokenizer(kind, stages):
    # Its normal forms and StripAccents do not know characters newer than Unicode 9, as docs/tokenizers.md says.
    check(trained(kind, *STAGES[stages]), [random_texts(4, 100, old_only=stages.startswith("nf"))])


@pytest.mark.parametrize(
    "options",
    [
        {"fuse_unk": True},
        {"ignore_merges": True},
        {"byte_fallback": True},
        {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_the_options_of_bpe(options):
    check(trained("BPE", None, P.WhitespaceSplit(), **options), [random_texts(5, 100)])


@pytest.mark.parametrize("flag", ["single_word", "lstrip", "rstrip", "normalized"])
def test_added_tokens(flag):
    tokenizer = trained("BPE", N.Lowercase(), P.ByteLevel(add_prefix_space=True))
    flags = {"normalized": False, flag: True}
    tokenizer.add_tokens([AddedToken(word, **flags) for word in ["<mask>", "Gödel", "new", "new york", "ab", "на"]])
    check(tokenizer, [random_texts(6, 300)])


PROCESSORS = {
    "none": None,
    "bert": processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2)),
    "roberta": processors.RobertaProcessing(("[SEP]", 3), ("[CLS]", 2)),
    "template": processors.Sequence(
        [processors.ByteLevel(), processors.TemplateProcessing("$A:1 [SEP]", "$B [SEP]:2 $A:1", [("[SEP]", 3)])]
    ),
}


@pytest.mark.parametrize("processor", PROCESSORS)
@pytest.mark.parametrize("length, direction", [(16, "right"), (17, "left")])
def test_special_tokens_and_truncation(processor, length, direction):
    tokenizer = trained("WordPiece", *STAGES["bert"])
    if PROCESSORS[processor]:
        tokenizer.post_processor = PROCESSORS[processor]
    texts = random_texts(7, 100)
    check(tokenizer, [texts], length, direction=direction)
    check(tokenizer, [texts + texts, texts[::-1] + texts], length, direction=direction)


@pytest.mark.parametrize(
    "part, value, phrase",
    [
        ("model", models.BPE({"a": 0}, [], dropout=0.1), "dropout"),
        ("normalizer", N.Sequence([N.NFC(), N.ByteLevel()]), "'normalizer.normalizers[1]' is ByteLevel"),
        ("pre_tokenizer", P.UnicodeScripts(), "UnicodeScripts"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsupported_part_is_refused_by_name(part, value, phrase):
    tokenizer = trained("BPE", None, None)
    setattr(tokenizer, part, value)
    tokenizer.save("tokenizer.json")
    save_echo_model()
    save_texts("texts.jsonl", text=SENTENCES)
    rejects("run echo.onnx --data texts.jsonl --out out.npz", "tokenizer.json", phrase, "not supported")


def test_a_damaged_tokenizer_is_refused():
    tokenizer = trained("BPE", *STAGES["llama"])
    tokenizer.post_processor = PROCESSORS["template"]
    whole = tokenizer.to_str()
    save_echo_model(16)
    save_texts("texts.jsonl", text=SENTENCES)
    line = "run echo.onnx --data texts.jsonl --out out.npz"
    Path("tokenizer.json").write_text(whole[:-50])
    rejects(line, "tokenizer.json", "not valid JSON")
    for place in ["model.vocab", "model.merges", "added_tokens", "normalizer.type", "post_processor.processors"]:
        for value in [-1, [[]], {"a": "b"}]:
            damaged = parent = json.loads(whole)
            *outer, key = place.split(".")
            (parent[outer[0]] if outer else parent)[key] = value
            Path("tokenizer.json").write_text(json.dumps(damaged))
            rejects(line, "tokenizer.json", place)
    Path("tokenizer.json").write_text(whole)
    burnish(line)
