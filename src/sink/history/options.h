#pragma once

#include <cstdint>

namespace saccade::sink {

// The config's `history` section.
struct HistoryOptions {
  bool enabled = true;
  std::int64_t max_mb = 2000;  // In millions of bytes.
  double keep_days = 0;        // 0 deletes nothing for its age.

  friend bool operator==(const HistoryOptions&, const HistoryOptions&) = default;
};

}  // namespace saccade::sink
