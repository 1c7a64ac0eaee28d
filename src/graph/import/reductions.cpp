// Operators that sum, rank or run along whole axes.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "graph/import/builders.h"

namespace saccade::graph {
namespace {

using Kind = Reduce::Kind;

ValueId unless_kept(Call& call, ValueId value, const std::vector<int>& axes) {
  if (call.integer("keepdims", 1) != 0) {
    return value;
  }
  Shape shape = call.shape_of(value);
  for (const int axis : axes) {
    shape[axis] = -1;
  }
  std::erase(shape, -1);
  return call.reshape(value, shape);
}

ValueId reduce_as_told(Call& call, Kind kind, ValueId value) {
  const std::size_t rank = call.shape(0).size();
  Shape given = call.list("axes", 1).value_or(Shape());
  if (given.empty() && call.integer("noop_with_empty_axes", 0) == 0) {
    given = counting(rank);
  }
  const std::vector<int> axes = call.distinct_axes(given, rank);
  call.require(kind != Kind::mean || !call.is_integer(value), "integers are not supported");
  return unless_kept(call, reduce(call, kind, value, axes), axes);
}

template <Kind kind>
Results plain_reduction(Call& call) {
  return {reduce_as_told(call, kind, call.input(0))};
}

Results sum_of_magnitudes(Call& call) {
  return {reduce_as_told(call, Kind::sum, call.unary(Function::abs, call.input(0)))};
}

Results sum_of_squares(Call& call) {
  return {reduce_as_told(call, Kind::sum, call.unary(Function::power, call.input(0), 2))};
}

Results length(Call& call) {
  return {call.unary(Function::sqrt, sum_of_squares(call)[0])};
}

template <Kind kind>
Results global_pool(Call& call) {
  const std::size_t rank = call.shape(0).size();
  call.require(rank >= 2, "its input has no channels");
  std::vector<int> axes = call.distinct_axes(counting(rank), rank);
  axes.erase(axes.begin(), axes.begin() + 2);
  return {reduce(call, kind, call.input(0), axes)};
}

ValueId rank_indices(Call& call, ValueId value, int axis, std::int64_t count, bool largest) {
  Shape shape = call.shape_of(value);
  call.check_indexable(shape[axis]);
  call.require(count >= 0 && count <= shape[axis],
               fmt::format("it cannot take {} of {} elements", count, shape[axis]));
  call.require(count <= max_top_k, fmt::format("its k is past the limit of {}", max_top_k));
  call.spend(call.known(value)
                 ? element_count(shape) * std::min<std::int64_t>(shape[axis], max_short_row)
                 : 0);
  shape[axis] = count;
  return call.emit(Apply{TopK{largest}, {{axis}}, {axis}}, {value}, shape, true);
}

Results top_k(Call& call) {
  const int axis = call.axis(call.integer("axis", -1), call.shape(0).size());
  const ValueId indices = rank_indices(call, call.input(0), axis, call.single_integer("k", 1),
                                       call.integer("largest", 1) != 0);
  return {call.emit(Apply{Gather{}, {{axis}, {}}, {}}, {call.input(0), indices},
                    call.shape_of(indices)),
          indices};
}

template <bool largest>
Results best_index(Call& call) {
  const int axis = call.axis(call.integer("axis", 0), call.shape(0).size());
  if (call.integer("select_last_index", 0) == 0) {
    return {unless_kept(call, rank_indices(call, call.input(0), axis, 1, largest), {axis})};
  }
  const std::int64_t last = call.shape(0)[axis] - 1;
  const ValueId reversed = narrow(call, call.input(0), axis, last, last + 1, -1);
  const ValueId from_end = rank_indices(call, reversed, axis, 1, largest);
  return {unless_kept(call, call.unary(Function::subtract_from, from_end, last), {axis})};
}

Results cumulative_sum(Call& call) {
  const int axis = call.axis(call.single_integer("axis", 1), call.shape(0).size());
  const CumSum how{call.integer("exclusive", 0) != 0, call.integer("reverse", 0) != 0};
  return {call.emit(Apply{how, {{axis}}, {axis}}, {call.input(0)}, call.shape(0))};
}

Results log_softmax(Call& call) {
  const std::size_t rank = call.shape(0).size();
  const bool old = call.opset() < 13;
  std::vector<int> axes{call.axis(call.integer("axis", old ? 1 : -1), rank)};
  while (old && axes.back() + 1 < static_cast<int>(rank)) {
    axes.push_back(axes.back() + 1);
  }
  const ValueId shifted = call.binary(Function::subtract, call.input(0),
                                      reduce(call, Kind::maximum, call.input(0), axes));
  const ValueId sum = reduce(call, Kind::sum, call.unary(Function::exp, shifted), axes);
  return {call.binary(Function::subtract, shifted, call.unary(Function::log, sum))};
}

constexpr auto operators = std::to_array<Operator>({
    {"ArgMax", best_index<true>},
    {"ArgMin", best_index<false>},
    {"CumSum", cumulative_sum},
    {"GlobalAveragePool", global_pool<Kind::mean>},
    {"GlobalMaxPool", global_pool<Kind::maximum>},
    {"LogSoftmax", log_softmax},
    {"ReduceL1", sum_of_magnitudes},
    {"ReduceL2", length},
    {"ReduceMax", plain_reduction<Kind::maximum>},
    {"ReduceMean", plain_reduction<Kind::mean>},
    {"ReduceMin", plain_reduction<Kind::minimum>},
    {"ReduceProd", plain_reduction<Kind::product>},
    {"ReduceSum", plain_reduction<Kind::sum>},
    {"ReduceSumSquare", sum_of_squares},
    {"TopK", top_k},
});

}  // namespace

ValueId reduce(Call& call, Reduce::Kind kind, ValueId value, std::vector<int> axes) {
  std::ranges::sort(axes);
  // Each run of adjacent axes is taken as one.
  while (!axes.empty()) {
    Shape result = call.shape_of(value);
    Shape merged = result;
    const int last = axes.back();
    for (int axis = last; !axes.empty() && axes.back() == axis; --axis, axes.pop_back()) {
      if (axis != last) {
        merged[last] *= std::exchange(merged[axis], 1);
      }
      result[axis] = 1;
    }
    if (merged[last] == 0 && (kind == Kind::sum || kind == Kind::product)) {
      const ValueId nothing = call.emit(Tensor{{}, {kind == Kind::sum ? 0.0F : 1.0F}});
      value = expand(call, call.as_type_of(nothing, value), result);
    } else if (merged[last] != 1) {
      value = call.emit(Apply{Reduce{kind}, {{last}}, {}}, {call.reshape(value, merged)}, result);
    }
  }
  return value;
}

std::span<const Operator> reduction_operators() {
  return operators;
}

}  // namespace saccade::graph
