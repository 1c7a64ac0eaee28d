#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <variant>

#include "video/camera/camera.h"
#include "video/camera/camera_timing.h"
#include "video/packets/fed_stream.h"
#include "video/packets/packet_ring.h"

namespace saccade::video {

struct CameraChange {
  CameraState state = CameraState::stopped;
  std::optional<CameraFault> fault;
  std::string cause;
  bool resumes = false;  // The next packet will follow the last, as if nothing had happened.
};

// All that a camera's receiver and its decoding thread share. Once it is closed, the receiver
// changes nothing that can be seen from outside, so nobody need wait for it.
class CameraChannel {
 public:
  CameraChannel(const ReaderOptions& options, std::shared_ptr<DecodeShare> share);

  void close();
  bool is_closed() const { return closed_; }
  TimePoint closed_at() const;
  CameraStatus status() const;
  FrameCounts& counts() { return counts_; }

  // For the receiver, which holds back packets that can wait while the decoder has enough.
  void put(CameraPacket packet);
  void put(CameraChange change);
  bool has_room() const;
  void wait_for_room();
  void count_reconnect() { reconnects_ += closed_ ? 0 : 1; }
  void pause_until(TimePoint time);
  bool is_rejected(int stream) const { return stream == rejected_stream_; }

  // For the decoding thread. It gets `stopped` once the channel is closed.
  std::variant<CameraPacket, CameraChange> take(bool asleep = false);
  bool forgive_backlog();
  void keep_backlog();
  void reject(int stream) { rejected_stream_ = stream; }
  void set_fault(std::optional<CameraFault> fault);

 private:
  void begin_stream(const std::shared_ptr<const CameraStream>& stream);

  std::string name_;
  bool keyframes_only_;
  FrameCounts counts_;
  std::atomic<std::int64_t> reconnects_ = 0;
  std::atomic<int> rejected_stream_ = -1;
  std::atomic<bool> closed_ = false;

  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_room_;
  PacketRing ring_;
  std::deque<std::pair<std::int64_t, CameraChange>> changes_;  // With the next packet's sequence.
  std::int64_t next_sequence_ = 0;
  TimePoint closed_at_;
  std::shared_ptr<const CameraStream> stream_;
  std::optional<CameraFault> fault_;
  FedStream fed_;
  Hourly lag_warning_;
};

}  // namespace saccade::video
