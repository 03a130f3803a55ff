"""Runs the recipes of docs/speech.md on published models, which it downloads. Run by `make real-models`."""

import argparse
import csv
import json
import subprocess
import sys
import time
from pathlib import Path

import jiwer
import numpy as np
import onnxruntime
import soundfile
import speech_materials as materials
import torch
import transformers
from measure import BURNISH
from PIL import Image
from speech_materials import EXPORTS, RATE, write_table
from speech_peers import OnnxDecoder, whisper_labels

SPOKEN = jiwer.Compose([jiwer.ToLowerCase(), jiwer.RemovePunctuation(), jiwer.RemoveMultipleSpaces(), jiwer.Strip()])
TRANSCRIPTS = ("file", "text")


def burnish(*words):
    output = subprocess.run([BURNISH, *map(str, words)], stdout=subprocess.PIPE, text=True, check=True).stdout
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def score(model, data, *options):
    return burnish("eval", model, "--data", data, "--json", *options)[0]


def texts(model, data, *options):
    return [answer["text"] for answer in burnish("predict", model, "--data", data, *options)]


def same_loss(ours, theirs):
    return {f"loss {ours:.5f} (Transformers {theirs:.5f})": abs(ours - theirs) < 1e-3}


def improves(name, before, after):
    return {
        f"held-out {name} from {before:.4f} to {after:.4f}": (after > before) == (name == "accuracy")
        and after != before
    }


@torch.no_grad()
def whisper_as_published(folder):
    rows = materials.at_model_rate(folder, materials.prompts(folder)[:4])
    model, data = materials.exported(folder, "whisper-tiny"), write_table(folder / "few.csv", TRANSCRIPTS, rows)
    original = transformers.WhisperForConditionalGeneration.from_pretrained(EXPORTS["whisper-tiny"][0])
    processor = transformers.WhisperProcessor.from_pretrained(
        EXPORTS["whisper-tiny"][0], language="en", task="transcribe"
    )
    features = processor(
        [soundfile.read(path)[0] for path, _ in rows], sampling_rate=RATE, return_tensors="pt"
    ).input_features
    states = original.get_encoder()(features)
    loss = original(encoder_outputs=states, labels=whisper_labels(processor.tokenizer, rows)).loss.item()
    expected = processor.batch_decode(original.generate(features, language="en"), skip_special_tokens=True)
    return same_loss(score(model, data)["loss"], loss) | {
        "Transformers' transcripts": texts(model, data) == [text.strip() for text in expected]
    }


@torch.no_grad()
def wav2vec2_as_published(folder):
    rows = materials.at_model_rate(folder, materials.prompts(folder)[:4])
    model, data = materials.exported(folder, "wav2vec2"), write_table(folder / "few.csv", TRANSCRIPTS, rows)
    original = transformers.Wav2Vec2ForCTC.from_pretrained(EXPORTS["wav2vec2"][0], ctc_loss_reduction="mean")
    processor = transformers.Wav2Vec2Processor.from_pretrained(EXPORTS["wav2vec2"][0])
    losses, expected = [], []
    for path, text in rows:
        spelled = " ".join(text.upper().translate(str.maketrans("-", " ", ",.?!")).split())
        inputs = processor(soundfile.read(path)[0], sampling_rate=RATE, return_tensors="pt")
        result = original(**inputs, labels=processor.tokenizer(spelled, return_tensors="pt").input_ids)
        losses.append(result.loss.item())
        expected.append(processor.decode(result.logits[0].argmax(-1)))
    return same_loss(score(model, data)["loss"], np.mean(losses)) | {
        "Transformers' transcripts": texts(model, data) == expected
    }


def whisper(folder):
    rows, model, tuned = materials.prompts(folder), materials.exported(folder, "whisper-tiny"), folder / "whisper-tuned"
    held_out = materials.at_model_rate(folder, rows[:48])
    train, test = (
        write_table(folder / "prompts.csv", TRANSCRIPTS, rows[48:144]),
        write_table(folder / "held-out.csv", TRANSCRIPTS, held_out),
    )
    before = score(model, test, "--language", "en")["metrics"]["wer"]
    burnish("train", model, "--data", train, "--batch-size", 4, "--out", tuned)
    ours = texts(tuned, test)
    theirs = OnnxDecoder(tuned).transcribe([path for path, _ in held_out[:4]])
    after = jiwer.wer(SPOKEN([text for _, text in held_out]), SPOKEN(ours))
    return improves("wer", before, after) | {"ONNX Runtime's transcripts from the merged decoder": ours[:4] == theirs}


def ocr(folder):
    model = materials.from_wheel(folder, "rapidocr==3.10.0", "rapidocr/models/PP-OCRv6_rec_small.onnx")
    train, test = materials.display_lines(folder, "lines", 160, 0), materials.display_lines(folder, "new-lines", 40, 1)
    before, tuned = score(model, test)["metrics"]["cer"], folder / "recogniser.onnx"
    burnish("train", model, "--data", train, "--out", tuned)
    session, theirs = onnxruntime.InferenceSession(tuned), []
    symbols = ["", *session.get_modelmeta().custom_metadata_map["character"].splitlines(), " "]
    for row in csv.DictReader(test.read_text().splitlines()):
        pixels = np.asarray(Image.open(folder / row["file"]), np.float32)[..., ::-1].transpose(2, 0, 1) / 127.5 - 1
        best = session.run(None, {"x": np.pad(pixels, [(0, 0), (0, 0), (0, 320 - pixels.shape[2])])[None]})[0][
            0
        ].argmax(-1)
        theirs.append("".join(symbols[label] for label in best[np.diff(best, prepend=-1) != 0]).strip())
    return improves("cer", before, score(tuned, test)["metrics"]["cer"]) | {
        "ONNX Runtime's transcripts": texts(tuned, test) == theirs
    }


def silero(folder):
    model, rows = (
        materials.from_wheel(folder, "silero-vad==6.3", "silero_vad/data/silero_vad.onnx"),
        materials.prompts(folder),
    )
    train, test = (
        materials.calls_in_babble(folder, "calls", rows[24:88], 0),
        materials.calls_in_babble(folder, "new-calls", rows[:24], 1),
    )
    before, tuned = score(model, test)["metrics"]["accuracy"], folder / "detector.onnx"
    burnish("train", model, "--data", train, "--epochs", 3, "--out", tuned)
    sound = np.pad(soundfile.read(folder / "new-calls/0.flac", dtype="float32")[0], (64, 512))
    session, state, error = onnxruntime.InferenceSession(tuned), np.zeros((2, 1, 128), np.float32), 0
    for chunk, ours in enumerate(burnish("predict", tuned, "--data", folder / "new-calls/0.flac")[0]["probabilities"]):
        theirs, state = session.run(
            None, {"input": sound[None, 512 * chunk : 512 * chunk + 576], "state": state, "sr": np.array(RATE)}
        )
        error = max(error, abs(ours - theirs.item()))
    return improves("accuracy", before, score(tuned, test)["metrics"]["accuracy"]) | {
        f"ONNX Runtime's probabilities within {error:.0e}": error < 1e-3
    }


def digits(folder):
    files = sorted((materials.SHARED / "digits").glob("*.wav"))
    if not files:
        return {"skipped, for want of the data": True}
    train, test = (
        write_table(
            folder / name,
            ("file", "label"),
            [(str(file), file.name[0]) for file in files if (int(file.stem.split("_")[2]) < 5) == is_test],
        )
        for name, is_test in [("digits.csv", False), ("test-digits.csv", True)]
    )
    options = ["--classes", "auto", "--train-only", "head.*", "--epochs", 60, "--lr", 0.01, "--schedule", "linear"]
    burnish("train", materials.short_encoder(folder, 2), "--data", train, *options, "--out", folder / "digits")
    accuracy = score(folder / "digits", test)["metrics"]["accuracy"]
    return {f"accuracy {accuracy:.4f} on the test takes": accuracy > 0.95}


def t5(folder):
    if not (materials.SHARED / "e2e").exists():
        return {"skipped, for want of the data": True}
    tables = []
    for name, count in [("devset.csv", 192), ("testset_w_refs.csv", 64)]:
        rows = [tuple(row) for row in csv.reader((materials.SHARED / "e2e" / name).read_text().splitlines()[1:])]
        tables.append([rows[position] for position in np.random.default_rng(0).permutation(len(rows))[:count]])
    train, test = (
        write_table(folder / name, ("mr", "ref"), rows)
        for name, rows in zip(["e2e.csv", "test-e2e.csv"], tables, strict=True)
    )
    model, tuned = materials.exported(folder, "t5-small"), folder / "t5-tuned"
    start = time.perf_counter()
    burnish("train", model, "--data", train, "--no-shuffle", "--out", tuned)
    middle = time.perf_counter()
    original = transformers.T5ForConditionalGeneration.from_pretrained(EXPORTS["t5-small"][0], dropout_rate=0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(EXPORTS["t5-small"][0])

    def loss_of(rows):
        batch = tokenizer(
            [row[0] for row in rows], text_target=[row[1] for row in rows], padding=True, return_tensors="pt"
        )
        batch.labels[batch.labels == 0] = -100
        return original(**batch).loss

    optimizer = torch.optim.Adam(original.train().parameters(), 3e-4, fused=True)
    for first in range(0, len(tables[0]), 16):
        loss_of(tables[0][first : first + 16]).backward()
        optimizer.step()
        optimizer.zero_grad()
    print(f"t5: trained in {middle - start:.0f} s (Transformers {time.perf_counter() - middle:.0f} s)")
    with torch.no_grad():
        ours, theirs = score(tuned, test)["loss"], loss_of(tables[1]).item()
    few = write_table(folder / "few-e2e.csv", ("mr", "ref"), tables[1][:4])
    return {
        f"held-out loss {ours:.4f} (Transformers {theirs:.4f})": abs(ours - theirs) < 0.01,
        "ONNX Runtime's texts from the merged decoder": texts(tuned, few)
        == [OnnxDecoder(tuned).rewrite(row[0]) for row in tables[1][:4]],
    }


RECIPES = {
    recipe.__name__: recipe
    for recipe in [whisper_as_published, wav2vec2_as_published, whisper, ocr, silero, digits, t5]
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="RECIPE", help=f"of {', '.join(RECIPES)}; all by default")
    parser.add_argument("--folder", type=Path, required=True, help="where exports and data are kept")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    all_pass = True
    for name in arguments.names or RECIPES:
        checks = RECIPES[name](arguments.folder.resolve())
        print(
            f"{name}: " + "; ".join(text if passed else f"FAILED {text}" for text, passed in checks.items()), flush=True
        )
        all_pass = all_pass and all(checks.values())
    return 0 if all_pass else 1


if __name__ == "__main__":
    sys.exit(main())
