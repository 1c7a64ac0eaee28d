#include "video/network/http_input.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>
#include <utility>

#include "base/log.h"
#include "video/camera/camera_timing.h"
#include "video/network/network_faults.h"

namespace saccade::video {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double usual_polls_a_second = 1;
constexpr AVRational microseconds{1, 1'000'000};
constexpr std::chrono::milliseconds longest_sleep(50);

// A camera that has only an address for its present picture. The requests keep to fixed slots, as
// `fps` does, so that no picture is fetched only to be skipped.
class SnapshotInput final : public CameraInput {
 public:
  SnapshotInput(ReaderOptions options, std::shared_ptr<HttpBody> body,
                std::unique_ptr<CameraInput> first)
      : options_(std::move(options)),
        rate_(options_.fps > 0 ? options_.fps : usual_polls_a_second),
        body_(std::move(body)),
        picture_(std::move(first)) {}

  AVPacket* read() override {
    if (slot_ < 0) {
      slot_ = 0;
      return take_picture();
    }
    for (std::optional<TimePoint> failing_since;;) {
      wait_for_next_slot();
      const TimePoint asked_at = Clock::now();
      try {
        request();
        return take_picture();
      } catch (const Error& error) {
        const auto* fault = dynamic_cast<const CameraError*>(&error);
        picture_.reset();
        body_.reset();
        failing_since = failing_since.value_or(asked_at);
        if ((fault != nullptr && fault->fault() == CameraFault::unauthorized) ||
            options_.interrupted() ||
            Clock::now() - *failing_since >= Seconds(options_.camera.stall_timeout)) {
          throw;
        }
        log::debug("{}: a snapshot was missed: {}", options_.name, error.what());
      }
    }
  }

  const VideoStream& stream() const override { return stream_; }
  Delivery delivery() const override { return Delivery::live; }

 private:
  void wait_for_next_slot() {
    slot_ = std::max(slot_ + 1, std::floor(Seconds(Clock::now() - started_at_).count() * rate_));
    const TimePoint due = later(started_at_, Seconds(slot_ / rate_));
    while (Clock::now() < due && !options_.interrupted()) {
      std::this_thread::sleep_until(std::min(due, Clock::now() + longest_sleep));
    }
  }

  void request() {
    picture_.reset();
    if (body_) {
      body_->renew();
    } else {
      body_ = std::make_shared<HttpBody>(options_.url, options_.camera, options_.interrupted);
    }
    if (examine(body_, options_).kind == HttpAnswer::Kind::recording) {
      picture_ = open_file_input(options_, body_);
    }
    if (!picture_ || !picture_->stream().is_picture_file) {
      throw CameraError(CameraFault::no_video, "the server no longer answers with a picture");
    }
  }

  AVPacket* take_picture() {
    AVPacket* picture = picture_->read();
    if (picture == nullptr) {
      throw not_video();
    }
    av_packet_unref(packet_.get());
    av_packet_move_ref(packet_.get(), picture);
    // Only its end shows whether it was cut short.
    while (picture_->read() != nullptr) {
    }
    stream_ = picture_->stream();
    stream_.time_base = microseconds;
    stream_.frame_rate = rate_;
    packet_->pts = packet_->dts = std::llround(slot_ / rate_ / av_q2d(microseconds));
    packet_->duration = 0;
    return packet_.get();
  }

  ReaderOptions options_;
  double rate_;
  std::shared_ptr<HttpBody> body_;  // Kept between requests, for its connection and its login.
  std::unique_ptr<CameraInput> picture_;
  VideoStream stream_;
  AvPacket packet_ = make_packet();
  TimePoint started_at_ = Clock::now();
  double slot_ = -1;
};

}  // namespace

std::unique_ptr<CameraInput> HttpConnector::open(const ReaderOptions& options) {
  HttpAnswer answer = options.answer ? std::exchange(*options.answer, {}) : HttpAnswer{};
  if (answer.body) {
    answer.body->access().set_interrupted(options.interrupted);
  } else {
    answer = ask_http(options, history_);
  }
  history_ = answer.history;
  if (answer.kind != HttpAnswer::Kind::recording) {
    return open_network_input(options, std::move(answer));
  }
  std::unique_ptr<CameraInput> input = open_file_input(options, answer.body);
  if (options.camera.loop && input->stream().is_picture_file) {
    return std::make_unique<SnapshotInput>(options, std::move(answer.body), std::move(input));
  }
  return input;
}

}  // namespace saccade::video
