#include "graph/plan/precision.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/plan/range.h"

namespace saccade::graph {
namespace {

constexpr float largest_half = 65504;

template <typename... Wanted>
bool is_one_of(const Node& node) {
  return (std::holds_alternative<Wanted>(node.operation) || ...);
}

template <typename Kind>
const Kind* routine_of(const Node& node) {
  const auto* apply = std::get_if<Apply>(&node.operation);
  return apply != nullptr ? std::get_if<Kind>(&apply->routine) : nullptr;
}

bool is_view(const Node& node) {
  return is_one_of<Reshape, Transpose, Slice>(node);
}

// Whether the output holds the inputs' own numbers.
bool only_moves(const Node& node) {
  return is_view(node) || is_one_of<Concat, Repeat>(node) || routine_of<Gather>(node) != nullptr;
}

bool writes_halves(const Node& node) {
  return is_one_of<Conv, Linear, MatMul, MaxPool>(node);
}

bool is_residual(const Node& node, std::size_t input) {
  return is_one_of<Conv, Linear>(node) && input == 1;
}

// Whether the input is an activation that is mixed with many others, so that its last digits do
// not matter.
bool is_layer_input(const Node& node, std::size_t input) {
  const bool samples =
      routine_of<GridSample>(node) != nullptr || routine_of<Expect>(node) != nullptr;
  return writes_halves(node) || is_one_of<Softmax, LayerNorm>(node) || (samples && input == 0);
}

// Whether the chain reads the input before or in a link that `matches`.
bool reaches_link(const Node& node, std::size_t input, bool (*matches)(const Link&)) {
  const auto* chain = std::get_if<Elementwise>(&node.operation);
  bool read = input == 0;
  return chain != nullptr && std::ranges::any_of(chain->links, [&](const Link& link) {
           read = read || std::cmp_equal(link.input, input);
           return read && matches(link);
         });
}

// However large the argument, these depend on what follows its point.
bool takes_fractions(const Link& link) {
  return link.function == Function::sin || link.function == Function::cos ||
         (link.function >= Function::floor && link.function <= Function::modulo);
}

bool is_steep_at_zero(const Link& link) {
  return link.function == Function::log || link.function == Function::sqrt ||
         link.function == Function::divide_into ||
         (link.function == Function::power && link.scalar < 1);
}

bool is_divisor(const Node& node, std::size_t input) {
  const auto* chain = std::get_if<Elementwise>(&node.operation);
  return chain != nullptr && std::ranges::any_of(chain->links, [&](const Link& link) {
           return link.function == Function::divide && std::cmp_equal(link.input, input);
         });
}

// What a value's readers ask of it.
struct Needs {
  bool feeds_layer = false;  // At any distance.
  bool digits = false;       // It becomes a result, coordinate or index, with no layer between.
  bool small_numbers = false;
  bool computed_with = false;  // By a step that can read FP32.
};

std::vector<Needs> find_needs(const Graph& graph) {
  std::vector<Needs> needs(graph.values.size());
  for (const ValueId output : graph.outputs) {
    needs[output].digits = true;
  }
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const Needs later = needs[node->output];
    const bool moves = only_moves(*node);
    for (std::size_t input = 0; input < node->inputs.size(); ++input) {
      const bool exact = keeps_full_precision(graph, *node, input);
      const bool mixed = is_layer_input(*node, input);
      const bool residual = is_residual(*node, input);
      Needs& own = needs[node->inputs[input]];
      own.feeds_layer |= !exact && (mixed || later.feeds_layer);
      own.digits |= exact || (later.digits && (!mixed || residual)) ||
                    reaches_link(*node, input, takes_fractions);
      own.small_numbers |= (moves && later.small_numbers) || is_divisor(*node, input) ||
                           reaches_link(*node, input, is_steep_at_zero);
      own.computed_with |= moves ? later.computed_with : !writes_halves(*node) || residual;
    }
  }
  return needs;
}

bool fits_half(const Range& range) {
  return range.lies_within(-largest_half, largest_half);
}

// What layers are taken to give: room for sums and small factors, but not for squares.
constexpr Range activations{-512, 512};

Range range_of(const Tensor& tensor) {
  Range range;
  for (const float number : tensor.reals) {
    range.include(number);
  }
  return range;
}

Range range_of_output(const Graph& graph, const Node& node, const std::vector<Range>& ranges) {
  Range range = ranges[node.inputs[0]];
  if (const auto* chain = std::get_if<Elementwise>(&node.operation)) {
    for (const Link& link : chain->links) {
      range = range_after(
          link.function, range,
          link.input < 0 ? Range{link.scalar, link.scalar} : ranges[node.inputs[link.input]]);
    }
    return range;
  }
  if (is_one_of<Softmax>(node)) {
    return {0, 1};
  }
  const auto* reduce = routine_of<Reduce>(node);
  if (reduce != nullptr && reduce->kind == Reduce::Kind::product) {
    return {-INFINITY, INFINITY};
  }
  if ((reduce != nullptr && reduce->kind == Reduce::Kind::sum) ||
      routine_of<CumSum>(node) != nullptr) {
    const int axis = std::get<Apply>(node.operation).input_axes[0][0];
    const auto terms = static_cast<float>(graph.shape(node.inputs[0])[axis]);
    return range_after(Function::multiply, range, {1, terms});
  }
  range = is_layer_input(node, 0) ? activations : range;
  for (std::size_t input = 1; input < node.inputs.size(); ++input) {
    const bool passes_on = is_one_of<Concat>(node) || is_residual(node, input) ||
                           (routine_of<Where>(node) != nullptr && input == 1);
    if (passes_on) {
      range.include(ranges[node.inputs[input]]);
    }
  }
  return range;
}

std::vector<Range> find_ranges(const Graph& graph) {
  std::vector<Range> ranges;
  ranges.reserve(graph.values.size());
  for (const Value& value : graph.values) {
    ranges.push_back(value.constant ? range_of(*value.constant) : activations);
  }
  for (const Node& node : graph.nodes) {
    ranges[node.output] = range_of_output(graph, node, ranges);
  }
  return ranges;
}

// Whether the epilogue's result has digits that FP16 would lose but the layer's sums do not need.
// A sigmoid squeezes scores towards 1, and cuDNN's kernels that fuse it are slow besides.
bool epilogue_adds_digits(const Node& node, const std::vector<bool>& rounded) {
  const auto* conv = std::get_if<Conv>(&node.operation);
  const auto* linear = std::get_if<Linear>(&node.operation);
  if (conv == nullptr && linear == nullptr) {
    return false;
  }
  const Epilogue& epilogue = conv != nullptr ? conv->epilogue : linear->epilogue;
  return epilogue.activation == Function::sigmoid ||
         (epilogue.residual != Residual::none && !rounded[node.inputs[1]]);
}

template <typename Layer>
bool has_huge_weight(const Node& node) {
  const auto* layer = std::get_if<Layer>(&node.operation);
  return layer != nullptr &&
         !(fits_half(range_of(*layer->weights)) && fits_half(range_of(*layer->bias)));
}

}  // namespace

Precision layer_precision(const Graph& graph) {
  const bool huge = std::ranges::any_of(graph.nodes, [](const Node& node) {
    return has_huge_weight<Conv>(node) || has_huge_weight<Linear>(node);
  });
  return huge ? Precision::fp32 : graph.precision;
}

std::vector<Element> choose_elements(const Graph& graph) {
  const std::vector<Needs> needs = find_needs(graph);
  const std::vector<Range> ranges = find_ranges(graph);
  std::vector<Element> elements(graph.values.size(), Element::f32);
  // Whether a value has been through FP16 already, so that storing it so again loses nothing.
  std::vector<bool> rounded(graph.values.size());
  for (const Node& node : graph.nodes) {
    const ValueId value = node.output;
    const Needs& need = needs[value];
    const auto is_rounded = [&](ValueId input) { return static_cast<bool>(rounded[input]); };
    const bool lossless =
        only_moves(node) && (is_one_of<Concat>(node) ? std::ranges::all_of(node.inputs, is_rounded)
                                                     : is_rounded(node.inputs[0]));
    const bool at_risk =
        need.digits || need.small_numbers || (need.computed_with && !fits_half(ranges[value]));
    if ((need.feeds_layer && (lossless || !at_risk)) ||
        (writes_halves(node) && !epilogue_adds_digits(node, rounded))) {
      elements[value] = Element::f16;
    }
    rounded[value] = lossless || (!is_view(node) && elements[value] == Element::f16);
  }
  return elements;
}

}  // namespace saccade::graph
