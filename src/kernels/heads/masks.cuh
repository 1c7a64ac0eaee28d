#pragma once

#include <span>

#include "gpu/cuda_owners.h"
#include "kernels/heads/box_records.cuh"

namespace saccade::kernels {

// Encodes a batch's masks. Their sizes are not known ahead, so they lie apart from the records, and
// a kernel sends the host just the words that are used.
class MaskEncoder {
 public:
  // At first.
  static constexpr std::size_t words_for_each_slot = std::size_t{1} << 17;

  MaskEncoder(int max_batch, gpu::StreamView stream);

  // These three are as a Head's. The launch follows that of the kernels that find the objects.
  void begin_batch(gpu::StreamView stream);
  void launch(const BoxBatch& batch, int slots, gpu::StreamView stream) const;
  bool make_room();

  std::span<const std::uint32_t> words(const MaskPlace& place) const;

  // Kernels find the buffers through this, so a captured graph outlives them.
  struct Store {
    std::uint32_t* words = nullptr;
    std::uint32_t* host_words = nullptr;
    unsigned long long capacity = 0;
    unsigned long long used = 0;  // Or needed.
  };

 private:
  void allocate(std::size_t words);

  gpu::PinnedBuffer host_store_{sizeof(Store)};
  gpu::DeviceBuffer store_{sizeof(Store)};
  gpu::PinnedBuffer host_words_;
  gpu::DeviceBuffer words_;
};

}  // namespace saccade::kernels
