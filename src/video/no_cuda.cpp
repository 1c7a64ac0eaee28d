#if !SACCADE_WITH_CUDA
#include "video/decode/decoder.h"
#include "video/file/reader.h"
#include "video/image/fetcher.h"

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

std::optional<std::string> nvdec_problem(const gpu::Device& /*device*/) {
  return cause;
}

}  // namespace saccade::video
#endif
