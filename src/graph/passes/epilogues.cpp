#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "graph/passes/passes.h"
#include "graph/view.h"

namespace saccade::graph {
namespace {

// What Conv and Linear have in common.
struct Layer {
  TensorPtr& weights;
  TensorPtr& bias;
  Epilogue& epilogue;
  std::size_t axes_after_channels;
};

Layer layer_of(Node& node) {
  if (auto* conv = std::get_if<Conv>(&node.operation)) {
    return {conv->weights, conv->bias, conv->epilogue, 2};
  }
  auto& linear = std::get<Linear>(node.operation);
  return {linear.weights, linear.bias, linear.epilogue, 0};
}

// The link's operand as one number for each filter, if that is what it is.
std::optional<std::vector<float>> per_filter(const Layer& layer, const Link& link,
                                             const Value* operand) {
  const std::size_t filters = layer.bias->reals.size();
  if (operand == nullptr) {
    return std::vector<float>(filters, link.scalar);
  }
  const Shape& shape = operand->shape;
  if (operand->constant && operand->constant->reals.size() == filters &&
      shape.size() > layer.axes_after_channels &&
      std::cmp_equal(shape[shape.size() - 1 - layer.axes_after_channels], filters)) {
    return operand->constant->reals;
  }
  return std::nullopt;
}

bool absorb_affine(const Layer& layer, const Link& link, const Value* operand) {
  const bool scales = link.function == Function::multiply || link.function == Function::divide;
  const bool shifts = link.function == Function::add || link.function == Function::subtract;
  const std::optional<std::vector<float>> numbers = per_filter(layer, link, operand);
  if (layer.epilogue != Epilogue{} || !numbers || !(scales || shifts)) {
    return false;
  }
  const auto changed = [&](const TensorPtr& tensor) {
    auto copy = std::make_shared<Tensor>(*tensor);
    const std::size_t each = copy->reals.size() / numbers->size();
    for (std::size_t index = 0; index < copy->reals.size(); ++index) {
      copy->reals[index] = apply(link.function, copy->reals[index], (*numbers)[index / each]);
    }
    return copy;
  };
  layer.bias = changed(layer.bias);
  if (scales) {
    layer.weights = changed(layer.weights);
  }
  return true;
}

bool absorb_activation(Epilogue& epilogue, const Link& link) {
  const bool fusable = link.function == Function::relu || link.function == Function::leaky_relu ||
                       link.function == Function::sigmoid || link.function == Function::silu;
  if (!fusable || link.input >= 0 || epilogue.activation != Function::identity) {
    return false;
  }
  epilogue.activation = link.function;
  epilogue.slope = link.scalar;
  return true;
}

// Makes the writer of one of the node's inputs do the node's link as well.
bool absorb(const Graph& graph, Node& writer, const Node& node, std::size_t side) {
  const Link& link = std::get<Elementwise>(node.operation).links[0];
  const Layer layer = layer_of(writer);
  const Value* operand = link.input < 0 ? nullptr : &graph.values[node.inputs[1 - side]];
  if (side == 0 &&
      (absorb_affine(layer, link, operand) || absorb_activation(layer.epilogue, link))) {
    return true;
  }
  if (link.function != Function::add || operand == nullptr || operand->constant ||
      operand->shape != graph.shape(node.output) || layer.epilogue.residual != Residual::none) {
    return false;
  }
  layer.epilogue.residual = layer.epilogue.activation == Function::identity
                                ? Residual::before_activation
                                : Residual::after_activation;
  writer.inputs.push_back(node.inputs[1 - side]);
  return true;
}

// Whether an epilogue might take the node, whose inputs are constants or have its own shape.
bool is_scale_or_sum(const Graph& graph, const Node& node) {
  const auto* chain = std::get_if<Elementwise>(&node.operation);
  const Shape& shape = graph.shape(node.output);
  if (chain == nullptr || node.inputs.size() != 2 || graph.shape(node.inputs[0]) != shape) {
    return false;
  }
  if (graph.values[node.inputs[1]].constant) {
    return chain->links == std::vector<Link>{{Function::multiply, 1}};
  }
  return chain->links == std::vector<Link>{{Function::add, 1}} &&
         !graph.values[node.inputs[0]].constant && graph.shape(node.inputs[1]) == shape;
}

ValueId transpose_of(Graph& graph, ValueId id, const std::vector<int>& permutation) {
  const Value value = graph.values[id];
  Shape shape = value.shape;
  shape.insert(shape.begin(), permutation.size() - shape.size(), 1);
  const View view = transposed(dense_view(0, shape), permutation);
  if (!value.constant) {
    return graph.add_node(value.name, Transpose{permutation}, {id}, view.shape);
  }
  auto moved = std::make_shared<Tensor>(Tensor{view.shape});
  for (const std::int64_t offset : offsets(view)) {
    moved->reals.push_back(value.constant->reals[offset]);
  }
  return graph.add_value(value.name, view.shape, moved);
}

}  // namespace

void reshape_before_linears(Graph& graph) {
  const Wiring wiring(graph);
  for (Node& node : graph.nodes) {
    Node* layer = wiring.private_writer<Linear>(node.inputs[0]);
    Shape rows = graph.shape(node.output);
    if (!std::holds_alternative<Reshape>(node.operation) || layer == nullptr ||
        layer->inputs.size() > 1 || rows.empty() ||
        rows.back() != graph.shape(layer->output).back()) {
      continue;
    }
    rows.back() = graph.shape(layer->inputs[0]).back();
    graph.values[layer->output].shape = std::move(rows);
    std::swap(node.operation, layer->operation);
    std::swap(node.name, layer->name);
  }
}

void transpose_after_epilogues(Graph& graph) {
  const Wiring wiring(graph);
  // The transposes of linear layers, by their outputs.
  std::map<ValueId, Node> turns;
  const auto is_turned = [&](ValueId value) {
    return turns.contains(value) && wiring.readers(value) == 1;
  };
  // Moving the nodes out keeps their addresses, which the wiring holds.
  const std::vector<Node> nodes = std::exchange(graph.nodes, {});
  for (Node node : nodes) {
    const auto found = std::ranges::find_if(node.inputs, is_turned);
    if (std::holds_alternative<Transpose>(node.operation) &&
        wiring.private_writer<Linear>(node.inputs[0]) != nullptr) {
      turns.emplace(node.output, node);
    } else if (found != node.inputs.end() && is_scale_or_sum(graph, node)) {
      Node turn = turns.at(*found);
      const std::vector<int> back = inverse(std::get<Transpose>(turn.operation).permutation);
      for (ValueId& input : node.inputs) {
        input = input == turn.output ? turn.inputs[0] : transpose_of(graph, input, back);
      }
      turn.inputs[0] =
          graph.add_node(node.name, node.operation, node.inputs, graph.shape(turn.inputs[0]));
      turn.output = node.output;
      node = turns[node.output] = turn;
    }
    graph.nodes.push_back(std::move(node));
  }
}

void fuse_epilogues(Graph& graph) {
  const Wiring wiring(graph);
  for (Node& node : graph.nodes) {
    const auto* elementwise = std::get_if<Elementwise>(&node.operation);
    if (elementwise == nullptr || elementwise->links.size() != 1) {
      continue;
    }
    for (std::size_t side = 0; side < node.inputs.size(); ++side) {
      const ValueId value = node.inputs[side];
      Node* writer = wiring.private_writer<Conv>(value);
      writer = writer != nullptr ? writer : wiring.private_writer<Linear>(value);
      if (writer != nullptr && graph.shape(value) == graph.shape(node.output) &&
          absorb(graph, *writer, node, side)) {
        // The layer takes this node's place, by which its residual has been computed.
        node = {writer->name, std::move(writer->operation), writer->inputs, node.output};
        break;
      }
    }
  }
}

}  // namespace saccade::graph
