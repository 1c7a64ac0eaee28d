#include "pipeline/inference/framing.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "pipeline/sources/recording.h"

namespace saccade::pipeline {
namespace {

Box area_of(const Picture& picture, const SourceOptions& options) {
  const auto width = static_cast<float>(picture.display_width);
  const auto height = static_cast<float>(picture.display_height);
  const Box part = options.region.value_or(Box{0, 0, 1, 1});
  return {part.left * width, part.top * height, part.right * width, part.bottom * height};
}

}  // namespace

void set_framing(InferenceRequest& request, const SourceOptions& options,
                 const engine::Engine& engine) {
  const Box area = area_of(request.picture, options);
  request.region = options.region ? std::optional(area) : std::nullopt;
  request.tiles = options.tiles.columns > 0
                      ? options.tiles
                      : engine.automatic_tiles(area.right - area.left, area.bottom - area.top);
}

std::optional<model::InputSize> seen_size(const Picture& picture, const SourceOptions& options,
                                          const InputFormat& own) {
  if (options.tiles != TileGrid{} || is_still_picture(options)) {
    return std::nullopt;
  }
  const Box area = area_of(picture, options);
  const Placement placement =
      make_slot(picture, own, options.region ? std::optional(area) : std::nullopt).placement;
  return model::InputSize{placement.display_width, placement.display_height};
}

std::vector<TileGrid> tiles_of(std::span<const SourceOptions> sources) {
  std::vector<TileGrid> grids;
  for (const SourceOptions& source : sources) {
    if (std::ranges::count(grids, source.tiles) == 0) {
      grids.push_back(source.tiles);
    }
  }
  return grids;
}

void check_tiles(const SourceOptions& source, const engine::Engine& engine) {
  if (source.tiles.slots() > engine.most_slots()) {
    throw UsageError(fmt::format(
        "{}{}a picture and its tiles need a batch of {}, but the largest is {}; use fewer tiles or "
        "`auto`, or raise pipeline.batch",
        source.name, source.name.empty() ? "" : ": ", source.tiles.slots(), engine.most_slots()));
  }
}

}  // namespace saccade::pipeline
