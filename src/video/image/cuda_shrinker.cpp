#include <algorithm>
#include <bit>
#include <cstring>

#include "kernels/image/shrink.h"
#include "video/image/card_shrinker.h"

namespace saccade::video {
namespace {

// Growing frees the smaller buffers, which waits for the whole card. This holds a 1080p picture.
constexpr std::size_t least_bytes = std::size_t{8} << 20;

class CudaShrinker final : public CardShrinker {
 public:
  explicit CudaShrinker(int device_index) : device_index_(device_index) {}

  void shrink(const Frame& frame, Image& image) override {
    gpu::use_device(device_index_);
    const std::size_t bytes = image.pixels.size();
    if (on_host_.size() < bytes) {
      const std::size_t room = std::bit_ceil(std::max(bytes, least_bytes));
      on_card_ = gpu::DeviceBuffer(room);
      on_host_ = gpu::PinnedBuffer(room);
    }
    stream_.wait(frame.buffer->written);
    kernels::launch_shrink(frame.picture, image.width, image.height, on_card_.data<std::uint32_t>(),
                           stream_.view());
    gpu::copy_async(on_host_.data(), on_card_.data(), bytes, stream_.view());
    copied_.record(stream_.view());
    copied_.synchronize();
    std::memcpy(image.pixels.data(), on_host_.data(), bytes);
  }

 private:
  int device_index_;
  gpu::Stream stream_;
  gpu::Event copied_;
  gpu::DeviceBuffer on_card_;
  gpu::PinnedBuffer on_host_;
};

}  // namespace

std::unique_ptr<CardShrinker> make_card_shrinker(int device_index) {
  gpu::use_device(device_index);
  return std::make_unique<CudaShrinker>(device_index);
}

}  // namespace saccade::video
