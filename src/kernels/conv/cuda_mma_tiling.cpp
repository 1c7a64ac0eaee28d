#include <algorithm>
#include <utility>

#include "kernels/conv/mma_tiling.h"

namespace saccade::kernels {
namespace {

int warpgroups_of(const Tiling& tiling) {
  return tiling.warpgroups * tiling.filter_groups;
}

bool is_well_formed(const Tiling& tiling) {
  const auto is_few = [](int count) { return count >= 1 && count <= mma_max_warpgroups; };
  return std::ranges::count(mma_forms, tiling.form) == 1 && is_few(tiling.warpgroups) &&
         is_few(tiling.filter_groups) && is_few(warpgroups_of(tiling)) &&
         tiling.residents <= resident_warpgroups(tiling.form) / warpgroups_of(tiling);
}

int shared_budget(const MmaCard& card, int residents) {
  const int reserved = card.is_turing ? 0 : 1024;  // By the system, for each block.
  return ((card.block_shared_bytes + reserved) / residents - reserved) / 256 * 256;
}

bool divide_memory(const Tiling& tiling, const MmaCard& card, TileLayout& layout) {
  const int row_bytes = tiling.chunk * element_size(Element::f16);
  // The swizzle repeats every 8 rows.
  layout.box_bytes = divide_up(layout.box_width * layout.box_height, 8) * 8 * row_bytes;
  layout.tap_bytes = tiling.filters() * row_bytes;
  const int boxes = layout.plane_count * layout.box_bytes;
  const int weights = layout.tap_count * layout.tap_bytes;
  const int bias = tiling.filters() * element_size(Element::f32);
  const int budget = shared_budget(card, tiling.residents) - bias;
  // Plain loads make the block wait, so a second stage would hide nothing.
  const int loads = layout.chunks * layout.turns();
  const int most = card.is_turing || loads == 1 ? 1 : std::min(loads + 1, mma_max_stages);
  const int beside_all_weights = (budget - layout.chunks * weights) / boxes;
  layout.keeps_weights = beside_all_weights >= std::min(most, 2) && layout.turns() > 1;
  layout.input_stages =
      std::min(most, layout.keeps_weights ? beside_all_weights : budget / (boxes + weights));
  layout.weight_stages = layout.keeps_weights ? layout.chunks : layout.input_stages;
  layout.input_stage_bytes = boxes;
  layout.weight_stage_bytes = weights;
  const int rest = std::max(layout.weight_stages * weights,
                            count_rows_read(tiling, layout) * row_bytes - layout.box_bytes);
  layout.shared_bytes = layout.input_stages * boxes + rest + bias;
  return layout.input_stages > 0 && layout.shared_bytes <= budget + bias;
}

// Only the order matters. The constants are fitted to the times of all tilings of 96 common layers
// at batches of 2 and 32, on an H100 under each card's limits.
double estimate_time(const Tiling& tiling, const TileLayout& layout, const MmaCard& card) {
  const TileForm& form = tiling.form;
  const double sums = form.slabs * form.filters;
  const double steps = layout.chunks * layout.tap_count * tiling.chunk / 16.0;
  const double products = steps * (sums / 2 + 16 * form.slabs + form.filters);
  const double weight_share = layout.keeps_weights ? 1.0 / layout.turns() : 1;
  const double rows = layout.chunks *
                      (layout.input_stage_bytes + weight_share * layout.weight_stage_bytes) /
                      (tiling.chunk * element_size(Element::f16));
  // For each tile, what the multiprocessor's blocks compete for, and what a block waits for alone.
  const double work = warpgroups_of(tiling) * (products + 16 * sums) + 1.5 * rows;
  const double wait = 2 * products + layout.chunks * (layout.input_stages > 1 ? 400 : 800);
  const double most_tiles = divide_up(layout.blocks, card.multiprocessors) * layout.turns();
  const double mean_tiles = 1.0 * layout.pixel_tiles() * layout.filter_tiles / card.multiprocessors;
  return (0.15 * most_tiles + 0.85 * mean_tiles) * work + layout.turns() * wait;
}

}  // namespace

std::optional<TileLayout> lay_out_mma_tiles(const ConvShape& shape, const Tiling& tiling,
                                            const MmaCard& card) {
  std::optional<TileLayout> layout =
      is_well_formed(tiling) ? cover_with_tiles(shape, tiling, card.multiprocessors) : std::nullopt;
  return layout && divide_memory(tiling, card, *layout) ? layout : std::nullopt;
}

std::vector<Tiling> propose_mma_tilings(const ConvShape& shape, const MmaCard& card,
                                        std::size_t wanted) {
  std::vector<Tiling> unsized;
  for (const TileForm& form : mma_forms) {
    for (const auto& [down, across] : {std::pair(1, 1), {2, 1}, {1, 2}}) {
      for (const int residents : {1, 2, 3, 4, 6}) {
        unsized.push_back(
            {.form = form, .warpgroups = down, .residents = residents, .filter_groups = across});
      }
    }
  }
  std::erase_if(unsized, [&](const Tiling& tiling) {
    const bool is_too_narrow = tiling.form.filters == 16 && shape.output.channels > 16;
    return is_too_narrow || !is_well_formed(tiling);
  });
  return rank_tilings(shape, unsized, wanted, [&](const Tiling& tiling) {
    const auto layout = lay_out_mma_tiles(shape, tiling, card);
    return layout ? std::optional(estimate_time(tiling, *layout, card)) : std::nullopt;
  });
}

}  // namespace saccade::kernels
