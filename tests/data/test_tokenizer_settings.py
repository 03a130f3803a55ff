"""What a tokenizer takes from the files beside the model, and its checksum."""

import json
import os
from pathlib import Path

import pytest
from data_support import write_json
from text_support import SENTENCES, trained
from tokenizers import normalizers, pre_tokenizers, processors

BESIDE = {"path": "tokenizer.json", "model": "model.onnx"}


@pytest.fixture
def cased(ask):
    tokenizer = trained("WordPiece", normalizers.BertNormalizer(lowercase=False), pre_tokenizers.BertPreTokenizer())
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.save("tokenizer.json")
    return tokenizer


def ids(ask):
    return [ask("encode", text=text)["ids"] for text in SENTENCES]


@pytest.mark.parametrize(
    "config",
    [
        {"do_lower_case": True},
        {"do_lower_case": True, "strip_accents": False},
        {"do_lower_case": False, "tokenize_chinese_chars": False},
    ],
    ids=str,
)
def test_berts_settings_give_the_ids_of_transformers_and_stand_for_their_file(ask, cased, config):
    from transformers import BertTokenizer

    write_json("tokenizer_config.json", config)
    expected = BertTokenizer.from_pretrained(".")(SENTENCES, add_special_tokens=False)["input_ids"]
    assert expected != [cased.encode(text, add_special_tokens=False).ids for text in SENTENCES]
    settings = ask("tokenizer", **BESIDE)["settings"]
    assert ids(ask) == expected
    Path("tokenizer_config.json").write_text("not read")
    assert ask("tokenizer", path="tokenizer.json", settings=settings)["settings"] == settings
    assert ids(ask) == expected


@pytest.mark.parametrize("file, lowers", [("tokenizer_config.json", False), ("sentence_bert_config.json", True)])
def test_lower_casing_for_a_tokenizer_that_is_not_berts(ask, file, lowers):
    """Multilingual MiniLM's tokenizer_config.json asks for it, and Transformers does not obey."""
    tokenizer = trained("BPE", None, pre_tokenizers.WhitespaceSplit())
    tokenizer.save("tokenizer.json")
    write_json(file, {"do_lower_case": True})
    ask("tokenizer", **BESIDE)
    text = "The Поезд Über"
    assert ask("encode", text=text)["ids"] == tokenizer.encode(text.lower() if lowers else text).ids


def test_a_space_before_the_first_word(ask):
    tokenizer = trained("BPE", None, pre_tokenizers.ByteLevel(add_prefix_space=False))
    tokenizer.save("tokenizer.json")
    write_json("tokenizer_config.json", {"add_prefix_space": True})
    ask("tokenizer", **BESIDE)
    assert ask("encode", text=["ferry", "leave"])["ids"] == tokenizer.encode(" ferry leave").ids


def test_sides_padding_and_every_end_token(ask, cased):
    cased.enable_truncation(9, direction="left")
    cased.save("tokenizer.json")
    found = ask("tokenizer", **BESIDE)
    assert found["added_before"] == 1
    assert found["settings"].items() >= {"truncates_left": True, "pads_left": False, "usual_length": 9}.items()
    write_json("tokenizer_config.json", {"truncation_side": "right", "padding_side": "left", "eos_token": "[SEP]"})
    write_json("special_tokens_map.json", {"pad_token": {"content": "[MASK]"}})
    write_json("generation_config.json", {"eos_token_id": [7, 3]})
    write_json("config.json", {"eos_token_id": 8, "pad_token_id": None, "limit": float("inf")})
    found = ask("tokenizer", **BESIDE)
    expected = {"truncates_left": False, "pads_left": True, "padding_id": 4, "end_ids": [3, 7, 8]}
    assert {key: found["settings"][key] for key in expected} == expected
    assert {*found["files"]} == {name for name in os.listdir() if name.endswith(".json")} - {"config.json"}


@pytest.mark.parametrize(
    "config",
    [{"padding_side": "up"}, {"split_special_tokens": True}, {"added_tokens_decoder": {"999": {"content": "<new>"}}}],
)
def test_a_setting_that_cannot_be_obeyed_is_refused_by_name(ask, cased, config):
    write_json("tokenizer_config.json", config)
    ask.rejects(["tokenizer_config.json", *config], "tokenizer", **BESIDE)


def test_the_checksum_changes_with_the_ids_alone(ask, cased):
    def checksum(stored, **layout):
        Path("tokenizer.json").write_text(json.dumps(stored, **layout))
        return ask("tokenizer", checksum=True, **BESIDE)["checksum"]

    stored = json.loads(cased.to_str())
    first = checksum(stored)
    cased.enable_padding()
    cased.enable_truncation(9)
    assert checksum(json.loads(cased.to_str()), indent=1, sort_keys=True) == first
    assert checksum(stored | {"normalizer": stored["normalizer"] | {"lowercase": True}}) != first
    vocabulary = stored["model"]["vocab"]
    vocabulary["a"], vocabulary["b"] = vocabulary["b"], vocabulary["a"]
    assert checksum(stored) != first
