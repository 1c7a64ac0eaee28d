#pragma once

#include "support/random_graph.h"

namespace saccade {

// The blocks of transformers and of depthwise networks, unfused as an importer leaves them.
class BlockMaker : public GraphMaker {
 public:
  using GraphMaker::GraphMaker;

  ValueId patches(int side, int filters) {
    const Shape size = shape(picture());
    return add(graph::Conv{weights({filters, size[1], side, side}, 0.5F / side),
                           weights({filters}, 0.5F),
                           {.size = {side, side}, .stride = {side, side}}},
               {picture()}, {1, filters, size[2] / side, size[3] / side});
  }

  ValueId gelu(ValueId from) {
    const ValueId erf = function(function(from, Function::divide, std::sqrt(2.0F)), Function::erf);
    return function(combine(from, Function::multiply, function(erf, Function::add, 1)),
                    Function::multiply, 0.5F);
  }

  ValueId clipped(ValueId from, float ceiling) {
    return function(function(from, Function::maximum, 0), Function::minimum, ceiling);
  }

  // A layer with each activation that only the GPU's epilogues have, depthwise and not.
  ValueId gpu_activations(ValueId from) {
    constexpr int width = 40;
    for (const int groups : {1, width}) {
      from = gelu(conv(from, width, 3, 1, groups));
      from = function(conv(from, width, 5, 1, groups), Function::hard_swish);
      from = clipped(conv(from, width, 3, 1, groups), 1.5F);
    }
    return from;
  }

  // As MobileNetV3 has it when `hard`, and otherwise as EfficientNet does.
  ValueId excitation(ValueId from, int squeezed, bool hard) {
    const Shape size = shape(from);
    const ValueId rows = add(graph::Reshape{}, {from}, {1, size[1], 1, size[2] * size[3]});
    const ValueId means =
        add(graph::Apply{Reduce{Reduce::Kind::mean}, {{3}}, {}}, {rows}, {1, size[1], 1, 1});
    const ValueId narrow = conv(means, squeezed);
    const ValueId wide =
        conv(hard ? function(narrow, Function::relu) : silu(narrow), static_cast<int>(size[1]));
    if (!hard) {
      return combine(from, Function::multiply, function(wide, Function::sigmoid));
    }
    const ValueId gate =
        clipped(function(function(wide, Function::divide, 6), Function::add, 0.5F), 1);
    return add(graph::Elementwise{{{Function::multiply, 1}}}, {gate, from}, size);
  }

  // Swin's, with a window for each row of pixels: a table of positions, and a mask for each window.
  ValueId window_attention(ValueId from, int heads, int width, float masked = -100) {
    const Shape size = shape(from);
    const std::int64_t windows = size[2];
    const std::int64_t places = size[3];
    const auto project = [&](const std::vector<int>& order) {
      const Shape split{heads, width, windows, places};
      return add(graph::Transpose{order},
                 {add(graph::Reshape{}, {conv(from, heads * width)}, split)},
                 {split[order[0]], split[order[1]], split[order[2]], split[order[3]]});
    };
    const Shape square{windows, heads, places, places};
    ValueId scores = add(graph::MatMul{}, {project({2, 0, 3, 1}), project({2, 0, 1, 3})}, square);
    scores = combine(scores, Function::add, constant(noise({heads, places, places}, 4)));
    scores = function(scores, Function::multiply, 0.2F);
    graph::Tensor mask = noise({1, windows, 1, places, places});
    for (std::int64_t index = 0; index < std::ssize(mask.reals); ++index) {
      const std::int64_t distance = std::abs(index / places % places - index % places);
      mask.reals[index] = distance > 5 || (distance > 0 && mask.reals[index] > 0.5F) ? masked : 0;
    }
    scores = combine(add(graph::Reshape{}, {scores}, {1, windows, heads, places, places}),
                     Function::add, constant(mask));
    const ValueId shares = add(graph::Softmax{}, {add(graph::Reshape{}, {scores}, square)}, square);
    const ValueId mixed =
        add(graph::MatMul{}, {shares, project({2, 0, 3, 1})}, {windows, heads, places, width});
    return add(graph::Linear{weights({8, width, 1, 1}, 0.2F), weights({8}, 0.1F), {}}, {mixed},
               {windows, heads, places, 8});
  }

  // YOLOv5's: three anchors in each cell, with one sigmoid over their 5 + `classes` columns.
  ValueId anchor_rows(ValueId from, int classes) {
    const Shape size = shape(from);
    const std::int64_t cells = size[2] * size[3];
    const int columns = 5 + classes;
    const ValueId split = add(graph::Reshape{}, {conv(from, 3 * columns)}, {1, 3, columns, cells});
    const ValueId rows = function(
        add(graph::Transpose{{0, 1, 3, 2}}, {split}, {1, 3, cells, columns}), Function::sigmoid);
    const auto part = [&](int first, int count) {
      return add(graph::Slice{{0, 0, 0, first}, {1, 1, 1, 1}}, {rows}, {1, 3, cells, count});
    };
    const ValueId boxes = combine(part(0, 4), Function::add, constant(noise({cells, 4})));
    return add(graph::Reshape{},
               {add(graph::Concat{3}, {boxes, part(4, columns - 4)}, {1, 3, cells, columns})},
               {1, 3 * cells, columns});
  }
};

}  // namespace saccade
