#include "pipeline/sources/camera_source.h"

#include <algorithm>
#include <array>
#include <exception>
#include <utility>

#include "base/log.h"
#include "base/secrets/secrets.h"

namespace saccade::pipeline {
namespace {

using sink::SourceState;

// A recording needs only enough to keep a few lanes busy.
constexpr int most_in_flight_if_waiting = 16;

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

CameraSource::CameraSource(Route route, DecodeCounts& decoded, Clock::duration max_lag)
    : route_(std::move(route)),
      decoded_(decoded),
      max_lag_(max_lag),
      source_(std::make_shared<sink::Source>(route_.describe())),
      packets_(source_->packets) {
  route_.delivery.begin(route_.run, source_->device);
  try {
    camera_ = route_.station->decoding().open_camera(route_.reader_options(*source_), *this);
  } catch (const std::exception& error) {
    log::error("{}: {}", source_->name, error.what());
    route_.delivery.post({.source = source_, .state = SourceState::failed, .cause = error.what()});
  }
  opened_.count_down();
}

CameraSource::~CameraSource() {
  stop({});
}

void CameraSource::stop(const Halt& reason) {
  route_.run->halt(reason);
  account_.interrupt();
  if (camera_) {
    camera_->stop();
  }
}

void CameraSource::refresh() const {
  if (camera_) {
    route_.run->update(camera_->status());
  }
}

void CameraSource::on_frame(Frame frame, WhenFull when_full) {
  decoded_.add(*route_.run, frame);
  const bool waits = when_full == WhenFull::wait;
  sink::Hold hold =
      waits ? account_.wait_for_ticket(most_in_flight_if_waiting) : account_.try_ticket();
  if (!hold) {
    waits ? route_.run->count_surplus() : route_.run->count_dropped();
    return;
  }
  const Clock::time_point now = Clock::now();
  FrameJob job{.result = {source_, std::move(hold), std::move(frame)},
               .sequence = sequence_++,
               .patience = max_lag_.load() / (now < behind_until_ ? lag_divisor_if_behind : 1),
               .when_full = when_full};
  if (route_.station->submit(std::move(job), *route_.run, watch_)) {
    behind_until_ = now + behind_for;
  }
}

void CameraSource::on_change(video::CameraState state, const std::string& cause) {
  opened_.wait();
  refresh();
  const SourceState now = translate(state);
  if (state >= video::CameraState::done) {
    const bool damaged = !is_url(route_.run->options().url) && camera_->status().damaged;
    route_.delivery.post(
        {.source = source_, .state = now, .frames = sequence_, .cause = cause, .damaged = damaged});
    return;
  }
  if (now == SourceState::running) {
    note_rate();
  }
  route_.run->set_state(now, cause);
  route_.delivery.post({source_, now, cause, std::chrono::system_clock::now()}, sequence_++);
}

// Sinks may be reading the present description, so it is replaced rather than changed.
void CameraSource::note_rate() {
  const double fps = route_.run->options().fps;
  const double stated = camera_->status().frame_rate;
  auto source = std::make_shared<sink::Source>(*source_);
  source->frame_rate = fps > 0 ? std::min(fps, stated) : stated;
  source_ = std::move(source);
}

}  // namespace saccade::pipeline
