#pragma once

#include <memory>
#include <utility>

#include "base/recorder.h"
#include "gpu/cuda_clock.h"

namespace saccade::engine::cuda {

// Hands the card's times to a recorder, if there is one. An engine's lanes share it, so that their
// spans are on one clock.
class Timekeeper {
 public:
  explicit Timekeeper(std::shared_ptr<Recorder> recorder) : recorder_(std::move(recorder)) {}

  Recorder* recorder() const { return recorder_.get(); }

  // Both events have completed.
  void record(const Row& row, Stage stage, const gpu::Event& begin, const gpu::Event& end,
              int frames, std::size_t bytes = 0) {
    if (recorder_) {
      recorder_->record(row, clock_.span(stage, begin, end, frames, bytes));
    }
  }

 private:
  std::shared_ptr<Recorder> recorder_;
  gpu::DeviceClock clock_;
};

}  // namespace saccade::engine::cuda
