#pragma once

#include <cstdint>
#include <vector>

namespace saccade::sink {

// Chooses the later messages to try while a receiver refuses a spool's first. A pass takes a few
// neighbours, then strides that double, and then the last. The next pass starts after those
// neighbours, so in time every message is tried, whichever of them are bad.
class Probes {
 public:
  static constexpr std::int64_t in_a_round = 4;

  // Places from 1 to `messages` - 1, rising. The newest is among them if it has come since the
  // round before.
  std::vector<std::int64_t> next_round(std::int64_t messages);

 private:
  std::int64_t start_ = 1;  // Of this pass.
  std::int64_t ahead_ = 0;  // Of the next probe, from there.
  std::int64_t known_ = 0;  // Messages at the last round.
};

}  // namespace saccade::sink
