#pragma once

#include "pipeline/options.h"

namespace saccade::pipeline {

// Gives a request, which has its picture, the source's `region` and `tiles`.
inline void set_framing(InferenceRequest& request, const SourceOptions& options,
                        const engine::Engine& engine) {
  const auto width = static_cast<float>(request.picture.display_width);
  const auto height = static_cast<float>(request.picture.display_height);
  const Box part = options.region.value_or(Box{0, 0, 1, 1});
  const Box area{part.left * width, part.top * height, part.right * width, part.bottom * height};
  request.region = options.region ? std::optional(area) : std::nullopt;
  request.tiles = options.tiles.columns > 0
                      ? options.tiles
                      : engine.automatic_tiles(area.right - area.left, area.bottom - area.top);
}

}  // namespace saccade::pipeline
