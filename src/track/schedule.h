#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "result/frame.h"
#include "track/options.h"

namespace cctz {
class time_zone;
}

namespace saccade::track {

// Reads "22:00-06:00", "mon-fri 8:00-18:00", "sat,sun 10:00-24:00" or "always". Throws UsageError
// with the problem alone, for the caller to place.
WeeklySpan parse_span(std::string_view text);

// The system's spelling of an IANA name given in any letter case. Throws as parse_span does.
std::string find_time_zone(std::string_view name);

// The machine's own for an empty name. Throws as find_time_zone does.
cctz::time_zone load_time_zone(const std::string& name);

// When one rule applies, by the clock on the wall.
class Schedule {
 public:
  Schedule(const ActiveHours& rule, const ActiveHours& source);

  // A file may have no time of day, and without one the answer is yes.
  bool is_active(std::optional<WallTime> time);

 private:
  std::vector<WeeklySpan> spans_;
  std::shared_ptr<const cctz::time_zone> zone_;
  std::optional<std::chrono::sys_seconds> asked_;
  bool answer_ = true;
};

}  // namespace saccade::track
