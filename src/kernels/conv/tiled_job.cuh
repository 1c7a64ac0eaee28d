#pragma once

#include "kernels/conv/epilogue.cuh"
#include "kernels/conv/tiling.h"

// A layer as both tiled convolutions are given it: Hopper's, and the one for every other GPU.
namespace saccade::kernels::tiled {

struct TileJob {
  TileJob(const ConvShape& shape, const Tiling& tiling, const TileLayout& layout,
          const ConvData& data)
      : tiling(tiling),
        layout(layout),
        data(data),
        stride(shape.window.stride),
        finish(shape, data),
        box_width(layout.box_width),
        filter_tiles(layout.filter_tiles),
        tiles_across(layout.tiles_across),
        tiles_down(layout.tiles_down),
        tile_count(layout.pixel_tiles()),
        tile_step(layout.blocks / layout.filter_tiles) {}

  __device__ int tile_at(int turn) const { return data.backwards ? tile_count - 1 - turn : turn; }

  Tiling tiling;
  TileLayout layout;
  ConvData data;
  std::array<int, 2> stride;
  Finish finish;
  Divisor box_width;
  Divisor filter_tiles;
  Divisor tiles_across;
  Divisor tiles_down;
  int tile_count;
  int tile_step;
};

// A tile's first output pixel.
struct Corner {
  int x;
  int y;
  int sample;
};

__device__ inline Corner corner_of(const TileJob& job, int turn) {
  unsigned tile = job.tile_at(turn);
  const int x = job.tiles_across.peel(tile) * job.tiling.width;
  const int y = job.tiles_down.peel(tile) * job.tiling.height;
  return {x, y, static_cast<int>(tile)};
}

}  // namespace saccade::kernels::tiled
