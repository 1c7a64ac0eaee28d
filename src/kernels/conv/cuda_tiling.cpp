#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/conv/tiling.h"

namespace saccade::kernels {
namespace {

constexpr int max_box_side = 256;
constexpr int stage_alignment = 1024;

bool is_supported(const ConvShape& shape) {
  const Window& window = shape.window;
  return shape.suits_tensor_cores() && window.stride[0] <= 2 && window.stride[1] <= 2 &&
         window.size[0] * window.size[1] <= TileLayout::max_taps;
}

bool is_well_formed(const Tiling& tiling) {
  return (tiling.warpgroups == 1 || tiling.warpgroups == 2) &&
         (tiling.chunk == 16 || tiling.chunk == 32 || tiling.chunk == 64) && tiling.width > 0 &&
         tiling.height > 0 && tiling.residents > 0;
}

bool suits_hopper(const Tiling& tiling) {
  return std::ranges::count(tile_forms, tiling.form) == 1 && tiling.filter_groups == 1 &&
         tiling.residents <= (tiling.form.is_light() ? 2 : 1);
}

ImageShape as_tiled(const ConvShape& shape, const ImageShape& image) {
  return is_pointwise(shape) ? ImageShape{1, 1, image.pixels(), image.channels, image.pitch}
                             : image;
}

int border(const Window& window, int axis) {
  return (window.size[axis] - 1) * window.dilation[axis] / window.stride[axis];
}

void list_taps(const Window& window, TileLayout& layout) {
  const auto [down, across] = window.stride;
  int& count = layout.tap_count;
  for (int plane = 0; plane < down * across; ++plane) {
    const int first = count;
    for (int index = 0; index < window.size[0] * window.size[1]; ++index) {
      const int y = index / window.size[1] * window.dilation[0];
      const int x = index % window.size[1] * window.dilation[1];
      if (y % down * across + x % across == plane) {
        layout.taps[count++] = {y / down * layout.box_width + x / across, index};
      }
    }
    if (count > first) {
      layout.planes[layout.plane_count++] = {plane % across - window.pad_before[1],
                                             plane / across - window.pad_before[0], count};
    }
  }
}

bool place_slabs(const Tiling& tiling, TileLayout& layout) {
  constexpr int run = 8;
  const int pixels = tiling.pixels();
  const bool in_rows = (tiling.height - 1) * layout.box_width + tiling.width <= pixels;
  if (!in_rows && (tiling.width % run != 0 || tiling.height % run != 0 ||
                   tiling.width * tiling.height != pixels)) {
    return false;
  }
  layout.run_pitch = in_rows ? run : layout.box_width;
  for (int slab = 0; slab * TileForm::slab_pixels < pixels; ++slab) {
    layout.slab_starts.at(slab) =
        in_rows ? slab * TileForm::slab_pixels
                : slab * run / tiling.width * run * layout.box_width + slab * run % tiling.width;
  }
  return true;
}

bool divide_memory(const Tiling& tiling, TileLayout& layout) {
  const int row_bytes = tiling.chunk * element_size(Element::f16);
  layout.box_bytes = layout.box_width * layout.box_height * row_bytes;
  const int box = divide_up(layout.box_bytes, stage_alignment) * stage_alignment;
  const int weights = tiling.form.filters * row_bytes;
  const int budget = TileLayout::shared_budget(tiling.residents);
  const int taps = layout.tap_count;
  const int weight_loads = layout.chunks * taps;
  const int box_loads = layout.chunks * layout.plane_count * layout.turns();
  // A stage is freed only once the next one is being multiplied.
  const int fewest_boxes = std::min(box_loads, 2);
  const int taps_for_box = divide_up(taps, layout.plane_count);
  layout.keeps_weights =
      layout.chunks <= TileLayout::max_weight_stages &&
      weight_loads * weights + std::min(box_loads, taps_for_box > 3 ? 2 : 3) * box <= budget;
  const int room = layout.keeps_weights ? (budget - weight_loads * weights) / box
                                        : budget / (box + taps_for_box * weights);
  layout.input_stages =
      std::clamp(room, fewest_boxes, std::min(box_loads, TileLayout::max_input_stages));
  layout.weight_stages =
      layout.keeps_weights
          ? layout.chunks
          : std::min((budget - layout.input_stages * box) / weights, TileLayout::max_weight_stages);
  layout.input_stage_bytes = box;
  layout.tap_bytes = weights;
  layout.weight_stage_bytes = layout.keeps_weights ? taps * weights : weights;
  const int overrun = count_rows_read(tiling, layout) * row_bytes - box;
  layout.shared_bytes = layout.input_stages * box +
                        std::max(layout.weight_stages * layout.weight_stage_bytes, overrun);
  return layout.shared_bytes <= budget && (layout.keeps_weights || layout.weight_stages >= 3);
}

// In cycles, roughly: it only has to rank the best tiling among the first few. The constants are
// fitted to the times of all tilings of 40 common layers at batches of 1, 8 and 32 on an H100.
double estimate_cycles(const Tiling& tiling, const TileLayout& layout, int multiprocessors) {
  const int filters = tiling.form.filters;
  const double steps = layout.chunks * layout.tap_count;
  const double slabs = tiling.warpgroups * tiling.form.slabs;
  const double sharing = divide_up(layout.blocks, multiprocessors);
  // A narrow product waits for shared memory, and a wide one for the tensor cores.
  const int product = std::max(16 + filters / 4, filters / 2);
  const double work = steps * slabs * tiling.chunk / 16 * product + 3 * slabs * filters / sharing;
  const double bytes = 1.0 * layout.chunks * layout.plane_count * layout.box_width *
                           layout.box_height * std::max(tiling.chunk * 2, 64) +
                       (layout.keeps_weights ? 0 : steps * layout.tap_bytes) +
                       slabs * TileForm::slab_pixels * 2 * filters;
  const double overhead =
      (400 + steps * (layout.keeps_weights ? 60 : 30)) / (sharing * tiling.warpgroups);
  const double most_tiles = sharing * layout.turns();
  const double mean_tiles = 1.0 * layout.pixel_tiles() * layout.filter_tiles / multiprocessors;
  return (0.6 * most_tiles + 0.4 * mean_tiles) * (std::hypot(work, bytes / 96) + overhead);
}

struct Size {
  int width = 0;
  int height = 0;
};

// For tiles of at most this many pixels: rows that divide the output evenly, and blocks of squares.
std::vector<Size> list_sizes(const ConvShape& shape, int pixels) {
  const ImageShape output = as_tiled(shape, shape.output);
  if (is_pointwise(shape)) {
    return {{pixels, 1}};
  }
  std::vector<Size> sizes;
  for (int columns = 1; columns <= divide_up(output.width, 8); ++columns) {
    const int width = divide_up(output.width, columns);
    const int tallest = (pixels - width) / (width + border(shape.window, 1)) + 1;
    if (width <= pixels && (sizes.empty() || sizes.back().width != width)) {
      sizes.push_back({width, divide_up(output.height, divide_up(output.height, tallest))});
    }
  }
  for (int width = 8; width <= pixels / 8; width *= 2) {
    sizes.push_back({width, pixels / width});
  }
  return sizes;
}

using Rated = std::pair<double, Tiling>;

// Gives the tiling the width and height that promise most.
std::optional<Rated> shape_tiles(const ConvShape& shape, Tiling tiling,
                                 const TilingEstimate& estimate) {
  std::optional<Rated> best;
  for (const Size& size : list_sizes(shape, tiling.pixels())) {
    tiling.width = size.width;
    tiling.height = size.height;
    if (const std::optional<double> cycles = estimate(tiling)) {
      best = best && best->first <= *cycles ? best : Rated{*cycles, tiling};
    }
  }
  return best;
}

}  // namespace

bool is_pointwise(const ConvShape& shape) {
  return shape.window == Window{};
}

std::optional<TileLayout> cover_with_tiles(const ConvShape& shape, const Tiling& tiling,
                                           int multiprocessors) {
  if (!is_supported(shape) || !is_well_formed(tiling) || multiprocessors < 1) {
    return std::nullopt;
  }
  TileLayout layout{.input = as_tiled(shape, shape.input),
                    .output = as_tiled(shape, shape.output),
                    .box_width = tiling.width + border(shape.window, 1),
                    .box_height = tiling.height + border(shape.window, 0)};
  if (!place_slabs(tiling, layout)) {
    return std::nullopt;
  }
  list_taps(shape.window, layout);
  layout.chunks = divide_up(shape.input.channels, tiling.chunk);
  layout.tiles_across = divide_up(layout.output.width, tiling.width);
  layout.tiles_down = divide_up(layout.output.height, tiling.height);
  layout.filter_tiles = divide_up(shape.output.channels, tiling.filters());
  // A block keeps to one tile of filters.
  layout.blocks =
      layout.filter_tiles *
      std::clamp(multiprocessors * tiling.residents / layout.filter_tiles, 1, layout.pixel_tiles());
  return layout;
}

int count_rows_read(const Tiling& tiling, const TileLayout& layout) {
  return std::ranges::max(layout.taps, {}, &TileLayout::Tap::shift).shift + tiling.pixels();
}

std::vector<Tiling> rank_tilings(const ConvShape& shape, std::span<const Tiling> unsized,
                                 std::size_t wanted, const TilingEstimate& estimate) {
  std::vector<Rated> rated;
  for (const int chunk : {64, 32, 16}) {
    for (Tiling tiling : unsized) {
      tiling.chunk = chunk;
      if (tiling.filters() >= shape.output.channels + 32 ||
          (chunk > 16 && chunk >= 2 * shape.input.channels)) {
        continue;
      }
      if (const auto best = shape_tiles(shape, tiling, estimate)) {
        rated.push_back(*best);
      }
    }
  }
  std::ranges::stable_sort(rated, {}, &Rated::first);
  std::vector<Tiling> tilings(std::min(wanted, rated.size()));
  std::transform(rated.begin(), rated.begin() + std::ssize(tilings), tilings.begin(),
                 [](const Rated& each) { return each.second; });
  return tilings;
}

std::optional<TileLayout> lay_out_tiles(const ConvShape& shape, const Tiling& tiling,
                                        int multiprocessors) {
  std::optional<TileLayout> layout =
      suits_hopper(tiling) ? cover_with_tiles(shape, tiling, multiprocessors) : std::nullopt;
  const bool fits = layout && layout->box_width * shape.window.stride[1] <= max_box_side &&
                    layout->box_height * shape.window.stride[0] <= max_box_side &&
                    divide_memory(tiling, *layout);
  return fits ? layout : std::nullopt;
}

std::vector<Tiling> propose_tilings(const ConvShape& shape, int multiprocessors,
                                    std::size_t wanted) {
  std::vector<Tiling> unsized;
  for (const TileForm& form : tile_forms) {
    for (const auto& [warpgroups, residents] : {std::pair(2, 1), {2, 2}, {1, 1}, {1, 2}}) {
      unsized.push_back({.form = form, .warpgroups = warpgroups, .residents = residents});
    }
  }
  return rank_tilings(shape, unsized, wanted, [&](const Tiling& tiling) {
    const auto layout = lay_out_tiles(shape, tiling, multiprocessors);
    return layout ? std::optional(estimate_cycles(tiling, *layout, multiprocessors)) : std::nullopt;
  });
}

}  // namespace saccade::kernels
