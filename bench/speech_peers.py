"""Whisper in Transformers, and an export's merged decoder in ONNX Runtime. As a program, it times one of them."""

import csv
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import soundfile
import torch
import transformers
from speech_materials import EXPORTS, RATE, Rows
from tokenizers import Tokenizer

BATCH_SIZE = 4


def whisper_labels(tokenizer: Any, rows: Rows) -> torch.Tensor:
    """All but the start token, which the model puts in front by itself."""
    labels = [torch.tensor(tokenizer(text).input_ids[1:]) for _, text in rows]
    return torch.nn.utils.rnn.pad_sequence(labels, batch_first=True, padding_value=-100)


class OnnxDecoder:
    """Greedy, with the cache. The keys and values of the encoder's states are those of the first step."""

    def __init__(self, folder: Path, threads: int = 0) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        self.encoder = onnxruntime.InferenceSession(folder / "encoder_model.onnx", options)
        self.decoder = onnxruntime.InferenceSession(folder / "decoder_model_merged.onnx", options)
        self.folder, self.tokenizer = folder, Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.settings = json.loads((folder / "generation_config.json").read_text())

    def generate(self, inputs: dict[str, np.ndarray], prompt: list[int], most: int) -> list[str]:
        states = self.encoder.run(None, inputs)[0]
        rows, end = len(states), self.settings["eos_token_id"]
        given = {"encoder_hidden_states": states, "encoder_attention_mask": inputs.get("attention_mask")}
        for port in self.decoder.get_inputs():
            if port.name.startswith("past"):
                given[port.name] = np.zeros((rows, port.shape[1], 0, port.shape[3]), np.float32)
        names = [port.name.replace("present", "past_key_values") for port in self.decoder.get_outputs()[1:]]
        ids, new = np.tile(prompt, (rows, 1)), len(prompt)
        while ids.shape[1] < most and not (ids == end).any(1).all():
            is_first = ids.shape[1] == len(prompt)
            given |= {"input_ids": ids[:, -new:], "use_cache_branch": np.array([not is_first])}
            given["cache_position"] = np.arange(ids.shape[1])[-new:]
            logits, *caches = self.decoder.run(
                None, {port.name: given[port.name] for port in self.decoder.get_inputs()}
            )
            given |= {name: cache for name, cache in zip(names, caches, strict=True) if is_first or ".decoder." in name}
            logits[
                ...,
                self.settings.get("suppress_tokens", []) + self.settings.get("begin_suppress_tokens", []) * is_first,
            ] = -np.inf
            ids, new = np.c_[ids, np.where((ids == end).any(1), end, logits[:, -1].argmax(-1))], 1
        return [self.tokenizer.decode(row.tolist()).strip() for row in ids]

    def transcribe(self, paths: list[str]) -> list[str]:
        extractor = transformers.WhisperFeatureExtractor.from_pretrained(self.folder)
        features = extractor([soundfile.read(path)[0] for path in paths], sampling_rate=RATE, return_tensors="np")
        prompt = self.tokenizer.encode(
            "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>", add_special_tokens=False
        ).ids
        return self.generate({"input_features": features.input_features}, prompt, 448)

    def rewrite(self, text: str) -> str:
        ids = np.array([self.tokenizer.encode(text).ids])
        return self.generate(
            {"input_ids": ids, "attention_mask": np.ones_like(ids)}, [self.settings["decoder_start_token_id"]], 65
        )[0]


def step_seconds(rows: Rows) -> list[float]:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(EXPORTS["whisper-tiny"][0]).train()
    processor = transformers.WhisperProcessor.from_pretrained(
        EXPORTS["whisper-tiny"][0], language="en", task="transcribe"
    )
    optimizer, seconds = torch.optim.Adam(model.parameters(), 3e-5, fused=True), []
    for first in range(0, len(rows), BATCH_SIZE):
        batch = rows[first : first + BATCH_SIZE]
        features = processor([soundfile.read(path)[0] for path, _ in batch], sampling_rate=RATE, return_tensors="pt")
        start = time.perf_counter()
        model(features.input_features, labels=whisper_labels(processor.tokenizer, batch)).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        seconds.append(time.perf_counter() - start)
    return seconds


def main() -> None:
    job, model, table, threads = sys.argv[1:]
    torch.set_num_threads(int(threads))
    torch.set_flush_denormal(True)
    rows = [(row["file"], row["text"]) for row in csv.DictReader(Path(table).read_text().splitlines())]
    if job == "train":
        print(json.dumps(step_seconds(rows)))
        return
    transformers.WhisperFeatureExtractor()  # Python's imports are not timed
    start = time.perf_counter()
    decoder, paths = OnnxDecoder(Path(model), int(threads)), [path for path, _ in rows]
    texts = [
        text
        for first in range(0, len(paths), BATCH_SIZE)
        for text in decoder.transcribe(paths[first : first + BATCH_SIZE])
    ]
    print(json.dumps({"seconds": time.perf_counter() - start, "texts": texts}))


if __name__ == "__main__":
    main()
