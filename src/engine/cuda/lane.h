#pragma once

#include <array>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/cuda/change_filter.h"
#include "engine/cuda/frame_fetch.h"
#include "engine/cuda/program.h"
#include "engine/cuda/uploader.h"
#include "engine/engine.h"
#include "gpu/cuda_signal.h"
#include "kernels/postprocess.h"

namespace saccade::engine::cuda {

// What an engine's lanes have in common.
struct LaneSetup {
  const model::Detector& detector;
  const Programs& programs;
  const gpu::Device& device;
  const EngineOptions& options;
  Timekeeper& timekeeper;
  UploadOrder& upload_order;
  References& references;
  int lane_count;
};

// What one lane measures at load for them all, for each batch size.
struct BatchCosts {
  std::vector<float> milliseconds;
  std::vector<double> timing;  // As Engine::timing_costs.
};

class CudaLane final : public Lane {
 public:
  // With no costs, the lane measures its own.
  CudaLane(const LaneSetup& setup, const std::string& name, BatchCosts costs);

  const BatchCosts& costs() const { return costs_; }

  std::vector<std::vector<Detection>> detect(std::span<const Frame> frames) override;
  Findings detect_changed(std::span<const Frame> frames, std::span<const Comparison> comparisons,
                          ComparisonTurn turn) override;

  // As the engine's. Waits for the batch in flight.
  void prepare_comparisons();

 private:
  using Milliseconds = std::chrono::duration<float, std::milli>;

  // One batch size. A graph never overlaps itself, so lanes cannot share them.
  struct Size {
    const Program* program = nullptr;
    // Neither is there when the work is launched directly.
    std::optional<gpu::GraphExec> plain;
    std::optional<gpu::GraphExec> timed;
    int timing_period = 1;  // One batch in this many has its stages timed.
    int until_timed = 0;
    Milliseconds last_compute{};  // Kept by a lane that is alone.
  };

  static constexpr std::array stages{Stage::preprocess, Stage::network, Stage::postprocess,
                                     Stage::download};

  void add_size(const Program& program);
  void measure_costs(const Size& size);
  Size& size_for(std::size_t frames);
  void fill_slots(std::span<const Frame> frames, std::span<const std::uint8_t* const> addresses,
                  int batch);

  bool prepare_filter();

  void send_slots(int count) const;
  void preprocess(const Program& program, const FrameSlot* slots) const;
  void postprocess(const Program& program, const FrameSlot* slots, const int* origins,
                   int first) const;
  void download(int count) const;

  // All of a batch's work, from the table of frames going up to the boxes coming down.
  void enqueue(const Program& program, bool timed) const;
  void launch(const Size& size, bool timed) const;
  void launch_changed(std::span<const Comparison> comparisons, ComparisonTurn& turn);
  // `work` enqueues a batch of `slots` frames, which is expected to take `last_compute`.
  void run(std::span<const Frame> frames, int slots, Milliseconds& last_compute,
           const std::function<void()>& work);
  void wait_alone(Milliseconds& last_compute, TimePoint enqueued_from) const;
  std::vector<std::vector<Detection>> read_results(int frames) const;
  void report(std::span<const Frame> frames, int slots, bool timed);

  int device_index_;
  InputFormat input_;
  int score_output_;
  int box_output_;
  int largest_batch_;
  bool alone_;
  bool as_graph_;
  std::span<const Program> programs_;
  References& references_;
  Timekeeper& timekeeper_;
  Row row_;
  Row compute_row_;
  BatchCosts costs_;
  Context context_;
  Uploader uploader_;
  std::optional<FrameFetch> fetch_;
  kernels::Postprocessor postprocessor_;
  gpu::PinnedBuffer host_slots_;
  gpu::DeviceBuffer slots_;
  gpu::Downlink results_;
  gpu::DeviceBuffer device_results_;  // Empty when kernels write the host's memory.
  gpu::Event began_{gpu::Event::Use::timing};
  std::vector<gpu::Event> stage_starts_;
  gpu::Event finished_{gpu::Event::Use::timing};
  std::optional<gpu::StreamSignal> signal_;
  std::vector<Size> sizes_;
  std::mutex in_use_;
  // Costs nothing until a source asks for it.
  std::optional<ChangeFilter> filter_;
  bool filter_failed_ = false;
};

}  // namespace saccade::engine::cuda
