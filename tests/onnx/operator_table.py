"""Writes the tables of docs/operators.md from the importer's registry and the test cases. Run by `make docs`."""

import collections
import subprocess

import newest_onnx
import standard_cases
from gradient_check import is_differentiable, walk
from oracle_cases import CASES, NEWER_CASES
from toolchain import BUILD, ROOT

import onnx

PAGE = ROOT / "docs" / "operators.md"
MARKER = "<!-- `make docs` writes the rest of this page. -->\n"
OLDEST_OPSET = 6

# Their results are integers, or do not vary smoothly with any float input.
NO_DERIVATIVE = set(
    """And ArgMax ArgMin Bernoulli BitCast BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor BlackmanWindow Constant
    ConstantOfShape ConvInteger Equal EyeLike Greater GreaterOrEqual HammingWindow HannWindow IsInf IsNaN Less
    LessOrEqual MatMulInteger MelWeightMatrix Multinomial NonMaxSuppression NonZero Not OptionalHasElement Or
    QLinearConv QLinearMatMul QuantizeLinear RandomNormal RandomNormalLike RandomUniform RandomUniformLike
    SequenceEmpty SequenceLength Shape Size TfIdfVectorizer Xor ai.onnx.ml.Binarizer ai.onnx.ml.TreeEnsemble
    DequantizePacked ImageDecoder Pack RegexFullMatch StringConcat StringNormalizer StringSplit Unpack
    ai.onnx.ml.CategoryMapper ai.onnx.ml.LabelEncoder ai.onnx.ml.OneHotEncoder ai.onnx.ml.TreeEnsembleClassifier
    ai.onnx.ml.TreeEnsembleRegressor com.microsoft.QuantizeLinear com.microsoft.Tokenizer""".split()
) | {
    f"com.microsoft.QLinear{name}"
    for name in "Add AveragePool Concat GlobalAveragePool LeakyRelu Mul Sigmoid Softmax Where".split()
}

# They compute in float32 whatever they are given, so fine_tuning/test_other_exporters.py checks them against PyTorch.
CHECKED_APART = {f"ai.onnx.ml.{name}" for name in "LinearClassifier LinearRegressor Normalizer Scaler ZipMap".split()}
# These have `check_slope` in test_onnx_classical.py and test_onnx_quantised.py.
CHECKED_APART |= {f"ai.onnx.ml.{name}" for name in "FeatureVectorizer Imputer SVMClassifier SVMRegressor".split()}
CHECKED_APART |= {
    f"com.microsoft.{name}"
    for name in """CDist DequantizeLinear DynamicQuantizeLSTM DynamicQuantizeMatMul GatherBlockQuantized
    MatMulIntegerToFloat QAttention QEmbedLayerNormalization QGemm""".split()
}


def qualified(domain, name):
    return f"{domain}.{name}" if domain else name


def registered():
    """The names of each operator's attributes."""
    lines = subprocess.check_output([BUILD / "tests/list_operators"], text=True).splitlines()
    return {name: {word.partition("=")[0] for word in words} for name, *words in map(str.split, lines)}


def gradient_tested():
    models = [standard_cases.load_model(name) for name in standard_cases.differentiable_names()]
    models += [case.model for case in (CASES | NEWER_CASES).values() if is_differentiable(case.model)]
    nodes = [node for model in models for graph in walk(model.graph) for node in graph.node]
    return {qualified(node.domain, node.op_type) for node in nodes} | CHECKED_APART


def versions_by_operator():
    versions = collections.defaultdict(set)
    for name, since, _ in newest_onnx.ask("schemas"):
        versions[name].add(since if "." in name else max(since, OLDEST_OPSET))
    return versions


def table(header, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def operator_section():
    supported, tested, versions = registered(), gradient_tested(), versions_by_operator()
    missing = ", ".join(sorted(set(versions) - set(supported)))
    rows = [
        [
            name,
            ", ".join(map(str, sorted(versions[name]))) or "any",
            "none" if name in NO_DERIVATIVE else "tested" if name in tested else "not tested",
        ]
        for name in supported
    ]
    return f"## Supported\n\n{table(['Operator', 'Opsets', 'Gradient'], rows)}\n## Not supported\n\n{missing}\n"


def conformance_section():
    suites = {kind: standard_cases.names(kind) for kind in standard_cases.KINDS}
    passing = {kind: sum(not standard_cases.failure_reason(name) for name in names) for kind, names in suites.items()}
    counts = [[f"`{kind}`", f"{passing[kind]} of {len(names)}"] for kind, names in suites.items()]
    failures = [[f"`{pattern}`", why] for pattern, why in standard_cases.KNOWN_FAILURES.items()]
    newest = [[f"`{pattern}`", why] for pattern, why in standard_cases.NEWEST_FAILURES.items()]
    return (
        f"## ONNX's own tests\n\nThose of onnx {onnx.__version__}, through `burnish.backend`. "
        f"The {len(standard_cases.differentiable_names())} node tests that have a derivative\n"
        "also pass the gradient check.\n\n"
        f"{table(['Suite', 'Pass'], counts)}\n{table(['Failing', 'Reason'], failures)}\n"
        f"{table(['Failing only in the newest release', 'Reason'], newest)}"
    )


def page():
    return f"{PAGE.read_text().partition(MARKER)[0]}{MARKER}\n{conformance_section()}\n{operator_section()}"


if __name__ == "__main__":
    PAGE.write_text(page())
