// Functions and layers that exporters spell out in several nodes.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <optional>
#include <utility>

#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

// Null unless the node is one elementwise function.
const Link* only_link(const Node* node) {
  const auto* elementwise = node != nullptr ? std::get_if<Elementwise>(&node->operation) : nullptr;
  return elementwise != nullptr && elementwise->links.size() == 1 ? elementwise->links.data()
                                                                  : nullptr;
}

bool does(const Node* node, Function function, std::size_t inputs) {
  const Link* link = only_link(node);
  return link != nullptr && link->function == function && node->inputs.size() == inputs;
}

// The link in one of the ways to write it.
Link plainly(Link link) {
  if (link.function == Function::divide) {
    return {Function::multiply, -1, 1 / link.scalar};
  }
  return link == Link{Function::maximum, -1, 0} ? Link{Function::relu} : link;
}

// The value that these functions of one value make into this one, if they do. An FP16 file's
// numbers are only near.
std::optional<ValueId> before(const Wiring& wiring, ValueId value, const std::vector<Link>& links) {
  for (auto wanted = links.rbegin(); wanted != links.rend(); ++wanted) {
    const Node* node = wiring.writer(value);
    if (only_link(node) == nullptr || node->inputs.size() != 1) {
      return std::nullopt;
    }
    const Link link = plainly(*only_link(node));
    const bool near = std::abs(link.scalar - wanted->scalar) <= 5e-4F * wanted->scalar;
    if (link.function != wanted->function || !near) {
      return std::nullopt;
    }
    value = node->inputs[0];
  }
  return value;
}

// x * gate(x) = factor * function(x)
struct Gate {
  std::vector<Link> links;
  Function function;
  float factor;
};

std::vector<Gate> known_gates() {
  const auto times = [](float factor) { return Link{Function::multiply, -1, factor}; };
  const auto plus = [](float term) { return Link{Function::add, -1, term}; };
  const auto at_most = [](float bound) { return Link{Function::minimum, -1, bound}; };
  const Link narrowed = times(std::numbers::sqrt2_v<float> / 2);
  const Link erf{Function::erf};
  const Link relu{Function::relu};
  return {{{narrowed, erf, plus(1)}, Function::gelu, 2},
          {{narrowed, erf, plus(1), times(0.5F)}, Function::gelu, 1},
          {{times(1.0F / 6), plus(0.5F), relu, at_most(1)}, Function::hard_swish, 1},
          {{plus(3), relu, at_most(6)}, Function::hard_swish, 6},
          {{plus(3), relu, at_most(6), times(1.0F / 6)}, Function::hard_swish, 1}};
}

bool recognise_gate(const Wiring& wiring, Node& node, const Gate& gate) {
  for (const std::size_t side : {0, 1}) {
    const std::optional<ValueId> x = before(wiring, node.inputs[side], gate.links);
    const ValueId other = node.inputs[1 - side];
    if (x && (other == x || before(wiring, other, {{Function::multiply, -1, 0.5F}}) == x)) {
      const float factor = other == x ? gate.factor : gate.factor / 2;
      Elementwise function{{{gate.function}}};
      if (factor != 1) {
        function.links.push_back({Function::multiply, -1, factor});
      }
      node = {node.name, std::move(function), {*x}, node.output};
      return true;
    }
  }
  return false;
}

// The axis over which the node takes the mean.
std::optional<int> averaged_axis(const Node* node) {
  const auto* apply = node != nullptr ? std::get_if<Apply>(&node->operation) : nullptr;
  const auto* reduce = apply != nullptr ? std::get_if<Reduce>(&apply->routine) : nullptr;
  const bool averages = reduce != nullptr && reduce->kind == Reduce::Kind::mean;
  return averages ? std::optional(apply->input_axes[0][0]) : std::nullopt;
}

struct Centring {
  ValueId data = no_value;
  int axis = 0;

  friend bool operator==(const Centring&, const Centring&) = default;
};

// x - mean(x)
std::optional<Centring> centring(const Wiring& wiring, ValueId value) {
  const Node* node = wiring.writer(value);
  const Node* mean = does(node, Function::subtract, 2) ? wiring.writer(node->inputs[1]) : nullptr;
  const std::optional<int> axis = averaged_axis(mean);
  return axis && mean->inputs[0] == node->inputs[0]
             ? std::optional(Centring{node->inputs[0], *axis})
             : std::nullopt;
}

// The epsilon, if the value is sqrt(mean(centred^2) + epsilon).
std::optional<float> deviation_of(const Wiring& wiring, ValueId value, const Centring& centred) {
  const Node* root = wiring.writer(value);
  const Node* sum = does(root, Function::sqrt, 1) ? wiring.writer(root->inputs[0]) : nullptr;
  const Node* mean = does(sum, Function::add, 1) ? wiring.writer(sum->inputs[0]) : nullptr;
  if (averaged_axis(mean) != centred.axis) {
    return std::nullopt;
  }
  const Node* square = wiring.writer(mean->inputs[0]);
  const bool squares =
      (does(square, Function::power, 1) && only_link(square)->scalar == 2) ||
      (does(square, Function::multiply, 2) && square->inputs[0] == square->inputs[1]);
  return squares && centring(wiring, square->inputs[0]) == centred
             ? std::optional(only_link(sum)->scalar)
             : std::nullopt;
}

TensorPtr uniform(std::int64_t count, float number) {
  return std::make_shared<Tensor>(Tensor{{count}, std::vector<float>(count, number)});
}

// The nodes that do what this one does, if it ends a normalisation.
std::vector<Node> as_layer_norm(Graph& graph, const Wiring& wiring, const Node& node) {
  constexpr std::int64_t longest_row = 1 << 16;
  if (!does(&node, Function::divide, 2)) {
    return {node};
  }
  const std::optional<Centring> centred = centring(wiring, node.inputs[0]);
  if (!centred) {
    return {node};
  }
  const std::optional<float> epsilon = deviation_of(wiring, node.inputs[1], *centred);
  Shape shape = graph.shape(node.output);
  if (!epsilon || shape != graph.shape(centred->data) || shape[centred->axis] > longest_row) {
    return {node};
  }
  const std::int64_t length = shape[centred->axis];
  const LayerNorm norm{uniform(length, 1), uniform(length, 0), *epsilon};
  if (centred->axis + 1 == std::ssize(shape)) {
    return {{node.name, norm, {centred->data}, node.output}};
  }
  std::vector<int> there(shape.size());
  std::iota(there.begin(), there.end(), 0);
  std::vector<int> back = there;
  std::rotate(there.begin() + centred->axis, there.begin() + centred->axis + 1, there.end());
  std::rotate(back.begin() + centred->axis, back.end() - 1, back.end());
  std::rotate(shape.begin() + centred->axis, shape.begin() + centred->axis + 1, shape.end());
  const ValueId rows = graph.add_value(node.name, shape);
  const ValueId normal = graph.add_value(node.name, shape);
  return {{node.name, Transpose{there}, {centred->data}, rows},
          {node.name, norm, {rows}, normal},
          {node.name, Transpose{back}, {normal}, node.output}};
}

bool is_zeros(const Value& value) {
  return value.constant &&
         std::ranges::all_of(value.constant->reals, [](float x) { return x == 0; });
}

// Widens the convolution's padding instead, if its input is a picture between borders of zeros.
bool absorb_border(const Graph& graph, const Wiring& wiring, Node& node, Window& window) {
  constexpr std::int64_t widest = 64;
  const Node* writer = wiring.writer(node.inputs[0]);
  const auto* concat = writer != nullptr ? std::get_if<Concat>(&writer->operation) : nullptr;
  if (concat == nullptr || concat->axis < 2) {
    return false;
  }
  std::array<std::int64_t, 2> borders{0, 0};
  ValueId picture = no_value;
  for (const ValueId part : writer->inputs) {
    if (is_zeros(graph.values[part])) {
      borders[picture == no_value ? 0 : 1] += graph.shape(part)[concat->axis];
    } else if (std::exchange(picture, part) != no_value) {
      return false;
    }
  }
  const int axis = concat->axis - 2;
  borders[0] += window.pad_before[axis];
  borders[1] += window.pad_after[axis];
  // Libraries have no fast code for windows that hold only padding.
  if (picture == no_value ||
      std::ranges::max(borders) >= std::min<std::int64_t>(window.size[axis], widest)) {
    return false;
  }
  window.pad_before[axis] = static_cast<int>(borders[0]);
  window.pad_after[axis] = static_cast<int>(borders[1]);
  node.inputs[0] = picture;
  return true;
}

}  // namespace

void recognise_activations(Graph& graph) {
  const Wiring wiring(graph);
  const std::vector<Gate> gates = known_gates();
  for (Node& node : graph.nodes) {
    if (!does(&node, Function::multiply, 2) || graph.values[node.output].integer ||
        std::ranges::any_of(gates,
                            [&](auto& gate) { return recognise_gate(wiring, node, gate); })) {
      continue;
    }
    // Any other x * gate(x) can at least be one chain, which must start with the gate.
    constexpr int longest_gate = max_chain_links - 1;
    ValueId value = node.inputs[1];
    for (int links = 0; links < longest_gate && value != node.inputs[0]; ++links) {
      const Node* writer = wiring.private_writer<Elementwise>(value);
      value = writer != nullptr ? writer->inputs[0] : value;
    }
    if (value == node.inputs[0]) {
      std::swap(node.inputs[0], node.inputs[1]);
    }
  }
}

void recognise_layer_norms(Graph& graph) {
  const Wiring wiring(graph);
  std::vector<Node> nodes;
  for (const Node& node : graph.nodes) {
    std::ranges::move(as_layer_norm(graph, wiring, node), std::back_inserter(nodes));
  }
  graph.nodes = std::move(nodes);
}

void fuse_norm_parameters(Graph& graph) {
  const Wiring wiring(graph);
  for (Node& node : graph.nodes) {
    const bool scales = does(&node, Function::multiply, 2);
    const Node* writer = wiring.private_writer<LayerNorm>(node.inputs[0]);
    if (writer == nullptr || !(scales || does(&node, Function::add, 2))) {
      continue;
    }
    const Value& operand = graph.values[node.inputs[1]];
    const Shape& shape = graph.shape(writer->output);
    if (!operand.constant || shape != graph.shape(node.output) || operand.shape.empty() ||
        operand.shape.back() != shape.back() || element_count(operand.shape) != shape.back()) {
      continue;
    }
    const auto changed = [&](const TensorPtr& tensor) {
      auto copy = std::make_shared<Tensor>(*tensor);
      std::ranges::transform(copy->reals, operand.constant->reals, copy->reals.begin(),
                             [&](float x, float y) { return scales ? x * y : x + y; });
      return copy;
    };
    LayerNorm norm = std::get<LayerNorm>(writer->operation);
    norm.scale = scales ? changed(norm.scale) : norm.scale;
    norm.bias = changed(norm.bias);
    node = {writer->name, std::move(norm), writer->inputs, node.output};
  }
}

void fuse_padding(Graph& graph) {
  const Wiring wiring(graph);
  for (Node& node : graph.nodes) {
    auto* conv = std::get_if<Conv>(&node.operation);
    while (conv != nullptr && absorb_border(graph, wiring, node, conv->window)) {
    }
  }
}

}  // namespace saccade::graph
