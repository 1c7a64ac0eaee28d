#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace saccade::track {

// What one step did to the tracks, for whoever keeps facts about them. A track has a serial number
// from its birth, and an id only once it is confirmed.
struct Serials {
  std::vector<std::int64_t> of_objects;  // For each that is reported, or 0. Empty with no tracker.
  std::vector<std::pair<std::int64_t, std::int64_t>> confirmed;  // An id, and its serial.
  std::vector<std::int64_t> ended;

  std::int64_t of_object(std::size_t index) const {
    return of_objects.empty() ? 0 : of_objects[index];
  }

  void clear() {
    of_objects.clear();
    confirmed.clear();
    ended.clear();
  }
};

}  // namespace saccade::track
