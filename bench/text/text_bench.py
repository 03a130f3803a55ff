"""Times whole commands on real text beside the steps alone of PyTorch's libraries, on the same batches."""

import argparse
import csv
import itertools
import json
import random
import re
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from measure import BURNISH, HERE, wait_for_peak

JOBS = ["classify", "embed", "tag", "lora"]


@dataclass
class Run:
    output: str
    messages: str
    seconds: float
    megabytes: float


def run(command: list[Any], folder: Path) -> Run:
    with TemporaryFile("w+") as output, TemporaryFile("w+") as messages:
        start = time.perf_counter()
        try:
            peak = wait_for_peak(subprocess.Popen(map(str, command), cwd=folder, stdout=output, stderr=messages))  # type: ignore[call-overload]
        except subprocess.CalledProcessError as error:
            messages.seek(0)
            raise RuntimeError(messages.read()) from error
        output.seek(0)
        messages.seek(0)
        return Run(output.read(), messages.read(), time.perf_counter() - start, peak / 1e6)


def ours(line: str, folder: Path) -> Run:
    return run([BURNISH, *line.split()], folder)


def theirs(job: str, rate: float, setting: int, folder: Path) -> dict[str, Any]:
    done = run([sys.executable, HERE / "text/text_peers.py", job, rate, setting], folder)
    return json.loads(done.output.splitlines()[-1]) | {"megabytes": done.megabytes}


def logged(folder: Path, key: str) -> list[float]:
    records = map(json.loads, (folder / "log.jsonl").read_text().splitlines())
    return [record[key] for record in records if "loss" in record]


def save_rows(path: Path, header: tuple[str, ...], rows: list) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def queries_in(path: Path) -> list[list[str]]:
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))[1:]
    random.Random(0).shuffle(rows)
    return rows


def pairs_of(rows: list[list[str]]) -> list[tuple[str, str]]:
    """Two different queries of one intent."""
    distinct = {" ".join(text.lower().split()): intent for text, intent in rows}
    groups = itertools.groupby(sorted(distinct, key=distinct.__getitem__), distinct.__getitem__)
    pairs = [pair for _, texts in groups for pair in zip(texts, texts, strict=False)]
    random.Random(0).shuffle(pairs)
    return pairs


def fetch_minilm(folder: Path) -> None:
    (folder / "minilm").mkdir(exist_ok=True)
    for name in ("onnx/model.onnx", "tokenizer.json", "config.json"):
        shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", name), folder / "minilm" / Path(name).name)


def export_tagger(folder: Path) -> None:
    import torch
    import transformers
    from recipes.materials import export

    model = transformers.AutoModelForTokenClassification.from_pretrained("dslim/bert-base-NER", return_dict=False)
    ids = torch.ones(2, 8, dtype=torch.int64)
    inputs = {"input_ids": ids, "attention_mask": torch.tril(ids, 6)}
    export(model, inputs, {0: "batch", 1: "length"}, folder / "tagger/model.onnx")
    model.config.save_pretrained(folder / "tagger")
    transformers.AutoTokenizer.from_pretrained("dslim/bert-base-NER").save_pretrained(folder / "tagger")


def compare(job: str, given: str, batch_size: int, folder: Path, test: str = "", metric: str = "") -> None:
    rate = 1e-4 if job == "tag" else 2e-5
    line = f"train {given} --batch-size {batch_size} --no-shuffle --lr {rate}"
    ours(f"{line} --steps 0 --out start.onnx", folder)
    tuned = ours(f"{line} --log log.jsonl --out tuned.onnx", folder)
    peer = theirs(job, rate, batch_size, folder)
    apart = np.abs(np.subtract(logged(folder, "loss"), peer["losses"])).max()
    scores = ""
    if test:
        found = json.loads(ours(f"eval tuned.onnx --data {test} --json", folder).output)["metrics"][metric]
        scores = f"{metric} {found:.3f}, {peer[metric]:.3f}"
    seconds = sum(peer["seconds"])
    cells = [job, f"{tuned.seconds:.1f} s", f"{seconds:.1f} s", f"**{seconds / tuned.seconds:.2f}**"]
    cells += [f"{tuned.megabytes:.0f}, {peer['megabytes']:.0f} MB", f"{apart:.1g}", scores]
    print(f"| {' | '.join(cells)} |", flush=True)


def compare_lora(arguments: argparse.Namespace) -> None:
    folder, steps = arguments.folder, 3
    text = " ".join(text for text, _ in queries_in(arguments.data / "banking77/train.csv"))
    ids = Tokenizer.from_file(str(arguments.language_models[0] / "tokenizer.json")).encode(text).ids
    print(
        "\n| file | tokens | burnish | announced | PEFT | with checkpointing | times PEFT | of checkpointing's memory |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for length in arguments.lengths:
        np.savez(folder / "tokens.npz", input_ids=np.reshape(ids[: steps * length], (steps, length)))
        plain, frugal = (theirs("lora", 1e-4, checkpoints, folder) for checkpoints in (0, 1))
        peers = [
            f"{statistics.mean(peer['seconds'][1:]):.2f} s, {peer['megabytes']:.0f} MB" for peer in (plain, frugal)
        ]
        for model, precision in itertools.product(arguments.language_models, arguments.precisions):
            options = "--lora 8 --lr 1e-4 --batch-size 1 --no-shuffle --log log.jsonl --out adapter.safetensors"
            tuned = ours(f"train {model.resolve()} --data tokens.npz --precision {precision} {options}", folder)
            seconds = statistics.mean(logged(folder, "seconds")[1:])
            cells = [f"{model.name}, {precision}", str(length), f"{seconds:.2f} s, {tuned.megabytes:.0f} MB"]
            cells += [re.findall(r"(\S+ \S+) of memory", tuned.messages)[0], *peers]
            cells += [f"**{statistics.mean(plain['seconds'][1:]) / seconds:.2f}**"]
            print(f"| {' | '.join(cells)} | {tuned.megabytes / frugal['megabytes']:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=JOBS, help=", ".join(JOBS))
    parser.add_argument(
        "--data", type=Path, default=HERE.parent.parent / "shared/data", help="has banking77 and wnut17"
    )
    parser.add_argument("--folder", type=Path, default=HERE.parent / "build/text-bench")
    parser.add_argument("--rows", type=int, default=1600, help="queries; half as many pairs, and a quarter sentences")
    parser.add_argument("--language-models", type=Path, nargs="*", help="folders with exports of SmolLM2-135M-Instruct")
    parser.add_argument("--lengths", type=int, nargs="+", default=[512, 2048])
    parser.add_argument("--precisions", nargs="+", default=["fp32", "int8"], help="of burnish's LoRA steps")
    arguments = parser.parse_args()
    folder, data, rows = arguments.folder, arguments.data, arguments.rows
    if not data.exists():
        print(f"skipped: the data is not in {data}")
        return
    folder.mkdir(parents=True, exist_ok=True)
    fetch_minilm(folder)
    print("| job | burnish | the peer's steps | times | peak memory | losses apart | scores |")
    print("|---|---|---|---|---|---|---|")
    queries = queries_in(data / "banking77/train.csv")
    if "classify" in arguments.jobs:
        save_rows(folder / "labelled.csv", ("text", "label"), queries[:rows])
        compare("classify", "minilm --data labelled.csv --classes auto", 32, folder)
    if "embed" in arguments.jobs:
        save_rows(folder / "pairs.csv", ("anchor", "positive"), pairs_of(queries)[: rows // 2])
        tests = pairs_of(queries_in(data / "banking77/test.csv"))[:500]
        save_rows(folder / "test_pairs.csv", ("anchor", "positive"), tests)
        compare("embed", "minilm --data pairs.csv", 32, folder, "test_pairs.csv", "mrr")
    if "tag" in arguments.jobs:
        if not (folder / "tagger/tokenizer.json").exists():
            export_tagger(folder)
        for source, name, count in (("wnut17train", "train", rows // 4), ("emerging.dev", "test", 300)):
            sentences = re.split(r"\n\s*\n", (data / f"wnut17/{source}.conll").read_text(encoding="utf-8"))
            with_entities = [sentence for sentence in sentences if "\tB-" in sentence]
            (folder / f"{name}.conll").write_text("\n\n".join(with_entities[:count]) + "\n", encoding="utf-8")
        compare("tag", "tagger --data train.conll --classes auto", 16, folder, "test.conll", "f1")
    if "lora" in arguments.jobs and arguments.language_models:
        compare_lora(arguments)


if __name__ == "__main__":
    main()
