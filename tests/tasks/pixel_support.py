"""Small models and folders of pictures, for segment and restore."""

from pathlib import Path

import numpy as np
from cli_support import oracle, save_model
from PIL import Image

COLOURS = np.uint8([[40, 40, 40], [220, 60, 60], [60, 220, 60], [60, 60, 220]])


def save_picture(path, array, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    (array if isinstance(array, Image.Image) else Image.fromarray(array)).save(path, **options)


def read(path):
    return np.array(Image.open(path))


def through(model, picture):
    """ONNX Runtime's output, as [H,W,C], for a picture of bytes."""
    return oracle(model, x=np.float32(np.atleast_3d(picture) / 255).transpose(2, 0, 1)[None])[0].transpose(1, 2, 0)


def scene(rng, classes=3, size=(24, 32)):
    """A noisy picture with a rectangle of each class's colour, and its mask."""
    mask = np.zeros(size, np.uint8)
    for label in range(1, classes):
        top, left = (rng.integers(0, side - 8) for side in size)
        mask[top : top + rng.integers(6, 14), left : left + rng.integers(6, 14)] = label
    return np.uint8(np.clip(COLOURS[mask] + rng.normal(0, 25, (*size, 3)), 0, 255)), mask


def save_scenes(rng, folder="data", count=6, classes=3, sizes=((24, 32),), store=lambda mask: mask):
    scenes = [scene(rng, classes, sizes[i % len(sizes)]) for i in range(count)]
    for i, (picture, mask) in enumerate(scenes):
        save_picture(f"{folder}/images/{i:02}.png", picture)
        save_picture(f"{folder}/masks/{i:02}.png", store(mask))
    return scenes


def save_colour_matcher(classes=3, stride=1, ending="Identity", size="H,W", path="m.onnx"):
    """A segmenter that mostly gives each pixel the class of the nearest colour. With one class, it has one score."""
    centres = COLOURS[: max(classes, 2)] / 255
    w, b = 20 * centres, -10 * (centres**2).sum(1)
    if classes == 1:
        w, b = w[1:] - w[:1], b[1:] - b[:1]
    graph = f"""(float[N,3,{size}] x) => (float[N,{classes},h,w] out) {{
        pooled = AveragePool<kernel_shape=[{stride},{stride}], strides=[{stride},{stride}]>(x)
        z = Conv(pooled, weight, bias) out = {ending}(z) }}"""
    save_model(path, graph, {"weight": np.float32(w)[..., None, None], "bias": np.float32(b)})


def filters(rng, outputs, inputs, side=3):
    bound = (inputs * side * side) ** -0.5
    return np.float32(rng.uniform(-bound, bound, (outputs, inputs, side, side)))


def save_unet(rng, outputs, residual=False, size="N,3,H,W", path="m.onnx"):
    """Untrained. It takes only sides that are even."""
    graph = f"""(float[{size}] x) => (float[N,{outputs},H,W] out) {{
        a = Conv<pads=[1,1,1,1]>(x, w1, b1) skip = Relu(a)
        pooled = MaxPool<kernel_shape=[2,2], strides=[2,2]>(skip)
        b = Conv<pads=[1,1,1,1]>(pooled, w2) low = Relu(b)
        factors = Constant<value_floats=[1.0, 1.0, 2.0, 2.0]>() up = Resize(low, , factors)
        both = Concat<axis=1>(skip, up)
        c = Conv<pads=[1,1,1,1]>(both, w3) d = Relu(c) z = Conv(d, w4, b4)
        out = {"Add(z, x)" if residual else "Identity(z)"} }}"""
    weights = {"w1": filters(rng, 12, 3), "w2": filters(rng, 12, 12), "w3": filters(rng, 12, 24)}
    weights |= {"w4": filters(rng, outputs, 12, 1), "b1": np.full(12, 0.1, np.float32)}
    save_model(path, graph, weights | {"b4": np.zeros(outputs, np.float32)})
