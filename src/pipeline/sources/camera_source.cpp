#include "pipeline/sources/camera_source.h"

#include <algorithm>
#include <array>
#include <exception>
#include <utility>

#include "base/log.h"
#include "base/secrets/secrets.h"

namespace saccade::pipeline {
namespace {

using result::SourceState;

// A recording needs only enough to keep a few lanes busy.
constexpr int most_in_flight_if_waiting = 16;

// The first live frame after a camera has caught up would push a long queue of others out.
constexpr int most_in_flight_if_catching_up = 4;

// For this long after a drop, frames may wait only a part of the usual time, so that lasting
// overload costs little lag. With no time at all, frames that come in bursts would keep dropping.
constexpr std::chrono::seconds behind_for(1);
constexpr int lag_divisor_if_behind = 5;

SourceState translate(video::CameraState state) {
  constexpr std::array states{SourceState::connecting,   SourceState::running,
                              SourceState::reconnecting, SourceState::done,
                              SourceState::failed,       SourceState::stopped};
  return states.at(static_cast<std::size_t>(state));
}

}  // namespace

CameraSource::CameraSource(Destination destination, DecodeCounts& decoded, Clock::duration max_lag)
    : destination_(std::move(destination)),
      decoded_(decoded),
      max_lag_(max_lag),
      source_(std::make_shared<result::Source>(destination_.describe())),
      packets_(source_->packets) {
  destination_.dispatcher.begin(destination_.run, source_->device);
  try {
    camera_ =
        destination_.context->decoding().open_camera(destination_.reader_options(*source_), *this);
  } catch (const std::exception& error) {
    log::error("{}: {}", source_->name, error.what());
    destination_.dispatcher.post(
        {.source = source_, .state = SourceState::failed, .cause = error.what()});
  }
  opened_.count_down();
}

CameraSource::~CameraSource() {
  stop({});
}

void CameraSource::stop(const Halt& reason) {
  destination_.run->halt(reason);
  account_.interrupt();
  if (camera_) {
    camera_->stop();
  }
  // After the camera has stopped, or it would take this for a reason to wake.
  destination_.run->scene().interrupt();
}

void CameraSource::refresh() const {
  if (camera_) {
    destination_.run->update(camera_->status());
  }
}

void CameraSource::on_frame(Frame frame, WhenFull when_full) {
  decoded_.add(*destination_.run, frame);
  const bool waits = when_full == WhenFull::wait;
  result::InFlightToken token = waits ? wait_for_ticket() : account_.try_ticket();
  if (!token) {
    waits ? destination_.run->count_surplus() : destination_.run->count_dropped();
    return;
  }
  const Clock::time_point now = Clock::now();
  FrameJob job{.result = {source_, std::move(token), std::move(frame)},
               .sequence = sequence_++,
               .max_wait = max_lag_.load() / (now < behind_until_ ? lag_divisor_if_behind : 1),
               .when_full = when_full};
  if (destination_.context->submit(std::move(job), *destination_.run, submit_state_)) {
    behind_until_ = now + behind_for;
  }
}

result::InFlightToken CameraSource::wait_for_ticket() {
  return account_.wait_for_ticket(destination_.run->options().camera.sleeps()
                                      ? most_in_flight_if_catching_up
                                      : most_in_flight_if_waiting);
}

bool CameraSource::is_quiet() {
  return destination_.run->scene().is_quiet();
}

// The run counts it as decoded only if it is taken, since otherwise it comes again.
bool CameraSource::offer(const Frame& keyframe) {
  ++(keyframe.buffer->memory == Memory::device ? decoded_.on_gpu : decoded_.on_cpu);
  result::InFlightToken token = wait_for_ticket();
  if (!token) {
    return false;
  }
  destination_.context->submit({.result = {source_, std::move(token), keyframe},
                                .sequence = sequence_++,
                                .max_wait = max_lag_,
                                .on_trial = true},
                               *destination_.run, submit_state_);
  return destination_.run->scene().wait_for_verdict();
}

void CameraSource::on_change(video::CameraState state, const std::string& cause) {
  opened_.wait();
  refresh();
  const SourceState now = translate(state);
  if (state >= video::CameraState::done) {
    submit_state_.claim = {};
    const bool damaged = !is_url(destination_.run->options().url) && camera_->status().damaged;
    destination_.dispatcher.post(
        {.source = source_, .state = now, .frames = sequence_, .cause = cause, .damaged = damaged});
    return;
  }
  if (now == SourceState::running) {
    note_rate();
  }
  destination_.run->set_state(now, cause);
  destination_.dispatcher.post({source_, now, cause, std::chrono::system_clock::now()},
                               sequence_++);
}

// Sinks may be reading the present description, so it is replaced rather than changed.
void CameraSource::note_rate() {
  const double fps = destination_.run->options().fps;
  const double stated = camera_->status().frame_rate;
  auto source = std::make_shared<result::Source>(*source_);
  source->frame_rate = fps > 0 ? std::min(fps, stated) : stated;
  source_ = std::move(source);
}

}  // namespace saccade::pipeline
