#include "graph/plan/excitation.h"

#include <algorithm>
#include <utility>

#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

bool has_only_scalars(const std::vector<Link>& links) {
  return std::ranges::all_of(links, [](const Link& link) { return link.input < 0; });
}

class Finder {
 public:
  Finder(const Graph& graph, const Placement& placement)
      : graph_(graph), placement_(placement), wiring_(graph) {}

  // The product is the chain's last link. Any before it belong to the gate.
  void match(const Node& node, const Elementwise& chain, Excitations& found) {
    const Shape& shape = graph_.shape(node.output);
    if (node.inputs.size() != 2 || shape.size() != 4 || chain.links.empty() ||
        chain.links.back() != Link{Function::multiply, 1}) {
      return;
    }
    const std::size_t side = graph_.shape(node.inputs[0]) == shape ? 1 : 0;
    Excitation block{.picture = node.inputs[1 - side],
                     .gate = {chain.links.begin(), chain.links.end() - 1}};
    inner_.clear();
    value_ = node.inputs[side];
    if (graph_.shape(value_) == Shape{1, shape[1], 1, 1} && graph_.shape(block.picture) == shape &&
        (side == 0 || block.gate.empty()) && take_gate(block.gate) && take_layer(block.expand) &&
        take_layer(block.squeeze) && take_means(block.picture) &&
        block.squeeze.weights->shape[0] <= max_squeezed_channels &&
        placement_.element(block.picture) == Element::f16 &&
        placement_.element(node.output) == Element::f16) {
      found.by_result[node.output] = std::move(block);
      found.inner.insert(inner_.begin(), inner_.end());
    }
  }

 private:
  // Moves up past any reshapes, and then past the value's writer if it does this operation.
  template <typename Wanted>
  const Node* take() {
    while (const Node* reshape = wiring_.private_writer<Reshape>(value_)) {
      inner_.push_back(std::exchange(value_, reshape->inputs[0]));
    }
    const Node* node = wiring_.private_writer<Wanted>(value_);
    if (node != nullptr) {
      inner_.push_back(std::exchange(value_, node->inputs[0]));
    }
    return node;
  }

  bool take_gate(std::vector<Link>& gate) {
    if (const Node* node = take<Elementwise>()) {
      const std::vector<Link>& links = std::get<Elementwise>(node->operation).links;
      gate.insert(gate.begin(), links.begin(), links.end());
      if (graph_.shape(value_) != graph_.shape(node->output)) {
        return false;
      }
    }
    return has_only_scalars(gate) && gate.size() <= max_chain_links;
  }

  bool take_layer(Conv& layer) {
    const Node* node = take<Conv>();
    if (node != nullptr) {
      layer = std::get<Conv>(node->operation);
    } else if (node = take<Linear>(); node != nullptr) {
      const auto& linear = std::get<Linear>(node->operation);
      layer = {linear.weights, linear.bias, {}, 1, linear.epilogue};
    }
    return node != nullptr && node->inputs.size() == 1 && layer.window == Window{} &&
           layer.groups == 1 && element_count(graph_.shape(value_)) == layer.weights->shape[1];
  }

  bool take_means(ValueId picture) {
    const Node* node = take<Apply>();
    if (node == nullptr) {
      return false;
    }
    const auto& apply = std::get<Apply>(node->operation);
    const auto* reduce = std::get_if<Reduce>(&apply.routine);
    const Shape& shape = graph_.shape(picture);
    const Shape& rows = graph_.shape(value_);
    if (reduce == nullptr || reduce->kind != Reduce::Kind::mean ||
        apply.input_axes[0][0] + 1 != std::ssize(rows) || rows.back() != shape[2] * shape[3]) {
      return false;
    }
    for (const Node* reshape = nullptr;
         value_ != picture && (reshape = wiring_.private_writer<Reshape>(value_)) != nullptr;) {
      inner_.push_back(std::exchange(value_, reshape->inputs[0]));
    }
    return value_ == picture;
  }

  const Graph& graph_;
  const Placement& placement_;
  ConstWiring wiring_;
  ValueId value_ = no_value;  // How far up the match has come.
  std::vector<ValueId> inner_;
};

}  // namespace

Excitations find_excitations(const Graph& graph, const Placement& placement) {
  Finder finder(graph, placement);
  Excitations found;
  for (const Node& node : graph.nodes) {
    if (const auto* chain = std::get_if<Elementwise>(&node.operation)) {
      finder.match(node, *chain, found);
    }
  }
  return found;
}

}  // namespace saccade::graph
