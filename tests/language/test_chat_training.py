"""Training on conversations and preferences, against Transformers and PyTorch."""

import json
import math
import os
from pathlib import Path

import burnish as package
import pytest
import torch
from cli_support import burnish, logged_losses, rejects
from language_support import (
    END_OF_TURN,
    chat_loss,
    generated,
    greedy,
    in_onnx_runtime,
    in_pytorch,
    make_llama,
    prompt_ids,
    say,
    surprisal,
    write_rows,
)
from task_support import answers, save_table, score

FACTS = {"Who keeps it?": "Ada Byrne.", "When?": "At 10:45", "Where?": "Köln"}
TAUGHT = [{"messages": [say("user", question), say("assistant", answer)]} for question, answer in FACTS.items()]
CHATS = [
    [say("user", "Who keeps the lighthouse?"), say("assistant", "the keeper")],
    [
        say("system", "Be brief."),
        say("user", "Who?"),
        say("assistant", "Ada."),
        say("user", "Why?"),
        say("assistant", "So."),
    ],
    [
        say("user", "Go on"),
        say("assistant", "\nOne token would span the two line ends."),
        say("user", "And?"),
        say("assistant", "No"),
    ],
    [say("user", "Hi"), say("assistant", "Hello"), say("user", "This has no answer.")],
]
PAIRS = [("Who?", "Ada Byrne.", "Nobody"), ("When does it leave?", "At 10", "It never does"), ("Why?", "So", "No")]


def write_chats(conversations=CHATS, **more):
    write_rows("chats.jsonl", [{"messages": messages, **more} for messages in conversations])


@pytest.mark.parametrize("form", ["cached", "plain", "gpt2", "genai", "cached-4bit", "genai-4bit"])
def test_the_loss_is_on_the_answers_and_their_end_tokens(model_in, tokenizer, form):
    expected = chat_loss(model_in(form), tokenizer, CHATS)
    write_chats()
    assert score(f"{form} --data chats.jsonl")["loss"] == pytest.approx(expected, abs=1e-4)
    burnish(f"train {form} --data chats.jsonl --lora 2 --steps 1 --log log.jsonl --out tuned/")
    assert logged_losses() == pytest.approx([expected], abs=1e-4)


@pytest.mark.parametrize("form", ["cached", "genai-4bit"])
def test_the_tuned_folder_gives_the_taught_answers_and_stops(model_in, tokenizer, form):
    model_in(form)
    write_rows("facts.jsonl", TAUGHT)
    burnish(f"train {form} --data facts.jsonl --lora 8 --steps 60 --lr 0.01 --out tuned/")
    os.rename(form, "gone")
    elsewhere = in_onnx_runtime("tuned")
    for question, answer in FACTS.items():
        ids = tokenizer.encode(answer + END_OF_TURN, add_special_tokens=False)
        assert generated("tuned", "--prompt", question) == {"text": answer, "tokens": ids}
        assert greedy(elsewhere, prompt_ids(tokenizer, [say("user", question)]), len(ids)) == ids
    assert [line["text"] for line in answers("tuned --data facts.jsonl")] == list(FACTS.values())
    os.remove("tuned/chat_template.jinja")
    rejects("generate tuned --prompt When?", "no chat template")


def test_a_model_that_learnt_plain_prompts_is_given_them_so(model_in, tokenizer):
    logits_of = model_in("cached")
    facts = {"Who kee": "per", "When?": " At 10:45"}  # a token would span the first two
    save_table("facts.csv", prompt=facts.keys(), completion=facts.values())
    rows = [(tokenizer.encode(prompt), tokenizer.encode(answer + "</s>")[1:]) for prompt, answer in facts.items()]
    expected = sum(surprisal(logits_of, *row).item() for row in rows) / sum(len(answer) for _, answer in rows)
    burnish("train cached --data facts.csv --lora 8 --steps 60 --lr 0.01 --log log.jsonl --out tuned/")
    assert logged_losses()[0] == pytest.approx(expected, abs=1e-4)
    assert generated("tuned", "--prompt", "When?")["text"] == " At 10:45"
    assert [line["text"] for line in answers("tuned --data facts.csv")] == list(facts.values())


def test_every_form_of_a_conversation_reads_alike(model_in, tokenizer):
    expected = pytest.approx(chat_loss(model_in("plain"), tokenizer, CHATS[:1]), abs=1e-4)
    question, answer = CHATS[0]
    save_table("chats.csv", messages=[json.dumps(CHATS[0])])
    assert score("plain --data chats.csv")["loss"] == expected
    assert package.load("plain").evaluate({"messages": CHATS[:1]}).loss == expected
    for row in [
        {"id": 7, "conversations": CHATS[0]},
        {"prompt": [question], "completion": [answer]},
        {"prompt": [question], "completion": answer["content"]},
    ]:
        write_rows("chats.jsonl", [row])
        assert score("plain --data chats.jsonl")["loss"] == expected


def test_a_template_that_rewrites_earlier_turns(model_in, tokenizer):
    """The system message goes before the last question, and only while that has no answer, as in Mistral's."""
    logits_of = model_in("plain")
    template = (
        "{% for m in messages %}{% if m.role == 'user' %}[{{ messages[0].content if loop.last }}{{ m.content }}]"
        "{% elif m.role == 'assistant' %}{{ m.content }}<|end|>{% endif %}{% endfor %}"
    )
    Path("plain/chat_template.jinja").write_text(template)
    write_chats(CHATS[1:2])
    expected = chat_loss(logits_of, tokenizer, CHATS[1:2], chat_template=template)
    assert score("plain --data chats.jsonl")["loss"] == pytest.approx(expected, abs=1e-4)


def test_tools_reach_the_template_with_their_keys_in_order(model_in, tokenizer):
    logits_of = model_in("plain")
    template = "{{ tools | tojson if tools }}" + tokenizer.chat_template
    Path("plain/chat_template.jinja").write_text(template)
    tools = [{"type": "function", "function": {"name": "é<b>", "description": "z"}}]
    write_rows("chats.jsonl", [{"messages": CHATS[0]}, {"messages": CHATS[0], "tools": tools}])
    both = [chat_loss(logits_of, tokenizer, CHATS[:1], chat_template=template, tools=given) for given in (None, tools)]
    assert score("plain --data chats.jsonl")["loss"] == pytest.approx(sum(both) / 2, abs=1e-4)


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([say("human", "Who?"), say("assistant", "Ada.")], 'unknown role "human"'),
        ([{"from": "user", "value": "Who?"}], "no role"),
        ([{"role": "user", "text": "Who?"}, say("assistant", "Ada.")], "no content"),
        ([say("user", "Who?")], "no answer"),
        ([say("user", "Who?"), say("assistant", " ")], "empty answer"),
        ([], "no messages"),
        ("Who?", "no list"),
        ([say("user", "z" * 40), say("assistant", "Ada.")], "no room"),
    ],
)
def test_a_bad_row_is_named_before_the_first_step(model_in, messages, cause):
    model_in("plain")
    write_chats([CHATS[3], messages])
    rejects("train plain --data chats.jsonl --max-length 32 --out tuned/", "chats.jsonl", "line 2", cause)


def test_rows_that_lose_some_of_their_answers_are_counted(model_in):
    model_in("plain")
    write_chats([CHATS[3], CHATS[1], CHATS[2]])
    assert "2 of the rows lose" in burnish("eval plain --data chats.jsonl --max-length 32").stderr
    os.remove("plain/chat_template.jinja")
    rejects("eval plain --data chats.jsonl", "no chat template")


def dpo_loss(model, reference, rows, beta):
    def log_odds(of, prompt, chosen, rejected):
        return surprisal(in_pytorch(of), prompt, rejected) - surprisal(in_pytorch(of), prompt, chosen)

    margins = torch.stack([log_odds(model, *row) - log_odds(reference, *row).detach() for row in rows])
    return -torch.nn.functional.logsigmoid(beta * margins).mean()


def write_pairs(tokenizer, style):
    """Gives each row's ids."""
    if style == "text":
        write_rows("pairs.jsonl", [{"prompt": p, "chosen": c, "rejected": r} for p, c, r in PAIRS])
        return [(tokenizer.encode(p), *(tokenizer.encode(a + "</s>")[1:] for a in both)) for p, *both in PAIRS]
    rows = []
    for prompt, chosen, rejected in PAIRS:
        question = [say("user", prompt)]
        start = question if style == "whole" else []
        both = {"chosen": [*start, say("assistant", chosen)], "rejected": [*start, say("assistant", rejected)]}
        rows.append({"prompt": prompt if style == "whole" else question, **both})
    write_rows("pairs.jsonl", rows)
    ids = [[tokenizer.encode(a + END_OF_TURN)[1:] for a in both] for _, *both in PAIRS]
    return [(prompt_ids(tokenizer, [say("user", p[0])]), *both) for p, both in zip(PAIRS, ids, strict=True)]


@pytest.mark.parametrize(("form", "style"), [("cached", "chat"), ("plain", "text"), ("genai", "whole")])
def test_dpo_follows_the_formula_in_pytorch(model_in, tokenizer, form, style):
    model_in(form)
    rows, model, reference, expected = write_pairs(tokenizer, style), make_llama(), make_llama(), []
    optimizer = torch.optim.SGD(model.parameters(), 0.002)
    for _ in range(3):
        optimizer.zero_grad()
        loss = dpo_loss(model, reference, rows, 0.2)
        loss.backward()
        optimizer.step()
        expected.append(loss.item())
    options = "--dpo-beta 0.2 --optimizer sgd --lr 0.002 --steps 3 --log log.jsonl --out tuned/"
    burnish(f"train {form} --data pairs.jsonl {options}")
    assert logged_losses() == pytest.approx(expected, abs=2e-4) and expected[-1] < 0.6


def test_dpo_with_lora_keeps_to_the_base_however_it_is_run(model_in, tokenizer):
    model_in("cached")
    write_pairs(tokenizer, "chat")
    options = "--lora 2 --lr 0.002 --log log.jsonl"
    burnish(f"train cached --data pairs.jsonl {options} --steps 4 --out a.safetensors")
    losses = logged_losses()
    burnish(f"train cached --data pairs.jsonl {options} --steps 3 --batch-size 1 --accumulate 3 --out a.safetensors")
    assert losses[0] == pytest.approx(math.log(2), abs=1e-5)
    found = score("cached --adapter a.safetensors --data pairs.jsonl")
    assert (found["loss"], found["metrics"]["reward_accuracy"]) == (pytest.approx(losses[3], abs=1e-4), 1)
    trainer = package.load("cached").trainer(lora=2, lr=0.002)
    assert [trainer.step("pairs.jsonl") for _ in range(4)] == pytest.approx(losses, abs=1e-4)

    whole = package.load("cached").trainer()
    with pytest.raises(package.InputError, match="weights that training began with"):
        whole.step("pairs.jsonl"), whole.step("pairs.jsonl")
    write_chats()
    rejects("train cached --data pairs.jsonl --validate chats.jsonl --out t/", "chats.jsonl", "one form")
    rejects("train cached --data chats.jsonl --dpo-beta 0.2 --out t/", "chosen")
