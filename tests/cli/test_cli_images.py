"""Folders of images, against Pillow and its users' recipes."""

import csv
import json
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
from cli_support import PROGRAM, burnish, logged_losses, oracle, rejects, save_model
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from text_support import published

RUN = "run echo.onnx --data pictures --out out.npz"


def picture(rng, height=30, width=41):
    return Image.fromarray(rng.integers(0, 256, (height, width, 3), dtype=np.uint8))


def save(image, name, **options):
    path = Path("pictures", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)
    return path


def save_echo_model(kind):
    save_model("echo.onnx", f"({kind} x) => ({kind} y) {{ y = Identity(x) }}")


def fed(kind, options=""):
    save_echo_model(kind)
    burnish(f"{RUN} {options}")
    return np.load("out.npz")["y"]


def by_pillow(path, mode="RGB"):
    image = ImageOps.exif_transpose(Image.open(path))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert(mode)


KINDS = {
    "plain.jpg": ("RGB", {}),
    "progressive.JPEG": ("RGB", {"progressive": True, "subsampling": 0}),
    "grey.jpg": ("L", {}),
    "inks.jpg": ("CMYK", {}),
    "plain.png": ("RGB", {}),
    "alpha.png": ("RGBA", {}),
    "grey.png": ("L", {}),
    "grey alpha.png": ("LA", {}),
    "one bit.png": ("1", {}),
    "palette.png": ("P", {"transparency": 3}),
    "png by another name.jpg": ("RGB", {"format": "PNG"}),
    "no suffix": ("RGB", {"format": "JPEG"}),
}


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_each_kind_of_file_decodes_as_in_pillow(rng, mode):
    paths = []
    for name, (stored, options) in KINDS.items():
        noise = Image.frombytes(stored, (41, 30), rng.bytes(41 * 30 * 4))
        paths.append(save(picture(rng).convert("P") if stored == "P" else noise, name, **options))
    for path, found in zip(sorted(paths), fed(f"uint8[N,30,41,{len(mode)}]"), strict=True):
        # Pillow makes grey from inks in one step, with one rounding fewer.
        assert_allclose(
            found.squeeze().astype(int), by_pillow(path, mode), atol=path.name == "inks.jpg", err_msg=path.name
        )


def png_file(width, height, depth, interlace, rows):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, 0, 0, 0, interlace))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def test_16_bits_are_scaled_and_interlacing_is_undone(rng):
    deep = np.array([[0, 1000], [40000, 65535]], dtype=np.uint16)
    save(Image.fromarray(deep), "a.png")
    Path("pictures/b.png").write_bytes(png_file(2, 2, 8, 1, bytes([0, 10, 0, 20, 0, 30, 40])))
    assert_array_equal(fed("uint8[N,1,2,2]")[:, 0], [np.round(deep / 257), by_pillow("pictures/b.png", "L")])


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_exif_turns_an_image_upright(rng, suffix):
    paths = []
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif[0x112] = orientation
        paths.append(
            save(picture(rng, *((30, 41) if orientation < 5 else (41, 30))), f"{orientation}.{suffix}", exif=exif)
        )
    assert_array_equal(fed("uint8[N,30,41,3]"), [by_pillow(path) for path in paths])


@pytest.mark.parametrize("resample", [1, 2, 3])
def test_resizing_gives_pillows_pixels(rng, resample):
    sizes = [(1, 1), (19, 23), (200, 3), *rng.integers(2, 150, (20, 2))]
    paths = [save(picture(rng, *size), f"{i:02}.png") for i, size in enumerate(sizes)]
    Path("preprocessor_config.json").write_text(json.dumps({"resample": resample}))
    assert_array_equal(fed("uint8[N,19,23,3]"), [by_pillow(path).resize((23, 19), resample) for path in paths])


def test_the_options_give_torchvisions_recipe(rng):
    from torchvision import transforms

    paths = [save(picture(rng, *size), f"{i:02}.png") for i, size in enumerate(rng.integers(20, 90, (12, 2)))]
    steps = [transforms.Resize(37), transforms.CenterCrop(32), transforms.ToTensor()]
    recipe = transforms.Compose([*steps, transforms.Normalize([0.4, 0.5, 0.6], [0.2] * 3)])
    expected = np.stack([recipe(by_pillow(path)) for path in paths])
    options = "--resize 37 --mean 0.4,0.5,0.6 --std 0.2"
    assert_allclose(fed("float[N,3,H,W]", f"{options} --image-size 32"), expected, atol=1e-6)
    assert_allclose(fed("double[N,32,32,3]", options), expected.transpose(0, 2, 3, 1), atol=1e-6)


@pytest.mark.parametrize(
    "name, processor",
    [("microsoft/resnet-50", "ConvNext"), ("google/vit-base-patch16-224", "ViT"), ("facebook/dinov2-small", "Bit")],
)
def test_a_published_config_gives_the_pixels_of_transformers(rng, name, processor):
    import transformers

    Path("preprocessor_config.json").write_bytes(Path(published(name, "preprocessor_config.json")).read_bytes())
    paths = [save(picture(rng, *size), f"{i}.png") for i, size in enumerate([(301, 403), (333, 120), (256, 259)])]
    prepare = getattr(transformers, f"{processor}ImageProcessorPil").from_pretrained(".")
    assert_allclose(fed("float[N,C,H,W]"), prepare([by_pillow(path) for path in paths])["pixel_values"], atol=1e-6)


def test_an_array_of_pixels_is_prepared_like_a_folder(rng):
    pixels = np.stack([by_pillow(save(picture(rng), f"{i}.png")) for i in range(3)])
    expected = fed("float[N,3,16,16]", "--mean 0.5")
    for layout in [pixels, pixels.transpose(0, 3, 1, 2)]:
        np.save("pixels.npy", layout)
        burnish("run echo.onnx --data pixels.npy --out out.npz --mean 0.5")
        assert_array_equal(np.load("out.npz")["y"], expected)


CLASSES = ["Zebra", "ant", "bee, wild", "élan"]


@pytest.fixture
def classes(cnn, rng):
    """Three images in each class, some in inner folders, among stray files. Gives their paths."""
    paths = [
        save(picture(rng, 8, 8), f"{name}/{file}") for name in CLASSES for file in ["1.png", "2.png", "more/0.png"]
    ]
    for stray in ["README.md", "ant/Thumbs.db", "ant/._1.png"]:
        Path("pictures", stray).write_bytes(b"\0\5\26\7")
    save(picture(rng), ".ipynb_checkpoints/1.png")
    Path("pictures/empty").mkdir()
    Path("pictures/ant/again").symlink_to("..")
    np.savez(
        "same.npz", x=np.stack([by_pillow(path) for path in paths]).transpose(0, 3, 1, 2) / 255, y=np.arange(12) // 3
    )
    return paths


TRAIN = "train cnn.onnx --out tuned.onnx --log log.jsonl --batch-size 4 --epochs 3"


def test_a_folder_for_each_class_trains_as_its_arrays_do(classes):
    burnish(f"{TRAIN} --data same.npz --lr 0.01")
    expected = logged_losses()
    notes = burnish(f"{TRAIN} --data pictures --lr 0.01").stderr
    assert_allclose(logged_losses(), expected, rtol=1e-5)
    assert "3 stray files are skipped" in notes
    assert "'empty' holds no images" in notes


def test_run_writes_csv_with_files_and_class_names(classes):
    burnish("train cnn.onnx --data pictures --out tuned.onnx")
    burnish("run tuned.onnx --data pictures --out out.csv --batch-size 5")
    header, *rows = csv.reader(Path("out.csv").read_text().splitlines())
    logits = oracle("tuned.onnx", image=np.load("same.npz")["x"].astype(np.float32))
    assert header == ["file", "class", *(f"logits_{name}" for name in CLASSES)]
    assert [row[0] for row in rows] == [str(path.relative_to("pictures")) for path in classes]
    assert [row[1] for row in rows] == [CLASSES[i] for i in logits.argmax(1)]
    assert_allclose(np.array([row[2:] for row in rows], dtype=float), logits, rtol=1e-4, atol=1e-5)


def losses_of_each_image(options):
    """With no learning, and one image a step, a loss tells what the model was shown."""
    burnish(f"train cnn.onnx --data pictures --out tuned.onnx --log log.jsonl --lr 0 --no-shuffle --epochs 4 {options}")
    return np.reshape(logged_losses(), (4, -1))


def test_a_flip_shows_the_image_or_its_mirror(classes):
    plain, flipped = losses_of_each_image("--batch-size 1"), losses_of_each_image("--batch-size 1 --augment flip")
    for path in classes:
        ImageOps.mirror(Image.open(path)).save(path)
    mirrored = losses_of_each_image("--batch-size 1")
    assert ((flipped == plain) ^ (flipped == mirrored)).all()
    assert 12 < (flipped == plain).sum() < 36


def test_augmentation_depends_only_on_the_seed_the_epoch_and_the_row(classes):
    single = losses_of_each_image("--augment flip,crop --batch-size 1 --threads 1")
    assert_allclose(
        losses_of_each_image("--augment crop,flip --batch-size 6"), single.reshape(4, 2, 6).mean(2), rtol=1e-5
    )
    assert (single[0] != single[1]).mean() > 0.5
    assert (single != losses_of_each_image("--augment flip,crop --batch-size 1 --seed 1")).mean() > 0.5


@pytest.mark.parametrize("validate", ["0.5", "pictures"])
def test_validation_is_not_augmented(classes, validate):
    line = f"{TRAIN} --data pictures --validate {validate}"
    assert burnish(f"{line} --augment flip,crop").stdout.splitlines()[0] == burnish(line).stdout.splitlines()[0]


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_a_damaged_image_names_its_file(rng, suffix):
    save_echo_model("float[N,3,8,8]")
    save(picture(rng), f"good.{suffix}")
    path = save(picture(rng), f"worse.{suffix}")
    whole = path.read_bytes()
    for content in [b"", b"<html>", whole[:10], whole[:200], whole[:-300]]:
        path.write_bytes(content)
        rejects(RUN, str(path), "replace or remove")


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_a_changed_byte_is_refused_or_harmless(rng, suffix):
    save_echo_model("float[N,3,8,8]")
    exif = Image.Exif()
    exif[0x112] = 6
    path = save(picture(rng, 9, 7), f"a.{suffix}", exif=exif, optimize=True)
    whole = path.read_bytes()
    for position in rng.choice(len(whole), 40, replace=False):
        path.write_bytes(whole[:position] + rng.bytes(1) + whole[position + 1 :])
        result = subprocess.run([PROGRAM, *RUN.split()], capture_output=True, timeout=120)
        assert result.returncode == 0 or (result.returncode == 2 and bytes(path) in result.stderr), position


def test_one_image_needs_no_folder(rng):
    path = save(picture(rng), "a.png")
    save_echo_model("uint8[N,30,41,3]")
    burnish(f"run echo.onnx --data {path} --out out.csv")
    assert Path("out.csv").read_text().splitlines()[1] == ",".join(["a.png", *map(str, by_pillow(path).tobytes())])


def test_a_size_that_the_file_cannot_hold_is_refused(rng):
    save_echo_model("float[N,3,8,8]")
    path = save(picture(rng), "a.jpg")
    jpeg = path.read_bytes().replace(struct.pack(">HH", 30, 41), struct.pack(">HH", 16000, 16000))
    for content in [jpeg, png_file(16000, 16000, 8, 0, b"\0")]:
        path.write_bytes(content)
        rejects(RUN, "a.jpg", "16000x16000", "the file can hold")


@pytest.mark.parametrize(
    "kind, options, phrase",
    [
        ("float[N,3,H,W]", "", "--image-size"),
        ("float[N,3,8,8]", "--image-size 9", "the model fixes 8"),
        ("float[N,3,8,8]", "--resize 7", "too small"),
        ("float[N,3,8,8]", "--mean 1,2", "3 channel"),
        ("float[N,3,8,8]", "--std 0", "above 0"),
        ("float[N,5,8,8]", "", "1 or 3 channels"),
        ("float[N,192]", "", "[N,C,H,W]"),
    ],
)
def test_options_that_do_not_suit_the_model(rng, kind, options, phrase):
    save(picture(rng), "a.png")
    save_echo_model(kind)
    rejects(f"{RUN} {options}", phrase)


def test_a_folder_of_nothing_is_refused_and_one_of_splits_gives_its_validation_images(rng):
    save_echo_model("float[N,3,8,8]")
    Path("pictures").mkdir()
    rejects(RUN, "no images")
    for split in ["train", "val"]:
        save(picture(rng), f"{split}/ant/1.png")
    save(picture(rng), "train/ant/2.png")
    assert "[1,3,8,8]" in burnish(RUN).stdout
    assert "[2,3,8,8]" in burnish(f"{RUN} --split train").stdout
    rejects(f"{RUN} --split test", "test", "validation")
