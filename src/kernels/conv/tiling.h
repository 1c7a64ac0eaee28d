#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "kernels/layers/windows.h"

// How the tiled convolutions divide a layer among blocks, and lay it out in shared memory.
namespace saccade::kernels {

constexpr int divide_up(int number, int divisor) {
  return (number + divisor - 1) / divisor;
}

// The sums that one warpgroup holds. A kernel has an instance for each of its forms.
struct TileForm {
  int filters = 0;
  int slabs = 0;  // Of 64 pixels.

  static constexpr int slab_pixels = 64;

  // Whether two blocks' registers fit in a multiprocessor.
  constexpr bool is_light() const { return filters * slabs <= 128; }

  friend bool operator==(const TileForm&, const TileForm&) = default;
};

// Hopper's.
constexpr std::array<TileForm, 11> tile_forms{{{32, 1},
                                               {32, 2},
                                               {32, 4},
                                               {64, 1},
                                               {64, 2},
                                               {64, 4},
                                               {96, 1},
                                               {96, 2},
                                               {128, 1},
                                               {128, 2},
                                               {160, 1}}};

struct Tiling {
  TileForm form;
  int warpgroups = 0;  // That take different pixels: 1 or 2.
  int chunk = 0;       // Channels loaded at once: 16, 32 or 64.
  int width = 0;       // Of a tile, in output pixels.
  int height = 0;
  int residents = 0;      // Blocks that share a multiprocessor.
  int filter_groups = 1;  // Warpgroups that take different filters. Hopper's kernel has no more.

  constexpr int filters() const { return form.filters * filter_groups; }
  constexpr int pixels() const { return warpgroups * form.slabs * TileForm::slab_pixels; }

  friend bool operator==(const Tiling&, const Tiling&) = default;
};

// A tile's input is loaded once, with the border that the window needs, as rows of `box_width`
// pixels. Each tap then multiplies the same pixels from a later start. A slab is 8 runs of 8
// pixels: a square, or else 64 in a row of the box, whose results for border columns are dropped.
// With a stride of 2, each parity of rows and columns is a plane of its own, in which the stride
// is 1.
struct TileLayout {
  struct Plane {
    int left = 0;  // In the input, from where the tile's first window would be without padding.
    int top = 0;
    int end_tap = 0;
  };
  struct Tap {
    int shift = 0;  // Pixels into the box.
    int index = 0;  // In the window.
  };

  static constexpr int max_taps = 25;
  static constexpr int max_input_stages = 16;
  static constexpr int max_weight_stages = 48;

  // Of a multiprocessor's 228 KiB, each block gives 1 to the system and 2 to barriers and biases.
  static constexpr int shared_budget(int residents) { return (228 / residents - 3) * 1024; }

  // A 1x1 layer's batch is one long row.
  ImageShape input;
  ImageShape output;
  int box_width = 0;
  int box_height = 0;
  std::array<int, 8> slab_starts{};  // Pixels into the box.
  int run_pitch = 0;
  int plane_count = 0;
  int tap_count = 0;
  std::array<Plane, 4> planes;
  std::array<Tap, max_taps> taps;
  int chunks = 0;
  int tiles_across = 0;
  int tiles_down = 0;
  int filter_tiles = 0;
  // Shared memory is a ring of boxes, then one of weights. When all the weights fit, they are
  // loaded once, and a stage holds a whole chunk. Otherwise Hopper's holds one tap of it.
  bool keeps_weights = false;
  int tap_bytes = 0;
  int box_bytes = 0;
  int input_stage_bytes = 0;
  int input_stages = 0;
  int weight_stage_bytes = 0;
  int weight_stages = 0;
  int shared_bytes = 0;
  int blocks = 0;

  constexpr int pixel_tiles() const { return tiles_across * tiles_down * output.batch; }

  // The most tiles that one block takes.
  constexpr int turns() const { return divide_up(pixel_tiles(), blocks / filter_tiles); }
};

bool is_pointwise(const ConvShape& shape);

// The part of a layout that both kernels share, which is all but the division of shared memory.
// Nothing when neither can run this shape with this tiling.
std::optional<TileLayout> cover_with_tiles(const ConvShape& shape, const Tiling& tiling,
                                           int multiprocessors);

// From a box's start. The rows whose results are dropped may lie past its end.
int count_rows_read(const Tiling& tiling, const TileLayout& layout);

// How long a tiling would take, or nothing when it cannot run.
using TilingEstimate = std::function<std::optional<double>(const Tiling&)>;

// Tries each of `unsized` with every chunk, at the width and height that promise most. Gives up to
// `wanted` of those, the most promising first.
std::vector<Tiling> rank_tilings(const ConvShape& shape, std::span<const Tiling> unsized,
                                 std::size_t wanted, const TilingEstimate& estimate);

// Nothing when Hopper's kernel cannot run this shape with this tiling.
std::optional<TileLayout> lay_out_tiles(const ConvShape& shape, const Tiling& tiling,
                                        int multiprocessors);

// Up to `wanted` tilings that are worth timing, the most promising first.
std::vector<Tiling> propose_tilings(const ConvShape& shape, int multiprocessors,
                                    std::size_t wanted);

}  // namespace saccade::kernels
