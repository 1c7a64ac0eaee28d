#pragma once

#include <algorithm>
#include <iterator>
#include <vector>

#include "result/event.h"
#include "track/options.h"

// What rules report.
namespace saccade::track {

using result::Direction;
using result::Event;
using result::EventKind;
using result::ExitReason;
using result::RuleCounts;

// Three frames at 30 a second must count as 0.1 s, however their times were rounded.
constexpr double time_rounding = 1e-6;

// Moves out those that a cooldown holds back. Both lists keep their order.
inline std::vector<Event> take_muted(std::vector<Event>& events) {
  std::vector<Event> muted;
  std::ranges::copy_if(events, std::back_inserter(muted), &Event::muted);
  std::erase_if(events, [](const Event& event) { return event.muted; });
  return muted;
}

}  // namespace saccade::track
