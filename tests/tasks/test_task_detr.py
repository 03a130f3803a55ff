"""DETR, against Transformers' own model, processor and loss."""

import numpy as np
import onnxruntime
import pytest
import torch
from cli_support import burnish, read_log, weights_of
from detect_support import NAMES, make_detr, save_coco, scenes
from task_support import answers, score

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def detr(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detr")
    return *make_detr(folder), folder


def padded_batch(processor, data):
    batch = processor([image for image, _ in data], return_tensors="pt")
    assert batch["pixel_values"].shape[2:] == (48, 48) and not batch["pixel_mask"].all()
    return batch


def labels_of(data):
    """Shares of each picture without its padding."""
    return [
        {
            "class_labels": torch.tensor([1 + NAMES.index(name) for name, *_ in objects], dtype=torch.int64),
            "boxes": torch.tensor(
                [[(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0] for _, x0, y0, x1, y1 in objects]
            ).view(-1, 4)
            / torch.tensor(image.size * 2),
        }
        for image, objects in data
    ]


def test_the_loss_and_its_gradient_are_transformers(detr):
    model, processor, folder = detr
    data = scenes(np.random.default_rng(0), 4)
    data[1][1].clear()
    data[2][1].extend(("red", i, 2 * i, i + 5, 3 * i + 4) for i in range(8))  # more objects than queries
    loss = model(**padded_batch(processor, data), labels=labels_of(data)).loss
    loss.backward()
    line = f"{folder}/model.onnx --data {save_coco(data)} --image-size 48"
    assert score(f"{line} --batch-size 3")["loss"] == pytest.approx(loss.item(), rel=1e-4)
    plain = "--no-augment --optimizer sgd --lr 0.01 --clip 0 --weight-decay 0 --ema 0 --steps 1 --log log.jsonl"
    burnish(f"train {line} {plain} --batch-size 2 --accumulate 2 --out tuned.onnx")
    assert read_log()[0]["loss"] == pytest.approx(loss.item(), rel=1e-4)
    before, after = weights_of(folder / "model.onnx"), weights_of("tuned.onnx")
    name, weight = "model.model.input_projection.weight", model.model.input_projection.weight
    np.testing.assert_allclose((before[name] - after[name]) / 0.01, weight.grad, rtol=1e-2, atol=1e-4)


@pytest.mark.parametrize("pads", [False, True])
def test_boxes_are_shares_of_the_picture_without_its_padding(detr, pads):
    model, processor, folder = detr
    data = scenes(np.random.default_rng(1), 2)
    found = answers(f"{folder}/model.onnx --data {save_coco(data)} --min-score 0 {'--image-size 48' * pads}")
    for i, (image, _) in enumerate(data):
        batch = padded_batch(processor, data) if pads else processor([image] * 2, return_tensors="pt")
        expected = processor.post_process_object_detection(model(**batch), 0, [image.size[::-1]] * 2)[i]
        order = expected["scores"].argsort(descending=True)
        boxes = expected["boxes"].detach()[order].clamp(torch.zeros(4), torch.tensor(image.size * 2))
        np.testing.assert_allclose([one["box"] for one in found[i]["boxes"]], boxes, atol=1e-2)
        names = [model.config.id2label[label] for label in expected["labels"][order].tolist()]
        assert [one["class"] for one in found[i]["boxes"]] == names


def test_new_classes_keep_known_ones_and_no_object(detr):
    model, processor, folder = detr
    data = scenes(np.random.default_rng(2), 2)
    path = save_coco(data)
    burnish(f"train {folder}/model.onnx --data {path} --classes 3 --steps 0 --out tuned.onnx")
    batch = padded_batch(processor, data)
    logits = onnxruntime.InferenceSession("tuned.onnx").run(None, {name: batch[name].numpy() for name in batch})[0]
    np.testing.assert_allclose(logits, model(**batch).logits.detach()[..., 1:], atol=1e-4)
    burnish(f"train tuned.onnx --data {path} --epochs 30 --no-augment --lr 0.003 --log log.jsonl --out tuned.onnx")
    assert read_log()[-1]["loss"] < 0.7 * read_log()[0]["loss"]
