#include "graph/import/call.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "graph/import/fold.h"

namespace saccade::graph {
namespace {

// A few bytes of a file can compute millions of numbers, and a message would quote them all.
constexpr std::size_t longest_list = 4096;

std::optional<Function> with_operands_swapped(Function function) {
  switch (function) {
    case Function::subtract:
      return Function::subtract_from;
    case Function::divide:
      return Function::divide_into;
    case Function::less:
      return Function::greater;
    case Function::greater:
      return Function::less;
    case Function::less_or_equal:
      return Function::greater_or_equal;
    case Function::greater_or_equal:
      return Function::less_or_equal;
    case Function::power:
    case Function::leaky_relu:
    case Function::remainder:
    case Function::modulo:
      return std::nullopt;
    default:
      return function;
  }
}

bool is_layer(const Operation& operation) {
  return std::holds_alternative<Conv>(operation) || std::holds_alternative<Linear>(operation) ||
         std::holds_alternative<MatMul>(operation) || std::holds_alternative<MaxPool>(operation) ||
         std::holds_alternative<Softmax>(operation) || std::holds_alternative<LayerNorm>(operation);
}

bool is_exact_as_real(const TensorPtr& tensor) {
  return !tensor || std::ranges::all_of(tensor->integers, [](std::int64_t number) {
    return number >= -max_exact_integer && number <= max_exact_integer;
  });
}

}  // namespace

Call::Call(Graph& graph, const OnnxNode& node, std::vector<ValueId> inputs, int opset,
           std::int64_t& effort)
    : graph_(graph), node_(node), inputs_(std::move(inputs)), opset_(opset), effort_(effort) {}

bool Call::has_input(std::size_t index) const {
  return index < inputs_.size() && inputs_[index] != no_value;
}

ValueId Call::input(std::size_t index) const {
  if (!has_input(index)) {
    refuse(fmt::format("input {} is missing", index));
  }
  return inputs_[index];
}

TensorPtr Call::constant(std::size_t index) const {
  TensorPtr tensor = known(input(index));
  if (!tensor) {
    refuse(fmt::format("input {} must be a constant", index));
  }
  return tensor;
}

TensorPtr Call::real_constant(std::size_t index) const {
  return as_real(constant(index));
}

const Attribute* Call::attribute(std::string_view name) const {
  const auto found = node_.attributes.find(name);
  return found == node_.attributes.end() ? nullptr : &found->second;
}

std::int64_t Call::integer(std::string_view name, std::int64_t otherwise) const {
  const Attribute* found = attribute(name);
  return found != nullptr && !found->integers.empty() ? found->integers[0] : otherwise;
}

float Call::real(std::string_view name, float otherwise) const {
  const Attribute* found = attribute(name);
  return found != nullptr && !found->reals.empty() ? found->reals[0] : otherwise;
}

std::string Call::text(std::string_view name, std::string_view otherwise) const {
  const Attribute* found = attribute(name);
  return found != nullptr ? found->text : std::string(otherwise);
}

Shape Call::integers(std::string_view name, const Shape& otherwise) const {
  const Attribute* found = attribute(name);
  return found != nullptr ? found->integers : otherwise;
}

std::optional<Shape> Call::list(std::string_view name, std::size_t index) const {
  if (const Attribute* found = attribute(name)) {
    return found->integers;
  }
  if (!has_input(index)) {
    return std::nullopt;
  }
  const TensorPtr tensor = constant(index);
  require(tensor->reals.empty(), fmt::format("its {} must be integers", name));
  require(tensor->integers.size() <= longest_list,
          fmt::format("its {} is past the limit of {} numbers", name, longest_list));
  return tensor->integers;
}

Shape Call::required_list(std::string_view name, std::size_t index) const {
  std::optional<Shape> given = list(name, index);
  require(given.has_value(), fmt::format("it has no {}", name));
  return std::move(*given);
}

std::int64_t Call::single_integer(std::string_view name, std::size_t index) const {
  const Shape given = required_list(name, index);
  require(given.size() == 1, fmt::format("its {} must be one number", name));
  return given[0];
}

int Call::axis(std::int64_t given, std::size_t rank) const {
  const auto count = static_cast<std::int64_t>(rank);
  require(given >= -count && given < count,
          fmt::format("axis {} is outside a tensor of {} axes", given, rank));
  return static_cast<int>(given < 0 ? given + count : given);
}

std::vector<int> Call::distinct_axes(const Shape& given, std::size_t rank) const {
  std::vector<int> axes(given.size());
  std::ranges::transform(given, axes.begin(), [&](std::int64_t one) { return axis(one, rank); });
  require(std::set(axes.begin(), axes.end()).size() == axes.size(), "it names an axis twice");
  return axes;
}

Shape Call::broadcast_shape(const Shape& first, const Shape& second) const {
  Shape result = first.size() >= second.size() ? first : second;
  const Shape& shorter = first.size() >= second.size() ? second : first;
  auto size = result.end() - std::ssize(shorter);
  for (const std::int64_t other : shorter) {
    if (*size == 1) {
      *size = other;
    } else if (other != 1 && other != *size) {
      refuse(fmt::format("the shapes {} and {} do not match", to_string(first), to_string(second)));
    }
    ++size;
  }
  return result;
}

void Call::check_size(const Shape& shape, std::int64_t limit) const {
  if (!has_sane_sizes(shape) || shape.size() > max_rank || element_count(shape) > limit) {
    refuse(fmt::format("a tensor of {} is past the limit of {} axes and {} elements",
                       to_string(shape), max_rank, limit));
  }
}

void Call::check_indexable(std::int64_t length) const {
  if (length > max_exact_integer) {
    refuse(fmt::format("an axis of {} is past the limit of {} for indices", length,
                       max_exact_integer));
  }
}

void Call::spend(std::int64_t effort) {
  require(effort <= effort_, "the constants that the model computes take too long");
  effort_ -= effort;
}

ValueId Call::emit(Operation operation, std::vector<ValueId> inputs, Shape shape,
                   std::optional<bool> integer) {
  check_size(shape, max_elements);
  const bool whole = integer.value_or(is_integer(inputs[0]));
  if (element_count(shape) == 0) {
    return emit(Tensor{std::move(shape), {}, {}, whole});
  }
  require(!whole || !is_layer(operation), "integers are not supported");
  std::int64_t largest = 0;
  std::vector<TensorPtr> constants;
  for (const ValueId value : inputs) {
    require(element_count(graph_.shape(value)) > 0, "one of its inputs is empty");
    if (TensorPtr tensor = known(value)) {
      largest = std::max(largest, element_count(tensor->shape));
      constants.push_back(std::move(tensor));
    }
  }
  if (constants.size() == inputs.size() &&
      element_count(shape) <= std::max(largest, max_generated_elements)) {
    spend(std::holds_alternative<Apply>(operation) ? largest : 0);
    if (std::optional<Tensor> folded = fold(operation, constants, shape, whole)) {
      return emit(std::move(*folded));
    }
  }
  for (ValueId& value : inputs) {
    if (const TensorPtr tensor = known(value); tensor && tensor->is_integer) {
      value = emit(as_real(tensor));
    }
  }
  const ValueId result =
      graph_.add_node(node_.name, std::move(operation), std::move(inputs), std::move(shape));
  graph_.values[result].integer = whole;
  return result;
}

ValueId Call::emit(Tensor tensor) {
  return emit(std::make_shared<const Tensor>(std::move(tensor)));
}

ValueId Call::emit(const TensorPtr& tensor) {
  return graph_.add_value(node_.name, tensor->shape, tensor);
}

ValueId Call::reshape(ValueId value, Shape shape) {
  if (element_count(shape) != element_count(graph_.shape(value))) {
    refuse(fmt::format("{} cannot be reshaped to {}", to_string(graph_.shape(value)),
                       to_string(shape)));
  }
  return shape == graph_.shape(value) ? value : emit(Reshape{}, {value}, std::move(shape));
}

ValueId Call::transpose(ValueId value, std::vector<int> permutation) {
  if (std::is_sorted(permutation.begin(), permutation.end())) {
    return value;
  }
  Shape shape(permutation.size());
  std::transform(permutation.begin(), permutation.end(), shape.begin(),
                 [&](int from) { return graph_.shape(value)[from]; });
  return emit(Transpose{std::move(permutation)}, {value}, std::move(shape));
}

ValueId Call::retype(ValueId value, bool integer) {
  if (is_integer(value) == integer) {
    return value;
  }
  return integer ? emit(Elementwise{{{Function::truncate}}}, {value}, shape_of(value), true)
                 : emit(Reshape{}, {value}, shape_of(value), false);
}

ValueId Call::unary(Function function, ValueId value, float scalar) {
  return emit(Elementwise{{{function, -1, scalar}}}, {value}, shape_of(value),
              is_comparison(function) || is_integer(value));
}

ValueId Call::binary(Function function, ValueId left, ValueId right) {
  Shape shape = broadcast_shape(graph_.shape(left), graph_.shape(right));
  const bool integer = is_comparison(function) || is_integer(left);
  // A bound may be as large as it likes: rounding it changes no result that is exact.
  const bool bounds =
      is_comparison(function) || function == Function::minimum || function == Function::maximum;
  require(bounds || (known(left) && known(right)) ||
              (is_exact_as_real(known(left)) && is_exact_as_real(known(right))),
          fmt::format("integers past {} are supported in constants only", max_exact_integer));
  // The data goes first, where the passes look for it.
  if (const auto swapped = with_operands_swapped(function);
      swapped && known(left) && !known(right)) {
    function = *swapped;
    std::swap(left, right);
  }
  if (!known(left) && known(right) && element_count(graph_.shape(right)) == 1) {
    const float scalar = as_real(known(right))->reals[0];
    return emit(Elementwise{{{function, -1, scalar}}}, {left}, std::move(shape), integer);
  }
  return emit(Elementwise{{{function, 1}}}, {left, right}, std::move(shape), integer);
}

void Call::require(bool holds, std::string_view otherwise) const {
  if (!holds) {
    refuse(otherwise);
  }
}

void Call::refuse(std::string_view cause) const {
  throw UsageError(fmt::format("{} '{}': {}", node_.type, node_.name, cause));
}

}  // namespace saccade::graph
