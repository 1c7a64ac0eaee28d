#include "engine/cuda/batch_work.h"

#include <algorithm>
#include <iterator>
#include <variant>

#include "base/timing/stage_timer.h"
#include "compute/tiles.h"
#include "kernels/image/preprocess.h"
#include "model/model.h"
#include "result/frame_copy.h"

namespace saccade::engine::cuda {

BatchWork::BatchWork(const model::Model& model, const Programs& programs, int device_index,
                     const gpu::TransferOptions& transfer)
    : input_(model.input),
      largest_batch_(programs.all().back().plan.batch),
      context_(programs.make_context()),
      head_(std::visit([&](const auto& head) { return kernels::make_head(head, largest_batch_); },
                       model.head)),
      host_slots_(largest_batch_ * sizeof(FrameSlot)),
      slots_(host_slots_.size()),
      results_(transfer, device_index, head_->result_bytes(largest_batch_)) {
  std::uninitialized_fill_n(host_slots_.data<FrameSlot>(), largest_batch_, FrameSlot{});
  if (!results_.is_direct()) {
    device_results_ = gpu::DeviceBuffer(results_.size());
    // The rows past a frame's last box are downloaded too.
    gpu::check(cudaMemsetAsync(device_results_.data(), 0, results_.size(), stream().view()),
               "clear memory");
  }
  std::generate_n(std::back_inserter(stage_starts_), stages.size(),
                  [] { return gpu::Event(gpu::Event::Use::timing); });
}

void BatchWork::open(std::span<const InferenceRequest> requests,
                     std::span<const std::uint8_t* const> addresses, int slots) {
  const std::span table(host_slots_.data<FrameSlot>(), slots);
  std::vector<InferenceRequest> for_each_slot;
  first_slots_.clear();
  auto next = table.begin();
  for (std::size_t index = 0; index < requests.size(); ++index) {
    const InferenceRequest& request = requests[index];
    const Picture picture = picture_in_copy(request.picture, *request.buffer, addresses[index]);
    first_slots_.push_back(static_cast<int>(next - table.begin()));
    next = std::ranges::copy(make_slots(picture, input_, request), next).out;
    for_each_slot.resize(next - table.begin(), {.class_thresholds = request.class_thresholds});
  }
  std::fill(next, table.end(), FrameSlot{});
  head_->begin_batch(for_each_slot, stream().view());
  results_.open(stream().view());
}

void BatchWork::close() {
  results_.close(stream().view());
}

void BatchWork::enqueue(const Program& program, bool timed) const {
  std::size_t next = 0;
  const auto stage = [&](const auto& work) {
    const ProfilerRange range(stages[next]);
    if (timed) {
      mark_start(next);
    }
    ++next;
    work();
  };
  stage([&] { preprocess(program, send_slots(program.plan.batch)); });
  stage([&] { program.launch(context_); });
  stage([&] { postprocess(program, slots_.data<FrameSlot>(), nullptr, 0); });
  stage([&] { download(program.plan.batch); });
}

void BatchWork::mark_start(std::size_t stage) const {
  stage_starts_[stage].record(stream().view());
}

const FrameSlot* BatchWork::send_slots(int count) const {
  // A copy engine would make the whole graph wait behind other lanes' uploads.
  gpu::launch_copy(slots_.data(), host_slots_.data(), count * sizeof(FrameSlot), stream().view());
  return slots_.data<FrameSlot>();
}

void BatchWork::analyse(const Program& program, const FrameSlot* slots, const int* origins,
                        int first) const {
  preprocess(program, slots);
  program.launch(context_);
  postprocess(program, slots, origins, first);
}

void BatchWork::preprocess(const Program& program, const FrameSlot* slots) const {
  const graph::Plan& plan = program.plan;
  kernels::launch_preprocess(slots, plan.batch, input_,
                             {program.address<void>(context_, plan.image.storage), plan.image.block,
                              plan.image.pitch, plan.storages[plan.image.storage].element},
                             stream().view());
}

void BatchWork::postprocess(const Program& program, const FrameSlot* slots, const int* origins,
                            int first) const {
  std::vector<const float*> outputs;
  outputs.reserve(program.plan.outputs.size());
  for (const graph::View& output : program.plan.outputs) {
    outputs.push_back(program.address<const float>(context_, output.storage));
  }
  std::byte* results = results_.is_direct() ? reinterpret_cast<std::byte*>(results_.direct())
                                            : device_results_.data();
  head_->launch(outputs, slots, program.plan.batch, results + head_->result_bytes(first),
                stream().view(), origins);
}

void BatchWork::download(int count) const {
  if (!results_.is_direct()) {
    results_.fill(device_results_.data(), head_->result_bytes(count), stream().view());
  }
}

std::vector<FrameSlot> BatchWork::slots() const {
  std::vector<FrameSlot> firsts;
  firsts.reserve(first_slots_.size());
  for (const int slot : first_slots_) {
    firsts.push_back(host_slots_.data<FrameSlot>()[slot]);
  }
  return firsts;
}

std::vector<result::Prediction> BatchWork::read(int count, Recorder* recorder,
                                                const Row& row) const {
  const TimePoint begin = std::chrono::steady_clock::now();
  std::vector<result::Prediction> predictions(count);
  for (int index = 0; index < count; ++index) {
    predictions[index] =
        head_->read(reinterpret_cast<const std::byte*>(results_.host()), first_slots_[index]);
  }
  if (recorder != nullptr && results_.comes_by_faults()) {
    recorder->record(row, {Stage::download, begin, std::chrono::steady_clock::now(), count,
                           head_->result_bytes(count)});
  }
  return predictions;
}

void BatchWork::report_stages(Timekeeper& timekeeper, const Row& row, const gpu::Event& finished,
                              int count, int slots) const {
  // What kernels write straight into host memory is only the boxes, which is less.
  const std::size_t bytes = head_->result_bytes(slots);
  const std::size_t on_gpu = stages.size() - (results_.comes_by_faults() ? 1 : 0);
  for (std::size_t index = 0; index < on_gpu; ++index) {
    const bool last = index + 1 == stages.size();
    timekeeper.record(row, stages[index], stage_starts_[index],
                      last ? finished : stage_starts_[index + 1], count, last ? bytes : 0);
  }
}

}  // namespace saccade::engine::cuda
