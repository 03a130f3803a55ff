"""--tensorboard, read by TensorBoard."""

import pytest
from cli_support import burnish, read_log
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

TRAIN = "train mlp.onnx --data data.npz --validate data.npz --out o.onnx --log log.jsonl --tensorboard runs/a"


def scalars(tag):
    return {event.step: event.value for event in EventAccumulator("runs/a").Reload().Scalars(tag)}


def test_the_scalars_are_those_of_the_log_across_a_resumed_run(mlp):
    burnish(f"{TRAIN} --epochs 70 --checkpoint-dir run")
    burnish(f"{TRAIN} --epochs 80 --checkpoint-dir run --resume")
    log = read_log()
    for key in ("loss", "lr"):
        assert scalars(f"train/{key}") == pytest.approx({line["step"]: line[key] for line in log})
    scores = {0: log[0]["validation_before"]} | {
        line["step"]: line["validation"] for line in log if "validation" in line
    }
    assert scalars("validation/loss") == pytest.approx({step: score["loss"] for step, score in scores.items()})
    assert scalars("validation/accuracy") == pytest.approx({step: score["accuracy"] for step, score in scores.items()})


def test_a_new_run_in_the_same_folder_supersedes_the_old(mlp):
    burnish(f"{TRAIN} --epochs 5")
    burnish(f"{TRAIN} --epochs 1")
    assert list(scalars("train/loss")) == [1, 2]
