#include "base/timing/overlap.h"

#include <algorithm>
#include <vector>

namespace saccade {

void Coverage::add(TimePoint begin, TimePoint end) {
  Interval merged{std::max(begin, horizon_), end};
  if (merged.end <= merged.begin) {
    return;
  }
  const auto first =
      std::partition_point(intervals_.begin(), intervals_.end(),
                           [&](const Interval& interval) { return interval.end < merged.begin; });
  auto last = first;
  for (; last != intervals_.end() && last->begin <= merged.end; ++last) {
    merged = {std::min(merged.begin, last->begin), std::max(merged.end, last->end)};
    length_ -= last->end - last->begin;
  }
  length_ += merged.end - merged.begin;
  intervals_.insert(intervals_.erase(first, last), merged);
  if (intervals_.size() > capacity_) {
    horizon_ = intervals_.front().end;
    intervals_.pop_front();
  }
}

void CopyOverlap::add(const Span& span) {
  const bool is_copy = span.stage == Stage::upload || span.stage == Stage::fetch;
  if (is_copy || span.stage == Stage::compute) {
    (is_copy ? copying_ : computing_).add(span.begin, span.end);
    either_.add(span.begin, span.end);
  }
}

std::optional<double> CopyOverlap::hidden_share() const {
  if (copying_.length().count() == 0) {
    return std::nullopt;
  }
  const std::chrono::duration<double> both =
      copying_.length() + computing_.length() - either_.length();
  return std::clamp(both / copying_.length(), 0.0, 1.0);
}

std::optional<double> hidden_copy_share(const Timeline& timeline) {
  std::vector<Span> spans;
  for (const Timeline::Track& track : timeline.tracks) {
    spans.insert(spans.end(), track.spans.begin(), track.spans.end());
  }
  // In this order no span reaches back before the latest stretch.
  std::sort(spans.begin(), spans.end(),
            [](const Span& left, const Span& right) { return left.begin < right.begin; });
  CopyOverlap overlap;
  for (const Span& span : spans) {
    overlap.add(span);
  }
  return overlap.hidden_share();
}

}  // namespace saccade
