"""Each family of detectors: its boxes, its loss, its score and new classes."""

import ast
import json
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from cli_support import burnish, read_log, rejects, weights_of, worst_samples
from detect_support import (
    NAMES,
    SIDE,
    PicoDet,
    Pyramid,
    Yolov5,
    Yolov8,
    Yolox,
    as_coco,
    chosen,
    coco_scores,
    export,
    letterboxed,
    metadata_of,
    run,
    save_coco,
    save_images,
    save_yolo,
    scenes,
)
from PIL import Image
from task_support import answers, score
from torchvision.ops import complete_box_iou

import onnx

pytestmark = pytest.mark.filterwarnings("ignore")
FREE = {"dynamic_axes": {"images": {0: "batch", 2: "height", 3: "width"}}}
FAMILIES = {
    "plain": (Yolov8, {}),
    "split": (lambda classes: Yolov8(classes, "split"), {"opset_version": 11}),
    "free": (Yolov8, FREE),
    "nms": (lambda classes: Yolov8(classes, "nms"), {}),
    "top": (lambda classes: Yolov8(classes, "top", bins=1), {}),
    "yolov5": (Yolov5, {"opset_version": 12}),
    "yolox": (Yolox, {}),
    "picodet": (PicoDet, {}),
}


@pytest.fixture
def rng():
    torch.manual_seed(0)
    return np.random.default_rng(0)


def save_family(family, names=NAMES):
    make, options = FAMILIES[family]
    export(make(len(names)), names=names, **options)
    return "m.onnx --image-size 48"


def found_by_oracle(family, path, image):
    """Rows of corners in the picture, score and class, from ONNX Runtime's outputs."""
    pixels, margins = letterboxed(image)
    if family == "yolox":
        pixels, margins = 255 * pixels.roll((-int(margins[1]), -int(margins[0])), (2, 3)).flip(1), 0
    rows = run(path, pixels)[0][0]
    if family in ("yolov5", "yolox"):
        rows = chosen(rows[:, :4], rows[:, 4:5] * rows[:, 5:], 0.6 if family == "yolov5" else 0.65)
    elif family not in ("nms", "top"):
        rows = chosen(rows.T[:, :4], rows.T[:, 4:], 0.7)
    rows[:, :4] = (rows[:, :4] - margins).clamp(torch.zeros(4), torch.tensor(image.size * 2))
    return rows[(rows[:, 2] > rows[:, 0]) & (rows[:, 3] > rows[:, 1]) & (rows[:, 4] > 0.25)]


def rows_in(answer, names=NAMES):
    return np.array([[*one["box"], one["score"], names.index(one["class"])] for one in answer["boxes"]]).reshape(-1, 6)


def assert_same_rows(given, expected):
    """In any order, since scores may be nearly equal."""
    assert len(given) == len(expected)
    assert all(np.abs(given - np.array(row)).max(1).min() < 2e-3 for row in expected)


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "picodet"])
def test_boxes_are_onnx_runtimes_in_wide_and_tall_pictures(rng, family):
    data = scenes(rng, 2)
    save_images("photos", data)
    for (image, _), answer in zip(data, answers(f"{save_family(family)} --data photos"), strict=True):
        expected = found_by_oracle(family, "m.onnx", image)
        assert len(expected) > 5
        assert_same_rows(rows_in(answer)[: len(expected) if family == "top" else None], expected)


def test_boxes_are_in_the_files_own_pixels(rng):
    save_family("plain")
    save_images("small", scenes(np.random.default_rng(1), 2))
    save_images("large", scenes(np.random.default_rng(1), 2, scale=3))
    for small, large in zip(answers("m.onnx --data small"), answers("m.onnx --data large"), strict=True):
        assert_same_rows(rows_in(large), rows_in(small) * [3, 3, 3, 3, 1, 1])


def task_aligned_loss(model, data, cells_for_object):
    total = weight = 0
    for image, objects in data:
        pixels, margins = letterboxed(image)
        corners, sides, logits, centres, strides = model.parts(pixels)
        boxes, logits = corners[0].T, logits[0].T
        truth = torch.tensor([box for _, *box in objects], dtype=torch.float32) + margins
        labels = torch.tensor([NAMES.index(name) for name, *_ in objects])
        places = centres * strides
        is_inside = ((places > truth[:, None, :2]) & (places < truth[:, None, 2:])).all(2)
        overlaps = complete_box_iou(truth, boxes)
        fit = overlaps.detach().clamp(min=0) * is_inside
        alignment = logits.detach().sigmoid().T[labels] ** 0.5 * fit**6
        claims = torch.zeros_like(fit).scatter(1, alignment.topk(cells_for_object).indices, 1) * fit
        owners = claims.argmax(0)
        owned = F.one_hot(owners, len(truth)).T * (claims > 0)
        best = (fit * owned).amax(1, keepdim=True) / (alignment * owned).amax(1, keepdim=True).clamp(min=1e-30)
        quality = (alignment * owned * best).sum(0)
        wanted = F.one_hot(labels[owners], 3) * quality[:, None]
        total += 0.5 * F.binary_cross_entropy_with_logits(logits, wanted, reduction="sum")
        total += 7.5 * (quality * (1 - overlaps.gather(0, owners[None])[0])).sum()
        weight += quality.sum()
        if model.bins > 1:
            lengths = torch.cat([places - truth[owners, :2], truth[owners, 2:] - places], 1) / strides
            lengths = lengths.clamp(0, model.bins - 1.01)
            bins, below = sides[0].T.reshape(-1, 4, model.bins).transpose(1, 2), lengths.long()
            lower, upper = (F.cross_entropy(bins, below + step, reduction="none") for step in (0, 1))
            total += 1.5 * (quality * (lower * (below + 1 - lengths) + upper * (lengths - below)).mean(1)).sum()
    return total / max(weight, 1)


@pytest.mark.parametrize(("ending", "bins", "cells"), [("plain", 6, 10), ("top", 1, 1)])
def test_a_step_is_pytorchs_and_leaves_the_tail_alone(rng, ending, bins, cells):
    model, data = export(Yolov8(3, ending, bins)), scenes(rng, 6)
    loss = task_aligned_loss(model, data, cells)
    loss.backward()
    plain = "--no-augment --optimizer sgd --lr 0.01 --clip 0 --weight-decay 0 --ema 0 --steps 1 --log log.jsonl"
    burnish(f"train m.onnx --data {save_yolo(train=data)} {plain} --out tuned.onnx")
    assert read_log()[0]["loss"] == pytest.approx(loss.item(), rel=1e-4)
    before, after = weights_of("m.onnx"), weights_of("tuned.onnx")
    learning = {name: weight for name, weight in model.named_parameters() if name != "mean.weight"}
    for name, weight in learning.items():
        np.testing.assert_allclose((before[name] - after[name]) / 0.01, weight.grad, rtol=2e-3, atol=2e-3)
    assert all(np.array_equal(before[name], after[name]) for name in before.keys() - learning.keys())
    assert onnx.load("tuned.onnx").graph.node == onnx.load("m.onnx").graph.node


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_learns_new_classes(rng, family):
    model, names = save_family(family, ["a", "b", "c", "d"]), NAMES[:2]
    train, val = scenes(rng, 48, names), scenes(rng, 8, names)
    data = save_yolo(names, train=train, val=val)
    burnish(f"train {model} --data {data} --classes 2 --epochs 50 --lr 0.01 --threads 1 --out tuned.onnx")
    assert score(f"tuned.onnx --data {data}")["metrics"]["map50"] > 0.7
    onnx.checker.check_model("tuned.onnx", full_check=True)
    assert ast.literal_eval(metadata_of("tuned.onnx")["names"]) == dict(enumerate(names))
    assert metadata_of("tuned.onnx")["license"] == "ours"
    if family == "picodet":
        assert [output.shape[2] for output in run("tuned.onnx", torch.rand(1, 3, SIDE, SIDE))] == [2, 2, 24, 24]
        return
    for (image, _), answer in zip(val, answers(f"tuned.onnx --data {data}"), strict=True):
        assert_same_rows(rows_in(answer), found_by_oracle(family, "tuned.onnx", image))


@pytest.mark.parametrize("family", ["split", "nms", "top", "yolov5"])
@pytest.mark.parametrize(("old", "new"), [(4, 6), (1, 3), (24, 1)])
def test_a_number_of_classes_may_equal_another_length(rng, family, old, new):
    model = save_family(family, [f"old {number}" for number in range(old)])
    names = ["red", *(f"new {number}" for number in range(new - 1))]
    data = save_yolo(names, train=scenes(rng, 2, ["red"]))
    burnish(f"train {model} --data {data} --classes auto --steps 0 --out new.onnx")
    onnx.checker.check_model("new.onnx", full_check=True)
    shape = run("new.onnx", torch.rand(1, 3, SIDE, SIDE))[0].shape
    assert {"split": shape[1] - 4, "yolov5": shape[2] - 5}.get(family, new) == new


def test_known_classes_keep_their_scores(rng):
    save_family("plain")
    names = ["white", "blue", "red"]
    data = save_yolo(names, train=scenes(rng, 12, names))
    rejects(f"train m.onnx --data {data} --out new.onnx", ".txt: line", '"white"', "--classes auto")
    rejects(f"train m.onnx --data {data} --classes 5 --out new.onnx", "it has 3 classes", "--classes 3")
    assert "2 keep their weights" in burnish(f"train m.onnx --data {data} --classes 3 --steps 0 --out new.onnx").stderr
    pixels = torch.rand(1, 3, SIDE, SIDE)
    old, new = run("m.onnx", pixels)[0], run("new.onnx", pixels)[0]
    torch.testing.assert_close(new[:, [0, 1, 2, 3, 5, 6]], old[:, [0, 1, 2, 3, 6, 4]])
    assert new[:, 4].max() < 0.001


def test_picodet_keeps_its_names_where_its_tools_read_them(rng):
    export(PicoDet(2), names=["text", "red"], key="character")
    result = burnish(f"train m.onnx --data {save_yolo(train=scenes(rng, 4))} --classes 3 --steps 1 --out new.onnx")
    assert "1 keep their weights" in result.stderr and "stretched to 48x48, with BGR pixels" in result.stderr
    assert metadata_of("new.onnx")["character"].splitlines() == NAMES


@pytest.mark.parametrize("seed", range(3))
def test_map_is_pycocotools(seed):
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    save_family("top" if seed == 0 else "plain")
    data = scenes(rng, 10)
    save_images("photos", data)
    found = answers("m.onnx --data photos --min-score 0.001")
    # Objects near some of the boxes give every overlap its share of hits. One class has the id 0, and one no object.
    for (image, objects), answer in zip(data, found, strict=True):
        for one in rng.choice(answer["boxes"][:60], 12):
            x0, y0, x1, y1 = np.clip(one["box"] + rng.normal(0, 0.8, 4), 0, image.size * 2).tolist()
            objects += [(one["class"], x0, y0, x1, y1)] if x1 > x0 and y1 > y0 else []
        objects[:] = [one for one in objects if one[0] != NAMES[seed] or seed == 0]
    contents = as_coco(data, {"blue": 7, "red": 0, "green": 90})
    for annotation in contents["annotations"][::7]:
        annotation["iscrowd"] = 1
    expected, expected_50, by_class = coco_scores(contents, found)
    assert expected > 0.01
    for batch_size in (3, 32):
        result = score(f"m.onnx --data {save_coco(data, contents)} --batch-size {batch_size}")
        assert result["metrics"] == pytest.approx({"map": expected, "map50": expected_50}, abs=1e-4)
        present = {name: value for name, value in by_class.items() if value >= 0}
        assert {one["name"]: one["ap"] for one in result["classes"]} == pytest.approx(present, abs=1e-4)


class Unknown(Pyramid):
    def __init__(self):
        super().__init__(4, 3, 8)

    def forward(self, x):
        rows = torch.cat([torch.cat(level, 1).flatten(2) for level in self.raw(x)], 2)
        return torch.cat([rows[:, :4], rows[:, 4:7].sigmoid(), rows[:, 7:]], 1)


class InShares(Yolov8):
    def forward(self, x):
        rows = super().forward(x)
        return torch.cat([rows[:, :4] / SIDE, rows[:, 4:]], 1)


@pytest.mark.parametrize(("model", "seen"), [(Unknown, "6 last layers, [1,4,12,12]"), (InShares, "[1,7,180]")])
def test_an_unknown_head_is_refused_with_what_was_seen(rng, model, seen):
    export(model())
    data = save_yolo(train=scenes(rng, 2))
    rejects(f"train m.onnx --data {data} --classes 3 --out tuned.onnx", "does not end as a detector", seen)


def test_a_detector_is_never_a_classifier(rng):
    save_family("plain")
    save_images("photos/cats", scenes(rng, 2))
    save_images("photos/dogs", scenes(rng, 2))
    rejects("train m.onnx --data photos --out tuned.onnx", "it has no boxes", "data.yaml")
    rejects("train m.onnx --data photos --task classify --out tuned.onnx", "as a detector does")


def test_a_classifier_predicts_on_labelled_pictures_but_learns_no_boxes(rng):
    export(torch.nn.Sequential(torch.nn.Conv2d(3, 3, SIDE), torch.nn.Flatten()))
    data = save_yolo(train=scenes(rng, 2), val=scenes(rng, 3))
    assert [answer["class"] in NAMES for answer in answers(f"m.onnx --data {data}")] == [True] * 3
    rejects(f"train m.onnx --data {data} --out tuned.onnx", "does not end as a detector", "one last layer")


@pytest.mark.parametrize("mode", ["RGB", "L", "I;16"])
def test_kept_pictures_score_as_decoded_ones_do(rng, mode):
    save_family("plain")
    grey = [(image.convert("L"), objects) for image, objects in scenes(rng, 4, scale=2)]
    deep = [(Image.fromarray(np.array(image).astype(np.uint16) * 250), objects) for image, objects in grey]
    data = {"RGB": scenes(rng, 4, scale=2), "L": grey, "I;16": deep}[mode]
    save_yolo(train=data, val=data)
    losses("")
    assert [entry["validation"]["loss"] for entry in read_log()] == pytest.approx(
        [score("m.onnx --data yolo")["loss"]] * 3, rel=1e-5
    )


def test_options_that_a_detector_cannot_follow_are_refused(rng):
    save_family("free")
    train = f"train m.onnx --data {save_yolo(train=scenes(rng, 2))} --out tuned.onnx"
    rejects(train, "--image-size")
    rejects(f"{train} --image-size 50", "a multiple of 8", "--image-size 56")
    rejects(f"{train} --image-size 48 --resize 64", "the whole picture")
    rejects(f"{train} --image-size 48 --label-smoothing 0.1", "its family's own loss")
    rejects(f"{train} --no-augment --augment flip", "--augment")
    rejects("predict m.onnx --data yolo/train/images --image-size 48 --min-score 25", "from 0 to 1")


def losses(options):
    burnish(f"train m.onnx --data yolo --epochs 3 --lr 0 --log log.jsonl --out tuned.onnx {options}")
    return [entry["loss"] for entry in read_log()]


def test_augmentation_follows_the_seed_and_can_be_turned_off(rng):
    save_family("plain")
    save_yolo(train=scenes(rng, 8))
    usual = losses("--threads 1")
    assert losses("--threads 2") == pytest.approx(usual, rel=1e-5) and usual != losses("--seed 1")
    assert losses("--no-augment") == pytest.approx([score("m.onnx --data yolo --split train")["loss"]] * 3, rel=1e-5)
    calm = losses("--augment crop,colour,flip")
    assert calm[0] != pytest.approx(usual[0]) and calm[2] == pytest.approx(usual[2])


def test_left_and_right_are_not_mirrored(rng):
    save_family("plain")
    save_yolo(train=scenes(rng, 8))
    assert "give --augment mosaic,crop,colour" in burnish("train m.onnx --data yolo --steps 1 --out tuned.onnx").stderr
    Path("yolo/data.yaml").write_text("train: train/images\nnames: [turn_Left, turn_Right, stop]\n")
    assert losses("--classes 3") == losses("--classes 3 --augment mosaic,crop,colour")


def test_a_mosaic_takes_no_picture_that_is_held_out(rng):
    save_family("plain")
    data = scenes(rng, 8)
    save_yolo(train=data)
    usual = losses("--validate 0.25 --report report.html")
    held_out = [Path("yolo", sample["title"]) for sample in worst_samples()]
    assert len(held_out) == 2
    for path in held_out:
        Image.open(path).point(lambda level: 255 - level).save(path)
    assert losses("--validate 0.25") == usual


def test_backgrounds_alone_still_teach(rng):
    save_family("plain")
    data = scenes(rng, 2)
    save_yolo(train=[(data[0][0], []), data[1]])
    burnish("train m.onnx --data yolo --no-augment --no-shuffle --batch-size 1 --steps 1 --out tuned.onnx")
    assert (weights_of("tuned.onnx")["heads.0.1.bias"] < weights_of("m.onnx")["heads.0.1.bias"]).all()


def test_boxes_are_drawn_and_the_worst_pictures_shown(rng):
    save_family("plain")
    data = scenes(rng, 2, scale=8)
    path = save_coco(data)
    best = answers(f"m.onnx --data {path}")[0]["boxes"]
    least = (best[0]["score"] + best[1]["score"]) / 2
    lines = burnish(f"predict m.onnx --data {path} --min-score {least} --out drawn").stdout.splitlines()
    assert json.loads(lines[0])["boxes"] == best[:1]
    drawn, original = np.array(Image.open("drawn/000.png")), np.array(data[0][0])
    x0, y0, x1, y1 = map(round, best[0]["box"])
    changed = (drawn != original).any(2)
    assert changed[y1 - 1, x0:x1].all() and changed[y0:y1, x1 - 1].all() and changed.mean() < 0.02
    assert (drawn[changed] == 255).all(1).sum() > 50  # the caption's letters
    burnish(f"eval m.onnx --data {path} --report report.html")
    assert [sample.keys() >= {"truth", "prediction", "boxes"} for sample in worst_samples()] == [True, True]
