"""Models that ONNX's node tests lack. Each is compared with ONNX Runtime, and has its gradients checked."""

import itertools

import numpy as np
from making import f32, floats, graph, i32, i64, node

_rng = np.random.default_rng(5)


def _bytes(*shape):
    return _rng.integers(0, 256, shape, dtype=np.uint8)


def older_opsets():
    x = floats(2, 3, 4)
    for operator in ("Softmax", "LogSoftmax", "Hardmax"):
        yield node(operator, x, opset=11)
        yield node(operator, x, opset=12, axis=0)
    yield node("Clip", x, opset=7, min=-0.5)
    yield node("Slice", x, opset=9, starts=[1, -3], ends=[9, -1], axes=[0, 2])
    yield node("Pad", x, opset=10, pads=[0, 1, 2, 0, 0, -1], value=1.5)
    yield node("Split", x, opset=11, outputs=2, axis=2, split=[1, 3])
    yield node("Squeeze", floats(1, 3, 1), opset=11, axes=[-1])
    yield node("Unsqueeze", x, opset=11, axes=[4, 0])
    yield node("ReduceSum", x, opset=11, axes=[0, 2], keepdims=0)
    yield node("ReduceMax", x, opset=17, axes=[1])
    yield node("TopK", x, opset=9, outputs=2, k=2)
    yield node("Upsample", floats(1, 2, 3, 3), opset=7, scales=[1.0, 1.0, 2.0, 1.5], mode="linear")
    yield node("Resize", floats(1, 2, 5, 4), f32([1, 1, 0.6, 1.7]), opset=10)
    yield node("BatchNormalization", x, *floats(3, 3, 4), floats(3, 4) ** 2 + 1, opset=7, spatial=0)
    yield node("GroupNormalization", floats(2, 6, 3), floats(6), floats(6), num_groups=2)
    yield node("RoiAlign", floats(1, 2, 6, 6), f32([[0, 1, 4, 5]]), i64([0]), opset=10, output_height=2)
    yield node("ScaledTanh", x, opset=9, alpha=2.0, beta=1.5)
    yield node("ParametricSoftplus", x, opset=9, alpha=2.0, beta=1.5)
    yield node("Affine", x, opset=9, alpha=2.0, beta=1.5)
    yield node("PRelu", x, floats(4))
    yield node("PRelu", floats(2, 3, 3), floats(3))


def windows():
    x = floats(2, 4, 8, 7)
    yield node("Conv", x, floats(3, 4, 3, 2), floats(3), strides=[3, 4])
    yield node("Conv", x, floats(6, 2, 2, 3), group=2, dilations=[3, 2], pads=[2, 0, 1, 3], strides=[2, 1])
    yield node("Conv", x, floats(8, 1, 3, 3), group=4, auto_pad="SAME_LOWER", strides=[2, 2])
    yield node("Conv", floats(1, 2, 4, 5, 4), floats(3, 2, 2, 2, 3), strides=[1, 2, 1])
    yield node("Conv", floats(2, 3, 9), floats(2, 3, 3), dilations=[2], pads=[5, 5])
    w = floats(4, 3, 3, 2)
    yield node("ConvTranspose", x, w, floats(6), group=2, strides=[2, 3], dilations=[2, 1], output_padding=[1, 2])
    yield node("ConvTranspose", x, w, strides=[2, 2], pads=[1, 0, 2, 1], output_padding=[1, 1])
    yield node("ConvTranspose", x, w, strides=[2, 2], auto_pad="SAME_LOWER")
    yield node("ConvTranspose", floats(1, 2, 5), floats(2, 3, 16), strides=[8], pads=[4, 4])
    yield node("com.microsoft.FusedConv", x, floats(3, 4, 3, 3), floats(3), activation="Relu")
    yield node("com.microsoft.FusedConv", x, floats(3, 4, 3, 3), activation="Clip", activation_params=[0.0, 6.0])
    partial = {"kernel_shape": [3, 2], "strides": [3, 2], "pads": [1, 1, 1, 1], "ceil_mode": 1}
    yield node("MaxPool", x, outputs=2, **partial)
    yield node("MaxPool", x, kernel_shape=[2, 2], strides=[3, 3], dilations=[2, 1])
    yield node("AveragePool", x, **partial)
    yield node("AveragePool", x, count_include_pad=1, **partial)
    yield node("GlobalLpPool", x, p=3)
    yield node("MaxRoiPool", x, f32([[1, 0.2, 1.1, 5.2, 6.1], [0, 3, 3, 12, 3]]), pooled_shape=[2, 3])
    regions = f32([[0.3, 1.2, 5.5, 6.9], [-3, 2, 3, 11]])
    yield node("RoiAlign", x, regions, i64([1, 0]), output_height=2, output_width=3)
    yield node("LRN", x, size=3, alpha=0.5)


def resampling():
    x = floats(1, 2, 4, 6)
    roundings = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    for rounding, coordinates in itertools.product(roundings, ("half_pixel", "asymmetric", "align_corners")):
        settings = {"nearest_mode": rounding, "coordinate_transformation_mode": coordinates}
        yield node("Resize", x, None, None, i64([1, 2, 8, 3]), **settings)
    yield node("Resize", floats(1, 1, 10, 10), None, f32([1, 1, 0.7, 2]), mode="linear")
    yield node("Resize", x, None, None, i64([1, 2, 7, 3]), mode="cubic", antialias=1)
    yield node("Resize", x, None, f32([1, 1, 0.6, 1.3]), mode="linear", coordinate_transformation_mode="align_corners")
    yield node("MaxUnpool", floats(1, 1, 2), i64([[[1, 4]]]), i64([1, 1, 5]), kernel_shape=[2], strides=[2])
    for mode, padding, corners in itertools.product(("linear", "nearest"), ("zeros", "border", "reflection"), (0, 1)):
        yield node("GridSample", x, 2 * floats(1, 3, 3, 2), mode=mode, padding_mode=padding, align_corners=corners)


def indexing():
    x = floats(4, 3)
    yield node("Gather", x, i64([[1, -3], [1, -1]]))
    yield node("GatherElements", x, i64([[0, -3], [2, 2]]), axis=1)
    yield node("GatherND", floats(2, 3, 2), i64([[[-1], [2]], [[0], [0]]]), batch_dims=1)
    for reduction in ("add", "mul", "max", "min"):
        yield node("ScatterElements", x, i64([[0, 3], [-4, -1]]), floats(2, 2), reduction=reduction)
    yield node("Slice", x, i64([-1, 9]), i64([-(2**63), -9]), i64([0, 1]), i64([-2, -1]))
    yield node("Pad", x, i64([3, -1, 2, 1]), mode="reflect")
    yield node("Einsum", floats(2, 3, 3), floats(3, 4), floats(2, 4, 5), equation="bii,ij,bjk->kb")
    yield node("Einsum", floats(2, 1, 3, 4), floats(1, 5, 4, 2), equation="...ij,...jk")
    yield node("Trilu", floats(2, 3, 4), i64(-1), upper=0)
    yield node("Det", floats(3, 5, 5))
    yield node("DFT", floats(1, 512, 2), opset=20)
    yield node("DFT", floats(2, 7, 1), i64(10), opset=20, onesided=1)


def recurrences():
    x, lengths = floats(5, 3, 2), i32([5, 2, 3])

    def weights(gates, directions):
        return floats(directions, 4 * gates, 2), floats(directions, 4 * gates, 4) / 2, floats(directions, 8 * gates)

    both = {"direction": "bidirectional", "hidden_size": 4}
    yield node("LSTM", x, *weights(4, 2), lengths, *floats(2, 2, 3, 4), floats(2, 12), outputs=3, **both)
    yield node("LSTM", x, *weights(4, 1), outputs=3, hidden_size=4, direction="reverse", input_forget=1, clip=1.0)
    yield node("GRU", x, *weights(3, 2), lengths, floats(2, 3, 4), outputs=2, **both)
    yield node("GRU", x, *weights(3, 1), outputs=2, hidden_size=4, linear_before_reset=1)
    yield node("RNN", x, *weights(1, 2), lengths, outputs=2, activations=["Relu", "Softsign"], **both)


def control_flow():
    """Each subgraph captures `w` from the graph around it."""
    x, w = floats(3), floats(3)
    branches = """(float[3] x, float[3] w, bool c) => (float[3] y) {
        y = If(c) <then_branch = a () => (float[3] p) { p = Mul(x, w) },
                   else_branch = b () => (float[3] q) { q = Sin(w) }> }"""
    yield graph(branches, x=x, w=w, c=np.array(True))
    yield graph(branches, x=x, w=w, c=np.array(False))
    counted = """(float[3] x, float[3] w, int64 n) => (float[3] y, float[N,3] all) {
        y, all = Loop(n, , x) <body = b (int64 i, bool go, float[3] h) => (bool on, float[3] next, float[3] row) {
            on = Identity(go)  f = CastLike(i, h)  m = Mul(h, w)  s = Add(m, f)  next = Sin(s)  row = Mul(h, h) }> }"""
    yield graph(counted, x=x, w=w, n=i64(4))
    yield graph(counted, x=x, w=w, n=i64(1))
    until_large = """(float[3] x, float[3] w, bool c) => (float[3] y) {
        y = Loop(, c, x) <body = b (int64 i, bool go, float[3] h) => (bool on, float[3] next) {
            e = Exp(w)  next = Add(h, e)  total = ReduceSum<keepdims = 0>(next)
            limit = Constant<value = float {20}>()  on = Less(total, limit) }> }"""
    yield graph(until_large, x=x, w=w, c=np.array(True))
    growing = """(float[3] x, float[3] w, int64 n) => (float[N] y) {
        y = Loop(n, , x) <body = b (int64 i, bool go, float[M] h) => (bool on, float[K] next) {
            on = Identity(go)  t = Tanh(h)  next = Concat<axis = 0>(t, w) }> }"""
    yield graph(growing, x=x, w=w, n=i64(3))
    nested = """(float[2,4,3] xs, float[3] x, float[3] w) => (float[3] y, float[3,2] all) {
        y, all = Scan(x, xs) <num_scan_inputs = 1, scan_input_directions = [1], scan_output_axes = [1],
            body = outer (float[3] h, float[4,3] rows) => (float[3] last, float[3] shown) {
                last = Scan(h, rows) <num_scan_inputs = 1, body = inner (float[3] g, float[3] row) => (float[3] next) {
                    m = Mul(g, w)  s = Sum(m, row, h)  next = Tanh(s) }>
                shown = Neg(last) }> }"""
    yield graph(nested, xs=floats(2, 4, 3), x=x, w=w)
    functions = """(float[3] x, float[3] w) => (float[3] y) { a = local.Twice<slope = 0.3>(x, w)  y = local.Leak(a) }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        Twice <slope> (p, q) => (r) { m = Mul(p, q)  r = local.Leak<alpha: float = @slope>(m) }
        <domain: "local", opset_import: ["": 21]>
        Leak <alpha: float = 0.5> (p) => (r) { r = LeakyRelu<alpha: float = @alpha>(p) }"""
    yield graph(functions, x=x, w=-np.sign(x) * np.abs(w))
    containers = """(float[3] x, float[3] w) => (float[3,2] y) {
        m = Mul(x, w)  all = SequenceConstruct(x, w, m)  first = Constant<value = int64 {0}>()
        rest = SequenceErase(all, first)  boxed = Optional(rest)  unboxed = OptionalGetElement(boxed)
        y = ConcatFromSequence<axis = 1, new_axis = 1>(unboxed) }"""
    yield graph(containers, x=x, w=w)


def quantised():
    yield node("MatMulInteger", _bytes(2, 3, 700), _bytes(700, 4), _bytes(), _bytes(4))
    yield node("ConvInteger", _bytes(1, 40, 5, 5), _bytes(3, 40, 3, 3), _bytes(), _bytes(), pads=[1, 1, 1, 1])
    # Gradients pass a rounding, which differences do not, so x comes from integers. test_adapters.py checks those.
    yield graph(
        """(int32[4,300] counts, int8[300,5] w, float s) => (float[4,5] y, float[4,300] rounded) {
            unit = Constant<value = float {0.000001}>()  whole = Cast<to = 1>(counts)  x = Mul(whole, unit)
            q, step, zero = DynamicQuantizeLinear(x)  p = MatMulInteger(q, w, zero)  f = Cast<to = 1>(p)  y = Mul(f, s)
            tenth = Constant<value = float {0.1}>()
            r = QuantizeLinear(x, tenth)  rounded = DequantizeLinear(r, s) }""",
        counts=i32(floats(4, 300) * 1e6),
        w=_bytes(300, 5).view(np.int8) // 2,
        s=f32(0.5),
    )
    a, scales = floats(2, 3, 40), floats(5, 3) / 8
    for bits in (4, 8):
        sizes = {"K": 40, "N": 5, "bits": bits, "block_size": 16}
        packed = _bytes(5, 3, 2 * bits)
        yield node("com.microsoft.MatMulNBits", a, packed, scales, **sizes)
        zero_points = _bytes(5, (3 * bits + 7) // 8)
        yield node("com.microsoft.MatMulNBits", a, packed, scales, zero_points, None, floats(5), **sizes)


def fused_layers():
    x, skip, scale, bias = floats(2, 3, 8), floats(2, 3, 8), floats(8), floats(8)
    yield node("com.microsoft.Gelu", x)
    yield node("com.microsoft.BiasGelu", x, bias)
    yield node("com.microsoft.FastGelu", x, bias)
    yield node("com.microsoft.QuickGelu", x, alpha=1.5)
    yield node("com.microsoft.FusedMatMul", x, skip, transB=1, alpha=0.5)
    yield node("com.microsoft.FusedMatMul", floats(4, 2, 3), floats(2, 4, 5), transBatchA=1, transA=1)
    yield node("SimplifiedLayerNormalization", x, scale, opset=17, epsilon=1e-3)
    yield node("com.microsoft.SkipLayerNormalization", x, skip, scale, bias, floats(8), outputs=[1, 0, 0, 1])
    yield node("com.microsoft.SkipSimplifiedLayerNormalization", x, skip, scale, bias, outputs=[1, 0, 0, 1])
    ids, segments, mask = i32([[1, 4, 2], [0, 0, 3]]), i32([[0, 0, 1], [0, 1, 1]]), i32([[1, 1, 1], [1, 1, 0]])
    tables = floats(5, 8), floats(6, 8), floats(2, 8)
    yield node("com.microsoft.EmbedLayerNormalization", ids, segments, *tables, scale, bias, mask, outputs=3)


def fused_attention():
    x, w, bias = floats(2, 3, 8), floats(8, 24) / 2, floats(24)
    flags = i32([[1, 1, 1], [0, 1, 1]])
    for mask in (None, i32([3, 2]), i32([3, 2, 1, 0]), flags, i32(np.tril(np.ones((2, 3, 3))))):
        yield node("com.microsoft.Attention", x, w, bias, mask, num_heads=2)
    past = floats(2, 2, 2, 4, 4)
    yield node("com.microsoft.Attention", x, w, bias, None, past, outputs=2, num_heads=2, unidirectional=1)
    sizes = {"qkv_hidden_sizes": [6, 6, 12], "scale": 0.3}
    yield node("com.microsoft.Attention", x, w, bias, None, None, floats(2, 2, 3, 3), num_heads=2, **sizes)

    multi = "com.microsoft.MultiHeadAttention"
    yield node(multi, x, *floats(2, 2, 3, 8), bias, flags, floats(1, 2, 3, 3), num_heads=2)
    yield node(multi, x, *floats(2, 2, 2, 5, 4), num_heads=2)
    yield node(multi, x, *floats(2, 2, 5, 8), num_heads=2, unidirectional=1)
    yield node(multi, x, *floats(2, 2, 2, 5, 4), num_heads=2, unidirectional=1)
    yield node(multi, x, *floats(2, 2, 5, 8), None, None, None, *past, outputs=3, num_heads=2, unidirectional=1)
    yield node(multi, x, *floats(2, 2, 3, 8), None, None, None, *past, outputs=3, num_heads=2, unidirectional=1)

    angles = floats(9, 8)
    tables = np.cos(angles), np.sin(angles)
    rotary = "com.microsoft.RotaryEmbedding"
    yield node(rotary, floats(2, 3, 32), i64([[0, 1, 2], [4, 5, 8]]), *tables, scale=2.0)
    yield node(rotary, floats(2, 2, 3, 20), i64([2]), *tables, interleaved=1, num_heads=2, rotary_embedding_dim=16)

    def grouped(length, past_length, totals, *more, **attributes):
        batch = len(totals)
        past = floats(2, batch, 2, past_length, 16) if past_length else (None, None)
        qkv = floats(batch, length, 64), *floats(2, batch, length, 32)
        arrays = *qkv, *past, i32(totals) - 1, i32(max(totals)), *more
        return node("com.microsoft.GroupQueryAttention", *arrays, outputs=3, num_heads=4, kv_num_heads=2, **attributes)

    yield grouped(4, 0, [4, 4])
    yield grouped(4, 0, [4], *tables, do_rotary=1, local_window_size=2, softcap=2.0)
    yield grouped(1, 5, [6, 3], *tables, do_rotary=1, rotary_interleaved=1)
    yield grouped(2, 3, [5], smooth_softmax=1)
    yield grouped(2, 3, [5], None, None, None, floats(1, 4, 2, 5), floats(4))


FAMILIES = (
    older_opsets,
    windows,
    resampling,
    indexing,
    recurrences,
    control_flow,
    quantised,
    fused_layers,
    fused_attention,
)
CASES = {
    f"{family.__name__}-{i}-{case.model.graph.node[0].op_type}": case
    for family in FAMILIES
    for i, case in enumerate(family())
}

# ONNX Runtime lacks these. The newest onnx's node tests check their values.
NEWER_CASES = {
    case.model.graph.node[0].op_type: case
    for case in [
        node("Expm1", floats(3), opset=29),
        node("Log1p", floats(3) ** 2, opset=29),
        node("LogCumSumExp", floats(2, 7), opset=29, axis=1),
        node("SwiGLU", *floats(2, 3), opset=29, alpha=1.5),
        node("GeGLU", *floats(2, 3), opset=29),
        node("GroupedMatMul", floats(3, 2), floats(4, 2, 5), i64([[0, 3], [3, 3], [1, 2]]), floats(4, 5), opset=29),
        node("ScatterElements", floats(4), i64([0, 2, 0]), floats(3), opset=29, reduction="mean"),
        node(
            "Attention", *floats(3, 1, 2, 3, 4), None, None, None, i64([2]), opset=25, is_causal=1, left_window_size=1
        ),
    ]
}
