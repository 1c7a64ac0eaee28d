#include "engine/cuda/lane.h"

#include <algorithm>
#include <memory>

#include "kernels/preprocess.h"
#include "model/detector.h"

namespace saccade::engine::cuda {

CudaLane::CudaLane(const model::Detector& detector, const Programs& programs,
                   const gpu::Device& device, const EngineOptions& options)
    : device_index_(device.index),
      input_(detector.input),
      score_output_(detector.score_output),
      box_output_(detector.box_output),
      programs_(programs.all()),
      largest_batch_(programs_.back().plan.batch),
      context_(programs.make_context()),
      postprocessor_(detector.output, detector.class_ids, largest_batch_),
      host_slots_(largest_batch_ * sizeof(FrameSlot)),
      slots_(host_slots_.size()),
      results_(postprocessor_.result_bytes(largest_batch_)),
      host_results_(results_.size()) {
  std::uninitialized_fill_n(host_slots_.data<FrameSlot>(), largest_batch_, FrameSlot{});
  // The rows past a frame's last box are downloaded too.
  gpu::check(cudaMemsetAsync(results_.data(), 0, results_.size(), context_.stream.view()),
             "clear memory");
  for (const Program& program : programs_) {
    // Libraries load a kernel on its first launch, which must not happen inside a capture.
    enqueue(program);
    if (options.graph) {
      graphs_.emplace_back(context_.stream.view(), [&] { enqueue(program); });
    }
  }
  context_.stream.synchronize();
}

std::vector<std::vector<Detection>> CudaLane::detect(std::span<const Frame> frames) {
  gpu::use_device(device_index_);
  const auto program = std::find_if(programs_.begin(), programs_.end(), [&](const Program& each) {
    return each.plan.batch >= std::ssize(frames);
  });
  if (program == programs_.end()) {
    throw Error("a lane was given more frames than its largest batch");
  }
  const std::vector<Picture> pictures = uploader_.bring(frames, context_.stream);
  const std::span slots(host_slots_.data<FrameSlot>(), program->plan.batch);
  for (std::size_t index = 0; index < slots.size(); ++index) {
    slots[index] = index < pictures.size() ? make_slot(pictures[index], input_) : FrameSlot{};
  }
  if (graphs_.empty()) {
    enqueue(*program);
  } else {
    graphs_[program - programs_.begin()].launch(context_.stream.view());
  }
  finished_.record(context_.stream.view());
  finished_.synchronize();
  std::vector<std::vector<Detection>> detections(frames.size());
  for (std::size_t index = 0; index < frames.size(); ++index) {
    detections[index] = postprocessor_.read(host_results_.data(), static_cast<int>(index));
  }
  return detections;
}

void CudaLane::enqueue(const Program& program) const {
  const graph::Plan& plan = program.plan;
  const gpu::StreamView stream = context_.stream.view();
  const auto output = [&](int index) {
    return program.address<const float>(context_, plan.outputs[index].storage);
  };
  gpu::copy_async(slots_.data(), host_slots_.data(), plan.batch * sizeof(FrameSlot), stream);
  kernels::launch_preprocess(
      slots_.data<FrameSlot>(), plan.batch, input_,
      {program.address<void>(context_, plan.image.storage), plan.image.block, plan.image.pitch},
      stream);
  program.launch(context_);
  postprocessor_.launch({output(score_output_), output(box_output_)}, slots_.data<FrameSlot>(),
                        plan.batch, results_.data(), stream);
  gpu::copy_async(host_results_.data(), results_.data(), postprocessor_.result_bytes(plan.batch),
                  stream);
}

}  // namespace saccade::engine::cuda
