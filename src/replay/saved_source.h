#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "result/object.h"
#include "result/source.h"
#include "track/options.h"

namespace saccade::replay {

struct SavedBox : Detection {
  std::int64_t track = 0;  // 0 when it has none.
};

struct SavedFrame {
  double pts = 0;
  std::optional<WallTime> time;
  int width = 0;
  int height = 0;
  std::size_t first_box = 0;  // Its boxes go from there to the next frame's first.
  bool before_outage = false;
};

// What was saved of one source, from its start to its end. It is read whole, since only its later
// frames show whether a track that has vanished is over.
struct SavedSource {
  // To the last frame. Throws UsageError, with the problem alone, if that has the track already.
  void add_box(const SavedBox& box);

  // A track had a box at that time, perhaps a weak one, which was not saved.
  void add_sighting(std::int64_t track, double pts);

  // Its place in `labels`, to which it is added if it is new.
  int class_of(std::string_view label);

  std::string name;
  bool is_camera = false;
  result::SourceState state = result::SourceState::stopped;
  float confidence = 0.25F;  // Boxes that score less are weak.
  std::vector<std::string> labels;
  std::vector<SavedFrame> frames;
  std::vector<SavedBox> boxes;  // Best first within a frame.
  track::SavedTracks tracks;
  std::multimap<double, std::int64_t> sightings;  // Tracks, by pts.
  // By track, and then by each pts at which they changed.
  std::map<std::int64_t, std::map<double, std::vector<result::Attribute>>> attributes;
};

}  // namespace saccade::replay
