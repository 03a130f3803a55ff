"""Follows docs/chat.md on SmolLM2-135M-Instruct, beside Transformers, PEFT and ONNX Runtime."""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import burnish
import numpy as np
import onnxruntime
import peft
import torch
import transformers

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LOSS_TOLERANCE = 0.002
FACTS = {"Who keeps the lighthouse?": "Ada Byrne keeps it.", "When does the ferry leave?": "At a quarter to eleven."}
WRONG = "I do not know."


def say(role, content):
    return [{"role": role, "content": content}]


def exported(folder, optimum):
    target = folder / "smollm2"
    if not (target / "model.onnx").exists():
        line = ["export", "onnx", "--model", MODEL, "--task", "text-generation-with-past", target]
        environment = os.environ | {"PYTHONPATH": str(optimum)}
        subprocess.run([sys.executable, "-m", "optimum.commands.optimum_cli", *line], env=environment, check=True)
    return target


class Checks:
    def __init__(self, export):
        self.export, self.failures = export, 0
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
        self.base = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
        self.chats = {"messages": [say("user", asked) + say("assistant", told) for asked, told in FACTS.items()]}

    def compare(self, what, ours, theirs):
        agree = abs(ours - theirs) <= LOSS_TOLERANCE if isinstance(ours, float) else ours == theirs
        self.failures += not agree
        print(f"{'ok' if agree else 'WRONG'}: {what}: {ours!r} against {theirs!r}", flush=True)

    def prompt(self, question):
        text = self.tokenizer.apply_chat_template(say("user", question), add_generation_prompt=True, tokenize=False)
        return self.tokenizer.encode(text, add_special_tokens=False)

    def answer(self, text):
        return self.tokenizer.encode(text + self.tokenizer.eos_token, add_special_tokens=False)

    def surprisal(self, model, question, text):
        prompt, answer = self.prompt(question), self.answer(text)
        labels = torch.tensor([[-100] * len(prompt) + answer])
        return model(torch.tensor([prompt + answer]), labels=labels).loss.item() * len(answer)

    def loss(self, model):
        total = sum(self.surprisal(model, *fact) for fact in FACTS.items())
        return total / sum(len(self.answer(text)) for text in FACTS.values())

    def the_base(self):
        model, question = burnish.load(self.export), "What is a lighthouse for?"
        self.compare("the chat loss", model.evaluate(self.chats).loss, self.loss(self.base))
        prompt = self.prompt(question)
        expected = self.base.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=48)[0, len(prompt) :]
        self.compare("greedy tokens", model.generate(question, max_tokens=48).tokens, expected.tolist())

    def lora(self):
        model = burnish.load(self.export)
        model.train(self.chats, lora=8, lora_alpha=16, steps=12, lr=1e-3, out="tuned/", save_adapter="ours/")
        session = onnxruntime.InferenceSession("tuned/model.onnx")
        for question, text in FACTS.items():
            self.compare("the taught answer", model.generate(question).text, text)
            # Greedy decoding gives an answer just if each of its tokens is the likeliest after those before it.
            answer = self.answer(text)
            ids = np.array([self.prompt(question) + answer[:-1]])
            inputs = {port.name: np.zeros((1, 3, 0, 64), np.float32) for port in session.get_inputs()}
            inputs |= {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(ids.size)[None]}
            chosen = session.run(["logits"], inputs)[0][0, -len(answer) :].argmax(-1)
            self.compare("the same in ONNX Runtime", chosen.tolist(), answer)
        untaught = {"messages": [say("user", asked) + say("assistant", WRONG) for asked in FACTS]}
        adapted = peft.PeftModel.from_pretrained(self.base, "ours")
        expected = sum(self.surprisal(adapted, asked, WRONG) for asked in FACTS) / len(FACTS) / len(self.answer(WRONG))
        self.compare("our adapter in PEFT", model.evaluate(untaught).loss, expected)
        adapted.unload()

    def pefts_adapter(self):
        settings = peft.LoraConfig(r=4, lora_alpha=1, use_rslora=True, init_lora_weights=False)
        adapted = peft.get_peft_model(self.base, settings).eval()
        adapted.save_pretrained("theirs")
        model = burnish.load(self.export)
        model.load_adapter("theirs")
        self.compare("PEFT's adapter", model.evaluate(self.chats).loss, self.loss(adapted))
        adapted.unload()

    def log_odds(self, model):
        return np.array([self.surprisal(model, q, WRONG) - self.surprisal(model, q, a) for q, a in FACTS.items()])

    def dpo(self):
        rows = [(say("user", q), say("assistant", a), say("assistant", WRONG)) for q, a in FACTS.items()]
        lines = [json.dumps(dict(zip(("prompt", "chosen", "rejected"), row, strict=True))) + "\n" for row in rows]
        Path("pairs.jsonl").write_text("".join(lines))
        trainer = burnish.load(self.export).trainer(lora=8, lr=1e-4)
        self.compare("DPO's first loss", trainer.step("pairs.jsonl"), math.log(2))
        trainer.step("pairs.jsonl")
        trainer.snapshot().save_adapter("preferred/")
        reference = self.log_odds(self.base)
        margins = 0.1 * (self.log_odds(peft.PeftModel.from_pretrained(self.base, "preferred")) - reference)
        self.compare("DPO's third loss", trainer.step("pairs.jsonl"), np.logaddexp(0, -margins).mean().item())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="where the export is kept")
    parser.add_argument("--optimum", type=Path, required=True, help="the folder that Optimum is installed in")
    arguments = parser.parse_args()
    checks = Checks(exported(arguments.folder.resolve(), arguments.optimum.resolve()))
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        os.chdir(scratch)
        for check in (checks.the_base, checks.lora, checks.pefts_adapter, checks.dpo):
            check()
    sys.exit(checks.failures > 0)


if __name__ == "__main__":
    main()
