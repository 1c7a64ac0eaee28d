"""Seeded networks made of the blocks that detectors use, put together as no real one is.

Blocks take any earlier tensor, those inside other blocks too, and some of those are outputs. So a
pass meets its pattern whole, with a part that something else reads, and with one detail changed.
"""

from typing import NamedTuple

import numpy as np

from operator_cases import END, Pack

WIDTHS = [1, 3, 4, 8, 12, 16, 24, 32, 40, 64]
MOST_CHANNELS = 160
LONGEST_SIDE = 64


class Image(NamedTuple):
    name: str
    channels: int
    height: int
    width: int

    @property
    def sides(self):
        return self.height, self.width

    @property
    def shape(self):
        return [1, *self[1:]]


class Network:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        sides = [self.pick([5, 8, 13, 16, 20, 32, 50, 64]) for _ in range(2)]
        self.images = [Image("x", self.pick([3, 3, 8, 16]), *sides)]
        self.pack = Pack(17, x=self.images[0].shape)
        self.pack.random = self.random

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, share):
        return self.random.random() < share

    def like(self, x, name, **changes):
        self.images.append(x._replace(name=name, **changes))
        return self.images[-1]

    def apply(self, operator, x, *others, **attributes):
        return self.like(x, self.pack(operator, x.name, *others, **attributes))

    def combine(self, operator, x, other):
        operands = [x.name, other] if self.chance(0.5) else [other, x.name]
        return self.like(x, self.pack(operator, *operands))

    def join(self, parts):
        name = self.pack("Concat", *(part.name for part in parts), axis=self.pick([1, -3]))
        return self.like(parts[0], name, channels=sum(part.channels for part in parts))

    def peer(self, x, same_channels):
        return self.pick(
            [
                each
                for each in self.images
                if each.sides == x.sides and (each.channels == x.channels or not same_channels)
            ]
        )

    def conv(self, x, filters, size, stride=1, group=1, dilation=1):
        name = self.pack.conv(
            x.name,
            x.channels,
            filters,
            (size, size),
            group,
            strides=[stride] * 2,
            dilations=[dilation] * 2,
            pads=[size // 2 * dilation] * 4,
        )
        shortfall = (size - 1 - size // 2 * 2) * dilation + 1
        height, width = ((side - shortfall) // stride + 1 for side in x.sides)
        return self.like(x, name, channels=filters, height=height, width=width)

    def activate(self, x):
        kind = self.pick(["silu", "silu", "swish", "gelu", "Relu", "LeakyRelu", "Clip", "Identity"])
        if kind == "silu":
            return self.combine("Mul", x, self.apply("Sigmoid", x).name)
        if kind == "swish":
            gate = self.apply("HardSigmoid", x, alpha=self.pick([1 / 6, 0.2]))
            return self.combine("Mul", x, gate.name)
        if kind == "gelu":
            error = self.apply("Erf", self.apply("Div", x, self.pick([2**0.5, 1.5])))
            product = self.combine("Mul", x, self.combine("Add", error, 1.0).name)
            return self.combine("Mul", product, self.pick([0.5, 0.6]))
        return self.apply(kind, x, *([0.0, self.pick([1.0, 6.0])] if kind == "Clip" else []))

    def unit(self, x, filters=None, size=None):
        filters = filters or self.pick(WIDTHS)
        return self.activate(self.conv(x, filters, size or self.pick([1, 1, 3])))


def layer(n, x):
    size, stride = n.pick([1, 2, 3, 3, 5, 6]), n.pick([1, 2])
    return n.activate(n.conv(x, n.pick(WIDTHS), size, stride, dilation=n.pick([1, 1, 1, 2])))


def separable(n, x):
    filters = x.channels * n.pick([1, 1, 1, 2])
    return n.unit(n.activate(n.conv(x, filters, n.pick([3, 5, 7]), n.pick([1, 2]), x.channels)))


def padded_layer(n, x):
    top, left, bottom, right = (int(pad) for pad in n.random.integers(0, 3, 4))
    pads = [0, 0, top, left, 0, 0, bottom, right]
    name = n.pack("Pad", x.name, pads, n.pick([0.0, 0.0, 1.0]), mode=n.pick(["constant", "edge"]))
    return n.unit(n.like(x, name, height=x.height + top + bottom, width=x.width + left + right))


def residual(n, x):
    y = n.conv(n.unit(x), x.channels, n.pick([1, 3]))
    y = n.activate(y) if n.chance(0.5) else y
    return n.activate(n.combine(n.pick(["Add", "Add", "Sub"]), y, n.peer(x, True).name))


def branches(n, x):
    filters = n.pick([x.channels, *WIDTHS])
    first, second = (n.conv(x, filters, n.pick([1, 3, 5]), 1) for _ in range(2))
    return n.activate(n.combine("Add", first, second.name))


def scaled(n, x):
    shape = n.pick([(), (x.channels, 1, 1), (1, x.channels, 1, 1), (x.width,), (x.height, 1)])
    return n.combine(n.pick(["Mul", "Add", "Sub"]), x, n.random.uniform(-1.5, 1.5, shape))


def batch_norm(n, x):
    scale, bias, mean = (n.pack.normal(x.channels) for _ in range(3))
    return n.apply("BatchNormalization", x, scale, bias, mean, n.random.uniform(1, 2, x.channels))


def partial_stage(n, x):
    half = n.pick(WIDTHS)
    if n.chance(0.5):
        parts = [n.unit(x, half, 1), n.unit(x, half, 1)]
    else:
        names = n.pack("Split", n.unit(x, 2 * half, 1).name, [half, half], axis=1, outputs=2)
        parts = [n.like(x, name, channels=half) for name in names]
    start = n.pick(parts)
    parts.append(n.combine("Add", n.unit(n.unit(start), half, 3), start.name))
    return n.unit(n.join([parts[at] for at in n.random.permutation(3)[: n.pick([2, 3])]]), size=1)


def pyramid(n, x):
    parts = [n.unit(x, n.pick([8, 12, 16]), 1)]
    in_turn = n.chance(0.5)
    for size in n.pick([(5, 5, 5), (3, 3), (5, 3, 5)] if in_turn else [(5, 9, 13), (3, 7), (9, 5)]):
        source = parts[-1] if in_turn else parts[0]
        parts.append(n.apply("MaxPool", source, kernel_shape=[size] * 2, pads=[size // 2] * 4))
    return n.unit(n.join(parts[:: n.pick([1, 1, -1])]), size=1)


def pool(n, x):
    operator, rounds_up = n.pick(["MaxPool", "AveragePool"]), n.pick([0, 1])
    name = n.pack(operator, x.name, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=rounds_up)
    height, width = ((side + rounds_up) // 2 for side in x.sides)
    return n.unit(n.like(x, name, height=height, width=width))


def upsample(n, x):
    name = n.pack("Resize", x.name, "", [1.0, 1.0, 2.0, 2.0], mode=n.pick(["nearest", "linear"]))
    large = n.like(x, name, height=2 * x.height, width=2 * x.width)
    return n.unit(n.join([large, n.peer(large, False)][:: n.pick([1, -1])]), size=1)


def concatenate(n, x):
    return n.join([x, *(n.peer(x, False) for _ in range(n.pick([1, 2])))])


def take_channels(n, x):
    start, step = int(n.random.integers(x.channels)), n.pick([1, 1, 2, -1])
    end = n.pick([END, start + 8]) if step > 0 else -END
    name = n.pack("Slice", x.name, [start], [end], [1], [step])
    return n.like(x, name, channels=len(range(x.channels)[start:end:step]))


def shuffle(n, x):
    x = n.unit(x, n.pick([8, 12, 32]))
    groups = n.pack("Reshape", x.name, [1, n.pick([2, 4]), -1, *x.sides])
    return n.like(x, n.pack("Reshape", n.pack("Transpose", groups, perm=[0, 2, 1, 3, 4]), x.shape))


def excite(n, x):
    mean = Image(n.pack("GlobalAveragePool", x.name), x.channels, 1, 1)
    gate = n.apply("Sigmoid", n.conv(n.unit(mean, size=1), x.channels, 1))
    return n.combine("Mul", x, gate.name)


def attend(n, x):
    p, heads, width = n.pack, n.pick([1, 2]), n.pick([8, 32, 64])
    packed = p("Reshape", n.conv(x, 3 * heads * width, 1).name, [1, heads, 3 * width, -1])
    queries, keys, values = p("Split", packed, [width] * 3, axis=2, outputs=3)
    scores = p("MatMul", p("Transpose", queries, perm=[0, 1, 3, 2]), keys)
    shares = p("Softmax", p("Mul", scores, 1 / width), axis=n.pick([-1, -1, 2]))
    mixed = p("MatMul", values, p("Transpose", shares, perm=[0, 1, 3, 2]))
    return n.like(x, p("Reshape", mixed, [1, -1, *x.sides]), channels=heads * width)


def mix_tokens(n, x):
    p, x = n.pack, n.conv(x, n.pick([12, 32, 40]), 1)
    tokens = p("Transpose", x.name, perm=[0, 2, 3, 1])
    normal = p("LayerNormalization", tokens, p.normal(x.channels), p.normal(x.channels))
    mixed = p.linear(p("Relu", p.linear(normal, x.channels, 24)), 24, x.channels)
    return n.like(x, p("Transpose", p("Add", mixed, tokens), perm=[0, 3, 1, 2]))


def head(n):
    """Joins levels into rows, and treats their parts apart."""
    p, bins, classes = n.pack, n.pick([4, 16]), n.pick([1, 3, 8])
    levels = [
        n.join([n.conv(x, 4 * bins, 1), n.conv(x, classes, 1)])
        for x in (n.pick(n.images) for _ in range(n.pick([1, 2, 3])))
    ]
    rows = p("Concat", *(p("Reshape", x.name, [1, x.channels, -1]) for x in levels), axis=2)
    boxes, scores = p("Split", rows, [4 * bins, classes], axis=1, outputs=2)
    shares = p("Transpose", p("Reshape", boxes, [1, 4, bins, -1]), perm=[0, 2, 1, 3])
    weights = np.arange(bins, dtype=np.float32).reshape(1, bins, 1, 1) / bins
    distances = p("Conv", p("Softmax", shares, axis=n.pick([1, 1, 2])), weights)
    anchors = p.normal(1, n.pick([1, 4]), sum(x.height * x.width for x in levels))
    edges = p(n.pick(["Add", "Sub", "Mul"]), anchors, p("Reshape", distances, [1, 4, -1]))
    joined = p("Concat", edges, p("Sigmoid", scores), axis=1)
    return p("Transpose", joined, perm=[0, 2, 1]) if n.chance(0.5) else joined


BLOCKS = [
    layer,
    separable,
    padded_layer,
    residual,
    branches,
    scaled,
    batch_norm,
    partial_stage,
    pyramid,
    pool,
    upsample,
    concatenate,
    take_channels,
    shuffle,
    excite,
    attend,
    mix_tokens,
]


def can_take(block, x):
    if block is pool:
        return min(x.sides) >= 2
    if block is upsample:
        return 2 * max(x.sides) <= LONGEST_SIDE
    return block is not attend or x.height * x.width <= 400


def random_network(seed):
    n = Network(seed)
    last = n.images[0]
    for _ in range(n.pick([2, 5, 10])):
        x = last if n.chance(0.7) else n.pick(n.images)
        x = n.unit(x) if x.channels > MOST_CHANNELS else x
        last = n.pick([block for block in BLOCKS if can_take(block, x)])(n, x)
    n.pack.case("last", last.name)
    if n.chance(0.4):
        n.pack.case("head", head(n))
    for index in range(n.pick([0, 1, 3])):
        n.pack.case(f"inner {index}", n.pick(n.images[1:]).name)
    return n.pack
