// Operators that make constants, or change a tensor's type.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/import/call.h"
#include "graph/import/fold.h"

namespace saccade::graph {
namespace {

// ONNX's data types.
constexpr std::int64_t boolean_type = 9;
constexpr std::array<std::int64_t, 8> integer_types{2, 3, 4, 5, 6, 7, 12, 13};

Tensor integer_tensor(Shape shape, std::vector<std::int64_t> integers) {
  return {std::move(shape), {}, std::move(integers), true};
}

std::vector<double> numbers_of(const Tensor& tensor) {
  if (tensor.is_integer) {
    return {tensor.integers.begin(), tensor.integers.end()};
  }
  return {tensor.reals.begin(), tensor.reals.end()};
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

Results size_of(Call& call) {
  return {call.emit(integer_tensor({}, {element_count(call.shape(0))}))};
}

// Each back end picks its own precision, so a cast between real types does nothing. Nor does one
// between integer types.
Results cast(Call& call) {
  const std::int64_t type = call.integer("to", 0);
  if (type == boolean_type) {
    return {call.unary(Function::not_equal, call.input(0), 0)};
  }
  const bool integer = std::ranges::count(integer_types, type) > 0;
  call.require(integer || is_real_type(type),
               fmt::format("ONNX data type {} is not supported", type));
  return {call.retype(call.input(0), integer)};
}

// Booleans are not told from other integers, so the cast must be the same for both.
Results cast_like(Call& call) {
  if (call.is_integer(call.input(1))) {
    const TensorPtr known = call.known(call.input(0));
    const auto is_bit = [](double number) { return number == 0 || number == 1; };
    call.require(known && std::ranges::all_of(numbers_of(*known), is_bit),
                 "only casts to real types are supported");
  }
  return {call.as_type_of(call.input(0), call.input(1))};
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

constexpr auto operators = std::to_array<Operator>({
    {"Cast", cast},
    {"CastLike", cast_like},
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape},
    {"Range", range},
    {"Shape", shape_of},
    {"Size", size_of},
});

}  // namespace

std::span<const Operator> constant_operators() {
  return operators;
}

}  // namespace saccade::graph
