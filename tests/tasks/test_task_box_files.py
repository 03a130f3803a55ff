"""Boxes as labelling tools write them. Each form must score as the clean one does, or be refused by file and line."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from cli_support import burnish, rejects
from detect_support import (
    NAMES,
    Yolov8,
    as_coco,
    export,
    metadata_of,
    save_coco,
    save_images,
    save_voc,
    save_yolo,
    scenes,
    voc_text,
    write,
)
from PIL import Image
from task_support import answers, score

pytestmark = pytest.mark.filterwarnings("ignore")
LABELS = Path("yolo/val/labels/000.txt")
XML = Path("voc/Annotations/000.xml")


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("detector") / "m.onnx"
    export(Yolov8(), path)
    return path


@pytest.fixture
def data(exported):
    shutil.copy(exported, "m.onnx")
    made = scenes(np.random.default_rng(3), 4)
    made[3][1].extend((name, 2 + 9 * i, 3, 12 + 9 * i, 20) for i, name in enumerate(NAMES))  # so that each class occurs
    return made


def loss(path):
    return score(f"m.onnx --data {path}")["loss"]


def as_clean(data):
    return pytest.approx(loss(save_yolo(folder="clean", val=data)), rel=1e-5)


def edit(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new, 1))


def test_the_formats_agree(data):
    clean = as_clean(data)
    assert loss(save_coco(data)) == clean and loss(save_voc(data)) == clean
    assert loss(save_yolo(NAMES[::-1], val=data)) == clean
    assert loss("yolo") == clean and loss("clean/val") == clean
    shutil.copytree("voc/Annotations", "voc/JPEGImages", dirs_exist_ok=True)
    assert loss("voc/JPEGImages") == clean
    data[0][1].pop()
    assert loss(save_voc(data)) != clean


@pytest.mark.parametrize(
    "text",
    [
        "train: ../train/images\nval: ../val/images\nnc: 3\nnames: ['red', 'green', 'blue']\nroboflow: {version: 1}",
        "path: /on/another/machine\nval: val/images\ntest:\nnames:\n  2: blue\n  0: red\n  1: green  # a comment",
        "\ufeffpath: val\r\nval: [.\\images]\r\nnc: 3\r\n",
        "val: val/list.txt\nnames: [RED, Green, blue]",
    ],
)
def test_data_yaml_is_read_from_its_own_folder(data, text):
    save_yolo(val=data)
    save_images("val/images", data[:1])  # beside the working folder, and not meant
    shutil.copytree("yolo", "sets/yolo")
    write("sets/yolo/val/list.txt", "".join(f"./images/{number:03}.png\n" for number in range(4)))
    write("sets/yolo/data.yaml", text)
    assert loss("sets/yolo/data.yaml") == as_clean(data)


def test_each_yolo_row_is_judged_alone(data):
    data[0][1][:] = [("red", 9, 12, 27, 36), ("blue", 18, 0, 36, 24), ("green", 0, 24, 18, 48)]
    save_yolo(val=data)
    rows = ["0.0\t0,5 0.5  0.5 0.5", "", "2 0.5 0.25 0.75 0 1.002 0.25 0.75 0.5", "1 2.5e-1 0.75 0.5 0.5 "]
    LABELS.write_bytes("\r\n".join(rows).encode("utf-16"))
    assert loss("yolo") == as_clean(data)


@pytest.mark.parametrize(
    ("row", "phrase"),
    [
        ("0 18 24 10 12", "not pixels"),
        ("0 0.5 0.5 0.2", "it has 4 numbers"),
        ("0 0.5 0.5 0.2 0.2 0.9", "it has 6 numbers"),
        ("red 0.5 0.5 0.2 0.2", '"red" is not a number'),
        ("0 nan 0.5 0.2 0.2", "is not a number"),
        ("3 0.5 0.5 0.2 0.2", "there is no class 3"),
        ("-1 0.5 0.5 0.2 0.2", "there is no class -1"),
        ("0 0.5 0.5 -0.01 0.2", "negative width"),
    ],
)
def test_a_bad_row_is_named_before_the_first_step(data, row, phrase):
    save_yolo(train=data, val=data)
    LABELS.write_text(f"0 0.5 0.5 0.2 0.2\n{row}\n")
    rejects("train m.onnx --data yolo/data.yaml --out tuned.onnx", f"{LABELS}: line 2", phrase)


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ("val: val/images\nnames: [red, green", ["line", "not valid YAML"]),
        ("val: pictures\n", ["line 1", "yolo/pictures"]),
        ("val: val/images\nnc: 2\nnames: [red, green, blue]", ["line 2", "nc is 2"]),
        ("val: val/images\nnames: {1: red, 2: green, 3: blue}", ["line 2", "from 0 to 2"]),
        ("val: val/images\nnames: [[red]]", ["line 2", "a name or a path"]),
        ("names: [red]", ["it names no images"]),
        ("", ["it is no data.yaml"]),
    ],
)
def test_a_bad_data_yaml_is_named(data, text, phrases):
    write(save_yolo(val=data), text)
    rejects("eval m.onnx --data yolo/data.yaml", "yolo/data.yaml", *phrases)


def test_each_split_counts_its_labelled_empty_and_missing_images(data):
    save_yolo(train=data, val=data)
    Path("yolo/train/labels/001.txt").write_text("")
    LABELS.unlink()
    said = burnish("train m.onnx --data yolo/data.yaml --steps 1 --out tuned.onnx").stderr
    assert re.search(r"\(train\): 4 images .* 3 labelled, 1 empty and 0 missing", said)
    assert re.search(r"\(val\): 4 images .* 3 labelled, 0 empty and 1 missing .*000.png", said)
    shutil.move("yolo/val/labels", "yolo/val/label")
    rejects("train m.onnx --data yolo/data.yaml --out other.onnx", "(val): none of its 4 images has a box")
    assert len(answers("m.onnx --data yolo/data.yaml")) == 4


def test_splits_are_chosen(data):
    save_voc(data)
    for split, stems in {"train": "000\n001\n", "val": "002\n", "test": "003.png\r\n\r\n"}.items():
        write(f"voc/ImageSets/Main/{split}.txt", stems)
    assert [answer["file"] for answer in answers("m.onnx --data voc")] == ["JPEGImages/002.png"]
    assert loss("voc --split test") == as_clean(data[3:])
    write("voc/ImageSets/Main/val.txt", "002\n009\n")
    rejects("eval m.onnx --data voc", "val.txt: line 2", '"009"')


def test_coco_categories_go_by_name_in_every_split(data):
    for split, ids in {
        "train2017": {"blue": 0, "red": 5, "green": 9},
        "val2017": {"red": 1, "green": 2, "blue": 4},
    }.items():
        save_images(f"coco/{split}", data)
        write(f"coco/annotations/instances_{split}.json", json.dumps(as_coco(data, ids)))
    assert loss("coco") == loss("coco/annotations/instances_train2017.json") == as_clean(data)
    burnish("train m.onnx --data coco --classes auto --steps 0 --out m.onnx")
    assert json.loads(metadata_of("m.onnx")["class_names"]) == ["blue", "red", "green"]
    assert loss("coco") == as_clean(data)


def test_roboflows_supercategory_is_no_class(data):
    contents = as_coco(data)
    categories = [category | {"supercategory": "things"} for category in contents["categories"]]
    contents["categories"] = [{"id": 0, "name": "things", "supercategory": "none"}, *categories]
    for split in ("train", "valid"):
        save_coco(data, contents, f"export/{split}/_annotations.coco.json")
    assert "now has 3" in burnish("train m.onnx --data export --classes auto --steps 1 --out tuned.onnx").stderr


@pytest.mark.parametrize(
    ("key", "change", "phrase"),
    [
        ("annotations", {"bbox": [1, 2, 3]}, "four numbers"),
        ("annotations", {"bbox": [100, 2, 30, 4]}, "outside its image of"),
        ("annotations", {"category_id": 8}, "no category has"),
        ("annotations", {"image_id": "x"}, "no image has"),
        ("images", {"width": 96, "height": 64}, "it says 96x64"),
        ("images", {"file_name": "gone.png"}, "there is no image"),
        ("images", {"id": 0}, "the same id"),
    ],
)
def test_a_bad_coco_entry_is_named(data, key, change, phrase):
    contents = as_coco(data)
    contents[key][1] = {"marker": 1} | contents[key][1] | change
    lines = Path(save_coco(data, contents)).read_text().splitlines()
    line = next(number for number, text in enumerate(lines) if "marker" in text)
    rejects("eval m.onnx --data coco/labels.json", f"labels.json: line {line}, {key}[1]", phrase)


def test_a_cut_coco_file_is_named(data):
    path = Path(save_coco(data))
    path.write_text(path.read_text()[:-40])
    rejects(f"eval m.onnx --data {path}", "labels.json: line", "not valid JSON")


def test_voc_takes_only_an_objects_own_box_and_the_images_size(data):
    save_voc(data)
    part = "<part><name>foot</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part>"
    XML.write_text(voc_text((0, 0), [*data[0][1], ("red", 7, 7, 7, 20)]).replace("<object>", f"<object>{part}"))
    edit("voc/Annotations/001.xml", "<width>48", "<width>480")
    result = burnish("eval m.onnx --data voc --json")
    assert json.loads(result.stdout)["loss"] == as_clean(data)
    assert "no area: 1, the first at voc/Annotations/000.xml: line" in result.stderr and "<size>" in result.stderr


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ("</bndbox>", "</box>", "not valid XML"),
        ("<xmin>", "<xmin>left", "needs a number in <xmin>"),
        ("<ymax>", "<ymax>900", "outside its image"),
        ("<name>", "<name>dark ", "none of the model's"),
    ],
)
def test_a_bad_voc_file_is_named(data, old, new, phrase):
    save_voc(data)
    edit(XML, old, new)
    rejects("eval m.onnx --data voc", f"{XML}: line 3", phrase)


@pytest.mark.parametrize("drawn_upright", [True, False])
def test_boxes_belong_to_the_upright_photo(data, drawn_upright):
    image, objects = data[0]
    stored, exif = image.transpose(Image.Transpose.ROTATE_90), Image.Exif()
    exif[0x0112] = 6
    turned = [(name, y0, image.width - x1, y1, image.width - x0) for name, x0, y0, x1, y1 in objects]
    labelled = data if drawn_upright else [(stored, turned), *data[1:]]
    paths = save_coco(labelled), save_voc(labelled)
    for folder in ("coco", "voc/JPEGImages"):
        stored.save(f"{folder}/000.png", exif=exif)
    assert [loss(path) for path in paths] == [as_clean(data)] * 2


def test_a_damaged_image_is_named_before_the_first_step(data):
    save_yolo(train=data)
    path = Path("yolo/train/images/003.png")
    path.write_bytes(path.read_bytes()[:200])
    rejects("train m.onnx --data yolo --out tuned.onnx", "003.png")


def test_bccd_has_its_published_counts(data):
    folder = Path(__file__).resolve().parents[3] / "shared/data/bccd"
    if not folder.exists():
        pytest.skip("the blood smears are not here")
    said = burnish(f"train m.onnx --data {folder} --classes 3 --steps 0 --out tuned.onnx").stderr
    assert "205 images" in said and "87 images" in said
    assert [one["name"] for one in score(f"tuned.onnx --data {folder}")["classes"]] == ["Platelets", "RBC", "WBC"]
