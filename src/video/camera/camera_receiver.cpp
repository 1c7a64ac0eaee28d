#include "video/camera/camera_receiver.h"

#include <future>
#include <thread>
#include <utility>

#include "video/camera/reception.h"
#include "video/network/stream_url.h"
#include "video/rtsp/rtsp_receiver.h"

namespace saccade::video {
namespace {

using Clock = std::chrono::steady_clock;

// A little faster than life, to stay at the newest segment.
constexpr double segment_speed = 1.05;

// libav asks whether to stop every 100 ms, except while it looks up a name.
constexpr std::chrono::milliseconds longest_wait_for_thread(400);

// The work of a thread that waits for a CameraInput's packets.
class ReceiveLoop {
 public:
  ReceiveLoop(ReaderOptions options, CameraChannel& channel)
      : options_(std::move(options)), channel_(channel), reception_(options_, channel) {
    options_.packets.reset();
    options_.interrupted = [this] { return reception_.is_interrupted(); };
  }

  void run() {
    for (bool again = true; again && !channel_.is_closed();) {
      try {
        again = read_to_end();
      } catch (const CameraError& error) {
        again = recover(error);
      } catch (const std::exception& error) {
        if (dynamic_cast<const DamagedFile*>(&error) != nullptr) {
          channel_.counts().damaged = true;
        }
        again = recover({CameraFault::undecodable, redact(error.what())});
      }
    }
  }

 private:
  bool recover(const CameraError& error) {
    const std::optional<Seconds> wait = reception_.recover(error);
    if (wait) {
      channel_.pause_until(later(Clock::now(), *wait));
      channel_.count_reconnect();
    }
    return wait.has_value();
  }

  bool read_to_end() {
    const bool is_file = !is_url(options_.url) || is_recording_url(options_.url);
    const std::unique_ptr<CameraInput> input =
        is_file ? open_file_input(options_) : open_network_input(options_);
    reception_.begin(input->delivery());
    while (AVPacket* data = input->read()) {
      if (input->met_damage()) {
        channel_.counts().damaged = true;
      }
      if (std::optional<CameraPacket> packet = reception_.take(*data, input->stream())) {
        pass_on(std::move(*packet), input->delivery());
      }
    }
    return reception_.end();
  }

  void pass_on(CameraPacket packet, Delivery delivery) {
    if (packet.when_full == WhenFull::wait) {
      channel_.wait_for_room();
    } else if (delivery != Delivery::live && packet.stream && packet.frames() > 0) {
      pace(packet, delivery == Delivery::segments ? segment_speed : 1);
    }
    channel_.put(std::move(packet));
  }

  void pace(CameraPacket& packet, double speed) {
    const std::optional<double> time = seconds_of(packet.data->dts, packet.stream->video.time_base);
    channel_.pause_until(pacer_.due(time, reception_.duration(), speed, Clock::now()));
    packet.times.arrived_at = Clock::now();
    packet.times.time = std::chrono::system_clock::now();
  }

  ReaderOptions options_;
  CameraChannel& channel_;
  Reception reception_;
  Pacer pacer_;
};

void receive(const ReaderOptions& options, CameraChannel& channel) noexcept {
  try {
    ReceiveLoop(options, channel).run();
  } catch (...) {
    channel.close();  // Out of memory, with none left to say so.
  }
}

class ThreadReceiver final : public CameraReceiver {
 public:
  ThreadReceiver(const ReaderOptions& options, std::shared_ptr<CameraChannel> channel)
      : channel_(std::move(channel)) {
    std::packaged_task<void()> work([options, kept = channel_] { receive(options, *kept); });
    ended_ = work.get_future();
    thread_ = std::thread(std::move(work));
  }

  ~ThreadReceiver() override {
    const TimePoint deadline = channel_->closed_at() + longest_wait_for_thread;
    ended_.wait_until(deadline) == std::future_status::ready ? thread_.join() : thread_.detach();
  }

 private:
  std::shared_ptr<CameraChannel> channel_;
  std::future<void> ended_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<CameraReceiver> start_receiver(const ReaderOptions& options,
                                               std::shared_ptr<CameraChannel> channel) {
  if (is_rtsp_url(options.url)) {
    return start_rtsp_receiver(options, std::move(channel));
  }
  return std::make_unique<ThreadReceiver>(options, std::move(channel));
}

}  // namespace saccade::video
