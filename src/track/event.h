#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/frame.h"
#include "base/trait.h"
#include "saccade/detection.h"
#include "track/options.h"

namespace saccade::track {

enum class EventKind { enter, exit, dwell, cross };
enum class Direction { in, out };

struct Event {
  EventKind kind = EventKind::enter;
  std::string id;  // Given on delivery. Letters, digits and hyphens.
  std::string rule;
  std::int64_t track = 0;
  std::string label;
  Box box;
  double pts = 0;
  WallTime time;                        // The frame's arrival, or for a file when it was analysed.
  double duration = 0;                  // For exit and dwell.
  Direction direction = Direction::in;  // For cross.
  Evidence wanted;
  std::string picture;  // These two are paths under the evidence folder, or empty.
  std::string clip;
  std::vector<Trait> traits;  // The track's latest.
};

// One rule's totals since its source started.
struct RuleCounts {
  std::string rule;
  bool is_line = false;
  std::int64_t in = 0;   // Entries, or crossings inward.
  std::int64_t out = 0;  // Exits, or crossings outward.
  std::int64_t dwells = 0;
  std::int64_t occupancy = 0;  // In a zone now.
};

}  // namespace saccade::track
