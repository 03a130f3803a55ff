"""Tiny detectors that end as each family's exports do, data in each format, and the oracles for both."""

import contextlib
import io
import json
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from PIL import Image, ImageDraw
from torch import nn
from torchvision.ops import batched_nms, box_convert

import onnx

SIDE = 48
STRIDES = (4, 8)
NAMES = ["red", "green", "blue"]
COLOURS = {"red": (230, 30, 30), "green": (30, 230, 30), "blue": (30, 30, 230), "white": (255, 255, 255)}


def grid(maps, stride):
    """The cells' centres, in strides, and the stride of each."""
    rows, columns = torch.meshgrid(torch.arange(maps.shape[2]), torch.arange(maps.shape[3]), indexing="ij")
    centres = torch.stack([columns, rows], 2).view(-1, 2) + 0.5
    return centres, torch.ones_like(centres[:, :1]) * stride


class Pyramid(nn.Module):
    def __init__(self, *widths):
        super().__init__()

        def layer(inputs, stride):
            convolution = nn.Conv2d(inputs, 16, 3, stride, 1)
            nn.init.kaiming_normal_(convolution.weight)
            return nn.Sequential(convolution, nn.SiLU())

        self.stages = nn.ModuleList([nn.Sequential(layer(3, 2), layer(16, 2), layer(16, 1)), layer(16, 2)])
        self.heads = nn.ModuleList(nn.ModuleList(nn.Conv2d(16, width, 1) for width in widths) for _ in STRIDES)

    def raw(self, x):
        """For each level, what each of its last layers gives."""
        levels = []
        for stage, heads in zip(self.stages, self.heads, strict=True):
            x = stage(x)
            levels.append([head(x) for head in heads])
        return levels

    @staticmethod
    def cells(levels):
        parts = [grid(level[0], stride) for level, stride in zip(levels, STRIDES, strict=True)]
        return torch.cat([centres for centres, _ in parts]), torch.cat([strides for _, strides in parts])


class Yolov8(Pyramid):
    """`ending` is "plain", "split" as older exports have it, "nms" or "top"."""

    def __init__(self, classes=3, ending="plain", bins=6):
        super().__init__(4 * bins, classes)
        self.classes, self.ending, self.bins = classes, ending, bins
        self.mean = nn.Conv2d(bins, 1, 1, bias=False)
        self.mean.weight.data = torch.arange(float(bins)).view(1, bins, 1, 1)
        for heads in self.heads:
            heads[0].bias.data += 1.5 if bins == 1 else 0

    def parts(self, x):
        """Corners [N,4,A], the sides' logits, the classes' logits, and the cells."""
        levels, count, widths = self.raw(x), x.shape[0], (4 * self.bins, self.classes)
        if self.ending == "split":
            rows = torch.cat([torch.cat(level, 1).view(count, sum(widths), -1) for level in levels], 2)
            sides, logits = rows.split(widths, 1)
        else:
            sides, logits = (torch.cat([one[i].view(count, widths[i], -1) for one in levels], 2) for i in (0, 1))
        lengths = sides
        if self.bins > 1:
            lengths = self.mean(sides.view(count, 4, self.bins, -1).transpose(1, 2).softmax(1)).view(count, 4, -1)
        centres, strides = self.cells(levels)
        corners = torch.cat([centres.T - lengths[:, :2], centres.T + lengths[:, 2:]], 1) * strides.T
        return corners, sides, logits, centres, strides

    def forward(self, x):
        corners, _, logits, *_ = self.parts(x)
        if self.ending in ("plain", "split"):
            first, second = corners[:, :2], corners[:, 2:]
            return torch.cat([(first + second) / 2, second - first, logits.sigmoid()], 1)
        rows = torch.cat([corners, logits.sigmoid()], 1).transpose(1, 2)
        if self.ending == "nms":
            boxes, (scores, labels) = rows[..., :4][0], rows[..., 4 : 4 + self.classes][0].max(1)
            found = torch.cat([boxes, scores[:, None], labels[:, None].float()], 1)[scores > 0.3]
            return found[torch.ops.torchvision.nms(found[:, :4] + 1000 * found[:, 5:], found[:, 4], 0.4)][None]
        boxes, scores = rows.split([4, self.classes], 2)
        best = scores.amax(2).topk(100).indices[..., None]
        boxes, scores = boxes.gather(1, best.repeat(1, 1, 4)), scores.gather(1, best.repeat(1, 1, self.classes))
        scores, places = scores.flatten(1).topk(100)
        boxes = boxes.gather(1, (places // self.classes)[..., None].repeat(1, 1, 4))
        return torch.cat([boxes, scores[..., None], (places % self.classes)[..., None].float()], 2)


class Yolov5(Pyramid):
    ANCHORS = torch.tensor([[[6.0, 9], [11, 7]], [[14, 20], [22, 15]]])

    def __init__(self, classes=3):
        super().__init__(2 * (5 + classes))
        self.width = 5 + classes

    def forward(self, x):
        rows = []
        for (maps,), stride, anchors in zip(self.raw(x), STRIDES, self.ANCHORS, strict=True):
            shares = maps.view(1, 2, self.width, *maps.shape[2:]).permute(0, 1, 3, 4, 2).sigmoid()
            place, size, scores = shares.split([2, 2, self.width - 4], 4)
            centres = (2 * place - 1 + grid(maps, stride)[0].view(*maps.shape[2:], 2)) * stride
            sizes = (2 * size) ** 2 * anchors[:, None, None]
            rows.append(torch.cat([centres, sizes, scores], 4).view(1, -1, self.width))
        return torch.cat(rows, 1)


class Yolox(Pyramid):
    def __init__(self, classes=3):
        super().__init__(4, 1, classes)

    def forward(self, x):
        levels = self.raw(x * 0.5 * 0.01)
        maps = [torch.cat([box, objectness.sigmoid(), scores.sigmoid()], 1) for box, objectness, scores in levels]
        rows = torch.cat([level.flatten(2) for level in maps], 2).permute(0, 2, 1)
        centres, strides = self.cells(levels)
        return torch.cat([(rows[..., :2] + centres - 0.5) * strides, rows[..., 2:4].exp() * strides, rows[..., 4:]], 2)


class PicoDet(Pyramid):
    def __init__(self, classes=3):
        super().__init__(classes + 24)
        self.classes = classes

    def forward(self, x):
        pairs = [maps.split([self.classes, 24], 1) for (maps,) in self.raw(x)]
        scores = [logits.sigmoid().view(1, self.classes, -1).transpose(1, 2) for logits, _ in pairs]
        return *scores, *(sides.view(1, 24, -1).transpose(1, 2) for _, sides in pairs)


def export(model, path="m.onnx", names=NAMES, key="names", **options):
    options = {"input_names": ["images"], "opset_version": 17, "dynamo": False} | options
    torch.onnx.export(model.eval(), torch.rand(1, 3, SIDE, SIDE), path, **options)
    file = onnx.shape_inference.infer_shapes(onnx.load(path))
    text = str(dict(enumerate(names))) if key == "names" else "\n".join(names)
    onnx.helper.set_model_props(file, {"license": "ours", **({key: text} if names else {})})
    onnx.save(file, path)
    return model


class DetrOutputs(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, *inputs):
        outputs = self.model(*inputs)
        return outputs.logits, outputs.pred_boxes


def make_detr(folder):
    """Gives the model and its processor. The export takes a pixel mask."""
    from transformers import DetrConfig, DetrForObjectDetection, DetrImageProcessor, ResNetConfig

    torch.manual_seed(0)
    backbone = ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1], out_features=["stage1"])
    sizes = {"d_model": 16, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "encoder_layers": 1, "decoder_layers": 1}
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "attn_implementation": "eager"}
    labels = dict(enumerate(["N/A", *NAMES]))
    config = DetrConfig(backbone_config=backbone, num_queries=6, id2label=labels, init_std=0.3, **sizes, **heads)
    model = DetrForObjectDetection(config).eval()
    processor = DetrImageProcessor(size={"max_height": 48, "max_width": 48})
    config.save_pretrained(folder)
    processor.save_pretrained(folder)
    axes = {"pixel_values": {0: "batch", 2: "height", 3: "width"}, "pixel_mask": {0: "batch", 1: "height", 2: "width"}}
    inputs = (torch.rand(2, 3, 48, 32), torch.ones(2, 48, 32, dtype=torch.int64))
    names = {"input_names": list(axes), "output_names": ["logits", "pred_boxes"]}
    torch.onnx.export(
        DetrOutputs(model).eval(), inputs, folder / "model.onnx", dynamic_axes=axes, dynamo=False, **names
    )
    return model, processor


def metadata_of(path):
    return {entry.key: entry.value for entry in onnx.load(path).metadata_props}


def run(path, pixels):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return [torch.tensor(output) for output in session.run(None, {session.get_inputs()[0].name: pixels.numpy()})]


def scenes(rng, count, names=NAMES, scale=1):
    """Wide and tall pictures of rectangles, each with its objects as (name, x0, y0, x1, y1)."""
    made = []
    for number in range(count):
        size = (SIDE, 32) if number % 2 else (36, SIDE)
        image = Image.fromarray(rng.integers(100, 130, (size[1], size[0], 3), np.uint8))
        objects = []
        for _ in range(3):
            width, height = rng.integers(9, 18, 2).tolist()
            x, y = int(rng.integers(size[0] - width)), int(rng.integers(size[1] - height))
            if all(x > x1 or y > y1 or x + width < x0 or y + height < y0 for _, x0, y0, x1, y1 in objects):
                objects.append((names[rng.integers(len(names))], x, y, x + width, y + height))
                ImageDraw.Draw(image).rectangle((x, y, x + width - 1, y + height - 1), COLOURS[objects[-1][0]])
        image = image.resize((size[0] * scale, size[1] * scale), Image.Resampling.NEAREST)
        made.append((image, [(name, *(scale * side for side in box)) for name, *box in objects]))
    return made


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def save_images(folder, data):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, (image, _) in enumerate(data):
        image.save(f"{folder}/{number:03}.png")


def save_yolo(names=NAMES, folder="yolo", **splits):
    for split, data in splits.items():
        save_images(f"{folder}/{split}/images", data)
        for number, (image, objects) in enumerate(data):
            rows = [
                [names.index(name), *(np.array([(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0]) / (image.size * 2))]
                for name, x0, y0, x1, y1 in objects
            ]
            write(f"{folder}/{split}/labels/{number:03}.txt", "".join(" ".join(map(str, row)) + "\n" for row in rows))
    write(f"{folder}/data.yaml", "".join(f"{split}: {split}/images\n" for split in splits) + f"names: {names}\n")
    return f"{folder}/data.yaml"


def as_coco(data, ids=None):
    ids = ids or {name: number + 1 for number, name in enumerate(NAMES)}
    boxes = [(number, *one) for number, (_, objects) in enumerate(data) for one in objects]
    return {
        "images": [
            {"id": number, "file_name": f"{number:03}.png", "width": image.width, "height": image.height}
            for number, (image, _) in enumerate(data)
        ],
        "annotations": [
            {"id": i + 1, "image_id": number, "category_id": ids[name], "bbox": [x0, y0, x1 - x0, y1 - y0]}
            | {"area": (x1 - x0) * (y1 - y0), "iscrowd": 0}
            for i, (number, name, x0, y0, x1, y1) in enumerate(boxes)
        ],
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
    }


def save_coco(data, contents=None, path="coco/labels.json"):
    save_images(Path(path).parent, data)
    write(path, json.dumps(contents or as_coco(data), indent=1))
    return path


def voc_text(size, objects):
    def described(name, *box):
        sides = "".join(
            f"<{tag}>{side}</{tag}>" for tag, side in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
        )
        return f"<object><name>{name}</name><bndbox>{sides}</bndbox></object>\n"

    lines = "".join(described(*one) for one in objects)
    return f"<annotation>\n<size><width>{size[0]}</width><height>{size[1]}</height></size>\n{lines}</annotation>\n"


def save_voc(data, folder="voc"):
    save_images(f"{folder}/JPEGImages", data)
    for number, (image, objects) in enumerate(data):
        write(f"{folder}/Annotations/{number:03}.xml", voc_text(image.size, objects))
    return folder


def letterboxed(image):
    """For a picture that needs no scaling: the input, and the margins before its corners."""
    left, top = (SIDE - image.width) // 2, (SIDE - image.height) // 2
    canvas = Image.new("RGB", (SIDE, SIDE), (114, 114, 114))
    canvas.paste(image, (left, top))
    return torch.tensor(np.array(canvas)).permute(2, 0, 1)[None] / 255, torch.tensor([left, top] * 2)


def chosen(centre_form, scores, overlap, least=0.25):
    """Rows of corners, score and class."""
    boxes, (scores, labels) = box_convert(centre_form, "cxcywh", "xyxy"), scores.max(1)
    rows = torch.cat([boxes, scores[:, None], labels[:, None]], 1)[batched_nms(boxes, scores, labels, overlap)[:300]]
    return rows[rows[:, 4] > least]


def coco_scores(contents, answers):
    """pycocotools' mAP and mAP50 of predict's lines, and each category's AP."""
    from pycocotools.coco import COCO  # a GPU host may lack it
    from pycocotools.cocoeval import COCOeval

    ids = {category["name"]: category["id"] for category in contents["categories"]}
    found = [
        {"image_id": image["id"], "category_id": ids[one["class"]], "score": one["score"]}
        | {"bbox": [*one["box"][:2], one["box"][2] - one["box"][0], one["box"][3] - one["box"][1]]}
        for image, answer in zip(contents["images"], answers, strict=True)
        for one in answer["boxes"]
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = contents
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(found), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    by_class = evaluation.eval["precision"][..., 0, -1].mean((0, 1))
    return *evaluation.stats[:2], dict(zip(sorted(ids, key=ids.get), by_class, strict=True))
