#include "engine/sizes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "compute/tiles.h"

namespace saccade::engine {
namespace {

// One lane computes while one uploads and one is refilled.
constexpr int preferred_lanes = 3;

// A few cameras never keep a third busy.
constexpr int lanes_for_few_frames = 2;

}  // namespace

Sizes choose_sizes(const EngineOptions& options, const DeviceMemory& memory, int preferred_batch) {
  const std::size_t budget = options.memory_budget > 0 ? options.memory_budget : memory.free / 2;
  const bool has_few = options.most_frames > 0 && options.most_frames < preferred_batch;
  int batch = options.batch > 0 ? options.batch : has_few ? options.most_frames : preferred_batch;
  int lanes = options.lanes > 0 ? options.lanes : has_few ? lanes_for_few_frames : preferred_lanes;
  const auto needed = [&] { return memory.shared + lanes * memory.for_lane(batch); };
  while (needed() > budget) {
    // The second lane is worth more than a large batch, and the third less.
    const bool batch_can_shrink = options.batch == 0 && batch > 1;
    if (options.lanes == 0 && lanes > (batch_can_shrink ? 2 : 1)) {
      --lanes;
    } else if (batch_can_shrink) {
      batch /= 2;
    } else {
      break;
    }
  }
  if (needed() > memory.free) {
    throw UsageError(
        fmt::format("{} lane(s) with a batch of {} need {} on the card, which has {} free; {}",
                    lanes, batch, format_bytes(needed()), format_bytes(memory.free),
                    lanes * batch > 1 ? "lower pipeline.batch or pipeline.lanes"
                                      : "use a smaller model or size"));
  }
  Sizes sizes{{}, lanes};
  // Each size costs seconds on the first start. NVDEC is faster beside small batches than beside
  // large ones, so the small sizes are the ones to have.
  for (const int smaller : {1, 4, 8, batch_of_frames}) {
    if (options.batch == 0 && smaller < batch) {
      sizes.batches.push_back(smaller);
    }
  }
  sizes.batches.push_back(batch);
  return sizes;
}

void add_sizes_for_tiles(Sizes& sizes, std::span<const TileGrid> tiles, const InputFormat& input) {
  constexpr std::size_t most_sizes = 8;
  const int largest = sizes.batches.back();
  const auto add = [&](const TileGrid& grid) {
    // One frame, as a lone camera brings, and as many as fit.
    for (const int filled : {grid.slots(), largest / grid.slots() * grid.slots()}) {
      if (grid.slots() <= largest && sizes.batches.size() < most_sizes &&
          !std::ranges::binary_search(sizes.batches, filled)) {
        sizes.batches.insert(std::ranges::lower_bound(sizes.batches, filled), filled);
      }
    }
  };
  for (const TileGrid& grid : tiles) {
    if (grid.columns > 0) {
      add(grid);
    } else {
      // No picture's size is known yet, and these are the usual ones.
      add(choose_tiles(3840, 2160, input, largest));
      add(choose_tiles(1920, 1080, input, largest));
    }
  }
}

int choose_cpu_lanes(int wanted, int usual, std::size_t lane_bytes, std::size_t free) {
  const std::size_t fitting = free / 2 / std::max<std::size_t>(lane_bytes, 1);
  const int lanes =
      wanted > 0 ? wanted : static_cast<int>(std::clamp<std::size_t>(fitting, 1, usual));
  const std::size_t allowed = free / 10 * 9;
  if (lanes * lane_bytes > allowed) {
    throw UsageError(fmt::format(
        "{} lane(s) need {} of memory, and may take {} of the {} that is free; {}", lanes,
        format_bytes(lanes * lane_bytes), format_bytes(allowed), format_bytes(free),
        lane_bytes <= allowed ? "lower pipeline.lanes" : "use a smaller model or size"));
  }
  return lanes;
}

}  // namespace saccade::engine
