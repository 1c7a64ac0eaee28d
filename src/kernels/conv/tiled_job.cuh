#pragma once

#include "kernels/conv/tiling.h"
#include "kernels/vectors.cuh"

// A layer as both tiled convolutions are given it: Hopper's, and the one for every other GPU.
namespace saccade::kernels::tiled {

struct TileJob {
  TileJob(const ConvShape& shape, const Tiling& tiling, const TileLayout& layout,
          const ConvData& data)
      : tiling(tiling),
        layout(layout),
        data(data),
        stride(shape.window.stride),
        residual_pitch(shape.residual_pitch),
        silu(shape.epilogue.activation == Function::silu),
        slope(shape.epilogue.activation == Function::identity ? 1 : shape.epilogue.slope),
        residual_before(shape.epilogue.residual == Residual::before_activation ? 1 : 0),
        box_width(layout.box_width),
        filter_tiles(layout.filter_tiles),
        tiles_across(layout.tiles_across),
        tiles_down(layout.tiles_down),
        tile_count(layout.pixel_tiles()),
        tile_step(layout.blocks / layout.filter_tiles) {}

  Tiling tiling;
  TileLayout layout;
  ConvData data;
  std::array<int, 2> stride;
  int residual_pitch;
  bool silu;
  float slope;            // Of the activation below zero, unless that is SiLU.
  float residual_before;  // 1 or 0.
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
  unsigned tile = job.data.backwards ? job.tile_count - 1 - turn : turn;
  const int x = job.tiles_across.peel(tile) * job.tiling.width;
  const int y = job.tiles_down.peel(tile) * job.tiling.height;
  return {x, y, static_cast<int>(tile)};
}

}  // namespace saccade::kernels::tiled
