"""Writes the tables of docs/operators.md from the importer's registry and the test cases. Run by `make docs`."""

import collections
import subprocess

import standard_cases
from gradient_check import is_differentiable, walk
from oracle_cases import CASES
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
    SequenceEmpty SequenceLength Shape Size TfIdfVectorizer Xor ai.onnx.ml.Binarizer ai.onnx.ml.TreeEnsemble""".split()
)

# They compute in float32 whatever they are given, so fine_tuning/test_other_exporters.py checks them against PyTorch.
CHECKED_APART = {f"ai.onnx.ml.{name}" for name in "LinearClassifier LinearRegressor Normalizer Scaler ZipMap".split()}


def qualified(domain, name):
    return f"{domain}.{name}" if domain else name


def registered():
    return subprocess.check_output([BUILD / "tests/list_operators"], text=True).split()


def gradient_tested():
    models = [standard_cases.load_model(name) for name in standard_cases.differentiable_names()]
    models += [case.model for case in CASES.values() if is_differentiable(case.model)]
    nodes = [node for model in models for graph in walk(model.graph) for node in graph.node]
    return {qualified(node.domain, node.op_type) for node in nodes} | CHECKED_APART


def versions_by_operator():
    versions = collections.defaultdict(set)
    for schema in onnx.defs.get_all_schemas_with_history():
        since = schema.since_version
        versions[qualified(schema.domain, schema.name)].add(since if schema.domain else max(since, OLDEST_OPSET))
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
    return (
        f"## ONNX's own tests\n\nThose of onnx {onnx.__version__}, through `burnish.backend`. "
        f"The {len(standard_cases.differentiable_names())} node tests that have a derivative\n"
        "also pass the gradient check.\n\n"
        f"{table(['Suite', 'Pass'], counts)}\n{table(['Failing', 'Reason'], failures)}"
    )


def page():
    return f"{PAGE.read_text().partition(MARKER)[0]}{MARKER}\n{conformance_section()}\n{operator_section()}"


if __name__ == "__main__":
    PAGE.write_text(page())
