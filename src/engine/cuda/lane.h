#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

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
  int lane_count;
};

class CudaLane final : public Lane {
 public:
  // `timing_costs` are Engine::timing_costs. Without them the lane measures its own.
  CudaLane(const LaneSetup& setup, const std::string& name, std::vector<double> timing_costs);

  const std::vector<double>& timing_costs() const { return timing_costs_; }

  std::vector<std::vector<Detection>> detect(std::span<const Frame> frames) override;

 private:
  // One batch size. A graph never overlaps itself, so lanes cannot share them.
  struct Size {
    const Program* program = nullptr;
    // Neither is there when the work is launched directly.
    std::optional<gpu::GraphExec> plain;
    std::optional<gpu::GraphExec> timed;
    int timing_period = 1;  // One batch in this many has its stages timed.
    int until_timed = 0;
    std::chrono::duration<float, std::milli> last_compute{};  // Kept by a lane that is alone.
  };

  static constexpr std::array stages{Stage::preprocess, Stage::network, Stage::postprocess,
                                     Stage::download};

  void add_size(const Program& program, bool as_graph);
  double measure_timing_cost(const Size& size) const;
  Size& size_for(std::size_t frames);
  void fill_slots(std::span<const Frame> frames, std::span<const std::uint8_t* const> addresses,
                  int batch);

  // All of a batch's work, from the table of frames going up to the boxes coming down.
  void enqueue(const Program& program, bool timed) const;
  void launch(const Size& size, bool timed) const;
  void run(Size& size, bool timed, std::span<const Frame> frames);
  void wait_alone(Size& size, TimePoint enqueued_from) const;
  std::vector<std::vector<Detection>> read_results(int frames) const;
  void report(const Size& size, bool timed, int frames) const;

  int device_index_;
  InputFormat input_;
  int score_output_;
  int box_output_;
  int largest_batch_;
  bool alone_;
  Timekeeper& timekeeper_;
  Row row_;
  Row compute_row_;
  std::vector<double> timing_costs_;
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
};

}  // namespace saccade::engine::cuda
