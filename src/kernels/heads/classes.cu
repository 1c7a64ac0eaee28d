// A classifier's likeliest class for each sample of a batch.

#include <cstring>

#include "kernels/heads/head.h"

namespace saccade::kernels {
namespace {

using tasks::Verdict;

// A block of one thread for each sample, which adds up the softmax in the CPU's order.
__global__ void choose_classes(tasks::ClassHead head, const float* __restrict__ output,
                               const FrameSlot* __restrict__ slots, Verdict* results) {
  const int sample = blockIdx.x;
  results[sample] = slots[sample].empty() ? Verdict{} : decode_class(head, output, sample);
}

class ClassKernel final : public Head {
 public:
  explicit ClassKernel(const tasks::ClassHead& head) : head_(head) {}

  std::size_t result_bytes(int batch) const override { return sizeof(Verdict) * batch; }

  void launch(std::span<const float* const> outputs, const FrameSlot* slots, int batch,
              std::byte* results, gpu::StreamView stream, const int* /*origins*/) const override {
    choose_classes<<<batch, 1, 0, stream>>>(head_, outputs[head_.output], slots,
                                            reinterpret_cast<Verdict*>(results));
    gpu::check(cudaGetLastError(), "launching the classifier's kernel");
  }

  result::Prediction read(const std::byte* results, int sample) const override {
    Verdict best;
    std::memcpy(&best, results + result_bytes(sample), sizeof(best));
    return tasks::prediction_of(best);
  }

 private:
  tasks::ClassHead head_;
};

}  // namespace

std::unique_ptr<Head> make_head(const tasks::ClassHead& head, int /*max_batch*/) {
  return std::make_unique<ClassKernel>(head);
}

std::size_t bytes_for_each_sample(const tasks::ClassHead& /*head*/) {
  return sizeof(Verdict);
}

}  // namespace saccade::kernels
