"""Texts, tokenizers, and a model that shows what it is fed."""

import json
import random
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from cli_support import burnish, save_model
from tokenizers import Tokenizer, models, trainers

SENTENCES = [
    "The ferry doesn't leave until 10:45, and we've 3 tickets (2 of them free).",
    "Über die Straße läuft ein größerer Bär, naïvement déçu par l'été.",
    "Поезд на Казань отправляется в четверть девятого.",
    "Ο ΔΡΟΜΟΣ προς τη θάλασσα είναι στενός.",
    "明天早上我们去图书馆，然后吃饭。",
    "駅までバスで１５分ぐらいかかります。ｶﾀｶﾅも読めます。",
    "오늘은 날씨가 좋아서 공원에 갔습니다.",
    "وَصَلَ القطار إلى المحطة في الساعة ٩، متأخرًا.",
    "הַסֵּפֶר מונח על השולחן.",
    "किताब मेज़ पर रखी है। मुझे हिन्दी पढ़ना पसंद है।",
    "วันนี้อากาศร้อนมากที่กรุงเทพ",
    "Tiếng Việt có rất nhiều dấu; İstanbul'da ılık bir gün.",
    "def f(x):\n    return x**2  # see notes_v2.md 🙂",
]
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
ODDITIES = [
    *" \t\n\r\0\x7f\x85\xa0\xad\u180e\u200b\u200c\u200d\u2028\u3000\ufeff\ufffd\u0301\u0323\u0345",
    *[
        "  ",
        "\r\n",
        "\n\n\n",
        " \n ",
        "'s",
        "'LL",
        "İ",
        "ΟΔΟΣ",
        "ẞ",
        "ǅ",
        "ﬃ",
        "½",
        "²",
        "Ⅷ",
        "Å",
        "한",
        "\u1112\u1161",
    ],
    *["[MASK]", "[mask]", "[SEP]", "<mask>", " <mask> ", "</s>", "<|endoftext|>", "<|endof", "new york", "Gödel"],
    *["👩‍👩‍👧", "🇩🇪", "❤️", "1234567", "3.14", "$+<=>^`|~", "...", "--", "a" * 120, "ab" * 300, "\U0002b820"],
]


def random_texts(seed, count, old_only=False):
    """Sentences in many scripts, pieces of them, awkward strings, and characters from anywhere in Unicode."""
    rng = random.Random(seed)

    def piece():
        sentence, kind = rng.choice(SENTENCES), rng.random()
        if kind < 0.5:
            return sentence[rng.randrange(len(sentence)) :][: rng.randrange(1, 30)]
        if kind < 0.9:
            return rng.choice(ODDITIES)
        character = chr(rng.choice([rng.randrange(0xD800), rng.randrange(0xE000, 0x20000), rng.randrange(0x3000)]))
        return "?" if old_only and unicodedata.ucd_3_2_0.category(character) == "Cn" else character

    mixed = [rng.choice(["", " "]).join(piece() for _ in range(rng.randrange(1, 9))) for _ in range(count)]
    return SENTENCES + ODDITIES + mixed


def published(repository, file):
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(repository, file)
    except OSError as error:
        pytest.skip(f"{repository} cannot be downloaded: {error}")


def trained(kind, normalizer, pre_tokenizer, **options):
    """A small tokenizer that has seen SENTENCES. Its first ids are [PAD], [UNK], [CLS], [SEP] and [MASK]."""
    tokenizer = Tokenizer(getattr(models, kind)(unk_token="[UNK]", **options))
    if normalizer:
        tokenizer.normalizer = normalizer
    if pre_tokenizer:
        tokenizer.pre_tokenizer = pre_tokenizer
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    if options.get("byte_fallback"):
        special += [f"<0x{byte:02X}>" for byte in range(256)]
    affixes = {name: value for name, value in options.items() if isinstance(value, str)}
    trainer = trainers.BpeTrainer if kind == "BPE" else trainers.WordPieceTrainer
    tokenizer.train_from_iterator(
        [*SENTENCES, "ab" * 20, "a" * 9],
        trainer(vocab_size=900, special_tokens=special, show_progress=False, **affixes),
    )
    return tokenizer


def save_echo_model(length="L", inputs=INPUTS, more=()):
    """echo.onnx, which gives back its inputs. `more` holds the type and the name of any others."""
    ports = [(f"int64[N,{length}]", name) for name in inputs] + list(more)
    taken = ", ".join(f"{kind} {name}" for kind, name in ports)
    given = ", ".join(f"{kind} fed_{name}" for kind, name in ports)
    body = " ".join(f"fed_{name} = Identity({name})" for _, name in ports)
    save_model("echo.onnx", f"({taken}) => ({given}) {{ {body} }}")


def fed(options):
    """What echo.onnx is fed, by the names of its inputs; and the run's notes, as "notes"."""
    result = burnish(f"run echo.onnx --out fed.npz {options}")
    return {name.removeprefix("fed_"): array for name, array in np.load("fed.npz").items()} | {"notes": result.stderr}


def save_texts(path, **columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
