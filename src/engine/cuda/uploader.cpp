#include "engine/cuda/uploader.h"

namespace saccade::engine::cuda {

std::vector<Picture> Uploader::bring(std::span<const Frame> frames, const gpu::Stream& reader) {
  std::vector<Picture> pictures;
  std::size_t uploads = 0;
  for (const Frame& frame : frames) {
    const Buffer& buffer = *frame.buffer;
    pictures.push_back(frame.picture);
    if (buffer.memory == Memory::device) {
      reader.wait(buffer.written);
      continue;
    }
    if (uploads == staging_.size()) {
      staging_.emplace_back();
    }
    gpu::DeviceBuffer& copy = staging_[uploads++];
    if (copy.size() < buffer.size) {
      copy = {};
      copy = gpu::DeviceBuffer(buffer.size);
    }
    gpu::copy_async(copy.data(), buffer.data, buffer.size, stream_.view());
    for (Plane& plane : pictures.back().planes) {
      plane.data = copy.data<std::uint8_t>() + (plane.data - buffer.data);
    }
  }
  if (uploads > 0) {
    uploaded_.record(stream_.view());
    reader.wait(uploaded_.get());
  }
  return pictures;
}

}  // namespace saccade::engine::cuda
