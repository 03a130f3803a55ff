"""Runs the burnish program, and the oracles that it is compared with."""

import base64
import html
import io
import json
import os
import re
import subprocess
from pathlib import Path

import onnxruntime
from PIL import Image

import onnx
from onnx import numpy_helper

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = (ROOT / os.environ.get("BURNISH_BUILD_DIR", "build/release") / "bin" / "burnish").resolve()


def burnish(line, status=0, **options):
    """Runs a command line, given without the program's name, and checks its exit status."""
    result = subprocess.run([PROGRAM, *line.split()], capture_output=True, text=True, timeout=120, **options)
    assert result.returncode == status, result.stderr
    return result


def rejects(line, *phrases):
    """Checks for exit status 2, one error with these phrases in it, and no file left behind."""
    before = set(os.listdir())
    result = burnish(line, status=2)
    assert result.stderr.count("burnish: error: ") == 1
    for phrase in phrases:
        assert phrase in result.stderr.partition("burnish: error: ")[2], (phrase, result.stderr.partition("error: ")[2])
    assert set(os.listdir()) == before
    return result


def save_model(path, graph, weights=None, opsets='"": 18'):
    model = onnx.parser.parse_model(f"<ir_version: 9, opset_import: [{opsets}]> model {graph}")
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in (weights or {}).items())
    onnx.save(model, path)


def weights_of(path):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}


def oracle(path, **inputs):
    """The first output, by ONNX Runtime."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options).run(None, inputs)[0]


def read_log(path="log.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def logged_losses(path="log.jsonl"):
    return [entry["loss"] for entry in read_log(path)]


def worst_samples(path="report.html"):
    """For each of a report's samples, its title, and its texts and pictures by their captions."""
    samples = []
    for article in re.findall("<article>(.*?)</article>", Path(path).read_text(), re.DOTALL):
        texts = [("title", re.search("<h3>(.*?)</h3>", article)[1])]
        texts += re.findall("<dt>(.*?)</dt><dd>(.*?)</dd>", article, re.DOTALL)
        samples.append({caption: html.unescape(text) for caption, text in texts})
        for caption, png in re.findall('alt="(.*?)" src="data:image/png;base64,(.*?)"', article):
            samples[-1][caption] = Image.open(io.BytesIO(base64.b64decode(png)))
    return samples
