#include "video/camera/live_camera.h"

#include <functional>
#include <set>
#include <thread>
#include <utility>

#include "base/log.h"
#include "video/camera/camera_decoder.h"
#include "video/camera/camera_receiver.h"
#include "video/sleep/sleeper.h"

namespace saccade::video {
namespace {

constexpr std::chrono::minutes time_between_repeats(1);

// The work of a camera's decoding thread, which makes every call to the listener.
class DecodingThread {
 public:
  DecodingThread(const ReaderOptions& options, const DecodeResources& resources,
                 CameraChannel& channel, CameraListener& listener, Recorder* recorder, bool logged)
      : name_(options.name),
        is_file_(!is_url(options.url)),
        logged_(logged),
        channel_(channel),
        listener_(listener),
        decoder_(options, resources, channel.counts(),
                 {.give = std::bind_front(&DecodingThread::give, this),
                  .stopping = [this] { return channel_.is_closed(); },
                  .started = std::bind_front(&DecodingThread::note_start, this),
                  .recorder = recorder}) {
    if (options.camera.sleeps()) {
      sleeper_.emplace(name_, resources, decoder_, channel.counts(),
                       Sleeper::Hooks{.is_quiet = [this] { return listener_.is_quiet(); },
                                      .offer = std::bind_front(&DecodingThread::offer, this),
                                      .give = std::bind_front(&DecodingThread::give, this),
                                      .stopping = [this] { return channel_.is_closed(); },
                                      .caught_up = [this] { channel_.keep_backlog(); },
                                      .recorder = recorder});
    }
  }

  void run() noexcept {
    CameraChange last;
    try {
      announce({.state = CameraState::connecting});
      last = decode_until_end();
    } catch (const std::exception& error) {
      last = {CameraState::failed, CameraFault::undecodable, redact(error.what())};
    }
    channel_.close();
    settle();
    try {
      announce(last);
    } catch (const std::exception& error) {
      log::error("{}: {}", name_, error.what());
    }
    decoder_.discard();
  }

 private:
  CameraChange decode_until_end() {
    while (true) {
      std::variant<CameraPacket, CameraChange> next =
          channel_.take(sleeper_ && sleeper_->is_asleep());
      if (auto* packet = std::get_if<CameraPacket>(&next)) {
        decode(std::move(*packet));
        continue;
      }
      const CameraChange& change = std::get<CameraChange>(next);
      if (change.state != CameraState::stopped && !change.resumes) {
        guarded([&] { sleeper_ ? sleeper_->flush() : decoder_.flush(); });
      }
      if (change.state == CameraState::done && !has_given_ && !channel_.is_closed()) {
        return {CameraState::failed, CameraFault::undecodable, "no frame can be decoded"};
      }
      if (change.state != CameraState::reconnecting) {
        return change;
      }
      announce_fault(change);
    }
  }

  void decode(CameraPacket packet) {
    stream_ = packet.stream->number;
    if (channel_.is_rejected(stream_)) {
      channel_.counts().undecoded += packet.frames();
    } else {
      guarded([&] {
        sleeper_ ? sleeper_->decode(std::move(packet)) : decoder_.decode(std::move(packet));
      });
    }
  }

  // A camera may come back with settings that can be decoded. A file will not.
  template <typename Step>
  void guarded(const Step& step) {
    try {
      step();
    } catch (const std::exception& error) {
      if (is_file_) {
        throw;
      }
      settle();
      decoder_.discard();
      channel_.reject(stream_);
      announce_fault({CameraState::reconnecting, CameraFault::undecodable, redact(error.what())});
    }
  }

  void settle() {
    decoder_.settle();
    if (sleeper_) {
      sleeper_->settle();
    }
  }

  // A camera that wakes wants its old frames, however long it has waited for a decoder.
  bool note_start() {
    if (sleeper_) {
      channel_.keep_backlog();
    }
    return sleeper_ || channel_.forgive_backlog();
  }

  void give(Frame frame, WhenFull when_full) {
    note_frame(frame);
    listener_.on_frame(std::move(frame), when_full);
  }

  bool offer(const Frame& keyframe) {
    note_frame(keyframe);
    return listener_.offer(keyframe);
  }

  void note_frame(const Frame& frame) {
    if (!running_) {
      size_ = fmt::format("{}x{}", frame.picture.display_width, frame.picture.display_height);
      faults_.clear();
      announce({.state = CameraState::running});
    }
    has_given_ = true;
  }

  // Once for each kind of fault, however long the camera is down. A kind that comes back is
  // announced again, but seldom, since a camera may alternate between two for weeks.
  void announce_fault(const CameraChange& change) {
    const TimePoint now = std::chrono::steady_clock::now();
    if (faults_.insert(*change.fault).second ||
        (change.fault != channel_.status().fault && now - announced_at_ > time_between_repeats)) {
      announced_at_ = now;
      announce(change);
    }
  }

  void announce(const CameraChange& change) {
    running_ = change.state == CameraState::running;
    channel_.set_fault(change.fault);
    if (logged_) {
      write_log(change);
    }
    listener_.on_change(change.state, change.cause);
  }

  void write_log(const CameraChange& change) const {
    if (change.state == CameraState::running) {
      log::info("{}: running, {} at {}", name_, channel_.status().codec, size_);
    } else if (change.state == CameraState::reconnecting) {
      log::warning("{}: reconnecting: {}", name_, change.cause);
    } else if (change.state == CameraState::connecting || change.state == CameraState::stopped) {
      log::debug("{}: {}", name_, change.state == CameraState::stopped ? "stopped" : "connecting");
    }
  }

  std::string name_;
  bool is_file_;
  bool logged_;
  CameraChannel& channel_;
  CameraListener& listener_;
  CameraDecoder decoder_;
  std::optional<Sleeper> sleeper_;
  std::set<CameraFault> faults_;  // Announced since the camera last ran.
  TimePoint announced_at_;
  std::string size_;
  int stream_ = -1;
  bool running_ = false;
  bool has_given_ = false;
};

class LiveCamera final : public Camera {
 public:
  LiveCamera(const ReaderOptions& options, const DecodeResources& resources,
             CameraListener& listener, Recorder* recorder, bool logged)
      : channel_(std::make_shared<CameraChannel>(options, resources.share)),
        decoding_work_(options, resources, *channel_, listener, recorder, logged) {
    decoding_ = std::thread([this] { decoding_work_.run(); });
    try {
      receiver_ = start_receiver(options, channel_);
    } catch (const std::exception& error) {
      channel_->put({CameraState::failed, CameraFault::unreachable,
                     std::string("cannot start a thread: ") + error.what()});
    }
  }

  ~LiveCamera() override {
    channel_->close();
    decoding_.join();
    receiver_.reset();
  }

  void stop() override { channel_->close(); }
  CameraStatus status() const override { return channel_->status(); }

 private:
  std::shared_ptr<CameraChannel> channel_;
  DecodingThread decoding_work_;
  std::thread decoding_;
  std::unique_ptr<CameraReceiver> receiver_;
};

}  // namespace

std::unique_ptr<Camera> start_camera(const ReaderOptions& options, const DecodeResources& resources,
                                     CameraListener& listener, Recorder* recorder, bool logged) {
  return std::make_unique<LiveCamera>(options, resources, listener, recorder, logged);
}

}  // namespace saccade::video
