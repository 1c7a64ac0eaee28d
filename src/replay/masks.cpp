#include "replay/masks.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/error.h"

namespace saccade::replay {
namespace {

constexpr std::size_t header_words = 2;

// COCO draws an outline on a finer grid, and sees where it passes the middle of each column.
constexpr int fineness = 5;
constexpr int before_middle = fineness / 2;

struct GridPoint {
  int x = 0;
  int y = 0;
};

// Towards zero below zero, as COCO's rounding is.
int to_grid(double value) {
  return static_cast<int>(std::trunc(value + 0.5));
}

// The upper of the two rows of the grid at which a side steps from `x` to the next column.
int row_at_step(GridPoint from, GridPoint to, int x) {
  const bool is_steep = std::abs(to.y - from.y) > std::abs(to.x - from.x);
  if (is_steep ? from.y > to.y : from.x > to.x) {
    std::swap(from, to);
  }
  if (!is_steep) {
    const double slope = static_cast<double>(to.y - from.y) / (to.x - from.x);
    return std::min(to_grid(from.y + slope * (x - from.x)),
                    to_grid(from.y + slope * (x + 1 - from.x)));
  }
  const double slope = static_cast<double>(to.x - from.x) / (to.y - from.y);
  int before = 0;
  for (int after = to.y - from.y; after - before > 1;) {
    const int middle = (before + after) / 2;
    const bool has_stepped = (to_grid(from.x + slope * middle) > x) == (to.x > from.x);
    (has_stepped ? after : before) = middle;
  }
  return from.y + before;
}

std::vector<std::uint32_t> edges_of(const Polygon& polygon, int width, int height) {
  const auto corner = [&](std::size_t index) {
    index %= polygon.size();
    return GridPoint{to_grid(fineness * polygon[index]), to_grid(fineness * polygon[index + 1])};
  };
  std::vector<std::uint32_t> edges;
  for (std::size_t index = 0; index < polygon.size(); index += 2) {
    const GridPoint from = corner(index);
    const GridPoint to = corner(index + 2);
    const auto [left, right] = std::minmax(from.x, to.x);
    for (int column = std::max(0, (left + before_middle) / fineness);
         column < width && column * fineness + before_middle < right; ++column) {
      const double row = row_at_step(from, to, column * fineness + before_middle);
      const double pixel = std::clamp<double>((row + 0.5) / fineness - 0.5, 0, height);
      edges.push_back(static_cast<std::uint32_t>(1.0 * column * height + std::ceil(pixel)));
    }
  }
  std::sort(edges.begin(), edges.end());
  return edges;
}

Mask empty_mask(int width, int height) {
  if (std::int64_t{width} * height > std::numeric_limits<std::uint32_t>::max()) {
    throw UsageError("the picture is too large for a mask");
  }
  return {static_cast<std::uint32_t>(height), static_cast<std::uint32_t>(width)};
}

}  // namespace

std::vector<std::int64_t> decompress_counts(std::string_view text) {
  constexpr int most_bits = 35;
  std::vector<std::int64_t> counts;
  std::int64_t count = 0;
  int bits = 0;
  for (const char character : text) {
    const int code = character - '0';
    if (code < 0 || code >= 0x40 || bits == most_bits) {
      throw UsageError("counts: expected COCO's compressed run lengths");
    }
    count |= std::int64_t{code & 0x1f} << bits;
    bits += 5;
    if ((code & 0x20) == 0) {
      count -= (code & 0x10) != 0 ? std::int64_t{1} << bits : 0;
      counts.push_back(count + (counts.size() > 2 ? counts[counts.size() - 2] : 0));
      count = 0;
      bits = 0;
    }
  }
  return counts;
}

Mask mask_of_counts(int width, int height, std::span<const std::int64_t> counts) {
  Mask mask = empty_mask(width, height);
  mask.reserve(header_words + counts.size());
  const std::int64_t pixels = std::int64_t{width} * height;
  std::int64_t done = 0;
  for (const std::int64_t count : counts) {
    if (count < 0 || count > pixels - done) {
      throw UsageError("counts: the runs do not fit the mask's size");
    }
    done += count;
    mask.push_back(static_cast<std::uint32_t>(done));
  }
  if (done != pixels) {
    throw UsageError("counts: the runs do not fill the mask's size");
  }
  // A last run outside the mask has no edge at its end.
  mask.resize(mask.size() - mask.size() % 2);
  return mask;
}

Mask mask_of_polygons(int width, int height, std::span<const Polygon> polygons) {
  Mask mask = empty_mask(width, height);
  std::vector<std::pair<std::uint32_t, std::uint32_t>> runs;
  for (const Polygon& polygon : polygons) {
    const std::vector<std::uint32_t> edges = edges_of(polygon, width, height);
    for (std::size_t index = 0; index + 1 < edges.size(); index += 2) {
      runs.emplace_back(edges[index], edges[index + 1]);
    }
  }
  std::sort(runs.begin(), runs.end());
  for (const auto& [start, end] : runs) {
    if (mask.size() > header_words && start <= mask.back()) {
      mask.back() = std::max(mask.back(), end);
    } else {
      mask.push_back(start);
      mask.push_back(end);
    }
  }
  return mask;
}

double mask_area(MaskWords mask) {
  std::uint32_t area = 0;
  for (std::size_t index = header_words; index + 1 < mask.size(); index += 2) {
    area += mask[index + 1] - mask[index];
  }
  return area;
}

double shared_area(MaskWords one, MaskWords other) {
  std::uint32_t area = 0;
  std::size_t first = header_words;
  std::size_t second = header_words;
  while (first + 1 < one.size() && second + 1 < other.size()) {
    const std::uint32_t start = std::max(one[first], other[second]);
    const std::uint32_t end = std::min(one[first + 1], other[second + 1]);
    area += end > start ? end - start : 0;
    (end == one[first + 1] ? first : second) += 2;
  }
  return area;
}

}  // namespace saccade::replay
