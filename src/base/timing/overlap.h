#pragma once

#include <cstddef>
#include <deque>
#include <optional>

#include "base/timing/recorder.h"

namespace saccade {

// The time that intervals cover together, given in any order. It remembers the latest `capacity`
// separate stretches, and is exact unless an interval reaches back before those.
class Coverage {
 public:
  Coverage() = default;
  explicit Coverage(std::size_t capacity) : capacity_(capacity) {}

  void add(TimePoint begin, TimePoint end);

  TimePoint::duration length() const { return length_; }

 private:
  struct Interval {
    TimePoint begin;
    TimePoint end;
  };

  std::size_t capacity_ = 4096;
  std::deque<Interval> intervals_;        // In order, and apart.
  TimePoint horizon_ = TimePoint::min();  // The end of the last that was forgotten.
  TimePoint::duration length_{};
};

// How much of the time spent on uploads and fetches passed while some batch was computing.
class CopyOverlap {
 public:
  void add(const Span& span);

  // From 0 to 1. Nothing when no time went into copies.
  std::optional<double> hidden_share() const;

 private:
  Coverage copying_;
  Coverage computing_;
  Coverage either_;
};

std::optional<double> hidden_copy_share(const Timeline& timeline);

}  // namespace saccade
