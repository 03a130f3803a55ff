"""An exporter's folder as one model, and the task seq2seq, against Transformers and ONNX Runtime."""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from cli_support import burnish, logged_losses, rejects
from speech_support import greedy_tokens, make_t5, session
from task_support import answers, save_table, score

import onnx

rng = np.random.default_rng(0)
SOURCES = [" ".join(rng.choice(list("abcdefgh"), rng.integers(1, 8))) for _ in range(7)]
TARGETS = [source[::-1].replace(" ", "", 2) for source in SOURCES]
DECODERS = ["decoder_model.onnx", "decoder_with_past_model.onnx"]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("t5") / "m"
    return folder, *make_t5(folder)


@pytest.fixture
def t5(exported):
    shutil.copytree(exported[0], "m")
    save_table("pairs.csv", source=SOURCES, target=TARGETS)
    return copy.deepcopy(exported[1]), exported[2]


def batch_of(tokenizer, sources=SOURCES, targets=TARGETS):
    def padded(texts, filler):
        return torch.nn.utils.rnn.pad_sequence(
            [torch.tensor(tokenizer.encode(text).ids) for text in texts], True, filler
        )

    return {
        "input_ids": padded(sources, 0),
        "attention_mask": (padded(sources, 0) > 0).long(),
        "labels": padded(targets, -100),
    }


def loss_in_onnx_runtime(folder, decoder, model, tokenizer):
    batch = batch_of(tokenizer)
    ids, mask = batch["input_ids"].numpy(), batch["attention_mask"].numpy()
    states = session(f"{folder}/encoder_model.onnx").run(None, {"input_ids": ids, "attention_mask": mask})[0]
    given = {
        "input_ids": model._shift_right(batch["labels"]).numpy(),
        "encoder_hidden_states": states,
        "encoder_attention_mask": mask,
    }
    logits = torch.tensor(session(f"{folder}/{decoder}").run(None, given)[0])
    return torch.nn.functional.cross_entropy(logits.transpose(1, 2), batch["labels"]).item()


@pytest.mark.parametrize("batch_size", [1, 4])
def test_the_loss_is_that_of_transformers(t5, batch_size):
    model, tokenizer = t5
    result = score(f"m --data pairs.csv --batch-size {batch_size}")
    assert result["task"] == "seq2seq"
    assert result["loss"] == pytest.approx(model(**batch_of(tokenizer)).loss.item(), abs=1e-4)
    assert result["metrics"]["perplexity"] == pytest.approx(np.exp(result["loss"]))


def test_copies_of_a_weight_train_as_one_and_every_file_is_saved(t5):
    model, tokenizer = t5
    burnish("train m --data pairs.csv --optimizer sgd --lr 0.1 --steps 4 --batch-size 7 --log log.jsonl --out tuned")
    optimizer, losses = torch.optim.SGD(model.parameters(), 0.1), []
    for _ in range(5):
        optimizer.zero_grad()
        losses.append(model(**batch_of(tokenizer)).loss)
        losses[-1].backward()
        optimizer.step()
    assert logged_losses() == pytest.approx([loss.item() for loss in losses[:4]], abs=2e-4)
    assert sorted(path.name for path in Path("tuned").iterdir()) == sorted(path.name for path in Path("m").iterdir())
    for decoder in DECODERS:
        assert loss_in_onnx_runtime("tuned", decoder, model, tokenizer) == pytest.approx(losses[4].item(), abs=2e-4)


@pytest.mark.parametrize("longest_target", [20, 30])
def test_the_padding_of_neither_side_is_computed(t5, longest_target):
    model, tokenizer = t5
    sources, targets = ["a" * 20, *"bcdef"], ["b", "c" * longest_target, *"defg"]
    save_table("uneven.csv", source=sources, target=targets)
    burnish("train m --data uneven.csv --optimizer sgd --lr 0.1 --steps 3 --log log.jsonl --out tuned")
    optimizer, losses = torch.optim.SGD(model.parameters(), 0.1), []
    for _ in range(3):
        optimizer.zero_grad()
        losses.append(model(**batch_of(tokenizer, sources, targets)).loss)
        losses[-1].backward()
        optimizer.step()
    assert logged_losses() == pytest.approx([loss.item() for loss in losses], abs=2e-4)
    kernels = burnish("bench m --data uneven.csv --train --batch-size 6 --steps 1 --by-node").stdout
    dense = [line for line in kernels.splitlines() if "gemm" in line and "/wi/MatMul" in line]
    assert {"/decoder/" in line for line in dense} == {True, False}
    assert all("48x" in line for line in dense)  # the real tokens, rounded up, and not 144 or 192


def test_lora_reaches_both_graphs_and_every_decoder(t5):
    before = score("m --data pairs.csv")["loss"]
    burnish("train m --data pairs.csv --lora 2 --lr 0.02 --steps 10 --save-adapter a.safetensors --out tuned/")
    after = score("tuned --data pairs.csv")["loss"]
    assert after < before - 0.2
    assert score("m --adapter a.safetensors --data pairs.csv")["loss"] == pytest.approx(after, abs=1e-5)
    assert Path("tuned/encoder_model.onnx").stat().st_size < 1.2 * Path("m/encoder_model.onnx").stat().st_size
    for decoder in DECODERS:
        assert loss_in_onnx_runtime("tuned", decoder, *t5) == pytest.approx(after, abs=1e-4)


def test_answers_are_greedy_whatever_the_batch(t5):
    tokenizer = t5[1]
    burnish("train m --data pairs.csv --lr 0.02 --steps 40 --out tuned")
    save_table("questions.csv", source=SOURCES)
    expected = []
    for source in SOURCES:
        ids = np.array([tokenizer.encode(source).ids])
        expected.append(
            tokenizer.decode(
                greedy_tokens("tuned", {"input_ids": ids, "attention_mask": np.ones_like(ids)}, [0], 1, 21)
            ).strip()
        )
    assert len(set(expected)) > 3
    for options in ("--data pairs.csv", "--data questions.csv --batch-size 2"):
        assert [answer["text"] for answer in answers(f"tuned {options} --max-tokens 20")] == expected


def test_two_columns_of_any_names_are_source_and_target(t5):
    save_table("other.csv", facts=SOURCES, prose=TARGETS)
    assert score("m --data other.csv")["loss"] == score("m --data pairs.csv")["loss"]
    save_table("swapped.csv", prose=TARGETS, facts=SOURCES)
    burnish("train m --data other.csv --steps 1 --out tuned")
    assert score("tuned --data swapped.csv")["loss"] == score("tuned --data other.csv")["loss"]
    save_table("one.csv", source=SOURCES)
    rejects("train m --data one.csv --out o", "which text", "--target")


def test_characters_that_the_tokenizer_loses_are_named(t5):
    save_table("json.csv", source=["a", "b", "c"], target=["a b", "{a}", "a\nb"])
    rejects("train m --data json.csv --out o", '"{" (line 3)', '"}" (line 3)', r'"\n" (line 4)')


def test_patterns_use_the_names_of_transformers(t5):
    burnish("train m --data pairs.csv --steps 2 --freeze encoder.* --out tuned")
    for file, changes in [("encoder_model.onnx", False), ("decoder_model.onnx", True)]:
        before, after = (
            {tensor.name: tensor.raw_data for tensor in onnx.load(f"{folder}/{file}").graph.initializer}
            for folder in ("m", "tuned")
        )
        assert any(after[name] != before[name] for name in before) == changes


def test_a_resumed_run_ends_as_a_whole_one(t5):
    line = "train m --data pairs.csv --batch-size 3 --threads 1"
    burnish(f"{line} --steps 4 --out whole")
    burnish(f"{line} --steps 2 --checkpoint-dir state --out half")
    burnish(f"{line} --steps 4 --checkpoint-dir state --resume --out resumed")
    for file in ["encoder_model.onnx", *DECODERS]:
        assert Path("whole", file).read_bytes() == Path("resumed", file).read_bytes()


def test_a_hub_layout_comes_back(t5):
    Path("m/onnx").mkdir()
    for file in Path("m").glob("*.onnx"):
        file.rename(Path("m/onnx", file.name))
    burnish("train m --data pairs.csv --steps 1 --out tuned")
    assert {path.relative_to("tuned") for path in Path("tuned").rglob("*")} == {
        path.relative_to("m") for path in Path("m").rglob("*")
    }
    assert json.loads(Path("tuned/config.json").read_text()) == json.loads(Path("m/config.json").read_text())


def test_a_run_that_fails_spares_the_folder_it_would_replace(t5):
    burnish("train m --data pairs.csv --steps 1 --out tuned")
    kept = Path("tuned/decoder_model.onnx").read_bytes()
    result = burnish(
        "train m --data pairs.csv --validate pairs.csv --optimizer sgd --lr 30 --steps 2 --out tuned", status=1
    )
    assert Path("tuned/decoder_model.onnx").read_bytes() == kept
    assert "tuned.worse" in result.stderr and Path("tuned.worse/decoder_with_past_model.onnx").exists()


def test_folders_that_are_not_whole_and_outputs_that_cannot_hold_one(t5):
    rejects("train m --data pairs.csv --out tuned.onnx", "name a folder")
    rejects("train m --data pairs.csv --out m", "lies in this folder")
    Path("used").mkdir()
    shutil.copy("m/decoder_model.onnx", "used/decoder_model_merged.onnx")
    rejects("train m --data pairs.csv --out used", "decoder_model_merged.onnx", "another folder")

    twin = onnx.load("m/decoder_with_past_model.onnx")
    matrix = max(twin.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    matrix.raw_data = bytes(4) + matrix.raw_data[4:]
    for node in twin.graph.node:
        node.name = ""
    onnx.save(twin, "m/decoder_with_past_model.onnx")
    rejects("train m --data pairs.csv --out o", "decoder_with_past_model.onnx", "not a copy")
    Path("m/decoder_model.onnx").rename("decoder_model.onnx")
    rejects("train m --data pairs.csv --out o", "lacks decoder_model.onnx")
    Path("m/encoder_model.onnx").rename("encoder_model.onnx")
    rejects("train m --data pairs.csv --out o", "lacks encoder_model.onnx")
    rejects(
        "train encoder_model.onnx --task seq2seq --tokenizer m/tokenizer.json --data pairs.csv --out o.onnx",
        "needs an encoder and its decoder",
    )
