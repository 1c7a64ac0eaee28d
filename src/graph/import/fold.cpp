#include "graph/import/fold.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/routine.h"
#include "graph/view.h"

namespace saccade::graph {
namespace {

Tensor pick(const Tensor& tensor, const View& view) {
  return pick(tensor, offsets(view), view.shape);
}

std::int64_t apply_to_integers(Function function, std::int64_t x, std::int64_t y) {
  // Unsigned arithmetic wraps where signed overflow would be undefined.
  const auto left = static_cast<std::uint64_t>(x);
  const auto right = static_cast<std::uint64_t>(y);
  switch (function) {
    case Function::add:
      return static_cast<std::int64_t>(left + right);
    case Function::subtract:
      return static_cast<std::int64_t>(left - right);
    case Function::multiply:
      return static_cast<std::int64_t>(left * right);
    case Function::minimum:
      return std::min(x, y);
    case Function::maximum:
      return std::max(x, y);
    case Function::divide:
      return y > 0 ? x / y : to_integer(static_cast<double>(x) / static_cast<double>(y));
    case Function::remainder:
    case Function::modulo: {
      const std::int64_t rest = y == 0 || y == -1 ? 0 : x % y;
      return function == Function::modulo && rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
    }
    case Function::power:
      return to_integer(std::pow(static_cast<double>(x), static_cast<double>(y)));
    case Function::abs:
      return x < 0 ? static_cast<std::int64_t>(-left) : x;
    case Function::truncate:
      return x;
    default:
      if (is_comparison(function)) {
        return compare(function, x, y) ? 1 : 0;
      }
      return to_integer(apply(function, static_cast<float>(x), static_cast<float>(y)));
  }
}

Tensor fold_links(const std::vector<Link>& links, std::span<const TensorPtr> inputs,
                  const Shape& shape) {
  Tensor result = broadcast(*inputs[0], shape);
  for (const Link& link : links) {
    const TensorPtr given =
        link.input < 0 ? std::make_shared<Tensor>(Tensor{{}, {link.scalar}}) : inputs[link.input];
    const Tensor operand = broadcast(result.is_integer ? *given : *as_real(given), shape);
    for (std::size_t index = 0; index < result.reals.size(); ++index) {
      result.reals[index] = apply(link.function, result.reals[index], operand.reals[index]);
    }
    for (std::size_t index = 0; index < result.integers.size(); ++index) {
      const std::int64_t y =
          operand.is_integer ? operand.integers[index] : to_integer(operand.reals[index]);
      result.integers[index] = apply_to_integers(link.function, result.integers[index], y);
    }
  }
  return result;
}

template <typename Number>
void scatter(const std::vector<Number>& numbers, const View& view, std::vector<Number>& into) {
  const std::vector<std::int64_t> places = offsets(view);
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    into[places[index]] = numbers[index];
  }
}

Tensor fold_concat(int axis, std::span<const TensorPtr> inputs, const Shape& shape) {
  Tensor result{shape};
  result.is_integer = std::all_of(inputs.begin(), inputs.end(),
                                  [](const TensorPtr& input) { return input->is_integer; });
  result.integers.resize(result.is_integer ? element_count(shape) : 0);
  result.reals.resize(result.is_integer ? 0 : element_count(shape));
  std::int64_t start = 0;
  for (const TensorPtr& input : inputs) {
    const View part = narrowed(dense_view(0, shape), axis, start, input->shape[axis]);
    if (result.is_integer) {
      scatter(input->integers, part, result.integers);
    } else {
      scatter(as_real(input)->reals, part, result.reals);
    }
    start += input->shape[axis];
  }
  return result;
}

Tensor fold_repeat(const Tensor& tensor, const Shape& shape) {
  const Shape strides = dense_strides(tensor.shape);
  View view;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    view.shape.insert(view.shape.end(), {tensor.shape[axis], shape[axis] / tensor.shape[axis]});
    view.strides.insert(view.strides.end(), {strides[axis], 0});
  }
  return pick(tensor, offsets(view), shape);
}

std::optional<Tensor> fold_in_own_type(const Operation& operation,
                                       std::span<const TensorPtr> inputs, const Shape& shape) {
  const Tensor& first = *inputs[0];
  if (const auto* elementwise = std::get_if<Elementwise>(&operation)) {
    return fold_links(elementwise->links, inputs, shape);
  }
  if (const auto* concat = std::get_if<Concat>(&operation)) {
    return fold_concat(concat->axis, inputs, shape);
  }
  if (const auto* transpose = std::get_if<Transpose>(&operation)) {
    return pick(first, transposed(dense_view(0, first.shape), transpose->permutation));
  }
  if (const auto* slice = std::get_if<Slice>(&operation)) {
    return pick(first, sliced(dense_view(0, first.shape), slice->starts, slice->steps, shape));
  }
  if (std::holds_alternative<Reshape>(operation)) {
    return Tensor{shape, first.reals, first.integers, first.is_integer};
  }
  if (std::holds_alternative<Repeat>(operation)) {
    return fold_repeat(first, shape);
  }
  return std::nullopt;
}

}  // namespace

std::int64_t to_integer(double number) {
  if (std::isnan(number)) {
    return 0;
  }
  if (number >= 0x1p63) {
    return std::numeric_limits<std::int64_t>::max();
  }
  return static_cast<std::int64_t>(std::max(number, -0x1p63));
}

Tensor from_numbers(Shape shape, const std::vector<double>& numbers, bool integer) {
  if (!integer) {
    return {std::move(shape), {numbers.begin(), numbers.end()}};
  }
  std::vector<std::int64_t> integers(numbers.size());
  std::transform(numbers.begin(), numbers.end(), integers.begin(), to_integer);
  return {std::move(shape), {}, std::move(integers), true};
}

TensorPtr as_real(const TensorPtr& tensor) {
  if (!tensor->is_integer) {
    return tensor;
  }
  return std::make_shared<Tensor>(
      Tensor{tensor->shape, {tensor->integers.begin(), tensor->integers.end()}});
}

Tensor pick(const Tensor& tensor, std::span<const std::int64_t> places, const Shape& shape) {
  Tensor result{shape, {}, {}, tensor.is_integer};
  for (const std::int64_t place : places) {
    if (tensor.is_integer) {
      result.integers.push_back(tensor.integers[place]);
    } else {
      result.reals.push_back(tensor.reals[place]);
    }
  }
  return result;
}

Tensor broadcast(const Tensor& tensor, const Shape& shape) {
  return pick(tensor, broadcast(dense_view(0, tensor.shape), shape));
}

std::optional<Tensor> fold(const Operation& operation, std::span<const TensorPtr> inputs,
                           const Shape& shape, bool integer) {
  if (const auto* routine = std::get_if<Apply>(&operation)) {
    return from_numbers(shape, fold_routine(*routine, inputs, shape), integer);
  }
  std::optional<Tensor> result = fold_in_own_type(operation, inputs, shape);
  if (!result || result->is_integer == integer) {
    return result;
  }
  return integer ? from_numbers(shape, {result->reals.begin(), result->reals.end()}, true)
                 : Tensor{shape, {result->integers.begin(), result->integers.end()}};
}

}  // namespace saccade::graph
