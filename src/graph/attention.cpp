#include "graph/attention.h"

#include <algorithm>

#include "compute/attention_widths.h"
#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

class Finder {
 public:
  Finder(const Graph& graph, const Placement& placement)
      : graph_(graph), placement_(placement), wiring_(graph) {}

  void match(const Node& mixing, Attentions& found) {
    const Node* turn = wiring_.private_writer<Transpose>(mixing.inputs[1]);
    const int rank = static_cast<int>(graph_.shape(mixing.output).size());
    const bool turned =
        turn != nullptr && wiring_.private_writer<Softmax>(turn->inputs[0]) != nullptr &&
        std::get<Transpose>(turn->operation).permutation == moving_to_end(rank - 2, rank);
    inner_.assign(turned ? 1 : 0, mixing.inputs[1]);
    const Node* softmax = take<Softmax>(turned ? turn->inputs[0] : mixing.inputs[0]);
    Attention attention{.values = mixing.inputs[turned ? 0 : 1], .turned = turned};
    const Node* scores = softmax != nullptr ? find_scores(softmax->inputs[0], attention) : nullptr;
    if (scores == nullptr || rank < 3 || found.by_result.contains(scores->output) ||
        graph_.shape(scores->output) != graph_.shape(softmax->output)) {
      return;
    }
    attention.queries = unscaled(scores->inputs[0], attention.scale);
    attention.keys = unscaled(scores->inputs[1], attention.scale);
    const Shape& result = graph_.shape(mixing.output);
    const auto fits = [&](ValueId operand) {
      const Shape& shape = graph_.shape(operand);
      return std::equal(shape.begin(), shape.end() - 2, result.begin(), result.end() - 2);
    };
    const AttentionWidths widths{static_cast<int>(graph_.shape(attention.queries).back()),
                                 static_cast<int>(result[rank - (turned ? 2 : 1)])};
    if (fits(attention.queries) && fits(attention.keys) && fits(attention.values) &&
        attention.scale > 0 && std::ranges::count(attention_widths, widths) > 0) {
      found.by_result[mixing.output] = attention;
      found.inner.insert(inner_.begin(), inner_.end());
    }
  }

 private:
  template <typename Wanted>
  const Node* take(ValueId value) {
    const Node* node = wiring_.private_writer<Wanted>(value);
    if (node != nullptr) {
      inner_.push_back(value);
    }
    return node;
  }

  // The product that the value comes from through reshapes, factors and constant terms, such as a
  // table of relative positions and a window's mask.
  const Node* find_scores(ValueId value, Attention& attention) {
    while (true) {
      const Node* node = take<Reshape>(value);
      node = node != nullptr ? node : take<Elementwise>(value);
      if (node == nullptr) {
        return take<MatMul>(value);
      }
      if (const auto* chain = std::get_if<Elementwise>(&node->operation)) {
        const auto absorbs = [&](const Link& link) { return absorb(*node, link, attention); };
        if (graph_.shape(node->inputs[0]) != graph_.shape(value) ||
            !std::all_of(chain->links.rbegin(), chain->links.rend(), absorbs)) {
          return nullptr;
        }
      }
      value = node->inputs[0];
    }
  }

  bool absorb(const Node& node, const Link& link, Attention& attention) const {
    constexpr std::int64_t largest_bias = 1 << 24;
    if (is_factor(link)) {
      attention.scale = apply(link.function, attention.scale, link.scalar);
      return true;
    }
    const Shape& shape = graph_.shape(node.output);
    const TensorPtr term =
        link.input < 0 ? nullptr : graph_.values[node.inputs[link.input]].constant;
    if (link.function != Function::add || !term || element_count(shape) > largest_bias) {
      return false;
    }
    Tensor sum =
        attention.bias ? *attention.bias : Tensor{shape, std::vector<float>(element_count(shape))};
    auto next = sum.reals.begin();
    for (const std::int64_t offset : offsets(broadcast(dense_view(0, term->shape), shape))) {
      *next++ += attention.scale * term->reals[offset];
    }
    attention.bias = std::make_shared<const Tensor>(std::move(sum));
    return true;
  }

  // A value in FP32 may need its factor to fit FP16.
  ValueId unscaled(ValueId value, float& scale) {
    const Node* node = wiring_.private_writer<Elementwise>(value);
    if (node == nullptr || node->inputs.size() > 1 ||
        graph_.shape(node->inputs[0]) != graph_.shape(value) ||
        placement_.element(node->inputs[0]) != Element::f16) {
      return value;
    }
    float scaled = scale;
    for (const Link& link : std::get<Elementwise>(node->operation).links) {
      if (!is_factor(link)) {
        return value;
      }
      scaled = apply(link.function, scaled, link.scalar);
    }
    scale = scaled;
    inner_.push_back(value);
    return node->inputs[0];
  }

  const Graph& graph_;
  const Placement& placement_;
  ConstWiring wiring_;
  std::vector<ValueId> inner_;
};

}  // namespace

Attentions find_attentions(const Graph& graph, const Placement& placement) {
  Finder finder(graph, placement);
  Attentions found;
  for (const Node& node : graph.nodes) {
    if (std::holds_alternative<MatMul>(node.operation)) {
      finder.match(node, found);
    }
  }
  return found;
}

}  // namespace saccade::graph
