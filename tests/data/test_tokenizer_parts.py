"""Ids, offsets, words and decoded text, against those of Hugging Face's tokenizers."""

import base64
import json
import os
import random
import struct
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest
from data_support import Rejected, write_json
from text_support import SENTENCES, published, random_texts, trained
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

N, P, D = normalizers, pre_tokenizers, decoders
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def load(ask, tokenizer):
    """It gives the tokenizer as its file holds it, with nothing that changes an encoding afterwards."""
    tokenizer.save("tokenizer.json")
    ask("tokenizer", path="tokenizer.json")
    return plain("tokenizer.json")


def plain(path):
    stored = json.loads(Path(path).read_text())
    return Tokenizer.from_str(json.dumps(stored | {"post_processor": None, "truncation": None, "padding": None}))


def check_encoding(ask, tokenizer, texts, exact_offsets=False):
    for text in texts:
        found, expected = ask("encode", text=text), tokenizer.encode(text)
        assert found["ids"] == found["plain_ids"] == expected.ids, ascii(text)
        assert found["words"] == expected.word_ids, ascii(text)
        assert found["offsets"] == sorted(found["offsets"]), ascii(text)
        starts = [0, *accumulate(len(character.encode()) for character in text)]
        assert {place for offset in found["offsets"] for place in offset} <= {*starts}, ascii(text)
        if exact_offsets:
            assert found["offsets"] == [[starts[begin], starts[end]] for begin, end in expected.offsets], ascii(text)


def check_decoding(ask, tokenizer, texts):
    rng = random.Random(0)
    rows = [tokenizer.encode(text).ids for text in texts]
    # A model can give any ids, which need not spell whole characters.
    rows += [rng.choices(row, k=len(row)) for row in rows if row]
    rows += [rng.choices(range(tokenizer.get_vocab_size() + 2), k=6) for _ in range(50)]
    for i, ids in enumerate(filter(None, rows)):
        found = ask("decode", ids=ids, skips_special=i % 2 == 0)
        assert found["text"] == "".join(found["pieces"]) == tokenizer.decode(ids, i % 2 == 0), ids


def unigram(normalizer, pre_tokenizer, byte_fallback=False):
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.pre_tokenizer = P.Metaspace()
    trainer = trainers.UnigramTrainer(
        vocab_size=500, special_tokens=["<unk>", "</s>"], unk_token="<unk>", show_progress=False
    )
    tokenizer.train_from_iterator(SENTENCES * 2 + ["ab" * 20, "a" * 9], trainer)
    # SentencePiece's scores are floats, so their sums are exact and equal ones are common.
    pieces = [(piece, float(np.float32(score))) for piece, score in json.loads(tokenizer.to_str())["model"]["vocab"]]
    tokenizer.model = models.Unigram(pieces + [(byte, 0.0) for byte in BYTES * byte_fallback], 0, byte_fallback)
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    return tokenizer


def charsmap(replacements):
    """SentencePiece's table, with a block of 256 units for each node of its trie."""
    prefixes = sorted({key.encode()[:n] for key in replacements for n in range(len(key.encode()) + 1)})
    blocks = {prefix: 256 * (i + 1) for i, prefix in enumerate(prefixes)}
    units, texts = [blocks[b""] << 10] + [0] * (256 * (len(blocks) + 1) - 1), b""
    for prefix in prefixes[1:]:
        place = blocks[prefix[:-1]] ^ prefix[-1]
        text = replacements.get(prefix.decode(errors="replace"))
        units[place] = (place ^ blocks[prefix]) << 10 | (text is not None) << 8 | prefix[-1]
        if text is not None:
            units[blocks[prefix]] = 1 << 31 | len(texts)
            texts += text.encode() + b"\0"
    return struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + texts


PRECOMPILED = N.Precompiled(
    charsmap({"ﬃ": "ffi", "\n": " ", "\x7f": "", "e\u0301": "é", "A": "a", "A\u0323": "x", "ｶ": "カ"})
)
LLAMA = N.Sequence([N.Prepend("▁"), N.Replace(" ", "▁")])
LLAMA_DECODER = D.Sequence([D.Replace("▁", " "), D.ByteFallback(), D.Fuse(), D.Strip(" ", 1, 0)])


def word_level():
    tokenizer = Tokenizer(models.WordLevel(unk_token="[UNK]"))
    tokenizer.pre_tokenizer = P.Whitespace()
    tokenizer.train_from_iterator(SENTENCES, trainers.WordLevelTrainer(special_tokens=["[UNK]"], show_progress=False))
    return tokenizer


def byte_level():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = P.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(vocab_size=600, initial_alphabet=P.ByteLevel.alphabet(), show_progress=False)
    tokenizer.train_from_iterator(SENTENCES, trainer)
    return tokenizer


# Each with its decoder, and whether its offsets are the library's: where several characters become one, they are not.
KINDS = {
    "t5": (lambda: unigram(PRECOMPILED, P.Sequence([P.WhitespaceSplit(), P.Metaspace()])), D.Metaspace(), False),
    "nmt": (lambda: unigram(N.Nmt(), P.Metaspace(prepend_scheme="never")), D.Metaspace(prepend_scheme="never"), True),
    "first": (lambda: unigram(N.Strip(), P.Metaspace(prepend_scheme="first", split=False), True), LLAMA_DECODER, True),
    "llama": (lambda: trained("BPE", LLAMA, None, byte_fallback=True, fuse_unk=True), LLAMA_DECODER, True),
    "bert": (lambda: trained("WordPiece", N.BertNormalizer(), P.BertPreTokenizer()), D.WordPiece(), False),
    "cased": (
        lambda: trained("WordPiece", N.BertNormalizer(lowercase=False), P.Whitespace()),
        D.WordPiece(cleanup=False),
        True,
    ),
    "word ends": (lambda: trained("BPE", None, P.Whitespace(), end_of_word_suffix="</w>"), D.BPEDecoder(), True),
    "ctc": (word_level, D.CTC("[UNK]", ","), True),
    "words": (word_level, None, True),
    "bytes": (byte_level, D.ByteLevel(), True),
    "fused": (byte_level, D.Sequence([D.ByteLevel(), D.Replace(Regex(r"\s+"), "_")]), True),
}


@pytest.mark.parametrize("kind", KINDS)
def test_ids_offsets_and_text(ask, kind):
    make, decoder, exact_offsets = KINDS[kind]
    tokenizer = make()
    tokenizer.decoder = decoder
    tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True)])
    tokenizer.add_tokens([AddedToken("new york"), AddedToken("Gödel", normalized=False)])
    tokenizer = load(ask, tokenizer)
    texts = [*random_texts(1, 150), "cafe\u0301 A\u0323"]
    check_encoding(ask, tokenizer, texts, exact_offsets)
    check_decoding(ask, tokenizer, texts[::2])


REAL = [
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
]
REAL += [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "openai/whisper-tiny",
    "openai-community/gpt2",
    "google-bert/bert-base-uncased",
]


@pytest.mark.skipif("BURNISH_TEST_REAL_TOKENIZERS" not in os.environ, reason="it downloads 30 MB")
@pytest.mark.parametrize("name", REAL)
def test_published_tokenizers(ask, name):
    path = published(name, "tokenizer.json")
    published(name, "tokenizer_config.json")
    ask("tokenizer", path=path)
    rng = random.Random(0)
    repeats = [" ".join(rng.choice("0.-a1哈!*") * rng.randrange(1, 25) for _ in range(5)) for _ in range(1000)]
    texts = random_texts(2, 4000) + repeats
    check_encoding(ask, plain(path), texts, exact_offsets=name in REAL[4:6])
    check_decoding(ask, plain(path), texts[:1500])


def test_spellings_of_equal_score_are_chosen_alike(ask, rng):
    for _ in range(30):
        scores = (-8 - 4 * rng.random(4, np.float32)).tolist()
        pieces = list(zip(["?", "-", "---", "-----"], scores, strict=True))
        check_encoding(ask, load(ask, Tokenizer(models.Unigram(pieces, 0))), ["-" * n for n in range(1, 20)])


@pytest.mark.parametrize(
    "pattern", [r"\p{N}{1,3}+", r"\p{Han}+", r"\b", r"[a-z&&[^b]]+", r"\h+|\W", r"(?m).{5}$", r"\X"]
)
def test_patterns_are_onigurumas(ask, pattern):
    tokenizer = load(ask, trained("BPE", None, P.Split(Regex(pattern), "isolated")))
    check_encoding(ask, tokenizer, random_texts(3, 30), exact_offsets=True)


def test_offsets_cover_all_that_a_token_was_made_from(ask):
    load(ask, trained("BPE", N.Sequence([N.NFKC(), N.Replace(Regex(" +"), "#")]), P.Split(Regex("."), "isolated")))
    text = "e\u0301ﬁ   ㄱㅏ."
    found = [text.encode()[begin:end].decode() for begin, end in ask("encode", text=text)["offsets"]]
    assert found == ["e\u0301", "ﬁ", "ﬁ", "   ", "ㄱㅏ", "."]


@pytest.mark.parametrize("kind", ["t5", "bert", "bytes"])
def test_a_text_that_is_split_already(ask, kind):
    tokenizer = load(ask, KINDS[kind][0]())
    for sentence in SENTENCES:
        found, expected = ask("encode", text=sentence.split()), tokenizer.encode(sentence.split(), is_pretokenized=True)
        assert (found["ids"], found["words"]) == (expected.ids, expected.word_ids)
    assert {*ask("encode", text=["a", "\u0301", "\x7f", "", "b"])["words"]} == {0, 1, 2, 3, 4}


def test_a_stream_holds_back_only_an_unfinished_character(ask):
    tokenizer = byte_level()
    tokenizer.decoder = D.ByteLevel()
    ids = load(ask, tokenizer).encode("a🜲b").ids
    assert ask("decode", ids=ids, skips_special=True)["pieces"] == ["a", *[""] * (len(ids) - 3), "🜲", "b", ""]


def test_a_damaged_table_of_replacements_is_refused(ask):
    stored = json.loads(unigram(PRECOMPILED, None).to_str())
    whole = base64.b64decode(stored["normalizer"]["precompiled_charsmap"])
    for table in [
        "?",
        *(base64.b64encode(part).decode() for part in [whole[:3], whole[:900], whole[:-12], whole + b"\xff"]),
    ]:
        write_json("tokenizer.json", stored | {"normalizer": {"type": "Precompiled", "precompiled_charsmap": table}})
        with pytest.raises(Rejected, match="tokenizer.json: 'normalizer.precompiled_charsmap'"):
            ask("tokenizer", path="tokenizer.json")
            ask("encode", text="ﬃｶ")


@pytest.mark.parametrize("name", ["google-bert/bert-base-multilingual-cased", "distilbert/distilgpt2"])
def test_a_long_corpus_has_the_tokens_of_the_whole_text(ask, name):
    path = published(name, "tokenizer.json")
    text = " ".join(random_texts(8, 2500)).replace("\r", "").replace("\0", "")
    Path("corpus.txt").write_text(text, newline="\r\n")
    assert len(text.encode()) > 3 * 2**16
    ask("tokenizer", path=path)
    assert ask("corpus", path="corpus.txt")["ids"] == plain(path).encode(text).ids
