#include "track/rules/crowd.h"

#include "track/events.h"

namespace saccade::track {

bool Crowd::update(std::int64_t occupancy, double pts) {
  if (is_over(occupancy)) {
    if (!in_spell_) {
      in_spell_ = true;
      began_ = pts;
      dipped_ = 0;
    } else if (fell_) {
      dipped_ += pts - *fell_;
    }
    fell_.reset();
    pts_ = pts;
    return announced_ || duration() + time_rounding >= options_.seconds;
  }
  if (in_spell_) {
    fell_ = fell_.value_or(pts);
    const double dip = pts - *fell_;
    // Else a false box now and then would add up to a crowd.
    const bool is_mostly_under = !announced_ && dipped_ + dip > (pts - began_) / 2;
    in_spell_ = dip + time_rounding < longest_dip && !is_mostly_under;
    announced_ = announced_ && in_spell_;
  }
  return announced_;
}

bool Crowd::interrupt(std::int64_t occupancy) {
  announced_ = announced_ && is_over(occupancy);
  in_spell_ = announced_;
  return announced_;
}

}  // namespace saccade::track
