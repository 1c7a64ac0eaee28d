// The heads that read plain rows: classifiers, text readers and embedders. A warp takes each row.

#include <cstring>

#include "kernels/heads/head.h"

namespace saccade::kernels {
namespace {

using tasks::Verdict;

// As tasks::Alone, for a block of one warp.
struct Warp {
  static constexpr int size = 32;
  static constexpr unsigned everyone = 0xffffffffU;
  int rank;

  __device__ static float sum(float own) {
    for (int distance = size / 2; distance > 0; distance /= 2) {
      own += __shfl_xor_sync(everyone, own, distance);
    }
    return own;
  }

  // Of equal scores, the first class wins.
  __device__ static Verdict best(Verdict own) {
    for (int distance = size / 2; distance > 0; distance /= 2) {
      const float score = __shfl_xor_sync(everyone, own.score, distance);
      const int class_id = __shfl_xor_sync(everyone, own.class_id, distance);
      if (score > own.score || (score == own.score && class_id < own.class_id)) {
        own = Verdict{score, class_id};
      }
    }
    return own;
  }
};

// The grid is a sample's rows by the samples.
__global__ void choose_classes(tasks::ClassHead head, const float* __restrict__ output,
                               const FrameSlot* __restrict__ slots, Verdict* results) {
  const Warp warp{static_cast<int>(threadIdx.x)};
  const std::size_t row = std::size_t{blockIdx.y} * gridDim.x + blockIdx.x;
  const Verdict best = slots[blockIdx.y].empty()
                           ? Verdict{}
                           : tasks::decode_class(head, output + row * head.classes, warp);
  if (warp.rank == 0) {
    results[row] = best;
  }
}

template <typename RowHead>
__global__ void convert_rows(RowHead head, const float* __restrict__ output,
                             const FrameSlot* __restrict__ slots, float* results) {
  const Warp warp{static_cast<int>(threadIdx.x)};
  const int count = tasks::value_count(head);
  const std::size_t first = std::size_t{blockIdx.x} * count;
  if (!slots[blockIdx.x].empty()) {
    tasks::decode_values(head, output + first, results + first, warp);
    return;
  }
  for (int index = warp.rank; index < count; index += Warp::size) {
    results[first + index] = 0;
  }
}

template <typename Item>
std::vector<Item> read_items(const std::byte* results, int sample, std::size_t count) {
  std::vector<Item> items(count);
  std::memcpy(items.data(), results + sizeof(Item) * count * sample, sizeof(Item) * count);
  return items;
}

template <typename RowHead>
class VerdictKernel final : public Head {
 public:
  explicit VerdictKernel(const RowHead& head) : head_(head) {}

  std::size_t result_bytes(int batch) const override {
    return bytes_for_each_sample(head_) * batch;
  }

  void launch(std::span<const float* const> outputs, const FrameSlot* slots, int batch,
              std::byte* results, gpu::StreamView stream, const int* /*origins*/) const override {
    const tasks::ClassHead& row = head_;
    choose_classes<<<dim3(tasks::row_count(head_), batch), Warp::size, 0, stream>>>(
        row, outputs[head_.output], slots, reinterpret_cast<Verdict*>(results));
    gpu::check(cudaGetLastError(), "launching the kernel that chooses classes");
  }

  result::Prediction read(const std::byte* results, int sample) const override {
    return tasks::prediction_of(head_,
                                read_items<Verdict>(results, sample, tasks::row_count(head_)));
  }

 private:
  RowHead head_;
};

template <typename RowHead>
class ValueKernel final : public Head {
 public:
  explicit ValueKernel(const RowHead& head) : head_(head) {}

  std::size_t result_bytes(int batch) const override {
    return bytes_for_each_sample(head_) * batch;
  }

  void launch(std::span<const float* const> outputs, const FrameSlot* slots, int batch,
              std::byte* results, gpu::StreamView stream, const int* /*origins*/) const override {
    convert_rows<<<batch, Warp::size, 0, stream>>>(head_, outputs[head_.output], slots,
                                                   reinterpret_cast<float*>(results));
    gpu::check(cudaGetLastError(), "launching the kernel that converts rows");
  }

  result::Prediction read(const std::byte* results, int sample) const override {
    return tasks::prediction_of(head_,
                                read_items<float>(results, sample, tasks::value_count(head_)));
  }

 private:
  RowHead head_;
};

}  // namespace

std::unique_ptr<Head> make_head(const tasks::ClassHead& head, int /*max_batch*/) {
  return std::make_unique<VerdictKernel<tasks::ClassHead>>(head);
}

std::unique_ptr<Head> make_head(const tasks::MultilabelHead& head, int /*max_batch*/) {
  return std::make_unique<ValueKernel<tasks::MultilabelHead>>(head);
}

std::unique_ptr<Head> make_head(const tasks::TextHead& head, int /*max_batch*/) {
  return std::make_unique<VerdictKernel<tasks::TextHead>>(head);
}

std::unique_ptr<Head> make_head(const tasks::EmbeddingHead& head, int /*max_batch*/) {
  return std::make_unique<ValueKernel<tasks::EmbeddingHead>>(head);
}

std::size_t bytes_for_each_sample(const tasks::ClassHead& head) {
  return sizeof(Verdict) * tasks::row_count(head);
}

std::size_t bytes_for_each_sample(const tasks::MultilabelHead& head) {
  return sizeof(float) * tasks::value_count(head);
}

std::size_t bytes_for_each_sample(const tasks::TextHead& head) {
  return sizeof(Verdict) * tasks::row_count(head);
}

std::size_t bytes_for_each_sample(const tasks::EmbeddingHead& head) {
  return sizeof(float) * tasks::value_count(head);
}

}  // namespace saccade::kernels
