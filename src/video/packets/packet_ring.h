#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>

#include "video/camera/camera_packet.h"
#include "video/decode/decode_share.h"

namespace saccade::video {

// The packets that wait for a camera's decoder, and the rule for leaving some out when it lags.
// What it gives can always be decoded: after any gap it goes on from a keyframe.
//
// Decoders that lag each get an equal part of the card's time while they work, but how many work at
// once depends on when the keyframes of the others come, so one limit on the lag would be unfair.
// A ring that has lagged therefore has a quota for each group of pictures, from what the lagging
// cameras get on average. It allows a long lag until it has had that, and only a short one after.
class PacketRing {
 public:
  // Counts what it leaves out as undecoded. Cameras that `may_sleep` catch up in bursts, which hold
  // one another up for a while, so they may lag long until that has once proved not to be enough.
  PacketRing(std::shared_ptr<DecodeShare> share, FrameCounts& counts, bool may_sleep = false);

  void push(CameraPacket packet);

  // Skips to a keyframe if the oldest packet has waited too long, and then returns true.
  bool shed(TimePoint now);

  // A sleeping camera decodes so little that it soon makes up for a lag, and is allowed a long one.
  void set_asleep(bool asleep) { asleep_ = asleep; }

  // Whether the decoding thread should be roused. Asleep, it takes packets a few at a time.
  bool is_due() const;

  // Null when it is empty.
  const CameraPacket* front() const { return packets_.empty() ? nullptr : &packets_.front(); }
  CameraPacket pop(TimePoint now);

  // What has piled up is kept for as long as it shrinks.
  void keep_backlog(TimePoint now);

  // The same, as the decoder has just started. After a first start that was very slow the backlog
  // is dropped instead, and this returns false.
  bool forgive_backlog(TimePoint now);

  // Whether packets that can wait should do so outside.
  bool has_enough() const;

  // Asleep, it counts them as skipped.
  void clear();

 private:
  Seconds lag(TimePoint now) const { return now - packets_.front().times.arrived_at; }
  Seconds max_wait() const;
  void drop(std::size_t count);
  void drop_oldest_group();
  void review_quota(TimePoint now);

  std::shared_ptr<DecodeShare> share_;
  FrameCounts& counts_;
  bool may_sleep_;
  std::deque<CameraPacket> packets_;
  std::size_t bytes_ = 0;
  bool needs_keyframe_ = false;
  bool asleep_ = false;

  std::optional<Seconds> backlog_;  // The lag that is allowed on top, while catching up.
  TimePoint backlog_at_;
  bool has_started_ = false;

  double quota_ = 0;
  int reviews_with_quota_ = 0;  // That are left. With none, there is no quota.
  std::optional<TimePoint> reviewed_at_;
  int given_ = 0;  // These two are since the last review.
  bool lagged_ = false;
};

}  // namespace saccade::video
