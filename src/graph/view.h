#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/tensor.h"

namespace saccade::graph {

// A strided window onto one storage. Offsets and strides count elements.
struct View {
  int storage = 0;
  std::int64_t offset = 0;
  Shape shape;
  Shape strides;

  friend bool operator==(const View&, const View&) = default;
};

View dense_view(int storage, const Shape& shape);
bool is_dense(const View& view);

// Equal but for axes of size 1, whose strides mean nothing.
bool same_elements(const View& first, const View& second);

// The permutation that undoes this one.
std::vector<int> inverse(const std::vector<int>& permutation);

View transposed(const View& view, const std::vector<int>& permutation);
View sliced(const View& view, const Shape& starts, const Shape& steps, const Shape& shape);
View narrowed(const View& view, int axis, std::int64_t start, std::int64_t length);

// By NumPy's rules.
View broadcast(const View& view, const Shape& shape);

// Nothing when the elements would have to move.
std::optional<View> reshaped(const View& view, const Shape& shape);

// Reorders and merges the axes of views that have one shape, to walk the first in memory order.
void simplify(std::span<View* const> views);

// The offset of each element, in row-major order.
std::vector<std::int64_t> offsets(const View& view);

}  // namespace saccade::graph
