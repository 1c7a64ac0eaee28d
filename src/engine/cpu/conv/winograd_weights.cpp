#include "engine/cpu/conv/winograd_weights.h"

#include <algorithm>

namespace saccade::engine::cpu {
namespace {

using Line = std::array<double, patch_side>;

// Three weights as a polynomial at each point, over that point's distances from the others.
Line to_points(double first, double second, double third) {
  constexpr double near = near_root;
  constexpr double far = far_root;
  constexpr double near_scale = 1 / (2 * near * near * (near * near - far * far));
  constexpr double far_scale = 1 / (2 * far * far * (far * far - near * near));
  const auto at = [&](double x) { return first + x * (second + x * third); };
  return {first * (1 / (near * near * far * far)),
          at(near) * near_scale,
          at(-near) * near_scale,
          at(far) * far_scale,
          at(-far) * far_scale,
          third};
}

Line to_points(int stride, int phase, double first, double second, double third) {
  if (stride == 1) {
    return to_points(first, second, third);
  }
  return phase == 0 ? to_points(0, first, third) : to_points(0, second, 0);
}

std::array<Line, patch_side> transform_window(const float* window, int stride, const Phase& phase) {
  const std::array rows{to_points(stride, phase.column, window[0], window[1], window[2]),
                        to_points(stride, phase.column, window[3], window[4], window[5]),
                        to_points(stride, phase.column, window[6], window[7], window[8])};
  std::array<Line, patch_side> columns;
  for (int column = 0; column < patch_side; ++column) {
    columns[column] =
        to_points(stride, phase.row, rows[0][column], rows[1][column], rows[2][column]);
  }
  return columns;
}

std::vector<Phase> list_phases(int stride) {
  if (stride == 1) {
    return {{}};
  }
  std::vector<Phase> phases;
  for (const int row : {0, 1}) {
    for (const int column : {0, 1}) {
      phases.push_back({row, column, {1, patch_side - row, patch_side - column}});
    }
  }
  return phases;
}

}  // namespace

WinogradWeights::WinogradWeights(const graph::Conv& conv, const Kernels& kernels)
    : channels_(conv.weights->shape[1]),
      padded_filters_(round_up(conv.weights->shape[0], kernels.lanes)),
      panel_filters_(even_panel_filters(padded_filters_, kernels)),
      phases_(list_phases(conv.window.stride[0])),
      points_(list_points()),
      values_(end_of(points_.back())) {
#pragma omp parallel for schedule(static)
  for (std::int64_t channel = 0; channel < channels_; ++channel) {
    for (int phase = 0; phase < std::ssize(phases_); ++phase) {
      for (std::int64_t first = 0; first < padded_filters_; first += panel_filters_) {
        pack(conv, phase, channel, first);
      }
    }
  }
}

std::vector<WinogradWeights::Point> WinogradWeights::list_points() const {
  std::vector<Point> points;
  for (int index = 0; index < patch_points; ++index) {
    const int row = index % patch_side;
    const int column = index / patch_side;
    Point point{index, {}, points.empty() ? 0 : end_of(points.back())};
    for (int phase = 0; phase < std::ssize(phases_); ++phase) {
      const PointRange& range = phases_[phase].points;
      if (std::min(row, column) >= range.first && row < range.row_end &&
          column < range.column_end) {
        point.phases.push_back(phase);
      }
    }
    if (!point.phases.empty()) {
      points.push_back(std::move(point));
    }
  }
  return points;
}

std::int64_t WinogradWeights::end_of(const Point& point) const {
  return point.offset + std::ssize(point.phases) * channels_ * padded_filters_;
}

void WinogradWeights::pack(const graph::Conv& conv, int phase, std::int64_t channel,
                           std::int64_t first_filter) {
  constexpr int window_weights = 9;
  const std::int64_t width = std::min(panel_filters_, padded_filters_ - first_filter);
  const std::int64_t filters = std::min(width, conv.weights->shape[0] - first_filter);
  std::array<std::array<Line, patch_side>, most_panel_filters> windows;
  for (std::int64_t filter = 0; filter < filters; ++filter) {
    const std::int64_t window = (first_filter + filter) * channels_ + channel;
    windows[filter] = transform_window(&conv.weights->reals[window * window_weights],
                                       conv.window.stride[0], phases_[phase]);
  }
  for (const Point& point : points_) {
    const std::int64_t tap = std::ranges::find(point.phases, phase) - point.phases.begin();
    if (tap == std::ssize(point.phases)) {
      continue;
    }
    float* packed = values_.data() + point.offset +
                    first_filter * std::ssize(point.phases) * channels_ +
                    (tap * channels_ + channel) * width;
    for (std::int64_t filter = 0; filter < filters; ++filter) {
      packed[filter] =
          static_cast<float>(windows[filter][point.index / patch_side][point.index % patch_side]);
    }
  }
}

}  // namespace saccade::engine::cpu
