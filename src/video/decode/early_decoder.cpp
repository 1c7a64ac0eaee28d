#include "video/decode/early_decoder.h"

#include <exception>
#include <filesystem>

#include "base/log.h"
#include "base/timing/phase.h"
#include "video/decode/decoder_choice.h"
#include "video/file/demuxer.h"

namespace saccade::video {
namespace {

bool has_reusable_decoder(const VideoStream& stream) {
  const AVCodecID codec = stream.parameters->codec_id;
  return !stream.single_picture && !stream.is_picture_file &&
         (codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC);
}

}  // namespace

void open_decoder_early(const std::string& path, const DecodeResources& resources,
                        const std::stop_token& stop) try {
  std::error_code absent;
  // Reading a pipe would use it up.
  if (!may_use_card(resources) || !std::filesystem::is_regular_file(path, absent)) {
    return;
  }
  Demuxer demuxer(path, [&] { return stop.stop_requested(); });
  AVPacket* first = has_reusable_decoder(demuxer.stream()) ? demuxer.read() : nullptr;
  if (first != nullptr && !stop.stop_requested()) {
    const std::unique_ptr<Decoder> decoder =
        choose_decoder(demuxer.stream(), resources, [](const std::string& /*cause*/) {});
    decoder->send(first);
    decoder->receive();
    log_phase("the first decoder is open");
  }
} catch (const std::exception& error) {
  log::debug("no decoder was opened early: {}", error.what());
}

}  // namespace saccade::video
