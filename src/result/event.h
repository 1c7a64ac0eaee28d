#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "result/frame.h"
#include "result/object.h"
#include "result/rules.h"

namespace saccade::result {

enum class EventKind { enter, exit, dwell, cross, crowd, clear };

constexpr std::string_view to_string(EventKind kind) {
  constexpr std::array<std::string_view, 6> names{"enter", "exit",  "dwell",
                                                  "cross", "crowd", "clear"};
  return names.at(static_cast<std::size_t>(kind));
}

// Whether it ends what an earlier event began. Such an event has a reason, and no evidence.
constexpr bool is_ending(EventKind kind) {
  return kind == EventKind::exit || kind == EventKind::clear;
}

// Whether it is about all that is in a zone. Such an event has a count, and no track.
constexpr bool is_about_crowd(EventKind kind) {
  return kind == EventKind::crowd || kind == EventKind::clear;
}

enum class ExitReason {
  left,      // It was seen outside the zone, or walked out of the picture.
  lost,      // It vanished, and was not found again.
  ended,     // Its source did.
  outage,    // Its camera dropped out while it was moving.
  inactive,  // The zone's hours ended.
  changed,   // The zone was edited or removed.
};

constexpr std::string_view to_string(ExitReason reason) {
  constexpr std::array<std::string_view, 6> names{"left",   "lost",     "ended",
                                                  "outage", "inactive", "changed"};
  return names.at(static_cast<std::size_t>(reason));
}

struct Event {
  EventKind kind = EventKind::enter;
  std::string id;  // Given on delivery. Letters, digits and hyphens.
  std::string rule;
  std::int64_t track = 0;
  std::string label;
  Box box;
  double pts = 0;
  WallTime time;                        // The frame's, or without one, when it was analysed.
  double duration = 0;                  // For all but enter and cross.
  Direction direction = Direction::in;  // For cross.
  Evidence wanted;
  std::string picture;  // These two are paths under the evidence folder, or empty.
  std::string clip;
  std::vector<Attribute> attributes;     // The track's latest.
  ExitReason reason = ExitReason::left;  // For exit and clear.
  std::optional<double> clip_offset;     // Seconds from the start of `clip` to the event.
  std::int64_t count = 0;                // For crowd and clear: the zone's occupancy.
  std::optional<float> speed;            // The object's, in metres a second.
  bool muted = false;                    // Its rule's cooldown holds it back.
};

// One rule's totals since its source started, or since it was edited.
struct RuleCounts {
  std::string rule;
  bool is_line = false;
  std::int64_t in = 0;   // Entries, or crossings inward.
  std::int64_t out = 0;  // Exits, or crossings outward.
  std::int64_t dwells = 0;
  std::int64_t occupancy = 0;  // In a zone now, and not lost.
  bool crowded = false;        // Between a crowd event and its clear.
};

}  // namespace saccade::result
