"""The limits of the readers of weights, as docs/limits.md gives them."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from bundles import Bundle, masked_crc, slice_field, type_fields, varint
from cli_support import save_model
from limits_support import refused, with_hole


def with_length(header):
    return struct.pack("<Q", len(header)) + header.encode()


@pytest.mark.parametrize(
    ("entry", "phrase"),
    [
        ({"shape": [2**40], "data_offsets": [0, 2**40]}, "but 1 follow"),
        ({"shape": [1] * 65, "data_offsets": [0, 1]}, "more than 64 axes"),
        ({"shape": [1] * 2**23}, "more than 8388608 values"),
    ],
    ids=["more than it holds", "axes", "values"],
)
def test_a_safetensors_header(entry, phrase):
    Path("a.safetensors").write_bytes(with_length(json.dumps({"a": {"dtype": "U8"} | entry})) + b"\0")
    refused("checkpoint list a.safetensors", "a.safetensors", phrase)


def test_the_length_of_a_safetensors_header():
    with_hole("a.safetensors", struct.pack("<Q", 10**8 + 1) + b"{", 10**8 + 9)
    refused("checkpoint list a.safetensors", "longer than the format allows")


@pytest.mark.parametrize(
    ("index", "phrase"),
    [("[" * 33, "nests more than 32 deep"), (json.dumps({"weight_map": {"a": "b/../../c"}}), "outside its folder")],
)
def test_an_index_of_shards(index, phrase):
    Path("index.json").write_text(index)
    refused("checkpoint list index.json", "index.json", phrase)


def save_table(block, handles=1):
    """a.index, which names its one block of entries any number of times."""
    table = bytearray()

    def append(entries):
        stored = entries + bytes(5)
        handle = varint(len(table)) + varint(len(stored) - 1)
        table.extend(stored + masked_crc(stored))
        return handle

    handle = append(block)
    footer = append(b"") + append((b"\0\0" + varint(len(handle)) + handle) * handles)
    Path("a.index").write_bytes(table + footer.ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57))


def test_names_that_share_long_prefixes():
    save_table(b"\0" + varint(16000) + b"\0" + b"a" * 16000 + (varint(16000) + b"\0\0") * 40_000)
    refused("checkpoint list a.index", "more names than any checkpoint")


def test_too_many_names():
    save_table(bytes(3) * (2**21 + 1))
    refused("checkpoint list a.index", "more names than any checkpoint")


def test_a_block_that_is_named_again_and_again():
    save_table(b"", handles=100)
    refused("checkpoint list a.index", "its blocks overlap")


def test_tensors_that_share_their_bytes():
    bundle = Bundle()
    bundle.add(b"a", np.ones(8, np.float32))
    bundle.entries[b"b"] = bundle.entries[b"a"]
    bundle.save("a")
    refused("checkpoint list a", "'b' shares its bytes")


def test_too_many_slices():
    bundle = Bundle()
    bundle.entries[b"a"] = type_fields("float32", [1]) + slice_field([]) * (2**14 + 1)
    bundle.save("a")
    refused("checkpoint list a", "more than 16384 slices")


@pytest.mark.parametrize("claim", [{"classes": "4000000"}, {"rank": "4096"}])
def test_an_adapter_whose_metadata_claims_more_than_it_holds(claim):
    save_model("m.onnx", "(float[N,999] x) => (float[N,2] y) { y = MatMul(x, w) }", {"w": np.ones((999, 2), "f")})
    np.save("x.npy", np.ones((1, 999), "f"))
    pair = {"w.lora_A": np.ones((999, 1), "f"), "w.lora_B": np.ones((1, 2), "f")}
    safetensors.numpy.save_file(pair, "a.safetensors", {"burnish.adapter": "1", "rank": "1"} | claim)
    line = "run m.onnx --threads 1 --data x.npy --adapter a.safetensors --out out.npz"
    refused(line, "a.safetensors", *claim.values(), "none of its arrays")
