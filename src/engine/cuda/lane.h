#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/cuda/batch_graphs.h"
#include "engine/cuda/change_filter.h"
#include "engine/cuda/frame_fetch.h"
#include "engine/cuda/uploader.h"
#include "engine/engine.h"
#include "gpu/cuda_signal.h"

namespace saccade::engine::cuda {

// What an engine's lanes have in common.
struct LaneSetup {
  const model::Model& detector;
  const Programs& programs;
  const gpu::Device& device;
  const EngineOptions& options;
  Timekeeper& timekeeper;
  UploadOrder& upload_order;
  References& references;
  int lane_count;
};

// Takes one batch at a time through the GPU: uploads its requests, launches its graph, and waits.
class CudaLane final : public Lane {
 public:
  // With no costs, the lane measures its own.
  CudaLane(const LaneSetup& setup, const std::string& name, BatchCosts costs);

  const BatchCosts& costs() const { return graphs_.costs(); }

  std::vector<result::Prediction> predict(std::span<const InferenceRequest> requests) override;
  BatchResults predict_changed(std::span<const InferenceRequest> requests,
                               std::span<const Comparison> comparisons,
                               ComparisonTurn turn) override;
  void set_alone(bool alone) override { alone_ = alone; }

  // As the engine's. Waits for the batch in flight.
  void prepare_comparisons();

 private:
  using Milliseconds = BatchGraphs::Milliseconds;

  bool prepare_filter();
  void launch_changed(std::span<const Comparison> comparisons, ComparisonTurn& turn);
  void analyse_changed(int count);
  // `launch` enqueues a batch padded to `slots`, which is expected to take `last_compute`.
  void run(std::span<const InferenceRequest> requests, int slots, Milliseconds& last_compute,
           const std::function<void()>& launch);
  void wait_alone(Milliseconds& last_compute, TimePoint enqueued_from) const;
  void report(std::span<const InferenceRequest> requests, int slots, bool timed);

  int device_index_;
  bool alone_;
  bool as_graph_;
  std::span<const Program> programs_;
  References& references_;
  Timekeeper& timekeeper_;
  Row row_;
  Row compute_row_;
  BatchWork work_;
  Uploader uploader_;
  std::optional<FrameFetch> fetch_;
  gpu::Event began_{gpu::Event::Use::timing};
  gpu::Event finished_{gpu::Event::Use::timing};
  std::optional<gpu::StreamSignal> signal_;
  BatchGraphs graphs_;
  std::mutex in_use_;
  // Costs nothing until a source asks for it.
  std::optional<ChangeFilter> filter_;
  bool filter_failed_ = false;
};

}  // namespace saccade::engine::cuda
