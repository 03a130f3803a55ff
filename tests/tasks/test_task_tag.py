"""The tag task, against seqeval, PyTorch and ONNX Runtime."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from cli_support import burnish, oracle, rejects, save_model
from seqeval import metrics
from task_support import WORDS, answers, save_encoder, save_table, score
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

import onnx

TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "#", ".", *"abcdef", *(f"##{letter}" for letter in "abcdef")]


def save_word_pieces():
    tokenizer = Tokenizer(models.WordPiece({piece: number for number, piece in enumerate(PIECES)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.save("tokenizer.json")
    return tokenizer


def save_tagger(rng, tags=TAGS, batch="N"):
    """A token's scores depend on it alone, so windows change none."""
    graph = f"""(int64[{batch},L] input_ids, int64[{batch},L] attention_mask)
        => (float[{batch},L,{len(tags)}] logits) {{
        features = Gather(table, input_ids) logits = MatMul(features, w) }}"""
    table, w = rng.standard_normal((len(PIECES), 8), np.float32), rng.standard_normal((8, len(tags)), np.float32)
    save_model("m.onnx", graph, {"table": table, "w": w})
    Path("config.json").write_text(json.dumps({"id2label": dict(enumerate(tags))}))
    return save_word_pieces()


def random_sentences(rng, count, longest=9):
    """Their tags are in IOB2."""
    sentences = []
    for _ in range(count):
        words = ["".join(rng.choice(list("abcdef"), rng.integers(1, 4))) for _ in range(rng.integers(1, longest + 1))]
        tags = []
        for _ in words:
            continues = tags and tags[-1] != "O" and rng.random() < 0.4
            tags.append("I" + tags[-1][1:] if continues else str(rng.choice(["O", "B-PER", "B-LOC"])))
        sentences.append((words, tags))
    return sentences


def conll(sentences, separator="\t", end="\n"):
    return "".join("".join(f"{w}{separator}{t}{end}" for w, t in zip(*one, strict=True)) + end for one in sentences)


def word_logits(tokenizer, words, path="m.onnx"):
    encoding = tokenizer.encode(words, is_pretokenized=True)
    ids = np.array([encoding.ids])
    logits = oracle(path, input_ids=ids, attention_mask=np.ones_like(ids))[0]
    return logits[[encoding.word_ids.index(word) for word in range(len(words))]]


@pytest.mark.parametrize("options", ["", "--batch-size 1", "--max-length 6", "--max-length 18 --batch-size 7"])
@pytest.mark.parametrize("seed", range(2))
def test_scores_and_answers_are_seqevals(seed, options):
    rng = np.random.default_rng(seed)
    tokenizer, sentences = save_tagger(rng), random_sentences(rng, 40, longest=30)
    Path("d.conll").write_text(conll(sentences))
    logits = [word_logits(tokenizer, words) for words, _ in sentences]
    truth, guesses = [tags for _, tags in sentences], [[TAGS[i] for i in one.argmax(1)] for one in logits]
    found = score(f"m.onnx --data d.conll {options}")
    assert found["task"] == "tag"
    assert found["metrics"] == pytest.approx(
        {
            "f1": metrics.f1_score(truth, guesses),
            "precision": metrics.precision_score(truth, guesses),
            "recall": metrics.recall_score(truth, guesses),
            "macro_f1": metrics.f1_score(truth, guesses, average="macro"),
            "word_accuracy": metrics.accuracy_score(truth, guesses),
        }
    )
    labels = torch.tensor([TAGS.index(tag) for tags in truth for tag in tags])
    expected = torch.nn.functional.cross_entropy(torch.tensor(np.concatenate(logits)), labels)
    assert found["loss"] == pytest.approx(expected.item(), rel=1e-5)
    lines = answers(f"m.onnx --data d.conll {options}")
    assert [(line["tokens"], line["tags"]) for line in lines] == [
        (w, g) for (w, _), g in zip(sentences, guesses, strict=True)
    ]
    for line in lines:
        spans = metrics.sequence_labeling.get_entities(line["tags"])
        assert line["entities"] == [{"class": t, "text": " ".join(line["tokens"][a : b + 1])} for t, a, b in spans]


def in_iob1(tags):
    return [tag if i > 0 and tags[i - 1][1:] == tag[1:] else tag.replace("B-", "I-") for i, tag in enumerate(tags)]


def in_bioes(tags):
    ends = [not after.startswith("I-") for after in [*tags[1:], "O"]]
    return [tag.replace("B-", "S-").replace("I-", "E-") if end else tag for tag, end in zip(tags, ends, strict=True)]


def test_every_form_of_the_data_scores_the_same():
    rng = np.random.default_rng(0)
    save_tagger(rng)
    sentences = [(["#", "a"], ["O", "B-PER"]), *random_sentences(rng, 20)]
    Path("plain.conll").write_text(conll(sentences))
    of_2003 = [(words, [f"NNP B-NP {tag}" for tag in in_iob1(tags)]) for words, tags in sentences]
    Path("eng.testa").write_text("-DOCSTART- -X- -X- O\n\n" + conll(of_2003, " "))
    Path("windows.txt").write_bytes(conll(sentences, end="\r\n").encode("utf-8-sig").rstrip())
    Path("tabs.conll").write_text(conll([(w, in_bioes(t)) for w, t in sentences]).replace("\n\n", "\n\t\n"))
    numbered = [([f"{i + 1}\t{word}" for i, word in enumerate(words)], tags) for words, tags in sentences]
    Path("numbered.iob2").write_text("".join("# sent_id = 1\n" + conll([one]) for one in numbered))
    Path("names.jsonl").write_text("\n".join(json.dumps({"id": 1, "tokens": w, "tags": t}) for w, t in sentences))
    numbers = [{"tokens": w, "pos_tags": [0] * len(w), "ner_tags": [*map(TAGS.index, t)]} for w, t in sentences]
    Path("numbers.jsonl").write_text("\n".join(map(json.dumps, numbers)))
    words, tags = zip(*sentences, strict=True)
    save_table("lists.csv", tokens=map(str, words), tags=map(str, tags))
    save_table("spaces.csv", text=map(" ".join, words), labels=map(" ".join, tags))
    expected = score("m.onnx --data plain.conll")
    assert expected["samples"] == len(sentences)
    for form in "eng.testa windows.txt tabs.conll numbered.iob2 names.jsonl numbers.jsonl lists.csv spaces.csv".split():
        assert score(f"m.onnx --data {form}") == expected, form


def test_entities_are_rewritten_in_the_models_scheme():
    rng = np.random.default_rng(0)
    names = ["O", *(f"{prefix}-{kind}" for kind in ("PER", "LOC") for prefix in "BIES")]
    tokenizer, sentences = save_tagger(rng, names), random_sentences(rng, 20)
    Path("d.conll").write_text(conll(sentences))
    logits = torch.tensor(np.concatenate([word_logits(tokenizer, words) for words, _ in sentences]))
    labels = torch.tensor([names.index(tag) for _, tags in sentences for tag in in_bioes(tags)])
    expected = torch.nn.functional.cross_entropy(logits, labels).item()
    assert score("m.onnx --data d.conll")["loss"] == pytest.approx(expected, rel=1e-5)


def test_every_word_gets_a_tag():
    save_tagger(np.random.default_rng(0))
    words = ["#", "\u0301", "a b", "\u200b", "abcdef" * 9, "a.b", "\u00a0"]
    Path("d.conll").write_text(conll([(words, ["O"] * len(words))]))
    (line,) = answers("m.onnx --data d.conll --max-length 8")
    assert line["tokens"] == words
    assert len(line["tags"]) == len(words)


def test_raw_text_is_split_into_the_tokenizers_words():
    tokenizer = save_tagger(np.random.default_rng(0))
    Path("d.txt").write_text("Abc  fed.\nBad, café\n")
    lines = answers("m.onnx --data d.txt")
    assert [line["tokens"] for line in lines] == [["Abc", "fed", "."], ["Bad", ",", "café"]]
    for line in lines:
        assert line["tags"] == [TAGS[i] for i in word_logits(tokenizer, line["tokens"]).argmax(1)]


def test_a_byte_level_tokenizer_spells_words_as_after_a_space():
    rng = np.random.default_rng(0)
    save_tagger(rng)
    vocabulary = {piece: number for number, piece in enumerate(["Ġ", "a", "b", "Ġa", "Ġb"])}
    tokenizer = Tokenizer(models.BPE(vocabulary, [("Ġ", "a"), ("Ġ", "b")]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.save("tokenizer.json")
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    Path("d.conll").write_text("ab B-PER\nba O\n")
    logits = torch.tensor(word_logits(tokenizer, ["ab", "ba"]))
    expected = torch.nn.functional.cross_entropy(logits, torch.tensor([1, 0])).item()
    assert score("m.onnx --data d.conll")["loss"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("names", "metric"), [(["O", "B-fruit", "B-town"], "f1"), (["NOUN", "VERB", "ADJ"], "accuracy")]
)
def test_an_encoder_learns_tags_and_the_tuned_file_needs_no_options(names, metric):
    rng = np.random.default_rng(0)
    save_encoder(rng, width=32)
    texts = [[str(word) for word in rng.choice(WORDS[2:], rng.integers(1, 12))] for _ in range(64)]
    sentences = [(words, [names[WORDS.index(word) % 3] for word in words]) for words in texts]
    Path("d.conll").write_text(conll(sentences))
    rejects("train m.onnx --data d.conll --out t.onnx", "--classes auto")
    Path("out").mkdir()
    burnish("train m.onnx --data d.conll --classes auto --epochs 40 --lr 0.05 --max-length 8 --out out/t.onnx")
    assert score("out/t.onnx --data d.conll")["metrics"][metric] == 1
    (classes,) = (json.loads(e.value) for e in onnx.load("out/t.onnx").metadata_props if e.key == "class_names")
    ids = np.array([[WORDS.index(word) for word in texts[0]]])
    logits = oracle("out/t.onnx", input_ids=ids, attention_mask=np.ones_like(ids))
    assert [classes[i] for i in logits[0].argmax(1)] == sentences[0][1]


@pytest.mark.parametrize(
    ("name", "text", "phrases"),
    [
        ("d.conll", "a\tO\nb\n", ["d.conll", "line 2", "1 field"]),
        ("d.conll", "a\tO\n\nb\tB-ORG\n", ["d.conll", "line 3", '"B-ORG"', "--classes auto"]),
        ("d.conll", "\n\n", ["d.conll", "no words"]),
        ("d.conll", "a\nb\n", ["d.conll", "no tags"]),
        ("d.jsonl", '{"tokens": ["a", "b"], "tags": ["O"]}', ["d.jsonl", "line 1", "1 tags for 2 words"]),
        ("d.jsonl", '{"tokens": ["a", "b"], "tags": [0, 9]}', ["d.jsonl", "line 1", '"9"']),
    ],
)
def test_bad_data_is_named(name, text, phrases):
    save_tagger(np.random.default_rng(0))
    Path(name).write_text(text)
    rejects(f"train m.onnx --data {name} --out t.onnx", *phrases)


def test_windows_are_refused_where_the_batch_is_fixed():
    save_tagger(np.random.default_rng(0), batch="1")
    Path("d.conll").write_text("a O\n\n" + "a O\n" * 9)
    rejects("predict m.onnx --data d.conll --max-length 8", "line 3", "split the sentence")
