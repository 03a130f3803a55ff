"""Tunes one YOLO11n with burnish and with Ultralytics, each with its own defaults, and compares mAP, time and memory.

The start is pre-trained here by Ultralytics, on scenes of other shapes. Both results run in ONNX Runtime, and
pycocotools scores them. What the peer made is kept in --work, and is not made again.
"""

import argparse
import contextlib
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scenes import SHAPES, copy_voc, labels_of, save_scenes
from torchvision.ops import batched_nms, box_convert

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BURNISH = ROOT / os.environ.get("BURNISH_BUILD_DIR", "build/release") / "bin/burnish"

# A child's peak memory starts at its parent's, so a small process stands between this one and it.
LAUNCHER = """import json, os, sys, time
start = time.perf_counter()
_, status, used = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds = time.perf_counter() - start
if status == 0:
    with open(sys.argv[1], "w") as file:
        json.dump({"seconds": seconds, "cpu": used.ru_utime + used.ru_stime, "bytes": used.ru_maxrss * 1024}, file)
sys.exit(status != 0)"""


def measure(name: str, command: list[str], arguments: argparse.Namespace) -> None:
    """Writes NAME.json, and the command's messages to NAME.log."""
    environment = os.environ | {"PYTHONPATH": str(arguments.packages), "OMP_NUM_THREADS": str(arguments.threads)}
    with open(f"{name}.log", "w") as log:
        launch = [sys.executable, "-c", LAUNCHER, f"{name}.json", *command]
        if subprocess.run(launch, stdout=log, stderr=log, env=environment).returncode != 0:
            raise SystemExit(f"{name} failed; see {Path(log.name).resolve()}")


def train_peer(name: str, start: str, data: str, arguments: argparse.Namespace, **options: float) -> str:
    """Gives the stem of its best weights, which it also exports."""
    stem = f"{name}/weights/best"
    if not Path(f"{stem}.onnx").exists():
        peer = [sys.executable, str(HERE / "ultralytics_peer.py")]
        options |= {"imgsz": arguments.size, "threads": arguments.threads}
        measure(
            name, [*peer, "train", start, os.path.abspath(f"{data}/data.yaml"), name, json.dumps(options)], arguments
        )
        measure("export", [*peer, "export", f"{stem}.pt", json.dumps({"imgsz": arguments.size})], arguments)
    return stem


def detections(session: onnxruntime.InferenceSession, image: Image.Image) -> list[dict[str, object]]:
    side = session.get_inputs()[0].shape[2]
    scale = side / max(image.size)
    width, height = round(image.width * scale), round(image.height * scale)
    left, top = (side - width) // 2, (side - height) // 2
    pixels = torch.tensor(np.array(image.convert("RGB"))).permute(2, 0, 1)[None].float()
    canvas = torch.full((1, 3, side, side), 114.0)
    canvas[..., top : top + height, left : left + width] = torch.nn.functional.interpolate(
        pixels, (height, width), mode="bilinear"
    ).round()
    rows = torch.tensor(session.run(None, {"images": canvas.numpy() / 255})[0][0].T)
    scores, labels = rows[:, 4:].max(1)
    boxes = box_convert(rows[:, :4], "cxcywh", "xyxy")
    kept = [i for i in batched_nms(boxes, scores, labels, 0.7)[:300] if scores[i] > 0.001]
    boxes = ((boxes - torch.tensor([left, top] * 2)) / scale).clamp(torch.zeros(4), torch.tensor(image.size * 2))
    sized = box_convert(boxes, "xyxy", "xywh")
    return [{"category_id": int(labels[i]), "score": float(scores[i]), "bbox": sized[i].tolist()} for i in kept]


def mean_average_precision(model: str, data: str) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    paths = sorted(Path(data, "images/val").iterdir())
    objects: list[dict[str, object]] = []
    found = []
    for number, path in enumerate(paths):
        image = Image.open(path)
        found += [{"image_id": number, **one} for one in detections(session, image)]
        for label, *shares in np.loadtxt(labels_of(path), ndmin=2).reshape(-1, 5):
            x, y, width, height = np.array(shares) * (image.size * 2)
            box = {"bbox": [x - width / 2, y - height / 2, width, height], "area": width * height, "iscrowd": 0}
            objects.append({"id": len(objects) + 1, "image_id": number, "category_id": int(label), **box})
    if not found:
        return 0
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        categories = [{"id": label} for label in {one["category_id"] for one in objects}]
        truth.dataset = {
            "images": [{"id": i} for i in range(len(paths))],
            "annotations": objects,
            "categories": categories,
        }
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(found), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return float(evaluation.stats[0])


def print_row(data: str, side: str, name: str, model: str) -> None:
    used = json.loads(Path(f"{name}.json").read_text())
    figures = f"{used['seconds']:.0f} s | {used['cpu']:.0f} s | {used['bytes'] / 1e6:.0f} MB"
    print(f"| {data} | {side} | {mean_average_precision(model, data):.3f} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--packages", type=Path, default=ROOT / ".env/ultralytics", help="where Ultralytics is")
    parser.add_argument("--work", type=Path, default=ROOT / "build/detection")
    parser.add_argument("--voc", type=Path, help="a VOC folder to compare on too")
    parser.add_argument("--size", type=int, default=128)
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    arguments.packages = arguments.packages.resolve()
    voc = arguments.voc and arguments.voc.resolve()
    work = arguments.work / f"{arguments.size}-pixels-{arguments.threads}-threads"
    work.mkdir(parents=True, exist_ok=True)
    os.chdir(work)

    save_scenes(Path("first"), list(SHAPES)[:5], arguments.size, 1000, 16)
    start = train_peer(
        "start", "yolo11n.yaml", "first", arguments, epochs=5, batch=8, nbs=8, warmup_epochs=0.5, close_mosaic=1
    )
    save_scenes(Path("scenes"), list(SHAPES)[5:], arguments.size, 160, 100)
    if voc:
        copy_voc(voc, Path(voc.name))
    print("| Data | | mAP | Time | CPU time | Peak memory |\n|---|---|---|---|---|---|")
    for data in ["scenes", *([voc.name] if voc else [])]:
        name = f"{data}-{arguments.epochs}"
        best = train_peer(f"{name}-peer", f"{start}.pt", data, arguments, epochs=arguments.epochs)
        print_row(data, "Ultralytics", f"{name}-peer", f"{best}.onnx")
        options = f"--classes auto --epochs {arguments.epochs} --threads {arguments.threads} --out {name}.onnx"
        measure(
            name, [str(BURNISH), "train", f"{start}.onnx", "--data", f"{data}/data.yaml", *options.split()], arguments
        )
        print_row(data, "burnish", name, f"{name}.onnx")


if __name__ == "__main__":
    main()
