#include "graph/import/call.h"

#include <fmt/core.h>

#include <algorithm>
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
    case Function::power:
      return std::nullopt;
    default:
      return function;
  }
}

}  // namespace

Call::Call(Graph& graph, const OnnxNode& node, std::vector<ValueId> inputs, int opset)
    : graph_(graph), node_(node), inputs_(std::move(inputs)), opset_(opset) {}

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

int Call::axis(std::int64_t given, std::size_t rank) const {
  const auto count = static_cast<std::int64_t>(rank);
  require(given >= -count && given < count,
          fmt::format("axis {} is outside a tensor of {} axes", given, rank));
  return static_cast<int>(given < 0 ? given + count : given);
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

ValueId Call::emit(Operation operation, std::vector<ValueId> inputs, Shape shape) {
  check_size(shape, max_elements);
  std::int64_t foldable = max_generated_elements;
  std::vector<TensorPtr> constants;
  for (const ValueId value : inputs) {
    if (TensorPtr tensor = known(value)) {
      foldable = std::max(foldable, element_count(tensor->shape));
      constants.push_back(std::move(tensor));
    }
  }
  if (constants.size() == inputs.size() && element_count(shape) <= foldable) {
    if (std::optional<Tensor> folded = fold(operation, constants, shape)) {
      return emit(std::move(*folded));
    }
  }
  require(element_count(shape) > 0, "its result is empty");
  for (ValueId& value : inputs) {
    require(element_count(graph_.shape(value)) > 0, "one of its inputs is empty");
    if (const TensorPtr tensor = known(value); tensor && tensor->is_integer) {
      value = emit(as_real(tensor));
    }
  }
  return graph_.add_node(node_.name, std::move(operation), std::move(inputs), std::move(shape));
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

ValueId Call::unary(Function function, ValueId value, float scalar) {
  return emit(Elementwise{{{function, -1, scalar}}}, {value}, shape_of(value));
}

ValueId Call::binary(Function function, ValueId left, ValueId right) {
  Shape shape = broadcast_shape(graph_.shape(left), graph_.shape(right));
  // The data goes first, where the passes look for it.
  if (const auto swapped = with_operands_swapped(function);
      swapped && known(left) && !known(right)) {
    function = *swapped;
    std::swap(left, right);
  }
  if (!known(left) && known(right) && element_count(graph_.shape(right)) == 1) {
    const float scalar = as_real(known(right))->reals[0];
    return emit(Elementwise{{{function, -1, scalar}}}, {left}, std::move(shape));
  }
  return emit(Elementwise{{{function, 1}}}, {left, right}, std::move(shape));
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
