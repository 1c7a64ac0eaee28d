#include "video/camera/camera_receiver.h"

#include <algorithm>
#include <random>
#include <utility>

#include "base/log.h"
#include "video/camera/camera_error.h"
#include "video/camera/camera_input.h"
#include "video/network/stream_url.h"
#include "video/packets/packet_labeller.h"

namespace saccade::video {
namespace {

using Clock = std::chrono::steady_clock;

// A little faster than life, to stay at the newest segment.
constexpr double segment_speed = 1.05;

constexpr int most_timeout_factor = 8;

// In seconds. Cameras lock an account after about five failed logins in a row.
constexpr double least_login_wait = 180;
constexpr double most_login_wait = 3600;

class Receiver {
 public:
  Receiver(ReaderOptions options, CameraChannel& channel)
      : options_(std::move(options)),
        channel_(channel),
        backoff_(camera().reconnect_min, camera().reconnect_max, std::random_device()()),
        login_backoff_(least_login_wait, most_login_wait, std::random_device()()) {
    options_.packets.reset();
    options_.interrupted = [this] { return channel_.is_closed() || is_rejected(); };
  }

  void run() {
    while (!channel_.is_closed()) {
      try {
        read_to_end();
        if (!camera().loop) {
          channel_.put({.state = CameraState::done});
          return;
        }
      } catch (const CameraError& error) {
        if (!recover(error)) {
          return;
        }
      } catch (const std::exception& error) {
        if (dynamic_cast<const DamagedFile*>(&error) != nullptr) {
          channel_.counts().damaged = true;
        }
        if (!recover({CameraFault::undecodable, redact(error.what())})) {
          return;
        }
      }
    }
  }

 private:
  struct Mark {
    TimePoint time;
    std::int64_t received = 0;
    std::int64_t undecoded = 0;
  };

  const CameraOptions& camera() const { return options_.camera; }
  bool is_rejected() const { return stream_ && channel_.is_rejected(stream_->number); }

  // Returns false when there is no point in trying again.
  bool recover(const CameraError& error) {
    if (!is_url(options_.url) || error.fault() == CameraFault::bad_url) {
      channel_.put({CameraState::failed, error.fault(), error.what()});
      return false;
    }
    if (is_rejected()) {
      taken_ = 0;  // The decoding thread has said why.
    } else {
      channel_.put({CameraState::reconnecting, error.fault(), error.what(), taken_ > 0});
    }
    if (taken_ == 0) {
      stream_.reset();
    }
    const Seconds healthy = last_video_ - std::exchange(first_video_, {}).value_or(last_video_);
    channel_.pause_until(later(Clock::now(), wait_after(error, healthy)));
    if (!channel_.is_closed()) {
      channel_.count_reconnect();
    }
    after_gap_ = taken_ == 0;
    return true;
  }

  Seconds wait_after(const CameraError& error, Seconds healthy) {
    if (healthy > Seconds::zero()) {
      login_backoff_.reset();
    }
    const Seconds usual = backoff_.after(healthy);
    const bool login_failed = error.fault() == CameraFault::unauthorized &&
                              parse_stream_url(options_.url, camera()).has_credentials;
    return login_failed ? std::max(usual, login_backoff_.after({})) : usual;
  }

  std::unique_ptr<CameraInput> open() {
    const bool is_file = !is_url(options_.url) || is_recording_url(options_.url);
    std::unique_ptr<CameraInput> input =
        is_file ? open_file_input(options_) : open_network_input(options_);
    if (input->delivery() != Delivery::recording) {
      was_live_ = true;
      taken_ = 0;
    } else if (was_live_) {
      // What is left of it has been seen already.
      throw CameraError(CameraFault::no_video, "the live stream has ended");
    }
    return input;
  }

  void read_to_end() {
    const std::unique_ptr<CameraInput> input = open();
    const bool recording = input->delivery() == Delivery::recording;
    // A recording whose connection broke goes on where it was.
    for (std::int64_t seen = 0; seen < taken_ && input->read() != nullptr;) {
      ++seen;
    }
    if (taken_ == 0) {
      labeller_.restart(!recording);
      stream_.reset();
    }
    const TimePoint opened_at = Clock::now();
    while (AVPacket* data = input->read()) {
      if (options_.interrupted()) {
        throw Error("interrupted");
      }
      taken_ += recording ? 1 : 0;
      if (input->met_damage()) {
        channel_.counts().damaged = true;
      }
      if (std::optional<CameraPacket> packet = labeller_.label(*data, input->stream())) {
        pass_on(std::move(*packet), input->delivery());
      }
      if (!recording) {
        stream_ ? check_for_drought() : check_wait_for_keyframe(Clock::now() - opened_at);
      }
    }
    taken_ = 0;
    if (!stream_) {
      throw CameraError(CameraFault::undecodable, "the video has no keyframe to start from");
    }
  }

  // Some cameras go a minute between keyframes, so each attempt waits longer.
  void check_wait_for_keyframe(Seconds waited) {
    const double limit = camera().probe_timeout * timeout_factor_;
    if (waited.count() > limit) {
      timeout_factor_ = std::min(timeout_factor_ * 2, most_timeout_factor);
      throw CameraError(CameraFault::undecodable,
                        fmt::format("video arrives, but no whole keyframe has within {} s; raise "
                                    "probe_timeout, or shorten the camera's keyframe interval",
                                    limit));
    }
  }

  // Some streams have a keyframe only at their start, so after a loss only a new connection helps.
  void check_for_drought() {
    const Seconds limit(camera().probe_timeout * most_timeout_factor);
    if (last_video_ - mark_.time <= limit) {
      return;
    }
    const Mark before = std::exchange(mark_, mark());
    if ((mark_.undecoded - before.undecoded) * 10 > (mark_.received - before.received) * 9) {
      throw CameraError(CameraFault::undecodable,
                        fmt::format("no whole keyframe has arrived for {} s", limit.count()));
    }
  }

  Mark mark() const {
    return {last_video_, channel_.counts().received, channel_.counts().undecoded};
  }

  void pass_on(CameraPacket packet, Delivery delivery) {
    stream_ = packet.stream;
    if (delivery == Delivery::recording && !camera().realtime.value_or(camera().loop)) {
      packet.when_full = WhenFull::wait;
    }
    if (stream_) {
      packet.after_gap = std::exchange(after_gap_, false);
      if (delivery != Delivery::live && packet.when_full == WhenFull::drop && packet.frames() > 0) {
        pace(packet, delivery == Delivery::segments ? segment_speed : 1);
      }
      last_video_ = packet.times.arrived_at;
      first_video_ = first_video_.value_or(last_video_);
      mark_ = packet.is_keyframe() ? mark() : mark_;
    }
    if (packet.is_damaged() && loss_warning_.is_due()) {
      log::warning("{}: packets were lost or damaged; going on from the next keyframe{}",
                   options_.name,
                   camera().transport == Transport::udp ? " (transport: tcp loses fewer)" : "");
    }
    channel_.put(std::move(packet));
  }

  void pace(CameraPacket& packet, double speed) {
    std::optional<double> time;
    if (packet.data->dts != AV_NOPTS_VALUE) {
      time = static_cast<double>(packet.data->dts) * av_q2d(stream_->video.time_base);
    }
    channel_.pause_until(pacer_.due(time, labeller_.duration(), speed, Clock::now()));
    packet.times.arrived_at = Clock::now();
    packet.times.time = std::chrono::system_clock::now();
  }

  ReaderOptions options_;
  CameraChannel& channel_;
  Backoff backoff_;
  Backoff login_backoff_;
  PacketLabeller labeller_;
  Pacer pacer_;
  Hourly loss_warning_;
  std::shared_ptr<const CameraStream> stream_;  // Null before a connection's first keyframe.
  std::optional<TimePoint> first_video_;        // Since the last fault.
  TimePoint last_video_;
  Mark mark_;               // At the last whole keyframe, or the last check since.
  std::int64_t taken_ = 0;  // Packets from this pass through a recording.
  int timeout_factor_ = 1;
  bool after_gap_ = false;
  bool was_live_ = false;
};

}  // namespace

void receive_camera(ReaderOptions options, CameraChannel& channel) noexcept {
  try {
    Receiver(std::move(options), channel).run();
  } catch (...) {
    channel.close();  // Out of memory, with none left to say so.
  }
}

}  // namespace saccade::video
