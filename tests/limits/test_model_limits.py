"""The limits of ONNX import, and a model's want of memory, as docs/limits.md gives them."""

import re
from pathlib import Path

import numpy as np
import pytest
from bundles import field
from cli_support import burnish, save_model
from limits_support import capped, refused, with_hole
from toolchain import IS_SANITIZED

import onnx
from onnx import helper

RUN = "run m.onnx --threads 1 --data x.npy --out out.npz"


@pytest.fixture(autouse=True)
def data():
    np.save("x.npy", np.ones((1, 1), np.float32))


def save(nodes, functions=(), **more):
    ports = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)] for name in "xy"]
    graph = helper.make_graph(nodes, "g", *ports, **more)
    onnx.save(helper.make_model(graph, functions=functions, opset_imports=[helper.make_opsetid("", 18)]), "m.onnx")


def nested(levels):
    graph = b""
    for _ in range(levels + 1):
        graph = field(1, field(5, field(6, graph)))
    return graph


@pytest.mark.parametrize(
    ("message", "phrase"),
    [
        pytest.param(field(7, field(1, b"") * (2**20 + 1)), "more than 1048576 nodes", id="nodes"),
        pytest.param(field(25, field(7, b"") * (2**20 + 1)), "more than 1048576 nodes", id="a function's nodes"),
        pytest.param(field(7, field(1, field(1, b"") * 2**23)), "more than 8388608 names", id="parts"),
        pytest.param(field(7, nested(31)), "nest more than 30 deep", id="subgraphs"),
    ],
)
def test_the_message(message, phrase):
    Path("m.onnx").write_bytes(field(1, 8) + field(8, field(2, 18)) + message)
    refused("inspect m.onnx", "m.onnx", phrase)


@pytest.mark.parametrize(("shape", "phrase"), [([2**40], "holds 4 bytes"), ([1] * 65, "65 axes")])
def test_a_stored_tensor(shape, phrase):
    weight = onnx.TensorProto(name="w", data_type=1, dims=shape, raw_data=bytes(4))
    save([helper.make_node("Add", ["x", "w"], ["y"])], initializer=[weight])
    refused("inspect m.onnx", "tensor 'w'", phrase)


@pytest.mark.parametrize(
    ("size", "count", "phrase"), [(2**40, 1, "ends at byte 1024"), (1024, 300, "more than 256 times")]
)
def test_external_data(size, count, phrase):
    Path("side").write_bytes(bytes(1024))
    place = {"data_location": onnx.TensorProto.EXTERNAL, "external_data": [{"key": "location", "value": "side"}]}
    weights = [
        onnx.TensorProto(name=f"w{i}", data_type=onnx.TensorProto.UINT8, dims=[size], **place) for i in range(count)
    ]
    save([helper.make_node("Neg", ["x"], ["y"])], initializer=weights)
    refused("inspect m.onnx", "side", phrase)


def sparse(shape):
    return helper.make_sparse_tensor(helper.make_tensor("w", 1, [1], [1]), helper.make_tensor("", 7, [1], [0]), shape)


def test_a_sparse_constant():
    save([helper.make_node("Constant", [], ["y"], sparse_value=sparse([2**28 + 1]))])
    refused("inspect m.onnx", "more than 1 GiB when dense")


def test_a_vast_sparse_initializer_takes_no_memory_to_load():
    save([helper.make_node("MatMul", ["x", "w"], ["y"])], sparse_initializer=[sparse([2**40, 2])])
    assert "MatMul" in burnish("inspect m.onnx", **capped(512)).stdout


def save_functions(levels, body, last, **attributes):
    """F0 to F<levels>, each with the nodes that `body` makes from the name of the next."""
    bodies = [body(f"F{level + 1}") for level in range(levels)] + [[last]]
    functions = [helper.make_function("", f"F{i}", ["x"], ["y"], nodes, []) for i, nodes in enumerate(bodies)]
    save([helper.make_node("F0", ["x"], ["y"], **attributes)], functions)


def twice(name):
    return [helper.make_node(name, ["x"], ["h"]), helper.make_node(name, ["h"], ["y"])]


NEGATION = helper.make_node("Neg", ["x"], ["y"])


def test_nested_functions():
    save_functions(64, lambda name: [helper.make_node(name, ["x"], ["y"])], NEGATION)
    refused("inspect m.onnx", "nest more than 64 deep")


def test_functions_that_expand_to_too_many_nodes():
    save_functions(40, twice, NEGATION)
    refused("inspect m.onnx", "more than 1048576 nodes", mebibytes=2048)


def test_functions_that_expand_to_too_many_bytes():
    save_functions(17, twice, helper.make_node("Neg", ["x"], ["y"], note="a" * 2**22))
    refused("inspect m.onnx", "more than 1 GiB", mebibytes=2048)


def choice(output):
    """An If whose two branches are both the graph that its function was given."""
    node = helper.make_node("If", ["x"], [output])
    for name in ("then_branch", "else_branch"):
        node.attribute.add(name=name, ref_attr_name="g", type=onnx.AttributeProto.GRAPH)
    return node


def branch(node):
    return helper.make_graph([node], "branch", [], [helper.make_empty_tensor_value_info("z")])


SEVEN = branch(helper.make_node("Constant", [], ["z"], value_float=7.0))


def test_graphs_that_double_as_they_are_passed_on():
    save_functions(28, lambda name: [helper.make_node(name, ["x"], ["y"], g=branch(choice("z")))], choice("y"), g=SEVEN)
    refused("inspect m.onnx", "expand to more than")


def test_a_graph_as_the_default_of_an_attribute():
    function = helper.make_function(
        "", "F", ["x"], ["y"], [choice("y")], [], attribute_protos=[helper.make_attribute("g", SEVEN)]
    )
    save([helper.make_node("F", ["x"], ["y"])], [function])
    burnish(RUN)
    assert np.load("out.npz")["y"] == 7


@pytest.mark.parametrize(
    ("shape", "nodes", "phrase"),
    [
        ([2**21], "s = Cast<to=7>(big) y = Reshape(x, s)", "at most 1048576 numbers"),
        ([65], "s = Cast<to=7>(big) y = Reshape(x, s)", "65 axes"),
        ([2**30], "s = SplitToSequence(big) y = ConcatFromSequence<axis=0>(s)", "more than 4194304 operands"),
        ([2**20, 2**20], "y = Det(big)", "more than 4194304 operands"),
        ([2**40], "y = Add(x, big)", "GB of memory"),
        ([2**40], "t = ReduceSum(big) s = Cast<to=7>(t) y = Expand(x, s)", "GB of memory"),
        ([1, 2**31 - 1, 1], "y = DFT(big)", "GB of memory"),
        ([1, 1, 2**40], "y = AveragePool<kernel_shape=[2]>(big)", "GB of memory"),
        ([2**40], 'p = Constant<value_ints=[1,1]>() y = Pad<mode="edge">(big, p)', "GB of memory"),
    ],
)
def test_a_few_bytes_that_stand_for_a_vast_tensor(shape, nodes, phrase):
    graph = f"(float[1,1] x) => (float[] y) {{ big = ConstantOfShape<value=float[1]{{1}}>(shape) {nodes} }}"
    save_model("m.onnx", graph, {"shape": np.array(shape)})
    refused(RUN, phrase)


def test_a_long_chain_of_nodes_overflows_no_stack():
    names = ["w", *map(str, range(20_000))]
    chain = [helper.make_node("Transpose", [a], [b]) for a, b in zip(names, names[1:], strict=False)]
    save([*chain, helper.make_node("MatMul", ["x", names[-1]], ["y"])], sparse_initializer=[sparse([1, 2])])
    burnish(RUN)
    assert np.load("out.npz")["y"].tolist() == [[1, 0]]


@pytest.mark.skipif(IS_SANITIZED, reason="the address sanitizer cannot start under a cap on the address space")
class TestWantOfMemory:
    @staticmethod
    def needed(line):
        message = refused(line, "--batch-size", "--accumulate", "--lora")
        needed, available = map(float, re.search(r"at least (\S+) GB of memory, and (\S+) GB", message).groups())
        assert available < min(needed, 0.54)
        return needed

    @pytest.fixture
    def wide(self):
        """Each sample takes 4 MB, and a batch norm over all of them keeps a step from being cut into slices."""
        graph = """(float[N,1] x) => (float[N,1] y) {
            h = Mul(x, w)
            m = ReduceMean(h, first)
            c = Sub(h, m)
            t = Relu(c)
            y = ReduceMean(t, last) }"""
        weight = np.linspace(-1, 1, 10**6, dtype=np.float32)
        save_model("m.onnx", graph, {"w": weight, "first": np.array([0]), "last": np.array([1])})
        np.savez("data.npz", x=np.linspace(-1, 1, 200, dtype=np.float32)[:, None], y=np.zeros(200, np.float32))

    def test_to_run(self, wide):
        line = "run m.onnx --threads 1 --data data.npz --out out.npz"
        assert self.needed(line) >= 0.8
        burnish(line + " --batch-size 4", **capped(512))

    def test_for_a_step(self, wide):
        line = "train m.onnx --threads 1 --data data.npz --out out.onnx --loss mse --steps 1"
        assert self.needed(line + " --batch-size 200") >= 0.8
        burnish(line + " --batch-size 4 --accumulate 2", **capped(512))

    @pytest.fixture
    def deep(self):
        """It has 128 MiB of weights."""
        layers = " ".join(f"h{i + 1} = MatMul(h{i}, w{i})" for i in range(32))
        random = np.random.default_rng(0)
        weights = {f"w{i}": random.standard_normal((1024, 1024), np.float32) / 32 for i in range(32)}
        save_model("m.onnx", f"(float[N,1024] h0) => (float[N,1024] h32) {{ {layers} }}", weights)
        np.savez("data.npz", x=random.standard_normal((9, 1024), np.float32), y=np.arange(9))
        return "train m.onnx --threads 1 --data data.npz --steps 2 --lr 0.001"

    def test_for_many_weights(self, deep):
        assert self.needed(f"{deep} --out out.onnx") == pytest.approx(3 * 4 * 32 * 1024**2 / 1e9, rel=0.01)
        burnish(f"{deep} --out out.onnx --train-only w31", **capped(512))

    def test_lora_does_without_repacked_weights_and_learns_the_same(self, deep):
        burnish(f"{deep} --lora 2 --out short.safetensors", **capped(512))
        burnish(f"{deep} --lora 2 --out ample.safetensors")
        assert Path("short.safetensors").read_bytes() == Path("ample.safetensors").read_bytes()

    def test_to_fold_lora_is_found_before_the_first_step(self):
        weight = onnx.TensorProto(
            name="w", dims=[9000, 9000], data_type=onnx.TensorProto.FLOAT, data_location="EXTERNAL"
        )
        weight.external_data.add(key="location", value="w.bin")
        with_hole("w.bin", b"", 4 * 9000**2)
        save([helper.make_node("MatMul", ["x", "w"], ["y"])], initializer=[weight])
        np.savez("data.npz", x=np.ones((2, 9000), np.float32), y=np.arange(2))
        line = "train m.onnx --threads 1 --data data.npz --lora 2 --log log.jsonl --out out.onnx"
        refused(f"{line} --memory 600M", "holding the model needs at least 678 MB", mebibytes=850)
        refused(line, "side file needs at least 0.324 GB")
