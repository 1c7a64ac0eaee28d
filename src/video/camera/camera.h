#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/timing/recorder.h"
#include "result/when_full.h"
#include "video/file/reader.h"

namespace saccade::video {

enum class CameraState { connecting, running, reconnecting, done, failed, stopped };

enum class CameraFault { bad_url, unreachable, unauthorized, not_found, no_video, undecodable };

// Called on the camera's own threads, one call at a time, in the order that things happened.
class CameraListener {
 public:
  virtual ~CameraListener() = default;

  // A frame that may wait is from a recording, or from the backlog of a decoder that was slow
  // to start, and nothing is lost while this call blocks.
  virtual void on_frame(Frame frame, WhenFull when_full) = 0;

  // The first is `connecting`. `running` comes just before a connection's first frame. The last is
  // `done`, `failed` or `stopped`: it comes once, without waiting for the decoder to be destroyed,
  // and the counts are final by then. The cause holds no secret. `reconnecting` comes again when
  // the fault is of another kind. The camera logs every change but `done` and `failed`.
  virtual void on_change(CameraState state, const std::string& cause) = 0;

  // With `sleep`: whether the latest frames have shown nothing, or only what is stationary.
  virtual bool is_quiet() { return false; }

  // With `sleep`: a keyframe, of which the frames before have not been given. Waits to learn
  // whether it shows nothing new, and then takes it as any frame. If not, it leaves no trace.
  virtual bool offer(const Frame& /*keyframe*/) { return false; }
};

// Each frame received is in time given to the listener, skipped or undecoded.
struct CameraStatus {
  std::int64_t received = 0;
  std::int64_t skipped = 0;    // On purpose, by `fps`, `keyframes_only` or `sleep`.
  std::int64_t undecoded = 0;  // Before a keyframe, damaged, or left because the decoder lagged.
  std::int64_t reconnects = 0;
  std::string codec;                 // Empty before the first connection.
  double frame_rate = 0;             // As the stream states it, or 0.
  std::optional<CameraFault> fault;  // Behind the latest change, if any.
  bool damaged = false;              // Some of its data could not be decoded.
  SleepStatus sleep;
};

// Reads and decodes a live source on threads of its own, and connects again whenever it is lost.
class Camera {
 public:
  // Stops, and waits for the threads.
  virtual ~Camera() = default;

  // Returns at once. Both are safe on any thread, and within a call to the listener.
  virtual void stop() = 0;
  virtual CameraStatus status() const = 0;
};

// Returns at once; every fault goes to the listener. `options.interrupted` is not used. The
// listener must outlive the camera, as must the recorder, which gets the decoding and may be null.
std::unique_ptr<Camera> open_camera(const ReaderOptions& options, const DecodeResources& resources,
                                    CameraListener& listener, Recorder* recorder);

struct CameraProbe {
  std::optional<CameraFault> fault;
  std::string cause;  // With what to do about it, and no secret.
  std::string codec;
  int width = 0;
  int height = 0;
  double frame_rate = 0;
  std::string decoder;  // "NVDEC", or "the CPU".
};

// Connects once and decodes one frame, within the camera's deadlines.
CameraProbe probe_camera(const ReaderOptions& options, const DecodeResources& resources);

}  // namespace saccade::video
