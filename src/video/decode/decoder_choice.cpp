#include "video/decode/decoder_choice.h"

#include <atomic>
#include <utility>

#include "base/log.h"
#include "video/decode/fallback_decoder.h"
#include "video/decode/reusing_decoder.h"
#include "video/image/jpeg_decoder.h"

namespace saccade::video {
namespace {

std::unique_ptr<Decoder> card_decoder(const VideoStream& stream, const DecodeResources& resources,
                                      Surfaces surfaces) {
  // Its frames come out corrupted, with no error, while other processes use the card.
  if (stream.parameters->codec_id == AV_CODEC_ID_MJPEG) {
    throw CardRefusal("NVDEC cannot decode JPEG or Motion JPEG reliably");
  }
  const std::shared_ptr<gpu::BufferPool> pool = resources.device_pool;
  return make_reusing_decoder(
      stream, {.cache = resources.cache,
               .make = [=] { return make_cuda_decoder(stream, pool, surfaces); },
               .maker = fmt::format("{} {} {}", static_cast<const void*>(pool.get()),
                                    static_cast<int>(surfaces), stream.prompt)});
}

}  // namespace

void check_size(int width, int height, bool single_picture) {
  if (std::int64_t{width} * height > most_pixels(single_picture)) {
    throw Error(fmt::format("the picture is too large: {}x{} is past the limit of {} pixels", width,
                            height, most_pixels(single_picture)));
  }
}

FallbackNotice log_fallback_once(std::string name) {
  return [name = std::move(name),
          said = std::make_shared<std::atomic<bool>>()](const std::string& cause) {
    if (!said->exchange(true)) {
      log::info("{}: decoding on the CPU: {}", name, cause);
    }
  };
}

bool may_use_card(const DecodeResources& resources) {
  return resources.device && resources.device_pool && resources.decoder != DecoderChoice::cpu;
}

std::unique_ptr<Decoder> choose_decoder(const VideoStream& stream, const DecodeResources& resources,
                                        const FallbackNotice& on_fallback) {
  check_size(stream.parameters->width, stream.parameters->height, stream.single_picture);
  const bool must_use_card = resources.decoder == DecoderChoice::gpu;
  if (must_use_card && !may_use_card(resources)) {
    throw Error("the gpu decoder needs a CUDA device");
  }
  const bool is_jpeg = stream.parameters->codec_id == AV_CODEC_ID_MJPEG;
  if (is_jpeg && !stream.prompt &&
      (must_use_card ? resources.jpegs != nullptr : stream.single_picture)) {
    return make_jpeg_decoder(stream, resources);
  }
  if (stream.is_picture_file && !is_jpeg) {
    if (must_use_card) {
      throw Error("NVDEC cannot decode still pictures; use --decoder auto to let the CPU do it");
    }
    return make_picture_decoder(stream, resources.host_pool);
  }
  // Starting NVDEC takes longer than decoding one picture on the CPU.
  if (!must_use_card && (!may_use_card(resources) || stream.single_picture)) {
    return make_cpu_decoder(stream, resources.host_pool, resources.cpu_threads);
  }
  const auto on_card = [=](Surfaces surfaces) { return card_decoder(stream, resources, surfaces); };
  const auto on_cpu = [=](const std::string& cause) {
    if (must_use_card) {
      throw Error(cause + "; use --decoder auto to let the CPU decode it");
    }
    on_fallback(cause);
    return make_cpu_decoder(stream, resources.host_pool, resources.cpu_threads);
  };
  return make_fallback_decoder({.on_card = on_card, .on_cpu = on_cpu});
}

}  // namespace saccade::video
