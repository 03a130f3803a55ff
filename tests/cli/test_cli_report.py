"""The page that --report writes."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from cli_support import burnish, logged_losses, oracle, rejects
from numpy.testing import assert_allclose

TRAIN = "train mlp.onnx --out tuned.onnx --log log.jsonl --report report.html"


def loss_curve(page):
    """The training loss as drawn, read off against the chart's own axis."""
    chart = page[page.index('aria-label="Loss by step"') :].partition("</svg>")[0]
    marks = np.array(re.findall(r"y=([\d.]+) dy=4 text-anchor=end>([^<]+)<", chart), dtype=float)
    heights = [float(point.split(",")[1]) for point in re.search(r'points="([^"]+)"', chart)[1].split()]
    return np.polyval(np.polyfit(marks[:, 0], marks[:, 1], 1), heights)


def test_the_page_shows_the_run(mlp):
    data = np.load("data.npz")
    names = ["<b>old</b>", "R&D", "élan"]
    rows = (f"{str(x.tolist())[1:-1]},{names[y]}\n" for x, y in zip(data["x"], data["y"], strict=True))
    Path("data.csv").write_text("a,b,c,d,e,f,label\n" + "".join(rows))
    burnish(f"{TRAIN} --data data.csv --validate data.csv --epochs 3 --batch-size 10 --lr 0.01")
    page = Path("report.html").read_text()
    assert_allclose(loss_curve(page), logged_losses(), atol=0.005)

    pairs, counts = np.unique([data["y"], oracle("tuned.onnx", x=data["x"]).argmax(1)], axis=1, return_counts=True)
    titles = [ElementTree.fromstring(title).text for title in re.findall("<title>[^<]* taken for [^<]*</title>", page)]
    assert titles == [
        f"{names[a]} taken for {names[b]}: {count}" for (a, b), count in zip(pairs.T, counts, strict=True)
    ]

    shares = re.findall(r"([\d.]+)%</td><td><span class=bar", page)
    assert_allclose(sum(map(float, shares)), 100, atol=0.1)
    assert not re.search(r"<script|<link|src=|href=|url\(|<b>old", page)


def test_a_long_run_is_drawn_as_means_and_trains_the_same(mlp):
    burnish("train mlp.onnx --out tuned.onnx --log log.jsonl --data data.npz --steps 1000 --lr 0.01")
    expected = logged_losses()
    burnish(f"{TRAIN} --data data.npz --steps 1000 --lr 0.01")
    page = Path("report.html").read_text()
    assert logged_losses() == expected
    assert_allclose(loss_curve(page), np.reshape(expected, (-1, 4)).mean(1), atol=0.005)
    assert "means of 4 steps" in page and "--validate" in page


def test_a_run_of_no_steps_has_a_page(mlp):
    burnish(f"{TRAIN} --data data.npz --validate 0.2 --steps 0")
    assert not re.search(r"\b(nan|inf)\b", Path("report.html").read_text())


def test_the_path_is_checked_before_training(mlp):
    rejects("train mlp.onnx --data data.npz --out tuned.onnx --report missing/report.html", "missing/report.html")
    rejects("train mlp.onnx --data data.npz --out tuned.onnx --report data.npz", "would overwrite")
