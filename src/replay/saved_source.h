#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "result/object.h"
#include "result/source.h"
#include "track/options.h"

namespace saccade::replay {

struct SavedBox : Detection {
  std::int64_t track = 0;  // 0 when it has none.
  // Only read_shapes() gives these two. `class_id` is a place in the source's `labels`.
  int models_class = 0;
  result::Extra extra;
};

struct SavedFrame {
  double pts = 0;
  std::optional<WallTime> time;
  int width = 0;
  int height = 0;
  std::size_t first_box = 0;  // Its boxes go from there to the next frame's first.
  bool before_outage = false;
  std::int64_t index = 0;  // Only read_shapes() gives it.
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

  std::span<const SavedBox> boxes_of(std::size_t frame) const;

  std::string name;
  std::string path;  // Its file's, where the records give that, and otherwise its name.
  std::optional<std::uintmax_t> file_size;
  bool is_camera = false;
  bool is_private = false;  // The run concealed something in it. Only read_shapes() gives this.
  result::SourceState state = result::SourceState::stopped;
  float confidence = 0.25F;  // Boxes that score less are weak.
  std::vector<std::string> labels;
  std::vector<SavedFrame> frames;
  std::vector<SavedBox> boxes;  // Best first within a frame.
  result::Extras extras;
  track::SavedTracks tracks;
  std::multimap<double, std::int64_t> sightings;  // Tracks, by pts.
  // By track, and then by each pts at which they changed.
  std::map<std::int64_t, std::map<double, std::vector<result::Attribute>>> attributes;
};

}  // namespace saccade::replay
