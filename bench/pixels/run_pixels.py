"""Runs the training commands of docs/pixels.md as they are written there, and scores the files in ONNX Runtime."""

import argparse
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]


def commands() -> dict[str, list[str]]:
    lines = re.findall(r"^burnish (train (\w+)\.onnx .*)$", (ROOT / "docs/pixels.md").read_text(), re.MULTILINE)
    return {model: shlex.split(line) for line, model in lines}


def outputs(model: Path, images: list[Path]) -> list[np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    pictures = (np.array(Image.open(image), np.float32).transpose(2, 0, 1)[None] / 255 for image in images)
    return [session.run(None, {"image": picture})[0][0].transpose(1, 2, 0) for picture in pictures]


def scored(model: Path, data: Path) -> str:
    are_masks = (data / "masks").exists()
    images = sorted((data / ("images" if are_masks else "inputs")).iterdir())
    truth = np.array([Image.open(data / ("masks" if are_masks else "targets") / image.name) for image in images])
    found = np.array(outputs(model, images))
    if not are_masks:
        errors = np.mean((np.round(255 * np.clip(found, 0, 1)) - truth) ** 2, (1, 2, 3))
        return f"psnr {np.mean(10 * np.log10(255**2 / errors)):.2f}"
    pairs = [(found.argmax(3) == label, truth == label) for label in np.unique(truth)]
    return f"miou {np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs]):.4f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(commands()), help=", ".join(commands()))
    parser.add_argument("--folder", type=Path, default=ROOT / "build/pixels")
    arguments = parser.parse_args()
    for model in arguments.models:
        if not (arguments.folder / f"{model}.onnx").exists():
            import pixel_materials

            pixel_materials.prepare(arguments.folder, model)
        command = commands()[model]
        subprocess.run([ROOT / "build/release/bin/burnish", *command], cwd=arguments.folder, check=True)
        data, tuned = (arguments.folder / command[command.index(option) + 1] for option in ("--data", "--out"))
        before, after = (scored(file, data / "val") for file in (arguments.folder / f"{model}.onnx", tuned))
        print(f"{model}, in ONNX Runtime: {before} before, {after} after", flush=True)


if __name__ == "__main__":
    main()
