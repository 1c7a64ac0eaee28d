#if !SACCADE_WITH_CUDA
#include "video/decode/decoder.h"
#include "video/decode/nvdec_health.h"
#include "video/file/reader.h"
#include "video/image/fetcher.h"
#include "video/image/jpeg_batcher.h"

namespace saccade::video {

constexpr const char* cause = "this build has no CUDA support";

// NOLINTBEGIN(performance-unnecessary-value-param)
std::unique_ptr<Decoder> make_cuda_decoder(const VideoStream& /*stream*/,
                                           std::shared_ptr<gpu::BufferPool> /*device_pool*/,
                                           Surfaces /*surfaces*/) {
  throw CardRefusal(cause);
}
// NOLINTEND(performance-unnecessary-value-param)

std::unique_ptr<Fetcher> make_fetcher(int /*device_index*/, const FetcherOptions& /*options*/) {
  throw Error(cause);
}

std::shared_ptr<JpegBatcher> make_jpeg_batcher(
    DecoderChoice /*choice*/, const std::shared_ptr<gpu::BufferPool>& /*device_pool*/,
    std::size_t /*source_count*/) {
  return nullptr;
}

std::optional<std::string> nvdec_missing() {
  return cause;
}

std::optional<std::string> nvdec_problem(const gpu::Device& /*device*/) {
  return cause;
}

}  // namespace saccade::video
#endif
