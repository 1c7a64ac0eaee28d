#include "graph/onnx/quantised_numbers.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/error.h"
#include "graph/import/fold.h"
#include "graph/onnx/editing.h"

namespace saccade::graph {

Range range_of_type(std::int64_t type) {
  switch (type) {
    case uint8_type:
      return {0, 255};
    case int8_type:
      return {-128, 127};
    case uint16_type:
      return {0, 65535};
    case int16_type:
      return {-32768, 32767};
    default:
      throw UsageError("only integers of 8 or 16 bits are supported");
  }
}

TensorPtr combined(const TensorPtr& tensor, Function function, const TensorPtr& operand,
                   std::int64_t axis) {
  Tensor result = *as_real(tensor);
  const std::vector<float> numbers = as_real(operand)->reals;
  std::int64_t run = 1;
  if (numbers.size() != 1 && operand->shape != result.shape) {
    axis += axis < 0 ? std::ssize(result.shape) : 0;
    if (axis < 0 || axis >= std::ssize(result.shape) || result.shape[axis] != std::ssize(numbers)) {
      throw UsageError("it needs one scale, or one for each place along its axis");
    }
    run = dense_strides(result.shape)[axis];
  }
  for (std::int64_t index = 0; index < std::ssize(result.reals); ++index) {
    result.reals[index] =
        apply(function, result.reals[index], numbers[index / run % std::ssize(numbers)]);
  }
  return real_tensor(std::move(result.shape), std::move(result.reals));
}

TensorPtr spread_over_blocks(const TensorPtr& blocks, const Shape& shape, std::int64_t axis,
                             std::int64_t size) {
  axis += axis < 0 ? std::ssize(shape) : 0;
  Shape counts = shape;
  const bool has_axis = axis >= 0 && axis < std::ssize(shape);
  if (has_axis) {
    counts[axis] = (shape[axis] - 1) / size + 1;
  }
  if (!has_axis || counts != blocks->shape) {
    throw UsageError("it needs one scale for each block along its axis");
  }
  const std::int64_t run = dense_strides(shape)[axis];
  std::vector<std::int64_t> places(element_count(shape));
  for (std::int64_t index = 0; index < std::ssize(places); ++index) {
    const std::int64_t line = index / run;
    places[index] =
        (line / shape[axis] * counts[axis] + line % shape[axis] / size) * run + index % run;
  }
  return std::make_shared<const Tensor>(pick(*blocks, places, shape));
}

TensorPtr with_grid_restored(const TensorPtr& tensor, float step) {
  constexpr double most_chance = 0.01;
  for (const float offset : {0.0F, 0.5F}) {
    const auto restored = [&](float number) { return std::round(number - offset) + offset; };
    const auto is_near = [&](float number) {
      return std::abs(restored(number) - number) <= 0.501F * step;
    };
    if (std::ranges::all_of(tensor->reals, is_near) &&
        std::pow(step, std::set(tensor->reals.begin(), tensor->reals.end()).size()) < most_chance) {
      std::vector<float> numbers(tensor->reals.size());
      std::ranges::transform(tensor->reals, numbers.begin(), restored);
      return real_tensor(tensor->shape, std::move(numbers));
    }
  }
  return tensor;
}

}  // namespace saccade::graph
