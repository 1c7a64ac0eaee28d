#include "engine/cuda/batch_graphs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/timing/stage_timer.h"

namespace saccade::engine::cuda {
namespace {

// The share of the GPU's time that timing the stages may take.
constexpr double affordable_cost = 0.01;

int timing_period(double cost, const Recorder* recorder) {
  const bool always = cost < affordable_cost || (recorder != nullptr && recorder->keeps_timeline());
  return always ? 1 : static_cast<int>(std::ceil(2 * cost / affordable_cost));
}

}  // namespace

bool BatchGraphs::Size::take_timing_turn() {
  const bool is_turn = until_timed == 0;
  until_timed = (is_turn ? timing_period : until_timed) - 1;
  return is_turn;
}

BatchGraphs::BatchGraphs(const BatchWork& work, std::span<const Program> programs,
                         const EngineOptions& options, BatchCosts costs)
    : work_(work), costs_(std::move(costs)) {
  for (const Program& program : programs) {
    add_size(program, options);
  }
  work_.stream().synchronize();
}

void BatchGraphs::add_size(const Program& program, const EngineOptions& options) {
  Size& size = sizes_.emplace_back(Size{&program});
  const auto capture = [&](std::optional<gpu::GraphExec>& graph, bool timed) {
    if (options.graph && !graph) {
      graph.emplace(work_.stream().view(), [&] { work_.enqueue(program, timed); });
    }
  };
  // Libraries load a kernel on its first launch, which must not happen inside a capture.
  work_.enqueue(program, false);
  capture(size.timed, true);
  if (costs_.timing.size() < sizes_.size()) {
    capture(size.plain, false);
    measure_costs(size);
  }
  size.timing_period = timing_period(costs_.timing[sizes_.size() - 1], options.recorder.get());
  if (size.timing_period > 1) {
    capture(size.plain, false);
  } else {
    size.plain.reset();
  }
}

void BatchGraphs::measure_costs(const Size& size) {
  constexpr int rounds = 5;
  const gpu::Event began(gpu::Event::Use::timing);
  const gpu::Event finished(gpu::Event::Use::timing);
  std::array<float, 2> fastest{INFINITY, INFINITY};
  for (int round = 0; round < 2 * rounds; ++round) {
    const bool timed = round % 2 == 1;
    began.record(work_.stream().view());
    launch(size, timed);
    finished.record(work_.stream().view());
    finished.synchronize();
    fastest[round % 2] = std::min(fastest[round % 2], finished.milliseconds_since(began));
  }
  costs_.milliseconds.push_back(fastest[0]);
  costs_.timing.push_back(std::max(fastest[1] / fastest[0] - 1, 0.0F));
}

BatchGraphs::Size& BatchGraphs::size_for(std::size_t requests) {
  for (Size& size : sizes_) {
    if (std::cmp_greater_equal(size.program->plan.batch, requests)) {
      return size;
    }
  }
  throw Error("a lane was given more frames than its largest batch");
}

void BatchGraphs::launch(const Size& size, bool timed) const {
  const ProfilerRange range(Stage::compute);
  if (const std::optional<gpu::GraphExec>& graph = timed ? size.timed : size.plain) {
    graph->launch(work_.stream().view());
  } else {
    work_.enqueue(*size.program, timed);
  }
}

}  // namespace saccade::engine::cuda
