"""Each format of picture, against Pillow."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest
from data_support import Rejected
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps, PngImagePlugin

FORMATS = ["JPEG", "PNG", "BMP", "WEBP", "TIFF"]


def noise(rng, mode, size=(41, 30)):
    if mode == "P":
        return noise(rng, "RGB", size).quantize(40)
    return Image.frombytes(mode, size, rng.bytes(size[0] * size[1] * 4))


def as_rgb(pixels):
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3))


def upright(path):
    with open(path, "rb") as file:
        return ImageOps.exif_transpose(Image.open(file))


KINDS = [
    *[("BMP", mode, {}) for mode in ["1", "L", "P", "RGB"]],
    ("WEBP", "RGB", {}),
    ("WEBP", "RGB", {"lossless": True}),
    *[("TIFF", mode, {}) for mode in ["1", "L", "P", "RGB", "RGBX", "CMYK"]],
    *[("TIFF", "RGB", {"compression": name}) for name in ["tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg"]],
    ("TIFF", "YCbCr", {"compression": "jpeg"}),
    ("TIFF", "1", {"compression": "group4"}),
    ("TIFF", "L", {"tiffinfo": {262: 0}}),
    ("TIFF", "RGB", {"compression": "tiff_lzw", "strip_size": 500}),
    ("TIFF", "RGB", {"big_tiff": True}),
]


@pytest.mark.parametrize("kind, mode, options", KINDS, ids=str)
def test_each_kind_decodes_as_in_pillow_whatever_its_name(ask, rng, kind, mode, options):
    noise(rng, mode).save("a.jpg", kind, **options)
    found = as_rgb(ask.array("picture", "a.jpg")).astype(int)
    # libtiff rounds down where it takes black ink away.
    assert_allclose(found, upright("a.jpg").convert("RGB"), atol=mode == "CMYK")
    assert ask("header", path="a.jpg")["size"] == [30, 41]


def bmp_file(width, height, bits, compression, pixels, tables=b"", header_size=40):
    if header_size == 12:
        header = struct.pack("<IHHHH", 12, width, height, 1, bits)
    else:
        header = struct.pack("<IiiHHII16x", header_size, width, height, 1, bits, compression, len(pixels))
    header = (header + tables).ljust(header_size, b"\0")
    return b"BM" + struct.pack("<I4xI", 14 + len(header) + len(pixels), 14 + len(header)) + header + pixels


def test_bmp_files_that_pillow_only_reads(ask, rng):
    pixels = rng.bytes(200)
    runs = bytes([3, 0x12, 0, 4, 0x34, 0x56, 0, 0, 7, 0x78, 0, 0, 0, 1])
    for content in [
        bmp_file(7, 2, 4, 0, pixels, rng.bytes(64)),
        bmp_file(7, -2, 24, 0, pixels),
        bmp_file(7, 2, 8, 0, pixels, rng.bytes(768), header_size=12),
        bmp_file(7, 2, 16, 0, pixels),
        bmp_file(7, 2, 16, 3, pixels, struct.pack("<3I", 0xF800, 0x7E0, 0x1F)),
        bmp_file(7, 2, 32, 0, pixels),
        bmp_file(7, 2, 32, 3, pixels, struct.pack("<4I", 0xFF000000, 0xFF0000, 0xFF00, 0), header_size=124),
        bmp_file(7, 2, 4, 2, runs, rng.bytes(64)),
        bmp_file(7, 2, 8, 1, bytes([4, 9, 0, 3, 1, 2, 3, 0, 0, 0, 7, 200, 0, 1]), rng.bytes(1024)),
    ]:
        Path("a.bmp").write_bytes(content)
        assert_array_equal(ask.array("picture", "a.bmp"), upright("a.bmp").convert("RGB"))


def tiff_file(blocks, tags, order="<"):
    """With each block as a strip, or as a tile if the tags give a tile's width."""
    body = b"".join(blocks)
    offsets = np.cumsum([8] + [len(block) for block in blocks])[:-1].tolist()
    places = (324, 325) if 322 in tags else (273, 279)
    entries = b""
    for tag, values in sorted((tags | dict(zip(places, [offsets, [*map(len, blocks)]], strict=True))).items()):
        packed = struct.pack(f"{order}{np.size(values)}H", *np.atleast_1d(values)).ljust(4, b"\0")
        inline = packed if len(packed) == 4 else struct.pack(order + "I", 8 + len(body))
        entries += struct.pack(order + "HHI", tag, 3, np.size(values)) + inline
        body += packed
    start = (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(order + "I", 8 + len(body))
    return start + body + struct.pack(order + "H", len(entries) // 12) + entries + bytes(4)


def test_tiff_in_tiles_in_planes_and_in_16_bits(ask, rng):
    pixels = rng.integers(0, 2**16, (20, 24, 3), dtype=np.uint16)
    tags = {256: 24, 257: 20, 258: [16] * 3, 262: 2, 277: 3}
    padded = np.pad(pixels, [(0, 12), (0, 8), (0, 0)])
    tiles = [padded[y : y + 16, x : x + 16].astype(">u2").tobytes() for y in (0, 16) for x in (0, 16)]
    planes = [pixels[y : y + 8, :, c].tobytes() for c in range(3) for y in (0, 8, 16)]
    for content in [tiff_file(tiles, tags | {322: 16, 323: 16}, ">"), tiff_file(planes, tags | {278: 8, 284: 2})]:
        Path("a.tif").write_bytes(content)
        assert_array_equal(ask.array("picture", "a.tif"), pixels)
    Path("a.tif").write_bytes(tiff_file([b"\x00\x1f\xff"], {256: 2, 257: 1, 258: 12, 262: 1}))
    assert ask.array("picture", "a.tif").ravel().tolist() == [16, 65535]
    assert ask.array("mask", "a.tif").tolist() == [[1, 4095]]


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_dim_pictures_of_16_bits_keep_their_precision(ask, rng, kind):
    dim = rng.integers(0, 120, (30, 41), dtype=np.uint16)
    Image.fromarray(dim).save("a", kind)
    assert_allclose(ask.array("prepare", "a", declared=[3, 30, 41]), np.stack([dim / 65535] * 3), rtol=1e-6)
    smaller = Image.fromarray(dim.astype(np.float32)).resize((17, 11), Image.BILINEAR)
    assert_allclose(ask.array("prepare", "a", declared=[1, 11, 17])[0] * 65535, smaller, atol=1)


@pytest.mark.parametrize("kind, mode", [("PNG", "RGBA"), ("PNG", "LA"), ("WEBP", "RGBA"), ("TIFF", "RGBA")])
def test_a_transparent_picture_is_laid_on_white(ask, rng, kind, mode):
    noise(rng, mode).save("a", kind, lossless=True)
    expected = Image.alpha_composite(Image.new("RGBA", (41, 30), "white"), upright("a").convert("RGBA"))
    assert_array_equal(as_rgb(ask.array("picture", "a")), expected.convert("RGB"))


@pytest.mark.parametrize("ink, ground", [(0, 255), (255, 0)])
def test_a_drawing_that_is_all_in_alpha_shows(ask, ink, ground):
    pixels = np.full((4, 4, 4), ink, np.uint8)
    pixels[..., 3] = 255 * np.eye(4)
    Image.fromarray(pixels).save("a.png")
    assert_array_equal(ask.array("picture", "a.png")[..., 0], np.where(np.eye(4), ink, ground))
    assert_array_equal(ask.array("mask", "a.png") != 0, np.eye(4))


def test_an_alpha_channel_of_zeros_hides_nothing(ask, rng):
    image = noise(rng, "RGBA")
    image.putalpha(0)
    image.save("a.png")
    assert_array_equal(ask.array("picture", "a.png"), image.convert("RGB"))


def turned(kind, source, orientation):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif[0x112] = orientation
    if source == "exif":
        return {"exif": exif}
    xmp = [f'<a tiff:Orientation="{orientation}"/>', f"<tiff:Orientation>{orientation}</"][orientation % 2]
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp)
    return {"PNG": {"pnginfo": text}, "TIFF": {"tiffinfo": {700: xmp.encode()}}}.get(kind, {"xmp": xmp.encode()})


@pytest.mark.parametrize("source", ["exif", "xmp"])
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_picture_its_mask_and_its_points_are_turned_upright(ask, kind, source):
    stored = np.zeros((16, 24), np.uint8)
    stored[:8, :8] = 255
    for orientation in range(1, 9):
        Image.fromarray(stored).save("a", kind, lossless=True, **turned(kind, source, orientation))
        expected = np.array(upright("a").convert("L"))
        assert expected.shape == ((16, 24) if orientation < 5 else (24, 16))
        assert_array_equal(ask.array("picture", "a")[..., 0], expected)
        assert_array_equal(ask.array("mask", "a"), expected)
        header = ask("header", path="a")
        assert tuple(header["size"]) == expected.shape
        assert expected[tuple(map(int, header["first_pixel"]))] > 200


@pytest.mark.parametrize(
    "kind, mode, options",
    [
        *[(kind, mode, {}) for kind in ["PNG", "BMP", "TIFF"] for mode in ["1", "L", "P"]],
        ("PNG", "P", {"transparency": 3}),
        ("PNG", "I;16", {}),
        ("TIFF", "I;16", {}),
    ],
    ids=str,
)
def test_a_mask_has_the_values_that_are_stored(ask, rng, kind, mode, options):
    image = noise(rng, mode)
    image.save("a", kind, **options)
    found = ask("mask", path="a")
    assert_array_equal(found["array"], np.array(image).astype(int))
    assert not found["is_lossy"]


def test_a_mask_of_few_bits_of_32_bits_of_colours_or_from_jpeg(ask):
    indices = Image.fromarray(np.array([[0, 1, 3]], np.uint8), "P")
    indices.putpalette([9] * 12)
    indices.save("few.png", bits=2)
    Image.fromarray(np.array([[0, 1, 3]], np.int32)).save("wide.tif")
    assert ask.array("mask", "few.png").tolist() == ask.array("mask", "wide.tif").tolist() == [[0, 1, 3]]
    colours = Image.fromarray(np.array([[[7, 7, 7], [128, 0, 1]]], np.uint8))
    colours.save("a.png")
    colours.save("a.jpg")
    assert ask.array("mask", "a.png").tolist() == [[7, 0x1800001]]
    assert ask("mask", path="a.jpg")["is_lossy"]


@pytest.mark.parametrize("mode", ["L", "RGB", "I;16"])
def test_pillow_reads_the_png_that_is_written(ask, rng, mode):
    image = noise(rng, mode)
    image.save("a.tif")
    assert_array_equal(Image.open(io.BytesIO(ask.array("png", "a.tif"))), image)
    if mode == "L":
        palette = list(rng.bytes(768))
        written = Image.open(io.BytesIO(ask.array("png", "a.tif", palette=palette)))
        assert (written.mode, written.getpalette()) == ("P", palette)
        assert_array_equal(written, image)


def test_what_is_no_one_picture_is_refused_by_its_cause(ask, rng):
    pages = {"save_all": True, "append_images": [noise(rng, "RGB")]}
    noise(rng, "RGB").save("pages.tif", **pages)
    noise(rng, "RGB").save("moving.webp", **pages)
    Image.fromarray(np.ones((2, 2), np.float32)).save("floats.tif")
    Image.fromarray(np.full((2, 2), -1, np.int32)).save("signed.tif")
    Path("bands.tif").write_bytes(tiff_file([bytes(5)], {256: 1, 257: 1, 258: [8] * 5, 262: 1, 277: 5}))
    Path("table.bmp").write_text("BMI,age,height,weight\n")
    Path("huge.bmp").write_bytes(bmp_file(16000, 16000, 24, 0, b""))
    for path, cause in {
        "pages.tif": "several pages",
        "moving.webp": "animation",
        "floats.tif": "whole numbers",
        "signed.tif": "below 0",
        "bands.tif": "5 bands",
        "table.bmp": "not a JPEG, PNG, BMP, WebP or TIFF",
        "huge.bmp": "the file can hold",
    }.items():
        ask.rejects([path, cause], "picture", path=path)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_damaged_file_is_refused_or_harmless(ask, rng, kind):
    noise(rng, "RGB", (9, 7)).save("a", kind, **turned(kind, "exif", 6))
    whole = Path("a").read_bytes()
    for length in [0, 3, 10, 30, len(whole) // 2]:
        Path("a").write_bytes(whole[:length])
        ask.rejects(["a: the image cannot be read"], "picture", path="a")
    for position in range(min(len(whole), 300)):
        Path("a").write_bytes(whole[:position] + rng.bytes(1) + whole[position + 1 :])
        try:
            assert ask.array("picture", "a").shape[:2] == tuple(ask("header", path="a")["size"])
        except Rejected as error:
            assert str(error).startswith("a: ")
