#include "video/packet_ring.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace saccade::video {
namespace {

constexpr std::size_t most_packets = 8192;
constexpr std::size_t enough_packets = 8;

constexpr Seconds least_patience(0.1);
constexpr Seconds shortest_review(0.9);

// A camera's frames grow about in step with its patience, so a gain of 1 would correct it at once.
// The leak brings the patience back to the usual when nothing pushes it away.
constexpr double gain = 0.6;
constexpr double leak = 0.03;

constexpr Seconds least_backlog(0.1);
constexpr double slowest_catch_up = 0.05;  // Seconds of backlog for each second.

}  // namespace

PacketRing::PacketRing(std::shared_ptr<DecodeShare> share, FrameCounts& counts)
    : share_(std::move(share)), counts_(counts) {}

void PacketRing::push(CameraPacket packet) {
  while (!packet.can_wait && !packets_.empty() &&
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
  if (packets_.empty() || packets_.front().can_wait) {
    backlog_.reset();
    return false;
  }
  if (backlog_) {
    const Seconds passed = now - std::exchange(backlog_at_, now);
    backlog_ = std::min(*backlog_ - passed * slowest_catch_up, lag(now));
  }
  if (lag(now) <= patience_ + std::max(backlog_.value_or(Seconds()), Seconds())) {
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
    review_patience(now);
  }
  ++given_;
  packet.can_wait = packet.can_wait || backlog_.has_value();
  if (packets_.empty()) {
    backlog_.reset();
  }
  return packet;
}

void PacketRing::forgive_backlog(TimePoint now) {
  if (!packets_.empty() && lag(now) > least_backlog) {
    backlog_ = lag(now);
    backlog_at_ = now;
    reviewed_at_.reset();
  }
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

void PacketRing::review_patience(TimePoint now) {
  if (reviewed_at_) {
    const Seconds time = now - *reviewed_at_;
    if (time < shortest_review) {
      return;
    }
    // A camera that keeps up takes no notice of the others, or one slow camera would harm it.
    const double shortfall =
        lagged_ ? share_->report(given_, time, now) * time.count() / std::max(given_, 1) : 1;
    const double factor = std::pow(shortfall, gain) * std::pow(usual_patience / patience_, leak);
    patience_ = std::clamp(patience_ * factor, least_patience, most_patience);
  }
  reviewed_at_ = now;
  given_ = 0;
  lagged_ = false;
}

}  // namespace saccade::video
