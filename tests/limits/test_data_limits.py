"""The limits of the readers of data, as docs/limits.md gives them."""

import gzip
import io
import json
import os
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from cli_support import burnish, save_model
from limits_support import MIB, capped, refused, with_hole
from PIL import Image

RUN = "run echo.onnx --threads 1 --out out.npz --data "
MOST_COLUMNS = 2**18


def npy_header(shape, dtype="<f4", padding=0):
    text = repr({"descr": dtype, "fortran_order": False, "shape": shape}).encode() + b" " * padding
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(text)) + text


@pytest.mark.parametrize(
    ("contents", "phrase"),
    [
        pytest.param(npy_header((2**40,)), "but 0 follow", id="more than it holds"),
        pytest.param(npy_header((1,) * 65) + bytes(4), "65 axes", id="axes"),
        pytest.param(npy_header((2**24 + 1, 0)), "at most 16777216 rows", id="empty rows"),
        pytest.param(npy_header((1,), padding=2**18) + bytes(4), "header is damaged", id="header"),
        pytest.param(b"\0\0\x08\x02" + b"\xff" * 8, "but 0 follow", id="IDX, more than it holds"),
        pytest.param(b"\0\0\x08\x41" + struct.pack(">I", 1) * 65 + b"\0", "65 axes", id="IDX, axes"),
    ],
)
def test_an_array(contents, phrase):
    Path("a.bin").write_bytes(contents)
    refused(RUN + "a.bin", "a.bin", phrase)


def test_any_byte_but_zero_is_true():
    np.save("x.npy", np.array([0, 1, 2, 255], np.uint8).view(bool))
    save_model("not.onnx", "(bool[N] x) => (bool[N] y) { y = Identity(x) }")
    burnish("run not.onnx --data x.npy --out out.npz")
    assert list(np.load("out.npz")["y"].view(np.uint8)) == [0, 1, 1, 1]


def test_gzip_that_unpacks_without_end():
    Path("a.gz").write_bytes(gzip.compress(bytes(16 * MIB)) * 1000)
    refused(RUN + "a.gz", "a.gz", "more than 500 times its size")


def test_a_member_is_not_unpacked_past_a_header_that_belies_it():
    with zipfile.ZipFile("a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", npy_header((1,)) + bytes(4 * MIB))
    # Unpacking it would need a temporary file.
    said = burnish(RUN + "a.npz", status=2, env=os.environ | {"TMPDIR": "nowhere"}).stderr
    assert f"takes 4 bytes, but {4 * MIB} follow" in said


def test_members_that_share_their_bytes():
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.writestr("x.npy", npy_header((1000,)) + bytes(4000))
        archive.filelist.append(zipfile.ZipInfo("y.npy"))
        for name in ("header_offset", "CRC", "file_size", "compress_size"):
            setattr(archive.filelist[1], name, getattr(archive.filelist[0], name))
    refused(RUN + "a.npz", "array 'y'", "a wrong size")


def test_too_many_members():
    entry = struct.pack("<4s6H3I5H2I", b"PK\1\2", 20, 20, *[0] * 7, 6, *[0] * 6)
    count = MOST_COLUMNS + 1
    directory = b"".join(entry + b"%06d" % i for i in range(count))
    end = struct.pack("<4sQ2H2I4Q", b"PK\6\6", 44, 45, 45, 0, 0, count, count, len(directory), 4)
    end += struct.pack("<4sIQI", b"PK\6\7", 0, 4 + len(directory), 1) + b"PK\5\6" + bytes(4) + b"\xff" * 12 + bytes(2)
    Path("a.npz").write_bytes(b"PK\3\4" + directory + end)
    refused(RUN + "a.npz", "more than 262144 columns or arrays")


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        pytest.param("1," * 20_000_000, "more than 262144 columns", id="columns"),
        pytest.param(json.dumps(dict.fromkeys(range(MOST_COLUMNS + 1), 1)), "more than 262144 columns", id="keys"),
        pytest.param('{"x":' + "[" * 32 + "]" * 32 + "}", "line 1 nests more than 32 deep", id="depth"),
        pytest.param('{"x":[' + "1," * 2**23 + "1]}", "line 1 holds more than 8388608 values", id="values"),
    ],
)
def test_a_table(text, phrase):
    Path("a.data").write_text(text)
    refused(RUN + "a.data", "a.data", phrase)


@pytest.mark.parametrize("line", [b"1,2\n", b'{"x":1}\n'])
def test_a_line_without_end(line):
    with_hole("a.data", line * 2000 + b"x", 70 * MIB)
    refused(RUN + "a.data", "line 2001 is longer than 64 MiB")


def test_a_first_line_whose_ragged_lists_claim_more_than_they_hold():
    ragged = [[[0] * 300] + [0] * 300] + [0] * 300
    Path("a.jsonl").write_text(json.dumps({"x": [1], "padding": " " * 30_000_000} | dict.fromkeys("abcdefgh", ragged)))
    burnish(RUN + "a.jsonl", **capped(512))
    assert np.load("out.npz")["y"].tolist() == [[1]]


def test_a_wide_table_is_read():
    row = np.arange(50_000) % 7
    Path("a.csv").write_text(",".join(map(str, row[::-1])))
    save_model("wide.onnx", "(float[N,50000] x) => (float[N,50000] y) { y = Identity(x) }")
    burnish("run wide.onnx --data a.csv --out out.npz")
    assert np.array_equal(np.load("out.npz")["y"][0], row[::-1])


def test_a_file_of_options():
    refused("train echo.onnx --config /dev/zero", "/dev/zero", "not a regular file")
    Path("long.toml").write_text("#" * 2**21)
    refused("train echo.onnx --config long.toml", "long.toml", "longer than 1 MiB")


class TestImages:
    LINE = "run pixels.onnx --threads 1 --out out.npz --data "

    @pytest.fixture(autouse=True)
    def model(self):
        save_model("pixels.onnx", "(float[N,1,8,8] x) => (float[N,1,8,8] y) { y = Identity(x) }")

    @staticmethod
    def encoded(kind, **options):
        stream = io.BytesIO()
        Image.new("L", (8, 8), 255).save(stream, kind, **options)
        return stream.getvalue()

    @staticmethod
    def chunk(kind, contents):
        return struct.pack(">I", len(contents)) + kind + contents + struct.pack(">I", zlib.crc32(kind + contents))

    @pytest.mark.parametrize(("padding", "phrase"), [(0, "the file can hold"), (100_000, "burnish takes")])
    def test_pixels(self, padding, phrase):
        png = self.encoded("png")
        header = self.chunk(b"IHDR", struct.pack(">II", 20000, 20000) + png[24:29])
        Path("a.png").write_bytes(png[:8] + header + png[33:] + bytes(padding))
        refused(self.LINE + "a.png", "20000x20000", phrase)

    def test_compressed_text_is_left_packed(self):
        png = self.encoded("png")
        text = self.chunk(b"zTXt", b"key\0\0" + zlib.compress(b"a" * 7 * MIB))
        Path("a.png").write_bytes(png[:33] + text * 900 + png[33:])
        burnish(self.LINE + "a.png", **capped(512))
        assert (np.load("out.npz")["y"] == 1).all()

    def test_scans(self):
        jpeg = self.encoded("jpeg", progressive=True)
        Path("a.jpg").write_bytes(jpeg[:-2] + jpeg[jpeg.rindex(b"\xff\xda") : -2] * 100 + jpeg[-2:])
        refused(self.LINE + "a.jpg", "a.jpg", "more than 100 scans")

    def test_nested_folders(self):
        Path("pictures", *"a" * 33).mkdir(parents=True)
        refused(self.LINE + "pictures", "more than 32 deep")

    def test_links_that_multiply(self):
        Path("pictures").mkdir()
        for level in range(30):
            Path(f"level{level}").mkdir()
            for name in "ab":
                Path(f"level{level - 1}" if level else "pictures", name).symlink_to(f"../level{level}")
        refused(self.LINE + "pictures", "more than 16 times")


def sequence(key, stage, count):
    return {"type": "Sequence", key: [stage] * count}


def template(*parts):
    ids = {"[": {"ids": [0] * 3000}}
    return {"type": "TemplateProcessing", "single": parts, "pair": parts, "special_tokens": ids}


DOUBLING = {"type": "Replace", "pattern": {"String": "a"}, "content": "aa"}
TEXT, SPECIAL = {"Sequence": {"id": "A", "type_id": 0}}, {"SpecialToken": {"id": "[", "type_id": 0}}
WORD_PIECE = {
    "type": "WordPiece",
    "vocab": {"?": 0, "a": 1, "##a": 2},
    "unk_token": "?",
    "max_input_chars_per_word": 10**9,
}


class TestTokenizers:
    LINE = "run ids.onnx --threads 1 --out out.npz --data a.txt --tokenizer tokenizer.json"

    @pytest.fixture(autouse=True)
    def model(self):
        save_model("ids.onnx", "(int64[N,L] input_ids) => (int64[N,L] y) { y = Identity(input_ids) }")
        Path("a.txt").write_text("a é")

    @pytest.mark.parametrize(
        ("parts", "phrase"),
        [
            ({"normalizer": sequence("normalizers", DOUBLING, 60)}, "more than 32 times as long"),
            (
                {"normalizer": sequence("normalizers", sequence("normalizers", {"type": "NFC"}, 20), 20)},
                "more than 256 stages",
            ),
            ({"normalizer": DOUBLING | {"content": "a" * 257}}, "longer than 256 bytes"),
            ({"pre_tokenizer": sequence("pretokenizers", {"type": "ByteLevel"}, 60)}, "more than 32 times as long"),
            ({"post_processor": template(TEXT, TEXT)}, "a text that is repeated"),
            ({"post_processor": template(SPECIAL, TEXT, SPECIAL)}, "more than 4096 special tokens"),
            ({"decoder": json.loads("[" * 32 + "]" * 32)}, "nests more than 32 deep"),
        ],
    )
    def test_a_part(self, parts, phrase):
        Path("tokenizer.json").write_text(json.dumps({"model": WORD_PIECE} | parts))
        refused(self.LINE, "tokenizer.json", phrase)

    def test_the_size(self):
        with_hole("tokenizer.json", b"{" + b" " * 5000, 256 * MIB + 1)
        refused(self.LINE, "tokenizer.json", "longer than 256 MiB")

    def test_a_word_of_any_length(self):
        Path("tokenizer.json").write_text(json.dumps({"model": WORD_PIECE}))
        Path("a.txt").write_text("a" * 64_000)
        burnish(f"{self.LINE} --max-length 64000")
        assert np.load("out.npz")["y"].ravel().tolist() == [1] + [2] * 63_999
