"""Transcribing with a decoder and with CTC, against Transformers, PyTorch, jiwer and ONNX Runtime."""

import copy
import json
import shutil
from pathlib import Path

import jiwer
import numpy as np
import pytest
import soundfile
import torch
import transformers
from cli_support import burnish, logged_losses, rejects, save_model, weights_of
from PIL import Image
from speech_support import (
    CTC_SYMBOLS,
    RATE,
    TONES,
    greedy_tokens,
    make_trocr,
    make_wav2vec2,
    make_whisper,
    save_clips,
    session,
    spoken,
)
from task_support import answers, save_table, score

import onnx

SPOKEN = jiwer.Compose([jiwer.ToLowerCase(), jiwer.RemovePunctuation(), jiwer.RemoveMultipleSpaces(), jiwer.Strip()])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def exported_whisper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whisper") / "m"
    return folder, *make_whisper(folder)


@pytest.fixture
def whisper(exported_whisper):
    shutil.copytree(exported_whisper[0], "m")
    return copy.deepcopy(exported_whisper[1]), *exported_whisper[2:]


def texts_of(line):
    return [answer["text"] for answer in answers(line)]


def prompt_of(tokenizer, language):
    return [
        tokenizer.token_to_id(f"<|{name}|>") for name in ("startoftranscript", language, "transcribe", "notimestamps")
    ]


def whisper_loss(model, tokenizer, extractor, sounds, texts, language):
    labels = [
        [*prompt_of(tokenizer, language)[1:], *tokenizer.encode(text).ids, model.config.eos_token_id] for text in texts
    ]
    labels = torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in labels], True, -100)
    return model(extractor(sounds, sampling_rate=RATE, return_tensors="pt").input_features, labels=labels).loss


def steps_in_pytorch(model, loss, rate, steps):
    optimizer, losses = torch.optim.SGD(model.parameters(), rate), []
    for _ in range(steps):
        optimizer.zero_grad()
        losses.append(loss())
        losses[-1].backward()
        optimizer.step()
    return [value.item() for value in losses]


def test_whisper_has_the_loss_and_the_transcripts_of_transformers(whisper, rng):
    model, tokenizer, extractor = whisper
    sounds, texts = save_clips(rng, 5)
    features = extractor(sounds, sampling_rate=RATE, return_tensors="pt").input_features
    for language in ("en", "de"):
        result = score(f"m --data clips.csv --language {language} --batch-size 3")
        assert result["task"] == "transcribe"
        assert result["loss"] == pytest.approx(whisper_loss(*whisper, sounds, texts, language).item(), abs=2e-4)
    for language in ("de", None):
        generated = model.generate(features, language=language, task="transcribe")
        expected = [tokenizer.decode(ids.tolist()).strip() for ids in generated]
        assert texts_of("m --data clips.csv" + (f" --language {language}" if language else "")) == expected
    rejects("eval m --data clips.csv --language german", '"german"', "de, en")


def test_whisper_trains_as_in_transformers_and_keeps_its_language(whisper, rng):
    sounds, texts = save_clips(rng, 4)
    plain = "--optimizer sgd --lr 0.1 --schedule constant --clip 0"
    burnish(f"train m --data clips.csv --language de {plain} --steps 3 --log log.jsonl --out tuned")
    texts = [" " + text for text in texts]  # as Whisper was first trained
    losses = steps_in_pytorch(whisper[0], lambda: whisper_loss(*whisper, sounds, texts, "de"), 0.1, 4)
    assert logged_losses() == pytest.approx(losses[:3], abs=5e-4)
    assert score("tuned --data clips.csv")["loss"] == pytest.approx(losses[3], abs=5e-4)
    assert transformers.GenerationConfig.from_pretrained("tuned").language == "<|de|>"


def test_whisper_learns_words_and_transcribes_a_long_recording_whole(whisper, rng):
    model, tokenizer, extractor = whisper
    words = [*TONES] * 6
    sounds = [
        np.r_[np.zeros(rng.integers(4000)), spoken([word], rng, seconds=0.45)].astype(np.float32) for word in words
    ]
    for row, sound in enumerate(sounds):
        soundfile.write(f"{row}.wav", sound, RATE, "FLOAT")
    # The model's files forbid a bracket.
    save_table("clips.csv", file=[f"{row}.wav" for row in range(len(words))], text=[f"({word})" for word in words])
    burnish("train m --data clips.csv --lr 0.005 --epochs 50 --batch-size 9 --out tuned")
    assert texts_of("tuned --data clips.csv") == [f"({word})" for word in words]
    settings = transformers.GenerationConfig.from_pretrained("tuned")
    inputs = dict(extractor(sounds[1], sampling_rate=RATE, return_tensors="np"))
    for decoder in ("decoder_model.onnx", "decoder_with_past_model.onnx"):
        ids = greedy_tokens(
            "tuned",
            inputs,
            prompt_of(tokenizer, settings.language[2:-2]),
            model.config.eos_token_id,
            24,
            decoder,
            settings.suppress_tokens,
        )
        assert tokenizer.decode(ids) == " (mid)"

    said = rng.choice(list(TONES), 11)
    soundfile.write(
        "long.wav",
        np.concatenate([np.r_[spoken([word], rng, seconds=0.45)[-8000:], np.zeros(5200)] for word in said]),
        RATE,
        "FLOAT",
    )
    assert answers("tuned --data long.wav") == [{"file": "long.wav", "text": " ".join(f"({word})" for word in said)}]
    save_table("long.csv", file=["0.wav", "long.wav"], text=["low", " ".join(said)])
    assert score("tuned --data long.csv")["metrics"]["wer"] == 0
    rejects("train m --data long.csv --out o", "1 s at a time", '"long.wav" (9.1 s)')
    save_table("wordy.csv", file=["0.wav"], text=["low " * 9])
    rejects("train m --data wordy.csv --out o", "line 2", "room for 24")


def test_whisper_trains_with_lora(whisper, rng):
    save_clips(rng, 4)
    before = score("m --data clips.csv --language en")["loss"]
    burnish(
        "train m --data clips.csv --language en --lora 4 --lr 0.02 --steps 10 --save-adapter a.safetensors --out tuned"
    )
    after = score("tuned --data clips.csv")["loss"]
    assert after < before - 1
    assert score("m --adapter a.safetensors --data clips.csv")["loss"] == pytest.approx(after, abs=1e-5)


def test_trocr_is_the_same_task_with_a_picture(rng):
    model, tokenizer = make_trocr(Path("m"))
    pixels, texts = rng.integers(0, 256, (3, 16, 16, 3), np.uint8), ["Ab", "c, d", "E"]
    for row, picture in enumerate(pixels):
        Image.fromarray(picture).save(f"{row}.png")
    save_table("lines.csv", file=["0.png", "1.png", "2.png"], text=texts)
    labels = torch.nn.utils.rnn.pad_sequence([torch.tensor(tokenizer.encode(text).ids) for text in texts], True, -100)
    given = torch.cat([torch.full((3, 1), 258), labels[:, :-1].clamp(0)], 1)
    logits = model(torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1, decoder_input_ids=given).logits
    expected = torch.nn.functional.cross_entropy(logits.transpose(1, 2), labels).item()
    assert score("m --data lines.csv")["loss"] == pytest.approx(expected, abs=2e-4)
    burnish("train m --data lines.csv --lr 0.01 --steps 120 --out tuned")
    assert texts_of("tuned --data lines.csv") == texts


def labels_of(text):
    return [CTC_SYMBOLS.index(symbol) for symbol in text.upper().replace(" ", "|")]


def ctc_loss(model, extractor, sounds, texts):
    """Each clip by itself, as the model is used."""
    inputs = [extractor(sound, sampling_rate=RATE, return_tensors="pt") for sound in sounds]
    losses = [
        model(**given, labels=torch.tensor([labels_of(text) or [-100]])).loss
        for given, text in zip(inputs, texts, strict=True)
    ]
    return torch.stack(losses).mean()


@pytest.mark.parametrize("masks", [False, True])
def test_wav2vec2_has_the_loss_and_the_transcripts_of_transformers_whatever_the_batch(rng, masks):
    model, extractor = make_wav2vec2(Path("m"), masks=masks)
    sounds, texts = save_clips(rng, 6)
    tokenizer = transformers.Wav2Vec2CTCTokenizer("m/vocab.json")
    best = [model(**extractor(sound, sampling_rate=RATE, return_tensors="pt")).logits[0].argmax(-1) for sound in sounds]
    expected = [tokenizer.decode(ids) for ids in best]
    for special in CTC_SYMBOLS[1:4]:
        expected = [text.replace(special, "").strip() for text in expected]
    assert texts_of("m --data clips.csv --batch-size 4") == expected
    result = score("m --data clips.csv --batch-size 4")
    assert result["loss"] == pytest.approx(ctc_loss(model, extractor, sounds, texts).item(), rel=1e-4)
    assert result["metrics"] == pytest.approx(
        {"wer": jiwer.wer(texts, SPOKEN(expected)), "cer": jiwer.cer(texts, SPOKEN(expected))}
    )


def test_ctc_has_the_gradient_of_pytorch_with_repeats_and_empty_targets(rng):
    model, extractor = make_wav2vec2(Path("m"), masks=True)
    sounds, _ = save_clips(rng, 4)
    texts = ["loot toll", "", "mm", "it'll"]
    save_table("clips.csv", file=[f"clips{row}.wav" for row in range(4)], text=texts)
    burnish("train m --data clips.csv --optimizer sgd --lr 0.0005 --clip 0 --steps 3 --log log.jsonl --out tuned")
    losses = steps_in_pytorch(model, lambda: ctc_loss(model, extractor, sounds, texts), 0.0005, 3)
    assert losses[2] < 0.9 * losses[0]
    assert logged_losses() == pytest.approx(losses, rel=1e-3)


def test_texts_that_ctc_cannot_learn_are_named(rng):
    make_wav2vec2(Path("m"))
    save_clips(rng, 2, most_words=1)
    files = ["clips0.wav", "clips1.wav"]
    save_table("plain.csv", file=files, text=["LOW MID", "IT'D"])
    save_table("typed.csv", file=files, text=["Low-mid!", " “It’d” "])
    assert score("m --data typed.csv")["loss"] == score("m --data plain.csv")["loss"]
    save_table("t.csv", file=files, text=["low", "mé 2"])
    rejects("train m --data t.csv --out o", '"2" (line 3)', '"É" (line 3)', "--classes auto")
    save_table("t.csv", file=files, text=["low", "o" * 20])
    rejects("train m --data t.csv --out o", '"clips1.wav"', "frames for 39 symbols")


@pytest.mark.parametrize("kind", ["Wav2Vec2ForCTC", "Wav2Vec2Model"])
def test_a_new_alphabet_is_learnt_and_saved_for_transformers(rng, kind):
    _, extractor = make_wav2vec2(Path("m"), getattr(transformers, kind))
    sounds, texts = save_clips(rng, 9, most_words=1)
    texts = [{"low": "LÄ", "mid": "É", "top": "Ø"}[text] for text in texts]
    save_table("clips.csv", file=[f"clips{row}.wav" for row in range(9)], text=texts)
    burnish("train m --data clips.csv --classes auto --lr 0.005 --steps 60 --batch-size 9 --out tuned")
    run, tokenizer = session("tuned/model.onnx").run, transformers.Wav2Vec2CTCTokenizer("tuned/vocab.json")
    logits = [run(None, dict(extractor(sound, sampling_rate=RATE, return_tensors="np")))[0][0] for sound in sounds]
    read = texts_of("tuned --data clips.csv")
    assert read == [tokenizer.decode(scores.argmax(-1)) for scores in logits]
    assert set(read) & set(texts)
    assert json.loads(Path("tuned/config.json").read_text())["vocab_size"] == logits[0].shape[1]


def save_recogniser(symbols, matrix):
    """PaddleOCR's form: BGR, any width, a softmax, and the alphabet in the metadata. A frame is eight columns' mean."""
    graph = f"""(float[N,3,48,W] x) => (float[N,T,{len(matrix.T)}] y) <int64[1] axis = {{2}}> {{
        p = AveragePool<kernel_shape=[48,8], strides=[48,8]>(x) s = Squeeze(p, axis) f = Transpose<perm=[0,2,1]>(s)
        m = MatMul(f, w) z = Add(m, b) y = Softmax<axis=2>(z) }}"""
    save_model("r.onnx", graph, {"w": matrix[:3].astype(np.float32), "b": matrix[3].astype(np.float32)})
    model = onnx.load("r.onnx")
    onnx.helper.set_model_props(model, {"character": "\n".join(symbols)})
    onnx.save(model, "r.onnx")


def save_lines(drawn, truth):
    """A letter is a block of its colour, at half the model's height."""
    colours = {"r": (255, 0, 0), "G": (0, 255, 0), "b": (0, 0, 255), " ": (255, 255, 255)}
    for row, text in enumerate(drawn):
        columns = [colour for letter in text for colour in [colours[letter]] * 8 + [(128, 128, 128)] * 4]
        Image.fromarray(np.tile(np.array(columns, np.uint8), (24, 1, 1))).save(f"{row}.png")
    save_table("lines.csv", file=[f"{row}.png" for row in range(len(drawn))], text=truth)


# The scores of the blank, b, G, r, an unused symbol and the space, from blue, green, red and a bias.
READER = 4 * np.array([[0, 1, -1, -1, 0, 1], [0, -1, 1, -1, 0, 1], [0, -1, -1, 1, 0, 1], [2, 0, 0, 0, -9, 0]])


def test_a_recogniser_reads_lines_of_any_width_and_is_scored_on_case_and_punctuation():
    save_recogniser("bGr?", READER)
    drawn = ["rrG b", "b", "rGb " * 9 + "bb"]
    truth = ["rrG b?", "G", drawn[2].replace("bb", "b b")]
    save_lines(drawn, truth)
    assert texts_of("r.onnx --data lines.csv") == drawn
    result = json.loads(burnish("eval r.onnx --data lines.csv --json --report r.html").stdout)
    assert result["metrics"] == pytest.approx({"wer": jiwer.wer(truth, drawn), "cer": jiwer.cer(truth, drawn)})
    assert "rrG b?" in Path("r.html").read_text()


def test_a_new_alphabet_keeps_the_weights_of_the_symbols_that_it_shares():
    save_recogniser("bGr?", READER)
    save_lines(["rG b", "bGG", "Gr"], ["rक b", "bकक", "कr"])
    burnish("train r.onnx --data lines.csv --classes auto --steps 1 --lr 1e-9 --out same.onnx")
    assert {entry.key: entry.value for entry in onnx.load("same.onnx").metadata_props}["character"] == "b\nr\nक"
    np.testing.assert_allclose(weights_of("same.onnx")["w"][:, [0, 1, 2, 4]], READER[:3, [0, 1, 3, 5]], atol=1e-6)
    burnish("train r.onnx --data lines.csv --classes auto --steps 100 --lr 0.1 --out tuned.onnx")
    assert texts_of("tuned.onnx --data lines.csv") == ["rक b", "bकक", "कr"]


def test_vowel_marks_count_and_errors_are_over_all_words():
    """The model says "कि" of every clip."""
    graph = """(float[N,T] x) => (float[N,F,4] logits) <int64[3] shape = {0, -1, 4000}> {
        frames = Reshape(x, shape) z = MatMul(frames, w) logits = Add(z, b) }"""
    save_model(
        "m.onnx",
        graph.replace("N,T", "N,8000"),
        {"w": np.zeros((4000, 4), np.float32), "b": np.eye(4, dtype=np.float32)[[1, 2]]},
    )
    Path("vocab.json").write_text(json.dumps({"<pad>": 0, "क": 1, "ि": 2, "|": 3}))
    soundfile.write("a.wav", np.zeros(8000), RATE)
    truth = ["कि।", "की", "कि क कि कु"]
    save_table("t.csv", file=["a.wav"] * 3, text=truth)
    metrics = score(f"m.onnx --data t.csv --sample-rate {RATE}")["metrics"]
    assert metrics == pytest.approx({"wer": 4 / 6, "cer": jiwer.cer(SPOKEN(truth), ["कि"] * 3)})


def test_a_classifier_beside_a_vocabulary_is_no_transcriber():
    save_model(
        "m.onnx",
        "(float[N,8000] x) => (float[N,2] logits) { logits = MatMul(x, w) }",
        {"w": np.ones((8000, 2), np.float32)},
    )
    Path("vocab.json").write_text('{"<pad>": 0, "A": 1}')
    soundfile.write("a.wav", np.zeros(8000), RATE)
    assert answers(f"m.onnx --data a.wav --sample-rate {RATE}") == [{"file": "a.wav", "class": 0, "probability": 0.5}]


def test_a_stored_recipe_with_sound_and_an_alphabet_still_opens():
    """Its features are Kaldi's at 16 kHz, and no other file lies beside it."""
    model = shutil.copy(Path(__file__).with_name("fixtures") / "recipe-1-audio.onnx", ".")
    soundfile.write("a.wav", spoken(["top", "low"], np.random.default_rng(1), rate=8000), 8000)
    save_table("t.csv", file=["a.wav"], text=["tl"])
    assert score(f"{model} --data t.csv")["loss"] == pytest.approx(0.8758, abs=1e-3)  # as when it was stored
