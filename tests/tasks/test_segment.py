"""The task segment, against PyTorch, scikit-learn and ONNX Runtime."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from cli_support import burnish, logged_losses, rejects, save_model, weights_of, worst_samples
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageFilter
from pixel_support import (
    COLOURS,
    filters,
    read,
    save_colour_matcher,
    save_picture,
    save_scenes,
    save_unet,
    scene,
    through,
)
from pycocotools import mask as coco
from sklearn.metrics import f1_score, jaccard_score
from task_support import answers, score
from torch.nn import functional


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def enlarged(logits, size):
    return functional.interpolate(torch.from_numpy(logits).permute(2, 0, 1)[None], size, mode="bilinear")


def best_classes(model, picture, canvas=None):
    given = np.array(Image.fromarray(picture).resize(canvas[::-1], Image.BILINEAR)) if canvas else picture
    logits = enlarged(through(model, given), picture.shape[:2])[0].numpy()
    return logits.argmax(0) if len(logits) > 1 else np.int64(logits[0] > 0)


def expected_metrics(model, scenes, canvas=None):
    truth = np.concatenate([mask.ravel() for _, mask in scenes])
    found = np.concatenate([best_classes(model, picture, canvas).ravel() for picture, _ in scenes])
    truth, found = truth[truth != 255], found[truth != 255]
    return {"miou": jaccard_score(truth, found, average="macro"), "dice": f1_score(truth, found, average="macro")}


def with_palette(mask, order=(0, 1, 2)):
    picture = Image.fromarray(np.uint8(np.argsort(order))[mask], "P")
    picture.putpalette(np.uint8([[0, 0, 0], [128, 0, 0], [0, 128, 0]])[list(order)].ravel())
    return picture


@pytest.mark.parametrize(
    ("classes", "ending"), [(3, "Identity"), (3, "Softmax<axis=1>"), (1, "Identity"), (1, "Sigmoid")]
)
def test_the_loss_is_cross_entropy_and_dice(rng, classes, ending):
    save_colour_matcher(classes, stride=2, ending=ending)
    save_colour_matcher(classes, stride=2, path="logits.onnx")
    scenes = [scene(rng, max(classes, 2)) for _ in range(5)]
    scenes[0][1][:] = 0
    for i, (picture, mask) in enumerate(scenes):
        mask[:, i : i + 3] = 255
        save_picture(f"data/images/{i}.png", picture)
        save_picture(f"data/masks/{i}.png", mask)
    logits = torch.cat([enlarged(through("logits.onnx", picture), (24, 32)) for picture, _ in scenes])
    if classes == 1:
        logits = torch.cat([0 * logits, logits], 1)
    labels = torch.from_numpy(np.int64([mask for _, mask in scenes]))
    entropy = functional.cross_entropy(logits, labels, ignore_index=255)
    dices = []
    for shares, mask in zip(logits.softmax(1), labels, strict=True):
        for label in range(1 if classes == 1 else 0, len(shares)):
            if (truth := mask == label).any():
                dices.append(
                    (2 * shares[label][truth].sum() + 1) / (shares[label][mask != 255].sum() + truth.sum() + 1)
                )
    expected = float(entropy + 1 - np.mean(dices))
    assert_allclose([score(f"m.onnx --data data --batch-size {size}")["loss"] for size in (2, 5)], expected, rtol=1e-4)
    train = "train m.onnx --data data --no-augment --batch-size 5 --out tuned.onnx --log log.jsonl"
    burnish(train)
    assert_allclose(logged_losses(), [expected], rtol=1e-4)
    if classes > 1:
        burnish(f"{train} --loss cross-entropy --class-weights 1,2,5 --label-smoothing 0.1")
        options = {"weight": torch.tensor([1.0, 2, 5]), "label_smoothing": 0.1, "ignore_index": 255}
        assert_allclose(logged_losses(), [functional.cross_entropy(logits, labels, **options)], rtol=1e-4)


def test_metrics_are_of_all_pixels_at_the_masks_own_size(rng):
    """The fourth class is in neither the truth nor the predictions."""
    save_colour_matcher(4, stride=4, size="24,32")
    scenes = save_scenes(rng, count=7, sizes=[(24, 32), (61, 40), (30, 90)])
    results = [score(f"m.onnx --data data --batch-size {size}") for size in (1, 3, 32)]
    assert results[0]["metrics"] == results[1]["metrics"] == results[2]["metrics"]
    assert results[0]["task"] == "segment" and len(results[0]["classes"]) == 3
    assert results[0]["metrics"] == pytest.approx(expected_metrics("m.onnx", scenes, (24, 32)), abs=1e-3)

    lines = answers("m.onnx --data data --out drawn/")
    assert [(line["file"], line["picture"]) for line in lines] == [(f"images/0{i}.png", f"0{i}.png") for i in range(7)]
    for line, (picture, _) in zip(lines, scenes, strict=True):
        mask = read(f"drawn/{line['picture']}")
        assert (mask != best_classes("m.onnx", picture, (24, 32))).mean() < 1e-3
        assert line["shares"]["0"] == pytest.approx((mask == 0).mean())
        overlay = read(f"drawn/overlays/{line['picture']}")
        assert_array_equal((overlay != picture).any(2), mask > 0)


FORMS = {
    "palette": with_palette,
    "from one": lambda mask: mask + 1,
    "greys": lambda mask: np.uint8([0, 128, 255])[mask],
    "colours": lambda mask: np.uint8([[0, 0, 0], [0, 200, 0], [250, 0, 10]])[mask],
    "16 bits": lambda mask: np.uint16([0, 300, 1000])[mask],
    "grey in rgb": lambda mask: np.dstack([mask] * 3),
}


@pytest.mark.parametrize("form", FORMS)
def test_masks_of_every_form_read_alike_and_come_back_so(rng, form):
    save_colour_matcher()
    scenes = save_scenes(rng, store=FORMS[form])
    assert score("m.onnx --data data")["metrics"] == pytest.approx(expected_metrics("m.onnx", scenes))
    burnish("train m.onnx --data data --steps 0 --out tuned.onnx")
    burnish("predict tuned.onnx --data data/images/00.png --out drawn")
    expected = np.array(FORMS[form](np.uint8(best_classes("m.onnx", scenes[0][0]))))
    assert_array_equal(read("drawn/00.png"), expected[..., 0] if form == "grey in rgb" else expected)


@pytest.mark.parametrize("classes", [1, 2])
@pytest.mark.parametrize("form", ["0 and 255", "one bit", "jpeg", "soft"])
def test_255_is_the_object_in_a_mask_of_two_classes(rng, classes, form):
    save_colour_matcher(classes)
    scenes = save_scenes(rng, classes=2, store=lambda mask: mask > 0 if form == "one bit" else 255 * mask)
    for path in Path("data/masks").iterdir() if form in ("jpeg", "soft") else ():
        mask = Image.open(path).copy()
        path.unlink()
        if form == "jpeg":
            mask.save(path.with_suffix(".jpg"), quality=90)
        else:
            mask.filter(ImageFilter.GaussianBlur(0.4 + int(path.stem) / 40)).save(path)
    assert score("m.onnx --data data")["metrics"] == pytest.approx(expected_metrics("m.onnx", scenes))


def test_a_model_that_learnt_from_0_and_1_is_scored_on_0_and_255(rng):
    save_colour_matcher(2)
    save_scenes(rng, classes=2)
    burnish("train m.onnx --data data --steps 0 --out tuned.onnx")
    scenes = save_scenes(rng, "other", classes=2, store=lambda mask: 255 * mask)
    assert score("tuned.onnx --data other")["metrics"] == pytest.approx(expected_metrics("m.onnx", scenes))


def test_a_setting_that_drops_label_0_does_not_outlive_its_classes(rng):
    save_colour_matcher(size="24,32")
    settings = {"image_processor_type": "SegformerImageProcessor", "do_reduce_labels": True, "do_normalize": False}
    Path("preprocessor_config.json").write_text(json.dumps(settings))
    scenes = save_scenes(rng, store=lambda mask: np.uint8(np.where(np.arange(32) < 4, 0, mask + 1)))
    voided = [(picture, np.where(np.arange(32) < 4, 255, mask)) for picture, mask in scenes]
    assert score("m.onnx --data data")["metrics"] == pytest.approx(expected_metrics("m.onnx", voided))
    scenes = save_scenes(rng)
    burnish("train m.onnx --data data --classes 3 --out tuned.onnx")
    pixels = [one["samples"] for one in score("tuned.onnx --data data")["classes"]]
    assert pixels == list(np.bincount(np.ravel([mask for _, mask in scenes])))


def test_one_command_teaches_a_unet_new_classes(rng):
    save_unet(rng, 7, size="1,3,H,W")
    save_scenes(rng, "data/train", 48, sizes=[(25, 33)])
    scenes = save_scenes(rng, "data/val", 6)
    Path("data/classes.txt").write_text("\ufeffground\r\nbrick \r\n<leaf>\r\n\r\n")
    run = burnish("train m.onnx --data data --classes auto --epochs 25 --out tuned.onnx --report report.html")
    assert "48 images have a mask" in run.stderr and "ground 8" in run.stderr and "are mirrored" in run.stderr
    assert expected_metrics("tuned.onnx", scenes)["miou"] > 0.9
    assert [one["name"] for one in score("tuned.onnx --data data")["classes"]] == ["ground", "brick", "<leaf>"]
    shown = worst_samples()
    assert len(shown) == 6 and [one["miou"] for one in shown] == sorted(one["miou"] for one in shown)
    assert_array_equal(shown[0]["input"], read(f"data/val/{shown[0]['title']}"))
    assert shown[0]["truth"].size == shown[0]["predicted"].size == (32, 24)


def test_a_mask_is_mirrored_with_its_image(rng):
    """This model's loss is the same in a mirror."""
    save_colour_matcher()
    save_scenes(rng, count=8)
    burnish("train m.onnx --data data --augment flip --batch-size 8 --out tuned.onnx --log log.jsonl")
    assert_allclose(logged_losses(), [score("m.onnx --data data")["loss"]], rtol=1e-4)


def test_classes_that_keep_to_a_side_are_not_mirrored(rng):
    save_colour_matcher()
    save_scenes(rng, store=lambda mask: np.uint8((mask > 0) * (1 + (np.arange(32) > 15))), count=12)
    assert "not mirrored" in burnish("train m.onnx --data data --out tuned.onnx").stderr


def test_channels_may_be_last(rng):
    save_colour_matcher()
    scenes = save_scenes(rng)
    graph = "(float[N,H,W,3] x) => (float[N,H,W,3] out) { z = MatMul(x, w) out = Add(z, b) }"
    centres = np.float32([[40, 40, 40], [220, 60, 60], [60, 220, 60]]) / 255
    save_model("last.onnx", graph, {"w": 20 * centres.T, "b": -10 * (centres**2).sum(1)})
    assert score("last.onnx --data data")["metrics"] == pytest.approx(expected_metrics("m.onnx", scenes))


def test_other_layouts(rng):
    save_colour_matcher()
    scenes = [scene(rng) for _ in range(4)]
    for i, (picture, mask) in enumerate(scenes):
        for split in ("training", "validation") if i < 2 else ("training",):
            save_picture(f"data/images/{split}/{i}.bmp", picture)
            save_picture(f"data/annotations/{split}/{i}_mask.png", mask)
    save_picture("data/images/validation/9.png", scenes[3][0])
    run = burnish("eval m.onnx --data data --json")
    assert json.loads(run.stdout)["metrics"] == pytest.approx(expected_metrics("m.onnx", scenes[:2]))
    assert "missing for 1 of the 3 images" in run.stderr
    assert len(answers("m.onnx --data data")) == 3
    rows = "".join(f"images/training/{i}.bmp,annotations/training/{i}_mask.png\n" for i in range(4))
    Path("data/pairs.csv").write_text("image,mask\n" + rows)
    assert score("m.onnx --data data/pairs.csv")["metrics"] == pytest.approx(expected_metrics("m.onnx", scenes))


def test_coco_outlines_are_painted_as_pycocotools_paints_them(rng):
    save_colour_matcher()
    images, annotations, scenes = [], [], []
    for i in range(6):
        angles, radii = np.sort(rng.uniform(0, 2 * np.pi, 9)), rng.uniform(30, 70, 9)
        polygon = [list((np.c_[np.cos(angles), np.sin(angles)] * radii[:, None] + (80, 50)).ravel())]
        small = np.zeros((120, 150), np.uint8, order="F")
        small[20:60, 50:90] = rng.random((40, 1)) > 0.3
        runs = coco.encode(small)
        runs["counts"] = runs["counts"].decode()
        if i % 2:
            runs["counts"] = [len(list(run)) for _, run in itertools.groupby(small.ravel("F"))]
        mask = np.where(small, 2, coco.decode(coco.merge(coco.frPyObjects(polygon, 120, 150))))
        scenes.append((COLOURS[mask], mask))
        save_picture(f"data/{i}.png", COLOURS[mask])
        images.append({"id": i, "file_name": f"{i}.png", "height": 120, "width": 150})
        annotations.append({"image_id": i, "category_id": 9, "bbox": [50, 20, 40, 40], "segmentation": runs})
        annotations.append({"image_id": i, "category_id": 4, "bbox": [10, 0, 140, 120], "segmentation": polygon})
    lists = {"images": images, "annotations": annotations}
    lists["categories"] = [{"id": 9, "name": "small"}, {"id": 4, "name": "large"}]
    Path("data/coco.json").write_text(json.dumps(lists))
    assert expected_metrics("m.onnx", scenes)["miou"] == 1
    classes = score("m.onnx --data data/coco.json")["classes"]
    assert [one["name"] for one in classes] == ["background", "large", "small"]
    assert classes[1]["f1"] > 0.995 and classes[2]["f1"] == 1
    burnish("train m.onnx --data data/coco.json --validate data/coco.json --classes auto --out tuned.onnx")
    annotations[3]["segmentation"] = []
    Path("data/coco.json").write_text(json.dumps(lists))
    rejects("eval tuned.onnx --data data/coco.json", "coco.json", "annotations[3]", "segmentation")


def test_layers_whose_signal_has_faded_are_rescaled(rng):
    """As in an export of torchvision's untrained MobileNet, where it fades to 1e-11."""
    steps = " ".join(f"a{i} = Conv<pads=[1,1,1,1]>(h{i}, w{i}, b{i}) h{i + 1} = Relu(a{i})" for i in range(3))
    weights = {f"w{i}": 1e-3 * filters(rng, 8, 8 if i else 3) for i in range(3)} | {"last": filters(rng, 3, 8, 1)}
    weights |= {f"b{i}": np.zeros(8, np.float32) for i in range(3)}
    graph = f"(float[N,3,H,W] x) => (float[N,3,H,W] out) {{ h0 = Identity(x) {steps} out = Conv(h3, last) }}"
    save_model("m.onnx", graph, weights)
    scenes = save_scenes(rng, count=3)
    assert "3 layers look untrained" in burnish("train m.onnx --data data --steps 0 --out tuned.onnx").stderr
    x = torch.tensor(np.float32([picture for picture, _ in scenes]) / 255).permute(0, 3, 1, 2)
    weights = {name: torch.tensor(weight) for name, weight in weights_of("tuned.onnx").items()}
    for i in range(3):
        x = functional.conv2d(x, weights[f"w{i}"], weights[f"b{i}"], padding=1)
        assert_allclose(x.mean((0, 2, 3)), 0, atol=1e-3)
        assert_allclose(x.var((2, 3), correction=0).mean(), 1, atol=1e-3)
        x = x.relu()


def test_bad_masks_are_named_before_the_first_step(rng):
    save_colour_matcher()
    scenes = save_scenes(rng, store=with_palette)
    train, mask = "train m.onnx --data data --out tuned.onnx", scenes[4][1]
    for bad, phrases in [
        (mask.T.copy(), ("24x32", "images/04.png", "32x24")),
        (np.where(mask == 1, 7, mask), ("the value 7", "--classes auto")),
        (with_palette(mask, (0, 2, 1)), ("palette", "RGB")),
    ]:
        save_picture("data/masks/04.png", bad)
        rejects(train, "masks/04.png", *phrases)
    Path("data/masks/04.png").write_bytes(Path("data/masks/04.png").read_bytes()[:-40])
    rejects(train, "masks/04.png", "cannot be read")
    save_picture("data/masks/04.jpg", 40 * mask)
    rejects(train, "masks/04.jpg", "masks/04.png", "remove one")
    Path("data/masks/04.png").unlink()
    rejects(train, "masks/04.jpg", "as PNG")

    save_scenes(rng, "two", classes=2, store=lambda mask: 255 * mask)
    rejects("train m.onnx --data two --out tuned.onnx", "2 classes", "has 3", "--classes auto")
    save_colour_matcher(2)
    save_picture("two/masks/01.png", scene(rng, 2)[1])
    rejects("train m.onnx --data two --out tuned.onnx", "masks/01.png", "in one way")


def test_a_model_that_gives_only_the_middle_is_refused(rng):
    save_scenes(rng)
    save_model(
        "m.onnx", "(float[N,3,24,32] x) => (float[N,3,20,28] y) { y = Conv(x, w) }", {"w": np.ones((3, 3, 5, 5), "f")}
    )
    rejects("eval m.onnx --data data", "[1,3,20,28]", "all of its pixels")


def test_pictures_replace_only_their_own_kind(rng):
    save_colour_matcher(4)
    scenes = save_scenes(rng, count=2)
    before = Path("data/masks/00.png").read_bytes()
    rejects("predict m.onnx --data data/images --out data/images", "own pictures")
    rejects("predict m.onnx --data data/images --out data/masks", "00.png", "did not write")
    assert Path("data/masks/00.png").read_bytes() == before
    save_picture("data/images/00.bmp", scenes[1][0])
    for _ in range(2):
        burnish("predict m.onnx --data data/images --out answers.jsonl --pictures drawn")
    names = [json.loads(line)["picture"] for line in Path("answers.jsonl").read_text().splitlines()]
    assert names == ["00_bmp.png", "00_png.png", "01.png"]
    assert_array_equal(read("drawn/00_bmp.png"), read("drawn/01.png"))
