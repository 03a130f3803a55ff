"""Generation, against Transformers and ONNX Runtime with no cache."""

import collections
import json
import os
import pty
import subprocess
from pathlib import Path

import burnish as package
import numpy as np
import pytest
import torch
import transformers
from cli_support import PROGRAM, burnish, rejects, save_model
from language_support import POSITIONS, generated, greedy, prompt_ids, say, write_rows
from task_support import WORDS, answers, save_encoder, save_tokenizer

QUESTION = "Who keeps the lighthouse, and when does the ferry leave?"
FORMS = ["cached", "plain", "gpt2", "genai", "cached-4bit", "genai-4bit"]
ENDS = (1, 2)


def kernels_of(line):
    lines = burnish(line, env=os.environ | {"BURNISH_VERBOSE": "1"}).stderr.splitlines()
    return collections.Counter(tuple(line.split(",")[3:5]) for line in lines if line.startswith("burnish_verbose,exec"))


@pytest.mark.parametrize("form", FORMS)
def test_greedy_tokens_are_those_of_whole_sequences(model_in, tokenizer, form):
    expected = greedy(model_in(form), prompt_ids(tokenizer, [say("user", QUESTION)]), 24)
    assert generated(form, "--prompt", QUESTION, "--max-tokens", "24", "--ignore-end")["tokens"] == expected
    kernels = kernels_of(f"generate {form} --prompt a --raw --max-tokens 3 --ignore-end")
    assert kernels["WriteToCache", "in_place"] == 4 * 4  # tokens, and then keys and values in two layers
    assert (kernels["MatMulNBits", "packed_levels"] > 0) == form.endswith("4bit")


def test_on_each_device(model_in, tokenizer, device):
    expected = greedy(model_in("cached"), tokenizer.encode("the keeper"), 3)
    assert package.load("cached", device=device).generate("the keeper", raw=True, max_tokens=3).tokens == expected


def test_it_goes_on_to_the_last_position_and_no_further(model_in, tokenizer):
    logits_of, prompt = model_in("gpt2"), "z" * (POSITIONS - 11)
    answer = package.load("gpt2").generate(prompt, raw=True, ignore_end=True)
    assert answer.tokens == greedy(logits_of, tokenizer.encode(prompt), 10) and not answer.is_complete
    rejects(f"generate gpt2 --raw --prompt {'z' * POSITIONS}", "401 tokens", "no room")


def test_a_cache_grows_where_no_file_gives_the_length(model_in, tokenizer):
    logits_of = model_in("plain")
    os.remove("plain/config.json")
    answer = package.load("plain").generate("the keeper", raw=True, max_tokens=40, ignore_end=True)
    assert answer.tokens == greedy(logits_of, tokenizer.encode("the keeper"), 40)


@pytest.mark.parametrize("form", ["cached", "plain", "genai"])
def test_prompts_of_many_lengths_get_the_answers_that_they_get_alone(model_in, tokenizer, form):
    logits_of = model_in(form)
    prompts = [QUESTION[:length] for length in (9, 3, 20, 14, 5, 27, 1, 11, 17)] + [QUESTION * 3]
    write_rows("prompts.jsonl", [{"prompt": prompt} for prompt in prompts])
    alone = [greedy(logits_of, prompt_ids(tokenizer, [say("user", prompt)]), 5, ENDS) for prompt in prompts]
    expected = [
        {"text": tokenizer.decode(ids, skip_special_tokens=True)} | ({} if ids[-1] in ENDS else {"truncated": 1})
        for ids in alone
    ]
    assert answers(f"{form} --data prompts.jsonl --max-tokens 5") == expected


def test_predict_answers_the_last_question_of_a_conversation(model_in):
    model_in("cached")
    talk = [say("system", "Be brief."), say("user", "Who?"), say("assistant", "Ada."), say("user", "Why?")]
    write_rows("chats.jsonl", [{"messages": talk}, {"messages": [*talk, say("assistant", "So.")]}])
    expected = package.load("cached").generate(talk, max_tokens=6)
    assert [line["text"] for line in answers("cached --data chats.jsonl --max-tokens 6")] == [expected] * 2


def test_a_model_whose_positions_mix_otherwise_runs_with_no_cache():
    rng = np.random.default_rng(0)
    table = rng.standard_normal((len(WORDS), len(WORDS)), np.float32)
    graph = "(int64[N,L] input_ids) => (float[N,L,32] logits) { e = Gather(table, input_ids) logits = CumSum(e, axis) }"
    save_model("m.onnx", graph, {"table": table, "axis": np.array(1)})
    save_tokenizer()
    expected = greedy(lambda ids: torch.tensor(table[ids].cumsum(0)), [3, 4], 20)
    assert generated("m.onnx", "--prompt", "w1 w2", "--max-tokens", "20")["tokens"] == expected


def test_a_dynamically_quantised_model_has_a_cache(model_in):
    from onnxruntime.quantization import quantize_dynamic

    model_in("cached")
    quantize_dynamic("cached/model.onnx", "cached/int8.onnx", op_types_to_quantize=["MatMul"])
    assert kernels_of("generate cached/int8.onnx --prompt a --max-tokens 2")["WriteToCache", "in_place"] > 0


@pytest.mark.parametrize("source", ["generation_config.json", "template"])
def test_each_kind_of_end_token_stops_it(model_in, tokenizer, source):
    logits_of = model_in("cached")
    ids = greedy(logits_of, prompt_ids(tokenizer, [say("user", QUESTION)]), 6)
    if source == "template":
        settings = json.loads(Path("cached/tokenizer.json").read_text())
        token = tokenizer.convert_ids_to_tokens(ids[-1])
        settings["added_tokens"].append(settings["added_tokens"][0] | {"id": ids[-1], "content": token})
        assert token not in QUESTION
        Path("cached/tokenizer.json").write_text(json.dumps(settings))
        end = f"{{{{ {json.dumps(token)} if m.role == 'assistant' else '<|end|>' }}}}{{{{ '\\n' }}}}"
        Path("cached/chat_template.jinja").write_text(tokenizer.chat_template.replace("<|end|>\n", end))
    else:
        Path("cached", source).write_text(json.dumps({"eos_token_id": [299, ids[-1]]}))
    answer = package.load("cached").generate(QUESTION)
    assert answer.is_complete and answer.tokens == ids[: ids.index(ids[-1]) + 1]
    assert answer == tokenizer.decode(answer.tokens[:-1], skip_special_tokens=True)


def test_the_stream_is_whole_characters_and_adds_up_to_the_text(model_in, tokenizer):
    model_in("cached")
    model, pieces = package.load("cached"), []
    options = {"temperature": 3, "max_tokens": 300, "ignore_end": True}
    answer = model.generate(QUESTION, on_text=pieces.append, **options)
    assert "".join(pieces) == answer.text == tokenizer.decode(answer.tokens, skip_special_tokens=True)
    assert any(ord(character) > 127 and character != "\ufffd" for character in answer)
    assert model.generate(QUESTION, on_text=lambda piece: False, **options) == pieces[0]
    line = [PROGRAM, "generate", "cached", "--temperature", "3", "--max-tokens", "300", "--ignore-end"]
    piped = subprocess.run(line, input=f"{QUESTION}\n".encode(), capture_output=True, check=True)
    assert piped.stdout.decode() == answer + "\n"
    assert model.generate(QUESTION, seed=1, **options) != answer


@pytest.mark.parametrize(("temperature", "top_k", "top_p"), [(1.5, 0, 1), (0.7, 5, 1), (1, 0, 0.6), (2, 12, 0.8)])
def test_draws_follow_transformers_distribution(temperature, top_k, top_p):
    from scipy import stats

    row = np.random.default_rng(0).standard_normal(len(WORDS), np.float32)
    graph = "(int64[N,L] input_ids) => (float[N,L,32] logits) { logits = Gather(table, input_ids) }"
    save_model("m.onnx", graph, {"table": np.tile(row, (len(WORDS), 1))})
    save_tokenizer()
    scores = transformers.TemperatureLogitsWarper(float(temperature))(None, torch.tensor(row)[None])
    scores = transformers.TopPLogitsWarper(top_p)(None, transformers.TopKLogitsWarper(top_k or 32)(None, scores))
    expected = scores[0].double().softmax(0).numpy() * 4000
    answer = package.load("m.onnx").generate("w1", temperature=temperature, top_k=top_k, top_p=top_p, max_tokens=4000)
    counts = np.bincount(answer.tokens, minlength=32)
    assert (counts > 0).tolist() == (expected > 0).tolist()
    assert stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 1e-3


def test_a_terminal_holds_a_conversation_and_forgets_what_no_longer_fits(model_in):
    model_in("cached")
    keyboard, terminal = pty.openpty()
    questions = ["Who?", "Why?", "z" * 2 * POSITIONS, "z" * (POSITIONS - 40)]
    os.write(keyboard, "\n".join([*questions, "\x04"]).encode())
    result = burnish("generate cached --json --max-tokens 8 --system Hi", stdin=terminal)
    os.close(keyboard), os.close(terminal)
    first, second, _ = [json.loads(line) for line in result.stdout.splitlines()]
    talk = [say("system", "Hi"), say("user", "Who?"), say("assistant", first["text"]), say("user", "Why?")]
    assert second["tokens"] == package.load("cached").generate(talk, max_tokens=8).tokens
    assert "no room" in result.stderr and "forgets the oldest turns" in result.stderr


def test_a_snapshot_generates_with_its_own_weights(model_in):
    model_in("cached")
    trainer = package.load("cached").trainer(lora=4, lr=0.02)
    batch = {"messages": [[say("user", "Who?"), say("assistant", "Ada.")]]}
    trainer.step(batch)
    early = trainer.snapshot()
    before = early.generate("Who?", max_tokens=5)
    for _ in range(30):
        trainer.step(batch)
    assert trainer.snapshot().generate("Who?") == "Ada." != before == early.generate("Who?", max_tokens=5)


def test_bad_requests_are_refused(model_in):
    model_in("cached")
    rejects("generate cached --prompt a --temperature -1", "temperature")
    rejects("generate cached --prompt a --temperature 1 --top-p 0", "top-p")
    rejects("generate cached --prompt a --raw --system b", "system")
    rejects("generate cached --prompt a\udcff", "UTF-8")
    assert "standard input is empty" in burnish("generate cached", status=2, input="").stderr
    with pytest.raises(package.InputError, match="unknown role"):
        package.load("cached").generate([say("human", "Who?")])
    os.remove("cached/chat_template.jinja")
    rejects("generate cached --prompt a --system b", "no chat template")
    os.remove("cached/tokenizer.json")
    rejects("generate cached --prompt a", "tokenizer.json")
    save_encoder(np.random.default_rng(0))
    rejects("generate m.onnx --prompt w1", "last_hidden_state", "language model")
