"""Finding the text in a table, and the inputs that are made from its tokens."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from cli_support import burnish, logged_losses, rejects, save_model
from numpy.testing import assert_allclose, assert_array_equal
from text_support import SENTENCES, fed, save_echo_model, save_texts, trained
from tokenizers import normalizers, pre_tokenizers, processors

RUN = "run echo.onnx --out out.npz"


@pytest.fixture
def tokenizer():
    """Saved beside the model. It keeps every space, so that a cell that is trimmed gives other ids."""
    result = trained("BPE", normalizers.NFC(), pre_tokenizers.ByteLevel(add_prefix_space=False))
    result.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    result.save("tokenizer.json")
    save_echo_model()
    return result


def real_ids(found):
    return [ids[mask == 1].tolist() for ids, mask in zip(found["input_ids"], found["attention_mask"], strict=True)]


def save_csv(rows, encoding="utf-8", **dialect):
    with open("table.csv", "w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)


@pytest.mark.parametrize("delimiter, encoding", [(",", "utf-8-sig"), (";", "utf-8"), ("\t", "utf-16")])
def test_cells_are_tokenized_as_written(tokenizer, delimiter, encoding):
    texts = [*SENTENCES, ' she said "no", twice; then left ', '"Quoted"', "a\ttab", "42", "1,5", "true", ""]
    rows = [[f"r{i}", "2024-01-02 10:00", text, "good"] for i, text in enumerate(texts)]
    save_csv([["id", "when", "review", "label"], *rows], encoding, delimiter=delimiter)
    found = fed("--data table.csv")
    assert real_ids(found) == [tokenizer.encode(text).ids for text in texts]
    assert "the text in 'review'" in found["notes"]


def test_spaces_that_set_the_cells_apart_are_not_text(tokenizer):
    texts = ["The ferry left on time", "a stray control character is part of the text\0"]
    Path("table.csv").write_text("id, text\n" + "".join(f"1, {text}\n" for text in texts))
    assert real_ids(fed("--data table.csv")) == [tokenizer.encode(text).ids for text in texts]


def test_a_lone_column_of_texts_has_no_delimiter(tokenizer):
    texts = ["The ferry left", "It was late; we waited", "So, it came", "this | that", "The end"]
    save_csv([["text"], *([text] for text in texts)])
    assert real_ids(fed("--data table.csv")) == [tokenizer.encode(text).ids for text in texts]


def test_a_tsv_file_that_quotes_nothing_keeps_its_quotes(tokenizer):
    texts = ['"An opening quote with no end', "then a plain row", 'a closing one"', '"Wait," he said', "the last row"]
    Path("table.tsv").write_text("sentence\tlabel\n" + "".join(f"{text}\t1\n" for text in texts))
    assert real_ids(fed("--data table.tsv")) == [tokenizer.encode(text).ids for text in texts]


def test_a_first_row_of_words_is_data_if_its_label_recurs(tokenizer):
    save_csv([[["ham", "spam"][i % 2], text] for i, text in enumerate(SENTENCES)])
    assert real_ids(fed("--data table.csv")) == [tokenizer.encode(text).ids for text in SENTENCES]


def test_two_columns_of_prose_are_a_pair(tokenizer):
    others = SENTENCES[::-1]
    save_texts("pairs.jsonl", genre=["news"] * len(others), premise=SENTENCES, hypothesis=others)
    assert real_ids(fed("--data pairs.jsonl")) == [
        tokenizer.encode(*pair).ids for pair in zip(SENTENCES, others, strict=True)
    ]
    save_texts("three.jsonl", a=SENTENCES, b=others, c=others)
    rejects(f"{RUN} --data three.jsonl", "'a' and 'b' and 'c'", "--text-column")
    rejects(f"{RUN} --data three.jsonl --text-column d", "no column of text named 'd'")
    assert real_ids(fed("--data three.jsonl --text-column c")) == [tokenizer.encode(text).ids for text in others]


def test_a_batch_is_padded_to_a_multiple_of_8_with_the_models_own_id(tokenizer):
    texts = ["a", "The ferry doesn't leave"]
    longest = len(tokenizer.encode(texts[1]).ids)
    assert longest % 8 != 0
    save_texts("texts.jsonl", text=texts)
    Path("config.json").write_text('{"pad_token_id": 4}')
    assert fed("--data texts.jsonl")["input_ids"].shape == (2, longest + -longest % 8)
    save_echo_model(inputs=["input_ids"])
    assert fed("--data texts.jsonl")["input_ids"][0].tolist() == tokenizer.encode("a").ids + [4] * (
        longest + -longest % 8 - 3
    )


def test_the_length_comes_from_the_option_or_the_files_beside_the_model(tokenizer):
    save_texts("texts.jsonl", text=[" ".join(SENTENCES * 9)])

    def length(options=""):
        return fed(f"--data texts.jsonl {options}")["input_ids"].shape[1]

    assert length() == 512
    Path("tokenizer_config.json").write_text('{"model_max_length": 1000000000000000019884624838656}')
    Path("config.json").write_text('{"model_type": "roberta", "pad_token_id": 1, "max_position_embeddings": 102}')
    assert length() == 100
    Path("sentence_bert_config.json").write_text('{"max_seq_length": 61}')
    assert length() == 61
    assert length("--max-length 77") == 77
    rejects(f"{RUN} --data texts.jsonl --max-length 101", "at most 100 tokens")
    rejects(f"{RUN} --data texts.jsonl --max-length 2", "no room")


DECODER = [("int64[N,L]", "position_ids"), ("float[N,2,P,4]", "past_key_0"), ("bool[1]", "use_cache_branch")]


def test_a_decoder_gets_positions_and_empty_caches(tokenizer):
    save_echo_model(more=DECODER)
    save_texts("texts.jsonl", text=["a"])
    found = fed("--data texts.jsonl")
    assert found["position_ids"].tolist() == [list(range(8))]
    assert found["past_key_0"].shape == (1, 2, 0, 4)
    assert found["use_cache_branch"].tolist() == [False]
    assert "'use_cache_branch' as false, 1 key/value cache as empty" in found["notes"]


def test_arrays_of_ids_get_the_inputs_that_they_lack():
    save_echo_model(more=DECODER)
    ids = np.arange(8, dtype=np.int32).reshape(2, 4)
    np.savez("ids.npz", input_ids=ids)
    found = fed("--data ids.npz")
    assert_array_equal(
        [found[name] for name in ["input_ids", "attention_mask", "token_type_ids"]], [ids, ids >= 0, 0 * ids]
    )
    assert found["past_key_0"].shape == (2, 2, 0, 4)
    assert found["notes"].count("note:") == 1
    np.savez("left.npz", input_ids=ids, attention_mask=[[0, 0, 1, 1], [1, 1, 1, 0]])
    assert fed("--data left.npz")["position_ids"].tolist() == [[0, 0, 0, 1], [0, 1, 2, 3]]


def test_training_on_text_equals_training_on_its_ids(tokenizer, rng):
    weights = {"table": rng.standard_normal((900, 2)).astype(np.float32), "axes": np.array([1]), "last": np.array([2])}
    save_model(
        "bag.onnx",
        """(int64[N,L] input_ids, int64[N,L] attention_mask) => (float[N,2] logits) {
            e = Gather(table, input_ids)
            m = Cast<to=1>(attention_mask)
            u = Unsqueeze(m, last)
            k = Mul(e, u)
            logits = ReduceSum<keepdims=0>(k, axes) }""",
        weights,
    )
    labels = np.arange(len(SENTENCES)) % 2
    save_csv([["comment", "mood"], *zip(SENTENCES, np.array(["cross", "glad"])[labels], strict=True)])
    tokenizer.enable_padding()
    encoded = tokenizer.encode_batch(SENTENCES)
    np.savez(
        "ids.npz", input_ids=[e.ids for e in encoded], attention_mask=[e.attention_mask for e in encoded], y=labels
    )
    train = "train bag.onnx --out tuned.onnx --log log.jsonl --epochs 2 --batch-size 4 --lr 0.01"
    burnish(f"{train} --data ids.npz")
    expected = logged_losses()
    burnish(f"{train} --data table.csv")
    assert_allclose(logged_losses(), expected, rtol=1e-4, atol=1e-5)


def test_text_that_cannot_be_tokenized_is_named(tokenizer):
    save_csv([["text"], ["fine words"], ["caf\xe9 au lait"]], "latin-1")
    rejects(f"{RUN} --data table.csv", "table.csv", "line 3", "UTF-8", "--encoding")
    Path("corpus.txt").write_bytes(b"fine words\ncaf\xe9\n")
    rejects(f"{RUN} --data corpus.txt", "corpus.txt", "line 2", "UTF-8")
    save_texts("texts.jsonl", text=["fine words", None])
    rejects(f"{RUN} --data texts.jsonl", "key 'text'", "line 2")
    Path("texts.jsonl").write_text(json.dumps({"text": "fine words"}))
    Path("tokenizer.json").unlink()
    rejects(f"{RUN} --data texts.jsonl", "--tokenizer")


def test_an_option_that_does_not_apply_is_refused(mlp):
    rejects("eval mlp.onnx --data data.npz --max-length 8", "text options")
    rejects("eval mlp.onnx --data data.npz --mean 0.5", "image options")
