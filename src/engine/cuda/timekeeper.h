#pragma once

#include <memory>
#include <utility>

#include "base/timing/recorder.h"
#include "gpu/cuda_clock.h"

namespace saccade::engine::cuda {

// Hands the card's times to a recorder, if there is one. An engine's lanes share it, so that their
// spans are on one clock.
class Timekeeper {
 public:
  explicit Timekeeper(std::shared_ptr<Recorder> recorder) : recorder_(std::move(recorder)) {}

  Recorder* recorder() const { return recorder_.get(); }

  // Both events have completed. `on_host` is what the host then added to the same work.
  void record(const Row& row, Stage stage, const gpu::Event& begin, const gpu::Event& end,
              int frames, std::size_t bytes = 0, std::chrono::nanoseconds on_host = {}) {
    if (recorder_) {
      Span span = clock_.span(stage, begin, end, frames, bytes);
      span.end += on_host;
      recorder_->record(row, span);
    }
  }

 private:
  std::shared_ptr<Recorder> recorder_;
  gpu::DeviceClock clock_;
};

}  // namespace saccade::engine::cuda
