"""Usage: beside_peers.py MODULE...  Imports them in that order, trains with burnish, and uses the others."""

import importlib
import sys

modules = {name: importlib.import_module(name) for name in sys.argv[1:]}
burnish, np = modules["burnish"], importlib.import_module("numpy")
x = np.load("data.npz")["x"]

model = burnish.load("model.onnx")
model.train("data.npz", epochs=30, lr=0.05)
model.save("tuned.onnx")
logits = model.run({"x": x})["logits"]
try:
    model.run({"x": x[:, :5]})
    sys.exit("a wrong shape was taken")
except burnish.InputError as error:
    assert "[200,5]" in str(error), error

if onnx := modules.get("onnx"):
    onnx.checker.check_model("tuned.onnx", full_check=True)
    assert "float[6,3]" in onnx.printer.to_text(onnx.load("tuned.onnx"))
if onnxruntime := modules.get("onnxruntime"):
    np.testing.assert_allclose(onnxruntime.InferenceSession("tuned.onnx").run(None, {"x": x})[0], logits, atol=1e-4)
if torch := modules.get("torch"):
    weights = {name: torch.tensor(array) for name, array in model.weights().items()}
    np.testing.assert_allclose(torch.tensor(x) @ weights["w"] + weights["b"], logits, atol=1e-4)
    np.testing.assert_array_equal(model.run({"x": torch.tensor(x)})["logits"], logits)
    try:
        torch.ones(2, 3) @ torch.ones(5, 7)
    except RuntimeError as error:
        assert "2x3 and 5x7" in str(error), error
