#pragma once

#include <cmath>
#include <random>
#include <utility>
#include <vector>

#include "graph/graph.h"

namespace saccade {

// Builds seeded graphs over one small picture, unfused as an importer leaves them.
class GraphMaker {
 public:
  using Shape = graph::Shape;
  using ValueId = graph::ValueId;

  explicit GraphMaker(unsigned seed, const Shape& picture = {1, 3, 12, 8}) : random_(seed) {
    graph_.inputs = {graph_.add_value("picture", picture)};
    graph_.input_shapes = {picture};
  }

  ValueId picture() const { return graph_.inputs[0]; }
  Shape shape(ValueId value) const { return graph_.shape(value); }

  graph::Tensor noise(const Shape& shape, float deviation = 1) {
    graph::Tensor tensor{shape, std::vector<float>(graph::element_count(shape))};
    for (float& number : tensor.reals) {
      number = std::normal_distribution<float>(0, deviation)(random_);
    }
    return tensor;
  }

  std::vector<graph::Tensor> inputs(int batch) {
    Shape shape = graph_.input_shapes[0];
    shape[0] *= batch;
    return {noise(shape)};
  }

  ValueId conv(ValueId from, int filters, int size = 1, int stride = 1, int groups = 1) {
    Shape shape = graph_.shape(from);
    const std::int64_t channels = shape[1] / groups;
    const int pad = (size - 1) / 2;
    shape = {1, filters, (shape[2] + 2 * pad - size) / stride + 1,
             (shape[3] + 2 * pad - size) / stride + 1};
    const float deviation = 1 / std::sqrt(static_cast<float>(channels * size * size));
    return add(graph::Conv{weights({filters, channels, size, size}, deviation),
                           weights({filters}, 0.5F),
                           {{size, size}, {stride, stride}, {1, 1}, {pad, pad}, {pad, pad}},
                           groups,
                           {}},
               {from}, shape);
  }

  ValueId function(ValueId from, Function kind, float scalar = 0) {
    return add(graph::Elementwise{{{kind, -1, scalar}}}, {from}, graph_.shape(from));
  }

  ValueId combine(ValueId left, Function kind, ValueId right) {
    return add(graph::Elementwise{{{kind, 1}}}, {left, right}, graph_.shape(left));
  }

  ValueId silu(ValueId from) {
    return combine(from, Function::multiply, function(from, Function::sigmoid));
  }

  ValueId concat(const std::vector<ValueId>& parts) {
    Shape shape = graph_.shape(parts[0]);
    shape[1] = 0;
    for (const ValueId part : parts) {
      shape[1] += graph_.shape(part)[1];
    }
    return add(graph::Concat{1}, parts, shape);
  }

  ValueId channels(ValueId from, std::int64_t first, std::int64_t count) {
    Shape shape = graph_.shape(from);
    shape[1] = count;
    return add(graph::Slice{{0, first, 0, 0}, {1, 1, 1, 1}}, {from}, shape);
  }

  ValueId pool(ValueId from, int radius) {
    const int size = 2 * radius + 1;
    return add(graph::MaxPool{{{size, size}, {1, 1}, {1, 1}, {radius, radius}, {radius, radius}}},
               {from}, graph_.shape(from));
  }

  // YOLOX's first layer.
  ValueId focus() {
    const Shape shape = graph_.shape(picture());
    std::vector<ValueId> parts;
    for (const auto& [y, x] : {std::pair{0, 0}, {1, 0}, {0, 1}, {1, 1}}) {
      parts.push_back(add(graph::Slice{{0, 0, y, x}, {1, 1, 2, 2}}, {picture()},
                          {1, shape[1], shape[2] / 2, shape[3] / 2}));
    }
    return concat(parts);
  }

  // Self-attention over the pixels, as in a transformer.
  ValueId attention(ValueId from) {
    const Shape shape = graph_.shape(from);
    const std::int64_t width = shape[1];
    const std::int64_t length = shape[2] * shape[3];
    const ValueId columns = add(graph::Reshape{}, {from}, {1, width, length});
    const ValueId rows = add(graph::Transpose{{0, 2, 1}}, {columns}, {1, length, width});
    const ValueId queries =
        add(graph::Linear{weights({width, width, 1, 1}, 1.0F / width), weights({width}, 0.1F), {}},
            {rows}, {1, length, width});
    const ValueId scores = add(graph::MatMul{}, {queries, columns}, {1, length, length});
    const ValueId shares = add(graph::Softmax{}, {scores}, {1, length, length});
    const ValueId mixed = add(graph::MatMul{}, {shares, rows}, {1, length, width});
    const ValueId normal = add(graph::LayerNorm{weights({width}, 1), weights({width}, 1), 0.1F},
                               {combine(mixed, Function::add, rows)}, {1, length, width});
    return add(graph::Reshape{}, {add(graph::Transpose{{0, 2, 1}}, {normal}, {1, width, length})},
               shape);
  }

  // Several heads over the pixels, as YOLO11 has them when `turned`, and otherwise as RT-DETR does.
  ValueId heads(ValueId from, int count, int key_width, int value_width, bool turned) {
    const Shape shape = graph_.shape(from);
    const std::int64_t length = shape[2] * shape[3];
    const int width = 2 * key_width + value_width;
    const ValueId all =
        add(graph::Reshape{}, {conv(from, count * width)}, {1, count, width, length});
    const auto part = [&](int first, int size) {
      return add(graph::Slice{{0, 0, first, 0}, {1, 1, 1, 1}}, {all}, {1, count, size, length});
    };
    const auto turn = [&](ValueId value) {
      const Shape size = graph_.shape(value);
      return add(graph::Transpose{{0, 1, 3, 2}}, {value}, {1, count, size[3], size[2]});
    };
    const Shape square{1, count, length, length};
    const ValueId keys = function(part(key_width, key_width), Function::divide, 2);
    const ValueId scores = add(graph::MatMul{}, {turn(part(0, key_width)), keys}, square);
    const ValueId shares =
        add(graph::Softmax{}, {function(scores, Function::multiply, 0.4F)}, square);
    const ValueId values = part(2 * key_width, value_width);
    const ValueId mixed =
        turned
            ? add(graph::MatMul{}, {values, turn(shares)}, graph_.shape(values))
            : turn(add(graph::MatMul{}, {shares, turn(values)}, {1, count, length, value_width}));
    return add(graph::Reshape{}, {mixed}, {1, count * value_width, shape[2], shape[3]});
  }

  // YOLOX's: for each cell, a row of a box, an objectness and scores.
  ValueId rows_head(ValueId from, int classes) {
    const Shape shape = graph_.shape(from);
    const ValueId box =
        combine(conv(from, 4), Function::multiply, function(conv(from, 4), Function::tanh));
    const ValueId all = concat({box, function(conv(from, 1), Function::sigmoid),
                                function(conv(from, classes, 3), Function::sigmoid)});
    return add(graph::Transpose{{0, 2, 3, 1}}, {all}, {1, shape[2], shape[3], 5 + classes});
  }

  ValueId pyramid(ValueId from, int radius) {
    return concat({from, pool(from, radius), pool(from, 2 * radius), pool(from, 3 * radius)});
  }

  ValueId enlarged(ValueId from) {
    const Shape shape = graph_.shape(from);
    return add(graph::Repeat{}, {from}, {1, shape[1], shape[2] * 2, shape[3] * 2});
  }

  graph::Graph finish(const std::vector<ValueId>& outputs) {
    graph_.outputs = outputs;
    return graph_;
  }

  // A stem, then layers that each read any of the earlier ones.
  graph::Graph anything(int layers) {
    const int stem = pick(5);
    std::vector<ValueId> values{
        stem == 0 ? conv(focus(), 16, 3) : conv(picture(), 8, std::array{1, 3, 6, 7}[stem - 1], 2)};
    for (int layer = 0; layer < layers; ++layer) {
      const ValueId recent = values[values.size() - 1 - pick(std::min<int>(values.size(), 2))];
      values.push_back(any_layer(recent, values[pick(values.size())]));
    }
    const Shape shape = graph_.shape(values.back());
    const ValueId larger =
        add(graph::Repeat{}, {values.back()}, {1, shape[1], shape[2] * 2, shape[3] * 3});
    const ValueId other = values[pick(values.size())];
    const std::int64_t count = graph::element_count(graph_.shape(other));
    return finish({function(conv(larger, 5), Function::sigmoid),
                   add(graph::Reshape{}, {other}, {1, count}), values[pick(values.size())]});
  }

  // Blocks that each read any of the earlier ones, and are all outputs unless another reads them.
  graph::Graph branching(int blocks) {
    std::vector<ValueId> values{conv(picture(), 8, 3)};
    std::vector<ValueId> unread;
    for (int block = 0; block < blocks; ++block) {
      const ValueId from = values[pick(values.size())];
      std::erase(unread, from);
      values.push_back(pick(3) == 0 ? split_block(from)
                                    : any_layer(from, values[pick(values.size())]));
      unread.push_back(values.back());
    }
    return finish(unread);
  }

  ValueId constant(graph::Tensor tensor) {
    const auto shared = std::make_shared<graph::Tensor>(std::move(tensor));
    return graph_.add_value("constant", shared->shape, shared);
  }

  // YOLOv8's: two sides of a box from 8 bins each, and 17 scores, for the cells of all the levels.
  std::vector<ValueId> head(const std::vector<ValueId>& levels) {
    std::vector<ValueId> rows;
    std::int64_t cells = 0;
    for (const ValueId level : levels) {
      const std::int64_t count = graph_.shape(level)[2] * graph_.shape(level)[3];
      rows.push_back(add(graph::Reshape{}, {conv(level, 40)}, {1, 40, count}));
      cells += count;
    }
    const ValueId all = add(graph::Concat{2}, rows, {1, 40, cells});
    const ValueId scores = add(graph::Slice{{0, 16, 0}, {1, 1, 1}}, {all}, {1, 17, cells});
    ValueId bins = add(graph::Slice{{0, 0, 0}, {1, 1, 1}}, {all}, {1, 16, cells});
    bins = add(graph::Reshape{}, {bins}, {1, 2, 8, cells});
    bins = add(graph::Transpose{{0, 3, 1, 2}}, {bins}, {1, cells, 2, 8});
    bins = add(graph::Softmax{}, {bins}, {1, cells, 2, 8});
    bins = add(graph::Transpose{{0, 3, 2, 1}}, {bins}, {1, 8, 2, cells});
    return {conv(bins, 1), function(scores, Function::sigmoid)};
  }

  graph::TensorPtr weights(const Shape& shape, float deviation) {
    return std::make_shared<graph::Tensor>(noise(shape, deviation));
  }

  ValueId add(graph::Operation operation, std::vector<ValueId> inputs, Shape shape) {
    return graph_.add_node("layer", std::move(operation), std::move(inputs), std::move(shape));
  }

 private:
  int pick(std::size_t choices) { return static_cast<int>(random_() % choices); }

  // As CSP and ELAN have them, with the parts in any order.
  ValueId split_block(ValueId from) {
    const ValueId deep = silu(conv(from, 8));
    const ValueId shallow = silu(conv(from, std::array{8, 16, 5}[pick(3)]));
    std::vector parts{combine(deep, Function::add, conv(deep, 8, 3)), shallow, deep};
    parts.resize(2 + pick(2));
    std::swap(parts[0], parts[pick(parts.size())]);
    return conv(concat(parts), 16);
  }

  ValueId any_layer(ValueId from, ValueId other) {
    const auto width = static_cast<int>(graph_.shape(from)[1]);
    const int filters = std::array{8, 16, 24, 5, 1}[pick(5)];
    switch (pick(12)) {
      case 0:
        return silu(conv(from, filters, 3));
      case 1:
        return function(conv(from, filters), Function::leaky_relu, 0.1F);
      case 2:
        return combine(from, Function::add, silu(conv(from, width)));
      case 3:
        return function(combine(conv(from, width), Function::add, from), Function::relu);
      case 4:
        from = silu(conv(from, width, 3, 1, width));
        return pick(2) == 0 ? from : silu(conv(from, filters));
      case 5:
        return width % 2 == 0 ? conv(from, 6, 3, 1, 2) : attention(from);
      case 6:
        return concat({from, other});
      case 7:
        return width < 16 ? concat({pool(from, 1), pool(from, 3), from}) : channels(from, 8, 8);
      case 8: {
        const int first = pick(width);
        return channels(function(from, Function::tanh), first, 1 + pick(width - first));
      }
      case 9: {
        const graph::TensorPtr scale = weights({filters, 1, 1}, 1);
        return combine(function(conv(from, filters), Function::subtract, 0.5F), Function::multiply,
                       graph_.add_value("scale", scale->shape, scale));
      }
      case 10:
        return function(combine(function(from, Function::subtract_from, 1), Function::maximum,
                                channels(other, 0, 1)),
                        Function::hard_swish);
      default:
        return attention(from);
    }
  }

  std::mt19937 random_;
  graph::Graph graph_;
};

}  // namespace saccade
