#include "engine/cpu/expectation.h"

#include <algorithm>
#include <array>
#include <limits>

#include "engine/cpu/chain.h"

namespace saccade::engine::cpu {
namespace {

constexpr int most_values = 64;
constexpr int group_positions = 32;

using Row = std::array<float, group_positions>;
using Table = std::array<float, std::size_t{most_values} * group_positions>;  // [value][position]

std::size_t own_axis(const graph::View& view) {
  return view.shape.size() - max_own_axes;
}

// Walks an operand's positions in order.
class Cursor {
 public:
  Cursor(const graph::View& view, const Bindings& bindings, std::int64_t position)
      : view_(view), data_(bindings.at(view)) {
    for (std::size_t axis = own_axis(view); axis-- > 0;) {
      indices_[axis] = position % view.shape[axis];
      offset_ += indices_[axis] * view.strides[axis];
      position /= view.shape[axis];
    }
  }

  float* next() {
    float* current = data_ + offset_;
    for (std::size_t axis = own_axis(view_); axis-- > 0;) {
      offset_ += view_.strides[axis];
      if (++indices_[axis] < view_.shape[axis]) {
        break;
      }
      offset_ -= indices_[axis] * view_.strides[axis];
      indices_[axis] = 0;
    }
    return current;
  }

  void gather(int positions, int values, Table& table) {
    const std::int64_t stride = view_.strides[own_axis(view_)];
    for (int position = 0; position < positions; ++position) {
      const float* source = next();
#pragma GCC unroll 4
      for (int value = 0; value < values; ++value) {
        table[value * group_positions + position] = source[value * stride];
      }
    }
  }

 private:
  const graph::View& view_;
  float* data_;
  std::int64_t offset_ = 0;
  std::array<std::int64_t, max_routine_rank> indices_{};
};

void subtract_largest(Table& table, int values) {
  Row largest;
  largest.fill(-std::numeric_limits<float>::infinity());
  for (int value = 0; value < values; ++value) {
    const float* row = &table[value * group_positions];
#pragma omp simd
    for (int position = 0; position < group_positions; ++position) {
      largest[position] = row[position] > largest[position] ? row[position] : largest[position];
    }
  }
  for (int value = 0; value < values; ++value) {
    float* row = &table[value * group_positions];
#pragma omp simd
    for (int position = 0; position < group_positions; ++position) {
      row[position] -= largest[position];
    }
  }
}

Row weighted_means(const Table& shares, const float* weights, std::int64_t stride, int values) {
  Row totals{};
  Row sums{};
  for (int value = 0; value < values; ++value) {
    const float* row = &shares[value * group_positions];
    const float weight = weights[value * stride];
#pragma omp simd
    for (int position = 0; position < group_positions; ++position) {
      totals[position] += row[position];
      sums[position] += row[position] * weight;
    }
  }
#pragma omp simd
  for (int position = 0; position < group_positions; ++position) {
    sums[position] /= totals[position];
  }
  return sums;
}

}  // namespace

bool is_short_expectation(const graph::RoutineStep& step) {
  if (!std::holds_alternative<Expect>(step.routine)) {
    return false;
  }
  const graph::View& weights = step.inputs[1];
  for (std::size_t axis = 0; axis < own_axis(weights); ++axis) {
    if (weights.shape[axis] > 1 && weights.strides[axis] != 0) {
      return false;
    }
  }
  return own_axis(weights) <= max_routine_rank && weights.shape[own_axis(weights)] <= most_values;
}

void run_expectation(const graph::RoutineStep& step, const Bindings& bindings, std::int64_t first,
                     std::int64_t last) {
  const graph::View& weights = step.inputs[1];
  const auto values = static_cast<int>(weights.shape[own_axis(weights)]);
  Cursor input(step.inputs[0], bindings, first);
  Cursor output(step.output, bindings, first);
  Table table{};
  Table shares;
  for (; first < last; first += group_positions) {
    const auto positions = static_cast<int>(std::min<std::int64_t>(last - first, group_positions));
    input.gather(positions, values, table);
    subtract_largest(table, values);
    exponentials(table.data(), shares.data(), values * group_positions);
    const Row means =
        weighted_means(shares, bindings.at(weights), weights.strides[own_axis(weights)], values);
    for (int position = 0; position < positions; ++position) {
      *output.next() = means[position];
    }
  }
}

}  // namespace saccade::engine::cpu
