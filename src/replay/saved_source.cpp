#include "replay/saved_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/error.h"

namespace saccade::replay {

void SavedSource::add_box(const SavedBox& box) {
  if (box.track != 0) {
    const std::span earlier = std::span(boxes).subspan(frames.back().first_box);
    if (std::ranges::find(earlier, box.track, &SavedBox::track) != earlier.end()) {
      throw UsageError(fmt::format("track {} has two boxes in one frame", box.track));
    }
    tracks[box.track] = frames.back().pts;
  }
  boxes.push_back(box);
}

void SavedSource::add_sighting(std::int64_t track, double pts) {
  if (const auto known = tracks.find(track); known != tracks.end()) {
    known->second = std::max(known->second, pts);
    sightings.emplace(pts, track);
  }
}

std::span<const SavedBox> SavedSource::boxes_of(std::size_t frame) const {
  const std::size_t end = frame + 1 < frames.size() ? frames[frame + 1].first_box : boxes.size();
  return std::span(boxes).first(end).subspan(frames[frame].first_box);
}

int SavedSource::class_of(std::string_view label) {
  const auto place = std::ranges::find(labels, label) - labels.begin();
  if (place == std::ssize(labels)) {
    labels.emplace_back(label);
  }
  return static_cast<int>(place);
}

}  // namespace saccade::replay
