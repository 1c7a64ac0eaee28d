#include "graph/plan/adapt.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "graph/passes/passes.h"
#include "graph/plan/activations.h"
#include "graph/plan/siblings.h"

namespace saccade::graph {
namespace {

// Of a 1x1 layer.
TensorPtr weights_for(const Tensor& weights, std::int64_t first_channel, std::int64_t channels) {
  auto part = std::make_shared<Tensor>(Tensor{{weights.shape[0], channels, 1, 1}});
  for (std::int64_t filter = 0; filter < weights.shape[0]; ++filter) {
    const auto first = weights.reals.begin() + filter * weights.shape[1] + first_channel;
    part->reals.insert(part->reals.end(), first, first + channels);
  }
  return part;
}

// A 1x1 layer over [enlarged(x), y] is enlarged(one over x) plus one over y. That moves less memory
// when the layer has fewer filters than x has channels.
bool convolve_before_enlarging(Graph& graph, const Wiring& wiring, const Node& node, int multiple) {
  const auto* conv = std::get_if<Conv>(&node.operation);
  const Node* concat = wiring.private_writer<Concat>(node.inputs[0]);
  if (conv == nullptr || conv->window != Window{} || conv->groups != 1 || node.inputs.size() > 1 ||
      concat == nullptr || concat->inputs.size() != 2 ||
      std::get<Concat>(concat->operation).axis != 1) {
    return false;
  }
  const int side = wiring.private_writer<Repeat>(concat->inputs[0]) != nullptr ? 0 : 1;
  const Node* repeat = wiring.private_writer<Repeat>(concat->inputs[side]);
  if (repeat == nullptr) {
    return false;
  }
  const Shape shape = graph.shape(node.output);
  Shape small = graph.shape(repeat->inputs[0]);
  const std::int64_t channels = std::exchange(small[1], shape[1]);
  const std::int64_t others = conv->weights->shape[1] - channels;
  if (channels != graph.shape(repeat->output)[1] || shape[1] >= channels ||
      channels % multiple != 0 || others % multiple != 0 || shape[1] % multiple != 0) {
    return false;
  }
  const Conv coarse{weights_for(*conv->weights, side * others, channels), conv->bias};
  const ValueId sums = graph.add_node(node.name, coarse, repeat->inputs, small);
  const ValueId enlarged = graph.add_node(repeat->name, Repeat{}, {sums}, shape);
  Conv fine = *conv;
  fine.weights = weights_for(*conv->weights, (1 - side) * channels, others);
  fine.bias = std::make_shared<Tensor>(Tensor{{shape[1]}, std::vector<float>(shape[1])});
  fine.epilogue.residual = Residual::before_activation;
  graph.nodes.push_back({node.name, fine, {concat->inputs[1 - side], enlarged}, node.output});
  return true;
}

// The sum of two 1x1 layers, as where a residual block widens, is one layer over both their inputs.
// That moves less memory when they have more filters than channels.
bool join_shortcut(Graph& graph, const Wiring& wiring, const Node& node, int multiple) {
  const auto* conv = std::get_if<Conv>(&node.operation);
  if (conv == nullptr || conv->epilogue.residual != Residual::before_activation) {
    return false;
  }
  const Node* shortcut = wiring.private_writer<Conv>(node.inputs[1]);
  if (shortcut == nullptr || std::get<Conv>(shortcut->operation).epilogue != Epilogue{}) {
    return false;
  }
  const std::array layers{&node, shortcut};
  const Shape shape = graph.shape(node.output);
  const auto widens = [&](const Node* layer) {
    const auto& own = std::get<Conv>(layer->operation);
    const std::int64_t channels = own.weights->shape[1];
    return own.window == Window{.stride = own.window.stride} && own.groups == 1 &&
           channels % multiple == 0 && 2 * channels <= shape[1];
  };
  if (!std::ranges::all_of(layers, widens)) {
    return false;
  }
  Tensor weights{{shape[1], 0, 1, 1}};
  Tensor bias{{shape[1]}, std::vector<float>(shape[1])};
  std::vector<ValueId> parts;
  for (const Node* layer : layers) {
    const auto& own = std::get<Conv>(layer->operation);
    const Slice taps{Shape(4, 0), {1, 1, own.window.stride[0], own.window.stride[1]}};
    const Shape read{shape[0], own.weights->shape[1], shape[2], shape[3]};
    parts.push_back(own.window == Window{}
                        ? layer->inputs[0]
                        : graph.add_node(layer->name, taps, {layer->inputs[0]}, read));
    weights.shape[1] += read[1];
    std::ranges::transform(bias.reals, own.bias->reals, bias.reals.begin(), std::plus());
  }
  for (std::int64_t filter = 0; filter < shape[1]; ++filter) {
    for (const Node* layer : layers) {
      const Tensor& own = *std::get<Conv>(layer->operation).weights;
      const auto first = own.reals.begin() + filter * own.shape[1];
      weights.reals.insert(weights.reals.end(), first, first + own.shape[1]);
    }
  }
  const ValueId both =
      graph.add_node(node.name, Concat{1}, parts, {shape[0], weights.shape[1], shape[2], shape[3]});
  const Conv joined{.weights = std::make_shared<Tensor>(std::move(weights)),
                    .bias = std::make_shared<Tensor>(std::move(bias)),
                    .epilogue = {conv->epilogue.activation, conv->epilogue.slope}};
  graph.nodes.push_back({node.name, joined, {both}, node.output});
  return true;
}

}  // namespace

Graph adapt(Graph graph, const Layout& layout) {
  if (layout.element == Element::f16) {
    fuse_gpu_activations(graph);
  }
  graph = merge_siblings(std::move(graph), layout);
  const Wiring wiring(graph);
  // Moving the nodes out keeps their addresses, which the wiring holds.
  for (const Node& node : std::exchange(graph.nodes, {})) {
    if (!convolve_before_enlarging(graph, wiring, node, layout.channel_multiple) &&
        !join_shortcut(graph, wiring, node, layout.channel_multiple)) {
      graph.nodes.push_back(node);
    }
  }
  prune(graph);
  return graph;
}

}  // namespace saccade::graph
