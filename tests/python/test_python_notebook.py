"""What a notebook is given to show."""

import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import burnish
import numpy as np
import pytest
from task_support import save_linear

rng = np.random.default_rng(0)
DATA = {"x": rng.standard_normal((64, 4), np.float32), "label": ["<b>bold", "plain & simple"] * 32}


@pytest.fixture
def model(tmp_path):
    save_linear(rng, 2, path=tmp_path / "m.onnx")
    return burnish.load(tmp_path / "m.onnx", threads=1)


def cells_of(result):
    page = ElementTree.fromstring(f"<div>{result._repr_html_()}</div>")
    return {row[0].text: [cell.text for cell in row[1:]] for row in page.iter("tr")}


def test_results_are_tables_in_which_names_stay_text(model):
    result = model.train(DATA, validate=DATA, epochs=200)
    assert cells_of(result)["accuracy"] == [f"{result.before.accuracy:.4g}", f"{result.after.accuracy:.4g}"]
    assert cells_of(result.after)["<b>bold"][0] == "32"
    assert len(repr(result)) < 800


@pytest.mark.parametrize("shell", [SimpleNamespace(kernel=object()), SimpleNamespace(), None])
def test_progress_updates_one_line_and_only_in_a_notebook(model, monkeypatch, shell):
    shown, updates = [], []

    def display(bundle, raw, display_id):
        shown.append(bundle)
        return SimpleNamespace(update=lambda bundle, raw: updates.append(bundle))

    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    result = model.train(DATA, validate=DATA, epochs=50)
    assert len(shown) == hasattr(shell, "kernel")
    if shown:
        assert '<progress value="1" max="100">' in shown[0]["text/html"]
        assert updates[-1]["text/plain"].startswith("epoch 50, step 100, loss")
        assert updates[-1]["text/plain"].endswith(f"validation accuracy {result.after.accuracy:.4g}")
