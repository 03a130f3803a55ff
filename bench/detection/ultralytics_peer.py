"""Runs Ultralytics in a process of its own: `train START DATA FOLDER OPTIONS`, or `export WEIGHTS OPTIONS`.

The options are JSON.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import matplotlib
import torch


def main(action: str, weights: str, *rest: str) -> None:
    options = json.loads(rest[-1])
    # It must reach no network, and install nothing. With no font of this name it would download one.
    os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": os.getcwd()}
    Path("Ultralytics").mkdir(exist_ok=True)
    shutil.copy(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), "Ultralytics/Arial.ttf")
    from ultralytics import YOLO, settings

    settings.update(sync=False, tensorboard=False)
    model = YOLO(weights)
    if action == "export":
        model.export(format="onnx", **options)
        return
    threads = options.pop("threads")
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(threads))
    model.train(data=rest[0], project=os.getcwd(), name=rest[1], exist_ok=True, device="cpu", plots=False, **options)


if __name__ == "__main__":
    main(*sys.argv[1:])
