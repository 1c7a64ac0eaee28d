#include "compute/tiles.h"

#include <algorithm>
#include <cmath>

namespace saccade {
namespace {

// Neighbours share at least this much of a tile.
constexpr double overlap = 0.2;

// How many tiles long a row of them is.
double span_of(int tiles) {
  return tiles - (tiles - 1) * overlap;
}

// Evenly spread from one end to the other.
float start_of(int index, int count, float from, float to, float length) {
  const float share = count > 1 ? static_cast<float>(index) / static_cast<float>(count - 1) : 0;
  return from + share * (to - from - length);
}

}  // namespace

TileGrid choose_tiles(double width, double height, const InputFormat& format, int most_slots) {
  // A tile may be shrunk by this much, and by that much more each time that there are too many.
  constexpr double tolerance = 1.1;
  constexpr double coarser = 1.02;
  for (double shrink = tolerance;; shrink *= coarser) {
    const auto count = [&](double length, int input) {
      const double tiles = (length / (input * shrink) - overlap) / (1 - overlap);
      return static_cast<int>(std::clamp(std::ceil(tiles), 1.0, TileGrid::most_tiles + 1.0));
    };
    const TileGrid grid{count(width, format.width), count(height, format.height)};
    if (grid.slots() <= std::clamp(most_slots, 1, TileGrid::most_tiles + 1)) {
      return grid;
    }
  }
}

std::vector<FrameSlot> make_slots(const Picture& picture, const InputFormat& format,
                                  const InferenceRequest& request) {
  const TileGrid grid = request.tiles;
  std::vector slots{make_slot(picture, format, request.region)};
  slots.front().parts = grid.slots();
  if (grid.slots() == 1) {
    return slots;
  }
  const Box area = request.region.value_or(Box{0, 0, static_cast<float>(picture.display_width),
                                               static_cast<float>(picture.display_height)});
  const double width = area.right - area.left;
  const double height = area.bottom - area.top;
  // Tiles take the input's shape: more overlap is worth more than padding.
  const double shrink = std::max(width / span_of(grid.columns) / format.width,
                                 height / span_of(grid.rows) / format.height);
  const auto tile_width = static_cast<float>(std::min(shrink * format.width, width));
  const auto tile_height = static_cast<float>(std::min(shrink * format.height, height));
  for (int row = 0; row < grid.rows; ++row) {
    for (int column = 0; column < grid.columns; ++column) {
      const float left = start_of(column, grid.columns, area.left, area.right, tile_width);
      const float top = start_of(row, grid.rows, area.top, area.bottom, tile_height);
      slots.push_back(
          make_slot(picture, format, Box{left, top, left + tile_width, top + tile_height}));
      slots.back().parts = 0;
    }
  }
  return slots;
}

}  // namespace saccade
