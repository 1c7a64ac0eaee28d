#include "graph/extent.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace saccade::graph {
namespace {

using Kind = Factor::Kind;
using Length = std::int64_t Factor::*;

std::int64_t length_of(const Extent& extent, Length length) {
  std::int64_t product = 1;
  for (const Factor& factor : extent) {
    product *= factor.*length;
  }
  return product;
}

Factor scaled(Factor factor, std::int64_t times, std::int64_t divisor = 1) {
  factor.before = factor.before * times / divisor;
  factor.after = factor.after * times / divisor;
  return factor;
}

// Keeps one form for equal axes: fixed neighbours are one factor, and bands are put together again.
void append(Extent& extent, Factor factor) {
  if (!extent.empty() && extent.back().kind == Kind::fixed) {
    const std::int64_t taken = factor.kind == Kind::fixed ? extent.back().before : factor.bands;
    if (extent.back().before % taken == 0) {
      factor = scaled(factor, taken);
      factor.bands = 1;
      extent.back() = scaled(extent.back(), 1, taken);
    }
    if (extent.back().before == 1) {
      extent.pop_back();
    }
  }
  extent.push_back(std::move(factor));
}

// Whether the factors go on with rows that the next axis takes a part of, with all their columns.
// YOLO12 attends within a fixed number of such bands.
bool is_banded(const Extent& rest, std::int64_t count, std::int64_t next_axis) {
  return rest.size() >= 2 && rest[0].kind == Kind::rows && rest[0].bands == 1 &&
         rest[1].kind == Kind::columns && rest[0].before / count * rest[1].before == next_axis;
}

// Takes what divides `wanted` from the front of the factors.
Factor take(Extent& rest, std::int64_t wanted, std::int64_t next_axis) {
  Factor& front = rest.front();
  if (wanted % front.before == 0) {
    Factor whole = std::move(front);
    rest.erase(rest.begin());
    return whole;
  }
  if (front.before % wanted != 0 ||
      (front.kind != Kind::fixed && !is_banded(rest, wanted, next_axis))) {
    throw UsageError("cuts the picture into pieces of a size of their own");
  }
  if (front.after % wanted != 0) {
    throw UsageError(fmt::format(
        "cuts {} rows of cells into {} equal bands; a height that is a multiple of 64 may do",
        front.after, wanted));
  }
  front = scaled(front, 1, wanted);
  front.bands = front.kind == Kind::fixed ? 1 : wanted;
  return fixed_extent(wanted).front();
}

// Where an element lies on its grid. Distances are in elements of the constant as the file has it.
struct Cell {
  struct Coordinate {
    std::int64_t position = 0;
    std::int64_t step = 0;  // 0 when the constant has no such axis.
    std::int64_t cells = 1;
  };

  std::int64_t corner = 0;  // The same value in the grid's first cell.
  std::array<Coordinate, 2> along;
  bool ambiguous = false;  // It lies on two grids at once.
};

// NOLINTNEXTLINE(misc-no-recursion): as deep as joins are nested, which the resizer limits.
void locate(const Extent& extent, Length length, std::int64_t index, std::int64_t step,
            Cell& cell) {
  for (auto factor = extent.rbegin(); factor != extent.rend(); ++factor) {
    std::int64_t position = index % (*factor).*length;
    index /= (*factor).*length;
    if (factor->kind == Kind::fixed) {
      cell.corner += position * step;
    } else if (factor->kind == Kind::joined) {
      auto part = factor->parts.begin();
      for (; position >= length_of(*part, length); ++part) {
        position -= length_of(*part, length);
        cell.corner += length_before(*part) * step;
      }
      locate(*part, length, position, step, cell);
    } else {
      Cell::Coordinate& coordinate = cell.along[factor->kind == Kind::rows ? 0 : 1];
      cell.ambiguous = cell.ambiguous || coordinate.step != 0 || factor->before < 2;
      coordinate = {position, step, factor->before};
    }
    step *= factor->before;
  }
}

bool is_near(double left, double right) {
  return std::abs(left - right) <= 1e-3 * std::max(std::abs(left), std::abs(right)) + 1e-6;
}

// A coordinate counts cells or pixels from the first cell. Fractions of the picture, or distances
// from its middle, would have to change with its size.
std::optional<float> value_at(const Cell& cell, const std::vector<float>& values,
                              const Shape& picture) {
  if (cell.ambiguous) {
    return std::nullopt;
  }
  const double first = values[cell.corner];
  double value = first;
  for (std::size_t side = 0; side < cell.along.size(); ++side) {
    const auto [position, step, cells] = cell.along[side];
    const double slope = values[cell.corner + step] - first;
    const double stride = static_cast<double>(picture[side]) / static_cast<double>(cells);
    const bool counts = (slope == 1 || slope == stride) && std::abs(first) <= slope;
    const bool is_fraction = step != 0 && is_near(first * static_cast<double>(cells), 1);
    if (slope == 0 ? is_fraction && cells > 2 : !counts) {
      return std::nullopt;
    }
    value += slope * static_cast<double>(position);
  }
  return static_cast<float>(value);
}

std::optional<std::vector<float>> make_values(const std::vector<float>& values, const Extent& all,
                                              Length length, const Shape& picture) {
  std::vector<float> made(length_of(all, length));
  for (std::int64_t index = 0; index < std::ssize(made); ++index) {
    Cell cell;
    locate(all, length, index, 1, cell);
    const std::optional<float> value = value_at(cell, values, picture);
    if (!value) {
      return std::nullopt;
    }
    made[index] = *value;
  }
  return made;
}

Extent flattened(const std::vector<Extent>& axes) {
  Extent all;
  for (const Extent& axis : axes) {
    for (const Factor& factor : axis) {
      if (factor.kind == Kind::fixed) {
        append(all, factor);
      } else {
        all.push_back(factor);
      }
    }
  }
  return all;
}

}  // namespace

Extent fixed_extent(std::int64_t length) {
  return length == 1 ? Extent{} : Extent{{Kind::fixed, length, length}};
}

Extent joined_extent(std::vector<Extent> parts) {
  if (parts.size() == 1) {
    return std::move(parts.front());
  }
  Factor whole{Kind::joined, 0, 0};
  for (const Extent& part : parts) {
    whole.before += length_before(part);
    whole.after += length_after(part);
  }
  if (std::ranges::none_of(parts, varies)) {
    return fixed_extent(whole.before);
  }
  whole.parts = std::move(parts);
  return {std::move(whole)};
}

std::int64_t length_before(const Extent& extent) {
  return length_of(extent, &Factor::before);
}

std::int64_t length_after(const Extent& extent) {
  return length_of(extent, &Factor::after);
}

bool varies(const Extent& extent) {
  return std::ranges::any_of(extent, [](const Factor& each) { return each.kind != Kind::fixed; });
}

std::optional<Kind> side_of(const Extent& extent) {
  const Extent* only = &extent;
  // Padding is a fixed part before or after.
  if (extent.size() == 1 && std::ranges::count_if(extent.front().parts, varies) == 1) {
    only = &*std::ranges::find_if(extent.front().parts, varies);
  }
  if (only->size() != 1 || only->front().kind == Kind::fixed ||
      only->front().kind == Kind::joined) {
    return std::nullopt;
  }
  return only->front().kind;
}

std::vector<Extent> regrouped(const std::vector<Extent>& axes, const Shape& shape) {
  Extent rest = flattened(axes);
  std::vector<Extent> result(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Extent& extent = result[axis];
    const std::int64_t next_axis = axis + 1 < shape.size() ? shape[axis + 1] : 1;
    while (length_before(extent) < shape[axis]) {
      append(extent, take(rest, shape[axis] / length_before(extent), next_axis));
    }
    // Rows or columns that each became several, as in a pixel shuffle.
    if (extent.size() == 2 && side_of({extent[0]}) && extent[1].kind == Kind::fixed) {
      extent = {{extent[0].kind, length_before(extent), length_after(extent)}};
    }
  }
  return result;
}

std::optional<Tensor> regridded(const Tensor& constant, const std::vector<Extent>& axes,
                                const Shape& picture) {
  const Extent all = flattened(axes);
  if (constant.is_integer ||
      make_values(constant.reals, all, &Factor::before, picture) != constant.reals) {
    return std::nullopt;
  }
  std::optional<std::vector<float>> values =
      make_values(constant.reals, all, &Factor::after, picture);
  if (!values) {
    return std::nullopt;
  }
  Tensor made{Shape(axes.size()), std::move(*values)};
  std::ranges::transform(axes, made.shape.begin(), length_after);
  return made;
}

}  // namespace saccade::graph
