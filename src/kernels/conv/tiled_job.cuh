#pragma once

#include <cuda.h>

#include "kernels/conv/tiling.h"
#include "kernels/vectors.cuh"

// What the tiled convolution's loaders and workers share.
namespace saccade::kernels::tiled {

struct Job {
  CUtensorMap boxes;
  CUtensorMap weights;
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
  int head_start;  // Of the first warpgroup, in nanoseconds.
};

struct Barriers {
  std::uint64_t filled;
  std::uint64_t freed;
};

// A place in a ring of stages, as one loader or one reader sees it.
struct Cursor {
  __device__ std::uint32_t data() const { return start + stage * stage_bytes; }
  __device__ std::uint32_t filled() const { return barriers + stage * sizeof(Barriers); }
  __device__ std::uint32_t freed() const { return filled() + sizeof(std::uint64_t); }

  __device__ void advance() {
    if (++stage == stages) {
      stage = 0;
      parity ^= 1;
    }
  }

  std::uint32_t start;
  std::uint32_t barriers;
  int stage_bytes;
  int stages;
  int stage = 0;
  std::uint32_t parity = 0;
};

// A tile's first output pixel.
struct Corner {
  int x;
  int y;
  int sample;
};

__device__ inline Corner corner_of(const Job& job, int turn) {
  unsigned tile = job.data.backwards ? job.tile_count - 1 - turn : turn;
  const int x = job.tiles_across.peel(tile) * job.tiling.width;
  const int y = job.tiles_down.peel(tile) * job.tiling.height;
  return {x, y, static_cast<int>(tile)};
}

}  // namespace saccade::kernels::tiled
