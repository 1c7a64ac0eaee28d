#include "pipeline/inference/demand.h"

#include "pipeline/inference/framing.h"
#include "pipeline/sources/recording.h"
#include "pipeline/sources/source_list.h"
#include "video/file/display_size.h"

namespace saccade::pipeline {

bool is_paced(const SourceOptions& source) {
  return video::is_camera(source.url, source.camera) && source.camera.realtime.value_or(true);
}

int room_for(double frames) {
  constexpr double rounding = 1e-6;
  for (const int room : {1, 4, 8}) {
    if (frames <= room + rounding) {
      return room;
    }
  }
  return plenty_of_frames;
}

Demand demand_of(const SourceOptions& source, std::optional<model::InputSize> size,
                 const InputFormat& own) {
  if (source.tiles != TileGrid{}) {
    return {};
  }
  const auto [width, height] = size.value_or(model::InputSize{1920, 1080});
  const Picture picture{
      .width = width, .height = height, .display_width = width, .display_height = height};
  const std::optional<model::InputSize> seen = seen_size(picture, source, own);
  return {seen, seen && !size, is_paced(source) ? 1.0 : plenty_of_frames};
}

Demand demand_to_come(SourceOptions defaults, const InputFormat& own) {
  return demand_of(as_camera(std::move(defaults)), std::nullopt, own);
}

std::optional<model::InputSize> PictureSizes::of(const SourceOptions& source) {
  // Each delays the start by some milliseconds.
  constexpr int most_opened = 8;
  if (const auto known = known_.find(source.url); known != known_.end()) {
    return known->second;
  }
  // A playlist or a device may not bear being opened twice.
  if (opened_ == most_opened || !has_media_extension(source.url) || is_still_picture(source)) {
    return std::nullopt;
  }
  ++opened_;
  std::optional<model::InputSize>& size = known_[source.url];
  if (const auto stated = video::stated_display_size(source.url)) {
    size = {stated->first, stated->second};
  }
  return size;
}

std::vector<Demand> list_demands(std::span<const SourceOptions> sources, const InputFormat& own,
                                 PictureSizes& sizes, const SourceFilter& filter) {
  constexpr int most_files = 32;
  std::vector<Demand> demands;
  int files = 0;
  bool has_tiles = false;
  for (const SourceOptions& source : sources) {
    const bool is_tiled = source.tiles != TileGrid{};
    const bool adds_something = is_tiled ? !has_tiles : files < most_files || is_paced(source);
    if (adds_something && (!filter || filter(source))) {
      demands.push_back(demand_of(source, is_tiled ? std::nullopt : sizes.of(source), own));
      has_tiles = has_tiles || is_tiled;
      files += is_paced(source) ? 0 : 1;
    }
  }
  return demands;
}

}  // namespace saccade::pipeline
