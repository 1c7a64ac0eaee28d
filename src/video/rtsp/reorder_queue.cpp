#include "video/rtsp/reorder_queue.h"

#include <algorithm>

namespace saccade::video {
namespace {

constexpr std::chrono::milliseconds longest_wait(100);
constexpr std::size_t most_held = 500;

// A packet from further back than this is from a counter that has started again.
constexpr int furthest_late = 1000;

}  // namespace

int ReorderQueue::distance(const RtpPacket& packet) const {
  return static_cast<std::int16_t>(packet.sequence - next_);
}

bool ReorderQueue::is_near(const RtpPacket& packet) const {
  return distance(packet) >= 0 && distance(packet) <= std::ssize(held_) + 1;
}

void ReorderQueue::push(const RtpPacket& packet, TimePoint now) {
  const bool is_newer = static_cast<std::int32_t>(packet.timestamp - latest_timestamp_) > 0;
  const int ahead = distance(packet);
  if (packet.source != source_ || ahead < -furthest_late || (ahead < 0 && is_newer)) {
    expire(TimePoint::max());
    source_ = packet.source;
    latest_timestamp_ = packet.timestamp;
    give(packet);
  } else if (ahead == 0) {
    give(packet);
  } else if (ahead > 0) {
    const auto place = std::ranges::lower_bound(
        held_, ahead, {}, [&](const Held& one) { return distance(one.packet); });
    if (place == held_.end() || place->packet.sequence != packet.sequence) {
      const TimePoint due = place == held_.end() ? now + longest_wait : place->due;
      held_.insert(place, {packet, std::string(packet.payload), due});
    }
  }
  expire(now);
}

void ReorderQueue::expire(TimePoint now) {
  while (!held_.empty() &&
         (distance(held_.front().packet) == 0 || now >= deadline() || held_.size() > most_held)) {
    give_oldest();
  }
}

TimePoint ReorderQueue::deadline() const {
  return held_.empty() ? TimePoint::max() : held_.front().due;
}

void ReorderQueue::give(const RtpPacket& packet) {
  next_ = packet.sequence + 1;
  if (static_cast<std::int32_t>(packet.timestamp - latest_timestamp_) > 0) {
    latest_timestamp_ = packet.timestamp;
  }
  give_(packet);
}

void ReorderQueue::give_oldest() {
  Held oldest = std::move(held_.front());
  held_.pop_front();
  oldest.packet.payload = oldest.payload;
  give(oldest.packet);
}

}  // namespace saccade::video
