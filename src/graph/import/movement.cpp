// Operators that move elements without changing them.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include "graph/import/call.h"
#include "graph/import/fold.h"

namespace saccade::graph {
namespace {

Shape required_list(const Call& call, std::string_view name, std::size_t index) {
  std::optional<Shape> list = call.list(name, index);
  call.require(list.has_value(), fmt::format("it has no {}", name));
  return std::move(*list);
}

Shape counting(std::size_t count) {
  Shape numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::vector<int> distinct_axes(const Call& call, const Shape& given, std::size_t rank) {
  std::vector<int> axes(given.size());
  std::transform(given.begin(), given.end(), axes.begin(),
                 [&](std::int64_t axis) { return call.axis(axis, rank); });
  call.require(std::set(axes.begin(), axes.end()).size() == axes.size(), "it names an axis twice");
  return axes;
}

Results identity(Call& call) {
  return {call.input(0)};
}

Results reshape(Call& call) {
  const Shape from = call.shape(0);
  Shape shape = required_list(call, "shape", 1);
  for (std::size_t axis = 0; axis < std::min(shape.size(), from.size()); ++axis) {
    if (shape[axis] == 0 && call.integer("allowzero", 0) == 0) {
      shape[axis] = from[axis];
    }
  }
  if (const auto open = std::find(shape.begin(), shape.end(), -1); open != shape.end()) {
    *open = 1;
    *open = element_count(from) / std::max<std::int64_t>(element_count(shape), 1);
  }
  return {call.reshape(call.input(0), shape)};
}

Results flatten(Call& call) {
  const Shape shape = call.shape(0);
  const std::int64_t given = call.integer("axis", 1);
  const auto middle =
      given == std::ssize(shape) ? shape.end() : shape.begin() + call.axis(given, shape.size());
  return {call.reshape(call.input(0), {element_count({shape.begin(), middle}),
                                       element_count({middle, shape.end()})})};
}

Results squeeze(Call& call) {
  Shape shape = call.shape(0);
  if (const std::optional<Shape> given = call.list("axes", 1)) {
    for (const int axis : distinct_axes(call, *given, shape.size())) {
      shape[axis] = -1;
    }
    std::erase(shape, -1);
  } else {
    std::erase(shape, 1);
  }
  return {call.reshape(call.input(0), shape)};
}

Results unsqueeze(Call& call) {
  Shape shape = call.shape(0);
  const Shape given = required_list(call, "axes", 1);
  std::vector<int> axes = distinct_axes(call, given, shape.size() + given.size());
  std::sort(axes.begin(), axes.end());
  for (const int axis : axes) {
    shape.insert(shape.begin() + axis, 1);
  }
  return {call.reshape(call.input(0), shape)};
}

Results transpose(Call& call) {
  const std::size_t rank = call.shape(0).size();
  Shape reversed = counting(rank);
  std::reverse(reversed.begin(), reversed.end());
  const Shape permutation = call.integers("perm", reversed);
  call.require(permutation.size() == rank, "its permutation has the wrong length");
  return {call.transpose(call.input(0), distinct_axes(call, permutation, rank))};
}

Results expand(Call& call) {
  const Shape shape = call.broadcast_shape(call.shape(0), required_list(call, "shape", 1));
  return {shape == call.shape(0) ? call.input(0)
                                 : call.emit(Elementwise{}, {call.input(0)}, shape)};
}

Results concat(Call& call) {
  Shape shape = call.shape(0);
  const int axis = call.axis(call.integer("axis", 0), shape.size());
  shape[axis] = 0;
  std::vector<ValueId> parts;
  for (std::size_t index = 0; index < call.input_count(); ++index) {
    const Shape part = call.shape(index);
    Shape expected = shape;
    expected[axis] = part.size() == shape.size() ? part[axis] : 0;
    call.require(part == expected, fmt::format("the shapes {} and {} do not match",
                                               to_string(call.shape(0)), to_string(part)));
    shape[axis] += part[axis];
    if (part[axis] > 0) {
      parts.push_back(call.input(index));
    }
  }
  return {parts.empty() ? call.input(0) : call.emit(Concat{axis}, parts, shape)};
}

ValueId narrow(Call& call, int axis, std::int64_t start, std::int64_t length) {
  Shape shape = call.shape(0);
  Slice slice{Shape(shape.size(), 0), Shape(shape.size(), 1)};
  slice.starts[axis] = start;
  shape[axis] = length;
  return call.emit(std::move(slice), {call.input(0)}, shape);
}

Results split(Call& call) {
  const int axis = call.axis(call.integer("axis", 0), call.shape(0).size());
  const std::int64_t total = call.shape(0)[axis];
  const auto count = static_cast<std::int64_t>(call.output_count());
  Shape even(count, (total + count - 1) / count);
  even.back() = total - (count - 1) * even.front();
  Results parts;
  std::int64_t start = 0;
  for (const std::int64_t length : call.list("split", 1).value_or(even)) {
    call.require(length >= 0 && length <= total - start, "its parts are longer than its input");
    parts.push_back(narrow(call, axis, start, length));
    start += length;
  }
  call.require(start == total && std::ssize(parts) == count, "its parts do not add up");
  return parts;
}

Results slice(Call& call) {
  Shape shape = call.shape(0);
  const Shape starts = required_list(call, "starts", 1);
  const Shape ends = required_list(call, "ends", 2);
  const std::vector<int> axes =
      distinct_axes(call, call.list("axes", 3).value_or(counting(starts.size())), shape.size());
  const Shape steps = call.list("steps", 4).value_or(Shape(starts.size(), 1));
  call.require(
      starts.size() == axes.size() && ends.size() == axes.size() && steps.size() == axes.size(),
      "its lists differ in length");
  Slice result{Shape(shape.size(), 0), Shape(shape.size(), 1)};
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const std::int64_t length = shape[axes[index]];
    if (length == 0) {
      continue;
    }
    const std::int64_t step = std::clamp(steps[index], -length, length);
    call.require(step != 0, "its step is 0");
    const std::int64_t last = step > 0 ? length : length - 1;
    const auto place = [&](std::int64_t given, std::int64_t first) {
      return std::clamp(given < 0 ? given + length : given, first, last);
    };
    const std::int64_t start = place(starts[index], 0);
    const std::int64_t distance = place(ends[index], step > 0 ? 0 : -1) - start;
    shape[axes[index]] = std::max<std::int64_t>((distance + step + (step > 0 ? -1 : 1)) / step, 0);
    result.starts[axes[index]] = start;
    result.steps[axes[index]] = step;
  }
  return {call.emit(std::move(result), {call.input(0)}, shape)};
}

Results gather(Call& call) {
  constexpr std::size_t max_indices = 1024;
  Shape shape = call.shape(0);
  const int axis = call.axis(call.integer("axis", 0), shape.size());
  const Shape indices = required_list(call, "indices", 1);
  call.require(!indices.empty() && indices.size() <= max_indices,
               fmt::format("it needs from 1 to {} constant indices", max_indices));
  const std::int64_t length = shape[axis];
  std::vector<ValueId> parts;
  for (const std::int64_t index : indices) {
    call.require(index >= -length && index < length, "an index is out of range");
    parts.push_back(narrow(call, axis, index < 0 ? index + length : index, 1));
  }
  shape[axis] = std::ssize(parts);
  const ValueId joined = parts.size() == 1 ? parts[0] : call.emit(Concat{axis}, parts, shape);
  const Shape inserted = call.shape(1);
  shape.insert(shape.erase(shape.begin() + axis), inserted.begin(), inserted.end());
  return {call.reshape(joined, shape)};
}

std::vector<double> resize_factors(const Call& call, const std::vector<int>& axes) {
  if (const Attribute* scales = call.attribute("scales")) {
    return {scales->reals.begin(), scales->reals.end()};
  }
  const Shape sizes = call.list("sizes", 3).value_or(Shape());
  if (sizes.empty()) {
    const TensorPtr scales = call.real_constant(call.input_count() == 2 ? 1 : 2);
    return {scales->reals.begin(), scales->reals.end()};
  }
  call.require(call.text("keep_aspect_ratio_policy", "stretch") == "stretch",
               "keep_aspect_ratio_policy is not supported");
  std::vector<double> factors(sizes.begin(), sizes.end());
  for (std::size_t index = 0; index < std::min(axes.size(), factors.size()); ++index) {
    factors[index] /= static_cast<double>(call.shape(0)[axes[index]]);
  }
  return factors;
}

// Whether enlarging by a whole factor under these rules only repeats each element.
bool only_repeats(const Call& call, double factor) {
  const bool old = call.opset() < 11;
  const std::string grid =
      call.text("coordinate_transformation_mode", old ? "asymmetric" : "half_pixel");
  const std::string rounding = call.text("nearest_mode", old ? "floor" : "round_prefer_floor");
  if (grid == "asymmetric") {
    return rounding == "floor" || (factor <= 2 && rounding == "round_prefer_floor");
  }
  if (grid == "tf_half_pixel_for_nn") {
    return rounding == "floor";
  }
  return (grid == "half_pixel" || grid == "pytorch_half_pixel" || grid == "half_pixel_symmetric") &&
         rounding.starts_with("round");
}

Results resize(Call& call) {
  Shape shape = call.shape(0);
  const std::string mode = call.text("mode", "nearest");
  call.require(mode == "nearest", fmt::format("mode '{}' is not supported, only 'nearest'", mode));
  const std::vector<int> axes =
      distinct_axes(call, call.integers("axes", counting(shape.size())), shape.size());
  const std::vector<double> factors = resize_factors(call, axes);
  call.require(factors.size() == axes.size(), "it needs one scale or size for each axis");
  call.require(std::count(factors.begin(), factors.end(), 1.0) + 2 >= std::ssize(factors),
               "at most two axes can be resized");
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const double factor = factors[index];
    call.require(factor >= 1 && factor <= max_elements && factor == std::floor(factor),
                 "only enlarging by whole factors is supported");
    call.require(only_repeats(call, factor),
                 "its coordinate_transformation_mode and nearest_mode are not supported together");
    shape[axes[index]] *= to_integer(factor);
  }
  return {call.emit(Repeat{}, {call.input(0)}, shape)};
}

constexpr auto operators = std::to_array<Operator>({
    {"Concat", concat},
    {"Dropout", identity},
    {"Expand", expand},
    {"Flatten", flatten},
    {"Gather", gather},
    {"Identity", identity},
    {"Reshape", reshape},
    {"Resize", resize},
    {"Slice", slice},
    {"Split", split},
    {"Squeeze", squeeze},
    {"Transpose", transpose},
    {"Unsqueeze", unsqueeze},
    {"Upsample", resize},
});

}  // namespace

std::span<const Operator> movement_operators() {
  return operators;
}

}  // namespace saccade::graph
