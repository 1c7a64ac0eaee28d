#pragma once

#include <cstdint>
#include <optional>

#include "result/rules.h"

namespace saccade::track {

// Follows a zone's occupancy, and says whether there is a crowd. A detector misses people for a
// moment, so a short dip to the limit neither starts the wait again nor ends a crowd.
class Crowd {
 public:
  static constexpr double longest_dip = 2;  // Seconds.

  explicit Crowd(const result::CrowdOptions& options) : options_(options) {}

  // Takes each frame's occupancy, which holds until the next. Returns whether there is a crowd.
  bool update(std::int64_t occupancy, double pts);

  // The occupancy is no longer seen, and is that much by what remains. Only a crowd that has been
  // announced, and is still over the limit, goes on. Returns whether it does.
  bool interrupt(std::int64_t occupancy);

  void announce() { announced_ = true; }

  // Seconds from when the latest spell over the limit began until the occupancy last fell, or now.
  double duration() const { return fell_.value_or(pts_) - began_; }

 private:
  bool is_over(std::int64_t occupancy) const { return occupancy > options_.over; }

  result::CrowdOptions options_;
  bool in_spell_ = false;
  bool announced_ = false;
  double began_ = 0;
  double pts_ = 0;
  std::optional<double> fell_;  // When the dip that it is in began.
  double dipped_ = 0;           // Seconds of the spell's earlier dips.
};

}  // namespace saccade::track
