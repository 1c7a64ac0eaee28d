#pragma once

#include <vector>

#include "engine/cuda/program.h"
#include "engine/cuda/uploader.h"
#include "engine/engine.h"
#include "kernels/postprocess.h"

namespace saccade::engine::cuda {

class CudaLane final : public Lane {
 public:
  CudaLane(const model::Detector& detector, const Programs& programs, const gpu::Device& device,
           const EngineOptions& options);

  std::vector<std::vector<Detection>> detect(std::span<const Frame> frames) override;

 private:
  // All of a batch's work, from the table of frames going up to the boxes coming down.
  void enqueue(const Program& program) const;

  int device_index_;
  InputFormat input_;
  int score_output_;
  int box_output_;
  std::span<const Program> programs_;
  int largest_batch_;
  Context context_;
  Uploader uploader_;
  kernels::Postprocessor postprocessor_;
  gpu::PinnedBuffer host_slots_;
  gpu::DeviceBuffer slots_;
  gpu::DeviceBuffer results_;
  gpu::PinnedBuffer host_results_;
  gpu::Event finished_;
  // One for each program, or none. A graph never overlaps itself, so lanes cannot share them.
  std::vector<gpu::GraphExec> graphs_;
};

}  // namespace saccade::engine::cuda
