#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include "result/frame_result.h"
#include "sink/history/entry.h"

namespace saccade::sink::history {

// Tells the database what it must know of a source even when that gives no event: its time zone,
// and how much of a recording has been read. Each entry goes before the same step's events.
class SourceFollower {
 public:
  std::optional<Entry> follow(const result::FrameResult& result);
  std::optional<Entry> end(const result::SourceEnd& end);

 private:
  struct Known {
    std::optional<std::string> time_zone;
    std::optional<std::int64_t> recording_start;
    std::int64_t told_until = 0;
    std::int64_t last_frame = 0;
  };

  static Entry tell(const result::Source& source, Known& known, std::int64_t until);

  std::map<std::size_t, Known> sources_;
};

}  // namespace saccade::sink::history
