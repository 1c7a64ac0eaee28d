#include "video/camera/reception.h"

#include <algorithm>
#include <random>
#include <utility>

#include "base/log.h"
#include "video/network/stream_url.h"
#include "video/packets/nal_units.h"

namespace saccade::video {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int most_timeout_factor = 8;

// In seconds. Cameras lock an account after about five failed logins in a row.
constexpr double least_login_wait = 180;
constexpr double most_login_wait = 3600;

}  // namespace

Reception::Reception(const ReaderOptions& options, CameraChannel& channel)
    : name_(options.name),
      url_(options.url),
      options_(options.camera),
      channel_(channel),
      backoff_(options_.reconnect_min, options_.reconnect_max, std::random_device()()),
      login_backoff_(least_login_wait, most_login_wait, std::random_device()()) {
  // A file's source became this camera. Should it be a recording after all, no frame may be
  // dropped.
  if (options.answer) {
    options_.realtime = false;
  }
}

void Reception::begin(Delivery delivery) {
  if (delivery != Delivery::recording) {
    is_live_ = true;
    taken_ = 0;
  } else if (is_live_) {
    // What is left of it has been seen already.
    throw CameraError(CameraFault::no_video, "the live stream has ended");
  }
  seen_ = 0;
  opened_at_ = Clock::now();
  if (taken_ == 0) {
    restart();
  }
}

void Reception::restart() {
  labeller_.restart(is_live_);
  stream_.reset();
}

void Reception::go_live() {
  is_live_ = true;
  taken_ = 0;
  labeller_.go_live();
}

std::optional<CameraPacket> Reception::take(AVPacket& data, const VideoStream& stated) {
  if (is_interrupted()) {
    throw CameraError(CameraFault::unreachable, "interrupted");
  }
  if (!is_live_ && was_taken_before(data)) {
    return std::nullopt;
  }
  if (is_live_) {
    stream_ ? check_for_drought() : check_wait_for_keyframe(Clock::now() - opened_at_);
  }
  std::optional<CameraPacket> packet = labeller_.label(data, stated);
  if (packet) {
    prepare(*packet);
  }
  return packet;
}

// A recording whose connection broke goes on where it was. One that starts otherwise is new video.
bool Reception::was_taken_before(const AVPacket& data) {
  if (seen_ == 0) {
    const std::size_t digest = std::hash<std::string_view>()(bytes_of(data));
    if (std::exchange(first_digest_, digest) != digest && taken_ > 0) {
      taken_ = 0;
      after_gap_ = true;
      restart();
    }
  }
  if (++seen_ <= taken_) {
    return true;
  }
  taken_ = seen_;
  return false;
}

void Reception::prepare(CameraPacket& packet) {
  stream_ = packet.stream;
  if (!is_live_ && !options_.realtime.value_or(options_.loop)) {
    packet.when_full = WhenFull::wait;
  }
  if (stream_) {
    packet.after_gap = std::exchange(after_gap_, false);
    last_video_ = packet.times.arrived_at;
    first_video_ = first_video_.value_or(last_video_);
    mark_ = packet.is_keyframe() ? mark() : mark_;
  }
  if (packet.is_damaged() && loss_warning_.is_due()) {
    log::warning("{}: packets were lost or damaged; going on from the next keyframe{}", name_,
                 options_.transport == Transport::udp ? " (transport: tcp loses fewer)" : "");
  }
}

bool Reception::end() {
  taken_ = 0;
  if (!stream_) {
    throw CameraError(CameraFault::undecodable, "the video has no keyframe to start from");
  }
  if (!options_.loop) {
    channel_.put({.state = CameraState::done});
  }
  return options_.loop;
}

// Some cameras go a minute between keyframes, so each attempt waits longer.
void Reception::check_wait_for_keyframe(Seconds waited) {
  const double limit = options_.probe_timeout * timeout_factor_;
  if (waited.count() > limit) {
    timeout_factor_ = std::min(timeout_factor_ * 2, most_timeout_factor);
    throw CameraError(CameraFault::undecodable,
                      fmt::format("video arrives, but no whole keyframe has within {} s; raise "
                                  "probe_timeout, or shorten the camera's keyframe interval",
                                  limit));
  }
}

// Some streams have a keyframe only at their start, so after a loss only a new connection helps.
void Reception::check_for_drought() {
  const Seconds limit(options_.probe_timeout * most_timeout_factor);
  if (last_video_ - mark_.time <= limit) {
    return;
  }
  const Mark before = std::exchange(mark_, mark());
  if ((mark_.undecoded - before.undecoded) * 10 > (mark_.received - before.received) * 9) {
    throw CameraError(CameraFault::undecodable,
                      fmt::format("no whole keyframe has arrived for {} s", limit.count()));
  }
}

Reception::Mark Reception::mark() const {
  return {last_video_, channel_.counts().received, channel_.counts().undecoded};
}

std::optional<Seconds> Reception::recover(const CameraError& error) {
  if (!is_url(url_) || error.fault() == CameraFault::bad_url) {
    channel_.put({CameraState::failed, error.fault(), error.what()});
    return std::nullopt;
  }
  if (is_rejected()) {
    taken_ = 0;  // The decoding thread has said why.
  } else {
    channel_.put({CameraState::reconnecting, error.fault(), error.what(), taken_ > 0});
  }
  if (taken_ == 0) {
    stream_.reset();
  }
  after_gap_ = taken_ == 0;
  return wait_after(error, last_video_ - std::exchange(first_video_, {}).value_or(last_video_));
}

Seconds Reception::wait_after(const CameraError& error, Seconds healthy) {
  if (healthy > Seconds::zero()) {
    login_backoff_.reset();
  }
  const Seconds usual = backoff_.after(healthy);
  const bool login_failed = error.fault() == CameraFault::unauthorized &&
                            parse_stream_url(url_, options_).has_credentials;
  return login_failed ? std::max(usual, login_backoff_.after({})) : usual;
}

}  // namespace saccade::video
