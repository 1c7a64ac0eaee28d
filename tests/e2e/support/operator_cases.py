"""Small seeded graphs that put operators together, in the variants that change the plan.

A pack is one model with an output for each case, so that few processes run many cases.
"""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

END = 2**62


class Pack:
    def __init__(self, opset, **inputs):
        self.opset = opset
        self.inputs = inputs
        self.random = np.random.default_rng(7)
        self.nodes = []
        self.constants = []
        self.cases = []

    def operand(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def __call__(self, operator, *inputs, outputs=1, **attributes):
        """Adds a node. An input is a tensor's name, or numbers for a constant."""
        names = [f"{operator}{len(self.nodes)}_{index}" for index in range(outputs)]
        operands = [self.operand(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, operands, names, **attributes))
        return names[0] if outputs == 1 else names

    def case(self, name, tensor):
        self.nodes.append(helper.make_node("Identity", [tensor], [name]))
        self.cases.append(name)

    def normal(self, *shape):
        return self.random.standard_normal(shape)

    def conv(self, x, channels, filters, size=(3, 3), group=1, **attributes):
        weights = self.normal(filters, channels // group, *size)
        weights /= np.sqrt(weights[0].size)
        if "auto_pad" not in attributes:
            attributes.setdefault("pads", [size[0] // 2, size[1] // 2] * 2)
        return self("Conv", x, weights, self.normal(filters) / 2, group=group, **attributes)

    def linear(self, x, channels, filters):
        product = self("MatMul", x, self.normal(channels, filters) / np.sqrt(channels))
        return self("Add", product, self.normal(filters))

    def silu(self, x):
        return self("Mul", x, self("Sigmoid", x))

    def model(self):
        describe = helper.make_tensor_value_info
        inputs = [describe(name, TensorProto.FLOAT, shape) for name, shape in self.inputs.items()]
        outputs = [describe(name, TensorProto.FLOAT, None) for name in self.cases]
        graph = helper.make_graph(self.nodes, "pack", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def convolutions():
    p = Pack(13, x=[1, 5, 13, 11], wide=[1, 16, 10, 12])
    p.case("odd channels", p.conv("x", 5, 7))
    p.case("one filter", p.conv("x", 5, 1, (1, 1)))
    p.case("no bias", p("Conv", "x", p.normal(3, 5, 2, 2)))
    p.case("stride", p.conv("wide", 16, 24, strides=[2, 2]))
    p.case("oblong window and stride", p.conv("x", 5, 8, (1, 5), strides=[2, 3]))
    p.case("dilation", p.conv("wide", 16, 8, dilations=[2, 3], pads=[2, 3, 2, 3]))
    p.case("uneven pads", p.conv("x", 5, 6, pads=[0, 2, 1, 0]))
    p.case("same upper", p.conv("wide", 16, 8, strides=[2, 2], auto_pad="SAME_UPPER"))
    p.case("same lower", p.conv("wide", 16, 8, strides=[2, 2], auto_pad="SAME_LOWER"))
    p.case("valid", p.conv("wide", 16, 8, auto_pad="VALID"))
    means = p("Reshape", p("GlobalAveragePool", "wide"), [1, 1, 16])
    p.case("across channels", p("Sigmoid", p("Conv", means, p.normal(1, 1, 5), pads=[2, 2])))
    line = (p("Reshape", "wide", [1, 16, -1]), p.normal(6, 8, 3), p.normal(6))
    p.case("one dimension", p("Conv", *line, group=2, strides=[2], dilations=[3], pads=[1, 4]))
    p.case("groups", p.conv("wide", 16, 32, group=2))
    p.case("thin groups", p.conv("wide", 16, 12, group=4))
    p.case("depthwise", p.silu(p.conv("wide", 16, 16, group=16)))
    p.case("odd depthwise", p.conv("x", 5, 5, (5, 5), group=5, strides=[2, 2]))
    p.case("depthwise multiplier", p.conv("x", 5, 10, group=5))
    p.case("odd after odd", p.conv(p("Sigmoid", p.conv("x", 5, 3)), 3, 9, (1, 1)))
    for activation in ("Relu", "Sigmoid", "Tanh", "HardSigmoid"):
        p.case(activation, p(activation, p.conv("wide", 16, 16, (1, 1))))
    p.case("leaky", p("LeakyRelu", p.conv("wide", 16, 16), alpha=0.1))
    statistics = [p.normal(6), p.normal(6), p.normal(6), p.random.uniform(0.5, 2, 6)]
    p.case("batch norm", p("Relu", p("BatchNormalization", p.conv("x", 5, 6), *statistics)))
    p.case("scale after activation", p("Mul", p("Relu", p.conv("x", 5, 6)), p.normal(6, 1, 1)))
    p.case("subtracted from", p("Sub", p.normal(6, 1, 1), p.conv("x", 5, 6)))
    return p


def blocks():
    p = Pack(13, x=[1, 16, 12, 10])
    trunk = p.silu(p.conv("x", 16, 16, (1, 1)))
    p.case("residual after", p("Add", trunk, p.silu(p.conv(trunk, 16, 16))))
    p.case("residual before", p("Relu", p("Add", p.conv(trunk, 16, 16), trunk)))
    p.case("residual of the input", p("Add", p.conv(trunk, 16, 16, group=16), "x"))
    odd = p.conv(trunk, 16, 5, (1, 1))
    p.case("odd residual", p("Relu", p("Add", odd, p.conv(odd, 5, 5))))
    twice = p.conv(trunk, 16, 8, (1, 1))
    p.case("added to itself", p("Add", twice, twice))

    left, right = p("Split", trunk, [8, 8], axis=1, outputs=2)
    branch = p("Add", right, p.silu(p.conv(right, 8, 8)))
    p.case("split and concat", p.conv(p("Concat", left, right, branch, axis=1), 24, 8, (1, 1)))
    p.case("odd concat", p.conv(p("Concat", odd, trunk, odd, axis=1), 26, 4, (1, 1)))
    inner = p("Concat", p.conv(left, 8, 8), p.conv(left, 8, 8, (1, 1)), axis=1)
    p.case("nested concat", p.conv(p("Concat", inner, trunk, axis=1), 32, 8, (1, 1)))
    p.case("concat of rows", p.conv(p("Concat", p.conv(left, 8, 8), right, axis=2), 8, 8))
    p.case("odd slice", p.conv(p("Slice", trunk, [3], [10], [1]), 7, 8, (1, 1)))
    p.case("crop", p.conv(p("Slice", trunk, [1, 2], [9, 9], [2, 3]), 16, 8))

    pools = [p("MaxPool", left, kernel_shape=[k, k], pads=[k // 2] * 4) for k in (5, 9, 13)]
    p.case("pyramid", p.conv(p("Concat", left, *pools, axis=1), 32, 8, (1, 1)))
    halved = p("MaxPool", trunk, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    doubled = p("Resize", halved, "", [1.0, 1.0, 2.0, 2.0], mode="nearest")
    p.case("down and up", p.conv(p("Concat", doubled, trunk, axis=1), 32, 8, (1, 1)))
    p.case("pool ceil", p("MaxPool", odd, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1))
    p.case("pool uneven", p("MaxPool", "x", kernel_shape=[2, 3], pads=[0, 1, 1, 2]))
    gate = p("Sigmoid", p.conv(p("MaxPool", trunk, kernel_shape=[12, 10]), 16, 16, (1, 1)))
    p.case("squeeze and excite", p("Mul", trunk, gate))

    heads = [
        p("Transpose", p("Reshape", p.conv(x, 16, 21, (1, 1)), [1, 3, 7, -1]), perm=[0, 1, 3, 2])
        for x in (trunk, halved)
    ]
    rows = p("Sigmoid", p("Concat", *[p("Reshape", head, [1, -1, 7]) for head in heads], axis=1))
    centre, size, rest = p("Split", rows, [2, 2, 3], axis=2, outputs=3)
    centre = p("Add", p("Mul", centre, 2.0), p.normal(1, 450, 2))
    p.case("head", p("Concat", centre, p("Pow", p("Mul", size, 2.0), 2.0), rest, axis=2))
    return p


def focus_stem():
    p = Pack(11, x=[1, 3, 20, 28])
    corners = ([0, 0], [1, 0], [0, 1], [1, 1])
    parts = [p("Slice", "x", corner, [END, END], [2, 3], [2, 2]) for corner in corners]
    p.case("focus", p.silu(p.conv(p("Concat", *parts, axis=1), 12, 16)))
    return p


def strided_stem(size, pad):
    p = Pack(11, x=[1, 3, 20, 28])
    p.case("stem", p("Relu", p.conv("x", 3, 16, (size, size), strides=[2, 2], pads=[pad] * 4)))
    return p


def elementwise():
    p = Pack(14, x=[1, 3, 5, 7], y=[1, 3, 1, 7], long=[1, 9, 2500])
    positive = p("Add", p("Mul", "y", "y"), 0.5)
    for operator in ("Add", "Sub", "Mul", "Div", "Min", "Max"):
        p.case(f"{operator} tensors", p(operator, "x", positive))
        p.case(f"{operator} scalar", p(operator, "x", 0.75))
        p.case(f"{operator} of a constant", p(operator, p.normal(5, 1), positive))
    for operator in ("Relu", "Sigmoid", "Tanh", "Exp", "Neg", "HardSwish", "LeakyRelu"):
        p.case(operator, p(operator, p("Mul", "x", 3.0)))
    p.case("HardSigmoid", p("HardSigmoid", "x", alpha=0.7, beta=0.3))
    p.case("Sqrt", p("Sqrt", positive))
    p.case("square", p("Pow", "x", 2.0))
    p.case("power", p("Pow", positive, "x"))
    p.case("power of a constant", p("Pow", 2.0, "x"))
    p.case("three operands", p("Max", "x", "y", p.normal(7)))
    p.case("Clip", p("Clip", "x", -0.5, 0.25))
    p.case("Clip above", p("Clip", "x", "", 0.25))
    p.case("saturated sigmoid", p("Sigmoid", p("Mul", "x", 500.0)))
    p.case("saturated silu", p.silu(p("Mul", "x", 500.0)))
    p.case("long rows", p.silu(p("Add", "long", p.normal(9, 1))))
    p.case("first operand broadcast", p("Sub", p("Exp", "y"), "x"))
    statistics = [p.normal(3), p.normal(3), p.normal(3), p.random.uniform(0.5, 2, 3)]
    p.case("BatchNormalization", p("BatchNormalization", "x", *statistics, epsilon=0.1))
    chain = "x"
    for _ in range(6):
        chain = p("Tanh", p("Add", p("Mul", chain, "y"), p.normal(7)))
    p.case("long chain", chain)
    return p


def movement():
    p = Pack(18, x=[1, 4, 6, 5])
    p.case("the input itself", p("Dropout", "x"))
    p.case("Reshape", p("Reshape", "x", [0, 0, -1, 3]))
    p.case("scalar", p("Reshape", p("Slice", "x", [1, 2, 3], [2, 3, 4], [1, 2, 3]), np.int64([])))
    p.case("Flatten", p("Flatten", "x", axis=2))
    p.case("Squeeze", p("Squeeze", "x"))
    p.case("Unsqueeze", p("Squeeze", p("Unsqueeze", "x", [-1, 2]), [0]))
    p.case("Transpose", p("Transpose", "x"))
    p.case("reshape after transpose", p("Reshape", p("Transpose", "x", perm=[2, 0, 3, 1]), [8, 15]))
    p.case("Expand", p("Expand", p("Slice", "x", [0], [1], [2]), [2, 1, 3, 1]))
    p.case("Concat first axis", p("Concat", "x", p("Neg", "x"), p.normal(1, 4, 6, 5), axis=0))
    p.case("Concat last axis", p("Concat", "x", "x", axis=-1))
    p.case("uneven Split", p("Split", "x", axis=3, num_outputs=2, outputs=2)[1])
    p.case("Slice with steps", p("Slice", "x", [1, -4], [END, -1], [2, 3], [2, 2]))
    p.case("Slice backwards", p("Slice", "x", [-1, 4], [-END, 0], [3, 2], [-1, -3]))
    p.case("Gather one", p("Gather", "x", -2, axis=1))
    p.case("Gather many", p("Gather", "x", [[4, 0], [0, 2]], axis=3))
    p.case("Resize by scales", p("Resize", "x", "", [1.0, 1.0, 3.0, 2.0]))
    p.case("Resize to sizes", p("Resize", "x", "", "", [12, 5], axes=[2, 3]))
    p.case("Cast", p("Cast", p("Cast", "x", to=TensorProto.DOUBLE), to=TensorProto.FLOAT))

    shape = p("Shape", "x")
    columns = p("Gather", shape, 3)
    half = p("Floor", p("Div", p("Cast", columns, to=TensorProto.FLOAT), 2.0))
    end = p("Unsqueeze", p("Cast", half, to=TensorProto.INT64), [0])
    p.case("computed slice", p("Slice", "x", p("Constant", value_ints=[0]), end, [3]))
    ramp = p("Cast", p("Range", 0, columns, 1), to=TensorProto.FLOAT)
    p.case("Range", p("Add", "x", ramp))
    ones = p("ConstantOfShape", [4], value=numpy_helper.from_array(np.int64([1])))
    target = p("Where", p("Equal", shape, 1), p("Mul", ones, 2), shape)
    p.case("computed Expand", p("Expand", "x", target))
    p.case("constant output", ramp)

    def branch(operator, *inputs):
        node = helper.make_node(operator, inputs, [f"inner {operator}"])
        result = helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, None)
        return helper.make_graph([node], operator, [], [result])

    branches = {
        "then_branch": branch("Relu", "x"),
        "else_branch": branch("Sub", p("Exp", "x"), ramp),
    }
    p.case("If", p("If", p("Equal", columns, 1), **branches))
    return p


def attention():
    p = Pack(17, x=[1, 11, 32], odd=[1, 3, 7, 5], long=[1, 2, 1500])

    def heads(x, order):
        return p("Transpose", p("Reshape", p.linear(x, 32, 32), [1, -1, 4, 8]), perm=order)

    def attend(queries, memory):
        query = p("Mul", heads(queries, [0, 2, 1, 3]), 8**-0.5)
        weights = p("Softmax", p("MatMul", query, heads(memory, [0, 2, 3, 1])))
        mixed = p("Transpose", p("MatMul", weights, heads(memory, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        summed = p("Add", queries, p.linear(p("Reshape", mixed, [1, -1, 32]), 32, 32))
        return p("LayerNormalization", summed, p.normal(32), p.normal(32))

    p.case("self attention", attend("x", "x"))
    p.case("constant queries", attend(p.operand(p.normal(1, 5, 32)), "x"))
    p.case("feed forward", p("Add", "x", p.linear(p("Relu", p.linear("x", 32, 20)), 20, 32)))
    p.case("odd linear", p("Sigmoid", p.linear("odd", 5, 3)))
    p.case("constant on the left", p("MatMul", p.normal(2, 7), "odd"))
    p.case("constant matrices", p("MatMul", "odd", p.normal(3, 5, 2)))
    turned = p("Transpose", "odd", perm=[0, 1, 3, 2])
    p.case("left transposed", p("MatMul", turned, "odd"))
    p.case("broadcast matrices", p("MatMul", "odd", p("Slice", turned, [0], [1], [1])))
    column = p("Slice", "odd", [0], [1], [3])
    p.case("outer product", p("MatMul", column, p("Transpose", column, perm=[0, 1, 3, 2])))
    matrix = p("Reshape", "x", [11, 32])
    p.case("Gemm", p("Gemm", matrix, p.normal(6, 32), p.normal(6), transB=1))
    scaled = p("Gemm", matrix, p.normal(11, 3), p.normal(32, 1), transA=1, alpha=0.5, beta=2.0)
    p.case("Gemm scaled", scaled)
    p.case("Softmax inner axis", p("Softmax", "odd", axis=1))
    p.case("Softmax long", p("Softmax", "long"))
    p.case("Softmax of large values", p("Softmax", p("Add", p("Mul", "odd", 0.0), 1000.0)))
    p.case("LayerNormalization two axes", p("LayerNormalization", "odd", p.normal(7, 5), axis=2))
    return p


def spelled_out():
    """What exporters write in several nodes and the passes join, and near misses of that."""
    p = Pack(13, x=[1, 16, 6, 5], rows=[1, 7, 24])
    x = p("Mul", p.conv("x", 16, 8, (1, 1)), 3.0)

    def bell(divisor=2**0.5):
        return p("Add", p("Erf", p("Div", x, divisor)), 1.0)

    p.case("GELU", p("Mul", p("Mul", x, bell()), 0.5))
    p.case("GELU, halved first", p("Mul", p("Mul", x, 0.5), bell()))
    p.case("GELU, halved gate", p("Mul", x, p("Mul", 0.5, bell())))
    p.case("not GELU", p("Mul", x, bell(1.5)))
    p.case("hard-swish", p("Mul", x, p("HardSigmoid", x, alpha=1 / 6)))
    p.case("not hard-swish", p("Mul", x, p("HardSigmoid", x)))
    p.case("clipped hard-swish", p("Div", p("Mul", x, p("Clip", p("Add", x, 3.0), 0.0, 6.0)), 6.0))
    p.case("mish", p("Mul", x, p("Tanh", p("Softplus", x))))
    p.case("PRelu after a layer", p("PRelu", p.conv("x", 16, 8), p.normal(8, 1, 1)))

    def normalised(value, axis, other_axis, *sizes):
        centred = p("Sub", value, p("ReduceMean", value, axes=[axis]))
        variance = p("ReduceMean", p("Pow", centred, 2.0), axes=[other_axis])
        normal = p("Div", centred, p("Sqrt", p("Add", variance, 0.01)))
        return p("Add", p("Mul", normal, p.normal(*sizes)), p.normal(*sizes))

    p.case("layer norm", normalised("rows", -1, -1, 24))
    p.case("layer norm scaled by row", normalised("rows", -1, -1, 7, 1))
    p.case("layer norm of channels", p.conv(normalised(x, 1, 1, 8, 1, 1), 8, 8))
    p.case("not layer norm", normalised("rows", 2, 1, 24))

    def padded(*value):
        return p("Pad", x, [0, 0, 0, 2, 0, 0, 1, 1], *value)

    p.case("padded layer", p.conv(padded(), 8, 8, strides=[2, 2], pads=[0] * 4))
    p.case("layer padded with ones", p.conv(padded(1.0), 8, 8))
    p.case("padded pool", p("MaxPool", padded(), kernel_shape=[2, 2]))
    return p


def resampling():
    p = Pack(18, x=[1, 16, 9, 12])
    trunk, odd = p.conv("x", 16, 40), p.conv("x", 16, 5)
    gate = p("Sigmoid", p.conv(p("GlobalAveragePool", trunk), 40, 40, (1, 1)))
    p.case("squeeze and excite", p("Mul", trunk, gate))
    p.case("classifier", p.linear(p("Flatten", p("ReduceMean", odd, [2, 3])), 5, 7))
    p.case("axes apart", p("ReduceSum", trunk, [1, 3], keepdims=0))
    pooled = p("AveragePool", odd, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    p.case("pooled shortcut", p.conv(pooled, 5, 8, (1, 1)))
    doubled = p("Resize", trunk, "", [1.0, 1.0, 2.0, 2.0], mode="linear")
    p.case("enlarged into a concat", p.conv(p("Concat", doubled, doubled, axis=1), 80, 8, (1, 1)))
    p.case("nearest by a fraction", p("Resize", odd, "", "", [1, 5, 4, 17]))
    table = p("Resize", p.normal(1, 5, 20, 20), "", "", [1, 5, 9, 12], mode="cubic", antialias=1)
    p.case("position table", p("Add", odd, table))
    p.case("reflected", p.conv(p("Pad", odd, [0, 0, 2, -1, 0, 0, 1, 3], mode="reflect"), 5, 8))
    p.case("transposed", p("ConvTranspose", odd, p.normal(5, 4, 2, 2), p.normal(4), strides=[2, 2]))
    return p


def decoder():
    """A transformer's choice of queries and its deformable attention, and an end-to-end head."""
    p = Pack(17, memory=[1, 120, 64], scores=[1, 120, 40], offsets=[1, 2, 9, 6, 2])
    best = p("ReduceMax", "scores", axes=[-1], keepdims=0)
    chosen = p("Unsqueeze", p("TopK", best, [9], outputs=2)[1], [-1])
    queries = p("GatherElements", "memory", p("Tile", chosen, [1, 1, 64]), axis=1)
    anchors = p("GatherElements", p.normal(1, 120, 2), p("Expand", chosen, [1, 9, 2]), axis=1)
    centres = p("Reshape", p("Tanh", anchors), [1, 9, 1, 2])
    grids = p(
        "Split", p("Add", centres, p("Mul", p("Squeeze", "offsets", [0]), 0.4)), axis=2, outputs=2
    )
    levels = p("Split", p.linear("memory", 64, 64), [96, 24], axis=1, outputs=2)
    shares = p("Softmax", p("Reshape", p.linear(queries, 64, 12), [9, 2, 1, 6]))
    shares = p("Transpose", shares, perm=[1, 2, 0, 3])

    def samples():
        pictures = [
            p("Reshape", p("Transpose", level, perm=[0, 2, 1]), [2, 32, *size])
            for level, size in zip(levels, ([8, 12], [4, 6]), strict=True)
        ]
        return [p("GridSample", *pair) for pair in zip(pictures, grids, strict=True)]

    stacked = p("Concat", *[p("Unsqueeze", part, [3]) for part in samples()], axis=3)
    for name, joined in {
        "stacked levels": p("Reshape", stacked, [2, 32, 9, 6]),
        "joined levels": p("Concat", *samples(), axis=-1),
    }.items():
        mixed = p("Reshape", p("ReduceSum", p("Mul", joined, shares), [-1]), [1, 64, 9])
        p.case(name, p.linear(p("Transpose", mixed, perm=[0, 2, 1]), 64, 8))
    p.case("plain samples", samples()[1])

    # Rounding makes ties. The indices pass 2,048, beyond which FP16 has only even numbers.
    flat = p("Flatten", p("Round", p("Mul", "scores", 4.0)))
    values, indices = p("TopK", flat, [300], outputs=2)
    rows = p("Gather", "memory", p("Squeeze", p("Div", indices, 40), [0]), axis=1)
    p.case("top scores", values)
    p.case("top classes", p("Cast", p("Mod", indices, 40), to=TensorProto.FLOAT))
    p.case("top rows", p.linear(rows, 64, 8))
    lowest = p("TopK", flat, [1500], largest=0, outputs=2)[1]
    p.case("lowest classes", p("Cast", p("Mod", lowest, 40), to=TensorProto.FLOAT))
    p.case("short rows", p("TopK", "scores", [4], outputs=2)[0])
    p.case("best class", p("Cast", p("ArgMax", "scores", axis=2), to=TensorProto.FLOAT))
    p.case("masked", p.linear(p("Where", p.normal(120, 1) > 0, 0.0, "memory"), 64, 8))
    p.case("product with a vector", p("MatMul", "scores", p.normal(40)))
    p.case("Einsum", p("Einsum", "memory", "scores", equation="bqc,bqk->kc"))
    return p


def old_opset():
    p = Pack(9, x=[1, 4, 6, 5])
    p.case("Slice", p("Slice", "x", starts=[1], ends=[-1], axes=[2]))
    p.case("Split", p("Split", "x", split=[1, 3], axis=1, outputs=2)[1])
    p.case("Squeeze", p("Squeeze", p("Unsqueeze", "x", axes=[4]), axes=[0]))
    p.case("Clip", p("Clip", "x", min=-0.5, max=0.25))
    p.case("Softmax", p("Softmax", "x", axis=2))
    p.case("Upsample", p("Upsample", "x", [1.0, 1.0, 2.0, 3.0]))
    return p


PACKS = {
    "convolutions": convolutions,
    "blocks": blocks,
    "focus_stem": focus_stem,
    "even_stem": lambda: strided_stem(6, 2),
    "odd_stem": lambda: strided_stem(7, 3),
    "elementwise": elementwise,
    "movement": movement,
    "attention": attention,
    "spelled_out": spelled_out,
    "resampling": resampling,
    "decoder": decoder,
    "old_opset": old_opset,
}
