#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <vector>

#include "engine/cuda/batch_work.h"

namespace saccade::engine::cuda {

// What one lane measures at load for them all, for each batch size.
struct BatchCosts {
  std::vector<float> milliseconds;
  std::vector<double> timing;  // As Engine::timing_costs.
};

// One lane's work, captured for each batch size. A graph never overlaps itself, so lanes cannot
// share them.
class BatchGraphs {
 public:
  using Milliseconds = std::chrono::duration<float, std::milli>;

  struct Size {
    const Program* program = nullptr;
    // Neither is there when the work is launched directly.
    std::optional<gpu::GraphExec> plain;
    std::optional<gpu::GraphExec> timed;
    int timing_period = 1;  // One batch in this many has its stages timed.
    int until_timed = 0;
    Milliseconds last_compute{};  // Kept by a lane that is alone.

    // Whether the next batch is one of those.
    bool take_timing_turn();
  };

  // The work must outlive it. With no costs, it measures its own.
  BatchGraphs(const BatchWork& work, std::span<const Program> programs,
              const EngineOptions& options, BatchCosts costs);

  const BatchCosts& costs() const { return costs_; }

  // The smallest that holds them. Throws Error for too many.
  Size& size_for(std::size_t requests);

  void launch(const Size& size, bool timed) const;

 private:
  void add_size(const Program& program, const EngineOptions& options);
  void measure_costs(const Size& size);

  const BatchWork& work_;
  BatchCosts costs_;
  std::vector<Size> sizes_;
};

}  // namespace saccade::engine::cuda
