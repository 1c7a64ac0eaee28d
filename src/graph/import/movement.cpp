// Operators that move elements without changing them.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "graph/import/builders.h"

namespace saccade::graph {
namespace {

Results identity(Call& call) {
  return {call.input(0)};
}

Results dropout(Call& call) {
  call.require(!call.has_input(2) || call.single_integer("training_mode", 2) == 0,
               "export the model for inference");
  return identity(call);
}

Results reshape(Call& call) {
  const Shape from = call.shape(0);
  Shape shape = call.required_list("shape", 1);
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
    for (const int axis : call.distinct_axes(*given, shape.size())) {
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
  const Shape given = call.required_list("axes", 1);
  std::vector<int> axes = call.distinct_axes(given, shape.size() + given.size());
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
  return {call.transpose(call.input(0), call.distinct_axes(permutation, rank))};
}

Results broadcast_to(Call& call) {
  return {expand(call, call.input(0), call.required_list("shape", 1))};
}

Results concat(Call& call) {
  const int axis = call.axis(call.integer("axis", 0), call.shape(0).size());
  std::vector<ValueId> values(call.input_count());
  for (std::size_t index = 0; index < values.size(); ++index) {
    values[index] = call.input(index);
  }
  return {join(call, values, axis)};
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
    parts.push_back(narrow(call, call.input(0), axis, start, length));
    start += length;
  }
  call.require(start == total && std::ssize(parts) == count, "its parts do not add up");
  return parts;
}

Results slice(Call& call) {
  Shape shape = call.shape(0);
  const Shape starts = call.required_list("starts", 1);
  const Shape ends = call.required_list("ends", 2);
  const std::vector<int> axes =
      call.distinct_axes(call.list("axes", 3).value_or(counting(starts.size())), shape.size());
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

Results tile(Call& call) {
  const Shape repeats = call.required_list("repeats", 1);
  Shape shape = call.shape(0);
  call.require(repeats.size() == shape.size(), "it needs one count for each axis");
  ValueId value = call.input(0);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    call.check_size({repeats[axis], shape[axis]}, max_elements);
    if (shape[axis] == 1) {
      shape[axis] = repeats[axis];
      value = expand(call, value, shape);
    } else if (repeats[axis] != 1) {
      const Shape parts = around(shape, axis);
      value = call.reshape(value, {parts[0], 1, parts[1], parts[2]});
      value = expand(call, value, {parts[0], repeats[axis], parts[1], parts[2]});
      shape[axis] *= repeats[axis];
      value = call.reshape(value, shape);
    }
  }
  return {value};
}

std::int64_t read_block_size(const Call& call) {
  const std::int64_t block = call.integer("blocksize", 0);
  call.require(call.shape(0).size() == 4, "only images with two dimensions are supported");
  call.require(block >= 1 && block <= max_elements, "its blocksize is out of range");
  call.require(call.text("mode", "DCR") == "DCR" || call.text("mode", "") == "CRD",
               "its mode is neither DCR nor CRD");
  return block;
}

Results depth_to_space(Call& call) {
  const std::int64_t block = read_block_size(call);
  const Shape from = call.shape(0);
  const std::int64_t depth = from[1] / (block * block);
  const bool blocks_first = call.text("mode", "DCR") == "DCR";
  const ValueId split = call.reshape(
      call.input(0), blocks_first ? Shape{from[0], block, block, depth, from[2], from[3]}
                                  : Shape{from[0], depth, block, block, from[2], from[3]});
  const ValueId moved = call.transpose(
      split, blocks_first ? std::vector{0, 3, 4, 1, 5, 2} : std::vector{0, 1, 4, 2, 5, 3});
  return {call.reshape(moved, {from[0], depth, from[2] * block, from[3] * block})};
}

Results space_to_depth(Call& call) {
  const std::int64_t block = read_block_size(call);
  const Shape from = call.shape(0);
  const ValueId split = call.reshape(
      call.input(0), {from[0], from[1], from[2] / block, block, from[3] / block, block});
  const ValueId moved =
      call.transpose(split, call.text("mode", "DCR") == "DCR" ? std::vector{0, 3, 5, 1, 2, 4}
                                                              : std::vector{0, 1, 3, 5, 2, 4});
  const Shape blocks = call.shape_of(split);
  call.check_size({from[1], block, block}, max_elements);
  return {call.reshape(moved, {from[0], from[1] * block * block, blocks[2], blocks[4]})};
}

constexpr auto operators = std::to_array<Operator>({
    {"Concat", concat},
    {"DepthToSpace", depth_to_space},
    {"Dropout", dropout},
    {"Expand", broadcast_to},
    {"Flatten", flatten},
    {"Identity", identity},
    {"Reshape", reshape},
    {"Slice", slice},
    {"SpaceToDepth", space_to_depth},
    {"Split", split},
    {"Squeeze", squeeze},
    {"Tile", tile},
    {"Transpose", transpose},
    {"Unsqueeze", unsqueeze},
});

}  // namespace

Shape counting(std::size_t count) {
  Shape numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Shape around(const Shape& shape, int axis) {
  return {element_count({shape.begin(), shape.begin() + axis}), shape[axis],
          element_count({shape.begin() + axis + 1, shape.end()})};
}

ValueId expand(Call& call, ValueId value, const Shape& shape) {
  const Shape result = call.broadcast_shape(call.shape_of(value), shape);
  return result == call.shape_of(value) ? value : call.emit(Elementwise{}, {value}, result);
}

ValueId narrow(Call& call, ValueId value, int axis, std::int64_t start, std::int64_t length,
               std::int64_t step) {
  Shape shape = call.shape_of(value);
  Slice slice{Shape(shape.size(), 0), Shape(shape.size(), 1)};
  slice.starts[axis] = start;
  slice.steps[axis] = step;
  shape[axis] = length;
  return call.emit(std::move(slice), {value}, shape);
}

ValueId join(Call& call, const std::vector<ValueId>& values, int axis) {
  Shape shape = call.shape_of(values[0]);
  shape[axis] = 0;
  std::vector<ValueId> parts;
  for (const ValueId value : values) {
    const Shape part = call.shape_of(value);
    Shape expected = shape;
    expected[axis] = part.size() == shape.size() ? part[axis] : 0;
    call.require(part == expected,
                 fmt::format("the shapes {} and {} do not match",
                             to_string(call.shape_of(values[0])), to_string(part)));
    shape[axis] += part[axis];
    if (part[axis] > 0) {
      parts.push_back(value);
    }
  }
  const bool integer = std::ranges::all_of(parts, [&](ValueId id) { return call.is_integer(id); });
  return parts.empty() ? values[0] : call.emit(Concat{axis}, parts, shape, integer);
}

std::span<const Operator> movement_operators() {
  return operators;
}

}  // namespace saccade::graph
