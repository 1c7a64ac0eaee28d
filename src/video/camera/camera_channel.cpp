#include "video/camera/camera_channel.h"

#include <utility>

#include "base/log.h"

namespace saccade::video {
namespace {

// While the decoding thread is held up, further losses of the connection add nothing.
constexpr std::size_t most_changes = 64;

}  // namespace

CameraChannel::CameraChannel(const ReaderOptions& options, std::shared_ptr<DecodeShare> share)
    : name_(options.name),
      keyframes_only_(options.camera.keyframes_only),
      ring_(std::move(share), counts_, options.camera.sleeps()),
      fed_(options.packets) {}

void CameraChannel::close() {
  const std::lock_guard lock(mutex_);
  if (!closed_.exchange(true)) {
    closed_at_ = std::chrono::steady_clock::now();
  }
  ring_.clear();
  fed_.end();
  has_work_.notify_all();
  has_room_.notify_all();
}

TimePoint CameraChannel::closed_at() const {
  const std::lock_guard lock(mutex_);
  return closed_at_;
}

CameraStatus CameraChannel::status() const {
  // Packets are counted as received under this lock, so the other counts never outrun that one.
  const std::lock_guard lock(mutex_);
  return {.received = counts_.received,
          .skipped = counts_.skipped,
          .undecoded = counts_.undecoded,
          .reconnects = reconnects_,
          .codec = stream_ ? avcodec_get_name(stream_->parameters->codec_id) : "",
          .frame_rate = stream_ ? stream_->video.frame_rate : 0,
          .fault = fault_,
          .damaged = counts_.damaged,
          .sleep = {counts_.sleep.asleep, counts_.sleep.frames, counts_.sleep.wakes,
                    counts_.sleep.refusals}};
}

void CameraChannel::put(CameraPacket packet) {
  std::unique_lock lock(mutex_);
  if (closed_) {
    return;
  }
  if (packet.stream) {
    begin_stream(packet.stream);
    fed_.publish(*packet.data,
                 packet.times.is_live ? std::optional(packet.times.clock) : std::nullopt);
  }
  counts_.received += packet.frames();
  if (keyframes_only_ && (packet.data->flags & AV_PKT_FLAG_KEY) == 0) {
    counts_.skipped += packet.frames();
  } else if (!packet.stream) {
    counts_.undecoded += packet.frames();
  } else {
    packet.sequence = next_sequence_++;
    ring_.push(std::move(packet));
  }
  if (ring_.is_due()) {
    lock.unlock();
    has_work_.notify_one();
  }
}

bool CameraChannel::has_room() const {
  const std::lock_guard lock(mutex_);
  return !ring_.has_enough();
}

void CameraChannel::wait_for_room() {
  std::unique_lock lock(mutex_);
  has_room_.wait(lock, [&] { return closed_ || !ring_.has_enough(); });
}

void CameraChannel::begin_stream(const std::shared_ptr<const CameraStream>& stream) {
  if (stream != stream_) {
    stream_ = stream;
    fed_.begin(stream->number, stream->video);
  }
}

void CameraChannel::put(CameraChange change) {
  const std::lock_guard lock(mutex_);
  if (!change.resumes) {
    fed_.end();
  }
  if (changes_.size() < most_changes || change.state != CameraState::reconnecting) {
    changes_.emplace_back(next_sequence_, std::move(change));
  }
  has_work_.notify_one();
}

void CameraChannel::pause_until(TimePoint time) {
  std::unique_lock lock(mutex_);
  has_room_.wait_until(lock, time, [&] { return is_closed(); });
}

std::variant<CameraPacket, CameraChange> CameraChannel::take(bool asleep) {
  std::unique_lock lock(mutex_);
  ring_.set_asleep(asleep);
  while (!closed_) {
    const TimePoint now = std::chrono::steady_clock::now();
    if (ring_.shed(now) && lag_warning_.is_due(now)) {
      lock.unlock();
      log::warning("{}: decoding cannot keep up; skipping to keyframes", name_);
      lock.lock();
      continue;
    }
    const CameraPacket* next = ring_.front();
    if (!changes_.empty() && (next == nullptr || next->sequence >= changes_.front().first)) {
      CameraChange change = std::move(changes_.front().second);
      changes_.pop_front();
      return change;
    }
    if (next != nullptr) {
      if (next->when_full == WhenFull::wait) {
        has_room_.notify_one();
      }
      return ring_.pop(now);
    }
    has_work_.wait(lock);
  }
  return CameraChange{};
}

bool CameraChannel::forgive_backlog() {
  const std::lock_guard lock(mutex_);
  return ring_.forgive_backlog(std::chrono::steady_clock::now());
}

void CameraChannel::keep_backlog() {
  const std::lock_guard lock(mutex_);
  ring_.keep_backlog(std::chrono::steady_clock::now());
}

void CameraChannel::set_fault(std::optional<CameraFault> fault) {
  const std::lock_guard lock(mutex_);
  fault_ = fault;
}

}  // namespace saccade::video
