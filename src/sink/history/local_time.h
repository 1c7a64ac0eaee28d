#pragma once

#include <cctz/time_zone.h>

#include <string>

#include "sink/history/query.h"

namespace saccade::sink::history {

// The database's times as one source's clock shows them.
class LocalTime {
 public:
  // The machine's for an empty name.
  explicit LocalTime(const std::string& time_zone);

  std::int64_t resolve(Bound bound) const;

  // An hour that the end of summer time repeats is two hours. The total has no start but its first.
  std::int64_t start_of(Period period, std::int64_t time) const;

  // RFC 3339 with the zone's offset.
  std::string text_of(std::int64_t time) const;

 private:
  cctz::time_zone zone_;
};

}  // namespace saccade::sink::history
