#include "video/sleep/sleeper.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/log.h"
#include "video/decode/decode_share.h"
#include "video/network/stream_describer.h"
#include "video/sleep/sleep_pool.h"

namespace saccade::video {
namespace {

// A longer group of pictures would take too long to catch up on, and too much memory to hold.
constexpr double longest_group = 15;
constexpr std::size_t most_group_bytes = std::size_t{16} << 20;

// Seconds for which a camera keeps its decoder while others wait for one.
constexpr double shortest_turn = 10;

void pass_over(const std::deque<CameraPacket>& packets, DecodeLoop& loop) {
  std::int64_t frames = 0;
  double latest = std::numeric_limits<double>::lowest();
  for (const CameraPacket& packet : packets) {
    frames += packet.frames();
    latest = std::max(latest, packet.times.clock);
  }
  if (frames > 0) {
    loop.skip(latest, frames);
  }
}

}  // namespace

Sleeper::Sleeper(const std::string& name, DecodeResources resources, CameraDecoder& decoder,
                 FrameCounts& counts, Hooks hooks)
    : row_{RowKind::source, name},
      resources_(std::move(resources)),
      decoder_(decoder),
      counts_(counts),
      hooks_(std::move(hooks)) {
  counts_.sleep.asleep = true;
}

void Sleeper::decode(CameraPacket packet) {
  clock_ = packet.times.clock;
  if (packet.is_keyframe()) {
    begin_group(std::move(packet));
    return;
  }
  group_bytes_ += packet.data->size;
  growth_.add(packet.data->size);
  if (is_asleep() && !held_.empty()) {
    hold(std::move(packet));
  } else {
    decoder_.decode(std::move(packet));
  }
}

// No keyframe will tell what the last frames showed, and they may show why the camera went.
void Sleeper::flush() {
  if (held_.size() > 1 && claim_decoder()) {
    wake();
  }
  fall_asleep();
  settle();
}

void Sleeper::settle() {
  forget_held();
  claim_.reset();
  awake_since_.reset();
  group_start_.reset();
  counts_.sleep.asleep = true;
}

void Sleeper::begin_group(CameraPacket keyframe) {
  if (stream_ != keyframe.stream && stream_ && !are_alike(*stream_, *keyframe.stream)) {
    growth_.reset();
  }
  stream_ = keyframe.stream;
  const auto bytes = static_cast<std::size_t>(keyframe.data->size);
  const bool is_whole = group_start_ && !keyframe.after_gap;
  const bool can_sleep = can_sleep_from(keyframe);
  group_start_ = clock_;
  group_bytes_ = bytes;

  const bool was_quiet = !is_asleep() && hooks_.is_quiet();
  if (!is_asleep() && can_sleep) {
    if (was_quiet) {
      fall_asleep();
    } else if (clock_ - *awake_since_ >= shortest_turn &&
               resources_.share->sleep().queue.has_waiters()) {
      fall_asleep();
      claim_decoder();
    }
  }
  if (is_asleep() && can_sleep) {
    const bool had_claim = claim_.has_value();
    sleep_on(std::move(keyframe));
    growth_.begin_group(bytes, clock_, is_whole && (was_quiet || (!had_claim && !claim_)));
    return;
  }
  growth_.begin_group(bytes, clock_, is_whole && was_quiet);
  if (is_asleep()) {
    // It could not look at its keyframes while it waited, so it does not wait.
    claim_decoder();
    wake();
  }
  decoder_.decode(std::move(keyframe));
}

bool Sleeper::can_sleep_from(const CameraPacket& keyframe) {
  const bool is_long =
      (group_start_ && !keyframe.after_gap && clock_ - *group_start_ > longest_group) ||
      group_bytes_ > most_group_bytes;
  const bool stands_alone = decoder_.can_start_at(keyframe);
  if ((is_long || !stands_alone) && sleepless_warning_.is_due()) {
    log::warning("{}: it cannot sleep: {}", row_.name,
                 is_long ? "its keyframes are too far apart; set the camera to one every 2 s"
                         : "its keyframes are not IDR pictures; set the camera to closed GOPs");
  }
  return !is_long && stands_alone && keyframe.frames() > 0;
}

// Frames that are passed over keep their numbers, so `frame` is that of a camera that never slept.
void Sleeper::sleep_on(CameraPacket keyframe) {
  if (claim_ && claim_->is_granted()) {
    held_.push_back(std::move(keyframe));
    wake();
    return;
  }
  FrameCounts uncounted;
  DecodeLoop ahead(decoder_.picker(), uncounted);
  pass_over(held_, ahead);
  if (!ahead.would_keep(clock_)) {
    forget_held();
    held_.push_back(std::move(keyframe));
    return;
  }
  std::optional<Frame> frame = resources_.share->sleep().keyframes.decode(
      keyframe, resources_, ahead, hooks_.recorder, row_);
  const bool was_waiting = claim_.has_value();
  const bool is_taken = frame && !was_waiting && hooks_.offer(*frame);
  if (!is_taken && (hooks_.stopping() || claim_decoder())) {
    held_.push_back(std::move(keyframe));
    wake();
    return;
  }
  forget_held();
  if (!frame) {
    ++counts_.undecoded;
    return;
  }
  decoder_.go_on_from(ahead.picker());
  // It has been counted. Should the camera wake, it is decoded only for the frames that follow.
  keyframe.data->flags |= AV_PKT_FLAG_DISCARD;
  held_.push_back(std::move(keyframe));
  if (was_waiting && hooks_.is_quiet()) {
    claim_.reset();
  }
  if (!is_taken) {
    hooks_.give(std::move(*frame), WhenFull::wait);
  }
}

void Sleeper::hold(CameraPacket packet) {
  held_.push_back(std::move(packet));
  const bool is_long =
      clock_ - held_.front().times.clock > longest_group || group_bytes_ > most_group_bytes;
  if (((claim_ || growth_.has_grown() || is_long) && claim_decoder()) || is_long) {
    wake();
  }
}

bool Sleeper::claim_decoder() {
  if (!claim_) {
    claim_.emplace(resources_.share->sleep().queue);
    was_refused_ = false;
  }
  return claim_->is_granted();
}

void Sleeper::wake() {
  if (hooks_.stopping()) {
    return;
  }
  awake_since_ = clock_;
  counts_.sleep.asleep = false;
  ++counts_.sleep.wakes;
  while (!held_.empty() && !hooks_.stopping()) {
    CameraPacket oldest = std::move(held_.front());
    held_.pop_front();
    oldest.when_full = WhenFull::wait;
    decoder_.decode(std::move(oldest));
  }
  hooks_.caught_up();
}

void Sleeper::fall_asleep() {
  decoder_.flush();
  decoder_.discard();
  if (std::exchange(awake_since_, std::nullopt)) {
    claim_.reset();
  }
  counts_.sleep.asleep = true;
}

// They were left out on purpose, unless the camera wanted to wake.
void Sleeper::forget_held() {
  FrameCounts passed;
  DecodeLoop ahead(decoder_.picker(), passed);
  pass_over(held_, ahead);
  held_.clear();
  decoder_.go_on_from(ahead.picker());
  const std::int64_t frames = passed.skipped;
  if (!claim_) {
    counts_.skipped += frames;
    counts_.sleep.frames += frames;
    return;
  }
  counts_.undecoded += frames;
  if (frames > 0 && !claim_->is_granted() && !std::exchange(was_refused_, true)) {
    ++counts_.sleep.refusals;
    if (crowding_warning_.is_due()) {
      log::warning("{}: too many cameras are awake; it has only its keyframes until its turn",
                   row_.name);
    }
  }
}

}  // namespace saccade::video
