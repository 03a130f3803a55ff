"""Adapters in PEFT's layout, both ways, against PEFT."""

import json
import os
from pathlib import Path

import burnish as package
import numpy as np
import peft
import pytest
import torch
import transformers
from cli_support import burnish, logged_losses, oracle, rejects
from language_support import chat_loss, export, in_onnx_runtime, in_pytorch, make_gpt2, make_llama, say, write_rows
from safetensors.torch import load_file, save_file
from task_support import score

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CHATS = [
    [say("user", "Who keeps it?"), say("assistant", "Ada Byrne.")],
    [say("user", "When?"), say("assistant", "At 10")],
]
ATTENTION = ["q_proj", "k_proj", "v_proj", "o_proj"]


@pytest.fixture(autouse=True)
def chats(in_scratch_folder):
    write_rows("chats.jsonl", [{"messages": messages} for messages in CHATS])


def base_of(form):
    return make_gpt2() if form == "gpt2" else make_llama(tie_word_embeddings=form == "tied")


def save_random_adapter(model, **settings):
    adapted = peft.get_peft_model(model, peft.LoraConfig(**{"r": 4, "lora_alpha": 6, **settings}))
    with torch.no_grad():
        for weight in adapted.parameters():
            weight += 0.1 * torch.randn_like(weight) * weight.requires_grad
    adapted.save_pretrained("adapter")
    return adapted.eval()


@pytest.mark.parametrize(
    ("form", "settings"),
    [
        ("cached", {"target_modules": "all-linear", "use_rslora": True}),
        (
            "plain",
            {
                "target_modules": ATTENTION,
                "rank_pattern": {r"1\.self_attn\.[qk]_proj": 7},
                "alpha_pattern": {"v_proj": 20},
            },
        ),
        ("plain", {"target_modules": ["up_proj"], "modules_to_save": ["lm_head", "input_layernorm"]}),
        ("genai", {"target_modules": ["q_proj", "v_proj", "o_proj", "down_proj"]}),
        ("gpt2", {"target_modules": ["c_attn", "c_proj"], "fan_in_fan_out": True, "bias": "lora_only"}),
        ("tied", {"target_modules": ["q_proj", "lm_head"]}),
        ("tied", {"target_modules": ["q_proj", "embed_tokens"]}),
    ],
)
def test_pefts_adapter_gives_its_loss(model_in, tokenizer, form, settings):
    before = chat_loss(model_in(form), tokenizer, CHATS)
    expected = chat_loss(in_pytorch(save_random_adapter(base_of(form), **settings)), tokenizer, CHATS)
    assert abs(expected - before) > 0.01
    assert score(f"{form} --adapter adapter --data chats.jsonl")["loss"] == pytest.approx(expected, abs=1e-4)
    model = package.load(form)
    model.load_adapter("adapter/adapter_model.safetensors")
    model.load_adapter("adapter")  # which it holds already
    model.save("merged/")
    assert chat_loss(in_onnx_runtime("merged"), tokenizer, CHATS) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("form", "options", "alpha"),
    [("cached", "--lora-alpha 12", 12), ("genai", "--lora-alpha 3 --rslora", 6), ("gpt2", "", 4), ("tied", "", 4)],
)
def test_peft_loads_our_adapter(model_in, tokenizer, form, options, alpha):
    model_in(form)
    options += " --lora 4 --steps 3 --lr 0.003 --log log.jsonl --save-adapter adapter/ --out tuned/"
    burnish(f"train {form} --data chats.jsonl {options}")
    expected = score("tuned --data chats.jsonl")["loss"]
    assert expected < logged_losses()[-1]
    assert json.loads(Path("adapter/adapter_config.json").read_text())["lora_alpha"] == alpha
    loaded = peft.PeftModel.from_pretrained(base_of(form), "adapter")
    assert chat_loss(in_pytorch(loaded), tokenizer, CHATS) == pytest.approx(expected, abs=1e-4)
    for model in (form, "tuned"):
        assert score(f"{model} --adapter adapter --data chats.jsonl")["loss"] == pytest.approx(expected, abs=1e-4)


def test_alpha_scales_training_as_in_peft(model_in, tokenizer):
    model_in("plain")
    line = "train plain --data chats.jsonl --lora 4 --lora-alpha 10 --optimizer sgd --log log.jsonl"
    burnish(f"{line} --lr 0 --steps 1 --save-adapter start/")
    burnish(f"{line} --lr 0.05 --steps 3 --save-adapter end/")
    model, expected = peft.PeftModel.from_pretrained(make_llama(), "start", is_trainable=True), []
    optimizer = torch.optim.SGD(model.parameters(), 0.05)
    for _ in range(3):
        optimizer.zero_grad()
        loss = chat_loss(in_pytorch(model), tokenizer, CHATS, keeps_gradient=True)
        loss.backward()
        optimizer.step()
        expected.append(loss.item())
    assert logged_losses() == pytest.approx(expected, abs=1e-4)


def test_an_adapter_goes_beside_four_bit_weights(model_in, tokenizer):
    model_in("genai-4bit")
    burnish(
        "train genai-4bit --data chats.jsonl --lora 4 --lora-alpha 8 --lr 0.003 --steps 3 --save-adapter a/ --out t/"
    )
    expected = chat_loss(in_onnx_runtime("t"), tokenizer, CHATS)
    assert score("genai-4bit --adapter a --data chats.jsonl")["loss"] == pytest.approx(expected, abs=1e-4)
    assert expected < score("genai-4bit --data chats.jsonl")["loss"] - 0.1


def make_classifier(classes):
    """Only its last layer depends on the number of classes."""
    torch.manual_seed(0)
    sizes = {"vocab_size": 300, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(**sizes, intermediate_size=12, initializer_range=0.3, num_labels=2)
    model = transformers.BertForSequenceClassification(config).eval()
    if classes != 2:
        model.classifier = torch.nn.Linear(8, classes)
    return model


@pytest.mark.parametrize("classes", [2, 8])  # the second makes the last layer square
def test_a_saved_classifier_goes_both_ways(tokenizer, classes):
    export(make_classifier(2), "bert", tokenizer)
    ids = np.random.default_rng(0).integers(0, 300, (16, 6))
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    adapted = save_random_adapter(make_classifier(classes), task_type="SEQ_CLS")
    model = package.load("bert")
    model.load_adapter("adapter")
    np.testing.assert_allclose(model.run(inputs)["logits"], adapted(torch.tensor(ids)).logits.detach(), atol=1e-5)

    np.savez("data.npz", **inputs, label=np.arange(16) % classes)
    burnish(f"train bert --data data.npz --classes {classes} --lora 2 --steps 3 --save-adapter ours/ --out t.onnx")
    expected = oracle("t.onnx", **inputs)
    loaded = peft.PeftModel.from_pretrained(make_classifier(classes), "ours")
    np.testing.assert_allclose(loaded(torch.tensor(ids)).logits.detach(), expected, atol=1e-5)
    model = package.load("bert")
    model.load_adapter("ours")
    np.testing.assert_allclose(model.run(inputs)["logits"], expected, atol=1e-5)


def test_what_cannot_be_followed_is_refused_by_name(model_in):
    model_in("plain"), model_in("gpt2")
    save_random_adapter(make_llama(), target_modules=["q_proj"])
    line = "eval plain --adapter adapter --data chats.jsonl"
    rejects("eval gpt2 --adapter adapter --data chats.jsonl", "adapter_model.safetensors", "no place", "q_proj")
    config, weights = Path("adapter/adapter_config.json"), "adapter/adapter_model.safetensors"
    settings, tensors = json.loads(config.read_text()), load_file(weights)
    for key, value in {
        "use_dora": True,
        "init_lora_weights": "pissa",
        "peft_type": "IA3",
        "layer_replication": [[0, 1]],
    }.items():
        config.write_text(json.dumps(settings | {key: value}))
        rejects(line, "adapter_config.json", key)
    config.write_text(json.dumps(settings | {"r": 8}))
    rejects(line, "rank of 8")
    config.write_text(json.dumps(settings))
    first = min(tensors)
    for changed, cause in [
        (tensors | {first.replace("lora_A.weight", "lora_magnitude_vector"): torch.ones(64)}, "lora_magnitude_vector"),
        (tensors | {"base_model.model.score.weight": torch.ones(2, 64)}, "score.weight"),
        (tensors | {first: torch.ones(4, 63)}, "[4,63]"),
        ({key: value for key, value in tensors.items() if key != first}, "lacks"),
        ({key.replace("layers", "blocks"): value for key, value in tensors.items()}, "no place"),
    ]:
        save_file(changed, "changed")
        os.replace("changed", weights)
        rejects(line, cause)
    os.remove(weights)
    rejects(line, "no adapter_model.safetensors")
    rejects("train plain --data chats.jsonl --lora 2 --lora-alpha 0 --save-adapter new/", "alpha")
