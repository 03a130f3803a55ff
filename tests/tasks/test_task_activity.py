"""Models with a state, from arrays and from whole recordings, against PyTorch and ONNX Runtime."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from cli_support import burnish, logged_losses, rejects, save_model, weights_of
from speech_support import RATE, session
from task_support import answers, save_table, score

CHUNK, CONTEXT, CHUNKS_IN_GRADIENT = 512, 64, 64
rng = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def detector(in_scratch_folder):
    """With Silero's inputs and outputs, and a memory that lasts."""
    graph = """(float[batch,samples] input, float[2,batch,4] state, int64 sr)
        => (float[batch,1] output, float[2,batch,4] stateN) <float keep = {0.98}, int64 zero = {0}> {
        level = Abs(input) heard = MatMul(level, w) change = Tanh(heard)
        kept = Mul(state, keep) stateN = Add(kept, change)
        top = Gather(stateN, zero) z = MatMul(top, v) output = Sigmoid(z) }"""
    save_model(
        "vad.onnx",
        graph,
        {
            "w": 0.02 * rng.standard_normal((CONTEXT + CHUNK, 4), np.float32),
            "v": 0.2 * rng.standard_normal((4, 1), np.float32),
        },
    )


def chunks_of(sound):
    padded = np.r_[np.zeros(CONTEXT), sound, np.zeros(-len(sound) % CHUNK)].astype(np.float32)
    return np.stack([padded[first : first + CONTEXT + CHUNK] for first in range(0, len(sound), CHUNK)])


def probabilities(path, sound):
    run, state, found = session(path).run, np.zeros((2, 1, 4), np.float32), []
    for chunk in chunks_of(sound):
        output, state = run(None, {"input": chunk[None], "state": state, "sr": np.array(RATE)})
        found.append(output.item())
    return np.array(found)


def save_recordings():
    sounds = [0.2 * rng.standard_normal(length, np.float32) for length in (5000, 50000, 5100)]
    segments = [[{"start": 0.1, "end": 0.2}], [{"start": 0.5, "end": 1}, {"start": 2.2, "end": 3.1}], []]
    for row, sound in enumerate(sounds):
        soundfile.write(f"{row}.wav", sound, RATE, "FLOAT")
    Path("t.jsonl").write_text(
        "".join(json.dumps({"file": f"{row}.wav", "segments": spans}) + "\n" for row, spans in enumerate(segments))
    )
    save_table(
        "t.csv",
        file=["0.wav", "1.wav", "2.wav"],
        segments=[json.dumps([[span["start"], span["end"]] for span in spans]) for spans in segments],
    )
    middles = [(np.arange(len(chunks_of(sound))) + 0.5) * CHUNK / RATE for sound in sounds]
    return sounds, np.array(
        [
            any(span["start"] <= time < span["end"] for span in spans)
            for times, spans in zip(middles, segments, strict=True)
            for time in times
        ]
    )


def test_the_state_is_carried_through_each_recording():
    sounds, truth = save_recordings()
    expected = [probabilities("vad.onnx", sound) for sound in sounds]
    for answer, found in zip(answers("vad.onnx --data t.jsonl"), expected, strict=True):
        np.testing.assert_allclose(answer["probabilities"], found, atol=1e-4)
        starts = np.arange(len(found)) * CHUNK / RATE + 1e-6
        assert [any(span["start"] <= time < span["end"] for span in answer["segments"]) for time in starts] == list(
            found > 0.5
        )
    for table in ("t.jsonl", "t.csv"):
        assert score(f"vad.onnx --data {table}")["metrics"]["accuracy"] == pytest.approx(
            np.mean((np.concatenate(expected) > 0.5) == truth)
        )


def test_the_gradient_flows_through_a_bounded_number_of_chunks():
    sounds, truth = save_recordings()
    burnish(
        "train vad.onnx --data t.jsonl --optimizer sgd --lr 0.01 --clip 0 --steps 1 --log log.jsonl --out tuned.onnx"
    )
    weights = {name: torch.tensor(weights_of("vad.onnx")[name], requires_grad=True) for name in ("w", "v")}
    logits = []
    for sound in sounds:
        state = torch.zeros(4)
        for number, chunk in enumerate(torch.tensor(chunks_of(sound))):
            state = 0.98 * (state if number % CHUNKS_IN_GRADIENT else state.detach()) + torch.tanh(
                chunk.abs() @ weights["w"]
            )
            logits.append(state @ weights["v"])
    loss = torch.nn.functional.binary_cross_entropy_with_logits(torch.cat(logits), torch.tensor(truth).float())
    loss.backward()
    assert logged_losses() == pytest.approx([loss.item()], rel=1e-4)
    for name, weight in weights.items():
        np.testing.assert_allclose(weights_of("tuned.onnx")[name], (weight - 0.01 * weight.grad).detach(), atol=1e-5)


def test_a_folder_for_each_class_labels_whole_recordings():
    sound = 0.2 * rng.standard_normal(2 * CHUNK, np.float32)
    for name, clip in [("speech", sound), ("noise", 0.1 * sound[:CHUNK])]:
        Path("clips", name).mkdir(parents=True)
        soundfile.write(f"clips/{name}/a.wav", clip, RATE, "FLOAT")
    right = np.r_[probabilities("vad.onnx", sound), 1 - probabilities("vad.onnx", 0.1 * sound[:CHUNK])]
    assert score("vad.onnx --data clips")["loss"] == pytest.approx(-np.log(right).mean(), rel=1e-4)
    Path("clips/noise").rename("clips/dogs")
    rejects("eval vad.onnx --data clips", '"dogs"', "speech or noise")
    save_table("t.csv", file=["clips/dogs/a.wav"], segments=["[[100, 400]]"])
    rejects("train vad.onnx --data t.csv --out o.onnx", "line 2", "in seconds")


def test_chunks_and_states_may_be_arrays():
    arrays = {
        "input": 0.2 * rng.standard_normal((16, CONTEXT + CHUNK), np.float32),
        "state": rng.standard_normal((2, 16, 4), np.float32),
        "sr": np.array(RATE),
    }
    labels = (arrays["state"][0, :, :1] > 0).astype(np.float32)
    np.savez("chunks.npz", **arrays, label=labels)
    burnish("train vad.onnx --data chunks.npz --lr 0.05 --steps 60 --out tuned.onnx")
    before, after = (
        -np.log(np.abs(session(path).run(None, arrays)[0] - 1 + labels)).mean() for path in ("vad.onnx", "tuned.onnx")
    )
    assert score("tuned.onnx --data chunks.npz")["loss"] == pytest.approx(after, rel=1e-4)
    assert after < 0.7 * before
