#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

// The tap of the wide window that reads the same pixel as the 1x1 one, counted row by row.
std::optional<int> shared_tap(const Window& wide, const Window& point) {
  if (point != Window{.stride = wide.stride} || wide.dilation != std::array{1, 1} ||
      wide.pad_before[0] >= wide.size[0] || wide.pad_before[1] >= wide.size[1]) {
    return std::nullopt;
  }
  return wide.pad_before[0] * wide.size[1] + wide.pad_before[1];
}

// One convolution for the sum of the two, which have outputs of one shape.
std::optional<Conv> summed(Conv wide, const Conv& point) {
  const std::optional<int> tap = shared_tap(wide.window, point.window);
  if (!tap || wide.groups != point.groups) {
    return std::nullopt;
  }
  auto weights = std::make_shared<Tensor>(*wide.weights);
  auto bias = std::make_shared<Tensor>(*wide.bias);
  const std::size_t taps = weights->reals.size() / point.weights->reals.size();
  for (std::size_t index = 0; index < point.weights->reals.size(); ++index) {
    weights->reals[index * taps + *tap] += point.weights->reals[index];
  }
  for (std::size_t filter = 0; filter < bias->reals.size(); ++filter) {
    bias->reals[filter] += point.bias->reals[filter];
  }
  wide.weights = std::move(weights);
  wide.bias = std::move(bias);
  return wide;
}

// How many of the concatenation's inputs, from `first` on, are all the parts of one value in order.
std::size_t count_parts(const Graph& graph, const Wiring& wiring, const Node& concat,
                        std::size_t first) {
  const int axis = std::get<Concat>(concat.operation).axis;
  const std::size_t rank = graph.shape(concat.output).size();
  Slice next{Shape(rank, 0), Shape(rank, 1)};
  for (std::size_t index = first; index < concat.inputs.size(); ++index) {
    const Node* part = wiring.writer(concat.inputs[index]);
    const auto* slice = part != nullptr ? std::get_if<Slice>(&part->operation) : nullptr;
    if (slice == nullptr || slice->starts != next.starts || slice->steps != next.steps ||
        part->inputs != wiring.writer(concat.inputs[first])->inputs) {
      break;
    }
    Shape covered = graph.shape(part->output);
    next.starts[axis] += covered[axis];
    covered[axis] = next.starts[axis];
    if (covered == graph.shape(part->inputs[0])) {
      return index + 1 - first;
    }
  }
  return 0;
}

}  // namespace

void rejoin_splits(Graph& graph) {
  const Wiring wiring(graph);
  for (Node& node : graph.nodes) {
    if (!std::holds_alternative<Concat>(node.operation)) {
      continue;
    }
    std::vector<ValueId> inputs;
    for (std::size_t first = 0; first < node.inputs.size();) {
      const std::size_t parts = count_parts(graph, wiring, node, first);
      const ValueId input = node.inputs[first];
      inputs.push_back(parts > 0 ? wiring.writer(input)->inputs[0] : input);
      first += std::max<std::size_t>(parts, 1);
    }
    node.inputs = std::move(inputs);
  }
}

void slice_before_concats(Graph& graph) {
  const Wiring wiring(graph);
  for (Node& node : graph.nodes) {
    const auto* slice = std::get_if<Slice>(&node.operation);
    const Node* concat = wiring.private_writer<Concat>(node.inputs[0]);
    if (slice == nullptr || concat == nullptr ||
        std::ranges::count(slice->steps, 1) != std::ssize(slice->steps)) {
      continue;
    }
    const int axis = std::get<Concat>(concat->operation).axis;
    std::int64_t start = 0;
    for (const ValueId part : concat->inputs) {
      if (start == slice->starts[axis] && graph.shape(part) == graph.shape(node.output)) {
        node = {node.name, Reshape{}, {part}, node.output};
        break;
      }
      start += graph.shape(part)[axis];
    }
  }
}

void merge_branches(Graph& graph) {
  const Wiring wiring(graph);
  for (Node& node : graph.nodes) {
    auto* conv = std::get_if<Conv>(&node.operation);
    if (conv == nullptr || conv->epilogue.residual != Residual::before_activation) {
      continue;
    }
    const Node* branch = wiring.private_writer<Conv>(node.inputs[1]);
    if (branch == nullptr || branch->inputs[0] != node.inputs[0] ||
        std::get<Conv>(branch->operation).epilogue != Epilogue{}) {
      continue;
    }
    const auto& other = std::get<Conv>(branch->operation);
    std::optional<Conv> merged = summed(*conv, other);
    merged = merged ? merged : summed(other, *conv);
    if (merged) {
      merged->epilogue = {conv->epilogue.activation, conv->epilogue.slope};
      *conv = std::move(*merged);
      node.inputs.pop_back();
    }
  }
}

}  // namespace saccade::graph
