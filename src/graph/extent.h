#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/tensor.h"

// How the axes of a network's tensors follow the size of its picture.
namespace saccade::graph {

struct Factor;

// An axis, as the factors that its length is the product of, outermost first. With none it is 1.
using Extent = std::vector<Factor>;

struct Factor {
  enum class Kind { fixed, rows, columns, joined };

  Kind kind = Kind::fixed;
  std::int64_t before = 1;    // At the file's size.
  std::int64_t after = 1;     // At the new one.
  std::int64_t bands = 1;     // Above 1, these are the rows of one of that many bands.
  std::vector<Extent> parts;  // What a joined one is made of, such as one grid after another.

  friend bool operator==(const Factor&, const Factor&) = default;
};

Extent fixed_extent(std::int64_t length);
Extent joined_extent(std::vector<Extent> parts);
std::int64_t length_before(const Extent& extent);
std::int64_t length_after(const Extent& extent);
bool varies(const Extent& extent);

// Rows or columns, for an axis that follows just one of the picture's sides.
std::optional<Factor::Kind> side_of(const Extent& extent);

// The same elements in the axes of `shape`, which is for the file's size. Throws UsageError when
// that cuts through rows or columns.
std::vector<Extent> regrouped(const std::vector<Extent>& axes, const Shape& shape);

// A constant with these axes, for the new size. Nothing unless, on each grid, each of its values is
// the same everywhere or is the cell's coordinate. `picture` is the input's rows, then columns.
std::optional<Tensor> regridded(const Tensor& constant, const std::vector<Extent>& axes,
                                const Shape& picture);

}  // namespace saccade::graph
