// Operators that choose elements by index or by condition.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "graph/import/builders.h"
#include "graph/view.h"

namespace saccade::graph {
namespace {

// Indices that are only known at run time are clamped instead.
void check_indices(const Call& call, ValueId indices, std::int64_t length) {
  call.require(call.is_integer(indices), "its indices must be integers");
  if (const TensorPtr known = call.known(indices)) {
    const auto fits = [&](std::int64_t index) { return index >= -length && index < length; };
    call.require(std::ranges::all_of(known->integers, fits), "an index is out of range");
  }
}

ValueId pick(Call& call, ValueId data, int axis, ValueId indices, const Shape& shape) {
  call.check_indexable(call.shape_of(data)[axis]);
  return call.emit(Apply{Gather{}, {{axis}, {}}, {}}, {data, indices}, shape);
}

// The distance between the places, if it is even and they can be a slice.
std::optional<std::int64_t> even_step(const Shape& places) {
  const std::int64_t step = places.size() > 1 ? places[1] - places[0] : 1;
  const auto differs = [&](std::int64_t left, std::int64_t right) { return right - left != step; };
  const bool even = step != 0 && std::ranges::adjacent_find(places, differs) == places.end();
  return even && !places.empty() ? std::optional(step) : std::nullopt;
}

Results gather_slices(Call& call) {
  const int axis = call.axis(call.integer("axis", 0), call.shape(0).size());
  return {gather(call, call.input(0), axis, call.input(1))};
}

Results gather_elements(Call& call) {
  const Shape from = call.shape(0);
  const Shape shape = call.shape(1);
  const int axis = call.axis(call.integer("axis", 0), from.size());
  call.require(shape.size() == from.size(), "its indices and its data differ in their axes");
  check_indices(call, call.input(1), from[axis]);
  ValueId data = call.input(0);
  for (int other = 0; other < std::ssize(shape); ++other) {
    if (other != axis && shape[other] != from[other]) {
      call.require(shape[other] < from[other], "its indices are larger than its data");
      data = narrow(call, data, other, 0, shape[other]);
    }
  }
  return {pick(call, data, axis, call.input(1), shape)};
}

// Turns the coordinates along the last axis into one row-major index into these sizes.
ValueId flatten_coordinates(Call& call, ValueId coordinates, const Shape& sizes) {
  const int last = static_cast<int>(call.shape_of(coordinates).size()) - 1;
  call.check_indexable(element_count(sizes));
  ValueId flat = no_value;
  for (std::int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    call.require(sizes[axis] > 0, "one of its inputs is empty");
    const auto size = static_cast<float>(sizes[axis]);
    ValueId index = narrow(call, coordinates, last, axis, 1);
    check_indices(call, index, sizes[axis]);
    index = call.unary(Function::modulo, index, size);
    flat = axis == 0
               ? index
               : call.binary(Function::add, call.unary(Function::multiply, flat, size), index);
  }
  return flat;
}

// The data's axes as GatherND and ScatterND see them.
struct Addressed {
  Shape batch;
  Shape indexed;
  Shape result;  // Of gathering.
  std::int64_t row = 1;
};

Addressed address(const Call& call, std::int64_t batch_axes) {
  const Shape data = call.shape(0);
  const Shape indices = call.shape(1);
  call.require(batch_axes >= 0 && batch_axes < std::ssize(indices) && indices.back() >= 1 &&
                   batch_axes + indices.back() <= std::ssize(data) &&
                   std::equal(indices.begin(), indices.begin() + batch_axes, data.begin()),
               fmt::format("indices of {} do not fit {}", to_string(indices), to_string(data)));
  const auto first = data.begin() + batch_axes;
  const auto rest = first + indices.back();
  Shape result(indices.begin(), indices.end() - 1);
  result.insert(result.end(), rest, data.end());
  return {{data.begin(), first}, {first, rest}, result, element_count({rest, data.end()})};
}

Results gather_nd(Call& call) {
  const Addressed axes = address(call, call.integer("batch_dims", 0));
  const std::int64_t batch = element_count(axes.batch);
  call.require(batch > 0, "one of its inputs is empty");
  const ValueId flat = flatten_coordinates(call, call.input(1), axes.indexed);
  const std::int64_t count = element_count(call.shape_of(flat)) / batch;
  const ValueId rows = call.reshape(call.input(0), {batch, element_count(axes.indexed), axes.row});
  const ValueId picked =
      pick(call, rows, 1, call.reshape(flat, {batch, count, 1}), {batch, count, axes.row});
  return {call.reshape(picked, axes.result)};
}

// Exporters scatter to assign to a slice. With constant targets, that is a gathering of each row
// from the data or from the updates.
ValueId scatter_rows(Call& call, const Shape& targets, std::int64_t rows, std::int64_t row) {
  call.require(call.text("reduction", "none") == "none", "reductions are not supported");
  Shape sources = counting(rows);
  for (std::int64_t update = 0; update < std::ssize(targets); ++update) {
    sources[targets[update]] = rows + update;
  }
  const ValueId old_rows = call.reshape(call.input(0), {rows, row});
  const ValueId new_rows = call.reshape(call.input(2), {std::ssize(targets), row});
  return call.reshape(gather(call, join(call, {old_rows, new_rows}, 0), 0, sources), call.shape(0));
}

Results scatter_nd(Call& call) {
  call.constant(1);
  const Addressed axes = address(call, 0);
  call.require(call.shape(2) == axes.result, "its updates do not fit its indices");
  const TensorPtr targets = call.known(flatten_coordinates(call, call.input(1), axes.indexed));
  call.require(targets != nullptr, "it has too many indices");
  return {scatter_rows(call, targets->integers, element_count(axes.indexed), axes.row)};
}

Results scatter_elements(Call& call) {
  const TensorPtr indices = call.constant(1);
  const Shape shape = call.shape(0);
  const int axis = call.axis(call.integer("axis", 0), shape.size());
  call.check_indexable(element_count(shape));
  check_indices(call, call.input(1), shape[axis]);
  Shape bounds = shape;
  bounds[axis] = max_elements;
  call.require(std::ranges::equal(indices->shape, bounds, std::less_equal()) &&
                   call.shape(2) == indices->shape,
               "its data, indices and updates do not fit each other");
  View lines{0, 0, indices->shape, dense_strides(shape)};
  const std::int64_t stride = std::exchange(lines.strides[axis], 0);
  Shape targets = offsets(lines);
  for (std::size_t place = 0; place < targets.size(); ++place) {
    targets[place] += (indices->integers[place] + shape[axis]) % shape[axis] * stride;
  }
  return {scatter_rows(call, targets, element_count(shape), 1)};
}

Results where(Call& call) {
  return {select(call, call.input(0), call.input(1), call.input(2))};
}

Results triangle(Call& call) {
  const Shape shape = call.shape(0);
  call.require(shape.size() >= 2, "its input is not a matrix");
  const Shape matrix(shape.end() - 2, shape.end());
  call.check_size(matrix);
  const std::int64_t diagonal = call.has_input(1) ? call.single_integer("k", 1) : 0;
  const bool upper = call.integer("upper", 1) != 0;
  Shape kept(element_count(matrix));
  for (std::int64_t index = 0; index < std::ssize(kept); ++index) {
    const std::int64_t above = index % matrix[1] - index / matrix[1];
    kept[index] = (upper ? above >= diagonal : above <= diagonal) ? 1 : 0;
  }
  const ValueId mask = call.emit(Tensor{matrix, {}, std::move(kept), true});
  return {select(call, mask, call.input(0), call.emit(Tensor{{}, {0}}))};
}

// The place that a padded one repeats.
std::int64_t padded_source(std::string_view mode, std::int64_t place, std::int64_t length) {
  if (mode == "edge" || length == 1) {
    return std::clamp<std::int64_t>(place, 0, length - 1);
  }
  const std::int64_t period = mode == "wrap" ? length : 2 * length - 2;
  place = (place % period + period) % period;
  return place < length ? place : period - place;
}

ValueId pad_axis(Call& call, ValueId value, int axis, std::int64_t before, std::int64_t after) {
  const std::string mode = call.text("mode", "constant");
  Shape shape = call.shape_of(value);
  const std::int64_t length = shape[axis];
  if (mode == "constant") {
    ValueId filling =
        call.has_input(2) ? call.input(2) : call.emit(Tensor{{}, {call.real("value", 0)}});
    filling = call.as_type_of(call.reshape(filling, {}), value);
    const auto border = [&](std::int64_t width) {
      shape[axis] = width;
      return expand(call, filling, shape);
    };
    return join(call, {border(before), value, border(after)}, axis);
  }
  call.require(mode == "edge" || mode == "reflect" || mode == "wrap",
               fmt::format("mode '{}' is not supported", mode));
  call.require(length > 0, "one of its inputs is empty");
  call.check_size({before + length + after});
  Shape places(before + length + after);
  for (std::int64_t index = 0; index < std::ssize(places); ++index) {
    places[index] = padded_source(mode, index - before, length);
  }
  return gather(call, value, axis, places);
}

Results pad(Call& call) {
  const Shape shape = call.shape(0);
  const Shape pads = call.required_list("pads", 1);
  const std::vector<int> axes =
      call.distinct_axes(call.list("axes", 3).value_or(counting(shape.size())), shape.size());
  call.require(pads.size() == 2 * axes.size(), "it needs two pads for each axis");
  const auto sane = [](std::int64_t size) { return size >= -max_elements && size <= max_elements; };
  call.require(std::ranges::all_of(pads, sane), "its pads are out of range");
  ValueId value = call.input(0);
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const int axis = axes[index];
    std::int64_t before = pads[index];
    std::int64_t after = pads[index + axes.size()];
    call.require(before + shape[axis] + after >= 0, "its pads remove more than there is");
    if (before < 0 || after < 0) {
      const std::int64_t start = std::max<std::int64_t>(-before, 0);
      const std::int64_t kept = shape[axis] - start + std::min<std::int64_t>(after, 0);
      value = narrow(call, value, axis, start, std::max<std::int64_t>(kept, 0));
      // What is removed beyond the data comes off the other side's padding.
      const std::int64_t excess = std::min<std::int64_t>(kept, 0);
      before = std::max<std::int64_t>(before + excess, 0);
      after = std::max<std::int64_t>(after + excess, 0);
    }
    if (before > 0 || after > 0) {
      value = pad_axis(call, value, axis, before, after);
    }
  }
  return {value};
}

constexpr auto operators = std::to_array<Operator>({
    {"Gather", gather_slices},
    {"GatherElements", gather_elements},
    {"GatherND", gather_nd},
    {"Pad", pad},
    {"ScatterElements", scatter_elements},
    {"ScatterND", scatter_nd},
    {"Trilu", triangle},
    {"Where", where},
});

}  // namespace

ValueId gather(Call& call, ValueId data, int axis, ValueId indices) {
  const Shape from = call.shape_of(data);
  const Shape inserted = call.shape_of(indices);
  check_indices(call, indices, from[axis]);
  Shape shape = from;
  shape.insert(shape.erase(shape.begin() + axis), inserted.begin(), inserted.end());
  if (const TensorPtr known = call.known(indices)) {
    Shape places = known->integers;
    for (std::int64_t& place : places) {
      place += place < 0 ? from[axis] : 0;
    }
    if (const std::optional<std::int64_t> step = even_step(places)) {
      return call.reshape(narrow(call, data, axis, places[0], std::ssize(places), *step), shape);
    }
  }
  Shape line(from.size(), 1);
  Shape picked = from;
  line[axis] = picked[axis] = element_count(inserted);
  return call.reshape(pick(call, data, axis, call.reshape(indices, line), picked), shape);
}

ValueId gather(Call& call, ValueId data, int axis, const Shape& indices) {
  return gather(call, data, axis, call.emit(Tensor{{std::ssize(indices)}, {}, indices, true}));
}

ValueId select(Call& call, ValueId condition, ValueId first, ValueId second) {
  std::vector<ValueId> inputs{first, second, condition};
  Shape shape;
  for (const ValueId input : inputs) {
    shape = call.broadcast_shape(shape, call.shape_of(input));
  }
  if (const TensorPtr known = call.known(condition); known && known->is_integer) {
    const auto zeros = std::ranges::count(known->integers, 0);
    if (zeros == 0 || zeros == std::ssize(known->integers)) {
      return expand(call, zeros == 0 ? first : call.as_type_of(second, first), shape);
    }
  }
  for (ValueId& input : inputs) {
    Shape aligned = call.shape_of(input);
    aligned.insert(aligned.begin(), shape.size() - aligned.size(), 1);
    input = call.reshape(input, aligned);
  }
  return call.emit(Apply{Where{}, {{}, {}, {}}, {}}, inputs, shape);
}

std::span<const Operator> indexing_operators() {
  return operators;
}

}  // namespace saccade::graph
