"""How a preparation is resolved, and how an image, its mask and its boxes move together."""

import numpy as np
import pytest
from data_support import write_json
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image


@pytest.fixture
def photo(ask, rng):
    image = Image.fromarray(rng.integers(0, 256, (45, 70, 3), dtype=np.uint8))
    image.save("a.png")
    return image


def planes(image):
    return np.array(image, float).transpose(2, 0, 1)


AS_IT_IS = {"declared": [3, 45, 70]}


@pytest.mark.parametrize(
    "mode, size", [("center", [32, 32]), ("center", [32, 24]), ("squash", [32, 24]), ("border", [32, 32])]
)
def test_timms_crop_modes(ask, photo, mode, size):
    from torchvision.transforms import functional

    config = {"input_size": [3, *size], "crop_pct": 0.9, "crop_mode": mode, "mean": [0.2, 0.4, 0.6], "std": [0.5] * 3}
    write_json("config.json", {"pretrained_cfg": config})
    scaled = {"center": (35, 54), "squash": (35, 26), "border": (22, 35)}[mode]
    image = photo.resize(scaled[::-1], Image.BICUBIC)
    if mode == "border":
        image = functional.pad(image, [0, 5], (51, 102, 153))
    expected = functional.normalize(
        functional.to_tensor(functional.center_crop(image, size)), config["mean"], config["std"]
    )
    assert_allclose(ask.array("prepare", "a.png"), expected, atol=1e-6)


ULTRALYTICS = {"task": "detect", "imgsz": "[32, 32]", "stride": "32"}


@pytest.mark.parametrize("request_", [{"metadata": ULTRALYTICS}, {"usual": "letterbox", "image_size": [32]}])
def test_a_letterbox_is_linear_with_grey_on_both_sides(ask, photo, request_):
    import torch

    expected = np.full((3, 32, 32), 114.0)
    expected[:, 5:26] = torch.nn.functional.interpolate(torch.tensor(planes(photo))[None], (21, 32), mode="bilinear")
    found = ask("prepare", path="a.png", **request_)
    assert_allclose(found["array"] * 255, expected, atol=1.001)
    assert found["region"] == [0, 5, 32, 26]


@pytest.mark.parametrize(
    "name, black, white",
    [
        ("NominalRange_0_255", 0, 255),
        ("normalized_0_1", 0, 1),
        ("Normalized_1_1", -1, 1),
        ("NominalRange_16_235", 16, 235),
    ],
)
def test_onnxs_metadata_gives_the_range_and_the_order(ask, photo, name, black, white):
    write_json("preprocessor_config.json", {"image_mean": 0.3})
    metadata = {"Image.NominalPixelRange": name, "image.bitmappixelformat": "Bgr8", "Image.ColorSpaceGamma": "SRGB"}
    found = ask.array("prepare", "a.png", metadata=metadata, graph_factor=1 / 255, **AS_IT_IS)
    assert_allclose(found, black + planes(photo)[::-1] / 255 * (white - black), atol=1e-4)
    ask.rejects(
        ["Image.ColorSpaceGamma", "Linear"], "prepare", path="a.png", metadata={"Image.ColorSpaceGamma": "Linear"}
    )


@pytest.mark.parametrize("factor, white", [(1 / 255, 255), (1 / 127.5, 255), (1 / 58.4, 255), (1 / 0.229, 1), (255, 1)])
def test_a_graph_that_scales_gets_the_pixels_unscaled(ask, photo, factor, white):
    assert_allclose(
        ask.array("prepare", "a.png", graph_factor=factor, **AS_IT_IS), planes(photo) / 255 * white, rtol=1e-6
    )
    found = ask.array("prepare", "a.png", graph_factor=factor, mean=[0.5], std=[0.25], **AS_IT_IS)
    assert_allclose(found, (planes(photo) / 255 - 0.5) / 0.25, atol=1e-6)


def test_options_come_before_the_record_and_the_record_before_the_files(ask, photo):
    write_json(
        "preprocessor_config.json", {"size": {"shortest_edge": 40}, "crop_size": 32, "image_mean": 0.5, "image_std": 2}
    )
    first = ask("prepare", path="a.png")
    write_json("preprocessor_config.json", {"do_anything": True})
    recorded = {"recorded": first["recorded"], "graph_factor": 1 / 255, "metadata": ULTRALYTICS}
    assert_array_equal(ask.array("prepare", "a.png", **recorded), first["array"])
    changed = ask("prepare", path="a.png", mean=[0.25], image_size=[16], **recorded)["recorded"]
    assert changed == first["recorded"] | {"mean": [0.25] * 3, "height": 16, "width": 16, "shorter_side": 20}


@pytest.mark.parametrize("takes_pixel_mask, region", [(True, [0, 0, 40, 25]), (False, [0, 0, 40, 40])])
def test_detr_at_a_fixed_size_keeps_the_whole_picture(ask, photo, takes_pixel_mask, region):
    write_json("preprocessor_config.json", {"image_processor_type": "DetrImageProcessor"})
    found = ask("prepare", path="a.png", declared=[3, 40, 40], takes_pixel_mask=takes_pixel_mask, box=[0, 0, 70, 45])
    assert found["region"] == found["box"] == region


def test_a_mask_is_resized_as_by_pillows_nearest(ask, rng):
    for height, width, *size in rng.integers(1, 90, (40, 4)).tolist():
        mask = Image.fromarray(rng.integers(0, 256, (height, width), dtype=np.uint8))
        mask.save("a.png")
        assert_array_equal(
            ask.array("prepare", "a.png", image_size=size, as_mask=True), mask.resize(size[::-1], Image.NEAREST)
        )


PREPARATIONS = {
    "stretch": {"image_size": [60, 50]},
    "crop": {"image_size": [48], "resize": 56},
    "letterbox": {"usual": "letterbox", "image_size": [64]},
    "in a larger batch": {"usual": "none", "canvas": [90, 90]},
    "unscaled crop": {"usual": "none", "image_size": [56]},
}


@pytest.mark.parametrize("preparation", PREPARATIONS)
def test_an_image_its_mask_and_its_box_move_together(ask, rng, preparation):
    boxes = set()
    for seed in range(25):
        height, width = rng.integers(50, 90, 2)
        x, y = rng.integers(10, 25, 2).tolist()
        pixels = np.zeros((height, width), np.uint8)
        pixels[y : y + 20, x : x + 24] = 255
        Image.fromarray(pixels).save("a.png")
        request = {"path": "a.png", "seed": seed, "augment": ["flip", "crop"][: seed % 3], **PREPARATIONS[preparation]}
        image = ask("prepare", box=[x, y, x + 24, y + 20], **request)
        mask = ask("prepare", as_mask=True, **request)["array"]
        assert_allclose(image["box_back"], [x, y, x + 24, y + 20])
        assert_array_equal(ask("prepare", channels_last=True, **request)["array"], image["array"].transpose(1, 2, 0))
        rows, columns = np.indices(mask.shape) + 0.5

        def within(box, margin=0.0, rows=rows, columns=columns):
            x0, y0, x1, y1 = np.array(box) + margin * np.array([-1, -1, 1, 1])
            return (columns > x0) & (columns < x1) & (rows > y0) & (rows < y1)

        shown = within(image["region"])
        assert_array_equal(mask == -1, ~shown)
        for found, margin in [(mask == 255, 1e-6), (shown & (image["array"][0] > 0.5), 1)]:
            assert found[shown & within(image["box"], -margin)].all()
            assert not found[~within(image["box"], margin)].any()
        boxes.add(tuple(image["box"]))
    assert len(boxes) > 20
