#include "pipeline/sources/source_run.h"

#include <algorithm>
#include <utility>

#include "pipeline/sources/recording.h"

namespace saccade::pipeline {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr std::chrono::seconds mark_interval(3);

track::TrackerOptions tracker_for(const SourceOptions& source, track::TrackerOptions tracker) {
  if (is_still_picture(source)) {
    tracker.enabled = false;
  }
  return tracker;
}

}  // namespace

void LatencyHistogram::add(double seconds) {
  ++counts[std::ranges::lower_bound(bounds, seconds) - bounds.begin()];
  sum += seconds;
}

SourceRun::SourceRun(std::size_t id, std::shared_ptr<const SourceOptions> options,
                     const track::TrackerOptions& tracker, int device_index)
    : id_(id),
      options_(std::move(options)),
      tracker_(tracker_for(*options_, tracker)),
      is_camera_(video::is_camera(options_->url, options_->camera)),
      device_index_(device_index) {
  status_.is_camera = is_camera_;
  status_.device_index = device_index;
  set_state(is_camera_ ? result::SourceState::connecting : result::SourceState::running, "");
  edit(options_);
}

std::shared_ptr<const SourceModel> SourceRun::model() const {
  const std::lock_guard lock(mutex_);
  return model_;
}

std::shared_ptr<const SourceOptions> SourceRun::latest_options() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

void SourceRun::edit(std::shared_ptr<const SourceOptions> options) {
  const std::lock_guard lock(mutex_);
  latest_ = std::move(options);
  const SourceModel& keys = latest_->model;
  model_ = keys == SourceModel{} ? nullptr : std::make_shared<const SourceModel>(keys);
}

void SourceRun::halt(const Halt& reason) {
  const std::lock_guard lock(mutex_);
  if (!halt_) {
    halt_ = reason;
    halted_ = true;
  }
}

std::optional<Halt> SourceRun::halt_reason() const {
  const std::lock_guard lock(mutex_);
  return halt_;
}

void SourceRun::set_state(result::SourceState state, std::string cause) {
  const std::lock_guard lock(mutex_);
  status_.state = state;
  status_.cause = std::move(cause);
  status_.since = std::chrono::system_clock::now();
  earlier_ = later_ = {Clock::now(), status_.frames.analysed};
}

void SourceRun::set_rule_counts(std::vector<result::RuleCounts> counts) {
  const std::lock_guard lock(mutex_);
  status_.rules = std::move(counts);
}

void SourceRun::count_analysed(const Frame& frame, bool still) {
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(mutex_);
  ++status_.frames.analysed;
  status_.frames.still += still ? 1 : 0;
  const bool has_arrived = frame.arrived_at != Clock::time_point();
  status_.latency.add(Seconds(now - (has_arrived ? frame.arrived_at : frame.decoded_at)).count());
  status_.width = frame.picture.display_width;
  status_.height = frame.picture.display_height;
  if (now - later_.time >= mark_interval) {
    earlier_ = std::exchange(later_, {now, status_.frames.analysed});
  }
}

void SourceRun::count_dropped() {
  const std::lock_guard lock(mutex_);
  ++status_.frames.dropped;
}

void SourceRun::count_surplus() {
  const std::lock_guard lock(mutex_);
  ++status_.frames.skipped;
}

void SourceRun::count_decoded(bool on_nvdec) {
  const std::lock_guard lock(mutex_);
  ++decoded_;
  status_.on_nvdec = on_nvdec;
}

void SourceRun::update(const video::CameraStatus& reader) {
  const std::lock_guard lock(mutex_);
  // Two threads may have asked the camera, and come here in the other order.
  if (reader.received >= reader_.received && reader.skipped >= reader_.skipped &&
      reader.undecoded >= reader_.undecoded) {
    if (status_.state == result::SourceState::running) {
      lagged_ += reader.undecoded - reader_.undecoded;
    }
    reader_ = reader;
  }
}

result::FrameCounts SourceRun::counts_locked() const {
  result::FrameCounts counts = status_.frames;
  counts.received = std::max(reader_.received, decoded_ + reader_.skipped + reader_.undecoded);
  counts.skipped += reader_.skipped;
  counts.undecoded = reader_.undecoded;
  return counts;
}

result::SourceState SourceRun::state() const {
  const std::lock_guard lock(mutex_);
  return status_.state;
}

result::FrameCounts SourceRun::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_locked();
}

std::int64_t SourceRun::lagged() const {
  const std::lock_guard lock(mutex_);
  return lagged_;
}

SourceStatus SourceRun::status() const {
  std::unique_lock lock(mutex_);
  SourceStatus status = status_;
  status.frames = counts_locked();
  status.reconnects = reader_.reconnects;
  status.sleep = reader_.sleep;
  status.sleep.asleep = status.sleep.asleep && status.state == result::SourceState::running;
  status.codec = reader_.codec;
  if (status.state == result::SourceState::running) {
    const double seconds = std::max(Seconds(Clock::now() - earlier_.time).count(), 0.5);
    status.fps = static_cast<double>(status.frames.analysed - earlier_.analysed) / seconds;
  }
  const std::shared_ptr<const SourceOptions> latest = latest_;
  lock.unlock();
  status.options = *latest;
  status.is_private = privacy_->conceals_anything();
  status.privacy = privacy_;
  return status;
}

double SourceRun::load() const {
  constexpr double usual_rate = 30;
  constexpr double usual_pixels = 1920 * 1080;
  const std::lock_guard lock(mutex_);
  const double rate = reader_.frame_rate > 0 ? reader_.frame_rate : usual_rate;
  const double size = status_.width > 0 ? status_.width / usual_pixels * status_.height : 1;
  const double decoded = options_->camera.keyframes_only ? 1 : rate;
  const double analysed = options_->fps > 0 ? std::min(options_->fps, decoded) : decoded;
  return (decoded * size + analysed) / usual_rate;
}

}  // namespace saccade::pipeline
