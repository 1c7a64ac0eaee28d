#include <optional>

#include "gpu/cuda_owners.h"
#include "video/fetcher.h"

namespace saccade::video {
namespace {

class CudaFetcher final : public Fetcher {
 public:
  explicit CudaFetcher(int device_index) : device_index_(device_index) {}

  Picture fetch(const Frame& frame) override {
    gpu::use_device(device_index_);
    const Buffer& source = *frame.buffer;
    if (!staging_ || staging_->size() < source.size) {
      staging_.emplace(source.size);
    }
    auto* copy = staging_->data<std::uint8_t>();
    stream_.wait(source.written);
    gpu::copy_async(copy, source.data, source.size, stream_.view());
    done_.record(stream_.view());
    done_.synchronize();

    Picture picture = frame.picture;
    for (Plane& plane : picture.planes) {
      plane.data = copy + (plane.data - source.data);
    }
    return picture;
  }

 private:
  int device_index_;
  gpu::Stream stream_;
  gpu::Event done_;
  std::optional<gpu::PinnedBuffer> staging_;
};

}  // namespace

std::unique_ptr<Fetcher> make_fetcher(int device_index) {
  gpu::use_device(device_index);
  return std::make_unique<CudaFetcher>(device_index);
}

}  // namespace saccade::video
