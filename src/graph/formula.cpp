#include "graph/formula.h"

#include <algorithm>
#include <cmath>

namespace saccade::graph {
namespace {

using Kind = Term::Kind;

// Past these limits a term is unknown, so that no file can make tracing slow.
constexpr int deepest = 100;
constexpr std::size_t most_terms = 8;
constexpr std::int64_t most_steps = 2'000'000;

constexpr Range any_number{-INFINITY, INFINITY};

Shape coordinates(std::int64_t element, const Shape& shape) {
  Shape at(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    at[axis] = element % shape[axis];
    element /= shape[axis];
  }
  return at;
}

// The shape is broadcast to the coordinates, by NumPy's rules.
std::int64_t element_at(const Shape& at, const Shape& shape) {
  std::int64_t element = 0;
  auto coordinate = at.end() - std::ssize(shape);
  for (const std::int64_t size : shape) {
    element = element * size + std::min(*coordinate++, size - 1);
  }
  return element;
}

const Tensor* weights_of(const Node& node) {
  if (const auto* conv = std::get_if<Conv>(&node.operation)) {
    return conv->weights.get();
  }
  const auto* linear = std::get_if<Linear>(&node.operation);
  return linear != nullptr ? linear->weights.get() : nullptr;
}

std::size_t filter_axis(const Graph& graph, const Node& layer) {
  return std::holds_alternative<Conv>(layer.operation) ? 1 : graph.shape(layer.output).size() - 1;
}

Formula number(float value) {
  return {value, {}, {value, value}};
}

Formula lone(const Term& term, Range range = any_number) {
  return {0, {term}, range.least <= range.most ? range : any_number};
}

Formula scaled(Formula formula, float factor) {
  if (factor == 0) {
    return number(0);
  }
  formula.constant *= factor;
  for (Term& term : formula.terms) {
    term.weight *= factor;
  }
  formula.range = range_after(Function::multiply, formula.range, {factor, factor});
  return formula;
}

Formula sum(Formula left, const Formula& right) {
  left.constant += right.constant;
  for (const Term& term : right.terms) {
    const auto same =
        std::ranges::find_if(left.terms, [&](const Term& own) { return own.is_same_number(term); });
    if (same == left.terms.end()) {
      left.terms.push_back(term);
    } else {
      same->weight += term.weight;
    }
  }
  std::erase_if(left.terms, [](const Term& term) { return term.weight == 0; });
  left.range = range_after(Function::add, left.range, right.range);
  return left.terms.empty() ? number(left.constant) : left;
}

// `made` names the new term, which is no weighted sum of the old ones.
Formula new_term(Function function, const Formula& x, const Formula& y, Term made) {
  const bool is_square = function == Function::multiply && x.terms.size() == 1 &&
                         y.terms.size() == 1 && x.terms[0].is_same_number(y.terms[0]);
  if (x.terms.size() == 1 && (y.terms.empty() || is_square)) {
    const Term& inner = x.terms[0];
    made.filter = inner.filter;
    made.other_filter = inner.other_filter;
    if (inner.kind == Kind::index || inner.kind == Kind::product) {
      made.kind = inner.kind;
    } else if (inner.kind != Kind::pixel && inner.kind != Kind::unknown && x.constant == 0) {
      // A constant could be an anchor, which the new term would hide.
      made.kind = Kind::function;
    }
  } else if (function == Function::multiply && x.only(Kind::share) != nullptr &&
             y.only(Kind::share) != nullptr) {
    made.kind = Kind::product;
    made.filter = x.terms[0].filter;
    made.other_filter = y.terms[0].filter;
  }
  if (function == Function::sigmoid || function == Function::log) {
    made.kind = function == Function::sigmoid ? Kind::share : Kind::function;
  }
  return lone(made, range_after(function, x.range, y.range));
}

Formula combine(Function function, Formula x, const Formula& y, const Term& made) {
  if (x.terms.empty() && y.terms.empty()) {
    return number(apply(function, x.constant, y.constant));
  }
  switch (function) {
    case Function::add:
      return sum(std::move(x), y);
    case Function::subtract:
      return sum(std::move(x), scaled(y, -1));
    case Function::subtract_from:
      return sum(scaled(std::move(x), -1), y);
    case Function::multiply:
      if (x.terms.empty() || y.terms.empty()) {
        return x.terms.empty() ? scaled(y, x.constant) : scaled(std::move(x), y.constant);
      }
      break;
    case Function::divide:
      if (y.terms.empty() && y.constant != 0) {
        return scaled(std::move(x), 1 / y.constant);
      }
      break;
    case Function::identity:
    case Function::minimum:
    case Function::maximum:
    case Function::relu:
    case Function::floor:
    case Function::ceil:
    case Function::round:
    case Function::truncate:
      if (y.terms.empty()) {
        x.range = range_after(function, x.range, y.range);
        return x;
      }
      break;
    default:
      break;
  }
  return new_term(function, x, y, made);
}

}  // namespace

const Term* Formula::only(Term::Kind kind) const {
  return terms.size() == 1 && terms[0].kind == kind ? terms.data() : nullptr;
}

float Formula::weight_of(const Term& term) const {
  const auto same =
      std::ranges::find_if(terms, [&](const Term& own) { return own.is_same_number(term); });
  return same == terms.end() ? 0 : same->weight;
}

bool is_real_layer(const Node& node) {
  constexpr std::int64_t most_mixed = 4;
  const Tensor* weights = weights_of(node);
  if (weights == nullptr) {
    return false;
  }
  const auto* conv = std::get_if<Conv>(&node.operation);
  const std::int64_t filters = weights->shape[0];
  const std::int64_t groups = conv != nullptr ? conv->groups : 1;
  return filters > most_mixed || weights->shape[1] * groups != filters ||
         (conv != nullptr && conv->window != Window{}) ||
         (groups == 1 && 2 * std::ranges::count(weights->reals, 0.0F) < filters * filters);
}

Tracer::Tracer(const Graph& graph)
    : graph_(graph), facts_(graph.values.size()), steps_left_(most_steps) {
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    facts_[node.output] = facts_after(node);
    facts_[node.output].writer = index;
  }
}

Tracer::Facts Tracer::facts_after(const Node& node) const {
  const auto any_input = [&](bool Facts::* fact) {
    return std::ranges::any_of(node.inputs, [&](ValueId input) { return facts_[input].*fact; });
  };
  Facts facts{.follows_layer = any_input(&Facts::follows_layer)};
  const Operation& operation = node.operation;
  if (is_real_layer(node)) {
    const bool has_weights =
        std::ranges::any_of(weights_of(node)->reals, [](float weight) { return weight != 0; });
    if (facts.follows_layer && has_weights && !any_input(&Facts::holds_shares)) {
      facts.logits_of = node.output;
    }
    facts.follows_layer = true;
  } else if (const auto* chain = std::get_if<Elementwise>(&operation)) {
    const Link link = chain->links.size() == 1 ? chain->links[0] : Link{};
    facts.holds_shares = link.function == Function::multiply && any_input(&Facts::holds_shares);
    // A bias or a normalisation, with a number for each filter, belongs to the layer before it.
    const ValueId layer = facts_[node.inputs[0]].logits_of;
    if (layer != no_value && link.input > 0 && graph_.values[node.inputs[link.input]].constant &&
        (link.function == Function::add || link.function == Function::multiply) &&
        graph_.shape(node.output) == graph_.shape(layer)) {
      const Shape& operand = graph_.shape(node.inputs[link.input]);
      const std::int64_t filters = weights_of(graph_.nodes[facts_[layer].writer])->shape[0];
      const bool for_each_filter =
          element_count(operand) == filters && std::ranges::count(operand, filters) > 0;
      // After a linear layer, such factors give a table's columns their units.
      const bool gives_units = link.function == Function::multiply && operand.back() == filters;
      facts.logits_of = for_each_filter && !gives_units ? layer : no_value;
    }
  } else {
    facts.holds_shares = std::holds_alternative<Softmax>(operation) ||
                         ((std::holds_alternative<Reshape>(operation) ||
                           std::holds_alternative<Transpose>(operation)) &&
                          any_input(&Facts::holds_shares));
  }
  return facts;
}

Formula Tracer::trace(ValueId value, std::int64_t element, double place) {
  place_ = place;
  followed_.clear();
  return follow(value, element, 0);
}

Formula Tracer::follow(ValueId value, std::int64_t element, int depth) {
  if (const TensorPtr& known = graph_.values[value].constant) {
    return number(known->is_integer ? static_cast<float>(known->integers[element])
                                    : known->reals[element]);
  }
  if (facts_[value].writer < 0) {
    return lone({Kind::pixel, value, element});
  }
  if (const auto found = followed_.find({value, element}); found != followed_.end()) {
    return found->second;
  }
  if (depth < deepest && --steps_left_ > 0) {
    Formula formula = follow_node(graph_.nodes[facts_[value].writer], element, depth + 1);
    if (formula.terms.size() <= most_terms && std::isfinite(formula.constant)) {
      return followed_[{value, element}] = std::move(formula);
    }
  }
  return lone({Kind::unknown, value, element});
}

Formula Tracer::follow_node(const Node& node, std::int64_t element, int depth) {
  const Operation& operation = node.operation;
  if (std::holds_alternative<Reshape>(operation)) {
    return follow(node.inputs[0], element, depth);
  }
  const Shape& shape = graph_.shape(node.output);
  const Shape at = coordinates(element, shape);
  Term made{Kind::unknown, node.output, element};
  if (const ValueId layer = facts_[node.output].logits_of; layer != no_value) {
    made.kind = Kind::logit;
    made.filter = {layer, at[filter_axis(graph_, graph_.nodes[facts_[layer].writer])]};
    return lone(made);
  }

  auto input = node.inputs.begin();
  Shape from = at;
  if (const auto* transpose = std::get_if<Transpose>(&operation)) {
    for (std::size_t axis = 0; axis < at.size(); ++axis) {
      from[transpose->permutation[axis]] = at[axis];
    }
  } else if (const auto* slice = std::get_if<Slice>(&operation)) {
    for (std::size_t axis = 0; axis < at.size(); ++axis) {
      from[axis] = slice->starts[axis] + at[axis] * slice->steps[axis];
    }
  } else if (std::holds_alternative<Repeat>(operation)) {
    for (std::size_t axis = 0; axis < at.size(); ++axis) {
      from[axis] = at[axis] * graph_.shape(*input)[axis] / shape[axis];
    }
  } else if (const auto* concat = std::get_if<Concat>(&operation)) {
    while (from[concat->axis] >= graph_.shape(*input)[concat->axis]) {
      from[concat->axis] -= graph_.shape(*input++)[concat->axis];
    }
  } else if (std::holds_alternative<Elementwise>(operation)) {
    return follow_chain(node, at, made, depth);
  } else if (weights_of(node) != nullptr && !is_real_layer(node)) {
    return follow_matrix(node, at, depth);
  } else if (std::holds_alternative<Softmax>(operation)) {
    made.kind = Kind::share;
    return lone(made, {0, 1});
  } else {
    // A weighted sum of shares is how a box's side is read from a distribution.
    made.kind = facts_[*input].holds_shares ? Kind::function : Kind::unknown;
    return std::holds_alternative<Apply>(operation) ? follow_routine(node, at, made, depth)
                                                    : lone(made);
  }
  return follow(*input, element_at(from, graph_.shape(*input)), depth);
}

Formula Tracer::follow_chain(const Node& node, const Shape& at, Term made, int depth) {
  const auto operand = [&](int input) {
    return follow(node.inputs[input], element_at(at, graph_.shape(node.inputs[input])), depth);
  };
  Formula formula = operand(0);
  for (const Link& link : std::get<Elementwise>(node.operation).links) {
    formula = combine(link.function, std::move(formula),
                      link.input < 0 ? number(link.scalar) : operand(link.input), made);
  }
  return formula;
}

Formula Tracer::follow_matrix(const Node& node, Shape at, int depth) {
  const auto* conv = std::get_if<Conv>(&node.operation);
  const Tensor& bias = *(conv != nullptr ? conv->bias : std::get<Linear>(node.operation).bias);
  const Tensor& weights = *weights_of(node);
  const std::size_t axis = filter_axis(graph_, node);
  const std::int64_t filter = at[axis];
  const std::int64_t channels = weights.shape[1];
  Formula total = number(bias.reals[filter]);
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    at[axis] = filter / channels * channels + channel;
    const std::int64_t element = element_at(at, graph_.shape(node.inputs[0]));
    total = sum(std::move(total), scaled(follow(node.inputs[0], element, depth),
                                         weights.reals[filter * channels + channel]));
  }
  return total;
}

Formula Tracer::follow_routine(const Node& node, const Shape& at, Term made, int depth) {
  const auto& step = std::get<Apply>(node.operation);
  const auto operand = [&](std::size_t input, const Shape& where) {
    return follow(node.inputs[input], element_at(where, graph_.shape(node.inputs[input])), depth);
  };
  const Routine& routine = step.routine;
  if (std::holds_alternative<TopK>(routine)) {
    made.kind = Kind::index;
    return lone(made);
  }
  if (std::holds_alternative<Where>(routine)) {
    const Formula condition = operand(2, at);
    return condition.terms.empty() ? operand(condition.constant != 0 ? 0 : 1, at) : lone(made);
  }
  const auto* reduce = std::get_if<Reduce>(&routine);
  const bool picks = std::holds_alternative<Gather>(routine);
  if (!picks && !std::holds_alternative<Blend>(routine) &&
      (reduce == nullptr || reduce->kind != Reduce::Kind::maximum)) {
    return lone(made);
  }
  Shape from = at;
  for (const int axis : step.input_axes[0]) {
    const auto length = static_cast<double>(graph_.shape(node.inputs[0])[axis]);
    double index = place_ * length;
    if (picks && graph_.values[node.inputs[1]].constant) {
      index = operand(1, at).constant;
      index += index < 0 ? length : 0;
    }
    from[axis] = static_cast<std::int64_t>(std::fmin(std::fmax(index, 0), length - 1));
  }
  return operand(0, from);
}

}  // namespace saccade::graph
