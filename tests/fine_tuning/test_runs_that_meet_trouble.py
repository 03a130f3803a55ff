"""Faults that show only once a run is under way."""

import os
from pathlib import Path

import numpy as np
import torch
from cli_support import burnish, logged_losses, rejects
from PIL import Image
from torch import nn
from tuning_support import export, pictures, small_cnn


def test_a_damaged_image_is_not_blamed_on_the_model():
    export(small_cnn(2), "model.onnx", pictures()[0])
    paths = [Path("pictures", name, f"{number}.png") for name in "ab" for number in range(4)]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)).save(path)
    paths[-1].write_bytes(paths[-1].read_bytes()[:-100])
    errors = rejects("train model.onnx --data pictures --batch-size 2 --no-shuffle --out tuned.onnx").stderr
    assert f"burnish: error: {paths[-1]}" in errors


def test_features_go_to_the_temporary_folder_or_are_computed_again():
    x = torch.randn(300, 4)
    export(nn.Sequential(nn.Linear(4, 2000), nn.Tanh(), nn.Linear(2000, 3)), "model.onnx", x)
    np.savez("data.npz", x=x.numpy(), y=np.arange(300) % 3)

    def train(folder):
        line = (
            "train model.onnx --data data.npz --validate 0.2 --freeze 0.* --epochs 3 --log log.jsonl --out tuned.onnx"
        )
        return burnish(line, env=os.environ | {"TMPDIR": folder}).stderr, logged_losses()

    (with_room, spooled), (without, computed) = train("."), train("absent")
    assert "computed once" in with_room and "no room" not in with_room and "no room" in without
    np.testing.assert_allclose(spooled, computed, rtol=1e-4)
