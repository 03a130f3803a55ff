"""The task restore, against ONNX Runtime."""

import numpy as np
import pytest
from cli_support import burnish, logged_losses, oracle, rejects, save_model, worst_samples
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pixel_support import filters, read, save_picture, save_unet, through
from task_support import answers, score

import onnx


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def smooth(rng, height, width):
    return np.array(Image.fromarray(rng.integers(0, 256, (4, 4, 3), np.uint8)).resize((width, height), Image.BICUBIC))


def noisy(rng, picture):
    return np.uint8(np.clip(picture + rng.normal(0, 25, picture.shape), 0, 255))


def save_pairs(folder, pairs):
    for i, (given, wanted) in enumerate(pairs):
        save_picture(f"{folder}/inputs/{i:02}.png", given, compress_level=1)
        save_picture(f"{folder}/targets/{i:02}.png", wanted, compress_level=1)
    return pairs


def in_bytes(levels):
    return np.uint8(np.round(255 * np.clip(levels, 0, 1)))


def psnr(pairs):
    return np.mean([10 * np.log10(255**2 / np.mean((np.float64(a) - b) ** 2)) for a, b in pairs])


def save_upscaler(weight, size="N,3,H,W"):
    graph = f"""(float[{size}] x) => (float[N,3,h,w] out) {{
        z = Conv<pads=[1,1,1,1]>(x, weight) out = DepthToSpace<blocksize=2, mode="CRD">(z) }}"""
    save_model("m.onnx", graph, {"weight": np.float32(weight)})


def repeating():
    """The filters that repeat each pixel."""
    weight = np.zeros((12, 3, 3, 3))
    weight[np.arange(12), np.arange(12) // 4, 1, 1] = 1
    return weight


def test_one_command_teaches_a_denoiser(rng):
    save_unet(rng, 3, residual=True)
    clean = [smooth(rng, 32, 32) for _ in range(44)]
    save_pairs("data/train", [(noisy(rng, picture), picture) for picture in clean[4:]])
    pairs = save_pairs("data/val", [(noisy(rng, picture), picture) for picture in clean[:4]])
    burnish("train m.onnx --data data --epochs 40 --out tuned.onnx --report report.html")
    expected = psnr((in_bytes(through("tuned.onnx", given)), wanted) for given, wanted in pairs)
    result = score("tuned.onnx --data data")
    assert (result["task"], result["metrics"]) == ("restore", pytest.approx({"psnr": expected}, abs=1e-3))
    assert_allclose(result["baseline"]["metrics"]["psnr"], psnr(pairs))
    assert expected > psnr(pairs) + 3
    worst = worst_samples()[0]
    assert_array_equal(worst["truth"], read("data/val/" + worst["title"].replace("inputs", "targets")))

    # Even without its recipe, it is seen to be trained, and goes on gently.
    bare = onnx.load("tuned.onnx")
    del bare.metadata_props[:]
    onnx.save(bare, "bare.onnx")
    for model in ("tuned.onnx", "bare.onnx"):
        assert (
            "rate of 0.002 " not in (run := burnish(f"train {model} --data data --out more.onnx")).stdout + run.stderr
        )
        assert score("more.onnx --data data")["metrics"]["psnr"] > expected - 0.1


@pytest.mark.parametrize("size", ["N,3,H,W", "1,3,16,24"])
def test_crops_of_an_image_and_its_target_are_of_the_same_place(rng, size):
    """The model is right already, on pictures that are larger and smaller than a crop. Targets have a spare row."""
    save_upscaler(repeating(), size)
    given = [rng.integers(0, 256, (*sides, 3), np.uint8) for sides in [(100, 131), (9, 70), (120, 97), (110, 100)]]
    save_pairs("data", [(one, np.pad(one.repeat(2, 0).repeat(2, 1), [(0, 1), (0, 0), (0, 0)])) for one in given])
    burnish(
        "train m.onnx --data data --augment flip --lr 0 --epochs 3 --validate 0.25 --out tuned.onnx --log log.jsonl"
    )
    assert max(logged_losses()) < 1e-5
    assert score("tuned.onnx --data data")["metrics"] == {"psnr": 100}


def test_crops_differ_from_epoch_to_epoch_and_follow_the_seed(rng):
    save_upscaler(repeating())
    save_pairs("data", [(smooth(rng, 60, 60), smooth(rng, 120, 120))])
    runs = []
    for seed in (1, 1, 2):
        burnish(f"train m.onnx --data data --lr 0 --epochs 4 --seed {seed} --out tuned.onnx --log log.jsonl")
        runs.append(logged_losses())
    assert runs[0] == runs[1] != runs[2] and len(set(runs[0])) > 2


@pytest.mark.parametrize(("size", "sides"), [("N,3,H,W", (530, 41)), ("N,3,H,W", (7, 1100)), ("2,3,16,24", (50, 61))])
def test_tiles_leave_no_seams(rng, size, sides):
    weight = repeating() + filters(rng, 12, 3) / 2
    picture = rng.integers(0, 256, (*sides, 3), np.uint8)
    save_picture("photos/a.jpeg", picture, format="png")
    save_upscaler(weight, size)
    lines = answers("m.onnx --data photos --out restored/")
    assert lines == [{"file": "a.jpeg", "width": 2 * sides[1], "height": 2 * sides[0], "picture": "a.png"}]
    save_upscaler(weight)
    assert_allclose(read("restored/a.png"), 255 * np.clip(through("m.onnx", picture), 0, 1), atol=0.51)


def test_a_unet_gets_sizes_that_it_can_halve(rng):
    save_unet(rng, 3, residual=True)
    picture = rng.integers(0, 256, (33, 701, 3), np.uint8)
    save_picture("a.png", picture)
    rejects("predict m.onnx --data a.png --out restored/", "--task restore", "--task segment")
    burnish("predict m.onnx --data a.png --out restored/ --task restore")
    whole = through("m.onnx", np.pad(picture, [(0, 1), (0, 1), (0, 0)], "symmetric"))[:-1, :-1]
    assert_allclose(read("restored/a.png"), 255 * np.clip(whole, 0, 1), atol=0.51)


def test_the_output_is_in_the_inputs_range_and_depth(rng):
    save_model("m.onnx", "(float[N,H,W,1] x) => (float[N,H,W,1] y) { y = Mul(x, w) }", {"w": np.float32([0.5])})
    picture = rng.integers(0, 65536, (10, 12), np.uint16)
    save_picture("a.png", picture)
    burnish("predict m.onnx --data a.png --out restored/ --task restore --mean 0.5 --std 0.25")
    levels = oracle("m.onnx", x=np.float32((picture / 65535 - 0.5) / 0.25)[None, ..., None])[0, ..., 0]
    assert_allclose(read("restored/a.png"), 65535 * (levels * 0.25 + 0.5), atol=0.6)


def test_bad_pairs_are_named_before_the_first_step(rng):
    save_upscaler(repeating())
    save_pairs("data", [(smooth(rng, 20, 30), smooth(rng, 40, 60)), (smooth(rng, 20, 30), smooth(rng, 20, 30))])
    train = "train m.onnx --data data --out tuned.onnx"
    rejects(train, "targets/01.png", "30x20", "60x40", "inputs/01.png")
    rejects(f"{train} --classes 3", "no classes")
    rejects("train m.onnx --data data/inputs --task restore --out tuned.onnx", "inputs and targets")
    save_picture("other/inputs/a.png", smooth(rng, 8, 8))
    save_picture("other/targets/b.png", smooth(rng, 16, 16))
    rejects("eval m.onnx --data other", "inputs/a.png", "targets/b.png", "one name")
