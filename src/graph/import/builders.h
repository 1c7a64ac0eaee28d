#pragma once

#include <vector>

#include "graph/import/call.h"

// What several operators are built from. Axes have been checked, and shapes are checked here.
namespace saccade::graph {

// 0, 1, 2...
Shape counting(std::size_t count);

// The sizes before the axis as one, the axis, and the sizes after it as one.
Shape around(const Shape& shape, int axis);

// movement.cpp
ValueId expand(Call& call, ValueId value, const Shape& shape);
ValueId narrow(Call& call, ValueId value, int axis, std::int64_t start, std::int64_t length,
               std::int64_t step = 1);
ValueId join(Call& call, const std::vector<ValueId>& values, int axis);

// indexing.cpp
ValueId gather(Call& call, ValueId data, int axis, ValueId indices);
ValueId gather(Call& call, ValueId data, int axis, const Shape& indices);
ValueId select(Call& call, ValueId condition, ValueId first, ValueId second);

// reductions.cpp. The axes stay, with size 1.
ValueId reduce(Call& call, Reduce::Kind kind, ValueId value, std::vector<int> axes);

// layers.cpp
TensorPtr filled(std::int64_t count, float number);
ValueId multiply_matrices(Call& call, ValueId left, ValueId right);

// How one axis is resampled: each place of the result sums `count` weighted places of the input.
struct Taps {
  int axis = 0;
  std::int64_t count = 1;
  std::vector<float> pairs;  // Each is an index, in range, and a weight.

  // Refuses an axis or a table that is too long.
  Taps(const Call& call, int along, std::int64_t from, std::int64_t to, std::int64_t each);
  void add(std::int64_t index, double weight);
  std::int64_t length() const { return std::ssize(pairs) / 2 / count; }
};

// resampling.cpp
ValueId blend(Call& call, ValueId value, const std::vector<Taps>& axes);

}  // namespace saccade::graph
