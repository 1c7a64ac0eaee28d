#include "sink/history/source_follower.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/encoding/json.h"

namespace saccade::sink::history {
namespace {

// More than times are rounded by, and less than lies between two frames.
constexpr std::int64_t slack = 500;

}  // namespace

std::optional<Entry> SourceFollower::follow(const result::FrameResult& result) {
  const result::Source& source = *result.source;
  Known& known = sources_[source.id];
  if (source.when_full == WhenFull::wait && result.frame.time) {
    known.last_frame = microseconds_of(*result.frame.time);
    if (!known.recording_start) {
      known.recording_start = known.last_frame - std::llround(result.frame.pts * second);
      known.told_until = known.last_frame - slack;
    }
  }
  const bool has_events = !result.events.empty() || !result.muted_events.empty();
  if ((known.recording_start && has_events) || known.time_zone != source.rules.active.timezone) {
    return tell(source, known, known.last_frame + slack);
  }
  return std::nullopt;
}

std::optional<Entry> SourceFollower::end(const result::SourceEnd& end) {
  const auto known = sources_.extract(end.source->id);
  if (!known || !known.mapped().recording_start) {
    return std::nullopt;
  }
  // With `fps`, the last frame stands for those that were skipped after it.
  const double rate = end.source->frame_rate;
  const std::int64_t period = rate > 0 ? std::llround(second / rate) : 0;
  return tell(*end.source, known.mapped(),
              known.mapped().last_frame + std::max(slack, period - 2 * slack));
}

Entry SourceFollower::tell(const result::Source& source, Known& known, std::int64_t until) {
  known.time_zone = source.rules.active.timezone;
  return {.source = valid_utf8(source.name),
          .time_zone = source.rules.active.timezone,
          .time = until,
          .recording_start = known.recording_start,
          .read_since = std::exchange(known.told_until, until)};
}

}  // namespace saccade::sink::history
