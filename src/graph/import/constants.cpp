// Operators that make or convert constants. They leave no node in the graph.

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/import/call.h"
#include "graph/import/fold.h"

namespace saccade::graph {
namespace {

constexpr std::int64_t boolean_type = 9;

Tensor integer_tensor(Shape shape, std::vector<std::int64_t> integers) {
  return {std::move(shape), {}, std::move(integers), true};
}

std::vector<double> numbers_of(const Tensor& tensor) {
  if (tensor.is_integer) {
    return {tensor.integers.begin(), tensor.integers.end()};
  }
  return {tensor.reals.begin(), tensor.reals.end()};
}

Tensor from_numbers(Shape shape, const std::vector<double>& numbers, bool is_integer) {
  if (!is_integer) {
    return {std::move(shape), {numbers.begin(), numbers.end()}};
  }
  std::vector<std::int64_t> integers(numbers.size());
  std::transform(numbers.begin(), numbers.end(), integers.begin(), to_integer);
  return integer_tensor(std::move(shape), std::move(integers));
}

Results constant(Call& call) {
  if (const Attribute* value = call.attribute("value"); value != nullptr && value->tensor) {
    return {call.emit(value->tensor)};
  }
  for (const std::string_view name : {"value_int", "value_ints", "value_float", "value_floats"}) {
    if (const Attribute* value = call.attribute(name)) {
      const bool is_integer = name.starts_with("value_int");
      const std::int64_t count =
          is_integer ? std::ssize(value->integers) : std::ssize(value->reals);
      const Shape shape = name.ends_with('s') || count != 1 ? Shape{count} : Shape{};
      return {call.emit(is_integer ? integer_tensor(shape, value->integers)
                                   : Tensor{shape, value->reals})};
    }
  }
  call.refuse("its value is not numbers");
}

Results constant_of_shape(Call& call) {
  const Shape shape = call.list("shape", 0).value_or(Shape());
  call.check_size(shape);
  const Attribute* value = call.attribute("value");
  Tensor filling = value != nullptr && value->tensor ? *value->tensor : Tensor{{}, {0}};
  call.require(element_count(filling.shape) == 1, "its value must be one number");
  filling.shape.clear();
  return {call.emit(broadcast(filling, shape))};
}

Results shape_of(Call& call) {
  const Shape shape = call.shape(0);
  const std::int64_t rank = std::ssize(shape);
  const auto place = [&](std::int64_t given) {
    return std::clamp<std::int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const std::int64_t start = place(call.integer("start", 0));
  const std::int64_t end = std::max(place(call.integer("end", rank)), start);
  return {call.emit(integer_tensor({end - start}, {shape.begin() + start, shape.begin() + end}))};
}

// Each back end picks its own precision, so a cast between real types does nothing.
Results cast(Call& call) {
  const std::int64_t type = call.integer("to", 0);
  const TensorPtr tensor = call.known(call.input(0));
  if (is_real_type(type)) {
    return {tensor ? call.emit(as_real(tensor)) : call.input(0)};
  }
  call.require(tensor != nullptr, "only constants can be cast to integers");
  if (tensor->is_integer && type != boolean_type) {
    return {call.input(0)};
  }
  std::vector<double> numbers = numbers_of(*tensor);
  if (type == boolean_type) {
    std::replace_if(numbers.begin(), numbers.end(), [](double number) { return number != 0; }, 1);
  }
  return {call.emit(from_numbers(tensor->shape, numbers, true))};
}

Results range(Call& call) {
  const auto scalar = [&](std::size_t index) {
    call.require(element_count(call.shape(index)) == 1, "its inputs must be single numbers");
    return numbers_of(*call.constant(index))[0];
  };
  const double start = scalar(0);
  const double step = scalar(2);
  const Shape shape{std::max<std::int64_t>(to_integer(std::ceil((scalar(1) - start) / step)), 0)};
  call.check_size(shape);
  std::vector<double> numbers(shape[0]);
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    numbers[index] = start + static_cast<double>(index) * step;
  }
  return {call.emit(from_numbers(shape, numbers, call.constant(0)->is_integer))};
}

Results floor(Call& call) {
  Tensor tensor = *call.constant(0);
  for (float& number : tensor.reals) {
    number = std::floor(number);
  }
  return {call.emit(std::move(tensor))};
}

Results equal(Call& call) {
  const Shape shape = call.broadcast_shape(call.shape(0), call.shape(1));
  call.check_size(shape);
  std::vector<double> numbers = numbers_of(broadcast(*call.constant(0), shape));
  const std::vector<double> others = numbers_of(broadcast(*call.constant(1), shape));
  std::transform(numbers.begin(), numbers.end(), others.begin(), numbers.begin(), std::equal_to());
  return {call.emit(from_numbers(shape, numbers, true))};
}

Results where(Call& call) {
  const Shape shape =
      call.broadcast_shape(call.shape(0), call.broadcast_shape(call.shape(1), call.shape(2)));
  call.check_size(shape);
  const auto operand = [&](std::size_t index) {
    return numbers_of(broadcast(*call.constant(index), shape));
  };
  const std::vector<double> condition = operand(0);
  const std::vector<double> chosen = operand(1);
  std::vector<double> numbers = operand(2);
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    numbers[index] = condition[index] != 0 ? chosen[index] : numbers[index];
  }
  return {call.emit(from_numbers(shape, numbers, call.constant(1)->is_integer))};
}

constexpr auto operators = std::to_array<Operator>({
    {"Cast", cast},
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape, true},
    {"Equal", equal, true},
    {"Floor", floor, true},
    {"Range", range, true},
    {"Shape", shape_of},
    {"Where", where, true},
});

}  // namespace

std::span<const Operator> constant_operators() {
  return operators;
}

}  // namespace saccade::graph
