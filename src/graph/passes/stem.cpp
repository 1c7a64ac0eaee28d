#include <algorithm>
#include <array>
#include <optional>

#include "graph/passes/passes.h"
#include "graph/view.h"

namespace saccade::graph {
namespace {

constexpr int max_picture_channels = 4;

constexpr int largest_patch = 32;

Shape blocked(const Shape& picture, int side) {
  return {1, picture[1] * side * side, picture[2] / side, picture[3] / side};
}

// Which pixel of each 2x2 block the value holds, from 0 to 3, if it is such a slice of the picture.
std::optional<int> block_position(const Graph& graph, const Wiring& wiring, ValueId value) {
  std::vector<const Node*> slices;
  while (const Node* node = wiring.writer(value)) {
    if (!std::holds_alternative<Slice>(node->operation)) {
      return std::nullopt;
    }
    slices.push_back(node);
    value = node->inputs[0];
  }
  if (value != graph.inputs[0]) {
    return std::nullopt;
  }
  const View picture = dense_view(0, graph.shape(value));
  View view = picture;
  for (auto node = slices.rbegin(); node != slices.rend(); ++node) {
    const auto& slice = std::get<Slice>((*node)->operation);
    view = sliced(view, slice.starts, slice.steps, graph.shape((*node)->output));
  }
  const Shape halved{1, picture.shape[1], picture.shape[2] / 2, picture.shape[3] / 2};
  for (int position = 0; position < 4; ++position) {
    if (view == sliced(picture, {0, 0, position / 2, position % 2}, {1, 1, 2, 2}, halved)) {
      return position;
    }
  }
  return std::nullopt;
}

// For a convolution of four concatenated slices, as in YOLOX's and early YOLOv5's Focus layer.
std::optional<Conv> after_slices(const Graph& graph, const Wiring& wiring, const Node& node) {
  const Node* concat = wiring.private_writer<Concat>(node.inputs[0]);
  if (concat == nullptr || std::get<Concat>(concat->operation).axis != 1 ||
      concat->inputs.size() != 4) {
    return std::nullopt;
  }
  Conv conv = std::get<Conv>(node.operation);
  const std::vector<float>& from = conv.weights->reals;
  auto weights =
      std::make_shared<Tensor>(Tensor{conv.weights->shape, std::vector<float>(from.size())});
  const std::size_t part_size = from.size() / conv.weights->shape[0] / 4;
  for (std::size_t part = 0; part < 4; ++part) {
    const std::optional<int> position = block_position(graph, wiring, concat->inputs[part]);
    if (!position) {
      return std::nullopt;
    }
    for (std::size_t filter = 0; filter < from.size(); filter += 4 * part_size) {
      for (std::size_t index = 0; index < part_size; ++index) {
        weights->reals[filter + *position * part_size + index] +=
            from[filter + part * part_size + index];
      }
    }
  }
  conv.weights = std::move(weights);
  return conv;
}

// The side of a patch embedding's patches, or else 2.
int block_for(const Window& window) {
  const int side = window.size[0];
  const bool embeds = window == Window{.size = {side, side}, .stride = {side, side}};
  return embeds && side > 2 && side <= largest_patch ? side : 2;
}

// For a convolution of the picture itself, whose stride is the blocks' side.
std::optional<Conv> with_stride(const Graph& graph, const Node& node, int side) {
  Conv conv = std::get<Conv>(node.operation);
  const Window old = conv.window;
  if (node.inputs[0] != graph.inputs[0] || old.stride != std::array{side, side} ||
      old.dilation != std::array{1, 1}) {
    return std::nullopt;
  }
  const Shape input = blocked(graph.shape(node.inputs[0]), side);
  Window& window = conv.window = {};
  for (std::size_t axis = 0; axis < 2; ++axis) {
    // After an odd padding, the window starts in the middle of a block.
    window.size[axis] = (old.size[axis] + old.pad_before[axis] % 2 + side - 1) / side;
    window.pad_before[axis] = (old.pad_before[axis] + 1) / 2;
    window.pad_after[axis] =
        static_cast<int>(graph.shape(node.output)[axis + 2] - input[axis + 2]) + window.size[axis] -
        1 - window.pad_before[axis];
    if (window.pad_after[axis] < 0) {
      return std::nullopt;
    }
  }
  const std::int64_t channels = conv.weights->shape[1];
  const Shape shape{conv.weights->shape[0], input[1], window.size[0], window.size[1]};
  auto weights = std::make_shared<Tensor>(Tensor{shape, std::vector<float>(element_count(shape))});
  for (std::int64_t index = 0; index < std::ssize(conv.weights->reals); ++index) {
    const std::int64_t column = index % old.size[1] + old.pad_before[1] % 2;
    const std::int64_t row = index / old.size[1] % old.size[0] + old.pad_before[0] % 2;
    const std::int64_t plane = index / old.size[1] / old.size[0];
    const std::int64_t channel = (row % side * side + column % side) * channels + plane % channels;
    weights->reals[((plane / channels * shape[1] + channel) * shape[2] + row / side) * shape[3] +
                   column / side] = conv.weights->reals[index];
  }
  conv.weights = std::move(weights);
  return conv;
}

}  // namespace

void block_stem(Graph& graph) {
  if (graph.inputs.empty()) {
    return;
  }
  const Value picture = graph.values[graph.inputs[0]];
  const Shape& shape = picture.shape;
  const auto stem = std::find_if(graph.nodes.begin(), graph.nodes.end(), [](const Node& node) {
    return std::holds_alternative<Conv>(node.operation);
  });
  if (shape.size() != 4 || shape[0] != 1 || shape[1] > max_picture_channels ||
      stem == graph.nodes.end() || std::get<Conv>(stem->operation).groups != 1) {
    return;
  }
  const int side = block_for(std::get<Conv>(stem->operation).window);
  if (shape[2] % side != 0 || shape[3] % side != 0) {
    return;
  }
  std::optional<Conv> conv = with_stride(graph, *stem, side);
  conv = conv || side != 2 ? conv : after_slices(graph, Wiring(graph), *stem);
  if (!conv) {
    return;
  }
  Graph rewritten = graph;
  rewritten.inputs[0] = rewritten.add_value(picture.name, blocked(shape, side));
  rewritten.input_block = side;
  Node& node = rewritten.nodes[stem - graph.nodes.begin()];
  node.operation = std::move(*conv);
  node.inputs[0] = rewritten.inputs[0];
  prune(rewritten);
  if (count_readers(rewritten)[graph.inputs[0]] == 0) {
    graph = std::move(rewritten);
  }
}

}  // namespace saccade::graph
