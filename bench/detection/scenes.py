"""Data for detectors in YOLO's layout: generated scenes of shapes, or a copy of a VOC folder."""

import json
import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image, ImageDraw

# A shape's corners lie on these radii in turn, at even angles.
SHAPES = {
    "disc": [1.0] * 24,
    "triangle": [1.0] * 3,
    "square": [1.0] * 4,
    "star": [1.0, 0.4] * 5,
    "cross": [1.0, 1.0, 0.35] * 4,
    "pentagon": [1.0] * 5,
    "gear": [1.0, 1.0, 0.7, 0.7] * 7,
    "trefoil": [1.0, 1.0, 1.0, 0.3] * 3,
}
Objects = list[tuple[int, float, float, float, float]]  # each a class and its corners


def scene(rng: np.random.Generator, names: list[str], side: int) -> tuple[Image.Image, Objects]:
    size = (side, side * 3 // 4) if rng.random() < 0.5 else (side * 3 // 4, side)
    image = Image.fromarray(rng.integers(60, 160, (4, 4, 3), np.uint8)).resize(size, Image.Resampling.BICUBIC)
    objects: Objects = []
    placed: list[np.ndarray] = []
    for _ in range(rng.integers(3, 9)):
        radius = side * rng.uniform(0.07, 0.2)
        centre = np.array([rng.uniform(radius, length - radius) for length in size])
        if any(math.dist(centre, other[:2]) < 0.8 * (radius + other[2]) for other in placed):
            continue
        placed.append(np.array([*centre, radius]))
        label = int(rng.integers(len(names)))
        radii = radius * np.array(SHAPES[names[label]])
        angles = rng.uniform(0, 2 * math.pi) + np.linspace(0, 2 * math.pi, len(radii), endpoint=False)
        points = centre + radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1)
        colour = rng.permutation([rng.integers(200, 256), rng.integers(0, 40), rng.integers(0, 256)])
        ImageDraw.Draw(image).polygon(points.flatten().tolist(), tuple(colour.tolist()))
        objects.append((label, *points.min(0).tolist(), *points.max(0).tolist()))
    return image, objects


def save_labels(image: Path, objects: Objects) -> None:
    width, height = Image.open(image).size
    rows = [
        f"{label} {(x0 + x1) / 2 / width} {(y0 + y1) / 2 / height} {(x1 - x0) / width} {(y1 - y0) / height}\n"
        for label, x0, y0, x1, y1 in objects
        if x1 > x0 and y1 > y0
    ]
    labels_of(image).write_text("".join(rows))


def labels_of(image: Path) -> Path:
    return image.parents[2] / "labels" / image.parent.name / f"{image.stem}.txt"


def start_folder(folder: Path, names: list[str]) -> None:
    for part in ("images/train", "images/val", "labels/train", "labels/val"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    (folder / "data.yaml").write_text(f"train: images/train\nval: images/val\nnames: {json.dumps(names)}\n")


def save_scenes(folder: Path, names: list[str], side: int, train: int, val: int) -> None:
    start_folder(folder, names)
    rng = np.random.default_rng(len(names))
    for split, count in (("train", train), ("val", val)):
        for number in range(count):
            image, objects = scene(rng, names, side)
            path = folder / "images" / split / f"{number}.jpg"
            image.save(path, quality=92)
            save_labels(path, objects)


def copy_voc(source: Path, folder: Path) -> None:
    files = {path.stem: ElementTree.parse(path).findall("object") for path in (source / "Annotations").glob("*.xml")}
    names = sorted({one.findtext("name", "") for objects in files.values() for one in objects})
    start_folder(folder, names)

    def described(one: ElementTree.Element) -> tuple[int, float, float, float, float]:
        x0, y0, x1, y1 = (float(one.findtext(f"bndbox/{side}", "")) for side in ("xmin", "ymin", "xmax", "ymax"))
        return names.index(one.findtext("name", "")), x0, y0, x1, y1

    for split in ("train", "val"):
        for stem in (source / "ImageSets/Main" / f"{split}.txt").read_text().split():
            path = folder / "images" / split / f"{stem}.jpg"
            path.write_bytes((source / "JPEGImages" / path.name).read_bytes())
            save_labels(path, [described(one) for one in files[stem]])
