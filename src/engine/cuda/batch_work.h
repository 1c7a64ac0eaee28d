#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "engine/cuda/program.h"
#include "engine/cuda/timekeeper.h"
#include "engine/engine.h"
#include "gpu/cuda_transfer.h"
#include "kernels/heads/head.h"

namespace saccade::engine::cuda {

// What one lane puts on its stream for a batch, from the table of slots going up to the predictions
// coming down, and the memory that this work uses. All that it enqueues can be captured.
class BatchWork {
 public:
  static constexpr std::array stages{Stage::preprocess, Stage::network, Stage::postprocess,
                                     Stage::download};

  BatchWork(const model::Model& model, const Programs& programs, int device_index,
            const gpu::TransferOptions& transfer);

  const gpu::Stream& stream() const { return context_.stream; }
  const InputFormat& input() const { return input_; }

  // These two go around a batch's work, outside any graph. `addresses` are the requests' buffers as
  // the GPU sees them, and the batch is padded to `slots`.
  void open(std::span<const InferenceRequest> requests,
            std::span<const std::uint8_t* const> addresses, int slots);
  void close();

  // A whole batch. When timed, an event marks the start of each stage.
  void enqueue(const Program& program, bool timed) const;

  // The steps of that, for a batch of which only some frames are analysed. send_slots() gives the
  // table's address on the GPU. Results go from place `first` on, and `origins` is as for the head.
  void mark_start(std::size_t stage) const;
  const FrameSlot* send_slots(int count) const;
  void analyse(const Program& program, const FrameSlot* slots, const int* origins, int first) const;
  void download(int count) const;

  // These four are for once the batch has finished.
  bool make_room() { return head_->make_room(); }
  std::vector<FrameSlot> slots() const;  // The first of each request.
  std::vector<result::Prediction> read(int count, Recorder* recorder, const Row& row) const;
  void report_stages(Timekeeper& timekeeper, const Row& row, const gpu::Event& finished, int count,
                     int slots) const;

 private:
  void preprocess(const Program& program, const FrameSlot* slots) const;
  void postprocess(const Program& program, const FrameSlot* slots, const int* origins,
                   int first) const;

  InputFormat input_;
  int largest_batch_;
  Context context_;
  std::unique_ptr<kernels::Head> head_;
  gpu::PinnedBuffer host_slots_;
  gpu::DeviceBuffer slots_;
  std::vector<int> first_slots_;
  gpu::Downlink results_;
  gpu::DeviceBuffer device_results_;  // Empty when kernels write the host's memory.
  std::vector<gpu::Event> stage_starts_;
};

}  // namespace saccade::engine::cuda
