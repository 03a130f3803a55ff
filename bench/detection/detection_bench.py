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

import onnx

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


def burnish_train(model: str, data: str, epochs: int, out: str, arguments: argparse.Namespace) -> list[str]:
    options = f"--data {data} --classes auto --epochs {epochs} --threads {arguments.threads} --out {out}"
    return [str(BURNISH), "train", model, *options.split()]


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


def save_free_model(side: int) -> None:
    """A detector that costs next to nothing, so that training it is all reading and augmenting."""
    cells = np.mgrid[: side // 32, : side // 32][::-1].reshape(2, -1) + 0.5
    graph = f"""<ir_version: 9, opset_import: ["": 18]> free (float[N,3,{side},{side}] images) => (float[N,7,A] rows) {{
        a = Conv<strides=[32,32]>(images, sides) b = Conv<strides=[32,32]>(images, classes) c = Reshape(a, shape)
        d = Reshape(b, shape) e = Mul(c, steps) f = Add(centres, e) g = Sigmoid(d) rows = Concat<axis=1>(f, g) }}"""
    model = onnx.parser.parse_model(graph)
    weights = {"sides": np.full((4, 3, 1, 1), 0.3), "classes": np.full((3, 3, 1, 1), -1.0)}
    weights |= {"steps": 32.0 * np.array([[-1], [-1], [1], [1]]), "centres": 32 * np.tile(cells, (2, 1))}
    arrays: dict[str, np.ndarray] = {name: array.astype(np.float32) for name, array in weights.items()}
    arrays["shape"] = np.array([0, -1, cells.shape[1]])
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in arrays.items())
    onnx.save(model, "free.onnx")


def print_cost_of_data(data: str, name: str, arguments: argparse.Namespace) -> None:
    usual = Path(data, "data.yaml").read_text()
    Path(data, "tenfold.yaml").write_text(usual.replace("images/train", str(["images/train"] * 10)))
    used = []
    for file, epochs in (("data", arguments.epochs), ("tenfold", 2)):
        measure("free", burnish_train("free.onnx", f"{data}/{file}.yaml", epochs, os.devnull, arguments), arguments)
        used.append(json.loads(Path("free.json").read_text()))
    share = used[0]["cpu"] / json.loads(Path(f"{name}.json").read_text())["cpu"]
    memory = f"{used[0]['bytes'] / 1e6:.0f} MB, and {used[1]['bytes'] / 1e6:.0f} MB with ten times the images"
    print(f"| {data} | the data alone | | | {share:.0%} of burnish's | {memory} |", flush=True)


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
    save_free_model(arguments.size)
    if voc:
        copy_voc(voc, Path(voc.name))
    print("| Data | | mAP | Time | CPU time | Peak memory |\n|---|---|---|---|---|---|")
    for data in ["scenes", *([voc.name] if voc else [])]:
        name = f"{data}-{arguments.epochs}"
        best = train_peer(f"{name}-peer", f"{start}.pt", data, arguments, epochs=arguments.epochs)
        print_row(data, "Ultralytics", f"{name}-peer", f"{best}.onnx")
        command = burnish_train(f"{start}.onnx", f"{data}/data.yaml", arguments.epochs, f"{name}.onnx", arguments)
        measure(name, command, arguments)
        print_row(data, "burnish", name, f"{name}.onnx")
        print_cost_of_data(data, name, arguments)


if __name__ == "__main__":
    main()
