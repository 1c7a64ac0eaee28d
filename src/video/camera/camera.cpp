#include "video/camera/camera.h"

#include <fmt/core.h>

#include <condition_variable>
#include <mutex>

#include "video/camera/camera_timing.h"
#include "video/camera/live_camera.h"
#include "video/network/stream_url.h"

namespace saccade::video {
namespace {

constexpr double decoder_start_seconds = 5;

// Keeps the first frame's facts, or else the first fault's cause.
class ProbeListener final : public CameraListener {
 public:
  void on_frame(Frame frame, WhenFull /*when_full*/) override {
    conclude({.width = frame.picture.display_width,
              .height = frame.picture.display_height,
              .decoder = frame.buffer->memory == Memory::device ? "NVDEC" : "the CPU"});
  }

  void on_change(CameraState state, const std::string& cause) override {
    if (state == CameraState::reconnecting || state == CameraState::failed) {
      conclude({.cause = cause});
    }
  }

  std::optional<CameraProbe> wait(Seconds longest) {
    std::unique_lock lock(mutex_);
    concluded_.wait_for(lock, longest, [&] { return probe_.has_value(); });
    return probe_;
  }

 private:
  void conclude(CameraProbe probe) {
    const std::lock_guard lock(mutex_);
    if (!probe_) {
      probe_ = std::move(probe);
      concluded_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable concluded_;
  std::optional<CameraProbe> probe_;
};

CameraProbe late_probe(const CameraStatus& status, Seconds waited) {
  if (status.received == 0) {
    return {CameraFault::unreachable,
            fmt::format("no answer within {} s; check the host's name", waited.count())};
  }
  return {CameraFault::undecodable,
          fmt::format("video arrives, but no frame could be decoded within {} s", waited.count())};
}

}  // namespace

bool is_camera(const std::string& url, const CameraOptions& options) {
  return (is_url(url) && !is_recording_url(url)) || options.loop ||
         options.realtime.value_or(false);
}

std::unique_ptr<Camera> open_camera(const ReaderOptions& options, const DecodeResources& resources,
                                    CameraListener& listener, Recorder* recorder) {
  return start_camera(options, resources, listener, recorder, true);
}

CameraProbe probe_camera(const ReaderOptions& options, const DecodeResources& resources) {
  ReaderOptions once{
      .name = options.name, .url = options.url, .camera = options.camera, .answer = options.answer};
  once.camera.sleep = false;
  once.camera.loop = false;
  once.camera.realtime = false;
  const Seconds longest(once.camera.open_timeout + once.camera.probe_timeout +
                        once.camera.stall_timeout + decoder_start_seconds);
  once.camera.reconnect_min = once.camera.reconnect_max = 2 * longest.count();
  ProbeListener listener;
  const std::unique_ptr<Camera> camera = start_camera(once, resources, listener, nullptr, false);
  const std::optional<CameraProbe> found = listener.wait(longest);
  const CameraStatus status = camera->status();
  CameraProbe probe = found.value_or(late_probe(status, longest));
  if (found && found->decoder.empty()) {
    probe.fault = status.fault.value_or(CameraFault::undecodable);
  }
  probe.codec = status.codec;
  probe.frame_rate = status.frame_rate;
  return probe;
}

}  // namespace saccade::video
