#pragma once

#include "kernels/conv/tiling.h"

// The tilings of the convolution that runs on every GPU from Turing on.
namespace saccade::kernels {

constexpr std::array<TileForm, 6> mma_forms{{{16, 4}, {32, 1}, {32, 2}, {32, 4}, {64, 2}, {64, 4}}};

constexpr int mma_max_warpgroups = 2;
constexpr int mma_max_stages = 4;

// How many warpgroups' registers fit in a multiprocessor.
constexpr int resident_warpgroups(const TileForm& form) {
  if (form.filters == 32 && form.slabs <= 2) {
    return 6;
  }
  return form.is_light() ? 4 : 2;
}

struct MmaCard {
  int multiprocessors = 0;
  int block_shared_bytes = 0;
  bool is_turing = false;  // It has no asynchronous copies, and products of half the depth.
};

// A stage holds one chunk: the boxes of all its planes, and the weights of all its taps.
// Nothing when the kernel cannot run this shape with this tiling.
std::optional<TileLayout> lay_out_mma_tiles(const ConvShape& shape, const Tiling& tiling,
                                            const MmaCard& card);

// Up to `wanted` tilings that are worth timing, the most promising first.
std::vector<Tiling> propose_mma_tilings(const ConvShape& shape, const MmaCard& card,
                                        std::size_t wanted);

}  // namespace saccade::kernels
