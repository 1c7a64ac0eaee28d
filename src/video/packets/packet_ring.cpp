#include "video/packets/packet_ring.h"

#include <algorithm>
#include <utility>

namespace saccade::video {
namespace {

constexpr std::size_t most_bytes = std::size_t{32} << 20;
constexpr Seconds longest_wait(30);
constexpr std::size_t most_packets = 8192;
constexpr std::size_t enough_packets = 8;

constexpr Seconds usual_wait(0.5);
constexpr Seconds wait_within_quota(1);
constexpr Seconds wait_past_quota(0.2);
constexpr Seconds wait_asleep(8);
constexpr Seconds batch_asleep(0.12);
constexpr Seconds shortest_review(0.9);
constexpr int reviews_after_lag = 3;

// Above 1, so that the quotas grow until the decoders are never idle.
constexpr double generosity = 1.03;

constexpr Seconds least_backlog(0.1);
// Cameras that start together on a busy card would take one another's time to catch up on more.
constexpr Seconds most_backlog(1.5);
constexpr double slowest_catch_up = 0.05;  // Seconds of backlog for each second.

}  // namespace

PacketRing::PacketRing(std::shared_ptr<DecodeShare> share, FrameCounts& counts, bool may_sleep)
    : share_(std::move(share)), counts_(counts), may_sleep_(may_sleep) {}

void PacketRing::push(CameraPacket packet) {
  while (packet.when_full == WhenFull::drop && !packets_.empty() &&
         (bytes_ + packet.data->size > most_bytes || packets_.size() >= most_packets ||
          lag(packet.times.arrived_at) > longest_wait)) {
    drop_oldest_group();
  }
  needs_keyframe_ = needs_keyframe_ || packet.after_gap || packet.is_damaged();
  if (needs_keyframe_ && !packet.is_keyframe()) {
    counts_.undecoded += packet.frames();
    return;
  }
  packet.after_gap = std::exchange(needs_keyframe_, false);
  bytes_ += packet.data->size;
  packets_.push_back(std::move(packet));
}

bool PacketRing::shed(TimePoint now) {
  if (packets_.empty() || packets_.front().when_full == WhenFull::wait) {
    backlog_.reset();
    return false;
  }
  if (backlog_) {
    const Seconds passed = now - std::exchange(backlog_at_, now);
    backlog_ = std::min(*backlog_ - passed * slowest_catch_up, lag(now));
  }
  if (lag(now) <= max_wait() + std::max(backlog_.value_or(Seconds()), Seconds())) {
    return false;
  }
  backlog_.reset();
  const auto newest = std::find_if(packets_.rbegin(), packets_.rend(),
                                   [](const CameraPacket& one) { return one.is_keyframe(); });
  const std::size_t count =
      newest == packets_.rend() ? packets_.size() : packets_.rend() - newest - 1;
  lagged_ = lagged_ || count > 0;
  drop(count);
  return count > 0;
}

CameraPacket PacketRing::pop(TimePoint now) {
  CameraPacket packet = std::move(packets_.front());
  packets_.pop_front();
  bytes_ -= packet.data->size;
  if (packet.is_keyframe()) {
    review_quota(now);
  }
  ++given_;
  packet.when_full = backlog_ ? WhenFull::wait : packet.when_full;
  if (packets_.empty()) {
    backlog_.reset();
  }
  return packet;
}

bool PacketRing::forgive_backlog(TimePoint now) {
  // Only once, since a camera whose every start is slow would never give a frame.
  if (!std::exchange(has_started_, true) && !packets_.empty() &&
      packets_.front().when_full == WhenFull::drop && lag(now) > most_backlog) {
    clear();
    return false;
  }
  keep_backlog(now);
  return true;
}

void PacketRing::keep_backlog(TimePoint now) {
  if (!packets_.empty() && lag(now) > least_backlog) {
    backlog_ = lag(now);
    backlog_at_ = now;
    reviewed_at_.reset();
  }
}

bool PacketRing::is_due() const {
  if (packets_.empty()) {
    return false;
  }
  const CameraPacket& newest = packets_.back();
  return !asleep_ || newest.is_keyframe() || newest.when_full == WhenFull::wait ||
         lag(newest.times.arrived_at) >= batch_asleep;
}

void PacketRing::clear() {
  for (; asleep_ && !packets_.empty(); packets_.pop_front()) {
    counts_.skipped += packets_.front().frames();
    counts_.sleep.frames += packets_.front().frames();
    bytes_ -= packets_.front().data->size;
  }
  drop(packets_.size());
}

bool PacketRing::has_enough() const {
  return packets_.size() >= enough_packets || bytes_ >= most_bytes;
}

// What follows must be a keyframe, or nothing.
void PacketRing::drop(std::size_t count) {
  if (count == 0) {
    return;
  }
  for (; count > 0; --count) {
    counts_.undecoded += packets_.front().frames();
    bytes_ -= packets_.front().data->size;
    packets_.pop_front();
  }
  (packets_.empty() ? needs_keyframe_ : packets_.front().after_gap) = true;
}

void PacketRing::drop_oldest_group() {
  const auto next = std::find_if(packets_.begin() + 1, packets_.end(),
                                 [](const CameraPacket& one) { return one.is_keyframe(); });
  drop(next - packets_.begin());
}

Seconds PacketRing::max_wait() const {
  if (asleep_) {
    return wait_asleep;
  }
  if (reviews_with_quota_ == 0) {
    return may_sleep_ ? wait_asleep : usual_wait;
  }
  return given_ < quota_ ? wait_within_quota : wait_past_quota;
}

void PacketRing::review_quota(TimePoint now) {
  if (reviewed_at_) {
    const Seconds time = now - *reviewed_at_;
    if (time < shortest_review) {
      return;
    }
    // A camera that keeps up takes no notice of the others, or one slow camera would harm it.
    reviews_with_quota_ = lagged_ ? reviews_after_lag : std::max(reviews_with_quota_ - 1, 0);
    if (reviews_with_quota_ > 0) {
      quota_ = share_->report(given_, time, now) * time.count() * generosity;
    }
  }
  reviewed_at_ = now;
  given_ = 0;
  lagged_ = false;
}

}  // namespace saccade::video
