"""The pixels that a processor's file leads to, against those of Transformers' own processor."""

import json
from pathlib import Path

import numpy as np
import pytest
from data_support import write_json
from numpy.testing import assert_allclose
from PIL import Image

TASKS = ["IMAGE_CLASSIFICATION", "OBJECT_DETECTION"]
TASKS += [f"{kind}_SEGMENTATION" for kind in ["SEMANTIC", "IMAGE", "INSTANCE", "UNIVERSAL"]]
# Their pictures become clusters, patches or a thumbnail on a page.
REFUSED = {"Donut", "ImageGPT", "Siglip2"}
FOR_OTHER_TASKS = {"Blip", "ChineseCLIP", "DINOv3ViT", "GLPN", "GroundingDino", "OwlViT", "Swin2SR", "Tipsv2"}
SIZES = [(75, 101), (131, 47), (64, 64)]


def family_of_each_model_type():
    from transformers.models.auto import image_processing_auto, modeling_auto

    types = {name for task in TASKS for name in getattr(modeling_auto, f"MODEL_FOR_{task}_MAPPING_NAMES")}
    classes = image_processing_auto.IMAGE_PROCESSOR_MAPPING_NAMES
    families = {name: [*classes[name].values()][0].partition("ImageProcessor")[0] for name in types & classes.keys()}
    return {name: family for name, family in sorted(families.items()) if family != "TimmWrapper"}


def processor_class(family):
    """The one that uses Pillow, which burnish matches exactly, or else the one that uses torchvision."""
    import transformers

    name = f"{family}ImageProcessor"
    return getattr(transformers, name + "Pil", None) or getattr(transformers, name)


def compare(ask, processor, sizes=SIZES, **request):
    rng = np.random.default_rng(0)
    for height, width in sizes:
        image = Image.fromarray(rng.integers(0, 256, (height, width, 3), dtype=np.uint8))
        image.save("a.png", compress_level=0)
        found = ask("prepare", path="a.png", **request)
        expected = np.asarray(
            processor.preprocess(image, return_tensors="np" if is_exact(processor) else "pt")["pixel_values"][0]
        )
        level = found["recorded"]["scale"] / min(found["recorded"]["std"])
        # torchvision's weights have fewer bits, which can change the rounding after each axis.
        tolerance = level * (0.001 if is_exact(processor) else 2.001)
        assert found["array"].shape == expected.shape, (processor, height, width)
        assert np.abs(found["array"] - expected).max() <= tolerance, (processor, height, width)


def is_exact(processor):
    return type(processor).__name__.endswith("Pil")


def made(family, **settings):
    if family == "OneFormer":  # which otherwise downloads the names of its classes
        write_json("classes/info.json", {"0": {"isthing": 0, "name": "wall"}})
        settings |= {"repo_path": "classes", "class_info_file": "info.json"}
    processor = processor_class(family)(**settings)
    if family == "OneFormer":
        preprocess = processor.preprocess
        processor.preprocess = lambda image, **more: preprocess(image, task_inputs=["semantic"], **more)
    return processor


def test_each_family_with_its_own_defaults(ask):
    families = set(family_of_each_model_type().values())
    assert len(families) > 30
    for family in sorted((families | FOR_OTHER_TASKS) - REFUSED):
        processor = made(family)
        write_json("preprocessor_config.json", {"image_processor_type": f"{family}ImageProcessor"})
        compare(ask, processor, SIZES[:2])
        by_name = ask("prepare", path="a.png")["recorded"]
        saved = {key: value for key, value in processor.to_dict().items() if not callable(value)}
        write_json("preprocessor_config.json", saved)
        assert ask("prepare", path="a.png")["recorded"] == by_name, family


def test_a_file_that_names_no_class_gets_that_of_the_models_type(ask):
    Image.new("RGB", (8, 8)).save("a.png")
    for model_type, family in family_of_each_model_type().items():
        write_json("config.json", {"model_type": model_type})
        write_json("preprocessor_config.json", {"image_processor_type": f"{family}ImageProcessorFast"})
        if family in REFUSED:
            ask.rejects(["preprocessor_config.json", family, "not supported"], "prepare", path="a.png")
            write_json("preprocessor_config.json", {})
            ask.rejects([model_type, "not supported"], "prepare", path="a.png")
            continue
        named = ask("prepare", path="a.png", as_mask=True)["recorded"]
        write_json("preprocessor_config.json", {})
        assert ask("prepare", path="a.png", as_mask=True)["recorded"] == named, model_type


def square(side):
    return {"height": side, "width": side}


EDGES = {"shortest_edge": 48, "longest_edge": 80}
SETTINGS = [
    ("ViT", {"size": 40, "resample": 0}),
    ("ViT", {"size": {"height": 30, "width": 50}, "resample": 4, "do_rescale": False}),
    ("ViT", {"size": [30, 50], "resample": 5, "do_normalize": False, "rescale_factor": 0.01}),
    ("ViT", {"size": {"max_height": 40, "max_width": 50}, "do_pad": True, "pad_size": square(50), "resample": 1}),
    ("ViT", {"size": 40, "default_to_square": False, "image_mean": [0.1, 0.2, 0.3], "image_std": 0.4}),
    ("DeiT", {"size": 41, "crop_size": 32}),
    ("Beit", {"size": 41, "crop_size": 32, "do_center_crop": True, "do_reduce_labels": False}),
    ("CLIP", {"size": 41, "crop_size": {"height": 32, "width": 38}}),
    ("CLIP", {"do_resize": False, "crop_size": 32}),
    ("CLIP", {"size": square(30), "crop_size": 40}),
    ("ConvNext", {"size": 40, "crop_pct": 0.9}),
    ("ConvNext", {"size": 40, "do_center_crop": True, "crop_size": 36}),
    ("PoolFormer", {"size": {"height": 40, "width": 30}, "crop_size": 32}),
    ("Levit", {"size": 40, "crop_size": 40}),
    ("Perceiver", {"size": 28, "crop_size": 32}),
    ("EfficientNet", {"size": 40, "rescale_offset": True, "rescale_factor": 1 / 127.5, "do_normalize": False}),
    ("EfficientNet", {"size": 40, "crop_size": 33, "do_center_crop": True, "include_top": False, "resample": 0}),
    ("MobileViT", {"size": 36, "crop_size": 32, "do_flip_channel_order": False, "do_normalize": True}),
    ("Segformer", {"size": 40, "do_center_crop": True, "crop_size": 20}),
    ("DPT", {"size": 60, "keep_aspect_ratio": True, "ensure_multiple_of": 14}),
    ("DPT", {"size": 60, "ensure_multiple_of": 14, "do_pad": True, "size_divisor": 27}),
    ("DPT", {"do_resize": False, "do_pad": True, "size_divisor": 32}),
    ("Detr", {"size": 48, "max_size": 80}),
    ("Detr", {"size": EDGES, "pad_size": square(80)}),
    ("Detr", {"size": {"max_height": 60, "max_width": 50}, "pad_size": square(60)}),
    ("Yolos", {"size": EDGES}),
    ("RTDetr", {"size": {"max_height": 64, "max_width": 64}, "do_pad": True, "pad_size": square(64)}),
    ("Mask2Former", {"size": square(50), "size_divisor": 16}),
    ("MaskFormer", {"size": 48, "max_size": 80, "size_divisor": 0}),
    ("Eomt", {"size": {"shortest_edge": 48, "longest_edge": 48}, "do_pad": True}),
    ("Sapiens2", {"size": {"height": 64, "width": 48}, "do_pad": True}),
    ("PPOCRV5ServerDet", {"limit_side_len": 70}),
    ("PPOCRV5ServerDet", {"limit_side_len": 200, "limit_type": "resize_long"}),
    ("PPDocLayoutV3", {"size": 40}),
    ("PPDocLayoutV3", {"size": 40, "resample": 2}),
    ("Swin2SR", {"pad_size": 16}),
]


@pytest.mark.parametrize("family, settings", SETTINGS, ids=lambda value: value if isinstance(value, str) else "")
def test_settings_other_than_the_defaults(ask, family, settings):
    write_json("preprocessor_config.json", {"feature_extractor_type": f"{family}FeatureExtractor", **settings})
    compare(ask, made(family, **settings))


@pytest.mark.parametrize("family", ["Detr", "Yolos", "TextNet", "PPLCNet"])
def test_the_size_that_follows_a_picture(ask, rng, family):
    settings = {
        "TextNet": {"size": 24, "size_divisor": 5},
        "PPLCNet": {"resize_short": 25, "do_center_crop": False},
    }.get(family, {"size": {"shortest_edge": 64, "longest_edge": 96}})
    write_json("preprocessor_config.json", {"image_processor_type": f"{family}ImageProcessor", **settings})
    compare(ask, made(family, **settings), [(97, 40), (40, 97), (64, 90), *rng.integers(30, 130, (60, 2))])


def test_a_whole_processors_file_comes_first(ask):
    processor = made("CLIP", size=41, crop_size=32)
    write_json("preprocessor_config.json", {"size": 7})
    write_json("processor_config.json", {"image_processor": processor.to_dict(), "processor_class": "CLIPProcessor"})
    compare(ask, processor)


def test_a_batch_is_padded_as_detrs_is(ask, rng):
    images = [Image.fromarray(rng.integers(0, 256, (*size, 3), dtype=np.uint8)) for size in SIZES]
    processor = made("Detr", size=EDGES)
    processor.save_pretrained(".")
    batch = processor(images, return_tensors="np")
    for image, pixels, mask in zip(images, batch["pixel_values"], batch["pixel_mask"], strict=True):
        image.save("a.png")
        found = ask("prepare", path="a.png", canvas=mask.shape)
        assert_allclose(found["array"], pixels, atol=1e-6)
        assert found["region"] == [0, 0, mask[0].sum(), mask[:, 0].sum()]


@pytest.mark.parametrize(
    "family, settings",
    [
        ("Eomt", {"do_split_image": True}),
        ("Gemma3", {"do_pan_and_scan": True}),
        ("ViT", {"apply_ocr": True}),
        ("ViT", {"resample": 6}),
        ("ViT", {"size": {"longest_edge": 40}}),
        ("CLIP", {"do_pad": True, "pad_size": square(300)}),
        ("PPOCRV5ServerDet", {"limit_type": "min"}),
    ],
    ids=lambda value: value if isinstance(value, str) else json.dumps(value),
)
def test_a_setting_that_is_not_implemented_is_refused_by_name(ask, family, settings):
    Path("a.png").touch()
    write_json("preprocessor_config.json", {"image_processor_type": f"{family}ImageProcessor", **settings})
    ask.rejects(["preprocessor_config.json", f"'{[*settings][0]}'", "not supported"], "prepare", path="a.png")
