"""Sound files and their features, against soundfile and Transformers' extractors; and classes of sound."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import transformers
from cli_support import burnish, logged_losses, rejects, save_model, weights_of
from speech_support import RATE, TONES, make_wav2vec2, make_whisper, session, spoken
from task_support import answers, save_table, score

rng = np.random.default_rng(0)


def features(data, shape="N,T", options=""):
    """What a model with this input is fed."""
    save_model("m.onnx", f"(float[{shape}] x) => (float[{shape}] y) {{ y = Identity(x) }}")
    result = burnish(f"run m.onnx --data {data} --out y.npz {options}")
    return np.load("y.npz")["y"], result.stderr


def waveform(data):
    return features(data, options=f"--sample-rate {RATE}")[0][0]


def tone(rate, hertz=440, seconds=0.5):
    return 0.4 * np.sin(2 * np.pi * hertz * np.arange(int(rate * seconds)) / rate)


@pytest.mark.parametrize(
    "name",
    [
        "PCM_16.wav",
        "PCM_24.wav",
        "PCM_U8.wav",
        "FLOAT.wav",
        "ULAW.wav",
        "PCM_16.flac",
        "VORBIS.ogg",
        "OPUS.ogg",
        "MPEG_LAYER_III.mp3",
        "PCM_16.aiff",
    ],
)
def test_each_format_gives_the_samples_that_soundfile_reads(name):
    soundfile.write(name, tone(RATE), RATE, Path(name).stem)
    np.testing.assert_allclose(waveform(name), soundfile.read(name)[0], atol=1e-4)


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 48000])
def test_each_file_is_mixed_down_and_resampled_by_its_own_header(rate):
    soundfile.write("a.wav", np.stack([1.5 * tone(rate), 0.5 * tone(rate)], 1), rate, "FLOAT")
    fed, said = features("a.wav", options=f"--sample-rate {RATE}")
    assert fed.shape == (1, RATE // 2)
    np.testing.assert_allclose(fed[0, 300:-300], tone(RATE)[300:-300], atol=1e-3)
    assert f"resampled to {RATE} Hz" in said and "mixed down" in said


def test_what_is_too_high_for_the_new_rate_is_filtered_out():
    soundfile.write("a.wav", tone(48000, 11000), 48000, "FLOAT")
    assert np.abs(waveform("a.wav")[300:-300]).max() < 1e-3


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg", "a.mp3", "a.aiff"])
def test_a_file_that_is_cut_short_is_named_before_the_first_step(name):
    save_model(
        "m.onnx",
        "(float[N,T] x) => (float[N,1] y) <int64[1] a = {1}> { m = ReduceMean(x, a) y = MatMul(m, w) }",
        {"w": np.ones((1, 1), np.float32)},
    )
    for file in ("good.wav", name):
        soundfile.write(file, 0.1 * rng.standard_normal(3 * RATE), RATE)
    Path(name).write_bytes(Path(name).read_bytes()[: Path(name).stat().st_size // 2])
    save_table("t.csv", file=["good.wav", name], target=[0.5, 1.5])
    result = rejects(f"train m.onnx --data t.csv --sample-rate {RATE} --out o.onnx", name, "save it again")
    assert "step 1" not in result.stderr


def test_files_that_are_no_sound_are_named():
    save_model("m.onnx", "(float[N,T] x) => (float[N,T] y) { y = Identity(x) }")
    soundfile.write("good.wav", tone(RATE), RATE)
    soundfile.write("none.wav", np.zeros(0), RATE)
    soundfile.write("nan.wav", np.full(8000, np.nan), RATE, "FLOAT")
    Path("empty.wav").touch()
    Path("words.m4a").write_text("Nothing that can be heard.")
    causes = {
        "none.wav": "no samples",
        "nan.wav": "NaN",
        "empty.wav": "empty",
        "words.m4a": "known format",
        "gone.wav": "no such file",
    }
    for name, cause in causes.items():
        save_table("t.csv", file=["good.wav", name])
        rejects(f"run m.onnx --data t.csv --sample-rate {RATE} --out y.npz", name, cause)
    rejects("run m.onnx --data good.wav --out y.npz", "at what rate", "--sample-rate")


def test_a_file_that_was_written_to_a_pipe_is_read_to_its_end():
    soundfile.write("a.wav", tone(RATE), RATE)
    whole = Path("a.wav").read_bytes()
    Path("a.wav").write_bytes(whole[:4] + b"\xff" * 4 + whole[8:40] + b"\xff" * 4 + whole[44:])
    np.testing.assert_allclose(waveform("a.wav"), tone(RATE), atol=1e-4)


@pytest.mark.parametrize(
    ("extractor", "shape", "samples"),
    [
        (transformers.Wav2Vec2FeatureExtractor(), "N,T", 7001),
        (transformers.WhisperFeatureExtractor(), "N,80,3000", 20011),
        (transformers.WhisperFeatureExtractor(feature_size=128, chunk_length=1), "N,128,100", RATE),
        (transformers.WhisperFeatureExtractor(chunk_length=1), "N,80,100", RATE - 130),
        (transformers.WhisperFeatureExtractor(chunk_length=1), "N,80,100", 90),
        (transformers.ASTFeatureExtractor(max_length=64, num_mel_bins=40), "N,64,40", 7001),
        (transformers.Speech2TextFeatureExtractor(), "N,T,80", 7001),
        (transformers.SeamlessM4TFeatureExtractor(), "N,T,160", 7001),
    ],
    ids=lambda value: type(value).__name__ if callable(value) else None,
)
def test_features_are_those_of_transformers(extractor, shape, samples):
    sound = (tone(RATE, seconds=2)[:samples] + 0.02 * rng.standard_normal(samples) + 0.01).astype(np.float32)
    sound *= np.linspace(0.2, 1, samples)
    soundfile.write("a.wav", sound, RATE, "FLOAT")
    extractor.save_pretrained(".")
    expected = extractor(sound, sampling_rate=RATE, return_tensors="np")[extractor.model_input_names[0]]
    np.testing.assert_allclose(features("a.wav", shape)[0], expected, atol=2e-4)


def test_features_that_the_model_cannot_take_are_refused():
    soundfile.write("a.wav", tone(RATE, seconds=1.5), RATE)
    save_model("m.onnx", "(float[N,80,100] x) => (float[N,80,100] y) { y = Identity(x) }")
    rejects("run m.onnx --data a.wav --out y.npz", "which features", "preprocessor_config.json")
    transformers.WhisperFeatureExtractor(feature_size=128).save_pretrained(".")
    rejects("run m.onnx --data a.wav --out y.npz", "128 bands")
    transformers.WhisperFeatureExtractor(chunk_length=1).save_pretrained(".")
    rejects("run m.onnx --data a.wav --out y.npz", "at most 1 s", '"a.wav" (1.5 s)')
    Path("preprocessor_config.json").write_text('{"feature_extractor_type": "ClapFeatureExtractor"}')
    rejects("run m.onnx --data a.wav --out y.npz", "ClapFeatureExtractor")


def save_classes(folder, count):
    sounds = {}
    for word in TONES:
        Path(folder, word).mkdir(parents=True)
        for take in range(count):
            sounds[f"{word}/{take}.flac"] = spoken([word], rng, seconds=rng.uniform(0.1, 0.3))
            soundfile.write(Path(folder, word, f"{take}.flac"), sounds[f"{word}/{take}.flac"], RATE, "PCM_24")
    return sounds


@pytest.mark.parametrize(
    ("kind", "masks"),
    [("Wav2Vec2Model", False), ("Wav2Vec2ForCTC", False), ("Wav2Vec2Model", True), ("Whisper", False)],
)
def test_an_encoder_of_sound_learns_classes_with_a_head_that_ignores_padding(kind, masks):
    if kind == "Whisper":
        (model, _, extractor), file = make_whisper(Path("m")), "encoder_model.onnx"
        model = model.get_encoder()
    else:
        (model, extractor), file = make_wav2vec2(Path("m"), getattr(transformers, kind), masks), "model.onnx"
        model = model.base_model
    save_classes("train", 6)
    sounds = save_classes("test", 2)
    burnish("train m --data train --classes auto --lr 0.003 --epochs 20 --batch-size 9 --out tuned")
    assert sorted(path.name for path in Path("tuned").glob("*.onnx")) == [file]
    assert json.loads(Path("tuned/config.json").read_text())["id2label"] == {"0": "low", "1": "mid", "2": "top"}
    assert score("tuned --data test")["metrics"]["accuracy"] == 1

    layer = "lm_head" if "CTC" in kind else "head"
    burnish(f"train m --data train --classes auto --train-only {layer}.* --lr 0.1 --steps 1 --out tuned")
    run = session(f"tuned/{file}").run
    head = [array for array in weights_of(f"tuned/{file}").values() if array.shape in [(3, 32), (32, 3), (3,)]]
    matrix, bias = sorted((array for array in head if array.dtype == np.float32), key=np.size, reverse=True)
    for answer in answers("tuned --data test"):
        sound = sounds[answer["file"]]
        alone = dict(extractor(sound, sampling_rate=RATE, return_tensors="np"))
        assert torch.tensor(run(None, widened(alone))[0]).softmax(-1).max() == pytest.approx(
            answer["probability"], abs=1e-3
        )
        # The head is the mean of the clip's own frames, however many more there are.
        padded = dict(extractor(sound, sampling_rate=RATE, return_tensors="np", padding="max_length", max_length=RATE))
        if kind == "Whisper":
            frames = (-(-(len(sound) + 200) // 160) + 1) // 2
            live = np.flatnonzero(np.ptp(padded["input_features"][0], axis=0))[-1]
            assert live // 2 + 1 in (frames - 1, frames)
            frames = live // 2 + 1
        else:
            padded["input_values"] = np.pad(alone["input_values"], [(0, 0), (0, RATE - len(sound))])
            frames = int(model._get_feat_extract_output_lengths(len(sound)))
        states = model(**{name: torch.tensor(array) for name, array in widened(padded).items()})[0][0, :frames]
        expected = states.mean(0).detach().numpy() @ (matrix if len(matrix) == 32 else matrix.T) + bias
        np.testing.assert_allclose(run(None, widened(padded))[0][0], expected, atol=2e-3)


def widened(inputs):
    return {name: array.astype(np.int64) if "mask" in name else array for name, array in inputs.items()}


@pytest.mark.parametrize("kind", ["gain", "shift", "noise", "mask"])
def test_augmentation_changes_training_by_the_seed_and_no_score(kind):
    save_model(
        "m.onnx",
        "(float[N,80,100] x) => (float[N,3] y) { f = Flatten(x) y = MatMul(f, w) }",
        {"w": 0.01 * rng.standard_normal((8000, 3), np.float32)},
    )
    transformers.WhisperFeatureExtractor(chunk_length=1).save_pretrained(".")
    save_classes("clips", 2)

    def first_loss(options):
        burnish(f"train m.onnx --data clips --steps 1 --lr 1e-9 --out o.onnx --log log.jsonl {options}")
        return logged_losses()[0]

    plain, changed = first_loss(""), first_loss(f"--augment {kind}")
    assert changed == first_loss(f"--augment {kind}") != first_loss(f"--augment {kind} --seed 5")
    assert changed != pytest.approx(plain, abs=1e-5)
    assert score("o.onnx --data clips")["loss"] == pytest.approx(plain, abs=1e-4)
    rejects("train m.onnx --data clips --augment flip --out p.onnx", "sound has no augmentation named 'flip'")
