#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/cpu/floats.h"
#include "engine/cpu/kernels.h"
#include "graph/graph.h"

namespace saccade::engine::cpu {

// A layer with a stride of 2 is the sum of four with a stride of 1, each over the even or the odd
// rows and columns. Along an axis, the even ones meet the weights (0, first, third) and the odd
// ones (0, second, 0). Those zeros make some points vanish, which leaves 81 products for a tile.
struct Phase {
  int row = 0;
  int column = 0;
  PointRange points;
};

constexpr int most_phases = 4;

// A 3x3 layer's weights at each point, in the order that the kernels read them.
class WinogradWeights {
 public:
  WinogradWeights(const graph::Conv& conv, const Kernels& kernels);

  struct Point {
    int index = 0;  // In a patch.
    std::vector<int> phases;
    std::int64_t offset = 0;  // Of its weights: [panel][phase][channel][filter].
  };

  const std::vector<Phase>& phases() const { return phases_; }
  const std::vector<Point>& points() const { return points_; }
  const float* at(const Point& point) const { return values_.data() + point.offset; }
  std::int64_t padded_filters() const { return padded_filters_; }
  std::int64_t panel_filters() const { return panel_filters_; }
  std::size_t bytes() const { return end_of(points_.back()) * sizeof(float); }

 private:
  std::vector<Point> list_points() const;
  std::int64_t end_of(const Point& point) const;
  void pack(const graph::Conv& conv, int phase, std::int64_t channel, std::int64_t first_filter);

  std::int64_t channels_;
  std::int64_t padded_filters_;
  std::int64_t panel_filters_;
  std::vector<Phase> phases_;
  std::vector<Point> points_;
  Floats values_;
};

}  // namespace saccade::engine::cpu
